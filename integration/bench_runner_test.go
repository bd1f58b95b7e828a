//go:build bench

package integration

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

const peerEngine = "ClickHouse QueryRunner"

// runnerTrack has clickrunner and ClickHouse's engine on one home node, with
// the same cluster. Each has its runner under the name r.
type runnerTrack struct {
	t      *testing.T
	home   *testnode.Node
	server *server
	ours   *pgx.Conn
	peer   *chconn.Conn
}

func newRunnerTrack(t *testing.T, shardCount int) *runnerTrack {
	var nodes []*testnode.Node
	var shards [][]*testnode.Node
	for range shardCount {
		node := testnode.Start(t, testnode.Options{})
		nodes, shards = append(nodes, node), append(shards, []*testnode.Node{node})
	}
	home := testnode.Start(t, testnode.Options{Clusters: map[string][][]*testnode.Node{"c": shards}})
	home.Query(t, "CREATE DATABASE peer")
	server := startServer(t, serverOptions{home: home.DSN(), clusters: clusterDSNs{"c": oneReplicaEach(nodes...)}})
	return &runnerTrack{t: t, home: home, server: server, ours: server.connect(t), peer: dialNode(t, home, "peer")}
}

func (r *runnerTrack) onOurs(statements ...string) func() {
	return func() {
		for _, statement := range statements {
			mustExec(r.t, r.ours, statement)
		}
	}
}

func (r *runnerTrack) onPeer(statements ...string) func() {
	return func() {
		for _, statement := range statements {
			must(r.peer.Exec(r.t.Context(), chconn.Query{Text: statement}))(r.t)
		}
	}
}

// create makes both runners. The peer's queue must be large enough to lose nothing.
func (r *runnerTrack) create(settings string) (ours, peer string) {
	const create = "CREATE OR REPLACE TABLE r (query String) ENGINE = QueryRunner SETTINGS "
	return create + settings, create + settings + ", max_queue_size = 2000000"
}

// dispatch races running queries to their end. Each side's time includes
// writing its log of them, and its CPU that of the home node.
func (r *runnerTrack) dispatch(path, settings, query string, count int) race {
	ours, peer := r.create(settings)
	insert, wait := fmt.Sprintf("INSERT INTO r SELECT '%s' FROM numbers(%d)",
		query, count), "SYSTEM WAIT QUERY RUNNER r"
	r.onOurs(ours)()
	r.onPeer(peer)()
	return race{
		path: path, count: count, unit: "queries",
		ours: entrant{
			lap:   r.onOurs(insert, wait+" STRICT", "SELECT job_id FROM system.query_runner_log LIMIT 1"),
			after: r.onPeer("SYSTEM FLUSH LOGS query_log"),
			pids:  []int{r.server.pid(), r.home.PID()},
		},
		peer: entrant{
			name: peerEngine, lap: r.onPeer(insert, wait, "SYSTEM FLUSH LOGS query_log"), pids: []int{r.home.PID()},
		},
	}
}

// queueing races filling a runner whose one thread is kept busy.
func (r *runnerTrack) queueing(path string, count int, ours, peer func()) race {
	createOurs, createPeer := r.create("cluster = 'c', threads = 1")
	const block, drop = "INSERT INTO r VALUES ('SELECT sleepEachRow(0.5) " +
		"FROM system.numbers SETTINGS max_block_size = 1')", "DROP TABLE r SYNC"
	return race{
		path: path, count: count, unit: "jobs",
		ours: entrant{
			before: r.onOurs(createOurs, block), lap: ours, pids: []int{r.server.pid(), r.home.PID()},
			after: r.onOurs(drop, "SELECT job_id FROM system.query_runner_log LIMIT 1"),
		},
		peer: entrant{
			name: peerEngine, before: r.onPeer(createPeer, block),
			lap: peer, after: r.onPeer(drop), pids: []int{r.home.PID()},
		},
	}
}

func TestRaceDispatch(t *testing.T) {
	track := newRunnerTrack(t, 1)
	cluster, _ := track.dispatch("cluster dispatch, 4 threads", "cluster = 'c'", "SELECT 1", 10_000).run(t)
	local, _ := track.dispatch("local dispatch, 4 threads", "threads = 4", "SELECT 1", 10_000).run(t)
	fmt.Printf("  local mode has %.2fx the speed of clickrunner's cluster mode\n",
		cluster.wall.Seconds()/local.wall.Seconds())
}

func TestRaceAllShards(t *testing.T) {
	newRunnerTrack(t, 3).dispatch("shard = 'all', 3 shards, 50 ms queries",
		"cluster = 'c', shard = 'all'", "SELECT sleep(0.05)", 60).run(t)
}

