package engine

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clickrunner/clickrunner/engine/compare/cause"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/loader"
)

// How many finished jobs of a runner stay listed. Named ones stay longer, since
// later statements may depend on them.
const (
	keptJobs      = 1000
	keptNamedJobs = 10_000
	// unlistStep is how many are unlisted at a time.
	unlistStep = 64
)

// Runner is a live runner table. It is safe for concurrent use.
//
// Locks are taken in this order: the engine's ddl, requeuing, admission, mu, the
// dispatcher's, staffing, the loader's. The engine's mu, and the locks of the
// store and of history, come last: nothing else is taken while they are locked.
type Runner struct {
	engine     *Engine
	id         uint64
	pool       *loader.Pool
	queue      queue // nil in an engine that keeps no history, unless durable
	setup      atomic.Pointer[setup]
	abort      stopper
	turn       atomic.Uint64 // of comparisons
	advisor    cause.Advisor
	cluster    atomic.Pointer[cluster.Cluster] // the last one seen
	unresolved unresolvedTracker
	replaced   replacedPartitions
	gateCount  atomic.Int32 // the length of gates
	retries    atomic.Int64 // attempts that led to another
	// gone is closed when the runner has closed and its last job has ended.
	gone chan struct{}

	// admission is held for reading throughout a submission. Holding it for
	// writing therefore sees only whole ones.
	admission sync.RWMutex
	ending    atomic.Pointer[ending]
	requeuing sync.Mutex

	// stalled counts the workers that wait for a frozen server.
	staffing sync.Mutex
	stalled  int

	// mu guards the rest, and what changes in the runner's batches. A job's end
	// takes it, so it must be unlocked before any call that can end a job.
	mu       sync.Mutex
	tally    Tally
	reserved int64 // room set aside for submissions under way
	sequence uint64
	open     batchList // those with pending jobs
	byID     batchIndex
	// openRetries are the open batches that run earlier jobs again.
	openRetries map[*Batch]struct{}
	// justEnded gathers the jobs that end while a retry plan reads history, and is otherwise nil.
	justEnded map[uint64]*job
	backlog   backlog
	ceiling   ceiling
	gates     map[destination]*gate
	timer     *time.Timer
	alarm     time.Time // when timer fires; zero if it is not set
	stoppedAt time.Time // zero while started
	// stop is nil unless a person or max_consecutive_failures has stopped it.
	stop *store.Stop
	// failures counts the jobs that have failed since one ended OK, and lastFailure is the error of the last.
	failures    int
	lastFailure *jobError
	answers     map[*chconn.Pool]*throttleAnswer
	// throttledFor is how long throttle_query has held jobs back, counted up to throttledUntil.
	throttledFor   time.Duration
	throttledUntil time.Time
	// skipped counts the rows that unique_names has left out.
	skipped     int64
	speedometer speedometer
	waiters     []*waiter
	named       nameIndex
	finished    [2][]*loader.Job // without and with a name, oldest first
}

// setup is what ALTER and RENAME replace.
type setup struct {
	runnerdef.Options
	definition *runnerdef.Definition
	// jobName is the name of the jobs that have none.
	jobName string
}

func newSetup(definition *runnerdef.Definition, options runnerdef.Options) *setup {
	return &setup{Options: options, definition: definition, jobName: "query " + definition.Name.String()}
}

func (e *Engine) newRunner(id uint64, definition *runnerdef.Definition, options runnerdef.Options) *Runner {
	r := &Runner{
		engine: e, id: id, gone: make(chan struct{}), gates: map[destination]*gate{},
		pool: e.loader.AddPool(definition.Name.String(), options.Priority, options.Threads),
	}
	r.setup.Store(newSetup(definition, options))
	r.lastCluster()
	if options.Durable || e.state != nil {
		r.queue = e.store.Queue(id)
	} else if e.journal != nil {
		r.queue = e.journal.Queue(id, r.stored)
	}
	return r
}

func (r *Runner) stored() store.Table {
	table := store.Table{Name: r.Name(), ID: r.id}
	table.Encode(r.Definition())
	return table
}

// Name is the table's name now.
func (r *Runner) Name() runnerdef.Name { return r.Definition().Name }

// Definition is the table's definition now. It must not be changed.
func (r *Runner) Definition() *runnerdef.Definition { return r.setup.Load().definition }

// Options are the table's settings now.
func (r *Runner) Options() runnerdef.Options { return r.setup.Load().Options }

// ID identifies the table in history, through renames.
func (r *Runner) ID() uint64 { return r.id }

// Closed reports whether the table has been dropped, detached or shut down.
func (r *Runner) Closed() bool { return r.ending.Load() != nil }

func (r *Runner) redefine(definition *runnerdef.Definition, options runnerdef.Options) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.setup.Swap(newSetup(definition, options))
	if options.Speed != old.Speed {
		r.backlog.changeSpeed(options.Speed, r.clock())
	}
	if options.MaxQueriesPerSecond != old.MaxQueriesPerSecond {
		r.ceiling.next, r.ceiling.taker = time.Now(), 0
	}
	if options.ThrottleQuery != old.ThrottleQuery {
		for to := range r.gates {
			r.openGate(to)
		}
	}
	r.pool.Rename(definition.Name.String())
	r.adjustWorkers(0)
	r.advance()
}

// adjustWorkers gives the pool a worker more for each that a frozen server holds,
// unless the runner has one thread and so keeps its jobs in order.
func (r *Runner) adjustWorkers(stalled int) {
	r.staffing.Lock()
	defer r.staffing.Unlock()
	r.stalled += stalled
	threads := r.setup.Load().Threads
	if threads > 1 {
		threads += r.stalled
	}
	r.pool.SetLimit(threads)
}

// remember lists a finished job among the recent ones, with mu held.
func (r *Runner) remember(j *job) {
	recent, kept := &r.finished[0], keptJobs
	if j.name() != "" {
		recent, kept = &r.finished[1], keptNamedJobs
	}
	*recent = append(*recent, &j.Job)
	if len(*recent) < kept+unlistStep {
		return
	}
	oldest := (*recent)[:unlistStep]
	r.engine.loader.Remove(oldest...)
	for _, listed := range oldest {
		if old := jobOf(listed); old.name() != "" {
			r.named.remove(old)
		}
	}
	*recent = slices.Delete(*recent, 0, unlistStep)
}
