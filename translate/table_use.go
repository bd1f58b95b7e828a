package translate

import (
	"slices"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// TableUse is ClickHouse text in which some tables are to be replaced by
// subqueries or external tables, without a change in its meaning.
type TableUse struct {
	text   string
	tokens sqllex.List
	names  map[string]bool
	// everyColumn says that the text may read columns that it does not name.
	everyColumn bool
	edits       scan.Edits
	replaced    []string // the names of the tables replaced so far
}

// NewTableUse reads ClickHouse text.
func NewTableUse(text string) (*TableUse, error) {
	tokens, err := sqllex.Tokens(text, sqllex.ClickHouse)
	if err != nil {
		return nil, err
	}
	use, selects := &TableUse{text: text, tokens: tokens, names: map[string]bool{}}, false
	for i, token := range tokens {
		if token.IsName() {
			use.names[token.Value()] = true
		}
		selects = selects || token.Is("SELECT")
		isWildcard := token.Is("*") && !use.tokens.At(i-2).Is("count") && use.tokens.At(i+1).Kind != sqllex.Number
		use.everyColumn = use.everyColumn || isWildcard || token.IsAny("COLUMNS", "NATURAL")
	}
	use.everyColumn = use.everyColumn || !selects
	return use, nil
}

func (u *TableUse) indexAt(offset int) int {
	i, _ := u.tokens.Index(offset)
	return i
}

// Names reports whether the text has a column's name in it.
func (u *TableUse) Names(column string) bool {
	parent, child, nested := strings.Cut(column, ".")
	return u.names[column] || nested && u.names[parent] && u.names[child]
}

// MayRead reports whether the text can depend on a column that * includes.
func (u *TableUse) MayRead(column string) bool { return u.everyColumn || u.Names(column) }

// Replace puts source in the place of a table. Its columns can be qualified as
// before, and a PREWHERE on it becomes part of the WHERE.
func (u *TableUse) Replace(table scan.Reference, source string) {
	first, after := u.indexAt(table.Start), u.indexAt(table.End())
	alias, _ := u.alias(after)
	if alias == "" && !u.tokens.At(first-1).IsAny("IN", "DESCRIBE", "DESC", "TABLE") {
		source += " AS " + sqllex.QuoteName(table.Table)
	}
	u.edits.Replace(table.Start, table.End(), source)
	u.dropDatabaseFromColumns(table.Table)
	if !u.tokens.At(first - 1).Is("FROM") {
		return
	}
	prewhere := scan.NextClause(u.tokens, after)
	if !u.tokens.At(prewhere).Is("PREWHERE") {
		return
	}
	where := scan.NextClause(u.tokens, prewhere+1)
	if !u.tokens.At(where).Is("WHERE") {
		u.edits.Replace(u.tokens.At(prewhere).Start, u.tokens.At(prewhere).End(), "WHERE")
		return
	}
	end := u.tokens.At(scan.NextClause(u.tokens, where+1) - 1).End()
	u.edits.Replace(u.tokens.At(prewhere).Start, u.tokens.At(prewhere).End(), "WHERE (")
	u.edits.Replace(u.tokens.At(where).Start, u.tokens.At(where).End(), ") AND (")
	u.edits.Insert(end, ")")
}

// dropDatabaseFromColumns turns system.table.column into table.column, once for each table.
func (u *TableUse) dropDatabaseFromColumns(table string) {
	if slices.Contains(u.replaced, table) {
		return
	}
	u.replaced = append(u.replaced, table)
	for i, token := range u.tokens {
		if token.IsName() && token.Value() == "system" && u.tokens.At(i+1).Is(".") &&
			u.tokens.At(i+2).Value() == table && u.tokens.At(i+3).Is(".") {
			u.edits.Replace(token.Start, u.tokens.At(i+2).Start, "")
		}
	}
}

// Text is the text with its replacements.
func (u *TableUse) Text() string { return u.edits.Apply(u.text) }

// alias returns the alias that starts at a token, if one does, and where it ends.
func (u *TableUse) alias(i int) (name string, after int) {
	switch token := u.tokens.At(i); {
	case token.Is("AS"):
		return u.tokens.At(i + 1).Value(), i + 2
	case token.IsName() && !scan.StartsClause(u.tokens, i) &&
		!token.IsAny("JOIN", "LEFT", "RIGHT", "INNER", "FULL", "CROSS", "ARRAY", "GLOBAL", "LOCAL",
			"ANY", "ALL", "ASOF", "SEMI", "ANTI", "PASTE", "NATURAL",
			"ON", "USING", "FINAL", "SAMPLE", "SELECT", "AND", "OR"):
		return token.Value(), i + 1
	}
	return "", i
}

// RowLimit returns n for "SELECT columns FROM table LIMIT n", and otherwise 0.
func (u *TableUse) RowLimit(table scan.Reference) int {
	_, limit := u.alias(u.indexAt(table.End()))
	isPlain := !slices.ContainsFunc(u.tokens[:u.indexAt(table.Start)], func(token sqllex.Token) bool {
		return token.IsAny("DISTINCT", "APPLY", "JOIN") || !token.IsName() && !token.IsAny("*", ",", ".")
	})
	if end := u.tokens.At(limit + 2); !isPlain || !u.tokens.At(limit).Is("LIMIT") ||
		end.Kind != sqllex.EOF && !end.Is("FORMAT") {
		return 0
	}
	rows, _ := strconv.Atoi(u.tokens.At(limit + 1).Text)
	return rows
}

// Filters returns conditions that every row which the text reads from a table
// must meet. They hold nothing but the table's columns, constants and
// comparisons, so they are safe to run with another user's rights.
func (u *TableUse) Filters(table scan.Reference, isColumn func(string) bool) (filters []string) {
	alias, clause := u.alias(u.indexAt(table.End()))
	if !u.tokens.At(u.indexAt(table.Start) - 1).Is("FROM") {
		return nil
	}
	for u.tokens.At(clause).IsAny("PREWHERE", "WHERE") {
		end := scan.NextClause(u.tokens, clause+1)
		for _, term := range conjuncts(u.tokens[clause+1:end], 0) {
			if filter, ok := u.plainCondition(term, []string{alias, table.Table}, isColumn); ok {
				filters = append(filters, "("+filter+")")
			}
		}
		clause = end
	}
	return filters
}

// conjuncts splits a condition into the terms that AND joins, all of which must be true.
func conjuncts(condition sqllex.List, nesting int) (terms []sqllex.List) {
	const deepest = 8
	whole := []sqllex.List{condition}
	if nesting == deepest {
		return whole
	}
	if condition.At(0).Is("(") && scan.Closing(condition, 0) == len(condition)-1 {
		return conjuncts(scan.Inside(condition, 0), nesting+1)
	}
	start, inBetween := 0, false
	for i, token := range scan.Outer(condition) {
		switch {
		case token.IsAny("OR", "CASE", "?", "->", "SELECT", "WITH", "AS", ","):
			return whole
		case token.Is("AND") && !inBetween:
			terms = append(terms, conjuncts(condition[start:i], nesting+1)...)
			start = i + 1
		case token.IsAny("AND", "BETWEEN"):
			inBetween = token.Is("BETWEEN")
		}
	}
	if terms == nil {
		return whole
	}
	return append(terms, conjuncts(condition[start:], nesting+1)...)
}

// plainCondition writes a term anew, if it only compares the table's columns and constants.
func (u *TableUse) plainCondition(term sqllex.List, qualifiers []string, isColumn func(string) bool) (string, bool) {
	var parts []string
	for i := 0; i < len(term); i++ {
		token, next := term.At(i), term.At(i+1)
		qualified := token.IsName() && next.Is(".") && slices.Contains(qualifiers, token.Value())
		if qualified {
			i += 2
			token, next = term.At(i), term.At(i+1)
		}
		switch {
		case token.IsName() && isColumn(token.Value()) && !next.Is("(") && (qualified || !u.isAlias(token.Value())):
			token.Text = sqllex.QuoteName(token.Value())
		case qualified:
			return "", false
		case token.Is("{") && term.At(i+2).Is(":") &&
			term.At(i+4).Is("}") && !term.At(i+3).Is("Identifier"):
			token.Text = u.text[token.Start:term.At(i+4).End()]
			i += 4
		case token.Is("IN"): // a name after it would be a table
			if item := term.At(i + 2); !next.Is("(") ||
				item.Kind != sqllex.String && item.Kind != sqllex.Number && !item.Is("{") {
				return "", false
			}
		case token.Kind == sqllex.String, token.Kind == sqllex.Number,
			token.IsAny("=", "==", "!=", "<>", "<", "<=", ">", ">=", "+", "-", "(",
				")", ",", "NOT", "AND", "OR", "IS", "NULL", "LIKE", "ILIKE", "BETWEEN"),
			token.Is("toString") && next.Is("("):
		default:
			return "", false
		}
		parts = append(parts, token.Text)
	}
	return strings.Join(parts, " "), len(parts) > 0
}

// isAlias reports whether the text may give an expression that name.
func (u *TableUse) isAlias(name string) bool {
	for i, token := range u.tokens {
		if before := u.tokens.At(i - 1); token.IsName() && token.Value() == name &&
			before.Kind != sqllex.EOF && (before.Kind != sqllex.Symbol || before.Nesting() < 0) &&
			!before.IsAny("SELECT", "DISTINCT", "WHERE", "PREWHERE", "AND", "OR", "NOT", "BY", "HAVING") {
			return true
		}
	}
	return false
}
