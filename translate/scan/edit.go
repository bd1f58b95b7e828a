package scan

import (
	"slices"
	"strings"
)

// Edits are changes to a text, each placed by its offsets in the original. They
// may be added in any order, but must not overlap.
type Edits []edit

type edit struct {
	start, end int
	text       string
}

// Replace puts text in the place of the bytes from start to end. Asking for the
// same replacement twice is the same as asking once.
func (e *Edits) Replace(start, end int, text string) {
	*e = append(*e, edit{start, end, text})
}

// Insert puts text at an offset, after what was inserted there before.
func (e *Edits) Insert(offset int, text string) { e.Replace(offset, offset, text) }

// Apply returns original with the edits made.
func (e Edits) Apply(original string) string {
	slices.SortStableFunc(e, func(a, b edit) int {
		if a.start == b.start {
			return a.end - b.end
		}
		return a.start - b.start
	})
	var edited strings.Builder
	copied := 0
	for i, change := range e {
		if i > 0 && change == e[i-1] && change.start < change.end {
			continue
		}
		edited.WriteString(original[copied:change.start])
		edited.WriteString(change.text)
		copied = change.end
	}
	edited.WriteString(original[copied:])
	return edited.String()
}
