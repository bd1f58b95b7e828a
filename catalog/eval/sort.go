package eval

import "slices"

// minSortBatch is how many rows gather, at least, before those past a LIMIT are dropped.
const minSortBatch = 32

// sorter orders the rows of a projection, and holds only those that can be in its result.
type sorter struct {
	*projection
	produce producer
	// keys are the columns that decide whether a row is kept, and plain are computed once it is.
	// Volatile ones wait until it is sent, so that a function with effects is called for no other.
	keys, plain, volatile []int
}

func newSorter(p *projection, produce producer) *sorter {
	s := &sorter{projection: p, produce: produce}
	for i, c := range p.columns {
		isSortKey := slices.ContainsFunc(p.order, func(key sortKey) bool { return key.column == i })
		switch {
		case isSortKey || slices.Contains(p.distinct, i):
			s.keys = append(s.keys, i)
		case c.value.hasRole(volatile):
			s.volatile = append(s.volatile, i)
		default:
			s.plain = append(s.plain, i)
		}
	}
	return s
}

func (s *sorter) compute(r *Run, row []Value, columns []int) {
	for _, i := range columns {
		row[i] = s.columns[i].value.eval(r)
	}
}

// sorting is the state of one sort.
type sorting struct {
	*sorter
	run  *Run
	rows [][]Value
	// saved has the inputs of the volatile columns. A row's last value is its number there.
	saved []cursor
}

// first emits at most count rows, in order.
func (s *sorter) first(r *Run, count int64, emit func([]Value) bool) bool {
	state := &sorting{sorter: s, run: r}
	if s.distinct != nil {
		state.gatherDistinct()
	} else {
		state.gatherFirst(count)
	}
	state.cut(count)
	return emitAll(state.rows, func(row []Value) bool {
		if s.volatile != nil {
			r.restore(state.saved, int(row[len(s.columns)].n), s.slots)
			s.compute(r, row, s.volatile)
		}
		return emit(row[:s.visible])
	})
}

// each visits the rows with only their keys computed. It reuses the row.
func (s *sorting) each(visit func(keys []Value)) {
	keys := make([]Value, len(s.columns))
	s.produce(s.run, func() bool {
		s.compute(s.run, keys, s.keys)
		visit(keys)
		return true
	})
}

// complete returns the current row, to be kept.
func (s *sorting) complete(keys []Value) []Value {
	row := slices.Clone(keys)
	s.compute(s.run, row, s.plain)
	if s.volatile != nil {
		row = append(row, Int(len(s.saved)/len(s.slots)))
		s.saved = s.run.save(s.saved, s.slots)
	}
	return row
}

func (s *sorting) gatherFirst(count int64) {
	// last is the row that a later one must come before, once there are enough.
	var last []Value
	s.each(func(keys []Value) {
		if last != nil && s.order.compare(keys, last) >= 0 {
			return
		}
		s.rows = s.run.keep(s.rows, s.complete(keys))
		if len(s.rows) >= minSortBatch && int64(len(s.rows)/2) >= count {
			// Rows that come in the opposite order, as for "the latest ten", are the slowest to sort.
			if fresh := s.rows[count:]; s.order.isReversed(fresh) {
				slices.Reverse(fresh)
			}
			s.cut(count)
			last = s.rows[count-1]
		}
	})
}

// gatherDistinct keeps, of the rows that DISTINCT takes for the same, the first in order.
func (s *sorting) gatherDistinct() {
	var seen rowSet
	s.each(func(keys []Value) {
		switch i, added := seen.add(s.run, s.distinctKey(keys)); {
		case added:
			s.rows = s.run.keep(s.rows, s.complete(keys))
		case s.order.compare(keys, s.rows[i]) < 0:
			s.run.release(s.rows[i])
			s.rows[i] = s.complete(keys)
			s.run.holdRow(s.rows[i])
		}
	})
}

// cut sorts the rows, and drops all but the first count.
func (s *sorting) cut(count int64) {
	s.order.sort(s.run, s.rows)
	kept := min(count, int64(len(s.rows)))
	for _, row := range s.rows[kept:] {
		s.run.release(row)
	}
	s.rows = s.rows[:kept]
}
