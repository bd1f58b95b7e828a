package pgcopy

import (
	"encoding/binary"
	"io"
	"slices"
)

// signature starts the binary format. A word of flags follows it, and then the
// length of an extension.
const signature = "PGCOPY\n\xff\r\n\x00"

// BinaryReader reads rows in the binary format.
type BinaryReader struct {
	// Grow, if set, is asked before so many bytes are read at a time.
	Grow func(bytes int) error

	source io.Reader
	// rest is the part of buf that has not been returned yet.
	buf, rest []byte
	row       [][]byte
	line      int64
}

// NewBinaryReader returns a reader of rows of so many columns.
func NewBinaryReader(source io.Reader, columns int) *BinaryReader {
	return &BinaryReader{source: source, row: make([][]byte, columns)}
}

// Line is the number, from 1, of the last row.
func (r *BinaryReader) Line() int64 { return r.line }

// need reads until the rest has size bytes. Memory grows only as data arrives.
func (r *BinaryReader) need(size int) error {
	if size > MaxRowSize {
		return rowSizeError()
	}
	if len(r.rest) >= size {
		return nil
	}
	if r.Grow != nil {
		if err := r.Grow(size); err != nil {
			return err
		}
	}
	r.buf = append(r.buf[:0], r.rest...)
	for len(r.rest) < size {
		r.buf = slices.Grow(r.buf, chunkSize)
		count, err := r.source.Read(r.buf[len(r.buf):cap(r.buf)])
		r.buf = r.buf[:len(r.buf)+count]
		r.rest = r.buf
		if err != nil && len(r.rest) < size {
			return err
		}
	}
	return nil
}

// cutShort is for an error where more data must come.
func cutShort(err error) error {
	if err == io.EOF { //nolint:errorlint // only the end itself
		return formatError("unexpected EOF in COPY data")
	}
	return err
}

func (r *BinaryReader) readHeader() error {
	const size = len(signature) + 8
	if err := r.need(size); err != nil && err != io.EOF { //nolint:errorlint // only the end itself
		return err
	}
	if len(r.rest) < size || string(r.rest[:len(signature)]) != signature {
		return formatError("COPY file signature not recognized")
	}
	if binary.BigEndian.Uint16(r.rest[len(signature):]) != 0 {
		return formatError("unrecognized critical flags in COPY file header")
	}
	end := size + int(binary.BigEndian.Uint32(r.rest[size-4:]))
	if err := r.need(end); err != nil {
		return cutShort(err)
	}
	r.rest = r.rest[end:]
	return nil
}

// Next returns a row, with nil for NULL, which is valid until the next call.
// It returns io.EOF once the source has ended too.
func (r *BinaryReader) Next() ([][]byte, error) {
	r.line++
	if r.line == 1 {
		if err := r.readHeader(); err != nil {
			return nil, err
		}
	}
	// Some drivers send no trailer.
	if len(r.rest) < 2 {
		if err := r.need(2); err != nil && len(r.rest) == 0 {
			return nil, err
		} else if err != nil {
			return nil, cutShort(err)
		}
	}
	switch count := int(int16(binary.BigEndian.Uint16(r.rest))); {
	case count == -1:
		if err := r.need(3); err != nil {
			return nil, err
		}
		return nil, formatError("received copy data after EOF marker")
	case count != len(r.row):
		return nil, formatError("row field count is %d, expected %d", count, len(r.row))
	}
	for {
		size, err := r.split()
		if err != nil {
			return nil, err
		}
		if size <= len(r.rest) {
			r.rest = r.rest[size:]
			return r.row, nil
		}
		if err := r.need(size); err != nil {
			return nil, cutShort(err)
		}
	}
}

// split finds the values of the row that starts the rest. It returns the row's
// size or, if the rest is too short, how much it takes to get further.
func (r *BinaryReader) split() (size int, err error) {
	rest, row := r.rest, r.row
	size = 2
	for i := range row {
		size += 4
		if size > len(rest) {
			return size, nil
		}
		switch length := int(int32(binary.BigEndian.Uint32(rest[size-4:]))); {
		case length < -1:
			return 0, formatError("invalid field size")
		case length == -1:
			row[i] = nil
		case size+length > len(rest):
			return size + length, nil
		default:
			row[i] = rest[size : size+length]
			size += length
		}
	}
	return size, nil
}
