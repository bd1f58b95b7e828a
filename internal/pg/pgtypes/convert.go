package pgtypes

import (
	"encoding/binary"
	"encoding/json"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// JSONBVersion starts the binary form of jsonb, which is otherwise its text.
const JSONBVersion = 1

// IsTextual reports whether a type's binary form is the same as its text.
func IsTextual(oid OID) bool {
	switch oid {
	case Text, Varchar, BPChar, Name, Unknown, Unspecified, JSON, NodeTree, ACLItem, Void:
		return true
	}
	return false
}

// isIdentifier reports whether a type is an unsigned number of four bytes. The
// reg types show as names, but are converted here only when given as numbers.
func isIdentifier(oid OID) bool {
	t, _ := Lookup(oid)
	return oid == ObjectID || oid == XID || t.Name == "cid" || strings.HasPrefix(t.Name, "reg")
}

func noBinaryForm(oid OID) error {
	return sqlstate.Errorf(sqlstate.FeatureNotSupported,
		"type %s (OID %d) is not supported in binary format", oid, uint32(oid))
}

// AppendBinary adds to buf the binary form of a value given in text form. A
// timestamptz that names no zone is in UTC.
func AppendBinary(buf []byte, oid OID, text string) ([]byte, error) {
	return appendBinaryIn(buf, oid, text, nil)
}

func appendBinaryIn(buf []byte, oid OID, text string, zone *time.Location) ([]byte, error) {
	switch oid {
	case Bool:
		value, err := ParseBool(text)
		if value {
			return append(buf, 1), err
		}
		return append(buf, 0), err
	case Int2, Int4, Int8:
		value, err := ParseInt(oid, text)
		return AppendIntBinary(buf, oid, value), err
	case Float4, Float8:
		value, err := ParseFloat(oid, text)
		return AppendFloatBinary(buf, oid, value), err
	case Numeric:
		var room [48]byte
		numeric, err := ParseNumeric(room[:0], text)
		if err != nil {
			return nil, err
		}
		return AppendNumericBinary(buf, numeric), nil
	case Bytea:
		return ParseBytea(buf, text)
	case Char:
		return append(buf, (text + "\x00")[0]), nil
	case JSONB:
		return append(append(buf, JSONBVersion), text...), nil
	case UUID:
		id, err := ParseUUID(text)
		return append(buf, id[:]...), err
	case Inet, CIDR:
		prefix, err := ParseInet(text)
		return AppendInetBinary(buf, prefix), err
	case Date, Time, TimeTZ, Timestamp, TimestampTZ, Interval:
		return appendTemporalBinary(buf, oid, text, zone)
	}
	return appendOtherBinary(buf, oid, text)
}

func appendTemporalBinary(buf []byte, oid OID, text string, zone *time.Location) ([]byte, error) {
	switch oid {
	case Timestamp, TimestampTZ:
		micros, err := ParseTimestamp(oid, text, zone)
		return AppendTimestampBinary(buf, micros), err
	case Interval:
		span, err := ParseInterval(text)
		return AppendIntervalBinary(buf, span), err
	}
	m, err := ParseMoment(oid, text, EitherOrder, zone)
	if oid == Date {
		return AppendDateBinary(buf, m.Days), err
	}
	buf = AppendIntBinary(buf, Int8, roundToMicros(m.Nanos))
	if oid == Time {
		return buf, err
	}
	if !m.HasOffset {
		m.Offset = (&Clock{Zone: zone}).Offset(time.Now().Unix())
	}
	return AppendIntBinary(buf, Int4, -m.Offset), err
}

func appendOtherBinary(buf []byte, oid OID, text string) ([]byte, error) {
	switch {
	case IsTextual(oid):
		return append(buf, text...), nil
	case oid == Int2Vector, oid == OIDVector:
		var array Array
		for number := range strings.FieldsSeq(text) {
			array.Elems = append(array.Elems, Value{Text: number})
		}
		array.Dims = []int{len(array.Elems)}
		vector, _ := Lookup(oid)
		return appendArrayBinary(buf, vector.Elem, array, 0)
	case ElemOf(oid) != 0:
		array, err := ParseArray(text)
		if err != nil {
			return nil, err
		}
		return appendArrayBinary(buf, ElemOf(oid), array, 1)
	case isIdentifier(oid):
		value, err := ParseInt(oid, text)
		return AppendIntBinary(buf, oid, value), err
	}
	return nil, noBinaryForm(oid)
}

// BinaryToText returns the text form of a value given in binary form. A
// timestamptz is shown in UTC.
func BinaryToText(oid OID, data []byte) (string, error) {
	if IsTextual(oid) {
		return string(data), nil
	}
	var room [48]byte
	text, err := AppendDecoded(room[:0], oid, data, &Clock{})
	return string(text), err
}

// AppendDecoded adds to buf the text form of a value given in binary form.
func AppendDecoded(buf []byte, oid OID, data []byte, clock *Clock) ([]byte, error) {
	switch oid {
	case Int2, Int4, Int8:
		value, err := DecodeInt(oid, data)
		return AppendInt(buf, value), err
	case Float4, Float8:
		value, err := DecodeFloat(oid, data)
		return AppendFloat(buf, oid, value), err
	case Numeric:
		return decodeNumeric(buf, data)
	case Bytea:
		return AppendBytea(buf, data), nil
	case Date:
		days, err := DecodeDate(data)
		return AppendDate(buf, days), err
	case Timestamp:
		micros, err := DecodeTimestamp(data)
		return clock.AppendTimestamp(buf, micros), err
	case TimestampTZ:
		micros, err := DecodeTimestamp(data)
		return clock.AppendTimestampTZ(buf, micros), err
	case Bool, Char, UUID, JSONB, Inet, CIDR, Time, TimeTZ, Interval:
		if buf, ok := appendChecked(buf, oid, data); ok {
			return buf, nil
		}
		return nil, binaryError(oid)
	}
	return appendOtherDecoded(buf, oid, data)
}

// appendChecked decodes the types whose only fault can be their shape.
func appendChecked(buf []byte, oid OID, data []byte) ([]byte, bool) {
	if t, _ := Lookup(oid); t.Size > 0 && len(data) != int(t.Size) || len(data) == 0 {
		return nil, false
	}
	switch oid {
	case Bool:
		return AppendBool(buf, data[0] != 0), true
	case Char:
		return append(buf, data[:min(data[0], 1)]...), true
	case UUID:
		return AppendUUID(buf, [16]byte(data)), true
	case JSONB:
		return append(buf, data[1:]...), data[0] == JSONBVersion
	case Inet, CIDR:
		prefix, ok := decodeInet(data)
		if oid == CIDR {
			return prefix.AppendTo(buf), ok
		}
		return AppendInet(buf, prefix), ok
	case Interval:
		return AppendInterval(buf, decodeInterval(data)), true
	}
	micros, west := binary.BigEndian.Uint64(data), 0
	buf = AppendTime(buf, micros)
	if oid == TimeTZ {
		west = int(int32(binary.BigEndian.Uint32(data[8:])))
		buf = appendOffset(buf, -west)
	}
	return buf, micros <= MicrosPerDay && max(west, -west) < 16*3600
}

func appendOtherDecoded(buf []byte, oid OID, data []byte) ([]byte, error) {
	switch {
	case IsTextual(oid):
		return append(buf, data...), nil
	case oid == Int2Vector, oid == OIDVector:
		array, err := decodeArray(oid, data)
		for i, elem := range array.Elems {
			buf = append(append(buf, " "[:min(i, 1)]...), elem.Text...)
		}
		return buf, err
	case ElemOf(oid) != 0:
		array, err := decodeArray(oid, data)
		return AppendArray(buf, array), err
	case isIdentifier(oid):
		value, err := DecodeInt(oid, data)
		return AppendInt(buf, value), err
	}
	return nil, noBinaryForm(oid)
}

// Canonical checks text as a value of a type, and returns it as PostgreSQL
// would print it in a zone. JSON keeps its spelling, as do the types that have
// no codec here.
func Canonical(oid OID, text string, zone *time.Location) (string, error) {
	switch t, _ := Lookup(oid); {
	case oid == JSON, oid == JSONB:
		if !json.Valid([]byte(text)) {
			return "", SyntaxError(JSON, text)
		}
		return text, nil
	case IsTextual(oid), strings.HasPrefix(t.Name, "reg"):
		return text, nil
	case ElemOf(oid) != 0:
		array, err := ParseArray(text)
		for i := 0; i < len(array.Elems) && err == nil; i++ {
			if !array.Elems[i].Null {
				array.Elems[i].Text, err = Canonical(t.Elem, array.Elems[i].Text, zone)
			}
		}
		return string(AppendArray(nil, array)), err
	}
	data, err := appendBinaryIn(nil, oid, text, zone)
	if err != nil {
		if sqlstate.Of(err).Code == sqlstate.FeatureNotSupported {
			return text, nil
		}
		return "", err
	}
	canonical, err := AppendDecoded(nil, oid, data, &Clock{Zone: zone})
	return string(canonical), err
}
