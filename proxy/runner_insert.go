package proxy

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/translate/dialect"
	"github.com/clickrunner/clickrunner/wire"
)

// runnerInsert is an INSERT into a runner.
type runnerInsert struct {
	target *runnerTarget
	parsed *translate.RunnerInsert
	rules  sqllex.Rules

	// These keep their memory from one execution to the next.
	sink  runnerSink
	cells [len(jobColumns)]translate.Cell
}

func (s *session) runnerInsertOperation(
	ctx context.Context, into *translate.InsertInto, rules sqllex.Rules,
) (operation, error) {
	name, found, err := s.findRunner(ctx, into.Name)
	if !found {
		return nil, err
	}
	parsed, err := into.Parse()
	if err != nil {
		return nil, err
	}
	target, err := s.targetOf(ctx, name, parsed.Columns)
	if err != nil {
		return nil, err
	}
	return &runnerInsert{target: target, parsed: parsed, rules: rules}, nil
}

func (*runnerInsert) effect() effect { return queues }

func (i *runnerInsert) returned() []pgtypes.Field {
	if i.parsed.Returning == "" {
		return nil
	}
	return []pgtypes.Field{pgtypes.NewField(i.parsed.Returning, pgtypes.Int8)}
}

// Describe implements wire.Statement.
func (i *runnerInsert) Describe(ctx context.Context, declared []pgtypes.OID) (wire.Description, error) {
	err := i.target.checkAccess(ctx)
	switch {
	case err != nil:
	case i.parsed.Values != nil:
		declared, err = i.describeValues(ctx, declared)
	case i.parsed.Select != "":
		declared, err = i.source().DescribeParameters(ctx, declared)
	}
	return wire.Description{Params: declared, Fields: i.returned()}, err
}

// Execute implements wire.Statement.
func (i *runnerInsert) Execute(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
	sink := &i.sink
	err := i.target.reopen(ctx, sink)
	if err != nil {
		return wire.Result{}, err
	}
	defer sink.discard()
	for _, setting := range i.parsed.Settings {
		if setting.Name == "max_execution_time" {
			sink.timeLimit = setting.Value
		}
	}
	switch {
	case i.parsed.Values != nil:
		err = i.addValues(ctx, params)
	case catalog.Mentioned(i.parsed.Select, i.rules):
		err = i.addRouted(ctx, params)
	default:
		err = i.addSelected(ctx, params)
	}
	if err != nil {
		return wire.Result{}, err
	}
	outcome := wire.Result{Command: "INSERT 0", Counted: true}
	if outcome.Count, err = sink.finish(ctx); err == nil && i.parsed.Returning != "" {
		outcome.Rows = &jobIDRows{fields: i.returned(), next: sink.firstID, end: sink.firstID + uint64(outcome.Count)}
	}
	return outcome, err
}

// checkWidth lets an INSERT that lists no columns leave out the last ones, as PostgreSQL does.
func (i *runnerInsert) checkWidth(values int) error {
	if columns := len(i.target.columns); values > columns || values < columns && i.parsed.Columns != nil {
		return cherr.Errorf(cherr.NumberOfColumnsDoesntMatch,
			"The INSERT is for %d columns, but a row has %d values", columns, values)
	}
	return nil
}

// sourceQuery is a client's query whose rows the proxy reads itself. It is
// logged as ours, since it is only a part of what the client ran.
func (s *session) sourceQuery(
	ctx context.Context, translation *dialect.Translation, arguments []dialect.Argument,
) (chconn.Query, error) {
	query, err := s.boundQuery(ctx, translation, translation.Text, arguments)
	query.Purpose = chconn.Internal
	return query, err
}

func (s *session) openSource(
	ctx context.Context, generic *translate.Generic, params []pgtypes.Value, settings ...chconn.Setting,
) (*chconn.Stream, error) {
	translation, arguments, err := s.bind(ctx, generic, params)
	if err != nil {
		return nil, err
	}
	query, err := s.sourceQuery(ctx, translation, arguments)
	if err != nil {
		return nil, err
	}
	query.Settings = append(query.Settings, settings...)
	return s.stream(ctx, query)
}

func (i *runnerInsert) settings() (settings []chconn.Setting) {
	for _, setting := range i.parsed.Settings {
		settings = append(settings, chconn.Setting{Name: setting.Name, Value: setting.Value})
	}
	return settings
}

