package dialect

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/sem"
)

func splitFormat(e expr) []sem.DatePiece {
	return sem.SplitDateFormat(constantText(e, "a format", "YYYY"))
}

// shownWords are the codes of to_char that do not show a number.
var shownWords = map[string]string{
	"MONTH": "dateName('month', $1)", "MON": "left(dateName('month', $1), 3)",
	"DAY": "dateName('weekday', $1)", "DY": "left(dateName('weekday', $1), 3)",
	"AM": "formatDateTime($1, '%p')", "PM": "formatDateTime($1, '%p')",
	"TZH": "left(formatDateTime($1, '%z'), 3)",
	"OF":  strings.Replace(zoneOffsetText, "toDateTime64($1, 6, $z)", "$1", 1),
}

func (c *compiler) momentToChar(args []expr) expr {
	// The moment is worked out once, in a lambda.
	const name = "_at"
	texts := []string{"''"}
	for _, piece := range splitFormat(args[1]) {
		texts = append(texts, c.showPiece(piece, name, args[0].typ))
	}
	if len(texts) == 1 {
		return null(textType)
	}
	return args[0].as("arrayMap("+name+" -> "+call("concat", texts...)+", ["+c.local(args[0])+"])[1]", textType)
}

func (c *compiler) showPiece(piece sem.DatePiece, moment string, typ sqlType) string {
	word := shownWords[piece.Code]
	switch {
	case piece.Code == "":
		return sqllex.QuoteString(piece.Text)
	case piece.Number != nil:
		return c.showNumber(piece, call("abs", c.fill(fieldTemplate(*piece.Number), moment)))
	case piece.Code == "TZ" && typ.is(pgtypes.Timestamp):
		return "''"
	case piece.Code == "TZ":
		word = abbreviations(c.Session.Zone)
	case word == "":
		panic(refuse("the format code " + piece.Code))
	}
	word = c.fill(word, moment)
	switch piece.Text {
	case piece.Code:
		word = call("upper", word)
	case strings.ToLower(piece.Code):
		word = call("lower", word)
	}
	if piece.Width > 0 {
		return call("rightPad", word, itoa(piece.Width))
	}
	return word
}

func (c *compiler) showNumber(piece sem.DatePiece, number string) string {
	text := call("toString", number)
	if piece.Width > 0 {
		text = call("leftPad", text, itoa(piece.Width), "'0'")
	}
	if piece.Ordinal == "" {
		return text
	}
	suffix := c.fill(
		"multiIf(intDiv($1 % 100, 10) = 1, 'th', $1 % 10 = 1, 'st', $1 % 10 = 2, 'nd', $1 % 10 = 3, 'rd', 'th')",
		number)
	if piece.Ordinal == "TH" {
		suffix = call("upper", suffix)
	}
	return call("concat", text, suffix)
}

// abbreviations is a template for a zone's short name at the moment $1. Its history
// is cut into eras, in each of which an offset has one name.
func abbreviations(zone *time.Location) string {
	// From then on, zones only repeat their rules.
	const lastYear = 2037
	var eras []string
	names := map[int]string{}
	era := func() string {
		offsets := slices.Sorted(maps.Keys(names))
		quoted := mapped(offsets, func(offset int) string { return sqllex.QuoteString(names[offset]) })
		return "transform(timeZoneOffset($1), [" + strings.Join(mapped(offsets, itoa), ", ") +
			"], [" + strings.Join(quoted, ", ") + "], '')"
	}
	for at := time.UnixMicro(firstMicros).In(zone); at.Year() <= lastYear; {
		name, offset := at.Zone()
		if known, found := names[offset]; found && known != name {
			eras = append(eras, "toUnixTimestamp64Micro($1) < "+itoa(int(at.UnixMicro())), era())
			clear(names)
		}
		names[offset] = name
		if _, at = at.ZoneBounds(); at.IsZero() {
			break
		}
	}
	if eras == nil {
		return era()
	}
	return call("multiIf", append(eras, era())...)
}

