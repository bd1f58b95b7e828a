package engine

import (
	"iter"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine/dispatch"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/secrets"
	"github.com/clickrunner/clickrunner/loader"
)

// WaitReason is what keeps a job from running on a server.
type WaitReason string

// The reasons. A job that is running has none.
const (
	ForThread     WaitReason = "thread"
	ForDependency WaitReason = "dependency" // or for the earlier servers of its rollout
	ForTime       WaitReason = "time"       // its event time, run_at, or turn under max_queries_per_second
	ForRetry      WaitReason = "retry"
	ForStart      WaitReason = "stopped"
	ForPriority   WaitReason = "priority"
	ForThrottle   WaitReason = "throttled" // or for an overloaded server
	ForServer     WaitReason = "unreachable"
)

// PendingJob is a job's unfinished work on one server: a row of system.query_runner_jobs.
type PendingJob struct {
	ID         uint64
	Runner     runnerdef.Name
	Name, User string
	// Query and LastError have their secrets masked, as User may see them.
	Query, LastError string
	// Shard and Replica are zero while they are yet to be picked.
	Shard   int
	Replica string
	QueryID string
	// Attempt is the one that is running, or is next.
	Attempt int
	// WaitReason is empty while it runs.
	WaitReason              WaitReason
	Scheduled, Due, Started time.Time
	chconn.Headway
}

// A listing reads about so many rows, or so much text, each time that it holds the runner's lock.
const (
	listedRows  = 256
	listedBytes = 1 << 20
)

// PendingJobs yields the jobs of the tables that are visible, those that are furthest along first. It reads
// no more than it is asked for, reuses the PendingJob, and holds no lock while it yields.
func (e *Engine) PendingJobs(visible func(runnerdef.Name) bool) iter.Seq[*PendingJob] {
	return func(yield func(*PendingJob) bool) {
		tables := e.sortedTables()
		busiest := busiestPriority(tables)
		for _, t := range tables {
			r := t.runner.Load()
			if r == nil || visible != nil && !visible(t.Name) {
				continue
			}
			l := listing{
				runner: r, setup: r.setup.Load(), ids: history.AllJobs(),
				isOutranked: busiest < r.pool.Priority(), yield: yield,
			}
			if !l.run() {
				return
			}
		}
	}
}

// busiestPriority returns the most urgent priority that has a job running or ready to.
func busiestPriority(tables []*table) int64 {
	busiest := int64(1<<63 - 1)
	for _, t := range tables {
		if r := t.runner.Load(); r != nil && r.pool.Priority() < busiest {
			if stats := r.pool.Stats(); stats.Workers > 0 || stats.Ready > 0 && !stats.Paused {
				busiest = r.pool.Priority()
			}
		}
	}
	return busiest
}

// listing is one pass over a runner's jobs. The methods whose names start with add need the runner's mu.
type listing struct {
	runner      *Runner
	setup       *setup
	ids         history.Span // of the backlog's rows that are wanted
	isOutranked bool
	yield       func(*PendingJob) bool

	// found are yet to be yielded, and size is the length of their rows.
	found []PendingJob
	size  int
	// These are reused for each job.
	row   Row
	parts []part
}

// run lists each job once, though jobs move from the backlog to the loader meanwhile.
func (l *listing) run() bool {
	r := l.runner
	r.mu.Lock()
	began, batches := r.backlog.round, slices.Concat(r.backlog.inOrder, r.backlog.timed)
	r.mu.Unlock()
	if !l.listLoaded(func(j *job) bool { return j.loadedIn() <= began }) {
		return false
	}
	// fed has the round in which each batch was read, if any of its jobs may have left it before.
	fed := map[*Batch]uint64{}
	for _, b := range batches {
		if !b.tracked() && !l.listRows(b, fed) {
			return false
		}
	}
	return len(fed) == 0 || l.listLoaded(func(j *job) bool {
		return j.loadedIn() > began && j.loadedIn() <= fed[j.batch]
	})
}

