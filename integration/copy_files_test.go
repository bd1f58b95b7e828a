package integration

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestCopyNamesWhatIsWrongWithAFile(t *testing.T) {
	t.Parallel()
	conn := newCopyTable(t)
	for _, c := range []copyCase{
		// These are what psql leaves of UTF-16, since it cuts each line at its first NUL.
		{"(FORMAT csv, HEADER, ENCODING 'UTF-16')", "\xff\xfei", "iconv"},
		{"(FORMAT csv, HEADER, ENCODING 'UTF-16BE')", "", "iconv"},
		{"CSV HEADER", "i", "iconv"},
		{"(FORMAT csv, HEADER, ENCODING 'LATIN1')", "\xff\xfei\x00d\x00", "iconv"},
		{"(FORMAT csv, ENCODING 'WIN1252')", "\uFEFF1,é\n", "ENCODING 'UTF8'"},
		{"(FORMAT csv, HEADER, ENCODING 'LATIN1')", "\x1f\x8b\x08", "gzip -dc"},
		{"CSV", "PK\x03\x04\x14", "save it as CSV"},
		{"CSV", `"","a"`, `FORCE_NULL ("id")`},
		{"CSV", "n/a,a", "NULL 'n/a'"},
		{"CSV", `"1,234",a`, "between thousands"},
		{"CSV", `\N,a`, `NULL '\N'`},
	} {
		_, err := copyIn(t, conn, "COPY t FROM STDIN "+c.options, c.data)
		if failure, ok := errors.AsType[*pgconn.PgError](err); !ok || !strings.Contains(failure.Hint, c.want) {
			t.Errorf("COPY %s of %q: got %#v, want a hint of %s", c.options, c.data, err, c.want)
		}
	}
	checkCopyCases(t, conn, []copyCase{{"CSV HEADER", "id,name\n", ""}})
}

func TestCopyGuessesNoDate(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE t (day Date) ENGINE = Memory")
	checkCopyCases(t, conn, []copyCase{
		{"", "24-03-04\n", "22007"},
		{"", "03-03-04\n", "22007"},
		{"(DATESTYLE 'YMD')", "24-03-04\n", "2024-03-04\n"},
		{"(DATESTYLE 'DMY')", "24-03-04\n", "2004-03-24\n"},
		{"", "25/12/2024\n12/26/2024\n", "22008"},
		{"", "25/12/2024\n26/12/2024\n", "2024-12-25\n2024-12-26\n"},
		{"", "12/25/24\n", "2024-12-25\n"},
	})
}

func TestCopyLoadsClickHousesOwnExports(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t, "dialect=clickhouse")
	mustExec(t, conn, `CREATE TABLE t (id Nullable(Int32), code FixedString(4), words Array(String),
		pair Tuple(n Nullable(Int8), inside Tuple(String, FixedString(2), Array(String))), names Map(String, String))
		ENGINE = Memory; CREATE TABLE loaded AS t`)
	shared(t).home.Query(t, "INSERT INTO "+db.name+`.t VALUES
		(1, 'ab', ['it\'s', 'a\\b'], (1, ('x,"y', 'z', ['q\'', ''])), {'k\'': 'v\t'}),
		(NULL, '', ['a\tb', 'c\\'], (NULL, ('', '', [])), {})`)
	const contents = "SELECT hex(toString(groupArray((*,)))) FROM "
	for format, options := range map[string]string{
		"TSV": "", "TSVWithNames": "(HEADER)",
		"CSV": `(FORMAT csv, NULL E'\\N')`, "CSVWithNames": `(FORMAT csv, HEADER, NULL E'\\N')`,
	} {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+shared(t).home.HTTPAddr,
			strings.NewReader("SELECT * FROM "+db.name+".t FORMAT "+format)))(t)
		request.SetBasicAuth(testnode.Admin, testnode.Password)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		export := string(must(io.ReadAll(response.Body))(t))
		response.Body.Close()
		if _, err := copyIn(t, conn, "COPY loaded FROM STDIN "+options, export); err != nil {
			t.Errorf("%s: %v in %q", format, err, export)
		}
		wantText(t, conn, contents+"loaded", queryText(t, conn, contents+"t"))
		mustExec(t, conn, "TRUNCATE TABLE loaded")
	}
	_, err := copyIn(t, conn, "COPY loaded (words) FROM STDIN", `['a\\b']`)
	wantContains(t, wantState(t, err, sqlstate.BadCopyFileFormat).Hint, "FORMAT csv")
	must(copyIn(t, conn, "COPY loaded (words) FROM STDIN", `['it\\'s']`+"\n"+`{"a\\\\b"}`+"\n"+`["'c', \\"d"]`))(t)
	wantText(t, conn, "SELECT words[1] FROM loaded", "it's\na\\b\n'c', \"d")
}
