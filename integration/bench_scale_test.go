//go:build bench

package integration

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func (r *runnerTrack) connectAll(clients int) []*pgx.Conn {
	conns := make([]*pgx.Conn, clients)
	for i := range conns {
		conns[i] = r.server.connect(r.t)
	}
	return conns
}

// The peer has no durable queue to race.
func TestScaleOfDurableInserts(t *testing.T) {
	const clients, times = 32, 500
	track := newRunnerTrack(t, 1)
	conns, ctx := track.connectAll(clients), context.WithoutCancel(t.Context())
	track.onOurs("CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS cluster = 'c', durable = 1")()
	fmt.Printf("\ndurable = 1, single-row INSERTs from %d clients\n", clients)
	for _, state := range []string{"STOP", "START"} {
		track.onOurs("SYSTEM CANCEL QUERY RUNNER r", "SYSTEM "+state+" QUERY RUNNER r")()
		took := timed(func() {
			inParallel(t, clients, times, func(client int) error {
				_, err := conns[client].Exec(ctx, "INSERT INTO r VALUES ($1)", "SELECT 1")
				return err
			})
		})
		fmt.Printf("  after SYSTEM %-5s %10.0f INSERTs/s\n", state, clients*times/took.Seconds())
	}
	const jobs = 5000
	track.onOurs("SYSTEM CANCEL QUERY RUNNER r")()
	took := timed(track.onOurs(fmt.Sprintf("INSERT INTO r SELECT 'SELECT 1' FROM numbers(%d)", jobs),
		"SYSTEM WAIT QUERY RUNNER r"))
	fmt.Printf("  dispatch, 4 threads %9.0f queries/s\n", jobs/took.Seconds())
}

func TestRaceManyThreads(t *testing.T) {
	track := newRunnerTrack(t, 1)
	for _, threads := range []int{102, 1024} {
		track.dispatch(fmt.Sprintf("%d threads, 200 ms queries", threads),
			fmt.Sprintf("cluster = 'c', threads = %d", threads), "SELECT sleep(0.2)", 3*threads).run(t)
	}
}

func TestRaceLongTexts(t *testing.T) {
	track := newRunnerTrack(t, 1)
	for _, size := range []int{100_000, 1_000_000} {
		// The text leaves its quotes, to be built by the INSERT's own SELECT.
		query := fmt.Sprintf("INSERT INTO FUNCTION null(''s String'') VALUES (''' || repeat('x', %d) || ''')", size)
		long := track.dispatch(fmt.Sprintf("queries of %d bytes", size), "cluster = 'c'", query, 200)
		long.run(t)
		long.ours.pids = []int{track.home.PID()}
		fmt.Printf("  of clickrunner's CPU, %.0f us each are the home server's\n",
			long.ours.time(t).cpu.Seconds()*1e6/float64(long.count))
	}
	fmt.Printf("  clickrunner's memory peaked at %d MB\n", memoryOf(t, track.server.pid(), "VmHWM")>>20)
}

func TestScaleOfTheJobList(t *testing.T) {
	track := newRunnerTrack(t, 1)
	reader := track.server.connect(t)
	track.onOurs(
		"CREATE TABLE idle (query String) ENGINE = QueryRunner SETTINGS cluster = 'c'", "SYSTEM STOP QUERY RUNNER idle",
		"CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS cluster = 'c', threads = 1")()
	fmt.Println("\nreading system.asynchronous_loader, while another runner dispatches")
	pending := 0
	for _, count := range []int{100_000, 1_000_000} {
		track.onOurs(fmt.Sprintf("INSERT INTO idle SELECT 'SELECT 1' FROM numbers(%d)", count-pending),
			"INSERT INTO r SELECT 'SELECT 1' FROM numbers(100000)")()
		pending = count
		began := time.Now()
		took := timed(func() {
			wantText(t, reader, "SELECT uniqExact(job_id) FROM system.asynchronous_loader "+
				"WHERE pool = 'default.idle' AND status = 'PENDING'", fmt.Sprint(count))
		})
		track.onOurs("SYSTEM CANCEL QUERY RUNNER r")()
		// With one thread, a job starts as soon as the last has ended unless something holds it up.
		gap := queryText(t, reader,
			fmt.Sprintf(
				`SELECT round(arrayMax(arrayMap((next, last) -> next - last,
		arrayPopFront(starts), arrayPopBack(ends))) / 1000, 1)
			FROM (SELECT arraySort(groupArray(toUnixTimestamp64Micro(assumeNotNull(start_time)))) AS starts,
		arraySort(groupArray(toUnixTimestamp64Micro(finish_time))) AS ends
			FROM system.query_runner_log WHERE status = 'OK' AND finish_time > fromUnixTimestamp64Micro(%d))`,
				began.UnixMicro()))
		fmt.Printf("  %8d jobs pending %8.3f s; the longest pause between two dispatches was %s ms\n",
			count, took.Seconds(), gap)
	}
}

