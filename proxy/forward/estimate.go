package forward

import (
	"context"
	"fmt"
	"slices"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
)

// rowCost is what PostgreSQL's planner charges for a row.
const rowCost = 0.01

// withEstimate puts a line with a cost, in PostgreSQL's form, above a plan.
func (e execution) withEstimate(ctx context.Context, plan result.Rows) (result.Rows, error) {
	lines := [][]pgtypes.Value{nil}
	err := result.Each(ctx, plan, func(line []pgtypes.Value) error {
		lines = append(lines, result.Texts("  "+line[0].Text))
		return nil
	})
	if err != nil {
		return nil, err
	}
	stream, err := e.start(ctx, e.translation.Estimate.Query)
	if err != nil {
		return nil, err
	}
	var rows uint64
	err = stream.Each(ctx, chblock.EachRow(func(columns []*chblock.Column, row int) {
		if i := slices.IndexFunc(columns, func(column *chblock.Column) bool { return column.Name == "rows" }); i >= 0 {
			rows += columns[i].Uint(row)
		}
	}))
	rows = max(rows, 1)
	lines[0] = result.Texts(fmt.Sprintf("ClickHouse  (cost=0.00..%.2f rows=%d width=%d)",
		rowCost*float64(rows), rows, e.translation.Estimate.Width))
	return result.NewStatic(plan.Fields(), lines), err
}
