package dialect

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// units is an exact number as a count of 10^-scale, in an integer type of at most 64 bits.
// Its bounds pick the narrowest type for a result, and show which checks cannot fail.
type units struct {
	sql string
	// holder is the type of sql, or empty if it is not known.
	holder    string
	scale     int
	low, high float64
}

// int64Room is less than the largest Int64 by more than any rounding of a bound.
const int64Room = 9.2e18

// holders are the types for a result, narrowest first. UInt64 has no common type with the signed ones.
var holders = []units{
	{holder: "UInt8", high: math.MaxUint8}, {holder: "UInt16", high: math.MaxUint16},
	{holder: "UInt32", high: math.MaxUint32}, {holder: "Int32", low: math.MinInt32, high: math.MaxInt32},
	{holder: "Int64", low: -int64Room, high: int64Room},
}

var integerBounds = map[pgtypes.OID]units{
	pgtypes.Int2: {low: math.MinInt16, high: math.MaxInt16},
	pgtypes.Int4: {low: math.MinInt32, high: math.MaxInt32},
	pgtypes.Int8: {low: math.MinInt64, high: math.MaxInt64},
}

func (u units) within(other units) bool { return u.low >= other.low && u.high <= other.high }

func (u units) fits() bool { return u.within(units{low: -int64Room, high: int64Room}) }

func (u units) largest() float64 { return max(-u.low, u.high) }

func (u units) digits() int { return len(strconv.FormatFloat(u.largest(), 'f', 0, 64)) }

func wholeUnits(number int64) units {
	sql := strconv.FormatInt(number, 10)
	return units{sql: pick(number < 0, "("+sql+")", sql), low: float64(number), high: float64(number)}
}

// narrowed puts a count that fits in the narrowest type.
func (u units) narrowed() units {
	if at := slices.IndexFunc(holders, u.within); at >= 0 && holders[at].holder != u.holder {
		u.holder = holders[at].holder
		u.sql = call("to"+u.holder, u.sql)
	}
	return u
}

// inUnits returns an exact number as units, if it has that form.
func (e expr) inUnits() (_ units, has bool) {
	switch typ := e.typ; {
	case !typ.isExact() || e.isNullLiteral():
	case e.literal != nil:
		count, scale, isSmall := literalCount(e)
		u := wholeUnits(count)
		u.scale = scale
		return u, isSmall
	case e.known().units != nil:
		return *e.known().units, true
	case typ.isInteger():
		u := integerBounds[typ.oid]
		u.sql = e.sql
		return u, true
	case !typ.loose && typ.decimalWidth() == "64":
		bound := math.Pow10(typ.digits+typ.scale) - 1
		return units{call("reinterpretAsInt64", decimal(e, "64", typ.scale)), "Int64", typ.scale, -bound, bound}, true
	}
	return units{}, false
}

// literalCount returns the digits of an exact literal as one number.
func literalCount(e expr) (count int64, scale int, isSmall bool) {
	if e.literal == nil || e.literal.null || !e.typ.isExact() {
		return 0, 0, false
	}
	whole, fraction, _ := strings.Cut(e.literal.text, ".")
	count, err := pgtypes.ParseInt(pgtypes.Int8, whole+fraction)
	return count, len(fraction), err == nil
}

// combine adds, subtracts or multiplies counts. ClickHouse gives the result a type that is wider
// than both, up to 64 bits, so it is right if it fits.
func (u units) combine(operator string, other units) units {
	result := units{sql: "(" + u.sql + " " + operator + " " + other.sql + ")", scale: u.scale}
	switch operator {
	case "+":
		result.low, result.high = u.low+other.low, u.high+other.high
	case "-":
		result.low, result.high = u.low-other.high, u.high-other.low
	default:
		corners := []float64{u.low * other.low, u.low * other.high, u.high * other.low, u.high * other.high}
		result.low, result.high, result.scale = slices.Min(corners), slices.Max(corners), u.scale+other.scale
	}
	if !u.fits() || !other.fits() {
		result.low, result.high = math.Inf(-1), math.Inf(1)
	}
	return result
}

func (u units) plus(number int64) units {
	if number == 0 {
		return u
	}
	return u.combine("+", wholeUnits(number))
}

const maxPower = 18

func power(exponent int) int64 { return int64(math.Pow10(exponent)) }

// atScale counts in units that are as small or smaller.
func (u units) atScale(scale int) units {
	switch {
	case scale-u.scale > maxPower:
		return units{low: math.Inf(-1), high: math.Inf(1)}
	case scale > u.scale:
		u = u.combine("*", wholeUnits(power(scale-u.scale)))
		u.scale = scale
	}
	return u
}

// dividend is a count in a type that ClickHouse divides by a positive literal rightly, and fastest.
// A plain conversion would be passed over in searching a key, which then trips over the quotient's type.
func (u units) dividend(nullable bool) string {
	holder := "Int64"
	switch {
	case u.low >= 0 && strings.HasPrefix(u.holder, "UInt"), u.holder == "Int64":
		return u.sql
	case u.low >= 0:
		holder = pick(u.high <= math.MaxUint32, "UInt32", "UInt64")
	}
	// What lies under a NULL can be any number, at which accurateCast would fail.
	return call(pick(nullable, "accurateCastOrNull", "accurateCast"), u.sql, "'"+holder+"'")
}

