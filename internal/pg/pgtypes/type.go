package pgtypes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Type is what pg_type says of a built-in type.
type Type struct {
	OID OID
	// Name is typname, such as "int4", and SQLName is "integer".
	Name, SQLName string
	// Size is typlen: negative when it varies.
	Size int16
	// Elem is typelem, which "name" and "point" have too; see ElemOf.
	Elem OID
	// Array is the type of arrays of this type, if there is one.
	Array OID
	// Category is typcategory and Class is typtype.
	Category, Class byte
	Preferred       bool
}

type registry struct {
	all    []Type
	byOID  map[OID]*Type
	byName map[string]*Type
}

var types = sync.OnceValue(func() *registry {
	r := &registry{all: builtin(), byOID: map[OID]*Type{}, byName: map[string]*Type{}}
	for _, t := range r.all {
		if t.Array != 0 {
			array := Type{
				OID: t.Array, Name: "_" + t.Name, SQLName: t.SQLName + "[]",
				Size: -1, Elem: t.OID, Category: 'A', Class: 'b',
			}
			if t.OID == Record {
				array.Category, array.Class = t.Category, t.Class
			}
			r.all = append(r.all, array)
		}
	}
	slices.SortFunc(r.all, func(a, b Type) int { return cmp.Compare(a.OID, b.OID) })
	for i := range r.all {
		r.byOID[r.all[i].OID], r.byName[r.all[i].Name] = &r.all[i], &r.all[i]
	}
	return r
})

// Lookup finds a type by its OID.
func Lookup(oid OID) (Type, bool) { return found(types().byOID[oid]) }

// ByName finds a type by its name in pg_type.
func ByName(name string) (Type, bool) { return found(types().byName[name]) }

func found(t *Type) (Type, bool) {
	if t == nil {
		return Type{}, false
	}
	return *t, true
}

// ArrayOf returns the type of arrays of a type, or 0 if it has none. As arrays
// have any number of dimensions, that of an array is itself.
func ArrayOf(oid OID) OID {
	if ElemOf(oid) != 0 {
		return oid
	}
	t, _ := Lookup(oid)
	return t.Array
}

// ElemOf returns the type of an array's elements, or 0 for any other type.
func ElemOf(oid OID) OID {
	if t := types().byOID[oid]; t != nil && t.Name[0] == '_' {
		return t.Elem
	}
	return 0
}

// String is the type's name as error messages give it.
func (oid OID) String() string { return FormatType(oid, NoModifier) }

// modifierBase is added to the modifiers of numeric and the character types.
const modifierBase = 4

// NumericModifier returns the modifier of numeric(precision, scale).
func NumericModifier(precision, scale int) int32 {
	return int32(precision<<16|scale&0x7ff) + modifierBase
}

// NumericLimits undoes NumericModifier.
func NumericLimits(modifier int32) (precision, scale int) {
	modifier -= modifierBase
	return int(modifier >> 16 & 0xffff), int(modifier&0x7ff^0x400) - 0x400
}

// LengthModifier returns the modifier of varchar(length) or char(length).
func LengthModifier(length int) int32 { return int32(length) + modifierBase }

// LengthLimit undoes LengthModifier.
func LengthLimit(modifier int32) int { return int(modifier - modifierBase) }

// FormatType is PostgreSQL's format_type.
func FormatType(oid OID, modifier int32) string {
	t, ok := Lookup(oid)
	switch elem := ElemOf(oid); {
	case oid == Unspecified:
		return "-"
	case !ok:
		return "???"
	case elem != 0:
		return FormatType(elem, modifier) + "[]"
	case modifier < 0:
		return t.SQLName
	}
	switch oid {
	case Numeric:
		precision, scale := NumericLimits(modifier)
		return fmt.Sprintf("numeric(%d,%d)", precision, scale)
	case BPChar, Varchar:
		modifier -= modifierBase
	case Time, TimeTZ, Timestamp, TimestampTZ:
		return strings.Replace(t.SQLName, " ", fmt.Sprintf("(%d) ", modifier), 1)
	case Interval:
		modifier &= 0xffff
		if modifier == 0xffff {
			return t.SQLName
		}
	case Bool, Int2, Int4, Int8, Float4, Float8:
		return t.SQLName
	}
	return fmt.Sprintf("%s(%d)", t.SQLName, modifier)
}
