package dialect

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// frame is the scope of one query.
type frame struct {
	parent  *frame
	source  *source
	shared  []*sharedQuery
	windows []*pg.Node
	// targets are the select list, of which one value is being compiled, and some aliases are being expanded.
	targets, expanding []*pg.Node
	compiling          *pg.Node
	// aliases has the select list's values by the new names that it gives them.
	aliases map[string]*pg.Node
	// grouping is set once GROUP BY is compiled.
	grouping *grouping
	// references counts the uses of the source's columns, and outerReferences those of an enclosing query's.
	references, outerReferences int
	// referencesBefore is references where the innermost expression began.
	referencesBefore int
	// setCall is the select list's set-returning call, if it has one.
	setCall string

	// filters are the conditions of WHERE so far that can be repeated, and reads the columns of the current one.
	filters []conjunct
	reads   []*column
	// joins bring in the results of correlated subqueries.
	joins []string
	// correlation is set for the frame around a subquery.
	correlation *correlation

	// isOnce marks the expressions of VALUES.
	isOnce bool
	// selects marks a plain SELECT.
	selects   bool
	hasHaving bool
	// readingFrom, joining, filtering and readingKeys say that FROM, ON, WHERE or GROUP BY is being compiled.
	readingFrom, joining, filtering, readingKeys bool
	// negated says that what is being compiled is under a NOT.
	negated bool
	// guarded says that it is a branch of CASE or COALESCE in WHERE.
	guarded bool
	// aggregated and windowed say what the query has been seen to contain.
	aggregated, windowed bool
	// inAggregate says that the arguments of an aggregate are being compiled.
	inAggregate bool
	// volatileRows says that FROM would give other rows if it were repeated.
	volatileRows bool
	// overNoRows makes each aggregate its value for an empty group.
	overNoRows bool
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
	body          string
	order         []sortItem
	distinctOn    []expr
	count, offset string
	withTies      bool
	// groups says that rows are aggregated.
	groups      bool
	correlation *correlation
	// overNoRows are the columns of a correlated query with one group, if that group is empty.
	overNoRows []expr
}

type output struct {
	name string
	// alias is the column's name in ClickHouse.
	alias string
	// placesAlias names a further column with the value's places, if a subquery passes them on.
	placesAlias string
	// storedAlias names one with its stored form.
	storedAlias string
	// keyAliases name one for each of its keys.
	keyAliases []string
	value      expr
	node       *pg.Node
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
	list := strings.Join(mapped(q.columns, func(o output) string {
		return o.value.sql + " AS " + o.alias + o.furtherColumns()
	}), ", ")
	if list == "" {
		list = "1"
	}
	return q.with + verb + list + q.body + clause("ORDER BY", orderText(q.orderByAliases())) +
		clause("LIMIT 1 BY", strings.Join(mapped(q.distinctOn, sqlOf), ", ")) +
		clause("LIMIT", q.count) + clause("OFFSET", q.offset) + when(q.withTies, " WITH TIES")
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
	f := &frame{windows: node.WindowClause, targets: node.TargetList, hasHaving: node.HavingClause != nil}
	f.isOnce = c.Session.Evaluates && c.frame.parent == nil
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
	f.source = &source{
		columns: mapped(q.columns, func(o output) *column { return &column{name: o.name, value: o.value} }),
	}
	c.orderAndLimit(q, node)
	return q
}

