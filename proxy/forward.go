package proxy

import (
	"cmp"
	"context"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/translate/dialect"
	"github.com/clickrunner/clickrunner/wire"
)

// forwarded is a statement that the home server runs, as the session's user.
type forwarded struct {
	session *session
	generic *translate.Generic
	kind    effect
}

func (s *session) forwardOperation(generic *translate.Generic) *forwarded {
	f := &forwarded{session: s, generic: generic, kind: defines}
	switch generic.Verb {
	case "INSERT", "UPDATE", "DELETE", "TRUNCATE", "OPTIMIZE", "KILL":
		f.kind = writes
	case "SYSTEM":
		f.kind = writes
		if generic.FlushesLogs() {
			f.kind = reads
		}
	default:
		if generic.IsRead() {
			f.kind = reads
		}
	}
	return f
}

func (f *forwarded) effect() effect { return f.kind }

// DescribeParameters implements wire.ParameterDescriber.
func (f *forwarded) DescribeParameters(ctx context.Context, declared []pgtypes.OID) ([]pgtypes.OID, error) {
	translation, err := f.session.translated(ctx, f.generic, declared)
	if err != nil {
		return nil, err
	}
	return translation.Params, nil
}

// Describe implements wire.Statement.
func (f *forwarded) Describe(ctx context.Context, declared []pgtypes.OID) (wire.Description, error) {
	s := f.session
	translation, err := s.translated(ctx, f.generic, declared)
	if err != nil {
		return wire.Description{}, err
	}
	description := wire.Description{Params: translation.Params, Fields: translation.Fields}
	if description.Fields != nil || f.generic.Verb != "SELECT" && !f.generic.IsRead() {
		return description, nil
	}
	query, err := s.boundQuery(ctx, translation, translation.Text, translation.Placeholders())
	if err != nil {
		return wire.Description{}, err
	}
	query.Purpose = chconn.Internal
	header, err := s.headerOf(ctx, query, f.generic.Verb == "SELECT")
	if err == nil && header != nil {
		description.Fields = typemap.Fields(header, translation.Text)
	}
	return description, withRejection(err, translation)
}

// headerOf returns a read's columns. Only a SELECT can be described without
// being started; the other reads are listings.
func (s *session) headerOf(ctx context.Context, query chconn.Query, isSelect bool) (*chblock.Block, error) {
	if isSelect {
		query.Text = "DESCRIBE (" + query.Text + "\n)"
		withoutExternalRows(query.External)
	}
	stream, err := s.stream(ctx, query)
	if err != nil {
		return nil, err
	}
	var columns []chblock.Def
	err = stream.Each(ctx, func(block *chblock.Block) error {
		for row := 0; isSelect && row < block.Rows(); row++ {
			columns = append(columns, chblock.Def{
				Name: block.Columns[0].String(row), Type: block.Columns[1].String(row),
			})
		}
		return nil
	})
	if err != nil || !isSelect {
		return stream.Header(), err
	}
	return chblock.New(columns...)
}

// Execute implements wire.Statement.
func (f *forwarded) Execute(ctx context.Context, params []pgtypes.Value) (outcome wire.Result, err error) {
	s := f.session
	translation, arguments, err := s.bind(ctx, f.generic, params)
	if err != nil {
		return wire.Result{}, err
	}
	if translation.Explanation != nil {
		return explained(translation), nil
	}
	// ClickHouse has more kinds of space and comment, so it may see a write where we saw none.
	if s.values.ReadOnly && !f.generic.FlushesLogs() && !sqlkind.IsRead(translation.Text, sqllex.ClickHouse) {
		return wire.Result{}, errReadOnly
	}
	outcome = wire.Result{Command: cmp.Or(translation.Command, f.generic.Command())}
	if outcome.Count, err = f.affectedRows(ctx, translation, arguments); err != nil {
		return wire.Result{}, err
	}
	stream, err := s.start(ctx, translation, translation.Text, arguments)
	for i := 0; err == nil && i < len(translation.Then); i++ {
		stream.Close()
		stream, err = s.start(ctx, translation, translation.Then[i], arguments)
	}
	if f.kind == defines {
		if refreshErr := s.temporary.refresh(ctx); err == nil && refreshErr != nil {
			stream.Close()
			err = refreshErr
		}
	}
	if err != nil {
		return wire.Result{}, f.explainFailure(err)
	}
	switch cmp.Or(translation.Command, f.generic.Verb) {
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
		outcome.Rows, err = f.rowsOf(ctx, stream, translation, arguments)
	}
	return outcome, err
}

// affectedRows counts what a write is about to change, where that can be told.
// ClickHouse reports nothing for an UPDATE or DELETE, and for an INSERT it adds
// the rows of materialized views.
func (f *forwarded) affectedRows(
	ctx context.Context, translation *dialect.Translation, arguments []dialect.Argument,
) (count int64, _ error) {
	if translation.Count != "" {
		stream, err := f.session.start(ctx, translation, translation.Count, arguments)
		if err == nil {
			err = stream.Each(ctx, func(block *chblock.Block) error {
				count = block.Columns[0].Int(0)
				return nil
			})
		}
		return count, err
	}
	if translation.Rows > 0 || f.generic.Verb != "INSERT" {
		return translation.Rows, nil
	}
	if insert := sqlkind.InspectInsert(translation.Text, sqllex.ClickHouse); insert.Source == sqlkind.FromValues {
		count, _ = sqlkind.CountValues(translation.Text[insert.DataStart:], sqllex.ClickHouse)
	}
	return count, nil
}

// explainFailure says when a failed write may have had an effect all the same.
func (f *forwarded) explainFailure(err error) error {
	if f.kind == reads || !chconn.Unanswered(err) || cherr.CodeOf(err) != 0 {
		return err
	}
	f.session.tx.wrote()
	return sqlstate.Errorf(sqlstate.StatementCompletionUnknown, "%w", err).
		WithHint("The statement was sent, and may have taken effect.")
}

// bind translates a statement and turns its parameters into ClickHouse's.
func (s *session) bind(
	ctx context.Context, generic *translate.Generic, params []pgtypes.Value,
) (*dialect.Translation, []dialect.Argument, error) {
	translation, err := s.translated(ctx, generic, pgtypes.TypesOf(params), params...)
	if err != nil {
		return nil, nil, err
	}
	arguments, err := translation.Bind(params, s.values.Zone)
	return translation, arguments, err
}

// start sends one of a translation's texts.
func (s *session) start(
	ctx context.Context, translation *dialect.Translation, text string, arguments []dialect.Argument,
) (*chconn.Stream, error) {
	query, err := s.boundQuery(ctx, translation, text, arguments)
	if err != nil {
		return nil, err
	}
	stream, err := s.stream(ctx, query)
	return stream, withRejection(err, translation)
}

// boundQuery returns one of a translation's texts, ready to be sent.
func (s *session) boundQuery(
	ctx context.Context, translation *dialect.Translation, text string, arguments []dialect.Argument,
) (chconn.Query, error) {
	query := s.userQuery(text)
	for _, setting := range translation.Settings {
		query.Settings = append(query.Settings, chconn.Setting{Name: setting.Name, Value: setting.Value})
	}
	for _, argument := range arguments {
		query.Params = append(query.Params, chconn.Param(argument))
	}
	err := s.withSystemTables(ctx, &query)
	return query, err
}
