package dialect

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// sharedQuery is an item of a WITH clause.
type sharedQuery struct {
	name, sqlName string
	columns       []output
	// volatile says that it gives other rows each time, and reader is where it is used.
	volatile bool
	reader   *pg.RangeVar
}

func (f *frame) findShared(table *pg.RangeVar) *sharedQuery {
	for ; f != nil && table.Schemaname == ""; f = f.parent {
		for _, shared := range f.shared {
			if shared.name == table.Relname {
				return shared
			}
		}
	}
	return nil
}

// with compiles a WITH clause into the current frame.
func (c *compiler) with(node *pg.WithClause) string {
	if node == nil {
		return ""
	}
	keyword := "WITH "
	items := mapped(node.Ctes, func(item *pg.Node) string {
		definition := item.GetCommonTableExpr()
		shared := &sharedQuery{name: definition.Ctename, sqlName: c.newName("_w")}
		names := pgtree.Names(definition.Aliascolnames)
		if definition.SearchClause != nil || definition.CycleClause != nil {
			panic(refuse("SEARCH or CYCLE"))
		}
		if node.Recursive && refersTo(definition.Ctequery, shared.name) {
			c.require(capability.RecursiveWith)
			keyword = "WITH RECURSIVE "
			return shared.sqlName + " AS (" + c.recursive(shared, names, definition.Ctequery.GetSelectStmt()) + ")"
		}
		before := c.seen
		q := c.settledQuery(definition.Ctequery)
		shared.volatile = c.seen.volatile > before.volatile
		c.exportForms(q)
		c.share(shared, names, q.columns)
		return shared.sqlName + " AS (" + q.text() + ")"
	})
	return keyword + strings.Join(items, ", ") + " "
}

// readShared notes a use of a WITH query, which ClickHouse runs anew for each use.
func (c *compiler) readShared(shared *sharedQuery, reader *pg.RangeVar) {
	if !shared.volatile {
		return
	}
	if shared.reader != nil && shared.reader != reader {
		panic(refuse("using a WITH query that calls random() or its like more than once"))
	}
	shared.reader = reader
	c.seen.volatile++
}

func (c *compiler) share(shared *sharedQuery, names []string, columns []output) {
	if len(names) > len(columns) {
		panic(invalid(sqlstate.InvalidColumnReference,
			"WITH query %q has %d columns available but %d columns specified", shared.name, len(columns), len(names)))
	}
	shared.columns = slices.Clone(columns)
	for i, name := range names {
		shared.columns[i].name = name
	}
	c.frame.shared = append(c.frame.shared, shared)
}

func refersTo(query *pg.Node, name string) (found bool) {
	pgtree.Walk(query, func(node proto.Message) bool {
		table, isTable := node.(*pg.RangeVar)
		found = found || isTable && table.Schemaname == "" && table.Relname == name
		return !found
	})
	return found
}

// recursive compiles a recursive query, whose first term fixes the types.
func (c *compiler) recursive(shared *sharedQuery, names []string, node *pg.SelectStmt) string {
	if node.GetOp() != pg.SetOperation_SETOP_UNION || !node.All ||
		node.WithClause != nil || node.SortClause != nil || node.LimitCount != nil {
		panic(refuse("a recursive query other than a plain UNION ALL"))
	}
	first := c.converted(c.query(node.Larg), func(_ int, value expr) expr {
		typ := c.settled(value).typ.plain()
		if typ.oid == numericType.oid {
			typ = numericType.like(typ)
		}
		return c.stored(c.settled(value), typ).orNull()
	})
	c.share(shared, names, first.columns)
	next := c.query(node.Rarg)
	sameWidth("UNION", first, next)
	next = c.converted(next, func(i int, value expr) expr {
		typ := first.columns[i].value.typ
		return c.stored(c.coerce(value, typ), typ).orNull()
	})
	return first.text() + " UNION ALL " + next.text()
}

func sameWidth(operator string, a, b *query) {
	if len(a.columns) != len(b.columns) {
		panic(invalid(sqlstate.SyntaxError, "each %s query must have the same number of columns", operator))
	}
}

