package chblock

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
)

// valueReader decodes ClickHouse's row-by-row binary form.
type valueReader struct {
	*reader
	rest []byte
}

func (v *valueReader) take(size int) []byte {
	if !v.require(size <= len(v.rest), "shared value cut short") {
		return nil
	}
	value := v.rest[:size]
	v.rest = v.rest[size:]
	return value
}

func (v *valueReader) byte() int { return int(unsigned(v.take(1))) }

func (v *valueReader) count() int {
	value, width := binary.Uvarint(v.rest)
	if v.require(width > 0, "shared value cut short") {
		v.take(width)
	}
	return v.bounded(value)
}

func (v *valueReader) text() string { return string(v.take(v.count())) }

func (v *valueReader) typedValue(owner *Column) Cell {
	start := v.rest
	name := v.typeName()
	if v.err != nil || name == "Nothing" {
		return Cell{}
	}
	encoding := start[:len(start)-len(v.rest)]
	c := owner.shared[string(encoding)]
	if c == nil {
		if owner.shared == nil {
			owner.shared = map[string]*Column{}
		}
		c = NewColumn("", v.parseType(name))
		owner.shared[string(encoding)] = c
	}
	return v.cell(c)
}

// value appends one value to c.
func (v *valueReader) value(c *Column) {
	defer func() { v.depth-- }()
	if !v.descend() {
		return
	}
	if (c.Type.Kind == chtype.Nullable || c.Type.Kind == chtype.LowCardinality) && c.Type.HoldsNull() && v.byte() != 0 {
		c.AppendNull()
		return
	}
	c = c.Present()
	switch c.Type.Kind {
	case chtype.Opaque, chtype.QBit:
		v.fail(ErrUnreadable)
	case chtype.Nothing:
		c.AppendNull()
	case chtype.String:
		c.AppendBytes(v.take(v.count()))
	case chtype.Array, chtype.Map:
		for count := v.count(); count > 0 && v.require(count <= len(v.rest)+readStep, "array length"); count-- {
			v.children(c)
		}
		c.EndRow()
	case chtype.Tuple:
		c.data = append(c.data, make([]byte, c.Type.Size)...)
		v.children(c)
	case chtype.Variant:
		if member := v.byte(); member == math.MaxUint8 {
			c.AppendNull()
		} else if v.require(member < len(c.Children), "variant member") {
			v.value(c.Member(member))
		}
	case chtype.Dynamic:
		c.cells = append(c.cells, v.typedValue(c))
	case chtype.JSON:
		v.object(c)
	default:
		value := v.take(c.Type.Size)
		if v.err == nil {
			c.AppendBytes(value)
		}
	}
}

func (v *valueReader) cell(c *Column) Cell {
	row := c.Len()
	v.value(c)
	return Cell{Column: c, Row: row}
}

func (v *valueReader) children(c *Column) {
	for _, child := range c.Children {
		v.value(child)
	}
}

func (v *valueReader) object(c *Column) {
	for count := v.count(); count > 0 && v.err == nil; count-- {
		path := v.text()
		if i, typed := slices.BinarySearch(c.Type.Names, path); typed {
			c.addPath(path, v.cell(c.Children[i]))
		} else {
			c.addPath(path, v.typedValue(c))
		}
	}
	c.endObject()
}
