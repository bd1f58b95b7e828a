package eval

import (
	"math"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

const (
	microsPerDay = pgtypes.MicrosPerDay
	// daysPerMonth is what intervals are compared with.
	daysPerMonth = 30
	// Arithmetic keeps to these years and lengths, within which nothing overflows.
	maxDays = 2_900_000
	minDays = -700_000
)

// TransactionID is the id of every transaction, and the xmin of every row.
// Tools that ask which rows changed since some transaction are told that all have.
const TransactionID = 1000

func interval(months, days, micros int64) Value {
	whole := months*daysPerMonth + days + micros/microsPerDay
	if max(months, -months, days, -days, whole, -whole) > maxDays {
		lack("an interval of over %d days", maxDays)
	}
	return Value{
		kind: span, n: whole*microsPerDay + micros%microsPerDay, items: &[]Value{Int(months), Int(days), Int(micros)},
	}
}

// Interval returns a duration as an interval.
func Interval(d time.Duration) Value { return interval(0, 0, d.Microseconds()) }

func (v Value) parts() (months, days, micros int64) {
	items := v.Items()
	return items[0].n, items[1].n, items[2].n
}

func ordinaryDays(days int64) int64 {
	if days < minDays || days > maxDays {
		lack("arithmetic on a time that far off")
	}
	return days
}

// wall returns any moment as the microseconds that its zone's clocks show.
func wall(zone *pgtypes.Clock, v Value, t pgtypes.OID) int64 {
	if t == tDate {
		return ordinaryDays(v.n) * microsPerDay
	}
	ordinaryDays(v.n / microsPerDay)
	seconds, _ := pgtypes.FloorDiv(v.n, pgtypes.MicrosPerSecond)
	if t == tTimestampTZ {
		return v.n + zone.Offset(seconds)*pgtypes.MicrosPerSecond
	}
	return v.n
}

// fromWall undoes wall.
func fromWall(zone *pgtypes.Clock, micros int64, t pgtypes.OID) Value {
	days, _ := pgtypes.FloorDiv(micros, microsPerDay)
	ordinaryDays(days)
	if t == tDate {
		return Int(days)
	}
	seconds, fraction := pgtypes.FloorDiv(micros, pgtypes.MicrosPerSecond)
	if t == tTimestampTZ {
		return Int(zone.Instant(seconds)*pgtypes.MicrosPerSecond + fraction)
	}
	return Int(micros)
}

func castMoment(zone *pgtypes.Clock, v Value, from, to pgtypes.OID) Value {
	if v.n == pgtypes.Infinity || v.n == pgtypes.MinusInfinity {
		return v
	}
	return fromWall(zone, wall(zone, v, from), to)
}

// shifted adds an interval, sign times over, to the moment in an argument.
// Months and days move the wall clock, and the rest moves the instant.
func shifted(moment int, sign int64) func(*Call) Value {
	return func(c *Call) Value {
		zone := c.zone()
		v := c.Args[moment]
		if c.types[moment] == tDate {
			v = castMoment(zone, v, tDate, tTimestamp)
		}
		months, days, micros := c.Args[1-moment].parts()
		start := time.UnixMicro(wall(zone, v, c.result)).UTC()
		if months != 0 {
			moved := start.AddDate(0, int(sign*months), 0)
			if moved.Day() != start.Day() {
				moved = moved.AddDate(0, 0, -moved.Day())
			}
			v = fromWall(zone, moved.UnixMicro(), c.result)
		}
		if days != 0 {
			v = fromWall(zone, wall(zone, v, c.result)+sign*days*microsPerDay, c.result)
		}
		return fromWall(zone, v.n+sign*micros, tTimestamp)
	}
}

func addIntervals(sign int64) func(*Call) Value {
	return func(c *Call) Value {
		months, days, micros := c.Args[0].parts()
		moreMonths, moreDays, moreMicros := c.Args[1].parts()
		return interval(months+sign*moreMonths, days+sign*moreDays, micros+sign*moreMicros)
	}
}

func addDays(date int, sign int64) func(*Call) Value {
	return func(c *Call) Value { return Int(ordinaryDays(ordinaryDays(c.Args[date].n) + sign*c.Args[1-date].n)) }
}

func elapsed(c *Call) Value {
	micros := wall(nil, c.Args[0], tTimestamp) - wall(nil, c.Args[1], tTimestamp)
	return interval(0, micros/microsPerDay, micros%microsPerDay)
}

// age is the difference between two wall clocks, field by field. A missing day
// is borrowed from the earlier one's month.
func age(c *Call) Value {
	zone := c.zone()
	later, earlier, sign := wall(zone, c.Args[0], c.types[0]), wall(zone, c.Args[1], c.types[1]), int64(1)
	if c.Args[0].n < c.Args[1].n {
		later, earlier, sign = earlier, later, -1
	}
	to, from := time.UnixMicro(later).UTC(), time.UnixMicro(earlier).UTC()
	_, toMicros := pgtypes.FloorDiv(later, microsPerDay)
	_, fromMicros := pgtypes.FloorDiv(earlier, microsPerDay)
	borrowed, micros := pgtypes.FloorDiv(toMicros-fromMicros, microsPerDay)
	months, days := (to.Year()-from.Year())*12+int(to.Month()-from.Month()), int64(to.Day()-from.Day())+borrowed
	if days < 0 {
		months, days = months-1, days+int64(time.Date(from.Year(), from.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day())
	}
	return interval(sign*int64(months), sign*days, sign*micros)
}

func inUTC(c *Call) Value {
	if !strings.EqualFold(c.Args[0].s, "UTC") {
		lack("AT TIME ZONE %q", c.Args[0].s)
	}
	return c.Args[1]
}

// scaled multiplies or divides the interval in an argument by the number in the other.
// A fraction of a month spills into days, and one of a day into time.
func scaled(position int, scale func(part, factor float64) float64) func(*Call) Value {
	return func(c *Call) Value {
		toMicros := func(f float64) float64 { return math.RoundToEven(f*1e6) / 1e6 }
		months, days, micros := c.Args[position].parts()
		factor := c.Args[1-position].Float()
		wholeMonths, partMonth := math.Modf(scale(float64(months), factor))
		wholeDays, partDay := math.Modf(scale(float64(days), factor))
		spiltDays, spiltPart := math.Modf(toMicros(partMonth * daysPerMonth))
		seconds := toMicros((partDay + spiltPart) * pgtypes.SecondsPerDay)
		carriedDays := math.Trunc(seconds / pgtypes.SecondsPerDay)
		time := math.RoundToEven(scale(float64(micros), factor) + (seconds-carriedDays*pgtypes.SecondsPerDay)*1e6)
		if size := math.Abs(wholeMonths) + math.Abs(wholeDays) + math.Abs(time/microsPerDay); size > maxDays ||
			math.IsNaN(size) {
			lack("an interval of over %d days", maxDays)
		}
		return interval(int64(wholeMonths), int64(wholeDays+spiltDays+carriedDays), int64(time))
	}
}

func timeFunctions(t functionTable) {
	t.scalar("+(date, int4)", addDays(0, 1))
	t.scalar("+(int4, date)", addDays(1, 1))
	t.scalar("-(date, int4)", addDays(0, -1))
	t.scalar("-(date, date)", func(c *Call) Value { return Int(ordinaryDays(c.Args[0].n) - ordinaryDays(c.Args[1].n)) })
	t.scalar("-(timestamp|timestamptz, moment)", elapsed)
	t.scalar("+(moment, interval)", shifted(0, 1))
	t.scalar("+(interval, moment)", shifted(1, 1))
	t.scalar("-(moment, interval)", shifted(0, -1))
	t.scalar("+(interval, interval)", addIntervals(1))
	t.scalar("-(interval, interval)", addIntervals(-1))
	t.scalar("-(interval)", func(c *Call) Value {
		months, days, micros := c.Args[0].parts()
		return interval(-months, -days, -micros)
	})
	times := func(part, factor float64) float64 { return part * factor }
	t.scalar("*(interval, float8)", scaled(0, times))
	t.scalar("*(float8, interval)", scaled(1, times))
	t.scalar("/(interval, float8)", scaled(0, func(part, divisor float64) float64 {
		checkDivisor(divisor == 0)
		return part / divisor
	}))
	t.scalar("age(moment, moment)", age)
	t.scalar("age(xid)", func(c *Call) Value { return Int(int32(TransactionID - c.Args[0].n)) })
	t.scalar("timezone(text, moment)", inUTC)
}
