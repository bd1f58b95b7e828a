package typemap

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/chblock"
	"github.com/clickrunner/clickrunner/internal/chtype"
	"github.com/clickrunner/clickrunner/internal/pgtypes"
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
	return string(NewEncoder(time.UTC).literal(nil, in.Column, 0, false)), nil
}

// AppendLiteral adds what ParamText has returned for a type as a literal of
// the Values format or, asString, as a string to cast to the type.
func AppendLiteral(buf []byte, t *chtype.Type, param string, asString bool) []byte {
	switch t = t.Base(); {
	case param == `\N`:
		return append(buf, "NULL"...)
	case isQuoted(t):
		return append(append(append(buf, '\''), param...), '\'') // it is escaped already
	case asString:
		return append(buf, sqllex.QuoteString(param)...)
	}
	return append(buf, param...)
}

// isQuoted reports whether a type's literals are strings.
func isQuoted(t *chtype.Type) bool {
	switch t.Kind {
	case chtype.Int, chtype.UInt, chtype.Decimal, chtype.Interval, chtype.Bool, chtype.Float:
		return false
	case chtype.Array, chtype.Map, chtype.Tuple:
		return needsServer(t)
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
		return appendNumber(buf, c, row)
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
			if buf = e.literal(buf, c.Children[0], from, true); c.Type.Kind == chtype.Map {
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
		// A Unix time means the same in every zone. With ten digits before the
		// point it cannot be taken for a year.
		number := appendNumber(nil, c, row)
		sign := number[:bytes.LastIndexByte(number, '-')+1]
		whole, _, _ := bytes.Cut(number[len(sign):], []byte("."))
		return string(sign) + "0000000000"[min(len(whole), 10):] + string(number[len(sign):])
	case chtype.Time:
		number, negative := bytes.CutPrefix(appendNumber(nil, c, row), []byte("-"))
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