// divided divides a count by a positive number, and rounds as floor, ceil, trunc or round do.
func (u units) divided(rounding string, by int64, nullable bool) units {
	switch {
	case by == 1 || !u.fits():
		return u
	case rounding == "ceil":
		return u.plus(by-1).divided("floor", by, nullable)
	case rounding == "round":
		half := units{sql: "(sign(" + u.sql + ") * toInt64(" + wholeUnits(by/2).sql + "))", high: float64(by / 2)}
		if u.low >= 0 {
			half = wholeUnits(by / 2)
		} else {
			half.low = -half.high
		}
		return u.combine("+", half).divided("trunc", by, nullable)
	case rounding == "floor" && u.low < 0:
		lift := int64(-u.low/float64(by)*1.01) + 1
		lifted := u.combine("+", wholeUnits(lift).combine("*", wholeUnits(by)).narrowed())
		return lifted.divided("trunc", by, nullable).plus(-lift).narrowed()
	}
	divisor := wholeUnits(by).sql
	if u.low < 0 || u.holder == "Int64" {
		divisor = call("toInt64", divisor)
	}
	return units{
		sql: call("intDiv", u.dividend(nullable), divisor), scale: u.scale,
		low: math.Floor(u.low / float64(by)), high: math.Ceil(u.high / float64(by)),
	}.narrowed()
}

// remainder is that of a division by a positive number, with the count's sign.
func (u units) remainder(by int64, nullable bool) units {
	divisor := pick(u.low < 0 || u.holder == "Int64", call("toInt64", wholeUnits(by).sql), wholeUnits(by).sql)
	return units{
		sql: call("modulo", u.dividend(nullable), divisor), scale: u.scale,
		low: max(min(u.low, 0), float64(1-by)), high: min(max(u.high, 0), float64(by-1)),
	}.narrowed()
}

// as makes a value of an exact type, whose scale is at least that of the units.
func (u units) as(typ sqlType, nullable bool) expr {
	e := expr{sql: u.sql, typ: typ, nullable: nullable, cannotFail: true}
	if u.scale > 0 {
		e.sql = call("reinterpret", call("toInt64", u.sql), "'Decimal64("+itoa(u.scale)+")'")
	}
	if typ.scale > 0 {
		e.sql = decimal(e, typ.decimalWidth(), typ.scale)
	}
	return e.knowing(shortcuts{units: &u, keys: []string{u.sql}})
}

// exactArithmetic adds, subtracts or multiplies in 64 bits. Done is false if the result might not fit.
func exactArithmetic(operator string, a, b expr, typ sqlType) (_ expr, done bool) {
	x, hasX := a.inUnits()
	y, hasY := b.inUnits()
	if operator != "*" {
		scale := max(x.scale, y.scale)
		x, y = x.atScale(scale), y.atScale(scale)
	}
	// Decimals are as fast as their units.
	isDecimal := func(e expr) bool { return e.typ.is(pgtypes.Numeric) && e.known().units == nil && e.literal == nil }
	count := x.combine(operator, y)
	if !hasX || !hasY || isDecimal(a) || isDecimal(b) || !count.fits() || count.scale > maxPower || typ.loose {
		return expr{}, false
	}
	nullable := a.nullable || b.nullable
	if typ.isInteger() && !count.within(integerBounds[typ.oid]) {
		return checkedInteger(expr{sql: count.sql, nullable: nullable}, typ), true
	}
	result := count.narrowed().as(typ, nullable)
	switch {
	case isNonZeroLiteral(b):
		return result.keyedLike(a), true
	case isNonZeroLiteral(a):
		return result.keyedLike(b), true
	}
	return result, true
}

// exactRemainder is a % b for a whole number and a positive literal. Done is false for other values.
func exactRemainder(a, b expr, typ sqlType) (_ expr, done bool) {
	count, hasUnits := a.inUnits()
	by, scale, isSmall := literalCount(b)
	if !hasUnits || !isSmall || by <= 0 || count.scale+scale > 0 {
		return expr{}, false
	}
	return count.remainder(by, a.nullable).as(typ, a.nullable), true
}

// roundedUnits rounds a numeric to whole units or a few places. Done is false if it lacks the shortcuts.
func roundedUnits(rounding string, e expr, typ sqlType, places int) (_ expr, done bool) {
	s := e.known()
	var count units
	switch {
	case places < 0:
		return expr{}, false
	case s.units != nil && s.units.scale <= places:
		same := s.units.as(typ, e.nullable)
		s.keys, s.held = same.keyedLike(e).known().keys, nil
		return same.knowing(s), true
	case s.units != nil:
		count = s.units.divided(rounding, power(s.units.scale-places), e.nullable)
	case s.ratio != nil && places == 0 && s.ratio.roundsOnce():
		count = s.ratio.count.divided(rounding, s.ratio.by, e.nullable)
	default:
		return expr{}, false
	}
	count.scale = places
	return count.as(typ, e.nullable), count.fits()
}
