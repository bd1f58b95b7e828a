package engine

import (
	"container/heap"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/loader"
)

// The window is the untracked jobs that the loader has and that have not ended.
const (
	// windowJobs is its size beyond the runner's threads.
	windowJobs = 1000
	// windowBytes bounds its text, once every thread has a job.
	windowBytes = 16 << 20
)

// backlog is the batches that still have jobs to hand to the loader.
type backlog struct {
	inOrder []*Batch
	timed   timedBatches
	// exhausted is about how many of inOrder have nothing left to hand over.
	exhausted int
	// lastDue is when the last of the timed jobs is due.
	lastDue time.Time
	// isMixed says that the jobs do not all go to the same servers, and user is whose the newest are.
	isMixed bool
	user    string

	// jobs are the untracked ones that have been handed over and have not ended, in no order.
	jobs []*job
	// loaded counts those that are in the window, and loadedBytes their text.
	loaded, loadedBytes int
	// round counts the feeds, so that a snapshot can tell which jobs came after it began.
	round   uint64
	handing []*loader.Job
}

// place is a position among a batch's accepted rows, in the order they run.
type place struct {
	next   int
	cursor cursor
	// skipped are the ordinals that have left out of turn. It is replaced, never changed.
	skipped store.Ordinals
}

func (q *backlog) add(b *Batch) {
	if len(q.timed) == 0 {
		q.lastDue = time.Time{}
	}
	switch {
	case b.place.next >= b.accepted:
	case b.timetable != nil:
		b.timetable.start(b.runner.setup.Load().Speed, b.runner.clock())
		q.lastDue = latest(q.lastDue, b.timetable.due(b.accepted-1))
		heap.Push(&q.timed, b)
	default:
		q.inOrder = append(q.inOrder, b)
	}
}

// dropFirst keeps the slice's memory while it is small, for a stream of single rows.
func (q *backlog) dropFirst() {
	q.inOrder[0] = nil
	switch {
	case len(q.inOrder) > 1:
		q.inOrder = q.inOrder[1:]
	case cap(q.inOrder) > slabSize:
		q.inOrder = nil
	default:
		q.inOrder = q.inOrder[:0]
	}
}

// prune drops the batches that have nothing left to hand over.
func (q *backlog) prune() {
	exhausted := func(b *Batch) bool { return b.place.next >= b.accepted }
	q.inOrder, q.timed = slices.DeleteFunc(q.inOrder, exhausted), slices.DeleteFunc(q.timed, exhausted)
	q.exhausted = 0
	for i, b := range q.timed {
		b.timetable.heapAt = i
	}
	heap.Init(&q.timed)
}

// remove takes out a batch whose last jobs have ended before their turn.
func (q *backlog) remove(b *Batch) {
	if t := b.timetable; t != nil && t.heapAt < len(q.timed) && q.timed[t.heapAt] == b {
		heap.Remove(&q.timed, t.heapAt)
	}
	b.place.next = b.accepted
	q.exhausted++
	if q.exhausted > (len(q.inOrder)+len(q.timed))/2 {
		q.prune()
	}
}

// forget takes an untracked job that has ended out of jobs.
func (q *backlog) forget(j *job) {
	last := len(q.jobs) - 1
	q.jobs[j.loadedAt], q.jobs[last].loadedAt = q.jobs[last], j.loadedAt
	q.jobs[last], q.jobs = nil, q.jobs[:last]
	if last == 0 && cap(q.jobs) > slabSize {
		q.jobs = nil
	}
}

// room is how many more jobs the window takes.
func (q *backlog) room(threads int) int {
	if q.loadedBytes > windowBytes {
		return max(threads+1-q.loaded, 0)
	}
	return max(threads+windowJobs-q.loaded, 0)
}

// needsFeeding reports whether the end of a job should be followed by a feed.
func (q *backlog) needsFeeding(threads int) bool {
	return len(q.inOrder)+len(q.timed) > 0 && (q.room(threads) >= slabSize || q.loaded <= threads)
}

// advance hands the loader what is due and has room, and sets the timer for
// what is not due yet. It needs mu.
func (r *Runner) advance() {
	q, setup := &r.backlog, r.setup.Load()
	q.round++
	var alarm time.Time
	if len(q.timed)+len(r.ceiling.waiting)+len(r.gates) > 0 && !r.stopped() {
		now := time.Now()
		alarm = earliest(r.feedTimed(now, setup.Threads), r.callWaiting(now, setup.MaxQueriesPerSecond))
		alarm = earliest(alarm, r.tendGates(now))
	}
	for len(q.inOrder) > 0 {
		b := q.inOrder[0]
		for b.place.next < b.accepted && (b.tracked() || q.room(setup.Threads) > 0) {
			r.feed(b, b.accepted-b.place.next, setup.Threads)
		}
		if b.place.next < b.accepted {
			break
		}
		q.dropFirst()
	}
	r.setAlarm(alarm)
}

// feedTimed returns when the next timed job is due, if it will find room then.
func (r *Runner) feedTimed(now time.Time, threads int) time.Time {
	q := &r.backlog
	for len(q.timed) > 0 {
		b := q.timed[0]
		if !b.tracked() && q.room(threads) == 0 {
			break
		}
		due := b.timetable.countDue(b.place.next, now, slabSize)
		if due == 0 {
			return b.timetable.due(b.place.next)
		}
		r.feed(b, due, threads)
		if b.place.next < b.accepted {
			heap.Fix(&q.timed, 0)
		} else {
			heap.Pop(&q.timed)
		}
	}
	return time.Time{}
}

