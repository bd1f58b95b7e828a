package chblock

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/spool"
)

const secondsPerDay = 24 * 60 * 60

// Column holds the values of one column. Its accessors see through Nullable,
// LowCardinality, Variant and Dynamic, and give the zero value for NULL.
type Column struct {
	Name string
	Type *chtype.Type
	// Children hold an Array's elements, a Map's keys and values, a Tuple's
	// fields, a Nullable's values or a LowCardinality's dictionary.
	Children []*Column

	// data is as on the wire: values of one width, strings with their lengths,
	// a Nullable's flags or a LowCardinality's indexes.
	data []byte
	// overflow has the strings that follow data, in a block too large for memory.
	overflow *spool.Buffer
	// ends says where each row ends: in data, in the Children or in cells.
	ends []int
	// indexShift is the width of a LowCardinality's indexes, as a power of two.
	indexShift uint8
	// isSparse says how the block that is being read has sent the column.
	isSparse bool
	// mixed is set for a Variant, Dynamic or JSON.
	*mixed
}

// NewColumn returns a column with no rows.
func NewColumn(name string, t *chtype.Type) *Column {
	c := &Column{Name: name, Type: t}
	switch t.Kind {
	case chtype.LowCardinality:
		c.Children, c.indexShift = []*Column{NewColumn("", t.Base())}, 2
		return c
	case chtype.Variant, chtype.Dynamic, chtype.JSON:
		c.mixed = &mixed{}
	}
	for _, elem := range t.Elems {
		c.Children = append(c.Children, NewColumn("", elem))
	}
	return c
}

// Reset drops the rows and keeps their memory.
func (c *Column) Reset() {
	c.data, c.ends, c.overflow, c.isSparse = c.data[:0], c.ends[:0], nil, false
	if c.mixed != nil {
		c.Children = c.Children[:len(c.Type.Elems)]
		*c.mixed = mixed{cells: c.cells[:0]}
	}
	for _, child := range c.Children {
		child.Reset()
	}
}

// Len is the number of rows.
func (c *Column) Len() int {
	if c.Type.Size > 0 {
		return len(c.data) / c.Type.Size
	}
	switch c.Type.Kind {
	case chtype.Nullable:
		return len(c.data)
	case chtype.LowCardinality:
		return len(c.data) >> c.indexShift
	case chtype.Tuple, chtype.QBit:
		return c.Children[0].Len()
	case chtype.Variant, chtype.Dynamic:
		return len(c.cells)
	}
	return len(c.ends)
}

// At returns the column and row that hold a row's value, past any Nullable,
// LowCardinality, Variant or Dynamic. The column is nil for NULL.
func (c *Column) At(row int) (*Column, int) {
	for c != nil {
		switch c.Type.Kind {
		case chtype.Nothing:
			return nil, 0
		case chtype.Nullable:
			if c.data[row] != 0 {
				return nil, 0
			}
			c = c.Children[0]
		case chtype.LowCardinality:
			if row = c.index(row); row == 0 && c.Type.Elems[0].Kind == chtype.Nullable {
				return nil, 0
			}
			c = c.Children[0]
		case chtype.Variant, chtype.Dynamic:
			c, row = c.cells[row].Column, c.cells[row].Row
		default:
			return c, row
		}
	}
	return nil, 0
}

func (c *Column) index(row int) int {
	return int(unsigned(c.data[row<<c.indexShift : (row+1)<<c.indexShift]))
}

// unsigned reads a little-endian integer, or the low 64 bits of a wider one.
func unsigned(value []byte) uint64 {
	switch len(value) {
	case 0:
		return 0
	case 1:
		return uint64(value[0])
	case 2:
		return uint64(binary.LittleEndian.Uint16(value))
	case 4:
		return uint64(binary.LittleEndian.Uint32(value))
	}
	return binary.LittleEndian.Uint64(value)
}

// IsNull reports whether a row is NULL.
func (c *Column) IsNull(row int) bool {
	c, _ = c.At(row)
	return c == nil
}

// Data returns all the values of a type of fixed width, little-endian, or the
// flags of a Nullable, which are not 0 for NULL.
func (c *Column) Data() []byte { return c.data }

// Range returns the rows of the Children that make a row of an Array or Map.
func (c *Column) Range(row int) (from, to int) {
	if row > 0 {
		from = c.ends[row-1]
	}
	return from, c.ends[row]
}

// StringAt is Bytes for a column that is known to be a plain String.
func (c *Column) StringAt(row int) []byte {
	from, to := c.Range(row)
	data := c.data
	if to > len(data) {
		data, from, to = c.overflowed(from, to), 0, to-from
	}
	for data[from] >= 0x80 {
		from++
	}
	return data[from+1 : to]
}

