package outline

import (
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Choices are the places where a query's answer depends on the order in which rows arrive.
type Choices struct {
	query *Query
	// calls has each scope's functions that depend on it.
	calls map[*scope][]call
}

// call is an aggregate or a window function.
type call struct {
	span
	name string
	// parameters includes its brackets; arguments and window do not. window is zero without OVER.
	parameters, arguments, window span
}

func (c call) isWindow() bool { return c.window != span{} }

// isSet finds the function whose elements are fixed, and only their order is not.
func (c call) isSet() bool {
	return strings.HasPrefix(c.name, "groupUniqArray") && c.parameters.empty()
}

// dependsOnOrder goes by the start of a name, to which combinators may be added.
func dependsOnOrder(function string) bool {
	function = strings.ToLower(function)
	return slices.ContainsFunc([]string{
		"any", "first_value", "last_value", "argmin", "argmax", "min_by", "max_by", "grouparray", "groupuniqarray",
		"array_agg", "groupconcat", "group_concat", "string_agg", "topk", "approx_top", "quantile", "median",
	}, func(start string) bool { return strings.HasPrefix(function, start) })
}

// Choices finds them.
func (q *Query) Choices() *Choices {
	c := &Choices{query: q, calls: map[*scope][]call{}}
	for i := range q.body.to {
		if found, ok := q.callAt(i); ok {
			if s := q.scopeOf(i); s != nil {
				c.calls[s] = append(c.calls[s], found)
			}
		}
	}
	return c
}

func (q *Query) callAt(i int) (call, bool) {
	at := q.tokens.At
	if !at(i).IsName() || !at(i+1).Is("(") || q.partner[i+1] < 0 || at(i+2).IsAny("SELECT", "WITH") {
		return call{}, false
	}
	found, open := call{name: at(i).Value()}, i+1
	if next := q.after(open); at(next).Is("(") && q.partner[next] >= 0 {
		found.parameters, open = span{open, next}, next
	}
	found.span, found.arguments = span{i, q.after(open)}, span{open + 1, q.partner[open]}
	if !at(found.to).Is("OVER") {
		return found, dependsOnOrder(found.name) && !found.arguments.empty()
	}
	window := q.windowAt(found.to + 1)
	if window < 0 {
		return call{}, false
	}
	found.window = span{window + 1, q.partner[window]}
	return found, dependsOnOrder(found.name) || q.find(found.window, "ROWS") < found.window.to ||
		at(i).IsAny("row_number", "ntile", "nth_value", "lag", "lead", "lagInFrame", "leadInFrame")
}

// windowAt returns the opening bracket of the window that is defined or named at i, or -1.
func (q *Query) windowAt(i int) int {
	at := q.tokens.At
	for open := i; open < q.body.to; open++ {
		if at(open).Is("(") && q.partner[open] >= 0 &&
			(open == i || at(open-1).Is("AS") && at(open-2).Text == at(i).Text) {
			return open
		}
	}
	return -1
}

// scopeOf returns the innermost SELECT around a token.
func (q *Query) scopeOf(i int) (innermost *scope) {
	for _, s := range q.scopes {
		if s.whole.holds(i) && (innermost == nil || innermost.whole.holds(s.whole.from)) {
			innermost = s
		}
	}
	return innermost
}

// InRows reports whether the outermost SELECT may return any of several sets of rows, in
// a way that Universe undoes.
func (c *Choices) InRows() bool {
	top := c.query.top
	return top != nil && (top.limited() && (top.feeder == nil || !top.order.empty()) || c.anyJoin() >= 0)
}

// anyJoin returns the ANY of the outermost SELECT's join, or -1.
func (c *Choices) anyJoin() int {
	q := c.query
	if at := q.find(q.top.from, "ANY"); at < q.top.from.to && !q.tokens.At(at+1).Is("(") {
		return at
	}
	return -1
}

// isOpen reports whether a scope has a choice that only Settled undoes.
func (c *Choices) isOpen(s *scope) bool {
	return len(c.calls[s]) > 0 || s.limitedByKey() || s.limited() && (s != c.query.top || !c.InRows())
}

// InValues reports whether there is a choice beyond which of its rows the query returns.
func (c *Choices) InValues() bool { return slices.ContainsFunc(c.query.scopes, c.isOpen) }

// reach is what a scope's calls have an effect on.
type reach struct {
	query   *Query
	calls   []call
	aliases map[string]bool
	items   []bool
}

func (q *Query) reachOf(s *scope, calls []call) *reach {
	r := &reach{query: q, calls: calls, aliases: map[string]bool{}, items: make([]bool, len(s.items))}
	for grown := len(calls) > 0; grown; {
		grown = false
		for i, it := range s.items {
			if !r.items[i] && r.touches(it.expression) {
				r.items[i], grown = true, true
				r.aliases[it.alias.Value()] = true
			}
		}
	}
	return r
}

func (r *reach) touches(part span) bool {
	return slices.ContainsFunc(r.calls, func(c call) bool { return part.holds(c.from) }) ||
		slices.ContainsFunc(r.query.tokens[part.from:part.to], func(token sqllex.Token) bool {
			return token.IsName() && r.aliases[token.Value()]
		})
}

// touchesOrder also follows the keys that are positions.
func (r *reach) touchesOrder(s *scope) bool {
	if r.touches(s.order) || len(r.calls) > 0 && r.query.ordersByAll(s) {
		return true
	}
	return slices.ContainsFunc(s.keys, func(key span) bool {
		if key.to > key.from+1 || r.query.tokens[key.from].Kind != sqllex.Number {
			return false
		}
		at := r.query.columnOf(s, key, make([]string, len(s.items)))
		return at == Hidden || r.items[at]
	})
}

// Fixed lists the columns, of so many, whose values no choice can change.
func (c *Choices) Fixed(columns int) (fixed []int) {
	q, top := c.query, c.query.top
	if top == nil || top.limitedByKey() || top.limited() && !c.InRows() ||
		slices.ContainsFunc(q.scopes, func(s *scope) bool { return s != top && c.isOpen(s) }) {
		return nil
	}
	r := q.reachOf(top, c.calls[top])
	if r.touches(top.with) || r.touches(top.having) || r.touches(top.qualify) || r.touchesOrder(top) ||
		len(r.calls) > 0 && q.tokens.At(top.selectAt+1).Is("DISTINCT") {
		return nil
	}
	open := map[int]bool{}
	for i, touched := range r.items {
		if touched {
			open[top.columnOfItem(i, columns)] = true
		}
	}
	for column := 0; column < columns && !open[Hidden]; column++ {
		if !open[column] {
			fixed = append(fixed, column)
		}
	}
	return fixed
}
