package proxy

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/translate/dialect"
	"github.com/clickrunner/clickrunner/wire"
)

// translated returns a statement as ClickHouse is to run it with these values,
// or without them to be described.
func (s *session) translated(
	ctx context.Context, generic *translate.Generic, declared []pgtypes.OID, values ...pgtypes.Value,
) (*dialect.Translation, error) {
	return s.proxy.translations.Translate(dialect.Request{
		Text: generic.Text, Rules: generic.Rules, Declared: declared, Values: values,
		Environment: s.environment(ctx), Fresh: environment{ctx: ctx, session: s, fresh: true},
		Session: dialect.Session{
			Dialect: dialect.Parse(s.values.Text("dialect")), User: s.account.Name,
			Database: s.values.Database, Zone: s.values.Zone,
		},
	})
}

// explained answers EXPLAIN TRANSLATION, with a row for each text that would be sent.
func explained(t *dialect.Translation) wire.Result {
	inner := t.Explanation
	var notes []string
	if inner.Rejection != nil {
		notes = append(notes, "not PostgreSQL: "+inner.Rejection.Error())
	}
	for _, setting := range inner.Settings {
		notes = append(notes, setting.Name+" = "+setting.Value)
	}
	var rows [][]pgtypes.Value
	for _, text := range append([]string{inner.Count, inner.Text}, inner.Then...) {
		if text != "" {
			rows = append(rows, []pgtypes.Value{
				{Text: inner.Dialect.String()}, {Text: text}, {Text: strings.Join(notes, ", "), Null: notes == nil},
			})
		}
	}
	return wire.Result{Command: "EXPLAIN", Rows: result.NewStatic(t.Fields, rows)}
}

// withRejection adds why a statement went as ClickHouse's when ClickHouse cannot
// make sense of it either, since the mistake is then likely the one in PostgreSQL's.
func withRejection(err error, t *dialect.Translation) error {
	if t.Rejection == nil || cherr.CodeOf(err) == 0 {
		return err
	}
	report := sqlstate.Of(err)
	if !strings.HasPrefix(string(report.Code), "42") || report.Code == sqlstate.UndefinedColumn {
		return err
	}
	hinted := sqlstate.Errorf(report.Code, "%w", err).
		WithHint("It was sent as ClickHouse SQL, since as PostgreSQL's it fails with: " + t.Rejection.Error())
	hinted.Message, hinted.Detail = report.Message, report.Detail
	return hinted
}

// environment is what a translation may ask of a session, during one call.
type environment struct {
	ctx     context.Context
	session *session
	// fresh asks the server, not the schema cache.
	fresh bool
}

func (s *session) environment(ctx context.Context) environment {
	return environment{ctx: ctx, session: s}
}

// Table implements dialect.Environment.
func (e environment) Table(database, name string) (*dialect.Table, error) {
	s := e.session
	switch {
	case database != "" && database != "pg_temp":
		return e.tableIn(database, name)
	case slices.Contains(s.temporary.names, name):
		return e.describe(&dialect.Table{Name: name})
	case database != "":
		return nil, nil
	}
	table, err := e.tableIn(s.values.Database, name)
	if table != nil || err != nil {
		return table, err
	}
	for _, database := range s.values.SearchPath() {
		if table == nil && err == nil && database != s.values.Database {
			// Not fresh, since the user may have no right to ask.
			table, err = s.environment(e.ctx).tableIn(database, name)
		}
	}
	return table, err
}

func (e environment) tableIn(database, name string) (*dialect.Table, error) {
	table := &dialect.Table{Database: database, Name: name}
	switch ours := findSystemTable(name); {
	case database == systemDatabase && ours != nil:
		return withColumns(table, ours.columns), nil
	case e.session.proxy.engine.Has(runnerdef.Name{Database: database, Table: name}):
		// Drivers learn a table's types for COPY by describing a SELECT from it.
		definition, err := e.session.readDefinition(e.ctx, runnerdef.Name{Database: database, Table: name})
		if err != nil {
			return nil, err
		}
		return withColumns(table, columnsOf(definition)), nil
	case e.fresh && database == systemDatabase && name == queryLogTable:
		columns, err := e.session.queryLogColumns(e.ctx)
		return withColumns(table, columns), err
	case e.fresh:
		return e.describe(table)
	}
	columns, err := e.session.schema().Columns(e.ctx, schema.Name{Database: database, Table: name})
	return withColumns(table, columns), err
}

// withColumns returns nil for a table without columns, which is one that does not exist.
func withColumns(table *dialect.Table, columns []schema.Column) *dialect.Table {
	if len(columns) == 0 {
		return nil
	}
	table.Columns = make([]dialect.Column, len(columns))
	for i, column := range columns {
		table.Columns[i] = dialect.Column{Name: column.Name, Type: column.Type, Hidden: !column.InStar()}
	}
	return table
}

func (e environment) describe(table *dialect.Table) (*dialect.Table, error) {
	var columns []schema.Column
	err := e.eachRow("DESCRIBE TABLE "+table.Qualified(), func(values []*chblock.Column, row int) {
		columns = append(columns, describedColumn(values, row))
	})
	if code := cherr.CodeOf(err); code == cherr.UnknownTable || code == cherr.UnknownDatabase {
		return nil, nil
	}
	return withColumns(table, columns), err
}

// describedColumn reads a row of DESCRIBE, which a setting can cut down to names and types.
func describedColumn(values []*chblock.Column, row int) schema.Column {
	column := schema.Column{Name: values[0].String(row), Type: values[1].String(row)}
	if len(values) > 2 {
		column.DefaultKind = values[2].String(row)
	}
	return column
}

// eachRow runs a query of our own where it sees the session's temporary tables.
func (e environment) eachRow(text string, visit func(values []*chblock.Column, row int)) error {
	stream, err := e.session.stream(e.ctx, e.session.ownQuery(e.session.values, text))
	if err != nil {
		return err
	}
	return stream.Each(e.ctx, chblock.EachRow(visit))
}

// HasDatabase implements dialect.Environment.
func (e environment) HasDatabase(name string) (bool, error) {
	databases, err := e.session.schema().Databases(e.ctx)
	return slices.ContainsFunc(databases, func(database schema.Database) bool { return database.Name == name }), err
}

// Definition implements dialect.Environment.
func (e environment) Definition(table *dialect.Table) (definition string, _ error) {
	kind := "TABLE "
	if table.Database == "" {
		kind = "TEMPORARY TABLE "
	}
	err := e.eachRow("SHOW CREATE "+kind+table.Qualified(), func(values []*chblock.Column, row int) {
		definition = values[0].String(row)
	})
	return definition, err
}

// Setting implements dialect.Environment.
func (e environment) Setting(name string) (string, bool) {
	switch s := e.session; name {
	case dialect.PIDSetting:
		return strconv.FormatUint(uint64(s.client.PID()), 10), true
	case dialect.VersionSetting:
		return catalog.Version, true
	case dialect.TransactionSetting:
		if !s.tx.open {
			return "", true
		}
		return s.activity.snapshot().transactionStart.UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano), true
	default:
		if value, isSet := s.values.Setting(name); isSet {
			return value, true
		}
		return s.values.Get(name)
	}
}
