package dialect

import (
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// lastRuleYear is when zones have come to only repeat their rules.
const lastRuleYear = 2037

// zoneRules is what a zone's history allows. The zero value allows nothing.
type zoneRules struct {
	// wholeMinutes and wholeHours say that every offset is made of those.
	wholeMinutes, wholeHours bool
	// keepsDays says that the date never goes back, and that a skipped time is read on its own date.
	keepsDays bool
	// repeatsMidnight says that a day has begun twice. Such a zone does not keep days.
	repeatsMidnight bool
	// skipsMidnight says that a day has begun later than that.
	skipsMidnight bool
	// crossesDateLine says that the offset has jumped by about a day, as Samoa's did in 2011.
	crossesDateLine bool
	// wasFurtherWest says that an offset before 1970 was less than that year's.
	wasFurtherWest bool
}

type zoneEra struct {
	zone     string
	isRecent bool
}

// locationOf returns nil for a quoted zone that is not a literal.
func (c *compiler) locationOf(zone string) *time.Location {
	if zone == quotedZone(c.Session) {
		return c.Session.Zone
	}
	if name, isLiteral := strings.CutPrefix(zone, "'"); isLiteral {
		return pgtypes.ZoneNamed(strings.TrimSuffix(name, "'"))
	}
	return nil
}

// startOfDay is a day's midnight in a zone. Of two, PostgreSQL takes the later, and ClickHouse the earlier.
func (c *compiler) startOfDay(day, zone string, value expr) string {
	if c.rulesOf(zone, value).repeatsMidnight {
		return c.instant(inUTC(day), zone)
	}
	return inZone(day, zone)
}

// offsetIn is a template for the seconds that a moment's zone is ahead of UTC. ClickHouse's own offset is a day off
// once a zone has crossed the date line, and before 1970 wherever it is less than in 1970. Its clock is right.
func (c *compiler) offsetIn(zone, moment string) string {
	location, rules := c.locationOf(zone), c.rulesOf(zone, expr{})
	offset := call("timeZoneOffset", moment)
	switch {
	case location == nil || rules.crossesDateLine:
		return "toInt32(intDiv(toUnixTimestamp64Micro(toDateTime64(toString(" + moment + "), 6, 'UTC')) - " +
			"toUnixTimestamp64Micro(toDateTime64(" + moment + ", 6, 'UTC')), 1000000))"
	case rules.wasFurtherWest:
		lift := wholeUnits(int64(secondsPerDay/2 - offsetIn1970(location))).sql
		return "toInt32((" + offset + " + " + lift + ") % 86400 - " + lift + ")"
	}
	return offset
}

func offsetIn1970(zone *time.Location) int {
	_, offset := time.Unix(0, 0).In(zone).Zone()
	return offset
}

// offsetText is a template for a moment's offset as +01 or +05:30. clock is formatDateTime's %T, or %R for no seconds.
func (c *compiler) offsetText(zone, moment, clock string) string {
	offset := c.offsetIn(zone, moment)
	return "concat(if(" + offset + " < 0, '-', '+'), replaceRegexpOne(formatDateTime(toDateTime(abs(" + offset +
		"), 'UTC'), '" + clock + "'), '(:00)+$', ''))"
}

// secondsPast is how far a zone's clock is into a minute, an hour or a day, whose seconds are step.
// Before 1970, toSecond would ignore an offset that is not whole minutes.
func (c *compiler) secondsPast(value expr, zone string, step int64) units {
	seconds := ticksOf(value).toScale(0, value.nullable)
	onClock := call("toInt64", seconds.sql) + " + " + call("timeZoneOffset", c.clockIn(value, zone))
	return units{sql: call("positiveModulo", onClock, call("toInt64", wholeUnits(step).sql)), high: float64(step)}
}

// rulesOf returns those of a quoted zone, for a value's years. A zone that is not a literal has none.
func (c *compiler) rulesOf(zone string, value expr) zoneRules {
	// Only a column's own values are sure to be from 1970 on.
	era := zoneEra{zone, value.known().room == columnRoom}
	rules, isKnown := c.zoneRules[era]
	if isKnown {
		return rules
	}
	location := c.locationOf(zone)
	if location == nil {
		return zoneRules{}
	}
	from := time.UnixMicro(firstMicros)
	if era.isRecent {
		from = time.Unix(-secondsPerDay, 0)
	}
	if c.zoneRules == nil {
		c.zoneRules = map[zoneEra]zoneRules{}
	}
	c.zoneRules[era] = readRules(from.In(location))
	return c.zoneRules[era]
}

const secondsPerDay = 86400

func readRules(at time.Time) zoneRules {
	rules := zoneRules{wholeMinutes: true, wholeHours: true, keepsDays: true}
	dayOf := func(wall int64) int64 { return (wall - firstMicros/pgtypes.MicrosPerSecond) / secondsPerDay }
	for at.Year() <= lastRuleYear {
		_, before := at.Zone()
		rules.wholeMinutes = rules.wholeMinutes && before%60 == 0
		rules.wholeHours = rules.wholeHours && before%3600 == 0
		rules.wasFurtherWest = rules.wasFurtherWest || at.Unix() < 0 && before < offsetIn1970(at.Location())
		if _, at = at.ZoneBounds(); at.IsZero() {
			break
		}
		_, after := at.Zone()
		left, reached := at.Unix()+int64(before), at.Unix()+int64(after)
		gap := reached - left
		rules.crossesDateLine = rules.crossesDateLine || at.Year() >= 1900 && max(gap, -gap) > secondsPerDay/2
		rules.repeatsMidnight = rules.repeatsMidnight || gap < 0 && dayOf(reached-1) < dayOf(left-1)
		rules.skipsMidnight = rules.skipsMidnight || gap > 0 && dayOf(left-1) < dayOf(reached-1)
		rules.keepsDays = rules.keepsDays && !rules.repeatsMidnight && (gap <= 0 || dayOf(left) == dayOf(reached+gap-1))
	}
	return rules
}
