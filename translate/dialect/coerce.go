package dialect

import (
	"slices"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// implicit reports whether from converts to to without a cast.
func implicit(from, to sqlType) bool {
	switch {
	case from.isUnknown():
		return true
	case from.opaque || to.opaque:
		return from == to
	}
	return sem.Implicit(from.wireOID(), to.wireOID()) ||
		from.array == to.array && from.element().isText() && to.element().isText()
}

// commonType is the type that PostgreSQL picks for values that must have one.
func commonType(values []expr) (sqlType, bool) {
	types := typesOf(values)
	for i, typ := range types {
		// ClickHouse's Time reads as an interval.
		if typ == pgtypes.Time && slices.Contains(types, pgtypes.Interval) {
			types[i] = pgtypes.Interval
		}
	}
	oid, _ := sem.CommonType(types)
	common := textType
	if at := slices.IndexFunc(values, func(e expr) bool { return e.typ.wireOID() == oid }); at >= 0 {
		common = values[at].typ.plain()
	}
	return common, !hasType(values, func(t sqlType) bool { return !implicit(t.plain(), common) })
}

// settled gives a literal or a parameter of unknown type the type text.
func (c *compiler) settled(e expr) expr {
	if e.typ.isUnknown() {
		return c.coerce(e, textType)
	}
	return e
}

// coerce converts e as PostgreSQL does without being asked. A numeric keeps its scale.
func (c *compiler) coerce(e expr, to sqlType) expr {
	if !implicit(e.typ, to) {
		panic(reject(sqlstate.DatatypeMismatch, "argument must be type %s, not type %s", to, e.typ))
	}
	return c.cast(e, to.plain())
}

// unify converts values to one type, which is also one type in ClickHouse but
// for being Nullable.
func (c *compiler) unify(construct string, values []expr) []expr {
	typ, found := commonType(values)
	if !found {
		other := values[slices.IndexFunc(values, func(e expr) bool { return !implicit(e.typ, typ) })]
		panic(reject(sqlstate.DatatypeMismatch, "%s types %s and %s cannot be matched", construct, typ, other.typ))
	}
	values = mapped(values, func(e expr) expr { return c.coerce(e, typ) })
	if typ.oid == pgtypes.Numeric {
		typ = decimalType(1, 0).like(typ)
		for _, value := range values {
			if !value.isNullLiteral() {
				typ = widerDecimal(typ, value.typ).like(typ)
			}
		}
	}
	values = withPlaces(values)
	boxed := typ.array && anyNullable(values)
	return mapped(values, func(e expr) expr {
		e = c.stored(e, typ)
		if boxed {
			return e.orNull()
		}
		return e
	})
}

// stored is e in exactly the ClickHouse type that holds typ, its own type or a
// wider numeric. Elsewhere, a value may be in any ClickHouse type that holds it.
func (c *compiler) stored(e expr, typ sqlType) expr {
	sql := e.sql
	switch {
	case e.isNullLiteral():
		typed := null(typ)
		typed.places = e.places
		return typed
	case typ.opaque:
	case typ.array:
		sql = "CAST(" + sql + " AS " + typ.storage(e.nullable) + ")"
	case typ.is(pgtypes.Numeric):
		sql = decimal(e, typ.decimalWidth(), typ.scale)
	case typ.is(pgtypes.Timestamp, pgtypes.TimestampTZ):
		sql = inUTC(sql)
	case typ.isNumber(), typ.is(pgtypes.Date, pgtypes.Time, pgtypes.Bool):
		sql = call("to"+typ.storage(false), sql)
	}
	stored := e.as(sql, typ)
	stored.fixed, stored.places = e.fixed, e.places
	return stored
}
