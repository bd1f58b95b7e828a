package proxy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/proxy/parameters"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

const maxSavepoints = 10_000

// transaction is the state of a BEGIN block. ClickHouse has none, so a block
// covers what the proxy itself holds: runner rows and parameters.
type transaction struct {
	open   bool
	failed bool
	// queried says that it is too late to leave READ ONLY.
	queried bool
	// writes counts what ClickHouse has done and cannot undo.
	writes int
	// unwinding says that an error was the block's last outcome, so a ROLLBACK is the client's answer to it.
	unwinding bool
	// stranded says that a ROLLBACK TO has passed over writes with only a warning, so COMMIT cannot succeed.
	stranded bool
	// tables is the catalog's snapshot, once a block that has one has read it.
	tables *schema.Reader
	// points has the start of the block, then its savepoints.
	points []restorePoint
}

// restorePoint is a state that ROLLBACK can return to.
type restorePoint struct {
	name    string
	values  *parameters.Values
	lasting *parameters.Values
	// held and writes are how many there were of each.
	held, writes int
	// size is the memory of this point and those before it.
	size int64
}

// Wrote records a write that cannot be undone.
func (s *session) Wrote() {
	if s.tx.open {
		s.tx.writes++
	}
}

// BlockStart implements forward.Session.
func (s *session) BlockStart() time.Time {
	if !s.tx.open {
		return time.Time{}
	}
	return s.activity.snapshot().TransactionStart
}

// admit checks that a statement may run now, and first sends the batch and
// the held rows that it must not overtake.
func (s *session) admit(ctx context.Context, effect operation.Effect) error {
	if effect == operation.Delegates {
		return nil
	}
	if effect >= operation.Queues && s.values.ForbidsWrites() {
		return operation.ErrReadOnly
	}
	if effect != operation.Batches {
		if err := s.home.Flush(ctx); err != nil {
			return err
		}
	}
	switch {
	case effect == operation.Queues || s.runners.Held() == 0:
		return nil
	case !s.tx.open:
		return s.runners.Submit(ctx)
	case effect == operation.Reads:
		return nil
	}
	return sqlstate.Errorf(sqlstate.ActiveTransaction,
		"this statement would overtake the runner rows that the transaction holds").
		WithHint("COMMIT first: rows inserted into a runner are queued at COMMIT.")
}

// DefersWrites reports whether runner rows must be held instead of queued.
func (s *session) DefersWrites() bool { return s.tx.open || s.client.InBatch() }

func (s *session) markPoint(name string) {
	s.tx.points = append(s.tx.points,
		restorePoint{name: name, values: s.values, lasting: s.lasting, held: s.runners.Held(), writes: s.tx.writes})
}

func (s *session) begin(ctx context.Context, modes []translate.Assignment) error {
	if s.tx.open {
		s.Notify(sqlstate.Warningf(sqlstate.ActiveTransaction, "there is already a transaction in progress"))
	} else {
		s.tx.open = true
		s.markPoint("")
	}
	return s.assign(ctx, modes, true)
}

func (s *session) commitStatement(chain bool) wire.Statement {
	return operation.Action{Run: func(ctx context.Context, _ []pgtypes.Value) (wire.Result, error) {
		if s.tx.failed || s.tx.stranded {
			s.tx.unwinding = false // a client that commits has not heeded the error
			return wire.Result{Command: "ROLLBACK"}, s.rollback(chain)
		}
		return wire.Result{Command: "COMMIT"}, s.commit(ctx, chain)
	}}
}

func (s *session) commit(ctx context.Context, chain bool) error {
	if !s.tx.open {
		return s.outsideBlock("COMMIT", chain)
	}
	if err := s.runners.Commit(ctx); err != nil {
		s.restore(s.tx.points[0])
		s.endBlock(false)
		return err
	}
	ended := s.values
	s.endBlock(true)
	return s.chainAfter(ended, chain)
}

func (s *session) rollback(chain bool) error {
	if !s.tx.open {
		return s.outsideBlock("ROLLBACK", chain)
	}
	ended, writes, unwinding := s.values, s.tx.writes, s.tx.unwinding
	s.restore(s.tx.points[0])
	s.endBlock(false)
	if writes > 0 && !unwinding {
		return sqlstate.Errorf(sqlstate.FeatureNotSupported,
			"the transaction has ended, but its writes to ClickHouse (%d) cannot be rolled back", writes).
			WithHint(onlySomeWait)
	}
	if writes > 0 {
		s.warnOfWrites(writes)
	}
	return s.chainAfter(ended, chain)
}

