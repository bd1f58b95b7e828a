package chblock

import (
	"fmt"
	"math"

	"github.com/clickrunner/clickrunner/internal/spool"
)

// maxStringBytes is how much of a block's strings stays in memory, if the rest has somewhere to go.
// A server cuts its blocks by rows, so one of long strings can have any size.
const maxStringBytes = 16 << 20

// leastStringBytes is what each column may keep all the same.
const leastStringBytes = 1 << 20

// Room is where a block that is being read may grow.
type Room interface {
	// Grow is asked before the block takes more memory.
	Grow(bytes int) error
	// Overflow returns an empty buffer that lasts until the next block, or nil if there is none.
	Overflow() *spool.Buffer
}

func (in *reader) grow(bytes int) {
	if in.room != nil && in.err == nil && bytes > 0 {
		in.fail(in.room.Grow(bytes))
	}
}

// roomForStrings is how much of the next column of strings may stay in memory.
func (in *reader) roomForStrings() int {
	if in.room == nil {
		return math.MaxInt
	}
	return max(maxStringBytes-in.stringBytes, leastStringBytes)
}

// overflowingStrings reads the rest of a column into its overflow. The last of ends may lie beyond data.
func (in *reader) overflowingStrings(c *Column, rows int) {
	// The row that was begun, and whatever was read ahead, go first.
	start, _ := c.Range(len(c.ends) - 1)
	ahead := &pushedBack{bytes: c.data[start:], reader: in}
	c.data, c.ends = c.data[:start], c.ends[:len(c.ends)-1]
	in.stringBytes += start
	piece := make([]byte, 0, 2*spool.PageSize)
	write := func() {
		_, err := c.overflow.Write(piece)
		in.fail(err)
		piece = piece[:0]
	}
	for end := start; len(c.ends) < rows && in.err == nil; {
		before := len(piece)
		var size int
		piece, size = ahead.appendLength(piece)
		end += len(piece) - before + size
		c.ends, in.longest = append(c.ends, end), max(in.longest, size)
		for more := true; more && in.err == nil; more = size > 0 {
			step := min(size, max(spool.PageSize-len(piece), 0))
			piece, size = ahead.append(piece, step), size-step
			if len(piece) >= spool.PageSize {
				write()
			}
		}
	}
	write()
}

// pushedBack reads bytes that were taken too early, and then from the reader.
type pushedBack struct {
	bytes  []byte
	reader *reader
}

func (p *pushedBack) append(buf []byte, size int) []byte {
	here := min(size, len(p.bytes))
	buf, p.bytes = append(buf, p.bytes[:here]...), p.bytes[here:]
	return p.reader.extend(buf, size-here)
}

// appendLength reads the length of a string.
func (p *pushedBack) appendLength(buf []byte) (_ []byte, size int) {
	for shift := 0; p.reader.require(shift < 35, "string length"); shift += 7 {
		buf = p.append(buf, 1)
		if p.reader.err != nil {
			break
		}
		last := buf[len(buf)-1]
		size |= int(last&0x7f) << shift
		if last < 0x80 {
			break
		}
	}
	return buf, size
}

// overflowed returns the bytes between two offsets beyond data, in memory of their own.
func (c *Column) overflowed(from, to int) []byte {
	bytes := make([]byte, to-from)
	if _, err := c.overflow.ReadAt(bytes, int64(from-len(c.data))); err != nil {
		panic(fmt.Errorf("a block's overflow: %w", err)) // no value may stand in for it
	}
	return bytes
}

// LongestRow is about the most bytes that one row takes, where that is much.
func (b *Block) LongestRow() int { return b.longest + b.Size()/max(b.Rows(), 1) }
