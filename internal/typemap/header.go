package typemap

import (
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Fields describes the result of a ClickHouse query. A UInt64 needs numeric,
// but a count is far too small to, and is bigint.
func Fields(header *chblock.Block, isCount func(column, width int) bool) []pgtypes.Field {
	fields := make([]pgtypes.Field, len(header.Columns))
	for i, column := range header.Columns {
		fields[i] = Field(column.Name, column.Type)
		if t := column.Type.Base(); t.Kind == chtype.UInt && t.Size == 8 && isCount(i, len(fields)) {
			fields[i] = pgtypes.NewField(column.Name, pgtypes.Int8)
		}
	}
	return fields
}

// Printable returns a query with the same result, but in which the server
// prints the columns that only it can. It is "" when there are none.
func Printable(header *chblock.Block, query string) string {
	var printed []string
	for _, column := range header.Columns {
		if !needsServer(column.Type) {
			continue
		}
		function, name := "toString", sqllex.QuoteName(column.Name)
		if IsState(column.Type) {
			function = "hex"
		}
		if item := function + "(" + name + ") AS " + name; !slices.Contains(printed, item) {
			printed = append(printed, item)
		}
	}
	if printed == nil {
		return ""
	}
	return "SELECT * REPLACE (" + strings.Join(printed, ", ") + ") FROM (" + query + "\n)"
}

// IsState reports whether values are aggregate states, whose text is in hex.
func IsState(t *chtype.Type) bool { return strings.HasPrefix(t.Name, "AggregateFunction(") }
