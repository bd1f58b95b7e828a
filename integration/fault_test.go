package integration

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// victim is a node and the link through which clickrunner reaches it.
type victim struct {
	node *testnode.Node
	link *faultproxy.Proxy
}

func newVictim(t testing.TB) victim {
	node := ledgerNode(t)
	return victim{node, faultproxy.Start(t, node.Addr)}
}

func (v victim) dsn() string { return adminAt(v.link.Addr) }

// fault is something that befalls a victim until it is mended.
type fault struct {
	name         string
	strike, mend func(testing.TB, victim)
}

func faults() []fault {
	link := func(mode faultproxy.Mode) func(testing.TB, victim) {
		return func(_ testing.TB, v victim) { v.link.Set(mode) }
	}
	return []fault{
		{"killed", func(_ testing.TB, v victim) { v.node.Kill() }, func(t testing.TB, v victim) { v.node.Restart(t) }},
		{"frozen", func(t testing.TB, v victim) { v.node.Freeze(t) }, func(t testing.TB, v victim) { v.node.Thaw(t) }},
		{"reset", link(faultproxy.Reset), link(faultproxy.Pass)},
		{"partitioned", link(faultproxy.Stall), link(faultproxy.Pass)},
	}
}

func TestFaultInMidQuery(t *testing.T) {
	t.Parallel()
	for _, fault := range faults() {
		for _, role := range []string{"target", "home"} {
			t.Run(role+" "+fault.name, func(t *testing.T) {
				t.Parallel()
				v := newVictim(t)
				options, settings := serverOptions{home: v.dsn()}, "threads = 4"
				if role == "target" {
					options, settings = clusterOf(testnode.Start(t, testnode.Options{}).DSN(),
						[]string{v.dsn()}), "cluster = 'c'"
				}
				r := newTrial(t, options, settings)
				r.submit(t, 4, 0.5)
				r.submit(t, 20, 0)
				awaitJobOn(t, v.node)

				fault.strike(t, v)
				time.Sleep(700 * time.Millisecond) // How long the fault lasts.
				fault.mend(t, v)

				r.awaitService(t)
				r.audit(t, v.node.Query(t, readLedger))
			})
		}
	}
}

func TestWriteWhoseReplyIsLostIsNotSentAgain(t *testing.T) {
	t.Parallel()
	v, spare := newVictim(t), ledgerNode(t)
	options := clusterOf(spare.DSN(), []string{v.dsn(), spare.DSN()})
	options.config = "load_balancing: in_order"
	r := newTrial(t, options, "cluster = 'c', threads = 1, max_retries = 3")
	v.link.LoseReplyTo("INSERT INTO ledger SELECT 1 ")
	r.submit(t, 3, 0)
	r.awaitIdle(t)
	if got := r.audit(t, v.node.Query(t, readLedger)+" "+spare.Query(t, readLedger)); got["UNKNOWN"] != 1 ||
		got["OK"] != 2 {
		t.Errorf("the outcomes are %v", got)
	}
}

func TestHistoryWriteWhoseReplyIsLostIsNotDoubled(t *testing.T) {
	t.Parallel()
	home, target := newVictim(t), ledgerNode(t)
	r := newTrial(t, clusterOf(home.dsn(), []string{target.DSN()}), "cluster = 'c'")
	r.awaitService(t)
	// The home server is sent a job's finished text only in its history row.
	home.link.LoseReplyTo("INSERT INTO ledger SELECT " + strconv.Itoa(r.submitted) + " ")
	r.submit(t, 5, 0)
	r.awaitService(t)
	r.audit(t, target.Query(t, readLedger))
}

func TestDeadReplicaAndShardAreAvoided(t *testing.T) {
	t.Parallel()
	for _, fault := range faults()[:2] {
		t.Run(fault.name, func(t *testing.T) {
			t.Parallel()
			dead, live := newVictim(t), ledgerNode(t)
			deadDSN := adminAt(dead.node.Addr) + "?dial_timeout=1s"
			r := newTrial(t, clusterOf(live.DSN(), []string{deadDSN, live.DSN()}, []string{deadDSN}),
				"cluster = 'c', shard = 'random'")
			fault.strike(t, dead)
			r.submit(t, 60, 0)
			r.awaitIdle(t)
			if got := r.audit(t, live.Query(t, readLedger)); got["OK"] != 60 {
				t.Errorf("the outcomes are %v", got)
			}
		})
	}
}

