package proxy

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/translate/dialect"
	"github.com/clickrunner/clickrunner/wire"
)

func (s *session) readDefinition(ctx context.Context, name runnerdef.Name) (*runnerdef.Definition, error) {
	if err := s.requireOn(ctx, name, "SHOW COLUMNS"); err != nil {
		return nil, err
	}
	return s.proxy.engine.Definition(name)
}

func columnsOf(definition *runnerdef.Definition) (columns []schema.Column) {
	for _, c := range definition.Columns {
		columns = append(columns, schema.Column{
			Name: c.Name, Type: c.Type, Comment: c.Comment, DefaultKind: c.DefaultKind, Default: c.Default,
		})
	}
	return columns
}

func (s *session) inspectOperation(ctx context.Context, inspect *translate.InspectTable) (operation, error) {
	name, found, err := s.findRunner(ctx, inspect.Name)
	switch {
	case inspect.Inspection == translate.TableExists && (found || isSystemTable(name)):
		fields := []pgtypes.Field{pgtypes.NewField("result", pgtypes.Int2)}
		return action{describe: returning(fields...),
			execute: func(ctx context.Context, _ []pgtypes.Value) (_ wire.Result, err error) {
				if found {
					err = s.requireOn(ctx, name, "SHOW TABLES")
				}
				return wire.Result{
					Command: "EXISTS", Rows: result.NewStatic(fields, [][]pgtypes.Value{result.Texts("1")}),
				}, err
			}}, nil
	case isSystemTable(name):
		return findSystemTable(name.Table).inspectOperation(inspect.Inspection), nil
	case !found:
		return nil, err
	case inspect.Inspection == translate.ShowCreate:
		return textListing("SHOW", []string{"statement"}, func(ctx context.Context) ([][]pgtypes.Value, error) {
			definition, err := s.readDefinition(ctx, name)
			if err != nil {
				return nil, err
			}
			text := definition.ShowCreate()
			if isTemporary(name) {
				text = strings.Replace(text, "TABLE "+name.Database+".", "TEMPORARY TABLE ", 1)
			}
			return [][]pgtypes.Value{result.Texts(text)}, nil
		}), nil
	}
	tag, headings := "DESCRIBE", []string{
		"name", "type", "default_type", "default_expression", "comment", "codec_expression", "ttl_expression",
	}
	if inspect.Inspection == translate.ShowColumns {
		tag, headings = "SHOW", showColumnsHeadings()
	}
	return textListing(tag, headings, func(ctx context.Context) (rows [][]pgtypes.Value, _ error) {
		definition, err := s.readDefinition(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, c := range definition.Columns {
			row := result.Texts(c.Name, c.Type, c.DefaultKind, c.Default, c.Comment, c.Codec, "")
			if inspect.Inspection == translate.ShowColumns {
				row = showColumnsRow(c.Name, c.Type, c.Default)
			}
			rows = append(rows, row)
		}
		return rows, nil
	}), nil
}

func showColumnsHeadings() []string {
	return []string{"field", "type", "null", "key", "default", "extra"}
}

func showColumnsRow(name, columnType, defaultValue string) []pgtypes.Value {
	nullable := "NO"
	if strings.HasPrefix(columnType, "Nullable(") {
		nullable = "YES"
	}
	row := result.Texts(name, columnType, nullable, "", defaultValue, "")
	row[4].Null = defaultValue == ""
	return row
}

// showTablesOperation adds our tables to ClickHouse's list, if the database has any.
func (s *session) showTablesOperation(show *translate.ShowTables, generic *translate.Generic) operation {
	database := cmp.Or(show.Database.Table, s.values.Database)
	if database != systemDatabase && len(s.runnersIn(database)) == 0 {
		return nil
	}
	fields := []pgtypes.Field{pgtypes.NewField("name", pgtypes.Text)}
	selected := "name"
	if show.Full {
		fields, selected = append(fields, pgtypes.NewField("engine", pgtypes.Text)), "name, engine"
	}
	listing := translate.NewGeneric(fmt.Sprintf(
		"SELECT %s FROM (SELECT * FROM system.tables WHERE database = "+
			"{_database:String} AND name NOT IN {_names:Array(String)}) AS listed "+
			"FULL JOIN (SELECT {_database:String} AS database, arrayJoin({_names:Array(String)}) AS name, "+
			"transform(name, {_names:Array(String)}, {_engines:Array(String)}, "+
			"'') AS engine) AS added USING (database, name, engine) "+
			"WHERE %s\nORDER BY name %s", selected, cmp.Or(show.Condition, "1"), show.Limit), generic.Rules)

	return action{describe: returning(fields...),
		execute: func(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
			names, engines := s.addedTables(ctx, database)
			if len(names) == 0 {
				return s.forwardOperation(generic).Execute(ctx, params)
			}
			translation, arguments, err := s.bind(ctx, listing, params)
			if err != nil {
				return wire.Result{}, err
			}
			query, err := s.sourceQuery(ctx, translation, append(arguments,
				dialect.Argument(chconn.StringParam("_database", database)),
				arrayArgument("_names", names), arrayArgument("_engines", engines)))
			if err != nil {
				return wire.Result{}, err
			}
			stream, err := s.stream(ctx, query)
			if err != nil {
				return wire.Result{}, err
			}
			return wire.Result{Command: "SHOW", Rows: typemap.NewRows(stream, fields, s.values.Zone)}, nil
		}}
}

func (s *session) addedTables(ctx context.Context, database string) (names, engines []string) {
	for _, runner := range s.visibleRunners(ctx) {
		if runner.Name.Database == database {
			names, engines = append(names, runner.Name.Table), append(engines, translate.RunnerEngine)
		}
	}
	if database == systemDatabase {
		for _, table := range systemTables() {
			names, engines = append(names, table.name), append(engines, "View")
		}
	}
	return names, engines
}

func arrayArgument(name string, values []string) dialect.Argument {
	return dialect.Argument{Name: name, Value: "[" + sqllex.QuoteStrings(values) + "]"}
}
