package pgtypes

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func floatBits(oid OID) int {
	if oid == Float4 {
		return 32
	}
	return 64
}

// AppendFloat adds a float4 or float8 with the fewest digits that read back as
// the same value.
func AppendFloat(buf []byte, oid OID, value float64) []byte {
	size := math.Abs(value)
	// Most stored numbers have few digits. Up to 15 of them name one float8
	// only, so if they read back they are the shortest.
	if oid != Float4 && 1e-4 <= size && size < 1e9 {
		if millionths := int64(size*1e6 + 0.5); float64(millionths)/1e6 == size {
			if value < 0 {
				buf = append(buf, '-')
			}
			return appendFraction(AppendUint(buf, uint64(millionths)/1e6), uint64(millionths)%1e6)
		}
	}
	plainFrom, plainTo := 1e-4, 1e15
	if oid == Float4 {
		plainFrom, plainTo = float64(float32(1e-4)), 1e6
	}
	switch {
	case 1 < size && size < plainTo && size != math.Trunc(size):
		return appendWithPoint(buf, value, floatBits(oid))
	case plainFrom <= size && size < plainTo, size == 0:
		return strconv.AppendFloat(buf, value, 'f', -1, floatBits(oid))
	case math.IsNaN(value):
		return append(buf, "NaN"...)
	case math.IsInf(value, 1):
		return append(buf, "Infinity"...)
	case math.IsInf(value, -1):
		return append(buf, "-Infinity"...)
	}
	return appendScientific(buf, value, floatBits(oid))
}

// appendWithPoint adds a number with digits on both sides of its point. Its fraction has few enough bits for exact
// arithmetic, so it is rounded to more and more places until it reads back, which is quicker than strconv.
func appendWithPoint(buf []byte, value float64, size int) []byte {
	if value < 0 {
		buf = append(buf, '-')
	}
	raw := math.Float64bits(value)
	significand, fractionBits := raw&(1<<52-1)|1<<52, 1023+52-raw>>52&0x7ff
	// No two numbers of so many digits are the same float, so shorter ones need not be tried.
	uniqueDigits := 15
	if size == 32 {
		significand, fractionBits, uniqueDigits = significand>>29, fractionBits-29, 6
	}
	one := uint64(1) << fractionBits
	start := len(buf)
	buf = AppendUint(buf, significand>>fractionBits)
	point := len(buf)
	for scale := powersOfTen[uniqueDigits-(point-start)]; ; scale *= 10 {
		high, low := bits.Mul64(significand&(one-1), scale)
		digits, miss := high<<(64-fractionBits)|low>>fractionBits, low&(one-1)
		if 2*miss+digits&1 > one { // a tie goes to the even digit
			digits, miss = digits+1, one-miss
		}
		if 2*miss < scale { // nearer to this float than to the next
			buf = AppendUint(buf, scale+digits) // whose leading 1 keeps the fraction's zeros
			break
		}
	}
	buf[point] = '.'
	for buf[len(buf)-1] == '0' {
		buf = buf[:len(buf)-1]
	}
	return buf
}

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14}

// appendScientific differs from strconv in one thing, as PostgreSQL does: it
// takes no digits that lie exactly halfway to the next float.
func appendScientific(buf []byte, value float64, size int) []byte {
	start := len(buf)
	for places := -1; ; places++ {
		buf = strconv.AppendFloat(buf[:start], value, 'e', places, size)
		if math.Abs(value) < 1<<24 || math.Abs(value) > 1e41 {
			return buf
		}
		mantissa, exponent, _ := bytes.Cut(bytes.TrimPrefix(buf[start:], []byte("-")), []byte("e+"))
		if places = max(len(mantissa)-2, 0); !halfway(digitsValue(mantissa),
			int(digitsValue(exponent))-places, value, size) {
			return buf
		}
	}
}

func digitsValue(text []byte) (value uint64) {
	for _, c := range text {
		if isDigit(c) {
			value = value*10 + uint64(c-'0')
		}
	}
	return value
}

// halfway reports whether digits x 10^power, which is close to value, is the
// midpoint between it and a neighbour. Comparing their odd factors is enough.
func halfway(digits uint64, power int, value float64, size int) bool {
	odd := digits >> bits.TrailingZeros64(digits)
	for range power {
		odd *= 5
		if odd > 1<<55 {
			return false
		}
	}
	significand := math.Float64bits(value)&(1<<52-1) | 1<<52
	if size == 32 {
		significand >>= 52 - 23
	}
	return power >= 0 && (odd == 2*significand+1 || odd == 2*significand-1)
}

// ParseFloat reads a float4 or float8.
func ParseFloat(oid OID, text string) (float64, error) {
	if value, ok := shortDecimal(text); ok && oid != Float4 {
		return value, nil
	}
	number := trim(text)
	value, err := strconv.ParseFloat(number, floatBits(oid))
	if err == nil && value != 0 && !strings.Contains(number, "_") {
		return value, nil
	}
	if errors.Is(err, strconv.ErrSyntax) || strings.Contains(number, "_") {
		return 0, SyntaxError(oid, text)
	}
	if first := strings.TrimLeft(number, "+-.0"); err != nil || first != "" && isDigit(first[0]) {
		return 0, sqlstate.Errorf(sqlstate.NumericValueOutOfRange,
			`"%s" is out of range for type %s`, Excerpt(text), oid)
	}
	return value, nil
}

// shortDecimal reads up to 15 digits with a point among them. They and the
// power of ten are exact as floats, so one division rounds correctly.
func shortDecimal(text string) (value float64, ok bool) {
	negative, number := cutSign(text)
	if number == "" || number == "." || len(number) > 15 {
		return 0, false
	}
	digits, places := int64(0), -1
	for i := range len(number) {
		if c := number[i]; isDigit(c) {
			digits = digits*10 + int64(c-'0')
		} else if c == '.' && places < 0 {
			places = len(number) - i - 1
		} else {
			return 0, false
		}
	}
	value = float64(digits) / math.Pow10(max(places, 0))
	if negative {
		return -value, true
	}
	return value, true
}

// AppendFloatBinary adds the binary form of a float4 or float8.
func AppendFloatBinary(buf []byte, oid OID, value float64) []byte {
	if math.IsNaN(value) {
		value = math.Float64frombits(0x7ff8 << 48) // PostgreSQL has one NaN
	}
	if oid == Float4 {
		return binary.BigEndian.AppendUint32(buf, math.Float32bits(float32(value)))
	}
	return binary.BigEndian.AppendUint64(buf, math.Float64bits(value))
}

// DecodeFloat reads the binary form of a float4 or float8.
func DecodeFloat(oid OID, data []byte) (float64, error) {
	switch {
	case len(data)*8 != floatBits(oid):
		return 0, binaryError(oid)
	case oid == Float4:
		return float64(math.Float32frombits(binary.BigEndian.Uint32(data))), nil
	}
	return math.Float64frombits(binary.BigEndian.Uint64(data)), nil
}
