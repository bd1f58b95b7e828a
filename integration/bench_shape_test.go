//go:build bench

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestScaleOfRowShapes(t *testing.T) {
	node := testnode.Start(t, testnode.Options{})
	server := startServer(t, serverOptions{home: node.DSN()})
	conn := server.connect(t)
	wide := func(columns int) string {
		list := make([]string, columns)
		for i := range list {
			list[i] = fmt.Sprintf("toInt64(number + %d) AS c%[1]d", i)
		}
		return strings.Join(list, ", ")
	}
	const nested = "range(number % 10) AS a, map('k', [number]) AS m, (number, 'x') AS t"
	fmt.Println("\nstreaming other shapes of rows, in text")
	for _, shape := range []struct {
		name, columns string
		rows          int
	}{
		{"100 columns", wide(100), 20_000},
		{"1,000 columns", wide(1000), 20_000},
		{"Array, Map and Tuple", nested, 300_000},
		{"Array, Map and Tuple", nested, 3_000_000},
		{"100 KB strings", "repeat(toString(number % 10), 100000) AS s", 200},
		{"1 MB strings", "repeat(toString(number % 10), 1000000) AS s", 200},
	} {
		mustExec(t, conn, fmt.Sprintf("CREATE OR REPLACE TABLE t ORDER BY () AS SELECT %s FROM numbers(%d)",
			shape.columns, shape.rows))
		took := timed(func() { mustExec(t, conn, "SELECT * FROM t") })
		fmt.Printf("  %-22s %8d rows %7.3f s; peak so far %d MB\n", shape.name,
			shape.rows, took.Seconds(), memoryOf(t, server.pid(), "VmHWM")>>20)
	}
}

func TestScaleOfComparing(t *testing.T) {
	track := newRunnerTrack(t, 1)
	track.onOurs("CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS compare_with = 'c'")()
	fmt.Println("\ncompare_with")
	for _, load := range []struct{ jobs, rows int }{{500, 1}, {5000, 1}, {1, 1_000_000}, {1, 10_000_000}} {
		insert := fmt.Sprintf("INSERT INTO r SELECT 'SELECT number, number / 7, "+
			"toString(number) FROM numbers(%d)' FROM numbers(%d)", load.rows, load.jobs)
		took := timed(track.onOurs(insert, "SYSTEM WAIT QUERY RUNNER r STRICT"))
		fmt.Printf("  %5d jobs of %8d rows %7.3f s; peak so far %d MB\n", load.jobs,
			load.rows, took.Seconds(), memoryOf(t, track.server.pid(), "VmHWM")>>20)
	}
	wantText(t, track.ours, "SELECT DISTINCT verdict FROM system.query_runner_log", "same")
}
