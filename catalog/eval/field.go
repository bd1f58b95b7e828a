package eval

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// clockOf returns the moment in an argument as a time whose fields are those that PostgreSQL shows.
func (c *Call) clockOf(arg int) time.Time {
	if c.types[arg] == tTimestampTZ {
		return time.UnixMicro(wall(nil, c.Args[arg], tTimestamp)).In(c.env.Zone())
	}
	return time.UnixMicro(wall(nil, c.Args[arg], c.types[arg])).UTC()
}

func momentPart(at time.Time, part sem.Part) int64 {
	const julianEpoch = 2440588
	isoYear, week := at.ISOWeek()
	_, offset := at.Zone()
	days, secondOfDay := pgtypes.FloorDiv(at.Unix()+int64(offset), pgtypes.SecondsPerDay)
	return int64([...]int{
		sem.Year: at.Year(), sem.ISOYear: isoYear, sem.Month: int(at.Month()), sem.ISOWeek: week,
		sem.DayOfYear: at.YearDay(), sem.DayOfMonth: at.Day(), sem.ISODayOfWeek: (int(at.Weekday())+6)%7 + 1,
		sem.JulianDay: int(days) + julianEpoch, sem.EpochMicros: int(at.UnixMicro()),
		sem.Hour: at.Hour(), sem.Minute: at.Minute(), sem.SecondOfDay: int(secondOfDay),
		sem.MicrosOfMinute: at.Second()*pgtypes.MicrosPerSecond + at.Nanosecond()/1000, sem.ZoneOffset: offset,
	}[part])
}

// fieldOf reads a field of the moment or the interval in an argument.
func (c *Call) fieldOf(arg int, field sem.Field) decimal.Decimal {
	var number int64
	if v := c.Args[arg]; v.kind == span {
		months, days, micros := v.parts()
		// A year counts 365.25 days here, not twelve months of 30.
		total := v.n + months/12*(21*microsPerDay/4)
		number = [...]int64{sem.Months: months, sem.Days: days, sem.Micros: micros, sem.TotalMicros: total}[field.Part]
	} else {
		number = momentPart(c.clockOf(arg), field.Part)
	}
	number = (number + field.Add) / max(field.Divide, 1)
	if field.Modulo != 0 {
		number %= field.Modulo
	}
	return decimal.New(number+field.Plus, int32(-field.Scale))
}

// extracted reads the field that the first argument names, as that of a type.
func (c *Call) extracted(typ pgtypes.OID) decimal.Decimal {
	field, found, err := sem.FieldOf(sem.Unit(c.Args[0].s), typ)
	if !Must(found, err) {
		lack("extracting %s", c.Args[0].s)
	}
	return c.fieldOf(1, field)
}

// clockUnits are the microseconds in the units of date_trunc that are shorter than a day.
var clockUnits = map[string]int64{"microsecond": 1, "millisecond": 1e3, "second": 1e6, "minute": 60e6, "hour": 3600e6}

func truncated(c *Call) Value {
	unit := sem.Unit(c.Args[0].s)
	switch micros := clockUnits[unit]; {
	case micros != 0 && c.result == tInterval:
		months, days, rest := c.Args[1].parts()
		return interval(months, days, rest-rest%micros)
	case micros != 0:
		_, excess := pgtypes.FloorDiv(wall(c.zone(), c.Args[1], c.result), micros)
		return Int(c.Args[1].n - excess)
	case c.result == tInterval:
		lack("date_trunc of an interval to %q", unit)
	}
	at := c.clockOf(1)
	year, month, day := at.Date()
	switch unit {
	case "day":
	case "week":
		day -= int(momentPart(at, sem.ISODayOfWeek)) - 1
	case "month":
		day = 1
	case "quarter":
		month, day = month-(month-1)%3, 1
	case "year":
		month, day = 1, 1
	default:
		lack("date_trunc to %q", unit)
	}
	return fromWall(c.zone(), time.Date(year, month, day, 0, 0, 0, 0, time.UTC).UnixMicro(), c.result)
}

// wordLayouts are the codes of to_char that show a word, as package time spells them.
var wordLayouts = map[string]string{
	"MONTH": "January", "MON": "Jan", "DAY": "Monday", "DY": "Mon", "AM": "PM", "PM": "PM",
}

func momentToChar(c *Call) Value {
	var out strings.Builder
	for _, piece := range sem.SplitDateFormat(c.Args[1].s) {
		switch word := c.clockOf(0).Format(wordLayouts[piece.Code]); {
		case piece.Code == "":
			out.WriteString(piece.Text)
		case piece.Number != nil && piece.Ordinal == "":
			fmt.Fprintf(&out, "%0*d", piece.Width, c.fieldOf(0, *piece.Number).Abs().IntPart())
		case piece.Code == "TZ" && strings.HasPrefix(word, "Fixed/UTC"):
			out.WriteString(strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(word, "Fixed/UTC"), ":00"), ":00"))
		case word == "":
			lack("the format code %s%s", piece.Code, piece.Ordinal)
		case piece.Text == piece.Code:
			fmt.Fprintf(&out, "%-*s", piece.Width, strings.ToUpper(word))
		case piece.Text == strings.ToLower(piece.Code):
			fmt.Fprintf(&out, "%-*s", piece.Width, strings.ToLower(word))
		default:
			fmt.Fprintf(&out, "%-*s", piece.Width, word)
		}
	}
	return TextOrNull(out.String())
}

func numberToChar(c *Call) Value {
	format, v := Must(sem.ReadNumberFormat(c.Args[1].s)), c.Args[0]
	if v.kind == float {
		v = parseNumeric(strconv.FormatFloat(v.Float(), 'f', format.Places, 64))
		// PostgreSQL leaves out the places that a float cannot be sure of.
		if len(strings.TrimLeft(v.s, "-0"))-len(".") > floatDigits[c.types[0]] && format.Places > 0 {
			lack("to_char of a float to more digits than it has")
		}
	}
	number := v.decimal().Round(int32(format.Places))
	whole, fraction, _ := strings.Cut(number.Abs().StringFixed(int32(format.Places)), ".")
	text := fmt.Sprintf("%0*s", format.LeastDigits, strings.TrimLeft(whole, "0"))
	overflows := len(text) > format.Digits
	for i := len(text) - 3; i > 0 && format.Grouped; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	if format.Places > 0 {
		required := format.Places - format.OptionalPlaces
		text += "." + fraction[:required] + strings.TrimRight(fraction[required:], "0")
	}
	if overflows {
		text = format.Overflow
	} else if text == "." {
		text = "0."
	}
	if number.IsNegative() {
		text = "-" + text
	}
	return Text(fmt.Sprintf("%s%*s%s", format.Prefix, format.Width, text, format.Suffix))
}

func fieldFunctions(t functionTable) {
	t.scalar("extract(text, moment|interval)", func(c *Call) Value { return numeric(c.extracted(c.types[1])) })
	t.scalar("date_part(text, moment|interval)", func(c *Call) Value {
		if c.types[1] == tDate {
			return Float(c.extracted(tTimestamp).InexactFloat64())
		}
		return Float(c.extracted(c.types[1]).InexactFloat64())
	})
	t.scalar("date_trunc(text, moment|interval)", truncated)
	t.scalar("to_char(moment, text)", momentToChar)
	t.scalar("to_char(number, text)", numberToChar)
}
