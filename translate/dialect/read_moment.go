package dialect

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// readField says how to_timestamp finds a field, and makes a number of its text $1.
type readField struct {
	name string
	// width is the number of digits where nothing else ends them. A field without one is a word, which has a pattern.
	width             int
	pattern, template string
}

const (
	asNumber = "toInt64OrZero($1)"
	months   = "january|february|march|april|may|june|july|august|september|october|november|december"
	weekdays = "sunday|monday|tuesday|wednesday|thursday|friday|saturday"
	// asMonthName is 0 for a text that has ended.
	asMonthName = "toInt64(indexOf(['jan', 'feb', 'mar', 'apr', 'may', " +
		"'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'], lower(left($1, 3))))"
	// asNearYear completes a year of under four digits towards 2020.
	asNearYear = "(" + asNumber + " + multiIf(length($1) > 3, 0, " + asNumber + " < 70, 2000, " + asNumber +
		" < 100, 1900, " + asNumber + " < 520, 2000, 1000))"
	asNoon = "if(lower(left($1, 1)) = 'p', 12, 0)"
)

func digitsField(name string, width int) readField { return readField{name, width, "", asNumber} }

var (
	hourOfTwelve = readField{"hour", 2, "", "(" + asNumber + " % 12 + " + failIf(
		"notEmpty($1) AND "+asNumber+" NOT BETWEEN 1 AND 12", sqlstate.InvalidDatetimeFormat,
		"hour is invalid for the 12-hour clock") + ")"}
	era = readField{"era", 0, `a\.?d\.?|b\.?c\.?`, failIf("lower(left($1, 1)) = 'b'", sqlstate.FeatureNotSupported,
		"a date outside the years 1 to 9999 is not supported")}
)

func fractionField(width int) readField {
	return readField{
		"micros", width, "",
		"toInt64(round(toFloat64(concat('0.', $1, '0')) * 1e" + itoa(width) + ") * 1e" + itoa(6-width) + ")",
	}
}

var readFields = map[string]readField{
	"YYYY": digitsField("year", 4), "YYY": {"year", 3, "", asNearYear}, "YY": {"year", 2, "", asNearYear},
	"Y": {"year", 1, "", asNearYear}, "Y,YYY": {"year", 0, `\d+,\d{3}`, "toInt64OrZero(replaceAll($1, ',', ''))"},
	"IYYY": digitsField("isoyear", 4), "IYY": {"isoyear", 3, "", asNearYear}, "IY": {"isoyear", 2, "", asNearYear},
	"I": {"isoyear", 1, "", asNearYear}, "IW": digitsField("isoweek", 2), "ID": digitsField("isoday", 1),
	"IDDD": digitsField("isoyearday", 3), "DDD": digitsField("yearday", 3), "J": digitsField("julian", 7),
	"WW": digitsField("week", 2), "Q": digitsField("quarter", 1), "D": digitsField("weekday", 1),
	"MM": digitsField("month", 2), "MONTH": {"month", 0, months, asMonthName},
	"MON": {"month", 0, "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", asMonthName},
	"RM": {"month", 0, "xii|xi|x|ix|viii|vii|vi|v|iv|iii|ii|i",
		"toInt64(indexOf(['i', 'ii', 'iii', 'iv', 'v', 'vi', 'vii', 'viii', 'ix', 'x', 'xi', 'xii'], lower($1)))"},
	"DD": digitsField("day", 2), "DAY": {"weekday", 0, weekdays, "0"},
	"DY":   {"weekday", 0, "sun|mon|tue|wed|thu|fri|sat", "0"},
	"HH24": digitsField("hour", 2), "HH12": hourOfTwelve, "HH": hourOfTwelve,
	"AM": {"noon", 0, "[ap]m", asNoon}, "PM": {"noon", 0, "[ap]m", asNoon},
	"A.M.": {"noon", 0, `[ap]\.m\.`, asNoon}, "P.M.": {"noon", 0, `[ap]\.m\.`, asNoon},
	"MI": digitsField("minute", 2), "SS": digitsField("second", 2),
	"SSSS": digitsField("daysecond", 5), "SSSSS": digitsField("daysecond", 5),
	"MS": fractionField(3), "US": fractionField(6), "FF1": fractionField(1), "FF2": fractionField(2),
	"FF3": fractionField(3), "FF4": fractionField(4), "FF5": fractionField(5), "FF6": fractionField(6),
	"TZH": {"zone", 0, `[+-]?\d{1,2}`, "$1"}, "TZM": digitsField("zoneminute", 2),
	"AD": era, "BC": era, "A.D.": era, "B.C.": era,
}

