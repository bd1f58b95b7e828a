package integration

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

const (
	allJobColumns = "(query String, database String, settings Map(String, " +
		"String), name String, depends_on Array(String), event_time DateTime64(6))"
	// endlessJob runs until it is cancelled.
	endlessJob = "SELECT sum(sleepEachRow(0.05)) FROM system.numbers SETTINGS max_block_size = 1"
)

// loggedJobs is a query for some columns of the history of a database's runners.
func loggedJobs(db database, columns string) string {
	return "SELECT " + columns + " FROM system.query_runner_log WHERE runner_database = '" +
		db.name + "' ORDER BY job_id, shard"
}

// runnerCounts is a query for some columns of a database's runners.
func runnerCounts(db database, columns string) string {
	return "SELECT " + columns + " FROM system.query_runners WHERE database = '" + db.name + "' ORDER BY name"
}

func TestTheSpecificationRunsAsWritten(t *testing.T) {
	t.Parallel()
	target := testnode.Start(t, testnode.Options{})
	conn := startServer(t, serverOptions{clusters: clusterDSNs{"cluster_name": oneReplicaEach(target)}}).connect(t)
	const replay = `INSERT INTO runner (query, database, settings)
SELECT query, current_database, Settings
FROM system.query_log
WHERE type = 'QueryFinish' AND is_initial_query AND NOT is_internal AND query_kind = 'Select'
  AND event_time > now() - INTERVAL 1 HOUR;`
	mustExec(t, conn, `CREATE TABLE runner
(
    query String,
    database String,
    settings Map(LowCardinality(String), String)
)
ENGINE = QueryRunner
SETTINGS
    cluster = 'cluster_name',
    shard = '1',
    mode = 'asynchronous',
    threads = 4,
    max_queue_size = 1000;`)
	if tag := mustExec(t, conn, replay); tag.RowsAffected() != 0 {
		t.Errorf("a new server has %d queries to replay", tag.RowsAffected())
	}
	mustExec(t, conn, "SELECT sum(number) FROM numbers(10); SELECT uniq(number) FROM numbers(20)")

	// Neither the jobs nor clickrunner's own queries come round again, also
	// when the jobs run on the server whose log is read.
	for _, settings := range []string{"", "", "SETTINGS threads = 2", "SETTINGS threads = 3"} {
		if settings != "" {
			mustExec(t, conn, "CREATE OR REPLACE TABLE runner (query String, "+
				"database String, settings Map(String, String)) ENGINE = QueryRunner "+settings)
		}
		mustExec(t, conn, "SYSTEM FLUSH LOGS")
		if tag := mustExec(t, conn, replay); tag.RowsAffected() != 2 {
			t.Fatalf("replayed %d queries:\n%s", tag.RowsAffected(),
				queryText(t, conn, "SELECT query FROM system.query_log WHERE NOT is_internal"))
		}
		mustExec(t, conn, "SYSTEM WAIT QUERY RUNNER runner STRICT;")
	}
	mustExec(t, conn, "SYSTEM FLUSH LOGS")
	wantText(t, conn, "SELECT count(), min(is_internal) FROM system.query_log "+
		"WHERE type = 'QueryFinish' AND client_name LIKE '%QueryRunner'", "8|1")
	target.Query(t, "SYSTEM FLUSH LOGS")
	if got := target.Query(t, "SELECT count(), min(is_initial_query), min(Settings['discard_query_data']) "+
		"FROM system.query_log WHERE type = 'QueryFinish' AND query LIKE '%numbers(_0)%'"); got != "4\t1\t1" {
		t.Errorf("the target logged %q", got)
	}
	if row := queryText(t, conn,
		"SELECT *\nFROM system.asynchronous_loader\nLIMIT 1\nFORMAT Vertical"); strings.Count(row, "|") != 21 {
		t.Errorf("got %q", row)
	}
}

func TestEveryRowOfALargeInsertRunsOnce(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn,
		"CREATE TABLE seen (n UInt64) ENGINE = Memory; CREATE TABLE r (query String) ENGINE = QueryRunner")
	tag := mustExec(t, conn,
		"INSERT INTO r SELECT format('INSERT INTO "+db.name+".seen VALUES ({})', number) FROM numbers(5000)")
	mustExec(t, conn, "SYSTEM WAIT QUERY RUNNER r STRICT")
	if tag.String() != "INSERT 0 5000" {
		t.Errorf("got %s", tag)
	}
	wantText(t, conn, "SELECT count(), uniqExact(n) FROM seen", "5000|5000")
	wantText(t, conn, runnerCounts(db, "submitted, succeeded, pending"), "5000|5000|0")
}

