package dialect

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// PostgreSQL rounds a quotient of numerics to 16 digits or more. It guesses the quotient's size from the first digits
// of both operands in base 10000, and keeps at least the places that either shows.

// quotientDigits is that 16, and groupDigits how many digits make one in base 10000.
const quotientDigits, groupDigits = 16, 4

// quotientType has room for the digits before the point.
func quotientType(digits int) sqlType {
	typ := decimalType(digits, looseScale)
	typ.loose = true
	return typ
}

// divideNumerics takes a divisor that is NULL where the dividend is.
func (c *compiler) divideNumerics(a, b expr) expr {
	return c.quotient(a, b, a.typ.digits+b.typ.scale)
}

// quotient is divideNumerics for a result with at most some digits before the point.
func (c *compiler) quotient(a, b expr, digits int) expr {
	result, done := c.countedQuotient(a, b, quotientType(digits))
	if !done {
		result = c.decimalQuotient(a, b, quotientType(digits))
		c.noteCost(wideDivision, a, b)
	} else {
		c.noteCost(exactDivision, a, b)
	}
	result.cannotFail = isNonZeroLiteral(b)
	return result.knowing(shortcuts{ratio: ratioOf(a, b), text: result.known().text})
}

// operand is a numeric as a count of 10^-scale, below 10^digits, in an integer type of at most 128 bits.
type operand struct {
	sql           string
	scale, digits int
}

func operandOf(e expr) (_ operand, has bool) {
	if u, has := e.inUnits(); has {
		return operand{u.sql, u.scale, int(math.Log10(max(u.largest(), 1))+1e-9) + 1}, true
	}
	digits := e.typ.digits + e.typ.scale
	return operand{call("reinterpretAsInt128", decimal(e, "128", e.typ.scale)), e.typ.scale, digits},
		!e.typ.loose && digits < narrowDigits-groupDigits
}

// leadingGroup returns, for the count called name, the power of 10000 that its first digit in that base
// stands for, and the digit. The power is 10^shift times too large, so that it is whole.
func (o operand) leadingGroup(name string) (unit, digit string, shift int) {
	shift = (o.scale + groupDigits - 1) / groupDigits * groupDigits
	padding := shift - o.scale
	var powers []string
	for zeros := 0; zeros < o.digits+padding; zeros += groupDigits {
		powers = append(powers, "1"+strings.Repeat("0", zeros))
	}
	size, steps := call("toUInt64", call("abs", name)), "["+strings.Join(powers, ", ")+"]"
	if o.digits+padding > maxPower {
		size, steps = call("toDecimal128", call("abs", name), "0"), "CAST(["+
			sqllex.QuoteStrings(powers)+"] AS Array(Decimal128(0)))"
	}
	if padding > 0 {
		size += " * 1" + strings.Repeat("0", padding)
	}
	unit = call("roundDown", size, steps)
	digit = call("toUInt16", call("intDiv", size, unit))
	unit = call("toFloat64", unit)
	if shift > 0 {
		unit = call("if", name+" = 0", "1e"+itoa(shift), unit)
	}
	return unit, digit, shift
}

// firstGroup returns the weight of a count's first digit in base 10000, and that digit.
func firstGroup(count uint64, scale int) (weight, digit int) {
	if count == 0 {
		return 0, 0
	}
	fractionGroups := (scale + groupDigits - 1) / groupDigits
	digits := strconv.FormatUint(count, 10) + strings.Repeat("0", fractionGroups*groupDigits-scale)
	groups := (len(digits) - 1) / groupDigits
	digit, _ = smallInteger(digits[:len(digits)-groups*groupDigits])
	return groups - fractionGroups, digit
}

// steppedPlaces looks up the places of a quotient by a literal, which change only at a few sizes of the dividend.
func steppedPlaces(dividend operand, divisor expr, least int) string {
	count, scale, _ := literalCount(divisor)
	divisorWeight, divisorDigit := firstGroup(uint64(max(count, -count)), scale)
	sizes := []uint64{0, 1}
	for zeros := dividend.scale%groupDigits - groupDigits; zeros < dividend.digits; zeros += groupDigits {
		step := new(big.Rat)
		step.SetString(itoa(divisorDigit+1) + "e" + itoa(zeros))
		if size := rounded("ceil", step); size.IsUint64() && size.Uint64() > sizes[len(sizes)-1] {
			sizes = append(sizes, size.Uint64())
		}
	}
	places := mapped(sizes, func(size uint64) string {
		weight, digit := firstGroup(size, dividend.scale)
		weight -= divisorWeight
		if digit <= divisorDigit {
			weight--
		}
		return itoa(min(max(quotientDigits-groupDigits*weight, least), looseScale))
	})
	steps := "[" +
		strings.Join(mapped(sizes, func(size uint64) string { return strconv.FormatUint(size, 10) }), ", ") + "]"
	return "toInt32(transform(roundDown(toUInt64(abs(" + dividend.sql + ")), " +
		steps + "), " + steps + ", [" + strings.Join(places, ", ") + "], 0))"
}

// powerOfTen is an Int128 for an exponent that is at most some number.
func powerOfTen(exponent string, most int) string {
	powers := make([]string, most+1)
	for zeros := range powers {
		powers[zeros] = "1" + strings.Repeat("0", zeros)
	}
	return "CAST([" + sqllex.QuoteStrings(powers) + "] AS Array(Int128))[assumeNotNull(" + exponent + " + 1)]"
}

