package dialect

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// sortItem is a key that ClickHouse can sort as it is.
type sortItem struct {
	key                    expr
	descending, nullsFirst bool
}

// sortItems compiles one item of an ORDER BY, whose value is given.
func (c *compiler) sortItems(node *pg.SortBy, value expr) []sortItem {
	descending, nullsFirst := pgtree.Direction(node)
	switch {
	case value.fixed:
		return nil
	case value.isRow:
		panic(refuse("sorting by a row in the select list"))
	case value.typ.is(pgtypes.JSONB):
		panic(refuse("sorting jsonb values"))
	case value.typ.is(pgtypes.JSON):
		panic(reject(sqlstate.UndefinedFunction, "could not identify an ordering operator for type json"))
	}
	c.noteOrder(value)
	item := sortItem{value.as(c.sortKey(value), value.typ), descending, nullsFirst}
	switch {
	case nullsFirst != descending && value.typ.isFloat():
		// ClickHouse puts NaN beside NULL, and PostgreSQL above all numbers.
		return []sortItem{{value.as(call("isNaN", value.sql), boolType), descending, nullsFirst}, item}
	case value.typ.array && value.nullable:
		return []sortItem{{key: expr{sql: value.isNull(), typ: boolType}, descending: nullsFirst}, item}
	}
	return []sortItem{item}
}

// sortList compiles an ORDER BY that cannot name result columns.
func (c *compiler) sortList(nodes []*pg.Node) (items []sortItem) {
	for _, node := range nodes {
		value := c.value(node.GetSortBy().Node)
		c.noteNulls(node.GetSortBy(), value)
		items = append(items, c.sortItems(node.GetSortBy(), value)...)
	}
	return items
}

// orderByAliases names the result columns with long texts, which ClickHouse would otherwise analyse again.
func (q *query) orderByAliases() []sortItem {
	return mapped(q.order, func(item sortItem) sortItem {
		at := slices.IndexFunc(q.columns, func(o output) bool { return o.value.sql == item.key.sql })
		if at >= 0 && len(item.key.sql) > aliasAbove {
			item.key.sql = q.columns[at].alias
		}
		return item
	})
}

func orderText(items []sortItem) string {
	return strings.Join(mapped(items, func(item sortItem) string {
		text := item.key.sql
		if item.descending {
			text += " DESC"
		}
		// Left out where it can be, since it stops a table being read in key order.
		if item.nullsFirst && (item.key.nullable || item.key.typ.isFloat() || item.key.typ.array) {
			text += " NULLS FIRST"
		}
		return text
	}), ", ")
}

// outputOrValue compiles an item of ORDER BY or DISTINCT ON.
func (c *compiler) outputOrValue(node *pg.Node, q *query, clause string) expr {
	if o := c.outputAt(node, q.columns, clause); o != nil {
		return o.value
	}
	return c.value(node)
}

func (c *compiler) distinctClause(q *query, items []*pg.Node) {
	for _, item := range items {
		if item.GetNode() == nil {
			q.distinct = true
		} else {
			q.distinctOn = append(q.distinctOn, asKey(c.settled(c.outputOrValue(item, q, "DISTINCT ON"))))
		}
	}
}

// asKey keeps ClickHouse from taking a constant for the position of a column.
func asKey(e expr) expr {
	if e.fixed {
		return e.as(call("materialize", e.sql), e.typ)
	}
	return e.bare()
}

func (c *compiler) orderAndLimit(q *query, node *pg.SelectStmt) {
	var sorted []writtenValue
	for _, item := range sortFields(node.SortClause) {
		value := c.outputOrValue(item.GetSortBy().Node, q, "ORDER BY")
		if q.distinctOn != nil {
			sorted = append(sorted, writtenValue{item.GetSortBy().Node, asKey(c.settled(value)).sql})
		}
		if q.distinct && !slices.ContainsFunc(q.columns, func(o output) bool { return o.value.sql == value.sql }) {
			panic(reject(sqlstate.InvalidColumnReference,
				"for SELECT DISTINCT, ORDER BY expressions must appear in select list"))
		}
		if node.LimitCount != nil || node.LimitOffset != nil || q.distinctOn != nil {
			c.noteNulls(item.GetSortBy(), value)
		}
		q.order = append(q.order, c.sortItems(item.GetSortBy(), value)...)
	}
	if sorted != nil {
		c.noteCost(firstOfEach)
		checkDistinctOn(writtenValues(node.DistinctClause, q.distinctOn), sorted)
	}
	q.count = c.rowCount(node.LimitCount, "LIMIT", sqlstate.InvalidRowCountInLimit, noLimit)
	q.offset = c.rowCount(node.LimitOffset, "OFFSET", sqlstate.InvalidRowCountInOffset, "0")
	q.withTies = node.LimitOption == pg.LimitOption_LIMIT_OPTION_WITH_TIES && q.order != nil
}

