package eval

import (
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

func (b *binder) subLink(n *pg.SubLink, s *scope) *expr {
	if n.Testexpr != nil {
		return b.quantifiedSubquery(n, s)
	}
	var q *query
	outer := b.outerReads(func() { q = b.resolvedQuery(n.Subselect.GetSelectStmt(), s) })
	if n.SubLinkType == pg.SubLinkType_EXISTS_SUBLINK {
		return b.rememberedValue(plain(tBool), outer, func(r *Run) Value {
			return Bool(!q.rows(r, func([]Value) bool { return false }))
		})
	}
	if len(q.columns) != 1 {
		b.failAt(n.Location, sqlstate.SyntaxError, "subquery must return only one column")
	}
	only := q.columns[0].shape
	if n.SubLinkType == pg.SubLinkType_ARRAY_SUBLINK {
		return b.rememberedValue(shape{typ: arrayOf(only.typ), modifier: only.modifier}, outer, func(r *Run) Value {
			return Array(mapped(q.collect(r), func(row []Value) Value { return row[0] }))
		})
	}
	return b.rememberedValue(only, outer, func(r *Run) (v Value) {
		found := false
		q.rows(r, func(row []Value) bool {
			if found {
				fail(sqlstate.CardinalityViolation, "more than one row returned by a subquery used as an expression")
			}
			v, found = row[0], true
			return true
		})
		return v
	})
}

// rememberedValue computes a value again only when an outer row has moved.
func (b *binder) rememberedValue(of shape, outer []*expr, compute func(*Run) Value) *expr {
	id := b.newMemo()
	return &expr{shape: of, role: subquery, op: strconv.Itoa(id), args: outer, eval: func(r *Run) Value {
		m, fresh := r.recall(id, outer)
		if !fresh {
			m.value = compute(r)
		}
		return m.value
	}}
}

// quantifiedSubquery binds IN, ANY and ALL over a subquery.
func (b *binder) quantifiedSubquery(n *pg.SubLink, s *scope) *expr {
	nodes := []*pg.Node{n.Testexpr}
	if row := n.Testexpr.GetRowExpr(); row != nil {
		nodes = row.Args
	}
	left := mapped(b.exprs(nodes, s), b.reusable)
	inner := b.derived(n.Subselect.GetSelectStmt(), s)
	slot, id := b.newSlot(), b.newMemo()
	right := make([]*expr, len(inner.columns))
	for i, c := range inner.columns {
		right[i] = readColumn(c.shape, slot, i)
	}
	op, isAny := "=", n.SubLinkType == pg.SubLinkType_ANY_SUBLINK
	if len(n.OperName) > 0 {
		op = pgtree.LastName(n.OperName)
	}
	test := b.rowTest(op, left, right)
	var keys, probes []*expr
	if isAny && op == "=" {
		for _, term := range conjuncts(test) {
			probes, keys = append(probes, term.args[0]), append(keys, term.args[1])
		}
	}
	return newExpr(tBool, strconv.Itoa(id), func(r *Run) Value {
		rows, m := inner.rows(r), &r.memos[id]
		if m.rows != rows {
			m.rows, m.index = rows, nil
		} else if keys != nil {
			if m.index == nil {
				m.index = newIndex(r, rows, slot, keys, nil)
			}
			for next := m.index.find(r, probes); next > 0; next = m.index.next[next-1] {
				r.move(slot, cursor{rows, int(next - 1)})
				if test.eval(r).Bool() {
					return Bool(true)
				}
			}
			// Only a scan can tell false from NULL when there are NULLs about.
			if _, notNull := hashKeys(r, probes); notNull && !m.index.hasNull {
				return Bool(false)
			}
		}
		v := verdict{settledBy: isAny}
		for row := 0; row < rows.Len && !v.settled; row++ {
			r.tick()
			r.move(slot, cursor{rows, row})
			v.add(test.eval(r))
		}
		return v.outcome()
	}, slices.Concat(left, inner.outer)...).as(subquery)
}
