package compare

import (
	"context"
	"errors"

	"github.com/clickrunner/clickrunner/engine/compare/outline"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
)

const (
	// A result of up to headRows is kept and matched row by row.
	headRows = 100
	// keptBytes bounds the rows that a digest keeps.
	keptBytes = 4 << 20
	// rowOverhead and cellOverhead estimate the memory that is not content.
	rowOverhead, cellOverhead = 120, 24
	bucketCount               = 4096
)

var errShape = errors.New("the server changed the columns in the middle of a result")

// bucket sums up the shares of rows that fall into it.
type bucket struct {
	weight int64  // changes with a row's floats, in proportion
	cells  uint64 // the sum of the rows' main cells: gives away a lone extra row
	rows   int64
	slack  int64 // how far weight can move while every row stays within tolerance
}

// digest is all that is remembered of one run's answer.
type digest struct {
	Answer
	columns []Column
	keys    uint64 // the sum of the rows' keys

	// kept holds the first rows or, when there are suspects, each suspect row once.
	kept     []row
	keptSize int
	partial  bool // kept lacks some of the rows that it is meant for
	suspects *suspects
	seen     map[uint64]int // index into kept

	buckets *[bucketCount]bucket // nil for as long as kept holds every row

	sequence  sequence
	summaries map[chconn.Summary][]row
	blocks    keptBlocks
}

// reading is a query on one side, and what to take from its answer.
type reading struct {
	side  Side
	query chconn.Query
	// order is the outline of the query if its order counts.
	order *outline.Query
	// only lists the columns that count, or is nil for all.
	only       []int
	keepBlocks bool
	// onRow, if set, also sees every row.
	onRow func(r *row, block *chblock.Block, index int) error
}

// read runs the query, and keeps the rows that suspects names, if it is not nil.
func (r *reading) read(ctx context.Context, suspects *suspects) *digest {
	d := &digest{suspects: suspects}
	if suspects != nil {
		d.buckets, d.seen = new([bucketCount]bucket), map[uint64]int{}
	}
	var rows reducer
	query := r.query
	query.OnSummary = func(kind chconn.Summary, block *chblock.Block) {
		if block, err := project(block, r.only); err == nil {
			d.addSummary(kind, block)
		}
	}
	d.Cost, d.Err = r.side(ctx, query, func(block *chblock.Block) error {
		block, err := project(block, r.only)
		if err == nil && d.columns == nil {
			err = d.begin(block, r.order)
		}
		if err != nil || block.Rows() == 0 {
			return err
		}
		if len(block.Columns) != len(d.columns) {
			return errShape
		}
		if r.keepBlocks {
			d.blocks.add(block)
		}
		for i := 0; i < block.Rows() && err == nil; i++ {
			reduced := rows.reduce(block, i)
			d.add(reduced, block, i)
			d.sequence.add(reduced, block, i)
			if r.onRow != nil {
				err = r.onRow(reduced, block, i)
			}
		}
		return err
	})
	return d
}

// project returns some of a block's columns, or all for nil.
func project(block *chblock.Block, columns []int) (*chblock.Block, error) {
	if columns == nil {
		return block, nil
	}
	part := &chblock.Block{}
	for _, at := range columns {
		if at >= len(block.Columns) {
			return nil, errShape
		}
		part.Columns = append(part.Columns, block.Columns[at])
	}
	return part, nil
}

func (d *digest) begin(header *chblock.Block, order *outline.Query) error {
	for _, column := range header.Columns {
		if !column.Type.Readable() {
			return chblock.ErrUnreadable
		}
		d.columns = append(d.columns, Column{column.Name, column.Type.Name})
	}
	if order != nil {
		d.sequence.begin(order.SortKeys(d.names()), header)
	}
	return nil
}

func (d *digest) names() []string {
	names := make([]string, len(d.columns))
	for i, column := range d.columns {
		names[i] = column.Name
	}
	return names
}

func (d *digest) addSummary(kind chconn.Summary, block *chblock.Block) {
	if d.summaries == nil {
		d.summaries = map[chconn.Summary][]row{}
	}
	var rows reducer
	for i := range block.Rows() {
		d.summaries[kind] = append(d.summaries[kind], rows.reduce(block, i).withCells(block, i))
	}
}

func (d *digest) add(r *row, block *chblock.Block, index int) {
	d.Rows++
	d.keys += r.key
	switch {
	case d.partial:
	case d.suspects != nil:
		if d.suspects.weightOf(r) > 0 {
			d.keepOnce(r, block, index)
		}
	case len(d.kept) == headRows || !d.keep(r, block, index):
		d.partial = true
		d.fillBuckets()
	}
	if d.buckets != nil {
		d.sum(r)
	}
}

func (d *digest) keepOnce(r *row, block *chblock.Block, index int) {
	identity := r.key
	for _, value := range r.floats {
		identity = mix(identity + uint64(value))
	}
	if at, ok := d.seen[identity]; ok {
		d.kept[at].count++
		return
	}
	d.seen[identity] = len(d.kept)
	d.partial = !d.keep(r, block, index)
}

// keep copies a row, and reports whether there was room.
func (d *digest) keep(r *row, block *chblock.Block, index int) bool {
	if d.keptSize > keptBytes {
		return false
	}
	copied := r.withCells(block, index)
	d.keptSize += rowOverhead + 8*len(r.floats)
	for _, cell := range copied.cells {
		d.keptSize += cellOverhead + len(cell)
	}
	d.kept = append(d.kept, copied)
	return true
}

// fillBuckets starts the buckets from the rows kept so far, unless they exist.
func (d *digest) fillBuckets() {
	if d.buckets == nil {
		d.buckets = new([bucketCount]bucket)
		for i := range d.kept {
			d.sum(&d.kept[i])
		}
	}
}

func (d *digest) sum(r *row) {
	for i, part := range r.shares() {
		if i == 1 && len(r.floats) == 0 {
			return
		}
		b := &d.buckets[part.cell%bucketCount]
		// A sign of its own keeps the rounding errors of many rows from adding up.
		sign := int64(part.cell>>32&1)*2 - 1
		b.weight += sign * factor(part.cell) * part.weight
		b.slack += r.reach() << (weightBits + 1)
		b.rows++
		if part.weight > 1<<(cellBits-1) {
			b.cells += part.cell
		}
	}
}
