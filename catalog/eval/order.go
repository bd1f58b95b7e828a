package eval

import (
	"math"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// projection is a select list, followed by what else is sorted on.
type projection struct {
	columns []column
	visible int
	order   ordering
	// distinct lists the columns of DISTINCT or DISTINCT ON.
	distinct []int
	// slots are those that the columns may read.
	slots []int
}

// ordering is an ORDER BY over the columns of stored rows.
type ordering []sortKey

type sortKey struct {
	column                 int
	descending, nullsFirst bool
}

func newSortKey(by *pg.SortBy, column int) sortKey {
	if by.SortbyDir == pg.SortByDir_SORTBY_USING {
		lack("ORDER BY USING")
	}
	descending, nullsFirst := pgtree.Direction(by)
	return sortKey{column, descending, nullsFirst}
}

func (o ordering) compare(x, y []Value) int {
	for _, key := range o {
		a, b := &x[key.column], &y[key.column]
		order := compare(*a, *b)
		if order == 0 {
			continue
		}
		reversed := key.descending
		if a.IsNull() || b.IsNull() {
			reversed = key.nullsFirst
		}
		if reversed {
			return -order
		}
		return order
	}
	return 0
}

func (o ordering) sort(r *Run, rows [][]Value) {
	slices.SortStableFunc(rows, func(x, y []Value) int { r.ticks(1 + len(x[0].s)/largeValue); return o.compare(x, y) })
}

// isReversed reports whether each row belongs before the one that it follows.
func (o ordering) isReversed(rows [][]Value) bool {
	for i := 1; i < len(rows); i++ {
		if o.compare(rows[i], rows[i-1]) >= 0 {
			return false
		}
	}
	return true
}

// sortable binds an expression that rows are ordered or grouped by.
func (b *binder) sortable(node *pg.Node, s *scope) *expr {
	e := b.known(b.expr(node, s))
	checkOrdered(e.typ)
	return e
}

// sortBy binds an ORDER BY of plain expressions, which it appends to exprs.
func (b *binder) sortBy(nodes []*pg.Node, s *scope, exprs []*expr) (ordering, []*expr) {
	var order ordering
	for _, node := range nodes {
		order = append(order, newSortKey(node.GetSortBy(), len(exprs)))
		exprs = append(exprs, b.sortable(node.GetSortBy().Node, s))
	}
	return order, exprs
}

// named returns the output column that node gives by position or by name, or -1.
func (p *projection) named(node *pg.Node, clause string) int {
	if literal := node.GetAConst(); literal != nil {
		position := int(literal.GetIval().GetIval())
		if literal.GetIval() == nil {
			fail(sqlstate.SyntaxError, "non-integer constant in %s", clause)
		} else if position < 1 || position > p.visible {
			fail(sqlstate.InvalidColumnReference, "%s position %d is not in select list", clause, position)
		}
		return position - 1
	}
	found, name := -1, bareName(node)
	for i, c := range p.columns[:p.visible] {
		if c.name != name {
			continue
		}
		if found >= 0 && !c.value.same(p.columns[found].value) {
			fail(sqlstate.AmbiguousColumn, "%s %q is ambiguous", clause, name)
		}
		found = i
	}
	return found
}

func bareName(node *pg.Node) string {
	if fields := node.GetColumnRef().GetFields(); len(fields) == 1 {
		return pgtree.LastName(fields)
	}
	return ""
}

// place returns the column that node stands for, adding one if need be.
func (b *binder) place(p *projection, node *pg.Node, s *scope, clause string) int {
	if i := p.named(node, clause); i >= 0 {
		checkOrdered(p.columns[i].value.typ)
		return i
	}
	e := b.sortable(node, s)
	if i := slices.IndexFunc(p.columns, func(c column) bool { return c.value.same(e) }); i >= 0 {
		return i
	}
	p.columns = append(p.columns, column{value: e})
	return len(p.columns) - 1
}

func (b *binder) orderAndDistinct(n *pg.SelectStmt, p *projection, s *scope) {
	for _, node := range n.SortClause {
		by := node.GetSortBy()
		p.order = append(p.order, newSortKey(by, b.place(p, by.Node, s, "ORDER BY")))
	}
	if len(n.DistinctClause) == 1 && n.DistinctClause[0].GetNode() == nil {
		if len(p.columns) > p.visible {
			fail(sqlstate.InvalidColumnReference,
				"for SELECT DISTINCT, ORDER BY expressions must appear in select list")
		}
		for i, c := range p.columns {
			checkOrdered(c.value.typ)
			p.distinct = append(p.distinct, i)
		}
		return
	}
	for _, node := range n.DistinctClause {
		p.distinct = append(p.distinct, b.place(p, node, s, "DISTINCT ON"))
	}
	for _, key := range p.order[:min(len(p.order), len(p.distinct))] {
		if !slices.Contains(p.distinct, key.column) {
			fail(sqlstate.InvalidColumnReference,
				"SELECT DISTINCT ON expressions must match initial ORDER BY expressions")
		}
	}
}

func (p *projection) exprs() []*expr {
	return mapped(p.columns, func(c column) *expr { return c.value })
}

// query computes the columns for each row that is produced, sorts the rows
// and drops the repeated ones.
func (p *projection) query(produce producer) *query {
	exprs := p.exprs()
	q := &query{columns: mapped(p.columns[:p.visible], func(c column) output {
		return output{name: c.name, shape: c.value.shape}
	})}
	if p.order != nil {
		q.first = newSorter(p, produce).first
		q.rows = func(r *Run, emit func([]Value) bool) bool { return q.first(r, math.MaxInt64, emit) }
		return q
	}
	q.rows = func(r *Run, emit func([]Value) bool) bool {
		var seen rowSet
		return produce(r, func() bool {
			row := evalAll(r, exprs)
			if p.distinct != nil {
				if _, added := seen.add(r, p.distinctKey(row)); !added {
					return true
				}
			}
			return emit(row[:p.visible])
		})
	}
	return q
}

func (p *projection) distinctKey(row []Value) []Value {
	return mapped(p.distinct, func(i int) Value { return row[i] })
}

func emitAll(rows [][]Value, emit func([]Value) bool) bool {
	return !slices.ContainsFunc(rows, func(row []Value) bool { return !emit(row) })
}
