package integration

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func newBatchTables(t *testing.T) *pgx.Conn {
	conn := newDatabase(t).connect(t)
	for _, table := range []string{"a", "b"} {
		mustExec(t, conn, "CREATE TABLE "+table+
			" (id Int32, name Nullable(String), CONSTRAINT positive CHECK id >= 0) ENGINE = MergeTree ORDER BY id")
	}
	return conn
}

func TestABatchOfInsertsIsOnePartForEachTable(t *testing.T) {
	t.Parallel()
	conn := newBatchTables(t)
	var batch pgx.Batch
	for id := range 200 {
		batch.Queue("INSERT INTO a VALUES ($1, $2)", id, nil)
		batch.Queue("INSERT INTO b (name, id) VALUES (upper($1), $2), ('fixed', $2 + 1000)", "it's", id)
	}
	results := conn.SendBatch(t.Context(), &batch)
	for i := range batch.Len() {
		if count := must(results.Exec())(t).RowsAffected(); count != int64(1+i%2) {
			t.Fatalf("statement %d inserted %d rows", i, count)
		}
	}
	if err := results.Close(); err != nil {
		t.Fatal(err)
	}
	wantText(t, conn, "SELECT table, rows FROM system.parts WHERE database = currentDatabase() ORDER BY table",
		"a|200\nb|400")
	wantText(t, conn, "SELECT name, min(id), max(id) FROM b GROUP BY name ORDER BY min(id)",
		"IT'S|0|199\nfixed|1000|1199")
	wantText(t, conn, "SELECT count(name) FROM a", "0")
}

func TestValuesAreDrawnForEachRowAndTheTimeOnce(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE drawn (k int, id uuid, at timestamptz, span interval)")
	var batch pgx.Batch
	for range 50 {
		batch.Queue("INSERT INTO drawn (k, id, at) VALUES ($1, gen_random_uuid(), now())", 1)
	}
	if err := conn.SendBatch(t.Context(), &batch).Close(); err != nil {
		t.Fatal(err)
	}
	wantText(t, conn, "SELECT count(DISTINCT id), count(DISTINCT at) FROM drawn", "50|1")

	// So many rows are translated in several parts.
	rows := strings.Repeat(", (2, gen_random_uuid(), now())", 10_000)
	mustExec(t, conn, "INSERT INTO drawn (k, id, at) VALUES "+rows[1:])
	wantText(t, conn, "SELECT count(DISTINCT id), count(DISTINCT at) FROM drawn WHERE k = 2", "10000|1")

	const insert = "INSERT INTO drawn (k, span) VALUES (3, INTERVAL '-1 day' * 1.5)"
	for _, style := range []string{"iso_8601", "postgres"} {
		mustExec(t, conn, "SET IntervalStyle = "+style)
		mustExec(t, conn, insert)
	}
	wantText(t, conn, "SELECT span, count(*) FROM drawn WHERE k = 3 GROUP BY 1", "-1 days -12:00:00|2")
}

func TestABatchSeesItsOwnRows(t *testing.T) {
	t.Parallel()
	conn := newBatchTables(t)
	var batch pgx.Batch
	var count int
	batch.Queue("INSERT INTO a (id) VALUES ($1)", 5)
	batch.Queue("INSERT INTO a (id) VALUES ((SELECT max(id) + 1 FROM a))")
	batch.Queue("INSERT INTO a (id) VALUES ($1)", 7)
	batch.Queue("SELECT sum(id) FROM a").QueryRow(func(row pgx.Row) error { return row.Scan(&count) })
	if err := conn.SendBatch(t.Context(), &batch).Close(); err != nil || count != 5+6+7 {
		t.Fatalf("got %d, %v", count, err)
	}
}

func TestAFailedBatchIsReportedAndWritesNothing(t *testing.T) {
	t.Parallel()
	conn := newBatchTables(t)
	for last, code := range map[string]sqlstate.Code{
		"-1": sqlstate.CheckViolation, "x": sqlstate.InvalidTextRepresentation,
	} {
		var batch pgconn.Batch
		for _, id := range []string{"1", "2", last} {
			batch.ExecParams("INSERT INTO a (id) VALUES ($1)", [][]byte{[]byte(id)}, nil, nil, nil)
		}
		_, err := conn.PgConn().ExecBatch(t.Context(), &batch).ReadAll()
		wantState(t, err, code)
	}
	wantText(t, conn, "SELECT count() FROM a", "0")
}

func TestABatchKeepsDistantTimesInExpressions(t *testing.T) {
	t.Parallel()
	conn := newBatchTables(t)
	var batch pgx.Batch
	for _, at := range []string{"1950-01-01 01:01:01.000005+00", "2290-01-01 01:01:01.000005+00"} {
		batch.Queue("INSERT INTO a VALUES (1, toString(addDays($1::timestamptz, 1), 'UTC'))", at)
		batch.Queue("INSERT INTO a VALUES (2, toString(arrayElement($1::timestamptz[], 1), 'UTC'))", `{"`+at+`"}`)
	}
	if err := conn.SendBatch(t.Context(), &batch).Close(); err != nil {
		t.Fatal(err)
	}
	wantText(t, conn, "SELECT name FROM a ORDER BY name",
		"1950-01-01 01:01:01.000005\n1950-01-02 01:01:01.000005\n2290-01-01 "+
			"01:01:01.000005\n2290-01-02 01:01:01.000005")
}