// readPattern turns a format into a regular expression with a group for each field, any of which the text
// may end before. It also returns each field's value, in terms of _groups.
func (c *compiler) readPattern(pieces []sem.DatePiece) (pattern string, values map[string]string) {
	pattern, values = "(?is)^", map[string]string{}
	// afterDigits says that the piece before takes all the digits that there are.
	afterDigits := false
	for i, piece := range pieces {
		followsDigits := afterDigits
		afterDigits = false
		field, found := readFields[piece.Code]
		rest := pieces[i+1:]
		// next is the field after this piece, and gap how many pieces of text lie between.
		gap := slices.IndexFunc(rest, func(later sem.DatePiece) bool { return later.Code != "" })
		var next readField
		if gap >= 0 {
			next = readFields[rest[gap].Code]
		}
		end, precedesText := "", gap > 0 && strings.ContainsFunc(rest[0].Text, isLetterOrDigit)
		switch {
		case piece.Code == "" && followsDigits && strings.ContainsFunc(piece.Text, isLetterOrDigit):
			pattern += `(?:\D.{0,` + itoa(utf8.RuneCountInString(piece.Text)-1) + `}|\z)`
			continue
		case piece.Code == "" && strings.ContainsFunc(piece.Text, isLetterOrDigit):
			pattern += ".{0," + itoa(utf8.RuneCountInString(piece.Text)) + "}"
			continue
		case piece.Code == "" && next.name == "zone" && gap > 0 && strings.TrimSpace(piece.Text+rest[0].Text) == "":
			panic(refuse("several spaces before TZH in a format"))
		case piece.Code == "":
			// Before an offset, a minus is its sign.
			pattern += strings.Repeat(`[^\pL\d]?`+when(next.name == "zone", "?"), utf8.RuneCountInString(piece.Text))
			continue
		case !found || values[field.name] != "" && field.name != "weekday":
			panic(refuse("reading the format code " + piece.Code + ", or reading a field twice,"))
		case field.width == 0:
		case gap == 0 && next.width > 0 && piece.Ordinal == "":
			field.pattern = `\d{` + itoa(field.width) + "}"
		case gap > 0 && next.width > 0 && piece.Ordinal == "" && !precedesText:
			// It must not leave some of its digits to the next field.
			field.pattern, end = `\d+`, `(?:\b|_|\z)`
		default:
			field.pattern = `\d+`
		}
		afterDigits = field.pattern == `\d+` && piece.Ordinal == ""
		if i == 0 && piece.Code == "YYYY" {
			field.pattern = "-?" + field.pattern
		}
		pattern += `\s*(` + field.pattern + `|$)` + end +
			when(piece.Ordinal != "", ".{0,2}") + when(!precedesText, `\s*`)
		values[field.name] = c.fill(field.template, "_groups["+itoa(strings.Count(pattern, "|$)"))+"]")
	}
	return pattern, values
}

