package dialect

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

func patternFunctions() []definition {
	definitions := []definition{
		{"like_escape(text, text) any", builder((*compiler).likeEscape)},
		{"similar_to_escape(text) any", builder((*compiler).similarTo)},
		{"similar_to_escape(text, text) any", builder((*compiler).similarTo)},
		{"substring(text, text) any", builder((*compiler).patternSubstring)},
		{"regexp_replace(text, text, text) any", builder((*compiler).regexpReplace)},
		{"regexp_replace(text, text, text, text) any", builder((*compiler).regexpReplace)},
	}
	for name, build := range map[string]builder{
		"regexp_like": func(c *compiler, args []expr) expr {
			return c.onPattern("match($1, $2)", boolType, args)
		},
		"regexp_match":          (*compiler).regexpMatch,
		"regexp_split_to_array": (*compiler).regexpSplit,
	} {
		definitions = append(definitions, definition{
			name + "(text, text) any", build,
		}, definition{name + "(text, text, text) any", build})
	}
	definitions = append(definitions,
		definition{"regexp_count(text, text) any", builder(func(c *compiler, args []expr) expr {
			return c.onPattern("toInt32(countMatches($1, $2))", int4Type, args)
		})},
		definition{"regexp_substr(text, text) any", builder(func(c *compiler, args []expr) expr {
			return c.matchOrNull("regexpExtract($1, $2, 0)", textType, args)
		})})
	for _, not := range []string{"", "!"} {
		for suffix, flags := range map[string]string{"": "", "*": "i"} {
			definitions = append(definitions,
				definition{not + "~~" + suffix + "(text, text) any", builder(func(c *compiler, args []expr) expr {
					return negateIf(not != "", c.apply(flags+"like($1, $2)", boolType, args[0], c.likePattern(args[1])))
				})},
				definition{not + "~" + suffix + "(text, text) any", builder(func(c *compiler, args []expr) expr {
					return negateIf(not != "",
						c.onPattern("match($1, $2)", boolType, append(args, c.textLiteral(flags))))
				})})
		}
	}
	return definitions
}

// needlessEscape finds a backslash that ClickHouse, unlike PostgreSQL, would keep in a LIKE pattern.
const needlessEscape = `(?s)(\\[%_\\])|\\(.)`

var needlessEscapes = regexp.MustCompile(needlessEscape)

func (c *compiler) likePattern(e expr) expr {
	if e.literal != nil && !e.literal.null {
		return c.textLiteral(needlessEscapes.ReplaceAllString(e.literal.text, "$1$2"))
	}
	return e.as(call("replaceRegexpAll", e.sql, sqllex.QuoteString(needlessEscape), `'\\1\\2'`), textType)
}

func escapeCharacter(e expr) string {
	escape := constantText(e, "an ESCAPE", "!")
	if len([]rune(escape)) > 1 {
		panic(invalid(sqlstate.InvalidEscapeSequence, "invalid escape string"))
	}
	return escape
}

