package typemap

import (
	"math"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// DateTime64 covers the years 1 to 9999 in any zone. ClickHouse would move a
// time or a date outside its type to one of the ends without a word.
const firstSecond, lastSecond = -62135596800 - pgtypes.SecondsPerDay, 253402300799 + pgtypes.SecondsPerDay

func timeRangeError(t *chtype.Type, text string) error {
	return sqlstate.Errorf(sqlstate.DatetimeFieldOverflow,
		`value "%s" is out of range for type %s`, pgtypes.Excerpt(text), t)
}

func (d *Decoder) moment(c *chblock.Column, text string, from pgtypes.OID) error {
	m, err := pgtypes.ParseMoment(oidOf(c.Type), text, d.Order, d.clock.Zone)
	if err != nil {
		// Ten digits are no date, and ClickHouse's own files have Unix times.
		if seconds, ok := shortInt(text); ok && len(text) == 10 &&
			c.Type.Kind == chtype.DateTime && addInstant(c, seconds, 0) {
			return nil
		}
		return err
	}
	if m.Inferred != pgtypes.EitherOrder && !d.keepsOrder(c, m.Inferred) {
		return sqlstate.Errorf(sqlstate.DatetimeFieldOverflow,
			`date "%s" has its day and month in another order than those before it`, pgtypes.Excerpt(text)).
			WithHint("Write dates as YYYY-MM-DD.")
	}
	switch {
	case !m.IsFinite():
	case c.Type.Kind == chtype.Date:
		if addDate(c, m.Days) {
			return nil
		}
	default:
		if from == pgtypes.Timestamp {
			m.HasOffset = false
		}
		seconds, nanos, err := d.instant(m, c.Type)
		if err != nil || addInstant(c, seconds, nanos) {
			return err
		}
	}
	return timeRangeError(c.Type, text)
}

// keepsOrder reports whether a column's dates have shown no other order so far.
func (d *Decoder) keepsOrder(c *chblock.Column, order pgtypes.DateOrder) bool {
	if d.inferred == nil {
		d.inferred = map[*chblock.Column]pgtypes.DateOrder{}
	}
	if _, known := d.inferred[c]; !known {
		d.inferred[c] = order
	}
	return d.inferred[c] == order
}

// addDate is false if the column's type cannot hold the day.
func addDate(c *chblock.Column, days int64) bool {
	if days < chtype.FirstDay || days > chtype.LastDay || c.Type.Size == 2 && days != int64(uint16(days)) {
		return false
	}
	c.AppendInt(days)
	return true
}

// addInstant is false if the column's type cannot hold the time.
func addInstant(c *chblock.Column, seconds, nanos int64) bool {
	ticks, fits := ticksOf(c.Type, seconds, nanos)
	if fits {
		c.AppendInt(ticks)
	}
	return fits
}

// ticksOf cuts a time to a type's precision, as ClickHouse does.
func ticksOf(t *chtype.Type, seconds, nanos int64) (ticks int64, fits bool) {
	if t.Size == 4 {
		return seconds, seconds == int64(uint32(seconds))
	}
	perSecond := t.TicksPerSecond()
	if Rounds(t) {
		// PostgreSQL rounds a half away from its epoch.
		const year2000 = 946684800
		nanos += 1e9 / perSecond / 2
		if seconds < year2000 {
			nanos--
		}
	}
	if seconds < firstSecond || seconds > lastSecond ||
		t.Scale > 7 && max(seconds, -seconds) >= math.MaxInt64/perSecond {
		return 0, false
	}
	return seconds*perSecond + nanos/(1e9/perSecond), true
}

// addSpan adds a Time, or an Interval, which must be a whole number of units.
func addSpan(c *chblock.Column, text string) error {
	span, err := pgtypes.ParseInterval(text)
	if err != nil {
		return err
	}
	t := c.Type
	unit, known := unitOf(t)
	micros := float64(span.Days)*pgtypes.MicrosPerDay + float64(span.Micros)
	exact := int64(span.Days)*pgtypes.MicrosPerDay + span.Micros
	switch step := int64(unit.Days)*pgtypes.MicrosPerDay + unit.Micros; {
	case unit.Months != 0 && micros == 0 && span.Months%unit.Months == 0:
		c.AppendInt(int64(span.Months / unit.Months))
	case span.Months != 0 || math.Abs(micros) > 9e18:
		return timeRangeError(t, text)
	case t.Kind == chtype.Time && math.Abs(micros) < 1000*3600e6:
		c.AppendInt(nanosIn(text, exact) / (1e9 / t.TicksPerSecond()))
	case t.Kind == chtype.Interval && !known && math.Abs(micros) < 9e15:
		c.AppendInt(nanosIn(text, exact))
	case step != 0 && exact%step == 0:
		c.AppendInt(exact / step)
	default:
		return timeRangeError(t, text)
	}
	return nil
}

// nanosIn returns a length of time in nanoseconds. Text in the form of a clock
// may have digits that were rounded off in micros.
func nanosIn(text string, micros int64) int64 {
	clock, fraction, _ := strings.Cut(strings.TrimSpace(text), ".")
	span, err := pgtypes.ParseInterval(clock)
	nanos, ok := shortInt((fraction + "000000000")[:9])
	if err != nil || !ok || len(fraction) <= 6 || strings.Count(clock, ":") != 2 || strings.Contains(clock, " ") {
		return micros * 1e3
	}
	if strings.HasPrefix(clock, "-") {
		nanos = -nanos
	}
	return span.Micros*1e3 + nanos
}