func isLetterOrDigit(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// readMoment parses text by a format. It returns the wall clock, and whether
// the text gave an offset that makes it UTC's.
func (c *compiler) readMoment(text, format expr) (wall expr, isUTC bool) {
	if folded, done := c.foldedMoment(text, format); done {
		return folded, false
	}
	pattern, values := c.readPattern(splitFormat(format))
	value := func(name string) string { return cmp.Or(values[name], "0") }
	offset := c.fill("(toInt64OrZero($1) * 60 + if(startsWith($1, '-'), -1, 1) * $2)",
		cmp.Or(values["zone"], "''"), value("zoneminute"))
	micros := c.fill(
		guarded("$1 > 23 OR $2 > 59 OR $3 > 59 OR $7 > 86399",
			sqlstate.DatetimeFieldOverflow, "time field value out of range",
			"((toInt64(if($4 > 0, $1 % 12 + $4, $1)) * 60 + $2 - $5) * 60 + $3 + $7) * 1000000 + $6"),
		value("hour"), value("minute"), value("second"), value("noon"), offset, value("micros"), value("daysecond"))
	sql := call("addMicroseconds", inUTC(c.readDate(values)), micros+" + "+value("era"))
	// The groups are found one by one, since extractGroups of a constant is no constant.
	given, quoted := orText(text, "").sql, sqllex.QuoteString(pattern)
	extracted := make([]string, strings.Count(pattern, "|$)"))
	for i := range extracted {
		extracted[i] = call("regexpExtract", given, quoted, itoa(i+1))
	}
	misfit := failIf("NOT "+call("match", given, quoted),
		sqlstate.InvalidDatetimeFormat, "the text does not fit its format")
	sql = "arrayMap((_groups, _known) -> " + sql + ", [[" +
		strings.Join(extracted, ", ") + "]], [" + misfit + " = 0 AND NOT " + text.isNull() + "])[1]"
	return expr{sql: sql, typ: timestampType}.unless(text.isNull()), values["zone"]+values["zoneminute"] != ""
}

// readDate makes a date of the fields that a format has: those of the calendar, or those of ISO weeks.
func (c *compiler) readDate(values map[string]string) string {
	makeDate := c.makeDate(true)
	fromOne := func(name string) string { return call("greatest", cmp.Or(values[name], "1"), "1") }
	// Here the year 0 is 1 BC, which is refused, and not an error as in make_date.
	year := func(name string) string { return c.fill("if(_known, if($1 = 0, -1, $1), 2000)", values[name]) }
	// The first ISO week is that of January 4.
	const intoISOYear = "addDays($1, $2 - toDayOfWeek($1))"
	switch isISO := values["isoyear"]+values["isoweek"]+values["isoday"]+values["isoyearday"] != ""; {
	case isISO && values["year"]+values["month"]+values["day"]+values["yearday"]+values["week"] != "":
		panic(invalid(sqlstate.InvalidDatetimeFormat, "invalid combination of date conventions"))
	case values["julian"] != "":
		days := "(if(_known, " + values["julian"] + ", 2440588) - 2440588)"
		return afterEpoch(days + " + " + c.calendar().check(days+" * 86400"))
	case values["isoyear"] != "" && values["isoweek"] != "" && values["weekday"] == "":
		return c.fill(intoISOYear, c.fill(makeDate, year("isoyear"), "1", "4"),
			"("+fromOne("isoweek")+" - 1) * 7 + "+fromOne("isoday"))
	case values["isoyear"] != "" && values["isoyearday"] != "":
		return c.fill(intoISOYear, c.fill(makeDate, year("isoyear"), "1", "4"), fromOne("isoyearday"))
	case values["year"] == "":
		panic(refuse("a date format without a year, or with an ISO year and no week,"))
	case values["yearday"]+values["week"] != "" && values["month"]+values["day"] == "":
		days := pick(values["week"] != "", "("+fromOne("week")+" - 1) * 7", fromOne("yearday")+" - 1")
		return c.fill(guarded("toYear(addDays($1, $2)) != toYear($1)", sqlstate.DatetimeFieldOverflow,
			"date field value out of range", "addDays($1, $2)"), c.fill(makeDate, year("year"), "1", "1"), days)
	}
	return c.fill(makeDate, year("year"), fromOne("month"), fromOne("day"))
}
