package schema

import (
	"context"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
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
}

// text returns a string that any client can hold, whatever bytes it has.
func text(c *chblock.Column, row int) string {
	var room [128]byte
	return string(pgtypes.AppendText(room[:0], c.Bytes(row)))
}

// each runs a query and visits its rows.
func (r Reader) each(
	ctx context.Context, sql string, visit func(c []*chblock.Column, row int), params ...chconn.Param,
) error {
	// A profile's limits on results are meant for data, and would cut a listing short.
	query := chconn.Query{Database: "system", Text: sql, Params: params, Settings: []chconn.Setting{
		{Name: "limit", Value: "0", Optional: true},
		{Name: "max_result_rows", Value: "0", Optional: true},
		{Name: "max_rows_to_read", Value: "0", Optional: true},
	}}
	return r.pool.Each(ctx, query, chblock.EachRow(visit))
}

func list[Item any](
	ctx context.Context, r Reader, from shelf[[]Item], sql string, read func(c []*chblock.Column, row int) Item,
) ([]Item, error) {
	return from.get(ctx, r, Name{}, func(ctx context.Context) (items []Item, err error) {
		err = r.each(ctx, sql, func(c []*chblock.Column, row int) { items = append(items, read(c, row)) })
		return items, err
	})
}

// Databases lists the databases by name, without the embedded engine's own.
func (r Reader) Databases(ctx context.Context) ([]Database, error) {
	const query = "SELECT name, comment FROM system.databases WHERE name" +
		ownSchemas + " AND (name, engine) != ('_local', 'Overlay') ORDER BY name"
	return list(ctx, r, r.cache.databases, query,
		func(c []*chblock.Column, row int) Database {
			return Database{Name: text(c[0], row), Comment: text(c[1], row)}
		})
}

// Tables lists the tables, without those that store a view's rows.
func (r Reader) Tables(ctx context.Context) ([]Table, error) {
	const query = "SELECT database, name, engine, comment, sorting_key FROM system.tables WHERE database" +
		ownSchemas + " AND NOT startsWith(name, '.inner')"
	return list(ctx, r, r.cache.tables, query, func(c []*chblock.Column, row int) Table {
		return Table{
			Name: readName(c, row), Engine: text(c[2], row), Comment: text(c[3], row), SortingKey: text(c[4], row),
		}
	})
}

func readName(c []*chblock.Column, row int) Name { return Name{text(c[0], row), text(c[1], row)} }

func byTable[V any](
	ctx context.Context, r Reader, from shelf[map[Name]V], sql string, read func(c []*chblock.Column, row int) V,
) (map[Name]V, error) {
	return from.get(ctx, r, Name{}, func(ctx context.Context) (map[Name]V, error) {
		values := map[Name]V{}
		return values, r.each(ctx, sql, func(c []*chblock.Column, row int) { values[readName(c, row)] = read(c, row) })
	})
}

// Sizes are apart from Tables, since they double its cost and few queries want them.
func (r Reader) Sizes(ctx context.Context) (map[Name]Size, error) {
	const query = "SELECT database, name, ifNull(toInt64(total_rows), " +
		"-1), toInt64(ifNull(total_bytes, 0)) FROM system.tables"
	return byTable(ctx, r, r.cache.sizes, query, func(c []*chblock.Column, row int) Size {
		return Size{Rows: c[2].Int(row), Bytes: c[3].Int(row)}
	})
}

// Functions lists the functions that users have defined.
func (r Reader) Functions(ctx context.Context) ([]Function, error) {
	return list(ctx, r, r.cache.functions,
		"SELECT name, create_query FROM system.functions WHERE create_query != '' ORDER BY name",
		func(c []*chblock.Column, row int) Function {
			return Function{Name: text(c[0], row), Definition: text(c[1], row)}
		})
}

// Zones lists the names of the time zones.
func (r Reader) Zones(ctx context.Context) ([]string, error) {
	return list(ctx, r, r.cache.zones, "SELECT time_zone FROM system.time_zones",
		func(c []*chblock.Column, row int) string { return text(c[0], row) })
}

// Views returns the SELECT of each view.
func (r Reader) Views(ctx context.Context) (map[Name]string, error) {
	const query = "SELECT database, name, as_select FROM system.tables WHERE engine LIKE '%View' AND database" +
		ownSchemas
	return byTable(ctx, r, r.cache.views, query, func(c []*chblock.Column, row int) string { return text(c[2], row) })
}

func readColumn(c []*chblock.Column, row int) Column {
	column := Column{Name: text(c[0], row), Type: text(c[1], row), Comment: text(c[2], row)}
	// The default that enforces NOT NULL is none to a client.
	if expression := text(c[4], row); !strings.Contains(expression, cherr.Required) {
		column.DefaultKind, column.Default = text(c[3], row), expression
	}
	return column
}

// Columns returns a table's columns in order, or nil if the user sees none.
func (r Reader) Columns(ctx context.Context, table Name) ([]Column, error) {
	return r.cache.columns.get(ctx, r, table, func(ctx context.Context) (columns []Column, err error) {
		err = r.each(ctx, selectColumns+"database = {database:String} AND table = {table:String}",
			func(c []*chblock.Column, row int) { columns = append(columns, readColumn(c, row)) },
			chconn.StringParam("database", table.Database), chconn.StringParam("table", table.Table))
		return columns, err
	})
}

// AllColumns is Columns for every table at once.
func (r Reader) AllColumns(ctx context.Context) (map[Name][]Column, error) {
	return r.cache.allColumns.get(ctx, r, Name{}, func(ctx context.Context) (map[Name][]Column, error) {
		columns := map[Name][]Column{}
		return columns, r.each(ctx, selectColumns+"database"+ownSchemas, func(c []*chblock.Column, row int) {
			table := Name{text(c[5], row), text(c[6], row)}
			columns[table] = append(columns[table], readColumn(c, row))
		})
	})
}
