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
	"AM": "formatDateTime($1, '%p')", "PM": "formatDateTime($1, '%p')",
	"A.M.": meridiemWithDots, "P.M.": meridiemWithDots, "AD": "'AD'", "BC": "'AD'", "A.D.": "'A.D.'", "B.C.": "'A.D.'",
	"Y,YYY": "concat(toString(intDiv(toYear($1), 1000)), ',', leftPad(toString(toYear($1) % 1000), 3, '0'))",
}

const meridiemWithDots = "if(toHour($1) < 12, 'A.M.', 'P.M.')"

// listedWords are the codes that show a word for each value of a part.
var listedWords = map[string]struct {
	part  sem.Part
	words string
}{
	"MONTH": {sem.Month, "January February March April May June July August September October November December"},
	"MON":   {sem.Month, "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"},
	"RM":    {sem.Month, "I II III IV V VI VII VIII IX X XI XII"},
	"DAY":   {sem.ISODayOfWeek, "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"},
	"DY":    {sem.ISODayOfWeek, "Mon Tue Wed Thu Fri Sat Sun"},
}

// momentToChar gives the text the fields that it shows as its keys, if no two sets of them look alike.
func (c *compiler) momentToChar(args []expr) expr {
	moment, pieces := args[0], splitFormat(args[1])
	if len(pieces) == 0 {
		return null(textType)
	}
	// A long moment is worked out once, in a lambda.
	isNamed := len(c.dateFields(moment, c.zoneOf(moment))) > aliasAbove ||
		slices.ContainsFunc(pieces, func(piece sem.DatePiece) bool {
			return piece.Code != "" && piece.Number == nil && listedWords[piece.Code].words == ""
		})
	if isNamed {
		moment = moment.as("_at", moment.typ)
	}
	dateKey := ""
	if unit, found := shownUnit(pieces); found && !isNamed {
		// The date's fields then come from one key, and not each from the moment.
		s := moment.known()
		dateKey = c.fill(unit.key, c.dateFields(moment, c.zoneOf(moment)))
		s.day = c.fill(unit.first, dateKey)
		moment = moment.knowing(s)
	}
	texts, keys, isDistinct := []string{"''"}, []string(nil), !isNamed
	for i, piece := range pieces {
		text, key := c.showPiece(piece, moment)
		texts = append(texts, text)
		if dateKey != "" && strings.Contains(key, dateKey) {
			key = dateKey
		}
		if key != "" && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
		if key != "" && piece.Width == 0 && i+1 < len(pieces) {
			next := pieces[i+1]
			isDistinct = isDistinct && next.Code == "" && next.Text != "" && !isLetterOrDigit(rune(next.Text[0]))
		}
	}
	sql := call("concat", texts...)
	switch {
	case isNamed:
		return args[0].as(naming(sql, []string{moment.sql}, []string{c.local(args[0])}), textType)
	case keys == nil:
		return args[0].as(sql, textType).unless(args[0].isNull())
	case isDistinct:
		return args[0].as(sql, textType).knowing(shortcuts{keys: keys})
	}
	return args[0].as(sql, textType)
}

// shownUnit returns the day or the month, if a format tells which one a moment is in, and no more of its date.
func shownUnit(pieces []sem.DatePiece) (_ calendarUnit, found bool) {
	var whole, inPart [sem.JulianDay + 1]bool
	for _, piece := range pieces {
		field := sem.Field{Part: listedWords[piece.Code].part}
		if piece.Number != nil {
			field = *piece.Number
		} else if listedWords[piece.Code].words == "" {
			continue
		}
		if field.Part <= sem.JulianDay {
			inPart[field.Part] = true
			whole[field.Part] = whole[field.Part] || field == sem.Field{Part: field.Part}
		}
	}
	switch {
	case !whole[sem.Year] || !whole[sem.Month]:
		return calendarUnit{}, false
	case whole[sem.DayOfMonth]:
		return calendarUnits["day"], true
	}
	inPart[sem.Year], inPart[sem.Month] = false, false
	return calendarUnits["month"], !slices.Contains(inPart[:], true)
}

// showPiece returns a piece's text, and the field that it is made of, if it is made of just one.
func (c *compiler) showPiece(piece sem.DatePiece, value expr) (text, key string) {
	word, moment, typ := shownWords[piece.Code], value.sql, value.typ
	switch listed := listedWords[piece.Code]; {
	case piece.Code == "":
		return sqllex.QuoteString(piece.Text), ""
	case piece.Number != nil:
		field := *piece.Number
		field.Scale = 0
		count := c.momentField(field, value)
		key = pick(count.low < 0, call("abs", count.sql), count.sql)
		return c.showNumber(piece, key), key
	case listed.words != "":
		key = c.momentField(sem.Field{Part: listed.part}, value).sql
		word, moment = "["+sqllex.QuoteStrings(strings.Fields(listed.words))+"][$1]", key
	case piece.Code == "IDDD":
		return c.showNumber(piece, c.fill("((toISOWeek($1) - 1) * 7 + toDayOfWeek($1))", moment)), ""
	case piece.Code == "Y,YYY" && piece.Ordinal != "":
		panic(refuse("the format code Y,YYY with TH"))
	case piece.Code == "TZ" && typ.is(pgtypes.Timestamp):
		return "''", ""
	case piece.Code == "OF", piece.Code == "TZ" && strings.HasPrefix(c.Session.Zone.String(), "Fixed/"):
		word = c.offsetText(c.zoneOf(value), "$1", "%R")
	case piece.Code == "TZH":
		word = call("left", c.offsetText(c.zoneOf(value), "$1", "%R"), "3")
	case piece.Code == "TZ":
		word = abbreviations(c.Session.Zone, c.offsetIn(c.zone, "$1"))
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
		return call("rightPad", word, itoa(piece.Width)), key
	}
	return word, key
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
func abbreviations(zone *time.Location, offsetTemplate string) string {
	var eras []string
	names := map[int]string{}
	era := func() string {
		offsets := slices.Sorted(maps.Keys(names))
		quoted := mapped(offsets, func(offset int) string { return sqllex.QuoteString(names[offset]) })
		return "transform(" + offsetTemplate + ", [" + strings.Join(mapped(offsets, itoa), ", ") +
			"], [" + strings.Join(quoted, ", ") + "], '')"
	}
	for at := time.UnixMicro(firstMicros).In(zone); at.Year() <= lastRuleYear; {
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
