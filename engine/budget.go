package engine

import (
	"sync/atomic"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// What the things that stay in memory count as, in bytes.
const (
	batchCost = 384
	jobCost   = 320
	nodeCost  = 320 // on top of jobCost and the name
	edgeCost  = 32
	slotCost  = 24 // in a timetable
	rootCost  = 8  // of a retried job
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

func (b *budget) give(bytes int64) { b.used.Add(-bytes) }
