package dialect

import (
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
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
	return c.fill("addSeconds(toDateTime64($1, 6, 'UTC'), timeZoneOffset(toDateTime64($1, 6, $2)))", instant, zone)
}

// instant is when a clock in the zone shows a time. Like PostgreSQL, and
// unlike ClickHouse, it takes the later reading of a skipped or repeated one.
func (c *compiler) instant(wallClock, zone string) string {
	if zone == utc {
		return wallClock
	}
	return c.fill("subtractSeconds($1, timeZoneOffset(toTimeZone(subtractSeconds($1, "+
		"timeZoneOffset(toTimeZone(addHours($1, 24), $2))), $2)))", wallClock, zone)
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

func (c *compiler) convertMoment(e expr, to sqlType) expr {
	switch {
	case e.literal != nil && e.typ.is(pgtypes.Date):
		return c.typed(literal{text: e.literal.text, location: -1}, to)
	case to.is(pgtypes.Date):
		return e.as(call("toDate32", c.local(e)), to)
	case to.is(pgtypes.Timestamp):
		return e.as(c.wallClock(e.sql, c.zoneOf(e)), to)
	case e.typ.is(pgtypes.Date):
		return e.as(inZone(e.sql, c.zone), to)
	}
	return e.as(c.instant(inUTC(e.sql), c.zone), to)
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
		return value.as(c.wallClock(value.sql, c.zoneArgument(zone)), result).near(value, zoneDays)
	}
	return value.as(c.instant(inUTC(value.sql), c.zoneArgument(zone)), result).near(value, zoneDays)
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

// truncations are date_trunc's, of a local time $1 in the zone $2.
var truncations = map[string]string{
	"microsecond": "$1",
	"millisecond": "subtractMicroseconds($1, positiveModulo(toUnixTimestamp64Micro($1), 1000))",
	"second":      "subtractMicroseconds($1, positiveModulo(toUnixTimestamp64Micro($1), 1000000))",
	"minute":      "subtractMicroseconds($1, " + microsOfMinute + ")",
	"hour":        "subtractMicroseconds($1, " + microsOfMinute + " + toInt64(toMinute($1)) * 60000000)",
	"day":         "toDateTime64(toDate32($1), 6, $2)",
	"week":        "toDateTime64(subtractDays(toDate32($1), toDayOfWeek($1) - 1), 6, $2)",
	"month":       "toDateTime64(" + firstOfMonth + ", 6, $2)",
	"quarter":     "toDateTime64(subtractMonths(" + firstOfMonth + ", (toMonth($1) - 1) % 3), 6, $2)",
	"year":        "toDateTime64(" + firstOfYear + ", 6, $2)",
}

// Before 25.4, ClickHouse's own truncations know no date before 1970.
const (
	microsOfMinute = "positiveModulo(toUnixTimestamp64Micro($1) + toInt64(timeZoneOffset($1)) * 1000000, 60000000)"
	firstOfMonth   = "subtractDays(toDate32($1), toDayOfMonth($1) - 1)"
	firstOfYear    = "subtractDays(toDate32($1), toDayOfYear($1) - 1)"
)

// yearsInto says how far a local time $1 is into a unit of many years.
var yearsInto = map[string]string{
	"decade": "toYear($1) % 10", "century": "(toYear($1) - 1) % 100", "millennium": "(toYear($1) - 1) % 1000",
}

func (c *compiler) dateTrunc(args []expr) expr {
	value := args[1]
	zone, local := c.zoneOf(value), c.local(value)
	if len(args) == 3 {
		zone = c.zoneArgument(args[2])
		local = inZone(value.sql, zone)
	}
	return c.byUnit(args[0], commonUnits, func(unit string) expr {
		truncation, found := truncations[unit]
		if years := yearsInto[unit]; years != "" {
			k := c.calendar()
			years += " + " + k.failIf("toYear($1) - "+years+" < "+itoa(k.firstYear))
			truncation = "toDateTime64(subtractYears(" + firstOfYear + ", " + years + "), 6, $2)"
		} else if !found {
			panic(unknownUnit(unit, value.typ))
		}
		return value.as(c.fill(truncation, local, zone), value.typ).near(value, zoneDays+unitDays[unit])
	})
}

// partTemplates read the parts of a moment $1, or of an interval's months $1, days $2 and microseconds $3.
var partTemplates = [...]string{
	sem.Year: "toYear($1)", sem.ISOYear: "toISOYear($1)", sem.Month: "toMonth($1)", sem.ISOWeek: "toISOWeek($1)",
	sem.DayOfYear: "toDayOfYear($1)", sem.DayOfMonth: "toDayOfMonth($1)", sem.ISODayOfWeek: "toDayOfWeek($1)",
	sem.JulianDay: "(toInt32(toDate32($1)) + 2440588)", sem.EpochMicros: "toUnixTimestamp64Micro($1)",
	sem.Hour: "toHour($1)", sem.Minute: "toMinute($1)",
	sem.SecondOfDay:    "(toHour($1) * 3600 + toMinute($1) * 60 + toSecond($1))",
	sem.MicrosOfMinute: microsOfMinute,
	sem.ZoneOffset:     "timeZoneOffset($1)", sem.Months: "$1", sem.Days: "$2", sem.Micros: "$3",
	sem.TotalMicros: "((toInt128(intDiv($1, 12)) * 31557600 + toInt64($1 % 12) * 2592000 + toInt64($2) * 86400) " +
		"* 1000000 + $3)",
}

func fieldTemplate(field sem.Field) string {
	template := partTemplates[field.Part]
	step := func(function string, operand int64) {
		if operand != 0 {
			template = call(function, template, call("toInt64", itoa(int(operand))))
		}
	}
	step("plus", field.Add)
	step("intDiv", field.Divide)
	step("modulo", field.Modulo)
	step("plus", field.Plus)
	return template
}

// epochDigits bounds the seconds in any timestamp or interval.
const epochDigits = 13

// extraction makes extract, whose result is numeric, or date_part, whose is a float.
func extraction(result sqlType) builder {
	return func(c *compiler, args []expr) expr {
		value := args[1]
		if value.typ.is(pgtypes.Time) {
			if unit := args[0].literal; unit != nil && !slices.Contains(
				[]string{"microsecond", "millisecond", "second", "minute", "hour", "epoch"}, sem.Unit(unit.text)) {
				panic(unknownUnit(unit.text, timeType))
			}
			value = c.cast(value, intervalType)
		} else if value.typ.is(pgtypes.Date) && result.isFloat() {
			value = c.cast(value, timestampType)
		}
		return c.byUnit(args[0], commonUnits+" epoch", func(unit string) expr {
			if unit == "julian" && (result.isFloat() && value.typ.isMoment() || value.typ.is(pgtypes.Date)) {
				return c.julianDay(value, result)
			}
			sql, scale := c.fieldOf(unit, value)
			unitsInOne := "1" + strings.Repeat("0", scale)
			switch {
			case result.isFloat():
				return value.as("(toFloat64("+sql+") / "+unitsInOne+")", result)
			case scale > 0:
				sql = "(" + call("toDecimal128", sql, itoa(scale)) + " / " + unitsInOne + ")"
			}
			return value.as(sql, decimalType(epochDigits, scale))
		})
	}
}

// julianDay counts days and, as a float, their fraction.
func (c *compiler) julianDay(value expr, result sqlType) expr {
	day := c.fill(partTemplates[sem.JulianDay], c.local(value))
	if !result.isFloat() {
		return value.as(day, decimalType(epochDigits, 0))
	}
	return value.as("("+day+" + "+c.cast(value, timeType).sql+" / "+microsPerDay+")", result)
}

// fieldOf returns a field of the value as a whole number, of which the last scale digits are a fraction.
func (c *compiler) fieldOf(unit string, value expr) (sql string, scale int) {
	field, found, err := sem.FieldOf(unit, value.typ.oid)
	if !must(found, err) {
		panic(unknownUnit(unit, value.typ))
	}
	if !value.typ.is(pgtypes.Interval) {
		return c.fill(fieldTemplate(field), c.local(value)), field.Scale
	}
	parts := c.partsOf(value)
	sql = c.fill(fieldTemplate(field), parts.months, parts.days, parts.micros)
	if value.nullable && value.parts != nil {
		// The field may come from a part that is a constant.
		sql = call("if", value.isNull(), "NULL", sql)
	}
	return sql, field.Scale
}

func (c *compiler) dateBin(args []expr) expr {
	stride, value, origin := c.partsOf(args[0]), args[1], args[2]
	if stride.months != "0" && args[0].literal != nil {
		panic(invalid(sqlstate.FeatureNotSupported,
			"timestamps cannot be binned into intervals containing months or years"))
	}
	binned := c.fill(guarded("$3 <= 0", sqlstate.DatetimeFieldOverflow, "stride must be greater than zero",
		"($1 - positiveModulo($1 - $2, $3))"), epochMicros(value.sql),
		epochMicros(origin.sql), call("toInt64", c.span(args[0])))
	return expr{sql: fromEpochMicros(binned), typ: value.typ, nullable: anyNullable(args)}
}

// staysInCalendar reports whether moving a value needs no check, which would cost
// the use of a key. A column is taken to hold the years 1900 to 2299.
func (c *compiler) staysInCalendar(moment expr, days, months string) bool {
	mostDays, mostMonths := 100_000, 12_000
	if moment.origin != nil {
		moment = moment.origin.value
	}
	if c.calendar() == shortCalendar {
		// A Date or a DateTime has seventy years of room on each side.
		mostDays, mostMonths = 10_000, 400
		if moment.sql != now && (moment.native == nil || !hasUnsignedDays(moment.native.Base())) {
			return false
		}
	}
	dayCount, fewDays := smallInteger(days)
	monthCount, fewMonths := smallInteger(months)
	return (moment.isColumn || moment.param > 0 || moment.sql == now) && fewDays && fewMonths &&
		max(dayCount, -dayCount) <= mostDays && max(monthCount, -monthCount) <= mostMonths
}

func hasUnsignedDays(t *chtype.Type) bool {
	return t.Kind == chtype.Date && t.Size == 2 || t.Kind == chtype.DateTime && t.Size == 4
}

// addingDays makes date + integer, in either order, or date - integer.
func addingDays(function, operator string) builder {
	return func(c *compiler, args []expr) expr {
		date, days := args[0], args[1]
		if days.typ.is(pgtypes.Date) {
			date, days = days, date
		}
		template := function + "(toDate32($1), $2)"
		if days.literal == nil || !c.staysInCalendar(date, days.literal.text, "0") {
			template = function + "(toDate32($1), $2 + " +
				c.calendar().check("(toInt64(toDate32($1)) "+operator+" $2) * 86400") + ")"
		}
		return c.apply(template, dateType, date, days)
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
		return c.apply(fromEpochMicros("roundBankers($1 * 1000000) + "+c.calendar().check("$1")),
			timestampTZType, args...)
	})
	t.builder("to_timestamp(text, text)", (*compiler).toTimestamp)
	t.builder("to_date", (*compiler).toDate)
	t.builder("to_char(moment, text)", (*compiler).momentToChar)
	t.Define("to_char(number, text)", function{build: (*compiler).numberToChar, keepsNumbers: true})
	t.builder("make_date", func(c *compiler, args []expr) expr {
		isConstant := !slices.ContainsFunc(args, func(e expr) bool { return !e.isConstant() })
		return expr{sql: c.fill(c.makeDate(isConstant), mapped(args, sqlOf)...), typ: dateType, nullable: true}
	})
	t.template("make_time", makeTime)
	t.builder("timestamptz(date, time)", func(c *compiler, args []expr) expr {
		return c.cast(c.invoke("+", args...), timestampTZType)
	})
	t.builder("make_timestamp", (*compiler).makeTimestamp)
	t.builder("make_timestamptz", (*compiler).makeTimestampTZ)
}
