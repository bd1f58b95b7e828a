package chblock

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
)

// Present starts a row that is not NULL, and returns the column to append its
// value to. The Append methods call it themselves.
func (c *Column) Present() *Column {
	if c.Children == nil {
		return c
	}
	return c.presentChild()
}

// presentChild is apart so that Present is inlined.
func (c *Column) presentChild() *Column {
	switch c.Type.Kind {
	case chtype.Nullable:
		c.data = append(c.data, 0)
	case chtype.LowCardinality:
		// A dictionary may repeat a value: the server merges it into its own.
		c.reserveFirstEntry()
		c.appendIndex(c.Children[0].Len())
	default:
		return c
	}
	return c.Children[0]
}

// Member starts a row of a Variant, and returns the column to append its value to.
func (c *Column) Member(index int) *Column {
	member := c.Children[index]
	c.data, c.cells = append(c.data, byte(index)), append(c.cells, Cell{Column: member, Row: member.Len()})
	return member
}

// reserveFirstEntry keeps a dictionary's entry 0 for NULL or the default value.
func (c *Column) reserveFirstEntry() {
	if len(c.data) == 0 {
		c.indexShift = 2
		c.Children[0].AppendNull()
	}
}

func (c *Column) appendIndex(index int) {
	c.data = binary.LittleEndian.AppendUint32(c.data, uint32(index))
}

// AppendNull adds NULL, or the default value to a column that cannot hold it.
func (c *Column) AppendNull() {
	switch c.Type.Kind {
	case chtype.Nullable:
		c.data = append(c.data, 1)
		c.Children[0].AppendNull()
	case chtype.LowCardinality:
		c.reserveFirstEntry()
		c.appendIndex(0)
	case chtype.Array, chtype.Map:
		c.EndRow()
	case chtype.Variant, chtype.Dynamic:
		c.data, c.cells = append(c.data, math.MaxUint8), append(c.cells, Cell{})
	case chtype.JSON:
		c.ends = append(c.ends, len(c.cells))
	case chtype.String:
		c.AppendString("")
	case chtype.Enum:
		if len(c.Type.Labels) > 0 {
			c.AppendInt(c.Type.Labels[0].Value)
			break
		}
		fallthrough
	default:
		c.data = append(c.data, make([]byte, c.Type.Size)...)
		for _, child := range c.Children {
			child.AppendNull()
		}
	}
}

// AppendBytes adds a string, or the little-endian bytes of a value of fixed
// width, which are cut or padded with zeros to fit.
func (c *Column) AppendBytes(value []byte) { appendBytes(c.Present(), value) }

// AppendString adds a string, or an Enum's value by its label.
func (c *Column) AppendString(value string) {
	c = c.Present()
	for _, label := range c.Type.Labels {
		if label.Text == value {
			c.AppendInt(label.Value)
			return
		}
	}
	appendBytes(c, value)
}

func appendBytes[T string | []byte](c *Column, value T) {
	if size := c.Type.Size; size > 0 {
		value = value[:min(size, len(value))]
		c.data = append(append(c.data, value...), make([]byte, size-len(value))...)
		return
	}
	c.data = appendSized(c.data, value)
	c.ends = append(c.ends, len(c.data))
}

// AppendStrings adds an array of strings.
func (c *Column) AppendStrings(values []string) {
	for _, value := range values {
		c.Children[0].AppendString(value)
	}
	c.EndRow()
}

// EndRow adds a row to an Array or Map, made of what its Children have gained
// since the last one.
func (c *Column) EndRow() { c.ends = append(c.ends, c.Children[0].Len()) }

// AppendInt adds a value of any type that is stored as an integer.
func (c *Column) AppendInt(value int64) { c.Present().appendInteger(uint64(value), byte(value>>63)) }

// AppendUint is AppendInt for unsigned types.
func (c *Column) AppendUint(value uint64) { c.Present().appendInteger(value, 0) }

func (c *Column) appendInteger(low uint64, high byte) {
	end := len(c.data) + c.Type.Size
	c.data = binary.LittleEndian.AppendUint64(c.data, low)
	for len(c.data) < end {
		c.data = append(c.data, high)
	}
	c.data = c.data[:end]
}

// AppendBits adds the low bytes of a word to a column that Present has returned, whose values have at most 8.
func (c *Column) AppendBits(word uint64) {
	c.data = binary.LittleEndian.AppendUint64(c.data, word)[:len(c.data)+c.Type.Size]
}

// AppendFloat adds a floating-point number.
func (c *Column) AppendFloat(value float64) {
	if c = c.Present(); c.Type.Size == 8 {
		c.appendInteger(math.Float64bits(value), 0)
		return
	}
	c.appendInteger(uint64(math.Float32bits(float32(value))>>(32-8*c.Type.Size)), 0)
}

// AppendTime adds a DateTime, or the Date that value has in UTC. The zero time
// becomes the Unix epoch, which is ClickHouse's zero.
func (c *Column) AppendTime(value time.Time) {
	c = c.Present()
	switch {
	case value.IsZero():
		c.AppendInt(0)
	case c.Type.Kind == chtype.Date:
		c.AppendInt(value.Truncate(secondsPerDay*time.Second).Unix() / secondsPerDay)
	default:
		perSecond := c.Type.TicksPerSecond()
		c.AppendInt(value.Unix()*perSecond + int64(value.Nanosecond())/(1e9/perSecond))
	}
}
