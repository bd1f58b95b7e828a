package eval

import (
	"strings"
	"time"

	"github.com/shopspring/decimal"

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

// epoch is the one field that catalog queries extract.
func epoch(c *Call) decimal.Decimal {
	v, t := c.Args[1], c.types[1]
	if !strings.EqualFold(c.Args[0].s, "epoch") {
		lack("extracting %s", c.Args[0].s)
	}
	switch t {
	case tInterval:
		// A year counts 365.25 days here, not twelve months of 30.
		months, _, _ := v.parts()
		return decimal.New(v.n+months/12*(21*microsPerDay/4), -6)
	case tDate:
		return decimal.NewFromInt(ordinaryDays(v.n) * pgtypes.SecondsPerDay)
	}
	return decimal.New(wall(nil, v, tTimestamp), -6)
}

func inUTC(c *Call) Value {
	if !strings.EqualFold(c.Args[0].s, "UTC") {
		lack("AT TIME ZONE %q", c.Args[0].s)
	}
	return c.Args[1]
}

// truncated is date_trunc for the units that no zone's offset cuts through.
func truncated(c *Call) Value {
	unit := strings.TrimSuffix(strings.ToLower(c.Args[0].s), "s")
	micros, ok := map[string]int64{"millisecond": 1000, "second": pgtypes.MicrosPerSecond}[unit]
	if !ok {
		lack("date_trunc to %q", c.Args[0].s)
	}
	if c.result == tInterval {
		months, days, rest := c.Args[1].parts()
		return interval(months, days, rest-rest%micros)
	}
	whole, _ := pgtypes.FloorDiv(wall(nil, c.Args[1], tTimestamp), micros)
	return Int(whole * micros)
}

func timeFunctions() []Function {
	functions := []Function{
		define("+", tDate, addDays(0, 1), tDate, tInt4),
		define("+", tDate, addDays(1, 1), tInt4, tDate),
		define("-", tDate, addDays(0, -1), tDate, tInt4),
		define("-", tInt4, func(c *Call) Value {
			return Int(ordinaryDays(c.Args[0].n) - ordinaryDays(c.Args[1].n))
		}, tDate, tDate),
		define("-", tInterval, elapsed, tTimestamp, tTimestamp),
		define("-", tInterval, elapsed, tTimestampTZ, tTimestampTZ),
		define("+", tInterval, addIntervals(1), tInterval, tInterval),
		define("-", tInterval, addIntervals(-1), tInterval, tInterval),
		define("age", tInterval, age, tTimestamp, tTimestamp),
		define("age", tInterval, age, tTimestampTZ, tTimestampTZ),
		define("age", tInt4, func(c *Call) Value { return Int(int32(TransactionID - c.Args[0].n)) }, tXID),
		define("timezone", tTimestamp, inUTC, tText, tTimestampTZ),
		define("timezone", tTimestampTZ, inUTC, tText, tTimestamp),
	}
	for t, result := range map[pgtypes.OID]pgtypes.OID{
		tDate: tTimestamp, tTimestamp: tTimestamp, tTimestampTZ: tTimestampTZ,
	} {
		functions = append(functions,
			define("+", result, shifted(0, 1), t, tInterval),
			define("+", result, shifted(1, 1), tInterval, t),
			define("-", result, shifted(0, -1), t, tInterval))
	}
	for _, t := range []pgtypes.OID{tDate, tTimestamp, tTimestampTZ, tInterval} {
		functions = append(functions,
			define("extract", tNumeric, func(c *Call) Value { return numeric(epoch(c)) }, tText, t),
			define("date_part", tFloat8, func(c *Call) Value { return Float(epoch(c).InexactFloat64()) }, tText, t))
		if t != tDate {
			functions = append(functions, define("date_trunc", t, truncated, tText, t))
		}
	}
	return functions
}
