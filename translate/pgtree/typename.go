package pgtree

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// Type returns the built-in type that a cast or a column names, with its modifier.
func Type(name *pg.TypeName) (pgtypes.OID, int32, error) {
	parts := Names(name.Names)
	found, ok := pgtypes.ByName(parts[len(parts)-1])
	oid := found.OID
	if len(name.ArrayBounds) > 0 {
		oid = pgtypes.ArrayOf(oid)
	}
	if !ok || oid == pgtypes.Unspecified || len(parts) > 1 && parts[len(parts)-2] != "pg_catalog" {
		return 0, 0, sqlstate.Errorf(sqlstate.UndefinedObject, "type %q does not exist", strings.Join(parts, "."))
	}
	if len(name.Typmods) == 0 {
		return oid, pgtypes.NoModifier, nil
	}
	first, second := name.Typmods[0].GetAConst().GetIval(), int32(0)
	if len(name.Typmods) > 1 {
		second = name.Typmods[1].GetAConst().GetIval().GetIval()
	}
	if first != nil {
		size := first.Ival
		switch found.OID {
		case pgtypes.Varchar, pgtypes.BPChar:
			if size > 0 && size <= 10<<20 {
				return oid, pgtypes.LengthModifier(int(size)), nil
			}
		case pgtypes.Numeric:
			if size > 0 && max(size, second, -second) <= 1000 {
				return oid, pgtypes.NumericModifier(int(size), int(second)), nil
			}
		case pgtypes.Time, pgtypes.TimeTZ, pgtypes.Timestamp, pgtypes.TimestampTZ:
			if size >= 0 {
				return oid, min(size, 6), nil
			}
		case pgtypes.Interval:
			// The fields come first, as a mask, and then any precision.
			if len(name.Typmods) == 1 {
				second = 0xffff
			}
			return oid, size<<16 | second, nil
		}
	}
	return 0, 0, sqlstate.Errorf(sqlstate.InvalidParameterValue, "invalid modifier for type %s", found.SQLName)
}
