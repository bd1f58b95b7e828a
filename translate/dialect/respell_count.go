package dialect

import (
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// ClickHouse gives a count the type UInt64, which needs numeric in general. No
// count comes near that size, so a column that is known to be one is sent as bigint.

// selected is an item of a select list.
type selected struct {
	name    string
	isCount bool
	// expands says that it stands for an unknown number of columns, as * does.
	expands bool
}

// IsCount reports whether a ClickHouse statement's result column, one of width
// columns, is known to be a count of rows or items.
func (t *Translation) IsCount(column, width int) bool {
	list := t.selected
	// Around items that expand, a column can be found only from the nearer end.
	fromEnd := len(list) - (width - column)
	switch {
	case !anyExpands(list):
		return len(list) == width && list[column].isCount
	case column < len(list) && !anyExpands(list[:column]):
		return list[column].isCount
	}
	return fromEnd >= 0 && !anyExpands(list[fromEnd:]) && list[fromEnd].isCount
}

func anyExpands(list []selected) bool {
	return slices.ContainsFunc(list, func(item selected) bool { return item.expands })
}

// countsOf returns a statement's select list, or nil if it can hold no count.
func countsOf(tokens sqllex.List) []selected {
	if !tokens.At(0).IsAny("SELECT", "WITH", "FROM", "(") || !slices.ContainsFunc(tokens, isCountingFunction) {
		return nil
	}
	finder := countFinder{budget: 2 * sqllex.MaxTokens}
	return finder.selectList(tokens, nil)
}

func isCountingFunction(name sqllex.Token) bool {
	return name.Kind == sqllex.Word && strings.HasPrefix(name.Text, "uniq") ||
		name.IsAny("count", "countIf", "countMerge", "countDistinct", "countDistinctIf", "countOrNull", "countEqual",
			"length", "lengthUTF8", "row_number", "rank", "dense_rank", "denseRank", "ntile")
}

// countFinder follows counts through aliases and subqueries, within a budget of
// steps: expressions that are made of each other could multiply the work.
type countFinder struct{ budget int }

func (f *countFinder) spend(steps int) bool {
	f.budget -= steps
	return f.budget >= 0
}

// selectList describes a query's columns. with has the items of the WITH
// clauses around it, innermost first.
func (f *countFinder) selectList(query sqllex.List, with []sqllex.List) []selected {
	if !f.spend(len(query) + len(with)) {
		return nil
	}
	if query.At(0).Is("WITH") {
		end := outerIndex(query, "SELECT")
		query, with = query[end:], append(scan.Items(query[1:end]), with...)
	}
	union := outerIndex(query, "UNION")
	list := f.branchList(query[:union], with)
	for union < len(query) {
		query = query[union+1:]
		if query.At(0).IsAny("ALL", "DISTINCT") {
			query = query[1:]
		}
		union = outerIndex(query, "UNION")
		// A column of a UNION is a count only if it is one in every branch.
		other := f.selectList(query[:union], with)
		if len(other) != len(list) || anyExpands(list) || anyExpands(other) {
			return nil
		}
		for i := range list {
			list[i].isCount = list[i].isCount && other[i].isCount
		}
	}
	return list
}

// branchList is selectList for a query without a UNION or a WITH of its own.
func (f *countFinder) branchList(query sqllex.List, with []sqllex.List) (list []selected) {
	if query.At(0).Is("(") {
		return f.selectList(scan.Inside(query, 0), with)
	}
	from := outerIndex(query, "FROM")
	columns := query[min(outerIndex(query, "SELECT")+1, len(query)):]
	if columns.At(0).IsAny("DISTINCT", "ALL") {
		columns = columns[1:]
	}
	end := outerIndex(columns, "FROM")
	if end == len(columns) {
		end = scan.NextClause(columns, 0)
	}
	items := scan.Items(columns[:end])
	source := f.soleSource(query[min(from+1, len(query)):], with)
	for _, item := range items {
		value, name := splitAlias(item)
		switch {
		case len(item) == 1 && item[0].Is("*") && source != nil && f.spend(len(source)):
			list = append(list, source...)
		case mayExpand(item):
			list = append(list, selected{expands: true})
		case len(value) == 1 && value[0].IsName():
			isCount := f.namesCount(value[0].Value(), item, items, with, source)
			list = append(list, selected{name: name, isCount: isCount})
		default:
			list = append(list, selected{name: name, isCount: isCountCall(value)})
		}
	}
	return list
}

// soleSource describes what follows FROM, if that is one subquery or common table expression.
func (f *countFinder) soleSource(from sqllex.List, with []sqllex.List) []selected {
	from = from[:scan.NextClause(from, 0)]
	if len(from) == 0 || outerIndex(from, ",", "JOIN", ".") < len(from) {
		return nil
	}
	if from[0].Is("(") {
		return f.selectList(scan.Inside(from, 0), with)
	}
	for i, item := range with {
		if item.At(0).Value() == from[0].Value() && item.At(1).Is("AS") && item.At(2).Is("(") && !from.At(1).Is("(") {
			return f.selectList(scan.Inside(item, 2), slices.Delete(slices.Clone(with), i, i+1))
		}
	}
	return nil
}

// namesCount looks a name up as ClickHouse does: among the aliases, and then in the source.
func (f *countFinder) namesCount(name string, user sqllex.List, items, with []sqllex.List, source []selected) bool {
	if !f.spend(len(items) + len(with) + len(source)) {
		return false
	}
	for _, item := range slices.Concat(items, with) {
		if value, alias := splitAlias(item); alias == name && len(value) < len(item) && item[0] != user[0] {
			return isCountCall(value)
		}
	}
	at := slices.IndexFunc(source, func(item selected) bool { return item.name == name })
	return at >= 0 && source[at].isCount
}

// splitAlias returns an item's value, and the name of its column if that is an alias or a plain name.
func splitAlias(item sqllex.List) (value sqllex.List, name string) {
	last := len(item) - 1
	switch before := item.At(last - 1); {
	case !item.At(last).IsName():
	case last == 0:
		return item, item[0].Value()
	case before.Is("AS"):
		return item[:last-1], item[last].Value()
	case scan.EndsOperand(before) && !before.Is("OVER"):
		return item[:last], item[last].Value()
	}
	return item, ""
}

// mayExpand reports whether an item has a wildcard, COLUMNS or untuple. The
// star of count(*) and that of a product are none.
func mayExpand(item sqllex.List) bool {
	for i, token := range item {
		before, after := item.At(i-1), item.At(i+1)
		isWildcard := token.Is("*") && !scan.EndsOperand(before) && !before.Is("(")
		if isWildcard || token.IsAny("COLUMNS", "untuple") && after.Is("(") {
			return true
		}
	}
	return false
}

// isCountCall reports whether a value is one call of a counting function, with any FILTER or window.
func isCountCall(value sqllex.List) bool {
	if !isCountingFunction(value.At(0)) || !value.At(1).Is("(") {
		return false
	}
	for i, token := range scan.Outer(value) {
		if i > 0 && !token.IsAny("(", "FILTER", "OVER") && !value[i-1].Is("OVER") {
			return false
		}
	}
	return true
}

// outerIndex finds the first of some keywords outside brackets, or returns the length of tokens.
func outerIndex(tokens sqllex.List, keywords ...string) int {
	for i, token := range scan.Outer(tokens) {
		if token.IsAny(keywords...) && !tokens.At(i-1).IsAny(".", "DISTINCT") {
			return i
		}
	}
	return len(tokens)
}
