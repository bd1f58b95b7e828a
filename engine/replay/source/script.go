package source

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

const (
	scriptChunk  = 1 << 20
	maxStatement = 256 << 20
)

func startsWithVerb(text string) bool {
	word := sqlkind.Verb(text, sqllex.ClickHouse)
	return word != "" &&
		strings.Contains(" SELECT INSERT SHOW DESCRIBE DESC EXISTS EXPLAIN CHECK CREATE ALTER DROP UNDROP RENAME"+
			" EXCHANGE REPLACE ATTACH DETACH TRUNCATE OPTIMIZE DELETE "+
			"UPDATE SYSTEM KILL GRANT REVOKE MOVE BACKUP RESTORE WATCH"+
			" SET USE BEGIN START COMMIT ROLLBACK EXECUTE ", " "+word+" ")
}

// script is the session that a script's statements build up. Replayed queries
// share no connection, so each carries what USE and SET have said before it.
type script struct {
	into       *selector
	line       int
	database   string
	settings   []chconn.Setting
	temporary  map[string]bool
	parameters map[string]string
}

func newScript(into *selector) *script {
	return &script{into: into, line: 1, temporary: map[string]bool{}, parameters: map[string]string{}}
}

func (s *script) read(in io.Reader) error {
	for rest, atEnd := "", false; !atEnd; {
		if len(rest) > maxStatement {
			return fmt.Errorf("line %d: a statement is longer than %d MiB", s.line, maxStatement>>20)
		}
		// Reading as much again as is left over keeps a long statement from being scanned often.
		size := max(scriptChunk, len(rest))
		chunk, err := io.ReadAll(io.LimitReader(in, int64(size)))
		if err != nil {
			return err
		}
		atEnd = len(chunk) < size
		if rest, err = s.addAll(rest+string(chunk), atEnd); err != nil {
			return err
		}
	}
	return nil
}

// addAll adds the statements that are surely complete, and returns the text after them.
func (s *script) addAll(text string, atEnd bool) (string, error) {
	for text != "" {
		at := nextStatement(text)
		if !atEnd && at.next == len(text) {
			break
		}
		s.line += strings.Count(text[:at.start], "\n")
		var err error
		if at.unclosed {
			err = errors.New("a string, name or comment in this statement never ends")
		} else if at.end > at.start {
			err = s.add(text[at.start:at.end])
		}
		if err != nil {
			return "", fmt.Errorf("line %d: %w", s.line, err)
		}
		s.line += strings.Count(text[at.start:at.next], "\n")
		text = text[at.next:]
	}
	return text, nil
}

// bounds are the offsets of a statement, and of what follows it.
type bounds struct {
	start, end, next int
	unclosed         bool
}

var blankLine = regexp.MustCompile(`\n\r?\n`)

// nextStatement ends a statement at a semicolon. As in ClickHouse's own tools,
// the data of an INSERT ends at a blank line, and queries may stand one to a line.
func nextStatement(text string) bounds {
	scanner := sqllex.NewScanner(text, sqllex.ClickHouse)
	first := scanner.Peek()
	at := bounds{start: first.Start, end: first.Start, next: len(text)}
	if insert := sqlkind.InspectInsert(text, sqllex.ClickHouse); insert.Source == sqlkind.FromFormat {
		at.end = len(text)
		if blank := blankLine.FindStringIndex(text[insert.DataStart:]); blank != nil {
			at.end, at.next = insert.DataStart+blank[0], insert.DataStart+blank[0]+1
		}
		return at
	}
	var previous sqllex.Token
	for hasSelect := false; ; {
		token := scanner.Next()
		switch {
		case token.Kind == sqllex.EOF, token.Kind == sqllex.Invalid:
			at.unclosed = token.Kind == sqllex.Invalid
			return at
		case token.Is(";"):
			at.next = token.End()
			return at
		case hasSelect && strings.Contains(text[at.end:token.Start], "\n") &&
			startsQuery(previous, token, scanner):
			at.next = token.Start
			return at
		}
		hasSelect = hasSelect || token.Is("SELECT") && first.IsAny("SELECT", "WITH")
		previous = scanner.Close(token)
		at.end = previous.End()
	}
}

