package dialect

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// floatDigits is how many digits a float8 is sure to have right.
const floatDigits = 15

var integerDigits = map[pgtypes.OID]int{pgtypes.Int2: 5, pgtypes.Int4: 10, pgtypes.Int8: 19}

// widerDecimal holds the values of both numeric types.
func widerDecimal(a, b sqlType) sqlType {
	wide := decimalType(max(a.digits, b.digits), max(a.scale, b.scale))
	wide.loose = a.loose || b.loose
	return wide
}

// decimal is the text of a numeric as a Decimal of a width.
func decimal(e expr, width string, scale int) string {
	if e.literal != nil && !e.literal.null && e.typ.scale > 0 {
		return call("toDecimal"+width, "'"+e.literal.text+"'", itoa(scale))
	}
	return call("toDecimal"+width, e.sql, itoa(scale))
}

// checkedInteger narrows a whole number, and fails where it does not fit.
func checkedInteger(e expr, typ sqlType) expr {
	return e.as(call("accurateCast", e.sql, "'"+typ.storage(e.nullable)+"'"), typ)
}

func (c *compiler) convertNumber(e expr, to sqlType) expr {
	if !to.is(pgtypes.Numeric) {
		e = e.narrowest()
	}
	count, hasUnits := e.inUnits()
	if whole := e.known().units; e.typ.isFloat() && whole != nil {
		count, hasUnits = *whole, true
	}
	switch from := e.typ; {
	case from.isInteger() && to.isInteger() && implicit(from, to):
		s := e.known()
		s.units, e.typ = &count, to
		return e.knowing(s)
	case from.isInteger() && to.is(pgtypes.Numeric):
		s := e.known()
		s.units, e.typ = &count, decimalType(integerDigits[from.oid], 0)
		if e.literal != nil {
			e.typ.digits = len(e.literal.text)
		}
		return e.knowing(s)
	case to.isInteger() && hasUnits && count.scale == 0 && count.fits() &&
		count.within(integerBounds[to.oid]) && e.literal == nil:
		whole := count.as(to, e.nullable).keyedLike(e)
		s := whole.known()
		s.inverse = e.known().inverse
		return whole.knowing(s)
	case to.is(pgtypes.Float8) && from.isExact():
		return c.exactToFloat(e)
	case to.is(pgtypes.Numeric) && from.is(pgtypes.Float8) && !e.aggregates && !e.isConstant():
		return c.floatToNumeric(e).knowing(shortcuts{float: &e})
	case to.is(pgtypes.Numeric):
		return c.floatToNumeric(e)
	case to.isFloat() && from.scale > 0 && from.digits+from.scale > floatDigits:
		// ClickHouse divides by a power of ten, which can be a bit off.
		return e.as(call("to"+to.storage(false), call("toString", e.sql)), to)
	case from.is(pgtypes.Float8) && to.is(pgtypes.Float4):
		return c.checkedFloat(true, []expr{e}, func(args []expr) expr { return c.apply("toFloat32($1)", to, args...) })
	case to.isFloat():
		return e.as(call("to"+to.storage(false), e.sql), to).knowing(shortcuts{magnitude: e.known().magnitude})
	case from.isFloat():
		// Half to even, as in PostgreSQL; a numeric's half goes away from zero.
		e = e.as(call("roundBankers", e.sql), from)
	case from.scale > 0:
		return c.convertNumber(c.rescale("round", e, 0), to)
	}
	return c.applyToValues("accurateCast($1, '"+to.storage(false)+"')", to, e, "0")
}

// exactToFloat gives the nearest float8.
func (c *compiler) exactToFloat(e expr) expr {
	const exactInFloat = 1 << 53
	s := shortcuts{magnitude: max(e.typ.digits, e.typ.scale, integerDigits[e.typ.oid]) + 1}
	count, hasUnits := e.inUnits()
	sql := call("toFloat64", e.sql)
	switch {
	case hasUnits && e.literal == nil && count.largest() < exactInFloat:
		sql = call("toFloat64", count.sql)
		if count.scale > 0 {
			sql = "(" + sql + " / " + wholeUnits(power(count.scale)).sql + ")"
		} else {
			s.units = &count
		}
		s.keys = e.known().keys
	case e.typ.scale > 0 && e.typ.digits+e.typ.scale > floatDigits:
		// ClickHouse divides by a power of ten, which can be a bit off unless both are exact as floats.
		sql = call("toFloat64", call("toString", e.sql))
		if hasUnits && e.literal == nil {
			sql = c.fill("if(abs($1) < "+itoa(exactInFloat)+", toFloat64($1) / $2, $3)",
				count.sql, wholeUnits(power(count.scale)).sql, sql)
		}
	}
	return e.as(sql, float8Type).knowing(s)
}

