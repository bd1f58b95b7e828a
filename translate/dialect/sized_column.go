package dialect

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// sizedType is the type of a column that is being defined. Two have a size that only a column can have.
type sizedType struct {
	sqlType
	// rounded is the storage of a timestamp with fewer than six digits of a second.
	rounded string
}

func (c *compiler) sizedType(node *pg.TypeName) sizedType {
	if len(node.Typmods) != 1 || node.ArrayBounds != nil {
		return sizedType{sqlType: c.typeName(node)}
	}
	size := int(node.Typmods[0].GetAConst().GetIval().GetIval())
	switch name := pgtree.LastName(node.Names); {
	case name == "bpchar" && size > 0:
		typ, _ := namedType("varchar", []int{size})
		typ.padded = true
		return sizedType{sqlType: typ}
	case name == "timestamp" && 0 <= size && size < 6:
		return sizedType{sqlType: timestampType, rounded: roundedStorage(size, typemap.WallClockZone)}
	case name == "timestamptz" && 0 <= size && size < 6:
		return sizedType{sqlType: timestampTZType, rounded: roundedStorage(size, typemap.RoundedZone)}
	}
	return sizedType{sqlType: c.typeName(node)}
}

func roundedStorage(digits int, zone string) string {
	return "DateTime64(" + itoa(digits) + ", '" + zone + "')"
}

func (t sizedType) columnStorage(nullable bool) string {
	switch {
	case t.rounded == "":
		return t.sqlType.columnStorage(nullable)
	case nullable:
		return "Nullable(" + t.rounded + ")"
	}
	return t.rounded
}

// paddingCheck is a term for the constraint on a column's length. char(n) ignores the spaces at
// the end of a value, and a String would not, so it takes no such value.
func (t sizedType) paddingCheck(column string) string {
	return when(t.padded, " + "+failIf("endsWith("+column+", ' ')", sqlstate.FeatureNotSupported,
		"a value that ends in a space is not supported in a column that was declared as char(n)"))
}

// roundedFor rounds a time for a column that was declared with a precision. ClickHouse would cut it.
func roundedFor(target targetColumn, e expr) expr {
	if base := target.native.Base(); typemap.Rounds(base) && e.typ.is(pgtypes.Timestamp, pgtypes.TimestampTZ) {
		e = roundedMoment(e, base.Scale)
		e.stored = ""
	}
	return e
}
