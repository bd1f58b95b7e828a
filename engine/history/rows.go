package history

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// keptOfCut is how much of each string a row keeps if the server cannot take it whole.
const keptOfCut = 64 << 10

// rowReader reads back what [Record.Append] has written. Its first fault sticks.
type rowReader struct {
	columns   []Column
	rest      []byte
	isDamaged bool
}

func (b *Batch) reader() *rowReader { return &rowReader{columns: columnsOf(b.Version), rest: b.Rows} }

// piece is a value, or a part of one.
type piece struct {
	column string
	// bytes are as written. A string's text is without its length.
	bytes, text []byte
}

func (r *rowReader) take(size uint64) []byte {
	r.isDamaged = r.isDamaged || size > uint64(len(r.rest))
	if r.isDamaged {
		r.rest = nil
		return nil
	}
	taken := r.rest[:size]
	r.rest = r.rest[size:]
	return taken
}

// length reads a number of bytes or of items, and returns how it was written too.
func (r *rowReader) length() (uint64, []byte) {
	length, width := binary.Uvarint(r.rest)
	r.isDamaged = r.isDamaged || width <= 0
	return length, r.take(uint64(max(width, 0)))
}

// row hands visit the pieces of the next row.
func (r *rowReader) row(visit func(piece)) {
	for _, column := range r.columns {
		r.value(column.Name, column.Type, visit)
	}
}

func (r *rowReader) value(column, chType string, visit func(piece)) {
	kind, inner, _ := strings.Cut(strings.TrimSuffix(chType, ")"), "(")
	switch kind {
	case "String", "LowCardinality":
		whole := r.rest
		length, _ := r.length()
		text := r.take(length)
		visit(piece{column, whole[:len(whole)-len(r.rest)], text})
	case "Array", "Map":
		count, written := r.length()
		visit(piece{column: column, bytes: written})
		if kind == "Map" {
			count, inner = 2*count, "String"
		}
		for ; count > 0 && !r.isDamaged; count-- {
			r.value(column, inner, visit)
		}
	case "Nullable":
		isNull := r.take(1)
		visit(piece{column: column, bytes: isNull})
		if !r.isDamaged && isNull[0] == 0 {
			r.value(column, inner, visit)
		}
	default:
		visit(piece{column: column, bytes: r.take(widths[kind])})
	}
}

var widths = map[string]uint64{
	"Enum8": 1, "UInt8": 1, "Int32": 4, "UInt32": 4, "UInt64": 8, "Float64": 8, "DateTime64": 8,
}

// part is a batch of some of b's rows, whose token says so.
func (b *Batch) part(name string, rows []byte) Batch {
	return Batch{Token: b.Token + partMark + name, Version: b.Version, Rows: rows, MaybeSent: true}
}

// partMark comes between a batch's token and the name of its part.
const partMark = "_"

// halves splits a batch near the middle of its bytes, always in the same place. It returns nil for a single row.
func (b *Batch) halves() []Batch {
	split := 0
	for in := b.reader(); split < len(b.Rows)/2; {
		in.row(func(piece) {})
		if len(in.rest) == 0 {
			break
		}
		split = len(b.Rows) - len(in.rest)
	}
	if split == 0 {
		return nil
	}
	return []Batch{b.part("a", b.Rows[:split]), b.part("b", b.Rows[split:])}
}

// shortened cuts the long strings of a single row, and marks it as one that cannot be retried.
func (b *Batch) shortened() (_ Batch, isShorter bool) {
	var row []byte
	in := b.reader()
	in.row(func(p piece) {
		switch {
		case p.column == "is_masked":
			row = putFlag(row, true)
		case len(p.text) > keptOfCut:
			kept := strings.ToValidUTF8(string(p.text[:keptOfCut]), "")
			row, isShorter = putString(row, fmt.Sprintf("%s ... [CUT from %d bytes]", kept, len(p.text))), true
		default:
			row = append(row, p.bytes...)
		}
	})
	return b.part("cut", row), isShorter && !in.isDamaged
}

// runnerID is that of the first row, or 0.
func (b *Batch) runnerID() (id uint64) {
	in := b.reader()
	in.row(func(p piece) {
		if p.column == "runner_id" && !in.isDamaged {
			id = binary.LittleEndian.Uint64(p.bytes)
		}
	})
	return id
}