func TestAStatedQueueWarnsOfWhatItDiscards(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn, notices := db.connectWithNotices(t)
	mustExec(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS threads = 1, "+
		"max_queue_size = 2; SYSTEM STOP QUERY RUNNER r")
	if tag := mustExec(t, conn, "INSERT INTO r SELECT 'SELECT 1' FROM numbers(20)"); tag.RowsAffected() != 3 ||
		len(*notices) != 1 {
		t.Fatalf("got %s and %d notices", tag, len(*notices))
	}
	wantContains(t, (*notices)[0].Severity+" "+(*notices)[0].Message, "WARNING", "17 of 20")
	mustExec(t, conn, "SYSTEM START QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r")
	wantText(t, conn, runnerCounts(db, "submitted, succeeded, discarded"), "20|3|17")
}

func TestEveryWayToWriteARowGivesTheSameJob(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t, "timezone=Asia/Tokyo")
	mustExec(t, conn, "CREATE TABLE r "+allJobColumns+
		" ENGINE = QueryRunner SETTINGS speed = 0; INSERT INTO r (query, name) VALUES ('SELECT 1', 'a b')")
	const query = `'SELECT ''\\'''`
	rows := []string{
		`VALUES (` + query + `, 'system', {'max_threads': '2'}, '', ['a b'], '2024-03-01 09:00:00.5')`,
		`VALUES (` + query +
			`, 'system', map('max_threads', 2), NULL, ARRAY['a b'], '2024-03-01T00:00:00.5Z'::timestamptz)`,
		`VALUES (` + query +
			`, 'system'::text, '{"max_threads": 2}'::jsonb, DEFAULT, '{"a b"}', '2024-03-01 01:00:00.5+01')`,
		`VALUES (` + query +
			`, 'system', 'max_threads => 2', '', '["a b"]', toDateTime64('2024-03-01 00:00:00.5', 3, 'UTC'))`,
		`VALUES (` + query + `, 'sys' || 'tem', map('max_threads', 1 + 1), ` +
			`'', [concat('a', ' b')], timestamptz '2024-03-01 00:00:00.5Z')`,
		`VALUES (` + query + ` || lower(''), lower('SYSTEM'), 'max_threads => ' || 1 + 1, '', ` +
			`concat('{"a', ' b"}'), timestamptz '2024-02-29 00:00:00.5Z' + interval '1 day')`,
		`VALUES (` + query + `, 'system', 'max_threads => 2', '', '{"a b"}', date '2024-03-01' + time '09:00:00.5')`,
		`SELECT ` + query + `, 'system', 'max_threads => 2', '', '{"a b"}', make_timestamp(2024, 3, 1, 9, 0, 0.5)`,
		`SELECT ` + query +
			`, toFixedString('system', 6), '"max_threads"=>"2"', NULL, ['a b'], '2024-03-01 09:00:00.5'`,
		`SELECT toLowCardinality(` + query +
			`), toNullable('system'), map('max_threads', 2), '', ['a b'], toDateTime64('2024-03-01 09:00:00.5', 6)`,
		`FORMAT JSONEachRow {"query": "SELECT '\\\\'", "database": "system", "settings": ` +
			`{"max_threads": "2"}, "depends_on": ["a b"], "event_time": "2024-03-01 09:00:00.5"}`,
	}
	for _, row := range rows {
		mustExec(t, conn, "INSERT INTO r "+row)
	}
	at := time.Date(2024, 3, 1, 0, 0, 0, 5e8, time.UTC)
	mustExec(t, conn, "INSERT INTO r VALUES ($1, $2, $3, $4, $5, $6)", `SELECT '\\'`,
		"system", map[string]string{"max_threads": "2"}, nil, []string{"a b"}, at)
	mustExec(t, conn, "INSERT INTO r VALUES ($1, lower($2), map('max_threads', $3), '', ARRAY[$4], $5)",
		`SELECT '\\'`, "SYSTEM", "2", "a b", at)
	mustExec(t, conn, "INSERT INTO r SELECT $1::text, 'system', 'max_threads=>2', '', ARRAY['a b'], $2::timestamptz",
		`SELECT '\\'`, at)
	mustExec(t, conn, "SYSTEM WAIT QUERY RUNNER r STRICT")
	wantText(t, conn, "SELECT count(), query, database, settings, depends_on, original_time FROM "+
		"system.query_runner_log WHERE runner_database = currentDatabase() AND name = '' GROUP BY ALL",
		fmt.Sprint(len(rows)+3, `|SELECT '\\'|system|{"max_threads":"2"}|{"a b"}|2024-03-01 09:00:00.5+09`))
}

