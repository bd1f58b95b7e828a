package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

const countLedger = "SELECT count(), uniqExact(id) FROM ledger"

func wantOn(t *testing.T, node *testnode.Node, sql, want string) {
	t.Helper()
	if got := node.Query(t, sql); got != want {
		t.Errorf("%s on %s: got %q, want %q", sql, node.Addr, got, want)
	}
}

func TestJobsWaitForAShardThatIsAwayAndHoldBackNoOther(t *testing.T) {
	t.Parallel()
	live, away := ledgerNode(t), newVictim(t)
	r := newTrial(t, clusterOf(live.DSN(), []string{live.DSN()}, []string{away.dsn()}), "cluster = 'c', shard = 'all'")
	away.link.Set(faultproxy.Reset)
	const jobs = 1500 // more than the window
	mustExec(t, r.conn, fmt.Sprintf("INSERT INTO r (query) SELECT 'SELECT 1' FROM numbers(%d)", jobs))
	r.submit(t, 5, 0)
	eventually(t, "the live shard", func() bool { return live.Query(t, countLedger) == "5\t5" })

	conn, notices := r.database("default").connectWithNotices(t)
	wantError(t, conn, "SET statement_timeout = '1s'; SYSTEM WAIT QUERY RUNNER r", sqlstate.QueryCanceled)
	if len(*notices) == 0 {
		t.Fatal("the wait has said nothing")
	}
	wantContains(t, (*notices)[0].Message, "unreachable", away.link.Addr)

	away.link.Set(faultproxy.Pass)
	mustExec(t, r.conn, "SYSTEM WAIT QUERY RUNNER r STRICT ALL")
	wantOn(t, away.node, countLedger, "5\t5")
	wantText(t, r.conn, "SELECT count(*), max(attempt) FROM system.query_runner_log", fmt.Sprint(2*(jobs+5), "|1"))
}

func TestJobsKeepTheirOrderThroughAnOutageAndFailAfterALongOne(t *testing.T) {
	t.Parallel()
	home, away := testnode.Start(t, testnode.Options{}), newVictim(t)
	r := newTrial(t, clusterOf(home.DSN(), []string{away.dsn()}), "cluster = 'c', threads = 1")
	away.link.Set(faultproxy.Reset)
	r.submit(t, 20, 0)
	wantError(t, r.connect(t), "SET statement_timeout = '1s'; SYSTEM WAIT QUERY RUNNER r", sqlstate.QueryCanceled)
	away.link.Set(faultproxy.Pass)
	mustExec(t, r.conn, "SYSTEM WAIT QUERY RUNNER r STRICT")
	wantText(t, r.conn, "SELECT groupArray(job_id) = arraySort(groupArray(job_id)) FROM "+
		"(SELECT job_id FROM system.query_runner_log ORDER BY finish_time)", "1")

	mustExec(t, r.conn, "ALTER TABLE r MODIFY SETTING unreachable_timeout = 1")
	away.link.Set(faultproxy.Reset)
	eventually(t, "the idle connections to break", func() bool {
		mustExec(t, r.conn, "INSERT INTO r (query) VALUES ('SELECT 1')")
		_, err := tryQuery(t, r.conn, "SYSTEM WAIT QUERY RUNNER r STRICT")
		return err != nil
	})
	r.submit(t, 20, 0)
	wantContains(t, wantError(t, r.conn, "SYSTEM WAIT QUERY RUNNER r STRICT", jobsFailed).Detail, "unreachable_timeout")
	away.link.Set(faultproxy.Pass)
	mustExec(t, r.conn, "SYSTEM RETRY QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r STRICT ALL")
	wantOn(t, away.node, countLedger, "40\t40")
}

func TestADurableQueueWaitsForAHomeServerThatStartsLate(t *testing.T) {
	t.Parallel()
	home := newVictim(t)
	r := newTrial(t, serverOptions{home: home.dsn()}, "durable = 1, max_queries_per_second = 50")
	r.submit(t, 100, 0)
	r.stop(t)
	home.link.Set(faultproxy.Reset)
	r.restart(t)
	r.awaitOutput(t, "cannot write job history|cannot log in")
	home.link.Set(faultproxy.Pass)
	mustExec(t, r.connect(t), "SYSTEM WAIT QUERY RUNNER r STRICT")
	wantOn(t, home.node, countLedger, "100\t100")
}

