// Package pgcharset converts between UTF-8, which clickrunner works in, and a client's encoding.
package pgcharset

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/transform"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// Charset is an encoding. The zero value stands for none having been chosen, and converts nothing.
type Charset struct {
	// Name is PostgreSQL's, if it has the encoding.
	Name  string
	codec encoding.Encoding
}

// ianaNames has IANA's name for each encoding that a session can have.
var ianaNames = map[string]string{
	"LATIN1": "ISO-8859-1", "LATIN2": "ISO-8859-2", "LATIN3": "ISO-8859-3", "LATIN4": "ISO-8859-4",
	"LATIN5": "ISO-8859-9", "LATIN6": "ISO-8859-10", "LATIN7": "ISO-8859-13", "LATIN8": "ISO-8859-14",
	"LATIN9": "ISO-8859-15", "LATIN10": "ISO-8859-16",
	"ISO_8859_5": "ISO-8859-5", "ISO_8859_6": "ISO-8859-6", "ISO_8859_7": "ISO-8859-7", "ISO_8859_8": "ISO-8859-8",
	"WIN1250": "windows-1250", "WIN1251": "windows-1251", "WIN1252": "windows-1252", "WIN1253": "windows-1253",
	"WIN1254": "windows-1254", "WIN1255": "windows-1255", "WIN1256": "windows-1256", "WIN1257": "windows-1257",
	"WIN1258": "windows-1258", "WIN866": "IBM866", "WIN874": "windows-874", "KOI8R": "KOI8-R",
	"SJIS": "Shift_JIS", "EUC_JP": "EUC-JP", "UHC": "EUC-KR", "EUC_KR": "EUC-KR",
	"GBK": "GBK", "GB18030": "GB18030", "BIG5": "Big5",
}

// simplified drops from a name what PostgreSQL ignores in it.
var simplified = strings.NewReplacer("-", "", "_", "", "'", "")

// ForSession finds one of PostgreSQL's encodings, by its name there or by IANA's.
func ForSession(name string) (_ Charset, found bool) {
	wanted := simplified.Replace(strings.ToUpper(name))
	switch wanted {
	case "UTF8", "UNICODE":
		return Charset{Name: "UTF8"}, true
	case "SQLASCII": // it asks for no conversion
		return Charset{Name: "SQL_ASCII"}, true
	}
	for own, standard := range ianaNames {
		// UHC has only its own name, since it shares IANA's.
		if wanted == simplified.Replace(own) ||
			own != "UHC" && strings.EqualFold(wanted, simplified.Replace(standard)) {
			codec, _ := ianaindex.IANA.Encoding(standard) // all of them exist
			return Charset{own, codec}, true
		}
	}
	return Charset{}, false
}

// ForFile also finds the encodings that only IANA names, such as UTF-16.
func ForFile(name string) (_ Charset, found bool) {
	if charset, found := ForSession(name); found {
		return charset, true
	}
	codec, err := ianaindex.IANA.Encoding(name)
	return Charset{strings.ToUpper(name), codec}, err == nil && codec != nil
}

// Converts reports whether the encoding is another than UTF-8.
func (c Charset) Converts() bool { return c.codec != nil }

// IsWide reports whether the encoding has NUL bytes in ordinary text, as UTF-16 does.
func (c Charset) IsWide() bool {
	lineEnd, _ := c.Encode(nil, []byte("\n")) // every encoding has it
	return bytes.IndexByte(lineEnd, 0) >= 0
}

// Encode adds UTF-8 text to buf in the encoding.
func (c Charset) Encode(buf, text []byte) ([]byte, error) {
	if !c.Converts() {
		return append(buf, text...), nil
	}
	buf, done, err := transform.Append(c.codec.NewEncoder(), buf, text)
	if err != nil {
		_, size := utf8.DecodeRune(text[done:])
		return nil, sqlstate.Errorf(sqlstate.UntranslatableCharacter,
			`character with byte sequence % #x in encoding "UTF8" has no equivalent in encoding "%s"`,
			text[done:done+size], c.Name).WithHint("Use the encoding UTF8.")
	}
	return buf, nil
}

// Label returns a name or a message in the encoding, with a substitute for what it lacks.
func (c Charset) Label(text string) string {
	if !c.Converts() {
		return text
	}
	encoded, _ := encoding.ReplaceUnsupported(c.codec.NewEncoder()).String(text) // it has replaced what could fail
	return encoded
}

// Decode adds text in the encoding to buf as UTF-8.
func (c Charset) Decode(buf, text []byte) ([]byte, error) {
	if !c.Converts() {
		return append(buf, text...), nil
	}
	decoded, _, err := transform.Append(c.codec.NewDecoder(), buf, text)
	if err != nil || bytes.ContainsRune(decoded[len(buf):], Undecodable) {
		return nil, c.DecodingError()
	}
	return decoded, nil
}

// Undecodable is what Reader gives for bytes that are no character.
const Undecodable = utf8.RuneError

// Reader converts source to UTF-8.
func (c Charset) Reader(source io.Reader) io.Reader {
	if !c.Converts() {
		return source
	}
	return c.codec.NewDecoder().Reader(source)
}

// DecodingError is the error for bytes that are no character.
func (c Charset) DecodingError() *sqlstate.Error {
	return sqlstate.Errorf(sqlstate.CharacterNotInRepertoire, `invalid byte sequence for encoding "%s"`, c.Name)
}
