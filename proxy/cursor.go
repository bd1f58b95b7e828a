package proxy

import (
	"context"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

func (s *session) declareStatement(declare *translate.Declare) wire.Statement {
	query := s.nested(declare.Query)
	run := func(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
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
	}
	return operation.Action{Params: query.DescribeParameters, Run: run}
}

// fetchStatement is FETCH or MOVE.
type fetchStatement struct {
	*translate.Fetch
	client wire.Client
}

// Describe implements wire.Statement.
func (f fetchStatement) Describe(ctx context.Context, declared []pgtypes.OID) (wire.Description, error) {
	if f.Move {
		return wire.Description{Params: declared}, nil
	}
	rows, _, err := f.client.Cursor(ctx, f.Name, 0)
	if err != nil {
		return wire.Description{}, err
	}
	defer rows.Close()
	return wire.Description{Params: declared, Fields: rows.Fields()}, nil
}

// Execute implements wire.Statement.
func (f fetchStatement) Execute(ctx context.Context, _ []pgtypes.Value) (wire.Result, error) {
	rows, options, err := f.client.Cursor(ctx, f.Name, f.Count)
	if err != nil || !f.Move {
		return wire.Result{Command: "FETCH", Counted: true, Rows: rows, Binary: options.Binary}, err
	}
	count, err := result.Count(ctx, rows)
	return wire.Result{Command: "MOVE", Counted: true, Count: count}, err
}

func (s *session) closeStatement(name string) wire.Statement {
	if name == "" {
		return command("CLOSE CURSOR ALL", func(context.Context) error {
			s.client.CloseCursors()
			return nil
		})
	}
	return command("CLOSE CURSOR", func(context.Context) error { return s.client.CloseCursor(name) })
}