func (c *compiler) plainSelect(node *pg.SelectStmt, with string) *query {
	f := c.frame
	q := &query{with: with}
	f.selects, f.readingFrom = true, true
	f.source = c.from(node.FromClause)
	f.readingFrom = false
	where := c.lift(node, c.where(node.WhereClause))
	failing := c.seen.failing
	q.columns = c.targets(node.TargetList)
	groupBy := c.groupBy(node, q.columns)
	for i := range q.columns {
		if o := &q.columns[i]; o.node != nil {
			f.compiling = o.node
			o.value = c.output(o.node)
			f.compiling = nil
		} else {
			o.value = f.grouping.asKey(o.value)
		}
	}
	var having []string
	if node.HavingClause != nil {
		having = append(having, c.condition(node.HavingClause).asFilter())
	}
	c.distinctClause(q, node.DistinctClause)
	c.orderAndLimit(q, node)
	switch {
	case f.setCall != "" && f.windowed:
		panic(refuse("a set-returning function beside a window function"))
	case having != nil && groupBy == "" && !f.aggregated:
		// ClickHouse makes one group only if there is an aggregate.
		having = append(having, "toInt64(count()) != -1")
	case groupBy != "" && f.grouping.hasSets:
		// It loses the row of the empty set unless an aggregate is computed, also one that an outer query
		// leaves unused.
		having = []string{"(count() >= 0 AND " + cmp.Or(strings.Join(having, ""), "1") + ") = 1"}
	case groupBy != "" && f.grouping.hasConstantKey:
		// It also drops a constant key, and then has a group even of no rows.
		having = append(having, "count() > 0")
	}
	q.groups = f.aggregated || groupBy != "" || having != nil
	if f.correlated() != nil {
		where = c.unlink(q, where, c.seen.failing > failing)
		groupBy = c.correlate(q, groupBy, having != nil)
	}
	q.body = clause("FROM", c.tables(f)) + strings.Join(f.joins, "") + clause("WHERE", whereText(where)) +
		clause("GROUP BY", groupBy) + clause("HAVING", strings.Join(having, " AND "))
	if len(q.body) > maxExpressionBytes {
		panic(invalid(sqlstate.StatementTooComplex, "query is too complex to translate"))
	}
	c.step(len(q.body))
	return q
}

// targets lists the result columns. Those that have a node are yet to be compiled.
func (c *compiler) targets(list []*pg.Node) []output {
	var outputs []output
	for _, item := range list {
		c.checkWidth(len(outputs))
		target := item.GetResTarget()
		o := output{name: pgtree.ColumnName(target), node: target.Val}
		ref := target.Val.GetColumnRef()
		switch {
		case ref != nil && pgtree.LastName(ref.Fields) == "":
			for _, col := range c.star(ref) {
				outputs = append(outputs, output{name: col.name, alias: c.newName("_c"), value: col.read()})
			}
			continue
		case ref != nil && target.Name == "" && c.wholeRow(ref) == nil:
			o.name = c.columnRef(ref).name
		}
		o.alias = c.newName("_c")
		outputs = append(outputs, o)
	}
	c.checkWidth(len(outputs))
	return outputs
}

// outputAt returns the result column that an ORDER BY or GROUP BY item names or numbers, or nil.
func (c *compiler) outputAt(node *pg.Node, outputs []output, clause string) *output {
	if constant := node.GetAConst(); constant != nil {
		position := int(constant.GetIval().GetIval())
		if constant.GetIval() == nil {
			panic(reject(sqlstate.SyntaxError, "non-integer constant in %s", clause))
		} else if position < 1 || position > len(outputs) {
			panic(failure{
				err: sqlstate.Errorf(sqlstate.InvalidColumnReference,
					"%s position %d is not in select list", clause, position), rejected: position < 0,
			})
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

// exporter returns a function that makes a value a column of q, and gives it
// as it is seen in a table with that alias.
func (c *compiler) exporter(q *query, table string) func(expr) expr {
	return func(e expr) expr {
		e = c.settled(e)
		at := slices.IndexFunc(q.columns, func(o output) bool { return o.value.sql == e.sql })
		if at < 0 {
			at = len(q.columns)
			q.columns = append(q.columns, output{alias: c.newName("_c"), value: e})
		}
		return e.as(table+"."+q.columns[at].alias, e.typ)
	}
}

func exportOrder(order []sortItem, export func(expr) expr) []sortItem {
	return mapped(order, func(item sortItem) sortItem {
		item.key = export(item.key)
		return item
	})
}

// aroundDistinct returns a query whose columns can be converted without changing which rows are distinct.
func (c *compiler) aroundDistinct(q *query) *query {
	table := c.newName("_t")
	inner := &query{with: q.with, distinct: true, body: q.body}
	export := c.exporter(inner, table)
	outer := &query{count: q.count, offset: q.offset, withTies: q.withTies, order: exportOrder(q.order, export)}
	outer.columns = mapped(q.columns, func(o output) output {
		return output{name: o.name, alias: o.alias, value: export(o.value)}
	})
	outer.body = " FROM (" + inner.text() + ") AS " + table
	return outer
}

// converted returns a query with other values in place of its columns'.
func (c *compiler) converted(q *query, convert func(position int, value expr) expr) *query {
	values := make([]expr, len(q.columns))
	for i, o := range q.columns {
		values[i] = convert(i, o.value)
		if q.distinct && values[i].sql != o.value.sql {
			return c.converted(c.aroundDistinct(q), convert)
		}
	}
	for i, value := range values {
		q.columns[i].value = value
	}
	return q
}
