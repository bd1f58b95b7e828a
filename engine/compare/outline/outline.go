// Package outline reads from a query's tokens what a comparison must know: the order that
// it fixes, the format that it names, and where it leaves the server a choice. It also
// writes the queries that test such a choice. It needs no valid SQL: a rewrite of something
// that it has misread fails on the server, and then proves nothing.
package outline

import (
	"slices"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// maxScopes bounds the work on a generated query. Past it, only the outermost SELECT is read.
const maxScopes = 200

// Query is the outline of a statement.
type Query struct {
	// Format is the name after FORMAT, or "".
	Format string

	text            string
	tokens          sqllex.List
	partner, parent []int
	// body is the statement without its FORMAT and its own SETTINGS, whose lists are in settings.
	body     span
	settings []string
	// scopes has every SELECT, in order. top is nil unless one of them is the whole statement.
	scopes []*scope
	top    *scope
}

// span is the tokens from one index up to another.
type span struct{ from, to int }

func (s span) empty() bool      { return s.to <= s.from }
func (s span) holds(i int) bool { return s.from <= i && i < s.to }

// Plain reports whether text surely fixes no order and names no format. It is cheaper than Parse.
func Plain(text string) bool {
	scanner := sqllex.NewScanner(text, sqllex.ClickHouse)
	return !scanner.Mentions("ORDER", "FORMAT")
}

// Parse outlines a statement.
func Parse(text string) *Query {
	q := &Query{text: text}
	q.tokens, _ = sqllex.Tokens(text, sqllex.ClickHouse) // Text without tokens has an empty outline.
	for q.tokens.At(len(q.tokens) - 1).Is(";") {
		q.tokens = q.tokens[:len(q.tokens)-1]
	}
	q.partner, q.parent = scan.Pair(q.tokens)
	q.readTrailingClauses()
	if sqlkind.Verb(text, sqllex.ClickHouse) != "SELECT" {
		return q
	}
	whole := q.body
	for q.tokens.At(whole.from).Is("(") && q.partner[whole.from] == whole.to-1 {
		whole = span{whole.from + 1, whole.to - 1}
	}
	for i := whole.from; i < whole.to; i++ {
		if q.tokens[i].Is("SELECT") && (len(q.scopes) < maxScopes || q.top == nil && q.parent[i] == whole.from-1) {
			s := q.readScope(i, whole)
			q.scopes = append(q.scopes, s)
			if s.whole == whole {
				q.top = s
			}
		}
	}
	for _, s := range q.scopes {
		s.feeder = q.orderedSource(s)
	}
	return q
}

// readTrailingClauses takes SETTINGS from both sides of FORMAT.
func (q *Query) readTrailingClauses() {
	body := q.tokens
	for range 2 {
		trailing := scan.TrailingClauses(body)
		if len(trailing.Format) > 0 {
			q.Format = trailing.Format[1].Text
		}
		if len(trailing.Settings) > 0 {
			q.settings = slices.Insert(q.settings, 0, scan.Span(q.text, trailing.Settings[1:]))
		}
		body = trailing.Body
	}
	q.body = span{0, len(body)}
}

// WithSettings returns another query with this one's SETTINGS clause.
func (q *Query) WithSettings(text string) string {
	if len(q.settings) == 0 {
		return text
	}
	return text + " SETTINGS " + strings.Join(q.settings, ", ")
}

// WithoutFormat returns the query without its FORMAT clause.
func (q *Query) WithoutFormat() string { return q.WithSettings(q.source(q.body)) }

func (q *Query) source(s span) string {
	if s.empty() {
		return ""
	}
	return q.text[q.tokens[s.from].Start:q.tokens[s.to-1].End()]
}

// after is the index of the token that follows the one at i, or the brackets that it opens.
func (q *Query) after(i int) int { return max(i, q.partner[i]) + 1 }

// find returns the first of some keywords or symbols outside brackets, or s.to.
func (q *Query) find(s span, texts ...string) int {
	for i := s.from; i < s.to; i = q.after(i) {
		if q.tokens[i].IsAny(texts...) {
			return i
		}
	}
	return s.to
}

// split cuts a list at its commas.
func (q *Query) split(list span) (items []span) {
	for !list.empty() {
		comma := q.find(list, ",")
		if comma > list.from {
			items = append(items, span{list.from, comma})
		}
		list.from = comma + 1
	}
	return items
}

func (q *Query) sameTokens(a, b span) bool {
	return slices.EqualFunc(q.tokens[a.from:a.to], q.tokens[b.from:b.to], func(x, y sqllex.Token) bool {
		return x.Value() == y.Value() && (x.Kind == sqllex.String) == (y.Kind == sqllex.String)
	})
}

// Hidden stands in SortKeys for a key that is no column of the result.
const Hidden = -1

// SortKeys returns, for each key of the ORDER BY that the client sees, its index among the
// result's columns. It returns nil if the query fixes no order.
func (q *Query) SortKeys(columns []string) []int {
	s := q.top
	if s != nil && s.order.empty() && s.feeder != nil && q.passesThrough(s) {
		keys := q.sortKeys(s.feeder, columns)
		if hidden := slices.Index(keys, Hidden); hidden >= 0 {
			return keys[:hidden] // The outer query cannot be asked for the rest.
		}
		return keys
	}
	if s == nil {
		return nil
	}
	return q.sortKeys(s, columns)
}

// passesThrough finds SELECT * FROM (...), in which tools wrap a user's query.
func (q *Query) passesThrough(s *scope) bool {
	return len(s.items) == 1 && q.source(s.items[0].span) == "*" && s.group.empty() &&
		q.find(s.from, "JOIN", ",") == s.from.to
}

func (q *Query) sortKeys(s *scope, columns []string) (keys []int) {
	for _, key := range s.keys {
		if !q.ordersByAll(s) || slices.Contains(columns, q.source(key)) {
			keys = append(keys, q.columnOf(s, key, columns))
			continue
		}
		for i := range columns {
			keys = append(keys, i)
		}
	}
	return keys
}

func (q *Query) ordersByAll(s *scope) bool {
	return len(s.keys) == 1 && strings.EqualFold(q.source(s.keys[0]), "ALL")
}

func (q *Query) columnOf(s *scope, key span, columns []string) int {
	only := q.tokens[key.from]
	if key.to == key.from+1 {
		position, err := strconv.Atoi(only.Text)
		if err == nil && 1 <= position && position <= len(columns) {
			return position - 1
		}
		if at := slices.Index(columns, only.Value()); at >= 0 && only.IsName() {
			return at
		}
	}
	for i, item := range s.items {
		if q.sameTokens(item.expression, key) {
			return s.columnOfItem(i, len(columns))
		}
	}
	return Hidden
}
