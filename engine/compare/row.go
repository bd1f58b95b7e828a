package compare

import (
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
)

// A row is reduced to a hash of what must match exactly, and to its floats on a
// scale where one tolerance is the same distance everywhere.
const (
	toleranceBits = 8 // one tolerance is 1<<toleranceBits on that scale
	weightBits    = 10
	// cellBits gives the width of a cell of positions: 4,096 tolerances.
	cellBits = toleranceBits + weightBits + 12
	// nearZero is the size under which the tolerance stops shrinking, since a
	// sum that cancels out keeps the rounding errors of its terms.
	nearZero = 1e-3
)

// tolerance is the relative difference allowed between floats of a width in bytes.
func tolerance(width int) float64 {
	switch width {
	case 8:
		return 1e-9
	case 4:
		return 1e-5
	default:
		return 1e-2
	}
}

func scaled(value float64, width int) int64 {
	magnitude := math.Log(math.Abs(value)+nearZero) - math.Log(nearZero)
	return int64(math.Copysign(magnitude, value) / tolerance(width) * (1 << toleranceBits))
}

// row is a result row, reduced.
type row struct {
	key    uint64
	floats []int64
	// bits is a hash of the floats, exactly as they are.
	bits uint64
	// position is a weighted sum of the floats: rows that match lie close together.
	position int64
	count    int
	cells    []string
}

// reach is how far apart the positions of matching rows can be.
func (r *row) reach() int64 { return int64(len(r.floats)) << (toleranceBits + weightBits + 1) }

func (r *row) clone() row {
	copied := *r
	copied.floats = slices.Clone(r.floats)
	return copied
}

// withCells returns a copy that can be shown.
func (r *row) withCells(block *chblock.Block, index int) row {
	copied := r.clone()
	copied.cells = make([]string, len(block.Columns))
	for i, column := range block.Columns {
		copied.cells[i] = cellText(column, index)
	}
	return copied
}

func (r *row) equals(other *row) bool { return r.key == other.key && r.matches(other) }

// matches compares the floats of two rows with one key.
func (r *row) matches(other *row) bool {
	for i, value := range r.floats {
		if abs(value-other.floats[i]) > 1<<toleranceBits {
			return false
		}
	}
	return true
}

// share is the part of a row that lies in a cell.
type share struct {
	cell   uint64 // a hash of the row's key and the cell's place
	weight int64  // of 1<<cellBits
}

// shares splits a row between the two cells nearest to its position. Unlike
// rounding, this has no edge at which a tiny change has a large effect.
func (r *row) shares() [2]share {
	place, part := uint64(r.position)&^(1<<cellBits-1), r.position&(1<<cellBits-1)
	return [2]share{
		{mix(r.key + place), 1<<cellBits - part},
		{mix(r.key + place + 1<<cellBits), part},
	}
}

// reducer reduces rows, reusing its memory.
type reducer struct {
	exact []byte
	row   row
}

// reduce returns a row that is valid until the next call.
func (r *reducer) reduce(block *chblock.Block, index int) *row {
	r.exact, r.row = r.exact[:0], row{floats: r.row.floats[:0], count: 1}
	for _, column := range block.Columns {
		r.exact = column.AppendKeyWith(r.exact, index, r.addFloat)
	}
	r.row.key = xxhash.Sum64(r.exact)
	for i, value := range r.row.floats {
		r.row.position += value * factor(mix(r.row.key+uint64(i)))
	}
	return &r.row
}

// addFloat keeps a finite float out of the key, to be compared within a tolerance.
func (r *reducer) addFloat(key []byte, value float64, width int) []byte {
	switch {
	case math.IsNaN(value):
		return append(key, 'n')
	case math.IsInf(value, 1):
		return append(key, '+')
	case math.IsInf(value, -1):
		return append(key, '-')
	}
	if value != 0 { // which has two signs
		r.row.bits += math.Float64bits(value)
	}
	r.row.bits = mix(r.row.bits + 1)
	r.row.floats = append(r.row.floats, scaled(value, width))
	return append(key, 'f')
}

// factor turns a hash into a weight from 1 up to 2, in units of 1<<weightBits.
func factor(hash uint64) int64 { return int64(1<<weightBits | hash>>(64-weightBits)) }

// mix spreads every bit of x over the result.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func abs(x int64) int64 { return max(x, -x) }