func TestRowsKeepTheirOrderThroughExpressionsAndDefaults(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn, "CREATE TABLE r (query String, name String DEFAULT 'job ' || substring(query, "+
		"8), database String DEFAULT 'system') ENGINE = QueryRunner; SYSTEM STOP QUERY RUNNER r")
	var rows, want []string
	for i := range 450 {
		rows = append(rows, fmt.Sprintf([]string{
			"('SELECT %d', 'job %[1]d')", "('SELECT ' || %d, DEFAULT)", "('SELECT %d', NULL)",
		}[i%3], i))
		want = append(want, fmt.Sprintf("job %d|SELECT %[1]d|system", i))
	}
	rows = append(rows, "(left('SELECT 450"+strings.Repeat(" ", 300_000)+"', 10), NULL)")
	want = append(want, "job 450|SELECT 450|system")
	mustExec(t, conn, "INSERT INTO r (query, name) VALUES "+strings.Join(rows, ", ")+"; SYSTEM CANCEL QUERY RUNNER r")
	wantText(t, conn, loggedJobs(db, "name, query, database"), strings.Join(want, "\n"))
}

func TestAnInsertWithoutColumnsMayLeaveOutTheLastOnes(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn, "CREATE TABLE r (query String, database String DEFAULT 'system', "+
		"name String) ENGINE = QueryRunner SETTINGS mode = 'synchronous'")
	for _, rows := range []string{
		"VALUES ('SELECT 1')", "VALUES ('SELECT ' || abs(1))",
		"SELECT 'SELECT 1' FROM numbers(1)", "SELECT 'SELECT 1' FROM pg_type LIMIT 1",
	} {
		mustExec(t, conn, "INSERT INTO r "+rows)
	}
	wantError(t, conn, "INSERT INTO r VALUES ('SELECT 2', ''), ('SELECT 2')", sqlstate.SyntaxError)
	wantError(t, conn, "INSERT INTO r (query, name) VALUES ('SELECT 2')", sqlstate.SyntaxError)
	wantText(t, conn, loggedJobs(db, "query, database"), strings.TrimSpace(strings.Repeat("SELECT 1|system\n", 4)))
}

func TestJobsCanBeMadeFromTheCatalog(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn, `CREATE TABLE "a b" (x Int8) ENGINE = Memory; `+
		`CREATE TABLE r (query text CHECK (query <> '')) ENGINE = QueryRunner`)
	mustExec(t, conn, "INSERT INTO r SELECT format('CHECK GRANT SELECT ON %I.%I', "+
		"schemaname, tablename) FROM pg_tables WHERE schemaname = $1 ORDER BY tablename", db.name)
	mustExec(t, conn, "INSERT INTO r (VALUES ('SELECT 1')); SYSTEM WAIT QUERY RUNNER r STRICT")
	wantText(t, conn, loggedJobs(db, "replace(query, runner_database, 'db')"),
		"CHECK GRANT SELECT ON db.\"a b\"\nCHECK GRANT SELECT ON db.r\nSELECT 1")
	wantText(t, conn, "WITH r AS (SELECT typname FROM pg_type WHERE oid = 16) SELECT * FROM r", "bool")
	wantError(t, conn, "INSERT INTO r VALUES ('')", sqlstate.CheckViolation)
}

func TestABadRowQueuesNothing(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn, "CREATE TABLE r "+allJobColumns+" ENGINE = QueryRunner")
	for rows, code := range map[string]sqlstate.Code{
		"(query) VALUES ('SELECT 1'), (NULL)":                  sqlstate.NotNullViolation,
		"(query) VALUES ('SELECT 1'), ('a', 'b')":              sqlstate.SyntaxError,
		"(query) VALUES ('SELECT 1'), (absent())":              sqlstate.UndefinedFunction,
		"(query) VALUES ('SELECT 1'), (arrayJoin(['a', 'b']))": sqlstate.SyntaxError,
		"(query) VALUES ('SELECT 1'), (['a'])":                 sqlstate.DatatypeMismatch,
		"(query) EXPLAIN SELECT 1":                             sqlstate.SyntaxError,
		"(query) VALUES ('SELECT 1'), ($1)":                    sqlstate.UndefinedParameter,
		"(query, settings) VALUES ('SELECT 1', ''), ('SELECT 1', " +
			"'{max_threads')": sqlstate.InvalidTextRepresentation,
		"(query, event_time) VALUES ('SELECT 1', NULL), ('SELECT 1', 'soon')":       sqlstate.InvalidDatetimeFormat,
		"(query, depends_on) SELECT 'SELECT 1', [NULL]":                             sqlstate.NullValueNotAllowed,
		"(query) SELECT toString(intDiv(1, 99999 - number)) FROM numbers(100000)":   sqlstate.DivisionByZero,
		"(query, name) SELECT 'SELECT 1', 'x' FROM numbers(1) RETURNING job_id + 1": sqlstate.FeatureNotSupported,
	} {
		wantError(t, conn, "INSERT INTO r "+rows, code)
	}
	wantText(t, conn, runnerCounts(db, "submitted"), "0")
}

