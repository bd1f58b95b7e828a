package forward

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/catalog/system"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/translate/dialect"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// Runners are the runners that a statement may name.
type Runners interface {
	Has(name runnerdef.Name) bool
	Definition(ctx context.Context, name runnerdef.Name) (*runnerdef.Definition, error)
}

// request asks for the translation of text in this session.
func (f *Forwarder) request(ctx context.Context, text string, rules sqllex.Rules) (dialect.Request, error) {
	values := f.Session.Values()
	server, err := f.Account.Capabilities(ctx)
	request := dialect.Request{
		Text: text, Rules: rules, Environment: environment{Forwarder: f, ctx: ctx}, Server: server,
		Session: dialect.Session{
			Dialect: dialect.Parse(values.Text("dialect")), User: f.Account.Name,
			Database: values.Database, Zone: values.Zone, Rules: values.Rules,
		},
	}
	for _, setting := range values.Settings {
		if !strings.HasPrefix(setting.Name, "param_") {
			request.Session.Settings = append(request.Session.Settings, dialect.Setting{
				Name: setting.Name, Value: setting.Value,
			})
		}
	}
	return request, err
}

// Respell returns an expression of ClickHouse's without the PostgreSQL spellings in it.
func (f *Forwarder) Respell(ctx context.Context, expression string, rules sqllex.Rules) (string, error) {
	const lead = "SELECT "
	request, err := f.request(ctx, lead+expression, rules)
	if err != nil {
		return "", err
	}
	request.Session.Dialect = dialect.ClickHouse
	translation, err := dialect.Translate(request)
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(translation.Text, lead), nil
}

// MeansClickHouse reports whether a statement is known to be in ClickHouse's dialect.
func (f *Forwarder) MeansClickHouse(generic *translate.Generic) bool {
	pinned := dialect.Parse(f.Session.Values().Text("dialect"))
	return pinned == dialect.ClickHouse || pinned == dialect.Auto && dialect.Foreign(generic.Text, generic.Rules)
}

// NoteDifferences tells the client where ClickHouse would answer otherwise, for a query that the catalog answers.
func (f *Forwarder) NoteDifferences(ctx context.Context, generic *translate.Generic, params []pgtypes.Value) {
	if f.Session.Values().Text("dialect") != dialect.Auto.String() || !strings.ContainsAny(generic.Text, "/([") ||
		catalog.Mentioned(generic.Text, generic.Rules) {
		return
	}
	// What has no translation has no answer of ClickHouse's to differ from.
	st := f.Plain(generic)
	if translation, err := st.Translate(ctx, pgtypes.TypesOf(params), params...); err == nil {
		_ = st.judge(translation, params) // a read is never refused
	}
}

// settleZones tells a COPY's decoder how to read a time without an offset for a column in another zone.
func (f *Forwarder) settleZones(decoder *typemap.Decoder) {
	switch dialect.Parse(f.Session.Values().Text("dialect")) {
	case dialect.ClickHouse:
		decoder.InColumnZones = true
	case dialect.Auto:
		decoder.TwoZones = dialect.ZoneRefusal()
	}
}

// environment is what a translation may ask of a session, during one call.
type environment struct {
	*Forwarder
	ctx context.Context
	// fresh asks the server, not the schema cache.
	fresh bool
}

// Context implements dialect.Environment.
func (e environment) Context() context.Context { return e.ctx }

// Table implements dialect.Environment.
func (e environment) Table(database, name string) (*dialect.Table, error) {
	values := e.Session.Values()
	switch {
	case database != "" && database != "pg_temp" && database != catalog.TemporarySchema:
		return e.tableIn(database, name)
	case e.HasTemporary(name):
		return e.temporaryTable(name)
	case database != "":
		return nil, nil
	}
	table, err := e.tableIn(values.Database, name)
	if table != nil || err != nil {
		return table, err
	}
	e.fresh = false // the user may have no right to ask about the other databases
	for _, database := range values.SearchPath() {
		if table == nil && err == nil && database != values.Database {
			table, err = e.tableIn(database, name)
		}
	}
	return table, err
}

// temporaryTable takes any view for one that reads other servers, since the opposite mistake can lose rows.
func (e environment) temporaryTable(name string) (*dialect.Table, error) {
	table := &dialect.Table{Name: name}
	for _, listed := range e.TemporaryTables() {
		if listed.Name.Table == name {
			table.Engine = listed.Engine
		}
	}
	table.ReadsRemote = table.Engine == schema.ViewEngine
	return e.describe(table)
}

func (e environment) tableIn(database, name string) (*dialect.Table, error) {
	table, err := e.layoutOf(database, name)
	if err == nil && table != nil && table.Engine == schema.ViewEngine {
		table.ReadsRemote, err = e.Schema.ReadsRemote(e.ctx, schema.Name{Database: database, Table: name})
	}
	return table, err
}

