package eval

import (
	"context"
	"unsafe"

	"github.com/clickrunner/clickrunner/internal/quota"
)

// ticksPerCheck is how many rows pass between looks at the context.
const ticksPerCheck = 256

// Run is one execution of a Plan.
type Run struct {
	ctx    context.Context
	env    Environment
	params []Value
	slots  []cursor
	// moved has the clock at each slot's last move.
	moved []uint64
	clock uint64
	memos []memo
	// unchecked counts the ticks since the last look at the context.
	unchecked int
	claim     *quota.Claim
	// largest has the memory that is held for each place's large values.
	largest map[*Call]int
	// local is the environment's own state.
	local any
}

// cursor is a relation's current row. Without rows, every column is NULL.
type cursor struct {
	rows *Rows
	row  int
}

// memo is what one part of a plan remembers during a run.
type memo struct {
	// at is the clock when rows or value was computed, and 0 before that.
	at    uint64
	rows  *Rows
	value Value
	index *index
}

// Detached returns a run outside any query, for reading values that depend on no session.
func Detached() *Run { return &Run{ctx: context.Background()} }

// Context ends when the statement is cancelled.
func (r *Run) Context() context.Context { return r.ctx }

// Local returns the state that an environment keeps for the length of a run.
func Local[T any](r *Run, create func() *T) *T {
	state, ok := r.local.(*T)
	if !ok {
		state = create()
		r.local = state
	}
	return state
}

func (r *Run) move(slot int, to cursor) {
	r.clock++
	r.slots[slot], r.moved[slot] = to, r.clock
}

// put makes row the current row of a slot.
func (r *Run) put(slot int, row []Value) {
	r.move(slot, cursor{rows: &Rows{Len: 1, At: func(_, column int) Value { return row[column] }}})
}

// save appends the current rows of slots to saved.
func (r *Run) save(saved []cursor, slots []int) []cursor {
	r.hold(len(slots) * int(unsafe.Sizeof(cursor{})))
	for _, slot := range slots {
		saved = append(saved, r.lasting(r.slots[slot]))
	}
	return saved
}

// lasting copies a row that a Scan has only lent.
func (r *Run) lasting(at cursor) cursor {
	if at.rows == nil || at.rows.lentColumns == 0 {
		return at
	}
	row := make([]Value, at.rows.lentColumns)
	for column := range row {
		row[column] = at.rows.At(at.row, column)
	}
	return cursor{rows: Stored(r.keep(nil, row))}
}

// restore returns slots to the nth state that save added.
func (r *Run) restore(saved []cursor, nth int, slots []int) {
	r.tick()
	for i, slot := range slots {
		r.move(slot, saved[nth*len(slots)+i])
	}
}

// recall returns a memo, and whether it still stands: whether none of the
// outer rows that it was computed from has moved. The caller fills a stale one.
func (r *Run) recall(id int, outer []*expr) (m *memo, fresh bool) {
	m = &r.memos[id]
	fresh = m.at != 0
	for _, read := range outer {
		fresh = fresh && r.moved[read.slot] < m.at
	}
	if !fresh {
		r.clock++
		m.at = r.clock
	}
	return m, fresh
}

func (r *Run) tick() { r.ticks(1) }

// ticks counts work that is worth so many rows.
func (r *Run) ticks(count int) {
	r.unchecked += count
	if r.unchecked >= ticksPerCheck {
		r.checkCancel()
	}
}

func (r *Run) checkCancel() {
	r.unchecked = 0
	if r.ctx.Err() != nil {
		Raise(context.Cause(r.ctx))
	}
}
