package runners

import (
	"context"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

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
