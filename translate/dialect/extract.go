package dialect

import (
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// partTemplates read the parts of a moment $1, or of an interval's months $1, days $2 and microseconds $3.
var partTemplates = [...]string{
	sem.Year: "toYear($1)", sem.ISOYear: "toISOYear($1)", sem.Month: "toMonth($1)", sem.ISOWeek: "toISOWeek($1)",
	sem.DayOfYear: "toDayOfYear($1)", sem.DayOfMonth: "toDayOfMonth($1)", sem.ISODayOfWeek: "toDayOfWeek($1)",
	sem.JulianDay: "(toInt32(toDate32($1)) + 2440588)", sem.EpochMicros: "toUnixTimestamp64Micro($1)",
	sem.Hour: "toHour($1)", sem.Minute: "toMinute($1)",
	sem.SecondOfDay:    "(toHour($1) * 3600 + toMinute($1) * 60 + toSecond($1))",
	sem.MicrosOfMinute: microsOfMinute,
	sem.Months:         "$1", sem.Days: "$2", sem.Micros: "$3",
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
			field, found, err := sem.FieldOf(unit, value.typ.oid)
			if !must(found, err) {
				panic(unknownUnit(unit, value.typ))
			}
			if value.typ.isMoment() {
				return c.cast(c.extractFromMoment(field, value), result)
			}
			if elapsed := value.known().elapsed; elapsed != nil && field.Part == sem.TotalMicros {
				return c.cast(elapsed.as(decimalType(epochDigits, field.Scale), value.nullable), result)
			}
			sql, scale := c.intervalField(field, value), field.Scale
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

// intervalField returns a field as a whole number, of which the last digits may be a fraction.
func (c *compiler) intervalField(field sem.Field, value expr) string {
	parts := c.partsOf(value)
	sql := c.fill(fieldTemplate(field), parts.months, parts.days, parts.micros)
	if value.nullable && value.parts != nil {
		// The field may come from a part that is a constant.
		sql = call("if", value.isNull(), "NULL", sql)
	}
	return sql
}

// partBounds are those of the parts that have few values.
var partBounds = map[sem.Part]units{
	sem.Year: {holder: "UInt16", high: 10000}, sem.ISOYear: {holder: "UInt16", high: 10000},
	sem.Month: {holder: "UInt8", low: 1, high: 12}, sem.ISOWeek: {holder: "UInt8", low: 1, high: 53},
	sem.DayOfYear: {holder: "UInt16", low: 1, high: 366}, sem.DayOfMonth: {holder: "UInt8", low: 1, high: 31},
	sem.ISODayOfWeek: {holder: "UInt8", low: 1, high: 7}, sem.JulianDay: {high: 6e6},
	sem.Hour: {holder: "UInt8", high: 23}, sem.Minute: {holder: "UInt8", high: 59},
	sem.SecondOfDay: {high: secondsPerDay}, sem.ZoneOffset: {low: -secondsPerDay, high: secondsPerDay},
	sem.MicrosOfMinute: {high: 60 * pgtypes.MicrosPerSecond},
}

// momentField returns a field of a date or a timestamp. Its scale may be less than the field's.
func (c *compiler) momentField(field sem.Field, value expr) units {
	zone := c.zoneOf(value)
	count := partBounds[field.Part]
	switch part := field.Part; {
	case part == sem.EpochMicros && value.typ.is(pgtypes.Date):
		const mostDays = 3e6
		return units{
			sql: call("toInt32", value.sql), low: -mostDays, high: mostDays,
		}.combine("*", wholeUnits(secondsPerDay))
	case part == sem.EpochMicros:
		return ticksOf(value)
	case part == sem.SecondOfDay && !c.rulesOf(zone, value).wholeMinutes:
		count = c.secondsPast(value, zone, secondsPerDay)
	case part == sem.MicrosOfMinute && ticksOf(value).scale == 0 && c.rulesOf(zone, value).wholeMinutes:
		count = units{sql: call("toSecond", c.clockIn(value, zone)), holder: "UInt8", high: 59}
		if field == (sem.Field{Part: part, Scale: 6}) {
			return count
		}
		count = count.combine("*", wholeUnits(pgtypes.MicrosPerSecond))
	case part == sem.ZoneOffset:
		count.sql = c.fill(c.offsetIn(zone, "$1"), c.local(value))
	case part == sem.MicrosOfMinute:
		count.sql = c.fill(partTemplates[part], c.local(value))
	case part <= sem.JulianDay:
		count.sql = c.fill(partTemplates[part], c.dateFields(value, zone))
	default:
		count.sql = c.fill(partTemplates[part], c.clockIn(value, zone))
	}
	if count.holder == "" {
		count = count.narrowed()
	}
	count = count.plus(field.Add)
	if field.Divide != 0 {
		count = count.divided("trunc", field.Divide, value.nullable)
	}
	if field.Modulo != 0 {
		count = count.remainder(field.Modulo, value.nullable)
	}
	count = count.plus(field.Plus)
	count.scale = field.Scale
	return count
}

// extractFromMoment compiles extract, with the inverse of the fields that rise with time.
func (c *compiler) extractFromMoment(field sem.Field, value expr) expr {
	count, zone := c.momentField(field, value), c.zoneOf(value)
	result := count.as(decimalType(epochDigits, field.Scale), value.nullable)
	if field.Part == sem.EpochMicros {
		result = result.keyedLike(value)
	}
	s, k := result.known(), innerCalendar
	switch {
	case field.Part == sem.EpochMicros && !value.typ.is(pgtypes.Date):
		perSecond, micros := power(count.scale), power(6-count.scale)
		s.inverse = &inverse{
			value, func(n int64) int64 { return (n + 1) * micros }, k.first() * perSecond, k.end() * perSecond,
		}
	case field == sem.Field{Part: sem.Year} && c.rulesOf(zone, value).keepsDays:
		location := c.locationOf(zone)
		after := func(year int64) int64 { return dayStart(int(year)+1, time.January, 1, location) }
		s.inverse = &inverse{value, after, int64(k.firstYear), int64(k.lastYear)}
	}
	return result.knowing(s)
}
