package forward

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/chwrite"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/secrets"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/translate/dialect"
	"github.com/clickrunner/clickrunner/wire"
)

// execution is a statement with the values of its parameters.
type execution struct {
	*Statement
	translation *dialect.Translation
	arguments   []dialect.Argument
}

// bind translates a statement and turns its parameters into ClickHouse's.
func (st *Statement) bind(ctx context.Context, params []pgtypes.Value) (execution, error) {
	translation, err := st.Translate(ctx, pgtypes.TypesOf(params), params...)
	if err != nil {
		return execution{}, err
	}
	if err := st.judge(translation, params); err != nil {
		return execution{}, err
	}
	arguments, err := translation.Bind(params, st.forwarder.Session.Values().Zone)
	return execution{st, translation, arguments}, err
}

// query returns one of the translation's texts, ready to be sent.
func (e execution) query(ctx context.Context, text string) (chconn.Query, error) {
	f := e.forwarder
	query := f.UserQuery(text)
	if e.effect == operation.Defines {
		// A table would keep the zone for its keys until the server restarts, and then lose rows.
		query.Settings = slices.DeleteFunc(query.Settings, func(s chconn.Setting) bool {
			return s.Name == zoneSettingName
		})
	}
	if err := f.carryTemporary(ctx, &query); err != nil {
		return query, err
	}
	query.Settings = withSettings(query.Settings, e.translation.Settings)
	for _, argument := range e.arguments {
		query.Params = append(query.Params, chconn.Param(argument))
	}
	if e.translation.ReadsItself && text == e.translation.Text {
		if err := f.carrySubqueries(ctx, &query); err != nil {
			return query, err
		}
	}
	if err := e.attachClusterRows(ctx, &query); err != nil {
		return query, err
	}
	if !e.readsSystem {
		return query, nil
	}
	return f.System.Supply(ctx, query, e.generic, zoneSetting(f.Session.Values()))
}

func withSettings(settings []chconn.Setting, needed []dialect.Setting) []chconn.Setting {
	for _, setting := range needed {
		settings = append(settings, chconn.Setting{Name: setting.Name, Value: setting.Value})
	}
	return settings
}

// start sends one of the translation's texts.
func (e execution) start(ctx context.Context, text string) (*chconn.Stream, error) {
	query, err := e.query(ctx, text)
	if err != nil {
		return nil, err
	}
	if e.effect != operation.Reads && chwrite.MayMutate(text) {
		return e.mutate(ctx, query)
	}
	stream, err := e.forwarder.Stream(ctx, query)
	return stream, withEvidence(err, e.translation)
}

// abortTimeout bounds the killing of a mutation whose statement has ended.
const abortTimeout = 5 * time.Second

