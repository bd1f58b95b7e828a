package eval

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// output is a column of a query's result.
type output struct {
	name string
	shape
	system bool
}

// query is a bound SELECT, VALUES or set operation.
type query struct {
	columns []output
	// rows hands each row over to emit. Either returns false to stop.
	rows func(r *Run, emit func(row []Value) bool) bool
	// first, if set, is a cheaper rows for a reader that takes at most count of them.
	first func(r *Run, count int64, emit func(row []Value) bool) bool
	// single says that there is at most one row.
	single bool
}

// level gathers the calls of one SELECT that need more than the current row.
// Each kind has a slot for its results.
type level struct {
	aggregates []*aggregate
	windows    []*window
	sets       []*boundCall

	aggregateSlot, windowSlot, setSlot int
	// inputs are the slots of the FROM clause.
	inputs       []int
	namedWindows []*pg.Node
}

// resolvedQuery binds a query whose untyped literals are text.
func (b *binder) resolvedQuery(n *pg.SelectStmt, outer *scope) *query {
	q := b.query(n, outer)
	for i := range q.columns {
		if q.columns[i].typ == tUnknown {
			q.columns[i].typ = tText
		}
	}
	return q
}

func (b *binder) query(n *pg.SelectStmt, outer *scope) *query {
	switch {
	case n.IntoClause != nil:
		lack("SELECT INTO")
	case len(n.LockingClause) > 0:
		lack("FOR UPDATE or FOR SHARE")
	}
	outer = b.with(n.WithClause, outer)
	if n.Larg != nil {
		return b.ordered(b.setOperation(n, outer), n, outer)
	}
	if n.ValuesLists != nil {
		return b.ordered(b.values(n.ValuesLists, outer), n, outer)
	}

	from := b.from(n.FromClause, outer)
	rowScope := &scope{names: from.names, parent: outer}
	if n.WhereClause != nil {
		from.join = from.join.where(conjuncts(b.condition(n.WhereClause, rowScope, "WHERE")))
	}
	l := &level{
		aggregateSlot: b.newSlot(), windowSlot: b.newSlot(), setSlot: b.newSlot(),
		inputs: from.join.slots(), namedWindows: n.WindowClause,
	}
	s := &scope{names: from.names, parent: outer, level: l}
	list := &projection{
		columns: b.targets(n.TargetList, s),
		slots:   append([]int{l.aggregateSlot, l.windowSlot, l.setSlot}, l.inputs...),
	}
	for i, c := range list.columns {
		if c.value.role == parameter {
			list.columns[i].value = b.known(c.value)
		}
	}
	list.visible = len(list.columns)
	b.orderAndDistinct(n, list, s)

	produce, _ := b.plan(from.join)
	produce = b.grouped(n, produce, list, s)
	if len(l.windows) > 0 {
		produce = l.windowed(produce)
	}
	if len(l.sets) > 0 {
		produce = l.expanded(produce)
	}
	q := b.limited(list.query(produce), n, outer)
	q.single = len(n.FromClause) == 0 && len(l.sets) == 0
	return q
}

// ordered applies ORDER BY and LIMIT to a set operation or VALUES.
func (b *binder) ordered(inner *query, n *pg.SelectStmt, outer *scope) *query {
	if len(n.SortClause) == 0 {
		return b.limited(inner, n, outer)
	}
	slot := b.newSlot()
	list := &projection{visible: len(inner.columns)}
	for i, o := range inner.columns {
		list.columns = append(list.columns, column{name: o.name, value: readColumn(o.shape, slot, i)})
	}
	b.orderAndDistinct(n, list, &scope{names: names{columns: slices.Clone(list.columns)}, parent: outer})
	return b.limited(list.query(func(r *Run, emit func() bool) bool {
		return inner.rows(r, func(row []Value) bool { r.put(slot, row); return emit() })
	}), n, outer)
}

func (b *binder) limited(inner *query, n *pg.SelectStmt, outer *scope) *query {
	if n.LimitCount == nil && n.LimitOffset == nil {
		return inner
	}
	if n.LimitOption == pg.LimitOption_LIMIT_OPTION_WITH_TIES {
		lack("WITH TIES")
	}
	count, offset := b.rowCount(n.LimitCount, outer, "LIMIT"), b.rowCount(n.LimitOffset, outer, "OFFSET")
	return &query{columns: inner.columns, rows: func(r *Run, emit func([]Value) bool) bool {
		limit, skip, wanted := count.eval(r), offset.eval(r).n, true
		switch {
		case limit.n < 0:
			fail(sqlstate.InvalidRowCountInLimit, "LIMIT must not be negative")
		case skip < 0:
			fail(sqlstate.InvalidRowCountInOffset, "OFFSET must not be negative")
		case limit.n == 0 && !limit.IsNull():
			return true
		}
		// Without a limit, the count falls from 0 and never meets it again.
		left := limit.n
		pass := func(row []Value) bool {
			skip--
			if skip >= 0 {
				return true
			}
			wanted = emit(row)
			left--
			return wanted && left != 0
		}
		if total := left + skip; inner.first != nil && left > 0 && total > 0 {
			inner.first(r, total, pass)
		} else {
			inner.rows(r, pass)
		}
		return wanted
	}}
}

func (b *binder) rowCount(node *pg.Node, outer *scope, clause string) *expr {
	if node == nil {
		return newConstant(tInt8, Value{})
	}
	count := b.expr(node, &scope{parent: outer})
	if count.typ != tUnknown && !isNumber(count.typ) {
		fail(sqlstate.DatatypeMismatch, "argument of %s must be type bigint, not type %s", clause, count.typ)
	}
	return b.cast(count, tInt8)
}

// collect runs a query to its end.
func (q *query) collect(r *Run) (rows [][]Value) {
	q.rows(r, func(row []Value) bool { rows = r.keep(rows, row); return true })
	return rows
}

// derivedTable is a subquery or a WITH query. Its rows are stored for as long
// as the outer rows that it reads stay put.
type derivedTable struct {
	columns []output
	outer   []*expr
	rows    func(*Run) *Rows
	// repeatable is the query, if it may be run again without side effects.
	repeatable *query
	// readers counts the references to a WITH query.
	readers int
}

func (b *binder) derived(n *pg.SelectStmt, s *scope) *derivedTable {
	var q *query
	outer := b.outerReads(func() { q = b.resolvedQuery(n, s) })
	return b.stored(q, outer)
}

func (b *binder) stored(q *query, outer []*expr) *derivedTable {
	d := &derivedTable{
		columns: q.columns, outer: outer, rows: b.remembered(outer, func(r *Run) *Rows { return Stored(q.collect(r)) }),
	}
	if !b.volatile {
		d.repeatable = q
	}
	return d
}

func (d *derivedTable) source() *source {
	return &source{size: subquerySize, outer: d.outer, rows: d.rows, derived: d}
}
