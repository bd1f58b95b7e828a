package system

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
)

// blockRows is the most rows that go to ClickHouse, or to the catalog, at a time.
// Blocks double up to it from firstBlockRows, so that a small LIMIT reads little.
const blockRows, firstBlockRows = 8192, 256

// memoryColumn is a column of a table whose rows are values of type Row.
type memoryColumn[Row any] struct {
	schema.Column
	add func(*chblock.Column, Row)
}

// memoryTable makes a table from a listing of rows, and a function for each column.
func memoryTable[Row any](
	name string, list func(context.Context, Viewer) iter.Seq[Row], columns ...memoryColumn[Row],
) *Table {
	table, adders := &Table{Name: name}, map[string]func(*chblock.Column, Row){}
	for _, column := range columns {
		table.Columns = append(table.Columns, column.Column)
		adders[column.Name] = column.add
	}
	table.fill = func(ctx context.Context, viewer Viewer, block *chblock.Block, limit int, full func() error) error {
		if err := viewer.CheckHasQueues(); err != nil && table.needsLeader(block) {
			return table.refusal(err)
		}
		wanted := make([]func(*chblock.Column, Row), len(block.Columns))
		for i, column := range block.Columns {
			wanted[i] = adders[column.Name]
			if column.Name == unresolvedColumn { // the only one that may take a look at history
				viewer.Recount(ctx)
			}
		}
		count, blockEnd := 0, firstBlockRows
		for row := range list(ctx, viewer) {
			for i, add := range wanted {
				add(block.Columns[i], row)
			}
			count++
			if count == limit {
				break
			}
			if count == blockEnd {
				blockEnd += min(count, blockRows)
				if err := full(); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return table
}

// newBlock returns a block with some of the table's columns, in the table's order.
func (t *Table) newBlock(names []string) (*chblock.Block, error) {
	var columns []chblock.Def
	for _, column := range t.Columns {
		if slices.Contains(names, column.Name) {
			columns = append(columns, chblock.Def{Name: column.Name, Type: column.Type})
		}
	}
	return chblock.New(columns...)
}

// InMemory returns a table for the catalog to read, or nil if it is not ours or not in memory.
func InMemory(viewer Viewer, name schema.Name) *catalog.MemoryTable {
	table := Find(name.Database, name.Table)
	if table == nil || table.fill == nil {
		return nil
	}
	fill := func(ctx context.Context, block *chblock.Block, full func() error) error {
		return table.fill(ctx, viewer, block, 0, full)
	}
	return &catalog.MemoryTable{Columns: table.Columns, Fill: fill}
}

func columnOf[Row any](name, clickHouseType string, add func(*chblock.Column, Row)) memoryColumn[Row] {
	return memoryColumn[Row]{schema.Column{Name: name, Type: clickHouseType}, add}
}

// textColumn gives NULL for the empty string, if its type has NULL.
func textColumn[Row any](name, clickHouseType string, value func(Row) string) memoryColumn[Row] {
	return columnOf(name, clickHouseType, func(column *chblock.Column, row Row) {
		if text := value(row); text != "" {
			column.AppendString(text)
		} else {
			column.AppendNull()
		}
	})
}

func integerColumn[Row any, Number ~int | ~int64 | ~uint64 | ~uint8](
	name, clickHouseType string, value func(Row) Number,
) memoryColumn[Row] {
	return columnOf(name, clickHouseType, func(column *chblock.Column, row Row) { column.AppendInt(int64(value(row))) })
}

func floatColumn[Row any](name string, value func(Row) float64) memoryColumn[Row] {
	return columnOf(name, "Float64", func(column *chblock.Column, row Row) { column.AppendFloat(value(row)) })
}

func flagColumn[Row any](name string, value func(Row) bool) memoryColumn[Row] {
	return integerColumn(name, "UInt8", func(row Row) int {
		if value(row) {
			return 1
		}
		return 0
	})
}

func timeColumn[Row any](name, clickHouseType string, value func(Row) time.Time) memoryColumn[Row] {
	return columnOf(name, clickHouseType, func(column *chblock.Column, row Row) {
		if at := value(row); at.IsZero() {
			column.AppendNull()
		} else {
			column.AppendTime(at)
		}
	})
}
