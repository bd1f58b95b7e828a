package eval

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/sem"
)

var keywordCategories = map[string]string{
	"U": "unreserved",
	"C": "unreserved (cannot be function or type name)",
	"T": "reserved (can be function or type name)",
	"R": "reserved",
}

// QuoteLiteral returns a string literal that means the same whatever
// standard_conforming_strings is.
func QuoteLiteral(s string) string {
	quoted := sqllex.StandardString(s)
	if strings.Contains(s, `\`) {
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	}
	return quoted
}

// SplitName reads a dotted name, and returns nil if s is not one. Unquoted
// parts are in lower case, unless asSpelled is set.
func SplitName(s string, asSpelled bool) (parts []string) {
	scanner := sqllex.NewScanner(s, sqllex.Standard)
	for token := scanner.Next(); token.IsName(); token = scanner.Next() {
		part := token.Value()
		if token.Kind == sqllex.Word && !asSpelled {
			part = strings.Map(lowerASCII, part)
		}
		parts = append(parts, part)
		token = scanner.Next()
		if token.Kind == sqllex.EOF {
			return parts
		} else if !token.Is(".") {
			break
		}
	}
	return nil
}

func lowerASCII(r rune) rune {
	if r >= 'A' && r <= 'Z' {
		return r | 0x20
	}
	return r
}

func quoteFunctions(t functionTable) {
	t.set("pg_get_keywords", keywordRows,
		pgtypes.NewField("word", tText), pgtypes.NewField("catcode", tChar), pgtypes.NewField("barelabel", tBool),
		pgtypes.NewField("catdesc", tText), pgtypes.NewField("baredesc", tText))
	t.scalar("quote_ident", onText(sem.QuoteName))
	t.scalar("quote_literal quote_nullable(text)", func(c *Call) Value { return Text(c.formatted('L', 0)) })
	t.scalar("format", format)
	t.scalar("parse_ident(text)", func(c *Call) Value {
		c.makesItems(strings.Count(c.Args[0].s, "."))
		parts := SplitName(c.Args[0].s, false)
		if parts == nil || slices.Contains(parts, "") {
			fail(sqlstate.InvalidParameterValue, "string is not a valid identifier: %q", c.Args[0].s)
		}
		return TextArray(parts)
	})
	t.scalar("pg_typeof", func(c *Call) Value { return Int(c.types[0]) })
}

func keywordRows(*Call) *Rows {
	return Stored(mapped(slices.Sorted(maps.Keys(sem.Keywords())), func(word string) []Value {
		code, needsAs := strings.CutSuffix(sem.Keywords()[word], "!")
		label := "can be bare label"
		if needsAs {
			label = "requires AS"
		}
		return []Value{Text(word), Text(code), Bool(!needsAs), Text(keywordCategories[code]), Text(label)}
	}))
}

func format(c *Call) Value {
	if c.Args[0].IsNull() {
		return Value{}
	}
	var pieces []string
	var length int64
	c.makesItems(strings.Count(c.Args[0].s, "%"))
	for _, item := range Must(sem.SplitFormat(c.Args[0].s, len(c.Args)-1)) {
		pieces = append(pieces, item.Text)
		if item.Verb != 0 {
			pieces = append(pieces, c.padded(c.formatted(item.Verb, item.Argument), item))
			length += int64(len(pieces[len(pieces)-1]))
			c.makesText(length)
		}
	}
	return c.joined(pieces, "")
}

// padded fills a value of format() up to its width.
func (c *Call) padded(text string, item sem.FormatItem) string {
	width := int64(item.Width)
	if at := item.WidthArgument; at > 0 && !c.Args[at].IsNull() {
		width = Must(pgtypes.ParseInt(pgtypes.Int4, c.Format(c.types[at], c.Args[at])))
	}
	missing := max(max(width, -width)-int64(utf8.RuneCountInString(text)), 0)
	c.makesText(missing)
	if item.Left || width < 0 {
		return text + strings.Repeat(" ", int(missing))
	}
	return strings.Repeat(" ", int(missing)) + text
}

// formatted writes an argument as a string (s), an identifier (I) or a literal (L).
func (c *Call) formatted(verb byte, arg int) string {
	if c.Args[arg].IsNull() {
		if verb == 'I' {
			fail(sqlstate.NullValueNotAllowed, "null values cannot be formatted as an SQL identifier")
		}
		return map[byte]string{'L': "NULL"}[verb]
	}
	s := c.Format(c.types[arg], c.Args[arg])
	switch verb {
	case 'I':
		return sem.QuoteName(s)
	case 'L':
		return QuoteLiteral(s)
	}
	return s
}
