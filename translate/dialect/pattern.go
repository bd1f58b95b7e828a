package dialect

import (
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/sem"
)

func patternFunctions(t functionTable) {
	t.builder("like_escape(text, text)", (*compiler).likeEscape)
	t.builder("similar_to_escape", func(c *compiler, args []expr) expr {
		pattern := constantText(args[0], "a SIMILAR TO pattern", "a")
		return c.textLiteral(must(sem.SimilarTo(pattern, optionalText(args, 1, "an ESCAPE", `\`))))
	})
	t.builder("substring(text, text)", func(c *compiler, args []expr) expr {
		// extract gives the first group, or the whole match, in a sixth of regexpExtract's time.
		first := groupsAs(args[1], func(int) string { return "extract($1, $2)" })[0]
		if !strings.HasPrefix(first, "nullIf") {
			return c.matchOrNull(first, textType, args)
		}
		found := c.capturing(first, textType, args)
		found.nullable = true
		return found
	})
	t.builder("regexp_match", func(c *compiler, args []expr) expr {
		return c.matchOrNull("["+strings.Join(groupsOf(args[1]), ", ")+"]", arrayOf(textType), args)
	})
	t.builder("substring(text, text, text)", (*compiler).similarSubstring)
	t.builder("regexp_substr", (*compiler).regexpSubstring)
	t.builder("regexp_count", (*compiler).regexpCount)
	t.builder("regexp_instr", (*compiler).regexpPosition)
	t.builder("regexp_like", func(c *compiler, args []expr) expr { return c.regexpLike(args, singleFlags(args, 2)) })
	t.builder("regexp_replace(text, text, text, int4, int4?, text?)", (*compiler).regexpReplaceFrom)
	t.builder("regexp_replace(text, text, text, text?)", (*compiler).regexpReplace)
	t.builder("regexp_split_to_array", (*compiler).regexpSplit)
	for _, not := range []string{"", "!"} {
		for suffix, flags := range map[string]string{"": "", "*": "i"} {
			t.builder(not+"~~"+suffix+"(text|name, text)", func(c *compiler, args []expr) expr {
				return negateIf(not != "", c.apply(flags+"like($1, $2)", boolType, args[0], c.likePattern(args[1])))
			})
			t.builder(not+"~"+suffix+"(text|name, text)", func(c *compiler, args []expr) expr {
				return negateIf(not != "", c.regexpLike(args, flags))
			})
		}
	}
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

// optionalText returns an argument that must be a literal, or absent if the call has none there.
func optionalText(args []expr, position int, what, absent string) string {
	if len(args) <= position {
		return absent
	}
	return constantText(args[position], what, absent)
}

func regexpFlags(args []expr, position int) string {
	return optionalText(args, position, "a list of flags", "")
}

// likeEscape rewrites a pattern so that its escape character is the backslash.
func (c *compiler) likeEscape(args []expr) expr {
	pattern, escape := args[0], constantText(args[1], "an ESCAPE", "!")
	if pattern.literal != nil && !pattern.literal.null {
		return c.textLiteral(must(sem.LikeEscape(pattern.literal.text, escape)))
	}
	must(sem.LikeEscape("", escape))
	regex := `(?s)()(\\)`
	if escape != "" {
		regex = `(?s)` + regexp.QuoteMeta(escape) + `(.)|(\\)`
	}
	return pattern.as(call("replaceRegexpAll", pattern.sql, sqllex.QuoteString(regex), `'\\\\\\1\\2'`), textType)
}

// A computed pattern $2 cannot be converted. These find one that would need it, to match a text $1 or to
// take a part of it.
const (
	differsInMatching = `(match($2, '(^|[^\\\\])\\\\[bB]') OR ` +
		`length($1) > lengthUTF8($1) AND match($2, '\\\\[wW]|\\[:(alpha|alnum|upper|lower|word):'))`
	differsInCapturing = "(" + differsInMatching + ` OR match($2, '(^|[^\\\\])([|]|[*+?}][?])'))`
)

// regexp returns the first two arguments, a text and a pattern, as RE2 is to read them.
func (c *compiler) regexp(args []expr, flags string, captures bool) (text, pattern expr) {
	convert, differs := sem.MatchingRegexp, differsInMatching
	if captures {
		convert, differs = sem.CapturingRegexp, differsInCapturing
	}
	text, pattern = args[0], args[1]
	switch {
	case pattern.isNullLiteral():
		return text, pattern
	case pattern.literal != nil || pattern.param > 0:
		converted := must(convert(constantText(pattern, "a pattern", "a"), flags))
		if hasOperator(converted.Tree, syntax.OpWordBoundary, syntax.OpNoWordBoundary) {
			text = c.apply(guarded(`match($1, '[^\\x00-\\x7F\\PL]') AND match($1, $2)`, sqlstate.FeatureNotSupported,
				"a word boundary in a regular expression is not supported in text with letters outside ASCII", "$1"),
				textType, text, c.textLiteral(withoutBoundaries(converted.Tree).String()))
		}
		return text, c.textLiteral(converted.Text)
	}
	checked := guarded(differs, sqlstate.FeatureNotSupported,
		"this regular expression is not supported unless it is a literal", "$1")
	return text.as(c.fill(checked, text.sql, pattern.sql), textType),
		pattern.as(call("concat", "'"+must(sem.RegexpPrefix(flags))+"'", pattern.sql), textType)
}

func (c *compiler) regexpLike(args []expr, flags string) expr {
	text, pattern := c.regexp(args, flags, false)
	return c.apply("match($1, $2)", boolType, text, pattern)
}

// capturing fills a template with a text and a pattern, which flags may follow in args.
func (c *compiler) capturing(template string, result sqlType, args []expr) expr {
	text, pattern := c.regexp(args, regexpFlags(args, 2), true)
	return c.apply(template, result, text, pattern)
}

func (c *compiler) matchOrNull(template string, result sqlType, args []expr) expr {
	return c.capturing(template, result, args).unless("NOT " + c.regexpLike(args, regexpFlags(args, 2)).sql)
}

// groupsOf returns a template for each group of a literal pattern, or for the whole match if it has none.
func groupsOf(pattern expr) []string {
	return groupsAs(pattern, func(number int) string { return "regexpExtract($1, $2, " + itoa(number) + ")" })
}

// groupsAs is groupsOf with another way to a group's text. The whole match is number 0.
func groupsAs(pattern expr, textOf func(number int) string) (templates []string) {
	tree := must(sem.MatchingRegexp(constantText(pattern, "a pattern", "a"), "")).Tree
	var visit func(*syntax.Regexp)
	visit = func(node *syntax.Regexp) {
		if node.Op == syntax.OpCapture {
			group := textOf(len(templates) + 1)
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
		return []string{textOf(0)}
	}
	return templates
}

func (c *compiler) regexpSplit(args []expr) expr {
	if constantText(args[1], "a pattern", "a") == "" {
		return c.apply("ngrams($1, 1)", arrayOf(textType), args[0])
	}
	if pattern := must(sem.CapturingRegexp(args[1].literal.text, singleFlags(args, 2))); matchesEmpty(pattern) {
		return c.splitEverywhere(args[0], pattern)
	}
	return c.capturing("splitByRegexp($2, $1)", arrayOf(textType), args)
}

func (c *compiler) regexpReplace(args []expr) expr {
	flags := regexpFlags(args, 3)
	text, pattern := c.regexp(args, flags, true)
	function := "replaceRegexpOne"
	if strings.Contains(flags, "g") {
		function = "replaceRegexpAll"
	}
	replacement := replacementText(args[2])
	return expr{sql: call(function, text.sql, pattern.sql, replacement), typ: textType, nullable: anyNullable(args)}
}
