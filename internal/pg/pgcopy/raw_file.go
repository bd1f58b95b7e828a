package pgcopy

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/clickrunner/clickrunner/internal/pg/pgcharset"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

const convertUTF16 = `Convert UTF-16 to UTF-8 first, since psql cannot send it: ` +
	`\copy ... FROM PROGRAM 'iconv -f UTF-16 -t UTF-8 FILE'.`

// otherFiles are the starts of files that are not text. None has a NUL, at which psql would cut it.
var otherFiles = []struct{ start, kind, hint string }{
	{"\x1f\x8b\x08", "compressed with gzip", `Unpack it: \copy ... FROM PROGRAM 'gzip -dc FILE'.`},
	{"\x28\xb5\x2f\xfd", "compressed with zstd", `Unpack it: \copy ... FROM PROGRAM 'zstd -dc FILE'.`},
	{"\xfd7zXZ", "compressed with xz", `Unpack it: \copy ... FROM PROGRAM 'xz -dc FILE'.`},
	{"BZh91AY&SY", "compressed with bzip2", `Unpack it: \copy ... FROM PROGRAM 'bzip2 -dc FILE'.`},
	{"PK\x03\x04", "a ZIP archive or an Excel workbook", "Unpack it, or save it as CSV."},
	{"\xd0\xcf\x11\xe0", "an Excel workbook", "Save it as CSV."},
	{"PAR1\x15", "a Parquet file", "Convert it to CSV, or load it with ClickHouse's own client."},
	{"PGCOPY\n\xff", "in COPY's binary format", "Add the option FORMAT binary."},
}

// longestStart is enough bytes to tell any of otherFiles.
const longestStart = 16

// rawFile is COPY data before it is decoded. It fails if the bytes cannot be the text that they are said to be.
type rawFile struct {
	source  *bufio.Reader
	charset pgcharset.Charset
	started bool
	// awaitsNUL is set until a wide encoding shows its first NUL byte.
	awaitsNUL bool
}

func newRawFile(source io.Reader, charset pgcharset.Charset) *rawFile {
	return &rawFile{source: bufio.NewReaderSize(source, longestStart), charset: charset, awaitsNUL: charset.IsWide()}
}

func (f *rawFile) Read(p []byte) (int, error) {
	if !f.started {
		f.started = true
		if err := f.checkStart(); err != nil {
			return 0, err
		}
	}
	n, err := f.source.Read(p)
	f.awaitsNUL = f.awaitsNUL && bytes.IndexByte(p[:n], 0) < 0
	if f.awaitsNUL && err == io.EOF {
		return 0, formatError("the data is not %s, or has lost its NUL bytes on the way", f.charset.Name).
			WithHint(convertUTF16)
	}
	return n, err
}

func (f *rawFile) checkStart() error {
	peeked, err := f.source.Peek(longestStart)
	if err != nil && err != io.EOF {
		return err
	}
	start := string(peeked)
	for _, file := range otherFiles {
		if strings.HasPrefix(start, file.start) {
			return formatError("the data is %s", file.kind).WithHint(file.hint)
		}
	}
	switch {
	case f.charset.Converts() && strings.HasPrefix(start, byteOrderMark):
		return f.misnamed("UTF-8").WithHint("Add the option ENCODING 'UTF8'.")
	case !f.charset.IsWide() && (strings.HasPrefix(start, "\xff\xfe") || strings.HasPrefix(start, "\xfe\xff")):
		return f.misnamed("UTF-16").WithHint(convertUTF16 + " With a driver, add the option ENCODING 'UTF-16'.")
	}
	return nil
}

func (f *rawFile) misnamed(actual string) *sqlstate.Error {
	return sqlstate.Errorf(sqlstate.CharacterNotInRepertoire, "the data starts with the byte order mark of %s", actual)
}

func (r *TextReader) hasUndecodable(text string) bool {
	return r.options.Encoding.Converts() && strings.ContainsRune(text, pgcharset.Undecodable)
}

// checkCharacters refuses a record that is not text.
func (r *TextReader) checkCharacters() error {
	switch {
	case r.hasUndecodable(r.record):
		return r.options.Encoding.DecodingError().WithHint("Name the data's encoding with the option ENCODING.")
	case !utf8.ValidString(r.record):
		return sqlstate.Errorf(sqlstate.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`).
			WithHint("Name the data's encoding with an option such as ENCODING 'WIN1252'.")
	case strings.Contains(r.record, "\x00") && !r.hasOnlyPadding():
		return sqlstate.Errorf(sqlstate.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8": 0x00`).
			WithHint("Remove the NUL bytes. " + convertUTF16)
	}
	return nil
}
