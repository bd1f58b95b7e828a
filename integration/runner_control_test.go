package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func TestChainsOfDDLOnAllShards(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn, "CREATE TABLE r (name String, depends_on Array(String), "+
		"query String) ENGINE = QueryRunner SETTINGS cluster = 'shards', shard = 'all'")
	// Every job comes before the one that it needs.
	var rows []string
	for i := range 10 {
		rows = append(rows, strings.NewReplacer("#", fmt.Sprint(i), "<db>", db.name).Replace(`
			('fill #', ['alter #'], 'INSERT INTO <db>.t# VALUES (#, ''v#'')'),
			('alter #', ['create #'], 'ALTER TABLE <db>.t# ADD COLUMN b String'),
			('create #', ['database'], 'CREATE TABLE <db>.t# (a Int32) ENGINE = MergeTree ORDER BY a')`))
	}
	mustExec(t, conn, "INSERT INTO r VALUES "+strings.Join(rows, ",")+
		", ('database', [], 'CREATE DATABASE "+db.name+"'); SYSTEM WAIT QUERY RUNNER r STRICT")
	for _, shard := range shared(t).shards {
		if got := shard.Query(t, "SELECT count(), countIf(_table = concat('t', a) AND b = concat('v', a)) FROM merge('"+
			db.name+"', '^t')"); got != "10\t10" {
			t.Errorf("%s has %q", shard.Addr, got)
		}
	}
}

func TestAFailureCancelsItsDependentsUntilItIsRetried(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn, notices := db.connectWithNotices(t)
	mustExec(t, conn, "CREATE TABLE r (name String, depends_on Array(String), query String, database String DEFAULT '"+
		db.name+"') ENGINE = QueryRunner")
	const insert = "INSERT INTO r (name, depends_on, query) VALUES "
	for _, graph := range []string{
		"('a', ['absent'], 'SELECT 1')", "('a', [], 'SELECT 1'), ('a', [], 'SELECT 1')",
		"('a', ['b'], 'SELECT 1'), ('b', ['a'], 'SELECT 1')",
	} {
		if _, err := tryQuery(t, conn, insert+graph); err == nil {
			t.Errorf("%s was accepted", graph)
		}
	}
	mustExec(t, conn,
		insert+"('a', [], 'SELECT * FROM late'), ('b', ['a'], 'SELECT 2'), ('other', [], 'SELECT absent')")
	if _, err := tryQuery(t, conn, "SYSTEM WAIT QUERY RUNNER r STRICT"); err == nil {
		t.Error("a strict wait passed over failures")
	}
	chain := queryText(t, conn,
		"SELECT status, exception FROM system.asynchronous_loader WHERE job = 'b' AND pool = '"+db.name+".r'")
	wantContains(t, chain, "CANCELED", "'b' -> ", "'a' failed", "late")

	mustExec(t, conn, "CREATE TABLE late (x Int8) ENGINE = Memory")
	mustExec(t, conn, "RENAME TABLE r TO renamed")
	mustExec(t, conn, "SYSTEM RETRY QUERY RUNNER renamed WHERE name = $1", "b")
	wantContains(t, (*notices)[len(*notices)-1].Message, "queued again: 2")
	mustExec(t, conn, "SYSTEM WAIT QUERY RUNNER renamed STRICT")
	wantContains(t, (*notices)[len(*notices)-1].Message, "unresolved jobs", ": 1")
	wantText(t, conn, loggedJobs(db, "name, status"), "a|FAILED\nb|CANCELED\nother|FAILED\na|OK\nb|OK")
}