// floatToNumeric keeps the significant digits that PostgreSQL keeps.
func (c *compiler) floatToNumeric(e expr) expr {
	c.noteCost(floatToExact, e)
	digits := floatDigits
	if e.typ.is(pgtypes.Float4) {
		digits = 6
	}
	places := itoa(digits-1) + " - toInt32(floor(log10(greatest(abs($1), 1e-30))))"
	// The shortest text of a float may end in a 5 that is a little less.
	scale := itoa(looseScale)
	exact := "toDecimal256(if(abs($1) < 1e50, toDecimalString(toFloat64($1), " +
		scale + "), toString($1)), " + scale + ")"
	return c.applyToValues(c.roundTo("roundBankers", exact, places, -narrowDigits, looseScale), numericType, e, "0")
}

// roundedAsFloat is general, a float8 made numeric and rounded, but rounds the float itself wherever keeping
// 15 digits first cannot matter: that is, unless it is large, or just below a half.
func (c *compiler) roundedAsFloat(float, general expr) expr {
	perOne, typ := "1e"+itoa(general.typ.scale), general.typ
	size := call("abs", "$1")
	below := call("floor", size+" * "+perOne)
	half := "(" + below + " + 0.5) / " + perOne
	isClear := size + " < 1e" + itoa(floatDigits-2-typ.scale) + " AND (" + size + " >= " + half + " OR " +
		size + " < " + half + " * 0.99999999999999)"
	count := "toInt64(if($2, sign($1) * (" + below + " + (" + size + " >= " + half + ")), 0))"
	quick := decimal(expr{sql: call("reinterpret", count, "'Decimal64("+itoa(typ.scale)+")'")},
		typ.decimalWidth(), typ.scale)
	return general.as(c.fill("if($2, "+quick+", $3)", float.sql, isTrue(c.fill(isClear, float.sql)), general.sql), typ)
}

// rescale rounds a numeric to a number of places with round, floor, ceil or trunc.
func (c *compiler) rescale(function string, e expr, places int) expr {
	typ := decimalType(e.typ.digits+1, max(places, 0))
	if places >= e.typ.scale {
		typ = decimalType(e.typ.digits, places)
	}
	s := e.known()
	if rounded, done := roundedUnits(function, e, typ, places); done {
		if s.ratio != nil {
			c.forgetCosts()
		}
		return rounded
	}
	if s.narrow != nil {
		return c.stored(c.rescale(function, *s.narrow, places), typ)
	}
	isRounded := function == "round" && places >= 0 && places < e.typ.scale
	if places < e.typ.scale {
		e = e.as(call(function, e.sql, itoa(places)), e.typ)
	}
	result := e.as(decimal(e, typ.decimalWidth(), typ.scale), typ)
	switch {
	case isRounded && s.float != nil && places < floatDigits/2:
		return c.roundedAsFloat(*s.float, result)
	case isRounded && s.undone != "":
		return result.knowing(shortcuts{undone: call("concat", s.undone, "' round "+itoa(places)+"'")})
	}
	return result
}

// rounding makes the numeric forms of round, trunc, floor and ceil.
func rounding(function string) builder {
	return func(c *compiler, args []expr) expr {
		if len(args) == 1 {
			return c.rescale(function, args[0], 0)
		}
		if places := args[1].literal; places != nil && !places.null {
			if count, _ := smallInteger(places.text); max(count, -count) <= narrowDigits {
				return c.rescale(function, args[0], count)
			}
		}
		typ := decimalType(args[0].typ.digits+1, args[0].typ.scale)
		typ.loose = true
		rounded := c.apply(c.roundTo(function, "$1", "$2", -typ.digits, typ.scale),
			typ, c.stored(args[0], typ), args[1])
		rounded.places = "toInt32(greatest(ifNull(" + args[1].sql + ", 0), 0))"
		if args[1].nullable {
			return rounded.unless(args[1].isNull())
		}
		return rounded
	}
}

