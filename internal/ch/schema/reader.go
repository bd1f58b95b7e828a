package schema

import (
	"context"
	"reflect"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// ownSchemas leaves out the databases whose names the catalog takes.
const ownSchemas = " NOT IN ('information_schema', 'INFORMATION_SCHEMA', 'pg_catalog')"

const selectColumns = "SELECT name, type, comment, default_kind, " +
	"default_expression, database, table FROM system.columns WHERE "

// Reader is a Cache as one user sees it. ClickHouse itself leaves out of its
// system tables what the user has no grant on.
type Reader struct {
	cache *Cache
	user  string
	pool  *chconn.Pool
	// frozen, if not nil, has the listings that must not change.
	frozen *frozen
}

// frozen is which objects there were when a reader first asked.
type frozen struct {
	databases *[]Database
	tables    *[]Table
	indexes   *map[Name][]Index
}

// Frozen returns a reader that keeps listing the same databases, tables and indexes.
// Each of the three is for one goroutine at a time.
func (r Reader) Frozen() Reader {
	r.frozen = &frozen{}
	return r
}

// keep returns what an earlier call has kept, or else keeps what load gives.
func keep[V any](kept **V, load func() (V, error)) (V, error) {
	if *kept != nil {
		return **kept, nil
	}
	value, err := load()
	if err == nil {
		*kept = &value
	}
	return value, err
}

// thawed is the reader whose answers a frozen one keeps.
func (r Reader) thawed() Reader {
	r.frozen = nil
	return r
}

// each runs a query and visits its rows.
func each[Row any](ctx context.Context, r Reader, sql string, visit func(Row), params ...chconn.Param) error {
	query := chconn.Lookup(sql, params...)
	query.Database = "system"
	var row Row
	return chconn.Select(ctx, r.pool, query, func(read Row) error {
		row = read
		mendText(reflect.ValueOf(&row).Elem())
		visit(row)
		return nil
	})
}

// mendText makes the strings in a row valid for any client. ClickHouse allows
// any bytes in a name or a comment.
func mendText(value reflect.Value) {
	switch value.Kind() {
	case reflect.Struct:
		for i := range value.NumField() {
			mendText(value.Field(i))
		}
	case reflect.String:
		value.SetString(pgtypes.ValidText(value.String()))
	}
}

func list[Row any](ctx context.Context, r Reader, from answers[[]Row], sql string) ([]Row, error) {
	return from.get(ctx, r, Name{}, func(ctx context.Context) (rows []Row, err error) {
		err = each(ctx, r, sql, func(row Row) { rows = append(rows, row) })
		return rows, err
	})
}

// Databases lists the databases by name, without the embedded engine's own.
func (r Reader) Databases(ctx context.Context) ([]Database, error) {
	if r.frozen != nil {
		return keep(&r.frozen.databases, func() ([]Database, error) { return r.thawed().Databases(ctx) })
	}
	return list(ctx, r, r.cache.databases, "SELECT name, comment FROM system.databases WHERE name"+
		ownSchemas+" AND (name, engine) != ('_local', 'Overlay') ORDER BY name")
}

// Tables lists the tables, without those that store a view's rows.
func (r Reader) Tables(ctx context.Context) ([]Table, error) {
	if r.frozen != nil {
		return keep(&r.frozen.tables, func() ([]Table, error) { return r.thawed().Tables(ctx) })
	}
	return list(ctx, r, r.cache.tables, "SELECT database, name AS table, engine, comment, sorting_key "+
		"FROM system.tables WHERE database"+ownSchemas+" AND NOT startsWith(name, '.inner')")
}

// Functions lists the functions that users have defined.
func (r Reader) Functions(ctx context.Context) ([]Function, error) {
	return list(ctx, r, r.cache.functions,
		"SELECT name, create_query FROM system.functions WHERE create_query != '' ORDER BY name")
}

// Zones lists the names of the time zones.
func (r Reader) Zones(ctx context.Context) ([]string, error) {
	type zone struct {
		Name string `ch:"time_zone"`
	}
	return r.cache.zones.get(ctx, r, Name{}, func(ctx context.Context) (names []string, err error) {
		err = each(ctx, r, "SELECT time_zone FROM system.time_zones", func(z zone) { names = append(names, z.Name) })
		return names, err
	})
}

// Sizes are apart from Tables, since they double its cost and few queries want them.
func (r Reader) Sizes(ctx context.Context) (map[Name]Size, error) {
	const query = "SELECT database, name AS table, ifNull(toInt64(total_rows), -1) AS rows, " +
		"toInt64(ifNull(total_bytes, 0)) AS bytes FROM system.tables"
	type tableSize struct {
		Name
		Size
	}
	return r.cache.sizes.get(ctx, r, Name{}, func(ctx context.Context) (map[Name]Size, error) {
		sizes := map[Name]Size{}
		return sizes, each(ctx, r, query, func(row tableSize) { sizes[row.Name] = row.Size })
	})
}

// Views returns the SELECT of each view.
func (r Reader) Views(ctx context.Context) (map[Name]string, error) {
	const query = "SELECT database, name AS table, as_select FROM system.tables " +
		"WHERE engine LIKE '%View' AND database" + ownSchemas
	type view struct {
		Name
		Select string `ch:"as_select"`
	}
	return r.cache.views.get(ctx, r, Name{}, func(ctx context.Context) (map[Name]string, error) {
		views := map[Name]string{}
		return views, each(ctx, r, query, func(row view) { views[row.Name] = row.Select })
	})
}

// Layout returns a table's engine and its columns in order. It has no columns if the user sees none.
func (r Reader) Layout(ctx context.Context, table Name) (Layout, error) {
	const query = "SELECT *, ifNull((SELECT engine FROM system.tables WHERE database = {database:String} AND " +
		"name = {table:String}), '') AS engine FROM (" + selectColumns +
		"database = {database:String} AND table = {table:String})"
	type engineColumn struct {
		Column
		Database string `ch:"database"`
		Table    string `ch:"table"`
		Engine   string `ch:"engine"`
	}
	return r.cache.layouts.get(ctx, r, table, func(ctx context.Context) (layout Layout, err error) {
		err = each(ctx, r, query,
			func(row engineColumn) { layout = Layout{row.Engine, append(layout.Columns, row.Shown())} },
			chconn.StringParam("database", table.Database), chconn.StringParam("table", table.Table))
		return layout, err
	})
}
