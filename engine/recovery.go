package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/spool"
	"github.com/clickrunner/clickrunner/loader"
)

// recoveryPatience is how long after a start the readers of history wait for the rows of the jobs that a crash left.
const recoveryPatience = 15 * time.Second

var (
	errCrashed     = canceled("clickrunner stopped abruptly, and its runner is not durable")
	errMachineDown = cherr.Errorf(cherr.UnknownStatusOfInsert,
		"clickrunner's machine went down, and the runner is not durable, so nothing says how far the job came")
)

// awaitRecovery lets the first look at history after a crash find every job.
func (e *Engine) awaitRecovery(ctx context.Context) {
	for time.Since(e.opened) < recoveryPatience && ctx.Err() == nil && !e.journal.IsSettled() {
		time.Sleep(10 * time.Millisecond)
	}
}

// isAbandoned reports whether the batch has come back from the journal, only to be recorded.
func (b *Batch) isAbandoned() bool { return b.sender.crashed && !b.runner.setup.Load().Durable }

func (b *Batch) isUnsynced() bool { return b.links != nil && b.unsynced }

// wasInFlight reports whether a job had an open attempt at the crash. It is for use before the job runs.
func (b *Batch) wasInFlight(ordinal int) bool {
	return slices.ContainsFunc(b.resumedParts(ordinal), func(p part) bool { return p.isOpen() })
}

// resumedParts returns the parts of a job that had started before a restart, or nil.
func (b *Batch) resumedParts(ordinal int) []part {
	if b.links == nil {
		return nil
	}
	return b.resumed[ordinal]
}

// recovery reads a runner's queue back. It implements store.Loader.
type recovery struct {
	runner  *Runner
	batches []*Batch // by id
	senders map[string]*sender
	// failed has the jobs that ended other than OK before the restart.
	failed map[uint64]*job

	// These belong to the last batch.
	marks    []store.Mark
	rows     []byte
	lostRows bool
}

// recover takes back the jobs that the queue holds, all or none. Unless the runner is durable, they are only recorded.
func (r *Runner) recover() error {
	if r.queue == nil {
		return nil
	}
	from := &recovery{runner: r, senders: map[string]*sender{}, failed: map[uint64]*job{}}
	err := r.queue.Load(from)
	if err == nil {
		err = from.endBatch()
	}
	if err == nil {
		err = r.link(from.batches)
	}
	if err != nil {
		for _, b := range from.batches {
			b.Discard()
		}
		return err
	}

	r.mu.Lock()
	for _, b := range from.batches {
		var jobs Tally
		for ordinal := range b.count {
			if b.place.skipped.Has(ordinal) {
				continue
			}
			if ordinal < b.accepted {
				jobs.Pending++
			} else {
				jobs.Discarded++
			}
		}
		r.admit(b, jobs)
	}
	r.mu.Unlock()
	if r.Options().Durable || len(from.batches) == 0 {
		r.launch(from.batches)
	} else {
		r.abandon(from.batches)
	}
	return nil
}

// abandon cancels the jobs of recovered batches, but for those that were in flight, which are looked into.
func (r *Runner) abandon(batches []*Batch) {
	r.pool.Pause()
	r.launch(batches)
	r.mu.Lock()
	for _, b := range batches {
		for _, ordinal := range slices.Sorted(maps.Keys(b.resumed)) {
			switch {
			case !b.wasInFlight(ordinal):
			case b.tracked():
				r.releaseWithNeeds(b.jobs[ordinal])
			default:
				r.loadOutOfTurn(b, ordinal)
			}
		}
	}
	r.mu.Unlock()
	r.cancelQueued(batches, errCrashed)

	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.stopped() {
		r.pool.Resume()
	}
}

// Batch implements store.Loader.
func (from *recovery) Batch(stored *store.Batch) error {
	if err := from.endBatch(); err != nil {
		return err
	}
	if stored.Accepted < 0 || stored.Accepted > stored.Count {
		return errDamagedRow
	}
	if from.senders[stored.User] == nil {
		from.senders[stored.User] = &sender{user: stored.User, crashed: true, dealings: new(dealings)}
	}
	for _, id := range stored.Failed {
		from.failed[id] = nil
	}
	b := &Batch{
		runner: from.runner, sender: from.senders[stored.User], keepers: 2, state: sealed,
		firstID: stored.FirstID, count: stored.Count, accepted: stored.Accepted, submitted: stored.Submitted,
		links: &links{wired: func(j *job) []*job { return from.find(stored.Dependencies[j.ordinal()]) }},
	}
	b.unsynced, b.place.skipped, from.lostRows = stored.Unsynced, stored.Ended, stored.LostRows
	for ordinal := range min(b.count, 64*len(stored.NotOK)) {
		if stored.NotOK.Has(ordinal) {
			from.failed[b.firstID+uint64(ordinal)] = nil
		}
	}
	from.batches = append(from.batches, b)
	return nil
}

// Mark implements store.Loader.
func (from *recovery) Mark(mark store.Mark) error {
	from.marks = append(from.marks, mark)
	return nil
}

