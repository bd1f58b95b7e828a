package pgtypes

import (
	"encoding/binary"
	"math"
	"time"
)

// Dates are days, and timestamps microseconds, since the Unix epoch. The ends
// of int64 are the infinities of both. A time is microseconds since midnight.
const (
	Infinity      int64 = math.MaxInt64
	MinusInfinity int64 = math.MinInt64
)

// Units of time.
const (
	SecondsPerDay   = 24 * 60 * 60
	MicrosPerSecond = 1_000_000
	MicrosPerDay    = SecondsPerDay * MicrosPerSecond
)

const (
	// epochDays is 2000-01-01, from which the binary forms count.
	epochDays = 10957
	// firstDay is 4714-11-24 BC, the first that PostgreSQL knows.
	firstDay = -2440588
	// lastDay is 5874897-12-31, the last date.
	lastDay = 2145042905
	// lastTimestampDay keeps a timestamp in any zone short of Infinity.
	lastTimestampDay = Infinity/MicrosPerDay - 2
	// timestampEndDay is 294277-01-01, where PostgreSQL's timestamps end.
	timestampEndDay = 106751983 + epochDays
)

// FloorDiv divides, rounding down, and returns the remainder too.
func FloorDiv(value, unit int64) (quotient, remainder int64) {
	quotient, remainder = value/unit, value%unit
	if remainder < 0 {
		return quotient - 1, remainder + unit
	}
	return quotient, remainder
}

func appendTwo(buf []byte, value int) []byte {
	return append(buf, '0'+byte(value/10), '0'+byte(value%10))
}

func appendInfinity(buf []byte, value int64) []byte {
	if value < 0 {
		buf = append(buf, '-')
	}
	return append(buf, "infinity"...)
}

// appendDay adds a date without its era, and says whether that is BC.
func appendDay(buf []byte, days int64) (longer []byte, bc bool) {
	year, month, day := time.Unix(days*SecondsPerDay, 0).UTC().Date()
	if bc = year <= 0; bc {
		year = 1 - year
	}
	if year > 9999 {
		buf = AppendInt(buf, int64(year))
	} else {
		buf = appendTwo(appendTwo(buf, year/100), year%100)
	}
	return appendTwo(append(appendTwo(append(buf, '-'), int(month)), '-'), day), bc
}

func appendEra(buf []byte, bc bool) []byte {
	if bc {
		return append(buf, " BC"...)
	}
	return buf
}

// AppendDate adds a date.
func AppendDate(buf []byte, days int64) []byte {
	if days == Infinity || days == MinusInfinity {
		return appendInfinity(buf, days)
	}
	return appendEra(appendDay(buf, days))
}

// AppendTime adds a time of day, or any other length of time in hours.
func AppendTime(buf []byte, micros uint64) []byte {
	seconds := micros / MicrosPerSecond
	hours := seconds / 3600
	if hours > 99 {
		buf, hours = AppendUint(buf, hours/100), hours%100
	}
	twos := hours | seconds/60%60<<24 | seconds%60<<48
	tens := twos * 103 >> 10 & 0x0f_00000f_00000f
	buf = binary.LittleEndian.AppendUint64(buf, tens|(twos-10*tens)<<8|0x30303a30303a3030) // "00:00:00"
	return appendFraction(buf, micros%MicrosPerSecond)
}

func appendOffset(buf []byte, offset int) []byte {
	if offset == 0 {
		return append(buf, "+00"...)
	}
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	buf = appendTwo(append(buf, sign), offset/3600)
	if offset%3600 != 0 {
		buf = appendTwo(append(buf, ':'), offset/60%60)
	}
	if offset%60 != 0 {
		buf = appendTwo(append(buf, ':'), offset%60)
	}
	return buf
}

// AppendDateBinary adds the binary form of a date.
func AppendDateBinary(buf []byte, days int64) []byte {
	return binary.BigEndian.AppendUint32(buf, uint32(min(max(days, math.MinInt32+epochDays)-epochDays, math.MaxInt32)))
}

