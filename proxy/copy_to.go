package proxy

import (
	"context"

	"github.com/clickrunner/clickrunner/internal/pg/pgcopy"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

// copyOperation owns COPY, in both directions.
func (s *session) copyOperation(ctx context.Context, generic *translate.Generic) (operation, error) {
	if generic.Verb != "COPY" {
		return nil, nil
	}
	parsed, err := translate.ParseCopy(generic)
	if err != nil {
		return nil, err
	}
	if from, ok := parsed.(*translate.CopyFrom); ok {
		return s.copyFromOperation(ctx, from)
	}
	to := parsed.(*translate.CopyTo)
	return action{kind: delegates, execute: func(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
		count, err := s.copyTo(ctx, to, params)
		if err != nil && sqlstate.Of(err).Position != 0 { // it counts into the query, not the COPY
			report := *sqlstate.Of(err)
			report.Position, err = 0, &report
		}
		return copied(count), err
	}}, nil
}

func copied(count int64) wire.Result {
	return wire.Result{Command: "COPY", Counted: true, Count: count}
}

func noRowsToCopy() error {
	return sqlstate.Errorf(sqlstate.FeatureNotSupported, "COPY query must return rows")
}

func (s *session) copyTo(ctx context.Context, statement *translate.CopyTo, params []pgtypes.Value) (int64, error) {
	query := s.nested(statement.Query)
	if !statement.Query.IsRead() { // it must not take effect only to be refused
		if description, err := query.Describe(ctx, nil); err != nil {
			return 0, err
		} else if description.Fields == nil {
			return 0, noRowsToCopy()
		}
	}
	outcome, err := query.Execute(ctx, params)
	if err != nil {
		return 0, err
	}
	if outcome.Rows == nil {
		return 0, noRowsToCopy()
	}
	defer outcome.Rows.Close()
	fields := outcome.Rows.Fields()
	writer, err := pgcopy.NewWriter(statement.Options, fields)
	if err != nil {
		return 0, err
	}
	out, err := s.client.CopyOut(ctx, statement.Options.ValueFormat(), len(fields))
	if err != nil {
		return 0, err
	}
	count, err := writer.Copy(ctx, out, outcome.Rows)
	if err != nil {
		return 0, err
	}
	return count, out.Close()
}
