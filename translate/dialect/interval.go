package dialect

import (
	"math"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// An interval is held as one Int128, months * 2^96 + days * 2^64 + microseconds,
// so that it can be NULL, a column of a subquery, and added or summed as it is.

// intervalParts are the texts of an interval's parts. One that is sure to be zero is "0".
type intervalParts struct{ months, days, micros string }

const (
	packedMonths = "toInt32(bitShiftRight($1 + bitShiftLeft(toInt128(1), 95), 96))"
	packedDays   = "toInt32(bitShiftRight($1 + bitShiftLeft(toInt128(1), 63), 64))"
	packedMicros = "toInt64($1)"
)

func (c *compiler) interval(parts intervalParts, nullable bool) expr {
	terms := []string{call("toInt128", parts.micros)}
	if parts.days != "0" {
		terms = append(terms, "bitShiftLeft(toInt128("+parts.days+"), 64)")
	}
	if parts.months != "0" {
		terms = append(terms, "bitShiftLeft(toInt128("+parts.months+"), 96)")
	}
	return expr{sql: "(" + strings.Join(terms, " + ") + ")", typ: intervalType, nullable: nullable, parts: &parts}
}

func (c *compiler) partsOf(e expr) intervalParts {
	if e.parts != nil {
		return *e.parts
	}
	return intervalParts{c.fill(packedMonths, e.sql), c.fill(packedDays, e.sql), c.fill(packedMicros, e.sql)}
}

// sum adds up the terms that are not "0".
func sum(terms ...string) string {
	terms = slices.DeleteFunc(terms, func(term string) bool { return term == "0" })
	switch len(terms) {
	case 0:
		return "0"
	case 1:
		return terms[0]
	}
	return "(" + strings.Join(terms, " + ") + ")"
}

// unlessZero fills a template whose value is zero when part is.
func (c *compiler) unlessZero(template, part string, args ...string) string {
	if part == "0" {
		return part
	}
	return c.fill(template, append([]string{part}, args...)...)
}

// span is an interval's microseconds, with 30 days to a month, by which intervals compare.
func (c *compiler) span(e expr) string {
	parts := c.partsOf(e)
	days := sum(c.unlessZero("(toInt64($1) * 30)", parts.months), parts.days)
	return call("toInt128", sum(c.unlessZero("(toInt128($1) * "+microsPerDay+")", days), parts.micros))
}

// shift adds an interval to a date or a timestamp: months and days by the
// calendar, and the rest as elapsed time.
func (c *compiler) shift(moment, interval expr) expr {
	typ := moment.typ
	if typ.is(pgtypes.Date) {
		typ = timestampType
	}
	if folded, done := c.foldedShift(moment, interval, typ); done {
		return folded
	}
	if count, done := c.shiftedTicks(moment, interval); done {
		return fromTicks(count, typ, moment.nullable || interval.nullable)
	}
	if c.frame.readingKeys {
		c.noteCost(computedInterval, interval)
	}
	if day, done := c.shiftedDay(moment, interval); done {
		return c.convertMoment(day, typ)
	}
	parts, zone, sql := c.partsOf(interval), c.zoneOf(moment), moment.sql
	if parts.months != "0" || parts.days != "0" {
		wall := c.wallClock(sql, zone)
		if parts.months != "0" {
			wall = call("addMonths", wall, parts.months)
		}
		if parts.days != "0" {
			wall = call("addDays", wall, parts.days)
		}
		shifted := c.instant(wall, zone)
		if _, isKnown := smallInteger(parts.days); zone != utc &&
			(!isKnown || parts.days == "0") && interval.literal == nil {
			// A repeated hour does not survive the way through the wall clock.
			shifted = call("if", parts.months+" = 0 AND "+parts.days+" = 0", inUTC(sql), shifted)
		}
		sql = shifted
	} else {
		sql = inUTC(sql)
	}
	if parts.micros != "0" {
		sql = call("addMicroseconds", sql, parts.micros)
	}
	if !interval.fixed || !c.staysInCalendar(moment, parts.days, parts.months) {
		// A month counts as an average one, 2629746 seconds.
		reach := c.fill("(toFloat64($1) + toInt64($2) * 2629746 + toInt64($3) * 86400 + $4 / 1000000)",
			inUTC(moment.sql), parts.months, parts.days, parts.micros)
		sql = call("addSeconds", sql, c.fill(c.perRow(c.calendar().check("$1")), reach))
	}
	shifted := expr{sql: sql, typ: typ, nullable: moment.nullable || interval.nullable}
	if !interval.fixed || interval.nullable || parts.months != "0" {
		return shifted
	}
	return shifted.knowing(c.shiftedShortcuts(moment, parts))
}

// shiftedTicks adds elapsed time to a moment as whole numbers. Done is false unless both have that form.
func (c *compiler) shiftedTicks(moment, interval expr) (_ units, done bool) {
	from, step := moment.known().units, interval.known().units
	if c.isFoldable(moment) && !interval.isConstant() && c.microsOf(moment)%pgtypes.MicrosPerSecond == 0 {
		from = new(wholeUnits(c.microsOf(moment) / pgtypes.MicrosPerSecond))
	}
	if from == nil || step == nil {
		return units{}, false
	}
	k, scale := c.calendar(), max(from.scale, step.scale)
	inCalendar := units{low: float64(k.first()), high: float64(k.end() - 1)}.atScale(scale)
	count := from.atScale(scale).combine("+", step.atScale(scale))
	if count.within(inCalendar) {
		return count, true
	}
	if !count.fits() || scale > 0 || interval.isConstant() {
		return units{}, false
	}
	inCalendar.sql = c.fill(c.perRow("(toInt64($1) + "+k.failIf("$1 NOT BETWEEN $2 AND $3")+")"),
		count.sql, wholeUnits(k.first()).sql, wholeUnits(k.end()-1).sql)
	inCalendar.holder = "Int64"
	return inCalendar, true
}

// shiftedDay moves a midnight as a date, by a computed number of days or months that is at most two years.
func (c *compiler) shiftedDay(moment, interval expr) (_ expr, done bool) {
	const mostDays, mostMonths = 730, 24
	from, by, zone := moment.known(), interval.known(), c.zoneOf(moment)
	if from.room == 0 || !from.isDaily && !moment.typ.is(pgtypes.Date) {
		return expr{}, false
	}
	day := expr{typ: dateType, nullable: moment.nullable || interval.nullable}
	start := call("toDate32", c.dateFields(moment, zone))
	switch {
	case by.days != nil && by.days.largest() <= mostDays:
		day.sql = call("addDays", start, by.days.sql)
	case by.months != nil && by.months.largest() <= mostMonths:
		day.sql = call("addMonths", start, by.months.sql)
	default:
		return expr{}, false
	}
	// Also a timestamp without a zone can be the start of a day in the session's.
	rules := c.rulesOf(c.zone, expr{})
	return day.knowing(shortcuts{room: roomAfter(moment)}),
		moment.typ.is(pgtypes.Date) || rules.keepsDays && !rules.skipsMidnight
}

// shiftedShortcuts are those of a moment after constant days or microseconds have been added.
func (c *compiler) shiftedShortcuts(moment expr, parts intervalParts) (s shortcuts) {
	const fewDays = 400
	from, zone := moment.known(), c.zoneOf(moment)
	if moment.typ.is(pgtypes.Date) {
		from.keys, from.isDaily = moment.groupingKeys(), true
	}
	if parts.days == "0" || zone == utc {
		s.keys = from.keys
	}
	days, isSmall := smallInteger(parts.days)
	// Far from the calendar's ends, the check in the sql cannot fail.
	if parts.micros != "0" || !isSmall || max(days, -days) > fewDays || !c.rulesOf(zone, expr{}).keepsDays ||
		!c.staysInCalendar(moment, parts.days, "0") {
		return s
	}
	s.day, s.isDaily = call("addDays", call("toDate32", c.dateFields(moment, zone)), parts.days), from.isDaily
	s.room = roomAfter(moment)
	if s.isDaily {
		s.keys = from.keys
	}
	return s
}

// inDays makes an interval of elapsed time, with each 24 hours as a day.
func (c *compiler) inDays(months, micros string, nullable bool) expr {
	return c.interval(intervalParts{
		months, call("intDiv", micros, "toInt64("+microsPerDay+")"),
		call("modulo", micros, "toInt64("+microsPerDay+")"),
	}, nullable)
}

func (c *compiler) difference(args []expr) expr {
	if args[0].known().isDaily && args[1].known().isDaily {
		c.noteCost(betweenMidnights, args...)
	}
	later, earlier := ticksOf(args[0]), ticksOf(args[1])
	scale := max(later.scale, earlier.scale)
	elapsed := later.atScale(scale).combine("-", earlier.atScale(scale))
	const daysInCalendar = 10_000 * 366
	return c.inDays("0", elapsed.atScale(6).sql, anyNullable(args)).
		knowing(shortcuts{elapsed: &elapsed, extent: daysInCalendar / float64(math.MaxInt32)})
}

// age subtracts field by field, borrowing the length of the earlier month.
func (c *compiler) age(args []expr) expr {
	if len(args) == 1 {
		args = []expr{c.cast(c.today(), args[0].typ), args[0]}
	}
	walls := mapped(args, func(e expr) string { return c.wallClock(e.sql, c.zoneOf(e)) })
	const (
		sinceMonthBegan = "(toUnixTimestamp64Micro($1) - toInt64(" + firstOfMonth + ") * " + microsPerDay + ")"
		monthNumber     = "(toInt64(toYear($1)) * 12 + toMonth($1))"
	)
	sign := "sign(" + epochMicros(args[0].sql) + " - " + epochMicros(args[1].sql) + ")"
	micros := "(" + c.fill(sinceMonthBegan, walls[0]) + " - " + c.fill(sinceMonthBegan, walls[1]) + ")"
	borrowed := c.fill("if($1 * $2 < 0, $1, 0)", sign, micros)
	monthLength := c.fill("toInt64(toDayOfMonth(subtractDays(addMonths("+firstOfMonth+", 1), 1)))",
		call("least", walls...))
	return c.inDays("("+c.fill(monthNumber, walls[0])+" - "+c.fill(monthNumber, walls[1])+" - "+borrowed+")",
		"("+micros+" + "+borrowed+" * "+monthLength+" * "+microsPerDay+")", anyNullable(args))
}

func (c *compiler) justifyHours(args []expr) expr {
	parts := c.partsOf(args[0])
	micros := "(toInt128(" + parts.days + ") * " + microsPerDay + " + " + parts.micros + ")"
	return c.interval(intervalParts{
		parts.months, c.checkedPart(call("intDiv", micros, microsPerDay)),
		call("toInt64", call("modulo", micros, "toInt128("+microsPerDay+")")),
	}, args[0].nullable)
}

// intervalUnits are the parameters of make_interval, in order.
var intervalUnits = []string{"years", "months", "weeks", "days", "hours", "mins", "secs"}

func (c *compiler) makeInterval(nodes []*pg.Node) expr {
	total := c.typed(literal{text: "0", location: -1}, intervalType)
	for i, node := range nodes {
		if named := node.GetNamedArgExpr(); named != nil {
			i, node = slices.Index(intervalUnits, named.Name), named.Arg
		}
		if i < 0 || i >= len(intervalUnits) {
			panic(reject(sqlstate.UndefinedFunction, "function make_interval has no such parameter"))
		}
		count := int4Type
		if intervalUnits[i] == "secs" {
			count = float8Type
		}
		unit := c.typed(literal{text: "1 " + intervalUnits[i], location: -1}, intervalType)
		total = c.addIntervals([]expr{total, c.invoke("*", unit, c.coerce(c.expr(node), count))})
	}
	return total
}

// clockText writes microseconds, not negative, as 01:02:03.5.
func (c *compiler) clockText(micros string) string {
	return c.fill(withoutTrailingZeros, c.fill(
		"concat(if($1 < 36000000000, '0', ''), toString(intDiv($1, 3600000000)), "+
			"substring(toString(fromUnixTimestamp64Micro(toInt64($1 % 3600000000), 'UTC')), 14))", micros))
}

// intervalText writes an interval in PostgreSQL's default style, where a
// positive part has a sign only if the one before it is negative.
func (c *compiler) intervalText(e expr) string {
	// The parts are worked out once, in a lambda.
	const (
		counted = "if($1 = 0, '', concat(toString($1), ' $2', if($1 = 1, ' ', 's ')))"
		joined  = `replaceRegexpAll(trimRight(concat($1)), '(-\\d+ \\w+ )(\\d)', '\\1+\\2')`
	)
	clock := "if(_us = 0 AND (_mo != 0 OR _d != 0), '', concat(if(_us < 0, '-', ''), " + c.clockText("abs(_us)") + "))"
	pieces := []string{
		c.fill(counted, "intDiv(_mo, 12)", "year"),
		c.fill(counted, "(_mo % 12)", "mon"), c.fill(counted, "_d", "day"), clock,
	}
	parts := c.partsOf(e)
	return "arrayMap((_mo, _d, _us) -> " + strings.Replace(joined, "$1", strings.Join(pieces, ", "), 1) +
		", [toInt64(" + parts.months + ")], [toInt64(" + parts.days + ")], [toInt64(" + parts.micros + ")])[1]"
}

// plusInterval adds an interval to a moment, a time of day or another interval.
func (c *compiler) plusInterval(value, interval expr) expr {
	switch {
	case value.typ.isMoment():
		return c.shift(value, interval)
	case value.typ.is(pgtypes.Interval):
		return c.addIntervals([]expr{value, interval})
	}
	return expr{
		sql: timeOfDay("(" + value.sql + " + " + c.partsOf(interval).micros + ")"),
		typ: timeType, nullable: value.nullable || interval.nullable,
	}
}

func intervalFunctions(t functionTable) {
	t.builder("-(interval)", (*compiler).negateInterval)
	t.builder("+(moment|time|interval, interval)", func(c *compiler, args []expr) expr {
		return c.plusInterval(args[0], args[1])
	})
	t.builder("+(interval, moment|time)", func(c *compiler, args []expr) expr {
		return c.plusInterval(args[1], args[0])
	})
	t.builder("-(moment|time|interval, interval)", func(c *compiler, args []expr) expr {
		return c.plusInterval(args[0], c.negateInterval(args[1:]))
	})
	t.Define("*(float8, interval)", function{build: scaling("*"), keepsNumbers: true})
	t.Define("*(interval, float8)", function{build: scaling("*"), keepsNumbers: true})
	t.builder("/(interval, float8)", scaling("/"))
	t.builder("-(timestamp|timestamptz, moment)", (*compiler).difference)
	t.builder("-(time, time)", func(c *compiler, args []expr) expr {
		return c.cast(c.apply("($1 - $2)", timeType, args...), intervalType)
	})
	t.builder("age(moment, moment?)", (*compiler).age)
	t.builder("justify_days", (*compiler).justifyDays)
	t.builder("justify_interval", (*compiler).justifyInterval)
	t.builder("overlaps(timestamp|timestamptz|time, *, *, *)", (*compiler).overlaps)
	t.builder("justify_hours", (*compiler).justifyHours)
}

// hasISOIntervals reports whether text in the query would need that style. The session itself gives it to a result.
func (c *compiler) hasISOIntervals() bool {
	if c.writesResult {
		return false
	}
	style, _ := c.Environment.Setting("IntervalStyle")
	return style == "iso_8601"
}
