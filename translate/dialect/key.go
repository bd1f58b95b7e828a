package dialect

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// ClickHouse cannot search a key through most conversions, nor for a Decimal of
// another type. Such a condition is given bounds on the bare column, which
// follow from it and so change no answer.

// origin is a date or a timestamp that a value was made from, and how many days apart they can be.
type origin struct {
	value expr
	days  int
}

// zoneDays covers any change of time zone, and the loss of a time of day.
const zoneDays = 2

// near notes that e is within some days of from.
func (e expr) near(from expr, days int) expr {
	e.origin = &origin{from.bare(), days}
	if from.origin != nil {
		e.origin = &origin{from.origin.value, from.origin.days + days}
	}
	return e
}

var mirrored = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// withBounds adds bounds to the filter of a comparison of a value with a constant.
func (c *compiler) withBounds(comparison expr, operator string, value, constant expr) expr {
	var low, high string
	switch typ := value.typ; {
	case mirrored[operator] == "":
	case operator == "=" && constant.fixed && storedIn(value) != "":
		comparison.filter = storedIn(value, constant.sql)
	case value.origin != nil:
		// A second more, so that the bounds are never merged into an equality.
		seconds := "(" + itoa(value.origin.days) + " * 86400 + 1)"
		moved := func(function string) string {
			return c.forPushing(expr{sql: call(function, inUTC(constant.sql), seconds), typ: timestampTZType}).sql
		}
		value.sql, low, high = value.origin.value.sql, moved("subtractSeconds"), moved("addSeconds")
	case typ.is(pgtypes.Numeric) && typ.scale+constant.typ.scale > 0 && value.isColumn &&
		typ.digits+typ.scale <= narrowDigits && constant.typ.scale <= narrowDigits:
		low, high = c.numericBound("floor", constant, typ), c.numericBound("ceil", constant, typ)
	}
	if low == "" {
		return comparison
	}
	bounds := strings.TrimPrefix(when(operator[0] != '<', " AND "+value.sql+" >= "+low)+
		when(operator[0] != '>', " AND "+value.sql+" <= "+high), " AND ")
	if value.origin == nil {
		// Or else ClickHouse would drop them, as following from the comparison.
		bounds = call("indexHint", bounds)
	}
	comparison.filter = "(" + comparison.sql + " AND " + bounds + ")"
	return comparison
}

// numericBound rounds a constant to a value that a column can hold. As a
// string, a Decimal takes on the type of what it is compared with.
func (c *compiler) numericBound(rounding string, constant expr, column sqlType) string {
	scale := itoa(max(constant.typ.scale, column.scale))
	largest := call("toDecimal256", "'0"+strings.Repeat("9", column.digits)+
		when(column.scale > 0, "."+strings.Repeat("9", column.scale))+"'", scale)
	bound := c.fill("least(greatest($1, negate($2)), $2)",
		call(rounding, call("toDecimal256", constant.sql, scale), itoa(column.scale)), largest)
	if column.scale == 0 {
		return call("toInt128", bound)
	}
	return call("toString", bound)
}

// wholeMembers is a filter for a whole number being in a constant array of numerics.
func wholeMembers(value, array expr) string {
	return "has(arrayMap(_number -> toInt256(_number), arrayFilter(_number -> ifNull(_number = floor(_number), 0), " +
		array.unboxed() + ")), " + value.sql + ")"
}

// storedIn is a filter for a column such as an Enum being one of some constants,
// or "" if it needs none. With = an Enum's key would fail for a text that is not its own.
func storedIn(value expr, constants ...string) string {
	if value.stored == "" || !value.typ.isText() && !value.typ.is(pgtypes.Inet) {
		return ""
	}
	if value.typ.is(pgtypes.Inet) {
		// An address of the other family matches nothing.
		constants = mapped(constants, func(sql string) string {
			return call("accurateCastOrNull", sql, call("toTypeName", call("assumeNotNull", value.stored)))
		})
	}
	if value.nullable && value.native != nil && value.native.Base().Kind == chtype.Enum {
		// Unlike a plain Enum, a Nullable one fails for a text that is not among its labels.
		labels := labelList(value)
		constants = mapped(constants, func(sql string) string {
			return "if(has([" + labels + "], " + sql + "), " + sql + ", NULL)"
		})
	}
	if value.maxBytes > 0 {
		// A text that the column cannot hold would be an error.
		constants = mapped(constants, func(sql string) string {
			return call("if", call("length", sql)+" > "+itoa(value.maxBytes), "NULL", sql)
		})
	}
	return inText(value.stored, constants)
}

func labelList(enum expr) string {
	return sqllex.QuoteStrings(mapped(enum.native.Base().Labels, func(label chtype.Label) string { return label.Text }))
}
