package pgcopy

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// chunkSize is how much is read at a time. Values are parts of one string made
// from a chunk, so they cost no allocation of their own.
const chunkSize = 128 << 10

const (
	endMarker     = `\.`
	byteOrderMark = "\uFEFF"
)

// TextReader reads rows in the text or the CSV format.
type TextReader struct {
	// Grow, if set, is asked before so many bytes are read at a time.
	Grow func(bytes int) error

	source                  io.Reader
	options                 Options
	fields                  []pgtypes.Field
	forceNotNull, forceNull []bool
	// special marks the bytes at which a run of plain ones ends.
	special [256]byte

	buf []byte
	// rest is what is left of the chunk, and all of the data if last is set.
	rest string
	last bool
	// hasBadBytes says that the chunk has NUL, or bytes that are no characters.
	hasBadBytes bool
	// unescaped holds the values that are not as they were written.
	unescaped strings.Builder

	row []pgtypes.Value
	// record is the row as it was written. It starts on line, and next follows it.
	record     string
	line, next int64
	header     headerState
	exports    exportState
}

// NewTextReader returns a reader of rows with a value for each field. It takes
// its data from Start.
func NewTextReader(options Options, fields []pgtypes.Field) (r *TextReader, err error) {
	r = &TextReader{options: options, fields: fields, special: specialBytes(options), line: 1, next: 1}
	if r.forceNotNull, err = chosen("FORCE_NOT_NULL", options.ForceNotNull, fields); err != nil {
		return nil, err
	}
	if r.forceNull, err = chosen("FORCE_NULL", options.ForceNull, fields); err != nil {
		return nil, err
	}
	return r, nil
}

func specialBytes(options Options) (special [256]byte) {
	special['\n'], special['\r'], special[options.Delimiter] = 1, 1, 1
	if options.Format == CSV {
		special[options.Quote] = 1
	} else {
		special['\\'] = 1
	}
	return special
}

// Start gives the reader its data.
func (r *TextReader) Start(source io.Reader) {
	r.source = r.options.Encoding.Reader(newRawFile(source, r.options.Encoding))
}

// Line is the line, from 1, on which the last row or fault began.
func (r *TextReader) Line() int64 { return r.line }

// Next returns a row, which is valid until the next call. It returns io.EOF
// once the source has ended too.
func (r *TextReader) Next() ([]pgtypes.Value, error) {
	if r.buf == nil && r.options.Header == WithHeader && len(r.fields) > 1 {
		if err := r.fill(); err != nil {
			return nil, err
		}
		r.findHeader()
	}
	for {
		if err := r.readRecord(); err != nil {
			return nil, r.checkEnd(err)
		}
		// With several columns a blank line is no row, so it can only be spacing.
		if len(r.row) == 1 && len(r.fields) > 1 && strings.TrimSpace(r.record) == "" {
			continue
		}
		r.dropTrailingValue()
		if r.header.rows < rowsNearHeader {
			if isHeader, err := r.nearHeader(); err != nil {
				return nil, err
			} else if isHeader {
				continue
			}
		}
		if r.exports.flatWidth > 0 {
			if err := r.joinTuples(); err != nil {
				return nil, err
			}
		}
		if len(r.row) != len(r.fields) {
			return nil, r.widthError()
		}
		return r.row, nil
	}
}

// fill keeps the rest and reads at least as much again, so that a long row is
// scanned only a few times.
func (r *TextReader) fill() error {
	kept := len(r.rest)
	if kept > MaxRowSize {
		return rowSizeError().WithHint("A quote that is never closed makes one row of all that follows it.")
	}
	first, size := r.buf == nil, kept+max(chunkSize, min(kept, MaxRowSize-kept))
	if r.Grow != nil {
		if err := r.Grow(size); err != nil {
			return err
		}
	}
	r.buf = append(slices.Grow(r.buf[:0], size), r.rest...)[:size]
	for kept < size && !r.last {
		count, err := r.source.Read(r.buf[kept:])
		kept, r.last = kept+count, err == io.EOF
		if err != nil && !r.last {
			return err
		}
	}
	r.rest = string(r.buf[:kept])
	if first {
		r.rest = strings.TrimPrefix(r.rest, byteOrderMark)
	}
	r.hasBadBytes = !pgtypes.IsValidText(r.rest) || r.hasUndecodable(r.rest)
	r.unescaped.Reset()
	return nil
}

func (r *TextReader) readRecord() error {
	r.line = r.next
	end, whole := r.split()
	for !r.last && (!whole || end+2 > len(r.rest)) { // the line's end may be cut in two
		if err := r.fill(); err != nil {
			return err
		}
		end, whole = r.split()
	}
	if r.rest == "" {
		return io.EOF
	}
	r.record, r.rest = r.rest[:end], r.rest[end:]
	r.rest = strings.TrimPrefix(strings.TrimPrefix(r.rest, "\r"), "\n")
	if r.hasBadBytes {
		if err := r.checkCharacters(); err != nil {
			return err
		}
	}
	switch {
	case r.exports.unclear != nil:
		return r.exports.unclear
	case !whole:
		return formatError("unterminated CSV quoted field")
	case r.record == endMarker:
		return r.finish()
	}
	return nil
}

