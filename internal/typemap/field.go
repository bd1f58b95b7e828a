// Package typemap is the one mapping between ClickHouse's types and
// PostgreSQL's: it describes columns, writes their values for a client, and
// turns a client's values into columns and query parameters.
package typemap

import (
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// Field describes a ClickHouse column by the narrowest PostgreSQL type that
// holds all its values.
func Field(name string, t *chtype.Type) pgtypes.Field {
	field := pgtypes.NewField(name, oidOf(t))
	if t = t.Base(); t.Kind == chtype.Array {
		t = t.Elems[0].Base()
	}
	if t.Kind == chtype.Decimal {
		field.Modifier = pgtypes.NumericModifier(t.Precision, t.Scale)
	} else if isInteger(t) && oidOf(t) == pgtypes.Numeric {
		field.Modifier = pgtypes.NumericModifier(t.Size*39/16+t.Size%16/8, 0) // 20, 39 or 78 digits
	}
	if Rounds(t) {
		field.Modifier = int32(t.Scale)
	}
	if field.Type == pgtypes.JSON {
		field.Modifier = pgtypes.NoModifier
	}
	return field
}

func isInteger(t *chtype.Type) bool { return t.Kind == chtype.Int || t.Kind == chtype.UInt }

// needsServer reports whether only ClickHouse can print a type's values.
func needsServer(t *chtype.Type) bool { return t.Contains(chtype.Opaque, chtype.QBit) }

func oidOf(t *chtype.Type) pgtypes.OID {
	t = t.Base()
	switch t.Kind {
	case chtype.Bool:
		return pgtypes.Bool
	case chtype.Int:
		return integerOID(t.Size)
	case chtype.UInt:
		return integerOID(2 * t.Size)
	case chtype.Float:
		if t.Size < 8 {
			return pgtypes.Float4
		}
		return pgtypes.Float8
	case chtype.Decimal:
		return pgtypes.Numeric
	case chtype.UUID:
		return pgtypes.UUID
	case chtype.IPv4, chtype.IPv6:
		return pgtypes.Inet
	case chtype.Date:
		return pgtypes.Date
	case chtype.DateTime:
		if t.Zone == WallClockZone {
			return pgtypes.Timestamp
		}
		return pgtypes.TimestampTZ
	case chtype.Time, chtype.Interval: // a Time runs to 999 hours, either way
		return pgtypes.Interval
	case chtype.Array, chtype.Map, chtype.Tuple, chtype.JSON:
		if needsServer(t) {
			return pgtypes.Text
		}
		// PostgreSQL's arrays of arrays must be rectangular, and these need not be.
		if t.Kind == chtype.Array && !isComposite(t.Elems[0].Base()) {
			return pgtypes.ArrayOf(oidOf(t.Elems[0]))
		}
		return pgtypes.JSON
	}
	return pgtypes.Text
}

func isComposite(t *chtype.Type) bool {
	return t.Kind == chtype.Array || t.Kind == chtype.Map || t.Kind == chtype.Tuple || t.Kind == chtype.JSON
}

func integerOID(size int) pgtypes.OID {
	switch {
	case size <= 2:
		return pgtypes.Int2
	case size == 4:
		return pgtypes.Int4
	case size == 8:
		return pgtypes.Int8
	}
	return pgtypes.Numeric
}
