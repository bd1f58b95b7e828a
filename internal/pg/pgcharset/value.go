package pgcharset

import (
	"encoding/binary"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
)

// EncodeRows returns rows with their text in the encoding.
func (c Charset) EncodeRows(rows result.Rows) result.Rows {
	if !c.Converts() {
		return rows
	}
	return result.Rewritten(rows, conversion(c.Encode).ofValue)
}

// DecodeValue returns a client's value with its text in UTF-8. That may be value itself.
func (c Charset) DecodeValue(typ pgtypes.OID, format pgtypes.Format, value []byte) ([]byte, error) {
	if !c.Converts() || len(value) == 0 {
		return value, nil
	}
	return conversion(c.Decode).ofValue(nil, typ, format, value)
}

// conversion adds text to buf in another encoding.
type conversion func(buf, text []byte) ([]byte, error)

// hasText reports whether a type's binary form is text. That of jsonb starts with a byte that no encoding changes.
func hasText(typ pgtypes.OID) bool { return pgtypes.IsTextual(typ) || typ == pgtypes.JSONB }

func (convert conversion) ofValue(buf []byte, typ pgtypes.OID, format pgtypes.Format, value []byte) ([]byte, error) {
	switch element := pgtypes.ElemOf(typ); {
	case format == pgtypes.TextFormat, hasText(typ):
		return convert(buf, value)
	case element != 0 && hasText(element):
		return convert.ofBinaryArray(buf, value)
	}
	return append(buf, value...), nil
}

// ofBinaryArray leaves what is malformed as it is, for the array's reader to refuse.
func (convert conversion) ofBinaryArray(buf, array []byte) (_ []byte, err error) {
	const headerSize, dimensionSize = 12, 8
	if len(array) < headerSize {
		return append(buf, array...), nil
	}
	first := min(headerSize+dimensionSize*int64(binary.BigEndian.Uint32(array)), int64(len(array)))
	buf, rest := append(buf, array[:first]...), array[first:]
	for len(rest) >= 4 {
		length := int(int32(binary.BigEndian.Uint32(rest)))
		if length < -1 || length > len(rest)-4 {
			break
		}
		buf, rest = pgtypes.OpenValue(buf), rest[4:]
		if length == -1 {
			continue
		}
		start := len(buf)
		if buf, err = convert(buf, rest[:length]); err != nil {
			return nil, err
		}
		pgtypes.CloseValue(buf, start)
		rest = rest[length:]
	}
	return append(buf, rest...), nil
}
