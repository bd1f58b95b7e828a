package integration

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestTheLoaderTableHasClickHousesColumns(t *testing.T) {
	t.Parallel()
	peer, ours := contenders(t)
	columns := func(side contender) (described []string) {
		for line := range strings.Lines(side.answer("DESCRIBE system.asynchronous_loader")) {
			described = append(described, strings.Join(strings.Split(line, "|")[:2], " "))
		}
		return described
	}
	if want, got := strings.Join(columns(peer), ", "), strings.Join(columns(ours), ", "); got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
}

func TestSystemTablesAreOpenToAnySQL(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn,
		`CREATE TABLE r (query String, name String, depends_on Array(String))
		ENGINE = QueryRunner SETTINGS cluster = 'shards', mode = 'synchronous';
		INSERT INTO r VALUES ('SELECT 1', 'a', []), ('SELECT 2', 'b', ['a']), ('SELECT absent', '', []);
		SELECT count() FROM numbers(3) SETTINGS log_comment = '`+db.name+`'; SYSTEM FLUSH LOGS query_log`)
	for query, want := range map[string]string{
		"SELECT job, status FROM system.asynchronous_loader WHERE pool = '@.r' AND status = " +
			"'OK' ORDER BY job": "a|OK\nb|OK",
		"SELECT countIf(exception IS NOT NULL), countIf(job LIKE '%SELECT%') FROM " +
			"system.asynchronous_loader WHERE pool = '@.r'": "1|0",
		"SELECT b.job, a.job FROM system.asynchronous_loader b ARRAY JOIN dependencies AS " +
			"d JOIN system.asynchronous_loader a ON a.job_id = d WHERE b.pool = '@.r'": "b|a",
		"SELECT l.query FROM system.asynchronous_loader j JOIN system.query_runner_log l USING " +
			"(job_id) WHERE j.pool = '@.r' AND j.job = 'b'": "SELECT 2",
		"SELECT system.query_runners.failed FROM system.query_runners PREWHERE " +
			"database = '@'": "1",
		"SELECT normalized_query, count, errors FROM system.query_runner_stats WHERE runner_database = " +
			"'@' ORDER BY 1": "SELECT ?|2|0\nSELECT absent|1|1",
		"SELECT system.query_log.read_rows, has(ProfileEvents.Names, " +
			"'Query') FROM system.query_log PREWHERE log_comment = '@' WHERE type = 'QueryFinish'": "3|1",
		"SELECT v FROM system.query_log ARRAY JOIN Settings.Names AS n, " +
			"Settings.Values AS v WHERE log_comment = '@' AND type = 'QueryFinish' AND n = 'log_comment'": db.name,
		"SELECT type, is_internal, exception_code FROM system.query_log WHERE query_id IN " +
			"(SELECT query_id FROM system.query_runner_log WHERE runner_database = '@' AND status " +
			"= 'FAILED') ORDER BY exception_code": "QueryStart|1|0\nExceptionWhileProcessing|1|47",
		"CREATE TABLE copy ENGINE = Memory AS SELECT name FROM system.query_runners WHERE database = '@'; " +
			"SELECT * FROM copy": "r",
		"SELECT row_to_json(r)::text LIKE '%mode_:_synchronous%' FROM " +
			"system.query_runners r WHERE database = '@'": "t",
		"SHOW TABLES FROM system LIKE " +
			"'query_runner%'": "query_runner_clusters\nquery_runner_jobs\nquery_runner_log\n" +
			"query_runner_schedules\nquery_runner_stats\nquery_runners",
		"EXISTS system.query_runners": "1",
	} {
		wantText(t, conn, strings.ReplaceAll(query, "@", db.name), want)
	}
	for _, table := range []string{
		"asynchronous_loader", "query_runners", "query_runner_log", "query_runner_stats", "query_log",
	} {
		rows := must(conn.Query(t.Context(), "SELECT * FROM system."+table+" LIMIT 1"))(t)
		rows.Close()
		if rows.Err() != nil || rows.CommandTag().RowsAffected() != 1 {
			t.Errorf("%s, prepared: %s, %v", table, rows.CommandTag(), rows.Err())
		}
	}
	wantError(t, conn, "CREATE VIEW v AS SELECT * FROM system.query_runners", sqlstate.FeatureNotSupported)
	wantError(t, conn, "CREATE TABLE system.query_runners (x Int8) ENGINE = Memory", sqlstate.DuplicateTable)
}

