package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

const jobsFailed = sqlstate.ExternalRoutineException

// backfill is a runner `r` in a database of its own on the shared home server.
type backfill struct {
	t       *testing.T
	db      database
	conn    *pgx.Conn
	notices *[]*pgconn.Notice
}

func newBackfill(t *testing.T, settings string) backfill {
	t.Parallel()
	b := backfill{t: t, db: newDatabase(t)}
	b.conn, b.notices = b.db.connectWithNotices(t)
	b.exec("CREATE TABLE r (query String, cleanup String, name String, depends_on Array(String), " +
		"database String DEFAULT '" + b.db.name + "') ENGINE = QueryRunner SETTINGS " + settings)
	return b
}

func (b backfill) exec(sql string) {
	b.t.Helper()
	mustExec(b.t, b.conn, sql)
}

// onHome runs ClickHouse's own SQL, in which $. is the database, past clickrunner.
func (b backfill) onHome(sql string) string {
	b.t.Helper()
	return shared(b.t).home.Query(b.t, strings.ReplaceAll(sql, "$.", b.db.name+"."))
}

func (b backfill) wantOnHome(sql, want string) {
	b.t.Helper()
	if got := b.onHome(sql); got != want {
		b.t.Errorf("%s: got %q, want %q", sql, got, want)
	}
}

// queue takes the values of query, cleanup and name, as far as they are given, and returns the job's id.
func (b backfill) queue(values ...string) string {
	b.t.Helper()
	for i, value := range values {
		values[i] = sqllex.StandardString(value)
	}
	return queryText(b.t, b.conn, "INSERT INTO r VALUES ("+strings.Join(values, ", ")+") RETURNING job_id")
}

func (b backfill) wait() { b.exec("SYSTEM WAIT QUERY RUNNER r") }

func (b backfill) wantLog(columns, want string) {
	b.t.Helper()
	wantText(b.t, b.conn, "SELECT "+columns+" FROM system.query_runner_log WHERE runner_database = '"+b.db.name+
		"' ORDER BY job_id, attempt", want)
}

func (b backfill) wantUnresolved(count int) {
	b.t.Helper()
	awaitText(b.t, b.conn, runnerCounts(b.db, "unresolved"), fmt.Sprint(count))
}

// told runs a statement and returns its notices.
func (b backfill) told(sql string) string {
	b.t.Helper()
	*b.notices = nil
	b.exec(sql)
	var text strings.Builder
	for _, notice := range *b.notices {
		fmt.Fprintln(&text, notice.Severity, notice.Message, notice.Detail, notice.Hint)
	}
	return text.String()
}

// halfway is a job that stores 500 of its 1,000 rows in t, in 2 partitions, and then fails while `broken` has a row.
const halfway = `INSERT INTO t SELECT number % 2, number + throwIf(number >= 500 AND (SELECT count() FROM broken) > 0)
	FROM numbers(1000) SETTINGS max_block_size = 100, min_insert_block_size_rows = 100, max_threads = 1`

func (b backfill) makeHalfwayTables() {
	b.onHome("CREATE TABLE $.t (part UInt8, n UInt64) ENGINE = MergeTree PARTITION BY part ORDER BY n")
	b.onHome("CREATE TABLE $.broken ENGINE = Memory AS SELECT 1")
}

const countRows = "SELECT count(), uniqExact(n) FROM $.t"

func TestAWriteThatFailsInAViewIsNotSentAgain(t *testing.T) {
	b := newBackfill(t, "max_retries = 3")
	b.onHome("CREATE TABLE $.hits (d Date) ENGINE = MergeTree ORDER BY d")
	b.onHome("CREATE MATERIALIZED VIEW $.days ENGINE = MergeTree PARTITION BY d ORDER BY d AS SELECT d FROM $.hits")
	id := b.queue("INSERT INTO hits SELECT toDate(19000) + number FROM numbers(365)")
	b.wait()
	b.wantLog("attempt, status, effect, exception LIKE '%RESOLVE JOB "+id+" AS OK%'", "1|FAILED|possible|t")
	b.wantOnHome("SELECT count() <= 365 FROM $.hits", "1")
}

