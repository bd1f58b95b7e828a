package outline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// Direction is which of the rows that tie a settled query prefers.
type Direction string

// The directions.
const (
	Least    Direction = "ASC"
	Greatest Direction = "DESC"
)

// Offset is the number of rows that the query skips before its answer.
func (c *Choices) Offset() int { return c.query.offset(c.query.top) }

// Universe returns the query for all the rows that the answer is picked from, in their order.
// If there is an order, it ends with the ties of so many rows. keys are the SortKeys, of
// which the hidden ones come together in one more column.
func (c *Choices) Universe(keys []int, rows int) string {
	q, top := c.query, c.query.top
	var edits scan.Edits
	var hidden []string
	for i, key := range top.keys {
		if i < len(keys) && keys[i] == Hidden {
			hidden = append(hidden, q.source(key))
		}
	}
	if len(hidden) > 0 {
		edits.Insert(q.endOf(top.list.to), ", tuple("+strings.Join(hidden, ", ")+") AS _sort_key")
	}
	join := c.anyJoin()
	if join >= 0 {
		q.replace(&edits, span{join, join + 1}, "ALL")
	}
	q.replace(&edits, top.topN, "")
	limit := ""
	if !top.order.empty() && top.limited() && join < 0 {
		limit = fmt.Sprintf(" LIMIT %d WITH TIES", rows)
	}
	q.replace(&edits, top.cut, "")
	return q.WithSettings(q.render(span{top.whole.from, top.end}, edits) + limit + " " +
		q.source(span{top.end, top.whole.to}))
}

// Settled returns the query with every choice made by the rows' values, not by their order.
func (c *Choices) Settled(direction Direction) string {
	return c.query.WithSettings(c.query.render(c.query.body, c.settle(direction)))
}

func (c *Choices) settle(direction Direction) (edits scan.Edits) {
	q := c.query
	for _, s := range q.scopes {
		breaker := q.tieBreaker(s, c.calls[s], direction)
		windows := map[span]bool{}
		for _, found := range c.calls[s] {
			switch {
			case found.isSet() && !found.isWindow():
				edits.Insert(q.tokens[found.from].Start, sortFunction(direction)+"(_row -> toString(_row), ")
				edits.Insert(q.endOf(found.to), ")")
			case !found.isWindow() && s.feeder == nil:
				q.feedInOrder(&edits, found, direction)
			case found.isWindow() && breaker != "" && !windows[found.window]:
				windows[found.window] = true
				frame := q.find(found.window, "ROWS", "RANGE", "GROUPS")
				edits.Insert(q.endOf(frame), orderBy(q.find(found.window, "ORDER") < frame, breaker))
			}
		}
		switch {
		case breaker == "" || q.ordersByAll(s) || q.find(s.order, "FILL") < s.order.to:
		case !s.order.empty():
			edits.Insert(q.endOf(s.order.to), orderBy(true, breaker))
		case (s.limited() || s.limitedByKey()) && (s.feeder == nil || !s.group.empty()):
			edits.Insert(q.endOf(s.tailStart()), orderBy(false, breaker))
		}
	}
	return edits
}

// tailStart is where the clauses after ORDER BY begin.
func (s *scope) tailStart() int {
	for _, clause := range []span{s.limitBy, s.cut} {
		if !clause.empty() {
			return clause.from
		}
	}
	return s.end
}

func orderBy(hasOrder bool, key string) string {
	if hasOrder {
		return ", " + key + " "
	}
	return " ORDER BY " + key + " "
}

func sortFunction(direction Direction) string {
	if direction == Greatest {
		return "arrayReverseSort"
	}
	return "arraySort"
}

// tieBreaker is a sort key made of the columns that no call affects. As text, any type can be sorted.
func (q *Query) tieBreaker(s *scope, calls []call, direction Direction) string {
	var columns []string
	for i, touched := range q.reachOf(s, calls).items {
		switch it := s.items[i]; {
		case touched:
		case it.alias.Text != "":
			columns = append(columns, it.alias.Text)
		default:
			columns = append(columns, q.source(it.span))
		}
	}
	if len(columns) == 0 {
		return ""
	}
	return "toString(tuple(" + strings.Join(columns, ", ") + ")) " + string(direction)
}

