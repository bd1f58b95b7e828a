package dialect

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// endsOperand reports whether token can be the last of a value or a table.
func endsOperand(token sqllex.Token) bool {
	switch token.Kind {
	case sqllex.Word:
		return !precedesOperand(token)
	case sqllex.Symbol:
		return token.Nesting() < 0
	}
	return token.Kind != sqllex.EOF
}

// precedesOperand reports whether token is a keyword that a value or a table follows.
func precedesOperand(token sqllex.Token) bool {
	switch strings.ToUpper(token.Text) {
	case "SELECT", "DISTINCT", "FROM", "JOIN", "ON", "USING", "WHERE", "PREWHERE", "BY", "HAVING", "QUALIFY",
		"LIMIT", "OFFSET", "AND", "OR", "NOT", "IN", "LIKE", "ILIKE", "BETWEEN", "CASE", "WHEN", "THEN", "ELSE",
		"AS", "WITH", "VALUES", "SET", "DEFAULT", "INTO", "TABLE", "UPDATE", "INTERVAL", "RETURNING", "ALL":
		return true
	}
	return false
}

// wordSet makes a set of the words in list.
func wordSet(list string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}
