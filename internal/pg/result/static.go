package result

import (
	"context"
	"encoding/binary"
	"io"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// Static is a result held in memory, in PostgreSQL's text form.
type Static struct {
	fields []pgtypes.Field
	rows   [][]pgtypes.Value
}

// NewStatic returns rows as a result. Each row has a value per field.
func NewStatic(fields []pgtypes.Field, rows [][]pgtypes.Value) *Static {
	return &Static{fields: fields, rows: rows}
}

// Texts returns a row of values that are not NULL.
func Texts(texts ...string) []pgtypes.Value {
	row := make([]pgtypes.Value, len(texts))
	for i, text := range texts {
		row[i].Text = text
	}
	return row
}

// Fields implements Rows.
func (s *Static) Fields() []pgtypes.Field { return s.fields }

// Append implements Rows.
func (s *Static) Append(_ context.Context, buf []byte, formats []pgtypes.Format, limit int) ([]byte, int, error) {
	count := 0
	for len(s.rows) > 0 {
		longer, err := AppendRow(buf, s.fields, formats, s.rows[0])
		if err != nil {
			return buf, count, err
		}
		buf, s.rows = longer, s.rows[1:]
		count++
		if count == limit || len(buf) > ChunkSize {
			return buf, count, nil
		}
	}
	return buf, count, io.EOF
}

// Close implements Rows.
func (s *Static) Close() { s.rows = nil }

// AppendRow adds row to buf as a DataRow message.
func AppendRow(buf []byte, fields []pgtypes.Field, formats []pgtypes.Format, row []pgtypes.Value) ([]byte, error) {
	start := len(buf)
	buf = append(buf, 'D', 0, 0, 0, 0)
	buf = binary.BigEndian.AppendUint16(buf, uint16(len(row)))
	for i, value := range row {
		buf = pgtypes.OpenValue(buf)
		if value.Null {
			continue
		}
		valueStart := len(buf)
		if formats[i] == pgtypes.TextFormat {
			buf = append(buf, value.Text...)
		} else {
			var err error
			if buf, err = pgtypes.AppendBinary(buf, fields[i].Type, value.Text); err != nil {
				return nil, err
			}
		}
		pgtypes.CloseValue(buf, valueStart)
	}
	binary.BigEndian.PutUint32(buf[start+1:], uint32(len(buf)-start-1))
	return buf, nil
}
