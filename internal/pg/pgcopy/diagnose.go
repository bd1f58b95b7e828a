package pgcopy

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// rowsNearHeader is how far down a header may stand, below titles, to be noticed.
const rowsNearHeader = 8

type headerState struct {
	// rows counts those read so far, up to rowsNearHeader.
	rows int
	// named says that the line taken for the header had the columns' names.
	named bool
	// trailingDelimiter says that the header ended in a delimiter.
	trailingDelimiter bool
	// misfit says that the line taken for the header had another number of values than a row has.
	misfit bool
}

// filled counts the values that are not empty.
func filled(row []pgtypes.Value) (count int) {
	for _, value := range row {
		if value.Text != "" {
			count++
		}
	}
	return count
}

// findHeader looks at the top of the first chunk for a line with the columns'
// names, which leaves no doubt about the layout: it may stand below titles,
// have another of the usual delimiters, or end in one.
func (r *TextReader) findHeader() {
	delimiters := []byte{r.options.Delimiter}
	if r.options.Delimiter == Defaults(r.options.Format).Delimiter {
		delimiters = append(delimiters, ';', '\t', '|')
	}
	for _, delimiter := range delimiters {
		options := r.options
		options.Delimiter = delimiter
		trial := TextReader{
			options: options, fields: r.fields, special: specialBytes(options), rest: r.rest, last: true, next: 1,
		}
		for range rowsNearHeader {
			rest, line := trial.rest, trial.next
			if trial.readRecord() != nil {
				break
			}
			trial.header.trailingDelimiter = len(trial.row) > len(r.fields)
			trial.dropTrailingValue()
			if trial.isNames() {
				r.options, r.special, r.rest, r.next, r.header.trailingDelimiter = options,
					trial.special, rest, line, trial.header.trailingDelimiter
				return
			}
			if filled(trial.row) > 1 { // more than a title
				break
			}
		}
	}
}

// dropTrailingValue drops an empty value after the last column, if the header has one too.
func (r *TextReader) dropTrailingValue() {
	if width := len(r.fields); r.header.trailingDelimiter && len(r.row) == width+1 && r.row[width].Text == "" {
		r.row = r.row[:width]
	}
}

// nearHeader looks at one of the first rows. HEADER alone skips a line unread,
// so a file whose header plainly disagrees would load into the wrong columns.
func (r *TextReader) nearHeader() (isHeader bool, err error) {
	r.header.rows++
	switch {
	case r.options.Header == NoHeader:
		return false, nil
	case r.header.rows > 1 && !r.header.named && len(r.fields) > 1 && r.isNames():
		return false, formatError("this line has the column names, but an earlier one was taken for the header").
			WithHint("Remove the lines above the header.")
	case r.header.rows > 1:
		return false, nil
	case r.options.Header == MatchHeader:
		r.header.named = true
		return true, r.matchHeader()
	}
	order := r.namedColumns()
	r.header.named = order != nil
	r.header.misfit = len(r.row) != len(r.fields) && len(r.row) != r.exports.flatWidth
	if !slices.IsSorted(order) {
		names := make([]string, len(order))
		for i, column := range order {
			names[i] = sqllex.QuoteName(r.fields[column].Name)
		}
		return true, formatError("the header has the columns in another order than COPY").
			WithHint("List them after the table's name as the header does: (" +
				strings.ReplaceAll(strings.Join(names, ", "), "`", `"`) + ").")
	}
	return true, nil
}

// checkEnd refuses data that is nothing but a line which cannot be its header: that is a file
// in another layout or encoding, and not an empty one.
func (r *TextReader) checkEnd(err error) error {
	if err != io.EOF || r.header.rows != 1 || !r.header.misfit { //nolint:errorlint // only the end itself
		return err
	}
	r.line = 1
	return formatError("the data has no rows, and its header does not have %d columns", len(r.fields)).
		WithHint("Check the file's delimiter and encoding. " + convertUTF16)
}

