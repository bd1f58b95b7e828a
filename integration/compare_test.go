package integration

import (
	"fmt"
	"testing"
)

func TestCompareWithFromSQL(t *testing.T) {
	p := newReplayPair(t)
	p.traffic(t, "CREATE VIEW v AS SELECT 1 AS k, 'old' AS s",
		"CREATE VIEW gone AS SELECT 1", "CREATE TABLE t (x UInt8) ENGINE = Memory")
	p.new.Query(t, "CREATE VIEW "+p.name+".v AS SELECT 1 AS k, 'new' AS s")
	conn := startServer(t, serverOptions{
		home: p.old.DSN(), clusters: clusterDSNs{"old": oneReplicaEach(p.old), "new": oneReplicaEach(p.new)},
	}).database(p.name).connect(t)
	mustExec(t, conn,
		`CREATE TABLE r (name String, query String, database String DEFAULT '`+p.name+`') ENGINE = QueryRunner
		SETTINGS cluster = 'new', compare_with = 'old', threads = 1, mode = 'synchronous'`)
	mustExec(t, conn,
		`INSERT INTO r (name, query) VALUES ('a', 'SELECT sum(number) FROM numbers(10)'),
		('b', 'SELECT sum(number) FROM numbers(20)'),
		('c', 'SELECT * FROM v'), ('d', 'SELECT * FROM gone'), ('e', 'SELECT rand64()'),
		('f', 'INSERT INTO t SELECT 1')`)
	own := fmt.Sprintf(" WHERE runner_database = '%s'", p.name)
	wantText(t, conn,
		"SELECT name, status, verdict, verdict_detail FROM system.query_runner_log"+own+" ORDER BY name", `a|OK|same|
b|OK|same|
c|OK|different|the rows differ
baseline: 1 | 'old'
target: 1 | 'new'
d|FAILED|error_new|
e|OK|unstable|the baseline disagrees with itself
f|CANCELED|skipped|not a read`)
	wantText(t, conn, "SELECT count(*) FROM t", "0")
	wantText(t, conn, `SELECT count, same, errors, read_rows, baseline_read_rows
		FROM system.query_runner_stats`+own+
		" AND normalized_query LIKE '%numbers%' AND p50_ms > 0 AND baseline_p99_ms > 0", "2|2|0|30|30")

	starts := "arraySort(groupArrayIf(toUnixTimestamp64Micro(query_start_time_microseconds), query LIKE '%numbers%'))"
	var baseline, target [2]int64
	must(fmt.Sscanf(p.logged(t, p.old, starts), "[%d,%d]", &baseline[0], &baseline[1]))(t)
	must(fmt.Sscanf(p.logged(t, p.new, starts), "[%d,%d]", &target[0], &target[1]))(t)
	if baseline[0] < target[0] == (baseline[1] < target[1]) {
		t.Errorf("the same side went first twice: %v, %v", baseline, target)
	}
}

func TestPacingFromSQLKeepsLagApartFromDuration(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn, `CREATE TABLE r (name String, query String, event_time DateTime64(6)) ENGINE = QueryRunner
		SETTINGS threads = 1, speed = 10, mode = 'synchronous'`)
	mustExec(t, conn, `INSERT INTO r VALUES ('c', 'SELECT 1', '2026-01-01 00:00:08'),
		('a', 'SELECT sleep(0.4)', '2026-01-01 00:00:00'), ('b', 'SELECT 1', '2026-01-01 00:00:01')`)
	// b is late, and c is due when it would have been without that.
	wantText(t, conn,
		`SELECT name, round((dateDiff('microsecond', schedule_time, start_time) / 1000 - lag_ms - first) / 100)
		FROM (SELECT *, min(dateDiff('microsecond', schedule_time, start_time) / 1000 - lag_ms) OVER () AS first
		      FROM system.query_runner_log WHERE runner_database = '`+db.name+`')
		WHERE name != 'b' OR lag_ms >= 300 ORDER BY start_time`, "a|0\nb|1\nc|8")
}
