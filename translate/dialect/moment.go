package dialect

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// A timestamp is a DateTime64 whose reading in UTC is the wall clock. A
// timestamptz is a DateTime or DateTime64 of any zone, so that a column needs
// no conversion, and whatever depends on a zone must name one.

const (
	utc          = "'UTC'"
	microsPerDay = "86400000000"
	now          = "now64(6, 'UTC')"
)

func inUTC(sql string) string {
	if strings.HasPrefix(sql, "toDateTime64(") && strings.HasSuffix(sql, ", 6, 'UTC')") {
		return sql
	}
	return inZone(sql, utc)
}

func inZone(sql, zone string) string { return call("toDateTime64", sql, "6", zone) }

func epochMicros(sql string) string { return call("toUnixTimestamp64Micro", inUTC(sql)) }

func fromEpochMicros(sql string) string {
	return call("fromUnixTimestamp64Micro", wrap("toInt64", sql), utc)
}

func timeOfDay(micros string) string {
	return call("toInt64", call("positiveModulo", wrap("toInt64", micros), "toInt64("+microsPerDay+")"))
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
	case result == timestampType:
		return value.as(c.wallClock(value.sql, c.zoneArgument(zone)), result).near(value, zoneDays)
	}
	return value.as(c.instant(inUTC(value.sql), c.zoneArgument(zone)), result).near(value, zoneDays)
}

// unitNames maps the other spellings of the units of date_trunc and extract.
var unitNames = map[string]string{
	"us": "microsecond", "usec": "microsecond", "ms": "millisecond",
	"msec": "millisecond", "s": "second", "sec": "second",
	"m": "minute", "min": "minute", "h": "hour", "hr": "hour",
	"d": "day", "w": "week", "mon": "month", "qtr": "quarter",
	"y": "year", "yr": "year", "centurie": "century", "millennia": "millennium",
}

func unitOf(e expr) string {
	unit := strings.ToLower(constantText(e, "a unit", "day"))
	if len(unit) > len("ms") {
		unit = strings.TrimSuffix(unit, "s")
	}
	if name, found := unitNames[unit]; found {
		return name
	}
	return unit
}

func unknownUnit(unit string, typ sqlType) failure {
	unknown := invalid(sqlstate.InvalidParameterValue, "unit %q not recognized for type %s", unit, typ)
	unknown.rejected = clickHouseIntervalUnits[unit]
	return unknown
}

// byUnit lets a function take its unit from a parameter or a column, by trying each.
func (c *compiler) byUnit(unit expr, units string, compile func(unit string) expr) expr {
	if unit.literal != nil {
		return compile(unitOf(unit))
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
	"minute":      "toDateTime64(dateTrunc('minute', $1), 6, $2)",
	"hour":        "toDateTime64(dateTrunc('hour', $1), 6, $2)",
	"day":         "toDateTime64(toDate32($1), 6, $2)",
	"week":        "toDateTime64(dateTrunc('week', $1), 6, $2)",
	"month":       "toDateTime64(dateTrunc('month', $1), 6, $2)",
	"quarter":     "toDateTime64(dateTrunc('quarter', $1), 6, $2)",
	"year":        "toDateTime64(dateTrunc('year', $1), 6, $2)",
	"decade":      "toDateTime64(subtractYears(toDate32(dateTrunc('year', $1)), toYear($1) % 10), 6, $2)",
	"century":     "toDateTime64(subtractYears(toDate32(dateTrunc('year', $1)), (toYear($1) - 1) % 100), 6, $2)",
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
		if unit == "millennium" {
			panic(refuse("date_trunc to a millennium"))
		} else if !found {
			panic(unknownUnit(unit, value.typ))
		}
		return value.as(c.fill(truncation, local, zone), value.typ).near(value, zoneDays+unitDays[unit])
	})
}

// field is a part of a date or a time: a whole number, of which the last scale digits are a fraction.
type field struct {
	template string
	scale    int
}

const microsOfMinute = "positiveModulo(toUnixTimestamp64Micro($1), 60000000)"

