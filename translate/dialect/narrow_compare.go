package dialect

import (
	"math"
	"slices"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// ClickHouse compares in the wider of two types, and converts each row to it. Here the constant
// is brought to the value's type instead.

// narrowComparison compares a value with a constant. Done is false if there is no such way.
func (c *compiler) narrowComparison(operator string, value, constant expr) (_ expr, done bool) {
	short, isShort := shortTypeOf(value)
	switch {
	case constant.isNullLiteral():
	case isShort:
		return c.shortComparison(operator, value, constant, short)
	case value.isEnum() && (operator == "=" || operator == "<>"):
		labels := value.native.Base().Labels
		isLabel := func(e expr) bool {
			return e.literal != nil &&
				slices.ContainsFunc(labels, func(label chtype.Label) bool { return label.Text == e.literal.text })
		}
		return value.as("("+value.stored+" "+operator+" "+constant.sql+")", boolType), c.decideBy(constant, isLabel)
	case value.typ.is(pgtypes.Numeric) && value.typ.scale+constant.typ.scale > 0:
		return c.comparedInUnits(operator, value, constant)
	}
	return expr{}, false
}

// outside returns counts that are below and above all of the units' values.
func (u units) outside() (low, high int64) {
	margin := 1 + u.largest()*1e-9
	return int64(u.low - margin), int64(u.high + margin)
}

func (c *compiler) comparedInUnits(operator string, value, constant expr) (_ expr, done bool) {
	count, hasUnits := value.inUnits()
	s := value.known()
	if !hasUnits || !count.fits() || s.units == nil && s.held == nil ||
		constant.typ.digits+max(constant.typ.scale, count.scale) > maxDigits {
		return expr{}, false
	}
	left, template := count.sql, "$1"
	if s.units == nil {
		// A key is searched only for a Decimal of its own type.
		left, template = value.sql, "reinterpret(toInt"+itoa(8*s.held.Size)+"($1), '"+s.held.Name+"')"
	}
	compare := func(operator, rounding string) expr {
		bound := c.fill(template, c.constantCount(rounding, constant, count))
		return expr{
			sql: "(" + left + " " + operator + " " + bound + ")",
			typ: boolType, nullable: value.nullable || constant.nullable,
		}
	}
	switch operator {
	case ">=", "<":
		return compare(operator, "ceil"), true
	case ">", "<=":
		return compare(operator, "floor"), true
	}
	return negateIf(operator == "<>", connect("AND", compare(">=", "ceil"), compare("<=", "floor"))), true
}

// constantCount is countBeside for any constant.
func (c *compiler) constantCount(rounding string, constant expr, count units) string {
	if constant.literal != nil {
		return wholeUnits(countBeside(rounding, constant, count)).sql
	}
	scale, perOne := max(constant.typ.scale, count.scale), wholeUnits(power(count.scale)).sql
	bound := func(number int64) string {
		return call("toDecimal256", wholeUnits(number).sql, itoa(scale)) + " / " + perOne
	}
	low, high := count.outside()
	within := "least(greatest(_bound, " + bound(low) + "), " + bound(high) + ")"
	rounded := "toInt64(" + call(rounding, within, itoa(count.scale)) + " * " + perOne + ")"
	return naming("if(isNull(_bound), NULL, "+rounded+")", []string{"_bound"}, []string{
		decimal(constant, "256", scale),
	})
}

// shortType is Date or DateTime: the microseconds in its unit, its greatest count, and that of a value.
type shortType struct {
	micros, most int64
	count        string
}

func shortTypeOf(column expr) (_ shortType, has bool) {
	switch s := column.known(); {
	case s.held == nil || s.room == 0:
		return shortType{}, false
	case s.held.Kind == chtype.Date:
		return shortType{pgtypes.MicrosPerDay, math.MaxUint16, "toUInt16"}, true
	}
	return shortType{pgtypes.MicrosPerSecond, math.MaxUint32, "toUInt32"}, true
}

func (c *compiler) shortComparison(operator string, column, constant expr, short shortType) (_ expr, done bool) {
	zone, isDate := c.Session.Zone, column.typ.is(pgtypes.Date)
	isHeld := func(e expr) bool {
		if !isInner(e, zone) {
			return false
		}
		micros := must(momentMicros(e.literal.text, e.typ.oid, zone))
		return micros >= 0 && micros%short.micros == 0 && micros/short.micros <= short.most
	}
	if c.decideBy(constant, isHeld) {
		return c.apply("($1 "+operator+" "+pick(isDate, "toDate($2)", "toDateTime($2, 'UTC')")+")",
			boolType, column, constant), true
	}
	if operator == "=" || operator == "<>" || !c.frame.filtering {
		return expr{}, false
	}
	// Before 1970, where intDiv rounds up, any count that is as far below the column's will do.
	count := "(intDiv(" + epochMicros("$2") + " + 1000000, 1000000) - 1)"
	switch {
	case isDate:
		count = "toInt32($2)"
	case operator == ">=" || operator == "<":
		count = "intDiv(" + epochMicros("$2") + " + 999999, 1000000)"
	}
	comparison := c.compareValues(operator, column, constant)
	comparison.filter = c.fill("("+short.count+"($1) "+operator+" "+count+" AND indexHint($1 "+operator+" $2))",
		column.sql, constant.sql)
	return comparison, true
}
