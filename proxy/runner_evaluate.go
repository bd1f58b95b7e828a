package proxy

import (
	"context"
	"fmt"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// stagedBytes is how much of a statement's rows goes to ClickHouse at a time.
const stagedBytes = 4 << 20

// mapRows has ClickHouse compute expressions for each row of a block, whose
// columns they know as _0, _1 and so on. The session's settings stay out of
// it, since some of them filter results.
func (s *session) mapRows(
	ctx context.Context, input *chblock.Block, expressions []string, visit func(*chblock.Block) error,
) error {
	// The rows are numbered, since ClickHouse promises no order.
	numbers := chblock.NewColumn("_row", chtype.MustParse("UInt32"))
	for row := range input.Rows() {
		numbers.AppendUint(uint64(row))
	}
	sent := &chblock.Block{Columns: []*chblock.Column{numbers}}
	for i, column := range input.Columns {
		renamed := *column
		renamed.Name = fmt.Sprint("_", i)
		sent.Columns = append(sent.Columns, &renamed)
	}
	query := chconn.Query{
		Database: s.values.Database,
		Text:     "SELECT " + strings.Join(expressions, ", ") + " FROM _rows ORDER BY _row",
		Settings: []chconn.Setting{zoneSetting(s.values)},
		External: []chconn.Table{
			{Name: "_rows", Blocks: func(send func(*chblock.Block) error) error { return send(sent) }},
		},
	}
	missing := input.Rows()
	err := s.account.Pool().Each(ctx, query, func(block *chblock.Block) error {
		missing -= block.Rows()
		return visit(block)
	})
	if err == nil && missing != 0 {
		return cherr.Errorf(cherr.IncorrectQuery,
			"An expression, or a limit of the user's, changed the number of rows for a QueryRunner table")
	}
	return err
}

// readable returns a block's columns in types that the given job columns read.
func (s *session) readable(
	ctx context.Context, block *chblock.Block, columns []jobColumn, visit func(*chblock.Block) error,
) error {
	expressions, casts := make([]string, len(columns)), false
	for i, column := range columns {
		expressions[i] = fmt.Sprint("_", i)
		if from := block.Columns[i].Type; !column.reads(from) {
			to := column.clickHouseType()
			if from.HoldsNull() && column != settingsColumn && column != dependsOnColumn {
				to = "Nullable(" + to + ")"
			}
			expressions[i], casts = fmt.Sprintf("CAST(_%d, '%s')", i, to), true
		}
	}
	if !casts {
		return visit(block)
	}
	for i, column := range block.Columns {
		if column.Type.Contains(chtype.Variant, chtype.Dynamic, chtype.JSON) {
			return cherr.Errorf(cherr.TypeMismatch, "Cast the value of type %s to %s for the column %s",
				column.Type, columns[i].clickHouseType(), columns[i].name())
		}
	}
	return s.mapRows(ctx, block, expressions, visit)
}

// stagingBlock has a definition's columns, then the set of those that were given.
func stagingBlock(definition *runnerdef.Definition) (*chblock.Block, error) {
	var columns []chblock.Def
	for _, column := range definition.Columns {
		columns = append(columns, chblock.Def{Type: jobColumnNamed(column.Name).clickHouseType()})
	}
	return chblock.New(append(columns, chblock.Def{Type: "UInt8"})...)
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
			expressions, checks = append(expressions,
				"ifNull(("+constraint.Expression+"\n) != 0, 0)"), append(checks, constraint)
		}
	}
	return expressions, checks
}

// checkExpressions has ClickHouse check a definition's defaults and constraints.
func (s *session) checkExpressions(ctx context.Context, definition *runnerdef.Definition) error {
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
	return s.mapRows(ctx, empty, expressions, func(*chblock.Block) error { return nil })
}

func (k *runnerSink) stage(ctx context.Context) (err error) {
	definition := k.target.definition
	if k.staged == nil {
		if k.staged, err = stagingBlock(definition); err != nil {
			return err
		}
	}
	for i, column := range definition.Columns {
		k.row.appendTo(k.staged.Columns[i], jobColumnNamed(column.Name))
	}
	k.staged.Columns[len(definition.Columns)].AppendUint(uint64(k.row.given))
	if k.staged.Size() < stagedBytes {
		return nil
	}
	return k.evaluateStaged(ctx)
}

// evaluateStaged completes and checks the staged rows, and adds them.
func (k *runnerSink) evaluateStaged(ctx context.Context) error {
	if k.staged == nil || k.staged.Rows() == 0 {
		return nil
	}
	defer k.staged.Reset()
	definition := k.target.definition
	expressions, checks := stagingExpressions(definition)
	return k.target.session.mapRows(ctx, k.staged, expressions, func(block *chblock.Block) error {
		var row jobRow
		for i := range block.Rows() {
			for j, check := range checks {
				if block.Columns[len(definition.Columns)+j].Uint(i) == 0 {
					return cherr.Errorf(cherr.ViolatedConstraint,
						"Constraint %s for table %s is violated at row %d. Expression: (%s)",
						sqllex.QuoteName(check.Name), definition.Name.SQL(), k.batch.Len()+1, check.Expression)
				}
			}
			row.reset()
			for j, column := range definition.Columns {
				if err := row.setFrom(jobColumnNamed(column.Name), block.Columns[j], i); err != nil {
					return err
				}
			}
			if err := k.batch.Add(&row.Row); err != nil {
				return err
			}
		}
		return nil
	})
}
