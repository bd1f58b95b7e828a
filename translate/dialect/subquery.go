package dialect

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

func (c *compiler) subLink(node *pg.SubLink) expr {
	global := c.global()
	q := c.subquery(node.Subselect, node.SubLinkType == pg.SubLinkType_EXISTS_SUBLINK)
	switch node.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		return c.exists(q, global)
	case pg.SubLinkType_EXPR_SUBLINK:
		c.seen.failing++
		return c.scalar(q)
	case pg.SubLinkType_ARRAY_SUBLINK:
		return c.arrayOfRows(q)
	}
	operator, all := "=", node.SubLinkType == pg.SubLinkType_ALL_SUBLINK
	if node.OperName != nil {
		operator = pgtree.LastName(node.OperName)
	}
	value := c.exprOrRow(node.Testexpr)
	if isMembership(operator, all) && q.correlation == nil {
		c.differ(unknownMember, (all || c.frame.negated) && q.columns != nil &&
			q.columns[0].value.nullable)
		return negateIf(all, c.inSubquery(value, global, q))
	} else if value.fields != nil {
		panic(refuse("comparing a row with this subquery"))
	}
	return c.quantified(operator, all, value, c.arrayOfRows(q))
}

func (q *query) only() expr {
	if len(q.columns) != 1 {
		panic(reject(sqlstate.SyntaxError, "subquery must return only one column"))
	}
	return q.columns[0].value
}

func (c *compiler) exists(q *query, global string) expr {
	switch {
	case q.correlation == nil:
		// ClickHouse's own EXISTS may become an IN, which each shard would compute.
		return expr{sql: "isNotNull((SELECT 1 FROM (" + q.text() + ") LIMIT 1))", typ: boolType}
	case q.overNoRows != nil:
		return expr{sql: "true", typ: boolType}
	case q.correlation.links != nil && !q.groups && q.count+q.offset == "" && q.distinctOn == nil:
		return c.existsByLinks(q, global)
	case !q.distinct:
		q.columns = nil
	}
	return expr{sql: call("notEmpty", c.joinBack(q, func(correlatedRows) string { return "[1]" })[0]), typ: boolType}
}

// collect is the array of a subquery's only column, in which each value can be NULL.
func (c *compiler) collect(q *query) string {
	if q.correlation != nil {
		return c.joinBack(q, func(rows correlatedRows) string {
			return collection{value: rows.values[0].orNull(), order: rows.order}.text()
		})[0]
	}
	// Rows are collected in the order that they come in.
	table := c.newName("_t")
	value := q.only().as(table+"."+q.columns[0].alias, q.only().typ)
	return "(SELECT " + collection{value: value.orNull()}.text() + " FROM (" + q.text() + ") AS " + table + ")"
}

func (c *compiler) arrayOfRows(q *query) expr {
	switch {
	case q.only().typ.array:
		panic(refuse("an array of more than one dimension"))
	case q.overNoRows != nil:
		return c.arrayConstructor([]expr{c.scalar(q)})
	}
	return expr{sql: c.collect(q), typ: arrayOf(q.only().typ.plain())}
}

func (c *compiler) scalar(q *query) expr {
	value := q.only()
	// ClickHouse cannot make an array NULL for want of a row.
	if q.correlation == nil && !value.typ.array {
		q.columns[0].value = value.orNull()
		return expr{sql: "(" + q.text() + ")", typ: value.typ, nullable: true}
	}
	if q.overNoRows != nil {
		return c.joinGroup(q)
	}
	rows := c.collect(q)
	first := expr{sql: call("arrayElement", rows, "1"), typ: value.typ, nullable: true}
	tooMany := failIf("length($1) > 1", sqlstate.CardinalityViolation,
		"more than one row returned by a subquery used as an expression")
	return first.as(c.fill("arrayElement($1, 1 + "+tooMany+")", rows), value.typ)
}

// inSubquery compiles value IN (query). ClickHouse's IN is false where PostgreSQL's is unknown.
func (c *compiler) inSubquery(value expr, global string, q *query) expr {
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
		pair[0], pair[1] = c.comparable("=", pair[0], pair[1])
		if !pair[0].typ.hashable() || !pair[1].typ.hashable() {
			pair = c.unify("IN", pair)
		}
		keys[i] = pair[0]
		return pair[1]
	})
	members := mapped(q.columns, func(o output) expr { return o.value.as(o.alias, o.value.typ) })
	key, set := "("+strings.Join(mapped(keys, sqlOf), ", ")+")", q.text()
	in := expr{sql: "(" + key + " " + global + "IN (" + set + "))", typ: boolType}
	if !anyNullable(keys) && !anyNullable(members) {
		return in
	}
	if len(keys) == 1 {
		unknown := "(SELECT count() > 0 FROM (" + set + ")) AND " + keys[0].isNull()
		if members[0].nullable {
			unknown += " OR (SELECT max(" + members[0].isNull() + ") FROM (" + set + "))"
		}
		return expr{
			sql: call("multiIf", in.sql, "1", unknown, "NULL", "0"), filter: in.sql, typ: boolType, nullable: true,
		}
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
