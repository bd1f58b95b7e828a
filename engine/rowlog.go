package engine

import (
	"errors"
	"io"
	"strings"
	"unsafe"

	"github.com/clickrunner/clickrunner/internal/spool"
)

// keptInMemory is the size up to which a batch that has to wait is not worth a
// block of the disk.
const keptInMemory = 512

// rowLog is the encoded rows of a batch, one after the other: in text if they
// are few, or else in buffer. It does not change once the batch is queued.
type rowLog struct {
	text   string
	buffer *spool.Buffer
	// counted says that text counts against the spool's limit.
	counted bool
}

// span is where a row lies in its log.
type span struct {
	offset int64
	size   uint32
}

// cursor reads a log in order. ahead holds the bytes from offset on.
type cursor struct {
	offset int64
	ahead  string
}

var errDamagedRow = errors.New("the job's row is damaged")

func (l *rowLog) size() int64 {
	if l.buffer != nil {
		return l.buffer.Size()
	}
	return int64(len(l.text))
}

func (l *rowLog) reader() *io.SectionReader {
	if l.buffer != nil {
		return l.buffer.Reader()
	}
	return io.NewSectionReader(strings.NewReader(l.text), 0, l.size())
}

// write appends to the part on disk.
func (l *rowLog) write(space spool.Share, rows []byte) error {
	if l.buffer == nil {
		l.buffer = space.NewBuffer()
	}
	_, err := l.buffer.Write(rows)
	return err
}

// writePages appends the whole pages of rows, and returns the rest in the same memory.
func (l *rowLog) writePages(space spool.Share, rows []byte) ([]byte, error) {
	whole := len(rows) - len(rows)%spool.PageSize
	err := l.write(space, rows[:whole])
	return rows[:copy(rows, rows[whole:])], err
}

// end appends the last rows, which stay in memory if they are all there is.
func (l *rowLog) end(space spool.Share, rows []byte) error {
	if l.buffer == nil && len(rows) < spool.PageSize {
		l.text = string(rows)
		return nil
	}
	if err := l.write(space, rows); err != nil {
		return err
	}
	return l.buffer.Seal()
}

// spill moves the log to the spool.
func (l *rowLog) spill(space spool.Share) error {
	if l.counted {
		return nil
	}
	if len(l.text) <= keptInMemory {
		err := space.Reserve(int64(len(l.text)))
		l.counted = err == nil
		return err
	}
	text := l.text
	l.text, l.buffer = "", space.NewBuffer()
	return l.end(space, []byte(text))
}

func (l *rowLog) close(space spool.Share) {
	if l.buffer != nil {
		l.buffer.Close()
	}
	if l.counted {
		space.Release(int64(len(l.text)))
	}
	*l = rowLog{}
}

// at returns the bytes from offset on: at least size of them, and up to extra more.
func (l *rowLog) at(offset int64, size, extra int) (string, error) {
	left := l.size() - offset
	if int64(size) > left || size < rowHeader {
		return "", errDamagedRow
	}
	if l.buffer == nil {
		return l.text[offset:], nil
	}
	bytes := make([]byte, min(int64(size+extra), left))
	if _, err := l.buffer.ReadAt(bytes, offset); err != nil {
		return "", err
	}
	return unsafe.String(&bytes[0], len(bytes)), nil // nothing else has the slice
}

func (l *rowLog) read(where span) (string, error) {
	bytes, err := l.at(where.offset, int(where.size), 0)
	if err != nil {
		return "", err
	}
	return bytes[:where.size], nil
}

// next returns the row at the cursor, and moves past it.
func (l *rowLog) next(c *cursor) (row string, where span, err error) {
	row, where, err = l.skim(c)
	if row == "" && err == nil {
		row, err = l.read(where)
	}
	return row, where, err
}

// skim is next, but leaves a large row unread and returns "" for it.
func (l *rowLog) skim(c *cursor) (row string, where span, err error) {
	const readAhead = 16 << 10
	if len(c.ahead) < rowHeader {
		if c.ahead, err = l.at(c.offset, rowHeader, readAhead); err != nil {
			return "", span{}, err
		}
	}
	size := encodedSize(c.ahead)
	where = span{c.offset, uint32(size)}
	if size > largeRow {
		*c = cursor{offset: c.offset + int64(size)}
		return "", where, nil
	}
	if len(c.ahead) < size || size < rowHeader {
		if c.ahead, err = l.at(c.offset, size, readAhead); err != nil {
			return "", span{}, err
		}
	}
	row = c.ahead[:size]
	c.offset, c.ahead = c.offset+int64(size), c.ahead[size:]
	return row, where, nil
}