// mutate leaves no mutation running behind a statement that is cancelled or fails, or else says so.
func (e execution) mutate(ctx context.Context, query chconn.Query) (*chconn.Stream, error) {
	f := e.forwarder
	query.ID = uuid.NewString()
	sent := chwrite.Sent{QueryID: query.ID, Text: query.Text, At: time.Now()}
	query.OnNode = func(node chconn.NodeID) { sent.Node = node }
	stream, err := f.Stream(ctx, query)
	if err == nil || chconn.NotSent(err) || chconn.Unanswered(err) || !chwrite.MayOutlive(err) {
		return stream, withEvidence(err, e.translation)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	f.Session.Wrote()
	return nil, sqlstate.Of(err).WithHint(chwrite.Abort(ctx, f.Account.Pool(), query.Database, sent, err))
}

// Open starts a query whose rows the proxy reads itself, with further settings and
// arguments. It is logged as ours, since it is only a part of what the client ran.
func (st *Statement) Open(
	ctx context.Context, params []pgtypes.Value, settings []chconn.Setting, arguments ...chconn.Param,
) (*chconn.Stream, error) {
	e, err := st.bind(ctx, params)
	if err != nil {
		return nil, err
	}
	query, err := e.query(ctx, e.translation.Text)
	if err != nil {
		return nil, err
	}
	query.Purpose = chconn.Internal
	query.Settings = append(query.Settings, settings...)
	query.Params = append(query.Params, arguments...)
	if st.queues {
		KeepOutOfLog(&query)
	}
	return st.forwarder.Stream(ctx, query)
}

// Constants returns the one row of a query that selects the expressions of VALUES,
// or nil if it has to be opened for that.
func (st *Statement) Constants(ctx context.Context, params []pgtypes.Value) ([]pgtypes.Value, error) {
	evaluating := *st
	evaluating.evaluates = true
	translation, err := evaluating.Translate(ctx, pgtypes.TypesOf(params), params...)
	if err != nil || translation.Constants == nil {
		return nil, err
	}
	return translation.Constants, st.judge(translation, params)
}

// KeepOutOfLog is for a query that makes jobs. ClickHouse masks the secrets of a query in its log,
// but not those of a query within a string, and the strings may come apart or as parameters.
func KeepOutOfLog(query *chconn.Query) {
	mayHoldSecret := func(param chconn.Param) bool { return secrets.MayHold(param.Value) }
	if secrets.MayHold(query.Text) || slices.ContainsFunc(query.Params, mayHoldSecret) {
		query.Settings = append(query.Settings, chconn.Setting{Name: "log_queries", Value: "0", Optional: true})
	}
}

// Execute implements wire.Statement.
func (st *Statement) Execute(ctx context.Context, params []pgtypes.Value) (outcome wire.Result, err error) {
	e, err := st.bind(ctx, params)
	if err != nil {
		return wire.Result{}, err
	}
	f, translation := st.forwarder, e.translation
	// ClickHouse has more kinds of space and comment, so it may see a write where we saw none.
	if values := f.Session.Values(); (values.ReadOnly || values.RefusesWrites) && !st.generic.FlushesLogs() &&
		!sqlkind.IsRead(translation.Text, sqllex.ClickHouse) {
		return wire.Result{}, operation.ErrReadOnly
	}
	outcome = wire.Result{Command: cmp.Or(translation.Command, st.generic.Command())}
	if outcome.Count, err = e.affectedRows(ctx); err != nil {
		return wire.Result{}, err
	}
	stream, err := e.start(ctx, translation.TextWith(e.arguments))
	for i := 0; err == nil && i < len(translation.Then); i++ {
		stream.Close()
		stream, err = e.start(ctx, translation.Then[i])
		if err != nil {
			err = f.partlyDone(err, append([]string{translation.Text}, translation.Then[:i]...))
		}
	}
	if st.effect == operation.Defines {
		if refreshErr := f.temporary.refresh(ctx); err == nil && refreshErr != nil {
			stream.Close()
			err = refreshErr
		}
	}
	if err != nil {
		return wire.Result{}, e.explainInsert(f.explainFailure(err, st.effect))
	}
	switch cmp.Or(translation.Command, st.generic.Verb) {
	case "INSERT", "SELECT":
		// A SELECT without a result has filled a new table.
		if outcome.Count == 0 && stream.Header() == nil {
			outcome.Count = int64(stream.Progress().WrittenRows)
		}
		outcome.Counted = true
	case "UPDATE", "DELETE":
		outcome.Counted = true
	}
	if stream.Header() != nil {
		outcome.Rows, err = e.rowsOf(ctx, stream)
	}
	if err == nil && translation.Estimate != nil {
		outcome.Rows, err = e.withEstimate(ctx, outcome.Rows)
	}
	return outcome, err
}

// affectedRows counts what a write is about to change, where that can be told.
// ClickHouse reports nothing for an UPDATE or DELETE, and for an INSERT it adds
// the rows of materialized views.
func (e execution) affectedRows(ctx context.Context) (count int64, _ error) {
	translation := e.translation
	if translation.Count != "" {
		stream, err := e.start(ctx, translation.Count)
		if err == nil {
			err = stream.Each(ctx, func(block *chblock.Block) error {
				count = block.Columns[0].Int(0)
				return nil
			})
		}
		return count, err
	}
	if translation.Rows > 0 || e.generic.Verb != "INSERT" {
		return translation.Rows, nil
	}
	if insert := sqlkind.InspectInsert(e.generic.Text, e.generic.Rules); insert.Source == sqlkind.FromValues {
		count, _ = sqlkind.CountValues(e.generic.Text[insert.DataStart:], e.generic.Rules)
	}
	return count, nil
}

// explainInsert warns of an INSERT ... SELECT that has failed while it ran. ClickHouse stores its rows
// a block at a time, and does not tell how many it has.
func (e execution) explainInsert(err error) error {
	report := *sqlstate.Of(err)
	if e.generic.Verb != "INSERT" || report.Hint != "" || strings.HasPrefix(string(report.Code), "42") ||
		sqlkind.InspectInsert(e.generic.Text, e.generic.Rules).Source != sqlkind.FromQuery {
		return err
	}
	report.Hint = "ClickHouse may have stored the blocks before the failure, each of about a million rows by default."
	return &report
}

// partlyDone adds to the error of a statement with several steps which of them have been made.
func (f *Forwarder) partlyDone(err error, steps []string) error {
	f.Session.Wrote()
	report := *sqlstate.Of(err)
	report.Message = "the statement failed part-way: " + report.Message
	report.Detail = "These steps were made, and stay: " + strings.Join(steps, "; ")
	return &report
}

// explainFailure says when a failed write may have had an effect all the same.
func (f *Forwarder) explainFailure(err error, effect operation.Effect) error {
	if effect == operation.Reads || !chconn.Unanswered(err) || cherr.CodeOf(err) != 0 {
		return err
	}
	f.Session.Wrote()
	return sqlstate.Errorf(sqlstate.StatementCompletionUnknown, "%w", err).
		WithHint("The statement was sent, and may have taken effect.")
}

// rowsOf takes over the stream of the translation's text, and returns it as a
// result. A read whose header shows values that only ClickHouse can decode is
// stopped there, and asked again with those values as text.
func (e execution) rowsOf(ctx context.Context, stream *chconn.Stream) (_ result.Rows, err error) {
	fields, text := e.translation.Fields, e.translation.Text
	if fields == nil {
		fields = typemap.Fields(stream.Header(), e.translation.IsCount)
	}
	if printable := typemap.Printable(stream.Header(), text); printable != "" && e.effect == operation.Reads {
		stream.Close()
		if stream, err = e.start(ctx, printable); err != nil {
			return nil, err
		}
	}
	return typemap.NewRows(stream, fields, e.forwarder.Session.Values().Zone), nil
}