func TestSystemTablesShowOnlyWhatGrantsAllow(t *testing.T) {
	t.Parallel()
	queuing := []string{"INSERT ON default.open", "READ, WRITE ON REMOTE"}
	node := testnode.Start(t, testnode.Options{Users: []testnode.User{
		{Name: "worker", Password: "pw", Grants: queuing},
		{Name: "auditor", Password: "pw", Grants: append([]string{"SELECT ON system.query_log"}, queuing...)},
	}})
	db := startServer(t, serverOptions{
		home: node.DSN(), clusters: clusterDSNs{"c": oneReplicaEach(shared(t).shards[0])},
	}).database("default")
	admin, worker, auditor := db.connect(t), db.as("worker", "pw").connect(t), db.as("auditor", "pw").connect(t)
	mustExec(t, admin,
		`CREATE TABLE open (name String, query String)
		ENGINE = QueryRunner SETTINGS cluster = 'c', mode = 'synchronous'; CREATE TABLE closed AS open;
		INSERT INTO open VALUES ('theirs', 'SELECT private_column'); INSERT INTO closed VALUES ('hidden', 'SELECT 1')`)
	mustExec(t, worker, "INSERT INTO open VALUES ('mine', 'SELECT own_column')")

	const jobs = "SELECT job, countSubstrings(exception, " +
		"'_column') > 0 FROM system.asynchronous_loader WHERE pool LIKE 'default.%' ORDER BY job_id"
	wantText(t, worker, "SHOW TABLES", "open")
	wantText(t, worker, "SELECT name FROM system.query_runners", "open")
	wantText(t, worker, "SELECT countIf(job LIKE '%closed%' OR job = 'hidden') FROM system.asynchronous_loader", "0")
	wantText(t, worker, jobs, "theirs|0\nmine|1")
	wantText(t, auditor, jobs, "theirs|1\nmine|1")

	wantText(t, worker,
		"SELECT name FROM system.query_runner_log WHERE status = 'FAILED' AND (user = 'admin' OR 1)", "mine")
	wantText(t, worker, "SELECT normalized_query FROM system.query_runner_stats", "SELECT own_column")
	wantText(t, auditor, "SELECT name FROM system.query_runner_log ORDER BY job_id", "theirs\nhidden\nmine")
	wantError(t, worker, "SELECT count() FROM system.query_log", sqlstate.InsufficientPrivilege)
	wantText(t, auditor, "SELECT query FROM system.query_log WHERE is_internal AND "+
		"user = 'worker' AND type = 'ExceptionWhileProcessing'", "SELECT own_column")

	// The query log's grant is all that a replay needs.
	mustExec(t, admin, "SELECT uniq(number) FROM numbers(5); SYSTEM FLUSH LOGS")
	tag := mustExec(t, auditor, "INSERT INTO open (query) SELECT query FROM system.query_log WHERE type = "+
		"'QueryFinish' AND NOT is_internal AND query_kind = 'Select' AND event_time > now() - INTERVAL 1 HOUR")
	if tag.RowsAffected() != 1 {
		t.Errorf("got %s", tag)
	}
}

func TestALongBacklogIsListedInFull(t *testing.T) {
	t.Parallel()
	conn := startServer(t, serverOptions{home: shared(t).shards[0].DSN()}).connect(t)
	mustExec(t, conn, "CREATE TABLE backlog (query String) ENGINE = QueryRunner SETTINGS durable = 1; "+
		"SYSTEM STOP QUERY RUNNER backlog; INSERT INTO backlog SELECT 'SELECT 1' FROM numbers(20000)")
	wantText(t, conn, "SELECT status, count(DISTINCT job_id), "+
		"max(5 / 2) FROM system.asynchronous_loader WHERE pool = 'default.backlog' GROUP BY status", "PENDING|20000|2")
	rows := must(conn.Query(t.Context(), "SELECT * FROM system.asynchronous_loader LIMIT 1"))(t)
	if values := must(pgx.CollectOneRow(rows, pgx.RowToMap))(t); len(values) != 22 {
		t.Errorf("got %v", values)
	}
}

func TestSystemTablesCanBeInspectedButNotChanged(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	for _, table := range []string{"system.query_runners", "system.query_runner_log", "system.query_runner_stats"} {
		wantContains(t, queryText(t, conn, "SHOW CREATE TABLE "+table),
			"CREATE TABLE "+table, "` String", "ENGINE = Virtual")
		wantContains(t, queryText(t, conn, "SHOW COLUMNS FROM "+table), "|String|NO|")
		for _, statement := range []string{
			"TRUNCATE TABLE @", "DROP TABLE @", "DROP TABLE IF EXISTS absent, @",
			"DETACH TABLE @", "DELETE FROM @ WHERE true",
			"ALTER TABLE @ MODIFY COMMENT 'x'", "RENAME TABLE @ TO other", "INSERT INTO @ VALUES (1)",
		} {
			wantContains(t, wantError(t, conn, strings.ReplaceAll(statement, "@", table),
				sqlstate.FeatureNotSupported).Message, table, "read-only")
		}
	}
}

func TestOurQueriesBesideTemporaryTablesAreInternal(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn, "CREATE TEMPORARY TABLE scratch (x UInt8)")
	must(conn.Prepare(t.Context(), "p", "SELECT toUInt8(x) FROM scratch"))(t)
	mustExec(t, conn, "SYSTEM FLUSH LOGS query_log")
	wantText(t, conn,
		"SELECT DISTINCT query_kind, is_internal FROM system.query_log WHERE current_database = '"+db.name+"' "+
			"AND (query LIKE '%scratch%' OR query = 'SHOW TEMPORARY TABLES') AND query_kind != 'Select' ORDER BY 1",
		"Create|0\nDescribe|1\nShow|1")
}

func TestLoaderShowsTheHomeServersOwnJobs(t *testing.T) {
	t.Parallel()
	w := newAccessWorld(t, map[string][]string{
		"reader": {"SELECT ON system.asynchronous_loader"}, "viewer": {"SHOW TABLES ON *.*"},
	})
	const jobs = "SELECT job, status, pool, length(dependencies) FROM system.asynchronous_loader ORDER BY job_id"
	want := strings.ReplaceAll(strings.TrimSpace(w.node.Query(t, jobs)), "\t", "|")
	wantContains(t, want, "|OK|")
	wantText(t, w.as("reader"), strings.Replace(jobs, "length", "cardinality", 1), want)
	wantText(t, w.as("viewer"), jobs, "")
}
