package dialect

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// correlation is what a subquery uses of the query around it.
//
// ClickHouse's own correlated subqueries count a row once for each outer row
// with the same values, and lose those with a NULL. So the subquery is instead
// run once, joined with the distinct outer values, which are its domain, and
// its rows are joined back on them.
type correlation struct {
	// table is the domain's alias, whose columns inner stand for the columns outer.
	table        string
	outer, inner []*column
	// unchanged leaves references as they are, for text that goes in the outer query.
	unchanged bool
	// asksForAny says that only whether there is a row matters.
	asksForAny bool
	// links take the place of the domain if the subquery has been unlinked, and bounds has the one that is no equality.
	links, bounds []link
}

// pass returns the column that stands for an outer one within the subquery.
func (r *correlation) pass(outer *column) *column {
	if r.unchanged {
		return outer
	}
	at := slices.Index(r.outer, outer)
	if at < 0 {
		at = len(r.outer)
		value := outer.read()
		r.outer = append(r.outer, outer)
		r.inner = append(r.inner, &column{name: outer.name, value: value.as(r.table+"._k"+itoa(at), value.typ)})
	}
	return r.inner[at]
}

func (r *correlation) keys() []expr {
	if r.links != nil {
		return mapped(r.links, func(l link) expr { return l.inner })
	}
	return mapped(r.inner, (*column).read)
}

// subquery compiles a query that may refer to the columns in scope.
func (c *compiler) subquery(node *pg.Node, asksForAny bool) *query {
	defer c.enter(&frame{correlation: &correlation{table: c.newName("_t"), asksForAny: asksForAny}})()
	return c.settledQuery(node)
}

// correlated returns the correlation of the query whose scope is f, or nil if it has none.
func (f *frame) correlated() *correlation {
	if f.parent == nil || f.parent.correlation == nil || f.parent.correlation.outer == nil {
		return nil
	}
	return f.parent.correlation
}

// tables is the text of a query's FROM clause, after its domain if it has one.
func (c *compiler) tables(f *frame) string {
	r := f.correlated()
	switch {
	case r == nil && f.source == nil:
		return ""
	case r == nil, r.links != nil:
		return f.source.text()
	}
	outer := f.parent.parent
	keys := make([]string, len(r.outer))
	for i, col := range r.outer {
		keys[i] = col.value.sql + " AS _k" + itoa(i)
	}
	rows := c.tables(outer)
	if outer.volatileRows {
		panic(refuse("a subquery that is correlated with random rows"))
	}
	domain := "(SELECT DISTINCT " + strings.Join(keys, ", ") + " FROM " + rows +
		clause("WHERE", whereText(outer.filters)) + ") AS " + r.table
	switch {
	case f.source == nil:
		return domain
	case f.source.preserves:
		panic(refuse("a RIGHT or FULL JOIN in a correlated subquery"))
	case f.source.lateral:
		return domain + " ARRAY JOIN " + f.source.text()
	}
	return domain + " CROSS JOIN " + f.source.text()
}

// correlate makes a compiled query give its rows for each row of its domain,
// and returns its GROUP BY.
func (c *compiler) correlate(q *query, groupBy string, hasHaving bool) string {
	f := c.frame
	q.correlation = f.correlated()
	switch oneGroup := q.groups && groupBy == ""; {
	case f.windowed, f.grouping != nil && f.grouping.hasSets, q.withTies,
		oneGroup && (hasHaving || q.offset != "" || q.count == "0"),
		q.distinctOn != nil && q.count+q.offset != "":
		panic(refuse("a window, ROLLUP, WITH TIES, or HAVING without GROUP BY in a correlated subquery"))
	case oneGroup:
		// There is no group for a row of the domain that has no rows.
		joins := len(f.joins)
		f.overNoRows, q.correlation.unchanged = true, true
		q.overNoRows = mapped(q.columns, func(o output) expr { return c.value(o.node) })
		if len(f.joins) > joins {
			panic(refuse("a correlated subquery beside an aggregate in another"))
		}
	}
	if !q.groups {
		return ""
	}
	return strings.TrimSuffix(strings.Join(mapped(q.correlation.keys(), sqlOf), ", ")+", "+groupBy, ", ")
}

// correlatedRows is a correlated query as a table, which also has the keys of its domain and its order.
type correlatedRows struct {
	text         string
	values, keys []expr
	order        []sortItem
}

