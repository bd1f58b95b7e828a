package engine

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
	"time"
)

// isTimed are the flags of the rows that give a batch a timetable.
const isTimed = hasEventTime | hasRunAt

// timetable says when the jobs of a batch are due: by their event times or, if
// it has none, by their run_at. It is open loop: how long jobs take never moves it.
type timetable struct {
	slots []slot // by time
	// isFixed says that the times are run_at, which no speed, stop or restart moves.
	isFixed bool
	// A job with this event time, in Unix microseconds, is due at wall.
	event int64
	wall  time.Time
	speed float64
	// heapAt is the batch's place in timedBatches.
	heapAt int
}

type slot struct {
	event   int64
	offset  int64
	size    uint32
	ordinal uint32
}

// untimed is the event time of a row without one, which goes first.
const untimed = math.MinInt64

func newSlot(ordinal int, where span, event time.Time) slot {
	s := slot{event: untimed, offset: where.offset, size: where.size, ordinal: uint32(ordinal)}
	if !event.IsZero() {
		s.event = event.UnixMicro()
	}
	return s
}

func (s slot) where() span { return span{s.offset, s.size} }

// timeOf returns the time that a row has in the batch's timetable.
func (b *Batch) timeOf(row *Row) time.Time {
	if b.flags&hasEventTime != 0 {
		return row.EventTime
	}
	return latest(row.RunAt, b.submitted)
}

// dueOf returns when a row that is still in the backlog is due.
func (b *Batch) dueOf(row *Row) time.Time {
	due := latest(b.submitted, row.RunAt)
	if b.timetable != nil && !row.EventTime.IsZero() {
		return latest(due, b.timetable.dueFor(row.EventTime.UnixMicro()))
	}
	return due
}

// arrange gives the batch a timetable, unless all its jobs are due at once.
func (b *Batch) arrange(slots []slot) {
	slices.SortFunc(slots, func(a, b slot) int {
		return cmp.Or(cmp.Compare(a.event, b.event), cmp.Compare(a.ordinal, b.ordinal))
	})
	if b.flags&hasEventTime == 0 {
		b.timetable = nil
		if len(slots) > 0 && slots[len(slots)-1].event > b.submitted.UnixMicro() {
			b.timetable = &timetable{slots: slots, isFixed: true}
		}
		return
	}
	timed := slices.IndexFunc(slots, func(s slot) bool { return s.event != untimed })
	if timed < 0 || b.timetable == nil && slots[0].event == slots[len(slots)-1].event {
		b.timetable = nil
		return
	}
	if b.timetable == nil {
		b.timetable = &timetable{event: slots[timed].event}
	}
	for i := range slots[:timed] {
		slots[i].event = min(slots[timed].event, b.timetable.event)
	}
	b.timetable.slots = slots
}

// resume keeps to the schedule from before a restart. If that has moved past the
// first job that is left, it goes on from that job instead, so the gaps are kept.
func (t *timetable) resume(b *Batch) {
	t.start(b.runner.setup.Load().Speed, b.submitted)
	left := slices.IndexFunc(t.slots, func(s slot) bool { return !b.place.skipped.Has(int(s.ordinal)) })
	if left < 0 {
		return
	}
	b.place.next, t.wall = left, t.wall.Add(max(time.Since(t.due(left)), 0))
}

// start sets the timetable going, from now unless it has an origin.
func (t *timetable) start(speed float64, now time.Time) {
	t.speed = speed
	if t.wall.IsZero() {
		t.wall = now
	}
}

func (t *timetable) due(position int) time.Time { return t.dueFor(t.slots[position].event) }

func (t *timetable) dueFor(event int64) time.Time {
	const horizon = float64(100 * 365 * 24 * time.Hour)
	if t.isFixed {
		return time.UnixMicro(event)
	}
	if t.speed == 0 {
		return t.wall
	}
	gap := float64(event-t.event) * float64(time.Microsecond) / t.speed
	return t.wall.Add(time.Duration(max(min(gap, horizon), -horizon)))
}

// countDue counts the jobs from position on that are due, up to limit.
func (t *timetable) countDue(position int, now time.Time, limit int) (count int) {
	for count < limit && position+count < len(t.slots) && !t.due(position+count).After(now) {
		count++
	}
	return count
}

// changeSpeed keeps each timetable's place, and goes on from there at the new speed.
func (q *backlog) changeSpeed(speed float64, now time.Time) {
	for _, b := range q.timed {
		t := b.timetable
		reached := float64(t.event) + float64(now.Sub(t.wall).Microseconds())*t.speed
		if next := float64(t.slots[b.place.next].event); t.speed == 0 || reached > next {
			reached = next
		}
		t.event, t.wall, t.speed = int64(reached), now, speed
	}
	q.reorder()
}

// postpone moves the event times on by the length of a stop.
func (q *backlog) postpone(by time.Duration) {
	for _, b := range q.timed {
		b.timetable.wall = b.timetable.wall.Add(by)
	}
	q.reorder()
}

// reorder follows a change of the timetables.
func (q *backlog) reorder() {
	heap.Init(&q.timed)
	q.lastDue = time.Time{}
	for _, b := range q.timed {
		q.lastDue = latest(q.lastDue, b.timetable.due(b.accepted-1))
	}
}

// timedBatches is a heap, by when each batch's next job is due.
type timedBatches []*Batch

func (h *timedBatches) Len() int { return len(*h) }

func (h *timedBatches) Swap(i, j int) {
	(*h)[i], (*h)[j] = (*h)[j], (*h)[i]
	(*h)[i].timetable.heapAt, (*h)[j].timetable.heapAt = i, j
}

func (h *timedBatches) Push(b any) {
	b.(*Batch).timetable.heapAt = len(*h)
	*h = append(*h, b.(*Batch))
}

func (h *timedBatches) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return cmp.Or(a.dueAt(a.place.next).Compare(b.dueAt(b.place.next)), cmp.Compare(a.sequence, b.sequence)) < 0
}

func (h *timedBatches) Pop() any {
	last := len(*h) - 1
	b := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	return b
}
