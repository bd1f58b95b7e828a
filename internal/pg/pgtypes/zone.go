package pgtypes

import (
	"path"
	"regexp"
	"slices"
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

// summerZone is a POSIX zone with summer time, such as AAA3BBB or CET-1CEST,M3.5.0,M10.5.0/3.
var summerZone = regexp.MustCompile(`^(?:[A-Za-z]{3,}|<[^>]+>)[+-]?\d[\d:]*(?:[A-Za-z]{3,}|<[^>]+>)[-+\d:,./JM]*$`)

// rareAbbreviations are PostgreSQL's default abbreviations that AbbreviationOffset does not know.
//
//nolint:misspell // they are no words
var rareAbbreviations = strings.Fields(`
	ACSST ACT ACWST AESST AFT ALMST ALMT AMST AMT ANAST ANAT ARST AWSST AZOST AZOT AZST AZT BDST BDT BNT BORT BOT
	BRA BRST BTT CADT CAST CCT CETDST CHADT CHAST CHUT CKT CLST CLT COT CXT DAVT DDUT EASST EAST EETDST EGST EGT FET
	FJST FJT FKST FKT FNST FNT GALT GAMT GEST GET GFT GILT GYT IOT IRKST IRKT IRT JAYT KDT KGST KGT KOST KRAST KRAT
	LHDT LHST LIGT LINT LKT MAGST MAGT MART MAWT METDST MHT MMT MPT MSD MUST MUT MVT MYT NFT NOVST NOVT NPT NUT NZT
	OMSST OMST PET PETST PETT PGT PKST PMDT PMST PONT PWT PYST PYT RET SADT SCT TAHT TFT TJT TKT TMT TOT TRUT TVT
	ULAST ULAT UYST UYT UZST UZT VET VLAST VLAT VOLT VUT WADT WAKT WAST WDT WETDST WFT WGST WGT XJT YAKST YAKT YAPT
	YEKST YEKT`)

// IsRareZone reports whether PostgreSQL takes for a time zone a name that this package cannot read.
func IsRareZone(name string) bool {
	return summerZone.MatchString(name) || slices.Contains(rareAbbreviations, strings.ToUpper(name))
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
