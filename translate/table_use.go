package translate

import (
	"slices"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// TableUse is ClickHouse text in which some tables are to be replaced by
// subqueries or external tables, without a change in its meaning.
type TableUse struct {
	text   string
	tokens sqllex.List
	names  map[string]bool
	// everyColumn says that the text may read columns that it does not name.
	everyColumn bool
	edits       []textEdit
}

type textEdit struct {
	start, end int
	text       string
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
func (u *TableUse) Replace(table Reference, source string) {
	first, after := u.indexAt(table.Start), u.indexAt(table.Start+len(table.Text))
	alias, _ := u.alias(after)
	if alias == "" && !u.tokens.At(first-1).IsAny("IN", "DESCRIBE", "DESC", "TABLE") {
		source += " AS " + sqllex.QuoteName(table.Table)
	}
	u.edit(table.Start, table.Start+len(table.Text), source)
	for i, token := range u.tokens {
		if token.IsName() && token.Value() == "system" && u.tokens.At(i+1).Is(".") &&
			u.tokens.At(i+2).Value() == table.Table && u.tokens.At(i+3).Is(".") {
			u.edit(token.Start, u.tokens.At(i+2).Start, "")
		}
	}
	if !u.tokens.At(first - 1).Is("FROM") {
		return
	}
	prewhere := u.clauseEnd(after)
	if !u.tokens.At(prewhere).Is("PREWHERE") {
		return
	}
	where := u.clauseEnd(prewhere + 1)
	if !u.tokens.At(where).Is("WHERE") {
		u.edit(u.tokens.At(prewhere).Start, u.tokens.At(prewhere).End(), "WHERE")
		return
	}
	end := u.tokens.At(u.clauseEnd(where+1) - 1).End()
	u.edit(u.tokens.At(prewhere).Start, u.tokens.At(prewhere).End(), "WHERE (")
	u.edit(u.tokens.At(where).Start, u.tokens.At(where).End(), ") AND (")
	u.edit(end, end, ")")
}

func (u *TableUse) edit(start, end int, text string) {
	if change := (textEdit{start, end, text}); start == end || !slices.Contains(u.edits, change) {
		u.edits = append(u.edits, change)
	}
}

// Text is the text with its replacements.
func (u *TableUse) Text() string {
	slices.SortStableFunc(u.edits, func(a, b textEdit) int { return a.start - b.start })
	var text strings.Builder
	done := 0
	for _, change := range u.edits {
		text.WriteString(u.text[done:change.start] + change.text)
		done = change.end
	}
	return text.String() + u.text[done:]
}

// alias returns the alias that starts at a token, if one does, and where it ends.
func (u *TableUse) alias(i int) (name string, after int) {
	switch token := u.tokens.At(i); {
	case token.Is("AS"):
		return u.tokens.At(i + 1).Value(), i + 2
	case token.IsName() && !u.startsClause(i) &&
		!token.IsAny("JOIN", "LEFT", "RIGHT", "INNER", "FULL", "CROSS", "ARRAY", "GLOBAL", "LOCAL",
			"ANY", "ALL", "ASOF", "SEMI", "ANTI", "PASTE", "NATURAL",
			"ON", "USING", "FINAL", "SAMPLE", "SELECT", "AND", "OR"):
		return token.Value(), i + 1
	}
	return "", i
}

// startsClause tells keywords from the columns that are spelled like them.
func (u *TableUse) startsClause(i int) bool {
	switch token, next := u.tokens.At(i), u.tokens.At(i+1); {
	case u.tokens.At(i - 1).Is("."):
		return false
	case token.IsAny("GROUP", "ORDER"):
		return next.Is("BY")
	case token.Is("SETTINGS"):
		return next.IsName() && u.tokens.At(i+2).Is("=")
	case token.Is("FORMAT"):
		return next.IsName() && (u.tokens.At(i+2).Kind == sqllex.EOF || u.tokens.At(i+2).IsAny("SETTINGS", ";"))
	default:
		return token.IsAny("PREWHERE", "WHERE", "HAVING", "WINDOW", "QUALIFY", "LIMIT",
			"OFFSET", "FETCH", "UNION", "EXCEPT", "INTERSECT", "INTO", "WITH", ";")
	}
}

// clauseEnd finds the next clause of the same query, or the query's end.
func (u *TableUse) clauseEnd(i int) int {
	for depth := 0; i < len(u.tokens); i++ {
		depth += u.tokens.At(i).Nesting()
		if depth < 0 || depth == 0 && u.startsClause(i) {
			break
		}
	}
	return i
}

// RowLimit returns n for "SELECT columns FROM table LIMIT n", and otherwise 0.
func (u *TableUse) RowLimit(table Reference) int {
	_, limit := u.alias(u.indexAt(table.Start + len(table.Text)))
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
func (u *TableUse) Filters(table Reference, isColumn func(string) bool) (filters []string) {
	alias, clause := u.alias(u.indexAt(table.Start + len(table.Text)))
	if !u.tokens.At(u.indexAt(table.Start) - 1).Is("FROM") {
		return nil
	}
	for u.tokens.At(clause).IsAny("PREWHERE", "WHERE") {
		end := u.clauseEnd(clause + 1)
		for _, term := range u.conjuncts(clause+1, end, 0) {
			if filter, ok := u.plainCondition(term[0], term[1], []string{alias, table.Table}, isColumn); ok {
				filters = append(filters, "("+filter+")")
			}
		}
		clause = end
	}
	return filters
}

// conjuncts splits a range of tokens at its outermost ANDs.
func (u *TableUse) conjuncts(start, end, nesting int) (terms [][2]int) {
	const deepest = 8
	whole, enclosed := [][2]int{{start, end}}, u.tokens.At(start).Is("(")
	from, depth, inBetween := start, 0, false
	for i := start; i < end; i++ {
		token := u.tokens.At(i)
		depth += token.Nesting()
		enclosed = enclosed && (depth > 0 || i == end-1)
		switch {
		case depth > 0:
		case token.IsAny("OR", "CASE", "?", "->", "SELECT", "WITH", "AS", ","):
			return whole
		case token.Is("AND") && !inBetween:
			terms, from = append(terms, [2]int{from, i}), i+1
		case token.IsAny("AND", "BETWEEN"):
			inBetween = token.Is("BETWEEN")
		}
	}
	switch {
	case nesting == deepest, len(terms) == 0 && !enclosed:
		return whole
	case enclosed:
		return u.conjuncts(start+1, end-1, nesting+1)
	}
	var split [][2]int
	for _, term := range append(terms, [2]int{from, end}) {
		split = append(split, u.conjuncts(term[0], term[1], nesting+1)...)
	}
	return split
}

func (u *TableUse) plainCondition(start, end int, qualifiers []string, isColumn func(string) bool) (string, bool) {
	var parts []string
	for i := start; i < end; i++ {
		token, next := u.tokens.At(i), u.tokens.At(i+1)
		qualified := token.IsName() && next.Is(".") && slices.Contains(qualifiers, token.Value())
		if qualified {
			i += 2
			token, next = u.tokens.At(i), u.tokens.At(i+1)
		}
		switch {
		case token.IsName() && isColumn(token.Value()) && !next.Is("(") && (qualified || !u.isAlias(token.Value())):
			token.Text = sqllex.QuoteName(token.Value())
		case qualified:
			return "", false
		case token.Is("{") && u.tokens.At(i+2).Is(":") &&
			u.tokens.At(i+4).Is("}") && !u.tokens.At(i+3).Is("Identifier"):
			token.Text = u.text[token.Start:u.tokens.At(i+4).End()]
			i += 4
		case token.Is("IN"): // a name after it would be a table
			if item := u.tokens.At(i + 2); !next.Is("(") ||
				item.Kind != sqllex.String && item.Kind != sqllex.Number && !item.Is("{") {
				return "", false
			}
		case token.Kind == sqllex.String, token.Kind == sqllex.Number,
			token.IsAny("=", "==", "!=", "<>", "<", "<=", ">", ">=", "+", "-", "(",
				")", ",", "NOT", "AND", "OR", "IS", "NULL", "LIKE", "ILIKE", "BETWEEN"),
			token.Is("toString") && next.Is("("):
		case len(parts) == 2 && isColumn(u.tokens.At(i-2).Value()) &&
			u.tokens.At(i-1).IsAny(">", ">=") && u.isRecentBound(i, end):
			token.Text = u.text[token.Start:u.tokens.At(end-1).End()]
			i = end
		default:
			return "", false
		}
		parts = append(parts, token.Text)
	}
	return strings.Join(parts, " "), len(parts) > 0
}

// isRecentBound matches the right side of "column > now() - INTERVAL 1 HOUR", also
// as the PostgreSQL dialect writes it. The query reads the clock after the
// filter does, so only a lower bound that grows with the clock is safe.
func (u *TableUse) isRecentBound(i, end int) bool {
	for u.tokens.At(i).IsAny("addMicroseconds", "addDays", "addMonths", "toDateTime64") && u.tokens.At(i+1).Is("(") {
		i += 2
	}
	return i < end && u.tokens.At(i).IsAny("now", "now64") &&
		!slices.ContainsFunc(u.tokens[i+1:end], func(token sqllex.Token) bool {
			return token.Kind != sqllex.Number && token.Kind != sqllex.String &&
				!token.IsAny("(", ")", ",", "-", "negate", "toInt64",
					"INTERVAL", "SECOND", "MINUTE", "HOUR", "DAY", "WEEK")
		})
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