// readField says how to_timestamp finds a field, and makes a number of its text $1.
type readField struct{ name, pattern, template string }

const (
	asNumber    = "toInt32OrZero($1)"
	asMonthName = "toInt32(indexOf(['jan', 'feb', 'mar', 'apr', 'may', " +
		"'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'], lower(left($1, 3))))"
)

var readFields = map[string]readField{
	"YYYY": {"year", `\d{1,4}`, asNumber},
	"YY":   {"year", `\d{1,2}`, "(toInt32OrZero($1) + if(toInt32OrZero($1) < 70, 2000, 1900))"},
	"MM":   {"month", `\d{1,2}`, asNumber}, "MON": {"month", `[A-Za-z]{3}`, asMonthName},
	"MONTH": {"month", `[A-Za-z]+`, asMonthName},
	"DD":    {"day", `\d{1,2}`, asNumber}, "DAY": {"weekday", `[A-Za-z]+`, "0"}, "DY": {"weekday", `[A-Za-z]{3}`, "0"},
	"HH24": {"hour", `\d{1,2}`, asNumber}, "HH12": {"hour", `\d{1,2}`, "(toInt32OrZero($1) % 12)"},
	"HH": {"hour", `\d{1,2}`, "(toInt32OrZero($1) % 12)"},
	"AM": {"noon", `[AaPp][Mm]`, "if(lower($1) = 'pm', 12, 0)"},
	"PM": {"noon", `[AaPp][Mm]`, "if(lower($1) = 'pm', 12, 0)"},
	"MI": {"minute", `\d{1,2}`, asNumber}, "SS": {"second", `\d{1,2}`, asNumber},
	"MS":   {"micros", `\d{1,3}`, "toInt32(rightPad($1, 6, '0'))"},
	"US":   {"micros", `\d{1,6}`, "toInt32(rightPad($1, 6, '0'))"},
	"IYYY": {"isoyear", `\d{1,4}`, asNumber}, "IW": {"isoweek", `\d{1,2}`, asNumber}, "ID": {"isoday", `\d`, asNumber},
	"TZH": {"zone", `[+-]\d{1,2}`, asNumber},
}

// readMoment parses text by a format. It returns the wall clock, and whether
// the text gave an offset that makes it UTC's.
func (c *compiler) readMoment(text, format expr) (wall expr, isUTC bool) {
	pattern, groups := "^", 0
	values := map[string]string{
		"hour": "0", "noon": "0", "minute": "0", "second": "0", "micros": "0", "zone": "0",
	}
	for _, piece := range splitFormat(format) {
		field, found := readFields[piece.Code]
		switch {
		case piece.Code == "" &&
			strings.ContainsAny(strings.ToLower(piece.Text), "abcdefghijklmnopqrstuvwxyz0123456789"):
			pattern += ".{0," + itoa(len([]rune(piece.Text))) + "}"
		case piece.Code == "":
			pattern += `[^\pL\d]??`
		case !found || piece.Ordinal != "":
			panic(refuse("reading the format code " + piece.Code + piece.Ordinal))
		default:
			groups++
			pattern += `\s*(` + field.pattern + `|$)`
			values[field.name] = c.fill(field.template, "_groups["+itoa(groups)+"]")
		}
	}
	date := c.readDate(values)
	micros := c.fill(
		guarded("$1 > 23 OR $2 > 59 OR $3 > 59", sqlstate.DatetimeFieldOverflow, "time field value out of range",
			"((toInt64($1 + $4 - $5) * 60 + $2) * 60 + $3) * 1000000 + $6"),
		values["hour"], values["minute"], values["second"], values["noon"], values["zone"], values["micros"])
	sql := call("addMicroseconds", inUTC(date), micros)
	// The groups are found one by one, since extractGroups of a constant is no constant.
	extracted := make([]string, groups)
	for i := range extracted {
		extracted[i] = call("regexpExtract", orText(text, "").sql, sqllex.QuoteString(pattern), itoa(i+1))
	}
	sql = "arrayMap((_groups, _known) -> " + sql + ", [[" +
		strings.Join(extracted, ", ") + "]], [NOT " + text.isNull() + "])[1]"
	return expr{sql: sql, typ: timestampType}.unless(text.isNull()), values["zone"] != "0"
}