func TestRaceSingleRowInserts(t *testing.T) {
	const clients, times, insert = 4, 2500, "INSERT INTO r VALUES ('SELECT 1')"
	track := newRunnerTrack(t, 1)
	var ours [clients]*pgx.Conn
	var peers [clients]*chconn.Conn
	for i := range clients {
		ours[i], peers[i] = track.server.connect(t), dialNode(t, track.home, "peer")
	}
	peer := func() {
		inParallel(t, clients, times, func(client int) error {
			_, err := peers[client].Exec(t.Context(), chconn.Query{Text: insert})
			return err
		})
	}
	// A context that cannot end spares pgx a goroutine for each statement.
	ctx := context.WithoutCancel(t.Context())
	track.queueing("single-row INSERT, 4 clients, prepared", clients*times, func() {
		inParallel(t, clients, times, func(client int) error {
			_, err := ours[client].Exec(ctx, "INSERT INTO r VALUES ($1)", "SELECT 1")
			return err
		})
	}, peer).run(t)
	track.queueing("single-row INSERT, 4 clients, simple protocol", clients*times, func() {
		inParallel(t, clients, times, func(client int) error { return ours[client].PgConn().Exec(ctx, insert).Close() })
	}, peer).run(t)
}

func TestRaceBulkQueueing(t *testing.T) {
	const count = 1_000_000
	track := newRunnerTrack(t, 1)
	var lines strings.Builder
	for i := range count {
		fmt.Fprintln(&lines, "SELECT", i)
	}
	selected := fmt.Sprintf("INSERT INTO r SELECT concat('SELECT ', toString(number)) FROM numbers(%d)", count)
	values := "INSERT INTO r VALUES ('" + strings.ReplaceAll(strings.TrimSpace(lines.String()), "\n", "'),('") + "')"

	before, first := memoryOf(t, track.server.pid(), "VmRSS"), true
	bySelect := track.queueing("1,000,000 jobs queued by INSERT ... SELECT",
		count, track.onOurs(selected), track.onPeer(selected))
	cleanUp, grown := bySelect.ours.after, 0
	bySelect.ours.after = func() {
		if first {
			grown, first = memoryOf(t, track.server.pid(), "VmRSS")-before, false
		}
		cleanUp()
	}
	bySelect.run(t)
	fmt.Printf("  clickrunner's memory grew by %d bytes a queued job\n", grown/count)

	track.queueing("1,000,000 jobs queued by VALUES", count, track.onOurs(values), track.onPeer(values)).run(t)
	track.queueing("1,000,000 jobs queued by COPY", count, func() {
		must(track.ours.PgConn().CopyFrom(t.Context(), strings.NewReader(lines.String()), "COPY r FROM STDIN"))(t)
	}, track.onPeer("INSERT INTO r FORMAT TSV\n"+lines.String())).run(t)
}

func TestRaceValuesWithExpressions(t *testing.T) {
	const count = 5000
	track := newRunnerTrack(t, 1)
	// Each lap has numbers of its own, so that no translation comes from the cache.
	next := 0
	inserting := func(run func(...string) func(), table, row string) func() {
		return func() {
			rows := make([]string, count)
			for i := range rows {
				rows[i] = fmt.Sprintf(row, next+i)
			}
			next += count
			run("INSERT INTO " + table + " VALUES " + strings.Join(rows, ", "))()
		}
	}
	for _, row := range []string{"('SELECT ' || %d)", "(concat('SELECT ', %d))"} {
		track.queueing("jobs queued as "+row, count,
			inserting(track.onOurs, "r", row), inserting(track.onPeer, "r", row)).run(t)
	}
	const create = "CREATE TABLE t (n Int64, at DateTime) ENGINE = MergeTree ORDER BY n"
	track.onOurs(create)()
	track.onPeer(create)()
	for _, row := range []string{"(%d + 1, '2024-01-01')", "(%d, now())"} {
		race{
			path: "a table's rows as " + row, count: count, unit: "rows",
			ours: entrant{lap: inserting(track.onOurs, "t", row), pids: []int{track.server.pid(), track.home.PID()}},
			peer: entrant{name: "sent directly", lap: inserting(track.onPeer, "t", row), pids: []int{track.home.PID()}},
		}.run(t)
	}
}

func TestRaceAtomicJob(t *testing.T) {
	track := newRunnerTrack(t, 1)
	track.onOurs(`CREATE TABLE t (day Date, id UInt64, amount Float64, label String) ENGINE = MergeTree
			PARTITION BY toYYYYMM(day) ORDER BY id`, "SYSTEM STOP MERGES t",
		"CREATE TABLE plain (query String) ENGINE = QueryRunner",
		"CREATE TABLE staged (query String) ENGINE = QueryRunner SETTINGS atomic = 'append'")()
	const rows = 1_000_000
	job := func(runner string) entrant {
		return entrant{name: "a plain job", after: track.onOurs("TRUNCATE t"), lap: track.onOurs(fmt.Sprintf(
			"INSERT INTO %s VALUES ('INSERT INTO t SELECT toDate(20000), number, number / 7, toString(number) "+
				"FROM numbers(%d)')", runner, rows), "SYSTEM WAIT QUERY RUNNER "+runner+" STRICT")}
	}
	race{path: "an atomic job", count: rows, unit: "rows", ours: job("staged"), peer: job("plain")}.run(t)
}
