//go:build bench

package integration

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// serverWork is what ClickHouse has spent on a query.
type serverWork struct {
	cpuMillis            float64
	readRows, resultRows int64
}

// workOf runs each text in turn, several times, and returns the least work that each took.
func workOf(t *testing.T, node *testnode.Node, label string, texts ...string) []serverWork {
	for range raceRounds {
		for i, text := range texts {
			node.Query(t, fmt.Sprintf("%s SETTINGS max_threads = 1, use_query_condition_cache = 0, "+
				"log_comment = '%s/%d' FORMAT Null", text, label, i))
		}
	}
	node.Query(t, "SYSTEM FLUSH LOGS")
	work := make([]serverWork, len(texts))
	for i := range work {
		// The count of CPU time can miss a query's last milliseconds, which on one thread its duration has.
		logged := node.Query(t,
			fmt.Sprintf("SELECT min(greatest(toInt64(ProfileEvents['OSCPUVirtualTimeMicroseconds']), "+
				"dateDiff('microsecond', query_start_time_microseconds, event_time_microseconds))) / 1000, "+
				"max(read_rows), max(result_rows) FROM system.query_log "+
				"WHERE type = 'QueryFinish' AND log_comment = '%s/%d'", label, i))
		must(fmt.Sscan(logged, &work[i].cpuMillis, &work[i].readRows, &work[i].resultRows))(t)
	}
	return work
}

// TestCostOfDashboards sets ClickHouse's work on each translation beside that on a query written by hand.
func TestCostOfDashboards(t *testing.T) {
	node := testnode.Start(t, testnode.Options{})
	lines := func(name string) []string { return dialectLines(t, filepath.Join("..", "dashboards", name+".sql")) }
	for _, statement := range lines("tables") {
		node.Query(t, statement)
	}
	db := startServer(t, serverOptions{home: node.DSN()}).database("default")
	for _, set := range []string{"common", "varied"} {
		for _, zone := range []string{"UTC", "America/New_York"} {
			conn := db.connect(t, "timezone="+zone, "dialect=postgresql")
			fmt.Printf("\n%s queries in %s: CPU over hand-written, both in ms, and rows read over hand-written\n",
				set, zone)
			var logs []float64
			for query := range slices.Chunk(lines(set), 3) {
				var dialect, text, note, owner string
				if err := conn.QueryRow(t.Context(), "EXPLAIN TRANSLATION "+query[1]).
					Scan(&dialect, &text, &note, &owner); err != nil {
					t.Fatalf("%s: %v", query[0], err)
				}
				work := workOf(t, node, fmt.Sprint(set, zone, len(logs)),
					text, strings.ReplaceAll(query[2], "$zone", "'"+zone+"'"))
				ours, hand := work[0], work[1]
				if ours.resultRows != hand.resultRows {
					t.Errorf("%s gives %d rows, and by hand %d", query[0], ours.resultRows, hand.resultRows)
				}
				_, cost, _ := strings.Cut(note, "costly: ")
				logs = append(logs, math.Log(ours.cpuMillis/hand.cpuMillis))
				fmt.Printf("  %-46s %5.2fx %7.1f %7.1f %5.2fx %s\n", query[0], ours.cpuMillis/hand.cpuMillis,
					ours.cpuMillis, hand.cpuMillis, float64(ours.readRows)/float64(hand.readRows), cost)
			}
			var total float64
			for _, value := range logs {
				total += value
			}
			fmt.Printf("  %-46s %5.2fx\n", "geometric mean", math.Exp(total/float64(len(logs))))
		}
	}
}
