package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/loader"
)

// slabSize is how many jobs share an allocation. A listed job keeps its whole
// slab alive, so it is modest.
const slabSize = 64

// links is what only some batches have.
type links struct {
	// jobs are those of a tracked batch, one with names or dependencies, by
	// ordinal. Those that ended before a restart are nil.
	jobs []*job
	// wired says that the dependencies are given by id, and names only label them.
	// It also returns the servers of those that have ended.
	wired func(j *job) (needs []*job, servers []string)
	// earlier has, until the batch is linked, the names that unique_names has found to be pending or OK.
	earlier map[string]earlierJob
	// pinned are the durable batches that a restart would need to settle this one's dependencies.
	pinned map[*Batch]struct{}
	// retried has the shares of earlier jobs that the rows run again.
	retried []retriedShare
	// resumed has the progress, by ordinal, of jobs that had started before a restart.
	resumed map[int][]part
	// unsynced is [store.Batch.Unsynced].
	unsynced bool
}

type retriedShare struct {
	shareKey
	ordinal int32
}

func (b *Batch) tracked() bool { return b.flags&(hasName|hasDependsOn) != 0 }

// index reads the rows once, if the batch needs more than their order.
func (b *Batch) index(ctx context.Context) error {
	if b.flags&(hasName|hasDependsOn|isTimed|isRetry) == 0 {
		b.timetable = nil
		return nil
	}
	if b.links == nil {
		b.links = new(links)
	}
	var cost int64
	if b.tracked() {
		cost += trackedCost
	}
	if b.tracked() && b.flags&isTimed != 0 {
		cost += workCost
	}
	if b.flags&isTimed != 0 {
		cost += slotCost
	}
	if b.flags&isRetry != 0 {
		cost += retriedCost
	}
	if err := b.charge(cost * int64(b.count)); err != nil {
		return err
	}
	return b.scan(ctx)
}

func (b *Batch) scan(ctx context.Context) error {
	var (
		slots []slot
		slab  []job
	)
	if b.flags&isTimed != 0 {
		slots = make([]slot, 0, b.accepted)
	}
	if b.tracked() {
		b.jobs = make([]*job, b.count)
	}
	err := b.eachRow(ctx, func(ordinal int, where span, row *Row) error {
		b.noteRetried(ordinal, row)
		if slots != nil && ordinal < b.accepted {
			slots = append(slots, newSlot(ordinal, where, b.timeOf(row)))
		}
		if !b.tracked() || b.place.skipped.Has(ordinal) {
			return nil
		}
		if len(slab) == 0 {
			slab = make([]job, min(slabSize, b.count-ordinal))
		}
		b.jobs[ordinal], slab = &slab[0], slab[1:]
		return b.track(ordinal, where, row)
	})
	if err == nil {
		b.arrange(slots)
	}
	return err
}

// eachRow reads the rows in order. It reuses the one that it hands to visit.
func (b *Batch) eachRow(ctx context.Context, visit func(ordinal int, where span, row *Row) error) error {
	var at cursor
	var row Row
	for ordinal := range b.count {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		encoded, where, err := b.rows.next(&at)
		if err != nil {
			return err
		}
		row.decode(encoded)
		if err := visit(ordinal, where, &row); err != nil {
			return err
		}
	}
	return nil
}

func (b *Batch) noteRetried(ordinal int, row *Row) {
	if row.retryOf != 0 && len(row.shares) == 0 {
		b.retried = append(b.retried, retriedShare{shareKey{root: row.retryOf}, int32(ordinal)})
	}
	for _, owed := range row.shares {
		b.retried = append(b.retried, retriedShare{shareKey{row.retryOf, owed.slot}, int32(ordinal)})
	}
}

func (b *Batch) track(ordinal int, where span, row *Row) error {
	j := b.jobs[ordinal]
	j.isTracked, j.where = true, where
	j.init(b, ordinal, strings.Clone(row.Name))
	if parts := b.resumedParts(ordinal); parts != nil {
		j.work = &work{parts: parts}
	}
	j.Hold()
	return b.charge(int64(len(row.Name) + edgeCost*len(row.DependsOn)))
}

// trackedJobs lists the jobs of those batches that are tracked.
func trackedJobs(batches []*Batch) (jobs []*loader.Job) {
	for _, b := range batches {
		if !b.tracked() {
			continue
		}
		jobs = slices.Grow(jobs, len(b.jobs))
		for _, j := range b.jobs {
			if j != nil {
				jobs = append(jobs, &j.Job)
			}
		}
	}
	return jobs
}

// link finds the dependencies of the jobs that are submitted together, and checks the graph.
func (r *Runner) link(ctx context.Context, batches []*Batch) error {
	jobs := trackedJobs(batches)
	if len(jobs) == 0 {
		return nil
	}
	var together nameIndex
	together.reserve(len(jobs))
	for _, listed := range jobs {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if j := jobOf(listed); j.name() != "" && j.batch.wired == nil && together.put(j) != nil {
			return cherr.Errorf(cherr.BadArguments, "The job name '%s' is used more than once", j.name())
		}
	}
	for _, b := range batches {
		if err := r.linkBatch(ctx, b, &together); err != nil {
			return err
		}
	}
	err := r.engine.loader.Check(jobs...)
	if cycle, ok := errors.AsType[*loader.Error](err); ok {
		return cherr.Errorf(cherr.Code(cycle.Code), "%s", cycle.Message())
	}
	return err
}

