package proxy

import (
	"context"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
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

	bound   operation
	boundAt epoch
	// rowless says that the client was told to expect no rows.
	rowless bool
}

// epoch is everything that an operation may depend on and keep.
type epoch struct {
	values      *parameters.Values
	definitions uint64
}

func (s *session) epoch() epoch {
	return epoch{values: s.values, definitions: s.proxy.definitions.Load() + s.proxy.engine.Version()}
}

func (st *statement) bind(ctx context.Context) (operation, error) {
	s := st.session
	if s.tx.failed && !endsOrRewinds(st.parsed) {
		return nil, sqlstate.Errorf(sqlstate.InFailedTransaction,
			"current transaction is aborted, commands ignored until end of transaction block")
	}
	if err := s.account.Confirm(ctx); err != nil {
		return nil, err
	}
	if now := s.epoch(); st.bound == nil || st.boundAt != now {
		bound, err := s.route(ctx, st.parsed)
		if err != nil {
			return nil, err
		}
		st.bound, st.boundAt = bound, now
	}
	return st.bound, nil
}

func endsOrRewinds(parsed translate.Statement) bool {
	switch parsed.(type) {
	case *translate.Commit, *translate.Rollback, *translate.RollbackTo:
		return true
	}
	return false
}

// Describe implements wire.Statement.
func (st *statement) Describe(ctx context.Context, declared []pgtypes.OID) (wire.Description, error) {
	bound, err := st.bind(ctx)
	if err != nil {
		return wire.Description{}, err
	}
	description, err := bound.Describe(ctx, declared)
	st.rowless = err == nil && description.Fields == nil
	return description, err
}

// DescribeParameters implements wire.ParameterDescriber.
func (st *statement) DescribeParameters(ctx context.Context, declared []pgtypes.OID) ([]pgtypes.OID, error) {
	bound, err := st.bind(ctx)
	if err != nil {
		return nil, err
	}
	if describer, ok := bound.(wire.ParameterDescriber); ok {
		return describer.DescribeParameters(ctx, declared)
	}
	description, err := bound.Describe(ctx, declared)
	return description.Params, err
}

// Execute implements wire.Statement.
func (st *statement) Execute(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
	s := st.session
	if st.text != "" {
		s.activity.start(st.text)
	}
	bound, err := st.bind(ctx)
	if err != nil {
		return wire.Result{}, err
	}
	kind := bound.effect()
	if err := s.admit(ctx, kind); err != nil {
		return wire.Result{}, err
	}
	if _, generic := st.parsed.(*translate.Generic); generic {
		s.tx.queried = s.tx.open
	}
	outcome, err := bound.Execute(ctx, params)
	if err == nil && st.rowless && outcome.Rows != nil {
		// Writes such as ON CLUSTER have rows that only running them reveals.
		_, err = result.Count(ctx, outcome.Rows)
		outcome.Rows = nil
	}
	if kind == defines {
		// Also after an error: a definition may have changed part-way.
		s.proxy.definitionsChanged()
	}
	if err == nil && (kind == writes || kind == defines) {
		s.tx.wrote()
	}
	return outcome, err
}