// arithmetic makes + - * / or % on two numbers of any types.
func arithmetic(operator string) builder {
	return func(c *compiler, args []expr) expr {
		typ, _ := commonType(args)
		a, b := c.coerce(args[0], typ), c.coerce(args[1], typ)
		if operator == "/" && !a.typ.loose || operator == "%" {
			b = divisor(a, b)
		}
		if typ.is(pgtypes.Numeric) && (args[0].isUInt64() || args[1].isUInt64()) {
			c.noteCost(wideUnsigned)
		}
		switch {
		case typ.isInteger():
			return c.integerArithmetic(operator, a, b)
		case typ.isFloat():
			if operator == "/" {
				b = c.nonZero(b)
			}
			return c.stored(c.apply("($1 "+operator+" $2)", typ, a, b), typ)
		case operator == "/":
			return c.divideNumerics(a, b)
		}
		result := c.throughNarrow(operator, a, b, c.numericArithmetic(operator, a, b))
		if operator != "%" && a.known().undone+b.known().undone != "" {
			s := result.known()
			s.undone = c.leftUndone(a, operator, b)
			return result.knowing(s)
		}
		return result
	}
}

// numericArithmetic is + - * or % on numerics.
func (c *compiler) numericArithmetic(operator string, a, b expr) expr {
	if operator == "*" {
		if product, done := exactArithmetic("*", a, b, productType(a, b)); done {
			return product
		}
		return c.multiplyNumerics(a, b).placesFrom("plus", a, b)
	}
	result := widerDecimal(a.typ, b.typ)
	result.digits = min(result.digits+1, maxDigits-result.scale)
	template := "($1 " + operator + " $2)"
	if operator == "%" {
		// ClickHouse's modulo of Decimals scales them as a division does, which overflows.
		count := "reinterpretAsInt" + result.decimalWidth()
		template = "reinterpret(modulo(" + count + "($1), " + count + "($2)), '" + result.storage(false) + "')"
		if rest, done := exactRemainder(a, b, result); done {
			return rest
		}
	} else if total, done := exactArithmetic(operator, a, b, result); done {
		return total
	}
	value := c.apply(template, result, c.stored(a, result), c.stored(b, result)).placesFrom("greatest", a, b)
	value.cannotFail = operator != "%" && !result.loose
	return value
}

func isNonZeroLiteral(e expr) bool {
	return e.literal != nil && strings.ContainsAny(e.literal.text, "123456789")
}

// divisor is NULL where the dividend is, since NULL / 0 is no error.
func divisor(dividend, e expr) expr {
	if !dividend.nullable || isNonZeroLiteral(e) {
		return e
	}
	return e.unless(dividend.isNull())
}

// nonZero is a float that fails as a division by zero where it is zero.
func (c *compiler) nonZero(e expr) expr {
	if isNonZeroLiteral(e) {
		return e
	}
	return c.apply("($1 + intDiv(0, $1 != 0))", e.typ, e)
}

// integerArithmetic works in a wider type, since ClickHouse's integers wrap around.
func (c *compiler) integerArithmetic(operator string, a, b expr) expr {
	switch operator {
	case "/":
		count, hasUnits := a.inUnits()
		if by, _, isSmall := literalCount(b); hasUnits && isSmall && by > 0 && count.fits() {
			return count.divided("trunc", by, a.nullable).as(a.typ, a.nullable)
		}
		// In searching a key ClickHouse skips a widening toInt64, and then trips over the quotient's type.
		quotient := c.apply("intDiv($1, toInt64($2))", a.typ, checkedInteger(a, int8Type), b)
		// The least number by -1 is out of range, which intDiv says only of an Int64.
		if by, _ := b.inUnits(); by.low < 0 && count.low <= integerBounds[a.typ.oid].low && !a.typ.is(pgtypes.Int8) {
			return checkedInteger(quotient, a.typ)
		}
		return quotient
	case "%":
		if rest, done := exactRemainder(a, b, a.typ); done {
			return rest
		}
		return c.apply("modulo(toInt64($1), toInt64($2))", a.typ, a, b)
	}
	if result, done := exactArithmetic(operator, a, b, a.typ); done {
		return result
	}
	wide := "toInt64"
	if a.typ.is(pgtypes.Int8) {
		wide = "toInt128"
	}
	return checkedInteger(c.apply("("+wide+"($1) "+operator+" $2)", a.typ, a, b), a.typ)
}

