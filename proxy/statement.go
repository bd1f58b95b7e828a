package proxy

import (
	"context"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/proxy/parameters"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

// statement is a parsed statement of one session. It finds its owner when it
// is used, since a name can become a runner, or stop being one, after Parse.
type statement struct {
	session *session
	parsed  translate.Statement
	// text is what the client sent, for pg_stat_activity. A nested statement has none.
	text string
	// scanCost is memory that each use of it takes.
	scanCost int64

	// declared are the parameters' types as first given, so that the owner stays the same when they are inferred.
	declared  []pgtypes.OID
	route     operation.Route
	routedAt  epoch
	wasRouted bool
	// planSize is about the memory of the route. A prepared statement has room for it.
	planSize int64
	room     *quota.Claim
	// rowless says that the client was told to expect no rows.
	rowless bool
}

// epoch is everything that a route may depend on.
type epoch struct {
	values      *parameters.Values
	definitions uint64
}

func (s *session) epoch() epoch {
	return epoch{values: s.values, definitions: s.proxy.definitions.Load() + s.proxy.engine.Version()}
}

// bind brings the route up to date.
func (st *statement) bind(ctx context.Context, declared []pgtypes.OID) error {
	s := st.session
	if s.tx.failed && !endsOrRewinds(st.parsed) {
		return sqlstate.Errorf(sqlstate.InFailedTransaction,
			"current transaction is aborted, commands ignored until end of transaction block")
	}
	if err := s.account.Confirm(ctx); err != nil {
		return err
	}
	s.followRole()
	now := s.epoch()
	if st.routedAt == now {
		return nil
	}
	if !st.wasRouted {
		st.declared = declared
	}
	route, err := s.route(ctx, st.parsed, st.declared)
	if err == nil {
		st.route, st.routedAt, st.wasRouted = route, now, true
	}
	return err
}

// KeepPlanIn implements wire.Planner.
func (st *statement) KeepPlanIn(room *quota.Claim) {
	st.room = room
	st.keepPlan()
}

// endCall takes what a call has left in the statement's claim for the size of its route.
func (st *statement) endCall(work *quota.Claim, heldBefore int64) {
	size := work.Held() - heldBefore
	work.Give(st.scanCost)
	if size > st.planSize {
		st.planSize = size
		st.keepPlan()
	}
}

// keepPlan forgets the route of a prepared statement if memory is short, to be worked out at each use.
func (st *statement) keepPlan() {
	if st.room != nil && !st.room.ReachSpare(st.planSize) {
		st.route, st.routedAt, st.planSize = operation.Route{}, epoch{}, 0
		st.room.Release()
	}
}

func endsOrRewinds(parsed translate.Statement) bool {
	switch parsed.(type) {
	case *translate.Commit, *translate.Rollback, *translate.RollbackTo:
		return true
	}
	return false
}

// explained rewords the error of a query that reads a runner, and says which writes outlast it.
func (st *statement) explained(ctx context.Context, err error) error {
	if generic, ok := st.parsed.(*translate.Generic); ok && err != nil {
		err = st.session.runners.ExplainFailure(ctx, generic, err)
	}
	if st.text == "" {
		return err
	}
	return st.session.withStandingWrites(err)
}

// Describe implements wire.Statement.
func (st *statement) Describe(ctx context.Context, declared []pgtypes.OID) (wire.Description, error) {
	work := quota.Of(ctx)
	if err := work.Take(ctx, st.scanCost); err != nil {
		return wire.Description{}, err
	}
	defer st.endCall(work, work.Held())
	if err := st.bind(ctx, declared); err != nil {
		return wire.Description{}, err
	}
	description, err := st.route.Describe(ctx, declared)
	st.rowless = err == nil && description.Fields == nil
	return description, st.explained(ctx, err)
}

// DescribeParameters implements wire.ParameterDescriber.
func (st *statement) DescribeParameters(ctx context.Context, declared []pgtypes.OID) ([]pgtypes.OID, error) {
	work := quota.Of(ctx)
	if err := work.Take(ctx, st.scanCost); err != nil {
		return nil, err
	}
	defer st.endCall(work, work.Held())
	if err := st.bind(ctx, declared); err != nil {
		return nil, err
	}
	return st.route.Parameters(ctx, declared)
}

// Execute implements wire.Statement.
func (st *statement) Execute(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
	work := quota.Of(ctx)
	if err := work.Take(ctx, st.scanCost); err != nil {
		return wire.Result{}, err
	}
	defer st.endCall(work, work.Held())
	s := st.session
	if st.text != "" {
		s.activity.start(st.text)
	}
	generic, isGeneric := st.parsed.(*translate.Generic)
	var declared []pgtypes.OID
	if !st.wasRouted && isGeneric && generic.Verb != "INSERT" { // no INSERT's owner depends on them
		declared = pgtypes.TypesOf(params)
	}
	if err := st.bind(ctx, declared); err != nil {
		return wire.Result{}, s.withStandingWrites(err)
	}
	effect := st.route.Effect
	if err := s.checkRole(st.route); err != nil {
		return wire.Result{}, err
	}
	if err := s.admit(ctx, effect); err != nil {
		return wire.Result{}, err
	}
	if isGeneric {
		s.tx.queried, s.tx.unwinding = s.tx.open, false
	}
	outcome, err := st.route.Execute(ctx, params)
	if err == nil && st.rowless && outcome.Rows != nil {
		// Writes such as ON CLUSTER have rows that only running them reveals.
		_, err = result.Count(ctx, outcome.Rows)
		outcome.Rows = nil
	}
	if effect == operation.Defines {
		// Also after an error: a definition may have changed part-way.
		s.proxy.definitionsChanged()
	}
	if err == nil && effect >= operation.Writes {
		s.Wrote()
	}
	if st.text != "" { // a cursor's rows get the style that is in force when they are fetched
		outcome.Rows = s.inIntervalStyle(outcome.Rows)
	}
	return outcome, st.explained(ctx, err)
}