// namedColumns returns the column that each value of the row names, or nil
// unless the row names every column.
func (r *TextReader) namedColumns() []int {
	if len(r.row) != len(r.fields) {
		return nil
	}
	order := make([]int, len(r.row))
	for i, value := range r.row {
		name := strings.TrimSpace(value.Text)
		order[i] = i
		if !strings.EqualFold(r.fields[i].Name, name) {
			order[i] = slices.IndexFunc(r.fields, func(field pgtypes.Field) bool {
				return strings.EqualFold(field.Name, name)
			})
		}
		if order[i] < 0 {
			return nil
		}
	}
	return order
}

func (r *TextReader) isNames() bool { return r.namedColumns() != nil }

func (r *TextReader) matchHeader() error {
	if len(r.row) != len(r.fields) {
		return formatError("wrong number of fields in header line: expected %d", len(r.fields)).WithHint(r.Hint())
	}
	for i, value := range r.row {
		if value.Text != r.fields[i].Name {
			return formatError(`column name mismatch in header line field %d: got "%s", expected "%s"`,
				i+1, pgtypes.Excerpt(value.Text), r.fields[i].Name)
		}
	}
	return nil
}

func (r *TextReader) widthError() error {
	if len(r.row) > len(r.fields) {
		return formatError("extra data after last expected column").WithHint(r.Hint())
	}
	return formatError(`missing data for column "%s"`, r.fields[len(r.row)].Name).WithHint(r.Hint())
}

// Row returns the values of the last row.
func (r *TextReader) Row() []pgtypes.Value { return r.row }

// Record returns the last row as it was written.
func (r *TextReader) Record() string { return r.record }

// Hint names the likely cause of a fault in the last row, if its shape shows one.
func (r *TextReader) Hint() string {
	if r.isNames() {
		if r.options.Header == NoHeader {
			return "The line has the column names. Add the HEADER option."
		}
		return "The line has the column names. Only the first line can be a header."
	}
	if len(r.row) == len(r.fields) {
		if len(r.fields) > 1 && filled(r.row) == 0 {
			return "The line has delimiters but no values. Remove such lines."
		}
		return ""
	}
	for _, delimiter := range []string{";", ",", "\t", "|"} {
		if len(r.row) < len(r.fields) && delimiter[0] != r.options.Delimiter &&
			strings.Count(r.record, delimiter) >= len(r.fields)-1 {
			if delimiter == "," && r.options.Format == Text {
				return "The line is separated by commas. Add the option FORMAT csv."
			}
			return fmt.Sprintf("The line is separated by %q. Add the option DELIMITER %s.", delimiter,
				strings.Replace(sqllex.QuoteString(delimiter), `'\`, `E'\`, 1))
		}
	}
	return fmt.Sprintf("Every line must have %d values. Remove titles, "+
		"notes and spare columns, and quote values that hold the delimiter.", len(r.fields))
}

// missingMarks are what programs and people write for a value that is missing.
var missingMarks = []string{`\n`, "null", "none", "nil", "na", "n/a", "#n/a", "-"}

// ValueHint names the likely cause of a fault in one value of the last row, if its text shows one.
func (r *TextReader) ValueHint(column int) string {
	text, field := r.row[column].Text, r.fields[column]
	typ, _ := pgtypes.Lookup(field.Type)
	const numberCategory, timeCategory = 'N', 'D'
	switch {
	case text == "" && r.options.Format == CSV && r.options.Null == "":
		return "An empty value in quotes is not NULL. Add the option FORCE_NULL (" +
			sqllex.StandardName(field.Name) + ")."
	case strings.TrimSpace(text) == "", slices.Contains(missingMarks, strings.ToLower(text)):
		return "If this stands for NULL, add the option NULL '" + text + "'."
	case typ.Category == numberCategory && strings.ContainsFunc(text, unicode.IsDigit) && !isNumber(text):
		return "Write numbers as -1234.5: with a point, and without units, brackets or marks between thousands."
	case typ.Category == timeCategory && strings.Trim(text, "0123456789.") == "":
		return "Write dates as YYYY-MM-DD. A spreadsheet saves a cell as a number unless it is formatted as a date."
	}
	return ""
}

func isNumber(text string) bool {
	_, err := pgtypes.ParseNumeric(nil, text)
	return err == nil
}
