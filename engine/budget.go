package engine

import (
	"cmp"
	"context"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
)

// What the things that stay in memory count as, in bytes.
const (
	batchCost    = 384
	trackedCost  = 280 // of a job with a name or dependencies, on top of the name
	workCost     = 144 // of such a job, if it also has a time
	screenedCost = 320 // of a row while unique_names looks it up
	edgeCost     = 16
	slotCost     = 24  // in a timetable
	retriedCost  = 24  // for each share of a retried job
	pausedCost   = 768 // of a job between attempts, with its parts
)

const (
	// largeRow is the size from which a row is read only to be run, and only when there is memory for it.
	largeRow = 128 << 10
	// runningCopies is how often a job's text is in memory while it runs: as read, as sent, and for history.
	runningCopies = 4
	// runningPart is the part of the process's memory that large jobs may take. A larger one runs alone.
	runningPart = 4
)

// budget is the memory of queued jobs: a part of the process's, which may have a limit of its own.
type budget struct {
	process *quota.Pool
	limit   int64
	used    atomic.Int64
	// running is the memory for large jobs while they run.
	running *semaphore.Weighted
}

// open takes nil and 0 for no limit.
func (b *budget) open(process *quota.Pool, limit int64) {
	b.process, b.limit = cmp.Or(process, quota.NewPool(math.MaxInt64)), cmp.Or(limit, math.MaxInt64)
	b.running = semaphore.NewWeighted(b.process.Limit() / runningPart)
}

// take draws bytes for a batch that will then hold total of them. Jobs from before a restart are never refused.
func (b *budget) take(from *sender, bytes, total int64) error {
	used := b.used.Add(bytes)
	switch {
	case from.crashed:
		b.process.Force(from.user, bytes)
	case used > b.limit:
		b.used.Add(-bytes)
		return sqlstate.Errorf(sqlstate.ConfigurationLimitExceeded,
			"too many statements, named jobs or timed jobs are queued: they may take %d bytes of memory", b.limit).
			WithHint(budgetHint)
	case !b.process.Take(from.user, bytes, total):
		b.used.Add(-bytes)
		return sqlstate.Errorf(sqlstate.OutOfMemory,
			"out of memory: this user's share of limits.memory has no room for these jobs").WithHint(budgetHint)
	}
	return nil
}

const budgetHint = "Wait for queued jobs to finish. Jobs without name, " +
	"depends_on and event_time that are inserted together take no memory."

// takeSpare leaves most of the memory to new statements.
func (b *budget) takeSpare(user string, bytes int64) bool {
	if b.used.Load()+bytes > b.limit/2 || !b.process.TakeSpare(user, bytes) {
		return false
	}
	b.used.Add(bytes)
	return true
}

func (b *budget) give(user string, bytes int64) {
	b.used.Add(-bytes)
	b.process.Give(user, bytes)
}

// lend waits for the memory to run a large job, unless the job is stopped first. It never fails for want of memory.
func (b *budget) lend(j *job) (giveBack func(), _ error) {
	cost := runningCopies * int64(j.where.size)
	weight := min(cost, b.process.Limit()/runningPart)
	if !b.running.TryAcquire(weight) {
		if err := b.awaitRoom(j, weight); err != nil {
			return nil, err
		}
	}
	user := j.batch.sender.user
	b.process.Force(user, cost)
	return func() {
		b.process.Give(user, cost)
		b.running.Release(weight)
	}, nil
}

func (b *budget) awaitRoom(j *job, weight int64) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	acquired := make(chan error)
	go func() { acquired <- b.running.Acquire(ctx, weight) }()
	for checks := time.Tick(50 * time.Millisecond); ; {
		select {
		case err := <-acquired:
			if err != nil {
				return context.Cause(ctx)
			}
			return nil
		case <-checks:
			if cause := j.Stopped(); cause != nil {
				cancel(cause)
			}
		}
	}
}