func TestAWriteSentToAFrozenServerIsNotRepeatedBeforeItHasStopped(t *testing.T) {
	t.Parallel()
	home, target := testnode.Start(t, testnode.Options{}), ledgerNode(t)
	r := newTrial(t, clusterOf(home.DSN(), []string{target.DSN()}), "cluster = 'c', threads = 1")
	mustExec(t, r.conn, `CREATE TABLE c (query String, cleanup String) ENGINE = QueryRunner SETTINGS cluster = 'c';
		INSERT INTO c VALUES ('SELECT sleep(0.3)'), ('SELECT sleep(0.3)'); SYSTEM WAIT QUERY RUNNER c`)
	target.Freeze(t)
	r.submit(t, 1, 0)
	mustExec(t, r.conn, "INSERT INTO c VALUES ('INSERT INTO ledger SELECT 7', 'DELETE FROM ledger WHERE id = 7')")
	awaitText(t, r.conn, "SELECT sum(running) FROM system.query_runners", "2")
	mustExec(t, r.conn, "SYSTEM CANCEL QUERY RUNNER r; SYSTEM CANCEL QUERY RUNNER c")
	mustExec(t, r.conn, "SYSTEM RETRY QUERY RUNNER r WHERE true; SYSTEM RETRY QUERY RUNNER c WHERE true")
	target.Thaw(t)
	mustExec(t, r.conn, "SYSTEM WAIT QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER c STRICT ALL")
	wantOn(t, target, "SELECT countIf(id = 0) <= 1, countIf(id = 7) FROM ledger", "1\t1")
}

func TestRetryFollowsAServerToItsNewShard(t *testing.T) {
	t.Parallel()
	added, had, lacks := ledgerNode(t), ledgerNode(t), testnode.Start(t, testnode.Options{})
	r := newTrial(t, clusterOf(added.DSN(), oneReplicaEach(had, lacks)...), "cluster = 'c', shard = 'all'")
	mustExec(t, r.conn, "CREATE TABLE second (query String, name String) ENGINE = QueryRunner "+
		"SETTINGS cluster = 'c', shard = '2'")
	r.submit(t, 1, 0)
	mustExec(t, r.conn, ledgerJobs("second", 1, 1, 0)+"; SYSTEM WAIT QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER second")
	r.options.clusters["c"] = oneReplicaEach(added, had, lacks)
	r.reload(t)
	lacks.Query(t, createLedger)
	for range 2 {
		for _, runner := range []string{"r", "second"} {
			mustExec(t, r.conn, "SYSTEM RETRY QUERY RUNNER "+runner+"; SYSTEM WAIT QUERY RUNNER "+runner+" STRICT ALL")
		}
	}
	for node, want := range map[*testnode.Node]string{added: "0\t0", had: "1\t1", lacks: "2\t2"} {
		wantOn(t, node, countLedger, want)
	}
}

func TestWaitingJobsFollowTheirServerThroughAReloadAndARestart(t *testing.T) {
	t.Parallel()
	added, had, away := ledgerNode(t), ledgerNode(t), newVictim(t)
	shards := [][]string{{had.DSN()}, {away.dsn()}}
	r := newTrial(t, clusterOf(added.DSN(), shards...), "cluster = 'c', shard = 'all', durable = 1")
	away.link.Set(faultproxy.Reset)
	r.submit(t, 3, 0)
	awaitText(t, r.conn, "SELECT count(*) FROM system.query_runner_log", "3")
	r.options.clusters["c"] = [][]string{shards[1], shards[0]}
	r.reload(t)
	r.restartAndConnect(t)
	away.link.Set(faultproxy.Pass)
	mustExec(t, r.conn, "SYSTEM WAIT QUERY RUNNER r STRICT ALL")
	wantOn(t, had, countLedger, "3\t3")
	wantOn(t, away.node, countLedger, "3\t3")
}

