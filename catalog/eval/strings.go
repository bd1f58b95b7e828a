package eval

import (
	"crypto/md5"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func runeCount(s string) int64 { return int64(utf8.RuneCountInString(s)) }

// firstRunes returns at most count characters from the start of s.
func firstRunes(s string, count int64) string {
	for offset := range s {
		count--
		if count < 0 {
			return s[:offset]
		}
	}
	return s
}

func afterRunes(s string, count int64) string { return s[len(firstRunes(s, count)):] }

func (c *Call) pad(s string, length int64, fill string, onLeft bool) string {
	s = firstRunes(s, length)
	missing := length - runeCount(s)
	if missing <= 0 || fill == "" {
		return s
	}
	c.makesText(int64(len(s)) + missing*int64(len(fill))/runeCount(fill))
	padding := firstRunes(strings.Repeat(fill, int(missing/runeCount(fill)+1)), missing)
	if onLeft {
		return padding + s
	}
	return s + padding
}

func (c *Call) joined(texts []string, separator string) Value {
	length := 0
	for _, s := range texts {
		length += len(s) + len(separator)
	}
	c.makesText(int64(length))
	return Text(strings.Join(texts, separator))
}

func onText(compute func(string) string) func(*Call) Value {
	return func(c *Call) Value { return Text(compute(c.Args[0].s)) }
}

// textAt returns an optional argument.
func (c *Call) textAt(i int, absent string) string {
	if i < len(c.Args) {
		return c.Args[i].s
	}
	return absent
}

// shown returns the text forms of the arguments from the first on, without NULLs.
func (c *Call) shown(first int) (texts []string) {
	for i := first; i < len(c.Args); i++ {
		if !c.Args[i].IsNull() {
			texts = append(texts, c.Format(c.types[i], c.Args[i]))
		}
	}
	return texts
}

func stringFunctions(t functionTable) {
	t.scalar("||(text|anynonarray, text|anynonarray)", concatenate)
	t.scalar("concat", func(c *Call) Value { return c.joined(c.shown(0), "") })
	t.scalar("concat_ws", func(c *Call) Value {
		if c.Args[0].IsNull() {
			return Value{}
		}
		return c.joined(c.shown(1), c.Args[0].s)
	})
	t.scalar("length char_length character_length(text)", func(c *Call) Value { return Int(runeCount(c.Args[0].s)) })
	t.scalar("octet_length(text)", func(c *Call) Value { return Int(len(c.Args[0].s)) })
	t.scalar("lower(text)", onText(strings.ToLower))
	t.scalar("upper(text)", onText(strings.ToUpper))
	t.scalar("md5(text)", onText(func(s string) string { return fmt.Sprintf("%x", md5.Sum([]byte(s))) }))
	t.scalar("position strpos(text, text)", position)
	t.scalar("starts_with", func(c *Call) Value { return Bool(strings.HasPrefix(c.Args[0].s, c.Args[1].s)) })
	t.scalar("substr substring(text, int4, int4?)", substring)
	t.scalar("left", func(c *Call) Value { return Text(firstRunes(c.Args[0].s, keptRunes(c))) })
	t.scalar("right", func(c *Call) Value { return Text(afterRunes(c.Args[0].s, runeCount(c.Args[0].s)-keptRunes(c))) })
	t.scalar("repeat", func(c *Call) Value {
		c.makesText(int64(len(c.Args[0].s)) * c.Args[1].n)
		return Text(strings.Repeat(c.Args[0].s, int(max(c.Args[1].n, 0))))
	})
	t.scalar("replace", func(c *Call) Value {
		whole, old, replacement := c.Args[0].s, c.Args[1].s, c.Args[2].s
		if old == "" {
			return c.Args[0]
		}
		c.makesText(int64(len(whole) + strings.Count(whole, old)*len(replacement)))
		return Text(strings.ReplaceAll(whole, old, replacement))
	})
	t.scalar("translate", translate)
	t.scalar("split_part", splitPart)
	t.scalar("chr", func(c *Call) Value {
		if code := rune(c.Args[0].n); code == 0 || !utf8.ValidRune(code) {
			lack("character %d", code)
		}
		return Text(string(rune(c.Args[0].n)))
	})
	for name, trim := range map[string]func(string, func(rune) bool) string{
		"btrim": strings.TrimFunc, "ltrim": strings.TrimLeftFunc, "rtrim": strings.TrimRightFunc,
	} {
		t.scalar(name+"(text, text?)", func(c *Call) Value {
			return Text(trim(c.Args[0].s, c.oneOf(c.textAt(1, " "))))
		})
	}
	t.scalar("lpad", func(c *Call) Value { return Text(c.pad(c.Args[0].s, c.Args[1].n, c.textAt(2, " "), true)) })
	t.scalar("rpad", func(c *Call) Value { return Text(c.pad(c.Args[0].s, c.Args[1].n, c.textAt(2, " "), false)) })
}

func (r *Run) oneOf(characters string) func(rune) bool {
	return func(character rune) bool {
		r.ticks(1 + len(characters)/64)
		return strings.ContainsRune(characters, character)
	}
}

func concatenate(c *Call) Value {
	var texts [2]string
	for i, v := range c.Args {
		if convert := castToString(c.types[i], tText); convert != nil {
			v = convert(c.Run, v)
		}
		texts[i] = v.s
	}
	return c.joined(texts[:], "")
}

// keptRunes is the count of left and right, where a negative one says how
// many to drop.
func keptRunes(c *Call) int64 {
	if c.Args[1].n < 0 {
		return runeCount(c.Args[0].s) + c.Args[1].n
	}
	return c.Args[1].n
}

func position(c *Call) Value {
	if before, _, found := strings.Cut(c.Args[0].s, c.Args[1].s); found {
		return Int(runeCount(before) + 1)
	}
	return Int(0)
}

func substring(c *Call) Value {
	s, skipped := c.Args[0].s, c.Args[1].n-1
	if len(c.Args) > 2 {
		if c.Args[2].n < 0 {
			fail(sqlstate.SubstringError, "negative substring length not allowed")
		}
		s = firstRunes(s, skipped+c.Args[2].n)
	}
	return Text(afterRunes(s, skipped))
}

func translate(c *Call) Value {
	c.needs(c, 4*(len(c.Args[0].s)+len(c.Args[1].s)+len(c.Args[2].s)))
	replacements, to := map[rune]rune{}, []rune(c.Args[2].s)
	for i, from := range slices.Backward([]rune(c.Args[1].s)) {
		c.tick()
		replacements[from] = -1
		if i < len(to) {
			replacements[from] = to[i]
		}
	}
	return Text(strings.Map(func(r rune) rune {
		c.tick()
		if replacement, ok := replacements[r]; ok {
			return replacement
		}
		return r
	}, c.Args[0].s))
}

func splitPart(c *Call) Value {
	parts, nth := []string{c.Args[0].s}, int(c.Args[2].n)
	if c.Args[1].s != "" {
		c.makesItems(strings.Count(c.Args[0].s, c.Args[1].s))
		parts = strings.Split(c.Args[0].s, c.Args[1].s)
	}
	if nth == 0 {
		fail(sqlstate.InvalidParameterValue, "field position must not be zero")
	} else if nth < 0 {
		nth += len(parts) + 1
	}
	if nth < 1 || nth > len(parts) {
		return Text("")
	}
	return Text(parts[nth-1])
}
