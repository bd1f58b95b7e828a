package engine

import (
	"sync/atomic"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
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

// budget bounds the memory of queued jobs.
type budget struct {
	limit int64
	used  atomic.Int64
}

func (b *budget) take(bytes int64) error {
	if b.used.Add(bytes) > b.limit {
		b.used.Add(-bytes)
		return sqlstate.Errorf(sqlstate.ConfigurationLimitExceeded,
			"too many statements, named jobs or timed jobs are queued: they may take %d bytes of memory", b.limit).
			WithHint("Wait for queued jobs to finish. Jobs without name, " +
				"depends_on and event_time that are inserted together take no memory.")
	}
	return nil
}

// takeSpare takes only from the first half of the limit, and leaves the rest to new statements.
func (b *budget) takeSpare(bytes int64) bool {
	return b.used.Load()+bytes <= b.limit/2 && b.take(bytes) == nil
}

func (b *budget) give(bytes int64) { b.used.Add(-bytes) }
