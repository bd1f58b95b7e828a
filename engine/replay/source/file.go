package source

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// headBytes is how much of a file is looked at to tell its format.
const headBytes = 64 << 10

// ErrEmpty is wrapped by the error for a file with nothing in it.
var ErrEmpty = errors.New("the file is empty")

// ReadFile puts on tape the queries of a SQL script, of a file with one to a line, or of a log
// exported as CSV, TSV or JSON. The content tells which it is; name is for messages, and for
// the endings .sql and .csv.
func ReadFile(name string, content io.Reader, filter Filter, tape *Tape) error {
	unpacked, err := unpack(bufio.NewReader(content))
	if err == nil {
		defer unpacked.Close()
		plainName := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".zst")
		err = readFile(plainName, unpacked, newSelector(filter, tape))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// unpack goes by a file's first bytes, since standard input has no name.
func unpack(in *bufio.Reader) (io.ReadCloser, error) {
	magic, _ := in.Peek(4) // The next read meets any error again.
	switch string(magic[:min(len(magic), 3)]) {
	case "\x1f\x8b\x08":
		return gzip.NewReader(in)
	case "\x28\xb5\x2f":
		decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case "\xfd7z", "BZh", "\x04\x22\x4d", "PK\x03":
		return nil, errors.New("this is packed with xz, bzip2, lz4 or zip: unpack it, or use gzip or zstd")
	}
	return io.NopCloser(in), nil
}

func readFile(name string, content io.Reader, into *selector) error {
	in := bufio.NewReaderSize(transform.NewReader(content, unicode.BOMOverride(transform.Nop)), headBytes)
	head, err := in.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	start := bytes.TrimSpace(head)
	if len(start) == 0 {
		return ErrEmpty
	}
	if bytes.IndexByte(head, 0) >= 0 && !bytes.Contains(bytes.ToLower(head), []byte("select")) {
		return errors.New("this is not UTF-8 text: export the log as CSVWithNames, TSVWithNames or JSONEachRow")
	}
	firstLine, _, _ := strings.Cut(string(start), "\n")
	if strings.Contains(strings.TrimSpace(firstLine), "\r") {
		return errors.New("the lines end in CR alone: save the file with LF or CRLF")
	}
	if start[0] == '{' || start[0] == '[' {
		return readJSON(in, start, into)
	}
	scanner := sqllex.NewScanner(string(head), sqllex.ClickHouse)
	isScript := filepath.Ext(name) == ".sql" || scanner.Next().Kind == sqllex.EOF ||
		(startsWithVerb(string(head)) || startsWithVerb(unescapeTSV(firstLine))) && filepath.Ext(name) != ".csv"
	if header, found := findHeader(string(head)); found && !isScript {
		return readTable(in, header, into)
	}
	if !isScript {
		return errors.New("found neither a SQL statement nor a header with a column named query: " +
			"export the log as CSVWithNames, TSVWithNames or JSONEachRow")
	}
	return readStatements(in, into)
}