func TestJobsOnANodeThatStaysFrozenEnd(t *testing.T) {
	t.Parallel()
	frozen, live := ledgerNode(t), ledgerNode(t)
	options := clusterOf(live.DSN(), []string{live.DSN()}, []string{frozen.DSN() + "?dial_timeout=1s"})
	options.config = "limits: {frozen_time: 2s}"
	r := newTrial(t, options, "cluster = 'c', shard = 'all', unreachable_timeout = 1")
	r.submit(t, 4, 0.3)
	r.submit(t, 400, 0)
	awaitJobOn(t, frozen)
	frozen.Freeze(t)
	// Waiting out the frozen shard for each job would outlast the test's patience.
	r.awaitIdle(t)
	wantText(t, r.conn, "SELECT shard, count(), "+
		"uniqExact(name) FROM system.query_runner_log GROUP BY shard ORDER BY shard", "1|404|404\n2|404|404")
	if got := live.Query(t, "SELECT count(), uniqExact(id) FROM ledger"); got != "404\t404" {
		t.Errorf("the live shard ran %s", got)
	}
}

func TestHistoryWaitsOnDiskForTheHomeServer(t *testing.T) {
	t.Parallel()
	home, target := testnode.Start(t, testnode.Options{}), newVictim(t)
	r := newTrial(t, clusterOf(home.DSN(), []string{target.dsn() + "?dial_timeout=1m"}), "cluster = 'c'")
	target.link.Set(faultproxy.Stall)
	r.submit(t, 30, 0)
	home.Kill()
	target.link.Set(faultproxy.Pass)
	r.awaitIdle(t)
	wantText(t, r.conn, "SELECT succeeded FROM system.query_runners", "30")

	r.restart(t)
	home.Restart(t)
	r.conn = r.connect(t)
	r.audit(t, target.node.Query(t, readLedger))
}

func TestEmbeddedEngineIsRestartedAfterACrash(t *testing.T) {
	t.Parallel()
	r := newTrial(t, serverOptions{}, "threads = 4")
	mustExec(t, r.conn, createLedger)
	r.submit(t, 4, 0.5)
	r.submit(t, 20, 0)
	awaitText(t, r.conn, "SELECT toInt8(("+jobsStarted+"))", "1")

	pid := must(strconv.Atoi(r.awaitOutput(t, `"pid":(\d+)`)[1]))(t)
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	r.awaitOutput(t, `(?s)exited; restarting it.*embedded ClickHouse started`)
	r.awaitService(t)
	r.audit(t, queryText(t, r.conn, readLedger))
}

