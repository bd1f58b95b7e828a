//go:build clients

package integration

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// These measure the process or take very large inputs, which the race detector of `make test` would not allow.

func wantPeakUnder(t *testing.T, s *server, megabytes int, after string) {
	t.Helper()
	if peak := memoryOf(t, s.pid(), "VmHWM") / 1e6; peak >= megabytes {
		t.Fatalf("the server has taken %d MB, after %s", peak, after)
	}
}

// This one runs alone, since it would starve the others.
func TestTenGreedySessionsStayWithinTheBudget(t *testing.T) {
	s, other := startLimited(t, "memory: 512MiB, spool_size: 2GiB")
	conn := s.connect(t)
	const jobs = 3000
	mustExec(t, conn, `CREATE TABLE t (x Int32) ENGINE = Memory; CREATE TABLE filled (n Int32) ENGINE = Memory;
		CREATE TABLE backfill (query String) ENGINE = QueryRunner
			SETTINGS durable = 1, max_queries_per_second = 60, overflow = 'spool';
		CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS overflow = 'spool'`)
	mustExec(t, conn, fmt.Sprintf(
		"INSERT INTO backfill SELECT format('INSERT INTO filled VALUES ({})', number) FROM numbers(%d)", jobs))

	var prepared []string
	for i := range 40 {
		prepared = append(prepared,
			fmt.Sprintf("PREPARE p%d AS SELECT 1 FROM pg_class WHERE oid IN (%s)", i, listOf(7000, "#", ",")))
	}
	refusals := []sqlstate.Code{
		sqlstate.OutOfMemory, sqlstate.TooManyColumns,
		sqlstate.StatementTooComplex, sqlstate.ConfigurationLimitExceeded,
	}
	for what, statements := range map[string][]string{
		"a select list that doubles": {
			"WITH a0 AS (SELECT x FROM t), " + listOf(30, "a# AS (SELECT *, * FROM a@)", ",") + " SELECT 1 FROM a30",
		},
		"long values":         {"SELECT " + listOf(60, "repeat(nspname::text, 2000000)", ",") + " FROM pg_namespace"},
		"prepared statements": prepared,
		"sorts":               {"SELECT repeat('x', 200) || n FROM generate_series(1, 20000000) n, pg_am ORDER BY 1"},
		"an IN list": {
			"SELECT x FROM t WHERE x IN (" + listOf(150_000, "#", ",") +
				") SETTINGS max_query_size = 10000000, max_ast_elements = 1000000",
		},
		"a literal":       {"SELECT length('" + strings.Repeat("x", 60<<20) + "') FROM t"},
		"nested comments": {"SELECT 1 " + strings.Repeat("/* ", 20_000) + strings.Repeat("*/ ", 20_000)},
		"LIKE":            {"SELECT repeat('a', 100000) LIKE repeat('%a', 50000) || 'b' FROM pg_am"},
		"long jobs": {
			"BEGIN", "INSERT INTO r SELECT 'SELECT 1 --' || repeat('x', 500000) || toString(number) FROM numbers(200)",
		},
	} {
		var sessions sync.WaitGroup
		greedy := make([]*pgx.Conn, 10)
		for i := range greedy {
			greedy[i] = s.connect(t)
			mustExec(t, greedy[i], "SET max_query_size = 10000000")
			sessions.Go(func() {
				for _, sql := range statements {
					if _, err := greedy[i].Exec(t.Context(), sql); err != nil &&
						!slices.Contains(refusals, stateOf(err)) {
						t.Errorf("%s: got %.300v", what, err)
					}
				}
			})
		}
		wantText(t, s.connect(t), "SELECT count(*) FROM t", "0")
		wantText(t, other, "SELECT count(*) > 0 FROM pg_class", "t")
		sessions.Wait()
		for _, session := range greedy {
			session.Close(t.Context())
		}
		wantPeakUnder(t, s, 700, what)
	}
	mustExec(t, conn, "ALTER TABLE backfill MODIFY SETTING max_queries_per_second = 0")
	mustExec(t, conn, "SYSTEM WAIT QUERY RUNNER backfill STRICT")
	wantText(t, conn, "SELECT count(*), count(DISTINCT n) FROM filled", fmt.Sprint(jobs, "|", jobs))
}

func TestLongJobsStream(t *testing.T) {
	t.Parallel()
	s, _ := startLimited(t, "")
	conn := s.connect(t)
	mustExec(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS overflow = 'spool';"+
		"SYSTEM STOP QUERY RUNNER r")
	mustExec(t, conn,
		"INSERT INTO r SELECT 'SELECT 1 --' || repeat('x', 500000) || toString(number) FROM numbers(2000)")
	wantText(t, conn, "SELECT pending FROM system.query_runners", "2000")
	wantPeakUnder(t, s, 200, "queueing")
	mustExec(t, conn, "SYSTEM CANCEL QUERY RUNNER r")
	wantText(t, conn, "SELECT count(*), min(length(query)) FROM system.query_runner_log", "2000|500012")
	wantPeakUnder(t, s, 300, "recording")
}

func TestCancellingALongChainTakesLittleMemory(t *testing.T) {
	t.Parallel()
	s, _ := startLimited(t, "")
	conn := s.connect(t)
	mustExec(t, conn, `CREATE TABLE r (query String, name String, depends_on Array(String)) ENGINE = QueryRunner
		SETTINGS overflow = 'spool'; SYSTEM STOP QUERY RUNNER r;
		INSERT INTO r SELECT 'SELECT 1', toString(number), if(number = 0, [], [toString(number - 1)])
		FROM numbers(100000)`)
	head := queryText(t, conn, "SELECT min(job_id) FROM system.query_runner_jobs")
	mustExec(t, conn, "SYSTEM CANCEL JOB "+head)
	awaitText(t, conn, "SELECT count(*) FROM system.query_runner_log WHERE status = 'CANCELED'", "100000")
	wantPeakUnder(t, s, 350, "cancelling")
}

func TestTheLargestLimits(t *testing.T) {
	t.Parallel()
	s, _ := startLimited(t, "memory: 4GiB, queue_memory: 10MiB")
	conn := s.connect(t)
	mustExec(t, conn, "CREATE TABLE r (query String, name String) ENGINE = QueryRunner SETTINGS overflow = 'spool'")
	t.Run("a row of COPY", func(t *testing.T) {
		row := strings.NewReader(strings.Repeat("x", 65<<20) + "\n")
		_, err := conn.PgConn().CopyFrom(t.Context(), row, "COPY r (query) FROM STDIN")
		wantState(t, err, sqlstate.ProgramLimitExceeded)
	})
	t.Run("a job", func(t *testing.T) {
		wantError(t, conn,
			"INSERT INTO r (query) SELECT repeat(repeat('x', 1024), 256 * 1024 + number) FROM numbers(1)",
			sqlstate.ProgramLimitExceeded)
	})
	t.Run("memory of queued jobs", func(t *testing.T) {
		wantError(t, conn, "INSERT INTO r SELECT 'SELECT 1', toString(number) FROM numbers(100000)",
			sqlstate.ConfigurationLimitExceeded)
	})
	t.Run("held INSERTs", func(t *testing.T) {
		const insert = "INSERT INTO r (query) VALUES ('SELECT 1');"
		mustExec(t, conn, "BEGIN")
		for range 10 {
			mustExec(t, conn, strings.Repeat(insert, 100_000))
		}
		wantError(t, conn, insert, sqlstate.ProgramLimitExceeded)
		mustExec(t, conn, "COMMIT")
	})
	wantText(t, conn, "SELECT submitted FROM system.query_runners", "0")
}
