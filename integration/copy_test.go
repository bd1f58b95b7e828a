package integration

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func copyIn(t testing.TB, conn *pgx.Conn, sql, data string) (int64, error) {
	tag, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader(data), sql)
	return tag.RowsAffected(), err
}

func copyOut(t testing.TB, conn *pgx.Conn, sql string) string {
	t.Helper()
	var data strings.Builder
	if _, err := conn.PgConn().CopyTo(t.Context(), &data, sql); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return data.String()
}

// copyCase is data for a table t (id integer, name text), both nullable. Want
// is the table as COPY then writes it in CSV, or else a SQLSTATE.
type copyCase struct{ options, data, want string }

// postgresCopyCases go just as they do in PostgreSQL.
func postgresCopyCases() []copyCase {
	return []copyCase{
		{"", "1\ta\\tb\\\\\\101\\x41\\q\n2\t\\N\n3\t\n\\N\t\\\\N", "1,a\tb\\AAq\n2,\n3,\"\"\n,\\N\n"},
		{"", "1\ta\r\n2\tb\r\n\\.\r\n", "1,a\n2,b\n"},
		{"", "1\ta\r2\tb\r", "1,a\n2,b\n"},
		{"", "", ""},
		{"WITH DELIMITER AS '|' NULL AS ''", "1|a\\|b\n2|\n", "1,a|b\n2,\n"},
		{"(HEADER)", "x\ty\n1\ta\n", "1,a\n"},
		{
			"CSV HEADER", "id,name\n1,\"a,\"\"b\"\"\nc\"\n2,\n3,\"\"\n4,a\"b,c\"d\n5, e \n",
			"1,\"a,\"\"b\"\"\nc\"\n2,\n3,\"\"\n4,\"ab,cd\"\n5, e \n",
		},
		{"(FORMAT csv, DELIMITER ';', QUOTE '''', ESCAPE '\\')", `1;'a\'b\\c\d'`, `1,a'b\c\d` + "\n"},
		{"CSV FORCE NOT NULL name", "1,\n", "1,\"\"\n"},
		{"(FORMAT 'csv', FORCE_NULL (name), NULL 'NA', FREEZE false)", "1,\"NA\"\nNA,\n", "1,\n,\"\"\n"},
		{"(FORMAT csv, HEADER MATCH)", "id,name\n1,a\n", "1,a\n"},
		{"(FORMAT csv, ENCODING 'WIN1252')", "1,\xe9\x80\n", "1,é€\n"},
		{
			"BINARY",
			"PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x01x" +
				"\x00\x02\x00\x00\x00\x04\x00\x00\x00\x07\xff\xff\xff\xff\xff\xff",
			"7,\n",
		},
		{"(ENCODING 'SJIS')", "1\t\x95\n", "22021"},
		{"(ENCODING 'SJIS')", "1\t\x95\x5c\n", "1,表\n"},
		{"CSV", "25.000,a\n", "22P02"},
		{"BINARY", "1\ta\n", "22P04"},
		{"BINARY", "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x04\x00", "22P04"},
		{"(FORMAT csv, HEADER MATCH)", "id,nom\n1,a\n", "22P04"},
		{"", "1\ta\n2\n", "22P04"},
		{"", "1\ta\tb\n", "22P04"},
		{"", "1\ta\nx\tb\n", "22P02"},
		{"", "2147483648\ta\n", "22003"},
		{"", "1\t\xe9\n", "22021"},
		{"CSV", "1,\"a\n", "22P04"},
		{"(FORMAT xml)", "", "22023"},
		{"(QUOTE '\"')", "", "0A000"},
		{"(DELIMITER 'ab')", "", "0A000"},
		{"(DELIMITER 'a')", "", "22023"},
		{"(FORMAT csv, FORMAT csv)", "", "42601"},
		{"(FORMAT binary, NULL '')", "", "42601"},
		{"(FORMAT csv, FORCE_QUOTE *)", "", "0A000"},
		{"(colour 'red')", "", "42601"},
	}
}

// checkCopyCases needs a table t, which it empties.
func checkCopyCases(t *testing.T, conn *pgx.Conn, cases []copyCase) {
	for _, c := range cases {
		_, err := copyIn(t, conn, "COPY t FROM STDIN "+c.options, c.data)
		got := copyOut(t, conn, "COPY t TO STDOUT CSV")
		if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
			got += failure.Code
		}
		if got != c.want {
			t.Errorf("COPY %s of %q:\n got %q, %v\nwant %q", c.options, c.data, got, err, c.want)
		}
		mustExec(t, conn, "TRUNCATE TABLE t")
	}
}

