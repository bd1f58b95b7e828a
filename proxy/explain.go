package proxy

import (
	"context"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/translate/dialect"
	"github.com/clickrunner/clickrunner/wire"
)

// explainedText returns the statement after EXPLAIN TRANSLATION. isOurs is false for any other EXPLAIN.
func explainedText(explain *translate.Generic) (text string, isOurs bool) {
	scanner := sqllex.NewScanner(explain.Text, explain.Rules)
	scanner.Next()
	keyword := scanner.Next()
	if !keyword.Is("TRANSLATION") {
		return "", false
	}
	return strings.TrimSpace(explain.Text[keyword.End():]), true
}

// translator is a statement that ClickHouse is sent in translation.
type translator interface {
	Translate(ctx context.Context, declared []pgtypes.OID, values ...pgtypes.Value) (*dialect.Translation, error)
	Use() dialect.Use
}

// routeExplain binds EXPLAIN TRANSLATION, which shows the route of a statement and does not run it.
func (s *session) routeExplain(ctx context.Context, text string, declared []pgtypes.OID) (operation.Route, error) {
	parsed, err := explainedStatement(ctx, text, s.values.Rules)
	if err != nil {
		return operation.Route{}, err
	}
	route, err := s.route(ctx, parsed, declared)
	fields := operation.TextFields("dialect", "statement", "note", "owner")
	run := func(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
		rows, err := explain(ctx, route, params, s.values.Zone)
		return wire.Result{Command: "EXPLAIN", Rows: result.NewStatic(fields, rows)}, err
	}
	action := operation.Action{Params: route.Parameters, Fields: fields, Run: run}
	return operation.Route{Owner: operation.Session, Effect: operation.Reads, Statement: action}, err
}

// explainedStatement parses text. The query of a cursor or of COPY TO stands for the whole.
func explainedStatement(ctx context.Context, text string, rules sqllex.Rules) (translate.Statement, error) {
	statements, err := translate.Split(ctx, text, rules)
	if err != nil {
		return nil, err
	}
	if len(statements) != 1 || sqlkind.Verb(text, rules) == "EXPLAIN" {
		return nil, sqlstate.Errorf(sqlstate.SyntaxError, "EXPLAIN TRANSLATION takes one statement, other than EXPLAIN")
	}
	switch st := statements[0].(type) {
	case *translate.Declare:
		return st.Query, nil
	case *translate.Generic:
		if st.Verb == "COPY" {
			parsed, _ := translate.ParseCopy(st) // routing reports the error
			if to, ok := parsed.(*translate.CopyTo); ok {
				return to.Query, nil
			}
		}
	}
	return statements[0], nil
}

// explain returns a row for each text that ClickHouse would be sent, or one row without a text.
func explain(
	ctx context.Context, route operation.Route, params []pgtypes.Value, zone *time.Location,
) (rows [][]pgtypes.Value, _ error) {
	null, owner := pgtypes.Value{Null: true}, pgtypes.Value{Text: string(route.Owner)}
	sent, translates := route.Statement.(translator)
	if route.Owner == operation.Catalog {
		_, err := route.Describe(ctx, pgtypes.TypesOf(params))
		return append(rows, []pgtypes.Value{
			{Text: dialect.PostgreSQL.String()}, null, {Text: "evidence: nothing that PostgreSQL lacks"}, owner,
		}), err
	}
	if route.Owner != operation.ClickHouse || !translates {
		return append(rows, []pgtypes.Value{null, null, null, owner}), nil
	}
	translation, err := sent.Translate(ctx, pgtypes.TypesOf(params), params...)
	if err != nil {
		return nil, err
	}
	notes := []string{"evidence: " + translation.Evidence}
	for _, difference := range translation.Differences(params, zone) {
		verdict := "differs in "
		if translation.Refusal(difference, sent.Use()) != nil {
			verdict = "refused for "
		}
		notes = append(notes, verdict+difference.Construct)
	}
	for _, cost := range translation.Costs {
		notes = append(notes, "costly: "+cost.String())
	}
	for _, setting := range translation.Settings {
		notes = append(notes, setting.Name+" = "+setting.Value)
	}
	note := pgtypes.Value{Text: strings.Join(notes, "; ")}
	for _, text := range append([]string{translation.Count, translation.Text}, translation.Then...) {
		if text != "" {
			rows = append(rows, []pgtypes.Value{{Text: translation.Dialect.String()}, {Text: text}, note, owner})
		}
	}
	return rows, nil
}
