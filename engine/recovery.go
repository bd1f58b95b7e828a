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
	"github.com/clickrunner/clickrunner/internal/runnerdef"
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
	for time.Since(*e.resumed.Load()) < recoveryPatience && ctx.Err() == nil && !e.isSettled() {
		time.Sleep(10 * time.Millisecond)
	}
}

// isSettled reports whether every job that was left by a runner that is not durable has its history row.
func (e *Engine) isSettled() bool {
	if e.state == nil {
		return e.journal.IsSettled()
	}
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, t := range e.tables {
		r := t.runner.Load()
		if t.startup != nil && t.startup.Status() == loader.Pending && (r == nil || !r.Options().Durable) {
			return false
		}
	}
	return e.abandoned.Load() == 0
}

// isAbandoned reports whether the batch has come back after a crash, only to be recorded.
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
	// sent has the attempts that say where jobs with names or dependencies have run.
	sent map[uint64][]store.Sending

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
	from := &recovery{
		runner: r, senders: map[string]*sender{}, failed: map[uint64]*job{}, sent: map[uint64][]store.Sending{},
	}
	err := r.queue.Load(from)
	if err == nil {
		err = from.endBatch()
	}
	if err == nil {
		err = r.link(context.Background(), from.batches)
	}
	if err != nil {
		for _, b := range from.batches {
			b.Discard()
		}
		return err
	}

	if !r.Options().Durable {
		r.engine.abandoned.Add(int64(len(from.batches)))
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
		b.queued, b.leftOut = int32(jobs.Pending), int32(int64(b.count)-jobs.Total())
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
		links: &links{wired: func(j *job) ([]*job, []string) {
			needs := stored.Dependencies[j.ordinal()]
			return from.find(needs), append(from.serversOf(j.ID(), needs), stored.Servers[j.ordinal()]...)
		}},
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
	return b.rows.write(b.spool(), piece)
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
	if err := b.rows.end(b.spool(), from.rows); err != nil {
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
			from.resume(b, ordinal, b.runner.replan(encoded, marks[0].Server), marks[:own])
		}
		marks = marks[own:]
	}
	err := b.settleIn(context.Background(), true)
	if err == nil && b.timetable != nil {
		b.timetable.resume(b)
	}
	return err
}

// replan is plan for a job that has been to a server. On all replicas of a random shard, it keeps that shard.
func (r *Runner) replan(encoded, server string) []part {
	c, setup := r.lastCluster(), r.setup.Load()
	if c == nil || !setup.AllReplicas || setup.Shard != runnerdef.RandomShard ||
		flagsOf(encoded)&(isRetry|hasShard) != 0 {
		return r.plan(nil, encoded)
	}
	_, shard := findServer(c, 0, server)
	return planShard(nil, setup, c, shard)
}

// match pairs a job's marks with its parts: by their servers, since the shards may
// have been renumbered, and otherwise by their slots. It adds the parts that the cluster has lost.
func (r *Runner) match(parts []part, marks []store.Mark) (_ []part, ofMark []int) {
	c := r.lastCluster()
	if r.Options().AllReplicas {
		return matchReplicas(parts, marks)
	}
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
		_, marked := findServer(c, mark.Slot.Shard(), mark.Server)
		planned, _ := p.locate(c, nil)
		return marked == planned
	})
	pair(func(mark store.Mark, p *part) bool { return mark.Slot == p.slot })

	var highest history.Slot
	for m, mark := range marks {
		if ofMark[m] < 0 {
			ofMark[m] = len(parts)
			parts = append(parts, part{shard: uint16(mark.Slot), server: mark.Server})
		}
		parts[ofMark[m]].slot = mark.Slot
	}
	for i := range parts {
		highest = max(highest, parts[i].slot)
	}
	for i := range parts {
		isTaken := slices.ContainsFunc(marks, func(m store.Mark) bool { return m.Slot == parts[i].slot })
		if isTaken && !slices.Contains(ofMark, i) {
			highest++
			parts[i].slot = highest
		}
	}
	return parts, ofMark
}

// matchReplicas is match for a job on every replica, whose parts are known by their addresses alone.
func matchReplicas(parts []part, marks []store.Mark) (_ []part, ofMark []int) {
	parts = slices.DeleteFunc(parts, func(p part) bool { return !p.isForReplica() })
	taken := map[history.Slot]bool{}
	for _, mark := range marks {
		isFree := func(i int) bool { return parts[i].server == mark.Server && !slices.Contains(ofMark, i) }
		at := slices.IndexFunc(parts, func(p part) bool { return p.slot == mark.Slot })
		for i := 0; (at < 0 || !isFree(at)) && i < len(parts); i++ {
			at = i
		}
		if at < 0 || !isFree(at) {
			at, parts = len(parts), append(parts, part{shard: uint16(mark.Slot.Shard()), server: mark.Server})
		}
		parts[at].slot, taken[mark.Slot], ofMark = mark.Slot, true, append(ofMark, at)
	}
	for i := range parts {
		p := &parts[i]
		if !slices.Contains(ofMark, i) {
			for taken[p.slot] {
				p.slot = history.NewSlot(p.slot.Shard(), p.slot.Replica()+1)
			}
			taken[p.slot] = true
		}
	}
	return parts, ofMark
}

// serversOf returns where a job has run, and then where its dependencies have, the latest first.
func (from *recovery) serversOf(id uint64, needs []uint64) (servers []string) {
	var earlier []store.Sending
	for _, needed := range needs {
		earlier = append(earlier, from.sent[needed]...)
	}
	slices.SortFunc(earlier, func(a, b store.Sending) int { return b.Started.Compare(a.Started) })
	for _, sent := range slices.Concat(from.sent[id], earlier) {
		servers = append(servers, sent.Replica)
	}
	return servers
}

// resume applies a job's marks to its parts.
func (from *recovery) resume(b *Batch, ordinal int, parts []part, marks []store.Mark) {
	parts, ofMark := b.runner.match(parts, marks)
	for m, mark := range marks {
		p := &parts[ofMark[m]]
		p.attempts, p.status = uint16(mark.Attempts), mark.Status
		if mark.Status != 0 {
			p.err = &jobError{user: b.sender.user, text: errEndedBefore.Error()}
		} else {
			p.troubled().last = mark.Last
		}
		if b.tracked() && mark.Last.Replica != "" {
			id := b.firstID + uint64(ordinal)
			from.sent[id] = append(from.sent[id], mark.Last)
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
