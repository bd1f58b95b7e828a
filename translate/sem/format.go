package sem

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// FormatItem is a text in the first argument of format(), and the specifier after it, if any.
type FormatItem struct {
	Text string
	// Verb is 's', 'I' or 'L', or else 0. Argument counts from 1.
	Verb     byte
	Argument int
	// Width is what the value is padded to, on its right if it is negative or Left is set.
	// WidthArgument, if not 0, is the argument that has it.
	Width, WidthArgument int
	Left                 bool
}

var formatSpecifier = regexp.MustCompile(`^(?:([1-9]\d{0,3})\$)?(-*)(?:(\d{1,6})|(\*)(?:([1-9]\d{0,3})\$)?)?([sIL])`)

// SplitFormat reads the first argument of format(), which a number of others follow.
func SplitFormat(format string, arguments int) (items []FormatItem, err error) {
	for argument := 0; ; {
		text, rest, found := strings.Cut(format, "%")
		match := formatSpecifier.FindStringSubmatch(rest)
		switch {
		case !found:
			return append(items, FormatItem{Text: text}), nil
		case strings.HasPrefix(rest, "%"):
			items, format = append(items, FormatItem{Text: text + "%"}), rest[1:]
			continue
		case match == nil:
			return nil, Unsupported("a format specifier other than %s, %I and %L")
		}
		// take returns the argument at a position, or else the next one.
		take := func(position string) int {
			argument++
			if position != "" {
				argument, _ = strconv.Atoi(position) // it has at most four digits
			}
			return argument
		}
		item := FormatItem{Text: text, Verb: match[6][0], Left: match[2] != ""}
		item.Width, _ = strconv.Atoi(match[3]) // none is 0
		if match[4] != "" {
			item.WidthArgument = take(match[5])
		}
		item.Argument = take(match[1])
		if max(item.Argument, item.WidthArgument) > arguments {
			return nil, sqlstate.Errorf(sqlstate.InvalidParameterValue, "too few arguments for format()")
		}
		items, format = append(items, item), rest[len(match[0]):]
	}
}

// dateFormatPiece finds the next piece of a date format: a quoted text, a code
// with its prefix and suffix, or any other character.
var dateFormatPiece = regexp.MustCompile(`(?s)^(?:"((?:[^"\\]|\\.)*)"?|((?i:FM)?)((?i:` +
	`HH24|HH12|HH|MI|SSSSS?|SS|MS|US|FF[1-6]|[AP]M|[AP]\.M\.|Y,YYY|Y{1,4}|IYYY|IYY|IY|IDDD|IW|ID|I|[AB]\.[DC]\.|` +
	`MONTH|MON|MM|DAY|DY|DDD|DD|D|WW|W|CC|Q|J|RM|TZH|TZM|TZ|OF|TM|FX|BC|AD))((?i:TH)?)|.)`)

// DatePiece is a text, or else a code, in the format of to_char or to_timestamp.
type DatePiece struct {
	// Code is in upper case. Text is then the code as it is spelled, which decides the case of a word.
	Text, Code string
	// Ordinal is the suffix TH as it is spelled.
	Ordinal string
	// Width is what a word is padded to with spaces, or a number with zeros.
	Width int
	// Number is nil for a code that does not show a number.
	Number *Field
}

// dateCodes are the codes that show a number, and the words that are padded.
var dateCodes = map[string]struct {
	width  int
	number *Field
}{
	"YYYY": {4, &Field{Part: Year}}, "YYY": {3, &Field{Part: Year, Modulo: 1000}},
	"YY": {2, &Field{Part: Year, Modulo: 100}}, "Y": {0, &Field{Part: Year, Modulo: 10}},
	"IYYY": {4, &Field{Part: ISOYear}}, "IY": {2, &Field{Part: ISOYear, Modulo: 100}},
	"CC": {2, new(momentFields["century"])}, "Q": {0, new(momentFields["quarter"])}, "MM": {2, &Field{Part: Month}},
	"IW": {2, &Field{Part: ISOWeek}}, "WW": {2, &Field{Part: DayOfYear, Add: 6, Divide: 7}},
	"W": {0, &Field{Part: DayOfMonth, Add: 6, Divide: 7}}, "J": {0, &Field{Part: JulianDay}},
	"DDD": {3, &Field{Part: DayOfYear}}, "DD": {2, &Field{Part: DayOfMonth}},
	"D": {0, &Field{Part: ISODayOfWeek, Modulo: 7, Plus: 1}}, "ID": {0, &Field{Part: ISODayOfWeek}},
	"HH24": {2, &Field{Part: Hour}}, "HH12": {2, hourOfTwelve},
	"HH": {2, hourOfTwelve}, "MI": {2, &Field{Part: Minute}},
	"SS": {2, &Field{Part: MicrosOfMinute, Divide: second}}, "SSSS": {0, &Field{Part: SecondOfDay}},
	"SSSSS": {0, &Field{Part: SecondOfDay}}, "IYY": {3, &Field{Part: ISOYear, Modulo: 1000}},
	"I":  {0, &Field{Part: ISOYear, Modulo: 10}},
	"MS": {3, millisOfSecond}, "FF3": {3, millisOfSecond}, "US": {6, microsOfSecond}, "FF6": {6, microsOfSecond},
	"FF1": {1, fraction(1)}, "FF2": {2, fraction(2)}, "FF4": {4, fraction(4)},
	"FF5": {5, fraction(5)}, "RM": {4, nil}, "IDDD": {3, nil},
	"TZM": {2, new(momentFields["timezone_minute"])}, "MONTH": {9, nil}, "DAY": {9, nil},
}

