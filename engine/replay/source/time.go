package source

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// timeColumns are those that can tell when a query started, the best first.
func timeColumns() []string {
	return []string{"query_start_time_microseconds", "event_time_microseconds", "query_start_time", "event_time"}
}

// timeOf gives a row without a time that of the row before it.
func (e *exportReader) timeOf(row exported) (time.Time, error) {
	for _, column := range timeColumns() {
		text := row.first(column)
		// A column that a server did not have yet is zero, in the server's zone.
		if text == "" || text == "0" || strings.HasPrefix(text, "1970-01-01") ||
			strings.HasPrefix(text, "1969-12-31") || strings.HasPrefix(text, "0000-") {
			continue
		}
		if e.rows > 0 && e.time.IsZero() {
			return e.time, errors.New("this row has a time, but those before it have none")
		}
		at, zoned, err := ParseTime(text, e.zone)
		if err != nil {
			return at, err
		}
		if !zoned && e.zone == nil && e.into.Instants {
			return at, fmt.Errorf("the time %q names no zone, so it cannot be held against --since or --until: "+
				"add --time-zone with that of the server, such as UTC or America/New_York", text)
		}
		if strings.HasPrefix(column, "event_") { // which is when the query ended
			millis, _ := strconv.ParseFloat(row.first("query_duration_ms"), 64) // Without it, the end must do.
			at = at.Add(-time.Duration(millis) * time.Millisecond)
		}
		e.time = at
		break
	}
	return e.time, nil
}

var zoneOfType = regexp.MustCompile(`DateTime.*'(.+)'`)

// learnZone takes the columns' types.
func (e *exportReader) learnZone(types exported) (err error) {
	if match := zoneOfType.FindStringSubmatch(types.first(timeColumns()...)); match != nil {
		e.zone, err = time.LoadLocation(match[1])
	}
	return err
}

var zoneName = regexp.MustCompile(` ([A-Z][A-Za-z_]+(/[A-Za-z_+\d-]+)+|UTC|GMT)$`)

// ParseTime reads a time whose day and month cannot be confused, or a Unix time in seconds,
// milliseconds, microseconds or nanoseconds. One that names no zone is in zone, or UTC for nil.
func ParseTime(text string, zone *time.Location) (at time.Time, zoned bool, err error) {
	if number, err := strconv.ParseFloat(text, 64); err == nil && number >= 1e8 && number < 1e19 {
		for number < 1e14 {
			number *= 1000
		}
		if number >= 1e17 {
			number /= 1000
		}
		return time.UnixMicro(int64(math.Round(number))).UTC(), true, nil
	}
	local := text
	if name := zoneName.FindString(text); name != "" {
		if zone, err = time.LoadLocation(name[1:]); err != nil {
			return at, false, err
		}
		local, zoned = strings.TrimSuffix(text, name), true
	}
	for _, date := range []string{"2006-1-2", "2006/1/2", "2.1.2006", "2 Jan 2006", "2-Jan-2006", "Jan 2, 2006"} {
		for _, clock := range []string{" 15:04:05", "T15:04:05", " 15:04", "T15:04", " 3:04:05 PM", " 3:04 PM", ""} {
			for _, offset := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"} {
				if at, err := time.ParseInLocation(date+clock+offset, local, cmp.Or(zone, time.UTC)); err == nil {
					return at, zoned || offset != "", nil
				}
			}
		}
	}
	return at, false, fmt.Errorf("cannot read the time %q: write the year first, and any zone as an offset, "+
		"as in 2026-01-31 14:05:00-05:00", text)
}
