package dialect

import (
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/clickrunner/clickrunner/internal/chtype"
	"github.com/clickrunner/clickrunner/internal/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

const intervalSpanTemplate = "toInt64($1)"

func fill(template, argument string) string { return strings.ReplaceAll(template, "$1", argument) }

func (p placeholder) argument(value pgtypes.Value, _ *time.Location) (string, error) {
	if value.Null {
		return `\N`, nil
	}
	quoted := sqllex.QuoteString(value.Text)
	return quoted[1 : len(quoted)-1], nil
}

func nativeLiteral(text string, typ sqlType, _ *time.Location) (string, error) {
	return "CAST(" + sqllex.QuoteString(text) + " AS " + typ.columnStorage(false) + ")", nil
}

func typeOfOID(oid pgtypes.OID) sqlType {
	for _, typ := range typesByName {
		if typ.oid == oid {
			return typ
		}
	}
	return textType
}

func (t sqlType) wireOID() pgtypes.OID {
	if types := pgtype.NewMap(); t.array {
		element, _ := types.TypeForOID(uint32(t.oid))
		array, _ := types.TypeForName("_" + element.Name)
		return pgtypes.OID(array.OID)
	}
	return t.oid
}

func columnType(name string) sqlType {
	if typ, err := chtype.Parse(name); err == nil {
		switch typ.Base().Kind {
		case chtype.Int, chtype.UInt:
			return int8Type
		case chtype.Float:
			return float8Type
		}
	}
	return textType
}
