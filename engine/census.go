package engine

import (
	"cmp"
	"iter"
	"slices"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/secrets"
	"github.com/clickrunner/clickrunner/loader"
)

// This file looks at one runner's pending jobs without reading them all, however long its backlog.

// checkedJobs is how many jobs' states are read each time that the runner's lock is held.
const checkedJobs = 4096

// Table describes the runner's table.
func (r *Runner) Table() Table {
	setup := r.setup.Load()
	return Table{Name: setup.definition.Name, Definition: setup.definition, Options: setup.Options, Load: r.Load()}
}

// Scope is what it takes to read the runner's history.
func (r *Runner) Scope() history.Scope { return r.scope() }

// Revision changes when a job is queued, starts on a free thread, ends or is resolved, and with the runner's settings.
type Revision struct {
	tally            Tally
	running, retries int64
	isStopped        bool
	troubles         uint64
	setup            *setup
}

// Revision returns a value to compare with an earlier one.
func (r *Runner) Revision() Revision {
	load := r.Load()
	return Revision{load.Tally, load.Running, load.Retries, load.Stopped, r.unresolved.changes.Load(), r.setup.Load()}
}

// Census is which of a runner's jobs are pending.
type Census struct {
	// First are the jobs that are not retries, in order.
	First []history.Span
	// Retried has the first ids of the others.
	Retried []uint64
}

// Census misses no job that is pending throughout.
func (r *Runner) Census() Census {
	var first, again []history.Span
	add := func(b *Batch, id uint64) {
		spans := &first
		if b.flags&isRetry != 0 {
			spans = &again
		}
		if last := len(*spans) - 1; last >= 0 && (*spans)[last].Last+1 == id {
			(*spans)[last].Last = id
		} else {
			*spans = append(*spans, history.Span{First: id, Last: id})
		}
	}
	batches := r.openBatches(history.AllJobs())
	var isPending []bool
	for _, b := range batches {
		isPending = slices.Grow(isPending[:0], b.accepted)[:b.accepted]
		clear(isPending)
		b.markPending(isPending)
		for ordinal, pending := range isPending {
			if pending {
				add(b, b.firstID+uint64(ordinal))
			}
		}
	}
	// Jobs move only from the backlog to the loader, so this comes second.
	if hasUntracked(batches) {
		for info := range r.pool.Snapshot() {
			if info.Status == loader.Pending {
				add(jobOf(info.Job).batch, info.Job.ID())
			}
		}
	}
	return Census{First: history.Merge(first), Retried: rootsOf(batches, history.Merge(again))}
}

func hasUntracked(batches []*Batch) bool {
	return slices.ContainsFunc(batches, func(b *Batch) bool { return !b.tracked() })
}

// openBatches lists those that have pending jobs, and some of the ids.
func (r *Runner) openBatches(ids history.Span) (batches []*Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for b := range r.open.all() {
		if b.state == enqueued && b.accepted > 0 && b.firstID <= ids.Last && b.firstID+uint64(b.accepted) > ids.First {
			batches = append(batches, b)
		}
	}
	return batches
}

// markPending marks, by ordinal, a tracked batch's pending jobs, or the backlog of another.
func (b *Batch) markPending(isPending []bool) {
	if b.tracked() {
		for from := 0; from < b.accepted; from += checkedJobs {
			b.markTracked(from, isPending[from:min(from+checkedJobs, b.accepted)])
		}
		return
	}
	b.runner.mu.Lock()
	left := b.rest()
	b.runner.mu.Unlock()
	for id := range left.ids() {
		isPending[id-b.firstID] = true
	}
}

// markTracked marks the pending jobs of a tracked batch from an ordinal on. It returns those that it has looked at.
func (b *Batch) markTracked(from int, isPending []bool) []*job {
	b.runner.mu.Lock()
	defer b.runner.mu.Unlock()
	if b.result.Pending == 0 { // so its jobs are gone
		return nil
	}
	jobs := slices.Clone(b.jobs[from : from+len(isPending)])
	for i, j := range jobs {
		isPending[i] = j != nil && j.state < recording
	}
	return jobs
}

// pendingTracked yields the pending jobs of a tracked batch among some ids. It holds no lock while it yields.
func (b *Batch) pendingTracked(ids history.Span) iter.Seq[*job] {
	return func(yield func(*job) bool) {
		own, _ := ids.Overlap(history.Span{First: b.firstID, Last: b.firstID + uint64(b.accepted) - 1})
		for id := own.First; id <= own.Last; id += checkedJobs {
			isPending := make([]bool, min(checkedJobs, own.Last+1-id))
			for i, j := range b.markTracked(int(id-b.firstID), isPending) {
				if isPending[i] && !yield(j) {
					return
				}
			}
		}
	}
}

