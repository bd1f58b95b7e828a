// Package pgcopy reads and writes the text, CSV and binary formats of COPY.
package pgcopy

import (
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgcharset"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// MaxRowSize is the longest row that is read.
const MaxRowSize = 64 << 20

// Format is the layout of COPY data.
type Format uint8

// The formats.
const (
	Text Format = iota
	CSV
	Binary
)

// Header says what the first line is.
type Header uint8

// The values of the HEADER option.
const (
	NoHeader Header = iota
	WithHeader
	// MatchHeader is a header that must name the columns.
	MatchHeader
)

// Options are those of a COPY statement.
type Options struct {
	Format                   Format
	Delimiter, Quote, Escape byte
	Null                     string
	Header                   Header
	// These list columns by name, or are "*" for all.
	ForceQuote, ForceNotNull, ForceNull []string
	// Encoding is that of the data.
	Encoding  pgcharset.Charset
	DateOrder pgtypes.DateOrder
}

// Defaults returns the options that a format has unless others are given.
func Defaults(format Format) Options {
	if format == CSV {
		return Options{Format: CSV, Delimiter: ',', Quote: '"', Escape: '"'}
	}
	return Options{Format: format, Delimiter: '\t', Null: `\N`}
}

// ValueFormat is the form in which values are written.
func (o *Options) ValueFormat() pgtypes.Format {
	if o.Format == Binary {
		return pgtypes.BinaryFormat
	}
	return pgtypes.TextFormat
}

// Check refuses options under which data could be read in two ways.
func (o *Options) Check() error {
	var problem string
	switch {
	case o.Delimiter == '\n' || o.Delimiter == '\r':
		problem = "COPY delimiter cannot be newline or carriage return"
	case strings.ContainsAny(o.Null, "\r\n"):
		problem = "COPY null representation cannot use newline or carriage return"
	case o.Format == Text && strings.IndexByte(`\.abcdefghijklmnopqrstuvwxyz0123456789`, o.Delimiter) >= 0:
		problem = `COPY delimiter cannot be "` + string(o.Delimiter) + `"`
	case o.Format == CSV && o.Delimiter == o.Quote:
		problem = "COPY delimiter and quote must be different"
	case o.Format == CSV && (o.Quote == '\n' || o.Quote == '\r'):
		problem = "COPY quote cannot be newline or carriage return"
	case strings.IndexByte(o.Null, o.Delimiter) >= 0:
		problem = "COPY delimiter must not appear in the NULL specification"
	case o.Format == CSV && strings.IndexByte(o.Null, o.Quote) >= 0:
		problem = "CSV quote character must not appear in the NULL specification"
	default:
		return nil
	}
	return sqlstate.Errorf(sqlstate.InvalidParameterValue, "%s", problem)
}

// chosen marks the fields that an option lists.
func chosen(option string, names []string, fields []pgtypes.Field) ([]bool, error) {
	marks := make([]bool, len(fields))
	for _, name := range names {
		i := slices.IndexFunc(fields, func(field pgtypes.Field) bool { return field.Name == name })
		if i < 0 {
			i = slices.IndexFunc(fields, func(field pgtypes.Field) bool { return field.Name == strings.ToLower(name) })
		}
		switch {
		case i >= 0:
			marks[i] = true
		case name == "*":
			return slices.Repeat([]bool{true}, len(fields)), nil
		default:
			return nil, sqlstate.Errorf(sqlstate.InvalidColumnReference,
				`%s column "%s" not referenced by COPY`, option, name)
		}
	}
	return marks, nil
}

func formatError(format string, args ...any) *sqlstate.Error {
	return sqlstate.Errorf(sqlstate.BadCopyFileFormat, format, args...)
}

func rowSizeError() *sqlstate.Error {
	return sqlstate.Errorf(sqlstate.ProgramLimitExceeded, "a row of COPY data is longer than %d MiB", MaxRowSize>>20)
}
