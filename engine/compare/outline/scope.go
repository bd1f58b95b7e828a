package outline

import (
	"slices"
	"strconv"

	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// scope is one SELECT. The span of a clause includes its keywords, and is empty if it is absent.
type scope struct {
	whole, with span
	// selectAt is the index of SELECT, and list the select list.
	selectAt int
	list     span
	items    []item

	distinctOn, topN                                  span
	from, group, having, qualify, order, limitBy, cut span
	// cut is LIMIT, OFFSET and FETCH. end is where they would go.
	end  int
	keys []span
	// feeder is the subquery with an ORDER BY that this one reads.
	feeder *scope
}

// item is an entry of a select list.
type item struct {
	span
	expression span
	alias      sqllex.Token
	// expands says that it stands for any number of columns.
	expands bool
}

func (s *scope) limited() bool { return !s.cut.empty() || !s.topN.empty() }

// limitedByKey finds the clauses that keep a few rows for each key.
func (s *scope) limitedByKey() bool { return !s.limitBy.empty() || !s.distinctOn.empty() }

// columnOfItem returns Hidden if there is a * on both sides of the item.
func (s *scope) columnOfItem(i, columns int) int {
	expands := func(it item) bool { return it.expands }
	at := Hidden
	switch {
	case !slices.ContainsFunc(s.items[:i+1], expands):
		at = i
	case !slices.ContainsFunc(s.items[i:], expands):
		at = columns - len(s.items) + i
	}
	if at < 0 || at >= columns {
		return Hidden
	}
	return at
}

func (q *Query) readScope(selectAt int, within span) *scope {
	if open := q.parent[selectAt]; open >= 0 && q.partner[open] > selectAt {
		within = span{open + 1, min(q.partner[open], within.to)}
	}
	s := &scope{selectAt: selectAt, whole: span{selectAt, within.to}}
	if q.tokens[within.from].Is("WITH") && q.find(within, "SELECT") == selectAt {
		s.whole.from, s.with = within.from, span{within.from, selectAt}
	}
	s.list.from = min(q.readQuantifier(s, selectAt+1), within.to)
	open, i := &s.list, s.list.from
	for ; i < within.to && !q.endsScope(i); i = q.after(i) {
		if clause := q.clauseAt(s, i, open); clause != nil {
			open.to = i
			open, *clause = clause, span{from: i}
		}
		if open == &s.cut && q.tokens[i].Is("BY") {
			s.limitBy, s.cut, open = s.cut, span{}, &s.limitBy
		}
	}
	s.end = min(i, within.to)
	open.to = s.end
	s.whole.to = q.find(span{s.end, within.to}, "UNION", "EXCEPT", "INTERSECT")
	for _, entry := range q.split(s.list) {
		s.items = append(s.items, q.readItem(entry))
	}
	for _, key := range q.split(span{s.order.from + 2, s.order.to}) {
		key.to = q.find(span{key.from + 1, key.to},
			"ASC", "DESC", "ASCENDING", "DESCENDING", "NULLS", "COLLATE", "WITH", "INTERPOLATE")
		s.keys = append(s.keys, key)
	}
	return s
}

// readQuantifier returns where the select list starts.
func (q *Query) readQuantifier(s *scope, i int) int {
	at := q.tokens.At
	switch {
	case at(i).Is("DISTINCT") && at(i+1).Is("ON") && at(i+2).Is("("):
		s.distinctOn = span{i, q.after(i + 2)}
		i = s.distinctOn.to
	case at(i).IsAny("DISTINCT", "ALL"):
		i++
	}
	if at(i).Is("TOP") && at(i+1).Kind == sqllex.Number {
		s.topN = span{i, i + 2}
		i += 2
	}
	return i
}

// followsValue tells a keyword from a column of that name.
func (q *Query) followsValue(i int) bool {
	before := q.tokens.At(i - 1)
	return scan.EndsOperand(before) || before.IsAny("*", "ALL")
}

func (q *Query) endsScope(i int) bool {
	token, next := q.tokens[i], q.tokens.At(i+1)
	if token.Is("EXCEPT") { // which may also leave columns out of a *
		return next.IsAny("SELECT", "WITH", "ALL", "DISTINCT") ||
			next.Is("(") && q.tokens.At(i+2).IsAny("SELECT", "WITH")
	}
	return token.IsAny("UNION", "INTERSECT", "INTO", "SETTINGS") && q.followsValue(i) && scan.StartsClause(q.tokens, i)
}

// clauseAt returns the field for the clause that starts at i, or nil.
func (q *Query) clauseAt(s *scope, i int, open *span) *span {
	token := q.tokens[i]
	switch {
	case token.Is("FROM") && open == &s.list && !q.tokens[i-1].IsAny("DISTINCT", "."):
		return &s.from
	case token.Kind != sqllex.Word || !q.followsValue(i) || token.Is("WITH") || !scan.StartsClause(q.tokens, i):
		return nil
	case token.Is("GROUP"):
		return &s.group
	case token.Is("HAVING"):
		return &s.having
	case token.Is("QUALIFY"):
		return &s.qualify
	case token.Is("ORDER"):
		return &s.order
	case token.IsAny("PREWHERE", "WHERE", "WINDOW"):
		return new(span)
	case token.IsAny("LIMIT", "OFFSET", "FETCH") && open != &s.cut:
		return &s.cut
	}
	return nil
}

func (q *Query) readItem(entry span) item {
	it := item{span: entry, expression: entry}
	last, before := q.tokens[entry.to-1], q.tokens.At(entry.to-2)
	switch {
	case !last.IsName() || entry.to-entry.from < 2:
	case before.Is("AS"):
		it.alias, it.expression.to = last, entry.to-2
	case scan.EndsOperand(before) && !last.IsAny("END", "NULL") && !before.IsAny("OVER", "EXCEPT", "APPLY") &&
		!q.tokens.At(entry.to-3).Is("INTERVAL"):
		it.alias, it.expression.to = last, entry.to-1
	}
	star := q.find(entry, "*")
	it.expands = q.tokens[entry.from].IsAny("COLUMNS", "untuple") && q.tokens.At(entry.from+1).Is("(") ||
		star == entry.from || star < entry.to && q.tokens[star-1].Is(".")
	return it
}

// orderedSource returns the subquery or common table expression after FROM, if its rows come
// in an order. ClickHouse passes that order on, and queries rely on it.
func (q *Query) orderedSource(s *scope) *scope {
	first := s.from.from + 1
	if !s.from.holds(first) {
		return nil
	}
	for _, inner := range q.scopes {
		open := inner.whole.from - 1
		if inner == s || inner.order.empty() || !q.tokens.At(open).Is("(") || q.partner[open] != inner.whole.to {
			continue
		}
		named := q.tokens.At(open-1).Is("AS") && q.tokens[first].IsName() &&
			q.tokens.At(open-2).Value() == q.tokens[first].Value()
		if open == first || named {
			return inner
		}
	}
	return nil
}

// offset is the number of rows that a scope skips.
func (q *Query) offset(s *scope) int {
	rows := span{q.find(s.cut, "OFFSET"), s.cut.to}
	if comma := q.find(s.cut, ","); comma < s.cut.to {
		rows = span{s.cut.from, comma}
	}
	// A logged parameter is a cast of its value.
	for _, token := range q.tokens[rows.from:rows.to] {
		if n, err := strconv.Atoi(token.Value()); err == nil {
			return n
		}
	}
	return 0
}
