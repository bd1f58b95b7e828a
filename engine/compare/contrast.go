package compare

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
)

const (
	sampleRows = 5
	// noticeable is half of what a float that is one tolerance off adds to a bucket.
	noticeable = 1 << (toleranceBits + 2*weightBits - 1)
)

// aspect is a part of an answer.
type aspect uint8

const (
	inNothing aspect = iota
	inColumns
	inRows
	inSummary
	inOrder
)

// difference is what two digests tell about their answers. If it is not certain
// and has no suspects, they match.
type difference struct {
	// in is the first aspect that surely differs.
	in     aspect
	reason string
	sample Sample
	// suspects are the rows that a rerun should keep, to settle a doubt or to get a sample.
	suspects *suspects
}

func (d difference) certain() bool { return d.in != inNothing }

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

// contrast takes no notice of columns that only have other names.
func contrast(a, b *digest) difference {
	if reason := columnChange(a.columns, b.columns); reason != "" {
		return difference{in: inColumns, reason: reason, sample: sampleFrom(a, b, 0)}
	}
	found := contrastRows(a, b)
	if !found.certain() {
		found.addSummary(a, b, chconn.Totals, chconn.Extremes)
	}
	if !found.certain() && a.sequence.differs(&b.sequence) {
		found.in, found.reason, found.sample = inOrder, "the order of the rows differs", Sample{}
		if at := firstOutOfOrder(a, b); at >= 0 {
			found.reason, found.sample = fmt.Sprintf("%s from row %d on", found.reason, at+1), sampleFrom(a, b, at)
		}
	}
	return found
}

func sampleFrom(a, b *digest, first int) Sample {
	rows := func(d *digest) Excerpt { return excerpt(d, d.kept[first:min(len(d.kept), first+sampleRows)]) }
	return Sample{rows(a), rows(b)}
}

func contrastRows(a, b *digest) (found difference) {
	sameRowsKept := a.suspects == b.suspects && !a.partial && !b.partial
	if !sameRowsKept || a.suspects != nil {
		found = contrastBuckets(a, b)
	}
	if sameRowsKept {
		onlyA, onlyB := unmatched(a.kept, b.kept)
		onlyA, onlyB = a.withoutBorderline(onlyA), b.withoutBorderline(onlyB)
		if len(onlyA)+len(onlyB) > 0 {
			found.in = inRows
		}
		onlyA, onlyB = mostAlike(onlyA, onlyB)
		found.sample, found.suspects = Sample{excerpt(a, onlyA), excerpt(b, onlyB)}, nil
	}
	found.reason = "the rows differ"
	if a.Rows != b.Rows {
		found.reason = fmt.Sprintf("the number of rows went from %d to %d", a.Rows, b.Rows)
	}
	return found
}

// addSummary notes the first of some kinds of summary that differs.
func (d *difference) addSummary(a, b *digest, kinds ...chconn.Summary) {
	for _, kind := range kinds {
		before, after := a.summaries[kind], b.summaries[kind]
		if !slices.EqualFunc(before, after, func(x, y row) bool { return x.equals(&y) }) {
			d.in, d.reason = inSummary, "the "+string(kind)+" differ"
			d.sample = Sample{excerpt(a, before), excerpt(b, after)}
			return
		}
	}
}

func columnChange(before, after []Column) string {
	if len(before) != len(after) {
		return fmt.Sprintf("the number of columns went from %d to %d", len(before), len(after))
	}
	for i, old := range before {
		if old.Type != after[i].Type {
			return fmt.Sprintf("the type of column %s changed from %s to %s", old.Name, old.Type, after[i].Type)
		}
		if old.Name == after[i].Name {
			continue
		}
		// A client that reads it by name would get another column's values.
		if at := slices.IndexFunc(after, func(c Column) bool { return c.Name == old.Name }); at >= 0 &&
			before[at].Name != old.Name {
			return fmt.Sprintf("column %s moved from place %d to %d", old.Name, i+1, at+1)
		}
	}
	return ""
}

func nameChange(before, after []Column) string {
	for i, old := range before {
		if old.Name != after[i].Name {
			return fmt.Sprintf("column %s is now named %s", old.Name, after[i].Name)
		}
	}
	return ""
}

// contrastBuckets suspects the buckets that differ most, as many as a rerun has room for.
func contrastBuckets(a, b *digest) difference {
	a.fillBuckets()
	b.fillBuckets()
	var found difference
	if a.Rows != b.Rows || a.keys != b.keys {
		found.in = inRows
	}
	gap := func(i int) int64 { return abs(a.buckets[i].weight - b.buckets[i].weight) }
	var differing []int
	for i := range bucketCount {
		if gap(i) >= noticeable {
			differing = append(differing, i)
			if gap(i) > a.buckets[i].slack+b.buckets[i].slack {
				found.in = inRows
			}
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
