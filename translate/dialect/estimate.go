package dialect

import (
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Estimate is what the first line of PostgreSQL's EXPLAIN is made from. Tools read their costs there.
type Estimate struct {
	// Query has a column rows, whose sum is the number of rows that ClickHouse expects to read.
	Query string
	// Width is a guess at the bytes in a row of the result.
	Width int
}

// variableWidth is PostgreSQL's guess at a value of no fixed size.
const variableWidth = 32

// estimateOf returns nil if the options of EXPLAIN turn costs off.
func estimateOf(query string, fields []pgtypes.Field, options sqllex.List) *Estimate {
	for i, option := range options {
		if value := options.At(i + 1); option.Is("COSTS") && value.Kind != sqllex.EOF {
			if wanted, err := pgtypes.ParseBool(value.Value()); err == nil && !wanted {
				return nil
			}
		}
	}
	estimate := &Estimate{Query: "EXPLAIN ESTIMATE " + query}
	for _, field := range fields {
		if typ, _ := pgtypes.Lookup(field.Type); typ.Size > 0 {
			estimate.Width += int(typ.Size)
		} else {
			estimate.Width += variableWidth
		}
	}
	return estimate
}
