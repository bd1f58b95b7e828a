package integration

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// checkWindowsClient takes connections in WIN1252 and in UTF-8 to one database.
func checkWindowsClient(t *testing.T, windows, unicode *pgx.Conn) {
	const price = "\x80 \xe9" // € é
	mustExec(t, windows, "CREATE TABLE t (\"\xe9\" text, list text[]); INSERT INTO t VALUES ('"+price+"', '{}')")
	mustExec(t, windows, "INSERT INTO t VALUES ($1, $2)", price, []string{price, ""})
	must(copyIn(t, windows, "COPY t FROM STDIN", price+"\t{}\n"))(t)
	must(copyIn(t, windows, "COPY t FROM STDIN (ENCODING 'UTF8')", "€ é\t{}\n"))(t)
	must(windows.CopyFrom(t.Context(), pgx.Identifier{"t"}, []string{"\xe9", "list"},
		pgx.CopyFromRows([][]any{{price, []string{price, ""}}})))(t)
	wantText(t, unicode, `SELECT é, list, count(*) FROM t GROUP BY 1, 2 ORDER BY 3`, `€ é|{"€ é",""}|2`+"\n€ é|{}|3")

	const one = "SELECT * FROM t WHERE cardinality(list) > 0 LIMIT 1"
	wantText(t, windows, one, price+`|{"`+price+`",""}`)
	wantText(t, windows, "BEGIN; DECLARE c CURSOR FOR "+one+"; FETCH c", price+`|{"`+price+`",""}`)
	mustExec(t, windows, "COMMIT")
	var text string
	var list []string
	if err := windows.QueryRow(t.Context(), one, pgx.QueryResultFormats{1}).Scan(&text, &list); err != nil ||
		text != price || list[0] != price {
		t.Errorf("in binary: %q, %q, %v", text, list, err)
	}
	wantContains(t, copyOut(t, windows, "COPY ("+one+") TO STDOUT CSV HEADER"), "\xe9,list\n"+price+",")
	wantContains(t, copyOut(t, windows, "COPY ("+one+") TO STDOUT BINARY"), "\x00\x00\x00\x03"+price)
	wantContains(t, copyOut(t, unicode, "COPY ("+one+") TO STDOUT (ENCODING 'WIN1252')"), price+"\t")
	wantContains(t, wantError(t, windows, "SELECT * FROM \"caf\xe9\"", sqlstate.UndefinedTable).Message, "caf\xe9")

	mustExec(t, unicode, "INSERT INTO t VALUES ('表', '{}')")
	wantError(t, windows, "SELECT * FROM t", sqlstate.UntranslatableCharacter)
	_, err := windows.PgConn().CopyTo(t.Context(), &strings.Builder{}, "COPY t TO STDOUT")
	wantState(t, err, sqlstate.UntranslatableCharacter)
	wantText(t, windows, "SET client_encoding = SJIS; SELECT max(x) FROM t AS renamed (x)", "\x95\x5c")
}

func TestClientEncoding(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	checkWindowsClient(t, db.connect(t, "client_encoding=WIN1252"), db.connect(t))
}
