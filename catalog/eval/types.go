package eval

import (
	"slices"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// Short names, for the function tables.
const (
	tBool        = pgtypes.Bool
	tChar        = pgtypes.Char
	tName        = pgtypes.Name
	tText        = pgtypes.Text
	tVarchar     = pgtypes.Varchar
	tBPChar      = pgtypes.BPChar
	tInt2        = pgtypes.Int2
	tInt4        = pgtypes.Int4
	tInt8        = pgtypes.Int8
	tFloat4      = pgtypes.Float4
	tFloat8      = pgtypes.Float8
	tNumeric     = pgtypes.Numeric
	tOID         = pgtypes.ObjectID
	tXID         = pgtypes.XID
	tDate        = pgtypes.Date
	tTimestamp   = pgtypes.Timestamp
	tTimestampTZ = pgtypes.TimestampTZ
	tInterval    = pgtypes.Interval
	tJSON        = pgtypes.JSON
	tRecord      = pgtypes.Record
	tUnknown     = pgtypes.Unknown
	tTextArray   = pgtypes.TextArray
)

// The pseudo-types of functions' arguments.
const (
	tAny         pgtypes.OID = 2276
	tAnyArray    pgtypes.OID = 2277
	tAnyElement  pgtypes.OID = 2283
	tAnyNonArray pgtypes.OID = 2776
)

// The reg* types that pgtypes has no names for.
const (
	RegProcedure pgtypes.OID = 2202
	RegOper      pgtypes.OID = 2203
	RegOperator  pgtypes.OID = 2204
)

// categoryString is the typcategory of text.
const categoryString = 'S'

// widening lists the numeric types, each of which casts implicitly to the next.
var widening = []pgtypes.OID{tInt2, tInt4, tInt8, tNumeric, tFloat4, tFloat8}

func typeName(t pgtypes.OID) string { return t.String() }

func category(t pgtypes.OID) byte {
	facts, _ := pgtypes.Lookup(t)
	return facts.Category
}

func isPreferred(t pgtypes.OID) bool {
	facts, _ := pgtypes.Lookup(t)
	return facts.Preferred
}

func isInteger(t pgtypes.OID) bool { return t == tInt2 || t == tInt4 || t == tInt8 }
func isFloat(t pgtypes.OID) bool   { return t == tFloat4 || t == tFloat8 }
func isString(t pgtypes.OID) bool  { return t == tText || t == tVarchar || t == tName || t == tBPChar }
func isVector(t pgtypes.OID) bool  { return t == pgtypes.Int2Vector || t == pgtypes.OIDVector }
func isMoment(t pgtypes.OID) bool  { return t == tDate || t == tTimestamp || t == tTimestampTZ }
func isObject(t pgtypes.OID) bool  { return t == tOID || isReg(t) }

func isReg(t pgtypes.OID) bool {
	switch t {
	case pgtypes.RegClass, pgtypes.RegType, pgtypes.RegProc,
		pgtypes.RegSchema, pgtypes.RegRole, RegProcedure, RegOper, RegOperator:
		return true
	}
	return false
}

// isComputable reports whether the evaluator knows a type's values. It carries
// those of any other type as text, and can do little else with them.
func isComputable(t pgtypes.OID) bool {
	switch t {
	case tBool, tChar, tText, tVarchar, tName, tUnknown, tNumeric, tXID, tInterval:
		return true
	}
	return isInteger(t) || isFloat(t) || isMoment(t) || isObject(t) || elementOf(t) != 0 && isComputable(elementOf(t))
}

// checkOrdered refuses a type whose values compare does not order rightly.
func checkOrdered(t pgtypes.OID) {
	if element := elementOf(t); element != 0 {
		t = element
	}
	if !isComputable(t) && t != pgtypes.UUID && t != pgtypes.Bytea {
		lack("comparing values of type %s", typeName(t))
	}
}

// isReadable reports whether the evaluator can check a type's input.
func isReadable(t pgtypes.OID) bool {
	if element := elementOf(t); element != 0 {
		t = element
	}
	switch t {
	case tBPChar, tJSON, pgtypes.UUID, pgtypes.Bytea, pgtypes.Inet, pgtypes.Time:
		return true
	}
	return isComputable(t)
}

func checkReadable(t pgtypes.OID) {
	if !isReadable(t) {
		lack("a value of type %s", typeName(t))
	}
}

// elementOf returns the element type of an array or a vector, and otherwise 0.
func elementOf(t pgtypes.OID) pgtypes.OID {
	switch t {
	case pgtypes.Int2Vector:
		return tInt2
	case pgtypes.OIDVector:
		return tOID
	}
	return pgtypes.ElemOf(t)
}

func arrayOf(t pgtypes.OID) pgtypes.OID {
	array := pgtypes.ArrayOf(t)
	if array == 0 || elementOf(t) != 0 || t == tRecord {
		lack("an array of %s", typeName(t))
	}
	return array
}

// isImplicit reports whether PostgreSQL casts from one type to another unasked.
// It leaves out character(n), which has functions of its own.
func isImplicit(from, to pgtypes.OID) bool {
	if rank := slices.Index(widening, from); from == to || rank >= 0 && slices.Index(widening, to) > rank {
		return true
	}
	switch {
	case isObject(to) && (isInteger(from) || from == tOID), to == tOID && isReg(from):
		return true
	case from == tText || from == tVarchar:
		return to == tText || to == tVarchar || to == tName || to == pgtypes.RegClass
	case from == tName || from == tChar || from == pgtypes.NodeTree:
		return to == tText
	case from == tDate || from == tTimestamp:
		return to == tTimestamp || to == tTimestampTZ
	}
	return elementOf(from) != 0 && pgtypes.ElemOf(to) != 0 && isImplicit(elementOf(from), elementOf(to))
}

func typesOf(exprs []*expr) []pgtypes.OID {
	return mapped(exprs, func(e *expr) pgtypes.OID { return e.typ })
}

// commonType is the type that UNION, CASE and their like settle on.
func commonType(types []pgtypes.OID) (common pgtypes.OID, ok bool) {
	common = tUnknown
	for _, t := range types {
		if common == tUnknown || !isPreferred(common) && isImplicit(common, t) && !isImplicit(t, common) {
			common = t
		}
	}
	if common == tUnknown {
		return tText, true
	}
	return common, !slices.ContainsFunc(types, func(t pgtypes.OID) bool {
		return t != tUnknown && (category(t) != category(common) || !isImplicit(t, common))
	})
}

func commonShape(construct string, shapes []shape) shape {
	types := mapped(shapes, func(s shape) pgtypes.OID { return s.typ })
	common, ok := commonType(types)
	if !ok {
		other := types[slices.IndexFunc(types, func(t pgtypes.OID) bool { return t != tUnknown && t != common })]
		fail(sqlstate.DatatypeMismatch, "%s types %s and %s cannot be matched",
			construct, typeName(common), typeName(other))
	}
	if common == tRecord {
		lack("%s on records", construct)
	}
	if slices.ContainsFunc(shapes, func(s shape) bool { return s.typ != common || s.modifier != shapes[0].modifier }) {
		return plain(common)
	}
	return shapes[0]
}

// unify casts exprs, in place, to their common type.
func (b *binder) unify(construct string, exprs []*expr) shape {
	common := commonShape(construct, mapped(exprs, func(e *expr) shape { return e.shape }))
	for i, e := range exprs {
		exprs[i] = b.cast(e, common.typ)
	}
	return common
}

// known makes text of a literal or a parameter that nothing gave a type.
func (b *binder) known(e *expr) *expr {
	if e.typ == tUnknown {
		return b.cast(e, tText)
	}
	return e
}
