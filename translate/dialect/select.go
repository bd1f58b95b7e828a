package dialect

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// frame is the scope of one query.
type frame struct {
	parent  *frame
	source  *source
	shared  []*sharedQuery
	windows []*pg.Node
	// grouping is set once GROUP BY is compiled.
	grouping *grouping
	// references counts the uses of the source's columns.
	references int
	// setCall is the select list's set-returning call, if it has one.
	setCall string

	// filtering and joining say that WHERE or ON is being compiled.
	filtering, joining bool
	// aggregated, windowed and hasCorrelated say what the query has been seen to contain.
	aggregated, windowed, hasCorrelated bool
	// overNoRows makes each aggregate its value for an empty group.
	overNoRows bool
	// isSubLink marks the frame around a subquery in an expression, and
	// correlated that the subquery refers to a column outside it.
	isSubLink, correlated bool
}

// enter starts a scope, and returns the function that ends it.
func (c *compiler) enter(f *frame) (leave func()) {
	f.parent, c.frame = c.frame, f
	return func() { c.frame = f.parent }
}

// query is a compiled SELECT, whose columns can still be converted.
type query struct {
	with     string
	distinct bool
	columns  []output
	// body runs from FROM to HAVING.
	body       string
	order      []sortItem
	distinctOn []expr
	limit      string
	// firstOnly says that the limit is 1, and keepsAny that it leaves a row if there is one.
	firstOnly, keepsAny bool
	// groups says that rows are aggregated.
	groups bool
	// overNoRows is the first column of a query with one group, if that group is empty.
	overNoRows *expr
}

type output struct {
	name string
	// alias is the column's name in ClickHouse.
	alias string
	value expr
	node  *pg.Node
}

func clause(keyword, text string) string {
	if text == "" {
		return ""
	}
	return " " + keyword + " " + text
}

func (q *query) text() string {
	verb := "SELECT "
	if q.distinct {
		verb = "SELECT DISTINCT "
	}
	list := strings.Join(mapped(q.columns, func(o output) string { return o.value.sql + " AS " + o.alias }), ", ")
	if list == "" {
		list = "1"
	}
	return q.with + verb + list + q.body + clause("ORDER BY", orderText(q.order)) +
		clause("LIMIT 1 BY", strings.Join(mapped(q.distinctOn, sqlOf), ", ")) + q.limit
}

// settledQuery compiles a query whose context gives its columns no types.
func (c *compiler) settledQuery(node *pg.Node) *query {
	statement := node.GetSelectStmt()
	if statement == nil {
		panic(refuse(nodeName(node) + " as a subquery"))
	}
	q := c.query(statement)
	for i := range q.columns {
		q.columns[i].value = c.settled(q.columns[i].value)
	}
	return q
}

func (c *compiler) query(node *pg.SelectStmt) *query {
	if node.LockingClause != nil {
		panic(refuse("FOR UPDATE or FOR SHARE"))
	}
	f := &frame{windows: node.WindowClause}
	defer c.enter(f)()
	with := c.with(node.WithClause)
	var q *query
	switch {
	case node.Op != pg.SetOperation_SETOP_NONE:
		q = c.setOperation(node)
	case node.ValuesLists != nil:
		q = c.values(node.ValuesLists)
	default:
		return c.plainSelect(node, with)
	}
	q.with = with
	f.source = &source{columns: mapped(q.columns, func(o output) *column { return &column{name: o.name, value: o.value} })}
	c.orderAndLimit(q, node)
	return q
}

func (c *compiler) plainSelect(node *pg.SelectStmt, with string) *query {
	f := c.frame
	q := &query{with: with}
	f.source = c.from(node.FromClause)
	var where, having string
	if node.WhereClause != nil {
		f.filtering = true
		where = c.condition(node.WhereClause).asFilter()
		f.filtering, f.hasCorrelated = false, false
	}
	q.columns = c.targets(node.TargetList)
	groupBy := c.groupBy(node, q.columns)
	for i := range q.columns {
		if o := &q.columns[i]; o.node != nil {
			o.value = c.expr(o.node)
		} else {
			o.value = f.grouping.asKey(o.value)
		}
	}
	if node.HavingClause != nil {
		having = c.condition(node.HavingClause).asFilter()
		if groupBy == "" {
			// ClickHouse makes one group only if there is an aggregate.
			having, f.aggregated = having+" AND count() >= 0", true
		}
	}
	c.distinctClause(q, node.DistinctClause)
	c.orderAndLimit(q, node)
	if q.groups = f.aggregated || groupBy != ""; f.setCall != "" && f.windowed {
		panic(refuse("a set-returning function beside a window function"))
	}
	if f.aggregated && groupBy == "" && having == "" && f.parent != nil && f.parent.correlated && len(q.columns) == 1 {
		f.overNoRows = true
		q.overNoRows = new(c.value(q.columns[0].node))
	}
	if f.source != nil {
		q.body = " FROM " + f.source.text()
	}
	q.body += clause("WHERE", where) + clause("GROUP BY", groupBy) + clause("HAVING", having)
	if f.hasCorrelated && (q.order != nil || q.distinctOn != nil) {
		// ClickHouse cannot sort by a correlated subquery.
		return c.sortedOutside(q)
	}
	return q
}

