package runners

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate"
)

// One query evaluates the expressions of this many rows, or this much text,
// which is well within ClickHouse's default limits on a query.
const (
	pendingRowLimit  = 200
	pendingTextLimit = 32 << 10
	// With one more row, they must still fit a select list.
	pendingExpressionLimit = 1600
)

// pendingRows are rows of VALUES from one with an expression onwards. The
// others wait with it to keep their order.
type pendingRows struct {
	rows        [][]translate.Cell
	expressions []string
	columns     []jobColumn // of the expressions
	size        int
}

func isExpression(cell translate.Cell) bool { return cell.Kind == translate.ExpressionCell }

// add reports whether it is time to evaluate.
func (p *pendingRows) add(row []translate.Cell, columns []jobColumn) (full bool) {
	p.rows = append(p.rows, slices.Clone(row))
	for i, cell := range row {
		if isExpression(cell) {
			p.expressions = append(p.expressions, fmt.Sprintf("%s AS _%d", cell.Text, len(p.expressions)))
			p.columns, p.size = append(p.columns, columns[i]), p.size+len(cell.Text)
		}
	}
	return len(p.rows) >= pendingRowLimit || len(p.expressions) >= pendingExpressionLimit || p.size >= pendingTextLimit
}

// settle makes literals of the expressions, if their columns read the text of each of their values.
func (p *pendingRows) settle(values []pgtypes.Value) (done bool) {
	isRead := func(value pgtypes.Value, column jobColumn) bool {
		switch {
		case value.Null, value.Type == pgtypes.Bool, value.Type == pgtypes.Bytea:
			return false
		case column.isTime():
			return pgtypes.IsTextual(value.Type) || value.Type == pgtypes.TimestampTZ || value.Type == pgtypes.Timestamp
		case column == shardColumn:
			return value.Type == pgtypes.Int4 || value.Type == pgtypes.Int8
		}
		return pgtypes.IsTextual(value.Type) || column.oid() == pgtypes.Text
	}
	if !slices.EqualFunc(values, p.columns, isRead) {
		return false
	}
	for _, row := range p.rows {
		for i, cell := range row {
			if isExpression(cell) {
				row[i], values = translate.Cell{Kind: translate.LiteralCell, Text: values[0].Text}, values[1:]
			}
		}
	}
	return true
}

// eachValues calls plain for the rows that need no evaluation and have none
// ahead of them that does, and evaluate for runs of the others.
func (i *insert) eachValues(
	ctx context.Context, plain func([]translate.Cell) error, evaluate func(*pendingRows, *translate.Generic) error,
) error {
	var pending *pendingRows
	flush := func() error {
		rows := pending
		pending = nil
		return evaluate(rows,
			translate.NewGeneric(i.parsed.Values.With()+"SELECT "+strings.Join(rows.expressions, ", "), i.rules))
	}
	defer clear(i.cells[:])
	width := -1
	err := i.parsed.Values.Each(i.cells[:0], func(row []translate.Cell) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := i.checkWidth(len(row)); err != nil {
			return err
		}
		if width >= 0 && len(row) != width {
			return cherr.Errorf(cherr.NumberOfColumnsDoesntMatch, "VALUES lists must all be the same length")
		}
		width = len(row)
		if pending == nil {
			if !slices.ContainsFunc(row, isExpression) {
				return plain(row)
			}
			pending = &pendingRows{}
		}
		if pending.add(row, i.target.columns) {
			return flush()
		}
		return nil
	})
	if err == nil && pending != nil {
		return flush()
	}
	return err
}

func (i *insert) addValues(ctx context.Context, params []pgtypes.Value) error {
	return i.eachValues(ctx,
		func(row []translate.Cell) error { return i.addCells(ctx, row, params, nil) },
		func(pending *pendingRows, query *translate.Generic) error {
			return i.addPending(ctx, pending, query, params)
		})
}

func (i *insert) addRows(
	ctx context.Context, rows [][]translate.Cell, params []pgtypes.Value, evaluated []readColumn,
) error {
	for _, row := range rows {
		if err := i.addCells(ctx, row, params, &evaluated); err != nil {
			return err
		}
	}
	return nil
}

