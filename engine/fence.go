package engine

import (
	"context"
	"errors"
	"time"

	"github.com/clickrunner/clickrunner/engine/staging"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/chwrite"
)

// With shared state, a leader can be replaced without knowing it, and at any moment: also between storing a
// mark and sending the query. The new leader finds the mark and no trace of the query, and may run the job again.
// So a write is sent on a connection that its server closes a few seconds after the mark, and the new leader
// waits for that long before it takes a missing trace to mean anything.

// leasePoll is how often a wait for the lease looks at it.
const leasePoll = 20 * time.Millisecond

// errCalledOff ends a try that sent nothing, since the lease or its connection's time ran out. It is made again.
var errCalledOff = errors.New("the attempt was called off")

// isOutOfReach reports whether the shared state could not be used for want of PostgreSQL or of the lease.
func isOutOfReach(err error) bool {
	return errors.Is(err, store.ErrAway) || errors.Is(err, store.ErrDeposed)
}

// awaitLease waits while the lease has lapsed, and reports false if the job is ended meanwhile.
// The job keeps its thread, so that it also keeps its place in the order.
func (j *job) awaitLease() bool {
	r := j.batch.runner
	for r.engine.state != nil && !r.engine.state.Holds() {
		if j.Stopped() != nil || r.Closed() {
			return false
		}
		time.Sleep(leasePoll)
	}
	return true
}

// outlastOutage repeats a read of the shared state until that is back, or until the engine is deposed.
func (e *Engine) outlastOutage(read func() error) error {
	for {
		if err := read(); !errors.Is(err, store.ErrAway) {
			return err
		}
		time.Sleep(leasePoll)
	}
}

// needsFence reports whether the attempt's first statement could do harm by coming late.
// An atomic job's cannot, since it needs another mark before it touches its target.
func (a *attempt) needsFence() bool {
	return a.batch.runner.engine.state != nil && (a.Cleanup != "" || a.setup.Atomic == "" && !a.isRead())
}

// announce stores that a statement is about to be sent on conn, which must come next there.
// If it fails, the part is put back to earlier.
func (a *attempt) announce(conn *chconn.Conn, next, earlier store.Sending) error {
	state := a.batch.runner.engine.state
	if state == nil {
		return a.advanceTo(next)
	}
	needsFence := a.needsFence()
	var err error
	if needsFence {
		err = limitIdle(conn)
	}
	limited := time.Now()
	if err == nil {
		err = a.advanceTo(next)
	}
	isLate := !state.Holds() || needsFence && time.Since(limited) > chwrite.SendWithin
	if err == nil && isLate || isOutOfReach(err) {
		err = errCalledOff
	}
	if err == nil {
		return nil
	}
	if a.sent.IsOpen() {
		a.sent, a.QueryID = earlier, ""
		a.restoreMark()
	}
	if needsFence {
		chwrite.LiftIdleLimit(context.Background(), conn)
	}
	return err
}

// limitIdle takes a lost connection for one on which nothing was sent, since nothing of the job was.
func limitIdle(conn *chconn.Conn) error {
	if err := chwrite.CheckLimitsIdle(conn); err != nil {
		return err
	}
	err := chwrite.LimitIdle(context.Background(), conn)
	if lost, ok := errors.AsType[*chconn.Error](err); ok {
		return &chconn.Error{Address: lost.Address, Err: lost.Err}
	}
	return err
}

// restoreMark replaces, soon, a mark that has announced a step which was not taken.
func (a *attempt) restoreMark() { a.batch.runner.queue.Finish(a.batch.firstID, a.mark(), nil) }

// mayArriveYet reports whether an earlier leader's statement, of which there is no trace, could still begin.
func (a *attempt) mayArriveYet() bool {
	if !a.needsFence() {
		return false
	}
	patience := max(chwrite.ArrivesWithin(a.query()),
		chwrite.ArrivesWithin(chconn.Query{Text: a.Cleanup, Settings: a.Settings}))
	again := a.part.trouble
	return again.postponed == 0 || time.Since(again.stuckSince) < patience
}

// mayOvertakeFormerLeader covers a job that was cancelled during that wait, and retried at once.
func (a *attempt) mayOvertakeFormerLeader() bool {
	return a.RetryOf != 0 && a.needsFence() &&
		time.Since(*a.batch.runner.engine.resumed.Load()) < chwrite.ArrivesWithin(chconn.Query{})
}

// beginCommit stores that an atomic job is about to hand over its rows. It waits out an outage
// of the shared state, so that the staged rows are not wasted.
func (a *attempt) beginCommit(conn *chconn.Conn, table *staging.Table) error {
	for inDoubt := false; ; {
		err := a.enterStage(store.Committing)
		inDoubt = inDoubt || errors.Is(err, store.ErrInDoubt)
		if !isOutOfReach(err) {
			return err
		}
		if a.job.awaitLease() {
			continue
		}
		// The new leader has given the table up, but may have done so before it was made.
		if a.batch.runner.engine.isDeposed() && !inDoubt {
			_ = table.Drop(context.Background(), conn, false)
		}
		return err
	}
}

// fenceHistory keeps a batch of history rows from arriving long after a new leader has sent it too.
func (e *Engine) fenceHistory(ctx context.Context, conn *chconn.Conn) error {
	if err := chwrite.LimitIdle(ctx, conn); err != nil {
		return err
	}
	err := e.store.Confirm()
	if err != nil {
		chwrite.LiftIdleLimit(ctx, conn)
	}
	return err
}
