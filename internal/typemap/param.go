package typemap

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// ParamText returns a value as ClickHouse reads a query parameter of a type:
// as a field of TabSeparated. Times without an offset are read in zone.
func ParamText(value pgtypes.Value, t *chtype.Type, zone *time.Location) (string, error) {
	if value.Null {
		return `\N`, nil
	}
	in := NewInput("", t)
	if err := NewDecoder(zone).Value(in, value); err != nil {
		return "", err
	}
	return string(NewEncoder(zone).literal(nil, in.Column, 0, false)), nil
}

// HasLiteral reports whether AppendLiteral can stand in for a parameter. No
// string can be cast to a Map, and what the server parses itself it reads in
// one way from a parameter and in another from VALUES.
func HasLiteral(t *chtype.Type, inExpression bool) bool {
	if t.Contains(chtype.Map) && (inExpression || hasWideTime(t)) {
		return false
	}
	if inExpression && hasWideTime(t) && t.Base().Kind != chtype.DateTime && !strings.Contains(t.Name, "'UTC'") {
		// Within a string, not every Unix time can be cast.
		return false
	}
	return !t.Contains(chtype.Variant, chtype.Dynamic) && !needsServer(t)
}

func hasWideTime(t *chtype.Type) bool { return strings.Contains(t.Name, "DateTime64") }

// isLateTime reports whether a value is a Unix time of over ten digits, which VALUES would store as NULL.
func isLateTime(t *chtype.Type, param string) bool {
	seconds, _, _ := strings.Cut(param, ".")
	return t.Base().Kind == chtype.DateTime && len(seconds) > 10 && !strings.Contains(param, ":")
}

// AppendLiteral adds what ParamText has returned for a type to a row of VALUES.
// A column's whole value needs no cast, unless it has a time on the clock, which
// the column would read in its own zone.
func AppendLiteral(buf []byte, t *chtype.Type, param string, inExpression bool) []byte {
	casts := inExpression || hasWideTime(t) && strings.Contains(param, "-") || isLateTime(t, param)
	if casts {
		buf = append(buf, "CAST("...)
	}
	switch {
	case param == `\N`:
		buf = append(buf, "NULL"...)
	case casts && t.Base().Kind == chtype.DateTime && hasWideTime(t) && !strings.Contains(param, ":"):
		// Cast from a string, a Unix time that is negative or has over ten digits is an error or NULL.
		buf = append(append(append(buf, "toDecimal128('"...), param...), "', 9)"...)
	case isQuoted(t.Base()):
		buf = append(append(append(buf, '\''), param...), '\'') // it is escaped already
	case casts:
		buf = append(buf, sqllex.QuoteString(param)...)
	default:
		buf = append(buf, param...)
	}
	if casts {
		return append(append(append(buf, ", "...), sqllex.QuoteString(t.Name)...), ')')
	}
	return buf
}

// isQuoted reports whether a type's literals are strings.
func isQuoted(t *chtype.Type) bool {
	switch t.Kind {
	case chtype.Int, chtype.UInt, chtype.Decimal, chtype.Interval,
		chtype.Bool, chtype.Float, chtype.Array, chtype.Map, chtype.Tuple:
		return false
	}
	return true
}

// literal adds a value as ClickHouse writes it: in quotes if it is nested and
// no number.
func (e *Encoder) literal(buf []byte, c *chblock.Column, row int, nested bool) []byte {
	if c, row = c.At(row); c == nil {
		return append(buf, "NULL"...)
	}
	switch c.Type.Kind {
	case chtype.Int, chtype.UInt, chtype.Decimal, chtype.Interval:
		return AppendNumber(buf, c, row)
	case chtype.Bool:
		return e.json(buf, c, row)
	case chtype.Float:
		return appendFloatLiteral(buf, c.FloatAt(row), max(8*c.Type.Size, 32))
	case chtype.Array, chtype.Map:
		brackets := "[]"
		if c.Type.Kind == chtype.Map {
			brackets = "{}"
		}
		buf = append(buf, brackets[0])
		for from, to := c.Range(row); from < to; from++ {
			buf = e.literal(buf, c.Children[0], from, true)
			if c.Type.Kind == chtype.Map {
				buf = e.literal(append(buf, ':'), c.Children[1], from, true)
			}
			buf = append(buf, ',')
		}
		return closeList(buf, brackets[1])
	case chtype.Tuple:
		buf = append(buf, '(')
		for _, child := range c.Children {
			buf = append(e.literal(buf, child, row, true), ',')
		}
		return closeList(buf, ')')
	}
	quoted := sqllex.QuoteString(e.unquotedLiteral(c, row))
	if !nested {
		quoted = quoted[1 : len(quoted)-1]
	}
	return append(buf, quoted...)
}

func appendFloatLiteral(buf []byte, value float64, size int) []byte {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return append(buf, strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(value, 'g', -1, size), "+"))...)
	}
	return strconv.AppendFloat(buf, value, 'g', -1, size)
}

func (e *Encoder) unquotedLiteral(c *chblock.Column, row int) string {
	switch t := c.Type; t.Kind {
	case chtype.String, chtype.FixedString, chtype.Enum:
		return c.String(row)
	case chtype.DateTime:
		return e.instantLiteral(c, row)
	case chtype.Time:
		number, negative := bytes.CutPrefix(AppendNumber(nil, c, row), []byte("-"))
		whole, _, _ := bytes.Cut(number, []byte("."))
		seconds, _ := shortInt(string(whole))
		text := string(pgtypes.AppendTime(nil, uint64(seconds)*pgtypes.MicrosPerSecond)) + string(number[len(whole):])
		if negative {
			return "-" + text
		}
		return text
	}
	return string(e.text(nil, c, row))
}

// instantLiteral writes a Unix time, which means the same in every zone. Some of
// ClickHouse's parsers refuse one that is negative or has over ten digits, and all refuse
// the last second of 1969. Those are written as a date and time instead, which in UTC is
// just as exact.
func (e *Encoder) instantLiteral(c *chblock.Column, row int) string {
	t, seconds := c.Type, c.Time(row).Unix()
	if seconds == -1 || (t.Zone == "UTC" || t.Zone == WallClockZone) && (seconds < 0 || seconds >= 1e10) {
		zone := e.clock.Zone
		if t.Zone != "" {
			zone = pgtypes.ZoneNamed(t.Zone)
		}
		return c.Time(row).In(cmp.Or(zone, time.UTC)).Format("2006-01-02 15:04:05.999999999")
	}
	// With ten digits before the point it cannot be taken for a year.
	number := AppendNumber(nil, c, row)
	sign := number[:bytes.LastIndexByte(number, '-')+1]
	whole, _, _ := bytes.Cut(number[len(sign):], []byte("."))
	return string(sign) + "0000000000"[min(len(whole), 10):] + string(number[len(sign):])
}

var zonedType = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|DateTime64\((\d)(?:, '[^']*')?\)`)

// ParamType returns the type of a parameter whose value is to be stored in a
// column of the named type. Its times are in UTC; see instantLiteral.
func ParamType(column string) string {
	return zonedType.ReplaceAllStringFunc(column, func(match string) string {
		if match[0] == '\'' || strings.Contains(match, WallClockZone) { // the first is an Enum's label
			return match
		}
		return zonedType.ReplaceAllString(match, "DateTime64($1, 'UTC')")
	})
}
