package schema

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// AllColumns returns the columns of every table. It is far the longest listing, so it is read straight
// from its blocks.
func (r Reader) AllColumns(ctx context.Context) (map[Name][]Column, error) {
	return r.cache.allColumns.get(ctx, r, Name{}, func(ctx context.Context) (map[Name][]Column, error) {
		// ClickHouse lists columns on one thread, so each half of the tables has a query of its own.
		var halves [2]columnListing
		listings, ctx := errgroup.WithContext(ctx)
		for i := range halves {
			query := chconn.Lookup(selectColumns + "database" + ownSchemas + " AND cityHash64(table) % 2 = " +
				strconv.Itoa(i))
			query.Database = "system"
			halves[i] = columnListing{tables: map[Name][]Column{}, texts: map[string]string{}}
			listings.Go(func() error { return r.pool.Each(ctx, query, halves[i].add) })
		}
		err := listings.Wait()
		maps.Copy(halves[0].tables, halves[1].tables)
		return halves[0].tables, err
	})
}

// columnListing gathers the rows of selectColumns.
type columnListing struct {
	tables map[Name][]Column
	// texts has each name and type once, since most of them come again and again.
	texts map[string]string
}

func (l columnListing) add(block *chblock.Block) error {
	const name, typeName, comment, defaultKind, defaultExpression, database, table = 0, 1, 2, 3, 4, 5, 6
	var run []Column
	for row, rows := 0, block.Rows(); row < rows; row++ {
		text := func(column int) string { return l.text(block.Columns[column].Bytes(row)) }
		endsRun := func(column int) bool {
			return row == rows-1 || !slices.Equal(block.Columns[column].Bytes(row), block.Columns[column].Bytes(row+1))
		}
		run = append(run, Column{
			Name: text(name), Type: text(typeName), Comment: text(comment),
			DefaultKind: text(defaultKind), Default: text(defaultExpression),
		}.Shown())
		if endsRun(table) || endsRun(database) {
			owner := Name{text(database), text(table)}
			l.tables[owner], run = append(l.tables[owner], run...), run[:0]
		}
	}
	return nil
}

// text returns bytes as text that is valid for any client.
func (l columnListing) text(raw []byte) string {
	if len(raw) == 0 {
		return ""
	}
	text, known := l.texts[string(raw)]
	if !known {
		original := string(raw)
		text = pgtypes.ValidText(original)
		l.texts[original] = text
	}
	return text
}
