package eval

import (
	"regexp"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/sem"
)

var backReference = regexp.MustCompile(`\\[1-9&\\]|\$`)

// compiled returns the pattern in the call's second argument, which is kept from one row to the next.
func (c *Call) compiled(flags string, convert func(pattern, flags string) (sem.Regexp, error)) *regexp.Regexp {
	if key := [2]string{c.Args[1].s, flags}; c.pattern == nil || c.patternKey != key {
		c.pattern, c.patternKey = Must(regexp.Compile(Must(convert(key[0], flags)).Text)), key
	}
	return c.pattern
}

func likeRegexp(pattern, flags string) (sem.Regexp, error) {
	var re strings.Builder
	escaped := false
	for _, r := range pattern {
		switch {
		case escaped || r != '\\' && r != '%' && r != '_':
			re.WriteString(regexp.QuoteMeta(string(r)))
			escaped = false
		case r == '%':
			re.WriteString(".*")
		case r == '_':
			re.WriteString(".")
		default:
			escaped = true
		}
	}
	if escaped {
		fail(sqlstate.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
	}
	return sem.Regexp{Text: strings.TrimSuffix("(?s"+flags+")^"+re.String()+"$", ".*$")}, nil
}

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
	for op, convert := range map[string]func(string, string) (sem.Regexp, error){
		"~": sem.MatchingRegexp, "~~": likeRegexp,
	} {
		for suffix, flags := range map[string]string{"": "", "*": "i"} {
			for prefix, want := range map[string]bool{"": true, "!": false} {
				t.scalar(prefix+op+suffix+"(text|name, text)", func(c *Call) Value {
					return Bool(c.compiled(flags, convert).MatchString(c.Args[0].s) == want)
				})
			}
		}
	}
}

// captures returns the first match and its groups, or one NULL.
func captures(c *Call) []Value {
	s := c.Args[0].s
	offsets := c.compiled("", sem.CapturingRegexp).FindStringSubmatchIndex(s)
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
	for _, match := range c.compiled("", sem.CapturingRegexp).FindAllStringIndex(s, maxArrayItems+1) {
		// An empty match splits nothing at either end, or just after another match.
		if match[0] < len(s) && match[1] > start {
			parts, start = append(parts, s[start:match[0]]), match[1]
		}
	}
	parts = append(parts, s[start:])
	return Value{}.withItems(mapped(parts, Text))
}

func regexpReplace(c *Call) Value {
	s, flags, count := c.Args[0].s, c.textAt(3, ""), 1
	if strings.Contains(flags, "g") {
		count = maxArrayItems
	}
	re := c.compiled(flags, sem.CapturingRegexp)
	if count > 1 && re.MatchString("") {
		lack("replacing every match of a pattern that matches nothing")
	}
	template := backReference.ReplaceAllStringFunc(c.Args[2].s, func(reference string) string {
		if plain, ok := map[string]string{"$": "$$", `\\`: `\`, `\&`: "${0}"}[reference]; ok {
			return plain
		}
		return "${" + reference[1:] + "}"
	})
	var replaced []byte
	end := 0
	for _, match := range re.FindAllStringSubmatchIndex(s, count) {
		checkLength(int64(len(replaced) + len(template) + strings.Count(template, "$")*(match[1]-match[0])))
		replaced, end = re.ExpandString(append(replaced, s[end:match[0]]...), template, s, match), match[1]
	}
	return Text(string(replaced) + s[end:])
}