// checkCopyTo needs an empty table t.
func checkCopyTo(t *testing.T, conn *pgx.Conn) {
	must(copyIn(t, conn, "COPY t FROM STDIN", "1\ta\\tb|\"\\\\\\n\n\\N\t\\\\.\n"))(t)
	for options, want := range map[string]string{
		"t TO STDOUT": "1\ta\\tb|\"\\\\\\n\n\\N\t\\\\.\n",
		"t (name, id) TO STDOUT (DELIMITER '|', HEADER)": "name|id\na\\tb\\|\"\\\\\\n|1\n\\\\.|\\N\n",
		"t TO STDOUT WITH CSV HEADER FORCE QUOTE *":      "id,name\n\"1\",\"a\tb|\"\"\\\n\"\n,\"\\.\"\n",
		"t (name) TO STDOUT (FORMAT csv, ESCAPE '\\')":   "\"a\tb|\\\"\\\\\n\"\n\"\\\\.\"\n",
		"t (id) TO STDOUT (FORMAT csv, NULL '1')":        "\"1\"\n1\n",
		"BINARY t (id) TO STDOUT": "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00" +
			"\x00\x01\x00\x00\x00\x04\x00\x00\x00\x01\x00\x01\xff\xff\xff\xff\xff\xff",
		"(SELECT id FROM t WHERE id > 1) TO STDOUT CSV HEADER": "id\n",

		`(SELECT 1, NULL::text) TO STDOUT (DELIMITER E'\t', NULL '\N')`: "1\t\\N\n",
	} {
		if got := copyOut(t, conn, "COPY "+options); got != want {
			t.Errorf("COPY %s:\n got %q\nwant %q", options, got, want)
		}
	}
}

func newCopyTable(t *testing.T) *pgx.Conn {
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE t (id Nullable(Int32), name Nullable(String)) ENGINE = Memory")
	return conn
}

func TestCopyFormats(t *testing.T) {
	t.Parallel()
	conn := newCopyTable(t)
	checkCopyCases(t, conn, postgresCopyCases())
	checkCopyTo(t, conn)
}

func TestCopyOfFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	conn := newCopyTable(t)
	checkCopyCases(t, conn, []copyCase{
		{"CSV", "\uFEFF1,a\r\n\r\n2,b\n\n", "1,a\n2,b\n"},
		{"CSV HEADER", "Report,\n,\nid,name\n1,a\n", "1,a\n"},
		{"CSV HEADER", "id;name;\n1;a,b;\n", "1,\"a,b\"\n"},
		{"CSV HEADER", "id,name,\n1,a,lost\n", "22P04"},
		{"CSV", "1.0,a\n", "1,a\n"},
		{"CSV HEADER", "\nID,Name\n1,a\n", "1,a\n"},
		{"(FORMAT csv, ENCODING 'UTF-16')", "\xff\xfe1\x00,\x00a\x00", "1,a\n"},
		{"", "1\ta\n\\.\n2\tb\n", "22P04"},
	})
	for _, c := range []copyCase{
		{"CSV", "1;a\n", "DELIMITER ';'"},
		{"CSV", "1\ta\n", `DELIMITER E'\t'`},
		{"", "1,a\n", "FORMAT csv"},
		{"CSV", "id,name\n1,a\n", "HEADER"},
		{"CSV HEADER", "name,id\n1,2\n", `("name", "id")`},
		{"CSV HEADER", "Sales,2024\nid,name\n1,a\n", "above the header"},
	} {
		_, err := copyIn(t, conn, "COPY t FROM STDIN "+c.options, c.data)
		if failure, ok := errors.AsType[*pgconn.PgError](err); !ok || !strings.Contains(failure.Hint, c.want) {
			t.Errorf("COPY %s of %q: got %#v, want a hint of %s", c.options, c.data, err, c.want)
		}
	}
	mustExec(t, conn, "CREATE TABLE days (day Date) ENGINE = Memory")
	must(copyIn(t, conn, "COPY days FROM STDIN (DATESTYLE 'DMY')", "03/04/2024\n"))(t)
	must(copyIn(t, conn, "COPY days FROM STDIN", "Apr 3, 2024\n"))(t)
	wantText(t, conn, "SELECT DISTINCT day FROM days", "2024-04-03")
}

