package eval

import (
	"regexp"
	"strings"

	"github.com/clickrunner/clickrunner/translate/sem"
)

var backReference = regexp.MustCompile(`\\[1-9&\\]|\$`)

func patternFunctions(t functionTable) {
	t.scalar("like_escape(text, text)", func(c *Call) Value {
		return Text(Must(sem.LikeEscape(c.Args[0].s, c.Args[1].s)))
	})
	t.scalar("similar_to_escape", func(c *Call) Value {
		return Text(Must(sem.SimilarTo(c.Args[0].s, c.textAt(1, `\`))))
	})
	t.scalar("substring(text, text)", func(c *Call) Value {
		groups := captures(c)
		return groups[min(1, len(groups)-1)]
	})
	t.scalar("regexp_match(text, text)", func(c *Call) Value {
		if groups := captures(c); !groups[0].IsNull() {
			return Array(groups[min(1, len(groups)-1):])
		}
		return Value{}
	})
	t.scalar("regexp_replace(text, text, text, text?)", regexpReplace)
	t.scalar("regexp_split_to_array(text, text)", regexpSplit)
	t.set("regexp_split_to_table(text, text)", func(c *Call) *Rows {
		c.Args[0] = regexpSplit(c)
		return unnest(c)
	})
	for suffix, flags := range map[string]string{"": "", "*": "i"} {
		for prefix, want := range map[string]bool{"": true, "!": false} {
			t.scalar(prefix+"~"+suffix+"(text|name, text)", func(c *Call) Value {
				return Bool(c.matches(c.compiled(flags, sem.MatchingRegexp), c.Args[0].s) == want)
			})
		}
	}
}

// captures returns the first match and its groups, or one NULL.
func captures(c *Call) []Value {
	s := c.Args[0].s
	offsets := c.match(c.compiled("", sem.CapturingRegexp), s, 0)
	groups := make([]Value, max(len(offsets)/2, 1))
	for i := range len(offsets) / 2 {
		if offsets[2*i] >= 0 {
			groups[i] = Text(s[offsets[2*i]:offsets[2*i+1]])
		}
	}
	return groups
}

func regexpSplit(c *Call) Value {
	s, start := c.Args[0].s, 0
	var parts []string
	for match := range c.allMatches(c.compiled("", sem.CapturingRegexp), s) {
		c.makesItems(len(parts))
		// An empty match splits nothing at either end, or just after another match.
		if match[0] < len(s) && match[1] > start {
			parts, start = append(parts, s[start:match[0]]), match[1]
		}
	}
	parts = append(parts, s[start:])
	return Value{}.withItems(mapped(parts, Text))
}

func regexpReplace(c *Call) Value {
	s, flags := c.Args[0].s, c.textAt(3, "")
	isGlobal := strings.Contains(flags, "g")
	re := c.compiled(flags, sem.CapturingRegexp)
	if isGlobal && re.MatchString("") {
		lack("replacing every match of a pattern that matches nothing")
	}
	template := backReference.ReplaceAllStringFunc(c.Args[2].s, func(reference string) string {
		c.tick()
		if plain, ok := map[string]string{"$": "$$", `\\`: `\`, `\&`: "${0}"}[reference]; ok {
			return plain
		}
		return "${" + reference[1:] + "}"
	})
	var replaced []byte
	end := 0
	for match := range c.allMatches(re, s) {
		c.makesText(int64(len(replaced) + len(template) + strings.Count(template, "$")*(match[1]-match[0])))
		replaced, end = re.ExpandString(append(replaced, s[end:match[0]]...), template, s, match), match[1]
		if !isGlobal {
			break
		}
	}
	return Text(string(replaced) + s[end:])
}