var momentFields = map[string]field{
	"microsecond":     {microsOfMinute, 0},
	"millisecond":     {microsOfMinute, 3},
	"second":          {microsOfMinute, 6},
	"minute":          {"toMinute($1)", 0},
	"hour":            {"toHour($1)", 0},
	"day":             {"toDayOfMonth($1)", 0},
	"dow":             {"(toDayOfWeek($1) % 7)", 0},
	"isodow":          {"toDayOfWeek($1)", 0},
	"doy":             {"toDayOfYear($1)", 0},
	"week":            {"toISOWeek($1)", 0},
	"month":           {"toMonth($1)", 0},
	"quarter":         {"toQuarter($1)", 0},
	"year":            {"toYear($1)", 0},
	"isoyear":         {"toISOYear($1)", 0},
	"decade":          {"intDiv(toYear($1), 10)", 0},
	"century":         {"intDiv(toYear($1) + 99, 100)", 0},
	"millennium":      {"intDiv(toYear($1) + 999, 1000)", 0},
	"epoch":           {"toUnixTimestamp64Micro($1)", 6},
	"timezone":        {"timeZoneOffset($1)", 0},
	"timezone_hour":   {"intDiv(timeZoneOffset($1), 3600)", 0},
	"timezone_minute": {"(intDiv(timeZoneOffset($1), 60) % 60)", 0},
}

// epochDigits bounds the seconds in any timestamp or interval.
const epochDigits = 13

// extraction makes extract, whose result is numeric, or date_part, whose is a float.
func extraction(result sqlType) builder {
	return func(c *compiler, args []expr) expr {
		value := args[1]
		return c.byUnit(args[0], commonUnits+" epoch", func(unit string) expr {
			part := c.fieldOf(unit, value)
			sql, typ := part.template, decimalType(epochDigits, part.scale)
			unitsInOne := "1" + strings.Repeat("0", part.scale)
			switch {
			case result.isFloat():
				return value.as("(toFloat64("+sql+") / "+unitsInOne+")", result)
			case part.scale > 0:
				sql = "(" + call("toDecimal128", sql, itoa(part.scale)) + " / " + unitsInOne + ")"
			}
			return value.as(sql, typ)
		})
	}
}

// fieldOf returns a field of the value, with its template filled.
func (c *compiler) fieldOf(unit string, value expr) field {
	fields, args := momentFields, []string{c.local(value)}
	switch {
	case unit == "julian":
		panic(refuse("the field julian"))
	case value.typ.is(pgtypes.Interval, pgtypes.Time):
		parts := c.partsOf(c.cast(value, intervalType))
		fields, args = intervalFieldValues, []string{parts.months, parts.days, parts.micros}
	case value.typ.is(pgtypes.Date) && unit == "epoch":
		return field{template: "(toInt64(toDate32(" + value.sql + ")) * 86400)"}
	}
	part, found := fields[unit]
	if !found {
		panic(unknownUnit(unit, value.typ))
	}
	part.template = c.fill(part.template, args...)
	if value.nullable && value.parts != nil {
		// The field may come from a part that is a constant.
		part.template = call("if", value.isNull(), "NULL", part.template)
	}
	return part
}

func (c *compiler) dateBin(args []expr) expr {
	stride, value, origin := c.partsOf(args[0]), args[1], args[2]
	if stride.months != "0" && args[0].literal != nil {
		panic(invalid(sqlstate.FeatureNotSupported,
			"timestamps cannot be binned into intervals containing months or years"))
	}
	binned := c.fill("($1 - positiveModulo($1 - $2, $3))", epochMicros(value.sql),
		epochMicros(origin.sql), wrap("toInt64", c.span(args[0])))
	return expr{sql: fromEpochMicros(binned), typ: value.typ, nullable: anyNullable(args)}
}

// countedDate stands in for makeDate32, which knows only the years 1900 to 2299.
const countedDate = "addDays(addMonths(toDate32('2000-01-01'), ($1 - 2000) * 12 + $2 - 1), $3 - 1)"

var makeDate = "if(" + failIf("$1 < 1 OR $3 > 31 OR toYYYYMMDD("+countedDate+") != $1 * 10000 + $2 * 100 + $3",
	sqlstate.DatetimeFieldOverflow, "date field value out of range") +
	", NULL, " + countedDate + ")"

// inCalendar is 0, but fails for a number of seconds since 1970 that ClickHouse
// would take for the first or the last day that it knows.
func inCalendar(seconds string) string {
	const middle, half = (firstMicros + lastMicros + 1) / 2_000_000, (lastMicros + 1 - firstMicros) / 2_000_000
	return failIf("abs("+seconds+" - "+itoa(middle)+" + 0.25) > "+itoa(half),
		sqlstate.FeatureNotSupported, "a date outside the years 1 to 9999 is not supported")
}

