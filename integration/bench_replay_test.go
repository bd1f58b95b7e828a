//go:build bench

package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/engine/replay/report"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// replayLog writes count trivial queries, a millisecond apart, into a node's
// query log, and replays them. It also returns the replay's peak memory.
func replayLog(t *testing.T, count int, target *testnode.Node, flags ...string) (result *report.Report, peak int) {
	source := testnode.Start(t, testnode.Options{})
	source.Query(t, "SYSTEM FLUSH LOGS")
	source.Query(t,
		fmt.Sprintf(`INSERT INTO system.query_log (type, is_initial_query, user, current_database, query_id, query,
			query_start_time_microseconds, event_time_microseconds, event_time, event_date)
		SELECT 'QueryFinish', 1, 'logged', 'default', toString(number), 'SELECT ' || toString(number),
			addMilliseconds(now64(6) - 3000, number) AS at, at, at, at FROM numbers(%d)`, count))
	p := startProcess(t, command(t, append([]string{
		"replay", "--json", "--from", source.DSN(), "--user", "logged", "--to", target.DSN(),
	}, flags...)...))
	for ; !p.exited(); time.Sleep(250 * time.Millisecond) {
		// The figure is gone once the process is.
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid()))
		if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
			must(fmt.Sscan(rest, &peak))(t)
		}
	}
	result = replayResult(t, p, 0)
	wantEqual(t, "replayed", result.Replayed, fmt.Sprint(count))
	return result, peak << 10
}

func TestReplayLag(t *testing.T) {
	r, _ := replayLog(t, 20_000, testnode.Start(t, testnode.Options{}))
	fmt.Printf("\nreplay at %s queries/s: lag p50 %s, p99 %s, max %s\n", r.Rate(), r.Lag.P50, r.Lag.P99, r.Lag.Max)
}

func TestReplayMemory(t *testing.T) {
	target := testnode.Start(t, testnode.Options{})
	fmt.Println("\nreplay of a query log, as fast as possible:")
	for _, count := range []int{100_000, 1_000_000} {
		r, peak := replayLog(t, count, target, "--speed", "0")
		fmt.Printf("  %9d queries %8s/s %6.1f MB at the peak\n", count, r.Rate(), float64(peak)/1e6)
	}
}
