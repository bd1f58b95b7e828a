package pgcopy

import (
	"io"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// A batch is handed over when it has this many values or bytes.
const batchValues, batchBytes = 16 << 10, 2 * chunkSize

// batch is rows on their way to another goroutine, with their lines.
type batch struct {
	values []pgtypes.Value
	lines  []int64
}

// Each calls take for every row. After an error, Line, Row and Hint are those
// of the row at fault.
func (r *TextReader) Each(take func(row []pgtypes.Value) error) error {
	for {
		row, err := r.Next()
		if err == io.EOF { //nolint:errorlint // only the end itself
			return nil
		}
		if err == nil {
			err = take(row)
		}
		if err != nil {
			return err
		}
	}
}

// EachAhead is Each with take on a goroutine of its own, so that splitting rows
// and converting their values can use two cores. The source is still read by
// the caller's goroutine, which also gets any panic of take's.
func (r *TextReader) EachAhead(take func(row []pgtypes.Value) error) (err error) {
	w := worker{take: take, full: make(chan *batch, 2), free: make(chan *batch, 3), done: make(chan struct{})}
	for range cap(w.free) - 1 {
		w.free <- &batch{}
	}
	go w.run()
	open, size := &batch{}, 0
	defer func() {
		// The rows read before an error are taken too, since one of them may fail first.
		if open != nil {
			w.send(open)
		}
		close(w.full)
		<-w.done
		if w.panicked != nil {
			panic(w.panicked)
		}
		if w.err != nil {
			r.row, r.line, r.record, err = w.row, w.line, "", w.err
		}
	}()
	return r.Each(func(row []pgtypes.Value) error {
		open.values, open.lines = append(open.values, row...), append(open.lines, r.line)
		size += len(r.record)
		if len(open.values) < batchValues && size < batchBytes {
			return nil
		}
		w.send(open)
		select {
		case open = <-w.free:
			size = 0
			return nil
		case <-w.done:
			open = nil
			return io.ErrClosedPipe // the worker's error takes its place
		}
	})
}

// worker takes batches in order until one fails. What it has found may be read
// once done is closed.
type worker struct {
	take       func(row []pgtypes.Value) error
	full, free chan *batch
	done       chan struct{}

	err      error
	row      []pgtypes.Value
	line     int64
	panicked any
}

func (w *worker) send(rows *batch) {
	select {
	case w.full <- rows:
	case <-w.done:
	}
}

func (w *worker) run() {
	defer close(w.done)
	defer func() { w.panicked = recover() }()
	for rows := range w.full {
		width := len(rows.values) / max(len(rows.lines), 1)
		for i, line := range rows.lines {
			row := rows.values[i*width : (i+1)*width]
			if err := w.take(row); err != nil {
				w.err, w.row, w.line = err, row, line
				return
			}
		}
		rows.values, rows.lines = rows.values[:0], rows.lines[:0]
		w.free <- rows
	}
}
