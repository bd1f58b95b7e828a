package sem

import (
	"cmp"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// Part is a whole number that a back end reads from a moment or an interval.
type Part uint8

// The parts of a moment, and from Months on those of an interval.
const (
	Year Part = iota
	ISOYear
	Month
	ISOWeek
	DayOfYear
	DayOfMonth
	ISODayOfWeek
	JulianDay
	EpochMicros
	Hour
	Minute
	SecondOfDay
	MicrosOfMinute
	ZoneOffset
	Months
	Days
	Micros
	// TotalMicros counts 365.25 days to a year, and 30 to each further month.
	TotalMicros
)

// Field is what extract or to_char shows: (Part + Add) / Divide % Modulo + Plus, leaving out the steps that are 0.
type Field struct {
	Part                      Part
	Add, Divide, Modulo, Plus int64
	// Scale is how many of the last digits are a fraction.
	Scale int
}

const second, minute, hour = pgtypes.MicrosPerSecond, 60 * second, 60 * minute

var momentFields = map[string]Field{
	"microsecond": {Part: MicrosOfMinute}, "millisecond": {Part: MicrosOfMinute, Scale: 3},
	"second": {Part: MicrosOfMinute, Scale: 6}, "minute": {Part: Minute}, "hour": {Part: Hour},
	"day": {Part: DayOfMonth}, "dow": {Part: ISODayOfWeek, Modulo: 7}, "isodow": {Part: ISODayOfWeek},
	"doy": {Part: DayOfYear}, "week": {Part: ISOWeek}, "month": {Part: Month},
	"quarter": {Part: Month, Add: 2, Divide: 3}, "year": {Part: Year}, "isoyear": {Part: ISOYear},
	"decade": {Part: Year, Divide: 10}, "century": {Part: Year, Add: 99, Divide: 100},
	"millennium": {Part: Year, Add: 999, Divide: 1000}, "epoch": {Part: EpochMicros, Scale: 6},
	"timezone": {Part: ZoneOffset}, "timezone_hour": {Part: ZoneOffset, Divide: 3600},
	"timezone_minute": {Part: ZoneOffset, Divide: 60, Modulo: 60},
}

var intervalFields = map[string]Field{
	"microsecond": {Part: Micros, Modulo: minute}, "millisecond": {Part: Micros, Modulo: minute, Scale: 3},
	"second": {Part: Micros, Modulo: minute, Scale: 6}, "minute": {Part: Micros, Divide: minute, Modulo: 60},
	"hour": {Part: Micros, Divide: hour}, "day": {Part: Days}, "month": {Part: Months, Modulo: 12},
	"quarter": {Part: Months, Divide: 3, Modulo: 4, Plus: 1}, "year": {Part: Months, Divide: 12},
	"decade": {Part: Months, Divide: 120}, "century": {Part: Months, Divide: 1200},
	"millennium": {Part: Months, Divide: 12000}, "epoch": {Part: TotalMicros, Scale: 6},
}

// unitNames maps the other spellings of units to the usual one.
var unitNames = map[string]string{
	"us": "microsecond", "usec": "microsecond", "ms": "millisecond", "msec": "millisecond",
	"s": "second", "sec": "second", "m": "minute", "min": "minute", "h": "hour", "hr": "hour",
	"d": "day", "w": "week", "mon": "month", "qtr": "quarter", "y": "year", "yr": "year",
	"centurie": "century", "millennia": "millennium",
}

// Unit returns the usual name of a unit of date_trunc or extract.
func Unit(spelling string) string {
	unit := strings.ToLower(spelling)
	if len(unit) > len("ms") {
		unit = strings.TrimSuffix(unit, "s")
	}
	return cmp.Or(unitNames[unit], unit)
}

// FieldOf returns what extract takes from a moment or an interval. Found is false for an unknown unit.
func FieldOf(unit string, typ pgtypes.OID) (field Field, found bool, err error) {
	if typ == pgtypes.Interval {
		field, found = intervalFields[unit]
		return field, found, nil
	}
	field, found = momentFields[unit]
	switch {
	case unit == "julian", typ == pgtypes.Date && field.Part >= Hour,
		typ == pgtypes.Timestamp && field.Part == ZoneOffset:
		err = Unsupported("the field " + unit + " of a " + typ.String())
	case typ == pgtypes.Date && field.Part == EpochMicros:
		field = Field{Part: EpochMicros, Divide: second}
	}
	return field, found, err
}
