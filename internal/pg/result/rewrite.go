package result

import (
	"context"
	"encoding/binary"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// Rewriter adds to buf another form of a value that is not NULL.
type Rewriter func(buf []byte, typ pgtypes.OID, format pgtypes.Format, value []byte) ([]byte, error)

// rewritten is a result whose values pass through a Rewriter.
type rewritten struct {
	Rows
	rewrite  Rewriter
	original []byte
}

// Rewritten returns rows with each value rewritten. Closing it closes rows.
func Rewritten(rows Rows, rewrite Rewriter) Rows { return &rewritten{Rows: rows, rewrite: rewrite} }

// Append implements Rows.
func (r *rewritten) Append(ctx context.Context, buf []byte, formats []pgtypes.Format, limit int) ([]byte, int, error) {
	var count int
	var readErr error
	r.original, count, readErr = r.Rows.Append(ctx, r.original[:0], formats, limit)
	rest := r.original
	for row := range count {
		size := 1 + binary.BigEndian.Uint32(rest[1:])
		longer, err := r.appendRow(buf, rest[:size], formats)
		if err != nil {
			return buf, row, err
		}
		buf, rest = longer, rest[size:]
	}
	return buf, count, readErr
}

func (r *rewritten) appendRow(buf, row []byte, formats []pgtypes.Format) (_ []byte, err error) {
	start := len(buf)
	buf, row = append(buf, row[:rowHeaderSize]...), row[rowHeaderSize:]
	for i, field := range r.Fields() {
		length := int32(binary.BigEndian.Uint32(row))
		buf, row = pgtypes.OpenValue(buf), row[4:]
		if length < 0 {
			continue
		}
		valueStart := len(buf)
		if buf, err = r.rewrite(buf, field.Type, formats[i], row[:length]); err != nil {
			return nil, err
		}
		pgtypes.CloseValue(buf, valueStart)
		row = row[length:]
	}
	binary.BigEndian.PutUint32(buf[start+1:], uint32(len(buf)-start-1))
	return buf, nil
}
