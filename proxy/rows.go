package proxy

import (
	"context"
	"strconv"

	"github.com/clickrunner/clickrunner/internal/chblock"
	"github.com/clickrunner/clickrunner/internal/chconn"
	"github.com/clickrunner/clickrunner/internal/chtype"
	"github.com/clickrunner/clickrunner/internal/pgtypes"
	"github.com/clickrunner/clickrunner/internal/result"
)

// fieldsOf describes a block's columns to a client.
func fieldsOf(header *chblock.Block) []pgtypes.Field {
	fields := make([]pgtypes.Field, len(header.Columns))
	for i, column := range header.Columns {
		fields[i] = pgtypes.NewField(column.Name, pgtypes.Text)
	}
	return fields
}

// rowsOf takes over a stream and returns it as a result with the given fields,
// or, with none, those of its header.
func (s *session) rowsOf(stream *chconn.Stream, _ []pgtypes.Field) (result.Rows, error) {
	var rows [][]pgtypes.Value
	err := stream.Each(context.Background(), func(block *chblock.Block) error {
		for i := range block.Rows() {
			row := make([]pgtypes.Value, len(block.Columns))
			for j, column := range block.Columns {
				if row[j].Null = column.IsNull(i); column.Type.Base().Kind == chtype.Int || column.Type.Base().Kind == chtype.UInt {
					row[j].Text = strconv.FormatInt(column.Int(i), 10)
				} else {
					row[j].Text = column.String(i)
				}
			}
			rows = append(rows, row)
		}
		return nil
	})
	return result.NewStatic(fieldsOf(stream.Header()), rows), err
}
