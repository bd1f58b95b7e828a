//go:build clients

package integration

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

// What the tests of types and of COPY expect is what PostgreSQL does.
func TestTypesAndCopyInPostgreSQL(t *testing.T) {
	t.Parallel()
	conn := must(pgx.Connect(t.Context(), testpg.Start(t, sampleZone).URL()))(t)
	defer conn.Close(t.Context())
	for _, c := range append(twoWayTypes(), oneWayTypes()...) {
		answer := conn.PgConn().ExecParams(t.Context(), "SELECT $1, $1", [][]byte{
			append([]byte{}, c.text...),
		}, []uint32{uint32(c.oid())}, nil, []int16{0, 1}).Read()
		if answer.Err != nil || string(answer.Rows[0][0]) != c.text ||
			!bytes.Equal(answer.Rows[0][1], must(pgtypes.AppendBinary(nil, c.oid(), c.text))(t)) {
			t.Errorf("%s %q: PostgreSQL gives %q, %v", c.postgres, c.text, answer.Rows, answer.Err)
		}
	}
	mustExec(t, conn, "CREATE TABLE t (id integer, name text)")
	checkCopyCases(t, conn, postgresCopyCases())
	checkCopyTo(t, conn)
}

func TestPsqlCopiesFiles(t *testing.T) {
	t.Parallel()
	const data = "id,name,seen\n1,\"a,b\",2024-02-29 01:02:03+00\n2,,2024-03-01 00:00:00+00\n"
	in, out := filepath.Join(t.TempDir(), "in.csv"), filepath.Join(t.TempDir(), "out.csv")
	if err := os.WriteFile(in, []byte(data), 0o600); err != nil {
		t.Fatal(err)
	}
	output := newDatabase(t).psql(t, `SET TimeZone = 'UTC';
CREATE TABLE t (id UInt64, name Nullable(String), seen DateTime) ENGINE = MergeTree ORDER BY id;
\copy t from '`+in+`' csv header
\copy (SELECT * FROM t ORDER BY id) to '`+out+`' with (format csv, header)
COPY t (id) FROM STDIN;
3
\.
`)
	wantContains(t, output, "COPY 2\nCOPY 2\nCOPY 1\n")
	if got := string(must(os.ReadFile(out))(t)); got != data {
		t.Errorf("got %q", got)
	}
}
