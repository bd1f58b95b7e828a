package compare

import (
	"encoding/binary"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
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
	// position is a weighted sum of the floats: rows that match lie close together.
	position int64
	count    int
	cells    []string
}

// reach is how far apart the positions of matching rows can be.
func (r *row) reach() int64 { return int64(len(r.floats)) << (toleranceBits + weightBits + 1) }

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
func (r *reducer) reduce(block *chblock.Block, hasFloats []bool, index int) *row {
	r.exact, r.row = r.exact[:0], row{floats: r.row.floats[:0], count: 1}
	for i, column := range block.Columns {
		if hasFloats[i] {
			r.addValue(column, index)
		} else {
			r.exact = column.AppendKey(r.exact, index)
		}
	}
	r.row.key = xxhash.Sum64(r.exact)
	for i, value := range r.row.floats {
		r.row.position += value * factor(mix(r.row.key+uint64(i)))
	}
	return &r.row
}

func mayHoldFloats(t *chtype.Type) bool { return t.Contains(chtype.Float, chtype.Dynamic, chtype.JSON) }

func (r *reducer) addValue(outer *chblock.Column, outerIndex int) {
	column, index := outer.At(outerIndex)
	if column == nil {
		r.exact = append(r.exact, 0)
		return
	}
	r.exact = append(r.exact, 1)
	if outer.Type.Kind == chtype.Variant || outer.Type.Kind == chtype.Dynamic {
		r.addName(column.Type.Name)
	}
	switch column.Type.Kind {
	case chtype.Float:
		r.addFloat(column.Float(index), column.Type.Size)
	case chtype.Tuple:
		r.addChildren(column, index)
	case chtype.Array, chtype.Map:
		from, to := column.Range(index)
		r.exact = binary.AppendUvarint(r.exact, uint64(to-from))
		for ; from < to; from++ {
			r.addChildren(column, from)
		}
	case chtype.JSON:
		paths := column.Paths(index)
		r.exact = binary.AppendUvarint(r.exact, uint64(len(paths)))
		for _, cell := range paths {
			r.addName(cell.Path)
			r.addName(cell.Column.Type.Name)
			r.addValue(cell.Column, cell.Row)
		}
	default:
		r.exact = column.AppendKey(r.exact, index)
	}
}

func (r *reducer) addChildren(column *chblock.Column, index int) {
	for _, child := range column.Children {
		r.addValue(child, index)
	}
}

func (r *reducer) addName(name string) { r.exact = append(append(r.exact, name...), 0) }

func (r *reducer) addFloat(value float64, width int) {
	switch {
	case math.IsNaN(value):
		r.exact = append(r.exact, 'n')
	case math.IsInf(value, 1):
		r.exact = append(r.exact, '+')
	case math.IsInf(value, -1):
		r.exact = append(r.exact, '-')
	default:
		r.exact = append(r.exact, 'f')
		r.row.floats = append(r.row.floats, scaled(value, width))
	}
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
