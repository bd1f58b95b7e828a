package parameters

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

var (
	errUnknownZone = errors.New("use a name such as Europe/Paris, or an offset such as -7")

	intervalZone = regexp.MustCompile(`^(?i:INTERVAL) '?([+-]?)(\d{1,2})(?::(\d{2})| hours?)?'?$`)
	zoneWord     = regexp.MustCompile(`[a-z]+`)
)

// parseZone returns a zone whose name ClickHouse knows, and its name for SHOW.
func parseZone(value string) (zone *time.Location, shown string, err error) {
	if hours, err := strconv.ParseFloat(value, 64); err == nil {
		return fixedZone(int(hours*60), "")
	}
	if parts := intervalZone.FindStringSubmatch(value); parts != nil {
		return fixedZone(minutesOf(parts), "")
	}
	if seconds, known := pgtypes.POSIXOffset(value); known {
		return fixedZone(int(seconds/60), strings.ToUpper(value))
	}
	capitalized := zoneWord.ReplaceAllStringFunc(strings.ToLower(value), func(word string) string {
		if word == "utc" || word == "gmt" || word == "us" {
			return strings.ToUpper(word)
		}
		return strings.ToUpper(word[:1]) + word[1:]
	})
	for _, name := range []string{value, capitalized, strings.ToUpper(value)} {
		if zone := pgtypes.ZoneNamed(name); zone != nil {
			return zone, name, nil
		}
	}
	if pgtypes.IsRareZone(value) {
		return nil, "", unsupported("a name such as Europe/Paris, or a fixed offset")
	}
	return nil, "", errUnknownZone
}

// minutesOf takes a match whose groups are sign, hours and minutes.
func minutesOf(parts []string) int {
	hours, _ := strconv.Atoi(parts[2]) // digits, by the pattern
	minutes, _ := strconv.Atoi(parts[3])
	if parts[1] == "-" {
		return -(hours*60 + minutes)
	}
	return hours*60 + minutes
}

func fixedZone(minutesEast int, shown string) (*time.Location, string, error) {
	size, east, west := minutesEast, "+", "-"
	if minutesEast < 0 {
		size, east, west = -minutesEast, "-", "+"
	}
	if size < 0 || size > 14*60 || size%15 != 0 {
		return nil, "", unsupported("offsets in quarters of an hour, up to 14 hours")
	}
	clock := fmt.Sprintf("%02d:%02d", size/60, size%60)
	if shown == "" {
		short := strings.TrimSuffix(clock, ":00")
		shown = "<" + east + short + ">" + west + short
	}
	if size == 0 {
		return time.UTC, shown, nil
	}
	return time.FixedZone("Fixed/UTC"+east+clock+":00", minutesEast*60), shown, nil
}
