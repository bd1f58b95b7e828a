package typemap

import (
	"encoding/binary"
	"math/bits"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// wide is an integer of 256 bits, lowest word first. Unlike big.Int it needs
// no allocation.
type wide [4]uint64

// wideAt returns the size and sign of an integer of 16 or 32 bytes.
func wideAt(c *chblock.Column, row int) (value wide, negative bool) {
	raw := c.Bytes(row)
	negative = c.Type.Signed() && raw[len(raw)-1] >= 0x80
	for i := range value {
		if 8*i < len(raw) {
			value[i] = binary.LittleEndian.Uint64(raw[8*i:])
		} else if negative {
			value[i] = 1<<64 - 1
		}
	}
	if negative {
		value.negate()
	}
	return value, negative
}

func (w *wide) negate() {
	carry := uint64(1)
	for i := range w {
		w[i], carry = bits.Add64(^w[i], 0, carry)
	}
}

// pushDigit multiplies by ten and adds a digit. It is false on overflow.
func (w *wide) pushDigit(digit byte) bool {
	carry := uint64(digit)
	for i := range w {
		high, low := bits.Mul64(w[i], 10)
		w[i], carry = bits.Add64(low, carry, 0)
		carry += high
	}
	return carry == 0
}

func (w wide) appendDigits(buf []byte) []byte {
	if w[1]|w[2]|w[3] == 0 {
		return pgtypes.AppendUint(buf, w[0])
	}
	const chunk = 1e18
	var remainder uint64
	for i := len(w) - 1; i >= 0; i-- {
		w[i], remainder = bits.Div64(remainder, w[i], chunk)
	}
	// A leading 1 keeps the remainder's zeros, and is then taken out.
	buf = w.appendDigits(buf)
	at := len(buf)
	buf = pgtypes.AppendUint(buf, chunk+remainder)
	return append(buf[:at], buf[at+1:]...)
}

// AppendNumber adds what is stored as an integer, with its type's decimal places.
func AppendNumber(buf []byte, c *chblock.Column, row int) []byte {
	t := c.Type
	var value wide
	var negative bool
	if t.Size > 8 {
		value, negative = wideAt(c, row)
	} else if small := c.IntAt(row); t.Kind != chtype.UInt && small < 0 {
		value[0], negative = -uint64(small), true
	} else {
		value[0] = uint64(small)
	}
	if negative {
		buf = append(buf, '-')
	}
	if t.Scale == 0 {
		return value.appendDigits(buf)
	}
	return pgtypes.PlacePoint(value.appendDigits(buf), len(buf), t.Scale)
}

// addNumber adds canonical numeric text, which has the scale of the column's
// type, to an integer or Decimal column. It is false if the type cannot hold it.
func addNumber(c *chblock.Column, numeric []byte) bool {
	t, negative, digits := c.Type, numeric[0] == '-', 0
	var value wide
	for _, char := range numeric {
		if char == '-' || char == '.' || char == '0' && digits == 0 {
			continue
		}
		digits++
		if digits <= 19 {
			value[0] = value[0]*10 + uint64(char-'0')
		} else if !value.pushDigit(char - '0') {
			return false
		}
	}
	if negative {
		value.negate()
	}
	var raw [32]byte
	for i, word := range value {
		binary.LittleEndian.PutUint64(raw[8*i:], word)
	}
	if t.Kind == chtype.Decimal && digits > t.Precision || t.Kind != chtype.Decimal && !fits(&raw, t, negative) {
		return false
	}
	c.AppendBytes(raw[:t.Size])
	return true
}

// fits reports whether cutting an integer to a type's size keeps its value.
func fits(raw *[32]byte, t *chtype.Type, negative bool) bool {
	extension := byte(0)
	if negative {
		extension = 0xff
	}
	for _, b := range raw[t.Size:] {
		if b != extension {
			return false
		}
	}
	return t.Signed() && (raw[t.Size-1] >= 0x80) == negative || !t.Signed() && !negative
}
