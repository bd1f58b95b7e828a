package proxy

import (
	"context"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

func (s *session) declareOperation(declare *translate.Declare) operation {
	query := s.nested(declare.Query)
	return action{
		describe: func(ctx context.Context, declared []pgtypes.OID) (wire.Description, error) {
			description, err := query.Describe(ctx, declared)
			return wire.Description{Params: description.Params}, err
		},
		execute: func(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
			if !s.tx.open && !declare.Hold {
				return wire.Result{}, needsBlock("DECLARE CURSOR")
			}
			if !declare.Query.IsRead() {
				return wire.Result{}, sqlstate.Errorf(sqlstate.FeatureNotSupported, "a cursor's query must not write")
			}
			outcome, err := query.Execute(ctx, params)
			if err != nil {
				return wire.Result{}, err
			}
			options := wire.CursorOptions{Hold: declare.Hold, Binary: declare.Binary}
			return wire.Result{Command: "DECLARE CURSOR"}, s.client.Declare(declare.Name, outcome.Rows, options)
		},
	}
}

func (s *session) fetchOperation(fetch *translate.Fetch) operation {
	if fetch.Move {
		return action{execute: func(ctx context.Context, _ []pgtypes.Value) (wire.Result, error) {
			rows, _, err := s.client.Cursor(ctx, fetch.Name, fetch.Count)
			if err != nil {
				return wire.Result{}, err
			}
			count, err := result.Count(ctx, rows)
			return wire.Result{Command: "MOVE", Counted: true, Count: count}, err
		}}
	}
	return action{
		describe: func(ctx context.Context, declared []pgtypes.OID) (wire.Description, error) {
			rows, _, err := s.client.Cursor(ctx, fetch.Name, 0)
			if err != nil {
				return wire.Description{}, err
			}
			defer rows.Close()
			return wire.Description{Params: declared, Fields: rows.Fields()}, nil
		},
		execute: func(ctx context.Context, _ []pgtypes.Value) (wire.Result, error) {
			rows, options, err := s.client.Cursor(ctx, fetch.Name, fetch.Count)
			return wire.Result{Command: "FETCH", Counted: true, Rows: rows, Binary: options.Binary}, err
		},
	}
}

func (s *session) closeCursorOperation(name string) operation {
	if name == "" {
		return command{tag: "CLOSE CURSOR ALL", run: func(context.Context) error {
			s.client.CloseCursors()
			return nil
		}}
	}
	return command{tag: "CLOSE CURSOR", run: func(context.Context) error { return s.client.CloseCursor(name) }}
}
