package dialect

import (
	"math"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// ratio is a quotient by a positive literal, as count / by.
type ratio struct {
	dividend, divisor expr
	count             units
	by                int64
}

func ratioOf(a, b expr) *ratio {
	count, hasUnits := a.inUnits()
	by, scale, isSmall := literalCount(b)
	if !hasUnits || !isSmall || by <= 0 || a.typ.loose {
		return nil
	}
	for scale > count.scale && by%10 == 0 {
		by, scale = by/10, scale-1
	}
	if count.scale < scale {
		if count = count.atScale(scale); !count.fits() {
			return nil
		}
	}
	if float64(by)*math.Pow10(count.scale-scale) > int64Room {
		return nil
	}
	return &ratio{a, b, count, by * power(count.scale-scale)}
}

// leastPlaces is the fewest that PostgreSQL keeps of any of the ratio's values.
func (r *ratio) leastPlaces() int {
	weight := math.Floor((math.Log10(max(r.count.largest(), 1)/float64(r.by)) + 1e-9) / groupDigits)
	return min(max(quotientDigits-groupDigits*int(weight), r.dividend.typ.scale, r.divisor.typ.scale), looseScale)
}

// roundsOnce reports whether PostgreSQL keeps so many places that its rounding never reaches a whole number or a half.
func (r *ratio) roundsOnce() bool { return math.Pow10(r.leastPlaces()) > float64(r.by) }

// exactPlaces returns how many places hold every value of the ratio. It has none if a fraction can go on for ever.
func (r *ratio) exactPlaces() (places int, has bool) {
	for places := range quotientDigits + 1 {
		if power(places)%r.by == 0 {
			return places, true
		}
	}
	return 0, false
}

// whole returns the ratio in units, if PostgreSQL keeps all the places of each of its values.
func (r *ratio) whole() (_ expr, has bool) {
	if r == nil {
		return expr{}, false
	}
	places, isExact := r.exactPlaces()
	if !isExact || places > r.leastPlaces() {
		return expr{}, false
	}
	count := r.count
	if factor := power(places) / r.by; factor > 1 {
		count = count.combine("*", wholeUnits(factor))
	}
	count.scale = places
	if !count.fits() {
		return expr{}, false
	}
	return count.as(decimalType(max(count.digits()-places, 1), places), r.dividend.nullable), true
}

// narrowest is e in a type with a scale of its own, if it has one.
func (e expr) narrowest() expr {
	if narrow := e.known().narrow; narrow != nil {
		return *narrow
	}
	return e
}

// throughNarrow gives the result of an operator the text that it has for its operands' narrow forms.
func (c *compiler) throughNarrow(operator string, a, b, result expr) expr {
	x, y := a.narrowest(), b.narrowest()
	if x.typ.loose || y.typ.loose || !result.typ.loose || x.typ.scale+y.typ.scale > result.typ.scale ||
		x.typ.digits+y.typ.digits+x.typ.scale+y.typ.scale > maxDigits {
		return result
	}
	narrow := c.numericArithmetic(operator, x, y)
	result.sql = c.stored(narrow, result.typ).sql
	return result.knowing(shortcuts{narrow: &narrow})
}

// sumOfRatios divides the sum instead of each row, where that has the same digits. PostgreSQL keeps too few
// places only of large values, so just for those it adds what their rounding changes. Done is false for other sums.
func (a aggregator) sumOfRatios(value expr, total sqlType) (_ expr, done bool) {
	r := value.known().ratio
	if r == nil || a.rows.distinct {
		return expr{}, false
	}
	places, isExact := r.exactPlaces()
	if !isExact {
		return expr{}, false
	}
	a.forgetCosts()
	count, factor := value.as(r.count.sql, int8Type), wholeUnits(power(places)/r.by).sql
	if !r.count.within(integerBounds[pgtypes.Int4]) {
		count.sql = call("toInt128", count.sql)
	}
	sql := "toInt256(" + a.of("sum", int8Type, count).sql + ") * " + factor
	if places > r.leastPlaces() {
		large := wholeUnits(r.by).sql + " * 0.99e" + itoa((quotientDigits-places)/groupDigits*groupDigits+groupDigits)
		isLarge := pick(r.count.low < 0, call("abs", r.count.sql), r.count.sql) +
			" >= " + call("toUInt64", call("least", large, "1e19"))
		change := "toInt128(reinterpretAsInt256(" + decimal(value, "256", places) +
			") - toInt256(" + r.count.sql + ") * " + factor + ")"
		sql += " + " +
			a.of("sum", int8Type, value.as(call("identity", call("if", isTrue(isLarge), change, "0")), int8Type)).sql
	}
	result := a.of("sum", total, count)
	result.sql = call("toDecimal256", call("reinterpret", sql, "'Decimal256("+itoa(places)+")'"), itoa(looseScale))
	result.places = a.mostPlaces(r)
	return result, true
}

// mostPlaces is what a sum of ratios shows: the places of the smallest, or of a zero, which counts as a whole number.
func (a aggregator) mostPlaces(r *ratio) string {
	dividend, _ := r.dividend.inUnits()
	size := r.dividend.as(pick(dividend.low < 0, call("abs", dividend.sql), dividend.sql), int8Type)
	placesOfLeast := func(size expr) string {
		least := a.of("min", int8Type, size)
		dividend.sql = least.sql
		quotient, _ := a.countedQuotient(dividend.as(r.dividend.typ, true), r.divisor, numericType)
		return quotient.places
	}
	if dividend.scale == 0 {
		return placesOfLeast(size)
	}
	return call("greatest", call("ifNull", placesOfLeast(size), "0"),
		call("ifNull", placesOfLeast(size.unless(size.sql+" = 0")), "0"))
}