// feed hands the loader some of a batch's next count jobs.
func (r *Runner) feed(b *Batch, count, threads int) {
	q := &r.backlog
	jobs := q.handing[:0]
	if b.tracked() {
		for end := b.place.next + min(count, slabSize); b.place.next < end; b.place.next++ {
			if j := b.jobs[b.ordinalAt(b.place.next)]; j != nil && j.state == inBacklog {
				j.moveTo(queued)
				if j.work != nil || b.timetable != nil { // any other is due from when it was submitted
					j.equip()
					j.due = b.dueAt(b.place.next)
				}
				jobs = append(jobs, &j.Job)
			}
		}
		r.engine.loader.Release(jobs...)
	} else {
		slab := make([]untrackedJob, min(count, slabSize, q.room(threads)))
		for i := 0; i < len(slab) && q.room(threads) > 0; i++ {
			j := slab[i].of(b)
			j.due = b.dueAt(b.place.next)
			if ordinal, ok := b.step(&b.place, j); ok {
				r.load(j, b, ordinal)
				jobs = append(jobs, &j.Job)
			}
		}
		_ = r.engine.loader.Schedule(jobs...) // they depend on nothing, and the pool outlives its batches
	}
	clear(jobs)
	q.handing = jobs
}

// load counts a job into the window.
func (r *Runner) load(j *job, b *Batch, ordinal int) {
	j.init(b, ordinal, "")
	j.parts = b.resumedParts(ordinal)
	j.loadedAt, r.backlog.jobs = len(r.backlog.jobs), append(r.backlog.jobs, j)
	j.moveTo(queued)
	j.round, j.room = r.backlog.round, inWindow
	r.backlog.loaded++
	r.backlog.loadedBytes += len(j.row)
}

// leaveWindow gives the place of a job that waits to another, if the engine's memory allows.
func (r *Runner) leaveWindow(j *job) bool {
	if j.room != inWindow || !r.engine.memory.takeSpare(j.batch.sender.user, pausedCost) {
		return false
	}
	r.unload(j)
	j.row, j.room = "", inBudget
	return true
}

// noteServers finds whether a new batch's jobs might get through while earlier ones wait at a gate.
// Those must then leave the window.
func (r *Runner) noteServers(b *Batch) {
	q, setup := &r.backlog, r.setup.Load()
	if r.tally.Pending == 0 {
		q.isMixed, q.user = false, b.sender.user
	}
	hasSeveral := setup.Shard < 0 || setup.AllReplicas
	differs := b.flags&hasShard != 0 || b.flags&isRetry != 0 && hasSeveral ||
		setup.throttlesByUser() && b.sender.user != q.user
	if q.isMixed || !differs {
		return
	}
	q.isMixed = true
	for _, g := range r.gates {
		for _, w := range g.waiting {
			if w.job.state == betweenAttempts {
				r.leaveWindow(w.job)
			}
		}
	}
}

// unload gives back the room that a job has taken.
func (r *Runner) unload(j *job) {
	switch j.room {
	case inWindow:
		r.backlog.loaded--
		r.backlog.loadedBytes -= len(j.row)
	case inBudget:
		r.engine.memory.give(j.batch.sender.user, pausedCost)
	}
	j.room = inItsBatch
}

func (b *Batch) ordinalAt(position int) int {
	if b.timetable != nil {
		return int(b.timetable.slots[position].ordinal)
	}
	return position
}

func (b *Batch) dueAt(position int) time.Time {
	if b.timetable != nil {
		return b.timetable.due(position)
	}
	return b.submitted
}

// step moves at on by a row, tells j where that row is, and reports whether it
// is still waiting for its turn.
func (b *Batch) step(at *place, j *job) (ordinal int, waiting bool) {
	ordinal = b.ordinalAt(at.next)
	if b.timetable != nil {
		j.row, j.where = "", b.timetable.slots[at.next].where()
	} else {
		j.row, j.where, _ = b.rows.skim(&at.cursor) // a row that cannot be read fails its job
	}
	at.next++
	return ordinal, !at.skipped.Has(ordinal)
}

// loadOutOfTurn hands the loader a job of an untracked batch, if it is still in the backlog.
func (r *Runner) loadOutOfTurn(b *Batch, ordinal int) *job {
	if !b.isWaiting(ordinal) {
		return nil
	}
	j := new(untrackedJob).of(b)
	j.due, j.where = time.Now(), b.locate(ordinal)
	b.place.skipped = slices.Clone(b.place.skipped).Add(ordinal)
	r.backlog.round++
	r.load(j, b, ordinal)
	_ = r.engine.loader.Schedule(&j.Job) // as in feed
	return j
}

func (r *Runner) setAlarm(at time.Time) {
	if at.Equal(r.alarm) {
		return
	}
	r.alarm = at
	switch {
	case at.IsZero():
		r.timer.Stop()
	case r.timer == nil:
		r.timer = time.AfterFunc(time.Until(at), r.onAlarm)
	default:
		r.timer.Reset(time.Until(at))
	}
}

func (r *Runner) onAlarm() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.alarm = time.Time{}
	r.advance()
}

// earliest takes a zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