func TestAWriteToAFullShardIsNotSentAgain(t *testing.T) {
	b := newBackfill(t, "max_retries = 8")
	for i, shard := range shared(t).shards {
		shard.Query(t, "CREATE DATABASE "+b.db.name)
		shard.Query(t, "CREATE TABLE "+b.db.name+".source ENGINE = MergeTree ORDER BY n AS "+
			"SELECT number AS n FROM numbers(1000)")
		shard.Query(t,
			fmt.Sprintf("CREATE TABLE %s.t ENGINE = MergeTree ORDER BY n SETTINGS parts_to_throw_insert = %d, "+
				"parts_to_delay_insert = 99 AS SELECT toUInt64(0) AS n", b.db.name, 1+i*99))
	}
	for _, table := range []string{"source", "t"} {
		b.onHome(fmt.Sprintf("CREATE TABLE $.%[1]s (n UInt64) ENGINE = Distributed(%s, %s, %[1]s, n)",
			table, sharedCluster, b.db.name))
	}
	b.queue("INSERT INTO t SELECT n FROM source")
	b.wait()
	b.wantLog("attempt, status, effect", "1|FAILED|possible")
	if got := shared(t).shards[1].Query(t, "SELECT count() <= 1001 FROM "+b.db.name+".t"); got != "1" {
		t.Error("the healthy shard has rows twice")
	}
}

func TestEffectIsNoneOnlyWithProof(t *testing.T) {
	b := newBackfill(t, "threads = 1")
	b.makeHalfwayTables()
	for _, table := range []string{"a", "b", "gone"} {
		b.onHome("CREATE TABLE $." + table + " (n UInt64) ENGINE = MergeTree ORDER BY n")
	}
	b.onHome("CREATE TABLE $.full ENGINE = MergeTree ORDER BY n SETTINGS parts_to_throw_insert = 1 AS SELECT 1 AS n")
	b.onHome("CREATE MATERIALIZED VIEW $.v TO $.full AS SELECT n FROM $.b")
	var want []string
	for _, c := range [][2]string{
		{"SELECT 1", "full"},
		{"SELECT throwIf(number = 1) FROM numbers(2)", "none"},
		{"INSERT INTO missing SELECT 1", "none"},
		{"INSERT INTO t SELECT * FROM missing", "none"},
		{"INSERT INTO t (missing) VALUES (1)", "none"},
		{"INSERT INTO t SELEC", "none"},
		{"INSERT INTO full SELECT 2", "none"},
		{"INSERT INTO full SELECT 2 SETTINGS max_insert_threads = 2", "possible"},
		{"INSERT INTO b SELECT 2", "possible"},
		{"INSERT INTO t VALUES (1, 1), (1, missing)", "possible"},
		{"INSERT INTO t SELECT 1, throwIf(number = 1, 'x', toInt16(60)) FROM numbers(2) " +
			"SETTINGS allow_custom_error_code_in_throwif = 1", "possible"},
		{halfway, "possible"},
		{"ALTER TABLE missing UPDATE a = 1, b = 2 WHERE 1", "none"},
		{"ALTER TABLE missing ADD COLUMN a Int8, ADD COLUMN b Int8", "none"},
		{"ALTER TABLE a DROP COLUMN missing", "none"},
		{"ALTER TABLE t DROP PARTITION 7, ATTACH PARTITION 7 FROM missing", "possible"},
		{"CREATE TABLE a (n UInt64) ENGINE = Memory", "none"},
		{"CREATE TABLE c ENGINE = Memory AS SELECT * FROM missing", "none"},
		{"CREATE TABLE d (n UInt8) ENGINE = Memory AS SELECT * FROM missing", "possible"},
		{"DROP TABLE missing", "none"},
		{"DROP TABLE gone, missing", "possible"},
		{"RENAME TABLE a TO a2, missing TO b2", "possible"},
	} {
		b.queue(c[0])
		want = append(want, c[0]+"|"+c[1])
	}
	b.wait()
	b.wantLog("query, effect", strings.Join(want, "\n"))
	b.wantOnHome("EXISTS $.gone", "0") // which is why that one is not none
}

