package eval

import (
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// frameIsWritten is the bit of FrameOptions for a window with a frame clause.
const frameIsWritten = 1

// place is where a row stands in its partition, counting from 1.
type place struct{ row, firstPeer, peerGroup int }

var rankings = map[string]func(place) int{
	"row_number": func(p place) int { return p.row },
	"rank":       func(p place) int { return p.firstPeer },
	"dense_rank": func(p place) int { return p.peerGroup },
}

// window is one call of a window function: a ranking, or an aggregate of the
// rows up to the current one's last peer.
type window struct {
	ranking   func(place) int
	aggregate *aggregate
	// order sorts by keys, of which the first few make the partition.
	keys      []*expr
	order     ordering
	partition int
}

func (b *binder) windowCall(name string, n *pg.FuncCall, s *scope) *expr {
	l := s.level
	if l == nil {
		b.failAt(n.Location, sqlstate.SyntaxError, "window functions are not allowed here")
	}
	over := n.Over
	if i := slices.IndexFunc(l.namedWindows, func(named *pg.Node) bool {
		return named.GetWindowDef().Name == over.Name
	}); i >= 0 {
		over = l.namedWindows[i].GetWindowDef()
	} else if over.Name != "" {
		b.failAt(over.Location, sqlstate.UndefinedObject, "window %q does not exist", over.Name)
	}
	if over.Refname != "" || over.FrameOptions&frameIsWritten != 0 || n.AggDistinct || n.AggOrder != nil {
		lack("a window with a frame or a parent")
	}
	w := &window{ranking: rankings[name], partition: len(over.PartitionClause)}
	for i, node := range over.PartitionClause {
		w.keys, w.order = append(w.keys, b.sortable(node, s)), append(w.order, sortKey{column: i})
	}
	order, keys := b.sortBy(over.OrderClause, s, w.keys)
	w.order, w.keys = append(w.order, order...), keys
	result, parts := plain(tInt8), slices.Clone(w.keys)
	if w.ranking == nil || len(n.Args) > 0 {
		w.aggregate = b.bindAggregate(name, n, s)
		if w.aggregate.aggregator == nil {
			lack("window function %s", name)
		}
		result, parts = w.aggregate.shape, append(slices.Concat(parts, w.aggregate.inputs), w.aggregate.filter)
	}
	checkNotSpread(parts)
	l.windows = append(l.windows, w)
	checkWidth(len(l.windows))
	read := readColumn(result, l.windowSlot, len(l.windows)-1)
	return newExpr(result.typ, fmt.Sprint(name, w.partition, w.order), read.eval, parts...).as(spread)
}

func checkNotSpread(args []*expr) {
	if slices.ContainsFunc(args, func(arg *expr) bool { return arg.hasRole(spread) }) {
		lack("a window or set-returning function inside another")
	}
}

// windowed stores the rows, computes each window over them, and produces them
// again in the order of the last window.
func (l *level) windowed(produce producer) producer {
	slots := append(slices.Clone(l.inputs), l.aggregateSlot)
	return func(r *Run, emit func() bool) bool {
		var saved []cursor
		// Each window has its keys for every row, and the row's number after them.
		sorted := make([][][]Value, len(l.windows))
		produce(r, func() bool {
			saved = r.save(saved, slots)
			for i, w := range l.windows {
				keys := append(appendAll(make([]Value, 0, len(w.keys)+1), r, w.keys), Int(len(sorted[i])))
				sorted[i] = r.keep(sorted[i], keys)
			}
			return true
		})
		results := make([][]Value, len(l.windows))
		for i, w := range l.windows {
			w.order.sort(r, sorted[i])
			results[i] = w.compute(r, sorted[i], func(row int) { r.restore(saved, row, slots) })
		}
		rows := &Rows{At: func(row, column int) Value { return results[column][row] }}
		return emitAll(sorted[len(sorted)-1], func(keys []Value) bool {
			r.restore(saved, rowNumber(keys), slots)
			r.move(l.windowSlot, cursor{rows, rowNumber(keys)})
			return emit()
		})
	}
}

func rowNumber(keys []Value) int { return int(keys[len(keys)-1].n) }

func (w *window) compute(r *Run, sorted [][]Value, visit func(row int)) []Value {
	results := make([]Value, len(sorted))
	var at place
	var acc accumulator
	for start, end := 0, 0; start < len(sorted); start = end {
		if start > 0 && w.order[:w.partition].compare(sorted[start-1], sorted[start]) != 0 {
			at, acc = place{}, accumulator{}
		}
		for ; end < len(sorted) && w.order.compare(sorted[start], sorted[end]) == 0; end++ {
			if w.aggregate != nil {
				visit(rowNumber(sorted[end]))
				w.aggregate.add(r, &acc)
			}
		}
		at.firstPeer, at.peerGroup = at.row+1, at.peerGroup+1
		var shared Value
		if w.aggregate != nil {
			shared = w.aggregate.outcome(r, &acc)
			r.holdValues(shared)
		}
		for _, keys := range sorted[start:end] {
			at.row++
			results[rowNumber(keys)] = shared
			if w.aggregate == nil {
				results[rowNumber(keys)] = Int(w.ranking(at))
			}
		}
	}
	return results
}