// staysInCalendar reports whether moving a value needs no check, which would cost
// the use of a key. A column is taken to hold the years 1900 to 2299.
func staysInCalendar(moment expr, days, months string) bool {
	const mostDays, mostMonths = 100_000, 12_000
	if moment.origin != nil {
		moment.sql = moment.origin.sql
	}
	dayCount, fewDays := smallInteger(strings.Trim(days, "()"))
	monthCount, fewMonths := smallInteger(months)
	return (isColumn(moment) || moment.sql == now) && fewDays && fewMonths &&
		max(dayCount, -dayCount) <= mostDays && max(monthCount, -monthCount) <= mostMonths
}

// addingDays makes date + integer, in either order, or date - integer.
func addingDays(function, operator string) builder {
	return func(c *compiler, args []expr) expr {
		date, days := args[0], args[1]
		if days.typ.is(pgtypes.Date) {
			date, days = days, date
		}
		template := function + "(toDate32($1), $2)"
		if !staysInCalendar(date, days.sql, "0") {
			template = function + "(toDate32($1), $2 + " +
				inCalendar("(toInt64(toDate32($1)) "+operator+" $2) * 86400") + ")"
		}
		return c.apply(template, dateType, date, days)
	}
}

const makeTime = "toInt64(($1 * 60 + $2) * 60000000 + round($3 * 1000000))"

func (c *compiler) makeTimestamp(args []expr) expr {
	return c.invoke("+", c.invoke("make_date", args[:3]...), c.invoke("make_time", args[3:6]...))
}

func (c *compiler) makeTimestampTZ(args []expr) expr {
	if len(args) == 6 {
		return c.cast(c.makeTimestamp(args), timestampTZType)
	}
	return c.atTimeZone([]expr{args[6], c.makeTimestamp(args)})
}

func momentFunctions() []definition {
	const datePlusTime = "addMicroseconds(toDateTime64($1, 6, 'UTC'), $2)"
	definitions := []definition{
		{"now|transaction_timestamp() any", builder((*compiler).transactionStart)},
		{"statement_timestamp() timestamptz", template(now)},
		{"clock_timestamp() timestamptz", template("nowInBlock64(6, 'UTC')")},
		{"+(date, int4) any", addingDays("addDays", "+")},
		{"+(int4, date) any", addingDays("addDays", "+")},
		{"-(date, int4) any", addingDays("subtractDays", "-")},
		{"-(date, date) int4", template("(toInt32($1) - toInt32($2))")},
		{"+(date, time) timestamp", template(datePlusTime)},
		{"+(time, date) timestamp", template(swapped(datePlusTime))},
		{"date_trunc(text, timestamptz, text) any", builder((*compiler).dateTrunc)},
		{
			"to_timestamp(float8) timestamptz",
			template(fromEpochMicros("roundBankers($1 * 1000000) + " + inCalendar("$1"))),
		},
		{"to_timestamp(text, text) any", builder((*compiler).toTimestamp)},
		{"to_date(text, text) any", builder((*compiler).toDate)},
		{"to_char(number, text) any", builder((*compiler).numberToChar)},
		{"make_date(int4, int4, int4) date?", template(makeDate)},
		{"make_time(int4, int4, float8) time", template(makeTime)},
		{"make_timestamp(int4, int4, int4, int4, int4, float8) any", builder((*compiler).makeTimestamp)},
		{"make_timestamptz(int4, int4, int4, int4, int4, float8) any", builder((*compiler).makeTimestampTZ)},
		{"make_timestamptz(int4, int4, int4, int4, int4, float8, text) any", builder((*compiler).makeTimestampTZ)},
	}
	for _, typ := range []string{"timestamptz", "timestamp"} {
		definitions = append(definitions,
			definition{"timezone(text, " + typ + ") any", builder((*compiler).atTimeZone)},
			definition{"timezone(interval, " + typ + ") any", builder((*compiler).atTimeZone)},
			definition{"date_trunc(text, " + typ + ") any", builder((*compiler).dateTrunc)},
			definition{"date_bin(interval, " + typ + ", " + typ + ") any", builder((*compiler).dateBin)},
			definition{"to_char(" + typ + ", text) any", builder((*compiler).momentToChar)})
	}
	for _, typ := range []string{"timestamptz", "timestamp", "date", "time", "interval"} {
		definitions = append(definitions,
			definition{"extract(text, " + typ + ") any", extraction(numericType)},
			definition{"date_part(text, " + typ + ") any", extraction(float8Type)})
	}
	return definitions
}
