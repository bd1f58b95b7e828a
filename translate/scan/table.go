package scan

import (
	"iter"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// TableName is a table as a statement names it.
type TableName struct {
	// Database is empty when the name has none.
	Database, Table string
	// The folded forms are in lower case unless they were quoted.
	FoldedDatabase, FoldedTable string
	// Text is the name as it was written.
	Text string
}

// ReadName reads the dotted name of text that starts with first, the token that
// scanner has just returned. It also returns the token after the name, which
// scanner has then passed.
func ReadName(text string, first sqllex.Token, scanner *sqllex.Scanner) (name TableName, next sqllex.Token) {
	// Of PostgreSQL's three parts, the last two say everything.
	for part, count := first, 1; ; part, count = scanner.Next(), count+1 {
		name.Database, name.FoldedDatabase = name.Table, name.FoldedTable
		name.Table, name.FoldedTable = part.Value(), part.Folded()
		name.Text = text[first.Start:part.End()]
		next = scanner.Next()
		if count == 3 || !next.Is(".") || !scanner.Peek().IsName() {
			return name, next
		}
	}
}

// Role says why a statement names a table.
type Role uint8

// The roles of a name.
const (
	// Source follows FROM or JOIN, or is in a FROM clause's list, or is the
	// subject of DESCRIBE. It may be a common table expression.
	Source Role = iota + 1
	// Set follows IN, where ClickHouse takes a table. It may also be a column.
	Set
	// Target is what a statement inserts into, updates, creates, alters or drops.
	Target
	// Function is a table function, or a function after IN.
	Function
)

// Reference is a name that stands where a table can, at Start in its text.
type Reference struct {
	TableName
	Start int
	Role  Role
	// Nested says that it is within brackets.
	Nested bool
}

// End is the offset of the byte after the name.
func (r Reference) End() int { return r.Start + len(r.Text) }

// Reads lists the tables that text may read: its Sources and Sets.
func Reads(text string, rules sqllex.Rules) (reads []Reference) {
	for reference := range Tables(text, rules) {
		if reference.Role == Source || reference.Role == Set {
			reads = append(reads, reference)
		}
	}
	return reads
}

// Tables yields the first statement's references in order. It reads no further
// than its caller does, and allocates nothing for names in lower case.
func Tables(text string, rules sqllex.Rules) iter.Seq[Reference] {
	return func(yield func(Reference) bool) { findTables(text, rules, yield) }
}

// level is what has been seen within one pair of brackets, or outside them all.
type level struct {
	// isQuery is false in a function's arguments, as in extract(day FROM d).
	isQuery bool
	// inFrom says that a comma comes before another table.
	inFrom bool
	// comparing says that the next FROM is that of IS DISTINCT FROM.
	comparing bool
}

func findTables(text string, rules sqllex.Rules, yield func(Reference) bool) {
	scanner := sqllex.NewScanner(text, rules)
	levels := make([]level, 1, 16)
	var previous sqllex.Token
	var expected Role // of a name that comes next
	for token := scanner.Next(); token.Kind != sqllex.EOF && !token.Is(";"); {
		nested := len(levels) > 1
		switch {
		case expected != 0 && isModifier(token, expected, &scanner):
		case expected != 0 && token.IsName() && (expected == Target || !startsQuery(token)):
			name, next := ReadName(text, token, &scanner)
			if next.Is("(") && expected != Target || previous.Is("FUNCTION") {
				expected = Function
			}
			if !next.Is(".") && !yield(Reference{TableName: name, Start: token.Start, Role: expected, Nested: nested}) {
				return
			}
			previous, token, expected = token, next, 0
			continue
		case token.Nesting() > 0:
			if expected != Source {
				expected = 0
			}
			levels = append(levels, level{inFrom: expected == Source})
		case token.Nesting() < 0 && nested:
			levels, expected = levels[:len(levels)-1], 0
		default:
			expected = levels[len(levels)-1].roleAfter(previous, token, nested)
		}
		previous, token = token, scanner.Next()
	}
}

func startsQuery(token sqllex.Token) bool { return token.IsAny("SELECT", "WITH", "VALUES", "FROM") }

// isModifier reports whether token is a keyword that may come before the expected name.
func isModifier(token sqllex.Token, expected Role, scanner *sqllex.Scanner) bool {
	if expected == Target {
		return token.IsAny("TABLE", "ONLY", "TEMPORARY", "FUNCTION", "IF", "NOT", "EXISTS") && scanner.Peek().IsName()
	}
	return token.IsAny("TABLE", "ONLY", "LATERAL")
}

// roleAfter notes the clause that token starts. It returns the role of a name
// after token, or 0 if such a name is no table.
func (l *level) roleAfter(previous, token sqllex.Token, nested bool) Role {
	isFirst := previous.Kind == sqllex.EOF
	switch {
	case token.Is(",") && l.inFrom:
		return Source
	case token.Kind != sqllex.Word, previous.Is("."):
	case token.Is("DISTINCT") && previous.IsAny("IS", "NOT"):
		l.comparing = true
	case token.Is("FROM") && l.comparing:
		l.comparing = false
	case token.Is("FROM"):
		if previous.Is("AS") || nested && !l.isQuery && !previous.Is("(") {
			return 0
		}
		l.isQuery, l.inFrom = true, true
		return Source
	case token.Is("JOIN") && previous.Is("ARRAY"):
		l.inFrom = false
	case token.Is("JOIN"), isFirst && token.IsAny("DESCRIBE", "DESC", "TABLE"):
		return Source
	case token.Is("IN"):
		return Set
	case token.IsAny("SELECT", "WITH", "VALUES", "DELETE"):
		l.isQuery, l.inFrom = true, false
	case token.IsAny("PREWHERE", "WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "SETTINGS", "USING"):
		l.inFrom = false
	case previous.Is("INSERT") && token.Is("INTO"),
		isFirst && token.IsAny("UPDATE", "TRUNCATE", "EXISTS"),
		!nested && !l.isQuery && token.IsAny("TABLE", "VIEW"):
		return Target
	}
	return 0
}
