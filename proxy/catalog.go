package proxy

import (
	"context"
	"errors"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/translate/dialect"
	"github.com/clickrunner/clickrunner/wire"
)

// catalogOperation takes the queries that read no ClickHouse table, and the
// statements on ClickHouse that need a value from the catalog.
func (s *session) catalogOperation(ctx context.Context, generic *translate.Generic) (operation, error) {
	switch generic.Verb {
	case "SELECT", "VALUES", "TABLE":
	case "INSERT", "UPDATE", "DELETE":
		return s.mixedOperation(ctx, generic)
	default:
		return nil, nil
	}
	query, err := catalog.Parse(catalogSession{s}, generic.Text, generic.Rules)
	if err != nil {
		return nil, err
	}
	if query == nil || s.meansClickHouse(generic) && !catalog.Mentioned(generic.Text, generic.Rules) {
		return s.mixedOperation(ctx, generic)
	}
	return &catalogQuery{session: s, generic: generic, query: query}, nil
}

func (s *session) meansClickHouse(generic *translate.Generic) bool {
	pinned := dialect.Parse(s.values.Text("dialect"))
	return pinned == dialect.ClickHouse || pinned == dialect.Auto && dialect.Foreign(generic.Text, generic.Rules)
}

// catalogQuery is answered here if it can be. Whether it can may depend on its
// parameters, and one that reads no catalog table otherwise goes to ClickHouse.
type catalogQuery struct {
	session *session
	generic *translate.Generic
	query   *catalog.Query
	// forwarded is made when it is first needed.
	forwarded operation
}

func (*catalogQuery) effect() effect { return reads }

// instead returns who is to run the query now that the catalog has failed.
func (q *catalogQuery) instead(ctx context.Context, cause error) (_ operation, err error) {
	if q.query.ReadsCatalog || !catalog.MaySuitClickHouse(cause) {
		return nil, cause
	}
	if q.forwarded == nil {
		if q.forwarded, err = q.session.mixedOperation(ctx, q.generic); err == nil && q.forwarded == nil {
			q.forwarded = q.session.forwardOperation(q.generic)
		}
	}
	return q.forwarded, err
}

// Describe implements wire.Statement.
func (q *catalogQuery) Describe(ctx context.Context, declared []pgtypes.OID) (wire.Description, error) {
	plan, err := q.query.Plan(ctx, declared)
	if err == nil {
		return wire.Description{Params: plan.Params, Fields: plan.Fields}, nil
	}
	other, err := q.instead(ctx, err)
	if err != nil {
		return wire.Description{}, err
	}
	return other.Describe(ctx, declared)
}

// Execute implements wire.Statement.
func (q *catalogQuery) Execute(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
	plan, err := q.query.Plan(ctx, pgtypes.TypesOf(params))
	if err == nil && !q.query.ReadsCatalog && !plan.Volatile && q.session.readsLongBacklog(ctx, q.generic.Text) {
		err = eval.ErrUnsupported
	}
	if err == nil {
		outcome := wire.Result{Command: "SELECT", Counted: true}
		if outcome.Rows, err = plan.Execute(ctx, params); plan.Volatile || !errors.Is(err, eval.ErrUnsupported) {
			return outcome, err
		}
	}
	other, err := q.instead(ctx, err)
	if err != nil {
		return wire.Result{}, err
	}
	return other.Execute(ctx, params)
}

// mixedOperation returns nil for a statement that needs nothing from the catalog.
func (s *session) mixedOperation(ctx context.Context, generic *translate.Generic) (operation, error) {
	if !catalog.Mentioned(generic.Text, generic.Rules) {
		return nil, nil
	}
	mixed, err := catalog.FindMixed(ctx, catalogSession{s}, generic.Text, generic.Rules, s.meansClickHouse(generic))
	if mixed == nil {
		return nil, err
	}
	// The catalog's values can change from one run to the next.
	current := func(ctx context.Context) (operation, error) {
		text, err := mixed.Text(ctx)
		return s.forwardOperation(translate.NewGeneric(text, generic.Rules)), err
	}
	return action{
		kind: s.forwardOperation(generic).effect(),
		describe: func(ctx context.Context, declared []pgtypes.OID) (wire.Description, error) {
			forwarded, err := current(ctx)
			if err != nil {
				return wire.Description{}, err
			}
			return forwarded.Describe(ctx, declared)
		},
		execute: func(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
			forwarded, err := current(ctx)
			if err != nil {
				return wire.Result{}, err
			}
			return forwarded.Execute(ctx, params)
		},
	}, nil
}
