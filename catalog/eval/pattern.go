package eval

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

var (
	escapeOrPrefix = regexp.MustCompile(`(?s)\\.|\(\?.?|\[\[?[.=]|\[:[<>]`)
	// sharedSyntax is what, of those, means the same to PostgreSQL and to Go.
	sharedSyntax  = regexp.MustCompile(`^(\\[dswDSWntrfv[:punct:] ]|\(\?:|\[[.=])$`)
	lazyRepeat    = regexp.MustCompile(`[^\\][*+?}]\?`)
	backReference = regexp.MustCompile(`\\[1-9&\\]|\$`)
)

// compiled returns the call's pattern, which is kept from one row to the next.
func (c *Call) compiled(pattern, flags string, toRegexp func(string) string) *regexp.Regexp {
	if key := [2]string{pattern, flags}; c.pattern == nil || c.patternKey != key {
		re, err := regexp.Compile("(?s" + flags + ")" + toRegexp(pattern))
		if invalid, ok := errors.AsType[*syntax.Error](err); ok &&
			(invalid.Code == syntax.ErrMissingParen || invalid.Code == syntax.ErrMissingBracket ||
				invalid.Code == syntax.ErrUnexpectedParen) {
			fail(sqlstate.InvalidRegularExpression, "invalid regular expression: %s", invalid.Code)
		} else if err != nil {
			lack("regular expression %q", pattern)
		}
		re.Longest()
		c.pattern, c.patternKey = re, key
	}
	return c.pattern
}

// checkedRegexp refuses the syntax on which Go and PostgreSQL differ.
func checkedRegexp(pattern string) string {
	for _, part := range escapeOrPrefix.FindAllString(pattern, -1) {
		if !sharedSyntax.MatchString(part) {
			lack("%s in a regular expression", part)
		}
	}
	return pattern
}

// capturingRegexp is checkedRegexp for when it matters what was matched.
func capturingRegexp(pattern string) string {
	if lazyRepeat.MatchString(pattern) {
		lack("a non-greedy regular expression")
	}
	return checkedRegexp(pattern)
}

func likeRegexp(pattern string) string {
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
	return strings.TrimSuffix("^"+re.String()+"$", ".*$")
}

// likeEscape rewrites a pattern so that its escape character is the backslash.
func likeEscape(c *Call) Value {
	escape := c.Args[1].s
	if runeCount(escape) > 1 {
		fail(sqlstate.InvalidEscapeSequence, "invalid escape string")
	}
	var pattern strings.Builder
	escaped := false
	for _, r := range c.Args[0].s {
		starts := !escaped && string(r) == escape
		if starts || !escaped && r == '\\' {
			pattern.WriteByte('\\')
		}
		escaped = starts
		if !starts {
			pattern.WriteRune(r)
		}
	}
	return Text(pattern.String())
}

func patternFunctions() []Function {
	functions := []Function{
		define("like_escape", tText, likeEscape, tText, tText),
		define("substring", tText, func(c *Call) Value {
			groups := captures(c)
			return groups[min(1, len(groups)-1)]
		}, tText, tText),
		define("regexp_match", tTextArray, func(c *Call) Value {
			if groups := captures(c); !groups[0].IsNull() {
				return Array(groups[min(1, len(groups)-1):])
			}
			return Value{}
		}, tText, tText),
		define("regexp_split_to_array", tTextArray, regexpSplit, tText, tText),
		defineSet("regexp_split_to_table", tText, func(c *Call) *Rows {
			c.Args[0] = regexpSplit(c)
			return unnest(c)
		}, tText, tText),
		define("regexp_replace", tText, regexpReplace, tText, tText, tText),
		define("regexp_replace", tText, regexpReplace, tText, tText, tText, tText),
	}
	for op, toRegexp := range map[string]func(string) string{"~": checkedRegexp, "~~": likeRegexp} {
		for suffix, flags := range map[string]string{"": "", "*": "i"} {
			for prefix, want := range map[string]bool{"": true, "!": false} {
				functions = append(functions, define(prefix+op+suffix, tBool, func(c *Call) Value {
					return Bool(c.compiled(c.Args[1].s, flags, toRegexp).MatchString(c.Args[0].s) == want)
				}, tText, tText))
			}
		}
	}
	return functions
}

// captures returns the first match and its groups, or one NULL.
func captures(c *Call) []Value {
	s := c.Args[0].s
	offsets := c.compiled(c.Args[1].s, "", capturingRegexp).FindStringSubmatchIndex(s)
	groups := make([]Value, max(len(offsets)/2, 1))
	for i := range len(offsets) / 2 {
		if offsets[2*i] >= 0 {
			groups[i] = Text(s[offsets[2*i]:offsets[2*i+1]])
		}
	}
	return groups
}

func regexpSplit(c *Call) Value {
	parts := c.compiled(c.Args[1].s, "", capturingRegexp).Split(c.Args[0].s, maxArrayItems+1)
	if c.pattern.MatchString("") {
		lack("splitting at a pattern that matches nothing")
	}
	return Value{}.withItems(mapped(parts, Text))
}

func regexpReplace(c *Call) Value {
	s, flags, count := c.Args[0].s, c.textAt(3, ""), 1
	if strings.Trim(flags, "gi") != "" {
		lack("regular expression option %q", flags)
	} else if strings.Contains(flags, "g") {
		count = maxArrayItems
	}
	re := c.compiled(c.Args[1].s, strings.ReplaceAll(flags, "g", ""), capturingRegexp)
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