func TestClientThatStopsReadingHoldsUpNobody(t *testing.T) {
	t.Parallel()
	home := ledgerNode(t)
	r := newTrial(t, serverOptions{home: home.DSN()}, "threads = 4")
	const endless = "SELECT repeat('x', 1000) FROM system.numbers SETTINGS max_block_size = 1000"
	progress := func() string {
		return home.Query(t,
			"SELECT read_rows FROM system.processes WHERE query LIKE '%max_block_size%' AND query_id != queryID()")
	}
	stall := func() (hangUp func() error) {
		conn := r.connect(t).PgConn()
		conn.Exec(t.Context(), endless)
		// The server must stop taking rows too, or its memory would grow without end.
		var last string
		eventually(t, "the query to be held back", func() bool {
			time.Sleep(200 * time.Millisecond)
			previous := last
			last = progress()
			return last != "" && last != "0" && last == previous
		})
		return conn.Conn().Close
	}

	hangUp := stall()
	r.submit(t, 20, 0)
	r.awaitIdle(t)
	r.audit(t, home.Query(t, readLedger))
	if err := hangUp(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the query to be cancelled", func() bool { return progress() == "" })

	stall()
	r.stop(t)
}

func TestShutdownRecordsDroppedJobsForRetry(t *testing.T) {
	t.Parallel()
	home := ledgerNode(t)
	r := newTrial(t, serverOptions{home: home.DSN()}, "threads = 1")
	r.submit(t, 1, 1)
	awaitJobOn(t, home)
	mustExec(t, r.conn, "SYSTEM STOP QUERY RUNNER r")
	r.submit(t, 30, 0)

	r.restartAndConnect(t)
	if got := r.audit(t, home.Query(t, readLedger)); got["OK"] != 1 || got["CANCELED"] != 30 {
		t.Errorf("the outcomes are %v", got)
	}
	mustExec(t, r.conn, "SYSTEM START QUERY RUNNER r")
	mustExec(t, r.conn, "SYSTEM RETRY QUERY RUNNER r")
	mustExec(t, r.conn, "SYSTEM WAIT QUERY RUNNER r STRICT")
	if got := home.Query(t, "SELECT count(), uniqExact(id) FROM ledger"); got != "31\t31" {
		t.Errorf("runs and jobs: %s", got)
	}
}

func TestSecondSignalExitsAtOnce(t *testing.T) {
	t.Parallel()
	home := ledgerNode(t)
	r := newTrial(t, serverOptions{home: home.DSN()}, "threads = 1")
	mustExec(t, r.conn, "INSERT INTO r (query) VALUES ('INSERT INTO ledger SELECT "+
		"sum(sleepEachRow(0.1)) FROM system.numbers SETTINGS max_block_size = 1')")
	awaitJobOn(t, home)

	r.signal(t, syscall.SIGTERM)
	r.awaitOutput(t, "shutting down")
	if status, body := r.get(t, "/readyz"); status != 503 || !strings.Contains(body, "shutting down") {
		t.Errorf("while a local job runs on, /readyz says %d %s", status, body)
	}
	r.signal(t, syscall.SIGINT)
	if status := r.wait(t); status != 130 {
		t.Errorf("the exit status is %d", status)
	}
}

func TestDurableQueueSurvivesKills(t *testing.T) {
	t.Parallel()
	home := ledgerNode(t)
	r := newTrial(t, serverOptions{home: home.DSN()}, "durable = 1, threads = 4")
	for round := range 3 {
		r.submit(t, 40, 0.02)
		eventually(t, "some jobs to run", func() bool {
			return home.Query(t, fmt.Sprintf("SELECT count() > 5 FROM ledger WHERE id >= %d", 40*round)) == "1"
		})
		r.kill()
		r.restartAndConnect(t)
	}
	mustExec(t, r.conn, "SYSTEM WAIT QUERY RUNNER r")
	if got := r.audit(t, home.Query(t, readLedger)); got["OK"]+got["UNKNOWN"] != r.submitted || got["UNKNOWN"] > 60 {
		t.Errorf("the outcomes are %v", got)
	}
}

func TestWriteCutShortByAKillIsNotRetried(t *testing.T) {
	t.Parallel()
	home := ledgerNode(t)
	r := newTrial(t, serverOptions{home: home.DSN()}, "durable = 1")
	// It commits row after row, until the server notices that its client is gone.
	mustExec(t, r.conn,
		`INSERT INTO r (query) VALUES ('INSERT INTO ledger SELECT number + sleepEachRow(0.05) FROM system.numbers
		SETTINGS max_block_size = 1, min_insert_block_size_rows = 1')`)
	eventually(t, "a row", func() bool { return home.Query(t, "SELECT count() > 0 FROM ledger") == "1" })
	r.kill()
	r.restartAndConnect(t)
	mustExec(t, r.conn, "SYSTEM WAIT QUERY RUNNER r; SYSTEM RETRY QUERY RUNNER r")
	wantText(t, r.conn, "SELECT toString(status) FROM system.query_runner_log", "UNKNOWN")
	wantText(t, r.conn, "SELECT pending FROM system.query_runners", "0")
}
