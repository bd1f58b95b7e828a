package dialect

import (
	"cmp"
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

// divideNumerics takes a divisor that is NULL where the dividend is, unless that is loose, and so may be long.
func (c *compiler) divideNumerics(a, b expr) expr {
	return c.quotient(a, b, a.typ.digits+b.typ.scale)
}

// quotient is divideNumerics for a result with at most some digits before the point.
func (c *compiler) quotient(a, b expr, digits int) expr {
	s, typ := shortcuts{ratio: ratioOf(a, b)}, quotientType(digits)
	result, isCounted := c.countedQuotient(a, b, typ)
	narrow, isWhole := s.ratio.whole()
	switch {
	case isCounted && isWhole:
		s.narrow, result.sql = &narrow, c.stored(narrow, typ).sql
	case isCounted:
		c.noteCost(exactDivision, a, b)
	default:
		result = c.wideQuotient(a, b, typ)
		c.noteCost(wideDivision, a, b)
	}
	result.cannotFail = isNonZeroLiteral(b)
	s.undone = c.leftUndone(a, "/", b)
	return result.knowing(s)
}

// leftUndone is a calculation as typemap reads it, or "" if an operand's places are not known.
func (c *compiler) leftUndone(a expr, operator string, b expr) string {
	if a.known().undone == "" && (operator == "*" || operator == "+") {
		a, b = b, a
	}
	shown := func(e expr) string {
		switch {
		case e.shownPlaces() == "" || e.isNullLiteral():
			return ""
		case e.literal != nil:
			return "'" + e.literal.text + "'"
		case e.typ.loose:
			return c.quotientText(e).sql
		case e.typ.scale > 0:
			return call("toDecimalString", e.sql, itoa(e.typ.scale))
		}
		return call("toString", e.sql)
	}
	left, right := a.known().undone, shown(b)
	if left == "" && operator == "/" {
		left = shown(a)
	}
	if left == "" || right == "" {
		return ""
	}
	return call("concat", left, "' "+operator+" '", right)
}

// operand is a numeric as a count of 10^-scale, below 10^digits, in an integer type of at most 128 bits.
type operand struct {
	sql           string
	scale, digits int
}

func operandOf(e expr) (_ operand, has bool) {
	if u, has := e.inUnits(); has {
		return operand{u.sql, u.scale, u.digits()}, true
	}
	digits := e.typ.digits + e.typ.scale
	return operand{call("reinterpretAsInt128", decimal(e, "128", e.typ.scale)), e.typ.scale, digits},
		!e.typ.loose && digits < narrowDigits-groupDigits
}

// padding is how many zeros fill the count's last digit in base 10000.
func (o operand) padding() int { return (groupDigits - o.scale%groupDigits) % groupDigits }

func tenTo(exponent int) string { return "1" + strings.Repeat("0", exponent) }

// raised is a divisor's padded count, cut to its first digit in base 10000, with that digit one higher.
// PostgreSQL's guess at a quotient's weight is just the weight of the dividend over this.
func (o operand) raised() string {
	var powers []string
	for zeros := 0; zeros < o.digits+o.padding(); zeros += groupDigits {
		powers = append(powers, tenTo(zeros))
	}
	size := call("toUInt64", call("abs", o.sql)) + when(o.padding() > 0, " * "+tenTo(o.padding()))
	unit := call("roundDown", size, "["+strings.Join(powers, ", ")+"]")
	return "((" + call("intDiv", size, unit) + " + 1) * " + unit + ")"
}

// placeChoice is the places of a quotient: one of a few, at a position that ClickHouse computes.
type placeChoice struct {
	position string
	places   []int
}

// placesByWeight are the places for each weight from -2 to 4.
var placesByWeight = []int{24, 20, 16, 12, 8, 4, 0}

// choosePlaces counts a dividend of zero as one, like PostgreSQL.
func (c *compiler) choosePlaces(n, d operand) placeChoice {
	// The least quotient of the counts that has the weight -1.
	firstStep := n.scale - d.scale - d.padding() - groupDigits
	if n.digits <= floatDigits {
		// A float's rounding cannot take a quotient of so few digits across a step.
		steps := []string{"0"}
		for i := range placesByWeight[1:] {
			steps = append(steps, "1e"+itoa(firstStep+groupDigits*i))
		}
		size := call("if", n.sql+" = 0", "1e"+itoa(n.scale), call("toFloat64", call("abs", n.sql)))
		return placeChoice{c.stepOf(size+" / "+d.raised(), steps), placesByWeight}
	}
	// Scaled so that the first step has two digits.
	zeros := 1 - firstStep
	whole := pick(n.digits+zeros < narrowDigits, "toInt128", "toInt256")
	size := call("if", n.sql+" = 0", whole+"('"+tenTo(n.scale)+"')", call(whole, call("abs", n.sql)))
	factor := whole + "('" + tenTo(max(zeros, -zeros)) + "')"
	scaled := call("intDiv", size+when(zeros > 0, " * "+factor), d.raised()+when(zeros < 0, " * "+factor))
	return placeChoice{"least(intDiv(length(toString(" + scaled + ")) + 6, 4), 7)", placesByWeight}
}

// stepOf is the position of the last step that a value has reached.
func (c *compiler) stepOf(value string, steps []string) string {
	list := "[" + strings.Join(steps, ", ") + "]"
	if !c.readsColumn() {
		return call("indexOf", list, call("roundDown", value, list)) // slower, but a constant stays one
	}
	positions := make([]string, len(steps))
	for i := range positions {
		positions[i] = itoa(i + 1)
	}
	return call("transform", call("roundDown", value, list), list, "["+strings.Join(positions, ", ")+"]", "1")
}

// placesByLiteral is choosePlaces for 64 bits by a literal. The places change only at a few sizes of the dividend.
func (c *compiler) placesByLiteral(n operand, divisor string) (choice placeChoice) {
	sizes := []uint64{0, 1}
	_, digit := pgtypes.LeadingGroup(divisor)
	for zeros := n.scale%groupDigits - groupDigits; zeros < n.digits; zeros += groupDigits {
		step := new(big.Rat)
		step.SetString(itoa(digit+1) + "e" + itoa(zeros))
		if size := rounded("ceil", step); size.IsUint64() && size.Uint64() > sizes[len(sizes)-1] {
			sizes = append(sizes, size.Uint64())
		}
	}
	steps := mapped(sizes, func(size uint64) string { return strconv.FormatUint(size, 10) })
	return placeChoice{c.stepOf(call("toUInt64", call("abs", n.sql)), steps), mapped(steps, func(step string) int {
		return min(pgtypes.QuotientPlaces(string(pgtypes.PlacePoint([]byte(step), 0, n.scale)), divisor), looseScale)
	})}
}

// powerOfTen is an Int128 with an exponent that depends on the places.
func (p placeChoice) powerOfTen(exponent func(places int) int) string {
	powers := mapped(p.places, func(places int) string { return tenTo(exponent(places)) })
	return "CAST([" + sqllex.QuoteStrings(powers) + "] AS Array(Int128))[" + p.position + "]"
}

// naming computes an expression in which names stand for values, so that their texts are not repeated.
func naming(expression string, names, values []string) string {
	arrays := mapped(values, func(value string) string { return "[" + value + "]" })
	return "arrayMap((" + strings.Join(names, ", ") + ") -> " + expression + ", " + strings.Join(arrays, ", ") + ")[1]"
}

const maxDivisorDigits, maxDivisorScale, uint64Digits = 17, 12, 19

// countedQuotient divides once, in 128 bits. The digits that PostgreSQL keeps make a number below 2 * 10^20,
// so there is room to multiply that by a divisor of 17 digits. Done is false for other operands.
func (c *compiler) countedQuotient(a, b expr, typ sqlType) (_ expr, done bool) {
	n, hasN := operandOf(a)
	d, hasD := operandOf(b)
	least := max(a.typ.scale, b.typ.scale)
	if !hasN || !hasD || a.typ.loose || b.typ.loose || d.digits > maxDivisorDigits || d.scale > maxDivisorScale ||
		d.digits+d.padding() > uint64Digits || least > looseScale || n.digits+least+d.scale-n.scale >= narrowDigits {
		return expr{}, false
	}
	// A name costs more for each row than a short text that is repeated.
	compute := func(sql string) string { return sql }
	if len(n.sql)+len(d.sql) > aliasAbove {
		operands := []string{n.sql, d.sql}
		n.sql, d.sql = "_n", "_d"
		compute = func(sql string) string { return naming(sql, []string{n.sql, d.sql}, operands) }
	}
	choice := c.choosePlaces(n, d)
	_, isCounted := a.inUnits()
	if _, _, isSmall := literalCount(b); isCounted && isSmall && isNonZeroLiteral(b) {
		choice = c.placesByLiteral(n, b.literal.text)
	}
	quotient := expr{typ: typ, nullable: a.nullable || b.nullable}
	if quotient.nullable {
		choice.position = call("ifNull", choice.position, "1")
	}
	choice.places = mapped(choice.places, func(places int) int { return max(places, least) })
	kept := "intDiv(toInt128(" + n.sql + ") * " + choice.powerOfTen(func(p int) int { return p + d.scale - n.scale }) +
		" + sign(" + n.sql + ") * intDiv(toInt64(abs(" + d.sql + ")), 2), toInt128(" + d.sql + "))"
	count := call("toInt"+typ.decimalWidth(), kept) + " * " +
		choice.powerOfTen(func(p int) int { return looseScale - p })
	quotient.sql = compute(call("reinterpret", count, "'"+typ.storage(false)+"'"))
	quotient.places = compute("toInt32([" + strings.Join(mapped(choice.places, itoa), ", ") + "][" +
		choice.position + "])")
	return quotient, true
}

// wideQuotient divides in 128 bits the values that turn out to fit, which is ten times faster.
func (c *compiler) wideQuotient(a, b expr, typ sqlType) expr {
	const dividendDigits = 24
	general := c.decimalQuotient(a, b, typ)
	isOnce := (a.aggregates || b.aggregates) && c.frame.grouping == nil || a.isConstant() && b.isConstant()
	if isOnce || a.typ.loose || b.typ.loose || a.typ.scale >= dividendDigits || b.typ.scale > maxDivisorScale {
		return general
	}
	var fits []string
	narrowed := func(e expr, name string, digits int) expr {
		small := decimalType(min(e.typ.digits, digits-e.typ.scale), e.typ.scale)
		fit := "abs(" + name + ") < " + call("toDecimal"+e.typ.decimalWidth(), "'"+tenTo(small.digits)+"'", "0")
		if small.digits == e.typ.digits {
			return e.as(name, small)
		}
		fits = append(fits, fit)
		one := c.stored(expr{sql: "1"}, e.typ).sql
		return c.stored(e.as(call("if", isTrue(fit), c.stored(e.as(name, e.typ), e.typ).sql, one), small), small)
	}
	quick, done := c.countedQuotient(narrowed(a, "_a", dividendDigits), narrowed(b, "_b", maxDivisorDigits-1), typ)
	if !done || fits == nil {
		return general
	}
	slow := c.decimalQuotient(a.as("_a", a.typ), b.as("_b", b.typ), typ)
	general.sql = naming(call("if", isTrue(strings.Join(fits, " AND ")), quick.sql, slow.sql),
		[]string{"_a", "_b"}, []string{a.sql, b.sql})
	return general
}

// floatPlaces is the places for the logarithms _x and _y of the operands: choosePlaces for numerics of any size.
const floatPlaces = "16 - 4 * floor((_x - log10(floor(exp10(_y - 4 * floor(_y / 4))) + 1)) / 4 - floor(_y / 4))"

// decimalQuotient divides any numerics, to a place more than is kept.
func (c *compiler) decimalQuotient(a, b expr, typ sqlType) expr {
	quotient := expr{typ: typ, nullable: a.nullable || b.nullable}
	scale := max(looseScale+1, a.typ.scale)
	width := sqlType{digits: max(a.typ.digits+b.typ.scale, b.typ.digits), scale: scale}.decimalWidth()
	by := "_d"
	if a.typ.loose {
		by = divisor(a.as("_n", a.typ), b.as(by, b.typ)).sql
	}
	exact := "(" + call("toDecimal"+width, "_n", itoa(scale)) +
		" / " + call("toDecimal"+width, by, itoa(b.typ.scale)) + ")"
	if a.typ.digits+scale+b.typ.scale > maxDigits {
		exact = "if(isNull(" + by + "), NULL, divideDecimal(toDecimal256(_n, " + itoa(a.typ.scale) +
			"), ifNull(toDecimal256(" + by + ", " + itoa(b.typ.scale) + "), 1), " + itoa(scale) + "))"
		quotient.nullable = true
	}
	// Only the first four digits matter, and a float could round them up.
	logarithm := func(name string, typ sqlType) string {
		count := "toString(reinterpretAsInt256(toDecimal256(abs(" + name + "), " + itoa(typ.scale) + ")))"
		return "if(" + name + " = 0, 0, log10(toUInt16OrZero(left(" + count + ", 4))) + greatest(length(" + count +
			") - 4, 0) - " + itoa(typ.scale) + ") + 1e-9"
	}
	names, values := []string{"_n", "_d", "_least"}, []string{
		a.sql, b.sql, cmp.Or(quotient.placesFrom("greatest", a, b).places, itoa(max(a.typ.scale, b.typ.scale))),
	}
	places := naming(floatPlaces, []string{"_x", "_y"}, []string{logarithm("_n", a.typ), logarithm("_d", b.typ)})
	places = "toInt32(least(greatest(" + places + ", _least), " + itoa(looseScale) + "))"
	quotient.places = naming(places, names, values)
	if a.shownPlaces() == "" || b.shownPlaces() == "" || len(quotient.places) > maxPlacesBytes {
		places, quotient.places, names, values = itoa(looseScale), "", names[:2], values[:2]
	}
	value := call("toDecimal"+typ.decimalWidth(), c.roundTo("round", exact, places, 0, looseScale), itoa(looseScale))
	quotient.sql = naming(value, names, values)
	return quotient
}