// unary makes a function of one number that keeps its type.
func unary(function string) builder {
	return func(c *compiler, args []expr) expr {
		typ := args[0].typ.plain()
		if count := args[0].known().units; function == "negate" && count != nil && typ.isExact() && !typ.loose {
			opposite := wholeUnits(0).combine("-", *count)
			opposite.scale = count.scale
			if opposite.fits() && (!typ.isInteger() || opposite.within(integerBounds[typ.oid])) {
				return opposite.narrowed().as(typ, args[0].nullable)
			}
		}
		if typ.isInteger() {
			count, hasUnits := args[0].inUnits()
			wide := pick(hasUnits && count.fits(), "toInt64", "toInt128")
			return checkedInteger(c.apply(function+"("+wide+"($1))", typ, args[0]), typ)
		}
		return c.apply(function+"($1)", typ, c.stored(args[0], typ)).placesFrom("greatest", args[0], args[0])
	}
}

func productType(a, b expr) sqlType {
	typ := decimalType(a.typ.digits+b.typ.digits, a.typ.scale+b.typ.scale)
	typ.loose = a.typ.loose || b.typ.loose
	return typ
}

func (c *compiler) multiplyNumerics(a, b expr) expr {
	digits, scale, typ := a.typ.digits+b.typ.digits, a.typ.scale+b.typ.scale, productType(a, b)
	product := expr{typ: typ, nullable: a.nullable || b.nullable}
	if digits+scale <= maxDigits && scale <= narrowDigits {
		width := typ.decimalWidth()
		product.sql = "(" + decimal(a, width, a.typ.scale) + " * " + decimal(b, width, b.typ.scale) + ")"
		product.cannotFail = true
		return product
	}
	// Slower, but Decimal256's own operators do not notice an overflow.
	if scale > looseScale {
		product.typ = numericType
	}
	exact := call("multiplyDecimal", decimal(a, "256", a.typ.scale),
		decimal(b, "256", b.typ.scale), itoa(min(scale, looseScale+1)))
	product.sql = call("toDecimal256", call("round", exact, itoa(product.typ.scale)), itoa(product.typ.scale))
	return product
}

// throughFloat makes the numeric form of a function that only floats have.
func throughFloat(name string) builder {
	return func(c *compiler, args []expr) expr {
		return c.floatToNumeric(c.invoke(name, c.floats(args)...))
	}
}

// wholeQuotient is div, which drops the fraction.
func (c *compiler) wholeQuotient(args []expr) expr {
	a, b := args[0], divisor(args[0], args[1])
	typ := widerDecimal(a.typ, b.typ)
	count := func(e expr) string { return call("reinterpretAsInt256", decimal(e, "256", typ.scale)) }
	return expr{
		sql: call("intDiv", count(a), count(b)),
		typ: decimalType(a.typ.digits+b.typ.scale, 0), nullable: a.nullable || b.nullable,
	}
}

// numericPower is exact for a small whole exponent.
func (c *compiler) numericPower(args []expr) expr {
	if exponent := args[1].literal; exponent != nil {
		if count, isWhole := smallInteger(exponent.text); isWhole && count >= 1 && count <= 4 {
			power := args[0]
			for range count - 1 {
				power = c.multiplyNumerics(power, args[0])
			}
			return power
		}
	}
	return throughFloat("power")(c, args)
}