func TestRowsAreHeldUntilSyncOrCommit(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn, watcher := db.connect(t), db.connect(t)
	mustExec(t, conn, "CREATE TABLE r "+allJobColumns+" ENGINE = QueryRunner SETTINGS mode = 'synchronous'")
	send := func(queries ...*string) error {
		var batch pgx.Batch
		for _, query := range queries {
			batch.Queue("INSERT INTO r (query) VALUES ($1)", query)
		}
		return conn.SendBatch(t.Context(), &batch).Close()
	}
	wantState(t, send(new("SELECT 0"), new("SELECT 0"), nil), sqlstate.NotNullViolation)
	if err := send(new("SELECT 1"), new("SELECT 2")); err != nil {
		t.Fatal(err)
	}
	mustExec(t, conn, "BEGIN; INSERT INTO r (query) VALUES ('SELECT 0'); ROLLBACK")
	mustExec(t, conn, "BEGIN; INSERT INTO r (query, depends_on) VALUES ('SELECT 3', "+
		"['later']); SAVEPOINT s; INSERT INTO r (query) VALUES ('SELECT 0'); ROLLBACK TO s")
	id := queryText(t, conn, "INSERT INTO r (query, name) VALUES ('SELECT 4', 'later') RETURNING job_id")
	wantText(t, watcher, runnerCounts(db, "submitted"), "2")
	mustExec(t, conn, "COMMIT")
	wantText(t, watcher, loggedJobs(db, "query, status"), "SELECT 1|OK\nSELECT 2|OK\nSELECT 3|OK\nSELECT 4|OK")
	wantText(t, watcher, "SELECT name FROM system.query_runner_log WHERE job_id = "+id, "later")

	wantError(t, conn, "BEGIN; INSERT INTO r (query) VALUES ('SELECT 0'); SYSTEM WAIT QUERY RUNNER r",
		sqlstate.ActiveTransaction)
	wantError(t, conn, "ROLLBACK; BEGIN READ ONLY; INSERT INTO r (query) VALUES ('SELECT 0')",
		sqlstate.ReadOnlyTransaction)
	wantText(t, watcher, runnerCounts(db, "submitted"), "4")
}

func TestAPreparedInsertFollowsItsName(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn, other := db.connect(t), db.connect(t)
	const insert = "INSERT INTO Jobs (query) VALUES ($1)"
	mustExec(t, other, "CREATE TABLE jobs (query String) ENGINE = QueryRunner SETTINGS mode = 'synchronous'")
	mustExec(t, conn, insert, "SELECT 1")
	mustExec(t, other, "CREATE TABLE Jobs (query String) ENGINE = Memory")
	mustExec(t, conn, insert, "SELECT 2")
	wantText(t, other, loggedJobs(db, "query"), "SELECT 1")
	wantText(t, other, "SELECT query FROM Jobs", "SELECT 2")
	mustExec(t, other, "SET search_path = system, "+db.name+"; INSERT INTO jobs VALUES ('SELECT 3')")
	wantText(t, conn, loggedJobs(db, "query"), "SELECT 1\nSELECT 3")
}

