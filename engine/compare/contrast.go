package compare

import (
	"cmp"
	"fmt"
	"slices"
)

const (
	sampleRows = 5
	// noticeable is half of what a float that is one tolerance off adds to a bucket.
	noticeable = 1 << (toleranceBits + 2*weightBits - 1)
)

// difference is what two digests tell about their answers. If it is not certain
// and has no suspects, they match.
type difference struct {
	certain bool
	reason  string
	sample  Sample
	// suspects are the rows that a rerun should keep, to settle a doubt or to get a sample.
	suspects *suspects
}

// suspects selects rows by the cells that they lie in.
type suspects struct {
	buckets [bucketCount]bool
	cells   map[uint64]bool
}

// weightOf is how much of a row lies in suspect cells.
func (s *suspects) weightOf(r *row) int64 {
	var weight int64
	for _, part := range r.shares() {
		if s.buckets[part.cell%bucketCount] || s.cells[part.cell] {
			weight += part.weight
		}
	}
	return weight
}

func contrast(a, b *digest) difference {
	if reason := columnChange(a.columns, b.columns); reason != "" {
		first := func(d *digest) Excerpt { return excerpt(d, d.kept[:min(len(d.kept), sampleRows)]) }
		return difference{certain: true, reason: reason, sample: Sample{first(a), first(b)}}
	}
	var found difference
	sameRowsKept := a.suspects == b.suspects && !a.partial && !b.partial
	if !sameRowsKept || a.suspects != nil {
		found = contrastBuckets(a, b)
	}
	if sameRowsKept {
		onlyA, onlyB := unmatched(a.kept, b.kept)
		onlyA, onlyB = a.withoutBorderline(onlyA), b.withoutBorderline(onlyB)
		found.certain, found.suspects = found.certain || len(onlyA)+len(onlyB) > 0, nil
		onlyA, onlyB = mostAlike(onlyA, onlyB)
		found.sample = Sample{excerpt(a, onlyA), excerpt(b, onlyB)}
	}
	found.reason = "the rows differ"
	if a.Rows != b.Rows {
		found.reason = fmt.Sprintf("the number of rows went from %d to %d", a.Rows, b.Rows)
	}
	return found
}

func columnChange(before, after []Column) string {
	if len(before) != len(after) {
		return fmt.Sprintf("the number of columns went from %d to %d", len(before), len(after))
	}
	for i, old := range before {
		if old.Name != after[i].Name {
			return fmt.Sprintf("column %s is now named %s", old.Name, after[i].Name)
		}
		if old.Type != after[i].Type {
			return fmt.Sprintf("the type of column %s changed from %s to %s", old.Name, old.Type, after[i].Type)
		}
	}
	return ""
}

// contrastBuckets suspects the buckets that differ most, as many as a rerun has room for.
func contrastBuckets(a, b *digest) difference {
	a.fillBuckets()
	b.fillBuckets()
	found := difference{certain: a.Rows != b.Rows || a.keys != b.keys}
	gap := func(i int) int64 { return abs(a.buckets[i].weight - b.buckets[i].weight) }
	var differing []int
	for i := range bucketCount {
		if gap(i) >= noticeable {
			differing = append(differing, i)
			found.certain = found.certain || gap(i) > a.buckets[i].slack+b.buckets[i].slack
		}
	}
	if len(differing) == 0 {
		return found
	}
	slices.SortFunc(differing, func(i, j int) int { return cmp.Compare(gap(j), gap(i)) })
	found.suspects = &suspects{cells: map[uint64]bool{}}
	room := int64(keptBytes / 2 / max(a.rowSize(), b.rowSize()))
	for _, i := range differing {
		if rows := max(a.buckets[i].rows, b.buckets[i].rows); rows <= room {
			found.suspects.buckets[i] = true
			room -= rows
		} else {
			lone := a.buckets[i].cells - b.buckets[i].cells
			found.suspects.cells[lone], found.suspects.cells[-lone] = true, true
		}
	}
	return found
}

func (d *digest) rowSize() int { return max(d.keptSize/max(len(d.kept), 1), rowOverhead) }

// withoutBorderline drops the rows at the edge of the suspect cells, since the matching
// row on the other side may have fallen just outside them.
func (d *digest) withoutBorderline(rows []row) []row {
	return slices.DeleteFunc(rows, func(r row) bool {
		return d.suspects != nil && d.suspects.weightOf(&r) <= r.reach()
	})
}

// unmatched pairs rows off and returns those left on each side, in their order.
func unmatched(a, b []row) (onlyA, onlyB []row) {
	a, b = slices.Clone(a), slices.Clone(b)
	candidates := sorted(b)
	for _, r := range sorted(a) {
		for len(candidates) > 0 && (candidates[0].count == 0 || order(candidates[0], r.key, r.position-r.reach()) < 0) {
			candidates = candidates[1:]
		}
		for _, other := range candidates {
			if r.count == 0 || order(other, r.key, r.position+r.reach()) > 0 {
				break
			}
			if r.matches(other) {
				paired := min(r.count, other.count)
				r.count, other.count = r.count-paired, other.count-paired
			}
		}
	}
	paired := func(r row) bool { return r.count == 0 }
	return slices.DeleteFunc(a, paired), slices.DeleteFunc(b, paired)
}

func order(r *row, key uint64, position int64) int {
	return cmp.Or(cmp.Compare(r.key, key), cmp.Compare(r.position, position))
}

func sorted(rows []row) []*row {
	pointers := make([]*row, len(rows))
	for i := range rows {
		pointers[i] = &rows[i]
	}
	slices.SortFunc(pointers, func(a, b *row) int { return order(a, b.key, b.position) })
	return pointers
}

// mostAlike picks a few rows of each side, with the likeliest counterparts at the same index.
func mostAlike(a, b []row) (fromA, fromB []row) {
	shown := min(len(a), len(b), sampleRows)
	for i := range shown {
		bestA, bestB, best := i, i, -1
		for j := i; j < min(len(a), headRows); j++ {
			for k := i; k < len(b); k++ {
				if score := likeness(a[j].cells, b[k].cells); score > best {
					bestA, bestB, best = j, k, score
				}
			}
		}
		a[i], a[bestA] = a[bestA], a[i]
		b[i], b[bestB] = b[bestB], b[i]
	}
	return a[:min(len(a), sampleRows)], b[:min(len(b), sampleRows)]
}

// likeness favours the first columns, which tend to say what a row is about.
func likeness(a, b []string) int {
	score := 0
	for i := range a {
		if a[i] == b[i] {
			score += 2*len(a) - i
		}
	}
	return score
}

func excerpt(d *digest, rows []row) Excerpt {
	e := Excerpt{Columns: d.columns}
	for _, r := range rows {
		e.Rows = append(e.Rows, r.cells)
	}
	return e
}
