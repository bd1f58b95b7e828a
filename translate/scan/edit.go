package scan

import (
	"cmp"
	"slices"
	"strings"
)

// Edit puts Text in the place of the bytes from Start to End.
type Edit struct {
	Start, End int
	Text       string
}

// Edits are changes to a text, in any order, each placed by its offsets in the original.
type Edits []Edit

// Replace puts text in the place of the bytes from start to end.
func (e *Edits) Replace(start, end int, text string) { *e = append(*e, Edit{start, end, text}) }

// Insert puts text at an offset, after what was inserted there before.
func (e *Edits) Insert(offset int, text string) { e.Replace(offset, offset, text) }

// Merged returns the edits in order. Those that overlap become one, which covers
// them all and has the text of the first.
func (e Edits) Merged() Edits {
	sorted := slices.Clone(e)
	slices.SortStableFunc(sorted, func(a, b Edit) int {
		if a.Start == a.End || b.Start == b.End { // an insertion goes before a replacement
			return cmp.Or(a.Start-b.Start, a.End-b.End)
		}
		return cmp.Or(a.Start-b.Start, b.End-a.End)
	})
	merged := sorted[:0]
	for _, next := range sorted {
		if last := len(merged) - 1; last >= 0 && next.Start < merged[last].End {
			merged[last].End = max(merged[last].End, next.End)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

// Apply returns original with the merged edits made.
func (e Edits) Apply(original string) string {
	if len(e) == 0 {
		return original
	}
	var edited strings.Builder
	copied := 0
	for _, edit := range e.Merged() {
		edited.WriteString(original[copied:edit.Start])
		edited.WriteString(edit.Text)
		copied = edit.End
	}
	edited.WriteString(original[copied:])
	return edited.String()
}
