package scan

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Trailing is the SETTINGS and FORMAT clauses that end a statement, in either order.
type Trailing struct {
	// Body is the tokens before both.
	Body sqllex.List
	// Each clause starts with its keyword, and is empty if the statement lacks it.
	Settings, Format sqllex.List
}

// TrailingClauses takes a statement without its semicolon.
func TrailingClauses(tokens sqllex.List) Trailing {
	found := Trailing{Body: tokens}
	for len(found.Body) > 3 {
		body := found.Body
		format, settings := len(body)-2, settingsStart(body)
		switch {
		case found.Format == nil && startsFormat(tokens, format):
			found.Body, found.Format = body[:format], body[format:]
		case found.Settings == nil && settings >= 0:
			found.Body, found.Settings = body[:settings], body[settings:]
		default:
			return found
		}
	}
	return found
}

// WithoutFormat returns text without a FORMAT clause that is the last thing in it.
func WithoutFormat(text string, rules sqllex.Rules) string {
	if scanner := sqllex.NewScanner(text, rules); !scanner.Mentions("FORMAT") {
		return text
	}
	tokens, _ := sqllex.Tokens(text, rules) // text that has no tokens has no clause
	if format := len(tokens) - 2; startsFormat(tokens, format) {
		return text[:tokens[format].Start]
	}
	return text
}

// startsFormat tells the keyword FORMAT from a column or an alias of that name.
func startsFormat(tokens sqllex.List, i int) bool {
	before, name, after := tokens.At(i-1), tokens.At(i+1), tokens.At(i+2)
	return tokens.At(i).Is("FORMAT") &&
		(EndsOperand(before) || before.IsAny("*", "ALL")) &&
		name.Kind == sqllex.Word && !name.IsAny("ASC", "DESC", "FINAL", "END") &&
		(after.Kind == sqllex.EOF || after.IsAny("SETTINGS", ";"))
}

// startsSettings tells the keyword SETTINGS from a column of that name.
func startsSettings(tokens sqllex.List, i int) bool {
	return tokens.At(i).Is("SETTINGS") && tokens.At(i+1).IsName() && tokens.At(i+2).Is("=")
}

// settingsStart finds the SETTINGS before a final list of name = value, or returns -1.
func settingsStart(tokens sqllex.List) int {
	for equals := len(tokens) - 2; equals > 2; equals -= 4 {
		if tokens[equals].Is("-") {
			equals--
		}
		if startsSettings(tokens, equals-2) {
			return equals - 2
		}
		if !tokens[equals-2].Is(",") || !tokens[equals-1].IsName() || !tokens[equals].Is("=") {
			break
		}
	}
	return -1
}

// StartsClause reports whether the token at i starts a clause that can follow a
// query's tables, and is not a column that is spelled like one.
func StartsClause(tokens sqllex.List, i int) bool {
	switch token := tokens.At(i); {
	case tokens.At(i - 1).Is("."):
		return false
	case token.IsAny("GROUP", "ORDER"):
		return tokens.At(i + 1).Is("BY")
	default:
		return startsSettings(tokens, i) || startsFormat(tokens, i) ||
			token.IsAny("PREWHERE", "WHERE", "HAVING", "WINDOW", "QUALIFY", "LIMIT",
				"OFFSET", "FETCH", "UNION", "EXCEPT", "INTERSECT", "INTO", "WITH", ";")
	}
}

// NextClause returns the index, from i on, of the same query's next clause, or
// of the token after the query.
func NextClause(tokens sqllex.List, i int) int {
	for i < len(tokens) && tokens[i].Nesting() >= 0 && !StartsClause(tokens, i) {
		i = Closing(tokens, i) + 1
	}
	return i
}

// EndsOperand reports whether token can be the last of a value or a table.
func EndsOperand(token sqllex.Token) bool {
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
