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
// but one that the query gets by counting is far too small to, and is bigint.
func Fields(header *chblock.Block, query string) []pgtypes.Field {
	fields := make([]pgtypes.Field, len(header.Columns))
	var aliases []string
	for i, column := range header.Columns {
		fields[i] = Field(column.Name, column.Type)
		if t := column.Type.Base(); t.Kind != chtype.UInt || t.Size != 8 {
			continue
		}
		if aliases == nil {
			aliases = countAliases(query)
		}
		scanner := sqllex.NewScanner(column.Name, sqllex.ClickHouse)
		if slices.Contains(aliases, column.Name) || counts(scanner.Next()) && afterCall(&scanner).Kind == sqllex.EOF {
			fields[i] = pgtypes.NewField(column.Name, pgtypes.Int8)
		}
	}
	return fields
}

// counts reports whether a token names a function that counts rows or items.
func counts(name sqllex.Token) bool {
	if name.Kind != sqllex.Word {
		return false
	}
	return name.IsAny("count", "countIf", "countMerge", "countDistinct", "countDistinctIf", "countOrNull", "countEqual",
		"length", "lengthUTF8", "row_number", "rank", "dense_rank", "denseRank", "ntile") ||
		strings.HasPrefix(name.Text, "uniq")
}

// afterCall passes over the arguments and window of a function, and returns
// the token after them, or an Invalid one if there are no arguments.
func afterCall(scanner *sqllex.Scanner) sqllex.Token {
	token := scanner.Next()
	if !token.Is("(") {
		return sqllex.Token{Kind: sqllex.Invalid}
	}
	for depth := 0; token.Kind != sqllex.EOF &&
		(depth > 0 || token.IsAny("(", "OVER", "FILTER")); token = scanner.Next() {
		depth += token.Nesting()
		if token.Is("OVER") && scanner.Peek().IsName() {
			scanner.Next()
		}
	}
	return token
}

// countAliases finds the names that a query gives to counts. It is never nil.
func countAliases(query string) []string {
	aliases := []string{}
	scanner := sqllex.NewScanner(query, sqllex.ClickHouse)
	for previous, token := (sqllex.Token{}),
		scanner.Next(); token.Kind != sqllex.EOF; previous, token = token, scanner.Next() {
		if !previous.IsAny("SELECT", "WITH", "DISTINCT", ",") || !counts(token) || !scanner.Peek().Is("(") {
			continue
		}
		if token = afterCall(&scanner); token.Is("AS") {
			token = scanner.Next()
		}
		if token.IsName() {
			aliases = append(aliases, token.Value())
		}
	}
	return aliases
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
		if isState(column.Type) {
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

// isState reports whether values are aggregate states, whose text is in hex.
func isState(t *chtype.Type) bool { return strings.HasPrefix(t.Name, "AggregateFunction(") }
