// Package chblock reads and writes blocks in ClickHouse's Native format.
// Columns keep the bytes that came off the wire and are reused from block to
// block, so a value costs no allocation.
package chblock

import (
	"errors"
	"fmt"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
)

// Revision is the protocol revision that connections ask for. At later ones a server may send
// sparse columns, which cost time to read, and from 54482 on kinds that this package does not know.
const Revision = 54459

// ErrUnreadable is wrapped by the error for rows whose layout only the server
// knows. The rest of the stream cannot be read after it.
var ErrUnreadable = errors.New("only ClickHouse can decode this type")

// maxRows is far above any real block, and keeps sizes from overflowing.
const maxRows = 1 << 32

// Block is a set of columns of one length. The zero Block has no columns; on
// the wire it ends a stream of data.
type Block struct {
	Columns []*Column
	// longest is the length of the longest string among those that have overflowed.
	longest int
}

// Def names a column and its type.
type Def struct {
	Name, Type string
}

// New returns a block with no rows, to append to.
func New(defs ...Def) (*Block, error) {
	block := &Block{Columns: make([]*Column, len(defs))}
	for i, def := range defs {
		t, err := chtype.Parse(def.Type)
		if err != nil {
			return nil, err
		}
		block.Columns[i] = NewColumn(def.Name, t)
	}
	return block, nil
}

// Rows is the number of rows.
func (b *Block) Rows() int {
	if len(b.Columns) == 0 {
		return 0
	}
	return b.Columns[0].Len()
}

// Size is about how many bytes the rows take.
func (b *Block) Size() int { return sizeOf(b.Columns) }

func sizeOf(columns []*Column) int {
	size := 0
	for _, c := range columns {
		size += len(c.data) + 8*len(c.ends) + sizeOf(c.Children)
		if c.overflow != nil {
			size += int(c.overflow.Size())
		}
	}
	return size
}

// Reset drops the rows and keeps their memory.
func (b *Block) Reset() {
	for _, c := range b.Columns {
		c.Reset()
	}
}

// Read replaces the block with the next one in r. It reuses the columns whose
// names and types are unchanged, so earlier values are no longer valid.
func (b *Block) Read(r *proto.Reader) error { return b.ReadWithin(r, nil) }

// ReadWithin is Read with a limit on memory, unless room is nil.
func (b *Block) ReadWithin(r *proto.Reader, room Room) error {
	var info proto.BlockInfo
	if err := info.Decode(r); err != nil {
		return fmt.Errorf("block info: %w", err)
	}
	in := reader{r: r, room: room}
	count, rows := in.count(), in.count()
	previous := b.Columns[:cap(b.Columns)]
	b.Columns = b.Columns[:0]
	for i := 0; i < count && in.err == nil; i++ {
		var c *Column
		if i < len(previous) {
			c = previous[i]
		}
		c = in.header(c)
		if in.err != nil {
			break
		}
		b.Columns = append(b.Columns, c)
		if rows > 0 {
			in.prefix(c)
			in.values(c, rows)
		}
		if in.err != nil {
			return fmt.Errorf("column %q of type %s: %w", c.Name, c.Type, in.err)
		}
	}
	b.longest = in.longest
	return in.err
}

// Write appends the block to buf. Columns that hold a Dynamic or JSON cannot
// be written; a server takes a String in their place.
func (b *Block) Write(buf *proto.Buffer) {
	proto.BlockInfo{BucketNum: -1}.Encode(buf)
	buf.PutInt(len(b.Columns))
	buf.PutInt(b.Rows())
	for _, c := range b.Columns {
		buf.PutString(c.Name)
		buf.PutString(c.Type.Name)
		buf.PutBool(false) // no custom serialization
		if c.Len() > 0 {
			c.writePrefix(buf)
			c.writeValues(buf)
		}
	}
}

// The flags that come before a LowCardinality column's dictionary. The lowest
// byte gives the width of its indexes, as a power of two.
const (
	dictionaryVersion = 1
	sharedDictionary  = 1 << 8
	ownDictionary     = 1 << 9
	newDictionary     = 1 << 10
)

func (c *Column) writePrefix(buf *proto.Buffer) {
	switch c.Type.Kind {
	case chtype.LowCardinality:
		buf.PutUInt64(dictionaryVersion)
	case chtype.Variant:
		buf.PutUInt64(plainVariants)
	}
	for _, child := range c.Children {
		child.writePrefix(buf)
	}
}

func (c *Column) writeValues(buf *proto.Buffer) {
	switch c.Type.Kind {
	case chtype.LowCardinality:
		if c.Len() > 0 {
			buf.PutUInt64(ownDictionary | newDictionary | uint64(c.indexShift))
			buf.PutUInt64(uint64(c.Children[0].Len()))
			c.Children[0].writeValues(buf)
			buf.PutUInt64(uint64(c.Len()))
			buf.PutRaw(c.data)
		}
		return
	case chtype.Array, chtype.Map:
		for _, end := range c.ends {
			buf.PutUInt64(uint64(end))
		}
	default:
		buf.PutRaw(c.data)
		if c.overflow != nil {
			buf.PutRaw(c.overflowed(len(c.data), c.ends[len(c.ends)-1]))
		}
	}
	for _, child := range c.Children {
		child.writeValues(buf)
	}
}

// EachRow returns a visitor of blocks that calls visit for each of their rows.
func EachRow(visit func(columns []*Column, row int)) func(*Block) error {
	return func(block *Block) error {
		for row := range block.Rows() {
			visit(block.Columns, row)
		}
		return nil
	}
}
