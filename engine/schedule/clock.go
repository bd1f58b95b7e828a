package schedule

import (
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// clock returns the first tick after a time, or the zero time if there is none.
type clock func(after time.Time) time.Time

const (
	day = 24 * time.Hour
	// maxPeriod keeps the arithmetic on ticks from overflowing.
	maxPeriod = 100 * 366 * day
)

var unitLengths = map[string]time.Duration{
	"SECOND": time.Second, "MINUTE": time.Minute, "HOUR": time.Hour, "DAY": day, "WEEK": 7 * day,
	"MONTH": 31 * day, "YEAR": 366 * day,
}

func newClock(timing runnerdef.Timing) (clock, error) {
	if timing.Unit == "" {
		return cronClock(timing.Cron, timing.Zone)
	}
	length, known := unitLengths[timing.Unit]
	switch {
	case !known:
		return nil, invalid("%s is no unit: use SECOND, MINUTE, HOUR, DAY, WEEK, MONTH or YEAR", timing.Unit)
	case timing.Every < 1 || timing.Every > int64(maxPeriod/length):
		return nil, invalid("%v is not between a second and 100 years", timing)
	case timing.Unit == "MONTH":
		return everyMonths(int(timing.Every)), nil
	case timing.Unit == "YEAR":
		return everyMonths(12 * int(timing.Every)), nil
	}
	origin := time.Unix(0, 0)
	if timing.Unit == "WEEK" {
		origin = origin.Add(4 * day) // the first Monday
	}
	period := time.Duration(timing.Every) * length
	return func(after time.Time) time.Time { return origin.Add(after.Sub(origin).Truncate(period)).Add(period) }, nil
}

func invalid(format string, args ...any) *sqlstate.Error {
	return sqlstate.Errorf(sqlstate.InvalidParameterValue, format, args...)
}

func everyMonths(count int) clock {
	return func(after time.Time) time.Time {
		year, month, _ := after.UTC().Date()
		elapsed := 12*(year-1970) + int(month) - 1
		return time.Date(1970, time.Month(1+elapsed-elapsed%count+count), 1, 0, 0, 0, 0, time.UTC)
	}
}

// As in Unix cron, a day matches if either its number or its weekday does.
var cronParser = cron.MustNewParser(
	cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom)

func cronClock(expression, zoneName string) (clock, error) {
	zone, err := time.LoadLocation(zoneName)
	if err != nil || zoneName == "" || zoneName == "Local" {
		return nil, invalid("time zone %q not recognized", zoneName)
	}
	const hint = "It has five fields: minute, hour, day of the month, month and day of the week."
	parsed, err := cronParser.Parse(strings.TrimSpace(expression))
	if err != nil {
		return nil, invalid("invalid cron expression %q: %v", expression, err).WithHint(hint)
	}
	shared, hasFields := parsed.(*cron.SpecSchedule)
	if !hasFields || strings.Contains(expression, "=") {
		return nil, invalid("invalid cron expression %q", expression).
			WithHint(hint + " For a period use EVERY, and for a zone TIME ZONE.")
	}
	spec := *shared
	spec.Location = time.UTC
	if spec.Next(time.Now()).IsZero() {
		return nil, invalid("the cron expression %q matches no day", expression)
	}
	const allHours = 1<<24 - 1
	return wallClock{next: spec.Next, zone: zone, hourly: spec.Hour&allHours == allHours}.after, nil
}

// wallClock follows a cron expression through a zone's changes of offset. One for every
// hour keeps to real time. Any other fires once for a time of day that comes twice, and
// at the change itself for one that is left out.
type wallClock struct {
	// next works on what the wall shows, written as a time in UTC.
	next   clock
	zone   *time.Location
	hourly bool
}

func (c wallClock) after(from time.Time) time.Time {
	// Each round looks at one stretch of time with one offset.
	for at := from.In(c.zone); ; {
		start, end := at.ZoneBounds()
		offset := offsetAt(at)
		shown := from.Add(offset)
		if !start.IsZero() {
			shown = latest(shown, start.Add(offset-time.Second))
		}
		if !c.hourly && !start.IsZero() {
			// What the wall showed last before the change is dealt with, and nothing since.
			lastShown := start.Add(offsetAt(start.Add(-time.Second)) - time.Second)
			if from.Before(start) {
				shown = lastShown
			}
			shown = latest(shown, lastShown)
		}
		match := c.next(shown.UTC())
		if match.IsZero() {
			return match
		}
		if tick := latest(match.Add(-offset), start); end.IsZero() || tick.Before(end) {
			return tick.UTC()
		}
		at = end
	}
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// lastBy returns the latest tick that is after from and no later than now, and counts those before it.
func (c clock) lastBy(from, now time.Time) (tick time.Time, earlier int64) {
	tick = c(from)
	for next := c(tick); !next.IsZero() && !next.After(now); next = c(tick) {
		tick = next
		earlier++
	}
	return tick, earlier
}
