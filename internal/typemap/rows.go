package typemap

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/internal/chblock"
	"github.com/clickrunner/clickrunner/internal/chtype"
	"github.com/clickrunner/clickrunner/internal/pgtypes"
	"github.com/clickrunner/clickrunner/internal/result"
	"github.com/clickrunner/clickrunner/internal/sqlstate"
)

// Source is a stream of blocks, each valid until the next. It ends in io.EOF.
type Source interface {
	Next(ctx context.Context) (*chblock.Block, error)
	Close()
}

// Rows is a result.Rows that encodes a block at a time, as the client takes it.
type Rows struct {
	source  Source
	fields  []pgtypes.Field
	encoder Encoder
	columns []outputColumn
	formats []pgtypes.Format
	// Rows next up to end of the current block are still to be sent.
	next, end int
}

type outputColumn struct {
	*chblock.Column
	// wrapped says that values must be found through At.
	wrapped bool
	write   writer
}

// NewRows takes over source. Each column is sent as the type of its field,
// which need not be the one that Field gives.
func NewRows(source Source, fields []pgtypes.Field, zone *time.Location) *Rows {
	return &Rows{source: source, fields: fields, encoder: *NewEncoder(zone), columns: make([]outputColumn, len(fields))}
}

// Fields implements result.Rows.
func (r *Rows) Fields() []pgtypes.Field { return r.fields }

// Close implements result.Rows.
func (r *Rows) Close() { r.source.Close() }

// Append implements result.Rows.
func (r *Rows) Append(ctx context.Context, buf []byte, formats []pgtypes.Format, limit int) ([]byte, int, error) {
	for r.next == r.end {
		if err := r.nextBlock(ctx); err != nil {
			return buf, 0, err
		}
	}
	if !slices.Equal(formats, r.formats) {
		r.formats = append(r.formats[:0], formats...)
		for i, column := range r.columns {
			r.columns[i].write = writerFor(column.Type, r.fields[i], formats[i])
		}
	}
	first, end := r.next, r.end
	if limit > 0 {
		end = min(end, first+limit)
	}
	for r.next < end {
		longer := r.appendRow(buf, r.next)
		if err := r.encoder.err; err != nil {
			return buf, r.next - first, err
		}
		if buf, r.next = longer, r.next+1; len(buf) > result.ChunkSize {
			break
		}
	}
	return buf, r.next - first, nil
}

func (r *Rows) nextBlock(ctx context.Context) error {
	block, err := r.source.Next(ctx)
	if err != nil {
		return err
	}
	if len(block.Columns) != len(r.fields) {
		return sqlstate.Errorf(sqlstate.FeatureNotSupported, "the result has %d columns where %d were described", len(block.Columns), len(r.fields))
	}
	for i, column := range block.Columns {
		out := &r.columns[i]
		if out.Column == nil || out.Type.Name != column.Type.Name {
			r.formats = r.formats[:0] // the writers must be chosen again
		}
		out.Column, out.wrapped = column, column.Type.HoldsNull() || column.Type.Kind == chtype.LowCardinality
	}
	r.next, r.end = 0, block.Rows()
	return nil
}

func (r *Rows) appendRow(buf []byte, row int) []byte {
	start := len(buf)
	buf = append(buf, 'D', 0, 0, 0, 0, byte(len(r.columns)>>8), byte(len(r.columns)))
	for i := range r.columns {
		out := &r.columns[i]
		buf = pgtypes.OpenValue(buf)
		column, at := out.Column, row
		if out.wrapped {
			if column, at = column.At(row); column == nil {
				continue
			}
		}
		valueStart := len(buf)
		buf = out.write(&r.encoder, buf, column, at)
		pgtypes.CloseValue(buf, valueStart)
	}
	binary.BigEndian.PutUint32(buf[start+1:], uint32(len(buf)-start-1))
	return buf
}