// naming computes an expression in which names stand for values, so that their texts are not repeated.
func naming(expression string, names, values []string) string {
	arrays := mapped(values, func(value string) string { return "[" + value + "]" })
	return "arrayMap((" + strings.Join(names, ", ") + ") -> " + expression + ", " + strings.Join(arrays, ", ") + ")[1]"
}

// countedQuotient divides once, in 128 bits. The digits that PostgreSQL keeps make a number below 2 * 10^20,
// so there is room to multiply that by a divisor of 17 digits. Done is false for other operands.
func (c *compiler) countedQuotient(a, b expr, typ sqlType) (_ expr, done bool) {
	const maxDivisorDigits, maxDivisorScale = 17, 12
	n, hasN := operandOf(a)
	d, hasD := operandOf(b)
	least := max(a.typ.scale, b.typ.scale)
	if !hasN || !hasD || a.typ.loose || b.typ.loose || d.digits > maxDivisorDigits || d.scale > maxDivisorScale ||
		least > looseScale || n.digits+least+d.scale-n.scale >= narrowDigits {
		return expr{}, false
	}
	names, values, divisor := []string{"_n", "_d"}, []string{n.sql, d.sql}, "_d"
	unit, digit, shift := n.leadingGroup("_n")
	divisorUnit, divisorDigit, divisorShift := d.leadingGroup(divisor)
	places := "toInt32(least(greatest(" +
		wholeUnits(int64(quotientDigits+shift-divisorShift)).sql + " - round(log10(" + unit +
		" / " + divisorUnit + ")) + 4 * (" + digit + " <= " + divisorDigit +
		"), " + itoa(least) + "), " + itoa(looseScale) + "))"
	shown := naming(places, names, values)
	_, isCounted := a.inUnits()
	if _, _, isSmall := literalCount(b); isCounted && isSmall && isNonZeroLiteral(b) {
		names, values, divisor = names[:1], values[:1], d.sql
		shown = steppedPlaces(n, b, least)
		places = steppedPlaces(operand{"_n", n.scale, n.digits}, b, least)
	}
	kept := "intDiv(toInt128(_n) * " +
		powerOfTen("_p + "+wholeUnits(int64(d.scale-n.scale)).sql, looseScale+d.scale) +
		" + sign(_n) * intDiv(toInt64(abs(" + divisor + ")), 2), toInt128(" + divisor + "))"
	count := call("toInt"+typ.decimalWidth(), kept) + " * " + powerOfTen(itoa(looseScale)+" - _p", looseScale)
	value := call("reinterpret", count, "'"+typ.storage(false)+"'")
	quotient := expr{places: shown, typ: typ, nullable: a.nullable || b.nullable}
	return quotient.madeOf(value, places, names, values), true
}

// madeOf completes a quotient from its value, in terms of _p, and its places. Both have names for the operands.
func (e expr) madeOf(value, places string, names, operands []string) expr {
	compute := func(sql string) string {
		return naming(naming(sql, []string{"_p"}, []string{places}), names, operands)
	}
	e.sql = compute(value)
	return e.knowing(shortcuts{text: compute(withShownPlaces(value, looseScale, "_p"))})
}

// floatLeadingGroup is operand.leadingGroup from a number's logarithm.
const floatLeadingGroup = "(10000 * floor($1 / 4) + floor(exp10($1 - 4 * floor($1 / 4))))"

// decimalQuotient divides any numerics, to a place more than is kept.
func (c *compiler) decimalQuotient(a, b expr, typ sqlType) expr {
	quotient := expr{typ: typ, nullable: a.nullable || b.nullable}
	scale := max(looseScale+1, a.typ.scale)
	width := sqlType{digits: max(a.typ.digits+b.typ.scale, b.typ.digits), scale: scale}.decimalWidth()
	exact := "(" + call("toDecimal"+width, "_n", itoa(scale)) +
		" / " + call("toDecimal"+width, "_d", itoa(b.typ.scale)) + ")"
	if a.typ.digits+scale+b.typ.scale > maxDigits {
		exact = "if(isNull(_d), NULL, divideDecimal(toDecimal256(_n, " +
			itoa(a.typ.scale) + "), ifNull(toDecimal256(_d, " +
			itoa(b.typ.scale) + "), 1), " + itoa(scale) + "))"
		quotient.nullable = true
	}
	group := func(name string) string {
		return c.fill(floatLeadingGroup, "(log10(ifNull(nullIf(abs(toFloat64("+name+")), 0), 1)) + 1e-13)")
	}
	names := []string{"_n", "_d", "_least"}
	values := []string{
		a.sql, b.sql, cmp.Or(quotient.placesFrom("greatest", a, b).places, itoa(max(a.typ.scale, b.typ.scale))),
	}
	places := "toInt32(least(greatest(16 - 4 * floor((" + group("_n") + " - " +
		group("_d") + " - 1) / 10000), _least), " + itoa(looseScale) + "))"
	quotient.places = naming(places, names, values)
	if a.shownPlaces() == "" || b.shownPlaces() == "" || len(quotient.places) > maxPlacesBytes {
		places, quotient.places, names, values = itoa(looseScale), "", names[:2], values[:2]
	}
	value := call("toDecimal"+typ.decimalWidth(), c.roundTo("round", exact, "_p", 0, looseScale), itoa(looseScale))
	return quotient.madeOf(value, places, names, values)
}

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