func TestCopyIsAllOrNothing(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn,
		`CREATE TABLE t (id UInt32, name LowCardinality(String), twice UInt64 DEFAULT id * 2,
		CONSTRAINT small CHECK id < 1000000)
		ENGINE = MergeTree ORDER BY id`)
	const rows = 30_000 // several blocks, so that some are spooled
	var lines strings.Builder
	for id := range rows {
		fmt.Fprintf(&lines, "%d\t%0100d\n", id, id%7)
	}
	const sql = "COPY T (ID, name) FROM STDIN"

	_, err := copyIn(t, conn, sql, lines.String()+"-1\tx\n")
	wantContains(t, wantState(t, err, sqlstate.NumericValueOutOfRange).Where, `line 30001, column id: "-1"`)
	_, err = copyIn(t, conn, sql, "1\t\\N\n"+lines.String()+"a later fault\n")
	wantContains(t, wantState(t, err, sqlstate.NotNullViolation).Where, "line 1, column name")
	_, err = conn.PgConn().CopyFrom(t.Context(),
		io.MultiReader(strings.NewReader(lines.String()+"\\.\n"), iotest.ErrReader(errors.New("gave up"))), sql)
	wantState(t, err, sqlstate.QueryCanceled)
	_, err = copyIn(t, conn, sql, "1000000\tx\n")
	wantContains(t, wantState(t, err, sqlstate.CheckViolation).Message, "may have been written")
	_, err = copyIn(t, conn, "COPY absent FROM STDIN", "")
	wantState(t, err, sqlstate.UndefinedTable)
	wantError(t, conn, "COPY t FROM '/some/file'", sqlstate.FeatureNotSupported)
	wantError(t, conn, "COPY (INSERT INTO t (id) VALUES (1)) TO STDOUT", sqlstate.FeatureNotSupported)
	wantText(t, conn, "SELECT count() FROM t", "0")

	if count := must(copyIn(t, conn, sql, lines.String()))(t); count != rows {
		t.Errorf("copied %d rows, want %d", count, rows)
	}
	if copyOut(t, conn, "COPY (SELECT id, name FROM t WHERE twice = id * 2 ORDER BY id) TO STDOUT") != lines.String() {
		t.Error("the rows that came out are not those that went in")
	}
	wantText(t, conn, "SELECT count() FROM system.parts WHERE database = currentDatabase()", "1")

	mustExec(t, conn, "BEGIN READ ONLY")
	_, err = copyIn(t, conn, sql, "1\tx\n")
	wantState(t, err, sqlstate.ReadOnlyTransaction)
}

func TestCopyOfATemporaryTable(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TEMPORARY TABLE scratch (n Int32) ENGINE = Memory")
	must(conn.CopyFrom(t.Context(), pgx.Identifier{"scratch"}, []string{"n"}, pgx.CopyFromRows([][]any{{1}, {2}})))(t)
	if got := copyOut(t, conn, "COPY scratch TO STDOUT"); got != "1\n2\n" {
		t.Errorf("got %q", got)
	}
}

func TestCopyIntoARunner(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, `CREATE TABLE done (n Int32) ENGINE = Memory;
		CREATE TABLE r (query String, database String, settings Map(String, String), name String,
		depends_on Array(String)) ENGINE = QueryRunner`)
	job := func(n int) string { return fmt.Sprintf("INSERT INTO %s.done VALUES (%d)", conn.Config().Database, n) }

	_, err := copyIn(t, conn, "COPY r (query, depends_on) FROM STDIN", job(1)+"\t{}\n"+job(2)+"\t{oops\n")
	wantContains(t, wantState(t, err, sqlstate.InvalidTextRepresentation).Where, "COPY r, line 2, column depends_on")
	mustExec(t, conn, "BEGIN")
	must(copyIn(t, conn, "COPY r (query) FROM STDIN", job(3)))(t)
	mustExec(t, conn, "ROLLBACK")

	must(copyIn(t, conn, "COPY r (query, settings) FROM STDIN CSV", job(4)+`,"{""max_threads"":""1""}"`))(t)
	rows := [][]any{{job(5), "first", nil}, {job(6), "second", []string{"first"}}}
	if count := must(conn.CopyFrom(t.Context(), pgx.Identifier{"r"}, []string{
		"query", "name", "depends_on",
	}, pgx.CopyFromRows(rows)))(t); count != 2 {
		t.Errorf("copied %d rows", count)
	}
	mustExec(t, conn, "SYSTEM WAIT QUERY RUNNER r")
	wantText(t, conn, "SELECT n FROM done ORDER BY n", "4\n5\n6")
}
