package forward

import (
	"context"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/catalog/system"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/translate/dialect"
	"github.com/clickrunner/clickrunner/wire"
)

// Statement is a statement that the home server runs.
type Statement struct {
	forwarder *Forwarder
	generic   *translate.Generic
	effect    operation.Effect
	// mixed is set if the catalog must first answer some of its parts.
	mixed       *catalog.Mixed
	readsSystem bool
	// clusterCalls have given way to tables' names in generic, unless one has the error badCall.
	clusterCalls []translate.ClusterCall
	badCall      error
	// queues says that its rows become a runner's jobs, or choose among them.
	queues bool
	// evaluates is set for Constants.
	evaluates bool
	// isOurs says that the proxy has written it, in ClickHouse's dialect.
	isOurs bool
}

// Ours marks a statement that the proxy has written in ClickHouse's dialect, whatever the session's.
func (st *Statement) Ours() *Statement {
	st.isOurs = true
	return st
}

// ForRunner marks a query whose rows become a runner's jobs, or choose among them.
func (st *Statement) ForRunner() *Statement {
	st.queues = true
	return st
}

// Use says what becomes of the statement's values.
func (st *Statement) Use() dialect.Use {
	switch {
	case st.queues:
		return dialect.Queued
	case st.effect == operation.Reads:
		return dialect.Shown
	}
	return dialect.Stored
}

// judge refuses a write whose values would differ in the other dialect, and says so of a read.
func (st *Statement) judge(translation *dialect.Translation, params []pgtypes.Value) error {
	session := st.forwarder.Session
	differences := translation.Differences(params, session.Values().Zone)
	for _, difference := range differences {
		if err := translation.Refusal(difference, st.Use()); err != nil {
			return err
		}
	}
	for _, difference := range differences {
		session.Notify(difference.Notice())
	}
	return nil
}

// Plain returns a statement that is sent by itself, with no help from the catalog.
func (f *Forwarder) Plain(generic *translate.Generic) *Statement {
	st := &Statement{forwarder: f, effect: operation.Defines, readsSystem: system.MayRead(generic)}
	st.generic, st.clusterCalls, st.badCall = translate.WithoutClusterCalls(generic)
	switch generic.Verb {
	case "INSERT", "UPDATE", "DELETE", "TRUNCATE", "OPTIMIZE", "KILL":
		st.effect = operation.Writes
	case "SYSTEM":
		st.effect = operation.Writes
		if generic.FlushesLogs() {
			st.effect = operation.Reads
		}
	default:
		if generic.IsRead() {
			st.effect = operation.Reads
		}
	}
	return st
}

// Route binds a statement that is ClickHouse's.
func (f *Forwarder) Route(ctx context.Context, generic *translate.Generic) (route operation.Route, err error) {
	st := f.Plain(generic)
	text, rules := st.generic.Text, st.generic.Rules
	route = operation.Route{Owner: operation.ClickHouse, Effect: st.effect, Statement: st}
	switch verb := generic.Verb; {
	case verb == "INSERT" && st.clusterCalls == nil && sqlkind.InspectInsert(text, rules).Source == sqlkind.FromValues:
		route.Effect, route.Statement = operation.Batches, batchedInsert{st}
	case slices.Contains([]string{"SELECT", "INSERT", "UPDATE", "DELETE"}, verb) && catalog.Mentioned(text, rules):
		st.mixed, err = catalog.FindMixed(ctx, f.Catalog, text, rules, f.MeansClickHouse(st.generic))
	}
	return route, err
}

