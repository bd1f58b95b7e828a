//go:build clients

package integration

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestEncodingsAreWhatPostgreSQLHas(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	twin := newPostgresTwin(t, db.name)
	checkWindowsClient(t, twin.connect(t, "client_encoding=WIN1252"), twin.connect(t))

	theirs, ours := twin.connect(t), db.connect(t)
	// read gives the character that a server takes some bytes for.
	read := func(conn *pgx.Conn, encoding, character string) string {
		mustExec(t, conn, "SET client_encoding = "+encoding)
		inUTF8, _ := tryQuery(t, conn, "SET client_encoding = UTF8; SELECT '"+character+"'")
		return inUTF8
	}
	for encoding := range strings.FieldsSeq(`LATIN1 LATIN2 LATIN3 LATIN4 LATIN5 LATIN6 LATIN7 LATIN8 LATIN9 LATIN10
		ISO_8859_5 ISO_8859_6 ISO_8859_7 ISO_8859_8 WIN866 WIN874 KOI8R
		WIN1250 WIN1251 WIN1252 WIN1253 WIN1254 WIN1255 WIN1256 WIN1257 WIN1258`) {
		for code := 0xa0; code <= 0xff; code++ {
			character := string([]byte{byte(code)})
			if got, want := read(ours, encoding, character), read(theirs, encoding, character); got != want &&
				want != "" {
				t.Errorf("%s %#x: got %q, want %q", encoding, code, got, want)
			}
		}
	}
	for encoding := range strings.FieldsSeq("SJIS EUC_JP UHC EUC_KR GBK GB18030 BIG5") {
		const character = "\xe0\xa1"
		if got, want := read(ours, encoding, character), read(theirs, encoding, character); got != want || want == "" {
			t.Errorf("%s: got %q, want %q", encoding, got, want)
		}
	}
}
