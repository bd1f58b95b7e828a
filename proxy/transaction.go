package proxy

import (
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/proxy/parameters"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

const maxSavepoints = 10_000

var errReadOnly = sqlstate.Errorf(sqlstate.ReadOnlyTransaction, "cannot write in a read-only transaction")

// transaction is the state of a BEGIN block. ClickHouse has none, so a block
// covers what the proxy itself holds: runner rows and parameters.
type transaction struct {
	open   bool
	failed bool
	// queried says that it is too late to leave READ ONLY.
	queried bool
	// writes counts what ClickHouse has done and cannot undo.
	writes int
	// points has the start of the block, then its savepoints.
	points []restorePoint
}

// restorePoint is a state that ROLLBACK can return to.
type restorePoint struct {
	name    string
	values  *parameters.Values
	lasting *parameters.Values
	held    heldMark
	writes  int
}

// wrote records a write that cannot be undone.
func (t *transaction) wrote() {
	if t.open {
		t.writes++
	}
}

// admit checks that an operation may run now, and first finishes the held
// work that it must not overtake.
func (s *session) admit(ctx context.Context, kind effect) error {
	if kind == delegates {
		return nil
	}
	if kind >= queues && s.values.ForbidsWrites() {
		return errReadOnly
	}
	if kind != batches {
		if err := s.inserts.flush(ctx, s); err != nil {
			return err
		}
	}
	switch {
	case kind == queues || s.held.empty():
		return nil
	case !s.tx.open:
		return s.held.submit(ctx, s)
	case kind == reads:
		return nil
	}
	return sqlstate.Errorf(sqlstate.ActiveTransaction,
		"this statement would overtake the runner rows that the transaction holds").
		WithHint("COMMIT first: rows inserted into a runner are queued at COMMIT.")
}

// defersWrites reports whether runner rows must be held instead of queued.
func (s *session) defersWrites() bool { return s.tx.open || s.client.InBatch() }

func (s *session) markPoint(name string) {
	s.tx.points = append(s.tx.points,
		restorePoint{name: name, values: s.values, lasting: s.lasting, held: s.held.mark(), writes: s.tx.writes})
}

func (s *session) begin(ctx context.Context, modes []translate.Assignment) error {
	if s.tx.open {
		s.notify(sqlstate.Warningf(sqlstate.ActiveTransaction, "there is already a transaction in progress"))
	} else {
		s.tx.open = true
		s.markPoint("")
	}
	return s.assign(ctx, modes, true)
}

func (s *session) commitOperation(chain bool) operation {
	return action{execute: func(ctx context.Context, _ []pgtypes.Value) (wire.Result, error) {
		if s.tx.failed {
			return wire.Result{Command: "ROLLBACK"}, s.rollback(chain)
		}
		return wire.Result{Command: "COMMIT"}, s.commit(ctx, chain)
	}}
}

func (s *session) commit(ctx context.Context, chain bool) error {
	if !s.tx.open {
		return s.outsideBlock("COMMIT", chain)
	}
	if err := s.held.submit(ctx, s); err != nil {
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
	ended, writes := s.values, s.tx.writes
	s.restore(s.tx.points[0])
	s.endBlock(false)
	if writes > 0 {
		return sqlstate.Errorf(sqlstate.FeatureNotSupported,
			"the transaction has ended, but its writes to ClickHouse (%d) cannot be rolled back", writes).
			WithHint("Only runner rows and SET wait for COMMIT. Any other write takes effect at once.")
	}
	return s.chainAfter(ended, chain)
}

func (s *session) outsideBlock(command string, chain bool) error {
	if chain {
		return needsBlock(command + " AND CHAIN")
	}
	s.notify(sqlstate.Warningf(sqlstate.NoActiveTransaction, "there is no transaction in progress"))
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
	s.held.dropAfter(point.held)
}

func (s *session) endBlock(committed bool) {
	clear(s.tx.points)
	s.tx = transaction{points: s.tx.points[:0]}
	s.values = s.lasting
	s.activity.endTransaction()
	s.client.EndTransaction(committed)
}

func (s *session) savepoint(name string) error {
	switch {
	case !s.tx.open:
		return needsBlock("SAVEPOINT")
	case len(s.tx.points) > maxSavepoints:
		return sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
			"a transaction holds at most %d savepoints", maxSavepoints)
	}
	s.markPoint(name)
	return nil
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
	if s.tx.writes > point.writes {
		return s.rollback(false)
	}
	s.restore(point)
	s.tx.points, s.tx.failed = s.tx.points[:place+1], false
	return nil
}