func TestRetryHoldsBackAPartialWriteUntilItIsResolved(t *testing.T) {
	b := newBackfill(t, "threads = 1")
	b.makeHalfwayTables()
	id := b.queue(halfway, "", "fill")
	b.exec("INSERT INTO r (query, depends_on) VALUES ('SELECT 1', ['fill']), ('INSERT INTO late SELECT 1', [])")
	wantError(t, b.conn, "SYSTEM WAIT QUERY RUNNER r STRICT", jobsFailed)
	b.wantUnresolved(3)
	b.onHome("TRUNCATE $.broken")
	b.onHome("CREATE TABLE $.late (n UInt8) ENGINE = Memory")

	plan := strings.Split(queryText(t, b.conn, "SYSTEM RETRY QUERY RUNNER r DRY RUN"), "\n")
	if len(plan) != 3 {
		t.Fatalf("got %q", plan)
	}
	wantContains(t, plan[0], id+"|fill|0|FAILED|possible|hold back|", "WHERE job_id = "+id+" FORCE")
	wantContains(t, plan[1], "|CANCELED|none|hold back|", "That is job "+id)
	wantContains(t, plan[2], "|FAILED|none|retry|")
	b.wantOnHome("SELECT count() FROM $.late", "0")

	wantContains(t, b.told("SYSTEM RETRY QUERY RUNNER r"),
		"queued again: 1", "WARNING jobs not retried: 1",
		"may have taken effect", "SYSTEM RESOLVE JOB "+id+" AS FAILED")
	wantError(t, b.conn, "SYSTEM WAIT QUERY RUNNER r STRICT", jobsFailed)
	wantContains(t, b.told("SYSTEM WAIT QUERY RUNNER r"), "unresolved jobs", ": 2")
	wantError(t, b.conn, "SYSTEM WAIT QUERY RUNNER r STRICT ALL", jobsFailed)
	wantError(t, b.db.connect(t), "SYSTEM WAIT QUERY RUNNER r STRICT", jobsFailed)
	wantError(t, b.conn, "SYSTEM RETRY QUERY RUNNER r FORCE", sqlstate.SyntaxError)

	b.onHome("TRUNCATE $.t")
	mustExec(t, b.conn, "SYSTEM RESOLVE JOB $1 AS FAILED", id)
	b.wantUnresolved(2)
	b.exec("SYSTEM RETRY QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r STRICT ALL")
	b.wantOnHome(countRows, "1000\t1000")
	b.wantOnHome("SELECT count() FROM $.late", "1")
	b.wantUnresolved(0)
	wantError(t, b.conn, "SYSTEM RESOLVE JOB "+id+" AS OK", sqlstate.ObjectNotInPrerequisiteState)
	wantError(t, b.conn, "SYSTEM RESOLVE JOB 0 AS OK", sqlstate.UndefinedObject)
}

func TestResolvingAJobAsOKFreesItsDependents(t *testing.T) {
	b := newBackfill(t, "threads = 1")
	b.makeHalfwayTables()
	id := b.queue(halfway, "", "fill")
	const dependent = "INSERT INTO r (query, depends_on) VALUES ('SELECT 1', ['fill'])"
	b.exec(dependent)
	b.wait()
	stored := b.onHome(countRows)
	wantError(t, b.conn, "SYSTEM RESOLVE JOB "+id+" SHARD 2 AS OK", sqlstate.ObjectNotInPrerequisiteState)
	b.exec("SYSTEM RESOLVE JOB " + id + " AS OK")
	b.exec(dependent + "; SYSTEM RETRY QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r STRICT ALL")
	b.wantLog("status, effect, resolved_by", "FAILED|possible|\nOK|full|admin\nCANCELED|none|\nOK|full|\nOK|full|")
	b.wantOnHome(countRows, stored)
}

func TestEachWayMakesAPartialWriteRepeatable(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, settings, cleanup, retry, final string }{
		{"cleanup", "threads = 1", "ALTER TABLE t DELETE WHERE 1", "", ""},
		{"idempotent", "idempotent = 1", "", "", " FINAL"},
		{"force", "threads = 1", "", " WHERE status = 'FAILED' FORCE", " FINAL"},
		{"append", "atomic = 'append'", "", "", ""},
		{"replace", "atomic = 'replace'", "", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBackfill(t, c.settings)
			b.makeHalfwayTables()
			if c.final != "" {
				b.onHome("CREATE OR REPLACE TABLE $.t (part UInt8, n UInt64) ENGINE = ReplacingMergeTree ORDER BY n")
			}
			b.queue(halfway, c.cleanup)
			b.wait()
			if isEmpty := b.onHome(countRows) == "0\t0"; isEmpty != strings.HasPrefix(c.settings, "atomic") {
				t.Errorf("after the failure the table has %s", b.onHome(countRows))
			}
			b.onHome("TRUNCATE $.broken")
			b.exec("SYSTEM RETRY QUERY RUNNER r" + c.retry + "; SYSTEM WAIT QUERY RUNNER r STRICT ALL")
			b.wantOnHome(countRows+c.final, "1000\t1000")
			b.wantOnHome("SELECT groupArray(name) FROM system.tables WHERE database = '"+b.db.name+"'",
				"['broken','t']")
		})
	}
}

