package engine

import (
	"sync/atomic"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
)

// What the things that stay in memory count as, in bytes.
const (
	batchCost   = 384
	jobCost     = 352
	nodeCost    = 320 // on top of jobCost and the name
	edgeCost    = 32
	slotCost    = 24  // in a timetable
	retriedCost = 24  // for each share of a retried job
	pausedCost  = 768 // of a job between attempts, with its parts
)

// budget is the memory of queued jobs: a part of the process's, which may have a limit of its own.
type budget struct {
	process *quota.Pool
	limit   int64
	used    atomic.Int64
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