func (r *Runner) linkBatch(ctx context.Context, b *Batch, together *nameIndex) error {
	if !b.tracked() || b.wired == nil && b.flags&hasDependsOn == 0 {
		return nil
	}
	var needs []*job
	return b.eachRow(ctx, func(ordinal int, _ span, row *Row) error {
		j := b.jobs[ordinal]
		if j == nil {
			return nil
		}
		if b.wired != nil {
			wired, servers := b.wired(j)
			r.linkJob(j, wired, servers)
			return nil
		}
		var servers []string
		needs = needs[:0]
		for _, name := range row.DependsOn {
			needed, err := r.findNeeded(j, name, together)
			if err != nil {
				return err
			}
			if needed.job != nil {
				needs = append(needs, needed.job)
			}
			servers = append(servers, needed.servers...)
		}
		r.linkJob(j, needs, servers)
		return nil
	})
}

// findNeeded looks up a name that j depends on.
func (r *Runner) findNeeded(j *job, name string, together *nameIndex) (earlierJob, error) {
	if needed := together.find(name); needed != nil {
		return earlierJob{job: needed}, nil
	}
	if needed, found := j.batch.earlier[name]; found {
		return needed, nil
	}
	r.mu.Lock()
	needed, found := r.listedAs(name)
	r.mu.Unlock()
	if !found {
		return needed, cherr.Errorf(cherr.BadArguments,
			"Job '%s' depends on '%s', which is neither inserted with it nor listed among the jobs of %s",
			j.JobName(), name, r.Name().SQL())
	}
	return needed, nil
}

func (r *Runner) linkJob(j *job, needs []*job, servers []string) {
	j.hasNeeds = len(needs) > 0
	r.bind(j, needs, servers)
	for _, needed := range needs {
		j.DependOn(&needed.Job)
		if r.queue != nil && needed.batch != j.batch && needed.batch != nil {
			j.batch.pin(needed.batch)
		}
	}
}

// earlierJob is what a name stands for: a job that is listed, or else work that is done, and where it ran.
type earlierJob struct {
	job     *job
	servers []string
}

// listedAs needs mu.
func (r *Runner) listedAs(name string) (_ earlierJob, found bool) {
	j := r.named.find(name)
	if j == nil || !j.excused {
		return earlierJob{job: j}, j != nil
	}
	if g := j.ownGroup(); g != nil {
		return earlierJob{servers: slices.Clone(g.servers)}, true
	}
	return earlierJob{}, true
}

// pin keeps another batch on disk, unless it has left, until this one's jobs have ended.
func (b *Batch) pin(other *Batch) {
	b.runner.mu.Lock()
	defer b.runner.mu.Unlock()
	if _, known := b.pinned[other]; known || other.keepers == 0 {
		return
	}
	if b.pinned == nil {
		b.pinned = map[*Batch]struct{}{}
	}
	b.pinned[other] = struct{}{}
	other.keepers++
}

// unpin needs the runner's mu.
func (b *Batch) unpin() {
	if b.links == nil {
		return
	}
	for other := range b.pinned {
		other.release()
	}
	b.pinned = nil
}

// listNames lets later jobs depend on the batch's, with mu held. A name stands
// for the newest job that has it.
func (r *Runner) listNames(b *Batch) {
	if b.flags&hasName == 0 {
		return
	}
	r.named.reserve(len(b.jobs))
	for _, j := range b.jobs {
		if j != nil && j.name() != "" {
			r.named.put(j)
		}
	}
}

// schedule hands the tracked jobs to the loader, which may not start them yet, a few at a time so
// that other runners go on meanwhile.
func (r *Runner) schedule(batches []*Batch) {
	for some := range slices.Chunk(trackedJobs(batches), 1024) {
		_ = r.engine.loader.Schedule(some...) // link has checked them, and the pool outlives every submission
	}
}

// releaseWithNeeds takes a job, and all that it depends on, out of the backlog, with mu held.
func (r *Runner) releaseWithNeeds(j *job) {
	seen := map[*loader.Job]bool{&j.Job: true}
	for rest := []*job{j}; len(rest) > 0; {
		j, rest = rest[len(rest)-1], rest[:len(rest)-1]
		r.ceiling.hurry(j)
		if j.state == queued && j.batch.flags&hasRunAt != 0 && j.work != nil && j.due.After(time.Now()) {
			j.due = time.Now()
			r.engine.loader.Release(&j.Job)
		}
		if !j.isTracked {
			continue
		}
		if j.state == inBacklog {
			j.equip()
			j.due = time.Time{} // so that its lag counts from when it is ready
			j.moveTo(queued)
			r.engine.loader.Release(&j.Job)
		}
		for _, needed := range j.AppendDependencies(nil) {
			if !seen[needed] && needed.Status() == loader.Pending {
				seen[needed], rest = true, append(rest, jobOf(needed))
			}
		}
	}
}