// feedInOrder has the very same aggregate function run over its arguments, sorted.
func (q *Query) feedInOrder(edits *scan.Edits, found call, direction Direction) {
	name, arguments := found.name, found.arguments
	if q.tokens[arguments.from].Is("DISTINCT") {
		name, arguments.from = name+"Distinct", arguments.from+1
	}
	q.replace(edits, span{found.from, arguments.from},
		fmt.Sprintf("arrayReduce(%s, arrayMap(_row -> _row.1, %s(_row -> toString(_row), groupArray(tuple(",
			sqllex.QuoteString(name+q.source(found.parameters)), sortFunction(direction)))
	end := fmt.Sprintf("))) AS _rows_%d)", found.from)
	for i := 2; i <= len(q.split(arguments)); i++ {
		end += fmt.Sprintf(", arrayMap(_row -> _row.%d, _rows_%d)", i, found.from)
	}
	q.replace(edits, span{arguments.to, found.to}, end+")")
}

// Candidates returns, for each SELECT with a choice, a query for all that it chooses from.
func (c *Choices) Candidates() (queries []string) {
	q, edits := c.query, c.settle(Least)
	for _, s := range q.scopes {
		if !c.isOpen(s) && (s != q.top || !s.limited()) {
			continue
		}
		text := q.candidatesOf(s, c.calls[s], edits)
		for _, outer := range slices.Backward(q.scopes) {
			if outer != s && !outer.with.empty() && outer.whole.holds(s.selectAt) {
				text = q.render(outer.with, edits) + " SELECT * FROM (" + text + ")"
			}
		}
		queries = append(queries, q.WithSettings(text))
	}
	return queries
}

// candidatesOf writes a scope without its limits, and with a checksum of what its
// aggregates choose from in place of their results.
func (q *Query) candidatesOf(s *scope, calls []call, edits scan.Edits) string {
	aggregates := slices.DeleteFunc(slices.Clone(calls), call.isWindow)
	r := q.reachOf(s, aggregates)
	var columns, arguments []string
	for i, it := range s.items {
		if r.items[i] {
			columns = append(columns, fmt.Sprintf("count() AS _count_%d", i)) // so that positions keep their meaning
		} else {
			columns = append(columns, q.render(it.span, edits))
		}
	}
	for _, found := range aggregates {
		if q.tokens[found.arguments.from].Is("DISTINCT") {
			found.arguments.from++
		}
		arguments = append(arguments, q.render(found.arguments, edits))
	}
	if len(arguments) > 0 {
		columns = append(columns, "sum(cityHash64(toString(tuple("+strings.Join(arguments, ", ")+"))))")
	}

	middle := span{s.list.to, s.tailStart()}
	if !s.order.empty() {
		middle.to = s.order.from
	}
	kept := slices.Clone(edits)
	q.replace(&kept, s.qualify, "")
	if r.touches(s.having) {
		q.replace(&kept, s.having, "")
	}
	text := q.render(s.with, edits) + " SELECT " + strings.Join(columns, ", ") + " " + q.render(middle, kept)
	if !s.order.empty() && !s.limitedByKey() && s.qualify.empty() && !r.touches(s.having) &&
		s.cut.to == s.cut.from+2 && q.tokens[s.cut.from].Is("LIMIT") && !q.reachOf(s, calls).touchesOrder(s) {
		text += " " + q.source(s.order) + " " + q.source(s.cut) + " WITH TIES"
	}
	return text + " " + q.source(span{s.end, s.whole.to})
}

// endOf is the offset just after the token before index i.
func (q *Query) endOf(i int) int { return q.tokens[i-1].End() }

func (q *Query) replace(edits *scan.Edits, s span, text string) {
	if !s.empty() {
		edits.Replace(q.tokens[s.from].Start, q.endOf(s.to), text)
	}
}

// render returns the source of a span, with the edits that lie within it.
func (q *Query) render(s span, edits scan.Edits) string {
	if s.empty() {
		return ""
	}
	start, end := q.tokens[s.from].Start, q.endOf(s.to)
	var within scan.Edits
	for _, edit := range edits {
		// A sort key that is added after a part of the query does not belong to that part.
		addsOrder := edit.Start == end && s != q.body && strings.HasSuffix(edit.Text, string(Least)+" ")
		if start <= edit.Start && edit.End <= end && !addsOrder {
			within.Replace(edit.Start-start, edit.End-start, edit.Text)
		}
	}
	return within.Apply(q.text[start:end])
}
