package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func wantOwner(t *testing.T, conn *pgx.Conn, sql, want string) {
	t.Helper()
	explained := queryText(t, conn, "EXPLAIN TRANSLATION "+sql)
	if !strings.HasSuffix(explained, "|"+want) {
		t.Errorf("%s\nis explained as %s; want the owner %s", sql, explained, want)
	}
}

func TestExplainTranslationShowsTheOwnerAndRunsNothing(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE t (a int); CREATE TABLE r (query String) ENGINE = QueryRunner")
	for owner, statements := range map[string][]string{
		"session": {"BEGIN", "SET TimeZone = 'Asia/Tokyo'", "SHOW TimeZone", "PREPARE p AS SELECT 1", "FETCH c"},
		"runners": {
			"INSERT INTO r VALUES ('SELECT 1')", "COPY r FROM STDIN", "SYSTEM STOP QUERY RUNNER r", "DESCRIBE r",
			"DROP TABLE t, r", "RENAME TABLE r TO q", "CREATE TABLE q (query String) ENGINE = QueryRunner",
		},
		"catalog": {
			"SELECT 1", "SELECT relname FROM pg_class", "SELECT set_config('TimeZone', 'Asia/Tokyo', false)",
			"SELECT count(*) FROM system.asynchronous_loader", "COPY (SELECT 1) TO STDOUT",
		},
		"clickhouse": {
			"SELECT a FROM t", "INSERT INTO t VALUES (1)", "COPY t FROM STDIN", "COPY t TO STDOUT", "DROP TABLE t",
			"RENAME TABLE t TO q", "SELECT 1 AS a INTO q", "SELECT toDate(1)", "DECLARE c CURSOR FOR TABLE t",
			"SELECT count() FROM system.query_runners", "SELECT count(*) FROM system.query_runner_log",
			"SELECT a FROM t WHERE a IN (SELECT relnatts FROM pg_class WHERE relname = 't')",
		},
	} {
		for _, sql := range statements {
			wantOwner(t, conn, sql, owner)
		}
	}
	wantText(t, conn, "SHOW TABLES", "r\nt")
	wantText(t, conn, "SHOW TimeZone", "UTC")
	wantText(t, conn, "SELECT submitted, is_stopped FROM system.query_runners WHERE database = current_schema()", "0|0")
	wantText(t, conn, "SELECT count(*) FROM t", "0")
	wantError(t, conn, "EXPLAIN TRANSLATION", sqlstate.SyntaxError)
	wantError(t, conn, "EXPLAIN TRANSLATION EXPLAIN SELECT 1", sqlstate.SyntaxError)
	wantError(t, conn, "EXPLAIN TRANSLATION SELECT missing FROM pg_class", sqlstate.UndefinedColumn)
}

// Whoever owns these, it must be settled before any value is at hand.
func TestAnOwnerHasEveryUnitAndZoneOfItsQuery(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS mode = 'synchronous'; "+
		"INSERT INTO r VALUES ('SELECT 1')")
	for _, from := range []string{
		"(SELECT now()) AS s (at)",
		"(SELECT start_time FROM system.asynchronous_loader WHERE pool = current_schema() || '.r') AS s (at)",
	} {
		for _, condition := range []string{
			"date_trunc('quarter', at) <= at", "extract(isodow FROM at) BETWEEN 1 AND 7",
			"at AT TIME ZONE 'Asia/Tokyo' > at AT TIME ZONE 'UTC'",
		} {
			wantText(t, conn, "SELECT "+condition+" FROM "+from, "t")
		}
	}
	for sql, parameter := range map[string]string{
		"SELECT date_trunc($1, now()) <= now()":                 "week",
		"SELECT regexp_replace('abc', $1, 'x', 'g') = 'xaxxcx'": "b*",
		"SELECT substring('abc' FROM $1::text) = 'a'":           "a.*?",
	} {
		var isTrue bool
		if err := conn.QueryRow(t.Context(), sql, parameter).Scan(&isTrue); err != nil || !isTrue {
			t.Errorf("%s with %q: %v, %v", sql, parameter, isTrue, err)
		}
	}
}

func TestABacklogChangesNoOwnerAndNoAnswer(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{})
	conn := startServer(t, serverOptions{home: node.DSN()}).connect(t)
	mustExec(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner; SYSTEM STOP QUERY RUNNER r")
	const jobs = " FROM system.asynchronous_loader WHERE pool = 'default.r'"
	const sql = "SELECT 10::numeric / 4, regexp_replace('abcd', 'a|ab', 'X'), quote_ident(pool)" + jobs + " LIMIT 1"
	check := func(pending int) {
		t.Helper()
		wantOwner(t, conn, sql, "catalog")
		wantText(t, conn, sql, `2.5000000000000000|Xcd|"default.r"`)
		wantText(t, conn, "SELECT count(*)"+jobs, fmt.Sprint(pending))
	}
	mustExec(t, conn, "INSERT INTO r VALUES ('SELECT 1')")
	check(1)
	mustExec(t, conn, "INSERT INTO r SELECT 'SELECT 1' FROM numbers(199999)")
	check(200_000)
	node.Kill()
	check(200_000)
	wantText(t, conn, "SELECT count(*) FROM (SELECT *"+jobs+") AS every_column", "200000")
	wantText(t, conn,
		"SELECT pool FROM system.asynchronous_loader ORDER BY pool = 'default.r' DESC LIMIT 1", "default.r")
}