// targets lists the result columns. Those that have a node are yet to be compiled.
func (c *compiler) targets(list []*pg.Node) []output {
	var outputs []output
	for _, item := range list {
		target := item.GetResTarget()
		o := output{name: pgtree.ColumnName(target), node: target.Val}
		ref := target.Val.GetColumnRef()
		switch {
		case ref != nil && pgtree.LastName(ref.Fields) == "":
			for _, col := range c.star(ref) {
				outputs = append(outputs, output{name: col.name, alias: c.newName("_c"), value: col.read()})
			}
			continue
		case ref != nil && target.Name == "":
			o.name = c.columnRef(ref).name
		}
		o.alias = c.newName("_c")
		outputs = append(outputs, o)
	}
	return outputs
}

// outputAt returns the result column that an ORDER BY or GROUP BY item names or numbers, or nil.
func (c *compiler) outputAt(node *pg.Node, outputs []output, clause string) *output {
	if constant := node.GetAConst(); constant != nil {
		position := int(constant.GetIval().GetIval())
		if constant.GetIval() == nil {
			panic(reject(sqlstate.SyntaxError, "non-integer constant in %s", clause))
		} else if position < 1 || position > len(outputs) {
			panic(failure{err: sqlstate.Errorf(sqlstate.InvalidColumnReference, "%s position %d is not in select list", clause, position), rejected: position < 0})
		}
		return &outputs[position-1]
	}
	ref := node.GetColumnRef()
	if ref == nil || len(ref.Fields) != 1 {
		return nil
	}
	name := c.identifiers(ref.Location, pgtree.LastName(ref.Fields))[0]
	found := matches(name, outputs, func(o output) string { return o.name })
	if found == nil {
		return nil
	}
	if slices.ContainsFunc(found, func(o output) bool { return o.value.sql != found[0].value.sql }) {
		panic(invalid(sqlstate.AmbiguousColumn, "%s %q is ambiguous", clause, name.folded))
	}
	return &outputs[slices.IndexFunc(outputs, func(o output) bool { return o.alias == found[0].alias })]
}

// sortedOutside moves a query's sorting and limits to a query around it.
func (c *compiler) sortedOutside(q *query) *query {
	table := c.newName("_t")
	inner := *q
	inner.columns, inner.order, inner.distinctOn, inner.limit = nil, nil, nil, ""
	export := func(e expr) expr {
		e = c.settled(e)
		at := slices.IndexFunc(inner.columns, func(o output) bool { return o.value.sql == e.sql })
		if at < 0 {
			at = len(inner.columns)
			inner.columns = append(inner.columns, output{alias: c.newName("_c"), value: e})
		}
		return e.as(table+"."+inner.columns[at].alias, e.typ)
	}
	outer := &query{limit: q.limit, firstOnly: q.firstOnly, keepsAny: q.keepsAny}
	outer.columns = mapped(q.columns, func(o output) output { return output{name: o.name, alias: o.alias, value: export(o.value)} })
	outer.order = mapped(q.order, func(item sortItem) sortItem {
		item.key = export(item.key)
		return item
	})
	outer.distinctOn = mapped(q.distinctOn, export)
	outer.body = " FROM (" + inner.text() + ") AS " + table
	return outer
}

// converted returns a query with other values in place of its columns'.
func (c *compiler) converted(q *query, convert func(position int, value expr) expr) *query {
	values := make([]expr, len(q.columns))
	for i, o := range q.columns {
		if values[i] = convert(i, o.value); q.distinct && values[i].sql != o.value.sql {
			return c.converted(c.sortedOutside(q), convert)
		}
	}
	for i, value := range values {
		q.columns[i].value = value
	}
	return q
}
