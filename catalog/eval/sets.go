package eval

import (
	"math"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// setPrefix starts the op of a set-returning call.
const setPrefix = "setof "

// rows returns what a function gives, as a relation.
func (c *boundCall) rows(r *Run) *Rows {
	switch takes := c.load(r); {
	case c.Rows == nil && takes:
		return Stored([][]Value{{c.Call(c.site)}})
	case c.Rows == nil:
		return Stored([][]Value{{{}}})
	case takes:
		return c.Rows(c.site)
	}
	return &Rows{}
}

// addSet binds a set-returning function in a select list.
func (l *level) addSet(c *boundCall) *expr {
	checkNotSpread(c.args)
	l.sets = append(l.sets, c)
	e := newExpr(c.typ, setPrefix+c.Name, readColumn(c.shape, l.setSlot, len(l.sets)-1).eval, c.args...).as(spread)
	e.shape = c.shape
	return e
}

func checkNoSets(construct string, args []*expr) {
	for _, arg := range args {
		if arg.has(func(part *expr) bool { return strings.HasPrefix(part.op, setPrefix) }) {
			fail(sqlstate.FeatureNotSupported, "set-returning functions are not allowed in %s", construct)
		}
	}
}

// together runs functions side by side, for as many rows as the longest has.
func together(r *Run, calls []*boundCall) (length int, at func(row, call, column int) Value) {
	sets := mapped(calls, func(c *boundCall) *Rows { return c.rows(r) })
	for _, set := range sets {
		length = max(length, set.Len)
	}
	return length, func(row, call, column int) Value {
		if row >= sets[call].Len {
			return Value{}
		}
		return sets[call].At(row, column)
	}
}

// expanded repeats each row for the rows of the select list's sets.
func (l *level) expanded(produce producer) producer {
	return func(r *Run, emit func() bool) bool {
		return produce(r, func() bool {
			length, at := together(r, l.sets)
			rows := &Rows{Len: length, At: func(row, call int) Value {
				if l.sets[call].typ != tRecord {
					return at(row, call, 0)
				}
				record := make([]Value, len(l.sets[call].fields))
				for i := range record {
					record[i] = at(row, call, i)
				}
				return Array(record)
			}}
			for row := range length {
				r.tick()
				r.move(l.setSlot, cursor{rows, row})
				if !emit() {
					return false
				}
			}
			return true
		})
	}
}

// relationCalls binds the functions of one item in FROM.
func (b *binder) relationCalls(n *pg.RangeFunction, s *scope) (calls []*boundCall) {
	for _, item := range n.Functions {
		node := item.GetList().Items[0]
		call := node.GetFuncCall()
		switch {
		case n.Coldeflist != nil:
			lack("a column definition list")
		case node.GetSqlvalueFunction() != nil:
			e := b.expr(node, s)
			same := Function{Call: func(c *Call) Value { return c.Args[0] }}
			calls = append(calls, &boundCall{
				Function: same, Signature: &sem.Signature{Name: e.op}, shape: e.shape,
				args: []*expr{e}, site: &Call{Args: make([]Value, 1)},
			})
		case call == nil:
			lack("a %s in FROM", pgtree.Kind(node))
		case functionName(call) == "unnest" && len(call.Args) > 1:
			for _, arg := range b.exprs(call.Args, s) {
				calls = append(calls, b.bindCall("unnest", []*expr{arg}))
			}
		default:
			calls = append(calls, b.bindCall(functionName(call), b.exprs(call.Args, s)))
		}
	}
	if slices.ContainsFunc(calls, func(c *boundCall) bool { return c.aggregator != nil }) {
		fail(sqlstate.GroupingError, "aggregate functions are not allowed in functions in FROM")
	}
	return calls
}

func (b *binder) functionRelation(n *pg.RangeFunction, s *scope) fromItem {
	var calls []*boundCall
	outer := b.outerReads(func() { calls = b.relationCalls(n, s) })
	type origin struct{ call, column int }
	var outputs []output
	var origins []origin
	for i, c := range calls {
		fields := c.fields
		if len(fields) == 0 {
			fields = []pgtypes.Field{pgtypes.NewField(c.Name, c.typ)}
			if n.Alias != nil && len(calls) == 1 {
				fields[0].Name = n.Alias.Aliasname
			}
		}
		for j, field := range fields {
			outputs = append(outputs, output{name: field.Name, shape: plain(field.Type)})
			origins = append(origins, origin{i, j})
		}
	}
	if n.Ordinality {
		outputs = append(outputs, output{name: "ordinality", shape: plain(tInt8)})
	}
	rows := b.remembered(outer, func(r *Run) *Rows {
		length, at := together(r, calls)
		return &Rows{Len: length, At: func(row, column int) Value {
			if column == len(origins) {
				return Int(row + 1)
			}
			return at(row, origins[column].call, origins[column].column)
		}}
	})
	return b.relation(relation{name: calls[0].Name}, n.Alias, outputs, &source{
		size: functionSize, outer: outer, rows: rows,
	})
}

func setFunctions(t functionTable) {
	t.set("_pg_expandarray", unnest, pgtypes.NewField("x", sem.AnyElement), pgtypes.NewField("n", tInt4))
	t.set("unnest(anyarray)", unnest)
	t.set("generate_series(integer, integer, integer?)", generateSeries)
	t.set("generate_subscripts(anyarray, int4)", func(c *Call) *Rows {
		if c.Args[1].n == 1 {
			array := c.Args[0]
			return series(array.n, array.upper(), 1)
		}
		return &Rows{}
	})
}

// unnest gives each element, with its position as a second column.
func unnest(c *Call) *Rows {
	items := c.Args[0].Items()
	return &Rows{Len: len(items), At: func(row, column int) Value {
		if column == 1 {
			return Int(row + 1)
		}
		return items[row]
	}}
}

func generateSeries(c *Call) *Rows {
	if len(c.Args) == 2 {
		return series(c.Args[0].n, c.Args[1].n, 1)
	}
	return series(c.Args[0].n, c.Args[1].n, c.Args[2].n)
}

func series(first, last, step int64) *Rows {
	distance, stride := uint64(last-first), uint64(step)
	switch {
	case step == 0:
		fail(sqlstate.InvalidParameterValue, "step size cannot equal zero")
	case first != last && last < first != (step < 0):
		return &Rows{}
	case step < 0:
		distance, stride = -distance, -stride
	}
	return &Rows{Len: int(min(distance/stride, math.MaxInt-1)) + 1, At: func(row, _ int) Value {
		return Int(first + int64(row)*step)
	}}
}