func TestAJobIsNotRepeatedAfterACleanupThatFails(t *testing.T) {
	b := newBackfill(t, "threads = 1")
	b.makeHalfwayTables()
	b.queue(halfway, "TRUNCATE TABLE missing")
	b.wait()
	stored := b.onHome(countRows)
	b.onHome("TRUNCATE $.broken")
	b.exec("SYSTEM RETRY QUERY RUNNER r")
	failure := wantError(t, b.conn, "SYSTEM WAIT QUERY RUNNER r STRICT", jobsFailed)
	wantContains(t, failure.Detail, "cleanup", "missing")
	b.wantOnHome(countRows, stored)
	wantContains(t, queryText(t, b.conn, "SYSTEM RETRY QUERY RUNNER r DRY RUN"), "|possible|retry|")
}

func TestAtomicReplaceTouchesOnlyItsPartitions(t *testing.T) {
	b := newBackfill(t, "atomic = 'replace'")
	b.makeHalfwayTables()
	b.onHome("INSERT INTO $.t VALUES (1, 10), (2, 20), (3, 30)")
	b.queue("INSERT INTO " + b.db.name + ".`t` (n, part) VALUES (11, 1), (21, 2)")
	b.exec("SYSTEM WAIT QUERY RUNNER r STRICT")
	b.wantOnHome("SELECT arraySort(groupArray(n)) FROM $.t", "[11,21,30]")
	b.wantLog("written_rows, effect", "2|full")
}

func TestAtomicReplaceKeepsASiblingsRows(t *testing.T) {
	b := newBackfill(t, "atomic = 'replace', threads = 1")
	b.makeHalfwayTables()
	into := "('INSERT INTO " + b.db.name + ".t VALUES "
	b.exec("INSERT INTO r (query) VALUES " + into + "(1, 10)'), " + into + "(1, 11)'), " + into + "(2, 20)')")
	for range 2 {
		failure := wantError(t, b.conn, "SYSTEM WAIT QUERY RUNNER r STRICT ALL", jobsFailed)
		wantContains(t, failure.Detail, "would replace partition 1")
		b.wantOnHome("SELECT arraySort(groupArray(n)) FROM $.t", "[10,20]")
		b.exec("SYSTEM RETRY QUERY RUNNER r")
	}
	b.wait()
	b.exec("INSERT INTO r (query) VALUES " + into + "(1, 12)')")
	b.wait()
	b.wantOnHome("SELECT arraySort(groupArray(n)) FROM $.t", "[12,20]")
}

func TestAtomicRefusesWhatItCannotStage(t *testing.T) {
	b := newBackfill(t, "atomic = 'append'")
	b.makeHalfwayTables()
	b.onHome("CREATE MATERIALIZED VIEW $.v ENGINE = Memory AS SELECT n FROM $.t")
	b.onHome("CREATE TABLE $.wide (n UInt64) ENGINE = Distributed(" + sharedCluster + ", default, t, n)")
	for _, query := range []string{
		"INSERT INTO t SELECT 1, 1", "INSERT INTO wide SELECT 1", "INSERT INTO broken SELECT 1", "TRUNCATE broken",
		"INSERT INTO FUNCTION null('n UInt8') SELECT 1", "SELECT 1",
	} {
		b.queue(query)
	}
	b.wait()
	b.wantLog("status, effect, exception LIKE '%cleanup%'", strings.TrimSpace(strings.Repeat("FAILED|none|t\n", 6)))
	b.wantOnHome("SELECT (SELECT count() FROM $.t), (SELECT count() FROM $.broken)", "0\t1")
}

// slowFill stores a row in t every 50 ms, for longer than any test.
const slowFill = `INSERT INTO t SELECT 1, number + sleepEachRow(0.05) FROM numbers(9000)
	SETTINGS max_block_size = 1, min_insert_block_size_rows = 1`