func TestANameIsNeverBothARunnerAndATable(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	var rivals sync.WaitGroup
	for _, engine := range []string{"QueryRunner", "Memory"} {
		conn := db.connect(t)
		rivals.Go(func() {
			for i := range 20 {
				if _, err := tryQuery(t, conn,
					fmt.Sprintf("CREATE TABLE IF NOT EXISTS t%d (query String) ENGINE = %s", i, engine)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	rivals.Wait()
	conn := db.connect(t)
	mustExec(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner; CREATE TABLE other (x int)")
	for _, statement := range []string{
		"CREATE TABLE R (x int)", "CREATE VIEW R AS SELECT 1", "SELECT 1 AS x INTO R", "ALTER TABLE other RENAME TO R",
	} {
		wantError(t, conn, statement, sqlstate.DuplicateTable)
	}
	mustExec(t, conn, "DROP TABLE r, other")
	wantText(t, conn, "SELECT (SELECT count() FROM system.tables WHERE database = currentDatabase() AND "+
		"engine = 'Memory') + count() FROM system.query_runners WHERE database = currentDatabase()", "20")
}

func TestATemporaryRunnerBelongsToItsSession(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn, other := db.connect(t), db.connect(t)
	create := "CREATE TEMPORARY TABLE " + db.name + " (query String) ENGINE = QueryRunner SETTINGS cluster = 'shards'"
	mustExec(t, conn, create+"; DISCARD TEMP; "+create)
	mustExec(t, conn, "INSERT INTO "+db.name+" VALUES ($1)", endlessJob)
	listed := "SELECT running FROM system.query_runners WHERE name = '" + db.name + "'"
	awaitText(t, conn, listed, "1")
	wantText(t, other, listed, "")
	wantError(t, other, "INSERT INTO "+db.name+" VALUES ('SELECT 1')", sqlstate.UndefinedTable)
	conn.Close(t.Context())
	awaitText(t, other, "SELECT status FROM system.query_runner_log WHERE runner = '"+db.name+"'", "CANCELED")
}

func TestDropTakesJobsAwayFromThoseWhoWait(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn, inserter := db.connect(t), db.connect(t)
	mustExec(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS cluster = 'shards', "+
		"mode = 'synchronous', threads = 1")
	job := endlessJob + ", log_comment = '" + db.name + "'"
	failed := make(chan error)
	go func() {
		_, err := inserter.Exec(t.Context(), "INSERT INTO r VALUES ($1), ('SELECT 1')", job)
		failed <- err
	}()
	running := func() bool {
		return shared(t).shards[0].Query(t,
			"SELECT count() FROM system.processes WHERE Settings['log_comment'] = '"+db.name+"'") == "1"
	}
	eventually(t, "the job's start", running)
	mustExec(t, conn, "DROP DATABASE "+db.name)
	if <-failed == nil {
		t.Error("the INSERT succeeded without its jobs")
	}
	eventually(t, "the job's end", func() bool { return !running() })
	wantText(t, shared(t).connect(t), loggedJobs(db, "status"), "CANCELED\nCANCELED")
}

func TestDefinitionsSurviveARestart(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{
		Users: []testnode.User{
			{Name: "reader", Password: "pw", Grants: []string{"SELECT ON *.*"}, Profile: "<readonly>1</readonly>"},
		},
	})
	down := testnode.Start(t, testnode.Options{})
	down.Kill()
	server := startServer(t, serverOptions{
		home: node.DSN(), clusters: clusterDSNs{"c": {{down.DSN(), node.DSNAs("reader", "pw")}, {down.DSN()}}},
	})
	conn := server.connect(t)
	mustExec(t, conn,
		`CREATE TABLE a (query String) ENGINE = QueryRunner SETTINGS cluster = 'c', shard = 'all',
			unreachable_timeout = 0; RENAME TABLE a TO r;
		ALTER TABLE r MODIFY SETTING threads = 2; COMMENT ON TABLE r IS 'kept';
		CREATE TABLE away AS r; DETACH TABLE away PERMANENTLY; CREATE TABLE gone AS r; DROP TABLE gone`)
	definition := queryText(t, conn, "SHOW CREATE TABLE r")
	server.restart(t)
	conn = server.connect(t)
	wantText(t, conn, "SHOW TABLES", "r")
	wantText(t, conn, "SHOW CREATE TABLE r", definition)

	// A dead replica is passed over for a read-only one, and a dead shard is recorded.
	mustExec(t, conn, "INSERT INTO r VALUES ('SELECT 1'); SYSTEM WAIT QUERY RUNNER r")
	wantText(t, conn, "SELECT shard, status, replica FROM system.query_runner_log ORDER BY shard",
		"1|OK|"+node.Addr+"\n2|FAILED|"+down.Addr)
	wantText(t, conn, "SELECT type FROM system.query_log WHERE is_internal AND query_kind = "+
		"'None' AND query = 'SELECT 1' ORDER BY toInt8(type)", "QueryStart\nQueryFinish\nExceptionBeforeStart")
}