// finish reads what follows the end marker, so that no row is dropped unseen.
func (r *TextReader) finish() error {
	for strings.TrimSpace(r.rest) == "" {
		r.rest = ""
		if r.last {
			return io.EOF
		}
		if err := r.fill(); err != nil {
			return err
		}
	}
	return formatError("data follows the end-of-copy marker")
}

// split reads the values of the line that starts the rest, and returns where
// it ends. It is not whole if a quote is still open.
func (r *TextReader) split() (end int, whole bool) {
	text, row, delimiter := r.rest, r.row[:0], r.options.Delimiter
	r.next, r.exports.unclear = r.line+1, nil
	widest := max(len(r.fields), r.exports.flatWidth) + 2
	for whole = true; ; end++ {
		start := end
		end = r.plainRun(text, end)
		value := pgtypes.Value{Text: text[start:end]}
		if end < len(text) && text[end] != delimiter && text[end] != '\n' && text[end] != '\r' {
			value, end, whole = r.escaped(text, start, len(row))
		} else {
			value.Null = value.Text == r.options.Null && !marked(r.forceNotNull, len(row))
		}
		// Two extra values are enough to diagnose a row that is too wide, so further ones
		// are dropped.
		if len(row) < widest {
			row = append(row, value)
		}
		if end == len(text) || text[end] != delimiter {
			r.row = row
			return end, whole
		}
	}
}

func marked(marks []bool, column int) bool { return column < len(marks) && marks[column] }

func (r *TextReader) plainRun(text string, at int) int {
	special := &r.special
	for ; at+4 <= len(text); at += 4 {
		if four := text[at : at+4]; special[four[0]]|special[four[1]]|special[four[2]]|special[four[3]] != 0 {
			break
		}
	}
	for at < len(text) && special[text[at]] == 0 {
		at++
	}
	return at
}

// escaped reads a value that has quotes or backslashes.
func (r *TextReader) escaped(text string, start, column int) (value pgtypes.Value, end int, whole bool) {
	if r.options.Format == CSV {
		value.Text, end, whole = r.quoted(text, start)
		value.Null = marked(r.forceNull, column) && value.Text == r.options.Null
		r.next += int64(strings.Count(value.Text, "\n"))
		return value, end, whole
	}
	first := r.unescaped.Len()
	for at := start; ; {
		end = r.plainRun(text, at)
		r.unescaped.WriteString(text[at:end])
		if end == len(text) || text[end] != '\\' {
			value = pgtypes.Value{Text: r.unescaped.String()[first:], Null: text[start:end] == r.options.Null}
			if marked(r.exports.literals, column) && r.isEscapedOnce(text[start:end], value.Text) {
				value.Text = text[start:end]
			}
			return value, end, true
		}
		at = end + 1 + r.unescape(text[end+1:])
	}
}

// unescape adds what follows a backslash, and says how long that is.
func (r *TextReader) unescape(text string) int {
	if text == "" {
		return 0
	}
	c := text[0]
	base, first, digits := 8, 0, "01234567"
	if c == 'x' {
		base, first, digits = 16, 1, "0123456789abcdefABCDEF"
	}
	end := first
	for end < min(3, len(text)) && strings.IndexByte(digits, text[end]) >= 0 {
		end++
	}
	if end > first {
		code, _ := strconv.ParseUint(text[first:end], base, 16)
		r.unescaped.WriteByte(byte(code))
		return end
	}
	if i := strings.IndexByte(escapeLetters, c); i >= 0 {
		c = escapedBytes[i]
	} else if c == '\n' {
		r.next++
	}
	r.unescaped.WriteByte(c)
	return 1
}

// The control characters that the text format writes as a backslash and a letter.
const escapedBytes, escapeLetters = "\b\f\n\r\t\v", "bfnrtv"

// quoted reads a CSV value, any part of which may be in quotes.
func (r *TextReader) quoted(text string, at int) (value string, end int, whole bool) {
	quote, escape, first := r.options.Quote, r.options.Escape, r.unescaped.Len()
	for {
		end = r.plainRun(text, at)
		r.unescaped.WriteString(text[at:end])
		if end == len(text) || text[end] != quote {
			return r.unescaped.String()[first:], end, true
		}
		for at, end = end+1, end+1; ; end++ {
			if end == len(text) {
				return "", end, false
			}
			if c := text[end]; c == escape && end+1 < len(text) && (text[end+1] == escape || text[end+1] == quote) {
				r.unescaped.WriteString(text[at:end])
				end++
				at = end
			} else if c == quote {
				break
			}
		}
		r.unescaped.WriteString(text[at:end])
		at = end + 1
	}
}
