package proxy

import (
	"context"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/proxy/operation"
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
	return s.client.Prepare(prepare.Name, prepare.Body.Text, body, description)
}

// executeStatement is SQL's EXECUTE.
type executeStatement struct {
	session *session
	parsed  *translate.Execute
}

// Describe implements wire.Statement.
func (e executeStatement) Describe(_ context.Context, declared []pgtypes.OID) (wire.Description, error) {
	_, description, err := e.session.client.Prepared(e.parsed.Name)
	return wire.Description{Params: declared, Fields: description.Fields}, err
}

// Execute implements wire.Statement.
func (e executeStatement) Execute(ctx context.Context, _ []pgtypes.Value) (wire.Result, error) {
	body, description, err := e.session.client.Prepared(e.parsed.Name)
	if err != nil {
		return wire.Result{}, err
	}
	if len(e.parsed.Arguments) != len(description.Params) {
		return wire.Result{}, sqlstate.Errorf(sqlstate.SyntaxError,
			"wrong number of parameters for prepared statement %q", e.parsed.Name)
	}
	params := make([]pgtypes.Value, len(description.Params))
	for i, oid := range description.Params {
		if params[i], err = e.session.evaluate(ctx, e.parsed.Arguments[i], e.parsed.Rules); err != nil {
			return wire.Result{}, err
		}
		params[i].Type = oid
	}
	return body.Execute(ctx, params)
}

// evaluate returns the value of an expression.
func (s *session) evaluate(ctx context.Context, expression string, rules sqllex.Rules) (pgtypes.Value, error) {
	scanner := sqllex.NewScanner(expression, rules)
	token := scanner.Next()
	if token.Text == expression && (token.Kind == sqllex.String || token.Kind == sqllex.Number) {
		return pgtypes.Value{Text: token.Value()}, nil
	}
	route, err := s.route(ctx, translate.NewGeneric("SELECT ("+expression+")", rules), nil)
	if err != nil {
		return pgtypes.Value{}, err
	}
	if route.Effect != operation.Reads {
		return pgtypes.Value{}, sqlstate.Errorf(sqlstate.FeatureNotSupported, "an argument of EXECUTE must not write")
	}
	outcome, err := route.Execute(ctx, nil)
	if err != nil {
		return pgtypes.Value{}, err
	}
	return result.Scalar(ctx, outcome.Rows)
}

func (s *session) deallocateStatement(name string) wire.Statement {
	if name == "" {
		return command("DEALLOCATE ALL", func(context.Context) error {
			s.client.DeallocateAll()
			return nil
		})
	}
	return command("DEALLOCATE", func(context.Context) error { return s.client.Deallocate(name) })
}
