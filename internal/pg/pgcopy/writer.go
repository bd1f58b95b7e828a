package pgcopy

import (
	"context"
	"encoding/binary"
	"io"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
)

// The type byte of a CopyData message, and the size of a DataRow's start.
const copyData, rowHeaderSize = 'd', 7

// Writer turns a result into CopyData messages, one for each row.
type Writer struct {
	options    Options
	fields     []pgtypes.Field
	forceQuote []bool
	// special marks the bytes that need a backslash or quotes.
	special [256]bool
	// plain marks the columns whose values cannot have such bytes.
	plain []bool
}

// NewWriter returns a writer for a result with the given fields.
func NewWriter(options Options, fields []pgtypes.Field) (w *Writer, err error) {
	w = &Writer{options: options, fields: fields, plain: make([]bool, len(fields))}
	if w.forceQuote, err = chosen("FORCE_QUOTE", options.ForceQuote, fields); err != nil {
		return nil, err
	}
	specials := append([]byte(escapedBytes), '\\', options.Delimiter)
	if options.Format == CSV {
		specials = []byte{'\n', '\r', options.Quote, options.Delimiter}
	}
	for _, c := range specials {
		w.special[c] = true
	}
	usual := strings.Trim(string(specials), escapedBytes+`\,;|"'`) == ""
	for i, field := range fields {
		t, _ := pgtypes.Lookup(field.Type)
		// Numbers, booleans, dates and times; the reg types are names.
		w.plain[i] = usual && strings.IndexByte("NBDT", t.Category) >= 0 && !strings.HasPrefix(t.Name, "reg") &&
			!w.forceQuote[i] && (options.Format == Text || options.Null == "")
	}
	return w, nil
}

// Copy writes all of rows to out, and counts them.
func (w *Writer) Copy(ctx context.Context, out io.Writer, rows result.Rows) (total int64, err error) {
	if w.options.Format == Binary {
		return w.copyBinary(ctx, out, w.options.Encoding.EncodeRows(rows))
	}
	if err := w.writeLines(out, w.header()); err != nil {
		return 0, err
	}
	var lines []byte
	return w.eachChunk(ctx, rows, func(dataRows []byte) error {
		lines = w.appendLines(lines[:0], dataRows, w.plain, w.forceQuote)
		return w.writeLines(out, lines)
	})
}

// eachChunk hands all of rows to write as DataRow messages, and counts them.
func (w *Writer) eachChunk(ctx context.Context, rows result.Rows, write func([]byte) error) (total int64, err error) {
	formats := slices.Repeat([]pgtypes.Format{w.options.ValueFormat()}, len(w.fields))
	for dataRows, count := []byte(nil), 0; err == nil; total += int64(count) {
		dataRows, count, err = rows.Append(ctx, dataRows[:0], formats, 0)
		if err := write(dataRows); err != nil {
			return 0, err
		}
	}
	if err != io.EOF { //nolint:errorlint // only the end itself
		return 0, err
	}
	return total, nil
}

// copyBinary joins the file's header to the first message, as PostgreSQL does. Clients count on that.
func (w *Writer) copyBinary(ctx context.Context, out io.Writer, rows result.Rows) (int64, error) {
	header := signature + "\x00\x00\x00\x00\x00\x00\x00\x00"
	write := func(messages []byte) error {
		if header != "" && len(messages) > 0 {
			first, rest := cutMessage(messages)
			messages, header = append(appendMessage(nil, append([]byte(header), first...)), rest...), ""
		}
		_, err := out.Write(messages)
		return err
	}
	total, err := w.eachChunk(ctx, rows, func(dataRows []byte) error { return write(relabel(dataRows)) })
	if err != nil {
		return 0, err
	}
	return total, write(appendMessage(nil, []byte{0xff, 0xff}))
}

// writeLines converts whole lines, since a character of another encoding can have a backslash among its bytes.
func (w *Writer) writeLines(out io.Writer, messages []byte) (err error) {
	if charset := w.options.Encoding; charset.Converts() {
		var line, encoded, converted []byte
		for len(messages) > 0 {
			line, messages = cutMessage(messages)
			if encoded, err = charset.Encode(encoded[:0], line); err != nil {
				return err
			}
			converted = appendMessage(converted, encoded)
		}
		messages = converted
	}
	_, err = out.Write(messages)
	return err
}

func appendMessage(buf, data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(append(buf, copyData), uint32(4+len(data))), data...)
}

// cutMessage returns the data of the first message, and the messages after it.
func cutMessage(messages []byte) (data, rest []byte) {
	end := 1 + binary.BigEndian.Uint32(messages[1:])
	return messages[5:end], messages[end:]
}

func (w *Writer) header() []byte {
	if w.options.Header == NoHeader {
		return nil
	}
	names, none := make([]pgtypes.Value, len(w.fields)), make([]bool, len(w.fields))
	for i, field := range w.fields {
		names[i].Text = field.Name
	}
	row, _ := result.AppendRow(nil, w.fields, make([]pgtypes.Format, len(names)), names) // text cannot fail
	return w.appendLines(nil, row, none, none)
}

// relabel makes CopyData of DataRows, which hold just what a binary row does.
func relabel(dataRows []byte) []byte {
	for at := 0; at < len(dataRows); at += 1 + int(binary.BigEndian.Uint32(dataRows[at+1:])) {
		dataRows[at] = copyData
	}
	return dataRows
}

func (w *Writer) appendLines(buf, dataRows []byte, plain, forceQuote []bool) []byte {
	delimiter := w.options.Delimiter
	for at := 0; at < len(dataRows); {
		start := len(buf)
		buf, at = append(buf, copyData, 0, 0, 0, 0), at+rowHeaderSize
		for i, isPlain := range plain {
			if i > 0 {
				buf = append(buf, delimiter)
			}
			length := int(int32(binary.BigEndian.Uint32(dataRows[at:])))
			at += 4
			if length < 0 {
				buf = append(buf, w.options.Null...)
				continue
			}
			value := dataRows[at : at+length]
			at += length
			switch {
			case isPlain:
				buf = append(buf, value...)
			case w.options.Format == CSV:
				buf = w.appendCSV(buf, value, forceQuote[i])
			default:
				buf = w.appendEscaped(buf, value)
			}
		}
		buf = append(buf, '\n')
		binary.BigEndian.PutUint32(buf[start+1:], uint32(len(buf)-start-1))
	}
	return buf
}

func (w *Writer) appendEscaped(buf, value []byte) []byte {
	plain := 0
	for i, c := range value {
		if w.special[c] {
			if letter := strings.IndexByte(escapedBytes, c); letter >= 0 {
				c = escapeLetters[letter]
			}
			buf, plain = append(append(buf, value[plain:i]...), '\\', c), i+1
		}
	}
	return append(buf, value[plain:]...)
}

func (w *Writer) appendCSV(buf, value []byte, quoted bool) []byte {
	quoted = quoted || string(value) == w.options.Null || len(w.fields) == 1 && string(value) == endMarker
	for i := 0; i < len(value) && !quoted; i++ {
		quoted = w.special[value[i]]
	}
	if !quoted {
		return append(buf, value...)
	}
	quote, escape := w.options.Quote, w.options.Escape
	buf = append(buf, quote)
	for _, c := range value {
		if c == quote || c == escape {
			buf = append(buf, escape)
		}
		buf = append(buf, c)
	}
	return append(buf, quote)
}
