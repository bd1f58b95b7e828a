package source

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// titleLines is how many lines may come before a table's header.
const titleLines = 20

// header is the line of a table that names its columns.
type header struct {
	line, end int // its number from 1, and the offset after it
	separator rune
	columns   []string
}

func newTableReader(in io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(in)
	reader.Comma, reader.FieldsPerRecord = separator, -1
	// ClickHouse's TSV gives quotes no meaning, and a space before a tab is data.
	reader.LazyQuotes, reader.TrimLeadingSpace = separator == '\t', separator != '\t'
	return reader
}

// findHeader looks for the first line that has a column named query, and for its separator.
func findHeader(head string) (header, bool) {
	var found header
	for line := range strings.Lines(head) {
		found.line++
		if found.line > titleLines {
			break
		}
		found.end += len(line)
		for _, separator := range ",\t;|" {
			columns, _ := newTableReader(strings.NewReader(line), separator).Read()
			for i, name := range columns {
				columns[i] = columnKey(name)
			}
			if slices.Contains(columns, "query") && len(columns) > len(found.columns) {
				found.separator, found.columns = separator, columns
			}
		}
		if len(found.columns) == 1 && !strings.Contains(line, `"`) && !strings.HasPrefix(head[found.end:], `"`) {
			found.separator = '\t' // The commas of a bare query separate nothing.
		}
		if found.columns != nil {
			return found, true
		}
	}
	return found, false
}

func readTable(in *bufio.Reader, h header, into *selector) error {
	if _, err := in.Discard(h.end); err != nil {
		return err
	}
	reader := newTableReader(in, h.separator)
	reader.ReuseRecord = true
	rows, row := newExportReader(into), exported{}
	for {
		fields, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows.finish()
		} else if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d: %w", h.line+malformed.StartLine, malformed.Err)
		} else if err != nil {
			return err
		}
		if err = h.fill(row, fields); err == nil {
			err = rows.add(row)
		}
		if err != nil {
			line, _ := reader.FieldPos(0)
			return fmt.Errorf("line %d: %w", h.line+line, err)
		}
	}
}

func (h header) fill(row exported, fields []string) error {
	blank := func(fields []string) bool { return strings.TrimSpace(strings.Join(fields, "")) == "" }
	if len(fields) > len(h.columns) && !blank(fields[len(h.columns):]) ||
		len(fields) <= slices.Index(h.columns, "query") && !blank(fields) {
		return fmt.Errorf("%d values under a header of %d columns", len(fields), len(h.columns))
	}
	for i, column := range h.columns {
		value := ""
		if i < len(fields) {
			value = fields[i]
		}
		// A map or an array in TSV has the escapes of its own strings, and no others.
		if h.separator == '\t' && !strings.HasPrefix(column, "settings") && value != `\N` ||
			column == "query" && hasStrayEscape(value) {
			value = unescapeTSV(value)
		}
		row[column] = value
	}
	return nil
}

// hasStrayEscape finds a field of TSV that a spreadsheet has saved as CSV. SQL has no
// backslash outside quotes.
func hasStrayEscape(query string) bool {
	scanner := sqllex.NewScanner(query, sqllex.ClickHouse)
	return strings.Contains(query, `\`) && scanner.Mentions(`\`)
}

// bareQuotes escapes the quotes that are not escaped yet.
var bareQuotes = strings.NewReplacer(`\\`, `\\`, `\'`, `\'`, `'`, `\'`)

// unescapeTSV reads a field as the string literal whose escapes it has.
func unescapeTSV(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	literal := "'" + bareQuotes.Replace(field) + "'"
	scanner := sqllex.NewScanner(literal, sqllex.ClickHouse)
	if token := scanner.Next(); token.Kind == sqllex.String {
		return token.Value()
	}
	return field
}
