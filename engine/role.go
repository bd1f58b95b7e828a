package engine

import (
	"github.com/clickrunner/clickrunner/engine/store/postgres"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// Role is what a proxy is to the others that share its state.
type Role uint8

// The roles.
const (
	// Leading is also the role of a proxy that shares nothing.
	Leading Role = iota
	// Lapsed has led until it could not renew its lease. It keeps its queues, and leads again
	// if nobody takes over meanwhile.
	Lapsed
	// Standby knows the runners' definitions, and has no queues.
	Standby
)

// ErrDeposed ends the sessions and the waits of a proxy that has led.
var ErrDeposed = sqlstate.Errorf(sqlstate.AdminShutdown, "another proxy has taken over from this one").
	WithHint("Connect again. The new leader has the jobs that were accepted here.")

// Role is the engine's role now.
func (e *Engine) Role() Role {
	switch {
	case e.state == nil:
		return Leading
	case !e.hasLed.Load() || e.isDeposed():
		return Standby
	case e.state.Holds():
		return Leading
	}
	return Lapsed
}

func (e *Engine) isDeposed() bool { return e.state != nil && isClosed(e.state.Lost()) }

// Deposed is closed once the engine can never lead again, and should be closed. It is nil without shared state.
func (e *Engine) Deposed() <-chan struct{} {
	if e.state == nil {
		return nil
	}
	return e.state.Lost()
}

// Standing is what a proxy knows of the state that it shares.
type Standing struct {
	Role Role
	// Leader is zero if none is known.
	Leader postgres.Leader
	// IsUp says that the state's PostgreSQL answers.
	IsUp bool
}

// Standing reports false for an engine without shared state.
func (e *Engine) Standing() (_ Standing, isShared bool) {
	if e.state == nil {
		return Standing{}, false
	}
	standing := Standing{Role: e.Role(), Leader: e.state.Leader(), IsUp: e.state.IsUp()}
	if standing.Role != Leading && e.state.Fence() != 0 {
		standing.Leader = postgres.Leader{} // it is this proxy, which is still loading
	}
	return standing, true
}

// CheckLeads fails unless the engine leads. The error says where the leader is.
func (e *Engine) CheckLeads() error {
	if e.Role() == Leading {
		return nil
	}
	return e.notLeading()
}

// CheckHasQueues fails on a standby, which cannot tell what is pending.
func (e *Engine) CheckHasQueues() error {
	if e.Role() != Standby {
		return nil
	}
	return e.notLeading()
}

func (e *Engine) notLeading() error {
	standing, _ := e.Standing()
	where := "no proxy leads at the moment"
	switch {
	case standing.Leader.Address != "":
		where = "the leader is at " + standing.Leader.Address
	case !standing.IsUp:
		where = "it cannot reach the PostgreSQL that has the shared state"
	}
	return sqlstate.Errorf(sqlstate.ReadOnlyTransaction, "this proxy is a standby, and %s", where).
		WithHint("Only the leader takes writes and knows the queues. " +
			"To find it, list every proxy as a host, with target_session_attrs=read-write.")
}

// CheckStored fails if what has been done so far would not outlast a restart or a takeover.
func (e *Engine) CheckStored() error {
	if e.store == nil {
		return nil
	}
	switch err := e.store.Flush(); {
	case err == nil:
		return nil
	case e.state == nil:
		return sqlstate.Errorf(sqlstate.Of(err).Code,
			"it is done, but is not stored yet, and a restart would undo it: %w", err)
	}
	return sqlstate.Errorf(sqlstate.StatementCompletionUnknown, "it is done on this proxy, but is not in the "+
		"shared state yet: if another proxy takes over, it will not know of it")
}
