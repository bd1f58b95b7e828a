// Package sqlkind tells what a statement does from its tokens, without
// parsing it.
package sqlkind

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Verb returns the keyword that says what text does, in upper case: "SELECT"
// for a query in any spelling, "INSERT" also behind a WITH clause, and "" for
// text that starts with no keyword.
func Verb(text string, rules sqllex.Rules) string {
	scanner := sqllex.NewScanner(text, rules)
	return verb(&scanner)
}

// verb leaves scanner after the keyword that it returns.
func verb(scanner *sqllex.Scanner) string {
	token := scanner.Next()
	for token.Is("(") {
		token = scanner.Next()
	}
	switch {
	case token.IsAny("SELECT", "FROM", "VALUES", "TABLE"):
		return "SELECT"
	case token.Is("INSERT"):
		return "INSERT"
	case token.Is("WITH"):
		return verbAfterWith(scanner)
	case token.Kind == sqllex.Word:
		return strings.ToUpper(token.Text)
	}
	return ""
}

func verbAfterWith(scanner *sqllex.Scanner) string {
	for {
		token := scanner.NextOuter()
		switch {
		case token.Kind == sqllex.EOF, token.IsAny("SELECT", ";"):
			return "SELECT"
		case startsWrite(token, scanner):
			return strings.ToUpper(token.Text)
		}
	}
}

// startsWrite looks past the keyword, since each of them can also be a name.
func startsWrite(token sqllex.Token, scanner *sqllex.Scanner) bool {
	switch {
	case token.IsAny("INSERT", "MERGE"):
		return scanner.Peek().Is("INTO")
	case token.Is("DELETE"):
		return scanner.Peek().Is("FROM")
	case token.Is("UPDATE"):
		ahead := *scanner
		for range 7 { // at most: ONLY d . t AS a SET
			if next := ahead.Next(); next.Is("SET") || !next.IsName() && !next.Is(".") {
				return next.Is("SET")
			}
		}
	}
	return false
}

// IsRead reports whether text changes nothing, on the server or beyond it.
// When in doubt it says no.
func IsRead(text string, rules sqllex.Rules) bool {
	scanner := sqllex.NewScanner(text, rules)
	start := scanner
	switch verb(&scanner) {
	case "SELECT":
		return !hasSideEffect(start, true)
	case "SHOW", "DESCRIBE", "DESC", "EXISTS":
		return !hasSideEffect(scanner, false)
	case "CHECK":
		return scanner.Peek().Is("GRANT") && !hasSideEffect(scanner, false)
	case "EXPLAIN":
		// Only ANALYZE runs the statement.
		return !hasSideEffect(scanner, scanner.Mentions("ANALYZE", "ANALYSE"))
	}
	return false
}

// hasSideEffect looks for a second statement or a function that writes, and,
// if the text runs, for a write nested in it.
func hasSideEffect(scanner sqllex.Scanner, runs bool) bool {
	var previous sqllex.Token
	for token := scanner.Next(); token.Kind != sqllex.EOF; previous, token = token, scanner.Next() {
		switch {
		case previous.Is(";") && !token.Is(";"),
			previous.Is("PARALLEL") && token.Is("WITH"),
			token.Is("(") && previous.IsName() && functionWrites(previous.Value()),
			runs && previous.Is("INTO") && !token.Is("OUTFILE") && token.IsName(),
			runs && previous.Is("CREATE") && token.IsAny("TABLE", "MATERIALIZED"),
			runs && startsWrite(token, &scanner) && !token.Is("DELETE"),
			runs && token.Is("DELETE") && previous.IsAny("(", ")", "ANALYZE", "ANALYSE", "VERBOSE") &&
				startsWrite(token, &scanner):
			return true
		}
	}
	return false
}

func functionWrites(name string) bool {
	return strings.EqualFold(name, "executable") || strings.EqualFold(name, "generateSerialID")
}

// ChangesSession reports whether text can leave something behind on its
// connection: a setting, a database, a role, a transaction or a temporary table.
func ChangesSession(text string, rules sqllex.Rules) bool {
	scanner := sqllex.NewScanner(text, rules)
	first := scanner.Next()
	switch {
	case first.IsAny("SELECT", "INSERT", "WITH", "("):
		return false
	case first.IsAny("SET", "USE", "BEGIN", "START", "EXECUTE"):
		return true
	}
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		if token.IsAny("TEMPORARY", "TEMP") && scanner.Peek().IsAny("TABLE", "VIEW") ||
			token.Is("PARALLEL") && scanner.Peek().Is("WITH") {
			return !first.IsAny("DROP", "SHOW", "EXISTS", "DESCRIBE", "DESC") || token.Is("PARALLEL")
		}
	}
	return false
}
