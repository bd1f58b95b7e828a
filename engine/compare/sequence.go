package compare

import (
	"slices"

	"github.com/clickrunner/clickrunner/engine/compare/outline"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
)

// sequence sums up the order of an answer's sort keys. Two answers with the same rows and
// the same sequence of keys differ at most in the order of their ties.
type sequence struct {
	// keys is empty if the query fixes no order. If one is hidden, the whole row stands in for them.
	keys   []int
	hidden bool
	// leading counts the keys up to the first float. Rounding can change the order after it.
	leading int

	// exact depends on the order of the keys, and set does not. rough is exact for the leading
	// keys, but takes from a float only whether it rose or fell.
	exact, set, rough uint64

	reducer  reducer
	block    chblock.Block
	previous []int64
}

func (s *sequence) begin(keys []int, header *chblock.Block) {
	s.keys, s.hidden, s.leading = keys, slices.Contains(keys, outline.Hidden), len(keys)
	if !s.hidden {
		isFloat := func(at int) bool { return header.Columns[at].Type.Contains(chtype.Float) }
		if first := slices.IndexFunc(keys, isFloat); first >= 0 {
			s.leading = first + 1
		}
	}
}

func (s *sequence) add(r *row, block *chblock.Block, index int) {
	if len(s.keys) == 0 {
		return
	}
	if !s.hidden {
		r = s.reduce(s.keys, block, index)
	}
	s.exact, s.set = mix(s.exact+r.key+r.bits), s.set+mix(r.key+r.bits)
	if s.leading < len(s.keys) {
		r = s.reduce(s.keys[:s.leading], block, index)
	}
	s.rough = mix(s.rough + r.key)
	for i := range min(len(r.floats), len(s.previous)) {
		step := (r.floats[i] - s.previous[i]) / (1<<toleranceBits + 1)
		s.rough = mix(s.rough + uint64(max(min(step, 1), -1)))
	}
	s.previous = append(s.previous[:0], r.floats...)
}

func (s *sequence) reduce(keys []int, block *chblock.Block, index int) *row {
	s.block.Columns = s.block.Columns[:0]
	for _, at := range keys {
		s.block.Columns = append(s.block.Columns, block.Columns[at])
	}
	return s.reducer.reduce(&s.block, index)
}

// differs takes the sequences of two answers with the same rows.
func (s *sequence) differs(other *sequence) bool {
	if s.set == other.set {
		return s.exact != other.exact
	}
	return s.rough != other.rough
}

// firstOutOfOrder returns the first of the kept rows whose keys differ, or -1.
func firstOutOfOrder(a, b *digest) int {
	if a.suspects != nil || b.suspects != nil {
		return -1
	}
	for i := range min(len(a.kept), len(b.kept)) {
		x, y := a.kept[i], b.kept[i]
		differs := func(at int) bool { return at == outline.Hidden || x.cells[at] != y.cells[at] }
		if !x.equals(&y) && slices.ContainsFunc(a.sequence.keys, differs) {
			return i
		}
	}
	return -1
}
