package typemap

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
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
	columns outputColumns
	formats []pgtypes.Format
	// Rows next up to end of the current block are still to be sent.
	next, end int
	// chunkRows is about how many rows fill a chunk, once one has been filled.
	chunkRows int
	ahead     lookahead
}

type outputColumns []outputColumn

type outputColumn struct {
	*chblock.Column
	// wrapped says that values must be found through At.
	wrapped bool
	write   writer
}

// NewRows takes over source. Each column is sent as the type of its field,
// which need not be the one that Field gives.
func NewRows(source Source, fields []pgtypes.Field, zone *time.Location) *Rows {
	encoder := *NewEncoder(zone)
	return &Rows{
		source: source, fields: fields, encoder: encoder,
		ahead: lookahead{encoder: encoder}, columns: make(outputColumns, len(fields)),
	}
}

// Fields implements result.Rows.
func (r *Rows) Fields() []pgtypes.Field { return r.fields }

// Close implements result.Rows.
func (r *Rows) Close() {
	r.ahead.drop()
	r.source.Close()
}

// Append implements result.Rows.
func (r *Rows) Append(ctx context.Context, buf []byte, formats []pgtypes.Format, limit int) ([]byte, int, error) {
	for r.next == r.end {
		if err := r.nextBlock(ctx); err != nil {
			return buf, 0, err
		}
	}
	if !slices.Equal(formats, r.formats) {
		r.ahead.drop()
		r.formats = append(r.formats[:0], formats...)
		for i, column := range r.columns {
			r.columns[i].write = writerFor(column.Type, r.fields[i], formats[i])
		}
	}
	first, end := r.next, r.end
	switch {
	case limit > 0:
		r.ahead.drop()
		end = min(end, first+limit)
	case first > 0 && first == r.ahead.from:
		buf, r.next = r.ahead.take(buf)
		if r.next > first {
			r.lookAhead() // now, so that it works while these rows are sent
			return buf, r.next - first, nil
		}
	case r.ahead.from == 0:
		r.lookAhead()
	}
	if r.ahead.from > 0 {
		end = r.ahead.from
	}
	start := len(buf)
	buf, r.next = r.columns.appendRows(&r.encoder, buf, first, end, result.ChunkSize)
	count := r.next - first
	if len(buf)-start > result.ChunkSize/2 {
		r.chunkRows = count*result.ChunkSize/(len(buf)-start) + 1
	}
	return buf, r.next - first, r.encoder.err
}

// lookAhead has later rows of the block encoded meanwhile, if enough are left. It keeps the smaller share,
// since its caller also sends them all.
func (r *Rows) lookAhead() {
	if left := r.end - r.next; r.chunkRows > 0 && left >= 3*r.chunkRows {
		r.ahead.start(r.columns, r.next+min(left*9/20, aheadChunks*4/5*r.chunkRows), r.end)
	}
}

func (r *Rows) nextBlock(ctx context.Context) error {
	block, err := r.source.Next(ctx)
	if err != nil {
		return err
	}
	if len(block.Columns) != len(r.fields) {
		return sqlstate.Errorf(sqlstate.FeatureNotSupported,
			"the result has %d columns where %d were described", len(block.Columns), len(r.fields))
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

// appendRows adds DataRows from row on, up to end, a row that fails, or one
// that takes buf past size. It returns the row that it stopped before.
func (columns outputColumns) appendRows(e *Encoder, buf []byte, row, end, size int) ([]byte, int) {
	for full := false; row < end && !full; row++ {
		longer := columns.appendRow(e, buf, row)
		if e.err != nil {
			break
		}
		buf, full = longer, len(longer) > size
	}
	return buf, row
}

func (columns outputColumns) appendRow(e *Encoder, buf []byte, row int) []byte {
	start := len(buf)
	buf = append(buf, 'D', 0, 0, 0, 0, byte(len(columns)>>8), byte(len(columns)))
	for i := range columns {
		out := &columns[i]
		buf = pgtypes.OpenValue(buf)
		column, at := out.Column, row
		if out.wrapped {
			if column, at = column.At(row); column == nil {
				continue
			}
		}
		valueStart := len(buf)
		buf = out.write(e, buf, column, at)
		pgtypes.CloseValue(buf, valueStart)
	}
	binary.BigEndian.PutUint32(buf[start+1:], uint32(len(buf)-start-1))
	return buf
}
