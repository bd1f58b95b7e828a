package engine

import (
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
	// wanted has, by ordinal, the names to look up until the batch is linked.
	wanted [][]string
	// earlier has, until then, the names that unique_names has found to be pending or OK.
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

// node is a tracked job's place in the graph.
type node struct {
	name string
	// needs is dropped when the job ends, or a chain would keep itself alive.
	needs []*job
	// group is guarded by the runner's mu.
	group *group
	// excused says that it has been resolved as OK, so that new jobs need not depend on it. The runner's mu guards it.
	excused bool
}

func (b *Batch) tracked() bool { return b.flags&(hasName|hasDependsOn) != 0 }

// index reads the rows once, if the batch needs more than their order.
func (b *Batch) index() error {
	if b.flags&(hasName|hasDependsOn|isTimed|isRetry) == 0 {
		b.timetable = nil
		return nil
	}
	if b.links == nil {
		b.links = new(links)
	}
	var cost int64
	if b.tracked() {
		cost += jobCost + nodeCost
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
	return b.scan()
}

func (b *Batch) scan() error {
	var (
		at    cursor
		row   Row
		slots []slot
		slab  []trackedJob
	)
	if b.flags&hasDependsOn != 0 && b.wired == nil {
		b.wanted = make([][]string, b.count)
	}
	if b.flags&isTimed != 0 {
		slots = make([]slot, 0, b.accepted)
	}
	if b.tracked() {
		b.jobs = make([]*job, b.count)
	}
	for ordinal := range b.count {
		encoded, where, err := b.rows.next(&at)
		if err != nil {
			return err
		}
		row.decode(encoded)
		b.noteRetried(ordinal, &row)
		if slots != nil && ordinal < b.accepted {
			slots = append(slots, newSlot(ordinal, where, b.timeOf(&row)))
		}
		if !b.tracked() || b.place.skipped.Has(ordinal) {
			continue
		}
		if len(slab) == 0 {
			slab = make([]trackedJob, min(slabSize, b.count-ordinal))
		}
		if err := b.track(&slab[0], ordinal, where, &row); err != nil {
			return err
		}
		slab = slab[1:]
	}
	b.arrange(slots)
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

// trackedJob is a job and its node in one allocation.
type trackedJob struct {
	job  job
	node node
}

func (b *Batch) track(room *trackedJob, ordinal int, where span, row *Row) error {
	room.node = node{name: strings.Clone(row.Name)}
	cost := len(row.Name)
	for _, name := range row.DependsOn {
		if b.wanted != nil {
			b.wanted[ordinal] = append(b.wanted[ordinal], strings.Clone(name))
		}
		cost += edgeCost + len(name)
	}
	j := &room.job
	j.node, j.where = &room.node, where
	j.init(b, ordinal)
	j.Hold()
	b.jobs[ordinal] = j
	return b.charge(int64(cost))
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
func (r *Runner) link(batches []*Batch) error {
	jobs := trackedJobs(batches)
	if len(jobs) == 0 {
		return nil
	}
	together := make(map[string]*job, len(jobs))
	for _, listed := range jobs {
		j := jobOf(listed)
		if j.name() == "" || j.batch.wired != nil {
			continue
		}
		if together[j.name()] != nil {
			return cherr.Errorf(cherr.BadArguments, "The job name '%s' is used more than once", j.name())
		}
		together[j.name()] = j
	}
	for _, listed := range jobs {
		if err := r.linkJob(jobOf(listed), together); err != nil {
			return err
		}
	}
	err := r.engine.loader.Check(jobs...)
	if cycle, ok := errors.AsType[*loader.Error](err); ok {
		return cherr.Errorf(cherr.Code(cycle.Code), "%s", cycle.Message())
	}
	return err
}

func (r *Runner) linkJob(j *job, together map[string]*job) error {
	b := j.batch
	var servers []string
	if b.wired != nil {
		j.node.needs, servers = b.wired(j)
	}
	for i := 0; b.wanted != nil && i < len(b.wanted[j.ordinal()]); i++ {
		name := b.wanted[j.ordinal()][i]
		needed, found := earlierJob{job: together[name]}, true
		if needed.job == nil {
			needed, found = b.earlier[name]
		}
		if !found {
			r.mu.Lock()
			needed, found = r.listedAs(name)
			r.mu.Unlock()
		}
		if !found {
			return cherr.Errorf(cherr.BadArguments,
				"Job '%s' depends on '%s', which is neither inserted with it nor listed among the jobs of %s",
				j.JobName(), name, r.Name().SQL())
		}
		if needed.job != nil {
			j.node.needs = append(j.node.needs, needed.job)
		}
		servers = append(servers, needed.servers...)
	}
	r.bind(j, j.node.needs, servers)
	for _, needed := range j.node.needs {
		j.DependOn(&needed.Job)
		if r.queue != nil && needed.batch != j.batch && needed.batch != nil {
			j.batch.pin(needed.batch)
		}
	}
	return nil
}

// earlierJob is what a name stands for: a job that is listed, or else work that is done, and where it ran.
type earlierJob struct {
	job     *job
	servers []string
}

// listedAs needs mu.
func (r *Runner) listedAs(name string) (_ earlierJob, found bool) {
	j := r.named[name]
	if j == nil || !j.node.excused {
		return earlierJob{job: j}, j != nil
	}
	if g := j.node.ownGroup(); g != nil {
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
	if r.named == nil {
		r.named = make(map[string]*job, len(b.jobs))
	}
	for _, j := range b.jobs {
		if j != nil && j.name() != "" {
			r.named[j.name()] = j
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
	seen := map[*job]bool{j: true}
	for rest := []*job{j}; len(rest) > 0; {
		j, rest = rest[len(rest)-1], rest[:len(rest)-1]
		r.ceiling.hurry(j)
		if j.state == queued && j.batch.flags&hasRunAt != 0 && j.due.After(time.Now()) {
			j.due = time.Now()
			r.engine.loader.Release(&j.Job)
		}
		if j.node == nil {
			continue
		}
		if j.state == inBacklog {
			j.moveTo(queued)
			r.engine.loader.Release(&j.Job)
		}
		for _, needed := range j.node.needs {
			if !seen[needed] && needed.Status() == loader.Pending {
				seen[needed], rest = true, append(rest, needed)
			}
		}
	}
}
