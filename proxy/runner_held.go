package proxy

import (
	"cmp"
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// maxHeldStatements bounds the memory that statements take beside their rows,
// which the spool's limit covers.
const maxHeldStatements = 1_000_000

// heldInMemory is how many statements keep their rows out of the spool, as
// each may up to a page.
const heldInMemory = 64

// heldRows are runner rows that wait for COMMIT or Sync.
type heldRows struct {
	statements []heldBatch
}

// heldBatch is one statement's rows.
type heldBatch struct {
	batch  *engine.Batch
	target *runnerTarget
	// timeLimit is the statement's own max_execution_time.
	timeLimit string
}

// heldMark is a place in heldRows. Its zero value is the start.
type heldMark struct{ statements int }

// jobs is the session as the engine knows it, from its first use of a runner.
func (s *session) jobs() *engine.Session {
	if s.submitter == nil {
		s.submitter = s.proxy.engine.NewSession(s.account)
	}
	return s.submitter
}

func (h *heldRows) empty() bool { return len(h.statements) == 0 }

func (h *heldRows) mark() heldMark { return heldMark{len(h.statements)} }

func (h *heldRows) add(statement heldBatch) error {
	if len(h.statements) >= maxHeldStatements {
		return sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
			"a transaction holds at most %d INSERTs into runners", maxHeldStatements).
			WithHint("Commit more often, or put many rows in one INSERT or COPY.")
	}
	if len(h.statements) >= heldInMemory {
		if err := statement.batch.Spill(); err != nil {
			return err
		}
	}
	h.statements = append(h.statements, statement)
	return nil
}

// dropAfter discards the rows that were added since mark.
func (h *heldRows) dropAfter(mark heldMark) {
	kept := min(mark.statements, len(h.statements))
	for _, statement := range h.statements[kept:] {
		statement.batch.Discard()
	}
	clear(h.statements[kept:])
	h.statements = h.statements[:kept]
	if kept == 0 && cap(h.statements) > 16 {
		h.statements = nil
	}
}

// submit queues all the rows or none, and leaves none held.
func (h *heldRows) submit(ctx context.Context, s *session) error {
	if h.empty() {
		return nil
	}
	defer h.dropAfter(heldMark{})
	var room [4]*engine.Batch
	batches := room[:0]
	for i, statement := range h.statements {
		// A transaction can outlast a grant.
		if s.tx.open && (i == 0 || statement.target != h.statements[i-1].target) {
			if err := statement.target.checkAccess(ctx); err != nil {
				return err
			}
		}
		batches = append(batches, statement.batch)
	}
	if err := s.jobs().Submit(ctx, batches...); err != nil {
		return err
	}
	for _, statement := range h.statements {
		s.proxy.log.Debug().Uint32("session", s.client.PID()).
			Uint64("job", statement.batch.FirstID()).Int("jobs", statement.batch.Accepted()).Msg("jobs queued")
	}
	return s.follow(ctx, h.statements)
}

// follow tells the client of discarded jobs, and waits for those of
// synchronous runners.
func (s *session) follow(ctx context.Context, statements []heldBatch) error {
	var offered, accepted int64
	for _, statement := range statements {
		offered, accepted = offered+int64(statement.batch.Len()), accepted+int64(statement.batch.Accepted())
	}
	if accepted < offered {
		warning := sqlstate.Warningf(sqlstate.Warning,
			"the runner's queue is full: %d of %d jobs were discarded", offered-accepted, offered)
		warning.Hint = "SYSTEM RETRY QUERY RUNNER queues them again. With overflow = 'spool', a runner keeps every job."
		s.notify(warning)
	}
	if !slices.ContainsFunc(statements, heldBatch.isSynchronous) {
		return nil
	}
	ctx, cancel := s.withinExecutionTime(ctx, statements[0].timeLimit)
	defer cancel()
	var failure error
	for _, statement := range statements {
		if !statement.isSynchronous() {
			continue
		}
		// Once ctx has ended, each further wait cancels its statement's jobs.
		summary, err := statement.batch.Wait(ctx, s.reportProgress)
		if warning, ok := summary.Warning(); ok && err == nil {
			s.notify(warning)
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

func (h heldBatch) isSynchronous() bool { return h.batch.Runner().Options().Synchronous }
