package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/loader"
)

var errOverflow = newCancellation(cherr.CannotScheduleTask, "The job was discarded, since the runner's queue was full")

// Submit queues all of the batches, or else discards all of them. When it
// returns they are in the journal or, for a durable runner, on disk.
func (s *Session) Submit(ctx context.Context, batches ...*Batch) error {
	var room [4]*Batch
	group := room[:0]
	err := context.Cause(ctx)
	for _, b := range batches {
		_, failure := b.Seal()
		if b.state != sealed {
			failure = errBatchEnded
		}
		err = cmp.Or(err, failure)
		if b.count > 0 {
			group = append(group, b)
		}
	}
	switch {
	case err != nil:
	case slices.ContainsFunc(group, (*Batch).checksNames):
		err = s.submitUnique(ctx, slices.Clone(group)) // a copy, so that group stays on the stack
	default:
		err = s.engine.submit(ctx, group)
	}
	for _, b := range batches {
		b.Discard()
	}
	return err
}

// byRunner calls visit for each run of batches with one runner, until it fails.
func byRunner(batches []*Batch, visit func(*Runner, []*Batch) error) error {
	for len(batches) > 0 {
		r, n := batches[0].runner, 1
		for n < len(batches) && batches[n].runner == r {
			n++
		}
		if err := visit(r, batches[:n]); err != nil {
			return err
		}
		batches = batches[n:]
	}
	return nil
}

// sortByRunner has every submission take its runners' locks in the same order.
func sortByRunner(batches []*Batch) {
	slices.SortStableFunc(batches, func(a, b *Batch) int { return cmp.Compare(a.runner.pool.ID(), b.runner.pool.ID()) })
}

func (e *Engine) submit(ctx context.Context, batches []*Batch) error {
	sortByRunner(batches)
	for i, b := range batches {
		if i == 0 || b.runner != batches[i-1].runner {
			b.runner.admission.RLock()
		}
	}
	defer func() {
		for i, b := range batches {
			if i == 0 || b.runner != batches[i-1].runner {
				b.runner.admission.RUnlock()
			}
		}
	}()

	err := byRunner(batches, func(r *Runner, own []*Batch) error { return r.prepare(ctx, own) })
	if err == nil {
		err = e.persist(batches)
	}
	if err != nil {
		for _, b := range batches {
			b.runner.withdraw(b)
		}
		return err
	}
	return byRunner(batches, func(r *Runner, own []*Batch) error {
		r.activate(own)
		return nil
	})
}

// prepare does all that can fail, short of storing the batches.
func (r *Runner) prepare(ctx context.Context, batches []*Batch) error {
	if ending := r.ending.Load(); ending != nil {
		return ending.refusal(r)
	}
	now := time.Now()
	for _, b := range batches {
		b.submitted = now
		if err := r.checkTakes(b); err != nil {
			return err
		}
		if err := b.settleIn(ctx, r.reserve(b)); err != nil {
			return err
		}
	}
	return r.link(ctx, batches)
}

// checkTakes refuses a batch that history could not account for, or whose INSERT would wait in vain.
func (r *Runner) checkTakes(b *Batch) error {
	setup, log := r.setup.Load(), r.engine.history
	if log != nil && (setup.AllReplicas || b.flags&(hasShard|hasRunAt) != 0) {
		if err := log.RequireColumns(); err != nil {
			return err
		}
	}
	if !setup.Synchronous {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tripError(b.sender.user)
}

// reserve applies the overflow rule, and reports whether jobs will wait beyond the queue.
func (r *Runner) reserve(b *Batch) (spooled bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	setup := r.setup.Load()
	room := max(setup.Capacity()-r.tally.Pending-r.reserved, 0)
	b.accepted, b.queued = b.count, int32(b.count)-b.leftOut
	if setup.Overflow == runnerdef.Discard && int64(b.queued) > room {
		for b.accepted, b.queued = 0, 0; int64(b.queued) < room; b.accepted++ {
			if !b.place.skipped.Has(b.accepted) {
				b.queued++
			}
		}
	}
	r.reserved += int64(b.queued)
	return int64(b.queued) > room
}

// settleIn finds the batch the room that it needs while it waits.
func (b *Batch) settleIn(ctx context.Context, spooled bool) error {
	if spooled {
		if err := b.rows.spill(b.spool()); err != nil {
			return err
		}
	}
	if err := b.charge(b.Memory()); err != nil {
		return err
	}
	return b.index(ctx)
}

// withdraw undoes prepare, as far as it got.
func (r *Runner) withdraw(b *Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reserved -= int64(b.queued)
	b.accepted, b.queued = 0, 0
	b.unpin()
}

// activate queues prepared batches.
func (r *Runner) activate(batches []*Batch) {
	r.mu.Lock()
	plain := true
	for _, b := range batches {
		r.reserved -= int64(b.queued)
		r.skipped += int64(b.leftOut)
		r.admit(b, Tally{Pending: int64(b.queued), Discarded: int64(b.Discarded())})
		plain = plain && !b.tracked() && b.accepted == b.count
	}
	if plain {
		r.enqueue(batches)
	}
	r.mu.Unlock()
	if !plain {
		r.launch(batches)
	}
}

// launch is enqueue with the steps before it that can end jobs, and so cannot hold mu.
func (r *Runner) launch(batches []*Batch) {
	for _, b := range batches {
		b.recordOverflow()
	}
	r.schedule(batches)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.enqueue(batches)
}

// admit counts a batch's jobs, with mu held.
func (r *Runner) admit(b *Batch, jobs Tally) {
	b.state = admitted
	r.sequence++
	b.sequence = r.sequence
	if b.links != nil {
		b.wired, b.earlier = nil, nil // and with them what the batch was linked from
	}
	if r.tally.Pending == 0 {
		r.speedometer.restart(r.tally, time.Now())
	}
	r.noteServers(b)
	r.tally.add(jobs)
	b.result.add(jobs)
	b.sender.result.add(jobs)
	b.sender.hasQueued = true
	if jobs.Pending > 0 {
		r.open.add(b)
		r.noteRetry(b)
	} else {
		b.unpin()
		b.release()
	}
	r.listNames(b)
}

// enqueue ends a submission, with mu held.
func (r *Runner) enqueue(batches []*Batch) {
	for _, b := range batches {
		b.state = enqueued
		if b.result.Pending > 0 {
			r.backlog.add(b)
		}
	}
	r.advance()
	for _, b := range batches {
		b.release()
	}
}

// recordOverflow records the rows that found the queue full.
func (b *Batch) recordOverflow() {
	r := b.runner
	if b.accepted == b.count {
		return
	}
	r.engine.log.Error().Stringer("runner", r.Name()).
		Int("discarded", b.Discarded()).Uint64("job", b.firstID+uint64(b.accepted)).
		Msg("the queue is full; jobs are discarded")
	if b.tracked() {
		var surplus []*loader.Job
		for _, j := range b.jobs[b.accepted:] {
			if j != nil {
				surplus = append(surplus, &j.Job)
			}
		}
		r.engine.loader.Cancel(errOverflow, surplus...)
		return
	}
	var at cursor
	for ordinal := range b.count {
		row, _, _ := b.rows.next(&at) // a row that cannot be read is recorded without its text
		if ordinal >= b.accepted && !b.place.skipped.Has(ordinal) {
			b.recordUnstarted(ordinal, row, history.Discarded, errOverflow)
		}
	}
}
