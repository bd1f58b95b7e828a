package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgcopy"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

// copySink takes the rows of a COPY. None of them has any effect before finish.
type copySink interface {
	addText(ctx context.Context, row []pgtypes.Value) error
	// addBinary takes values in the binary forms of the fields, and nil for NULL.
	addBinary(ctx context.Context, row [][]byte) error
	finish(ctx context.Context) (count int64, err error)
	// discard is safe after finish.
	discard()
}

// columnError is a fault in one value of a row.
type columnError struct {
	column int
	error
}

func (e columnError) Unwrap() error { return e.error }

func (s *session) copyFromOperation(ctx context.Context, statement *translate.CopyFrom) (operation, error) {
	if statement.Options.DateOrder == pgtypes.EitherOrder && strings.HasSuffix(s.values.Text("DateStyle"), "DMY") {
		statement.Options.DateOrder = pgtypes.DayFirst
	}
	target, err := s.runnerTarget(ctx, statement.Table, statement.Columns)
	if err != nil {
		return nil, err
	}
	kind, open := writes, s.openTableSink
	if target != nil {
		kind, open = queues, target.openCopySink
	}
	return action{kind: kind, execute: func(ctx context.Context, _ []pgtypes.Value) (wire.Result, error) {
		sink, fields, err := open(ctx, statement)
		if err != nil {
			return wire.Result{}, err
		}
		defer sink.discard()
		in := copyIn{session: s, statement: statement, fields: fields, sink: sink}
		if err := in.read(ctx); err != nil {
			return wire.Result{}, err
		}
		count, err := sink.finish(ctx)
		return copied(count), err
	}}, nil
}

// copyIn moves a client's COPY data into a sink.
type copyIn struct {
	session   *session
	statement *translate.CopyFrom
	fields    []pgtypes.Field
	sink      copySink
}

func (c copyIn) read(ctx context.Context) error {
	options := c.statement.Options
	reader, err := pgcopy.NewTextReader(options, c.fields)
	if err != nil {
		return err
	}
	data, err := c.session.client.CopyIn(ctx, options.ValueFormat(), len(c.fields))
	if err != nil {
		return err
	}
	if options.Format == pgcopy.Binary {
		return c.readBinary(ctx, pgcopy.NewBinaryReader(data, len(c.fields)))
	}
	each := reader.Each
	if _, ok := c.sink.(*tableSink); ok { // it takes rows without using the session
		each = reader.EachAhead
	}
	reader.Start(data)
	if err := each(func(row []pgtypes.Value) error { return c.sink.addText(ctx, row) }); err != nil {
		return c.placeText(err, reader)
	}
	return nil
}

func (c copyIn) readBinary(ctx context.Context, reader *pgcopy.BinaryReader) error {
	for {
		row, err := reader.Next()
		if err == io.EOF { //nolint:errorlint // only the end itself
			return nil
		}
		if err == nil {
			err = c.sink.addBinary(ctx, row)
		}
		if err != nil {
			return c.place(err, reader.Line())
		}
	}
}

// place adds to an error the line and column at which it happened.
func (c copyIn) place(err error, line int64) *sqlstate.Error {
	report := *sqlstate.Of(err)
	report.Where = fmt.Sprintf("COPY %s, line %d", c.statement.Table.Table, line)
	if bad, ok := errors.AsType[columnError](err); ok {
		report.Where += ", column " + c.fields[bad.column].Name
	}
	return &report
}

// placeText also quotes the value or the line, and says what may have caused it.
func (c copyIn) placeText(err error, reader *pgcopy.TextReader) error {
	report, row := c.place(err, reader.Line()), reader.Row()
	bad, inValue := errors.AsType[columnError](err)
	switch {
	case inValue && row[bad.column].Null:
		report.Where += ": null input"
		report.Hint = "Make the column Nullable, or leave it out of the column list. " +
			"In CSV, FORCE_NOT_NULL reads an empty value as an empty string."
	case inValue:
		report.Where += `: "` + pgtypes.Excerpt(row[bad.column].Text) + `"`
	case report.Code == sqlstate.BadCopyFileFormat:
		report.Where += `: "` + pgtypes.Excerpt(reader.Record()) + `"`
	}
	if inValue && reader.Hint() != "" {
		report.Hint = reader.Hint()
	}
	return report
}
