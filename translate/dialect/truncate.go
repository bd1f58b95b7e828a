package dialect

import (
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// A truncated moment is made of a small number that counts its unit, which is all that a grouping computes for
// each row. ClickHouse's own truncations are of no use, since they know no date before 1970.

// calendarUnit is a unit of whole days.
type calendarUnit struct {
	// key counts the unit from a date or a clock $1, and first is the first day for a key $1.
	key, first string
	// months and days are its length. One of them is 0.
	months, days int
}

// nextStart is the start of the unit after the one that a moment is in.
func (u calendarUnit) nextStart(micros int64, zone *time.Location) int64 {
	at := time.UnixMicro(micros).In(zone)
	year, month, day := at.Date()
	if u.months > 0 {
		return dayStart(year, time.Month((int(month)-1)/u.months*u.months+u.months+1), 1, zone)
	}
	sinceMonday := (int(at.Weekday()) + 6) % 7
	return dayStart(year, month, day-sinceMonday%u.days+u.days, zone)
}

const firstOf2000 = "toDate32('2000-01-01')"

var calendarUnits = map[string]calendarUnit{
	"day": {"toDate32($1)", "$1", 0, 1},
	// The weeks are counted from the Monday on which the year 1 begins, less one.
	"week": {
		"intDiv(toUInt32(toInt32(toDate32($1)) + 719169), 7)", afterEpoch("toInt32($1) * 7 - 719169"), 0, 7,
	},
	"month": {
		"toYYYYMM($1)", "addMonths(" + firstOf2000 + ", (toInt32(intDiv($1, 100)) - 2000) * 12 + $1 % 100 - 1)",
		1, 0,
	},
	"quarter": {
		"toRelativeQuarterNum($1)", "addMonths(" + firstOf2000 + ", (toInt32($1) - 8000) * 3)", 3, 0,
	},
	"year": {"toYear($1)", "addYears(" + firstOf2000 + ", toInt32($1) - 2000)", 12, 0},
}

// recentWeek has a key of 16 bits, which ClickHouse groups by without hashing. It counts from 1900.
var recentWeek = calendarUnit{
	"toUInt16(intDiv(toUInt32(toInt32(toDate32($1)) + 25567), 7))", afterEpoch("toInt32($1) * 7 - 25567"), 0, 7,
}

// longUnits say how far the year $1 is into each, and bound its days.
var longUnits = map[string]struct {
	yearsInto string
	days      int
}{"decade": {"$1 % 10", 3653}, "century": {"($1 - 1) % 100", 36525}, "millennium": {"($1 - 1) % 1000", 365250}}

// clockUnits are the microseconds in the units of less than a day.
var clockUnits = map[string]int64{
	"microsecond": 1, "millisecond": 1000, "second": pgtypes.MicrosPerSecond,
	"minute": 60 * pgtypes.MicrosPerSecond, "hour": 3600 * pgtypes.MicrosPerSecond,
}

func (c *compiler) dateTrunc(args []expr) expr {
	value, zone := args[1], c.zoneOf(args[1])
	if len(args) == 3 {
		zone = c.zoneArgument(args[2])
	}
	return c.byUnit(args[0], commonUnits, func(unit string) expr {
		if micros, found := clockUnits[unit]; found {
			return c.truncateClock(value, zone, micros).near(value, zoneDays)
		}
		if days, found := calendarUnits[unit]; found {
			if unit == "week" && value.known().room > 0 {
				days = recentWeek
			}
			return c.truncateDays(value, zone, days).near(value, zoneDays+days.days+31*days.months)
		}
		long, found := longUnits[unit]
		if !found {
			panic(unknownUnit(unit, value.typ))
		}
		k, year := c.calendar(), "($1 - "+long.yearsInto+")"
		first := "addYears(" + firstOf2000 + ", " + year + " - 2000 + " + k.failIf(year+" < "+itoa(k.firstYear)) + ")"
		return value.as(inZone(c.fill(first, call("toYear", c.dateFields(value, zone))), zone), value.typ).
			near(value, zoneDays+long.days)
	})
}

func (c *compiler) truncateDays(value expr, zone string, unit calendarUnit) expr {
	key := c.fill(unit.key, c.dateFields(value, zone))
	first := c.fill(unit.first, key)
	s := shortcuts{keys: []string{key}, room: roomAfter(value)}
	if c.rulesOf(zone, value).keepsDays {
		location := c.locationOf(zone)
		s.inverse = &inverse{
			operand: value, after: func(micros int64) int64 { return unit.nextStart(micros, location) },
		}
		if zone == c.zoneOf(value) {
			s.day, s.isDaily = first, true
		}
	}
	start := value.as(c.startOfDay(first, zone, value), value.typ)
	s.units = ticks(call("intDiv", epochMicros(start.sql), "toInt64(1000000)"), 0)
	return start.knowing(s)
}

func (c *compiler) truncateClock(value expr, zone string, micros int64) expr {
	const second, minute = pgtypes.MicrosPerSecond, 60 * pgtypes.MicrosPerSecond
	rules := c.rulesOf(zone, value)
	if micros <= second || micros == minute && rules.wholeMinutes || rules.wholeHours {
		return c.binned(value, micros, 0)
	}
	seconds := ticksOf(value).toScale(0, value.nullable).combine("-", c.secondsPast(value, zone, micros/second))
	return fromTicks(seconds, value.typ, value.nullable)
}

// ticks is a moment as a count since 1970.
func ticks(sql string, scale int) *units {
	const mostSeconds = 3e11
	bound := mostSeconds * float64(power(scale))
	return &units{sql: sql, holder: "Int64", scale: scale, low: -bound, high: bound}
}

// ticksOf takes a timestamp. One without a zone counts as if it were in UTC.
func ticksOf(moment expr) units {
	if u := moment.known().units; u != nil {
		return *u
	}
	return *ticks(epochMicros(moment.sql), 6)
}

// toScale counts in units that are as large or larger, and rounds down.
func (u units) toScale(scale int, nullable bool) units {
	coarse := u.divided("floor", power(u.scale-scale), nullable)
	coarse.scale = scale
	return coarse
}

func fromTicks(count units, typ sqlType, nullable bool) expr {
	e := expr{sql: fromEpochMicros(count.atScale(6).sql), typ: typ, nullable: nullable}
	return e.knowing(shortcuts{units: &count, keys: []string{count.sql}})
}

// binned rounds a timestamp down to steps that start at an offset from 1970, which is less than a step.
func (c *compiler) binned(value expr, stepMicros, offsetMicros int64) expr {
	count := ticksOf(value)
	if perTick := power(6 - count.scale); stepMicros%perTick != 0 || offsetMicros%perTick != 0 {
		count = count.atScale(6)
	}
	step, offset := stepMicros/power(6-count.scale), offsetMicros/power(6-count.scale)
	bin := count.plus(-offset).divided("floor", step, value.nullable)
	result := fromTicks(bin.combine("*", wholeUnits(step)).plus(offset), value.typ, value.nullable)
	s := result.known()
	s.keys = []string{bin.sql}
	s.inverse = &inverse{operand: value, after: func(micros int64) int64 {
		return micros - floorModulo(micros-offsetMicros, stepMicros) + stepMicros
	}}
	return result.knowing(s)
}
