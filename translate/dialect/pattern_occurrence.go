package dialect

import (
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// ClickHouse finds the first match or all of them. For any other, each match is set
// between two NULs, which PostgreSQL's text never has, and the text is split there.

// occurrence is a search for the nth match from a start.
type occurrence struct {
	*compiler
	// rest is the text from the start on.
	whole, rest, pattern, start, number expr
	tree                                *syntax.Regexp
	groups                              int
}

// findOccurrence takes a text and a pattern, and the positions of a call's other arguments, which it may lack.
func (c *compiler) findOccurrence(args []expr, startAt, numberAt, flagsAt int, leastNumber string) occurrence {
	converted := must(sem.CapturingRegexp(constantText(args[1], "a pattern", "a"), singleFlags(args, flagsAt)))
	o := occurrence{
		compiler: c, whole: args[0], pattern: c.textLiteral(converted.Text),
		tree: converted.Tree, groups: converted.Tree.MaxCap(),
		start: c.atLeast(args, startAt, "1", "1"), number: c.atLeast(args, numberAt, leastNumber, "1"),
	}
	startsLater := startAt < len(args) && (args[startAt].literal == nil || args[startAt].literal.text != "1")
	if matchesEmpty(converted) || startsLater && hasOperator(converted.Tree, assertions...) {
		panic(refuse("a start or an occurrence for a pattern that can match nothing, or that has an anchor,"))
	}
	o.rest = c.invoke("substr", o.whole, o.start)
	return o
}

// atLeast returns a whole argument that has a lower bound, or its default.
func (c *compiler) atLeast(args []expr, position int, least, absent string) expr {
	if position >= len(args) {
		return c.typed(literal{text: absent, location: -1}, int4Type)
	}
	return c.apply(guarded("$1 < "+least, sqlstate.InvalidParameterValue,
		"invalid value for a parameter of a regular expression function", "$1"), int4Type, args[position])
}

// singleFlags returns the flags of a function that takes one match.
func singleFlags(args []expr, position int) string {
	flags := regexpFlags(args, position)
	if strings.Contains(flags, "g") {
		panic(invalid(sqlstate.InvalidParameterValue, `this function does not support the "global" option`))
	}
	return flags
}

var assertions = []syntax.Op{
	syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText,
	syntax.OpWordBoundary, syntax.OpNoWordBoundary,
}

func hasOperator(tree *syntax.Regexp, operators ...syntax.Op) bool {
	return slices.Contains(operators, tree.Op) ||
		slices.ContainsFunc(tree.Sub, func(part *syntax.Regexp) bool { return hasOperator(part, operators...) })
}

// matchesEmpty reports whether a pattern can match no characters somewhere.
func matchesEmpty(pattern sem.Regexp) bool {
	var isEmpty func(*syntax.Regexp) bool
	isEmpty = func(tree *syntax.Regexp) bool {
		switch tree.Op {
		case syntax.OpAlternate:
			return slices.ContainsFunc(tree.Sub, isEmpty)
		case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus, syntax.OpRepeat:
			return tree.Op == syntax.OpRepeat && tree.Min == 0 ||
				!slices.ContainsFunc(tree.Sub, func(part *syntax.Regexp) bool { return !isEmpty(part) })
		}
		return slices.Contains(assertions, tree.Op) ||
			tree.Op == syntax.OpStar || tree.Op == syntax.OpQuest || tree.Op == syntax.OpEmptyMatch
	}
	return isEmpty(pattern.Tree)
}

// parts alternates between what lies before a match and what a replacement makes of the match.
func (o occurrence) parts(replacement expr) expr {
	return o.apply(`splitByChar('\0', replaceRegexpAll($1, $2, concat('\0', $3, '\0')))`,
		arrayOf(textType), o.rest, o.pattern, replacement)
}

func (o occurrence) matches() expr { return o.parts(o.textLiteral(`\0`)) }

// aroundGroup is matches for a group of each match, which must be one that takes part in them all.
func (o occurrence) aroundGroup(group int) expr {
	var texts [3]string // before the group, in it, and after it
	side := 0
	var visit func(*syntax.Regexp)
	visit = func(node *syntax.Regexp) {
		switch {
		case node.Op == syntax.OpCapture && node.Cap == group:
			texts[1], side = withoutGroups(node).String(), 2
		case node.Op == syntax.OpCapture, node.Op == syntax.OpConcat:
			for _, part := range node.Sub {
				visit(part)
			}
		default:
			texts[side] += "(?:" + withoutGroups(node).String() + ")"
		}
	}
	visit(o.tree)
	if side == 0 {
		panic(refuse("the position of a group that is optional or repeated"))
	}
	return o.apply(`splitByChar('\0', replaceRegexpAll($1, $2, '\\1\0\\2\0\\3'))`, arrayOf(textType),
		o.rest, o.textLiteral("("+strings.Join(texts[:], ")(")+")"))
}

func withoutGroups(tree *syntax.Regexp) *syntax.Regexp {
	if tree.Op == syntax.OpCapture {
		return withoutGroups(tree.Sub[0])
	}
	plain := *tree
	plain.Sub = mapped(tree.Sub, withoutGroups)
	return &plain
}

func groupNumber(args []expr, position int) int {
	group, isSmall := smallInteger(optionalText(args, position, "a group's number", "0"))
	if !isSmall || group < 0 {
		panic(invalid(sqlstate.InvalidParameterValue, "invalid value for parameter subexpr"))
	}
	return group
}

func (c *compiler) regexpCount(args []expr) expr {
	if len(args) == 2 {
		if args[1].literal == nil ||
			!args[1].literal.null && matchesEmpty(must(sem.MatchingRegexp(args[1].literal.text, ""))) {
			c.require(capability.EmptyMatches)
			c.relyOn(emptyMatchSetting)
		}
		c.checkRepeatable(args[1])
		return c.capturing("toInt32(countMatches($1, $2))", int4Type, args)
	}
	return c.apply("toInt32(intDiv(length($1), 2))", int4Type, c.findOccurrence(args, 2, len(args), 3, "1").matches())
}

func (c *compiler) regexpPosition(args []expr) expr {
	o := c.findOccurrence(args, 2, 3, 5, "1")
	parts := o.matches()
	switch group := groupNumber(args, 6); {
	case group > max(o.groups, 1):
		return c.apply("toInt32($1 * 0 + 0 * length($2))", int4Type, o.number, o.rest)
	case group > 0 && o.groups > 0:
		parts = o.aroundGroup(group)
	}
	atEnd := c.apply(guarded("$1 > 1", sqlstate.InvalidParameterValue, "invalid value for parameter endoption", "$1"),
		int4Type, c.atLeast(args, 4, "0", "0"))
	return c.apply("toInt32(if(length($1) > 2 * $2, "+
		"$3 + lengthUTF8(arrayStringConcat(arraySlice($1, 1, 2 * $2 - 1 + $4))), 0))",
		int4Type, parts, o.number, o.start, atEnd)
}

func (c *compiler) regexpSubstring(args []expr) expr {
	if len(args) == 2 {
		return c.matchOrNull("regexpExtract($1, $2, 0)", textType, args)
	}
	o := c.findOccurrence(args, 2, 3, 4, "1")
	group := groupNumber(args, 5)
	template := c.elementOrNull("2 * $2")
	switch {
	case group > max(o.groups, 1):
		return null(textType)
	case group > 9:
		panic(refuse("a group after the ninth in regexp_substr"))
	case group > 0 && o.groups > 0 && strings.HasPrefix(groupsOf(args[1])[group-1], "nullIf"):
		template = "nullIf(" + template + ", '')"
	}
	found := c.apply(template, textType, o.parts(c.textLiteral(`\`+itoa(min(group, o.groups)))), o.number)
	found.nullable = true
	return found
}

// regexpReplaceFrom replaces one match from a start on, or all of them if its number is 0.
func (c *compiler) regexpReplaceFrom(args []expr) expr {
	if len(args) == 6 {
		args[5] = c.textLiteral(strings.ReplaceAll(regexpFlags(args, 5), "g", ""))
	}
	o := c.findOccurrence(args, 3, 4, 5, "0")
	return c.apply("concat(substringUTF8($1, 1, $2 - 1), arrayStringConcat(arrayMap((_old, _new, _place) -> "+
		"if($3 = 0 OR _place = 2 * $3, _new, _old), $4, $5, arrayEnumerate($4))))", textType,
		o.whole, o.start, o.number, o.matches(), o.parts(args[2].as(replacementText(args[2]), textType)))
}

func replacementText(e expr) string { return call("replaceAll", e.sql, `'\\&'`, `'\\0'`) }

// splitEverywhere splits at a pattern that can match nothing, which parts all characters that no longer match does.
func (c *compiler) splitEverywhere(text expr, pattern sem.Regexp) expr {
	if hasOperator(pattern.Tree, assertions...) ||
		strings.Contains(pattern.Text, "*?") || strings.Contains(pattern.Text, "??") {
		panic(refuse("splitting at a pattern that can match nothing, and that has an anchor or is not greedy,"))
	}
	const marked = `replaceAll(replaceRegexpAll($1, $2, '\0\\0\0\x01'), '\0\0\x01', '')`
	return c.apply(`arrayFlatten(arrayMap(_piece -> if(empty(_piece), [''], ngrams(_piece, 1)), `+
		`splitByRegexp('\\x00[^\\x00]*\\x00\\x01', `+marked+`)))`, arrayOf(textType), text, c.textLiteral(pattern.Text))
}

// similarSubstring takes the part of a SIMILAR TO pattern between two escaped double quotes.
func (c *compiler) similarSubstring(args []expr) expr {
	if args[1].isNullLiteral() || args[2].isNullLiteral() {
		return null(textType)
	}
	escape := constantText(args[2], "an ESCAPE", "#")
	pieces := strings.Split(constantText(args[1], "a SIMILAR TO pattern", "a"), escape+`"`)
	switch {
	case escape == "" || strings.Contains(args[1].literal.text, escape+escape):
		panic(refuse("substring with SIMILAR and an empty or a doubled ESCAPE"))
	case len(pieces) > 3:
		panic(invalid(sqlstate.InvalidEscapeSequence, "a pattern may have at most two escaped double quotes"))
	case len(pieces) == 1:
		pieces = []string{"", pieces[0]}
	}
	parts := mapped(append(pieces, "")[:3], func(piece string) string {
		anchored := must(sem.SimilarTo(piece, escape))
		return must(sem.CapturingRegexp(anchored[1:len(anchored)-1], "")).Text
	})
	// The first part takes as little as it can, and the second as much.
	pattern := c.textLiteral("(?s)^(?U:" + parts[0] + ")(" + parts[1] + ")(?:" + parts[2] + ")$")
	return c.apply("regexpExtract($1, $2, 1)", textType, args[0], pattern).
		unless("NOT " + c.apply("match($1, $2)", boolType, args[0], pattern).sql)
}

// withoutBoundaries returns a pattern that matches wherever this one could, whatever counts as a word.
func withoutBoundaries(tree *syntax.Regexp) *syntax.Regexp {
	if tree.Op == syntax.OpWordBoundary || tree.Op == syntax.OpNoWordBoundary {
		return &syntax.Regexp{Op: syntax.OpEmptyMatch}
	}
	loose := *tree
	loose.Sub = mapped(tree.Sub, withoutBoundaries)
	return &loose
}