func TestEveryAcknowledgedJobHasItsRowAfterAKill(t *testing.T) {
	t.Parallel()
	home := ledgerNode(t)
	r := newTrial(t, serverOptions{home: home.DSN()}, "threads = 2")
	r.submit(t, 30, 0)
	r.awaitIdle(t)
	mustExec(t, r.conn, `CREATE TEMPORARY TABLE passing (query String) ENGINE = QueryRunner;
		SYSTEM STOP QUERY RUNNER passing; INSERT INTO passing VALUES ('SELECT 1')`)
	mustExec(t, r.conn, `CREATE TABLE steps (query String, name String, depends_on Array(String)) ENGINE = QueryRunner;
		SYSTEM STOP QUERY RUNNER steps;
		INSERT INTO steps VALUES ('INSERT INTO made SELECT 1', 'b', ['a']),
			('CREATE TABLE made ENGINE = Memory AS SELECT sleep(0.2)', 'a', []);
		INSERT INTO steps (query) SELECT 'SELECT 1 -- ' || repeat('x', 10000) FROM numbers(20)`)
	r.submit(t, 2, 1)
	r.submit(t, 268, 0)
	eventually(t, "jobs in flight", func() bool {
		return home.Query(t, "SELECT count() FROM system.processes WHERE query LIKE 'INSERT%sleep(1)'") == "2"
	})
	r.kill()
	r.restartAndConnect(t)

	statuses := r.audit(t, home.Query(t, readLedger))
	if statuses["OK"] < 30 || statuses["CANCELED"] == 0 {
		t.Errorf("the outcomes are %v", statuses)
	}
	wantText(t, r.conn, "SELECT runner, count(*), min(length(query)) FROM system.query_runner_log "+
		"WHERE runner <> 'r' AND name = '' GROUP BY 1 ORDER BY 1", "passing|1|8\nsteps|20|10012")
	wantError(t, r.conn, "SYSTEM WAIT QUERY RUNNER r STRICT", jobsFailed)
	mustExec(t, r.conn, "SYSTEM RETRY QUERY RUNNER steps; SYSTEM WAIT QUERY RUNNER steps STRICT ALL")
	mustExec(t, r.conn, "SYSTEM RETRY QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r")
	wantOn(t, home,
		fmt.Sprintf("SELECT count() = uniqExact(id), count() >= %d FROM ledger", 300-statuses["UNKNOWN"]), "1\t1")

	r.stop(t)
	if left := must(filepath.Glob(r.dataDir() + "/runners/*/*.v1"))(t); len(left) > 0 {
		t.Errorf("a clean stop leaves %v", left)
	}
	if left := must(filepath.Glob(r.dataDir() + "/runners/spool*"))(t); len(left) > 0 {
		t.Errorf("a clean stop leaves %v", left)
	}
}