func (c *compiler) rowsOf(q *query) correlatedRows {
	table, inner := c.newName("_t"), *q
	inner.columns = nil
	export := c.exporter(&inner, table)
	rows := correlatedRows{
		values: mapped(q.columns, func(o output) expr { return export(o.value) }),
		keys:   mapped(q.correlation.keys(), export),
	}
	rows.order = exportOrder(q.order, export)
	inner.count, inner.offset = "", ""
	var limit string
	switch {
	case q.count+q.offset != "":
		limit = " LIMIT " + cmp.Or(q.count, noLimit) + clause("OFFSET", q.offset) +
			" BY " + strings.Join(mapped(q.correlation.keys(), sqlOf), ", ")
	case q.distinctOn != nil:
		inner.distinctOn = append(q.correlation.keys(), q.distinctOn...)
	default:
		inner.order = nil
	}
	rows.text = "(" + inner.text() + limit + ") AS " + table
	return rows
}

// matching is the condition that joins the keys of a domain with the columns that they came from.
func (r *correlation) matching(keys []expr) string {
	tests := make([]string, len(keys))
	for i, key := range keys {
		if r.links != nil {
			tests[i] = call("equals", r.links[i].outer.sql, key.sql)
			continue
		}
		tests[i] = call("equals", r.outer[i].value.sql, key.sql)
		if key.nullable && !key.typ.array {
			tests[i] = call("isNotDistinctFrom", r.outer[i].value.sql, key.sql)
		}
	}
	return strings.Join(tests, " AND ")
}

func (c *compiler) checkJoinable() {
	switch f := c.frame; {
	case !f.selects || f.joining || f.readingFrom:
		panic(refuse("a correlated subquery in this clause or statement"))
	case f.isPerGroup() && f.grouping.hasSets:
		panic(refuse("a correlated subquery beside ROLLUP, CUBE or GROUPING SETS"))
	}
}

func (f *frame) isPerGroup() bool {
	return f.grouping != nil && (!f.grouping.suspended || f.grouping.trying)
}

// joinRows joins the current query with a table that has at most a row for each key of a correlated subquery.
// It returns the function that reads a column of it.
func (c *compiler) joinRows(q *query, table string, keys []expr) (read func(sql string) string) {
	c.checkJoinable()
	f := c.frame
	f.joins = append(f.joins, " "+c.global()+"ALL LEFT JOIN "+table+" ON "+q.correlation.matching(keys))
	// It depends only on keys, so it is the same throughout a group.
	return func(sql string) string { return pick(f.isPerGroup(), call("any", sql), sql) }
}

// joinBack joins the current query with aggregates over the rows of a correlated subquery, and returns them.
// Each must be an array or Nullable, so that it is empty or NULL for an outer row that has none.
func (c *compiler) joinBack(q *query, aggregates ...func(rows correlatedRows) string) []string {
	rows, table := c.rowsOf(q), c.newName("_t")
	grouped := &query{body: " FROM " + rows.text + " GROUP BY " + strings.Join(mapped(rows.keys, sqlOf), ", ")}
	export := c.exporter(grouped, table)
	keys := mapped(rows.keys, export)
	values := mapped(aggregates, func(aggregate func(correlatedRows) string) string {
		return export(expr{sql: aggregate(rows), typ: textType}).sql
	})
	return mapped(values, c.joinRows(q, "("+grouped.text()+") AS "+table, keys))
}

// joinGroup joins the current query with the one group that a correlated subquery has for each row, and
// returns its value.
func (c *compiler) joinGroup(q *query) expr {
	q.columns = []output{{value: q.only().orNull()}, {value: expr{sql: "toNullable(1)", typ: int4Type}}}
	rows := c.rowsOf(q)
	read := c.joinRows(q, rows.text, rows.keys)
	value := rows.values[0].as(read(rows.values[0].sql), rows.values[0].typ)
	if q.overNoRows[0].isNullLiteral() {
		return value
	}
	return c.either(call("isNull", read(rows.values[1].sql)), q.overNoRows[0], value)
}

// lateralSource is a LATERAL subquery, with the condition that joins it.
func (c *compiler) lateralSource(q *query, alias *pg.Alias) *source {
	for i := range q.columns {
		q.columns[i].value = q.columns[i].value.orNull()
	}
	q.columns = append(q.columns, output{value: expr{sql: "toNullable(1)", typ: int4Type}})
	rows := c.rowsOf(q)
	columns := make([]*column, len(q.columns)-1)
	for i := range columns {
		value := rows.values[i]
		if q.overNoRows != nil {
			value = c.either(rows.values[len(columns)].isNull(), q.overNoRows[i], value)
		}
		columns[i] = &column{name: q.columns[i].name, value: value}
	}
	s := newSource(rows.text, "", columns, alias)
	s.condition, s.hasOneRow = q.correlation.matching(rows.keys), q.overNoRows != nil
	return s
}

// either is yes where a condition holds, and elsewhere no.
func (c *compiler) either(condition string, yes, no expr) expr {
	both := c.unify("CASE", []expr{yes, no})
	return expr{sql: call("if", condition, both[0].sql, both[1].sql), typ: both[0].typ, nullable: anyNullable(both)}
}
