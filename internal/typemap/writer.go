package typemap

import (
	"math"
	"strconv"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// writerFor chooses how values of a type are sent as a field.
func writerFor(t *chtype.Type, field pgtypes.Field, format pgtypes.Format) writer {
	t = t.Base()
	oid, inText := field.Type, format == pgtypes.TextFormat
	isNumber := isInteger(t) || t.Kind == chtype.Decimal || t.Kind == chtype.Float
	isString := t.Kind == chtype.String || t.Kind == chtype.FixedString
	switch {
	case oid == pgtypes.JSON, oid == pgtypes.JSONB:
		return jsonWriter(isString, oid == pgtypes.JSONB && !inText)
	case pgtypes.IsTextual(oid) && t.Kind == chtype.String:
		return func(_ *Encoder, buf []byte, c *chblock.Column, row int) []byte {
			return pgtypes.AppendText(buf, c.StringAt(row))
		}
	case pgtypes.IsTextual(oid):
		return (*Encoder).text
	case oid == pgtypes.Bytea && isString:
		return byteaWriter(inText)
	case t.Kind == chtype.Array && pgtypes.ElemOf(oid) != 0:
		return arrayWriter(t, field, format)
	case (isInteger(t) && t.Size <= 8 || t.Kind == chtype.Bool) &&
		(oid == pgtypes.Int2 || oid == pgtypes.Int4 || oid == pgtypes.Int8):
		return integerWriter(t, oid, inText)
	case isInteger(t) && t.Size <= 8 && oid == pgtypes.Bool:
		return boolWriter(inText)
	case isNumber && (oid == pgtypes.Float4 || oid == pgtypes.Float8):
		return floatWriter(oid, inText)
	case isNumber && oid == pgtypes.Numeric:
		return numericWriter(t, field.Modifier, inText)
	case t.Kind == chtype.String && oid == pgtypes.Numeric:
		return calculatingWriter(inText)
	case t.Kind == chtype.DateTime && (oid == pgtypes.TimestampTZ || oid == pgtypes.Timestamp):
		return timestampWriter(oid, inText)
	case oid == oidOf(t) && inText:
		return (*Encoder).text
	case oid == oidOf(t):
		return (*Encoder).binary
	}
	return convertingWriter(oid, inText)
}

// convertingWriter reads a value's own text as another type, as a cast through
// text does.
func convertingWriter(oid pgtypes.OID, inText bool) writer {
	return func(e *Encoder, buf []byte, c *chblock.Column, row int) []byte {
		text := e.text(buf, c, row)[len(buf):]
		if t, _ := pgtypes.Lookup(oid); t.Category == 'N' &&
			(c.Type.Kind == chtype.Decimal || c.Type.Kind == chtype.Float) {
			text = pgtypes.Rescale(e.numeric(text[:0], c, row), 0, 0)
		}
		canonical, err := pgtypes.Canonical(oid, string(text), e.clock.Zone)
		if err == nil && inText {
			return append(buf, canonical...)
		}
		longer := buf
		if err == nil {
			longer, err = pgtypes.AppendBinary(buf, oid, canonical)
		}
		if err != nil {
			e.fail(err)
			return buf
		}
		return longer
	}
}

func jsonWriter(isText, versioned bool) writer {
	write := (*Encoder).json
	if isText {
		write = (*Encoder).text
	}
	if !versioned {
		return write
	}
	return func(e *Encoder, buf []byte, c *chblock.Column, row int) []byte {
		return write(e, append(buf, pgtypes.JSONBVersion), c, row)
	}
}

func byteaWriter(inText bool) writer {
	return func(_ *Encoder, buf []byte, c *chblock.Column, row int) []byte {
		if inText {
			return pgtypes.AppendBytea(buf, c.Bytes(row))
		}
		return append(buf, c.Bytes(row)...)
	}
}

func boolWriter(inText bool) writer {
	return func(_ *Encoder, buf []byte, c *chblock.Column, row int) []byte {
		if inText {
			return pgtypes.AppendBool(buf, c.IntAt(row) != 0)
		}
		return append(buf, byte(min(uint64(c.IntAt(row)), 1)))
	}
}

func integerWriter(t *chtype.Type, oid pgtypes.OID, inText bool) writer {
	least, greatest := pgtypes.IntRange(oid)
	if !t.Signed() {
		least = 0 // a UInt64 past int8 reads as negative
	}
	return func(e *Encoder, buf []byte, c *chblock.Column, row int) []byte {
		value := c.IntAt(row)
		if value < least || value > greatest {
			e.fail(sqlstate.Errorf(sqlstate.NumericValueOutOfRange, "%s out of range", oid))
		}
		if inText {
			return pgtypes.AppendInt(buf, value)
		}
		return pgtypes.AppendIntBinary(buf, oid, value)
	}
}

func floatWriter(oid pgtypes.OID, inText bool) writer {
	return func(e *Encoder, buf []byte, c *chblock.Column, row int) []byte {
		var value float64
		if c.Type.Kind == chtype.Float {
			value = c.FloatAt(row)
		} else {
			e.scratch = AppendNumber(e.scratch[:0], c, row)
			value, _ = strconv.ParseFloat(string(e.scratch), 64)
		}
		if oid == pgtypes.Float4 {
			if math.IsInf(float64(float32(value)), 0) && !math.IsInf(value, 0) {
				e.fail(sqlstate.Errorf(sqlstate.NumericValueOutOfRange, "value out of range: overflow"))
			}
			value = float64(float32(value))
		}
		if inText {
			return pgtypes.AppendFloat(buf, oid, value)
		}
		return pgtypes.AppendFloatBinary(buf, oid, value)
	}
}

// numeric is the writer of any number as the canonical text of a numeric.
func (e *Encoder) numeric(buf []byte, c *chblock.Column, row int) []byte {
	if c.Type.Kind != chtype.Float {
		return AppendNumber(buf, c, row)
	}
	switch value := c.FloatAt(row); {
	case value == 0:
		return append(buf, '0')
	case math.IsNaN(value), math.IsInf(value, 0):
		return e.text(buf, c, row)
	default:
		return strconv.AppendFloat(buf, value, 'f', -1, max(8*c.Type.Size, 32))
	}
}

// numericWriter gives values the modifier's scale or, without one, no more
// places than they need.
func numericWriter(t *chtype.Type, modifier int32, inText bool) writer {
	_, scale := pgtypes.NumericLimits(modifier)
	trims := modifier == pgtypes.NoModifier && t.Scale > 0
	rescales := modifier != pgtypes.NoModifier && (scale != t.Scale || t.Kind == chtype.Float)
	text := func(e *Encoder, buf []byte, c *chblock.Column, row int) []byte {
		start := len(buf)
		buf = e.numeric(buf, c, row)
		if trims {
			return pgtypes.TrimScale(buf, start)
		} else if rescales {
			return pgtypes.Rescale(buf, start, scale)
		}
		return buf
	}
	if inText {
		return text
	}
	return func(e *Encoder, buf []byte, c *chblock.Column, row int) []byte {
		e.scratch = text(e, e.scratch[:0], c, row)
		return pgtypes.AppendNumericBinary(buf, e.scratch)
	}
}

// timestampWriter shows a timestamp without zone as the time in UTC.
func timestampWriter(oid pgtypes.OID, inText bool) writer {
	return func(e *Encoder, buf []byte, c *chblock.Column, row int) []byte {
		micros := e.microsAt(c, row)
		switch {
		case !inText:
			return pgtypes.AppendTimestampBinary(buf, micros)
		case oid == pgtypes.Timestamp:
			return e.clock.AppendTimestamp(buf, micros)
		default:
			return e.clock.AppendTimestampTZ(buf, micros)
		}
	}
}
