package integration

import (
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// balancedHome is two nodes that share nothing, and take turns behind one address.
type balancedHome struct {
	t        *testing.T
	nodes    [2]*testnode.Node
	balancer *faultproxy.Proxy
}

func newBalancedHome(t *testing.T) balancedHome {
	h := balancedHome{t: t}
	for i := range h.nodes {
		h.nodes[i] = testnode.Start(t, testnode.Options{})
	}
	h.balancer = faultproxy.Start(t, h.nodes[0].Addr)
	h.balance(0, 1)
	return h
}

// balance breaks all connections, and sends later ones to some of the nodes.
func (h balancedHome) balance(nodes ...int) {
	var addresses []string
	for _, i := range nodes {
		addresses = append(addresses, h.nodes[i].Addr)
	}
	h.balancer.Switch(addresses...)
	h.balancer.Set(faultproxy.Reset)
	h.balancer.Set(faultproxy.Pass)
}

func (h balancedHome) dsn() string {
	return testnode.DSN(h.balancer.Addr, testnode.Admin, testnode.Password)
}

// onEach returns the nodes' answers, with a space between them.
func (h balancedHome) onEach(sql string) string {
	return h.nodes[0].Query(h.t, sql) + " " + h.nodes[1].Query(h.t, sql)
}

// only returns which node answers 1, where the other answers 0.
func (h balancedHome) only(sql string) int {
	h.t.Helper()
	answers := h.onEach(sql)
	if answers != "1 0" && answers != "0 1" {
		h.t.Fatalf("%s: the nodes answer %s", sql, answers)
	}
	return strings.IndexByte(answers, '1') / 2
}

const hasHistory = "EXISTS clickrunner.query_runner_log"

func TestHistoryKeepsToOneOfNodesThatDoNotShareIt(t *testing.T) {
	t.Parallel()
	h := newBalancedHome(t)
	s := startServer(t, serverOptions{home: h.dsn()})
	conn := s.connect(t)
	mustExec(t, conn, `CREATE TABLE r (query String) ENGINE = QueryRunner;
		INSERT INTO r VALUES ('INSERT INTO late SELECT 1')`)
	wantError(t, conn, "SYSTEM WAIT QUERY RUNNER r STRICT ALL", jobsFailed)
	h.onEach("CREATE TABLE late (n UInt8) ORDER BY n")
	keeper := h.only(hasHistory)

	// Whichever node answers first, a RETRY finds that the work is done.
	for _, order := range [][]int{{keeper, 1 - keeper}, {1 - keeper, keeper}, {1 - keeper, 1 - keeper, keeper}} {
		h.balance(order...)
		s.restart(t)
		conn = s.connect(t)
		mustExec(t, conn, "SYSTEM RETRY QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r STRICT ALL")
		wantText(t, conn, "SELECT toString(status) FROM system.query_runner_log ORDER BY job_id", "FAILED\nOK")
		h.only("SELECT count() FROM late")
	}

	h.balance(1 - keeper)
	s.restart(t)
	conn = s.connect(t)
	refusal := wantError(t, conn, "SYSTEM RETRY QUERY RUNNER r", sqlstate.ObjectNotInPrerequisiteState)
	wantError(t, conn, "SELECT count(*) FROM system.query_runner_log", sqlstate.ObjectNotInPrerequisiteState)
	mustExec(t, conn, "INSERT INTO r VALUES ('SELECT 1'); SYSTEM WAIT QUERY RUNNER r")
	h.only(hasHistory)

	// The remedy that the error names makes the other node the keeper, which gets the rows that have waited.
	s.options.config = regexp.MustCompile(`history_node: \w+`).FindString(refusal.Message)
	s.restart(t)
	wantText(t, s.connect(t), "SELECT query FROM system.query_runner_log", "SELECT 1")

	h.balance(0, 1)
	wantCommand(t, 1, []string{"serve", "--check", "--clickhouse", h.dsn()}, "job history is in pieces")
	wantCommand(t, 0, []string{"serve", "--check", "--config", s.configFile()},
		"job history keeps to it", "it does not share job history")
	fresh := startServer(t, serverOptions{home: h.dsn()})
	wantContains(t, wantError(t, fresh.connect(t), "SELECT count(*) FROM system.query_runner_log",
		sqlstate.ObjectNotInPrerequisiteState).Message, "in pieces", "remote(")
}

// The embedded engine has no SharedMergeTree. Here the second node reads and writes the first one's
// table through the Remote engine, and the relay makes every engine's name count as shared.
func TestHistoryOnSharedStorageIsReadThroughAnyNode(t *testing.T) {
	t.Parallel()
	h := newBalancedHome(t)
	h.onEach("CREATE DATABASE clickrunner UUID '00000000-0000-4000-8000-000000000017'")
	h.balancer.Rewrite("LIKE 'Shared%'", "LIKE '%%%%%%%'")
	h.balance(0)
	s := startServer(t, serverOptions{home: h.dsn() + "?distributed_foreground_insert=1"})
	conn := s.connect(t)
	mustExec(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner; INSERT INTO r VALUES ('SELECT n FROM late')")
	wantError(t, conn, "SYSTEM WAIT QUERY RUNNER r STRICT ALL", jobsFailed)
	h.nodes[1].Query(t, "CREATE TABLE clickrunner.query_runner_log ENGINE = Remote('"+h.nodes[0].Addr+
		"', clickrunner.query_runner_log, '"+testnode.Admin+"', '"+testnode.Password+"') "+
		"COMMENT 'clickrunner job history, version 1'")
	h.onEach("CREATE TABLE late (n UInt8) ORDER BY n")

	h.balance(1)
	s.restart(t)
	conn = s.connect(t)
	mustExec(t, conn, "SYSTEM RETRY QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r STRICT ALL")
	wantText(t, conn, "SELECT toString(status) FROM system.query_runner_log ORDER BY job_id", "FAILED\nOK")
	h.nodes[1].Query(t, "SYSTEM FLUSH LOGS")
	wantOn(t, h.nodes[1], `SELECT count() > 0, min(Settings['select_sequential_consistency']) FROM system.query_log
		WHERE query_kind = 'Select' AND has(tables, 'clickrunner.query_runner_log')`, "1\t1")
}

func TestWorkBehindABalancerIsFollowedToItsNode(t *testing.T) {
	t.Parallel()
	h := newBalancedHome(t)
	h.onEach("CREATE TABLE t (n UInt64) ORDER BY ()")
	s := startServer(t, serverOptions{home: h.dsn()})
	conn := s.connect(t)

	t.Run("jobs that depend on each other", func(t *testing.T) {
		mustExec(t, conn, `CREATE TABLE chain (query String, name String, depends_on Array(String)) ENGINE = QueryRunner
			SETTINGS threads = 4;
			INSERT INTO chain VALUES ('CREATE TABLE made ENGINE = Memory AS SELECT 1', 'make', [])`)
		mustExec(t, conn, `INSERT INTO chain SELECT 'SELECT sleep(0.1) FROM made', toString(number), ['make']
			FROM numbers(8); SYSTEM WAIT QUERY RUNNER chain STRICT ALL`)
	})
	t.Run("a temporary table", func(t *testing.T) {
		mustExec(t, conn, "CREATE TEMPORARY TABLE mine (n int); INSERT INTO mine VALUES (1)")
		for range 4 {
			wantText(t, conn, "SELECT n FROM mine", "1")
		}
	})
	t.Run("a mutation that is cancelled", func(t *testing.T) { cancelMutationBehindBalancer(t, h, s.connect(t)) })
	t.Run("a job that is in flight at a crash", func(t *testing.T) {
		mustExec(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS durable = 1")
		h.onEach("CREATE TABLE gate ENGINE = Memory AS SELECT 1 AS n")
		h.balancer.HoldReplyTo("INSERT INTO gate")
		mustExec(t, conn, "INSERT INTO r VALUES ('INSERT INTO gate SELECT 2')")
		const landed = "SELECT count() - 1 FROM gate"
		eventually(t, "the job's row", func() bool { return h.onEach(landed) != "0 0" })
		s.signal(t, syscall.SIGKILL)
		s.wait(t)
		ran := h.only(landed)
		h.balance(1-ran, 1-ran, 1-ran, 1-ran, 1-ran, 1-ran, 1-ran, 1-ran, 1-ran, ran)
		s.restart(t)
		mustExec(t, s.connect(t), "SYSTEM WAIT QUERY RUNNER r STRICT ALL")
		h.only(landed)
	})
}

func TestAnotherNodesLogDoesNotSettleAJob(t *testing.T) {
	t.Parallel()
	h := newBalancedHome(t)
	h.onEach("CREATE TABLE gate ENGINE = Memory AS SELECT 1 AS n")
	const keeper, worker = 0, 1
	h.balance(keeper)
	s := startServer(t, serverOptions{home: h.dsn()})
	conn := s.connect(t)
	mustExec(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS durable = 1")
	wantText(t, conn, "SELECT count(*) FROM system.query_runner_log", "0")

	h.balance(worker)
	h.balancer.HoldReplyTo("INSERT INTO gate")
	mustExec(t, s.connect(t), "INSERT INTO r VALUES ('INSERT INTO gate SELECT 2')")
	const landed = "SELECT count() - 1 FROM gate"
	eventually(t, "the job's row", func() bool { return h.onEach(landed) == "0 1" })
	s.signal(t, syscall.SIGKILL)
	s.wait(t)

	h.balance(keeper)
	s.restart(t)
	eventually(t, "two inquiries at the wrong node", func() bool {
		h.nodes[keeper].Query(t, "SYSTEM FLUSH LOGS")
		return h.nodes[keeper].Query(t, `SELECT count() >= 2 FROM system.query_log
			WHERE type = 'QueryFinish' AND has(columns, 'system.query_log.written_bytes')`) == "1"
	})
	conn = s.connect(t)
	h.balancer.Switch(h.nodes[worker].Addr, h.nodes[keeper].Addr)
	mustExec(t, conn, "SYSTEM WAIT QUERY RUNNER r STRICT ALL")
	if got := h.onEach(landed); got != "0 1" {
		t.Errorf("the nodes have %s of the job's rows", got)
	}
}

func cancelMutationBehindBalancer(t *testing.T, h balancedHome, conn *pgx.Conn) {
	h.onEach("INSERT INTO t SELECT 1")
	h.onEach("SYSTEM STOP MERGES t")
	const unfinished = "SELECT count() FROM system.mutations WHERE NOT is_done"
	for range 2 {
		ended := make(chan error)
		go func() {
			_, err := tryQuery(t, conn, "ALTER TABLE t UPDATE n = 2 WHERE 1 SETTINGS mutations_sync = 2")
			ended <- err
		}()
		eventually(t, "the mutation", func() bool { return h.onEach(unfinished) != "0 0" })
		other := 1 - h.only(unfinished)
		h.balancer.Switch(h.nodes[other].Addr, h.nodes[other].Addr, h.nodes[1-other].Addr)
		if err := conn.PgConn().CancelRequest(t.Context()); err != nil {
			t.Error(err)
		}
		wantContains(t, wantState(t, <-ended, sqlstate.QueryCanceled).Hint, "was killed")
		if left := h.onEach(unfinished); left != "0 0" {
			t.Fatalf("the nodes have %s unfinished mutations", left)
		}
	}
}
