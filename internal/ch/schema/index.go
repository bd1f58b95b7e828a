package schema

import (
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// Index is a table's skipping index.
type Index struct {
	Name string `ch:"index_name"`
	// Type is without its arguments, as in "set".
	Type string `ch:"type"`
	// Key is its expressions, as ClickHouse writes them.
	Key string `ch:"expr"`
}

// Indexes returns the skipping indexes of each table that has any.
func (r Reader) Indexes(ctx context.Context) (map[Name][]Index, error) {
	if r.frozen != nil {
		return keep(&r.frozen.indexes, func() (map[Name][]Index, error) { return r.thawed().Indexes(ctx) })
	}
	const (
		listed = "SELECT database, table, name AS index_name, type, expr FROM system.data_skipping_indices"
		// Any user may ask this, but it reads every table's definition from the disk.
		defined = "SELECT database, name AS table, create_table_query FROM system.tables " +
			"WHERE engine LIKE '%MergeTree' AND create_table_query LIKE '% INDEX %'"
	)
	type tableIndex struct {
		Database string `ch:"database"`
		Table    string `ch:"table"`
		Index
	}
	type definition struct {
		Name
		Text string `ch:"create_table_query"`
	}
	return r.cache.indexes.get(ctx, r, Name{}, func(ctx context.Context) (map[Name][]Index, error) {
		indexes := map[Name][]Index{}
		err := each(ctx, r, listed, func(row tableIndex) {
			table := Name{row.Database, row.Table}
			indexes[table] = append(indexes[table], row.Index)
		})
		if cherr.CodeOf(err) == cherr.AccessDenied {
			err = each(ctx, r, defined, func(row definition) { indexes[row.Name] = IndexesIn(row.Text) })
		}
		return indexes, err
	})
}

// IndexesIn returns the skipping indexes in a CREATE TABLE that ClickHouse wrote.
func IndexesIn(definition string) (indexes []Index) {
	tokens, _ := sqllex.Tokens(definition, sqllex.ClickHouse)
	open := slices.IndexFunc(tokens, func(token sqllex.Token) bool { return token.Is("(") })
	if open < 0 {
		return nil
	}
	for _, item := range scan.Items(scan.Inside(tokens, open)) {
		// A column called type is in lower case or in quotes.
		keyword := slices.IndexFunc(item, func(token sqllex.Token) bool { return token.Text == "TYPE" })
		if item.At(0).Text != "INDEX" || keyword < 3 {
			continue
		}
		indexes = append(indexes,
			Index{
				Name: item[1].Value(), Type: item.At(keyword + 1).Value(), Key: scan.Span(definition, item[2:keyword]),
			})
	}
	return indexes
}
