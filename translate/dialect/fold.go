package dialect

import (
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// Tools write their ranges of time as calculations on literals. Those are worked out here, since ClickHouse
// takes longer to read their translation than to run a small query, and a filter can be inverted only for a literal.

// innerCalendar leaves room for the start of the next year, on any server and shard.
var innerCalendar = calendar{firstYear: 1902, lastYear: 2296}

// isInner reports whether e is a literal date or timestamp in the innerCalendar.
func isInner(e expr, zone *time.Location) bool {
	return e.literal != nil && !e.literal.null && e.typ.isMoment() &&
		!isOutside(innerCalendar, pgtypes.Value{Type: e.typ.oid, Text: e.literal.text}, zone)
}

// isFoldable is isInner for a statement that is run now, in the session's zone.
func (c *compiler) isFoldable(e expr) bool { return !c.defining && isInner(e, c.Session.Zone) }

func (c *compiler) microsOf(literal expr) int64 {
	return must(momentMicros(literal.literal.text, literal.typ.oid, c.Session.Zone))
}

const wallLayout = "2006-01-02 15:04:05.999999"

// momentAt is the literal for microseconds since 1970. For a date or a timestamp they count in UTC.
func (c *compiler) momentAt(micros int64, typ sqlType) expr {
	at := time.UnixMicro(micros).UTC()
	if !typ.is(pgtypes.TimestampTZ) {
		return c.momentOnClock(at, typ)
	}
	return c.typed(literal{text: at.Format(wallLayout) + "+00", location: -1}, typ.plain())
}

// momentOnClock is the literal for what the session's clock shows.
func (c *compiler) momentOnClock(wall time.Time, typ sqlType) expr {
	layout := pick(typ.is(pgtypes.Date), time.DateOnly, wallLayout)
	return c.typed(literal{text: wall.Format(layout), location: -1}, typ.plain())
}

// wallOf returns a literal's fields, as a time in UTC.
func (c *compiler) wallOf(e expr) time.Time {
	at := time.UnixMicro(c.microsOf(e)).UTC()
	if e.typ.is(pgtypes.TimestampTZ) {
		_, offset := at.In(c.Session.Zone).Zone()
		return at.Add(time.Duration(offset) * time.Second)
	}
	return at
}

// foldedShift adds a constant interval of a few years to a literal. Done is false for other values.
func (c *compiler) foldedShift(moment, interval expr, typ sqlType) (_ expr, done bool) {
	const mostMonths, mostDays, mostMicros = 1200, 36500, 36500 * pgtypes.MicrosPerDay
	if !c.isFoldable(moment) || !interval.fixed || interval.parts == nil {
		return expr{}, false
	}
	months, hasMonths := smallInteger(interval.parts.months)
	days, hasDays := smallInteger(interval.parts.days)
	micros, err := pgtypes.ParseInt(pgtypes.Int8, interval.parts.micros)
	if !hasMonths || !hasDays || err != nil || max(months, -months) > mostMonths || max(days, -days) > mostDays ||
		micros > mostMicros || micros < -mostMicros {
		return expr{}, false
	}
	if months != 0 {
		wall := c.wallOf(moment)
		moved := wall.AddDate(0, months, 0)
		if moved.Day() != wall.Day() { // the month is too short
			moved = moved.AddDate(0, 0, -moved.Day())
		}
		moment = c.momentOnClock(moved, typ)
	}
	if days != 0 {
		moment = c.momentOnClock(c.wallOf(moment).AddDate(0, 0, days), typ)
	}
	return c.momentAt(c.microsOf(moment)+micros, typ), true
}

// plainLayouts are Go's for the codes that both read alike, given all of their digits.
var plainLayouts = map[string]string{
	"YYYY": "2006", "MM": "01", "DD": "02", "HH24": "15", "MI": "04", "SS": "05", "MS": "000", "US": "000000",
}

// foldedMoment reads a literal that has just the digits of its format. Done is false for any other.
func (c *compiler) foldedMoment(text, format expr) (_ expr, done bool) {
	var layout strings.Builder
	codes := map[string]bool{}
	for _, piece := range splitFormat(format) {
		isSeparator := piece.Code == "" && strings.Trim(piece.Text, "-/:. T") == ""
		if !isSeparator && (plainLayouts[piece.Code] == "" || piece.Ordinal != "" || codes[piece.Code]) {
			return expr{}, false
		}
		codes[piece.Code] = true
		layout.WriteString(pick(isSeparator, piece.Text, plainLayouts[piece.Code]))
	}
	if text.literal == nil || text.literal.null || codes["MS"] && codes["US"] {
		return expr{}, false
	}
	wall, err := time.Parse(layout.String(), text.literal.text)
	if err != nil || wall.Format(layout.String()) != text.literal.text || innerCalendar.side(wall.UnixMicro()) != 0 ||
		(codes["MS"] || codes["US"]) && !strings.Contains(layout.String(), "05.000") {
		return expr{}, false
	}
	return c.momentOnClock(wall, timestampType), true
}