func (l *listing) listLoaded(isWanted func(*job) bool) bool {
	r := l.runner
	for info := range r.pool.Snapshot() {
		if info.Status != loader.Pending {
			continue
		}
		r.mu.Lock()
		if j := jobOf(info.Job); j.state < recording && isWanted(j) {
			l.addLoaded(j, info.DependenciesLeft > 0)
		}
		r.mu.Unlock()
		if !l.flush() {
			return false
		}
	}
	return true
}

func (l *listing) listRows(b *Batch, fed map[*Batch]uint64) bool {
	r := l.runner
	r.mu.Lock()
	at := b.place
	if at.next > 0 || at.skipped != nil {
		fed[b] = r.backlog.round
	}
	for {
		l.addRows(b, &at)
		isOver := at.next >= b.accepted
		r.mu.Unlock()
		if !l.flush() {
			return false
		}
		if isOver {
			return true
		}
		r.mu.Lock()
	}
}

func (l *listing) flush() bool {
	for i := range l.found {
		l.found[i].Query = secrets.Mask(l.found[i].Query)
		if !l.yield(&l.found[i]) {
			return false
		}
	}
	l.found, l.size = l.found[:0], 0
	return true
}

func (l *listing) addRows(b *Batch, at *place) {
	if b.result.Pending == 0 { // so its rows may be gone
		at.next = b.accepted
	}
	found := new(untrackedJob).of(b)
	for at.next < b.accepted && len(l.found) < listedRows && l.size < listedBytes {
		ordinal, isWaiting := b.step(at, found)
		if id := b.firstID + uint64(ordinal); id > l.ids.Last && b.timetable == nil {
			at.next = b.accepted
			return
		} else if !isWaiting || !l.ids.Has(id) {
			l.size += listedBytes / checkedJobs // passing over rows takes time too
			continue
		}
		encoded, _ := found.encodedRow() // a row that cannot be read is listed without its text
		whole := l.describe(b, ordinal, encoded)
		whole.Due = b.dueOf(&l.row)
		l.addWaiting(whole, nil, l.partsOf(b.resumedParts(ordinal), encoded))
	}
}

// describe returns what all of a job's servers have in common.
func (l *listing) describe(b *Batch, ordinal int, encoded string) PendingJob {
	l.row.decode(encoded)
	l.size += len(encoded)
	return PendingJob{
		ID: b.firstID + uint64(ordinal), Runner: l.setup.definition.Name, Name: l.row.Name, User: b.sender.user,
		Query: l.row.Query, Scheduled: b.submitted,
	}
}

// partsOf returns the parts that the job just described has, or else would get.
func (l *listing) partsOf(planned []part, encoded string) []part {
	switch {
	case planned != nil:
		return planned
	case l.setup.Shard == runnerdef.RandomShard && l.row.Shard == 0 && len(l.row.shares) == 0:
		l.parts = append(l.parts[:0], part{})
	default:
		l.parts = l.runner.plan(l.parts[:0], encoded)
	}
	return l.parts
}

func (l *listing) addLoaded(j *job, isBlocked bool) {
	encoded, _ := j.encodedRow() // as in addRows
	whole := l.describe(j.batch, j.ordinal(), encoded)
	if j.state == running {
		l.addRunning(whole, j)
		return
	}
	due, parts := j.batch.submitted, []part(nil)
	if j.work != nil {
		due, parts = j.due, j.parts
	}
	switch {
	case j.state == inBacklog:
		whole.Due = j.batch.dueOf(&l.row)
	case j.state == awaitingTurn:
		whole.Due = latest(due, l.runner.ceiling.next)
	case j.urgent:
		whole.Due = latest(due, whole.Scheduled)
	default:
		whole.Due = latest(latest(due, whole.Scheduled), l.row.RunAt)
	}
	if isBlocked {
		whole.WaitReason = ForDependency
	}
	l.addWaiting(whole, j, l.partsOf(parts, encoded))
}

