package pgcopy

import (
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// exportState is what a reader needs for the ways in which ClickHouse's CSV and TSV differ from COPY's formats.
type exportState struct {
	types []*chtype.Type
	// flatWidth is the width of a CSV row with a value for each field of its tuples.
	// It is 0 if there are none, or if the first row has shown that the file is not so.
	flatWidth int
	// isFlat says that the first row had that width.
	isFlat bool
	// literals marks the columns that TSV has as ClickHouse's literals, and padded says that some column is padded.
	literals []bool
	padded   bool
	// escapesOnce says that some literal has shown the file to be ClickHouse's TSV.
	escapesOnce bool
	// unclear is the fault of a row that has two readings.
	unclear error
}

// ExpectExports lets the reader take ClickHouse's own exports of a table with these column types.
func (r *TextReader) ExpectExports(types []*chtype.Type) {
	e := exportState{types: types}
	for _, t := range types {
		e.flatWidth += flatWidth(t)
		e.literals = append(e.literals, t.Kind == chtype.Array || t.Kind == chtype.Map || t.Kind == chtype.Tuple)
		e.padded = e.padded || t.Contains(chtype.FixedString)
	}
	if r.options.Format != CSV || e.flatWidth == len(types) {
		e.flatWidth = 0
	}
	r.exports = e
}

func isSpread(t *chtype.Type) bool { return t.Kind == chtype.Tuple && len(t.Elems) > 0 }

func flatWidth(t *chtype.Type) (width int) {
	if !isSpread(t) {
		return 1
	}
	for _, field := range t.Elems {
		width += flatWidth(field)
	}
	return width
}

// joinTuples makes one value of the fields of each tuple. The first row decides for the whole file.
func (r *TextReader) joinTuples() error {
	e := &r.exports
	switch {
	case len(r.row) == e.flatWidth:
		e.isFlat = true
	case e.isFlat:
		return formatError("the line has %d values, where earlier ones have %d", len(r.row), e.flatWidth)
	default:
		e.flatWidth = 0
		return nil
	}
	rest := r.row
	for i, t := range e.types {
		value := rest[0]
		if isSpread(t) {
			value = pgtypes.Value{Text: string(appendTuple(nil, t, rest))}
		}
		r.row[i], rest = value, rest[flatWidth(t):]
	}
	r.row = r.row[:len(e.types)]
	return nil
}

// appendTuple writes the first values as a literal of a tuple, each in quotes.
func appendTuple(buf []byte, t *chtype.Type, values []pgtypes.Value) []byte {
	buf = append(buf, '(')
	for i, field := range t.Elems {
		if i > 0 {
			buf = append(buf, ',')
		}
		switch {
		case isSpread(field):
			buf = appendTuple(buf, field, values)
		case values[0].Null:
			buf = append(buf, "NULL"...)
		default:
			buf = pgtypes.AppendJSONString(buf, []byte(strings.TrimRight(values[0].Text, padding(field))))
		}
		values = values[flatWidth(field):]
	}
	return append(buf, ')')
}

// padding is what fills up a type's values.
func padding(t *chtype.Type) string {
	if t.Base().Kind == chtype.FixedString {
		return "\x00"
	}
	return ""
}

// hasOnlyPadding reports whether the row's NUL bytes can all be those that fill up a FixedString.
func (r *TextReader) hasOnlyPadding() bool {
	return r.exports.padded && !slices.ContainsFunc(r.row, func(value pgtypes.Value) bool {
		return strings.Contains(strings.TrimRight(value.Text, "\x00"), "\x00")
	})
}

// isEscapedOnce reports whether a value is a literal of ClickHouse's just as it is written. TSV has it
// so, while COPY's text format would escape each of its backslashes again.
func (r *TextReader) isEscapedOnce(written, unescaped string) bool {
	withoutPairs := strings.ReplaceAll(written, `\\`, "")
	switch {
	case !isLiteralWithStrings(written):
		return false
	case withoutPairs == written && !strings.Contains(written, `\'`) && !strings.Contains(written, `\0`):
		return false // both readings are the same
	case r.exports.escapesOnce, !isLiteralWithStrings(unescaped),
		// No writer of COPY's format has these.
		strings.Contains(withoutPairs, `\'`), strings.Contains(withoutPairs, `\0`):
		r.exports.escapesOnce = true
		return true
	}
	r.exports.unclear = formatError("the backslashes in %s may be escaped once, as in ClickHouse's TSV, or twice",
		pgtypes.Excerpt(written)).WithHint("Use FORMAT csv, which has only one reading, or write the value as JSON.")
	return false
}

// isLiteralWithStrings reports whether text has strings in single quotes, each in the place of an item.
func isLiteralWithStrings(text string) (found bool) {
	// PostgreSQL's arrays start with a brace too, but a map has a colon.
	scanner := sqllex.NewScanner(text, sqllex.ClickHouse)
	if ahead := scanner; ahead.Next().Is("{") && !strings.Contains(text, ":") {
		return false
	}
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		if token.Text[0] != '\'' {
			continue
		}
		if token.Kind != sqllex.String || !scanner.Peek().IsAny(",", ":", "]", ")", "}") {
			return false
		}
		found = true
	}
	return found
}
