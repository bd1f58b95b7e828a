package dialect

import (
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// A timestamp is a DateTime64 whose reading in UTC is the wall clock. A
// timestamptz is a DateTime or DateTime64 of any zone, so that a column needs
// no conversion, and whatever depends on a zone must name one.

const (
	utc          = "'UTC'"
	microsPerDay = "86400000000"
	now          = "now64(6, 'UTC')"
)

func inUTC(sql string) string { return inZone(sql, utc) }

func inZone(sql, zone string) string { return call("toDateTime64", sql, "6", zone) }

func epochMicros(sql string) string { return call("toUnixTimestamp64Micro", inUTC(sql)) }

func fromEpochMicros(sql string) string {
	return call("fromUnixTimestamp64Micro", call("toInt64", sql), utc)
}

func timeOfDay(micros string) string {
	return call("toInt64", call("positiveModulo", call("toInt64", micros), "toInt64("+microsPerDay+")"))
}

// wallClock is what a clock in the zone shows at an instant.
func (c *compiler) wallClock(instant, zone string) string {
	if zone == utc {
		return inUTC(instant)
	}
	return c.fill("addSeconds(toDateTime64($1, 6, 'UTC'), "+c.offsetIn(zone, "toDateTime64($1, 6, $2)")+")",
		instant, zone)
}

// instant is when a clock in the zone shows a time. Like PostgreSQL, and
// unlike ClickHouse, it takes the later reading of a skipped or repeated one.
func (c *compiler) instant(wallClock, zone string) string {
	if zone == utc {
		return wallClock
	}
	guess := "subtractSeconds($1, " + c.offsetIn(zone, "toTimeZone(addHours($1, 24), $2)") + ")"
	return c.fill("subtractSeconds($1, "+c.offsetIn(zone, "toTimeZone("+guess+", $2)")+")", wallClock, zone)
}

// zoneOf is the zone in which a date or a timestamp shows its fields.
func (c *compiler) zoneOf(e expr) string {
	if e.typ.is(pgtypes.TimestampTZ) {
		return c.zone
	}
	return utc
}

// local is e as a DateTime64 whose fields are those that PostgreSQL shows.
func (c *compiler) local(e expr) string {
	if zone := c.zoneOf(e); zone != utc {
		return inZone(e.sql, zone)
	}
	return inUTC(e.sql)
}

// clockIn is a timestamp that shows its fields in a zone. Unlike local, it keeps the precision.
func (c *compiler) clockIn(e expr, zone string) string {
	if clock := e.known().clock; clock != "" && zone == c.zoneOf(e) {
		return clock
	}
	if e.typ.is(pgtypes.Date) {
		return inUTC(e.sql)
	}
	return call("toTimeZone", e.sql, zone)
}

// dateFields is the cheapest value that has the date which e has in a zone.
func (c *compiler) dateFields(e expr, zone string) string {
	if day := e.known().day; day != "" && zone == c.zoneOf(e) {
		return day
	}
	if e.typ.is(pgtypes.Date) {
		return e.sql
	}
	return c.clockIn(e, zone)
}

func (c *compiler) convertMoment(e expr, to sqlType) expr {
	from, zone := e.known(), c.zoneOf(e)
	s := shortcuts{room: roomAfter(e)}
	switch {
	case e.literal != nil && e.typ.is(pgtypes.Date), c.isFoldable(e):
		return c.momentOnClock(c.wallOf(e), to)
	case to.is(pgtypes.Date):
		if from.isDaily {
			s.keys = from.keys
		}
		if c.rulesOf(zone, e).keepsDays {
			s.inverse = &inverse{operand: e, after: nextDay(time.UTC, c.locationOf(zone))}
		}
		day := e.as(call("toDate32", c.dateFields(e, zone)), to).knowing(s)
		day.cannotFail = true
		return day
	case e.typ.is(pgtypes.Date):
		// East of UTC, a Date's first midnight is before 1970, and ClickHouse would take the next.
		start := e.as(c.startOfDay(call("toDate32", e.sql), c.zoneOf(expr{typ: to}), e), to)
		if c.rulesOf(c.zoneOf(start), e).keepsDays {
			s.keys, s.day, s.isDaily = e.groupingKeys(), e.sql, true
			s.inverse = &inverse{operand: e, after: nextDay(c.locationOf(c.zoneOf(start)), time.UTC)}
		}
		return start.knowing(s)
	case to.is(pgtypes.Timestamp):
		return c.wallClockOf(e, zone)
	}
	return c.instantOf(e, c.zone)
}

// wallClockOf is what a clock in a zone shows at an instant.
func (c *compiler) wallClockOf(e expr, zone string) expr {
	from := e.known()
	s := shortcuts{clock: c.clockIn(e, zone), room: roomAfter(e)}
	if zone == c.zoneOf(e) {
		s.day, s.isDaily = from.day, from.isDaily
	}
	if s.isDaily || zone == utc {
		s.keys = from.keys
	}
	if zone == utc {
		s.units, s.inverse = from.units, sameInUTC(e)
	}
	return e.as(c.wallClock(e.sql, zone), timestampType).knowing(s)
}

// instantOf is when a clock in a zone shows a timestamp.
func (c *compiler) instantOf(e expr, zone string) expr {
	from := e.known()
	s := shortcuts{room: roomAfter(e)}
	if from.isDaily && c.rulesOf(zone, e).keepsDays || zone == utc {
		s.keys = from.keys
	}
	if zone == utc {
		s.units, s.inverse = from.units, sameInUTC(e)
	}
	return e.as(c.instant(inUTC(e.sql), zone), timestampTZType).knowing(s)
}

func sameInUTC(e expr) *inverse {
	return &inverse{operand: e, after: func(micros int64) int64 { return micros + 1 }}
}

// zoneArgument quotes the name of a time zone.
func (c *compiler) zoneArgument(e expr) string {
	if e.param > 0 {
		return call("assumeNotNull", e.sql)
	}
	return sqllex.QuoteString(must(zoneName(constantText(e, "a time zone", "UTC"))))
}

// MSK was an hour further east from 2011 to 2014.
const (
	toMoscow   = "addHours($1, 3 + ($1 >= toDateTime(1301180400) AND $1 < toDateTime(1414274400)))"
	fromMoscow = "subtractHours($1, 3 + ($1 >= toDateTime(1301191200) AND $1 < toDateTime(1414285200)))"
)

// atTimeZone compiles AT TIME ZONE.
func (c *compiler) atTimeZone(args []expr) expr {
	zone, value := args[0], args[1]
	result := timestampType
	if value.typ.is(pgtypes.Timestamp) {
		result = timestampTZType
	}
	switch {
	case zone.typ.is(pgtypes.Interval) && result == timestampType:
		return c.shift(value.as(inUTC(value.sql), result), zone)
	case zone.typ.is(pgtypes.Interval):
		shifted := c.shift(value, c.invoke("-", zone))
		return shifted.as(shifted.sql, result)
	case zone.param == 0 && strings.EqualFold(constantText(zone, "a time zone", "UTC"), "MSK"):
		return value.as(c.fill(pick(result == timestampType, toMoscow, fromMoscow), inUTC(value.sql)), result)
	case result == timestampType:
		return c.wallClockOf(value, c.zoneArgument(zone)).near(value, zoneDays)
	}
	return c.instantOf(value, c.zoneArgument(zone)).near(value, zoneDays)
}

func unknownUnit(unit string, typ sqlType) failure {
	unknown := invalid(sqlstate.InvalidParameterValue, "unit %q not recognized for type %s", unit, typ)
	unknown.evidence = when(clickHouseIntervalUnits[unit], "the unit "+unit)
	return unknown
}

// byUnit lets a function take its unit from a parameter or a column, by trying each.
func (c *compiler) byUnit(unit expr, units string, compile func(unit string) expr) expr {
	if unit.literal != nil {
		return compile(sem.Unit(constantText(unit, "a unit", "day")))
	}
	names := strings.Fields(units)
	results := c.unify("unit", mapped(names, compile))
	var args []string
	chosen := call("lower", unit.sql)
	for i, name := range names {
		args = append(args, chosen+" = '"+name+"'", results[i].sql)
	}
	args = append(args, failIf(chosen+" NOT IN ('"+strings.Join(names, "', '")+"')",
		sqlstate.InvalidParameterValue, "unit not recognized"), "NULL", "NULL")
	return expr{sql: call("multiIf", args...), typ: results[0].typ, nullable: true}
}

const commonUnits = "second minute hour day week month quarter year"

const (
	microsOfMinute = "positiveModulo(toUnixTimestamp64Micro($1) + toInt64(timeZoneOffset($1)) * 1000000, 60000000)"
	firstOfMonth   = "subtractDays(toDate32($1), toDayOfMonth($1) - 1)"
)

func (c *compiler) dateBin(args []expr) expr {
	stride, value, origin := c.partsOf(args[0]), args[1], args[2]
	if stride.months != "0" && args[0].literal != nil {
		panic(invalid(sqlstate.FeatureNotSupported,
			"timestamps cannot be binned into intervals containing months or years"))
	}
	step, isSmall := smallInterval(args[0])
	if isSmall && step > 0 && isInner(origin, c.Session.Zone) {
		start := must(momentMicros(origin.literal.text, origin.typ.oid, c.Session.Zone))
		return c.binned(value, step, (start%step+step)%step)
	}
	binned := c.fill(guarded("$3 <= 0", sqlstate.DatetimeFieldOverflow, "stride must be greater than zero",
		"($1 - positiveModulo($1 - $2, $3))"), epochMicros(value.sql),
		epochMicros(origin.sql), call("toInt64", c.span(args[0])))
	return expr{sql: fromEpochMicros(binned), typ: value.typ, nullable: anyNullable(args)}
}

// smallInterval returns the microseconds in a literal of at most some years, with 24 hours to a day.
func smallInterval(e expr) (micros int64, isSmall bool) {
	const mostDays = 3000
	span, isLiteral := literalSpan(e)
	if !isLiteral {
		return 0, false
	}
	return int64(span.Days)*pgtypes.MicrosPerDay + span.Micros, span.Months == 0 &&
		max(span.Days, -span.Days) < mostDays && span.Micros/pgtypes.MicrosPerDay < mostDays &&
		span.Micros/pgtypes.MicrosPerDay > -mostDays
}

// staysInCalendar reports whether moving a value needs no check, which would cost
// the use of a key. A column is taken to hold the years 1900 to 2299.
func (c *compiler) staysInCalendar(moment expr, days, months string) bool {
	const mostDays, mostMonths = 100_000, 12_000
	dayCount, fewDays := smallInteger(days)
	monthCount, fewMonths := smallInteger(months)
	dayCount, monthCount = max(dayCount, -dayCount), max(monthCount, -monthCount)
	switch {
	case !fewDays || !fewMonths || dayCount > mostDays || monthCount > mostMonths:
		return false
	case dayCount/365+monthCount/12+2 < moment.known().room:
		return true
	case c.calendar() == shortCalendar:
		return false
	case moment.origin != nil:
		moment = moment.origin.value
	}
	return moment.isColumn || moment.param > 0 || moment.sql == now
}

// addingDays makes date + integer, in either order, or date - integer.
func addingDays(function, operator string) builder {
	return func(c *compiler, args []expr) expr {
		date, days := args[0], args[1]
		if days.typ.is(pgtypes.Date) {
			date, days = days, date
		}
		if count, _, isSmall := literalCount(days); isSmall && c.isFoldable(date) && max(count, -count) < 10_000 {
			return c.momentOnClock(c.wallOf(date).AddDate(0, 0, int(count)*map[string]int{"+": 1, "-": -1}[operator]),
				dateType)
		}
		template := function + "(toDate32($1), $2)"
		if days.literal == nil || !c.staysInCalendar(date, days.literal.text, "0") {
			template = function + "(toDate32($1), $2 + " +
				c.perRow(c.calendar().check("(toInt64(toDate32($1)) "+operator+" $2) * 86400")) + ")"
		}
		moved := c.apply(template, dateType, date, days)
		if days.literal != nil {
			return moved.keyedLike(date)
		}
		return moved
	}
}

var makeTime = guarded("least($1, $2, $3) < 0 OR $2 > 59 OR $3 > 60 OR ($1 * 60 + $2) * 60 + $3 > 86400",
	sqlstate.DatetimeFieldOverflow, "time field value out of range",
	"toInt64(($1 * 60 + $2) * 60000000 + round($3 * 1000000))")

func (c *compiler) makeTimestamp(args []expr) expr {
	return c.invoke("+", c.invoke("make_date", args[:3]...), c.invoke("make_time", args[3:6]...))
}

func (c *compiler) makeTimestampTZ(args []expr) expr {
	if len(args) == 6 {
		return c.cast(c.makeTimestamp(args), timestampTZType)
	}
	// Here, unlike after AT TIME ZONE, a number counts east of Greenwich.
	if zone := constantText(args[6], "a time zone", "UTC"); zone != "" &&
		strings.ContainsAny(zone[:1], "+-0123456789") {
		if !strings.ContainsAny(zone[:1], "+-") {
			panic(invalid(sqlstate.InvalidParameterValue, `a numeric time zone must start with "+" or "-"`))
		}
		offset := must(pgtypes.ParseMoment(pgtypes.TimestampTZ, "2000-01-01 00:00"+zone, 0, nil)).Offset
		args[6] = c.typed(literal{text: itoa(int(offset)), location: -1}, intervalType)
	}
	return c.atTimeZone([]expr{args[6], c.makeTimestamp(args)})
}

func momentFunctions(t functionTable) {
	const datePlusTime = "addMicroseconds(toDateTime64($1, 6, 'UTC'), $2)"
	t.builder("now transaction_timestamp", (*compiler).transactionStart)
	t.builder("statement_timestamp", func(c *compiler, _ []expr) expr { return c.statementStart() })
	t.builder("clock_timestamp", func(c *compiler, _ []expr) expr {
		if c.isOnce() {
			return c.drawnTime(time.Now())
		}
		c.require(capability.ClockTimestamp)
		return expr{sql: "nowInBlock64(6, 'UTC')", typ: timestampTZType}
	})
	t.builder("+(date, int4)", addingDays("addDays", "+"))
	t.builder("+(int4, date)", addingDays("addDays", "+"))
	t.builder("-(date, int4)", addingDays("subtractDays", "-"))
	t.template("-(date, date)", "(toInt32($1) - toInt32($2))")
	t.template("+(date, time)", datePlusTime)
	t.template("+(time, date)", swapped(datePlusTime))
	t.builder("timezone(text|interval, moment)", (*compiler).atTimeZone)
	t.builder("date_trunc(text, moment, text?)", (*compiler).dateTrunc)
	t.builder("date_bin", (*compiler).dateBin)
	t.builder("extract(text, moment|time|interval)", extraction(numericType))
	t.builder("date_part(text, moment|time|interval)", extraction(float8Type))
	t.builder("to_timestamp(float8)", func(c *compiler, args []expr) expr {
		k := c.calendar()
		if seconds := args[0].known().units; seconds != nil &&
			seconds.within(units{low: float64(k.first()), high: float64(k.end() - 1)}) {
			return fromTicks(*seconds, timestampTZType, args[0].nullable).keyedLike(args[0])
		}
		return c.apply(fromEpochMicros("roundBankers($1 * 1000000) + "+c.perRow(k.check("$1"))),
			timestampTZType, args...)
	})
	t.builder("to_timestamp(text, text)", (*compiler).toTimestamp)
	t.builder("to_date", (*compiler).toDate)
	t.builder("to_char(moment, text)", (*compiler).momentToChar)
	t.Define("to_char(number, text)", function{build: (*compiler).numberToChar, keepsNumbers: true})
	t.builder("make_date", func(c *compiler, args []expr) expr {
		isConstant := !slices.ContainsFunc(args, func(e expr) bool { return !e.isConstant() })
		date := expr{sql: c.fill(c.makeDate(isConstant), mapped(args, sqlOf)...), typ: dateType, nullable: true}
		if anyNullable(args) {
			return date
		}
		var keys []string
		for _, arg := range args {
			if !arg.isConstant() {
				keys = append(keys, arg.groupingKeys()...)
			}
		}
		return date.knowing(shortcuts{keys: keys})
	})
	t.template("make_time", makeTime)
	t.builder("timestamptz(date, time)", func(c *compiler, args []expr) expr {
		return c.cast(c.invoke("+", args...), timestampTZType)
	})
	t.builder("make_timestamp", (*compiler).makeTimestamp)
	t.builder("make_timestamptz", (*compiler).makeTimestampTZ)
}
