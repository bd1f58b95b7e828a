package dialect

import (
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
	"A.M.": meridiemWithDots, "P.M.": meridiemWithDots, "AD": "'AD'", "BC": "'AD'", "A.D.": "'A.D.'", "B.C.": "'A.D.'",
	"RM":    "['I', 'II', 'III', 'IV', 'V', 'VI', 'VII', 'VIII', 'IX', 'X', 'XI', 'XII'][toMonth($1)]",
	"Y,YYY": "concat(toString(intDiv(toYear($1), 1000)), ',', leftPad(toString(toYear($1) % 1000), 3, '0'))",
	"TZH":   "left(formatDateTime($1, '%z'), 3)",
	"OF":    strings.Replace(zoneOffsetText, "toDateTime64($1, 6, $z)", "$1", 1),
}

const meridiemWithDots = "if(toHour($1) < 12, 'A.M.', 'P.M.')"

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
	case piece.Code == "IDDD":
		return c.showNumber(piece, c.fill("((toISOWeek($1) - 1) * 7 + toDayOfWeek($1))", moment))
	case piece.Code == "Y,YYY" && piece.Ordinal != "":
		panic(refuse("the format code Y,YYY with TH"))
	case piece.Code == "TZ" && typ.is(pgtypes.Timestamp):
		return "''"
	case piece.Code == "TZ" && strings.HasPrefix(c.Session.Zone.String(), "Fixed/"):
		word = shownWords["OF"]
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
	if value.typ.is(pgtypes.Float8) && format.Places > 0 {
		// PostgreSQL leaves out the places that a float cannot be sure of.
		value = c.apply(
			guarded("abs($1) >= 1e"+itoa(max(floatDigits-format.Places, 0))+" AND abs($1) < 1e"+itoa(format.Digits),
				sqlstate.FeatureNotSupported, "to_char of a float to more digits than it has is not supported", "$1"),
			value.typ, value)
	}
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
