package source

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// layout is what a file's lines so far say about how it holds its statements.
type layout struct {
	lines, verbs int
	// A field of TSV has escapes in place of quotes and tabs.
	hasEscape, hasBare bool
	// hasPart says that a line is not one whole statement.
	hasPart bool
}

// isTSV finds the input of clickhouse-benchmark, which is SELECT query ... FORMAT TSV.
func (l *layout) isTSV() bool { return l.hasEscape && !l.hasBare && 2*l.verbs > l.lines }

func (l *layout) add(line string) {
	scanner := sqllex.NewScanner(line, sqllex.ClickHouse)
	onlyComment := scanner.Peek().Kind == sqllex.EOF
	for i := 0; i < len(line); i++ {
		switch line[i] {
		case '\'', '\t':
			l.hasBare = true
		case '\\':
			i++
			l.hasEscape = l.hasEscape || i < len(line) && strings.ContainsRune(`nrt'\`, rune(line[i]))
		}
	}
	switch {
	case !l.hasBare && startsWithVerb(unescapeTSV(line)):
		l.lines, l.verbs = l.lines+1, l.verbs+1
	case !onlyComment:
		l.lines++
	}
	l.hasPart = l.hasPart || !onlyComment && !isWholeStatement(line)
}

// isWholeStatement reports whether a line is a statement that the next line cannot carry on.
func isWholeStatement(line string) bool {
	tokens, err := sqllex.Tokens(strings.TrimRight(line, "; \t"), sqllex.ClickHouse)
	if err != nil || len(tokens) < 2 || !startsWithVerb(line) {
		return false
	}
	depth, outer := 0, map[string]bool{}
	for _, token := range tokens {
		depth += token.Nesting()
		if depth == 0 && (token.Kind == sqllex.Word || token.Is(";")) {
			outer[strings.ToUpper(token.Text)] = true
		}
	}
	first, last := tokens[0], tokens[len(tokens)-1]
	switch {
	case depth != 0, outer[";"], last.IsAny("UNION", "EXCEPT", "INTERSECT"):
		return false
	case first.Is("INSERT"):
		return outer["VALUES"] || outer["FORMAT"] || outer["SELECT"] && scan.EndsOperand(last)
	case first.IsAny("WITH", "FROM", "EXPLAIN") && !outer["SELECT"], first.Is("UPDATE") && !outer["SET"],
		first.Is("DESC") && scan.StartsClause(tokens, 1):
		return false
	case first.Is("ALTER"):
		return scan.EndsOperand(last) && (outer["COLUMN"] || outer["WHERE"] || outer["PARTITION"] ||
			outer["MODIFY"] || outer["INDEX"] || outer["PROJECTION"])
	}
	return scan.EndsOperand(last) || last.Is("?") // which normalizeQuery puts in a literal's place
}

// readStatements reads a script, or a file with a query on each line. Only the whole of the
// file can tell which it is, so what has been looked at waits on disk.
func readStatements(in *bufio.Reader, into *selector) error {
	if err := into.requires(false, false, true); err != nil {
		return err
	}
	head := into.tape.space.Of("").NewBuffer()
	defer head.Close()
	copied := bufio.NewWriter(head)
	var l layout
	for !l.hasBare || !l.hasPart {
		line, err := readLine(in)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		_, _ = copied.WriteString(line) // Flush reports the first error.
		l.add(strings.TrimRight(line, "\r\n"))
	}
	if err := copied.Flush(); err != nil {
		return err
	}
	all, s := bufio.NewReader(io.MultiReader(io.NewSectionReader(head, 0, head.Size()), in)), newScript(into)
	switch {
	case l.isTSV():
		return eachLine(all, func(line string) error {
			return into.offer(&record{Entry: Entry{Query: unescapeTSV(line)}, logged: true})
		})
	case l.hasPart:
		return s.read(all)
	}
	return eachLine(all, func(line string) error {
		if at := nextStatement(line); at.end > at.start && sqlkind.Verb(line, sqllex.ClickHouse) != "" {
			return s.add(line[at.start:at.end])
		}
		return nil
	})
}

func eachLine(in *bufio.Reader, visit func(string) error) error {
	for number := 1; ; number++ {
		line, err := readLine(in)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && strings.TrimSpace(line) != "" {
			err = visit(strings.TrimRight(line, "\r\n"))
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
}

// readLine keeps the end of the line, and returns io.EOF only with nothing.
func readLine(in *bufio.Reader) (string, error) {
	var line strings.Builder
	for line.Len() <= maxStatement {
		part, err := in.ReadSlice('\n')
		line.Write(part)
		if errors.Is(err, io.EOF) && line.Len() > 0 {
			return line.String(), nil
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return line.String(), err
		}
	}
	return "", fmt.Errorf("a line is longer than %d MiB", maxStatement>>20)
}
