package dialect

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// The bits of a window's frame options. Those of its end are those of its start, shifted by one.
const (
	frameGiven              = 0x1
	frameRange              = 0x2
	frameGroups             = 0x8
	frameUnboundedPreceding = 0x20
	frameUnboundedFollowing = 0x80
	frameCurrentRow         = 0x200
	frameOffsetPreceding    = 0x800
	frameExclusions         = 0x38000
)

var rankingTypes = map[string]sqlType{
	"row_number": int8Type, "rank": int8Type, "dense_rank": int8Type,
	"percent_rank": float8Type, "cume_dist": float8Type,
}

func (c *compiler) windowFunction(name string, node *pg.FuncCall) expr {
	args := c.exprs(node.Args)
	switch typ, ranks := rankingTypes[name]; {
	case ranks && len(args) == 0:
		return c.stored(expr{sql: name + "()" + c.over(node.Over, false)}, typ)
	case name == "ntile" && len(args) == 1:
		buckets := "toUInt64(assumeNotNull(" + c.coerce(args[0], int4Type).sql + "))"
		return c.stored(expr{sql: call(name, buckets) + c.over(node.Over, false)}, int4Type)
	case (name == "lag" || name == "lead") && len(args) >= 1 && len(args) <= 3:
		return c.neighbour(name, args, node.Over)
	case (name == "first_value" || name == "last_value") && len(args) == 1:
		c.differ(keptNull, args[0].nullable)
		value := c.settled(args[0]).orNull()
		return value.as("("+call(name, value.sql)+" RESPECT NULLS"+c.over(node.Over, true)+")", value.typ)
	case name == "nth_value" && len(args) == 2:
		value := c.settled(args[0]).orNull()
		return value.as("("+call(name, value.sql, c.windowOffset(args[1]))+c.over(node.Over, true)+")", value.typ)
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
	return values[0].as("("+call(name, values[0].sql, offset, values[1].sql)+c.over(window, false)+")", values[0].typ)
}

// resolveWindow fills in what a window takes from the one that it names.
func (c *compiler) resolveWindow(window *pg.WindowDef, name string, among []*pg.Node) *pg.WindowDef {
	if name == "" {
		return window
	}
	for i, node := range among {
		if named := node.GetWindowDef(); named.Name == name {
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
func (c *compiler) over(node *pg.WindowDef, framed bool) string {
	c.frame.windowed = true
	window := c.resolveWindow(node, node.Name+node.Refname, c.frame.windows)
	partition := mapped(window.PartitionClause, func(key *pg.Node) string { return asKey(c.value(key)).sql })
	order := c.sortList(window.OrderClause)
	var bounds string
	switch options := window.FrameOptions; {
	case !framed || options&frameGiven == 0:
	case options&(frameGroups|frameExclusions) != 0:
		panic(refuse("a window frame with GROUPS or EXCLUDE"))
	default:
		unit, offset := "ROWS", c.windowOffset
		if options&frameRange != 0 {
			unit, offset = "RANGE", func(e expr) string { return c.rangeOffset(e, order) }
		}
		bound := func(options int32, node *pg.Node) string {
			switch {
			case options&frameUnboundedPreceding != 0:
				return "UNBOUNDED PRECEDING"
			case options&frameUnboundedFollowing != 0:
				return "UNBOUNDED FOLLOWING"
			case options&frameCurrentRow != 0:
				return "CURRENT ROW"
			case options&frameOffsetPreceding != 0:
				return offset(c.expr(node)) + " PRECEDING"
			}
			return offset(c.expr(node)) + " FOLLOWING"
		}
		bounds = " " + unit + " BETWEEN " + bound(options, window.StartOffset) +
			" AND " + bound(options>>1, window.EndOffset)
	}
	if order == nil && !framed {
		// ntile needs an order, even one in which all rows are peers.
		order = []sortItem{{key: expr{sql: "materialize(1)"}}}
	}
	return " OVER (" + strings.TrimSpace(clause("PARTITION BY", strings.Join(partition, ", "))+
		clause("ORDER BY", orderText(order))+bounds) + ")"
}

// rangeOffset compiles the distance in a RANGE frame, and makes the key a number to measure it on.
func (c *compiler) rangeOffset(distance expr, order []sortItem) string {
	if len(order) == 1 {
		switch key := &order[0].key; {
		case key.typ.isInteger() && (distance.typ.isInteger() || distance.typ.isUnknown()):
			key.sql = call("toInt64", key.sql)
			return c.windowOffset(distance)
		case key.typ.is(pgtypes.Date):
			if parts := c.partsOf(c.coerce(distance, intervalType)); parts.months == "0" && parts.micros == "0" {
				key.sql = call("toInt64", key.sql)
				return parts.days
			}
		}
	}
	panic(refuse("a RANGE frame with a distance that is not a whole number, or days between dates,"))
}
