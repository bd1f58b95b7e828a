package eval

import (
	"io"
	"iter"
	"regexp"
	"regexp/syntax"
	"unicode/utf8"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/sem"
)

const (
	// maxPatternSteps bounds a compiled regular expression, since compiling cannot be cancelled.
	maxPatternSteps = 100_000
	// stepBytes is about the memory of one step, and of one group at one step while it is matched.
	stepBytes, groupBytes = 400, 32
	// quickMatch bounds the steps times the text of a match that need not watch for a cancel.
	quickMatch = 1 << 20
)

// pattern is a compiled regular expression.
type pattern struct {
	*regexp.Regexp
	steps int
	// afterRune matches any character and then, as its first group, the pattern. It is made when needed.
	afterRune *regexp.Regexp
}

// compiled returns the pattern in the call's second argument, which is kept from one row to the next.
func (c *Call) compiled(flags string, convert func(pattern, flags string) (sem.Regexp, error)) *pattern {
	if key := [2]string{c.Args[1].s, flags}; c.pattern == nil || c.patternKey != key {
		checkSteps(len(key[0]))
		text := Must(convert(key[0], flags)).Text
		tree := Must(syntax.Parse(text, syntax.Perl))
		steps := stepsOf(tree)
		checkSteps(steps)
		c.needs(c, steps*(stepBytes+groupBytes*tree.MaxCap()))
		c.pattern, c.patternKey = &pattern{Regexp: Must(regexp.Compile(text)), steps: steps}, key
	}
	return c.pattern
}

func checkSteps(steps int) {
	if steps > maxPatternSteps {
		fail(sqlstate.InvalidRegularExpression, "invalid regular expression: regular expression is too complex")
	}
}

// stepsOf counts a pattern's parts, with each repetition written out.
func stepsOf(tree *syntax.Regexp) int {
	steps := 1
	if tree.Op == syntax.OpLiteral {
		steps = len(tree.Rune)
	}
	for _, part := range tree.Sub {
		steps += stepsOf(part) * max(tree.Min, tree.Max, 1)
	}
	return steps
}

// watchedText hands a text to a regular expression, and notices a cancel meanwhile.
type watchedText struct {
	run  *Run
	rest string
}

func (w *watchedText) ReadRune() (rune, int, error) {
	w.run.checkCancel()
	if w.rest == "" {
		return 0, 0, io.EOF
	}
	r, width := utf8.DecodeRuneInString(w.rest)
	w.rest = w.rest[width:]
	return r, width, nil
}

func (r *Run) matches(p *pattern, s string) bool {
	if len(s)*p.steps < quickMatch {
		r.ticks(len(s) * p.steps / 64)
		return p.MatchString(s)
	}
	return p.MatchReader(&watchedText{r, s})
}

// match returns the offsets of the first match from an offset on, and of its groups, or nil.
func (r *Run) match(p *pattern, s string, from int) []int {
	if from == 0 {
		return p.FindReaderSubmatchIndex(&watchedText{r, s})
	}
	// The character before decides whether ^ and \b match.
	if p.afterRune == nil {
		p.afterRune = Must(regexp.Compile("(?s:.)(" + p.String() + ")"))
	}
	_, width := utf8.DecodeLastRuneInString(s[:from])
	offsets := p.afterRune.FindReaderSubmatchIndex(&watchedText{r, s[from-width:]})
	if offsets == nil {
		return nil
	}
	for i, offset := range offsets {
		if offset >= 0 {
			offsets[i] += from - width
		}
	}
	return offsets[2:]
}

// allMatches yields matches that do not overlap.
func (r *Run) allMatches(p *pattern, s string) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		for from := 0; ; {
			offsets := r.match(p, s, from)
			if offsets == nil || !yield(offsets) || offsets[1] == len(s) {
				return
			}
			from = offsets[1]
			if offsets[0] == from {
				_, width := utf8.DecodeRuneInString(s[from:])
				from += width
			}
		}
	}
}
