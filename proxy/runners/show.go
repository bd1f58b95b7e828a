package runners

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/clickrunner/clickrunner/catalog/system"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

// inspect binds EXISTS, SHOW CREATE, SHOW COLUMNS and DESCRIBE.
func (f *Front) inspect(
	ctx context.Context, st *translate.InspectTable, generic *translate.Generic,
) (operation.Route, error) {
	name, isRunner, err := f.find(ctx, st.Name)
	if err != nil {
		return operation.Route{}, err
	}
	// DESCRIBE of a system table is ClickHouse's, like any other read of it.
	if !isRunner && (!system.Has(name) || st.Inspection == translate.DescribeColumns) {
		return f.Home.Route(ctx, generic)
	}
	tag, fields := "SHOW", operation.TextFields("statement")
	switch st.Inspection {
	case translate.TableExists:
		tag, fields = "EXISTS", []pgtypes.Field{pgtypes.NewField("result", pgtypes.Int2)}
	case translate.ShowColumns:
		fields = operation.TextFields("field", "type", "null", "key", "default", "extra")
	case translate.DescribeColumns:
		tag, fields = "DESCRIBE", operation.TextFields(
			"name", "type", "default_type", "default_expression", "comment", "codec_expression", "ttl_expression")
	}
	return owned(operation.Reads, operation.Listing(tag, fields, func(ctx context.Context) ([][]pgtypes.Value, error) {
		if isRunner {
			return f.inspectRunner(ctx, name, st.Inspection)
		}
		return inspectSystemTable(system.Find(name.Database, name.Table), st.Inspection), nil
	})), nil
}

func oneValue(text string) [][]pgtypes.Value { return [][]pgtypes.Value{result.Texts(text)} }

func (f *Front) inspectRunner(
	ctx context.Context, name runnerdef.Name, inspection translate.Inspection,
) (rows [][]pgtypes.Value, _ error) {
	if inspection == translate.TableExists {
		return oneValue("1"), f.Control.Require(ctx, name, control.Seeing)
	}
	definition, err := f.Control.Definition(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case inspection == translate.ShowColumns:
		return showColumns(system.RunnerColumns(definition)), nil
	case inspection == translate.ShowCreate && control.IsTemporary(name):
		return oneValue(
			strings.Replace(definition.ShowCreate(), "TABLE "+name.Database+".", "TEMPORARY TABLE ", 1)), nil
	case inspection == translate.ShowCreate:
		return oneValue(definition.ShowCreate()), nil
	}
	for _, c := range definition.Columns {
		rows = append(rows, result.Texts(c.Name, c.Type, c.DefaultKind, c.Default, c.Comment, c.Codec, ""))
	}
	return rows, nil
}

func inspectSystemTable(table *system.Table, inspection translate.Inspection) [][]pgtypes.Value {
	switch inspection {
	case translate.ShowCreate:
		return oneValue(table.ShowCreate())
	case translate.ShowColumns:
		return showColumns(table.Columns)
	}
	return oneValue("1")
}

func showColumns(columns []schema.Column) (rows [][]pgtypes.Value) {
	for _, column := range columns {
		nullable := "NO"
		if strings.HasPrefix(column.Type, "Nullable(") {
			nullable = "YES"
		}
		row := result.Texts(column.Name, column.Type, nullable, "", column.Default, "")
		row[4].Null = column.Default == ""
		rows = append(rows, row)
	}
	return rows
}

// showTablesQuery lists a database's tables with those in _names. It takes the
// columns to show, a condition and a LIMIT clause.
const showTablesQuery = "SELECT %s FROM " +
	"(SELECT * FROM system.tables WHERE database = {_database:String} " +
	"AND name NOT IN {_names:Array(String)}) AS listed " +
	"FULL JOIN (SELECT {_database:String} AS database, arrayJoin({_names:Array(String)}) AS name, " +
	"transform(name, {_names:Array(String)}, {_engines:Array(String)}, '') AS engine) AS added " +
	"USING (database, name, engine) WHERE %s\nORDER BY name %s"

// showTables adds our tables to ClickHouse's list, if the database has any.
func (f *Front) showTables(
	ctx context.Context, show *translate.ShowTables, generic *translate.Generic,
) (operation.Route, error) {
	database := cmp.Or(show.Database.Table, f.Session.Values().Database)
	if database != system.Database && !f.Control.HasRunners(database) {
		return f.Home.Route(ctx, generic)
	}
	columns := []string{"name"}
	if show.Full {
		columns = append(columns, "engine")
	}
	text := fmt.Sprintf(showTablesQuery, strings.Join(columns, ", "), cmp.Or(show.Condition, "1"), show.Limit)
	listing, fields := f.Home.Plain(translate.NewGeneric(text, generic.Rules)).Ours(), operation.TextFields(columns...)
	run := func(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
		names, engines := f.addedTables(ctx, database)
		if len(names) == 0 {
			return f.Home.Plain(generic).Execute(ctx, params)
		}
		stream, err := listing.Open(ctx, params, nil,
			chconn.StringParam("_database", database), arrayParam("_names", names), arrayParam("_engines", engines))
		if err != nil {
			return wire.Result{}, err
		}
		return wire.Result{Command: "SHOW", Rows: typemap.NewRows(stream, fields, f.Session.Values().Zone)}, nil
	}
	return owned(operation.Reads, operation.Action{Fields: fields, Run: run}), nil
}

func (f *Front) addedTables(ctx context.Context, database string) (names, engines []string) {
	for _, runner := range f.Control.Runners(ctx) {
		if runner.Name.Database == database {
			names, engines = append(names, runner.Name.Table), append(engines, translate.RunnerEngine)
		}
	}
	if database == system.Database {
		for _, table := range system.Tables() {
			names, engines = append(names, table.Name), append(engines, schema.ViewEngine)
		}
	}
	return names, engines
}

func arrayParam(name string, values []string) chconn.Param {
	return chconn.Param{Name: name, Value: "[" + sqllex.QuoteStrings(values) + "]"}
}
