package eval

import (
	"unsafe"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

const (
	// maxHeldBytes bounds all that one run sorts, groups and stores.
	maxHeldBytes = 1 << 30
	// maxTextBytes bounds a computed string.
	maxTextBytes = 64 << 20
	// largeValue is the size from which a value counts while it is only being worked on.
	largeValue = 4 << 10
	// nodeBytes is about the memory of an expression or a column in a plan.
	nodeBytes = 2 * int(unsafe.Sizeof(expr{}))
	// valueBytes is twice a Value, since the slices that have them grow by doubling.
	valueBytes = 2 * int(unsafe.Sizeof(Value{}))
)

// hold takes memory until the run ends.
func (r *Run) hold(bytes int) {
	if r.claim.Held()+int64(bytes) > maxHeldBytes {
		fail(sqlstate.ProgramLimitExceeded, "catalog query needs more than %d MiB of memory", maxHeldBytes>>20)
	}
	if err := r.claim.Take(r.ctx, int64(bytes)); err != nil {
		Raise(err)
	}
}

func (r *Run) holdValues(values ...Value) { r.hold(sizeOf(values)) }

func sizeOf(values []Value) int {
	bytes := len(values) * valueBytes
	for i := range values {
		bytes += len(values[i].s) + sizeOf(values[i].Items())
	}
	return bytes
}

// ownSize leaves out the strings of an array's items, which others have made.
func (v Value) ownSize() int { return len(v.s) + len(v.Items())*valueBytes }

// keep appends row to rows, within the run's memory.
func (r *Run) keep(rows [][]Value, row []Value) [][]Value {
	r.holdRow(row)
	return append(rows, row)
}

func (r *Run) holdRow(row []Value) { r.hold(sizeOf(row) + int(unsafe.Sizeof(row))) }

// release undoes holdRow.
func (r *Run) release(row []Value) { r.claim.Give(int64(sizeOf(row) + int(unsafe.Sizeof(row)))) }

// needs takes the memory for a large value that is about to be made. A place in the query has one value
// at a time, so it counts with the largest that it has made. The nil place is the making of text forms.
func (r *Run) needs(place *Call, bytes int) {
	if bytes < largeValue {
		return
	}
	r.checkCancel() // work on a large value is slow
	if more := bytes - r.largest[place]; more > 0 {
		r.hold(more)
		if r.largest == nil {
			r.largest = map[*Call]int{}
		}
		r.largest[place] = bytes
	}
}

// needsForText is needs for the text forms of values, and for the message that they are copied to.
func (r *Run) needsForText(values ...Value) { r.needs(nil, 2*sizeOf(values)) }

// makesText is needs for a string that can be far longer than the arguments.
func (c *Call) makesText(bytes int64) {
	if bytes > maxTextBytes {
		fail(sqlstate.ProgramLimitExceeded, "requested length too large")
	}
	c.needs(c, int(bytes))
}

// makesItems is needs for an array, and for the strings that it is split from.
func (c *Call) makesItems(count int) {
	checkItems(count)
	c.needs(c, count*valueBytes)
}

// needsForArguments is needs for what most functions make: about a copy of their arguments.
func (c *Call) needsForArguments() {
	bytes := 0
	for i := range c.Args {
		bytes += c.Args[i].ownSize()
	}
	c.needs(c, bytes)
}

// forgetLarge lets go of the large arguments that the plan's calls have last seen.
func (r *Run) forgetLarge() {
	for place := range r.largest {
		if place != nil {
			clear(place.Args)
			place.pattern, place.patternKey = nil, [2]string{}
		}
	}
	r.largest = nil
}

// end gives back the run's memory.
func (r *Run) end() {
	r.forgetLarge()
	r.slots, r.memos, r.params, r.local = nil, nil, nil, nil
	r.claim.Release()
}
