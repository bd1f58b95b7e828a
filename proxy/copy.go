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
		s.completeOptions(&from.Options)
		return s.runners.CopyFrom(ctx, from)
	}
	s.completeOptions(&parsed.(*translate.CopyTo).Options)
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

// completeOptions takes from the session what a COPY leaves unsaid.
func (s *session) completeOptions(options *pgcopy.Options) {
	if options.Encoding.Name == "" || options.Format == pgcopy.Binary {
		options.Encoding = s.values.Charset
	}
	// MDY is the default, so it says nothing about a file.
	order := pgtypes.DateOrderNamed(strings.TrimPrefix(s.values.Text("DateStyle"), "ISO, "))
	if options.DateOrder == pgtypes.EitherOrder && order != pgtypes.MonthFirst {
		options.DateOrder = order
	}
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
	count, err := writer.Copy(ctx, out, s.inIntervalStyle(outcome.Rows))
	if err != nil {
		return 0, err
	}
	return count, out.Close()
}