const onlySomeWait = "Only runner rows and SET wait for COMMIT. Any other write takes effect at once."

// warnOfWrites stands in for an error of ROLLBACK's, which drivers would show instead of the one that caused it.
func (s *session) warnOfWrites(writes int) {
	warning := sqlstate.Warningf(sqlstate.Warning,
		"the transaction's writes to ClickHouse (%d) cannot be rolled back", writes)
	warning.Hint = onlySomeWait
	s.Notify(warning)
}

// withStandingWrites adds to an error what the ROLLBACK after it will not undo.
func (s *session) withStandingWrites(err error) error {
	if err == nil || s.tx.writes == 0 {
		return err
	}
	original := sqlstate.Of(err)
	report := sqlstate.Errorf(original.Code, "%w", err)
	report.Message, report.Hint, report.Where = original.Message, original.Hint, original.Where
	report.Position = original.Position
	report.Detail = strings.TrimSpace(fmt.Sprintf("%s\nThe transaction's writes to ClickHouse (%d) stand: "+
		"ROLLBACK cannot undo them.", original.Detail, s.tx.writes))
	return report
}

func (s *session) outsideBlock(command string, chain bool) error {
	if chain {
		return needsBlock(command + " AND CHAIN")
	}
	s.Notify(sqlstate.Warningf(sqlstate.NoActiveTransaction, "there is no transaction in progress"))
	return nil
}

func needsBlock(command string) *sqlstate.Error {
	return sqlstate.Errorf(sqlstate.NoActiveTransaction, "%s can only be used in transaction blocks", command)
}

// chainAfter starts a block with the modes of the one that ended.
func (s *session) chainAfter(ended *parameters.Values, chain bool) (err error) {
	if !chain {
		return nil
	}
	s.tx.open = true
	s.markPoint("")
	s.values, err = s.values.WithModesOf(ended)
	return err
}

func (s *session) restore(point restorePoint) {
	s.values, s.lasting = point.values, point.lasting
	s.runners.DropHeld(point.held)
}

func (s *session) endBlock(committed bool) {
	clear(s.tx.points)
	s.tx = transaction{points: s.tx.points[:0]}
	s.values = s.lasting
	s.activity.endTransaction()
	s.client.EndTransaction(committed)
}

// lock holds nothing: ClickHouse itself keeps a table for as long as a query reads it.
func (s *session) lock() error {
	if !s.tx.open {
		return needsBlock("LOCK TABLE")
	}
	return nil
}

func (s *session) savepoint(ctx context.Context, name string) error {
	switch {
	case !s.tx.open:
		return needsBlock("SAVEPOINT")
	case len(s.tx.points) > maxSavepoints:
		return sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
			"a transaction holds at most %d savepoints", maxSavepoints)
	}
	before := s.tx.points[len(s.tx.points)-1]
	s.markPoint(strings.Clone(name))
	point := &s.tx.points[len(s.tx.points)-1]
	point.size = before.size + int64(len(name))
	if point.values != before.values {
		point.size += point.values.Size()
	}
	return s.state.Reach(ctx, s.stateSize(s.values))
}

// findSavepoint returns the place in points of the latest one of that name.
func (s *session) findSavepoint(command, name string) (int, error) {
	if !s.tx.open {
		return 0, needsBlock(command)
	}
	for i, point := range slices.Backward(s.tx.points[1:]) {
		if point.name == name {
			return i + 1, nil
		}
	}
	return 0, sqlstate.Errorf(sqlstate.InvalidSavepoint, "savepoint %q does not exist", name)
}

func (s *session) release(name string) error {
	place, err := s.findSavepoint("RELEASE SAVEPOINT", name)
	if err == nil {
		s.tx.points = s.tx.points[:place]
	}
	return err
}

func (s *session) rollbackTo(name string) error {
	place, err := s.findSavepoint("ROLLBACK TO SAVEPOINT", name)
	if err != nil {
		return err
	}
	point := s.tx.points[place]
	if writes := s.tx.writes - point.writes; writes > 0 {
		if !s.tx.failed {
			return s.rollback(false)
		}
		s.tx.stranded = true
		s.warnOfWrites(writes)
	}
	s.restore(point)
	s.tx.points, s.tx.failed = s.tx.points[:place+1], false
	return nil
}
