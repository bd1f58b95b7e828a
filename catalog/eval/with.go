package eval

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// with returns a scope that has the clause's names.
func (b *binder) with(clause *pg.WithClause, outer *scope) *scope {
	if clause == nil {
		return outer
	}
	s := &scope{parent: outer, with: map[string]*derivedTable{}}
	for _, node := range clause.Ctes {
		n := node.GetCommonTableExpr()
		body := n.Ctequery.GetSelectStmt()
		switch {
		case body == nil:
			lack("a write inside WITH")
		case n.SearchClause != nil || n.CycleClause != nil:
			lack("SEARCH or CYCLE")
		case s.with[n.Ctename] != nil:
			fail(sqlstate.DuplicateAlias, "WITH query name %q specified more than once", n.Ctename)
		}
		var q *query
		reads := b.outerReads(func() {
			if clause.Recursive && body.Op == pg.SetOperation_SETOP_UNION {
				q = b.recursive(n, body, s)
			} else {
				q = b.resolvedQuery(body, s)
			}
		})
		q.columns = renamed(q.columns, n)
		s.with[n.Ctename] = b.stored(q, reads)
	}
	return s
}

func renamed(columns []output, n *pg.CommonTableExpr) []output {
	if len(n.Aliascolnames) > len(columns) {
		fail(sqlstate.InvalidColumnReference, "WITH query %q has %d columns available but %d columns specified",
			n.Ctename, len(columns), len(n.Aliascolnames))
	}
	columns = slices.Clone(columns)
	for i, name := range pgtree.Names(n.Aliascolnames) {
		columns[i].name = name
	}
	return columns
}

// recursive binds a UNION whose right side may read the rows last added.
func (b *binder) recursive(n *pg.CommonTableExpr, body *pg.SelectStmt, outer *scope) *query {
	outer = b.with(body.WithClause, outer)
	first := b.resolvedQuery(body.Larg, outer)
	slot := b.newSlot()
	working := &derivedTable{
		columns: renamed(first.columns, n),
		outer:   []*expr{readColumn(shape{}, slot, 0)},
		rows:    func(r *Run) *Rows { return r.slots[slot].rows },
	}
	start, repeat := b.align("UNION", first,
		b.query(body.Rarg, &scope{parent: outer, with: map[string]*derivedTable{n.Ctename: working}}))
	if working.readers == 0 {
		return b.ordered(combine(body, start, repeat), body, outer)
	}
	if body.SortClause != nil || body.LimitCount != nil || body.LimitOffset != nil {
		lack("ORDER BY or LIMIT on a recursive query")
	}
	for i, c := range first.columns {
		if c.typ != start.columns[i].typ {
			fail(sqlstate.DatatypeMismatch,
				"recursive query %q column %d has type %s in non-recursive term but type %s overall",
				n.Ctename, i+1, c.typ, start.columns[i].typ)
		}
	}
	if !body.All {
		checkColumnsOrdered(start.columns)
	}
	return &query{columns: start.columns, rows: func(r *Run, emit func([]Value) bool) bool {
		var added [][]Value
		add := func(row []Value) bool { added = append(added, row); return emit(row) }
		if !body.All {
			add = withoutRepeats(r, add)
		}
		for term := start; term.rows(r, add); term = repeat {
			if len(added) == 0 {
				return true
			}
			r.move(slot, cursor{rows: Stored(added)})
			added = nil
		}
		return false
	}}
}
