package engine

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/loader"
)

// Job is a job that was pending when it was found.
type Job struct {
	ID     uint64
	Runner *Runner
	User   string

	batch *Batch
}

// FindJob looks for a job of a batch that has not finished.
func (e *Engine) FindJob(id uint64) (Job, bool) {
	for _, t := range e.sortedTables() {
		if r := t.runner.Load(); r != nil {
			if b := r.batchWith(id); b != nil {
				found := Job{ID: id, Runner: r, User: b.sender.user, batch: b}
				return found, found.waiting() || found.pending(false) != nil
			}
		}
	}
	return Job{}, false
}

func (r *Runner) batchWith(id uint64) *Batch {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b := r.byID.find(&r.open, id); b != nil && b.state == enqueued && b.result.Pending > 0 {
		return b
	}
	return nil
}

// waiting reports whether the job is in the backlog.
func (j Job) waiting() bool {
	j.Runner.mu.Lock()
	defer j.Runner.mu.Unlock()
	return !j.batch.tracked() && j.batch.isWaiting(int(j.ID-j.batch.firstID))
}

// pending returns the job if the loader has it and it has not ended. With
// fetch, it first takes the job out of the backlog.
func (j Job) pending(fetch bool) *job {
	r, b, ordinal := j.Runner, j.batch, int(j.ID-j.batch.firstID)
	var found *job
	r.mu.Lock()
	if b.tracked() && b.result.Pending > 0 {
		found = b.jobs[ordinal]
	} else if fetch {
		found = r.loadOutOfTurn(b, ordinal)
	}
	if found == nil && !b.tracked() {
		if at := slices.IndexFunc(r.backlog.jobs, func(loaded *job) bool { return loaded.ID() == j.ID }); at >= 0 {
			found = r.backlog.jobs[at]
		}
	}
	r.mu.Unlock()
	if found == nil || found.Status() != loader.Pending {
		return nil
	}
	return found
}

// Cancel cancels the job and those that depend on it, at a person's word. If it
// is running, Cancel stops its query and waits for its end.
func (j Job) Cancel(ctx context.Context, person string) error {
	found := j.pending(true)
	if found == nil {
		return nil
	}
	r, listed := j.Runner, []*loader.Job{&found.Job}
	r.cancelListed(listed, canceledAtWord("SYSTEM CANCEL JOB", person))
	r.forgetCanceled(func(inLine *job) bool { return inLine == found && hasLeft(found) })
	_, err := r.awaitCanceled(ctx, listed)
	return err
}

// Prioritize puts the job and its dependencies at the front of their runner,
// also ahead of their event times and run_at.
func (j Job) Prioritize() {
	found := j.pending(true)
	if found == nil {
		return
	}
	r := j.Runner
	r.engine.loader.MoveToFront(&found.Job)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.releaseWithNeeds(found)
}

// JobInfo is a row of system.asynchronous_loader.
type JobInfo struct {
	// Info has no Job for one that is still in its runner's backlog.
	loader.Info
	ID   uint64
	Name string
	// Table is the job's runner, or the table that it loads.
	Table runnerdef.Name
	// User inserted the job. It is empty for those that load a table.
	User string
	// Exception is Err as it may be shown to User.
	Exception string
}

// Jobs yields the pending and the recently finished jobs of the tables that are
// visible. It reuses the JobInfo, and holds no lock while it yields.
func (e *Engine) Jobs(visible func(runnerdef.Name) bool) iter.Seq[*JobInfo] {
	return func(yield func(*JobInfo) bool) {
		var info JobInfo
		for _, t := range e.sortedTables() {
			if visible != nil && !visible(t.Name) {
				continue
			}
			info.Table = t.Name
			if t.startup != nil && (!yield(info.set(t.load.Info(), "")) || !yield(info.set(t.startup.Info(), ""))) {
				return
			}
			if r := t.runner.Load(); r != nil && !r.yieldJobs(&info, yield) {
				return
			}
		}
	}
}

func (info *JobInfo) set(listed loader.Info, user string) *JobInfo {
	info.Info, info.ID, info.Name, info.User, info.Exception = listed, listed.Job.ID(), listed.Job.Name(), user, ""
	if listed.Err != nil {
		info.Exception = errorFor(user, listed.Err)
	}
	return info
}

// rest is the jobs that an untracked batch had in the backlog at one moment.
type rest struct {
	batch   *Batch
	next    int
	skipped store.Ordinals
	slots   []slot
}

// rest needs the runner's mu.
func (b *Batch) rest() rest {
	left := rest{batch: b, next: b.place.next, skipped: b.place.skipped}
	if b.tracked() {
		left.next = b.accepted
	} else if b.timetable != nil {
		left.slots = b.timetable.slots
	}
	return left
}

func (r rest) ids() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for position := r.next; position < r.batch.accepted; position++ {
			ordinal := position
			if r.slots != nil {
				ordinal = int(r.slots[position].ordinal)
			}
			if !r.skipped.Has(ordinal) && !yield(r.batch.firstID+uint64(ordinal)) {
				return
			}
		}
	}
}

// countWaiters counts the waits, and the synchronous INSERT, that cover the batch's jobs.
func (b *Batch) countWaiters(waiters []*waiter) (count int) {
	if b.awaited.Load() {
		count++
	}
	for _, w := range waiters {
		if b.sequence <= w.upTo {
			count++
		}
	}
	return count
}

// yieldJobs shows the backlog as the jobs that it will become, behind those that the loader has.
func (r *Runner) yieldJobs(info *JobInfo, yield func(*JobInfo) bool) bool {
	r.mu.Lock()
	round := r.backlog.round
	rests := make([]rest, 0, len(r.backlog.inOrder)+len(r.backlog.timed))
	for _, batches := range [...][]*Batch{r.backlog.inOrder, r.backlog.timed} {
		for _, b := range batches {
			rests = append(rests, b.rest())
		}
	}
	waiters := slices.Clone(r.waiters)
	r.mu.Unlock()

	for listed := range r.pool.Snapshot() {
		j := jobOf(listed.Job)
		if listed.Status == loader.Pending {
			listed.Waiters += j.batch.countWaiters(waiters)
		}
		// A job that was loaded since is shown with the backlog.
		if j.loadedIn() <= round && !yield(info.set(listed, j.batch.sender.user)) {
			return false
		}
	}
	setup, seqno := r.setup.Load(), r.engine.loader.LastSeqno()
	pool := loader.PoolInfo{ID: r.pool.ID(), Name: setup.definition.Name.String(), Priority: r.pool.Priority()}
	for _, left := range rests {
		b := left.batch
		*info = JobInfo{Name: setup.jobName, Table: info.Table, User: b.sender.user, Info: loader.Info{
			State: loader.Ready, Pool: pool, ExecutionPool: pool, Scheduled: b.submitted, Enqueued: b.submitted,
			Waiters: b.countWaiters(waiters),
		}}
		if left.slots != nil {
			info.State, info.Enqueued = loader.Held, time.Time{}
		}
		for info.ID = range left.ids() {
			if info.State == loader.Ready {
				seqno++
				info.ReadySeqno = seqno
			}
			if !yield(info) {
				return false
			}
		}
	}
	return true
}
