package dialect

import "github.com/clickrunner/clickrunner/internal/sqllex"

// trailing locates the SETTINGS and FORMAT clauses that end a statement, which
// have no say in its dialect.
type trailing struct {
	// start is the offset of the first of them, or the length of the text.
	start int
	// settings is the text of the SETTINGS clause.
	settings string
	// formatAt is the index of the token FORMAT, or 0.
	formatAt int
}

func (t trailing) format() (first, last int) { return t.formatAt, t.formatAt + 1 }

func trailingClauses(text string, tokens []sqllex.Token) trailing {
	found := trailing{start: len(text)}
	for end := len(tokens); end > 3; found.start = tokens[end].Start {
		if found.formatAt == 0 && tokens[end-2].Is("FORMAT") && tokens[end-1].Kind == sqllex.Word &&
			!tokens[end-1].IsAny("ASC", "DESC", "FINAL", "END") &&
			(endsOperand(tokens[end-3]) || tokens[end-3].IsAny("*", "ALL")) {
			end -= 2
			found.formatAt = end
			continue
		}
		start := settingsStart(tokens[:end])
		if start < 0 || found.settings != "" {
			break
		}
		found.settings = text[tokens[start].Start:tokens[end-1].End()]
		end = start
	}
	return found
}

// settingsStart finds the SETTINGS before a final list of name = value, or returns -1.
func settingsStart(tokens []sqllex.Token) int {
	for i := len(tokens) - 2; i > 2; i -= 4 {
		if tokens[i].Is("-") {
			i--
		}
		switch {
		case !tokens[i].Is("=") || !tokens[i-1].IsName():
			return -1
		case tokens[i-2].Is("SETTINGS"):
			return i - 2
		case !tokens[i-2].Is(","):
			return -1
		}
	}
	return -1
}
