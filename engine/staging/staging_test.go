package staging

import (
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// A replicated table needs Keeper, so only the staging table made from its definition is tried on a server.
func TestTheStagingTableOfAReplicatedOneIsPlain(t *testing.T) {
	node := testnode.Start(t, testnode.Options{})
	node.Query(t, "CREATE TABLE t (n UInt64, v UInt64) ENGINE = MergeTree ORDER BY n")
	for definition, want := range map[string]string{
		"ReplicatedMergeTree('/tables/{shard}/t', " +
			"'{replica}') ORDER BY n SETTINGS index_granularity = 64": "MergeTree " +
			"ORDER BY n SETTINGS index_granularity = 64, assign_part_uuids",
		"ReplicatedReplacingMergeTree('/t', 'r', v) PARTITION BY n % 2 ORDER BY n": "ReplacingMergeTree(v) " +
			"PARTITION BY n % 2 ORDER BY n SETTINGS assign_part_uuids",
		"ReplicatedSummingMergeTree(v) ORDER BY n": "SummingMergeTree(v) ORDER BY n SETTINGS",
		"ReplicatedMergeTree ORDER BY n":           "MergeTree ORDER BY n SETTINGS",
	} {
		node.Query(t, "CREATE OR REPLACE TABLE staged AS t ENGINE = "+stagingEngine(definition))
		got := node.Query(t, "SELECT replace(engine_full, '()', '') FROM system.tables WHERE name = 'staged'")
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s became %s", definition, got)
		}
	}
}
