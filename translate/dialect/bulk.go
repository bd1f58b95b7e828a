package dialect

import (
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// sliceBytes is how much of a long INSERT ... VALUES is translated at a time.
// A tree takes hundreds of times the memory of its text.
const sliceBytes = 64 << 10

// rowSlices returns where the rows of a long INSERT ... VALUES start, and then
// where each slice of them ends. It is nil for any other statement, and for one
// with parameters or with a clause after its rows.
func rowSlices(request Request) (bounds []int) {
	if len(request.Text) < 2*sliceBytes {
		return nil
	}
	insert := sqlkind.InspectInsert(request.Text, request.Rules)
	if insert.Source != sqlkind.FromValues {
		return nil
	}
	bounds = []int{insert.DataStart}
	scanner := sqllex.NewScanner(request.Text[insert.DataStart:], request.Rules)
	for token := scanner.NextOuter(); token.Kind != sqllex.EOF; token = scanner.NextOuter() {
		switch at := insert.DataStart + token.Start; {
		case !token.IsAny("(", ","):
			return nil
		case token.Is(",") && at-bounds[len(bounds)-1] >= sliceBytes && scanner.Peek().Is("("):
			bounds = append(bounds, at)
		}
	}
	if len(bounds) == 1 || hasParameters(request) {
		return nil
	}
	return append(bounds, len(request.Text))
}

func hasParameters(request Request) bool {
	if !strings.Contains(request.Text, "$") {
		return false
	}
	scanner := sqllex.NewScanner(request.Text, request.Rules)
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		if token.Kind == sqllex.Param {
			return true
		}
	}
	return false
}

// translateSlices translates each slice as a statement of its own, and joins
// their rows. If one is ClickHouse's, so is the whole statement.
func translateSlices(request Request, bounds []int) (*Translation, error) {
	var whole Translation
	var text strings.Builder
	var head string
	for i, end := range bounds[1:] {
		start := bounds[i] + min(i, 1) // past the comma
		slice := request
		slice.Text = request.Text[:bounds[0]] + request.Text[start:end]
		t, err := translate(slice, nil)
		if err != nil {
			return nil, sqlstate.Moved(err, request.Text[:bounds[0]], request.Text[bounds[0]:start])
		}
		if t.Dialect == ClickHouse && request.evidence == "" {
			request.evidence = t.Evidence
			return translateSlices(request, bounds)
		}
		if i == 0 {
			whole, head = *t, t.Text[:t.rowsStart]
			text.WriteString(t.Text)
			continue
		}
		if t.Text[:t.rowsStart] != head {
			return nil, sqlstate.Errorf(sqlstate.SyntaxError, "VALUES lists must all be the same length")
		}
		// The line break ends a comment that the slice before may end with.
		text.WriteString("\n,")
		text.WriteString(t.Text[t.rowsStart:])
		whole.Rows += t.Rows
		whole.pinned = whole.pinned && t.pinned
		for _, d := range t.differences {
			whole.differences.differ(d, true)
		}
		if whole.Insert != nil && t.Insert != nil {
			whole.Insert.Rows += t.Insert.Rows
		} else {
			whole.Insert = nil
		}
		for _, setting := range t.Settings {
			if !slices.Contains(whole.Settings, setting) {
				whole.Settings = append(slices.Clip(whole.Settings), setting)
			}
		}
	}
	whole.Text = text.String()
	if whole.Insert != nil {
		whole.Insert.tail = whole.Text[len(whole.Insert.Head):]
	}
	return &whole, nil
}