// Translate returns the statement as ClickHouse is to run it with these values,
// or without them to be described.
func (st *Statement) Translate(
	ctx context.Context, declared []pgtypes.OID, values ...pgtypes.Value,
) (_ *dialect.Translation, err error) {
	if st.badCall != nil {
		return nil, st.badCall
	}
	f := st.forwarder
	request, err := f.request(ctx, st.generic.Text, st.generic.Rules)
	if err != nil {
		return nil, err
	}
	request.Declared, request.Values, request.Fresh = declared, values, environment{Forwarder: f, ctx: ctx, fresh: true}
	if st.clusterCalls != nil {
		request.Environment = withClusterCalls{environment{Forwarder: f, ctx: ctx}, st.clusterCalls}
		request.Fresh = withClusterCalls{environment{Forwarder: f, ctx: ctx, fresh: true}, st.clusterCalls}
	}
	request.Session.MakesJobs, request.Session.Dumps = st.queues, st.generic.Dumps
	request.Session.Evaluates = st.evaluates
	if st.isOurs {
		request.Session.Dialect = dialect.ClickHouse
	}
	if st.mixed != nil {
		// The catalog's values can change from one run to the next.
		if request.Text, err = st.mixed.Text(ctx); err != nil {
			return nil, err
		}
	}
	return f.Translations.Translate(request)
}

// DescribeParameters implements wire.ParameterDescriber.
func (st *Statement) DescribeParameters(ctx context.Context, declared []pgtypes.OID) ([]pgtypes.OID, error) {
	translation, err := st.Translate(ctx, declared)
	if err != nil {
		return nil, err
	}
	return translation.Params, nil
}

// Describe implements wire.Statement.
func (st *Statement) Describe(ctx context.Context, declared []pgtypes.OID) (wire.Description, error) {
	translation, err := st.Translate(ctx, declared)
	if err != nil {
		return wire.Description{}, err
	}
	description := wire.Description{Params: translation.Params, Fields: translation.Fields}
	if description.Fields != nil || st.generic.Verb != "SELECT" && !st.generic.IsRead() {
		return description, nil
	}
	header, err := st.Header(ctx, translation)
	if err == nil && header != nil {
		description.Fields = typemap.Fields(header, translation.IsCount)
	}
	return description, err
}

// Header returns the columns that ClickHouse gives the translation of a read.
// Only a SELECT can be described without being started; the other reads are listings.
func (st *Statement) Header(ctx context.Context, translation *dialect.Translation) (*chblock.Block, error) {
	described := execution{st, translation, translation.Placeholders()}
	query, err := described.query(ctx, translation.Text)
	if err != nil {
		return nil, err
	}
	query.Purpose = chconn.Internal
	if st.queues {
		KeepOutOfLog(&query)
	}
	isSelect := st.generic.Verb == "SELECT"
	if isSelect {
		query.Text = "DESCRIBE (" + query.Text + "\n)"
		withoutExternalRows(query.External)
	}
	stream, err := st.forwarder.Stream(ctx, query)
	if err != nil {
		return nil, withEvidence(err, translation)
	}
	var columns []chblock.Def
	err = stream.Each(ctx, chblock.EachRow(func(values []*chblock.Column, row int) {
		if isSelect {
			columns = append(columns, chblock.Def{Name: values[0].String(row), Type: values[1].String(row)})
		}
	}))
	if err != nil || !isSelect {
		return stream.Header(), withEvidence(err, translation)
	}
	return chblock.New(columns...)
}

// withoutExternalRows keeps only the columns of a query's external tables, for
// a query that is described and not run.
func withoutExternalRows(tables []chconn.Table) {
	for i, table := range tables {
		tables[i].Blocks = func(send func(*chblock.Block) error) error {
			var outcome error
			enough := cherr.Errorf(cherr.QueryWasCancelled, "Only the columns are needed")
			err := table.Blocks(func(header *chblock.Block) error {
				outcome = send(header)
				return enough
			})
			if err == error(enough) { //nolint:errorlint // it is this very error or another one
				return outcome
			}
			return err
		}
	}
}

// withEvidence adds why a statement went as ClickHouse's when ClickHouse cannot
// make sense of it either, since the mistake may then be just that.
func withEvidence(err error, t *dialect.Translation) error {
	if !t.Guessed() || cherr.CodeOf(err) == 0 {
		return err
	}
	report := sqlstate.Of(err)
	if !strings.HasPrefix(string(report.Code), "42") ||
		report.Code == sqlstate.InsufficientPrivilege || report.Hint != "" {
		return err
	}
	hinted := sqlstate.Errorf(report.Code, "%w", err).
		WithHint("It was sent as ClickHouse SQL, because of " + t.Evidence + ".")
	hinted.Message, hinted.Detail = report.Message, report.Detail
	return hinted
}
