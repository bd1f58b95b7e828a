package pgtypes

import (
	"encoding/binary"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// Span is the value of an interval.
type Span struct {
	Months, Days int32
	Micros       int64
}

// AppendInterval adds an interval in the style named "postgres".
func AppendInterval(buf []byte, span Span) []byte {
	start, afterNegative := len(buf), false
	begin := func(value int64) {
		if len(buf) > start {
			buf = append(buf, ' ')
		}
		if afterNegative && value > 0 {
			buf = append(buf, '+')
		}
		afterNegative = value < 0
	}
	part := func(value int32, unit string) {
		if value != 0 {
			begin(int64(value))
			buf = append(AppendInt(buf, int64(value)), unit...)
			if value != 1 {
				buf = append(buf, 's')
			}
		}
	}
	part(span.Months/12, " year")
	part(span.Months%12, " mon")
	part(span.Days, " day")
	if span.Micros == 0 && len(buf) > start {
		return buf
	}
	begin(span.Micros)
	if span.Micros < 0 {
		return AppendTime(append(buf, '-'), -uint64(span.Micros))
	}
	return AppendTime(buf, uint64(span.Micros))
}

// AppendISOInterval adds an interval in the style named "iso_8601".
func AppendISOInterval(buf []byte, span Span) []byte {
	if span == (Span{}) {
		return append(buf, "PT0S"...)
	}
	part := func(value int64, unit byte) {
		if value != 0 {
			buf = append(AppendInt(buf, value), unit)
		}
	}
	buf = append(buf, 'P')
	part(int64(span.Months/12), 'Y')
	part(int64(span.Months%12), 'M')
	part(int64(span.Days), 'D')
	if span.Micros == 0 {
		return buf
	}
	const minute = 60 * MicrosPerSecond
	buf = append(buf, 'T')
	part(span.Micros/minute/60, 'H')
	part(span.Micros/minute%60, 'M')
	micros := span.Micros % minute
	if micros == 0 {
		return buf
	}
	if micros < 0 {
		buf, micros = append(buf, '-'), -micros
	}
	return append(appendFraction(AppendInt(buf, micros/MicrosPerSecond), uint64(micros%MicrosPerSecond)), 'S')
}

// AppendIntervalBinary adds the binary form of an interval.
func AppendIntervalBinary(buf []byte, span Span) []byte {
	buf = binary.BigEndian.AppendUint64(buf, uint64(span.Micros))
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(buf, uint32(span.Days)), uint32(span.Months))
}

func decodeInterval(data []byte) Span {
	return Span{
		Micros: int64(binary.BigEndian.Uint64(data)),
		Days:   int32(binary.BigEndian.Uint32(data[8:])),
		Months: int32(binary.BigEndian.Uint32(data[12:])),
	}
}

// UnitSpan returns one of a unit of time, by any of its names in lower case.
func UnitSpan(name string) (Span, bool) {
	switch name {
	case "us", "usec", "usecs", "usecond", "useconds", "microsecond", "microseconds":
		return Span{Micros: 1}, true
	case "ms", "msec", "msecs", "msecond", "mseconds", "millisecond", "milliseconds":
		return Span{Micros: 1e3}, true
	case "s", "sec", "secs", "second", "seconds":
		return Span{Micros: MicrosPerSecond}, true
	case "m", "min", "mins", "minute", "minutes":
		return Span{Micros: 60 * MicrosPerSecond}, true
	case "h", "hr", "hrs", "hour", "hours":
		return Span{Micros: 3600 * MicrosPerSecond}, true
	case "d", "day", "days":
		return Span{Days: 1}, true
	case "w", "week", "weeks":
		return Span{Days: 7}, true
	case "mon", "mons", "month", "months":
		return Span{Months: 1}, true
	case "qtr", "quarter", "quarters":
		return Span{Months: 3}, true
	case "y", "yr", "yrs", "year", "years":
		return Span{Months: 12}, true
	case "dec", "decs", "decade", "decades":
		return Span{Months: 120}, true
	case "c", "cent", "century", "centuries":
		return Span{Months: 1200}, true
	case "mil", "mils", "millennium", "millenniums", "millennia":
		return Span{Months: 12000}, true
	}
	return Span{}, false
}

// ParseInterval reads an interval in PostgreSQL's, SQL's or ISO 8601's form.
func ParseInterval(text string) (Span, error) {
	p := spanParser{rest: strings.ToLower(trim(text))}
	if rest, found := strings.CutPrefix(p.rest, "p"); found {
		p.rest = rest
		p.iso()
	} else {
		p.words()
	}
	switch {
	case p.malformed || p.seen == nil:
		return Span{}, SyntaxError(Interval, text)
	case p.overflow || p.months != int64(int32(p.months)) || p.days != int64(int32(p.days)):
		return Span{}, sqlstate.Errorf(sqlstate.IntervalFieldOverflow,
			`interval field value out of range: "%s"`, Excerpt(text))
	}
	return Span{Months: int32(p.months), Days: int32(p.days), Micros: p.micros}, nil
}

type spanParser struct {
	rest                 string
	months, days, micros int64
	// seen has the units so far, since none may come twice.
	seen                map[Span]bool
	malformed, overflow bool
}

// amount is a number in two parts, both with its sign.
type amount struct {
	whole    int64
	fraction float64
}

func (p *spanParser) skip(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *spanParser) amount(negative bool) amount {
	var whole, fraction string
	whole, p.rest = cutDigits(p.rest)
	if p.skip(".") {
		fraction, p.rest = cutDigits(p.rest)
	}
	p.malformed = p.malformed || whole == "" && fraction == ""
	sign := "+0"
	if negative {
		sign = "-0"
	}
	var a amount
	var err error
	a.whole, err = strconv.ParseInt(sign+whole, 10, 64)
	p.overflow = p.overflow || err != nil
	a.fraction, _ = strconv.ParseFloat(sign+"."+fraction, 64)
	return a
}