// addWaiting adds the parts that have no outcome and no attempt under way. j is nil for a row in the backlog.
func (l *listing) addWaiting(whole PendingJob, j *job, parts []part) {
	// isReached says that the rollout has come to the part. A busy part has not ended OK yet.
	isReached := true
	for i := range parts {
		p := &parts[i]
		if !p.busy && p.status == 0 {
			l.found = append(l.found, l.waiting(whole, j, p, isReached))
		}
		holdsRest := l.setup.Rollout == runnerdef.Serial || l.setup.Rollout == runnerdef.Canary && i == 0
		isReached = isReached && (!holdsRest || !p.busy && p.status == history.OK)
	}
}

func (l *listing) waiting(found PendingJob, j *job, p *part, isReached bool) PendingJob {
	r := l.runner
	to := p.destinationOf(l.setup, found.User, r.serverNear(j, p))
	found.Shard, found.Replica, found.Attempt = int(p.shard), to.near, int(p.attempts)+1
	if p.isForReplica() || to.shard == 0 && to.server != "" {
		found.Replica = to.server
	}
	g, isRetry := r.gates[to], false
	if again := p.trouble; again != nil {
		found.LastError, isRetry = again.lastError, again.notBefore.After(time.Now())
		if isRetry {
			found.Due = again.notBefore
		}
		if again.gate != nil {
			g = again.gate
		}
	}
	switch {
	case r.stopped():
		found.WaitReason = ForStart
	case found.WaitReason != "":
	case isRetry:
		found.WaitReason = ForRetry
	case found.Due.After(time.Now()):
		found.WaitReason = ForTime
	case !isReached && !p.hasBegun():
		found.WaitReason = ForDependency
	case g != nil && !g.isDeserted():
		found.WaitReason, found.LastError = g.explain()
	case j != nil && j.state == awaitingTurn:
		found.WaitReason = ForTime
	case l.isOutranked:
		found.WaitReason = ForPriority
	default:
		found.WaitReason = ForThread
	}
	return found
}

// explain leaves out the text of an overload's error, which was another job's.
func (g *gate) explain() (WaitReason, string) {
	switch g.kind {
	case away:
		return ForServer, g.cause.Error()
	case overloaded:
		return ForThrottle, "the server is overloaded (" + codeOf(g.cause).String() + ")"
	}
	return ForThrottle, g.cause.Error()
}

// addRunning takes what it can from the job's lanes, since its attempts change their parts without a lock.
func (l *listing) addRunning(whole PendingJob, j *job) {
	activities := l.runner.engine.dispatcher.Activities(j)
	whole.Due = j.due
	if !j.isFannedOut {
		l.found = append(l.found, l.running(whole, activities))
		return
	}
	for i := range j.parts {
		if p := &j.parts[i]; p.busy {
			found := whole
			found.Shard = int(p.shard)
			if p.isForReplica() {
				found.Replica = p.server
			}
			own := slices.DeleteFunc(slices.Clone(activities), func(a dispatch.Activity) bool {
				return history.Slot(a.Slot) != p.slot
			})
			l.found = append(l.found, l.running(found, own))
		}
	}
	l.addWaiting(whole, j, j.parts)
}

// running takes the lanes of one part, of which there is none for a moment at either end of an attempt.
func (l *listing) running(found PendingJob, lanes []dispatch.Activity) PendingJob {
	if len(lanes) == 0 {
		return found
	}
	a := lanes[0]
	found.Shard, found.Attempt, found.Started, found.LastError = a.Shard, a.Number, a.Started, a.LastError
	if a.Address != "" {
		found.Replica, found.Headway = a.Address, a.Headway
		found.QueryID = string(
			appendQueryID(nil, l.runner.engine.instance, found.ID, a.Shard, a.Number, history.Slot(a.Slot), a.Node))
	}
	return found
}
