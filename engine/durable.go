package engine

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/spool"
	"github.com/clickrunner/clickrunner/loader"
)

// persist stores the batches of durable runners, all or none.
func (e *Engine) persist(batches []*Batch) error {
	var stored []store.Batch
	for _, b := range batches {
		if b.runner.queue != nil {
			stored = append(stored, b.stored())
		}
	}
	if stored == nil {
		return nil
	}
	return e.store.Add(stored)
}

// sync stores the outcomes so far, so that a crash cannot undo what a client is about to be told.
func (r *Runner) sync() {
	if r.queue != nil {
		r.queue.Sync()
	}
}

func (b *Batch) stored() store.Batch {
	stored := store.Batch{
		Queue: b.runner.queue, Rows: b.rows.reader(),
		FirstID: b.firstID, Count: b.count, Accepted: b.accepted, User: b.sender.user, Submitted: b.submitted,
	}
	if b.flags&hasDependsOn == 0 {
		return stored
	}
	stored.Dependencies = map[int][]uint64{}
	for ordinal, j := range b.jobs {
		for _, needed := range j.node.needs {
			stored.Dependencies[ordinal] = append(stored.Dependencies[ordinal], needed.ID())
			if needed.Status() > loader.OK {
				stored.Failed = append(stored.Failed, needed.ID())
			}
		}
	}
	return stored
}

// resumedParts returns the parts of a job that had started before a restart, or nil.
func (b *Batch) resumedParts(ordinal int) []part {
	if b.links == nil {
		return nil
	}
	return b.resumed[ordinal]
}

// recovery reads a durable queue back. It implements store.Loader.
type recovery struct {
	runner  *Runner
	batches []*Batch // by id
	senders map[string]*sender
	// failed has the jobs that ended other than OK before the restart.
	failed map[uint64]*job

	// These belong to the last batch.
	marks []store.Mark
	rows  []byte
}

// recover resumes the jobs that the durable queue holds, all or none.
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
			if b.place.skipped.has(ordinal) {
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
	r.launch(from.batches)
	return nil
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
		from.senders[stored.User] = &sender{user: stored.User}
	}
	for _, id := range stored.Failed {
		from.failed[id] = nil
	}
	b := &Batch{
		runner: from.runner, sender: from.senders[stored.User], keepers: 2, state: sealed,
		firstID: stored.FirstID, count: stored.Count, accepted: stored.Accepted, submitted: stored.Submitted,
		links: &links{wired: func(j *job) []*job { return from.find(stored.Dependencies[j.ordinal()]) }},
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

// resume applies a job's marks to its parts.
func (from *recovery) resume(b *Batch, ordinal int, parts []part, marks []store.Mark) {
	if b.runner.Options().Shard == runnerdef.AllShards && parts[0].shard == 0 {
		parts = nil // the cluster is gone, so only the marks know its shards
	}
	for _, mark := range marks {
		i := slices.IndexFunc(parts, func(p part) bool { return int(p.shard) == mark.Slot })
		if i < 0 { // the cluster has lost that shard
			i, parts = len(parts), append(parts, part{shard: uint16(mark.Slot)})
		}
		p := &parts[i]
		p.attempts = uint16(mark.Attempt)
		switch {
		case mark.Status == 0:
			p.attempts, p.sent = p.attempts-1, &mark
		case mark.IsFinal:
			p.status, p.err = mark.Status, errEndedBefore
		}
	}
	if slices.ContainsFunc(parts, func(p part) bool { return p.status == 0 }) {
		if b.resumed == nil {
			b.resumed = map[int][]part{}
		}
		b.resumed[ordinal] = parts
		return
	}
	b.place.skipped = b.place.skipped.add(ordinal)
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
