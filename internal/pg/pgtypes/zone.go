package pgtypes

import (
	"path"
	"regexp"
	"strings"
	"sync"
	"time"
)

// zones holds those that were named so far. The zone database bounds it.
var zones sync.Map

// ZoneNamed returns nil for a name that is no time zone.
func ZoneNamed(name string) *time.Location {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location)
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local || path.Clean(name) != name {
		return nil
	}
	zones.Store(strings.Clone(name), zone)
	return zone
}

var posixZone = regexp.MustCompile(`^(?:[A-Za-z]{3,}|<[^>]+>)?([+-]?)(\d{1,2})(?::([0-5]\d))?$`)

// POSIXOffset reads a zone such as GMT+3 or <-03>+03, whose hours count west of
// Greenwich. It returns seconds east.
func POSIXOffset(name string) (seconds int64, known bool) {
	parts := posixZone.FindStringSubmatch(name)
	if parts == nil {
		return 0, false
	}
	seconds = int64(digitsToInt(parts[2])*3600 + digitsToInt(parts[3])*60)
	if parts[1] == "-" {
		return seconds, true
	}
	return -seconds, true
}

// AbbreviationOffset knows the common ones among PostgreSQL's default
// abbreviations, each of which is a fixed offset.
func AbbreviationOffset(name string) (seconds int64, known bool) {
	var hours float64
	switch name {
	case "UTC", "UT", "UCT", "GMT", "ZULU", "WET":
	case "BST", "CET", "MET", "MEZ", "WAT":
		hours = 1
	case "CEST", "MEST", "MESZ", "EET", "IST", "SAST":
		hours = 2
	case "EEST", "MSK", "EAT", "IDT":
		hours = 3
	case "PKT":
		hours = 5
	case "ICT":
		hours = 7
	case "HKT", "SGT", "AWST", "PHT":
		hours = 8
	case "JST", "KST":
		hours = 9
	case "ACST":
		hours = 9.5
	case "AEST":
		hours = 10
	case "ACDT":
		hours = 10.5
	case "AEDT":
		hours = 11
	case "NZST":
		hours = 12
	case "NZDT":
		hours = 13
	case "NDT":
		hours = -2.5
	case "ADT", "BRT", "ART":
		hours = -3
	case "NST":
		hours = -3.5
	case "AST", "EDT":
		hours = -4
	case "EST", "CDT":
		hours = -5
	case "CST", "MDT":
		hours = -6
	case "MST", "PDT":
		hours = -7
	case "PST", "AKDT":
		hours = -8
	case "AKST":
		hours = -9
	case "HST":
		hours = -10
	default:
		return 0, false
	}
	return int64(hours * 3600), true
}
