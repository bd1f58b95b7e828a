package dialect

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

var rankingTypes = map[string]sqlType{
	"row_number": int8Type, "rank": int8Type, "dense_rank": int8Type,
	"percent_rank": float8Type, "cume_dist": float8Type,
}

func (c *compiler) windowFunction(name string, node *pg.FuncCall) expr {
	args := c.exprs(node.Args)
	switch typ, ranks := rankingTypes[name]; {
	case name == "percent_rank" && len(args) == 0:
		rows := c.over(node.Over, false)
		others := "greatest(toInt64(count()" + rows.overAll + ") - 1, 1)"
		return expr{sql: "((rank()" + rows.over + " - 1) / " + others + ")", typ: typ}
	case name == "cume_dist" && len(args) == 0:
		rows := c.over(node.Over, false)
		return expr{sql: "(count()" + rows.over + " / count()" + rows.overAll + ")", typ: typ}
	case ranks && len(args) == 0:
		return c.stored(expr{sql: name + "()" + c.over(node.Over, false).over}, typ)
	case name == "ntile" && len(args) == 1 && args[0].isNullLiteral():
		return null(int4Type)
	case name == "ntile" && len(args) == 1:
		c.frame.source.fetchRows() // from a shard, the number would not come back as a constant
		buckets := "toUInt64(assumeNotNull(" + c.coerce(args[0], int4Type).sql + "))"
		return c.stored(expr{sql: call(name, buckets) + c.over(node.Over, false).overAll}, int4Type)
	case (name == "lag" || name == "lead") && len(args) >= 1 && len(args) <= 3:
		return c.neighbour(name, args, node.Over)
	case (name == "first_value" || name == "last_value") && len(args) == 1, name == "nth_value" && len(args) == 2:
		return c.valueInFrame(name, args, node.Over)
	}
	panic(c.noForm(name, args))
}

func (c *compiler) windowOffset(e expr) string {
	e = c.assigned(e, int8Type)
	if e.literal != nil && !e.nullable {
		return e.sql
	}
	return "toInt64(assumeNotNull(" + e.sql + "))"
}

// neighbour compiles lag and lead, whose default in ClickHouse is that of the value's type.
func (c *compiler) neighbour(name string, args []expr, window *pg.WindowDef) expr {
	offset, values := "1", []expr{args[0], nullLiteral()}
	if len(args) > 1 {
		offset = c.windowOffset(args[1])
	}
	c.differ(noRows, len(args) < 3 && !args[0].nullable)
	if len(args) > 2 {
		values[1] = args[2]
	}
	if len(args) > 1 && c.assigned(args[1], int8Type).isNegative() {
		name, offset = map[string]string{"lag": "lead", "lead": "lag"}[name], call("abs", offset)
	}
	values = mapped(c.unify(name, values), expr.orNull)
	return values[0].as("("+call(name+"InFrame", values[0].sql, offset, values[1].sql)+
		c.over(window, false).overAll+")",
		values[0].typ)
}

// resolveWindow fills in what a window takes from the one that it names.
func (c *compiler) resolveWindow(window *pg.WindowDef, name string, among []*pg.Node) *pg.WindowDef {
	if name == "" {
		return window
	}
	for i, node := range among {
		if named := node.GetWindowDef(); named.Name == name {
			if slices.ContainsFunc(among[i+1:], func(later *pg.Node) bool {
				return later.GetWindowDef().Name == name
			}) {
				panic(invalid(sqlstate.WindowingError, "window %q is already defined", name))
			}
			base := c.resolveWindow(named, named.Refname, among[:i])
			if window.Refname == "" {
				return base
			}
			derived := proto.CloneOf(window)
			derived.PartitionClause = base.PartitionClause
			if derived.OrderClause == nil {
				derived.OrderClause = base.OrderClause
			}
			return derived
		}
	}
	panic(invalid(sqlstate.UndefinedObject, "window %q does not exist", name))
}

// over compiles an OVER clause, with its frame if the function heeds one.
func (c *compiler) over(node *pg.WindowDef, framed bool) (rows windowRows) {
	c.frame.windowed = true
	window := c.resolveWindow(node, node.Name+node.Refname, c.frame.windows)
	partition := mapped(window.PartitionClause, func(key *pg.Node) string {
		value := c.value(key)
		return pick(value.fixed, asKey(value).sql, strings.Join(value.groupingKeys(), ", "))
	})
	order := c.sortList(window.OrderClause)
	var bounds string
	if framed && window.FrameOptions&frameGiven != 0 {
		rows, bounds = c.frameOf(window, order)
	}
	if order == nil && !framed {
		// ntile needs an order, even one in which all rows are peers.
		order = []sortItem{{key: expr{sql: "materialize(1)"}}}
	}
	sorted := clause("PARTITION BY", strings.Join(partition, ", ")) + clause("ORDER BY", orderText(order))
	rows.over = " OVER (" + strings.TrimSpace(sorted+bounds) + ")"
	rows.overAll = " OVER (" + strings.TrimSpace(sorted) + " ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)"
	if rows.tests != nil {
		c.frame.source.fetchRows() // each shard would number its own
	}
	rows.overNull = " OVER (" + strings.TrimSpace(sorted+rows.overNull) + ")"
	return rows
}

// valueInFrame compiles first_value, last_value and nth_value.
func (c *compiler) valueInFrame(name string, args []expr, window *pg.WindowDef) expr {
	value, rows := c.settled(args[0]).orNull(), c.over(window, true)
	position := pick(name == "last_value", "-1", "1")
	if name == "nth_value" {
		position = c.windowOffset(args[1])
	}
	switch {
	case len(args) == 2 && args[1].isNullLiteral():
		return null(value.typ)
	case rows.tests != nil:
		return value.as(call("arrayElement", rows.values(value.sql), position), value.typ)
	case name == "nth_value":
		return value.as("("+rows.framed(call(name, value.sql, position))+")", value.typ)
	}
	c.differ(keptNull, args[0].nullable)
	return value.as("("+rows.framed(call(name, value.sql)+" RESPECT NULLS")+")", value.typ)
}