// readDate makes a date of the fields that a format has: those of the calendar, or those of ISO weeks.
func (c *compiler) readDate(values map[string]string) string {
	fromOne := func(name string) string { return call("greatest", cmp.Or(values[name], "1"), "1") }
	year := func(name string) string { return "if(_known, " + values[name] + ", 2000)" }
	switch isISO := values["isoyear"]+values["isoweek"]+values["isoday"] != ""; {
	case isISO && values["year"]+values["month"]+values["day"] != "":
		panic(invalid(sqlstate.InvalidDatetimeFormat, "invalid combination of date conventions"))
	case isISO && values["isoyear"] != "" && values["isoweek"] != "":
		// The first week is that of January 4.
		return c.fill("addDays($1, ($2 - 1) * 7 + $3 - toDayOfWeek($1))",
			c.fill(makeDate, year("isoyear"), "1", "4"), fromOne("isoweek"), fromOne("isoday"))
	case values["year"] == "":
		panic(refuse("a date format without a year, or with an ISO year and no week,"))
	}
	return c.fill(makeDate, year("year"), fromOne("month"), fromOne("day"))
}

func (c *compiler) toTimestamp(args []expr) expr {
	wall, isUTC := c.readMoment(args[0], args[1])
	if isUTC {
		return wall.as(wall.sql, timestampTZType)
	}
	return c.cast(wall, timestampTZType)
}

func (c *compiler) toDate(args []expr) expr {
	wall, _ := c.readMoment(args[0], args[1])
	return c.cast(wall, dateType)
}

func (c *compiler) numberToChar(args []expr) expr {
	value, format := args[0], must(sem.ReadNumberFormat(constantText(args[1], "a format", "9")))
	if value.typ.isFloat() {
		value = value.as(call("roundBankers", value.sql, itoa(format.Places)), value.typ)
	}
	value = c.rescale("round", c.cast(value, numericType), format.Places)
	text := c.fill(`replaceRegexpOne(concat($2, toDecimalString(abs($1), $3)), $4, '\\1')`,
		value.sql, "'"+strings.Repeat("0", format.LeastDigits)+"'", itoa(format.Places),
		sqllex.QuoteString(`^0*(\d{`+itoa(format.LeastDigits)+`,}(\.|$))`))
	if format.Grouped {
		text = c.fill(`reverse(replaceRegexpOne(replaceRegexpAll(reverse($1), `+
			`'(^\\d+\\.)?(\\d{3})', '\\1\\2,'), ',$', ''))`, text)
		if format.Places >= 3 {
			text = c.fill(`replaceRegexpOne($1, '\\.(.*),', '.\\1')`, text)
		}
	}
	if format.OptionalPlaces > 0 {
		text = c.fill(`replaceRegexpOne(replaceRegexpOne($1, $2, ''), '^\\.$', '0.')`,
			text, "'0{1,"+itoa(format.OptionalPlaces)+"}$'")
	}
	text = c.fill("concat(if($1 < 0, '-', ''), if(abs($1) >= toDecimal256($2, 0), $3, $4))",
		value.sql, "'1"+strings.Repeat("0", format.Digits)+"'", "'"+format.Overflow+"'", text)
	if format.Width > 0 {
		text = call("leftPad", text, itoa(format.Width))
	}
	return value.as(call("concat", "'"+format.Prefix+"'", text, "'"+format.Suffix+"'"), textType)
}