// rootsOf returns the first ids of the retries that are among some merged spans.
func rootsOf(batches []*Batch, spans []history.Span) (roots []uint64) {
	for _, b := range batches {
		if b.flags&isRetry == 0 {
			continue
		}
		for _, retried := range b.retried {
			id := b.firstID + uint64(retried.ordinal)
			i, _ := slices.BinarySearchFunc(spans, id, func(s history.Span, id uint64) int {
				return cmp.Compare(s.Last, id)
			})
			if i < len(spans) && spans[i].Has(id) {
				roots = append(roots, retried.root)
			}
		}
	}
	return slices.Compact(roots)
}

// LatestRetry returns the id under which a job was last queued again, or 0 once that INSERT's jobs have all ended.
func (r *Runner) LatestRetry(root uint64) (id uint64) {
	for _, b := range r.openBatches(history.Span{First: root, Last: history.AllJobs().Last}) {
		if b.flags&isRetry == 0 {
			continue
		}
		if i := slices.IndexFunc(b.retried, func(s retriedShare) bool { return s.root == root }); i >= 0 {
			id = max(id, b.firstID+uint64(b.retried[i].ordinal))
		}
	}
	return id
}

func (r *Runner) newListing(ids history.Span, yield func(*PendingJob) bool) *listing {
	isOutranked := busiestPriority(r.engine.sortedTables()) < r.pool.Priority()
	return &listing{runner: r, setup: r.setup.Load(), ids: ids, isOutranked: isOutranked, yield: yield}
}

// PendingJobs is [Engine.PendingJobs] for some of the runner's jobs. It misses one
// that leaves the backlog meanwhile, which spares it a second pass.
func (r *Runner) PendingJobs(ids history.Span) iter.Seq[*PendingJob] {
	return func(yield func(*PendingJob) bool) { r.newListing(ids, yield).runOnce() }
}

func (l *listing) runOnce() {
	batches := l.runner.openBatches(l.ids)
	isInWindow := func(j *job) bool { return !j.batch.tracked() && l.ids.Has(j.ID()) }
	if hasUntracked(batches) && !l.listLoaded(isInWindow) {
		return
	}
	for _, b := range batches {
		if !b.tracked() {
			if !l.listRows(b, map[*Batch]uint64{}) {
				return
			}
			continue
		}
		for j := range b.pendingTracked(l.ids) {
			if !l.listJob(j) {
				return
			}
		}
	}
}

func (l *listing) listJob(j *job) bool {
	isBlocked := j.Info().DependenciesLeft > 0
	l.runner.mu.Lock()
	if j.state < recording {
		l.addLoaded(j, isBlocked)
	}
	l.runner.mu.Unlock()
	return l.flush()
}

// RunningJobs yields the attempts that are under way, oldest job first.
func (r *Runner) RunningJobs() iter.Seq[*PendingJob] {
	return func(yield func(*PendingJob) bool) {
		var jobs []*job
		for _, owner := range r.engine.dispatcher.Owners() {
			if j, isJob := owner.(*job); isJob && j.batch.runner == r {
				jobs = append(jobs, j)
			}
		}
		slices.SortFunc(jobs, func(a, b *job) int { return cmp.Compare(a.ID(), b.ID()) })
		l := listing{runner: r, setup: r.setup.Load(), yield: func(found *PendingJob) bool {
			return found.Started.IsZero() || yield(found)
		}}
		for _, j := range slices.Compact(jobs) {
			if !l.listJob(j) {
				return
			}
		}
	}
}

// Jobs is [Engine.Jobs] for the runner's own.
func (r *Runner) Jobs() iter.Seq[*JobInfo] {
	return func(yield func(*JobInfo) bool) { r.yieldJobs(&JobInfo{Table: r.Name()}, yield) }
}

// JobDetail is all of a pending job, with its secrets masked.
type JobDetail struct {
	// Parts is empty if the job has just ended.
	Parts        []PendingJob
	Row          Row
	Root         uint64
	Dependencies []uint64
}

// Detail describes the job.
func (j Job) Detail() (detail JobDetail) {
	l := j.Runner.newListing(history.Span{First: j.ID, Last: j.ID}, func(part *PendingJob) bool {
		detail.Parts = append(detail.Parts, *part)
		return true
	})
	l.runOnce()
	if detail.Parts == nil { // It may have left the backlog just then.
		l.runOnce()
	}
	detail.Row, detail.Root = l.row, cmp.Or(l.row.retryOf, j.ID)
	row := &detail.Row
	row.Query, row.Cleanup = secrets.Mask(row.Query), secrets.Mask(row.Cleanup)
	for i, setting := range row.Settings {
		row.Settings[i].Value = secrets.MaskSetting(setting.Name, setting.Value)
	}
	if j.batch.tracked() {
		if found := j.pending(false); found != nil {
			detail.Dependencies = found.Info().Dependencies
		}
	}
	return detail
}