func (e environment) layoutOf(database, name string) (*dialect.Table, error) {
	table, runner := &dialect.Table{Database: database, Name: name}, runnerdef.Name{Database: database, Table: name}
	switch ours := system.Find(database, name); {
	case ours != nil:
		return withColumns(table, ours.Columns), nil
	case e.Runners.Has(runner):
		// Drivers learn a table's types for COPY by describing a SELECT from it.
		definition, err := e.Runners.Definition(e.ctx, runner)
		if err != nil {
			return nil, err
		}
		return withColumns(table, system.RunnerColumns(definition)), nil
	case e.fresh && database == system.Database && name == system.QueryLog:
		columns, err := e.System.QueryLogColumns(e.ctx)
		return withColumns(table, columns), err
	case e.fresh:
		return e.describe(table)
	}
	layout, err := e.Schema.Layout(e.ctx, schema.Name(runner))
	table.Engine = layout.Engine
	return withColumns(table, layout.Columns), err
}

// withColumns returns nil for a table without columns, which is one that does not exist.
func withColumns(table *dialect.Table, columns []schema.Column) *dialect.Table {
	if len(columns) == 0 {
		return nil
	}
	table.Columns = make([]dialect.Column, len(columns))
	table.FromPostgres = true
	for i, column := range columns {
		table.Columns[i] = dialect.Column{
			Name: column.Name, Type: column.Type, Declared: column.Declared, Comment: column.Comment,
			Hidden: !column.InStar(), Computed: !column.InStar() && column.DefaultKind != "EPHEMERAL",
		}
		table.FromPostgres = table.FromPostgres &&
			(column.Required || column.DefaultKind == "DEFAULT" || strings.HasPrefix(column.Type, "Nullable("))
	}
	return table
}

func (e environment) describe(table *dialect.Table) (*dialect.Table, error) {
	var columns []schema.Column
	err := e.ask("DESCRIBE TABLE "+table.Qualified(), system.Described(&columns))
	if code := cherr.CodeOf(err); code == cherr.UnknownTable || code == cherr.UnknownDatabase {
		return nil, nil
	}
	if err == nil && table.Database != "" {
		err = e.ask("SELECT engine FROM system.tables WHERE database = "+sqllex.QuoteString(table.Database)+
			" AND name = "+sqllex.QuoteString(table.Name),
			chblock.EachRow(func(values []*chblock.Column, row int) { table.Engine = values[0].String(row) }))
	}
	return withColumns(table, columns), err
}

// HasDatabase implements dialect.Environment.
func (e environment) HasDatabase(name string) (bool, error) {
	databases, err := e.Schema.Databases(e.ctx)
	return slices.ContainsFunc(databases, func(database schema.Database) bool { return database.Name == name }), err
}

// Definition implements dialect.Environment.
func (e environment) Definition(table *dialect.Table) (definition string, _ error) {
	kind := "TABLE "
	if table.Database == "" {
		kind = "TEMPORARY TABLE "
	}
	err := e.ask("SHOW CREATE "+kind+table.Qualified(), func(block *chblock.Block) error {
		definition = block.Columns[0].String(0)
		return nil
	})
	return definition, err
}

// Setting implements dialect.Environment.
func (e environment) Setting(name string) (string, bool) {
	switch name {
	case dialect.PIDSetting:
		return strconv.FormatUint(uint64(e.Client.PID()), 10), true
	case dialect.VersionSetting:
		return catalog.Version, true
	case dialect.TransactionSetting:
		return timeSetting(e.Session.BlockStart()), true
	case dialect.ImplicitSetting:
		return timeSetting(e.Catalog.Identity().TransactionStart), true
	}
	if value, isSet := e.Session.Values().Setting(name); isSet {
		return value, true
	}
	if name == dialect.JoinSetting {
		return e.fromProfile(name)
	}
	return e.Session.Values().Get(name)
}

func timeSetting(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano)
}

// Constant implements dialect.Environment.
func (e environment) Constant(expression pgtree.Expression, now time.Time) (pgtypes.Value, bool) {
	return catalog.Constant(e.ctx, e.Catalog, expression, now)
}

// fromProfile returns a setting that the user's profile states. One that cannot be read counts as not stated.
func (e environment) fromProfile(name string) (value string, isStated bool) {
	server, _ := e.Account.Capabilities(e.ctx)
	setting := server.Settings()[name]
	return setting.Value, setting.Stated
}

// ask runs a query of our own where it sees the session's temporary tables.
func (e environment) ask(text string, visit func(*chblock.Block) error) error {
	return e.Look(e.ctx, e.OwnQuery(e.Session.Values(), text), visit)
}
