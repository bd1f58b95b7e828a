package pgtypes

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// A numeric is handled as its canonical text: an optional minus, digits with
// no needless leading zero, and maybe a point and more digits; or else NaN,
// Infinity or -Infinity.

// PostgreSQL's limits on the digits before and after the point.
const maxWholeDigits, maxScale = 131072, 16383

// The values of the sign word in the binary form.
const (
	numericPlus          = 0x0000
	numericMinus         = 0x4000
	numericNaN           = 0xc000
	numericInfinity      = 0xd000
	numericMinusInfinity = 0xf000
)

func cutDigits(text string) (digits, rest string) {
	end := 0
	for end < len(text) && isDigit(text[end]) {
		end++
	}
	return text[:end], text[end:]
}

func cutSign(text string) (negative bool, rest string) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

// ParseNumeric adds to buf the canonical text of a numeric.
func ParseNumeric(buf []byte, text string) ([]byte, error) {
	negative, number := cutSign(trim(text))
	whole, rest := cutDigits(number)
	fraction := ""
	if rest != "" && rest[0] == '.' {
		fraction, rest = cutDigits(rest[1:])
	}
	if whole == "" && fraction == "" {
		if value, err := strconv.ParseFloat(trim(text), 64); err == nil { // NaN or an infinity
			return AppendFloat(buf, Float8, value), nil
		}
		return nil, SyntaxError(Numeric, text)
	}
	exponent := 0
	if rest != "" {
		parsed, err := strconv.ParseInt(rest[1:], 10, 31)
		exponent = int(parsed)
		if rest[0]|0x20 != 'e' || err != nil && parsed == 0 {
			return nil, SyntaxError(Numeric, text)
		}
	}
	whole = strings.TrimLeft(whole, "0")
	if len(whole)+exponent > maxWholeDigits || len(fraction)-exponent > maxScale {
		return nil, sqlstate.Errorf(sqlstate.NumericValueOutOfRange, "value overflows numeric format")
	}
	if negative && (whole != "" || strings.Trim(fraction, "0") != "") {
		buf = append(buf, '-')
	}
	start := len(buf)
	return PlacePoint(append(append(buf, whole...), fraction...), start, len(fraction)-exponent), nil
}

// PlacePoint turns the digits in buf from start on into canonical text with
// scale of them after the point. A negative scale adds zeros.
func PlacePoint(buf []byte, start, scale int) []byte {
	for ; scale < 0; scale++ {
		buf = append(buf, '0')
	}
	if missing := scale + 1 - (len(buf) - start); missing > 0 {
		buf = append(buf, make([]byte, missing)...)
		copy(buf[start+missing:], buf[start:])
		for i := range missing {
			buf[start+i] = '0'
		}
	}
	needless := start
	for needless < len(buf)-scale-1 && buf[needless] == '0' {
		needless++
	}
	buf = append(buf[:start], buf[needless:]...)
	if scale == 0 {
		return buf
	}
	return slices.Insert(buf, len(buf)-scale, '.')
}

// IsFinite reports whether canonical text is neither NaN nor an infinity.
func IsFinite(numeric []byte) bool { return isDigit(numeric[len(numeric)-1]) }

// TrimScale drops the zeros that end the fraction of the canonical text in buf
// from start on.
func TrimScale(buf []byte, start int) []byte {
	if bytes.IndexByte(buf[start:], '.') < 0 {
		return buf
	}
	return bytes.TrimSuffix(bytes.TrimRight(buf, "0"), []byte("."))
}