// Bytes returns a string, or the little-endian bytes of a value of fixed
// width. They are valid until the column changes.
func (c *Column) Bytes(row int) []byte {
	if c, row = c.At(row); c == nil {
		return nil
	}
	if size := c.Type.Size; size > 0 || c.Type.Kind != chtype.String {
		return c.data[row*size : (row+1)*size]
	}
	return c.StringAt(row)
}

// String returns a copy of a string, or an Enum's label.
func (c *Column) String(row int) string {
	if c, row = c.At(row); c == nil {
		return ""
	}
	if c.Type.Kind == chtype.Enum {
		label, _ := c.Type.Label(c.Int(row))
		return label
	}
	return string(c.Bytes(row))
}

// Strings returns a copy of an array of strings.
func (c *Column) Strings(row int) []string {
	from, to := c.Range(row)
	values := make([]string, to-from)
	for i := range values {
		values[i] = c.Children[0].String(from + i)
	}
	return values
}

// Int returns the integer that a value is stored as: days for a Date, ticks
// for a DateTime, 0 or 1 for a Bool.
func (c *Column) Int(row int) int64 {
	if c, row = c.At(row); c == nil {
		return 0
	}
	return c.IntAt(row)
}

// IntAt is Int for a column that At has returned.
func (c *Column) IntAt(row int) int64 {
	size := c.Type.Size
	if size >= 8 {
		return int64(binary.LittleEndian.Uint64(c.data[row*size:]))
	}
	value := int64(unsigned(c.data[row*size : (row+1)*size]))
	spare := (64 - 8*size) & 63
	if c.Type.Signed() {
		return value << spare >> spare
	}
	return value
}

// Uint is Int for unsigned types.
func (c *Column) Uint(row int) uint64 { return uint64(c.Int(row)) }

// Float returns a floating-point number.
func (c *Column) Float(row int) float64 {
	if c, row = c.At(row); c == nil {
		return 0
	}
	return c.FloatAt(row)
}

// FloatAt is Float for a column that At has returned.
func (c *Column) FloatAt(row int) float64 {
	if c.Type.Size == 8 {
		return math.Float64frombits(binary.LittleEndian.Uint64(c.data[8*row:]))
	}
	return float64(math.Float32frombits(uint32(c.IntAt(row)) << (32 - 8*c.Type.Size)))
}

// Time returns a Date or DateTime, in UTC.
func (c *Column) Time(row int) time.Time {
	if c, row = c.At(row); c == nil {
		return time.Time{}
	}
	ticks := c.Int(row)
	if c.Type.Kind == chtype.Date {
		return time.Unix(ticks*secondsPerDay, 0).UTC()
	}
	perSecond := c.Type.TicksPerSecond()
	return time.Unix(ticks/perSecond, ticks%perSecond*(1e9/perSecond)).UTC()
}

// AppendKey adds bytes to buf that are the same for two rows of one type just
// when their values are, however the blocks were laid out.
func (c *Column) AppendKey(buf []byte, row int) []byte { return c.AppendKeyWith(buf, row, nil) }

// FloatKey adds to a key what stands for a float that is size bytes wide.
type FloatKey func(buf []byte, value float64, size int) []byte

// AppendKeyWith is AppendKey with the floats left to floatKey, unless that is nil.
func (c *Column) AppendKeyWith(buf []byte, row int, floatKey FloatKey) []byte {
	value, row := c.At(row)
	if value == nil {
		return append(buf, 0)
	}
	buf = append(buf, 1)
	if c.Type.Kind == chtype.Variant || c.Type.Kind == chtype.Dynamic {
		buf = appendSized(buf, value.Type.Name)
	}
	switch value.Type.Kind {
	case chtype.Float:
		if floatKey != nil {
			return floatKey(buf, value.FloatAt(row), value.Type.Size)
		}
	case chtype.JSON:
		cells := value.Paths(row)
		buf = binary.AppendUvarint(buf, uint64(len(cells)))
		for _, cell := range cells {
			buf = appendSized(appendSized(buf, cell.Path), cell.Column.Type.Name)
			buf = cell.Column.AppendKeyWith(buf, cell.Row, floatKey)
		}
		return buf
	case chtype.Array, chtype.Map:
		from, to := value.Range(row)
		buf = binary.AppendUvarint(buf, uint64(to-from))
		for ; from < to; from++ {
			buf = value.appendChildKeys(buf, from, floatKey)
		}
		return buf
	case chtype.Tuple, chtype.QBit:
		return value.appendChildKeys(buf, row, floatKey)
	}
	return appendSized(buf, value.Bytes(row))
}

func (c *Column) appendChildKeys(buf []byte, row int, floatKey FloatKey) []byte {
	for _, child := range c.Children {
		buf = child.AppendKeyWith(buf, row, floatKey)
	}
	return buf
}

func appendSized[T string | []byte](buf []byte, value T) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(value))), value...)
}
