package eval

import (
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// aggregate is one call of an aggregate function.
type aggregate struct {
	*boundCall
	// inputs are the arguments, then the expressions of order.
	inputs   []*expr
	order    ordering
	distinct bool
	filter   *expr
	// result reads the outcome, and tells equal calls apart from others.
	result *expr
}

// accumulator is an aggregate's progress through one group.
type accumulator struct {
	state
	// waiting has the inputs that must be sorted first.
	waiting [][]Value
	// seen has the inputs of an aggregate with DISTINCT.
	seen *rowSet
}

func (b *binder) bindAggregate(name string, n *pg.FuncCall, s *scope) *aggregate {
	a := &aggregate{
		boundCall: b.bindCall(name, b.exprs(n.Args, s)),
		distinct:  n.AggDistinct, filter: newConstant(tBool, Bool(true)),
	}
	if len(a.args) == 0 && !n.AggStar {
		fail(sqlstate.WrongObjectType, "%s(*) must be used to call a parameterless aggregate function", name)
	}
	a.order, a.inputs = b.sortBy(n.AggOrder, s, slices.Clone(a.args))
	for i := 0; a.distinct && i < len(a.args); i++ {
		checkOrdered(a.args[i].typ)
		a.order = append(a.order, sortKey{column: i})
	}
	if n.AggFilter != nil {
		a.filter = b.condition(n.AggFilter, s, "FILTER")
	}
	return a
}

func (b *binder) aggregateCall(name string, n *pg.FuncCall, s *scope) *expr {
	l := s.level
	if l == nil {
		b.failAt(n.Location, sqlstate.GroupingError, "aggregate functions are not allowed here")
	}
	a := b.bindAggregate(name, n, &scope{names: s.names, parent: s.parent})
	parts := append(slices.Clone(a.inputs), a.filter)
	if slots := slotsRead(parts...); len(slots) > 0 && !overlaps(slots, l.inputs) {
		lack("an aggregate of an outer query's columns")
	}
	read := readColumn(a.shape, l.aggregateSlot, len(l.aggregates))
	a.result = newExpr(a.typ, fmt.Sprint(name, a.distinct, a.order), read.eval, parts...).as(aggregated)
	if i := slices.IndexFunc(l.aggregates, func(other *aggregate) bool { return other.result.same(a.result) }); i >= 0 {
		return l.aggregates[i].result
	}
	l.aggregates = append(l.aggregates, a)
	checkWidth(len(l.aggregates))
	return a.result
}

// add takes in the current row.
func (a *aggregate) add(r *Run, acc *accumulator) {
	switch {
	case !a.filter.eval(r).Bool():
	case a.distinct:
		if acc.seen == nil {
			acc.seen = &rowSet{}
		}
		acc.seen.add(r, evalAll(r, a.inputs))
		acc.waiting = acc.seen.rows
	case a.order != nil:
		acc.waiting = r.keep(acc.waiting, evalAll(r, a.inputs))
	default:
		a.load(r)
		a.step(&acc.state)
	}
}

func (a *aggregate) step(s *state) {
	if len(a.args) == 0 || a.aggregator.keepsNulls || !a.site.Args[0].IsNull() {
		a.aggregator.step(a.site, s)
		s.count++
	}
}

// outcome is the aggregate of the rows so far.
func (a *aggregate) outcome(r *Run, acc *accumulator) Value {
	a.order.sort(r, acc.waiting)
	a.site.Run = r
	for _, row := range acc.waiting {
		copy(a.site.Args, row)
		a.step(&acc.state)
	}
	acc.waiting = nil
	if acc.count == 0 {
		return a.aggregator.empty
	}
	return a.aggregator.final(a.site, &acc.state)
}

func (b *binder) groupKeys(nodes []*pg.Node, list *projection, s *scope) []*expr {
	return mapped(nodes, func(node *pg.Node) *expr {
		// Unlike in ORDER BY, an input column hides an output of its name.
		if findColumn(s.columns, bareName(node)) == nil {
			if i := list.named(node, "GROUP BY"); i >= 0 {
				key := list.columns[i].value
				if key.hasRole(aggregated) {
					fail(sqlstate.GroupingError, "aggregate functions are not allowed in GROUP BY")
				} else if key.hasRole(spread) {
					lack("a window or set-returning function in GROUP BY")
				}
				checkOrdered(key.typ)
				return key
			}
		}
		return b.sortable(node, &scope{names: s.names, parent: s.parent})
	})
}

// checkGrouped refuses a column that can differ within a group.
func checkGrouped(e *expr, keys []*expr, loose []int, s *scope) {
	if e.role == aggregated || containsSame(keys, e) {
		return
	}
	for _, r := range s.relations {
		for _, c := range r.columns {
			if e.role == columnRead && slices.Contains(loose, e.slot) && c.value.same(e) {
				fail(sqlstate.GroupingError,
					`column "%s.%s" must appear in the GROUP BY clause or be used in an aggregate function`,
					r.name, c.name)
			}
		}
	}
	for _, arg := range e.args {
		checkGrouped(arg, keys, loose, s)
	}
}

// grouped turns rows into groups, if the query has any. For each group the
// input slots go back to its first row, so the select list needs no rewriting.
func (b *binder) grouped(n *pg.SelectStmt, produce producer, list *projection, s *scope) producer {
	l, having := s.level, newConstant(tBool, Bool(true))
	if n.HavingClause != nil {
		if having = b.condition(n.HavingClause, s, "HAVING"); having.hasRole(spread) {
			fail(sqlstate.GroupingError, "window and set-returning functions are not allowed in HAVING")
		}
	}
	keys := b.groupKeys(n.GroupClause, list, s)
	if len(keys) == 0 && len(l.aggregates) == 0 && n.HavingClause == nil {
		return produce
	}
	// A catalog table's oid settles the rest of its row.
	loose := l.inputs
	for _, r := range s.relations {
		if len(r.columns) > 0 && r.columns[0].name == "oid" &&
			r.columns[len(r.columns)-1].system && containsSame(keys, r.columns[0].value) {
			loose = without(loose, []int{r.columns[0].value.slot})
		}
	}
	for _, e := range append(list.exprs(), having) {
		checkGrouped(e, keys, loose, s)
	}
	return func(r *Run, emit func() bool) bool {
		firstRows, groups := l.accumulate(r, produce, keys)
		for i, group := range groups {
			r.restore(firstRows, i, l.inputs)
			outcomes := make([]Value, len(group))
			for j, a := range l.aggregates {
				outcomes[j] = a.outcome(r, &group[j])
			}
			r.put(l.aggregateSlot, outcomes)
			if having.eval(r).Bool() && !emit() {
				return false
			}
		}
		return true
	}
}

// accumulatorBytes is about the size of an accumulator.
const accumulatorBytes = 100

func (l *level) accumulate(r *Run, produce producer, keys []*expr) (firstRows []cursor, groups [][]accumulator) {
	var seen rowSet
	key := make([]Value, len(keys))
	group := func() []accumulator {
		if len(keys) == 0 && groups != nil {
			return groups[0]
		}
		for i, e := range keys {
			key[i] = e.eval(r)
		}
		i, added := seen.add(r, key)
		if added {
			r.hold(len(l.aggregates) * accumulatorBytes)
			firstRows, groups = r.save(firstRows, l.inputs), append(groups, make([]accumulator, len(l.aggregates)))
		}
		return groups[i]
	}
	if len(keys) == 0 {
		group()
	}
	produce(r, func() bool {
		current := group()
		for i, a := range l.aggregates {
			a.add(r, &current[i])
		}
		return true
	})
	return firstRows, groups
}