// Rescale rounds the canonical text in buf from start on, half away from zero,
// or pads it, to scale places.
func Rescale(buf []byte, start, scale int) []byte {
	if !IsFinite(buf) {
		return buf
	}
	first := start
	if buf[first] == '-' {
		first++
	}
	places := 0
	if point := bytes.IndexByte(buf[first:], '.'); point >= 0 {
		if places = len(buf) - first - point - 1; places == scale {
			return buf
		}
		buf = slices.Delete(buf, first+point, first+point+1)
	}
	for ; places < scale; places++ {
		buf = append(buf, '0')
	}
	end := len(buf) - (places - scale)
	carry := first <= end && end < len(buf) && buf[end] >= '5'
	buf = buf[:max(end, first)]
	for i := len(buf) - 1; carry && i >= first; i-- {
		if carry = buf[i] == '9'; carry {
			buf[i] = '0'
		} else {
			buf[i]++
		}
	}
	if carry {
		buf = slices.Insert(buf, first, '1')
	}
	if len(bytes.TrimLeft(buf[first:], "0")) == 0 {
		buf, first = buf[:start], start
	}
	return PlacePoint(buf, first, scale)
}

// AppendNumericBinary adds the binary form of a numeric in canonical text.
func AppendNumericBinary(buf, numeric []byte) []byte {
	header := func(groups, weight, sign, scale int) uint64 {
		return uint64(groups)<<48 | uint64(uint16(weight))<<32 | uint64(sign)<<16 | uint64(scale)
	}
	const infinityScale = 32 // what PostgreSQL happens to send
	switch string(numeric) {
	case "NaN":
		return binary.BigEndian.AppendUint64(buf, header(0, 0, numericNaN, 0))
	case "Infinity":
		return binary.BigEndian.AppendUint64(buf, header(0, 0, numericInfinity, infinityScale))
	case "-Infinity":
		return binary.BigEndian.AppendUint64(buf, header(0, 0, numericMinusInfinity, infinityScale))
	}
	sign := numericPlus
	if numeric[0] == '-' {
		sign, numeric = numericMinus, numeric[1:]
	}
	whole, fraction, _ := bytes.Cut(numeric, []byte("."))
	start := len(buf)
	buf = binary.BigEndian.AppendUint64(buf, 0)
	first, end, weight := len(buf), len(buf), (len(whole)-1)/4
	// Groups of four digits are counted from the point, both ways.
	for at := len(whole) - 4*(weight+1); at < len(whole)+len(fraction); at += 4 {
		group := uint16(groupAt(whole, fraction, at))
		if group == 0 && len(buf) == first {
			weight--
			continue
		}
		buf = binary.BigEndian.AppendUint16(buf, group)
		if group != 0 {
			end = len(buf)
		}
	}
	if end == first {
		weight, sign = 0, numericPlus
	}
	binary.BigEndian.PutUint64(buf[start:], header((end-first)/2, weight, sign, len(fraction)))
	return buf[:end]
}

// decodeNumeric adds the canonical text of a numeric in binary form.
func decodeNumeric(buf, data []byte) ([]byte, error) {
	word := func(i int) int { return int(binary.BigEndian.Uint16(data[2*i:])) }
	if len(data) < 8 || len(data) != 8+2*word(0) || word(3) > maxScale {
		return nil, binaryError(Numeric)
	}
	groups, weight, scale, start := word(0), int(int16(word(1))), word(3), len(buf)
	switch word(2) {
	case numericNaN:
		return append(buf, "NaN"...), nil
	case numericInfinity:
		return append(buf, "Infinity"...), nil
	case numericMinusInfinity:
		return append(buf, "-Infinity"...), nil
	case numericMinus:
		buf = append(buf, '-')
	case numericPlus:
	default:
		return nil, binaryError(Numeric)
	}
	first, fractionGroups := len(buf), (scale+3)/4
	for i := min(weight, 0); i <= weight+fractionGroups; i++ {
		group := 0
		if 0 <= i && i < groups {
			if group = word(4 + i); group > 9999 {
				return nil, binaryError(Numeric)
			}
		}
		buf = binary.LittleEndian.AppendUint32(buf, uint32((eightDigits(uint64(group))|zeroDigits)>>32))
	}
	buf = buf[:len(buf)-(4*fractionGroups-scale)]
	if len(bytes.TrimLeft(buf[first:], "0")) == 0 {
		buf, first = buf[:start], start
	}
	return PlacePoint(buf, first, scale), nil
}
