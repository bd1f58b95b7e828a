package runners

import (
	"context"
	"fmt"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// stagedBytes is how much of a statement's rows goes to ClickHouse at a time.
const stagedBytes = 4 << 20

// readColumn is a column's values from some row on.
type readColumn struct {
	values *chblock.Column
	first  int
}

// readable hands a block's rows to visit, in types that the given job columns read.
// Only the columns that need a cast go back to ClickHouse.
func (f *Front) readable(
	ctx context.Context, block *chblock.Block, columns []jobColumn, visit func(read []readColumn, rows int) error,
) error {
	read := make([]readColumn, len(columns))
	var uncast chblock.Block
	var casts []string
	var castAt []int
	for i, column := range columns {
		read[i].values = block.Columns[i]
		from := block.Columns[i].Type
		if column.reads(from) {
			continue
		}
		if from.Contains(chtype.Variant, chtype.Dynamic, chtype.JSON) {
			return cherr.Errorf(cherr.TypeMismatch, "Cast the value of type %s to %s for the column %s",
				from, column.clickHouseType(), column.name())
		}
		casts = append(casts, fmt.Sprintf("CAST(_%d, '%s')", len(casts), castType(column, from)))
		uncast.Columns, castAt = append(uncast.Columns, block.Columns[i]), append(castAt, i)
	}
	if casts == nil {
		return visit(read, block.Rows())
	}
	return f.Home.MapRows(ctx, &uncast, casts, func(cast *chblock.Block) error {
		for j, i := range castAt {
			read[i] = readColumn{values: cast.Columns[j]}
		}
		err := visit(read, cast.Rows())
		for i := range read {
			read[i].first += cast.Rows()
		}
		return err
	})
}

func castType(column jobColumn, from *chtype.Type) string {
	to := column.clickHouseType()
	if column == shardColumn {
		to = "String" // a cast to a number would make a shard of one that is out of range
	}
	if from.HoldsNull() && column != settingsColumn && column != dependsOnColumn {
		return "Nullable(" + to + ")"
	}
	return to
}

// stagingBlock has a definition's columns, then the set of those that were given.
func stagingBlock(definition *runnerdef.Definition) (*chblock.Block, error) {
	var columns []chblock.Def
	for _, column := range definition.Columns {
		columns = append(columns, chblock.Def{Type: jobColumnNamed(column.Name).clickHouseType()})
	}
	return chblock.New(append(columns, chblock.Def{Type: "UInt16"})...)
}

// stagingExpressions give each column, then whether each CHECK is met.
func stagingExpressions(definition *runnerdef.Definition) (expressions []string, checks []runnerdef.Constraint) {
	for i, column := range definition.Columns {
		job := jobColumnNamed(column.Name)
		value := fmt.Sprintf("CAST(_%d, %s)", i, sqllex.QuoteString(column.Type))
		if column.Default != "" {
			value = fmt.Sprintf("if(bitTest(_%d, %d), %s, CAST((%s\n), %s))",
				len(definition.Columns), job, value, column.Default, sqllex.QuoteString(column.Type))
		}
		expressions = append(expressions, value+" AS "+sqllex.QuoteName(column.Name))
	}
	for _, constraint := range definition.Constraints {
		if !constraint.Assume {
			expressions = append(expressions, "ifNull(("+constraint.Expression+"\n) != 0, 0)")
			checks = append(checks, constraint)
		}
	}
	return expressions, checks
}

// checkExpressions has ClickHouse check a definition's defaults and constraints.
func (f *Front) checkExpressions(ctx context.Context, definition *runnerdef.Definition) error {
	expressions, checks := stagingExpressions(definition)
	hasDefaults := false
	for _, column := range definition.Columns {
		hasDefaults = hasDefaults || column.Default != ""
	}
	if !hasDefaults && len(checks) == 0 {
		return nil
	}
	empty, err := stagingBlock(definition)
	if err != nil {
		return err
	}
	return f.Home.MapRows(ctx, empty, expressions, func(*chblock.Block) error { return nil })
}

func (k *sink) stage(ctx context.Context) (err error) {
	definition := k.target.Definition
	if k.staged == nil {
		if k.staged, err = stagingBlock(definition); err != nil {
			return err
		}
	}
	for i, column := range definition.Columns {
		k.row.appendTo(k.staged.Columns[i], jobColumnNamed(column.Name))
	}
	k.staged.Columns[len(definition.Columns)].AppendUint(uint64(k.row.given))
	if err := k.memory.Reach(ctx, 2*int64(k.staged.Size())); err != nil {
		return err
	}
	if k.staged.Size() < stagedBytes {
		return nil
	}
	return k.evaluateStaged(ctx)
}

// evaluateStaged completes and checks the staged rows, and adds them.
func (k *sink) evaluateStaged(ctx context.Context) error {
	if k.staged == nil || k.staged.Rows() == 0 {
		return nil
	}
	defer k.staged.Reset()
	definition := k.target.Definition
	expressions, checks := stagingExpressions(definition)
	return k.target.front.Home.MapRows(ctx, k.staged, expressions, func(block *chblock.Block) error {
		var row jobRow
		for i := range block.Rows() {
			for j, check := range checks {
				if block.Columns[len(definition.Columns)+j].Uint(i) == 0 {
					return cherr.Errorf(cherr.ViolatedConstraint,
						"Constraint %s for table %s is violated at row %d. Expression: (%s)",
						sqllex.QuoteName(check.Name), definition.Name.SQL(), k.insert.Batch.Len()+1, check.Expression)
				}
			}
			row.reset()
			for j, column := range definition.Columns {
				if err := row.setFrom(jobColumnNamed(column.Name), block.Columns[j], i); err != nil {
					return err
				}
			}
			if err := k.add(ctx, &row); err != nil {
				return err
			}
		}
		return nil
	})
}