// startsQuery reports whether token cannot carry on the query before it.
func startsQuery(previous, token sqllex.Token, scanner sqllex.Scanner) bool {
	if previous.IsAny("UNION", "EXCEPT", "INTERSECT", "DISTINCT", "ALL", ",", ".", "AS") {
		return false
	}
	next := scanner.Next()
	return scanner.Next().Kind != sqllex.EOF && token.Is("WITH") &&
		!next.IsAny("TOTALS", "ROLLUP", "CUBE", "FILL", "TIES") ||
		token.Is("SELECT") && next.Kind != sqllex.EOF
}

func (s *script) add(text string) error {
	scanner := sqllex.NewScanner(text, sqllex.ClickHouse)
	switch first := scanner.Next(); {
	case !startsWithVerb(text):
		return fmt.Errorf("no statement starts with %.20q: put -- before a comment", first.Text)
	case first.Is("USE"):
		s.database = scanner.Next().Value()
		return nil
	case first.Is("SET") && !scanner.Peek().IsAny("ROLE", "DEFAULT", "TIME", "TRANSACTION"):
		return s.set(text, &scanner)
	}
	return s.into.offer(&record{
		Entry:          Entry{Query: s.substitute(text), Database: s.database, Settings: s.settings},
		temporaryTable: s.usesTemporaryTable(text),
	})
}

func (s *script) set(text string, scanner *sqllex.Scanner) error {
	changes, end := scanPairs(text, scanner, "=")
	if end.Kind != sqllex.EOF || len(changes) == 0 {
		return errors.New("expected SET name = value")
	}
	for _, change := range changes {
		if name, isParameter := strings.CutPrefix(change.Name, "param_"); isParameter {
			s.parameters[name] = change.Value
			continue
		}
		s.settings = append(slices.DeleteFunc(s.settings, func(old chconn.Setting) bool {
			return old.Name == change.Name
		}), change)
	}
	return nil
}

// substitute puts values in the place of {name:Type}, as a server does before it logs a query.
func (s *script) substitute(text string) string {
	if len(s.parameters) == 0 || sqlkind.InspectInsert(text, sqllex.ClickHouse).Source == sqlkind.FromFormat {
		return text
	}
	var edits scan.Edits
	scanner := sqllex.NewScanner(text, sqllex.ClickHouse)
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		ahead := scanner
		if !token.Is("{") {
			continue
		}
		name, colon := ahead.Next(), ahead.Next()
		if value, known := s.parameters[name.Text]; known && colon.Is(":") {
			if end := scanner.Close(token); end.Is("}") {
				edits.Replace(token.Start, end.End(),
					parameterSQL(value, strings.TrimSpace(text[colon.End():end.Start])))
			}
		}
	}
	return edits.Apply(text)
}

// parameterSQL takes a value that is written as a field of TSV is.
func parameterSQL(value, chType string) string {
	literal := sqllex.QuoteString(unescapeTSV(value))
	switch kind, _, _ := strings.Cut(chType, "("); {
	case kind == "Identifier":
		return sqllex.QuoteName(value)
	case value == `\N`:
		literal = "NULL"
	case kind == "Array", kind == "Map", kind == "Tuple":
		literal = sqllex.QuoteString(value)
	}
	return "CAST(" + literal + ", " + sqllex.QuoteString(chType) + ")"
}

// usesTemporaryTable also notes the table that text creates, if it is temporary.
func (s *script) usesTemporaryTable(text string) bool {
	if len(s.temporary) == 0 && !sqlkind.ChangesSession(text, sqllex.ClickHouse) {
		return false
	}
	for table := range scan.Tables(text, sqllex.ClickHouse) {
		before := sqllex.NewScanner(text[:table.Start], sqllex.ClickHouse)
		if table.Role == scan.Target && before.Mentions("TEMPORARY") {
			s.temporary[table.Table] = true
		}
		if table.Database == "" && s.temporary[table.Table] {
			return true
		}
	}
	return false
}
