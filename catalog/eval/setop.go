package eval

import (
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func (b *binder) values(lists []*pg.Node, outer *scope) *query {
	rows := mapped(lists, func(list *pg.Node) []*expr { return b.exprs(list.GetList().Items, &scope{parent: outer}) })
	for _, row := range rows {
		if len(row) != len(rows[0]) {
			fail(sqlstate.SyntaxError, "VALUES lists must all be the same length")
		}
	}
	q := &query{rows: func(r *Run, emit func([]Value) bool) bool {
		for _, row := range rows {
			if !emit(evalAll(r, row)) {
				return false
			}
		}
		return true
	}}
	for i := range rows[0] {
		cells := mapped(rows, func(row []*expr) *expr { return row[i] })
		q.columns = append(q.columns, output{name: "column" + strconv.Itoa(i+1), shape: b.unify("VALUES", cells)})
		for j, cell := range cells {
			rows[j][i] = cell
		}
	}
	return q
}

// align casts two queries' columns to their common types.
func (b *binder) align(name string, left, right *query) (_, _ *query) {
	if len(left.columns) != len(right.columns) {
		fail(sqlstate.SyntaxError, "each %s query must have the same number of columns", name)
	}
	columns := make([]output, len(left.columns))
	for i, c := range left.columns {
		columns[i] = output{name: c.name, shape: commonShape(name, []shape{c.shape, right.columns[i].shape})}
	}
	return converted(left, columns), converted(right, columns)
}

func converted(q *query, columns []output) *query {
	casts := map[int]conversion{}
	for i, c := range q.columns {
		if convert := findCast(c.typ, columns[i].typ); convert != nil {
			casts[i] = convert
		}
	}
	if len(casts) == 0 {
		return &query{columns: columns, rows: q.rows}
	}
	return &query{columns: columns, rows: func(r *Run, emit func([]Value) bool) bool {
		return q.rows(r, func(row []Value) bool {
			cast := append([]Value{}, row...)
			for i, convert := range casts {
				if !row[i].IsNull() {
					cast[i] = convert(r, row[i])
				}
			}
			return emit(cast)
		})
	}}
}

func (b *binder) setOperation(n *pg.SelectStmt, outer *scope) *query {
	left, right := b.align(strings.TrimPrefix(n.Op.String(), "SETOP_"), b.query(n.Larg, outer), b.query(n.Rarg, outer))
	return combine(n, left, right)
}

// combine runs a set operation on aligned queries.
func combine(n *pg.SelectStmt, left, right *query) *query {
	if n.Op != pg.SetOperation_SETOP_UNION || !n.All {
		checkColumnsOrdered(left.columns)
	}
	return &query{columns: left.columns, rows: func(r *Run, emit func([]Value) bool) bool {
		if !n.All {
			emit = withoutRepeats(r, emit)
		}
		if n.Op == pg.SetOperation_SETOP_UNION {
			return left.rows(r, emit) && right.rows(r, emit)
		}
		var known rowSet
		inRight := map[int]int{}
		right.rows(r, func(row []Value) bool {
			i, _ := known.add(r, row)
			inRight[i]++
			return true
		})
		return left.rows(r, func(row []Value) bool {
			i, _ := known.add(r, row)
			matched := inRight[i] > 0
			if matched && n.All {
				inRight[i]--
			}
			return matched != (n.Op == pg.SetOperation_SETOP_INTERSECT) || emit(row)
		})
	}}
}

func checkColumnsOrdered(columns []output) {
	for _, c := range columns {
		checkOrdered(c.typ)
	}
}

func withoutRepeats(r *Run, emit func([]Value) bool) func([]Value) bool {
	var seen rowSet
	return func(row []Value) bool {
		_, added := seen.add(r, row)
		return !added || emit(row)
	}
}