func (p *spanParser) sum(total *int64, count, unit int64) {
	product := count * unit
	sum := *total + product
	p.overflow = p.overflow || unit != 0 && product/unit != count || (sum > *total) != (product > 0)
	*total = sum
}

// add takes an amount of a unit. A fraction spills into the smaller units,
// but that of a year only as far as months.
func (p *spanParser) add(a amount, unitName string) {
	unit, known := UnitSpan(unitName)
	if p.seen == nil {
		p.seen = map[Span]bool{}
	}
	p.malformed = p.malformed || !known || p.seen[unit]
	p.seen[unit] = true
	p.sum(&p.months, a.whole, int64(unit.Months))
	p.sum(&p.days, a.whole, int64(unit.Days))
	p.sum(&p.micros, a.whole, unit.Micros)
	if unit.Months > 1 {
		p.months += int64(math.RoundToEven(a.fraction * float64(unit.Months)))
		return
	}
	days, rest := math.Modf(a.fraction * float64(30*unit.Months+unit.Days))
	p.days += int64(days)
	p.sum(&p.micros, int64(math.RoundToEven(rest*MicrosPerDay+a.fraction*float64(unit.Micros))), 1)
}

func (p *spanParser) words() {
	p.skip("@")
	for p.rest = trim(p.rest); p.rest != "" && !p.malformed; p.rest = strings.TrimLeft(p.rest, ", \t\r\n") {
		if p.rest == "ago" {
			p.overflow = p.overflow || p.micros == math.MinInt64
			p.months, p.days, p.micros = -p.months, -p.days, -p.micros
			return
		}
		negative, rest := cutSign(p.rest)
		p.rest = trim(rest)
		a := p.amount(negative)
		switch {
		case p.skip(":"):
			p.clock(a, negative)
		case p.skip("-"):
			months := p.amount(negative)
			p.overflow = p.overflow || max(months.whole, -months.whole) > 11
			p.add(a, "year")
			p.add(months, "month")
		default:
			p.add(a, p.unit())
		}
	}
}

// unit takes a unit's name. A bare number is seconds, or days before a time.
func (p *spanParser) unit() string {
	p.rest = trim(p.rest)
	end := 0
	for end < len(p.rest) && isLetter(p.rest[end]) {
		end++
	}
	name := p.rest[:end]
	switch {
	case p.rest == "" || name == "ago":
		return "second"
	case name == "" && strings.Contains(p.rest, ":"):
		return "day"
	}
	p.rest = p.rest[end:]
	return name
}

func (p *spanParser) clock(hours amount, negative bool) {
	minutes, seconds := p.amount(negative), amount{}
	if p.skip(":") {
		seconds = p.amount(negative)
	} else if minutes.fraction != 0 {
		hours, minutes, seconds = amount{}, hours, minutes
	}
	p.overflow = p.overflow || max(minutes.whole, -minutes.whole) > 59 || max(seconds.whole, -seconds.whole) > 60
	p.add(hours, "hour")
	p.add(minutes, "minute")
	p.add(seconds, "second")
}

var isoNumber = regexp.MustCompile(`^([+-]?)(\d*)\.?\d*(?:e[+-]?\d+)?`)

// isoAmount takes a number, which PostgreSQL reads as a float. Width counts its digits before the point.
func (p *spanParser) isoAmount() (a amount, negative bool, width int) {
	parts := isoNumber.FindStringSubmatch(p.rest)
	p.skip(parts[0])
	value, err := strconv.ParseFloat(parts[0], 64)
	p.malformed = p.malformed || err != nil
	p.overflow = p.overflow || math.Abs(value) > 1e15
	whole, fraction := math.Modf(value)
	return amount{int64(whole), fraction}, parts[1] == "-", len(parts[2])
}

// bare takes a number without a unit: three fields run together, or else years or hours.
func (p *spanParser) bare(a amount, width int, inTime bool) {
	switch {
	case inTime && width == len("hhmmss"):
		p.add(amount{whole: a.whole / 10000}, "hour")
		p.add(amount{whole: a.whole / 100 % 100}, "minute")
		p.add(amount{whole: a.whole % 100}, "second")
		p.add(amount{fraction: a.fraction}, "microsecond") // as PostgreSQL takes it
	case inTime:
		p.add(a, "hour")
	case width == len("yyyymmdd"):
		p.add(amount{whole: a.whole / 10000}, "year")
		p.add(amount{whole: a.whole / 100 % 100}, "month")
		p.add(amount{a.whole % 100, a.fraction}, "day")
	default:
		p.add(a, "year")
	}
}

func (p *spanParser) iso() {
	// unitsBefore counts the units of the date, once the time has begun.
	unitsBefore := 0
	for inTime := false; p.rest != "" && !p.malformed; {
		if p.skip("t") {
			inTime, unitsBefore = true, len(p.seen)
			continue
		}
		a, negative, width := p.isoAmount()
		switch {
		case p.rest == "" || !inTime && p.rest[0] == 't':
			p.malformed = p.malformed || len(p.seen) > unitsBefore
			p.bare(a, width, inTime)
		case inTime && p.skip(":"):
			p.clock(a, negative)
		case !inTime && p.skip("-"):
			p.add(a, "year")
			p.add(p.amount(false), "month")
			if p.skip("-") {
				p.add(p.amount(false), "day")
			}
		case !inTime && p.skip("m"):
			p.add(a, "month")
		default:
			unit := p.rest[:min(1, len(p.rest))]
			p.skip(unit)
			p.malformed = p.malformed || inTime != strings.Contains("hms", unit)
			p.add(a, unit)
		}
	}
}
