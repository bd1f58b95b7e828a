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

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// headBytes is how much of a file is looked at to tell its format.
const headBytes = 64 << 10

// ReadFile puts the queries of a SQL script, or of a log exported as CSV, TSV
// or JSON lines, on tape. The content tells which it is; name is for messages,
// and for the endings .sql and .gz.
func ReadFile(name string, content io.Reader, filter Filter, tape *Tape) error {
	if err := readFile(strings.ToLower(name), content, newSelector(filter, tape)); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func readFile(name string, content io.Reader, into *selector) error {
	name, zipped := strings.CutSuffix(name, ".gz")
	if zipped {
		unzipped, err := gzip.NewReader(content)
		if err != nil {
			return err
		}
		content = unzipped
	}
	in := bufio.NewReaderSize(transform.NewReader(content, unicode.BOMOverride(transform.Nop)), headBytes)
	head, err := in.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	start := bytes.TrimSpace(head)
	if len(start) == 0 {
		return errors.New("the file is empty")
	}
	if bytes.IndexByte(head, 0) >= 0 && !bytes.Contains(bytes.ToLower(head), []byte("select")) {
		return errors.New("this is not UTF-8 text: export the log as CSVWithNames, TSVWithNames or JSONEachRow")
	}
	if bytes.ContainsRune(start, '\r') && !bytes.ContainsRune(head, '\n') {
		return errors.New("the lines end in CR alone: save the file with LF or CRLF")
	}
	if start[0] == '{' || start[0] == '[' {
		return readJSON(in, start[0] == '[', into)
	}
	isScript := filepath.Ext(name) == ".sql" ||
		isVerb(sqlkind.Verb(string(head), sqllex.ClickHouse)) && filepath.Ext(name) != ".csv"
	if header, found := findHeader(string(head)); found && !isScript {
		return readTable(in, header, into)
	}
	if !isScript {
		return errors.New("found neither a SQL statement nor a header with a column named query: " +
			"export the log as CSVWithNames, TSVWithNames or JSONEachRow")
	}
	return readScript(in, into)
}
