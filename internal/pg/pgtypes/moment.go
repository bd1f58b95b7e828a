package pgtypes

import (
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// Moment is a date and time as it was written.
type Moment struct {
	// Days is Infinity or MinusInfinity for those.
	Days int64
	// Nanos count from midnight.
	Nanos int64
	// Offset is in seconds east of UTC, and is set if HasOffset.
	Offset    int64
	HasOffset bool
	// Inferred is the order that the date was found to have, if none was given and it could have two.
	Inferred DateOrder
}

// IsFinite reports whether the moment is not one of the infinities.
func (m Moment) IsFinite() bool { return m.Days != Infinity && m.Days != MinusInfinity }

// Wall returns a finite moment in seconds as if it were in UTC.
func (m Moment) Wall() (seconds, nanos int64) {
	return m.Days*SecondsPerDay + m.Nanos/1e9, m.Nanos % 1e9
}

// Instant returns a finite moment's Unix time. Without an offset of its own it
// is read in the clock's zone.
func (m Moment) Instant(clock *Clock) (seconds, nanos int64) {
	seconds, nanos = m.Wall()
	if m.HasOffset {
		return seconds - m.Offset, nanos
	}
	return clock.Instant(seconds), nanos
}

func roundToMicros(nanos int64) int64 { return int64(math.RoundToEven(float64(nanos) / 1e3)) }

var relativeWord = regexp.MustCompile(`(?i)(^|[^a-z])(now|today|tomorrow|yesterday)($|[^a-z])`)

// IsRelative reports whether text, as a date or a time, depends on when and in which zone it is read.
func IsRelative(text string) bool {
	// Each of the words has one of these letters, and most times have no letters.
	return strings.ContainsAny(text, "wWyY") && relativeWord.MatchString(text)
}

// ParseDate reads a date. Zone says what "today" is.
func ParseDate(text string, zone *time.Location) (int64, error) {
	m, err := ParseMoment(Date, text, EitherOrder, zone)
	return m.Days, err
}

// ParseTime reads a time of day. Zone says what "now" is.
func ParseTime(text string, zone *time.Location) (int64, error) {
	m, err := ParseMoment(Time, text, EitherOrder, zone)
	return roundToMicros(m.Nanos), err
}

// ParseTimestamp reads a Timestamp, or a TimestampTZ, for which zone stands in
// when the text names none. A nil zone is UTC.
func ParseTimestamp(oid OID, text string, zone *time.Location) (int64, error) {
	m, err := ParseMoment(oid, text, EitherOrder, zone)
	if err != nil || !m.IsFinite() {
		return m.Days, err
	}
	seconds, nanos := m.Wall()
	if oid == TimestampTZ {
		seconds, nanos = m.Instant(&Clock{Zone: zone})
	}
	switch {
	case seconds >= timestampEndDay*SecondsPerDay, seconds < firstDay*SecondsPerDay:
		return 0, sqlstate.Errorf(sqlstate.DatetimeFieldOverflow, `timestamp out of range: "%s"`, Excerpt(text))
	case m.Days > lastTimestampDay:
		return 0, unsupportedError("a timestamp after the year 294246", text)
	}
	return seconds*MicrosPerSecond + roundToMicros(nanos), nil
}

// ParseMoment reads text for one of the date and time types, keeping its
// nanoseconds. Zone says what "today" is.
func ParseMoment(oid OID, text string, order DateOrder, zone *time.Location) (Moment, error) {
	timeOnly := oid == Time || oid == TimeTZ
	if m, ok := plainMoment(text); ok && !timeOnly {
		return m, nil
	}
	p := momentParser{
		rest: trim(text), timeOnly: timeOnly, isInstant: oid == TimestampTZ, year: absent, month: absent, day: absent,
	}
	for p.rest != "" && p.fault == noFault {
		p.field(zone)
	}
	m := p.finish(order)
	switch p.fault {
	case rareZone:
		return m, unsupportedError("this form of time zone", text)
	case badSyntax:
		if labelledDate.MatchString(text) {
			return m, unsupportedError("a date with a letter before each field", text)
		}
		return m, SyntaxError(oid, text)
	case badValue:
		return m, sqlstate.Errorf(sqlstate.DatetimeFieldOverflow,
			`date/time field value out of range: "%s"`, Excerpt(text))
	case badOffset:
		return m, sqlstate.Errorf(sqlstate.InvalidTimeZoneDisplacement,
			`time zone displacement out of range: "%s"`, Excerpt(text))
	case badZone:
		return m, sqlstate.Errorf(sqlstate.InvalidParameterValue, `time zone not recognized in "%s"`, Excerpt(text))
	case twoReadings:
		return m, sqlstate.Errorf(sqlstate.InvalidDatetimeFormat,
			`date "%s" is ambiguous: it does not show the order of its day, month and year`, Excerpt(text)).
			WithHint("Write dates as YYYY-MM-DD. COPY also takes the option DATESTYLE 'DMY', 'MDY' or 'YMD'.")
	}
	return m, nil
}

var labelledDate = regexp.MustCompile(`(?i)^\s*y\d+m\d+d\d+`)

type fault uint8

const (
	noFault fault = iota
	badSyntax
	badValue
	badOffset
	badZone
	rareZone
	twoReadings
)

const absent = -1

// momentParser gathers the fields of a date and time, which come in any order.
type momentParser struct {
	rest      string
	timeOnly  bool
	isInstant bool
	fault     fault

	// numbers are parts of the date whose meaning is not settled yet.
	numbers          [3]string
	count            int
	year, month, day int
	hasDate, hasTime bool
	// given says that a word such as "today" has set the Days.
	given    bool
	bc       bool
	meridiem byte
	// inMoscow says that the zone is MSK, whose offset depends on the date.
	inMoscow bool
	zone     *time.Location
	Moment
}

func (p *momentParser) require(ok bool, otherwise fault) {
	if !ok && p.fault == noFault {
		p.fault = otherwise
	}
}

// digitsToInt reads digits. More than nine give a number that is too great for any field.
func digitsToInt(digits string) int {
	if len(digits) > 9 {
		return math.MaxInt32
	}
	value := 0
	for i := range len(digits) {
		value = value*10 + int(digits[i]-'0')
	}
	return value
}

func (p *momentParser) accept(c byte) bool {
	found := p.rest != "" && p.rest[0] == c
	if found {
		p.rest = p.rest[1:]
	}
	return found
}

func (p *momentParser) digits() (digits string) {
	digits, p.rest = cutDigits(p.rest)
	p.require(digits != "", badSyntax)
	return digits
}

func isLetter(c byte) bool { return c|0x20-'a' < 26 }

func (p *momentParser) field(zone *time.Location) {
	switch c := p.rest[0]; {
	case isDigit(c):
		p.number()
	case isSpace(c), c == ',':
		p.rest = p.rest[1:]
	case isLetter(c):
		p.word(zone)
	case strings.EqualFold(p.rest, "-infinity"):
		p.rest = ""
		p.setDays(MinusInfinity)
	case c == '+', c == '-' && (p.hasTime || p.hasDate):
		p.offset()
	case c == '-', c == '/', c == '.':
		p.rest = p.rest[1:]
		p.require(!p.hasDate && (p.count > 0 || p.month != absent), badSyntax)
	default:
		p.fault = badSyntax
	}
}

func (p *momentParser) number() {
	digits := p.digits()
	fresh := p.count == 0 && p.month == absent
	switch {
	case p.accept(':'):
		minutes, seconds := p.digits(), ""
		if p.accept(':') {
			seconds = p.digits()
		}
		p.clock(digits, minutes, seconds)
	case (p.hasDate || p.timeOnly && fresh && !strings.HasPrefix(p.rest, "-")) &&
		(len(digits) == 6 || len(digits) == 4):
		p.clock(digits[:2], digits[2:4], digits[4:])
	case fresh && (len(digits) == 8 || len(digits) == 6) && !strings.HasPrefix(p.rest, "-"):
		split := len(digits) - 4
		p.year, p.month, p.day, p.hasDate = yearOf(digits[:split]),
			digitsToInt(digits[split:split+2]), digitsToInt(digits[split+2:]), true
	case p.hasDate:
		p.fault = badSyntax
	case p.count == 1 && p.month == absent && len(p.numbers[0]) == 4 && len(digits) == 3:
		// A year and a day of it, as in 1999.008.
		first, _ := dayNumber(digitsToInt(p.numbers[0]), 1, 1)
		next, _ := dayNumber(digitsToInt(p.numbers[0])+1, 1, 1)
		day := first + int64(digitsToInt(digits)) - 1
		p.require(first <= day && day < next, badValue)
		p.count = 0
		p.setDays(day)
	default:
		p.numbers[p.count] = digits
		p.count++
		p.hasDate = p.count == 3 || p.count == 2 && p.month != absent
	}
}

func (p *momentParser) clock(hours, minutes, seconds string) {
	p.require(!p.hasTime, badSyntax)
	nanos := 0
	if p.accept('.') {
		nanos, p.rest = cutNanos(p.rest)
		if seconds == "" {
			hours, minutes, seconds = "", hours, minutes
		}
	}
	hour, minute, second := digitsToInt(hours), digitsToInt(minutes), digitsToInt(seconds)
	p.hasTime, p.Nanos = true, int64((hour*60+minute)*60+second)*1e9+int64(nanos)
	p.require(hour <= 24 && minute < 60 && second <= 60 && p.Nanos <= SecondsPerDay*1e9, badValue)
}

func (p *momentParser) offset() {
	var negative bool
	negative, p.rest = cutSign(p.rest)
	digits := p.digits()
	hours, minutes, seconds := digitsToInt(digits), 0, 0
	if p.accept(':') {
		minutes = digitsToInt(p.digits())
		if p.accept(':') {
			seconds = digitsToInt(p.digits())
		}
	} else if len(digits) > 2 {
		hours, minutes = hours/100, hours%100
	}
	p.require(hours <= 15 && minutes < 60 && seconds < 60, badOffset)
	offset := int64((hours*60+minutes)*60 + seconds)
	if negative {
		offset = -offset
	}
	p.setOffset(offset)
}

func (p *momentParser) setOffset(offset int64) {
	p.require(!p.HasOffset && p.zone == nil, badSyntax)
	p.Offset, p.HasOffset = offset, true
}

func (p *momentParser) setDays(days int64) {
	p.require(!p.hasDate && p.count == 0, badSyntax)
	p.Days, p.hasDate, p.given = days, true, true
}

func (p *momentParser) word(zone *time.Location) {
	end := 1
	for end < len(p.rest) && isLetter(p.rest[end]) {
		end++
	}
	if end == 1 && p.rest[0]|0x20 == 't' && (p.hasDate || p.timeOnly) && len(p.rest) > 1 {
		p.rest = p.rest[1:]
		return
	}
	if end == 1 && p.rest[0]|0x20 == 'j' {
		p.julianDay()
		return
	}
	if end == 1 && p.rest[0]|0x20 == 'z' {
		p.rest = p.rest[1:]
		p.setOffset(0)
		return
	}
	start := p.rest
	word := strings.ToLower(p.rest[:end])
	p.rest = p.rest[end:]
	if month := monthNamed(word); month != 0 {
		p.require(p.month == absent && !p.hasDate, badSyntax)
		p.month, p.hasDate = month, p.count == 2
	} else if !p.keyword(word, zone) {
		p.namedZone(start)
	}
}

// julianDay takes a date such as J2451187, which may have a fraction.
func (p *momentParser) julianDay() {
	const unixEpoch = 2440588
	p.rest = p.rest[1:]
	days := int64(digitsToInt(p.digits())) - unixEpoch
	p.require(days <= lastDay, badValue)
	p.setDays(days)
	if p.accept('.') {
		var billionths int
		billionths, p.rest = cutNanos(p.rest)
		p.hasTime, p.Nanos = true, int64(billionths)*SecondsPerDay
	}
}

func abbreviates(word, name string) bool {
	return len(word) >= 3 && len(word) <= len(name) && strings.EqualFold(word, name[:len(word)])
}

func monthNamed(word string) int {
	for month := time.January; month <= time.December; month++ {
		if abbreviates(word, month.String()) {
			return int(month)
		}
	}
	return 0
}

func (p *momentParser) keyword(word string, zone *time.Location) bool {
	switch word {
	case "am", "pm":
		p.meridiem = word[0]
	case "bc":
		p.bc = true
	case "ad", "at", "on":
	case "infinity":
		p.setDays(Infinity)
	case "epoch":
		p.setDays(0)
		p.setOffset(0)
	case "allballs":
		p.clock("", "", "")
		p.setOffset(0)
	case "now", "today", "tomorrow", "yesterday":
		p.relative(word, zone)
	default:
		for day := time.Sunday; day <= time.Saturday; day++ {
			if abbreviates(word, day.String()) {
				return true
			}
		}
		return false
	}
	return true
}

func (p *momentParser) relative(word string, zone *time.Location) {
	now, clock := time.Now(), Clock{Zone: zone}
	offset := clock.Offset(now.Unix())
	days, seconds := FloorDiv(now.Unix()+offset, SecondsPerDay)
	switch word {
	case "now":
		p.Nanos, p.hasTime = seconds*1e9+int64(now.Nanosecond()), true
		p.setOffset(offset)
	case "tomorrow":
		days++
	case "yesterday":
		days--
	}
	p.setDays(days)
}

// namedZone takes the zone whose name or abbreviation starts text.
func (p *momentParser) namedZone(text string) {
	name, rest, _ := strings.Cut(text, " ")
	p.rest = rest
	if offset, ok := AbbreviationOffset(strings.ToUpper(name)); ok {
		p.setOffset(offset)
		p.inMoscow = strings.EqualFold(name, "MSK")
		return
	}
	if sign := strings.IndexAny(name, "+-"); sign == 3 && !strings.Contains(name, "/") && ZoneNamed(name) == nil {
		p.rest = text[3:]
		p.offset()
		p.Offset = -p.Offset // POSIX counts westwards
		return
	}
	p.require(!p.HasOffset && p.zone == nil, badSyntax)
	p.zone = ZoneNamed(name)
	p.require(p.zone != nil || !p.hasDate && !p.hasTime || !IsRareZone(name), rareZone)
	if strings.Contains(name, "/") {
		p.require(p.zone != nil, badZone)
	}
	p.require(p.zone != nil, badSyntax)
}

// yearOf reads a year, taking one of two digits to be near 2020.
func yearOf(digits string) int {
	year := digitsToInt(digits)
	if len(digits) > 2 {
		return year
	}
	return 1970 + (year+30)%100
}

func (p *momentParser) finish(order DateOrder) Moment {
	p.require(p.timeOnly && p.hasTime && (p.hasDate || p.count == 0) || !p.timeOnly && p.hasDate, badSyntax)
	if p.meridiem != 0 {
		const halfDay = SecondsPerDay / 2 * 1e9
		p.require(p.Nanos < halfDay+3600*1e9, badValue)
		p.Nanos %= halfDay
		if p.meridiem == 'p' {
			p.Nanos += halfDay
		}
	}
	if p.hasDate && !p.given {
		if p.count > 0 {
			p.settle(order)
		}
		p.require(p.year > 0 && p.year < 1e7, badValue)
		if p.bc {
			p.year = 1 - p.year
		}
		var exists bool
		p.Days, exists = dayNumber(p.year, p.month, p.day)
		// An offset can move the eve of the first day into it.
		wall, _ := p.Wall()
		isEarly := p.Days < firstDay && (!p.isInstant || wall-p.Offset < firstDay*SecondsPerDay)
		p.require(exists && !isEarly && p.Days <= lastDay, badValue)
	}
	// It was an hour further east from March 2011 to October 2014.
	if wall, _ := p.Wall(); p.inMoscow && p.IsFinite() && wall >= 1301191200 && wall < 1414285200 {
		p.Offset += 3600
	}
	if p.zone != nil && p.IsFinite() {
		wall, _ := p.Wall()
		p.Offset, p.HasOffset = wall-(&Clock{Zone: p.zone}).Instant(wall), true
	}
	return p.Moment
}
