package eval

import (
	"context"
	"io"
	"iter"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// newRun returns a run, which must be ended.
func (p *Plan) newRun(ctx context.Context) *Run {
	return &Run{
		ctx: ctx, env: p.env, claim: new(quota.Of(ctx).Another()), params: make([]Value, len(p.Params)),
		slots: make([]cursor, p.slots), moved: make([]uint64, p.slots), memos: make([]memo, p.memos),
	}
}

func (p *Plan) start(r *Run, params []pgtypes.Value) {
	if len(params) < len(p.Params) {
		Raise(pgtypes.NoParameterError(len(params) + 1))
	}
	r.hold(p.size) // a cursor keeps its plan alive
	for i, typ := range p.Params {
		if !params[i].Null {
			r.params[i] = r.Parse(typ, params[i].Text)
			r.holdValues(r.params[i])
		}
	}
	for _, lookup := range p.lookups {
		lookup.eval(r)
	}
}

// Column returns the first column of a query without parameters, as text.
func (p *Plan) Column(ctx context.Context, maxRows int) (values []pgtypes.Value, err error) {
	defer catch(&err)
	r := p.newRun(ctx)
	defer r.end()
	p.start(r, nil)
	p.query.rows(r, func(row []Value) bool {
		if len(values) == maxRows {
			fail(sqlstate.ProgramLimitExceeded, "catalog subquery returns more than %d rows", maxRows)
		}
		r.holdRow(row)
		values = append(values, r.text(p.Fields[0].Type, pgtypes.TextFormat, row[0]))
		return true
	})
	return values, nil
}

// Execute starts the query. Its rows are computed as they are read.
func (p *Plan) Execute(ctx context.Context, params []pgtypes.Value) (result.Rows, error) {
	out := &stream{run: p.newRun(ctx), fields: p.Fields}
	if err := Try(func() { p.open(out, params) }); err != nil {
		out.Close()
		return nil, err
	}
	return out, nil
}

func (p *Plan) open(out *stream, params []pgtypes.Value) {
	r := out.run
	p.start(r, params)
	if !p.query.single {
		out.next, out.stop = iter.Pull(func(yield func([]Value) bool) { p.query.rows(r, yield) })
		return
	}
	var only []Value
	p.query.rows(r, func(row []Value) bool { only = row; return true })
	out.next = func() (row []Value, ok bool) {
		row, only = only, nil
		return row, row != nil
	}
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
			s.run.needsForText(row...)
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
	s.run.end()
}
