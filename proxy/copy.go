package proxy

import (
	"context"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgcopy"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

// routeCopy binds COPY. The session writes out the rows of COPY TO, whose query has an owner of its own.
func (s *session) routeCopy(ctx context.Context, generic *translate.Generic) (operation.Route, error) {
	parsed, err := translate.ParseCopy(generic)
	if err != nil {
		return operation.Route{}, err
	}
	if from, ok := parsed.(*translate.CopyFrom); ok {
		if from.Options.DateOrder == pgtypes.EitherOrder && strings.HasSuffix(s.values.Text("DateStyle"), "DMY") {
			from.Options.DateOrder = pgtypes.DayFirst
		}
		return s.runners.CopyFrom(ctx, from)
	}
	run := func(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
		count, err := s.copyTo(ctx, parsed.(*translate.CopyTo), params)
		if err != nil && sqlstate.Of(err).Position != 0 { // it counts into the query, not the COPY
			report := *sqlstate.Of(err)
			report.Position, err = 0, &report
		}
		return wire.Result{Command: "COPY", Counted: true, Count: count}, err
	}
	return operation.Route{
		Owner: operation.Session, Effect: operation.Delegates, Statement: operation.Action{Run: run},
	}, nil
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
