package typemap

import (
	"math/big"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// declarable are the PostgreSQL types that share a ClickHouse type with another, and the kind that holds each.
var declarable = map[pgtypes.OID]chtype.Kind{
	pgtypes.Varchar: chtype.String, pgtypes.BPChar: chtype.String, pgtypes.Name: chtype.String,
	pgtypes.JSON: chtype.String, pgtypes.JSONB: chtype.String,
	pgtypes.Bytea: chtype.String, pgtypes.Inet: chtype.String,
	pgtypes.Time: chtype.Time, pgtypes.Interval: chtype.Int,
}

// Declaration returns what a column must remember to be read back as a type, such as "varchar(10)", or else "".
func Declaration(field pgtypes.Field) string {
	oid := field.Type
	if element := pgtypes.ElemOf(oid); element != 0 {
		oid = element
	}
	if _, isNeeded := declarable[oid]; !isNeeded {
		return ""
	}
	described, _ := pgtypes.Lookup(oid)
	if field.Modifier > 0 && (oid == pgtypes.Varchar || oid == pgtypes.BPChar) {
		return described.Name + "(" + strconv.Itoa(pgtypes.LengthLimit(field.Modifier)) + ")"
	}
	return described.Name
}

// DeclaredField is Field for a column that may have a Declaration. One that no longer suits its type is passed over.
func DeclaredField(name string, t *chtype.Type, declaration string) pgtypes.Field {
	if declaration == "" {
		return Field(name, t)
	}
	typeName, length, _ := strings.Cut(strings.TrimSuffix(declaration, ")"), "(")
	declared, _ := pgtypes.ByName(typeName)
	oid, base := declared.OID, t.Base()
	if base.Kind == chtype.Array {
		oid, base = pgtypes.ArrayOf(oid), base.Elems[0].Base()
	}
	if kind, found := declarable[declared.OID]; !found || kind != base.Kind {
		return Field(name, t)
	}
	field := pgtypes.NewField(name, oid)
	if limit, err := strconv.Atoi(length); err == nil {
		field.Modifier = pgtypes.LengthModifier(limit)
	}
	return field
}

// declared adds a value that must also suit the column's declared type, which may take less than the column does.
func (d *Decoder) declared(in Input, text string) (err error) {
	oid := DeclaredField("", in.Target, in.Declared).Type
	if oid == pgtypes.Interval && isInteger(in.Target.Base()) {
		span, err := pgtypes.ParseInterval(text)
		if err != nil {
			return err
		}
		return d.text(in.present(), PackedInterval(span), pgtypes.Numeric)
	}
	if !pgtypes.IsTextual(oid) {
		if text, err = pgtypes.Canonical(oid, text, d.clock.Zone); err != nil {
			return err
		}
	}
	return d.text(in.present(), text, oid)
}

// PackedInterval returns the Int128 that holds an interval: months * 2^96 + days * 2^64 + microseconds.
func PackedInterval(span pgtypes.Span) string {
	number := big.NewInt(int64(span.Months)<<32 + int64(span.Days))
	return number.Lsh(number, 64).Add(number, big.NewInt(span.Micros)).String()
}