func (c *compiler) setOperation(node *pg.SelectStmt) *query {
	operator := strings.TrimPrefix(node.Op.String(), "SETOP_")
	// A chain of one operator stays flat, however long.
	nodes := []*pg.SelectStmt{node.Rarg}
	left := node.Larg
	for ; left.Op == node.Op && left.All == node.All && left.WithClause == nil &&
		left.SortClause == nil && left.LimitCount == nil && left.LimitOffset == nil; left = left.Larg {
		nodes = append(nodes, left.Rarg)
	}
	nodes = append(nodes, left)
	slices.Reverse(nodes)
	branches := mapped(nodes, func(branch *pg.SelectStmt) *query {
		q := c.query(branch)
		if q.distinct {
			return c.aroundDistinct(q)
		}
		return q
	})
	for _, branch := range branches {
		sameWidth(operator, branches[0], branch)
	}
	c.differ(distinctSets, !node.All && node.Op != pg.SetOperation_SETOP_UNION)
	table := c.newName("_t")
	result := &query{}
	for i, first := range branches[0].columns {
		values := c.unify(operator, mapped(branches, func(q *query) expr { return q.columns[i].value }))
		for j, value := range values {
			branches[j].columns[i].value = value
		}
		value := expr{sql: table + "." + first.alias, typ: values[0].typ, nullable: anyNullable(values)}
		value.native = first.value.native
		result.columns = append(result.columns, output{name: first.name, alias: c.newName("_c"), value: value})
	}
	operator += when(node.All, " ALL") + when(!node.All, " DISTINCT")
	result.body = " FROM ((" + strings.Join(mapped(branches, (*query).text), ") "+operator+" (") + ")) AS " + table
	return result
}

// valueRows compiles the rows of VALUES, which must be equally long.
func valueRows[T any](lists []*pg.Node, compile func(position int, node *pg.Node) T) [][]T {
	width := len(lists[0].GetList().GetItems())
	return mapped(lists, func(list *pg.Node) []T {
		items := list.GetList().GetItems()
		if len(items) != width {
			panic(invalid(sqlstate.SyntaxError, "VALUES lists must all be the same length"))
		}
		row := make([]T, width)
		for i, item := range items {
			row[i] = compile(i, item)
		}
		return row
	})
}

// values compiles VALUES as one array for each column, which keeps the rows in order.
func (c *compiler) values(lists []*pg.Node) *query {
	rows := valueRows(lists, func(_ int, node *pg.Node) expr { return c.expr(node) })
	q := &query{}
	var arrays []string
	for i := range rows[0] {
		values := c.unify("VALUES", mapped(rows, func(row []expr) expr { return row[i] }))
		element := expr{sql: c.newName("_a"), typ: values[0].typ, nullable: anyNullable(values)}
		arrays = append(arrays, "["+strings.Join(mapped(values, sqlOf), ", ")+"] AS "+element.sql)
		q.columns = append(q.columns, output{name: "column" + itoa(i+1), alias: c.newName("_c"), value: element})
	}
	q.body = " FROM " + c.oneRow() + " ARRAY JOIN " + strings.Join(arrays, ", ")
	return q
}

func (c *compiler) oneRow() string { return "(SELECT 1) AS " + c.newName("_t") }

// lateralValues compiles LATERAL (VALUES ...) as arrays that each row is joined with. It is nil for any other subquery.
func (c *compiler) lateralValues(node *pg.RangeSubselect, before *source) *source {
	query := node.Subquery.GetSelectStmt()
	if query.GetValuesLists() == nil || query.WithClause != nil || query.SortClause != nil ||
		query.LimitCount != nil || query.LimitOffset != nil {
		return nil
	}
	var rows [][]expr
	if !c.seeing(before, func() {
		rows = valueRows(query.ValuesLists, func(_ int, item *pg.Node) expr { return c.expr(item) })
	}) {
		return nil
	}
	var arrays []string
	var columns []*column
	for i := range rows[0] {
		values := mapped(c.unify("VALUES", mapped(rows, func(row []expr) expr { return row[i] })), expr.orNull)
		element := expr{sql: c.newName("_a"), typ: values[0].typ, nullable: true}
		arrays = append(arrays, "["+strings.Join(mapped(values, sqlOf), ", ")+"] AS "+element.sql)
		columns = append(columns, &column{name: "column" + itoa(i+1), value: element})
	}
	s := newSource(strings.Join(arrays, ", "), "", columns, node.Alias)
	s.lateral = true
	return s
}
