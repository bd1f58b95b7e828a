package runners

import (
	"cmp"
	"context"
	"io"
	"strconv"
	"time"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/translate"
)

const (
	jobIDName = "job_id"
	// maxReturnedBytes bounds the values that wait for an INSERT's end. A job's id takes no room.
	maxReturnedBytes = 64 << 20
)

// returning is the RETURNING of an INSERT into a runner.
type returning struct {
	fields []pgtypes.Field
	// sources has the name of the column behind each field.
	sources []string
}

func newReturning(definition *runnerdef.Definition, items []translate.Returned) (r returning, _ error) {
	for _, item := range items {
		before := len(r.fields)
		if item.Column == jobIDName {
			r.add(jobIDName, pgtypes.NewField(item.Name, pgtypes.Int8))
		}
		for _, column := range definition.Columns {
			if item.Column == column.Name || item.Column == "*" {
				r.add(column.Name, pgtypes.NewField(cmp.Or(item.Name, column.Name), jobColumnNamed(column.Name).oid()))
			}
		}
		if len(r.fields) == before {
			return r, sqlstate.Errorf(sqlstate.UndefinedColumn, "column %q does not exist", item.Column).
				WithHint("An INSERT into a runner can return its columns and job_id.")
		}
	}
	return r, nil
}

func (r *returning) add(source string, field pgtypes.Field) {
	r.sources, r.fields = append(r.sources, source), append(r.fields, field)
}

// start returns an empty result, or nil if nothing is to be returned.
func (r *returning) start(ctx context.Context, zone *time.Location) *returnedRows {
	if r.fields == nil {
		return nil
	}
	rows := &returnedRows{fields: r.fields, encoder: typemap.NewEncoder(zone), memory: quota.Of(ctx).Another()}
	for _, source := range r.sources {
		var values *chblock.Column
		if source != jobIDName {
			values = chblock.NewColumn(source, chtype.MustParse(jobColumnNamed(source).clickHouseType()))
			rows.kept.Columns = append(rows.kept.Columns, values)
		}
		rows.columns = append(rows.columns, values)
	}
	return rows
}

// returnedRows is the result of RETURNING.
type returnedRows struct {
	fields  []pgtypes.Field
	encoder *typemap.Encoder
	kept    chblock.Block
	memory  quota.Claim
	// columns has the values of each field, and nil for job_id.
	columns []*chblock.Column
	firstID uint64
	ids     engine.JobIDs
}

func (r *returnedRows) keep(ctx context.Context, row *jobRow) error {
	for _, values := range r.kept.Columns {
		row.appendTo(values, jobColumnNamed(values.Name))
	}
	if r.kept.Size() > maxReturnedBytes {
		return sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
			"RETURNING can hold at most %d MiB of a runner's rows", maxReturnedBytes>>20).
			WithHint("Return only job_id, or insert fewer rows at a time.")
	}
	return r.memory.Reach(ctx, 2*int64(r.kept.Size()))
}

// of returns the result for the rows that the runner has accepted.
func (r *returnedRows) of(batch *engine.Batch) result.Rows {
	r.firstID, r.ids = batch.FirstID(), batch.JobIDs()
	return r
}

// Fields implements result.Rows.
func (r *returnedRows) Fields() []pgtypes.Field { return r.fields }

// Append implements result.Rows.
func (r *returnedRows) Append(_ context.Context, buf []byte, formats []pgtypes.Format, limit int) ([]byte, int, error) {
	row := make([]pgtypes.Value, len(r.fields))
	for added := 0; ; {
		id, found := r.ids.Next()
		if !found {
			return buf, added, io.EOF
		}
		if err := r.read(row, id); err != nil {
			return buf, added, err
		}
		longer, err := result.AppendRow(buf, r.fields, formats, row)
		if err != nil {
			return buf, added, err
		}
		buf = longer
		added++
		if added == limit || len(buf) > result.ChunkSize {
			return buf, added, nil
		}
	}
}

func (r *returnedRows) read(row []pgtypes.Value, id uint64) (err error) {
	ordinal := int(id - r.firstID)
	for i, values := range r.columns {
		switch {
		case values == nil:
			row[i] = pgtypes.Value{Text: strconv.FormatUint(id, 10)}
		case values.Type.Kind == chtype.DateTime && values.IntAt(ordinal) == 0: // the row had no time
			row[i] = pgtypes.Value{Null: true}
		default:
			if row[i], err = r.encoder.Value(values, ordinal); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close implements result.Rows.
func (r *returnedRows) Close() {
	r.memory.Release()
	*r = returnedRows{fields: r.fields}
}
