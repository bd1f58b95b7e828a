package sem

import (
	"cmp"
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// castFacts is written by TestFacts. It has the casts that need no CAST, each
// with "i" if it is implicit, and "a" if it is made only to store a value.
//
//go:embed facts/casts.tsv
var castFacts string

var casts = sync.OnceValue(func() map[[2]pgtypes.OID]string {
	contexts := map[[2]pgtypes.OID]string{}
	for line := range strings.Lines(castFacts) {
		columns := strings.Fields(line)
		contexts[[2]pgtypes.OID{typeNamed(columns[0]), typeNamed(columns[1])}] = columns[2]
	}
	return contexts
})

func castContext(from, to pgtypes.OID) string {
	if from == to {
		return "i"
	}
	if context := casts()[[2]pgtypes.OID{from, to}]; context != "" {
		return context
	}
	if element := ElementOf(from); element != 0 && pgtypes.ElemOf(to) != 0 {
		return castContext(element, pgtypes.ElemOf(to))
	}
	return ""
}

// Implicit reports whether PostgreSQL casts from one type to another without being asked.
func Implicit(from, to pgtypes.OID) bool { return castContext(from, to) == "i" }

// Assignable reports whether a value of one type can be stored in a column of another.
func Assignable(from, to pgtypes.OID) bool {
	return castContext(from, to) != "" || category(cmp.Or(pgtypes.ElemOf(to), to)) == stringCategory
}

// ElementOf returns the element type of an array or a vector, and otherwise 0.
func ElementOf(t pgtypes.OID) pgtypes.OID {
	switch t {
	case pgtypes.Int2Vector:
		return pgtypes.Int2
	case pgtypes.OIDVector:
		return pgtypes.ObjectID
	}
	return pgtypes.ElemOf(t)
}

// stringCategory is the typcategory of text.
const stringCategory = 'S'

func category(t pgtypes.OID) byte {
	facts, _ := pgtypes.Lookup(t)
	return facts.Category
}

// IsPreferred reports whether the other types of its category give way to a type.
func IsPreferred(t pgtypes.OID) bool {
	facts, _ := pgtypes.Lookup(t)
	return facts.Preferred
}

// CommonType returns the type that UNION, CASE and their like settle on.
// If there is none, misfit is a type that cannot be converted to common; otherwise it is 0.
func CommonType(types []pgtypes.OID) (common, misfit pgtypes.OID) {
	common = pgtypes.Unknown
	for _, t := range types {
		if common == pgtypes.Unknown || Implicit(common, t) && !Implicit(t, common) && !IsPreferred(common) {
			common = t
		}
	}
	if common == pgtypes.Unknown {
		return pgtypes.Text, 0
	}
	for _, t := range types {
		if t != common && t != pgtypes.Unknown && (category(t) != category(common) || !Implicit(t, common)) {
			return common, t
		}
	}
	return common, 0
}

// NumberType returns the type of a number as it is written in a query.
func NumberType(text string) pgtypes.OID {
	whole, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err != nil:
		return pgtypes.Numeric
	case whole == int64(int32(whole)):
		return pgtypes.Int4
	}
	return pgtypes.Int8
}

// SortsByCodePoint reports whether a collation orders text as both back ends do.
func SortsByCodePoint(collation string) bool {
	return slices.Contains([]string{"default", "C", "POSIX", "ucs_basic"}, collation)
}
