package history

import (
	"cmp"
	"math"
	"slices"
)

// Span is the job ids from First to Last, both included.
type Span struct{ First, Last uint64 }

// AllJobs is the span of every id.
func AllJobs() Span { return Span{0, math.MaxUint64} }

// Has reports whether an id is in the span.
func (s Span) Has(id uint64) bool { return s.First <= id && id <= s.Last }

// Len is the number of ids. It must not be asked of AllJobs.
func (s Span) Len() uint64 { return s.Last - s.First + 1 }

// Overlap returns the ids that are in both spans, if there are any.
func (s Span) Overlap(other Span) (_ Span, exists bool) {
	both := Span{max(s.First, other.First), min(s.Last, other.Last)}
	return both, both.First <= both.Last
}

// Merge sorts spans in place, and joins those that touch.
func Merge(spans []Span) []Span {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.First, b.First) })
	merged := spans[:0]
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.First <= merged[last].Last+1 {
			merged[last].Last = max(merged[last].Last, s.Last)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}
