package chblock

import "github.com/clickrunner/clickrunner/internal/ch/chtype"

// A sparse column leaves out the rows that have the default value. Only a connection that has agreed
// on a later revision than Revision gets any.
const (
	plainLayout  = 0
	sparseLayout = 1
	// lastGap marks the gap that no value follows.
	lastGap = 1 << 62
	// maxSparseBytes bounds what a few bytes on the wire can grow to.
	maxSparseBytes = 1 << 30
)

// layouts reads which of a column and the fields of its tuples are sparse.
func (in *reader) layouts(c *Column) {
	layout := unsigned(in.scratch(1))
	c.isSparse = layout == sparseLayout
	in.require(layout == plainLayout || c.isSparse && (c.Type.Size > 0 || c.Type.Kind == chtype.String),
		"custom serialization")
	if c.Type.Kind == chtype.Tuple {
		for _, child := range c.Children {
			in.layouts(child)
		}
	}
}

// sparse reads how many rows are left out before each value and after the last, and then the values.
func (in *reader) sparse(c *Column, rows int) {
	var gaps []int
	total := 0
	for isLast := false; !isLast && in.err == nil; {
		gap, err := in.r.UVarInt()
		in.fail(err)
		isLast = gap&lastGap != 0
		gaps = append(gaps, in.bounded(gap&^lastGap))
		total += gaps[len(gaps)-1] + 1
		in.require(total <= rows+1, "sparse rows")
	}
	if !in.require(total == rows+1 && rows*max(c.Type.Size, 1) <= maxSparseBytes, "sparse rows") {
		return
	}
	stated := NewColumn("", c.Type)
	in.values(stated, len(gaps)-1)
	in.grow(sizeOf([]*Column{stated}) + rows*max(c.Type.Size, 8) - cap(c.data))
	for i := 0; i < len(gaps) && in.err == nil; i++ {
		for range gaps[i] {
			appendBytes(c, "")
		}
		if i < len(gaps)-1 {
			appendBytes(c, stated.Bytes(i))
		}
	}
}
