package eval

import "slices"

// step reads one source of a join, for each row of the steps before it.
type step struct {
	*source
	conditions []pending
	// filters are the conditions that read this source alone.
	filters []pending
	// keys, on this source, must equal probes, which are known before it.
	keys, probes []*expr
	// lookup is the probe for the table's own Lookup.
	lookup *expr
	memo   int
	// leads is set on a join's first step.
	leads bool
	// scans says that the table's Scan may be used.
	scans bool
}

// chooseScans leaves out a table that is read in several places, since all must see the same rows.
func chooseScans(steps []*step) {
	readers := map[[2]string]int{}
	for _, st := range steps {
		readers[[2]string{st.table.Schema, st.table.Name}]++
	}
	for _, st := range steps {
		st.scans = st.leads && readers[[2]string{st.table.Schema, st.table.Name}] == 1
	}
}

func (b *binder) newStep(from *source, conditions []pending, leads bool) *step {
	st := &step{source: from, conditions: conditions, memo: b.newMemo(), leads: leads}
	if from.table != nil && from.table.Scan != nil {
		b.scannable = append(b.scannable, st)
	}
	isFilter := map[*expr]bool{}
	for _, c := range conditions {
		own, probe := from.equated(c)
		if own != nil && from.isKey(own) && from.table.Lookup != nil {
			st.lookup = probe
		}
		if c.expense() == 0 && slices.Equal(c.slots, from.slots) {
			st.filters, isFilter[c.expr] = append(st.filters, c), true
		} else if own != nil {
			st.keys, st.probes = append(st.keys, own), append(st.probes, probe)
		}
	}
	// Filters come first in a scan too: they may guard the other conditions.
	st.conditions = slices.DeleteFunc(conditions, func(c pending) bool { return isFilter[c.expr] })
	return st
}

func allHold(r *Run, conditions []pending) bool {
	r.ticks(len(conditions))
	for i := range conditions {
		if !conditions[i].eval(r).Bool() {
			return false
		}
	}
	return true
}

func runSteps(r *Run, steps []*step, emit func() bool) bool {
	if len(steps) == 0 {
		return emit()
	}
	st, rest := steps[0], steps[1:]
	if st.produce != nil {
		return st.produce(r, func() bool {
			return !allHold(r, st.filters) || !allHold(r, st.conditions) || runSteps(r, rest, emit)
		})
	}
	m := &r.memos[st.memo]
	if d := st.derived; st.leads && m.at == 0 && d != nil && d.repeatable != nil && d.readers <= 1 {
		// Unstored, its rows need no memory, and a LIMIT can end an endless recursion.
		m.at = 1
		return d.repeatable.rows(r, func(row []Value) bool {
			r.tick()
			r.put(st.slot, row)
			return !allHold(r, st.filters) || !allHold(r, st.conditions) || runSteps(r, rest, emit)
		})
	}
	if st.scans && m.at == 0 {
		m.at = 1
		defer r.move(st.slot, cursor{})
		return st.table.Scan(r, func(part *Rows) bool {
			part.lentColumns = len(st.table.Fields)
			return st.readAll(r, part, rest, emit)
		})
	}
	rows := st.open(r, m)
	if m.rows != rows {
		m.rows, m.index = rows, nil
	} else if rows.Len >= minIndexedRows && rows.Len <= maxIndexedRows && len(st.keys)+len(st.filters) > 0 {
		// An index pays only for rows that are read a second time.
		return st.probe(r, m, rest, emit)
	}
	return st.readAll(r, rows, rest, emit)
}

func (st *step) readAll(r *Run, rows *Rows, rest []*step, emit func() bool) bool {
	for row := range rows.Len {
		r.tick()
		r.move(st.slot, cursor{rows, row})
		if allHold(r, st.filters) && allHold(r, st.conditions) && !runSteps(r, rest, emit) {
			return false
		}
	}
	return true
}

func (st *step) probe(r *Run, m *memo, rest []*step, emit func() bool) bool {
	if m.index == nil {
		m.index = newIndex(r, m.rows, st.slot, st.keys, st.filters)
	}
	for next := m.index.find(r, st.probes); next > 0; next = m.index.next[next-1] {
		r.tick()
		r.move(st.slot, cursor{m.rows, int(next - 1)})
		if allHold(r, st.conditions) && !runSteps(r, rest, emit) {
			return false
		}
	}
	return true
}

// open returns the source's rows: the same as last time, for the same key.
func (st *step) open(r *Run, m *memo) *Rows {
	if st.lookup == nil {
		return st.rows(r)
	}
	key := st.lookup.eval(r)
	if m.rows != nil && compare(key, m.value) == 0 {
		return m.rows
	}
	m.value = key
	if key.IsNull() {
		return &Rows{}
	}
	return st.table.Lookup(r, key)
}

const (
	minIndexedRows = 4
	maxIndexedRows = 10_000_000
)

// index is a hash table of the rows that pass some filters. It holds no keys,
// so whoever uses it checks each match. Rows are numbered from 1.
type index struct {
	first map[uint64]int32
	next  []int32
	// hasNull says that some row was left out for a NULL in its key.
	hasNull bool
}

// indexRowBytes is about what a row costs in an index.
const indexRowBytes = 32

func newIndex(r *Run, rows *Rows, slot int, keys []*expr, filters []pending) *index {
	r.hold(rows.Len * indexRowBytes)
	x := &index{first: map[uint64]int32{}, next: make([]int32, rows.Len)}
	// Going backwards leaves each chain in the rows' own order.
	for row := rows.Len - 1; row >= 0; row-- {
		r.tick()
		r.move(slot, cursor{rows, row})
		if !allHold(r, filters) {
			continue
		}
		if hash, ok := hashKeys(r, keys); ok {
			x.next[row], x.first[hash] = x.first[hash], int32(row+1)
		} else {
			x.hasNull = true
		}
	}
	return x
}

// find returns the first row whose keys may equal probes, or 0.
func (x *index) find(r *Run, probes []*expr) int32 {
	if len(x.first) == 0 {
		return 0
	}
	if hash, ok := hashKeys(r, probes); ok {
		return x.first[hash]
	}
	return 0
}

func hashKeys(r *Run, keys []*expr) (hash uint64, notNull bool) {
	for _, key := range keys {
		v := key.eval(r)
		if v.IsNull() {
			return 0, false
		}
		hash = mix(hash, v)
	}
	return hash, true
}