// addCells takes the values of a row's expressions from the front of evaluated.
func (i *insert) addCells(
	ctx context.Context, row []translate.Cell, params []pgtypes.Value, evaluated *[]readColumn,
) (err error) {
	sink := &i.sink
	for j, column := range i.target.columns[:len(row)] {
		switch row[j].Kind {
		case translate.LiteralCell:
			err = sink.row.setText(column, row[j].Text)
		case translate.ExpressionCell:
			err = sink.row.setFrom(column, (*evaluated)[0].values, 0)
			*evaluated = (*evaluated)[1:]
		default:
			err = sink.row.setCell(column, row[j], params)
		}
		if err != nil {
			return err
		}
	}
	return sink.endRow(ctx)
}

func (i *insert) addPending(
	ctx context.Context, pending *pendingRows, query *translate.Generic, params []pgtypes.Value,
) error {
	work := quota.Of(ctx)
	defer work.Keep(work.Held())
	f := i.target.front
	statement := f.Home.Plain(query).ForRunner()
	constants, err := statement.Constants(ctx, params)
	if err != nil {
		return err
	}
	if pending.settle(constants) {
		return i.addRows(ctx, pending.rows, params, nil)
	}
	settings := i.settings()
	if len(query.Text) > 2*pendingTextLimit { // ClickHouse itself puts no limit on VALUES
		settings = append(settings, chconn.Setting{Name: "max_query_size", Value: "0", Optional: true})
	}
	stream, err := statement.Open(ctx, params, settings)
	if err != nil {
		return err
	}
	notOneValue := cherr.Errorf(cherr.IncorrectQuery, "An expression in VALUES must give exactly one value")
	added := false
	err = stream.Each(ctx, func(block *chblock.Block) error {
		if added || block.Rows() != 1 || len(block.Columns) != len(pending.columns) {
			return notOneValue
		}
		added = true
		return f.readable(ctx, block, pending.columns, func(evaluated []readColumn, _ int) error {
			return i.addRows(ctx, pending.rows, params, evaluated)
		})
	})
	if err == nil && !added {
		return notOneValue
	}
	return err
}

// describeValues gives a parameter that is a whole value its column's type.
// Within an expression, it gets the type that it would have in a query.
func (i *insert) describeValues(ctx context.Context, declared []pgtypes.OID) ([]pgtypes.OID, error) {
	types := parameterTypes(declared)
	plain := func(row []translate.Cell) error {
		for j, cell := range row {
			types.infer(cell, i.target.columns[j].oid())
		}
		return nil
	}
	err := i.eachValues(ctx, plain, func(pending *pendingRows, query *translate.Generic) error {
		for _, row := range pending.rows {
			_ = plain(row)
		}
		used := parametersIn(query)
		if len(used) == 0 {
			return nil
		}
		for _, cell := range used {
			types.infer(cell, pgtypes.Unspecified)
		}
		asked := types.settled()
		for _, cell := range used {
			asked[cell.Parameter-1] = types[cell.Parameter-1]
		}
		translation, err := i.target.front.Home.Plain(query).ForRunner().Translate(ctx, asked)
		for j := 0; err == nil && j < len(used); j++ {
			types.infer(used[j], translation.Params[used[j].Parameter-1])
		}
		return err
	})
	return types.settled(), err
}

func parametersIn(query *translate.Generic) (cells []translate.Cell) {
	scanner := sqllex.NewScanner(query.Text, query.Rules)
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		if token.Kind != sqllex.Param {
			continue
		}
		if cell := translate.ParseCell(token.Text, query.Rules); cell.Kind == translate.ParameterCell {
			cells = append(cells, cell)
		}
	}
	return cells
}

// inferredTypes are the types of a statement's parameters, as far as known.
type inferredTypes []pgtypes.OID

func parameterTypes(declared []pgtypes.OID) inferredTypes { return slices.Clone(declared) }

// infer gives a type to a cell's parameters that have none yet.
func (t *inferredTypes) infer(cell translate.Cell, oid pgtypes.OID) {
	for _, item := range cell.Items {
		t.infer(item, pgtypes.Text)
	}
	if cell.Kind != translate.ParameterCell {
		return
	}
	for len(*t) < cell.Parameter {
		*t = append(*t, pgtypes.Unspecified)
	}
	if known := &(*t)[cell.Parameter-1]; *known == pgtypes.Unspecified || *known == pgtypes.Unknown {
		*known = oid
	}
}

// settled makes text of the parameters that nothing gave a type.
func (t inferredTypes) settled() []pgtypes.OID {
	settled := slices.Clone(t)
	for i, oid := range settled {
		if oid == pgtypes.Unspecified {
			settled[i] = pgtypes.Text
		}
	}
	return settled
}