func numberFunctions(t functionTable) {
	for _, operator := range []string{"+", "-", "*", "/", "%"} {
		t.builder(operator+"(number, number)", arithmetic(operator))
	}
	t.builder("mod", arithmetic("%"))
	t.builder("+(number)", func(_ *compiler, args []expr) expr { return args[0] })
	t.builder("-(number)", unary("negate"))
	t.builder("abs @(number)", unary("abs"))
	t.builder("div", (*compiler).wholeQuotient)
	for names, function := range map[string]string{
		"round": "round", "trunc": "trunc", "floor": "floor", "ceil ceiling": "ceil",
	} {
		t.builder(names+"(numeric, int4?)", rounding(function))
	}
	t.template("round(float8)", "roundBankers($1)")
	t.template("ceil ceiling(float8)", "ceil($1)")
	t.template("sign(float8)", "toFloat64(if(isNaN($1), 0, sign($1)))")
	t.builder("sign(numeric)", func(c *compiler, args []expr) expr {
		return c.apply("sign($1)", decimalType(integerDigits[pgtypes.Int8], 0), args...)
	})
	t.template("sqrt(float8)", guarded("$1 < 0", sqlstate.InvalidArgumentForPower,
		"cannot take square root of a negative number", "sqrt($1)"))
	const notPositive = "cannot take logarithm of zero or a negative number"
	t.template("ln(float8)", guarded("$1 <= 0", sqlstate.InvalidArgumentForLogarithm, notPositive, "log($1)"))
	t.template("log log10(float8)", guarded("$1 <= 0", sqlstate.InvalidArgumentForLogarithm, notPositive, "log10($1)"))
	t.builder("log(numeric, numeric)", (*compiler).logarithm)
	t.template("power pow ^(float8, float8)", guarded("$1 = 0 AND $2 < 0 OR $1 < 0 AND $2 != floor($2)",
		sqlstate.InvalidArgumentForPower, "this power is undefined", "pow($1, $2)"))
	t.builder("power pow ^(numeric, numeric)", (*compiler).numericPower)
	t.template("pi", "pi()")
	t.template("atan2", "atan2($1, $2)")
	t.template("cot", "(1 / tan($1))")
	t.builder("random", (*compiler).random)
	t.builder("width_bucket(number, number, number, int4)", func(c *compiler, args []expr) expr {
		return c.apply("multiIf(($1 - $2) * sign($3 - $2) < 0, 0, ($1 - $3) * sign($3 - $2) >= 0, $4 + 1, "+
			"toInt32($4 * ($1 - $2) / ($3 - $2)) + 1)", int4Type, append(c.floats(args[:3]), args[3])...)
	})
	for name := range strings.FieldsSeq("sqrt ln log log10 exp") {
		t.builder(name+"(numeric)", throughFloat(name))
	}
	for name := range strings.FieldsSeq("trunc floor exp cbrt degrees radians sin cos tan atan sinh cosh tanh asinh") {
		t.template(name+"(float8)", name+"($1)")
	}
	for name := range strings.FieldsSeq("asin acos") {
		t.template(name, guarded("abs($1) > 1", sqlstate.NumericValueOutOfRange, "input is out of range", name+"($1)"))
	}
	for typ, shiftMask := range map[string]string{"int2": "31", "int4": "31", "int8": "63"} {
		narrow := "to" + typesByName[typ].storage(false)
		for operator, function := range map[string]string{"&": "bitAnd", "|": "bitOr", "#": "bitXor"} {
			t.template(operator+"("+typ+", "+typ+")", function+"("+narrow+"($1), "+narrow+"($2))")
		}
		t.template("~("+typ+")", "bitNot("+narrow+"($1))")
		t.template("<<("+typ+", int4)", narrow+"(bitShiftLeft(toInt64($1), bitAnd($2, "+shiftMask+")))")
		t.template(">>("+typ+", int4)", narrow+"(bitShiftRight(toInt64($1), bitAnd($2, "+shiftMask+")))")
	}
}

func (c *compiler) floats(numbers []expr) []expr {
	return mapped(numbers, func(e expr) expr { return c.cast(e, float8Type) })
}

func (c *compiler) logarithm(args []expr) expr {
	ln := func(e expr) expr { return c.invoke("ln", c.cast(e, float8Type)) }
	return c.floatToNumeric(c.invoke("/", ln(args[1]), ln(args[0])))
}
