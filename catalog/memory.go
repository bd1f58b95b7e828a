package catalog

import (
	"context"
	"errors"

	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/typemap"
)

// maxHeldTableBytes bounds a table that a statement must hold whole, as for a join with itself.
const maxHeldTableBytes = 1 << 30

// MemoryTable is a table that can be read while ClickHouse is down.
type MemoryTable struct {
	Columns []schema.Column
	// Fill adds the rows to a block that has some of the columns. It calls full
	// every few thousand rows, and stops at its error.
	Fill func(ctx context.Context, block *chblock.Block, full func() error) error
}

func (e *environment) memoryTable(schemaName, name string) (*MemoryTable, schema.Name) {
	if schemaName == "" {
		schemaName = e.session.Identity().Schema
	}
	full := schema.Name{Database: schemaName, Table: name}
	return e.session.MemoryTable(full), full
}

// memoryReader reads those columns of a table that a statement may use.
type memoryReader struct {
	*MemoryTable
	env    *environment
	name   schema.Name
	fields []pgtypes.Field
	wanted []chblock.Def
	// positions has the place in the table of each wanted column.
	positions []int
}

func (e *environment) openMemory(name schema.Name, memory *MemoryTable) *eval.Table {
	m := &memoryReader{MemoryTable: memory, env: e, name: name}
	for i, column := range memory.Columns {
		field := mapType(column.Type, column.Declared).Field
		field.Name = column.Name
		m.fields = append(m.fields, field)
		// A block needs one column to count its rows by.
		if e.mentioned == nil || e.mentioned[column.Name] || i == len(memory.Columns)-1 && m.wanted == nil {
			m.wanted = append(m.wanted, chblock.Def{Name: column.Name, Type: column.Type})
			m.positions = append(m.positions, i)
		}
	}
	return &eval.Table{
		Schema: name.Database, Name: name.Table, Fields: m.fields, Size: manyRows, Rows: m.whole, Scan: m.scan,
	}
}

// whole reads the table once for all the places where the statement names it.
func (m *memoryReader) whole(r *eval.Run) *eval.Rows {
	held := m.env.snapshot(r).memory
	if held[m.name] != nil {
		return m.rows(r, held[m.name])
	}
	block := eval.Must(chblock.New(m.wanted...))
	err := m.Fill(r.Context(), block, func() error {
		if block.Size() <= maxHeldTableBytes {
			return context.Cause(r.Context())
		}
		return sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
			"joining %s.%s needs more than %d MiB of memory", m.name.Database, m.name.Table, maxHeldTableBytes>>20).
			WithHint("Select fewer columns, or SET dialect = clickhouse to have ClickHouse read it.")
	})
	held[m.name] = eval.Must(block, err)
	return m.rows(r, block)
}

var errEnoughRows = errors.New("no more rows are wanted")

func (m *memoryReader) scan(r *eval.Run, visit func(*eval.Rows) bool) bool {
	block := eval.Must(chblock.New(m.wanted...))
	// A cursor's scan outlasts the context of its first fetch. The evaluator heeds that of each.
	err := m.Fill(context.WithoutCancel(r.Context()), block, func() error {
		defer block.Reset()
		if !visit(m.rows(r, block)) {
			return errEnoughRows
		}
		return nil
	})
	return !errors.Is(err, errEnoughRows) && visit(m.rows(r, eval.Must(block, err)))
}

func (m *memoryReader) rows(r *eval.Run, block *chblock.Block) *eval.Rows {
	columns, encoder := make([]*chblock.Column, len(m.fields)), typemap.NewEncoder(m.env.Zone())
	for i, position := range m.positions {
		columns[position] = block.Columns[i]
	}
	return &eval.Rows{Len: block.Rows(), At: func(row, position int) eval.Value {
		if columns[position] == nil {
			return eval.Value{}
		}
		column, row := columns[position].At(row)
		if column == nil {
			return eval.Value{}
		}
		if value := plainValue(column, row); !value.IsNull() {
			return value
		}
		return r.Parse(m.fields[position].Type, eval.Must(encoder.Value(column, row)).Text)
	}}
}

// plainValue spares the usual types the way through their text. It is NULL for any other.
func plainValue(column *chblock.Column, row int) eval.Value {
	switch t := column.Type; {
	case t.Kind == chtype.UInt && t.Size == 8:
		return eval.Unsigned(column.Uint(row))
	case (t.Kind == chtype.Int || t.Kind == chtype.UInt) && t.Size <= 8:
		return eval.Int(column.IntAt(row))
	case t.Kind == chtype.Float:
		return eval.Float(column.FloatAt(row))
	case t.Kind == chtype.DateTime:
		return eval.Time(column.Time(row))
	case t.Kind == chtype.String:
		return eval.Text(pgtypes.ValidText(string(column.StringAt(row))))
	case t.Kind == chtype.Enum:
		label, _ := t.Label(column.IntAt(row))
		return eval.TextOrNull(label)
	}
	return eval.Value{}
}
