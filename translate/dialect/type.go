package dialect

import (
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/typemap"
)

// sqlType is a PostgreSQL type, with what it takes to hold it in ClickHouse.
type sqlType struct {
	// oid is that of the elements if the type is an array.
	oid   pgtypes.OID
	array bool
	// digits bounds a numeric's digits before the point, and scale counts
	// those after it. With scale 0 the value may be held in an integer type.
	digits, scale int
	// loose marks a numeric whose scale PostgreSQL picks value by value, so
	// that trailing zeros mean nothing.
	loose bool
	// modifier is PostgreSQL's type modifier, or 0 for none.
	modifier int32
	// padded marks a char(n), which is held without its padding.
	padded bool
	// opaque marks a column that can only be passed on, such as the state of an aggregate.
	opaque bool
}

const (
	// looseScale is the scale that holds a loose numeric.
	looseScale = 24
	// maxDigits and narrowDigits are the precisions of Decimal256 and Decimal128.
	maxDigits    = 76
	narrowDigits = 38
)

var (
	unknownType     = sqlType{oid: pgtypes.Unknown}
	recordType      = sqlType{oid: pgtypes.Record}
	boolType        = sqlType{oid: pgtypes.Bool}
	int2Type        = sqlType{oid: pgtypes.Int2}
	int4Type        = sqlType{oid: pgtypes.Int4}
	int8Type        = sqlType{oid: pgtypes.Int8}
	float4Type      = sqlType{oid: pgtypes.Float4}
	float8Type      = sqlType{oid: pgtypes.Float8}
	numericType     = sqlType{oid: pgtypes.Numeric, digits: maxDigits - looseScale, scale: looseScale, loose: true}
	textType        = sqlType{oid: pgtypes.Text}
	varcharType     = sqlType{oid: pgtypes.Varchar}
	nameType        = sqlType{oid: pgtypes.Name}
	byteaType       = sqlType{oid: pgtypes.Bytea}
	dateType        = sqlType{oid: pgtypes.Date}
	timeType        = sqlType{oid: pgtypes.Time}
	timestampType   = sqlType{oid: pgtypes.Timestamp}
	timestampTZType = sqlType{oid: pgtypes.TimestampTZ}
	intervalType    = sqlType{oid: pgtypes.Interval}
	uuidType        = sqlType{oid: pgtypes.UUID}
	inetType        = sqlType{oid: pgtypes.Inet}
	jsonType        = sqlType{oid: pgtypes.JSON}
	jsonbType       = sqlType{oid: pgtypes.JSONB}
)

// typesByName has the types that can be translated, in each of their spellings.
var typesByName = map[string]sqlType{
	"bool": boolType, "boolean": boolType,
	"int2": int2Type, "smallint": int2Type,
	"int4": int4Type, "int": int4Type, "integer": int4Type,
	"int8": int8Type, "bigint": int8Type,
	"float4": float4Type, "real": float4Type,
	"float8": float8Type, "float": float8Type, "double precision": float8Type,
	"numeric": numericType, "decimal": numericType,
	"text": textType, "varchar": varcharType, "character varying": varcharType, "name": nameType,
	"bytea": byteaType, "uuid": uuidType, "inet": inetType, "json": jsonType, "jsonb": jsonbType,
	"date": dateType, "time": timeType, "timestamp": timestampType,
	"timestamptz": timestampTZType, "interval": intervalType,
}

// namedType returns the type with this name and these numbers in brackets after it.
func namedType(name string, modifiers []int) (sqlType, bool) {
	typ, found := typesByName[name]
	if !found || len(modifiers) == 0 {
		return typ, found
	}
	switch typ.oid {
	case pgtypes.Numeric:
		precision, scale := modifiers[0], append(modifiers, 0)[1]
		typ = decimalType(precision-scale, scale)
		typ.modifier = pgtypes.NumericModifier(precision, scale)
		return typ, precision > 0 && precision <= maxDigits && scale >= 0 && scale <= precision
	case pgtypes.Varchar:
		typ.modifier = pgtypes.LengthModifier(modifiers[0])
		return typ, modifiers[0] > 0
	}
	return typ, typ.isMoment() && modifiers[0] >= 6
}

