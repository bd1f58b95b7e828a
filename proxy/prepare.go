package proxy

import (
	"context"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

func (s *session) prepare(ctx context.Context, prepare *translate.Prepare) error {
	var declared []pgtypes.OID
	if len(prepare.Types) > 0 {
		casts := "SELECT NULL::" + strings.Join(prepare.Types, ", NULL::")
		description, err := s.nested(translate.NewGeneric(casts, prepare.Body.Rules)).Describe(ctx, nil)
		if err != nil {
			return err
		}
		for _, field := range description.Fields {
			declared = append(declared, field.Type)
		}
	}
	body := s.nested(prepare.Body)
	description, err := body.Describe(ctx, declared)
	if err != nil {
		return err
	}
	return s.client.Prepare(prepare.Name, body, description)
}

// executeOperation is admitted by the statement that it runs, not for itself.
func (s *session) executeOperation(execute *translate.Execute) operation {
	return action{
		kind: delegates,
		describe: func(_ context.Context, declared []pgtypes.OID) (wire.Description, error) {
			_, description, err := s.client.Prepared(execute.Name)
			return wire.Description{Params: declared, Fields: description.Fields}, err
		},
		execute: func(ctx context.Context, _ []pgtypes.Value) (wire.Result, error) {
			body, description, err := s.client.Prepared(execute.Name)
			if err != nil {
				return wire.Result{}, err
			}
			if len(execute.Arguments) != len(description.Params) {
				err := sqlstate.Errorf(sqlstate.SyntaxError,
					"wrong number of parameters for prepared statement %q", execute.Name)
				return wire.Result{}, err
			}
			params := make([]pgtypes.Value, len(description.Params))
			for i, oid := range description.Params {
				if params[i], err = s.evaluate(ctx, execute.Arguments[i], execute.Rules); err != nil {
					return wire.Result{}, err
				}
				params[i].Type = oid
			}
			return body.Execute(ctx, params)
		},
	}
}

// evaluate returns the value of an expression.
func (s *session) evaluate(ctx context.Context, expression string, rules sqllex.Rules) (pgtypes.Value, error) {
	scanner := sqllex.NewScanner(expression, rules)
	if token := scanner.Next(); token.Text == expression &&
		(token.Kind == sqllex.String || token.Kind == sqllex.Number) {
		return pgtypes.Value{Text: token.Value()}, nil
	}
	bound, err := s.routeGeneric(ctx, translate.NewGeneric("SELECT ("+expression+")", rules))
	if err != nil {
		return pgtypes.Value{}, err
	}
	if bound.effect() != reads {
		return pgtypes.Value{}, sqlstate.Errorf(sqlstate.FeatureNotSupported, "an argument of EXECUTE must not write")
	}
	outcome, err := bound.Execute(ctx, nil)
	if err != nil {
		return pgtypes.Value{}, err
	}
	return result.Scalar(ctx, outcome.Rows)
}

func (s *session) deallocateOperation(name string) operation {
	if name == "" {
		return command{tag: "DEALLOCATE ALL", run: func(context.Context) error {
			s.client.DeallocateAll()
			return nil
		}}
	}
	return command{tag: "DEALLOCATE", run: func(context.Context) error { return s.client.Deallocate(name) }}
}