// DecodeDate reads the binary form of a date.
func DecodeDate(data []byte) (int64, error) {
	switch days, err := DecodeInt(Int4, data); {
	case days == math.MaxInt32:
		return Infinity, nil
	case days == math.MinInt32:
		return MinusInfinity, nil
	case err != nil || days+epochDays < firstDay || days+epochDays > lastDay:
		return 0, binaryError(Date)
	default:
		return days + epochDays, nil
	}
}

// AppendTimestampBinary adds the binary form of either kind of timestamp.
func AppendTimestampBinary(buf []byte, micros int64) []byte {
	if micros != Infinity && micros != MinusInfinity {
		micros -= epochDays * MicrosPerDay
	}
	return binary.BigEndian.AppendUint64(buf, uint64(micros))
}

// DecodeTimestamp reads the binary form of either kind of timestamp.
func DecodeTimestamp(data []byte) (int64, error) {
	switch micros, err := DecodeInt(Int8, data); {
	case micros == Infinity, micros == MinusInfinity:
		return micros, nil
	case err != nil || micros/MicrosPerDay+epochDays < firstDay || micros/MicrosPerDay+epochDays > lastTimestampDay:
		return 0, binaryError(Timestamp)
	default:
		return micros + epochDays*MicrosPerDay, nil
	}
}

// Clock does the arithmetic of one time zone. It remembers the last offset and
// day, which neighbouring values mostly share, so it serves one goroutine. The
// zero Clock is UTC.
type Clock struct {
	Zone *time.Location

	// offset holds from second from until second to.
	from, to, offset int64

	day     int64
	dayText [16]byte
	dayEnd  int
	bc      bool
}

// Offset returns how many seconds the zone is ahead of UTC at a Unix time.
func (c *Clock) Offset(seconds int64) int64 {
	if seconds < c.from || seconds >= c.to {
		c.lookUp(seconds)
	}
	return c.offset
}

func (c *Clock) lookUp(seconds int64) {
	c.from, c.to = math.MinInt64, math.MaxInt64
	if c.Zone == nil {
		return
	}
	at := time.Unix(seconds, 0).In(c.Zone)
	_, offset := at.Zone()
	c.offset = int64(offset)
	start, end := at.ZoneBounds()
	if !start.IsZero() {
		c.from = start.Unix()
	}
	if !end.IsZero() {
		c.to = end.Unix()
	}
}

// Instant returns the Unix time at which the zone's clocks show wall, given in
// seconds as if it were UTC. Like PostgreSQL, it takes the later of two such
// times, and reads a skipped one by the offset before the change.
func (c *Clock) Instant(wall int64) int64 {
	after := c.Offset(wall + SecondsPerDay)
	if c.Offset(wall-after) == after {
		return wall - after
	}
	return wall - c.Offset(wall-SecondsPerDay)
}

// AppendTimestampTZ adds an instant as the zone shows it, with its offset.
func (c *Clock) AppendTimestampTZ(buf []byte, micros int64) []byte {
	if micros == Infinity || micros == MinusInfinity {
		return appendInfinity(buf, micros)
	}
	seconds, _ := FloorDiv(micros, MicrosPerSecond)
	offset := c.Offset(seconds)
	buf = appendOffset(c.appendWall(buf, micros+offset*MicrosPerSecond), int(offset))
	return appendEra(buf, c.bc)
}

// AppendTimestamp adds a timestamp without time zone.
func (c *Clock) AppendTimestamp(buf []byte, micros int64) []byte {
	if micros == Infinity || micros == MinusInfinity {
		return appendInfinity(buf, micros)
	}
	buf = c.appendWall(buf, micros)
	return appendEra(buf, c.bc)
}

func (c *Clock) appendWall(buf []byte, micros int64) []byte {
	day, rest := FloorDiv(micros, MicrosPerDay)
	if day != c.day || c.dayEnd == 0 {
		text, bc := appendDay(c.dayText[:0], day)
		c.day, c.dayEnd, c.bc = day, len(append(text, ' ')), bc
	}
	end := len(buf) + c.dayEnd
	buf = binary.LittleEndian.AppendUint64(buf, binary.LittleEndian.Uint64(c.dayText[:]))
	buf = binary.LittleEndian.AppendUint64(buf, binary.LittleEndian.Uint64(c.dayText[8:]))
	return AppendTime(buf[:end], uint64(rest))
}
