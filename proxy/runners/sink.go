package runners

import (
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

// target is a runner, with what it takes to complete the rows of a statement.
type target struct {
	control.Target
	front   *Front
	columns []jobColumn
	// constants are the defaults that need no evaluation, and computed has the
	// columns whose defaults do.
	constants []constantDefault
	computed  columnSet
	// checked says that there is a CHECK constraint.
	checked bool
}

type constantDefault struct {
	column jobColumn
	value  translate.Cell
}

// target takes nil columns for a statement that gives values for all.
func (f *Front) target(ctx context.Context, name runnerdef.Name, columns []string) (*target, error) {
	allowed, err := f.Control.Target(ctx, name, columns)
	if err != nil {
		return nil, err
	}
	t := &target{Target: allowed, front: f}
	for _, column := range t.Columns {
		t.columns = append(t.columns, jobColumnNamed(column))
	}
	for _, column := range t.Definition.Columns {
		if column.Default == "" {
			continue
		}
		value := translate.ParseCell(column.Default, sqllex.ClickHouse)
		if isExpression(value) || jobColumnNamed(column.Name).isTime() {
			t.computed.add(jobColumnNamed(column.Name))
		} else {
			t.constants = append(t.constants, constantDefault{jobColumnNamed(column.Name), value})
		}
	}
	t.checked = slices.ContainsFunc(t.Definition.Constraints, func(c runnerdef.Constraint) bool { return !c.Assume })
	return t, nil
}

// sink takes one statement's rows. Once open, it must be finished or discarded.
type sink struct {
	target *target
	insert control.Insert
	row    jobRow
	// staged has rows that ClickHouse must complete or check first.
	staged *chblock.Block
	memory quota.Claim // of staged
	// finished is the batch once Finish has returned.
	finished *engine.Batch
	// returned is nil without RETURNING.
	returned *returnedRows
}

// open starts a statement, keeping the memory of the sink's last one.
func (k *sink) open(ctx context.Context, t *target) (err error) {
	*k = sink{target: t, row: k.row, memory: quota.Of(ctx).Another()}
	k.row.zone = t.front.Session.Values().Zone
	k.row.reset()
	k.insert, err = t.front.Control.NewInsert(ctx, &t.Target)
	return err
}

// AddText takes a row in PostgreSQL's text forms, and keeps none of it.
func (k *sink) AddText(ctx context.Context, values []pgtypes.Value) error {
	for i, column := range k.target.columns[:len(values)] {
		if err := k.row.setValue(column, values[i]); err != nil {
			return operation.ColumnError{Column: i, Err: err}
		}
	}
	return k.endRow(ctx)
}

// endRow adds the row whose values have been set, and starts the next.
func (k *sink) endRow(ctx context.Context) error {
	err := k.complete(ctx)
	k.row.reset()
	return err
}

// complete adds the row with its defaults, or stages it if ClickHouse must see it first.
func (k *sink) complete(ctx context.Context) error {
	t, row := k.target, &k.row
	for _, constant := range t.constants {
		if !row.given.has(constant.column) {
			if err := row.setCell(constant.column, constant.value, nil); err != nil {
				return err
			}
		}
	}
	if !(row.given | t.computed).has(queryColumn) {
		return sqlstate.Errorf(sqlstate.NotNullViolation,
			`null value in column "query" of relation %q violates not-null constraint`, t.Definition.Name.Table)
	}
	if t.checked || t.computed&^row.given != 0 || k.staged != nil && k.staged.Rows() > 0 {
		return k.stage(ctx)
	}
	return k.add(ctx, row)
}

// add takes a row that is complete.
func (k *sink) add(ctx context.Context, row *jobRow) error {
	if k.returned != nil {
		if err := k.returned.keep(ctx, row); err != nil {
			return err
		}
	}
	return k.insert.Batch.Add(&row.Row)
}

// Finish queues the rows, or holds them, and counts those that were accepted.
func (k *sink) Finish(ctx context.Context) (count int64, err error) {
	f, batch := k.target.front, k.insert.Batch
	if err := k.evaluateStaged(ctx); err != nil {
		return 0, err
	}
	deferred := f.Session.DefersWrites()
	if deferred {
		if _, err := batch.Seal(); err != nil {
			return 0, err
		}
	}
	if err := f.hold(ctx, k.insert); err != nil {
		return 0, err
	}
	k.insert.Batch, k.finished = nil, batch
	if deferred {
		return int64(batch.Len()), nil
	}
	err = f.Submit(ctx)
	return int64(batch.Accepted()), err
}

// Discard drops the rows, unless they have been finished.
func (k *sink) Discard() {
	if k.insert.Batch != nil {
		k.insert.Batch.Discard()
	}
	if k.returned != nil {
		k.returned.Close()
	}
	k.memory.Release()
	k.insert.Batch, k.staged, k.finished, k.returned = nil, nil, nil, nil
}

// CopyFrom binds a COPY into a runner, or else into a ClickHouse table.
func (f *Front) CopyFrom(ctx context.Context, statement *translate.CopyFrom) (operation.Route, error) {
	name, isRunner, err := f.find(ctx, statement.Table)
	if !isRunner {
		return f.Home.CopyFrom(statement), err
	}
	t, err := f.target(ctx, name, statement.Columns)
	run := func(ctx context.Context, _ []pgtypes.Value) (wire.Result, error) {
		k := &copySink{values: make([]pgtypes.Value, len(t.columns))}
		if err := k.open(ctx, t); err != nil {
			return wire.Result{}, err
		}
		k.row.decoder = typemap.NewDecoder(k.row.zone)
		k.row.decoder.Order = statement.Options.DateOrder
		var fields []pgtypes.Field
		for _, column := range t.columns {
			fields = append(fields, pgtypes.NewField(column.name(), column.oid()))
		}
		return operation.CopyIn{CopyFrom: statement, Fields: fields, Sink: k}.Run(ctx, f.Client)
	}
	return owned(operation.Queues, operation.Action{Run: run}), err
}

// copySink is a sink that also takes rows in binary.
type copySink struct {
	sink
	values []pgtypes.Value
}

func (k *copySink) AddBinary(ctx context.Context, row [][]byte) (err error) {
	for i, data := range row {
		k.values[i] = pgtypes.Value{Null: data == nil}
		if data == nil {
			continue
		}
		if k.values[i].Text, err = pgtypes.BinaryToText(k.target.columns[i].oid(), data); err != nil {
			return operation.ColumnError{Column: i, Err: err}
		}
	}
	return k.AddText(ctx, k.values)
}
