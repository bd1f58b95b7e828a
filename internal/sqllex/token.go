// Package sqllex splits SQL text into tokens, by PostgreSQL's or ClickHouse's
// rules, and quotes values for either.
package sqllex

import (
	"slices"
	"strings"
)

// Rules says where strings and comments end, which the two systems disagree on.
type Rules uint8

const (
	// Standard is a client's text: a backslash in '...' is a backslash, and
	// E'...' has PostgreSQL's escapes. Back-quoted names are ClickHouse's.
	Standard Rules = iota
	// Backslash is a client's text under standard_conforming_strings = off:
	// '...' has ClickHouse's escapes.
	Backslash
	// ClickHouse is text exactly as a ClickHouse server reads it.
	ClickHouse
)

// Kind is the class of a token.
type Kind uint8

// The token kinds.
const (
	EOF        Kind = iota
	Word            // a keyword or an unquoted name
	QuotedName      // "name" or `name`
	String          // '...', E'...', U&'...' or $tag$...$tag$
	Number          // without its sign
	Param           // $1
	Symbol          // an operator or punctuation
	Invalid         // a string, name or comment that never ends
)

// Token is a piece of the source: Text starts Start bytes into it.
type Token struct {
	Text  string
	Start int
	Kind  Kind
	rules Rules
}

// End is the offset of the byte after the token.
func (t Token) End() int { return t.Start + len(t.Text) }

// Is reports whether the token is the given keyword, in any case, or symbol.
func (t Token) Is(text string) bool {
	return len(t.Text) == len(text) &&
		(t.Kind == Symbol && t.Text == text || t.Kind == Word && strings.EqualFold(t.Text, text))
}

// IsAny reports whether the token is one of the keywords or symbols.
func (t Token) IsAny(texts ...string) bool {
	for _, text := range texts {
		if t.Is(text) {
			return true
		}
	}
	return false
}

// IsName reports whether the token can be a name.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == QuotedName }

// Nesting is 1 for an opening bracket of any shape, -1 for a closing one and
// 0 for any other token.
func (t Token) Nesting() int {
	if t.Kind == Symbol {
		switch t.Text[0] {
		case '(', '[', '{':
			return 1
		case ')', ']', '}':
			return -1
		}
	}
	return 0
}

// List is the tokens of a text, in order.
type List []Token

// At returns the token at an index, and EOF for an index outside the list.
func (l List) At(index int) Token {
	if index < 0 || index >= len(l) {
		return Token{}
	}
	return l[index]
}

// Index finds the first token that starts at an offset or after it, and says
// whether it starts just there.
func (l List) Index(offset int) (index int, exact bool) {
	return slices.BinarySearchFunc(l, offset, func(token Token, offset int) int { return token.Start - offset })
}
