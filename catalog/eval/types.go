package eval

import (
	"slices"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/sem"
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

// The reg* types that pgtypes has no names for.
const (
	RegProcedure pgtypes.OID = 2202
	RegOper      pgtypes.OID = 2203
	RegOperator  pgtypes.OID = 2204
)

func isInteger(t pgtypes.OID) bool { return t == tInt2 || t == tInt4 || t == tInt8 }
func isNumber(t pgtypes.OID) bool  { return isInteger(t) || isFloat(t) || t == tNumeric }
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
	return isInteger(t) || isFloat(t) || isMoment(t) || isObject(t) ||
		sem.ElementOf(t) != 0 && isComputable(sem.ElementOf(t))
}

// checkOrdered refuses a type whose values compare does not order rightly.
func checkOrdered(t pgtypes.OID) {
	if element := sem.ElementOf(t); element != 0 {
		t = element
	}
	if !isComputable(t) && t != pgtypes.UUID && t != pgtypes.Bytea {
		lack("comparing values of type %s", t)
	}
}

// isReadable reports whether the evaluator can check a type's input.
func isReadable(t pgtypes.OID) bool {
	if element := sem.ElementOf(t); element != 0 {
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
		lack("a value of type %s", t)
	}
}

func arrayOf(t pgtypes.OID) pgtypes.OID {
	array := pgtypes.ArrayOf(t)
	if array == 0 || sem.ElementOf(t) != 0 || t == tRecord {
		lack("an array of %s", t)
	}
	return array
}

func typesOf(exprs []*expr) []pgtypes.OID {
	return mapped(exprs, func(e *expr) pgtypes.OID { return e.typ })
}

func commonShape(construct string, shapes []shape) shape {
	common, misfit := sem.CommonType(mapped(shapes, func(s shape) pgtypes.OID { return s.typ }))
	if misfit != 0 {
		fail(sqlstate.DatatypeMismatch, "%s types %s and %s cannot be matched", construct, common, misfit)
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
