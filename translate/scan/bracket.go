// Package scan answers questions about SQL from its tokens alone, in either
// dialect: where a bracket ends, which clauses end a statement, and which tables
// it names. It imports only the lexer, so any layer may use it.
package scan

import (
	"iter"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Closing returns the index of the token that closes the bracket at open, or of
// the statement's last token if none does.
// For any other token it returns open itself.
func Closing(tokens sqllex.List, open int) int {
	depth := 0
	for i := open; i < len(tokens); i++ {
		depth += tokens[i].Nesting()
		if depth <= 0 || tokens.At(i+1).Is(";") {
			return i
		}
	}
	return len(tokens) - 1
}

// Outer yields the tokens that are outside brackets, with their indexes. A pair
// of brackets and all between them appear as just the opening bracket.
func Outer(tokens sqllex.List) iter.Seq2[int, sqllex.Token] {
	return func(yield func(int, sqllex.Token) bool) {
		for i := 0; i < len(tokens); i = Closing(tokens, i) + 1 {
			if !yield(i, tokens[i]) {
				return
			}
		}
	}
}

// Inside returns the tokens between the bracket at open and the one that closes it.
func Inside(tokens sqllex.List, open int) sqllex.List {
	return tokens[open+1 : max(Closing(tokens, open), open+1)]
}

// Items splits a list at the commas outside brackets. No tokens make no items.
func Items(tokens sqllex.List) (items []sqllex.List) {
	start := 0
	for i, token := range Outer(tokens) {
		if token.Is(",") {
			items = append(items, tokens[start:i])
			start = i + 1
		}
	}
	if start < len(tokens) {
		items = append(items, tokens[start:])
	}
	return items
}

// Span returns the part of text that a run of its tokens covers.
func Span(text string, tokens sqllex.List) string {
	if len(tokens) == 0 {
		return ""
	}
	return text[tokens[0].Start:tokens[len(tokens)-1].End()]
}

// Pair finds, for every token, the other half of its pair of brackets (partner)
// and the opening bracket around it (parent). Either is -1 when there is none.
// CASE and END count as brackets.
func Pair(tokens sqllex.List) (partner, parent []int) {
	partner, parent = make([]int, len(tokens)), make([]int, len(tokens))
	open := -1
	for i, token := range tokens {
		partner[i], parent[i] = -1, open
		switch {
		case token.Nesting() > 0, token.Is("CASE") && !tokens.At(i-1).IsAny(".", "AS"):
			open = i
		case open >= 0 && (token.Nesting() < 0 || token.Is("END") && tokens[open].Is("CASE")):
			partner[i], partner[open] = open, i
			open = parent[open]
			parent[i] = open
		}
	}
	return partner, parent
}
