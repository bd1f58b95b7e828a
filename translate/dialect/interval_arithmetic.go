package dialect

import (
	"math"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// Arithmetic on intervals works part by part. A part that left its range would spill into the next one
// when packed, so each result is checked, unless its extent shows that it fits.

// literalSpan is the value of an interval that is a literal other than NULL.
func literalSpan(e expr) (_ pgtypes.Span, isLiteral bool) {
	if e.literal == nil || e.literal.null {
		return pgtypes.Span{}, false
	}
	return must(pgtypes.ParseInterval(e.literal.text)), true
}

// extentOf is the largest share of its range that any part of an interval can take up.
func extentOf(e expr) float64 {
	if span, isLiteral := literalSpan(e); isLiteral {
		return max(math.Abs(float64(span.Months))/math.MaxInt32, math.Abs(float64(span.Days))/math.MaxInt32,
			math.Abs(float64(span.Micros))/math.MaxInt64)
	}
	if extent := e.known().extent; extent > 0 {
		return extent
	}
	return 1
}

func failIfOutOfRange(condition string) string {
	return failIf(condition, sqlstate.DatetimeFieldOverflow, "interval out of range")
}

// withinLimit is a whole number as an Int64, and fails if it is further from zero than limit.
func (c *compiler) withinLimit(sql string, limit int64) string {
	return c.unlessZero(c.perRow("(toInt64($1) + "+failIfOutOfRange("abs($1) > "+wholeUnits(limit).sql)+")"), sql)
}

// floatWithinLimit is the same for a float. What lies under a NULL can be NaN, at which toInt64 would fail,
// so NULL becomes 0.
func (c *compiler) floatWithinLimit(sql string, limit int64) string {
	check := failIfOutOfRange("NOT (abs(trunc($1)) <= " + wholeUnits(limit).sql + ")")
	return c.unlessZero(c.perRow("(toInt64(ifNotFinite($1, 0)) + "+check+")"), sql)
}

// checkedPart fails for more months or days than an interval holds.
func (c *compiler) checkedPart(sql string) string { return c.withinLimit(sql, math.MaxInt32) }

// checkedParts fails if any part is more than an interval holds.
func (c *compiler) checkedParts(parts intervalParts) intervalParts {
	return intervalParts{
		c.checkedPart(parts.months), c.checkedPart(parts.days), c.withinLimit(parts.micros, math.MaxInt64),
	}
}

func (c *compiler) negateInterval(args []expr) expr {
	e := args[0]
	opposite := func(count *units) *units {
		if count == nil {
			return nil
		}
		return new(wholeUnits(0).combine("-", *count))
	}
	minus := func(part string) string {
		if _, isSmall := smallInteger(part); isSmall && part != "0" {
			return strings.TrimPrefix("-"+part, "--")
		}
		return c.unlessZero("negate(toInt64($1))", part)
	}
	parts, extent := c.partsOf(e), extentOf(e)
	if extent >= 1 {
		parts = c.checkedParts(parts)
	}
	negated := c.interval(intervalParts{minus(parts.months), minus(parts.days), minus(parts.micros)}, e.nullable)
	negated.fixed = e.fixed && extent < 1
	return negated.knowing(shortcuts{
		days: opposite(e.known().days), months: opposite(e.known().months), extent: extent,
	})
}

func (c *compiler) addIntervals(args []expr) expr {
	a, b := args[0].parts, args[1].parts
	extent := extentOf(args[0]) + extentOf(args[1])
	known := shortcuts{extent: min(extent, 1)}
	if a == nil || b == nil || anyNullable(args) {
		template := "($1 + $2)"
		if extent >= 1 {
			template = c.perRow(checkedPackedSum())
		}
		return c.apply(template, intervalType, args...).knowing(known)
	}
	plus := func(x, y string, limit int64) string {
		if x == "0" || y == "0" || extent < 1 {
			return sum(x, y)
		}
		return c.withinLimit(sum(call("toInt128", x), y), limit)
	}
	return c.interval(intervalParts{
		plus(a.months, b.months, math.MaxInt32), plus(a.days, b.days, math.MaxInt32),
		plus(a.micros, b.micros, math.MaxInt64),
	}, false).knowing(known)
}

// checkedPackedSum is a template on two intervals. Each is worked out once, in a lambda.
func checkedPackedSum() string {
	check := func(part string, limit int64) string {
		a, b := strings.ReplaceAll(part, "$1", "_a"), strings.ReplaceAll(part, "$1", "_b")
		return failIfOutOfRange("abs(toInt128(" + a + ") + " + b + ") > " + wholeUnits(limit).sql)
	}
	total := sum("_a", "_b",
		check(packedMonths, math.MaxInt32), check(packedDays, math.MaxInt32), check(packedMicros, math.MaxInt64))
	return naming(total, []string{"_a", "_b"}, []string{"$1", "$2"})
}

// sumOfIntervals adds up each part by itself.
func (a aggregator) sumOfIntervals(value expr) expr {
	nullable := false
	total := func(part, wide string) string {
		if part == "0" {
			return part
		}
		addend := call(wide, part)
		if a.rows.distinct {
			// The upper half tells the intervals apart, and is cut off the sum.
			addend = "(bitShiftLeft(toInt256(" + value.sql + "), 128) + " + addend + ")"
		}
		result := a.of("sum", int8Type, value.as(addend, int8Type))
		nullable = result.nullable
		return call(wide, result.sql)
	}
	parts := a.partsOf(value)
	if parts == (intervalParts{"0", "0", "0"}) {
		parts.micros = value.sql
	}
	parts = intervalParts{total(parts.months, "toInt64"), total(parts.days, "toInt64"), total(parts.micros, "toInt128")}
	return a.interval(a.checkedParts(parts), nullable)
}

// scaling makes interval * number or interval / number.
func scaling(operator string) builder {
	return func(c *compiler, args []expr) expr {
		interval, factor := args[0], args[1]
		if factor.typ.is(pgtypes.Interval) {
			interval, factor = factor, interval
		}
		if operator == "*" {
			if product, done := c.timesWhole(interval, factor); done {
				return product
			}
		}
		return c.scaledByFloat(operator, interval, c.cast(factor, float8Type))
	}
}

// timesWhole multiplies in integers. Done is false unless the factor is whole, and the result is sure to fit
// or the interval is a literal, so that the factor alone needs checking.
func (c *compiler) timesWhole(interval, factor expr) (_ expr, done bool) {
	parts, extent := c.partsOf(interval), extentOf(interval)
	if !factor.typ.isExact() || factor.typ.scale != 0 || parts == (intervalParts{"0", "0", "0"}) {
		return expr{}, false
	}
	times, hasUnits := factor.inUnits()
	if !hasUnits || times.largest()*extent >= 1 {
		span, isLiteral := literalSpan(interval)
		if !isLiteral {
			return expr{}, false
		}
		limit := largestFactor(span)
		times = units{sql: c.withinLimit(factor.sql, limit), low: -float64(limit), high: float64(limit)}
	}
	scaled := func(part string) string { return c.unlessZero("(toInt64($1) * toInt64($2))", part, times.sql) }
	product := c.interval(intervalParts{scaled(parts.months), scaled(parts.days), scaled(parts.micros)},
		interval.nullable || factor.nullable)
	known := timesLiteral(interval, times)
	known.extent = min(times.largest()*extent, 1)
	return product.knowing(known), true
}

// largestFactor is the most that a span can be multiplied by.
func largestFactor(span pgtypes.Span) int64 {
	room := func(part, limit int64) int64 {
		if part == 0 {
			return math.MaxInt64
		}
		return max(limit/part, -(limit / part))
	}
	return min(room(int64(span.Months), math.MaxInt32), room(int64(span.Days), math.MaxInt32),
		room(span.Micros, math.MaxInt64))
}

// timesLiteral returns the shortcuts of a whole number times a literal of only months, days or whole seconds.
func timesLiteral(interval expr, times units) shortcuts {
	span, isLiteral := literalSpan(interval)
	if !isLiteral {
		return shortcuts{}
	}
	switch span {
	case pgtypes.Span{Days: span.Days}:
		return shortcuts{days: new(times.combine("*", wholeUnits(int64(span.Days))))}
	case pgtypes.Span{Months: span.Months}:
		return shortcuts{months: new(times.combine("*", wholeUnits(int64(span.Months))))}
	}
	micros, isSmall := smallInterval(interval)
	if !isSmall || interval.parts.days != "0" || micros%pgtypes.MicrosPerSecond != 0 {
		return shortcuts{}
	}
	seconds := times.combine("*", wholeUnits(micros/pgtypes.MicrosPerSecond))
	if !seconds.fits() {
		return shortcuts{}
	}
	return shortcuts{units: &seconds, elapsed: &seconds}
}

// scaledByFloat lets a fraction of a month spill into days, and one of a day into time.
func (c *compiler) scaledByFloat(operator string, interval, factor expr) expr {
	parts, nullable := c.partsOf(interval), interval.nullable || factor.nullable
	if operator == "/" {
		factor = c.nonZero(divisor(interval, factor))
	}
	scaled := func(part string) string { return c.unlessZero("($1 "+operator+" $2)", part, factor.sql) }
	months := scaled(parts.months)
	ownDays, spilled := scaled(parts.days), c.unlessZero("round(($1 % 1) * 30, 6)", months)
	// The fractions of both are added up as seconds, and only whole days of those carry over.
	seconds := c.unlessZero("round($1 * 86400, 6)",
		sum(c.unlessZero("($1 % 1)", ownDays), c.unlessZero("($1 % 1)", spilled)))
	days := sum(c.unlessZero("trunc($1)", ownDays),
		c.unlessZero("trunc($1)", spilled), c.unlessZero("trunc($1 / 86400)", seconds))
	micros := sum(c.fill("($1 "+operator+" $2)", parts.micros, factor.sql),
		c.unlessZero("(($1 % 86400) * 1000000)", seconds))
	micros = c.floatWithinLimit(call("roundBankers", micros), math.MaxInt64)
	if nullable {
		micros = c.fill("if(isNull($1) OR isNull($2), NULL, $3)", interval.sql, factor.sql, micros)
	}
	return c.interval(intervalParts{
		c.floatWithinLimit(months, math.MaxInt32), c.floatWithinLimit(days, math.MaxInt32), micros,
	}, nullable)
}