var (
	hourOfTwelve   = &Field{Part: Hour, Add: 11, Modulo: 12, Plus: 1}
	millisOfSecond = &Field{Part: MicrosOfMinute, Divide: 1000, Modulo: 1000}
	microsOfSecond = &Field{Part: MicrosOfMinute, Modulo: second}
)

// fraction is the first digits of a second's fraction.
func fraction(digits int) *Field {
	return &Field{Part: MicrosOfMinute, Divide: int64(math.Pow10(6 - digits)), Modulo: int64(math.Pow10(digits))}
}

// SplitDateFormat reads the format of to_char or to_timestamp.
func SplitDateFormat(format string) (pieces []DatePiece) {
	for format != "" {
		match := dateFormatPiece.FindStringSubmatch(format)
		format = format[len(match[0]):]
		piece := DatePiece{Text: cmp.Or(match[3], match[0]), Code: strings.ToUpper(match[3]), Ordinal: match[4]}
		if match[0][0] == '"' {
			piece.Text = strings.NewReplacer(`\\`, `\`, `\`, "").Replace(match[1])
		}
		piece.Number = dateCodes[piece.Code].number
		// FM takes the padding from all but a fraction.
		if match[2] == "" || piece.Code == "MS" || piece.Code == "US" || strings.HasPrefix(piece.Code, "FF") {
			piece.Width = dateCodes[piece.Code].width
		}
		pieces = append(pieces, piece)
	}
	return pieces
}

// NumberFormat is a format of to_char for numbers.
type NumberFormat struct {
	Prefix, Suffix string
	// Digits counts the places before the point, of which LeastDigits are shown even if they are zeros.
	Digits, LeastDigits int
	// Places counts those after the point, of which the last OptionalPlaces are not shown if they are zeros.
	Places, OptionalPlaces int
	// Grouped puts commas between groups of three digits.
	Grouped bool
	// Width is what the number and its sign are padded to.
	Width int
	// Overflow is shown for a number with too many digits.
	Overflow string
}

var numberFormat = regexp.MustCompile(`^(FM)?(\$?)([09]{1,3}(?:[,G][09]{3})+|[09]+)(?:[.D]([09]+))?(%?)$`)

// ReadNumberFormat takes a dollar sign, digits, groups of three, a decimal point and a percent sign.
func ReadNumberFormat(format string) (NumberFormat, error) {
	match := numberFormat.FindStringSubmatch(strings.ToUpper(format))
	if match == nil {
		return NumberFormat{}, Unsupported("the number format " + format)
	}
	whole, fraction := strings.ReplaceAll(match[3], "G", ","), match[4]
	digits := strings.ReplaceAll(whole, ",", "")
	f := NumberFormat{
		Prefix: match[2], Suffix: match[5], Grouped: whole != digits,
		Digits: len(digits), LeastDigits: len(strings.TrimLeft(digits, "9")), Places: len(fraction),
		Overflow: strings.NewReplacer("0", "#", "9", "#").Replace(strings.TrimSuffix(whole+"."+fraction, ".")),
	}
	if fraction == "" {
		f.LeastDigits = max(f.LeastDigits, 1)
	}
	if match[1] == "FM" {
		f.OptionalPlaces = len(fraction) - len(strings.TrimRight(fraction, "9"))
	} else {
		f.Width = len(f.Overflow) + 1
	}
	return f, nil
}