func TestAfterTheMachineWentDownNoWriteIsTakenForUnsent(t *testing.T) {
	t.Parallel()
	r := newTrial(t, serverOptions{home: ledgerNode(t).DSN()}, "threads = 1")
	mustExec(t, r.conn, "SYSTEM STOP QUERY RUNNER r; INSERT INTO r (query) VALUES ('SELECT 1'), ('TRUNCATE ledger')")
	r.kill()
	if err := os.WriteFile(r.dataDir()+"/runners/journal/boot", []byte("an earlier start"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.restartAndConnect(t)
	wantText(t, r.conn, "SELECT status, effect FROM system.query_runner_log ORDER BY job_id",
		"CANCELED|none\nUNKNOWN|possible")
	wantContains(t, queryText(t, r.conn, "SYSTEM RETRY QUERY RUNNER r DRY RUN"), "|retry|", "|hold back|")
}

func TestAStopWaitsForADurableWriteButNotForARead(t *testing.T) {
	t.Parallel()
	home, target := testnode.Start(t, testnode.Options{}), ledgerNode(t)
	r := newTrial(t, clusterOf(home.DSN(), []string{target.DSN()}), "cluster = 'c', durable = 1")
	const slowWrite = "INSERT INTO ledger SELECT number + sleepEachRow(0.1) FROM numbers(%d) " +
		"SETTINGS max_block_size = 1, min_insert_block_size_rows = 1"
	mustExec(t, r.conn, "INSERT INTO r VALUES ('"+endlessJob+"', 'read'), ('"+fmt.Sprintf(slowWrite, 45)+"', 'write')")
	eventually(t, "a row", func() bool { return target.Query(t, "SELECT count() > 0 FROM ledger") == "1" })
	r.options.config = "shutdown_timeout: 0s"
	r.restartAndConnect(t)
	wantOn(t, target, countLedger, "45\t45")
	wantText(t, r.conn, "SELECT name, status, is_final FROM system.query_runner_log ORDER BY 1",
		"read|CANCELED|0\nwrite|OK|1")
	wantText(t, r.conn, "SELECT pending FROM system.query_runners", "1")

	mustExec(t, r.conn,
		"SYSTEM CANCEL QUERY RUNNER r; INSERT INTO r VALUES ('"+fmt.Sprintf(slowWrite, 9000)+"', 'long')")
	eventually(t, "a row", func() bool { return target.Query(t, "SELECT count() > 45 FROM ledger") == "1" })
	r.restartAndConnect(t)
	wantText(t, r.conn, "SELECT status, effect FROM system.query_runner_log WHERE name = 'long'", "CANCELED|possible")
	wantText(t, r.conn, "SELECT pending, unresolved FROM system.query_runners", "0|1")
}

const countStaging = "SELECT count() FROM system.tables WHERE startsWith(name, '_clickrunner_')"

func TestAnAtomicJobLandsOnceWhicheverReplyIsLost(t *testing.T) {
	t.Parallel()
	home, v := testnode.Start(t, testnode.Options{}), newVictim(t)
	r := newTrial(t, clusterOf(home.DSN(), []string{v.dsn()}), "cluster = 'c', atomic = 'append', threads = 1")
	for _, lost := range []string{"CREATE TABLE", "INSERT INTO", "MOVE PARTITION", "DROP TABLE"} {
		v.link.LoseReplyTo(lost)
		r.submit(t, 1, 0)
		mustExec(t, r.conn, "SYSTEM WAIT QUERY RUNNER r STRICT")
		wantOn(t, v.node, countLedger, fmt.Sprintf("%d\t%[1]d", r.submitted))
		eventually(t, "the staging table to go", func() bool { return v.node.Query(t, countStaging) == "0" })
	}
}

// stuckCommit starts an atomic job whose first partition reaches its table, which is then too full for the second.
func stuckCommit(t *testing.T, settings string) (*trial, *testnode.Node) {
	home := testnode.Start(t, testnode.Options{})
	home.Query(t, "CREATE TABLE ledger (id UInt64) ENGINE = MergeTree PARTITION BY id ORDER BY id "+
		"SETTINGS max_parts_in_total = 1")
	r := newTrial(t, serverOptions{home: home.DSN()}, "atomic = 'append'"+settings)
	mustExec(t, r.conn, "INSERT INTO r (query) VALUES ('INSERT INTO ledger VALUES (1), (2)')")
	eventually(t, "half of the rows", func() bool { return home.Query(t, countLedger) == "1\t1" })
	return r, home
}

func TestACommitThatHasBegunIsSeenThrough(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, settings, want string }{
		{"kill", "", "OK"}, {"kill durable", ", durable = 1", "OK"}, {"cancel", "", "UNKNOWN\nOK"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r, home := stuckCommit(t, c.settings)
			if c.name == "cancel" {
				mustExec(t, r.conn, "SYSTEM CANCEL QUERY RUNNER r")
				wantContains(t, queryText(t, r.conn, "SYSTEM RETRY QUERY RUNNER r WHERE true FORCE DRY RUN"),
					"hold back")
			}
			r.kill()
			// As after a server that died in a MOVE, the second partition is now in both tables.
			home.Query(t, "ALTER TABLE ledger MODIFY SETTING max_parts_in_total = 100")
			staged := home.Query(t, strings.Replace(countStaging, "count()", "name", 1))
			if c.settings != "" {
				home.Query(t, "ALTER TABLE ledger ATTACH PARTITION 2 FROM "+staged)
			}
			r.restartAndConnect(t)
			awaitText(t, r.conn, "SELECT status FROM system.query_runner_log ORDER BY attempt", c.want)
			mustExec(t, r.conn, "SYSTEM RETRY QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r STRICT ALL")
			wantOn(t, home, countLedger, "2\t2")
			eventually(t, "the staging table to go", func() bool { return home.Query(t, countStaging) == "0" })
		})
	}
}

func TestAWaitSaysThatTheHomeServerIsAway(t *testing.T) {
	t.Parallel()
	home := newVictim(t)
	r := newTrial(t, serverOptions{home: home.dsn()}, "threads = 1")
	conn, notices := r.database("default").connectWithNotices(t)
	mustExec(t, conn, "INSERT INTO r (query) SELECT 'SELECT sleep(0.01)' FROM numbers(200)")
	home.link.Set(faultproxy.Reset)
	wantError(t, conn, "SET statement_timeout = '2s'; SYSTEM WAIT QUERY RUNNER r", sqlstate.QueryCanceled)
	if len(*notices) == 0 || !strings.Contains((*notices)[0].Message, "unreachable") {
		t.Fatalf("got %+v", *notices)
	}
	home.link.Set(faultproxy.Pass)
	awaitText(t, r.conn, "SELECT succeeded >= 199, pending FROM system.query_runners", "t|0")
}