func TestEndingAnAtomicJobLeavesNoRowAndNoStagingTable(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"SYSTEM CANCEL QUERY RUNNER r", "DROP TABLE r"} {
		t.Run(end, func(t *testing.T) {
			b := newBackfill(t, "atomic = 'append', cluster = '"+sharedCluster+"'")
			shard, inDatabase := shared(t).shards[0], " WHERE database = '"+b.db.name+"'"
			shard.Query(t, "CREATE DATABASE "+b.db.name)
			shard.Query(t, "CREATE TABLE "+b.db.name+".t (part UInt8, n UInt64) ENGINE = MergeTree ORDER BY n")
			b.queue(slowFill)
			eventually(t, "staged rows", func() bool {
				return shard.Query(t, "SELECT count() FROM system.parts"+inDatabase) != "0"
			})
			b.exec(end)
			eventually(t, "the staging table to go", func() bool {
				return shard.Query(t, "SELECT name, total_rows FROM system.tables"+inDatabase) == "t\t0"
			})
			b.wantLog("status, effect", "CANCELED|none")
		})
	}
}

func TestAJobThatAPersonCancelledStaysCancelled(t *testing.T) {
	b := newBackfill(t, "threads = 1")
	b.makeHalfwayTables()
	b.exec("SYSTEM STOP QUERY RUNNER r")
	id := b.queue("TRUNCATE broken", "", "truncate")
	b.exec("INSERT INTO r (query, depends_on) VALUES ('SELECT 1', ['truncate']), ('SELECT * FROM late', [])")
	b.exec("SYSTEM CANCEL JOB " + id + "; SYSTEM START QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r")
	b.wantUnresolved(1)
	b.onHome("CREATE TABLE $.late (n UInt8) ENGINE = Memory")
	wantContains(t, b.told("SYSTEM RETRY QUERY RUNNER r"), "again: 1",
		"NOTICE jobs not retried: 2", "WHERE job_id = "+id)
	b.exec("SYSTEM WAIT QUERY RUNNER r STRICT ALL")
	b.wantOnHome("SELECT count() FROM $.broken", "1")

	// Nobody has cancelled a job that comes later.
	b.exec("INSERT INTO r (query, depends_on) VALUES ('SELECT 2', ['truncate'])")
	wantError(t, b.conn, "SYSTEM WAIT QUERY RUNNER r STRICT ALL", jobsFailed)
	b.exec("SYSTEM RETRY QUERY RUNNER r WHERE status = 'CANCELED'; SYSTEM WAIT QUERY RUNNER r STRICT ALL")
	b.wantOnHome("SELECT count() FROM $.broken", "0")
}

func TestStopSyncWaitsForTheRunningJobs(t *testing.T) {
	b := newBackfill(t, "threads = 1")
	b.makeHalfwayTables()
	b.exec("INSERT INTO r (query) SELECT 'INSERT INTO t SELECT 1, sleep(1)' FROM numbers(30)")
	b.exec("SYSTEM STOP QUERY RUNNER r SYNC")
	wantText(t, b.conn, runnerCounts(b.db, "running, succeeded"), "0|"+b.onHome("SELECT count() FROM $.t"))
	b.exec("SYSTEM CANCEL QUERY RUNNER r")
	b.wantOnHome("SELECT count() BETWEEN 1 AND 29 FROM $.t", "1")
}

func TestAnOverloadBacksOffForTheWholeServer(t *testing.T) {
	b := newBackfill(t, "max_retries = 100, threads = 4")
	b.onHome("CREATE TABLE $.t ENGINE = MergeTree ORDER BY n SETTINGS parts_to_throw_insert = 1 AS SELECT 1000 AS n")
	b.exec("INSERT INTO r (query) SELECT concat('INSERT INTO t SELECT ', toString(number)) FROM numbers(200)")
	b.exec("SET statement_timeout = '3s'")
	wantError(t, b.conn, "SYSTEM WAIT QUERY RUNNER r", sqlstate.QueryCanceled)
	wantContains(t, (*b.notices)[0].Message, "overloaded", "TOO_MANY_PARTS")
	b.exec("RESET statement_timeout")
	b.onHome("ALTER TABLE $.t MODIFY SETTING parts_to_throw_insert = 3000")
	b.exec("SYSTEM WAIT QUERY RUNNER r STRICT")
	b.wantOnHome(countRows, "201\t201")
	wantText(t, b.conn, "SELECT count(*) BETWEEN 1 AND 60 FROM system.query_runner_log WHERE status <> 'OK' AND "+
		"runner_database = '"+b.db.name+"'", "t")
}