func decimalType(digits, scale int) sqlType {
	return sqlType{oid: pgtypes.Numeric, digits: min(digits, maxDigits-scale), scale: scale}
}

func arrayOf(element sqlType) sqlType {
	element.array = true
	return element
}

func (t sqlType) element() sqlType {
	t.array = false
	return t
}

// is reports whether the type is one of these scalar types.
func (t sqlType) is(oids ...pgtypes.OID) bool {
	for _, oid := range oids {
		if t.oid == oid {
			return !t.array
		}
	}
	return false
}

func (t sqlType) isUnknown() bool { return t.is(pgtypes.Unknown) }
func (t sqlType) isInteger() bool { return t.is(pgtypes.Int2, pgtypes.Int4, pgtypes.Int8) }
func (t sqlType) isFloat() bool   { return t.is(pgtypes.Float4, pgtypes.Float8) }
func (t sqlType) isExact() bool   { return t.isInteger() || t.is(pgtypes.Numeric) }
func (t sqlType) isNumber() bool  { return t.isExact() || t.isFloat() }
func (t sqlType) isText() bool    { return t.is(pgtypes.Text, pgtypes.Varchar, pgtypes.Name) }
func (t sqlType) isJSON() bool    { return t.is(pgtypes.JSON, pgtypes.JSONB) }
func (t sqlType) isMoment() bool {
	return t.is(pgtypes.Date, pgtypes.Timestamp, pgtypes.TimestampTZ)
}

// plain is the type without a length or a precision.
func (t sqlType) plain() sqlType {
	t.modifier, t.padded = 0, false
	return t
}

func (t sqlType) decimalWidth() string {
	switch digits := t.digits + t.scale; {
	case digits > narrowDigits:
		return "256"
	case digits > maxPower:
		return "128"
	}
	return "64"
}

// storage is the ClickHouse type that holds any value of the type in a query.
// A time is its microseconds, an interval is packed as interval.go says, and
// an array that can be NULL is boxed in an array of one or none.
func (t sqlType) storage(nullable bool) string {
	switch {
	case t.array && nullable:
		return "Array(" + t.storage(false) + ")"
	case t.array:
		return "Array(" + t.element().storage(true) + ")"
	case nullable:
		return "Nullable(" + t.storage(false) + ")"
	}
	switch t.oid {
	case pgtypes.Bool:
		return "Bool"
	case pgtypes.Int2:
		return "Int16"
	case pgtypes.Int4:
		return "Int32"
	case pgtypes.Int8, pgtypes.Time:
		return "Int64"
	case pgtypes.Interval:
		return "Int128"
	case pgtypes.Float4:
		return "Float32"
	case pgtypes.Float8:
		return "Float64"
	case pgtypes.Numeric:
		return "Decimal" + t.decimalWidth() + "(" + itoa(t.scale) + ")"
	case pgtypes.Date:
		return "Date32"
	case pgtypes.Timestamp, pgtypes.TimestampTZ:
		return "DateTime64(6, 'UTC')"
	case pgtypes.UUID:
		return "UUID"
	}
	return "String"
}

// columnStorage is the ClickHouse type of a table's column of this type.
func (t sqlType) columnStorage(nullable bool) string {
	switch {
	case t.array:
		return "Array(" + t.element().columnStorage(true) + ")"
	case nullable:
		return "Nullable(" + t.columnStorage(false) + ")"
	case t.oid == pgtypes.Numeric && !t.loose:
		return "Decimal(" + itoa(t.digits+t.scale) + ", " + itoa(t.scale) + ")"
	case t.oid == pgtypes.Numeric:
		return "Decimal256(" + itoa(t.scale) + ")"
	case t.oid == pgtypes.Timestamp:
		return "DateTime64(6, '" + typemap.WallClockZone + "')"
	case t.oid == pgtypes.TimestampTZ:
		return "DateTime64(6)"
	case t.oid == pgtypes.Time:
		return "Time64(6)"
	}
	return t.storage(false)
}

func itoa(number int) string { return strconv.Itoa(number) }

func smallInteger(text string) (int, bool) {
	number, err := strconv.ParseInt(text, 10, 32)
	return int(number), err == nil
}

func isPostgresType(name string) bool {
	_, builtIn := pgtypes.ByName(name)
	return builtIn || strings.Contains(name, "serial")
}