// openFormat has ClickHouse read inline data. Every column that can be is
// nullable there, so that a value that is left out gets the runner's default.
func (i *runnerInsert) openFormat(ctx context.Context) (*chconn.Stream, error) {
	var structure []string
	for _, column := range i.target.columns {
		declared := i.target.definition.Column(column.name())
		declaration := declared.Type
		switch {
		case column != settingsColumn && column != dependsOnColumn:
			declaration = "Nullable(" + declaration + ")"
		case declared.Default != "":
			declaration += " DEFAULT " + declared.Default
		}
		structure = append(structure, sqllex.QuoteName(column.name())+" "+declaration)
	}
	s := i.target.session
	query := s.ownQuery(s.values, "SELECT * FROM format("+sqllex.QuoteString(i.parsed.Format)+
		", "+sqllex.QuoteString(strings.Join(structure, ", "))+", {_data:String})")
	query.Params = append(query.Params, chconn.StringParam("_data", i.parsed.Data))
	query.Settings = append(append(query.Settings, i.settings()...), chconn.Setting{
		Name: "max_threads", Value: "1", Optional: true,
	})
	return s.stream(ctx, query)
}

func (i *runnerInsert) source() *statement {
	return i.target.session.nested(translate.NewGeneric(i.parsed.Select, i.rules))
}

// addRouted takes the rows of a query that the catalog may have a part in.
func (i *runnerInsert) addRouted(ctx context.Context, params []pgtypes.Value) error {
	// Only bound, since as a statement it would first queue the rows that are held.
	query, err := i.source().bind(ctx)
	if err != nil {
		return err
	}
	if _, plain := query.(*forwarded); plain {
		return i.addSelected(ctx, params)
	}
	outcome, err := query.Execute(ctx, params)
	if err != nil {
		return err
	}
	defer outcome.Rows.Close()
	if err := i.checkWidth(len(outcome.Rows.Fields())); err != nil {
		return err
	}
	return result.Each(ctx, outcome.Rows, func(row []pgtypes.Value) error { return i.sink.addText(ctx, row) })
}

func (i *runnerInsert) addSelected(ctx context.Context, params []pgtypes.Value) (err error) {
	s, sink, columns := i.target.session, &i.sink, i.target.columns
	var stream *chconn.Stream
	if i.parsed.Select != "" {
		stream, err = s.openSource(ctx, translate.NewGeneric(i.parsed.Select, i.rules), params, i.settings()...)
	} else {
		stream, err = i.openFormat(ctx)
	}
	if err != nil {
		return err
	}
	defer stream.Close()
	if header := stream.Header(); header != nil {
		if err := i.checkWidth(len(header.Columns)); err != nil {
			return err
		}
		columns = columns[:len(header.Columns)]
	}
	add := func(block *chblock.Block) error {
		for row := range block.Rows() {
			for j, column := range columns {
				if err := sink.row.setFrom(column, block.Columns[j], row); err != nil {
					return err
				}
			}
			if err := sink.endRow(ctx); err != nil {
				return err
			}
		}
		return nil
	}
	return stream.Each(ctx, func(block *chblock.Block) error { return s.readable(ctx, block, columns, add) })
}

// jobIDRows is the result of RETURNING job_id.
type jobIDRows struct {
	fields    []pgtypes.Field
	next, end uint64
}

// Fields implements result.Rows.
func (r *jobIDRows) Fields() []pgtypes.Field { return r.fields }

// Append implements result.Rows.
func (r *jobIDRows) Append(_ context.Context, buf []byte, formats []pgtypes.Format, limit int) ([]byte, int, error) {
	for count := 0; ; {
		if r.next == r.end {
			return buf, count, io.EOF
		}
		longer, err := result.AppendRow(buf, r.fields, formats, []pgtypes.Value{{Text: strconv.FormatUint(r.next, 10)}})
		if err != nil {
			return buf, count, err
		}
		buf, r.next = longer, r.next+1
		count++
		if count == limit || len(buf) > result.ChunkSize {
			return buf, count, nil
		}
	}
}

// Close implements result.Rows.
func (r *jobIDRows) Close() { r.next = r.end }

// inferredTypes are the types of a statement's parameters, as far as known.
type inferredTypes []pgtypes.OID

func parameterTypes(declared []pgtypes.OID) inferredTypes { return slices.Clone(declared) }

// infer gives a type to a cell's parameters that have none yet.
func (t *inferredTypes) infer(cell translate.Cell, oid pgtypes.OID) {
	for _, item := range cell.Items {
		t.infer(item, pgtypes.Text)
	}
	if cell.Kind != translate.ParameterCell {
		return
	}
	for len(*t) < cell.Parameter {
		*t = append(*t, pgtypes.Unspecified)
	}
	if known := &(*t)[cell.Parameter-1]; *known == pgtypes.Unspecified || *known == pgtypes.Unknown {
		*known = oid
	}
}

// settled makes text of the parameters that nothing gave a type.
func (t inferredTypes) settled() []pgtypes.OID {
	settled := slices.Clone(t)
	for i, oid := range settled {
		if oid == pgtypes.Unspecified {
			settled[i] = pgtypes.Text
		}
	}
	return settled
}
