package dialect

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// A slip is something that PostgreSQL does not allow, but that has one sensible meaning.
// Under Auto it is translated, and the statement stays PostgreSQL's.

var slipFunctions = wordSet("ifnull any_value")

func (c *compiler) forgives() bool { return c.Session.Dialect == Auto }

// slipCall compiles a call that is a slip. Found is false for any other.
func (c *compiler) slipCall(name string, args []expr) (_ expr, found bool) {
	switch {
	case !c.forgives() || slices.ContainsFunc(args, func(e expr) bool { return e.fields != nil || e.typ.opaque }):
	case name == "ifnull" && len(args) == 2:
		return c.coalesce(args), true
	case name == "length" && len(args) == 1 && args[0].typ.array:
		return c.invoke("cardinality", args...), true
	case (name == "round" || name == "trunc") && len(args) == 2 && args[0].typ.isFloat():
		return c.roundedFloat(name, args[0], c.coerce(args[1], int4Type)), true
	}
	return expr{}, false
}

// roundedFloat rounds as a cast to numeric and back would, which is how PostgreSQL's users write it.
func (c *compiler) roundedFloat(name string, value, places expr) expr {
	// A float from 1e15 up has no fraction, and may be too large for a numeric.
	const isSmall = "ifNull(abs($1) < 1e15, 0)"
	small := value.as(c.fill("if("+isSmall+", $1, 0 * sign($1))", value.sql), value.typ)
	rounded := c.cast(c.invoke(name, c.cast(small, numericType), places), float8Type)
	return c.apply("if("+isSmall+", $2, "+name+"(toFloat64($1), assumeNotNull($3)))",
		float8Type, value, rounded, places)
}

// isFlag reports whether e is a UInt8 column, which is how ClickHouse's own tables hold a boolean.
func (c *compiler) isFlag(e expr) bool {
	return c.forgives() && e.native != nil && e.native.Base().Kind == chtype.UInt && e.native.Base().Size == 1
}

// storesSlip reports whether a constant is one that ClickHouse's users store in a column of another type.
func (c *compiler) storesSlip(target targetColumn, constant *pg.A_Const) bool {
	isWhole := constant.GetIval() != nil || constant.GetFval() != nil
	return c.forgives() && (isWhole && target.typ.is(pgtypes.Bool, pgtypes.TimestampTZ) ||
		constant.GetBoolval() != nil && c.isFlag(expr{native: target.native}))
}

// aliased compiles the result column that a name stands for where PostgreSQL sees only the tables' columns.
func (c *compiler) aliased(name identifier) *column {
	f := c.frame
	found := matches(name, f.targets, func(target *pg.Node) string { return target.GetResTarget().Name })
	if !c.forgives() || len(found) != 1 || f.readingFrom || slices.Contains(f.expanding, found[0]) {
		return nil
	}
	f.expanding = append(f.expanding, found[0])
	before := c.seen
	value := c.value(found[0].GetResTarget().Val)
	f.expanding = f.expanding[:len(f.expanding)-1]
	if c.seen.volatile > before.volatile {
		panic(reject(sqlstate.UndefinedColumn, "column %q does not exist", name.folded))
	}
	return &column{name: name.folded, value: value, computed: true}
}