func TestSteeringJobs(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn, "CREATE TABLE r (name String, query String) ENGINE = QueryRunner SETTINGS threads = 1")
	ids := strings.Fields(queryText(t, conn, "INSERT INTO r VALUES ('endless', '"+endlessJob+
		"'), ('a', 'SELECT 1'), ('b', 'SELECT 1'), ('c', 'SELECT 1') RETURNING job_id"))
	awaitText(t, conn,
		"SELECT job FROM system.asynchronous_loader WHERE is_executing = 1 AND job_id = "+ids[0], "endless")
	mustExec(t, conn, "SYSTEM CANCEL JOB "+ids[2])
	mustExec(t, conn, "SYSTEM PRIORITIZE JOB $1", ids[3])
	mustExec(t, conn, "SYSTEM CANCEL JOB "+ids[0]+"; SYSTEM WAIT QUERY RUNNER r")
	wantText(t, conn, "SELECT name, status FROM system.query_runner_log WHERE runner_database = "+
		"currentDatabase() ORDER BY start_time NULLS LAST", "endless|CANCELED\nc|OK\na|OK\nb|CANCELED")
	wantError(t, conn, "SYSTEM CANCEL JOB 0", sqlstate.UndefinedObject)

	mustExec(t, conn,
		"INSERT INTO r (query) SELECT '"+endlessJob+"' FROM numbers(5); ALTER TABLE r MODIFY SETTING threads = 3")
	awaitText(t, conn, runnerCounts(db, "running, pending"), "3|5")
	mustExec(t, conn, "SYSTEM CANCEL QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r")
	wantText(t, conn, runnerCounts(db, "submitted, succeeded, canceled, pending"), "9|2|7|0")
}

func TestALongWaitReportsProgress(t *testing.T) {
	t.Parallel()
	conn, notices := newDatabase(t).connectWithNotices(t)
	mustExec(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS mode = 'synchronous'")
	mustExec(t, conn, "INSERT INTO r VALUES ('SELECT absent'), "+
		"('SELECT sleepEachRow(1) FROM numbers(4) SETTINGS max_block_size = 1')")
	if count := len(*notices); count < 2 || (*notices)[0].Severity != "NOTICE" ||
		(*notices)[count-1].Severity != "WARNING" {
		t.Fatalf("got %d notices: %+v", count, *notices)
	}
	wantContains(t, (*notices)[0].Message, "1 failed", "left")
}

func TestTheBackfillExample(t *testing.T) {
	t.Parallel()
	conn := shared(t).connect(t)
	wantText(t, conn, string(must(os.ReadFile("../examples/backfill.sql"))(t)), "5000|50000")
	wantText(t, conn,
		"SELECT threads, succeeded, failed FROM system.query_runners WHERE database = 'backfill'", "8|5000|50")
}

func TestCancelWhereTakesOnlyTheChosenJobs(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, `CREATE TABLE ran (n Int32) ENGINE = Memory;
		CREATE TABLE r (name String, query String) ENGINE = QueryRunner; CREATE TABLE other AS r;
		SYSTEM STOP QUERY RUNNER r; SYSTEM STOP QUERY RUNNER other; INSERT INTO other VALUES ('day 1', 'SELECT 1');
		INSERT INTO r SELECT concat('day ', toString(number)),
			concat('INSERT INTO ', currentDatabase(), '.ran VALUES (', toString(number), ')') FROM numbers(6)`)
	wantError(t, conn, "SYSTEM CANCEL QUERY RUNNER r WHERE no_such_column", sqlstate.UndefinedColumn)
	wantError(t, conn, "SYSTEM CANCEL QUERY RUNNER r WHERE true) OR (true", sqlstate.SyntaxError)
	mustExec(t, conn, "SYSTEM CANCEL QUERY RUNNER r WHERE name = 'day 1' OR query LIKE '%(2)'")
	mustExec(t, conn, "SYSTEM CANCEL QUERY RUNNER r WHERE name = $1", "day 3")
	mustExec(t, conn, "SYSTEM CANCEL QUERY RUNNER r WHERE endsWith(name, '4') AND wait_reason = 'stopped'")
	mustExec(t, conn, "SYSTEM START QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r")
	wantText(t, conn, "SELECT n FROM ran ORDER BY n", "0\n5")
	wantText(t, conn, "SELECT name, canceled, pending FROM system.query_runners WHERE database = current_schema() "+
		"ORDER BY name", "other|0|1\nr|4|0")
	mustExec(t, conn, "DROP TABLE other")
}
