//go:build bench

package integration

import (
	"context"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// newDirectTeam has a PostgreSQL that syncs its commits. Its proxies have the default lease, and no links to break.
func newDirectTeam(t *testing.T) (_ *team, start func() *server) {
	team := newTeam(t, "fsync=on")
	return team, func() *server {
		return startServer(t, serverOptions{home: team.home.DSN(), config: "state: " + team.state})
	}
}

func stoppedRunner(isDurable bool) string {
	return fmt.Sprintf("CREATE OR REPLACE TABLE r (query String) ENGINE = QueryRunner SETTINGS durable = %t; "+
		"SYSTEM STOP QUERY RUNNER r", isDurable)
}

func TestRaceSharedInserts(t *testing.T) {
	const clients, times = 32, 500
	team, start := newDirectTeam(t)
	leader := start()
	start()
	lap := func(url, insert string) func() {
		conns := make([]*pgx.Conn, clients)
		for i := range conns {
			conns[i] = must(pgx.Connect(t.Context(), url))(t)
			t.Cleanup(func() { conns[i].Close(context.Background()) })
		}
		return func() {
			inParallel(t, clients, times, func(client int) error {
				_, err := conns[client].Exec(t.Context(), insert, "SELECT 1")
				return err
			})
		}
	}
	conn, direct := leader.connect(t), must(pgx.Connect(t.Context(), team.postgres.URL()))(t)
	defer direct.Close(t.Context())
	mustExec(t, direct, "CREATE TABLE jobs (id bigserial PRIMARY KEY, query text)")
	peer := entrant{name: "PostgreSQL", lap: lap(team.postgres.URL(), "INSERT INTO jobs (query) VALUES ($1)")}
	ours := lap(leader.database("default").url(), "INSERT INTO r VALUES ($1)")
	for _, runner := range []struct{ state, setUp string }{
		{"is stopped", stoppedRunner(true)}, {"runs them", stoppedRunner(true) + "; SYSTEM START QUERY RUNNER r"},
	} {
		race{
			path:  "with state, single-row INSERTs from 32 clients while the runner " + runner.state,
			count: clients * times, unit: "jobs", peer: peer,
			ours: entrant{
				before: func() { mustExec(t, conn, runner.setUp) }, lap: ours,
				after: func() { mustExec(t, conn, "DROP TABLE r; SELECT job_id FROM system.query_runner_log LIMIT 1") },
			},
		}.run(t)
	}
}

func TestSharedDispatch(t *testing.T) {
	const jobs = 5000
	_, start := newDirectTeam(t)
	conn := start().connect(t)
	mustExec(t, conn, "CREATE TABLE sink (n UInt8) ENGINE = Null")
	for _, query := range []string{"SELECT 1", "INSERT INTO sink VALUES (1)"} {
		mustExec(t, conn, stoppedRunner(true)+fmt.Sprintf("; INSERT INTO r SELECT '%s' FROM numbers(%d)", query, jobs))
		began := time.Now()
		mustExec(t, conn, "SYSTEM START QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r STRICT")
		fmt.Printf("with state, dispatch of %s, 4 threads: %.0f/s\n", query, jobs/time.Since(began).Seconds())
	}
}

const takeoverJobs, takeoverQuery = 1_000_000, "INSERT INTO events SELECT * FROM staging WHERE part = "

func queueInOneStatement(t *testing.T, conn *pgx.Conn) {
	mustExec(t, conn,
		fmt.Sprintf("INSERT INTO r SELECT concat('%s', toString(number)) FROM numbers(%d)",
			takeoverQuery, takeoverJobs))
}

func queueOneByOne(t *testing.T, conn *pgx.Conn) {
	const perCommit = 10_000
	for first := 0; first < takeoverJobs; first += perCommit {
		var batch pgx.Batch
		for i := range perCommit {
			batch.Queue("INSERT INTO r VALUES ($1)", fmt.Sprint(takeoverQuery, first+i))
		}
		if err := conn.SendBatch(t.Context(), &batch).Close(); err != nil {
			t.Fatal(err)
		}
	}
}

// TestTakeover times from the leader's end until the standby has queued a job on the same runner.
func TestTakeover(t *testing.T) {
	for _, backlog := range []struct {
		name      string
		queue     func(*testing.T, *pgx.Conn)
		isDurable bool
	}{
		{"durable, from one statement", queueInOneStatement, true},
		{"durable, from a statement each", queueOneByOne, true},
		{"not durable, from one statement", queueInOneStatement, false},
	} {
		t.Run(backlog.name, func(t *testing.T) {
			_, start := newDirectTeam(t)
			leader := start()
			conn := leader.connect(t)
			mustExec(t, conn, stoppedRunner(backlog.isDurable))
			backlog.queue(t, conn)
			for round, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
				standby := start()
				conn, began := standby.connect(t), time.Now()
				leader.signal(t, signal)
				awaitText(t, conn, "INSERT INTO r VALUES ('SELECT 1')", "")
				fmt.Printf("takeover with %d jobs, %s; leader %s: %.2f s\n",
					takeoverJobs, backlog.name, signal, time.Since(began).Seconds())
				leader.wait(t)
				leader = standby
				if !backlog.isDurable {
					awaitText(t, conn, "SELECT count(*) FROM system.query_runner_log WHERE status = 'CANCELED'",
						fmt.Sprint(takeoverJobs))
					fmt.Printf("  all of them are in the history after %.2f s\n", time.Since(began).Seconds())
					break
				}
				wantText(t, conn, "SELECT pending FROM system.query_runners", fmt.Sprint(takeoverJobs+round+1))
			}
			leader.kill()
		})
	}
}
