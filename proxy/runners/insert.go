package runners

import (
	"context"
	"fmt"
	"strings"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/proxy/forward"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

// insert is an INSERT into a runner.
type insert struct {
	target *target
	parsed *translate.RunnerInsert
	rules  sqllex.Rules
	// returning is the zero value for an INSERT without RETURNING.
	returning returning

	// These keep their memory from one execution to the next.
	sink  sink
	cells [len(jobColumns)]translate.Cell
}

func (f *Front) insert(
	ctx context.Context, name runnerdef.Name, into *translate.InsertInto, rules sqllex.Rules,
) (operation.Route, error) {
	parsed, err := into.Parse(ctx)
	if err != nil {
		return operation.Route{}, err
	}
	statement, err := f.newInsert(ctx, name, parsed, rules)
	return owned(operation.Queues, statement), err
}

func (f *Front) newInsert(
	ctx context.Context, name runnerdef.Name, parsed *translate.RunnerInsert, rules sqllex.Rules,
) (*insert, error) {
	t, err := f.target(ctx, name, parsed.Columns)
	if err != nil {
		return nil, err
	}
	returned, err := newReturning(t.Definition, parsed.Returning)
	return &insert{target: t, parsed: parsed, rules: rules, returning: returned}, err
}

// Describe implements wire.Statement.
func (i *insert) Describe(ctx context.Context, declared []pgtypes.OID) (wire.Description, error) {
	err := i.target.front.Control.CheckQueue(ctx, &i.target.Target)
	switch {
	case err != nil:
	case i.parsed.Values != nil:
		declared, err = i.describeValues(ctx, declared)
	case i.parsed.Select != "":
		var source operation.Route
		source, err = i.source(ctx, declared)
		if err == nil {
			declared, err = source.Parameters(ctx, declared)
		}
	}
	return wire.Description{Params: declared, Fields: i.returning.fields}, err
}

// Execute implements wire.Statement.
func (i *insert) Execute(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
	sink := &i.sink
	err := sink.open(ctx, i.target)
	if err != nil {
		return wire.Result{}, err
	}
	defer sink.Discard()
	sink.returned = i.returning.start(ctx, sink.row.zone)
	for _, setting := range i.parsed.Settings {
		if setting.Name == "max_execution_time" {
			sink.insert.TimeLimit = setting.Value
		}
	}
	switch {
	case i.parsed.Values != nil:
		err = i.addValues(ctx, params)
	case i.parsed.Select != "":
		err = i.addSelected(ctx, params)
	default:
		err = i.addFormatted(ctx)
	}
	if err != nil {
		return wire.Result{}, err
	}
	outcome := wire.Result{Command: "INSERT 0", Counted: true}
	outcome.Count, err = sink.Finish(ctx)
	if err == nil && sink.returned != nil {
		outcome.Rows, sink.returned = sink.returned.of(sink.finished), nil
	}
	return outcome, err
}

// checkWidth lets an INSERT that lists no columns leave out the last ones, as PostgreSQL does.
func (i *insert) checkWidth(values int) error {
	if columns := len(i.target.columns); values > columns || values < columns && i.parsed.Columns != nil {
		return cherr.Errorf(cherr.NumberOfColumnsDoesntMatch,
			"The INSERT is for %d columns, but a row has %d values", columns, values)
	}
	return nil
}

func (i *insert) settings() (settings []chconn.Setting) {
	for _, setting := range i.parsed.Settings {
		settings = append(settings, chconn.Setting{Name: setting.Name, Value: setting.Value})
	}
	return settings
}

// addFormatted has ClickHouse read inline data. Every column that can be is
// nullable there, so that a value that is left out gets the runner's default.
func (i *insert) addFormatted(ctx context.Context) error {
	var structure []string
	for _, column := range i.target.columns {
		declared := i.target.Definition.Column(column.name())
		declaration := declared.Type
		switch {
		case column != settingsColumn && column != dependsOnColumn:
			declaration = "Nullable(" + declaration + ")"
		case declared.Default != "":
			declaration += " DEFAULT " + declared.Default
		}
		structure = append(structure, sqllex.QuoteName(column.name())+" "+declaration)
	}
	f := i.target.front
	query := f.Home.OwnQuery(f.Session.Values(), fmt.Sprintf("SELECT * FROM format(%s, %s, {_data:String})",
		sqllex.QuoteString(i.parsed.Format), sqllex.QuoteString(strings.Join(structure, ", "))))
	query.Params = append(query.Params, chconn.StringParam("_data", i.parsed.Data))
	query.Settings = append(query.Settings, i.settings()...)
	query.Settings = append(query.Settings, chconn.Setting{Name: "max_threads", Value: "1", Optional: true})
	forward.KeepOutOfLog(&query)
	stream, err := f.Home.Stream(ctx, query)
	if err != nil {
		return err
	}
	return i.addBlocks(ctx, stream)
}

// source binds the SELECT. Its rows come from ClickHouse, as whole blocks, unless
// it names something of the catalog's.
func (i *insert) source(ctx context.Context, declared []pgtypes.OID) (operation.Route, error) {
	f, query := i.target.front, translate.NewGeneric(i.parsed.Select, i.rules)
	if catalog.Mentioned(query.Text, query.Rules) {
		return f.Session.RouteQuery(ctx, query, declared)
	}
	route, err := f.Home.Route(ctx, query)
	if forwarded, ok := route.Statement.(*forward.Statement); ok {
		forwarded.ForRunner()
	}
	return route, err
}

func (i *insert) addSelected(ctx context.Context, params []pgtypes.Value) error {
	source, err := i.source(ctx, pgtypes.TypesOf(params))
	if err != nil {
		return err
	}
	if forwarded, ok := source.Statement.(*forward.Statement); ok {
		stream, err := forwarded.Open(ctx, params, i.settings())
		if err != nil {
			return err
		}
		return i.addBlocks(ctx, stream)
	}
	outcome, err := source.Execute(ctx, params)
	if err != nil {
		return err
	}
	defer outcome.Rows.Close()
	if err := i.checkWidth(len(outcome.Rows.Fields())); err != nil {
		return err
	}
	return result.Each(ctx, outcome.Rows, func(row []pgtypes.Value) error { return i.sink.AddText(ctx, row) })
}

// addBlocks takes the rows of a stream, and closes it.
func (i *insert) addBlocks(ctx context.Context, stream *chconn.Stream) error {
	sink, columns := &i.sink, i.target.columns
	defer stream.Close()
	if header := stream.Header(); header != nil {
		if err := i.checkWidth(len(header.Columns)); err != nil {
			return err
		}
		columns = columns[:len(header.Columns)]
	}
	add := func(read []readColumn, rows int) error {
		for row := range rows {
			for j, column := range columns {
				if err := sink.row.setFrom(column, read[j].values, read[j].first+row); err != nil {
					return err
				}
			}
			if err := sink.endRow(ctx); err != nil {
				return err
			}
		}
		return nil
	}
	return stream.Each(ctx, func(block *chblock.Block) error {
		return i.target.front.readable(ctx, block, columns, add)
	})
}
