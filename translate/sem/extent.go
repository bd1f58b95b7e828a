package sem

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"strconv"
	"unicode"
)

// Of the matches that start at one place, PostgreSQL takes the longest, or the shortest if the
// pattern's first repetition is not greedy. RE2 takes the first that it finds, trying alternatives
// from left to right. For most patterns that is the same match, and this file tells for which.

// CapturingRegexp converts a regular expression for a use in which it matters what was matched.
// It refuses one for which RE2 might take another match than PostgreSQL.
func CapturingRegexp(pattern, flags string) (Regexp, error) {
	re, err := MatchingRegexp(pattern, flags)
	if err != nil {
		return re, err
	}
	shortest, _ := prefersShortest(re.Tree)
	if takesSameMatch(re.Tree, shortest) {
		return re, nil
	}
	putLongestFirst(re.Tree)
	if takesSameMatch(re.Tree, shortest) {
		return Regexp{re.Tree.String(), re.Tree}, nil
	}
	return re, Unsupported("taking text by a regular expression that can match more than one length of it")
}

// prefersShortest reads the first repetition or alternation. Decided is false if there is none.
func prefersShortest(re *syntax.Regexp) (shortest, decided bool) {
	switch {
	case re.Op == syntax.OpAlternate:
		return false, true
	case re.Op == syntax.OpStar, re.Op == syntax.OpPlus, re.Op == syntax.OpQuest,
		re.Op == syntax.OpRepeat && re.Min != re.Max:
		return re.Flags&syntax.NonGreedy != 0, true
	}
	for _, part := range re.Sub {
		if shortest, decided = prefersShortest(part); decided {
			break
		}
	}
	return shortest, decided
}

// putLongestFirst sorts alternatives by their size, unless that would renumber groups.
func putLongestFirst(re *syntax.Regexp) (size int) {
	sizes := map[*syntax.Regexp]int{}
	for _, part := range re.Sub {
		sizes[part] = putLongestFirst(part)
		size += sizes[part]
	}
	switch {
	case re.Op == syntax.OpAlternate && re.MaxCap() == 0:
		slices.SortStableFunc(re.Sub, func(a, b *syntax.Regexp) int { return sizes[b] - sizes[a] })
	case re.Op == syntax.OpLiteral:
		return len(re.Rune)
	case re.Op != syntax.OpEmptyMatch:
		size++
	}
	return size
}

// search is where RE2 stands after some text. Its threads are places in the compiled pattern.
type search struct {
	// followed are the threads that RE2 still follows, best first.
	// It has dropped the others, because a better one has matched.
	followed, dropped []uint32
	matched           bool
	// previous stands for the last character read: a letter, a space, or -1 for none.
	previous rune
}

// maxProgram and maxSteps bound the work on one pattern.
const maxProgram, maxSteps = 4000, 20_000

// takesSameMatch visits every state that RE2 can reach on any text. It looks for one in which a dropped
// thread finds a longer match or, if the shortest is wanted, a followed one finds a second match.
func takesSameMatch(re *syntax.Regexp, shortest bool) bool {
	program, err := syntax.Compile(re.Simplify())
	if err != nil || len(program.Inst) > maxProgram {
		return false
	}
	isMatch := func(thread uint32) bool { return program.Inst[thread].Op == syntax.InstMatch }
	var queue []search
	for _, previous := range []rune{-1, 'a', ' '} {
		queue = append(queue, search{followed: []uint32{uint32(program.Start)}, previous: previous})
	}
	visited, characters := map[string]bool{}, distinctCharacters(program)
	for ; len(queue) > 0 && len(visited)*len(characters) < maxSteps; queue = queue[1:] {
		for _, char := range characters {
			at, seen := queue[0], map[uint32]bool{}
			context := syntax.EmptyOpContext(at.previous, char)
			followed, dropped := expand(program, at.followed, context, seen), expand(program, at.dropped, context, seen)
			match := slices.IndexFunc(followed, isMatch)
			if shortest && at.matched && match >= 0 || !shortest && slices.ContainsFunc(dropped, isMatch) {
				return false
			}
			if match >= 0 {
				followed, dropped = followed[:match], append(dropped, followed[match+1:]...)
			}
			next := search{
				advance(program, followed, char), advance(program, dropped, char), at.matched || match >= 0, ' ',
			}
			if syntax.IsWordChar(char) {
				next.previous = 'a'
			}
			slices.Sort(next.dropped)
			if key := fmt.Sprint(next); !visited[key] {
				visited[key] = true
				queue = append(queue, next)
			}
		}
	}
	return len(queue) == 0
}

// expand moves threads on, in order, until each is at a match or has to read a character.
func expand(program *syntax.Prog, threads []uint32, context syntax.EmptyOp, seen map[uint32]bool) (waiting []uint32) {
	for _, thread := range threads {
		if seen[thread] {
			continue
		}
		seen[thread] = true
		switch step := &program.Inst[thread]; {
		case step.Op == syntax.InstAlt:
			waiting = append(waiting, expand(program, []uint32{step.Out, step.Arg}, context, seen)...)
		case step.Op == syntax.InstCapture, step.Op == syntax.InstNop,
			step.Op == syntax.InstEmptyWidth && syntax.EmptyOp(step.Arg)&^context == 0:
			waiting = append(waiting, expand(program, []uint32{step.Out}, context, seen)...)
		default:
			waiting = append(waiting, thread)
		}
	}
	return waiting
}

// advance returns where the threads that accept a character go next.
func advance(program *syntax.Prog, threads []uint32, char rune) (next []uint32) {
	for _, thread := range threads {
		if step := &program.Inst[thread]; step.MatchRune(char) {
			next = append(next, step.Out)
		}
	}
	return next
}

// distinctCharacters returns one of each kind of character that a pattern tells apart, and -1 for the text's end.
func distinctCharacters(program *syntax.Prog) []rune {
	candidates, classes := []rune{' ', 'a', '0', '_'}, map[*rune]bool{}
	for _, step := range program.Inst {
		// The copies of a repeated class share its list.
		if len(step.Rune) == 0 || classes[&step.Rune[0]] {
			continue
		}
		classes[&step.Rune[0]] = true
		for _, bound := range step.Rune {
			candidates = append(candidates, max(bound-1, 0), bound, bound+1, unicode.SimpleFold(bound))
		}
	}
	slices.Sort(candidates)
	characters, seen := []rune{-1}, map[string]bool{}
	for _, char := range slices.Compact(candidates) {
		kind := strconv.AppendBool(nil, syntax.IsWordChar(char))
		for i := range program.Inst {
			kind = strconv.AppendBool(kind, program.Inst[i].MatchRune(char))
		}
		if !seen[string(kind)] {
			seen[string(kind)] = true
			characters = append(characters, char)
		}
	}
	return characters
}
