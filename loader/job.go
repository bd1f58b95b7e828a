package loader

import (
	"context"
	"sync/atomic"
	"time"
)

// Body is a job's work. It may also implement [Finisher], [Tolerator], [Namer]
// and [WaitHooks].
type Body interface {
	// Run does the work. An error or a panic fails the job, except for
	// [ErrParked], [RetryAt] and [Abandon]. ctx is never cancelled: it tells
	// [Loader.Wait] which job is waiting, and is valid until Run returns.
	Run(ctx context.Context, job *Job) error
}

// Func is a function as a [Body].
type Func func(ctx context.Context, job *Job) error

// Run calls f.
func (f Func) Run(ctx context.Context, job *Job) error { return f(ctx, job) }

// Finisher is a body that wants to know how its job ended.
type Finisher interface {
	// Finished is called once, also for a job that never ran, on the goroutine
	// that ended the job and with no lock held. It may use the loader. Waiters
	// and dependents do not wait for it, but the worker's next job does.
	Finished(job *Job)
}

// Tolerator is a body that may survive a dependency that did not end OK. Any
// other job is cancelled at once.
type Tolerator interface {
	// Tolerates is called with the loader locked. Of the dependency it may ask
	// only ID, Name, Body, Status and Err.
	Tolerates(dependency *Job) bool
}

// Namer is a body that names a job that was given no name, when someone asks.
type Namer interface {
	// JobName may be called with the loader locked.
	JobName() string
}

// IgnoringFailures returns a body that runs however its dependencies end.
func IgnoringFailures(run Func) Body { return ignoring{run} }

type ignoring struct{ Func }

func (ignoring) Tolerates(*Job) bool { return true }

// Status is a job's outcome.
type Status uint8

// A job is Pending until it finishes, also while it executes.
const (
	Pending Status = iota
	OK
	Failed
	Canceled
)

// String returns the status as ClickHouse spells it.
func (s Status) String() string { return [...]string{"PENDING", "OK", "FAILED", "CANCELED"}[s] }

// State is the stage of life that a job is in.
type State uint8

// The states, in the order a job passes through them.
const (
	Unscheduled State = iota
	Blocked           // waits for dependencies
	Held              // waits for its time, or to be released
	Ready             // waits for a worker
	Executing
	Finished
)

// String returns the state's name in lower case.
func (s State) String() string {
	return [...]string{"unscheduled", "blocked", "held", "ready", "executing", "finished"}[s]
}

// Job is a unit of work. Make one with [NewJob], or put one inside its own body
// and call [Job.Init], which saves an allocation. A Job must not be copied.
type Job struct {
	body     Body
	name     string
	id       uint64
	pool     atomic.Pointer[Pool]
	execPool *Pool
	more     *jobExtras

	heapSlot           // key: the place in the queue while Ready, the due time while Held
	ahead, behind *Job // in the ready queue
	older, newer  *Job // in the pool's circular list of listed jobs

	scheduled, enqueued, started, finished int64 // Unix nanoseconds, or zero

	// dependencies are dropped at the end, or the newest job of a chain would keep it all alive.
	dependencies, dependents jobList
	left                     int32 // how many dependencies have not finished

	status   atomic.Uint32
	state    State
	mark     mark
	held     bool // until it is released
	parked   bool // Held, and still owns the place in the queue that key gives
	recalled bool // released while Executing, perhaps just before it parks
}

// jobExtras is what most jobs that are only waiting have no need of.
type jobExtras struct {
	dependencyIDs []uint64 // once it has finished
	done          chan struct{}
	err           *Error // while Executing: a cancellation that came too late for this run
	due           int64
	frontRank     int64
	waiters       int32
}

// NewJob returns an unscheduled job. Names need not be unique.
func NewJob(pool *Pool, name string, body Body, dependencies ...*Job) *Job {
	job := new(Job)
	job.Init(pool, name, body)
	job.DependOn(dependencies...)
	return job
}

// Init prepares a zero Job as [NewJob] does.
func (j *Job) Init(pool *Pool, name string, body Body) {
	j.body, j.name, j.execPool = body, name, pool
	j.pool.Store(pool)
}

// SetID gives a job that is not scheduled yet an id from [Loader.ReserveIDs].
func (j *Job) SetID(id uint64) { j.id = id }

// SetScheduleTime backdates a job that is not scheduled yet but has waited elsewhere since t.
func (j *Job) SetScheduleTime(t time.Time) { j.scheduled = t.UnixNano() }

// ID returns the job's id. Scheduling assigns one unless [Job.SetID] has.
func (j *Job) ID() uint64 { return j.id }

// Name returns the job's name.
func (j *Job) Name() string {
	if namer, ok := j.body.(Namer); ok && j.name == "" {
		return namer.JobName()
	}
	return j.name
}

// GivenName returns the name that the job was made with, which may be empty.
func (j *Job) GivenName() string { return j.name }

// Body returns the job's body.
func (j *Job) Body() Body { return j.body }

// Pool returns the job's pool, promotions included. Jobs that a job creates
// belong here, so that they are as urgent as it has become.
func (j *Job) Pool() *Pool { return j.pool.Load() }

// Status returns the job's outcome so far.
func (j *Job) Status() Status { return Status(j.status.Load()) }

// Err returns an [*Error] if the job failed or was cancelled, and otherwise nil.
func (j *Job) Err() error {
	if j.Status() <= OK {
		return nil
	}
	return j.more.err
}

func (j *Job) extras() *jobExtras {
	if j.more == nil {
		j.more = new(jobExtras)
	}
	return j.more
}
