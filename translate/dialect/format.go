package dialect

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// formatCode finds the next piece of a to_char format: a quoted text, a code
// with its prefix and suffix, or any other character.
var formatCode = regexp.MustCompile(
	`(?s)^(?:"((?:[^"\\]|\\.)*)"?|((?i:FM)?)((?i:HH24|HH12|HH|MI|SSSSS?|SS|MS|US|FF[1-6]|[AP]M|[AP]\.M\.|Y,YYY|Y{1,4}|IY{0,3}\b|IYYY|IDDD|IW|ID|MONTH|MON|MM|DAY|DY|DDD|DD|D|WW|W|CC|Q|J|RM|TZH|TZM|TZ|OF|TM|FX|BC|AD))((?i:TH)?)|.)`)

// formatPiece is a text or a code in a date format.
type formatPiece struct {
	text, code string
	// unpadded is the prefix FM, and ordinal the suffix TH as it is spelled.
	unpadded bool
	ordinal  string
}

func splitFormat(e expr) []formatPiece {
	var pieces []formatPiece
	for format := constantText(e, "a format", "YYYY"); format != ""; {
		match := formatCode.FindStringSubmatch(format)
		format = format[len(match[0]):]
		switch {
		case match[3] != "":
			pieces = append(pieces, formatPiece{code: match[3], unpadded: match[2] != "", ordinal: match[4]})
		case match[0][0] == '"':
			pieces = append(pieces, formatPiece{text: strings.NewReplacer(`\\`, `\`, `\`, "").Replace(match[1])})
		default:
			pieces = append(pieces, formatPiece{text: match[0]})
		}
	}
	return pieces
}

// shownField is a number padded with zeros, or a word padded with spaces, to a width.
type shownField struct {
	template string
	width    int
	isWord   bool
}

const (
	microsOfSecond = "positiveModulo(toUnixTimestamp64Micro($1), 1000000)"
	hourOfTwelve   = "((toHour($1) + 11) % 12 + 1)"
)

var shownFields = map[string]shownField{
	"YYYY": {"toYear($1)", 4, false}, "YYY": {"(toYear($1) % 1000)", 3, false}, "YY": {"(toYear($1) % 100)", 2, false},
	"Y": {"(toYear($1) % 10)", 1, false}, "IYYY": {"toISOYear($1)", 4, false},
	"IY": {"(toISOYear($1) % 100)", 2, false},
	"CC": {"intDiv(toYear($1) + 99, 100)", 2, false}, "Q": {"toQuarter($1)", 1, false}, "MM": {"toMonth($1)", 2, false},
	"IW": {"toISOWeek($1)", 2, false}, "WW": {"intDiv(toDayOfYear($1) + 6, 7)", 2, false},
	"W":   {"intDiv(toDayOfMonth($1) + 6, 7)", 1, false},
	"DDD": {"toDayOfYear($1)", 3, false}, "DD": {"toDayOfMonth($1)", 2, false},
	"D":  {"(toDayOfWeek($1) % 7 + 1)", 1, false},
	"ID": {"toDayOfWeek($1)", 1, false}, "J": {"(toInt32(toDate32($1)) + 2440588)", 1, false},
	"HH24": {"toHour($1)", 2, false}, "HH12": {hourOfTwelve, 2, false}, "HH": {hourOfTwelve, 2, false},
	"MI": {"toMinute($1)", 2, false}, "SS": {"intDiv(" + microsOfMinute + ", 1000000)", 2, false},
	"SSSS": {"(toHour($1) * 3600 + toMinute($1) * 60 + toSecond($1))", 1, false},
	"MS":   {"intDiv(" + microsOfSecond + ", 1000)", 3, false},
	"FF3":  {"intDiv(" + microsOfSecond + ", 1000)", 3, false},
	"US":   {microsOfSecond, 6, false}, "FF6": {microsOfSecond, 6, false},
	"TZM":   {"(abs(intDiv(timeZoneOffset($1), 60)) % 60)", 2, false},
	"MONTH": {"dateName('month', $1)", 9, true}, "MON": {"left(dateName('month', $1), 3)", 0, true},
	"DAY": {"dateName('weekday', $1)", 9, true}, "DY": {"left(dateName('weekday', $1), 3)", 0, true},
	"AM": {"formatDateTime($1, '%p')", 0, true}, "PM": {"formatDateTime($1, '%p')", 0, true},
	"TZH": {"left(formatDateTime($1, '%z'), 3)", 0, true},
	"OF":  {strings.Replace(zoneOffsetText, "toDateTime64($1, 6, $z)", "$1", 1), 0, true},
}

func (c *compiler) momentToChar(args []expr) expr {
	// The moment is worked out once, in a lambda.
	const name = "_at"
	texts := []string{"''"}
	for _, piece := range splitFormat(args[1]) {
		if piece.code == "" {
			texts = append(texts, sqllex.QuoteString(piece.text))
		} else {
			texts = append(texts, c.showField(piece, name, args[0].typ))
		}
	}
	if len(texts) == 1 {
		return null(textType)
	}
	return args[0].as("arrayMap("+name+" -> "+call("concat", texts...)+", ["+c.local(args[0])+"])[1]", textType)
}

func (c *compiler) showField(piece formatPiece, moment string, typ sqlType) string {
	code := strings.ToUpper(piece.code)
	field, found := shownFields[code]
	switch {
	case code == "TZ" && typ.is(pgtypes.Timestamp):
		return "''"
	case code == "TZ":
		field = shownField{template: abbreviations(c.Session.Zone), isWord: true}
	case !found:
		panic(refuse("the format code " + code))
	}
	value := c.fill(field.template, moment)
	pad := func(function, text, filler string) string {
		if piece.unpadded && field.width != 6 && code != "MS" || field.width <= 1 {
			return text
		}
		return call(function, text, itoa(field.width), filler)
	}
	if field.isWord {
		switch piece.code {
		case code:
			value = call("upper", value)
		case strings.ToLower(code):
			value = call("lower", value)
		}
		return pad("rightPad", value, "' '")
	}
	text := pad("leftPad", call("toString", value), "'0'")
	if piece.ordinal == "" {
		return text
	}
	suffix := c.fill(
		"multiIf(intDiv($1 % 100, 10) = 1, 'th', $1 % 10 = 1, 'st', $1 % 10 = 2, 'nd', $1 % 10 = 3, 'rd', 'th')", value)
	if piece.ordinal == "TH" {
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
	"MS":  {"micros", `\d{1,3}`, "toInt32(rightPad($1, 6, '0'))"},
	"US":  {"micros", `\d{1,6}`, "toInt32(rightPad($1, 6, '0'))"},
	"TZH": {"zone", `[+-]\d{1,2}`, asNumber},
}

// readMoment parses text by a format. It returns the wall clock, and whether
// the text gave an offset that makes it UTC's.
func (c *compiler) readMoment(text, format expr) (wall expr, isUTC bool) {
	pattern, groups := "^", 0
	values := map[string]string{
		"month": "1", "day": "1", "hour": "0", "noon": "0", "minute": "0", "second": "0", "micros": "0", "zone": "0",
	}
	for _, piece := range splitFormat(format) {
		field, found := readFields[strings.ToUpper(piece.code)]
		switch {
		case piece.code == "" &&
			strings.ContainsAny(strings.ToLower(piece.text), "abcdefghijklmnopqrstuvwxyz0123456789"):
			pattern += ".{0," + itoa(len([]rune(piece.text))) + "}"
		case piece.code == "":
			pattern += `[^\pL\d]??`
		case !found || piece.ordinal != "":
			panic(refuse("reading the format code " + piece.code + piece.ordinal))
		default:
			groups++
			pattern += `\s*(` + field.pattern + `|$)`
			values[field.name] = c.fill(field.template, "_groups["+itoa(groups)+"]")
		}
	}
	if values["year"] == "" {
		panic(refuse("a date format without a year"))
	}
	date := c.fill(makeDate, "if(_known, "+values["year"]+", 2000)",
		call("greatest", values["month"], "1"), call("greatest", values["day"], "1"))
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

// numberFormat is the part of to_char's number formats that is translated:
// a dollar sign, digits, groups of three, a decimal point and a text after them.
var numberFormat = regexp.MustCompile(`^(FM)?(\$?)([09]{1,3}(?:[,G][09]{3})+|[09]+)(?:[.D]([09]+))?(%?)$`)

func (c *compiler) numberToChar(args []expr) expr {
	format := constantText(args[1], "a format", "9")
	match := numberFormat.FindStringSubmatch(strings.ToUpper(format))
	if match == nil {
		panic(refuse("the number format " + format))
	}
	unpadded, whole, fraction := match[1] != "", strings.ReplaceAll(match[3], "G", ","), match[4]
	digits := strings.ReplaceAll(whole, ",", "")
	value := args[0]
	if value.typ.isFloat() {
		value = value.as(call("roundBankers", value.sql, itoa(len(fraction))), value.typ)
	}
	value = c.rescale("round", c.cast(value, numericType), len(fraction))
	// Zeros are shown from the first 0 on, and a whole number shows at least one digit.
	shown := len(strings.TrimLeft(digits, "9"))
	if fraction == "" {
		shown = max(shown, 1)
	}
	text := c.fill("replaceRegexpOne(concat($2, toDecimalString(abs($1), $3)), $4, '\\\\1')", value.sql,
		"'"+strings.Repeat("0", shown)+"'", itoa(len(fraction)), sqllex.QuoteString(`^0*(\d{`+itoa(shown)+`,}(\.|$))`))
	if whole != digits {
		text = c.fill(`reverse(replaceRegexpOne(replaceRegexpAll(reverse($1), `+
			`'(^\\d+\\.)?(\\d{3})', '\\1\\2,'), ',$', ''))`, text)
		if len(fraction) >= 3 {
			text = c.fill(`replaceRegexpOne($1, '\\.(.*),', '.\\1')`, text)
		}
	}
	if optional := len(fraction) - len(strings.TrimRight(fraction, "9")); unpadded && optional > 0 {
		text = c.fill(`replaceRegexpOne(replaceRegexpOne($1, $2, ''), '^\\.$', '0.')`,
			text, "'0{1,"+itoa(optional)+"}$'")
	}
	picture := strings.TrimSuffix(whole+"."+fraction, ".")
	overflow := "'" + strings.NewReplacer("0", "#", "9", "#").Replace(picture) + "'"
	text = c.fill("concat(if($1 < 0, '-', ''), if(abs($1) >= toDecimal256($2, 0), $3, $4))",
		value.sql, "'1"+strings.Repeat("0", len(digits))+"'", overflow, text)
	if !unpadded {
		text = call("leftPad", text, itoa(len(picture)+1))
	}
	return value.as(call("concat", "'"+match[2]+"'", text, "'"+match[5]+"'"), textType)
}
