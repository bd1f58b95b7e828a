package schema

import (
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// AllColumns returns the columns of every table. It is far the longest listing, so it is read straight
// from its blocks.
func (r Reader) AllColumns(ctx context.Context) (map[Name][]Column, error) {
	return r.cache.allColumns.get(ctx, r, Name{}, func(ctx context.Context) (map[Name][]Column, error) {
		query := chconn.Lookup(selectColumns + "database" + ownSchemas)
		query.Database = "system"
		listing := columnListing{tables: map[Name][]Column{}, texts: map[string]string{}}
		return listing.tables, r.pool.Each(ctx, query, listing.add)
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
