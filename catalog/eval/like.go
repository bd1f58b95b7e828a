package eval

import (
	"strings"
	"unicode/utf8"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func likeFunctions(t functionTable) {
	for suffix, fold := range map[string]func(string) string{"": nil, "*": strings.ToLower} {
		for prefix, want := range map[string]bool{"": true, "!": false} {
			t.scalar(prefix+"~~"+suffix+"(text|name, text)", func(c *Call) Value {
				text, pattern := c.Args[0].s, c.Args[1].s
				if fold != nil {
					text, pattern = fold(text), fold(pattern)
				}
				return Bool(c.like(text, pattern) == want)
			})
		}
	}
}

// like goes back only to the last %, since what an earlier one could have taken, that one can too.
func (r *Run) like(text, pattern string) bool {
	var textAtPercent, afterPercent string
	hasPercent := false
	for text != "" {
		r.tick()
		if rest, isPercent := strings.CutPrefix(pattern, "%"); isPercent {
			if rest == "" {
				return true
			}
			pattern, afterPercent, textAtPercent, hasPercent = rest, rest, text, true
			continue
		}
		_, width := utf8.DecodeRuneInString(text)
		if rest, matches := cutCharacter(pattern, text[:width]); matches {
			text, pattern = text[width:], rest
			continue
		}
		if !hasPercent {
			return false
		}
		_, width = utf8.DecodeRuneInString(textAtPercent)
		textAtPercent = textAtPercent[width:]
		text, pattern = textAtPercent, afterPercent
	}
	return strings.TrimLeft(pattern, "%") == ""
}

// cutCharacter returns the rest of a pattern whose start stands for one character.
func cutCharacter(pattern, character string) (rest string, matches bool) {
	if rest, isAny := strings.CutPrefix(pattern, "_"); isAny {
		return rest, true
	}
	if pattern == `\` {
		fail(sqlstate.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
	}
	return strings.CutPrefix(strings.TrimPrefix(pattern, `\`), character)
}
