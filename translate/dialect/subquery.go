package dialect

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// subquery is a query in an expression.
type subquery struct {
	*query
	correlated bool
}

func (c *compiler) subLink(node *pg.SubLink) expr {
	boundary := &frame{isSubLink: true}
	leave := c.enter(boundary)
	sub := subquery{c.settledQuery(node.Subselect), boundary.correlated}
	leave()
	if sub.correlated && c.frame.joining {
		panic(refuse("a correlated subquery in a join condition"))
	}
	switch node.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		return c.exists(sub)
	case pg.SubLinkType_EXPR_SUBLINK:
		return c.scalar(sub)
	case pg.SubLinkType_ARRAY_SUBLINK:
		return c.arrayOfRows(sub)
	}
	operator, all := "=", node.SubLinkType == pg.SubLinkType_ALL_SUBLINK
	if node.OperName != nil {
		operator = pgtree.LastName(node.OperName)
	}
	value := c.exprOrRow(node.Testexpr)
	if isMembership := operator == "=" && !all || operator == "<>" && all; isMembership && !sub.correlated {
		return negateIf(all, c.inSubquery(value, sub.query))
	} else if value.fields != nil {
		panic(refuse("comparing a row with this subquery"))
	}
	return c.quantified(operator, all, value, c.arrayOfRows(sub))
}

func (s subquery) only() expr {
	if len(s.columns) != 1 {
		panic(reject(sqlstate.SyntaxError, "subquery must return only one column"))
	}
	return s.columns[0].value
}

// unlimited drops the limit of a correlated subquery, which ClickHouse cannot run with one.
func (s subquery) unlimited(harmless bool) {
	if s.limit != "" && !harmless || s.distinctOn != nil {
		panic(refuse("LIMIT, OFFSET or DISTINCT ON in this correlated subquery"))
	}
	s.limit = ""
}

func (c *compiler) exists(sub subquery) expr {
	if sub.correlated {
		sub.unlimited(sub.keepsAny)
		if sub.order, sub.distinct = nil, false; sub.overNoRows != nil {
			return expr{sql: "true", typ: boolType}
		} else if !sub.groups {
			sub.columns = nil
		}
	}
	return expr{sql: "exists(" + sub.text() + ")", typ: boolType}
}

// aggregated is a subquery for one aggregate, made from the text of its only column.
func (c *compiler) aggregated(sub subquery, aggregate func(rows collection) string) string {
	if !sub.correlated {
		// Rows are collected in the order that they come in.
		table := c.newName("_t")
		value := sub.only().as(table+"."+sub.columns[0].alias, sub.only().typ)
		return "(SELECT " + aggregate(collection{value: value}) + " FROM (" + sub.text() + ") AS " + table + ")"
	}
	q := sub.query
	if q.groups || q.distinct || strings.Contains(sub.only().sql, " OVER (") || strings.Contains(sub.only().sql, "arrayJoin(") {
		q = c.sortedOutside(q)
	}
	return "(" + q.with + "SELECT " + aggregate(collection{value: q.columns[0].value, order: q.order}) + q.body + ")"
}

func (c *compiler) arrayOfRows(sub subquery) expr {
	value := sub.only()
	switch {
	case value.typ.array:
		panic(refuse("an array of more than one dimension"))
	case sub.overNoRows != nil:
		return c.arrayConstructor([]expr{c.scalar(sub)})
	case sub.correlated:
		sub.unlimited(false)
	}
	return expr{sql: c.aggregated(sub, collection.text), typ: arrayOf(value.typ.plain())}
}

func (c *compiler) scalar(sub subquery) expr {
	value := sub.only()
	if sub.correlated {
		sub.unlimited(sub.firstOnly || sub.keepsAny && sub.overNoRows != nil)
	}
	switch {
	case sub.overNoRows != nil:
		return c.correlatedAggregate(sub)
	case !sub.correlated && !value.typ.array:
		sub.columns[0].value = value.orNull()
		return expr{sql: "(" + sub.text() + ")", typ: value.typ, nullable: true}
	}
	// ClickHouse would take any of a correlated subquery's rows, and cannot make an array NULL.
	return expr{typ: value.typ, nullable: true, sql: c.aggregated(sub, func(rows collection) string {
		rows.value = rows.value.orNull()
		if sub.firstOnly {
			return rows.text() + "[1]"
		}
		return rows.text() + "[1 + throwIf(count() > 1, 'more than one row returned by a subquery used as an expression')]"
	})}
}

// correlatedAggregate mends the value for no rows, which in ClickHouse is always NULL.
func (c *compiler) correlatedAggregate(sub subquery) expr {
	value, empty := sub.only(), *sub.overNoRows
	sub.order, sub.columns[0].value = nil, value.orNull()
	result := expr{sql: "(" + sub.text() + ")", typ: value.typ, nullable: true}
	switch {
	case empty.isNullLiteral():
		return result
	case !value.nullable:
		return c.coalesce([]expr{result, empty})
	}
	both := c.unify("subquery", []expr{result, empty})
	return result.as(call("if", "exists("+sub.with+"SELECT 1"+sub.body+")", both[0].sql, both[1].sql), both[0].typ)
}

// inSubquery compiles value IN (query). ClickHouse's IN is false where PostgreSQL's is unknown.
func (c *compiler) inSubquery(value expr, q *query) expr {
	values := value.fields
	if values == nil {
		values = []expr{value}
	}
	if len(values) != len(q.columns) {
		panic(reject(sqlstate.SyntaxError, "subquery has %d columns, not %d", len(q.columns), len(values)))
	}
	keys := make([]expr, len(values))
	q = c.converted(q, func(i int, member expr) expr {
		pair := []expr{values[i], member}
		if pair[0], pair[1] = c.comparable("=", pair[0], pair[1]); !pair[0].typ.hashable() || !pair[1].typ.hashable() {
			pair = c.unify("IN", pair)
		}
		keys[i] = pair[0]
		return pair[1]
	})
	members := mapped(q.columns, func(o output) expr { return o.value.as(o.alias, o.value.typ) })
	key, set := "("+strings.Join(mapped(keys, sqlOf), ", ")+")", q.text()
	in := expr{sql: "(" + key + " IN (" + set + "))", typ: boolType}
	if !anyNullable(keys) && !anyNullable(members) {
		return in
	}
	if len(keys) == 1 {
		unknown := "(SELECT count() > 0 FROM (" + set + ")) AND " + keys[0].isNull()
		if members[0].nullable {
			unknown += " OR (SELECT max(" + members[0].isNull() + ") FROM (" + set + "))"
		}
		return expr{sql: call("multiIf", in.sql, "1", unknown, "NULL", "0"), filter: in.sql, typ: boolType, nullable: true}
	}
	// A row that is not found is unknown if it differs from a member only by NULLs.
	var tests, whole []string
	for i, key := range keys {
		tests = append(tests, "ifNull("+key.sql+" = _member."+itoa(i+1)+", 1)")
		whole = append(whole, "NOT "+key.isNull())
	}
	found := "(" + strings.Join(append(whole, in.sql), " AND ") + ")"
	rows := "(SELECT groupUniqArray(" + call("tuple", mapped(members, sqlOf)...) + ") FROM (" + set + "))"
	unknown := call("arrayExists", "_member -> "+strings.Join(tests, " AND "), rows)
	return expr{sql: call("multiIf", found, "1", unknown, "NULL", "0"), filter: found, typ: boolType, nullable: true}
}
