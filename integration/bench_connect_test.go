//go:build bench

package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

// connectAndRun logs in with SCRAM and runs a query. The caller closes the connection.
func connectAndRun(t *testing.T, config *pgconn.Config, sql string) *pgconn.PgConn {
	conn := must(pgconn.ConnectConfig(t.Context(), config))(t)
	must(conn.Exec(t.Context(), sql).ReadAll())(t)
	return conn
}

func TestRaceConnect(t *testing.T) {
	const count = 300
	s, postgres := startServer(t, serverOptions{home: testnode.Start(t, testnode.Options{}).DSN()}), testpg.Start(t)
	ours := must(pgconn.ParseConfig(s.database("default").url() + "?sslmode=disable"))(t)
	peer := must(pgconn.ParseConfig(postgres.URL()))(t)
	_ = connectAndRun(t, ours, "CREATE TABLE t ENGINE = Memory AS SELECT 1 AS x").Close(t.Context())
	_ = connectAndRun(t, peer, "CREATE TABLE t AS SELECT 1 AS x").Close(t.Context())
	for _, sql := range []string{"SELECT 1", "SELECT x FROM t"} {
		lap := func(config *pgconn.Config) func() {
			return func() {
				for range count {
					_ = connectAndRun(t, config, sql).Close(t.Context())
				}
			}
		}
		race{
			path: "connect, log in and " + sql, count: count, unit: "logins",
			ours: entrant{lap: lap(ours), pids: []int{s.pid()}},
			peer: entrant{name: "PostgreSQL with SCRAM", lap: lap(peer)},
		}.run(t)
	}
}

func TestRaceIdleSessions(t *testing.T) {
	s := startServer(t, serverOptions{home: testnode.Start(t, testnode.Options{}).DSN()})
	config := must(pgconn.ParseConfig(s.database("default").url() + "?sslmode=disable"))(t)
	var conns []*pgconn.PgConn
	open := func(total int) {
		for len(conns) < total {
			conns = append(conns, connectAndRun(t, config, "SELECT number FROM numbers(3)"))
		}
	}
	t.Cleanup(func() {
		for _, conn := range conns {
			_ = conn.Conn().Close()
		}
	})
	// The first few hundred also pay for the heap's first growth.
	open(200)
	before, settled := memoryOf(t, s.pid(), "VmRSS"), len(conns)
	fmt.Println()
	for _, total := range []int{500, 5000} {
		open(total)
		cpu := cpuTime(t, []int{s.pid()})
		time.Sleep(time.Second)
		fmt.Printf("%d idle sessions: %.1f KB each, and %v of CPU in a second\n", total,
			float64(memoryOf(t, s.pid(), "VmRSS")-before)/float64(total-settled)/1000, cpuTime(t, []int{s.pid()})-cpu)
	}
}
