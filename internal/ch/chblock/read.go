package chblock

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
)

// readStep bounds what is allocated ahead of the bytes that have arrived, so
// that a wrong length costs no memory.
const readStep = 4 << 20

// reader decodes columns. Its first error sticks, and later reads give zeros.
type reader struct {
	r     *proto.Reader
	err   error
	depth int
	room  Room
	// stringBytes counts the strings that are in memory, and longest is the longest of the others.
	stringBytes, longest int
}

func (in *reader) fail(err error) {
	if in.err == nil {
		in.err = err
	}
}

func (in *reader) require(ok bool, what string) bool {
	if !ok && in.err == nil {
		in.err = fmt.Errorf("malformed block: %s", what)
	}
	return in.err == nil
}

// bounded checks a number of rows, items or bytes.
func (in *reader) bounded(value uint64) int {
	if !in.require(value <= maxRows, "count too large") {
		return 0
	}
	return int(value)
}

func (in *reader) count() int {
	if in.err != nil {
		return 0
	}
	value, err := in.r.UVarInt()
	in.fail(err)
	return in.bounded(value)
}

func (in *reader) uint64() uint64 {
	if in.err != nil {
		return 0
	}
	value, err := in.r.UInt64()
	in.fail(err)
	return value
}

// extend reads size more bytes onto buf.
func (in *reader) extend(buf []byte, size int) []byte {
	for size > 0 && in.err == nil {
		step, start := min(size, readStep), len(buf)
		if cap(buf)-start < step {
			// append grows a large slice by a quarter, and so would copy it five times over.
			room := start + max(step, start)
			in.grow(room - cap(buf))
			if in.err != nil {
				break
			}
			buf = append(make([]byte, 0, room), buf...)
		}
		buf = buf[:start+step]
		in.fail(in.r.ReadFull(buf[start:]))
		size -= step
	}
	return buf
}

// scratch reads size bytes that are valid until the next read.
func (in *reader) scratch(size int) []byte {
	if size > readStep || in.err != nil {
		return in.extend(nil, size)
	}
	value, err := in.r.ReadRaw(size)
	in.fail(err)
	return value
}

func (in *reader) text() string { return string(in.scratch(in.count())) }

func (in *reader) parseType(name string) *chtype.Type {
	t, err := chtype.Parse(name)
	if err != nil {
		in.fail(err)
		return &chtype.Type{Name: name}
	}
	return t
}

// header reads a column's name and type, and returns an empty column for
// them, which is old if that fits.
func (in *reader) header(old *Column) *Column {
	c := old
	var name string
	if raw := in.scratch(in.count()); old != nil && old.Name == string(raw) {
		name = old.Name
	} else {
		name = string(raw)
	}
	if raw := in.scratch(in.count()); old == nil || old.Type.Name != string(raw) {
		c = NewColumn(name, in.parseType(string(raw)))
	} else if name != old.Name {
		c = NewColumn(name, old.Type)
	}
	c.Reset()
	if unsigned(in.scratch(1)) != 0 {
		in.layouts(c)
	}
	return c
}

// descend counts a level of nesting, and fails past the limit. The data itself can name
// ever deeper types.
func (in *reader) descend() bool {
	in.depth++
	return in.require(in.depth <= chtype.MaxDepth, "nested too deeply")
}

// prefix reads what comes before a column's values, for all the types within.
func (in *reader) prefix(c *Column) {
	if in.descend() {
		switch c.Type.Kind {
		case chtype.LowCardinality:
			in.require(in.uint64() == dictionaryVersion, "dictionary version")
		case chtype.Variant:
			in.variantMode()
		case chtype.Dynamic:
			in.dynamicPrefix(c)
		case chtype.JSON:
			in.jsonPrefix(c)
		}
		for _, child := range c.Children {
			if c.mixed == nil || !c.asText {
				in.prefix(child)
			}
		}
	}
	in.depth--
}

// values reads the rows of an empty column.
func (in *reader) values(c *Column, rows int) {
	if rows == 0 || in.err != nil {
		return
	}
	if c.isSparse {
		in.sparse(c, rows)
		return
	}
	switch c.Type.Kind {
	case chtype.Opaque:
		in.fail(ErrUnreadable)
	case chtype.String:
		in.strings(c, rows)
	case chtype.LowCardinality:
		in.dictionary(c, rows)
	case chtype.Variant, chtype.Dynamic:
		in.variants(c, rows)
	case chtype.JSON:
		in.json(c, rows)
	case chtype.Array, chtype.Map:
		in.children(c, in.offsets(c, rows))
	case chtype.Nullable:
		c.data = in.extend(c.data, rows)
		in.children(c, rows)
	default:
		c.data = in.extend(c.data, rows*c.Type.Size)
		in.children(c, rows)
	}
}

func (in *reader) children(c *Column, rows int) {
	for _, child := range c.Children {
		in.values(child, rows)
	}
}

// offsets reads where each array ends, and returns the number of elements.
func (in *reader) offsets(c *Column, rows int) int {
	raw, last := in.extend(c.data, 8*rows), 0
	for i := 0; i < rows && in.err == nil; i++ {
		end := in.bounded(binary.LittleEndian.Uint64(raw[8*i:]))
		in.require(end >= last, "array offsets")
		c.ends, last = append(c.ends, end), end
	}
	c.data = raw[:0]
	return last
}

// strings reads in bulk without knowing where the column ends. Every string still to come
// takes at least one byte, so that many bytes can be read without passing the end.
func (in *reader) strings(c *Column, rows int) {
	inMemory := in.roomForStrings()
	in.grow(8 * max(rows-cap(c.ends), 0))
	data, ends, next := c.data, c.ends, 0
	for len(ends) < rows && in.err == nil {
		if next >= len(data) {
			data = in.extend(data, next-len(data)+rows-len(ends))
			continue
		}
		size, width := uint64(data[next]), 1
		if size >= 0x80 {
			if size, width = binary.Uvarint(data[next:]); width == 0 {
				data = in.extend(data, rows-len(ends))
				continue
			}
			in.require(width > 0 && size <= maxRows, "string length")
		}
		next += width + int(size)
		ends = append(ends, next)
		if next > inMemory && in.err == nil {
			c.overflow = in.room.Overflow()
			if c.overflow != nil {
				c.data, c.ends = data, ends
				in.overflowingStrings(c, rows)
				return
			}
			inMemory = math.MaxInt
		}
	}
	in.stringBytes += next
	c.data, c.ends = in.extend(data, next-len(data)), ends
}

func (in *reader) dictionary(c *Column, rows int) {
	flags := in.uint64()
	if !in.require(flags&(sharedDictionary|ownDictionary) == ownDictionary && uint8(flags) <= 3, "dictionary flags") {
		return
	}
	c.indexShift = uint8(flags)
	entries := in.bounded(in.uint64())
	in.values(c.Children[0], entries)
	in.require(in.uint64() == uint64(rows), "dictionary rows")
	c.data = in.extend(c.data, rows<<c.indexShift)
	for row := 0; row < rows && in.err == nil; row++ {
		in.require(uint(c.index(row)) < uint(entries), "dictionary index")
	}
}
