package eval

import (
	_ "embed"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// keywordList has PostgreSQL 15's keywords, each with its category code, and
// with ! if as a label it needs AS.
//
//go:embed keywords.txt
var keywordList string

var keywords = sync.OnceValue(func() map[string]string {
	codes := map[string]string{}
	for entry := range strings.FieldsSeq(keywordList) {
		word, code, _ := strings.Cut(entry, ":")
		codes[word] = code
	}
	return codes
})

var keywordCategories = map[string]string{
	"U": "unreserved",
	"C": "unreserved (cannot be function or type name)",
	"T": "reserved (can be function or type name)",
	"R": "reserved",
}

// QuoteName returns an identifier, in quotes if it needs them.
func QuoteName(name string) string {
	isPlain := name != "" && (name[0] < '0' || name[0] > '9') &&
		!strings.ContainsFunc(name, func(r rune) bool {
			return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_'
		})
	if code := keywords()[name]; isPlain && (code == "" || code[0] == 'U') {
		return name
	}
	return sqllex.StandardName(name)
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
		if token = scanner.Next(); token.Kind == sqllex.EOF {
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

func quoteFunctions() []Function {
	listKeywords := defineSet("pg_get_keywords", tRecord, keywordRows)
	listKeywords.Fields = []pgtypes.Field{
		pgtypes.NewField("word", tText), pgtypes.NewField("catcode", tChar), pgtypes.NewField("barelabel", tBool),
		pgtypes.NewField("catdesc", tText), pgtypes.NewField("baredesc", tText),
	}
	return []Function{
		listKeywords,
		define("quote_ident", tText, onText(QuoteName), tText),
		define("quote_literal", tText, onText(QuoteLiteral), tText),
		define("quote_nullable", tText, func(c *Call) Value {
			return Text(c.formatted('L', 0))
		}, tText).with(TakesNulls),
		define("format", tText, format, tText).with(TakesNulls),
		define("format", tText, format, tText, tAny).with(Variadic | TakesNulls),
		define("parse_ident", tTextArray, func(c *Call) Value {
			parts := SplitName(c.Args[0].s, false)
			if parts == nil || slices.Contains(parts, "") {
				fail(sqlstate.InvalidParameterValue, "string is not a valid identifier: %q", c.Args[0].s)
			}
			return TextArray(parts)
		}, tText),
		define("pg_typeof", pgtypes.RegType, func(c *Call) Value { return Int(c.types[0]) }, tAny).with(TakesNulls),
	}
}

func keywordRows(*Call) *Rows {
	return Stored(mapped(slices.Sorted(maps.Keys(keywords())), func(word string) []Value {
		code, needsAs := strings.CutSuffix(keywords()[word], "!")
		label := "can be bare label"
		if needsAs {
			label = "requires AS"
		}
		return []Value{Text(word), Text(code), Bool(!needsAs), Text(keywordCategories[code]), Text(label)}
	}))
}

// formatPosition is the n$ that picks an argument of format.
var formatPosition = regexp.MustCompile(`^([1-9]\d{0,3})\$`)

func format(c *Call) Value {
	if c.Args[0].IsNull() {
		return Value{}
	}
	var pieces []string
	for rest, last := c.Args[0].s, 0; ; rest = rest[1:] {
		before, after, found := strings.Cut(rest, "%")
		pieces, rest = append(pieces, before), after
		if !found {
			return joined(pieces, "")
		}
		if strings.HasPrefix(rest, "%") {
			pieces = append(pieces, "%")
			continue
		}
		last++
		if match := formatPosition.FindStringSubmatch(rest); match != nil {
			last, rest = Must(strconv.Atoi(match[1])), rest[len(match[0]):]
		}
		if rest == "" || !strings.Contains("sIL", rest[:1]) {
			lack("a format() specifier other than %%s, %%I and %%L")
		} else if last >= len(c.Args) {
			fail(sqlstate.InvalidParameterValue, "too few arguments for format()")
		}
		pieces = append(pieces, c.formatted(rest[0], last))
	}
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
		return QuoteName(s)
	case 'L':
		return QuoteLiteral(s)
	}
	return s
}
