package dialect

import (
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/typemap"
)

// parseColumnType reads a ClickHouse type. One that it cannot read is opaque.
func parseColumnType(name string) *chtype.Type {
	typ, err := chtype.Parse(name)
	if err != nil {
		return &chtype.Type{Name: name, Kind: chtype.Opaque}
	}
	return typ
}

// columnType is the type that clients are told a ClickHouse type is.
func columnType(name string) sqlType { return typeOfColumn(parseColumnType(name)) }

func typeOfColumn(native *chtype.Type) sqlType {
	field := typemap.Field("", native)
	typ := typeOfOID(field.Type)
	base := native.Base()
	if typ.array {
		base = base.Elems[0].Base()
	}
	switch {
	case native.Contains(chtype.Opaque, chtype.QBit), base.Kind == chtype.Interval:
		typ.opaque = true
	case typ.oid == pgtypes.Numeric:
		precision, scale := pgtypes.NumericLimits(field.Modifier)
		typ = decimalType(precision-scale, scale).like(typ)
		typ.modifier = field.Modifier
		if precision == maxDigits && scale == looseScale {
			// That is how a column of plain numeric is made.
			typ = numericType.like(typ)
		}
	}
	return typ
}

// storedColumn reads a table's column as the type that it was declared with.
func (c *compiler) storedColumn(sql string, column targetColumn) expr {
	e := expr{sql: sql, typ: column.typ, nullable: column.native.HoldsNull()}
	inMicros := func(time expr) expr { return time.as(c.fill(timeMicros, time.sql), timeType) }
	switch {
	case column.Declared == "" || column.typ == typeOfColumn(column.native):
		e = c.columnValue(sql, column.native)
	case e.typ.is(pgtypes.Time):
		e = inMicros(e)
	case e.typ.oid == pgtypes.Time:
		e = c.mapArray(e, inMicros)
	}
	e.native = column.native
	return e
}

const timeMicros = "toInt64(toDecimal128(toTime64($1, 6), 6) * 1000000)"

// columnValue reads a column into the storage of its PostgreSQL type.
func (c *compiler) columnValue(sql string, native *chtype.Type) expr {
	e := expr{sql: sql, typ: typeOfColumn(native), nullable: native.HoldsNull()}
	switch base := native.Base(); {
	case e.typ.opaque:
	case e.typ.array:
		e.sql = c.mapArray(e, func(element expr) expr { return c.columnValue(element.sql, base.Elems[0]) }).sql
	case e.typ.isJSON():
		e.sql = call("toJSONString", sql)
	case e.typ.is(pgtypes.Inet), e.typ.isText() && base.Kind != chtype.String:
		e.sql = call("toString", sql)
		if base.Kind == chtype.Variant || base.Kind == chtype.Dynamic {
			return e.unless(call("isNull", sql))
		}
	case e.typ.is(pgtypes.Interval):
		e = c.interval(intervalParts{"0", "0", c.fill(timeMicros, sql)}, e.nullable)
	case base.Kind == chtype.DateTime && base.Scale > 6:
		e.sql = inUTC(sql)
	}
	if e.sql == sql {
		return e.heldAs(native)
	}
	e.stored = sql
	if base := native.Base(); base.Kind == chtype.FixedString {
		e.maxBytes = base.Size
	}
	return e.storedAs(native)
}

// storedAs notes what follows from the ClickHouse type of e's stored form.
func (e expr) storedAs(native *chtype.Type) expr {
	switch kind := native.Base().Kind; {
	case e.typ.isJSON():
		return e.knowing(shortcuts{part: &jsonPart{sql: e.stored, typ: native, isColumn: true}})
	case kind == chtype.Enum, kind == chtype.FixedString, kind == chtype.IPv4, kind == chtype.IPv6:
		return e.knowing(shortcuts{keys: []string{e.stored}})
	}
	return e
}

// typeOfOID returns the type with an OID. One that cannot be translated is taken for text.
func typeOfOID(oid pgtypes.OID) sqlType {
	if element := pgtypes.ElemOf(oid); element != 0 {
		return arrayOf(typeOfOID(element))
	}
	described, _ := pgtypes.Lookup(oid)
	if typ, found := typesByName[described.Name]; found {
		return typ
	} else if oid == pgtypes.ObjectID {
		return int8Type
	}
	return textType
}

func (t sqlType) wireOID() pgtypes.OID {
	if t.array {
		return pgtypes.ArrayOf(t.oid)
	}
	return t.oid
}

func (t sqlType) String() string { return pgtypes.FormatType(t.wireOID(), pgtypes.NoModifier) }

// field describes a result column of the type. A numeric has a modifier unless
// it is loose, since only then are its trailing zeros kept.
func (t sqlType) field(name string) pgtypes.Field {
	field := pgtypes.NewField(name, t.wireOID())
	if t.padded {
		field = pgtypes.NewField(name, pgtypes.BPChar)
	}
	switch {
	case t.modifier != 0:
		field.Modifier = t.modifier
	case t.oid == pgtypes.Numeric && !t.loose && t.scale > 0:
		field.Modifier = pgtypes.NumericModifier(t.digits+t.scale, t.scale)
	}
	return field
}

// isPacked reports whether values are held as numbers that only translated text understands.
func (t sqlType) isPacked() bool { return t.oid == pgtypes.Time || t.oid == pgtypes.Interval }

func (e expr) typeInClickHouse() string {
	if e.native == nil {
		return e.typ.String()
	}
	return e.native.Name
}

// shownAsText gives a function the text that a client sees of a column which the catalog calls text.
func shownAsText(e expr) expr {
	switch {
	case !e.typ.opaque || !e.typ.is(pgtypes.Text) || e.native == nil:
		return e
	case typemap.IsState(e.native):
		return e.as(call("hex", e.sql), textType)
	}
	return e.as(call("toString", e.sql), textType)
}
