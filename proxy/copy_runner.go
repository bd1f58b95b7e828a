package proxy

import (
	"context"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/translate"
)

// runnerCopySink is a runnerSink that also takes rows in binary.
type runnerCopySink struct {
	*runnerSink
	fields []pgtypes.Field
	values []pgtypes.Value
}

func (t *runnerTarget) openCopySink(
	ctx context.Context, statement *translate.CopyFrom,
) (copySink, []pgtypes.Field, error) {
	sink, err := t.open(ctx)
	sink.row.decoder = typemap.NewDecoder(t.session.values.Zone)
	sink.row.decoder.Order = statement.Options.DateOrder
	fields := t.fields()
	return &runnerCopySink{runnerSink: sink, fields: fields, values: make([]pgtypes.Value, len(fields))}, fields, err
}

func (k *runnerCopySink) addBinary(ctx context.Context, row [][]byte) (err error) {
	for i, data := range row {
		k.values[i] = (pgtypes.Value{Null: data == nil})
		if data == nil {
			continue
		}
		if k.values[i].Text, err = pgtypes.BinaryToText(k.fields[i].Type, data); err != nil {
			return columnError{i, err}
		}
	}
	return k.addText(ctx, k.values)
}
