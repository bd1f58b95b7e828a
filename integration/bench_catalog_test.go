//go:build bench

package integration

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

// TestRaceCatalog browses 2,000 tables of 30 columns. Before each of our laps
// a definition changes, so nothing comes from the cache.
func TestRaceCatalog(t *testing.T) {
	const tables, columns = 2000, 30
	node, postgres := testnode.Start(t, testnode.Options{}), testpg.Start(t, "fsync=off")
	s := startServer(t, serverOptions{home: node.DSN()})
	ours, peer := s.connect(t), must(pgx.Connect(t.Context(), postgres.URL()))(t)
	defer peer.Close(t.Context())
	list := func(types ...string) string {
		definitions := make([]string, columns)
		for i := range definitions {
			definitions[i] = fmt.Sprintf("c%d %s", i, types[i%len(types)])
		}
		return strings.Join(definitions, ", ")
	}
	for i := range tables {
		mustExec(t, ours, fmt.Sprintf("CREATE TABLE t%d (%s) ENGINE = MergeTree ORDER BY c0",
			i, list("Int64", "Nullable(Float64)", "DateTime")))
		mustExec(t, peer, fmt.Sprintf("CREATE TABLE t%d (%s); CREATE INDEX ON t%[1]d (c0)",
			i, list("int8 NOT NULL", "float8", "timestamptz NOT NULL")))
	}
	mustExec(t, peer, "ANALYZE")
	forget := func() { mustExec(t, ours, "DROP TABLE IF EXISTS absent") }

	describe := func(url string) func() {
		return func() {
			output, _ := runCommand(t, exec.Command("psql", "-X", url, "-c", `\d t1000`))
			wantContains(t, output, "c29", "Indexes:")
		}
	}
	race{
		path: `psql -c '\d table', start and login included`, count: 1, unit: "runs",
		ours: entrant{before: forget, lap: describe(s.database("default").url())},
		peer: entrant{name: "PostgreSQL", lap: describe(postgres.URL())},
	}.run(t)

	listColumns := func(conn *pgx.Conn) func() {
		return func() {
			listed := mustExec(t, conn,
				`SELECT table_name, column_name, data_type, is_nullable FROM information_schema.columns
				WHERE table_schema = current_schema() ORDER BY table_name, ordinal_position`).RowsAffected()
			if listed != tables*columns {
				t.Fatalf("listed %d columns", listed)
			}
		}
	}
	race{
		path: "listing all columns", count: tables * columns, unit: "columns",
		ours: entrant{before: forget, lap: listColumns(ours)},
		peer: entrant{name: "PostgreSQL", lap: listColumns(peer)},
	}.run(t)

	direct := dialNode(t, node, "default")
	fmt.Println("\nthe listings behind these, sent to ClickHouse directly")
	for _, listing := range []string{
		"SELECT database, name, engine, comment, sorting_key FROM system.tables",
		"SELECT name, type FROM system.columns WHERE database = 'default' AND table = 't1000'",
		"SELECT name, type, comment, default_kind, default_expression, database, table FROM system.columns",
	} {
		var laps []time.Duration
		for range raceRounds {
			laps = append(laps, timed(func() { must(direct.Exec(t.Context(), chconn.Query{Text: listing}))(t) }))
		}
		fmt.Printf("  %.3f s: %s\n", median(laps).Seconds(), listing)
	}
}
