package dialect

import (
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// regexpMatches compiles the set of regexp_matches: a row for the first match, or with the flag g
// for each. As an array cannot hold arrays here, each row is the JSON of its groups.
func (c *compiler) regexpMatches(args []expr) setColumn {
	_, _, args = c.resolve("regexp_match", args)
	flags := regexpFlags(args, 2)
	text, pattern := c.regexp(args, strings.ReplaceAll(flags, "g", ""), true)
	rows := "if(match($1, $2), [toJSONString([" + strings.Join(groupsOf(args[1]), ", ") + "])], [])"
	if strings.Contains(flags, "g") {
		c.checkRepeatable(args[1])
		rows = allMatches(args[1])
	}
	array := c.apply(rows, arrayOf(textType), text, pattern)
	return setColumn{array: array, read: func(row expr) expr {
		return c.apply("JSONExtract($1, 'Array(Nullable(String))')", arrayOf(textType), row)
	}}
}

// checkRepeatable refuses a pattern with an anchor on a server that takes the end of one match for the text's start.
func (c *compiler) checkRepeatable(pattern expr) {
	if pattern.literal == nil ||
		!pattern.literal.null && hasOperator(must(sem.MatchingRegexp(pattern.literal.text, "")).Tree,
			syntax.OpBeginLine, syntax.OpBeginText, syntax.OpWordBoundary, syntax.OpNoWordBoundary) {
		c.require(capability.RepeatedAnchors)
	}
}

// allMatches is a template for every match of the pattern $2 in $1.
func allMatches(pattern expr) string {
	tree := must(sem.MatchingRegexp(constantText(pattern, "a pattern", "a"), "")).Tree
	if canBeEmpty, _ := regexp.MatchString(tree.String(), ""); canBeEmpty {
		panic(refuse("regexp_matches with the flag g and a pattern that can match nothing"))
	}
	// The whole match is made the first group.
	items := groupsAs(pattern, func(number int) string { return "_match[" + itoa(number+1) + "]" })
	return "arrayMap(_match -> toJSONString([" + strings.Join(items, ", ") +
		"]), extractAllGroupsVertical($1, concat('(', $2, ')')))"
}