// Rows implements store.Loader.
func (from *recovery) Rows(piece []byte) error {
	b := from.batches[len(from.batches)-1]
	if b.rows.buffer == nil && len(piece) < spool.PageSize {
		from.rows = append(from.rows, piece...)
		return nil
	}
	return b.rows.write(b.runner.engine.spool, piece)
}

// endBatch works out what is left to do of the last batch.
func (from *recovery) endBatch() error {
	if len(from.batches) == 0 {
		return nil
	}
	b, marks := from.batches[len(from.batches)-1], from.marks
	for i := 0; from.lostRows && i < b.count; i++ {
		from.rows, _ = new(Row).encode(from.rows)
	}
	if err := b.rows.end(b.runner.engine.spool, from.rows); err != nil {
		return err
	}
	from.marks, from.rows = nil, from.rows[:0]
	var at cursor
	for ordinal := range b.count {
		encoded, _, err := b.rows.next(&at)
		if err != nil || len(encoded) <= rowHeader {
			return errors.Join(errDamagedRow, err)
		}
		b.flags |= encoded[rowHeader]
		own := 0
		for own < len(marks) && marks[own].Ordinal == ordinal {
			own++
		}
		if own > 0 {
			from.resume(b, ordinal, b.runner.plan(nil, encoded), marks[:own])
		}
		marks = marks[own:]
	}
	err := b.settleIn(true)
	if err == nil && b.timetable != nil {
		b.timetable.resume(b)
	}
	return err
}

// match pairs a job's marks with its parts: by their servers, since the shards may
// have been renumbered, and otherwise by their slots. It adds the parts that the cluster has lost.
func (r *Runner) match(parts []part, marks []store.Mark) (_ []part, ofMark []int) {
	c := r.lastCluster()
	if r.scope().Shards == 0 {
		return parts, make([]int, len(marks))
	}
	if parts[0].shard == 0 {
		parts = nil // the cluster is gone, so only the marks know its shards
	}
	ofMark = slices.Repeat([]int{-1}, len(marks))
	pair := func(fits func(store.Mark, *part) bool) {
		for m, mark := range marks {
			for i := 0; ofMark[m] < 0 && i < len(parts); i++ {
				if !slices.Contains(ofMark, i) && fits(mark, &parts[i]) {
					ofMark[m] = i
				}
			}
		}
	}
	pair(func(mark store.Mark, p *part) bool {
		if c == nil {
			return false
		}
		_, marked := findServer(c, mark.Slot, mark.Server)
		planned, _ := p.locate(c, nil)
		return marked == planned
	})
	pair(func(mark store.Mark, p *part) bool { return mark.Slot == int(p.slot) })

	var highest uint16
	for m, mark := range marks {
		if ofMark[m] < 0 {
			ofMark[m] = len(parts)
			parts = append(parts, part{shard: uint16(mark.Slot), server: mark.Server})
		}
		parts[ofMark[m]].slot = uint16(mark.Slot)
	}
	for i := range parts {
		highest = max(highest, parts[i].slot)
	}
	for i := range parts {
		isTaken := slices.ContainsFunc(marks, func(m store.Mark) bool { return m.Slot == int(parts[i].slot) })
		if isTaken && !slices.Contains(ofMark, i) {
			highest++
			parts[i].slot = highest
		}
	}
	return parts, ofMark
}

// resume applies a job's marks to its parts.
func (from *recovery) resume(b *Batch, ordinal int, parts []part, marks []store.Mark) {
	parts, ofMark := b.runner.match(parts, marks)
	for m, mark := range marks {
		p := &parts[ofMark[m]]
		p.attempts, p.status = uint16(mark.Attempts), mark.Status
		if mark.Status != 0 {
			p.err = errEndedBefore
		} else {
			p.troubled().last = mark.Last
		}
	}
	if slices.ContainsFunc(parts, func(p part) bool { return p.status == 0 }) {
		if b.resumed == nil {
			b.resumed = map[int][]part{}
		}
		b.resumed[ordinal] = parts
		return
	}
	b.place.skipped = b.place.skipped.Add(ordinal)
	if b.flags&hasName != 0 && slices.ContainsFunc(parts, func(p part) bool { return p.status != history.OK }) {
		from.failed[b.firstID+uint64(ordinal)] = nil
	}
}

var errEndedBefore = errors.New("it did not end OK before the restart")

// find returns the jobs with those ids, but for the ones that have ended OK.
func (from *recovery) find(ids []uint64) (jobs []*job) {
	for _, id := range ids {
		i, _ := slices.BinarySearchFunc(from.batches, id, func(b *Batch, id uint64) int {
			return cmp.Compare(b.firstID+uint64(b.count-1), id)
		})
		if i < len(from.batches) {
			if b := from.batches[i]; id >= b.firstID && b.tracked() && b.jobs[id-b.firstID] != nil {
				jobs = append(jobs, b.jobs[id-b.firstID])
				continue
			}
		}
		stub, failed := from.failed[id]
		if failed && stub == nil {
			stub = new(job)
			stub.Init(from.runner.pool, "job "+strconv.FormatUint(id, 10), loader.Func(nil))
			stub.SetID(id)
			from.runner.engine.loader.Cancel(errEndedBefore, &stub.Job)
			from.failed[id] = stub
		}
		if failed {
			jobs = append(jobs, stub)
		}
	}
	return jobs
}