func TestScaleOfPendingJobsWithALimit(t *testing.T) {
	const jobs, bound = 1_000_000, 50 * time.Millisecond
	track := newRunnerTrack(t, 1)
	reader := track.server.connect(t)
	fmt.Printf("\nSELECT * FROM system.query_runner_jobs LIMIT 100, with %d jobs pending\n", jobs)
	for _, shape := range []struct{ name, columns, values string }{
		{"plain", "query", "'SELECT 1'"},
		{"with run_at", "query, run_at", "'SELECT 1', now64(6) + 86400 + number"},
		{"with names", "query, name", "'SELECT 1', toString(number)"},
	} {
		track.onOurs(
			"CREATE OR REPLACE TABLE r (query String, name String, run_at DateTime64(6)) ENGINE = QueryRunner "+
				"SETTINGS cluster = 'c'", "SYSTEM STOP QUERY RUNNER r",
			fmt.Sprintf("INSERT INTO r (%s) SELECT %s FROM numbers(%d)", shape.columns, shape.values, jobs))()
		var laps []time.Duration
		for range 9 {
			laps = append(laps, timed(func() {
				if rows := mustExec(t, reader, "SELECT * FROM system.query_runner_jobs LIMIT 100").
					RowsAffected(); rows != 100 {
					t.Fatalf("%d rows", rows)
				}
			}))
		}
		all := timed(func() { wantText(t, reader, "SELECT count(*) FROM system.query_runner_jobs", fmt.Sprint(jobs)) })
		fmt.Printf("  %-12s %8.1f ms; counting them all takes %.2f s\n",
			shape.name, median(laps).Seconds()*1000, all.Seconds())
		if median(laps) > bound {
			t.Errorf("%s: over %v", shape.name, bound)
		}
	}
}

func TestScaleOfStartUp(t *testing.T) {
	const clients = 8
	track := newRunnerTrack(t, 1)
	fmt.Println("\nstart-up, from launching the process")
	var mu sync.Mutex
	created := 0
	for _, count := range []int{1000, 10_000} {
		conns := track.connectAll(clients)
		inParallel(t, clients, (count-created)/clients, func(client int) error {
			mu.Lock()
			created++
			name := created
			mu.Unlock()
			_, err := conns[client].Exec(t.Context(),
				fmt.Sprintf("CREATE TABLE r%d (query String) ENGINE = QueryRunner", name))
			return err
		})
		track.server.stop(t)
		began := time.Now()
		track.server.restart(t)
		conn := track.server.connect(t)
		mustExec(t, conn, fmt.Sprintf("INSERT INTO r%d VALUES ('SELECT 1')", count))
		first := time.Since(began)
		// No job starts before every table has loaded.
		mustExec(t, conn, fmt.Sprintf("SYSTEM WAIT QUERY RUNNER r%d STRICT", count))
		fmt.Printf("  %6d runners: first INSERT after %.3f s, all loaded after %.3f s, %d MB\n",
			count, first.Seconds(), time.Since(began).Seconds(), memoryOf(t, track.server.pid(), "VmRSS")>>20)
	}
}

func TestScaleOfGraphs(t *testing.T) {
	track := newRunnerTrack(t, 1)
	fmt.Println("\nqueueing jobs with names, dependencies or times")
	for _, shape := range []struct{ name, columns, values string }{
		{"a chain", "name, depends_on", "toString(number), if(number = 0, [], [toString(number - 1)])"},
		{"shuffled event times", "event_time", "toDateTime64(1700000000 + cityHash64(number) % 100000, 6)"},
	} {
		for _, count := range []int{100_000, 1_000_000} {
			track.server.restart(t)
			conn := track.server.connect(t)
			mustExec(t, conn, "CREATE OR REPLACE TABLE r (query String, name String, "+
				"depends_on Array(String), event_time DateTime64(6)) ENGINE = QueryRunner")
			mustExec(t, conn, "SYSTEM STOP QUERY RUNNER r")
			before := memoryOf(t, track.server.pid(), "VmRSS")
			took := timed(func() {
				mustExec(t, conn, fmt.Sprintf("INSERT INTO r (query, %s) SELECT 'SELECT 1', %s FROM numbers(%d)",
					shape.columns, shape.values, count))
			})
			grown := memoryOf(t, track.server.pid(), "VmRSS") - before
			canceling := timed(func() { mustExec(t, conn, "SYSTEM CANCEL QUERY RUNNER r") })
			fmt.Printf("  %-22s %8d jobs %7.3f s, %5d bytes each; cancelled in %.3f s\n",
				shape.name, count, took.Seconds(), grown/count, canceling.Seconds())
		}
	}
}