const noLimit = "9223372036854775807"

// rowCount compiles a LIMIT or an OFFSET, in which NULL means none.
func (c *compiler) rowCount(node *pg.Node, keyword string, negative sqlstate.Code, none string) string {
	if node == nil {
		return ""
	}
	count := c.assigned(c.expr(node), int8Type)
	switch {
	case count.isNullLiteral():
		return ""
	case count.literal == nil:
		// ClickHouse would count a negative number from the end.
		return "accurateCast(assumeNotNull(ifNull(" + count.sql + ", " + none + ")), 'UInt64')"
	case count.isNegative():
		panic(invalid(negative, "%s must not be negative", keyword))
	}
	return count.sql
}

// collection is the values of a group, as an array.
type collection struct {
	value    expr
	order    []sortItem
	distinct bool
	// skipsNulls says that the filter leaves no NULL.
	skipsNulls bool
	// filter is a condition on the rows.
	filter string
	windowRows
}

// text keeps each value in a tuple with its keys, also because groupArray drops a bare NULL.
func (g collection) text() string {
	if g.isPlain() {
		rows := g.gathered(g.value.sql)
		if g.order == nil {
			return rows
		}
		return call(pick(g.order[0].descending, "arrayReverseSort", "arraySort"), rows)
	}
	members := []string{g.value.sql}
	var keys []string
	// A text cannot be negated, so it decides the direction of the sort.
	isText := func(item sortItem) bool { return sortableNumber(item.key, "") == "" }
	reversed := slices.ContainsFunc(g.order, func(item sortItem) bool { return item.descending && isText(item) })
	for _, item := range g.order {
		members = append(members, item.key.sql)
		key := "_row." + itoa(len(members))
		if item.key.nullable && !item.key.typ.array {
			keys = append(keys,
				call(map[bool]string{true: "isNull", false: "isNotNull"}[item.nullsFirst == reversed], key))
		}
		switch {
		case item.descending == reversed:
			keys = append(keys, key)
		case isText(item):
			panic(refuse("an ordered aggregate with texts in both directions"))
		case item.key.typ.isFloat():
			keys = append(keys, "NOT isNaN("+key+")", "negate("+key+")")
		default:
			keys = append(keys, call("negate", sortableNumber(item.key, key)))
		}
	}
	rows := g.gathered(call("tuple", members...))
	if keys != nil {
		rows = call(map[bool]string{
			false: "arraySort", true: "arrayReverseSort",
		}[reversed], "_row -> "+call("tuple", keys...), rows)
	}
	return call("arrayMap", "_row -> _row.1", rows)
}

// isPlain reports whether the values need no tuple, without which they are sorted ten times faster.
func (g collection) isPlain() bool {
	value := g.value
	if value.nullable && !g.skipsNulls || !value.typ.isNumber() && !value.typ.isText() || value.typ.array {
		return false
	}
	// ClickHouse puts NaN last either way.
	return g.order == nil ||
		len(g.order) == 1 && g.order[0].key.sql == value.sql && (!g.order[0].descending || !value.typ.isFloat())
}

func (g collection) gathered(row string) string {
	function, args := pick(g.distinct, "groupUniqArray", "groupArray"), []string{row}
	if g.filter != "" {
		function, args = function+"If", append(args, isTrue(g.filter))
	}
	return g.call(function, args...)
}

// sortableNumber is sql, a value of key's type, as a number in the same order, or "" if there is none.
func sortableNumber(key expr, sql string) string {
	switch typ := key.typ; {
	case typ.is(pgtypes.Timestamp, pgtypes.TimestampTZ):
		return epochMicros(sql)
	case typ.isInteger(), typ.is(pgtypes.Date, pgtypes.Bool, pgtypes.Time, pgtypes.Interval):
		return call("toInt128", sql)
	case typ.is(pgtypes.Numeric):
		return call("toDecimal256", sql, itoa(typ.scale))
	case typ.isFloat():
		return "(" + sql + ")"
	}
	return ""
}

// sortFields puts the fields of a row in its place, which sorts alike in the default direction.
func sortFields(items []*pg.Node) (fields []*pg.Node) {
	for _, item := range items {
		by := item.GetSortBy()
		if by.Node.GetRowExpr() == nil || by.SortbyNulls != pg.SortByNulls_SORTBY_NULLS_DEFAULT {
			fields = append(fields, item)
			continue
		}
		for _, field := range by.Node.GetRowExpr().Args {
			// Within a row, a name or a number is never a result column's.
			value := &pg.Node{Node: &pg.Node_CoalesceExpr{CoalesceExpr: &pg.CoalesceExpr{Args: []*pg.Node{field}}}}
			if field.GetAConst() == nil {
				fields = append(fields, pg.MakeSortByNode(value, by.SortbyDir, by.SortbyNulls, by.Location))
			}
		}
	}
	return fields
}
