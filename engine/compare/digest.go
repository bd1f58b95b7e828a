package compare

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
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
}

// read runs one side, and keeps the rows that suspects names, if it is not nil.
func read(ctx context.Context, side Side, suspects *suspects) *digest {
	d := &digest{suspects: suspects}
	if suspects != nil {
		d.buckets, d.seen = new([bucketCount]bucket), map[uint64]int{}
	}
	var rows reducer
	start := time.Now()
	d.Err = side(ctx, func(block *chblock.Block) error {
		if d.columns == nil {
			for _, column := range block.Columns {
				if !column.Type.Readable() {
					return chblock.ErrUnreadable
				}
				d.columns = append(d.columns, Column{column.Name, column.Type.Name})
			}
		}
		if block.Rows() > 0 && len(block.Columns) != len(d.columns) {
			return errShape
		}
		for i := range block.Rows() {
			d.add(rows.reduce(block, i), block, i)
		}
		return nil
	})
	d.Duration = time.Since(start)
	return d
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
	copied := *r
	copied.floats, copied.cells = slices.Clone(r.floats), make([]string, len(block.Columns))
	d.keptSize += rowOverhead + 8*len(r.floats)
	for i, column := range block.Columns {
		copied.cells[i] = cellText(column, index)
		d.keptSize += cellOverhead + len(copied.cells[i])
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
