package engine

import (
	"context"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/loader"
)

// CancelJobs cancels those of the jobs that are pending in the runner, and the ones that depend on them, at a
// person's word. It waits until the running ones have ended, and returns how many of the jobs it cancelled.
// Its time is linear in the backlog.
func (r *Runner) CancelJobs(ctx context.Context, ids map[uint64]bool, statement, person string) (int64, error) {
	cause := canceledAtWord(statement, person)
	// Jobs move only from the backlog to the loader, so in this order none is missed.
	chosen, count := r.takeFromBacklog(ids)
	listed := slices.DeleteFunc(r.pool.Jobs(), func(j *loader.Job) bool {
		return !ids[j.ID()] || j.Status() != loader.Pending
	})
	r.cancelListed(listed, cause)
	for _, some := range chosen {
		r.cancelBacklog(some.batch, some.place, cause)
	}
	r.forgetCanceled(hasLeft)
	canceled, err := r.awaitCanceled(ctx, listed)
	return count + canceled, err
}

// cancelListed cancels jobs that the loader has, and stops those that are running.
func (r *Runner) cancelListed(listed []*loader.Job, cause *cancellation) {
	for _, j := range listed {
		jobOf(j).stop.CompareAndSwap(nil, cause)
	}
	r.engine.dispatcher.InterruptStopped()
	r.engine.loader.Cancel(cause, listed...)
}

// awaitCanceled waits until the jobs have ended, and counts those that did not finish after all.
func (r *Runner) awaitCanceled(ctx context.Context, listed []*loader.Job) (count int64, _ error) {
	err := r.engine.loader.Await(ctx, listed...)
	for _, j := range listed {
		for err == nil && !jobOf(j).hasEnded() { // its rows are written just after the loader has let go of it
			time.Sleep(100 * time.Microsecond)
			err = context.Cause(ctx)
		}
		if j.Status() == loader.Canceled {
			count++
		}
	}
	r.conclude(ctx)
	return count, err
}

// chosenRows is a place in a batch from which all but the chosen rows are skipped.
type chosenRows struct {
	batch *Batch
	place place
}

// takeFromBacklog takes the jobs that are still only rows out of their batches, which it keeps until they are recorded.
func (r *Runner) takeFromBacklog(ids map[uint64]bool) (chosen []chosenRows, count int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, b := range slices.Concat(r.backlog.inOrder, r.backlog.timed) {
		if b.tracked() {
			isLeft := func(j *job) bool { return j != nil && j.state == inBacklog && !ids[j.ID()] }
			if !slices.ContainsFunc(b.jobs, isLeft) {
				b.place.next = b.accepted // now, or each batch would prune the backlog as it ends
			}
			continue
		}
		var taken, left store.Ordinals
		for id := range b.rest().ids() {
			if ids[id] {
				taken, count = taken.Add(int(id-b.firstID)), count+1
			} else {
				left = left.Add(int(id - b.firstID))
			}
		}
		if taken == nil {
			continue
		}
		rows := b.place
		rows.skipped, b.place.skipped = rows.skipped.Union(left), b.place.skipped.Union(taken)
		if left == nil {
			b.place.next = b.accepted
		}
		b.keepers++
		chosen = append(chosen, chosenRows{b, rows})
	}
	r.backlog.prune()
	return chosen, count
}

func (j *job) hasEnded() bool {
	j.batch.runner.mu.Lock()
	defer j.batch.runner.mu.Unlock()
	return j.state == ended
}
