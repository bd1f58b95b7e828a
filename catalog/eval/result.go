package eval

import (
	"context"
	"io"
	"iter"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/sem"
)

func (p *Plan) start(ctx context.Context, params []pgtypes.Value) *Run {
	if len(params) < len(p.Params) {
		Raise(pgtypes.NoParameterError(len(params) + 1))
	}
	r := &Run{
		ctx: ctx, env: p.env, params: make([]Value, len(p.Params)),
		slots: make([]cursor, p.slots), moved: make([]uint64, p.slots), memos: make([]memo, p.memos),
	}
	for i, typ := range p.Params {
		if !params[i].Null {
			r.params[i] = r.Parse(typ, params[i].Text)
		}
	}
	for _, lookup := range p.lookups {
		lookup.eval(r)
	}
	return r
}

// Column returns the first column of a query without parameters, as text.
func (p *Plan) Column(ctx context.Context, maxRows int) (values []pgtypes.Value, err error) {
	defer catch(&err)
	r := p.start(ctx, nil)
	p.query.rows(r, func(row []Value) bool {
		if len(values) == maxRows {
			fail(sqlstate.ProgramLimitExceeded, "catalog subquery returns more than %d rows", maxRows)
		}
		values = append(values, r.text(p.Fields[0].Type, pgtypes.TextFormat, row[0]))
		return true
	})
	return values, nil
}

// Execute starts the query. Its rows are computed as they are read.
func (p *Plan) Execute(ctx context.Context, params []pgtypes.Value) (rows result.Rows, err error) {
	defer catch(&err)
	r := p.start(ctx, params)
	out := &stream{run: r, fields: p.Fields}
	if p.query.single {
		var only []Value
		p.query.rows(r, func(row []Value) bool { only = row; return true })
		out.next = func() (row []Value, ok bool) {
			row, only = only, nil
			return row, row != nil
		}
		return out, nil
	}
	out.next, out.stop = iter.Pull(func(yield func([]Value) bool) { p.query.rows(r, yield) })
	return out, nil
}

// stream is a run as result.Rows.
type stream struct {
	run    *Run
	fields []pgtypes.Field
	next   func() ([]Value, bool)
	stop   func()
}

func (s *stream) Fields() []pgtypes.Field { return s.fields }

func (s *stream) Append(
	ctx context.Context, buf []byte, formats []pgtypes.Format, limit int,
) (_ []byte, count int, err error) {
	s.run.ctx = ctx
	texts := make([]pgtypes.Value, len(s.fields))
	ended := false
	err = Try(func() {
		for count == 0 || count != limit && len(buf) <= result.ChunkSize {
			row, ok := s.next()
			if !ok {
				ended = true
				return
			}
			for i, v := range row {
				texts[i] = s.run.text(s.fields[i].Type, formats[i], v)
			}
			buf = Must(result.AppendRow(buf, s.fields, formats, texts))
			count++
		}
	})
	if ended {
		err = io.EOF
	}
	return buf, count, err
}

func (r *Run) text(typ pgtypes.OID, format pgtypes.Format, v Value) pgtypes.Value {
	if v.IsNull() {
		return pgtypes.Value{Null: true}
	}
	// In binary, an object's name is its number.
	if format == pgtypes.BinaryFormat && isReg(typ) {
		typ = tOID
	} else if format == pgtypes.BinaryFormat && isReg(sem.ElementOf(typ)) {
		typ = arrayOf(tOID)
	}
	return pgtypes.Value{Text: r.Format(typ, v)}
}

func (s *stream) Close() {
	if s.stop != nil {
		s.stop()
	}
}
