package forward

import (
	"cmp"
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/translate/dialect"
)

// TemporaryTables returns the session's temporary tables, for the catalog to list.
func (f *Forwarder) TemporaryTables() []catalog.OwnTable { return f.temporary.listed }

// listTemporary asks the connection that has a session's temporary tables for their definitions.
// It is done as they change, since an open cursor may have the connection when the catalog is read.
func listTemporary(ctx context.Context, conn *chconn.Conn) (tables []catalog.OwnTable, _ error) {
	each := func(text string, visit func(value func(column int) string)) error {
		return conn.Each(ctx, ownLookup(text), chblock.EachRow(func(columns []*chblock.Column, row int) {
			visit(func(column int) string { return pgtypes.ValidText(columns[column].String(row)) })
		}))
	}
	err := each(
		"SELECT name, engine, comment, create_table_query FROM system.tables WHERE database = '' AND is_temporary",
		func(value func(int) string) {
			name := schema.Name{Database: catalog.TemporarySchema, Table: value(0)}
			tables = append(tables, catalog.OwnTable{
				Table:   schema.Table{Name: name, Engine: value(1), Comment: value(2)},
				Indexes: schema.IndexesIn(value(3)),
			})
		})
	if err != nil {
		return nil, err
	}
	err = each(
		"SELECT table, name, type, comment, default_kind, default_expression FROM system.columns WHERE database = ''",
		func(value func(int) string) {
			column := schema.Column{
				Name: value(1), Type: value(2), Comment: value(3), DefaultKind: value(4), Default: value(5),
			}
			if i := slices.IndexFunc(tables, func(t catalog.OwnTable) bool {
				return t.Name.Table == value(0)
			}); i >= 0 {
				tables[i].Columns = append(tables[i].Columns, column.Shown())
			}
		})
	return tables, err
}

// Indexes implements dialect.Environment.
func (e environment) Indexes(database string) (found []dialect.Index, _ error) {
	add := func(table schema.Name, indexes []schema.Index) {
		for _, index := range indexes {
			found = append(found, dialect.Index{Table: table.Table, Name: index.Name, Key: index.Key})
		}
	}
	if database == "" {
		for _, table := range e.TemporaryTables() {
			add(table.Name, table.Indexes)
		}
		return found, nil
	}
	all, err := e.Schema.Indexes(e.ctx)
	for table, indexes := range all {
		if table.Database == database {
			add(table, indexes)
		}
	}
	return found, err
}

// Dependents implements dialect.Environment.
func (e environment) Dependents(source *dialect.Table) (found []dialect.View, _ error) {
	queries, viewsErr := e.Schema.Views(e.ctx)
	tables, tablesErr := e.Schema.Tables(e.ctx)
	for _, table := range tables {
		if slices.Contains(schema.Sources(queries[table.Name]), schema.Name{
			Database: source.Database, Table: source.Name,
		}) {
			isMaterialized := table.Engine != schema.ViewEngine
			found = append(found,
				dialect.View{Database: table.Database, Name: table.Table, Materialized: isMaterialized})
		}
	}
	return found, cmp.Or(viewsErr, tablesErr)
}
