package dialect

import (
	"context"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// sliceBytes is how much of a long INSERT ... VALUES is translated at a time.
// A tree takes hundreds of times the memory of its text.
const sliceBytes = 64 << 10

// valueSlices is a long INSERT ... VALUES, cut between its rows.
type valueSlices struct {
	// bounds has where the rows start, and then where each slice of them ends.
	bounds []int
	rows   int64
}

// rowSlices returns nil for any other statement, and for one with parameters or with a clause after its rows.
func rowSlices(request Request) (*valueSlices, error) {
	if len(request.Text) < 2*sliceBytes {
		return nil, nil
	}
	insert := sqlkind.InspectInsert(request.Text, request.Rules)
	if insert.Source != sqlkind.FromValues {
		return nil, nil
	}
	ctx := request.Environment.Context()
	cut := &valueSlices{bounds: []int{insert.DataStart}}
	scanner := sqllex.NewScanner(request.Text, request.Rules)
	depth, nextCheck := 0, 0
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		if token.Start >= nextCheck {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			nextCheck = token.Start + sliceBytes
		}
		switch {
		case token.Kind == sqllex.Param, token.Kind == sqllex.Invalid, token.Is(";"):
			return nil, nil
		case token.Start < insert.DataStart:
		case depth > 0:
			depth += token.Nesting()
		case token.Is("("):
			depth, cut.rows = 1, cut.rows+1
		case !token.Is(","):
			return nil, nil
		case token.Start-cut.bounds[len(cut.bounds)-1] >= sliceBytes && scanner.Peek().Is("("):
			cut.bounds = append(cut.bounds, token.Start)
		}
	}
	if len(cut.bounds) == 1 {
		return nil, nil
	}
	cut.bounds = append(cut.bounds, len(request.Text))
	return cut, nil
}

// translateSlices translates each slice as a statement of its own, and joins
// their rows. If one is ClickHouse's, so is the whole statement.
func translateSlices(request Request, cut *valueSlices) (*Translation, error) {
	ctx, bounds := request.Environment.Context(), cut.bounds
	var whole Translation
	var text strings.Builder
	var head string
	for i, end := range bounds[1:] {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		start := bounds[i] + min(i, 1) // past the comma
		slice := request
		slice.Text = request.Text[:bounds[0]] + request.Text[start:end]
		t, err := translate(slice, nil)
		if err != nil {
			return nil, sqlstate.Moved(err, request.Text[:bounds[0]], request.Text[bounds[0]:start])
		}
		if t.Dialect == ClickHouse && request.evidence == "" {
			request.evidence = t.Evidence
			return translateSlices(request, cut)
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
		whole.pinned, whole.isFresh = whole.pinned && t.pinned, whole.isFresh || t.isFresh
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
	whole.Text, whole.Rows = text.String(), cut.rows
	if whole.Insert != nil {
		whole.Insert.tail = whole.Text[len(whole.Insert.Head):]
	}
	return &whole, nil
}
