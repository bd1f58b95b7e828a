//go:build bench

package integration

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

const pendingJobs = 1_000_000

// TestConsoleLoadsWithAMillionJobsPending times pages that nobody has read before, so none comes from a cache.
func TestConsoleLoadsWithAMillionJobsPending(t *testing.T) {
	track := newRunnerTrack(t, 1)
	db, conn := track.server.database("default"), track.ours
	for _, kind := range []struct{ runner, name string }{{"plain", "''"}, {"named", "toString(number)"}} {
		mustExec(t, conn, fmt.Sprintf(`CREATE TABLE %[1]s (name String, query String) ENGINE = QueryRunner
				SETTINGS cluster = 'c', max_queries_per_second = 5000;
			INSERT INTO %[1]s SELECT '', if(number %% 100 = 0, 'SELECT nonsense', 'SELECT 1') FROM numbers(10000);
			SYSTEM WAIT QUERY RUNNER %[1]s; ALTER TABLE %[1]s MODIFY SETTING max_queries_per_second = 100;
			INSERT INTO %[1]s SELECT %[2]s, 'SELECT 1' FROM numbers(%[3]d)`,
			kind.runner, kind.name, pendingJobs+10_000))
		first := jobOf(t, conn, "SELECT max(job_id) FROM system.query_runner_log WHERE status != 'OK'")
		runner, far := db.runnerPath(kind.runner), first+pendingJobs
		fmt.Printf("\n%d %s jobs pending, 10,000 ended, 100 a second running:\n", pendingJobs, kind.runner)
		u := db.browse(t)
		for _, page := range []struct{ name, path, text string }{
			{"overview", "/", kind.runner},
			{"runner", runner, "UNKNOWN_IDENTIFIER"},
			{"a search", runner + "?q=nonsense", "Failed"},
			{"the far end of the grid", fmt.Sprintf("%s?from=%d&to=%d", runner, far, far+1999), "waits for"},
			{"dependencies", runner + "?tab=graph", "Jobs of"},
			{"timeline", runner + "?tab=timeline", "Jobs of"},
			{"a failed job", fmt.Sprint("/jobs/", first), "Attempt 1"},
			{"a job at the far end", fmt.Sprint("/jobs/", far), "Waits for"},
			{"the preview of a retry", runner + "/retry", "100 jobs would be"},
		} {
			var times []time.Duration
			for range 7 {
				time.Sleep(50 * time.Millisecond) // Jobs end meanwhile, which outdates the last reading.
				start := time.Now()
				loaded := u.send(http.MethodGet, page.path, nil)
				times = append(times, time.Since(start))
				u.want(loaded, http.StatusOK, page.text)
			}
			fmt.Printf("  %-26s %6.1f ms, at most %6.1f ms\n",
				page.name, median(times).Seconds()*1000, slices.Max(times).Seconds()*1000)
		}
		mustExec(t, conn, "SYSTEM STOP QUERY RUNNER "+kind.runner)
	}
}

func jobOf(t *testing.T, conn *pgx.Conn, sql string) (id uint64) {
	must(fmt.Sscan(queryText(t, conn, sql), &id))(t)
	return id
}

// TestConsolePagesBesideDispatch has a backlog run flat out, with ten pages open and with none in turn.
// The speed moves by more than the pages cost, so the CPU that they take is measured as well.
func TestConsolePagesBesideDispatch(t *testing.T) {
	const rounds, lap = 4, 15 * time.Second
	track := newRunnerTrack(t, 1)
	db, conn := track.server.database("default"), track.ours
	mustExec(t, conn, fmt.Sprintf(`CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS cluster = 'c';
		INSERT INTO r VALUES ('SELECT nonsense'); SYSTEM WAIT QUERY RUNNER r;
		INSERT INTO r SELECT 'SELECT 1' FROM numbers(%d)`, pendingJobs))
	runner, job := db.runnerPath("r"), fmt.Sprint("/jobs/",
		jobOf(t, conn, "SELECT min(job_id) FROM system.query_runner_log"))
	paths := []string{
		"/", "/", "/", runner, runner, runner, runner + "?state=unresolved",
		runner + "?tab=graph", runner + "?tab=timeline", job,
	}
	u := db.browse(t)
	for _, path := range paths {
		u.want(u.get(path), http.StatusOK)
	}

	pids := []int{track.server.pid(), track.home.PID()}
	var jobs [2]uint64
	var elapsed, cpu [2]time.Duration
	for turn := range 2 * rounds {
		side := (turn + turn/2) % 2
		ctx, closePages := context.WithCancel(t.Context())
		var pages sync.WaitGroup
		for i, path := range paths[:side*len(paths)] {
			pages.Go(func() { keepOpen(ctx, u, path, time.Duration(i)*refreshEvery/10) })
		}
		before, cpuBefore, start := jobOf(t, conn, db.ofRunner("succeeded", "r")), cpuTime(t, pids), time.Now()
		time.Sleep(lap)
		closePages()
		pages.Wait()
		jobs[side] += jobOf(t, conn, db.ofRunner("succeeded", "r")) - before
		elapsed[side] += time.Since(start)
		cpu[side] += cpuTime(t, pids) - cpuBefore
	}
	mustExec(t, conn, "SYSTEM STOP QUERY RUNNER r")

	speed := func(side int) float64 { return float64(jobs[side]) / elapsed[side].Seconds() }
	cores := func(side int) float64 { return cpu[side].Seconds() / elapsed[side].Seconds() }
	fmt.Printf("\ndispatch with ten pages open: %.1f%% slower\n", 100*(1-speed(1)/speed(0)))
	for side, name := range []string{"no page", "ten pages"} {
		fmt.Printf("  %-10s %6.0f queries/s, %.3f cores in clickrunner and its home server\n",
			name, speed(side), cores(side))
	}
}

// refreshEvery is as in the console's script.
const refreshEvery = 2 * time.Second

// keepOpen asks for a page as the script does.
func keepOpen(ctx context.Context, u *webUser, path string, pause time.Duration) {
	for ; ; pause = refreshEvery {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if page := u.get(path, "Clickrunner-Live", "1"); page.status != http.StatusOK ||
			strings.Contains(page.source, "cannot be read") {
			u.t.Errorf("%s: %s", path, page.text())
		}
	}
}
