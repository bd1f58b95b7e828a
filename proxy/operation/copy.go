package operation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgcopy"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

const (
	// copyCost is about the memory of the rows that are on their way through a COPY.
	copyCost = 4 << 20
	// rowCopies is how often a long row is in memory at once: as read, as values, and for its destination.
	rowCopies = 5
)

// Sink takes the rows of a COPY. None of them has any effect before Finish.
type Sink interface {
	AddText(ctx context.Context, row []pgtypes.Value) error
	// AddBinary takes values in the binary forms of the fields, and nil for NULL.
	AddBinary(ctx context.Context, row [][]byte) error
	Finish(ctx context.Context) (count int64, err error)
	// Discard is safe after Finish.
	Discard()
}

// ColumnError is a fault in one value of a row.
type ColumnError struct {
	Column int
	Err    error
}

func (e ColumnError) Error() string { return e.Err.Error() }

func (e ColumnError) Unwrap() error { return e.Err }

// CopyIn is a COPY FROM STDIN whose destination has been opened.
type CopyIn struct {
	*translate.CopyFrom
	Fields []pgtypes.Field
	// Types are those of a ClickHouse table's columns, whose own exports can then be read.
	Types []*chtype.Type
	Sink  Sink
	// ReadAhead lets another goroutine read the client's data while Sink works.
	// Only a Sink that does not use the session can allow it.
	ReadAhead bool
}

// Run moves the client's data into the sink.
func (c CopyIn) Run(ctx context.Context, client wire.Client) (wire.Result, error) {
	defer c.Sink.Discard()
	if err := c.read(ctx, client); err != nil {
		return wire.Result{}, err
	}
	count, err := c.Sink.Finish(ctx)
	return wire.Result{Command: "COPY", Counted: true, Count: count}, err
}

func (c CopyIn) read(ctx context.Context, client wire.Client) error {
	options := c.Options
	reader, err := pgcopy.NewTextReader(options, c.Fields)
	if err != nil {
		return err
	}
	data, err := client.CopyIn(ctx, options.ValueFormat(), len(c.Fields))
	if err != nil {
		return err
	}
	// The reader may have a goroutine of its own, and so has its own claim.
	memory := quota.Of(ctx).Another()
	defer memory.Release()
	grow := func(bytes int) error { return memory.Reach(ctx, copyCost+rowCopies*int64(bytes)) }
	if options.Format == pgcopy.Binary {
		binary := pgcopy.NewBinaryReader(data, len(c.Fields))
		binary.Grow = grow
		return c.readBinary(ctx, binary)
	}
	reader.Grow = grow
	each := reader.Each
	if c.ReadAhead {
		each = reader.EachAhead
	}
	reader.ExpectExports(c.Types)
	reader.Start(data)
	if err := each(func(row []pgtypes.Value) error { return c.Sink.AddText(ctx, row) }); err != nil {
		return c.placeText(err, reader)
	}
	return nil
}

func (c CopyIn) readBinary(ctx context.Context, reader *pgcopy.BinaryReader) error {
	for {
		row, err := reader.Next()
		if err == io.EOF { //nolint:errorlint // only the end itself
			return nil
		}
		if err == nil && c.Options.Encoding.Converts() {
			err = c.decode(row)
		}
		if err == nil {
			err = c.Sink.AddBinary(ctx, row)
		}
		if err != nil {
			return c.place(err, reader.Line())
		}
	}
}

// decode converts the text in a binary row to UTF-8.
func (c CopyIn) decode(row [][]byte) (err error) {
	for i, field := range c.Fields {
		if row[i], err = c.Options.Encoding.DecodeValue(field.Type, pgtypes.BinaryFormat, row[i]); err != nil {
			return ColumnError{Column: i, Err: err}
		}
	}
	return nil
}

// place adds to an error the line and column at which it happened.
func (c CopyIn) place(err error, line int64) *sqlstate.Error {
	report := *sqlstate.Of(err)
	report.Where = fmt.Sprintf("COPY %s, line %d", c.Table.Table, line)
	if bad, ok := errors.AsType[ColumnError](err); ok {
		report.Where += ", column " + c.Fields[bad.Column].Name
	}
	return &report
}

// placeText also quotes the value or the line, and says what may have caused it.
func (c CopyIn) placeText(err error, reader *pgcopy.TextReader) error {
	report, row := c.place(err, reader.Line()), reader.Row()
	bad, inValue := errors.AsType[ColumnError](err)
	switch {
	case inValue && row[bad.Column].Null:
		report.Where += ": null input"
		report.Hint = "Make the column Nullable, or leave it out of the column list. " +
			"In CSV, FORCE_NOT_NULL reads an empty value as an empty string."
	case inValue:
		report.Where += `: "` + pgtypes.Excerpt(row[bad.Column].Text) + `"`
	case report.Code == sqlstate.BadCopyFileFormat && reader.Record() != "":
		report.Where += `: "` + pgtypes.Excerpt(reader.Record()) + `"`
	}
	if inValue {
		report.Hint = cmp.Or(reader.Hint(), report.Hint, reader.ValueHint(bad.Column))
	}
	return report
}
