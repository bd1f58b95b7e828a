package pgtypes

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"strconv"
)

const zeroDigits = 0x3030303030303030

// eightDigits splits a number below 1e8 into its digits, one in each byte and
// the first in the lowest, with six multiplications and no loop.
func eightDigits(value uint64) uint64 {
	fours := value/10000 | value%10000<<32
	high := fours * 10486 >> 20 & 0x7f_0000007f // each half over 100
	twos := high | (fours-100*high)<<16
	tens := twos * 103 >> 10 & 0x000f000f000f000f
	return tens | (twos-10*tens)<<8
}

// AppendUint adds a number in decimal.
func AppendUint(buf []byte, value uint64) []byte {
	if value >= 1e8 {
		return binary.LittleEndian.AppendUint64(AppendUint(buf, value/1e8), eightDigits(value%1e8)|zeroDigits)
	}
	digits := eightDigits(value)
	leading := bits.TrailingZeros64(digits|1<<56) &^ 7
	buf = binary.LittleEndian.AppendUint64(buf, (digits|zeroDigits)>>leading)
	return buf[:len(buf)-leading/8]
}

// AppendInt adds a number in decimal.
func AppendInt(buf []byte, value int64) []byte {
	if value < 0 {
		return AppendUint(append(buf, '-'), -uint64(value))
	}
	return AppendUint(buf, uint64(value))
}

// appendFraction adds a point and millionths without trailing zeros, unless
// there are none.
func appendFraction(buf []byte, millionths uint64) []byte {
	if millionths == 0 {
		return buf
	}
	digits := eightDigits(millionths)
	buf = binary.LittleEndian.AppendUint64(buf, (digits|zeroDigits)>>16<<8|'.')
	return buf[:len(buf)-1-bits.LeadingZeros64(digits)/8]
}

// IntRange returns the least and greatest value of an integer type. Any type
// but int2, int4 and int8 is taken for an object identifier.
func IntRange(oid OID) (least, greatest int64) {
	switch oid {
	case Int2:
		return math.MinInt16, math.MaxInt16
	case Int4:
		return math.MinInt32, math.MaxInt32
	case Int8:
		return math.MinInt64, math.MaxInt64
	}
	return 0, math.MaxUint32
}

// ParseInt reads a value of an integer type.
func ParseInt(oid OID, text string) (int64, error) {
	value, err := strconv.ParseInt(trim(text), 10, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return 0, SyntaxError(oid, text)
	}
	if least, greatest := IntRange(oid); err != nil || value < least || value > greatest {
		return 0, RangeError(oid.String(), text)
	}
	return value, nil
}

// AppendIntBinary adds the binary form of a value of an integer type.
func AppendIntBinary(buf []byte, oid OID, value int64) []byte {
	switch oid {
	case Int8:
		return binary.BigEndian.AppendUint64(buf, uint64(value))
	case Int2:
		return binary.BigEndian.AppendUint16(buf, uint16(value))
	}
	return binary.BigEndian.AppendUint32(buf, uint32(value))
}

// DecodeInt reads the binary form of a value of an integer type.
func DecodeInt(oid OID, data []byte) (int64, error) {
	switch {
	case oid == Int8 && len(data) == 8:
		return int64(binary.BigEndian.Uint64(data)), nil
	case oid == Int4 && len(data) == 4:
		return int64(int32(binary.BigEndian.Uint32(data))), nil
	case oid == Int2 && len(data) == 2:
		return int64(int16(binary.BigEndian.Uint16(data))), nil
	case oid != Int8 && oid != Int2 && len(data) == 4:
		return int64(binary.BigEndian.Uint32(data)), nil
	}
	return 0, binaryError(oid)
}