// likeEscape rewrites a pattern so that its escape character is the backslash.
func (c *compiler) likeEscape(args []expr) expr {
	pattern, escape := args[0], escapeCharacter(args[1])
	if escape == `\` {
		return pattern
	}
	regex := `(?s)()(\\)`
	if escape != "" {
		regex = `(?s)` + regexp.QuoteMeta(escape) + `(.)|(\\)`
	}
	if pattern.literal != nil && !pattern.literal.null {
		return c.textLiteral(regexp.MustCompile(regex).ReplaceAllString(pattern.literal.text, `\$1$2`))
	}
	return pattern.as(call("replaceRegexpAll", pattern.sql, sqllex.QuoteString(regex), `'\\\\\\1\\2'`), textType)
}

// similarTo turns the pattern of SIMILAR TO into a regular expression.
func (c *compiler) similarTo(args []expr) expr {
	escape := `\`
	if len(args) > 1 {
		escape = escapeCharacter(args[1])
	}
	var regex strings.Builder
	escaped, inClass := false, false
	for _, char := range constantText(args[0], "a SIMILAR TO pattern", "a") {
		text := string(char)
		switch {
		case escaped:
			text, escaped = `\`+text, false
		case text == escape:
			text, escaped = "", true
		case inClass || char == '[':
			inClass = char != ']'
		case char == '%':
			text = ".*"
		case char == '_':
			text = "."
		case strings.ContainsRune(`\.^$`, char):
			text = `\` + text
		}
		regex.WriteString(text)
	}
	return c.textLiteral("^(?:" + regex.String() + ")$")
}

// regexEscapes are PostgreSQL's escapes that RE2 spells otherwise. Its \w is only ASCII.
var regexEscapes = map[string]string{
	`\y`: `\b`, `\Y`: `\B`, `\Z`: `\z`, `\b`: `\x08`, `\B`: `\\`, `\m`: `\b`, `\M`: `\b`, `\W`: `[^\pL\d_]`,
}

// regexPiece finds what may need respelling: an escape, a named class or a bracket.
var regexPiece = regexp.MustCompile(`(?s)\\.|\[:\w+:\]|\[\^?\]?|\]`)

var regexClasses = map[string]string{
	`\w`: `\pL\d_`, "[:alpha:]": `\pL`, "[:alnum:]": `\pL\d`, "[:upper:]": `\p{Lu}`, "[:lower:]": `\p{Ll}`,
}

// regex returns a pattern for RE2, and its tree if it is a literal.
func (c *compiler) regex(pattern expr, flags string) (string, *syntax.Regexp) {
	if unknown := strings.Trim(flags, "gic"); unknown != "" {
		panic(refuse("the regular expression flag " + unknown[:1]))
	}
	prefix := "(?s)"
	if strings.LastIndex(flags, "i") > strings.LastIndex(flags, "c") {
		prefix = "(?is)"
	}
	if pattern.literal == nil || pattern.literal.null {
		return call("concat", "'"+prefix+"'", pattern.sql), nil
	}
	inClass := false
	text := regexPiece.ReplaceAllStringFunc(pattern.literal.text, func(piece string) string {
		switch class := regexClasses[piece]; {
		case class != "" && inClass:
			return class
		case piece == `\w`:
			return "[" + class + "]"
		case regexEscapes[piece] != "":
			return regexEscapes[piece]
		case piece == "]":
			inClass = false
		case piece[0] == '[':
			inClass = true
		}
		return piece
	})
	// A bare ^ keeps the use of a key.
	if prefix == "(?s)" && !strings.Contains(text, ".") {
		prefix = ""
	}
	tree, err := syntax.Parse(prefix+text, syntax.Perl)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		if bad.Code == syntax.ErrInvalidPerlOp || bad.Code == syntax.ErrInvalidEscape ||
			bad.Code == syntax.ErrInvalidNamedCapture {
			panic(refuse(bad.Expr + " in a regular expression"))
		}
		panic(invalid(sqlstate.InvalidRegularExpression, "invalid regular expression: %s", bad.Code))
	}
	return sqllex.QuoteString(prefix + text), tree
}

func regexFlags(args []expr, position int) string {
	if len(args) <= position {
		return ""
	}
	return constantText(args[position], "a list of flags", "i")
}

// onPattern fills a template with a text and a pattern, which flags may follow in args.
func (c *compiler) onPattern(template string, result sqlType, args []expr) expr {
	regex, _ := c.regex(args[1], regexFlags(args, 2))
	return c.apply(template, result, args[0], args[1].as(regex, textType))
}

func (c *compiler) matchOrNull(template string, result sqlType, args []expr) expr {
	return c.onPattern(template, result, args).unless("NOT " + c.onPattern("match($1, $2)", boolType, args).sql)
}

// groupsOf returns a template for each group of a literal pattern, or for the whole match if it has none.
func (c *compiler) groupsOf(pattern expr) (templates []string) {
	constantText(pattern, "a pattern", "a")
	_, tree := c.regex(pattern, "")
	var visit func(*syntax.Regexp)
	visit = func(node *syntax.Regexp) {
		if node.Op == syntax.OpCapture {
			group := "regexpExtract($1, $2, " + itoa(len(templates)+1) + ")"
			// ClickHouse gives an empty text for a group that took no part.
			if canBeEmpty, _ := regexp.MatchString(node.String(), ""); !canBeEmpty {
				group = call("nullIf", group, "''")
			}
			templates = append(templates, group)
		}
		for _, part := range node.Sub {
			visit(part)
		}
	}
	visit(tree)
	if templates == nil {
		return []string{"regexpExtract($1, $2, 0)"}
	}
	return templates
}

func (c *compiler) patternSubstring(args []expr) expr {
	return c.matchOrNull(c.groupsOf(args[1])[0], textType, args)
}

func (c *compiler) regexpMatch(args []expr) expr {
	return c.matchOrNull("["+strings.Join(c.groupsOf(args[1]), ", ")+"]", arrayOf(textType), args)
}

func (c *compiler) regexpSplit(args []expr) expr {
	if constantText(args[1], "a pattern", "a") == "" {
		return c.apply("ngrams($1, 1)", arrayOf(textType), args[0])
	}
	return c.onPattern("splitByRegexp($2, $1)", arrayOf(textType), args)
}

func (c *compiler) regexpReplace(args []expr) expr {
	flags := regexFlags(args, 3)
	regex, _ := c.regex(args[1], flags)
	function := "replaceRegexpOne"
	if strings.Contains(flags, "g") {
		function = "replaceRegexpAll"
	}
	replacement := call("replaceAll", args[2].sql, `'\\&'`, `'\\0'`)
	return expr{sql: call(function, args[0].sql, regex, replacement), typ: textType, nullable: anyNullable(args)}
}
