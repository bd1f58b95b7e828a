package integration

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// guide is the SQL of a page of the manual, which a test runs as a reader would paste it.
type guide struct {
	t      *testing.T
	conn   *pgx.Conn
	text   string
	blocks []string
}

func openGuide(t *testing.T, conn *pgx.Conn, page string) *guide {
	g := &guide{t: t, conn: conn, text: string(must(os.ReadFile("../docs/" + page))(t))}
	for _, match := range regexp.MustCompile("(?s)```sql\n(.*?);\n```").FindAllStringSubmatch(g.text, -1) {
		g.blocks = append(g.blocks, match[1])
	}
	return g
}

// run returns the rows of the block's last statement.
func (g *guide) run(block int) (rows string) {
	g.t.Helper()
	for statement := range strings.SplitSeq(g.blocks[block], ";\n") {
		rows = queryText(g.t, g.conn, statement)
	}
	return rows
}

func TestTheMigrationGuide(t *testing.T) {
	t.Parallel()
	var nodes [4]*testnode.Node
	for i := range nodes {
		nodes[i] = testnode.Start(t, testnode.Options{})
	}
	server := startServer(t, serverOptions{home: nodes[3].DSN(), clusters: clusterDSNs{
		"production": {{nodes[0].DSN(), nodes[1].DSN()}, {nodes[2].DSN(), nodes[3].DSN()}},
	}})
	conn := server.connect(t)
	g := openGuide(t, conn, "migration.md")
	g.run(0)
	outcomes := g.run(1)
	wantContains(t, g.text, "|---|\n| "+strings.NewReplacer("|", " | ", "\n", " |\n| ").Replace(outcomes)+" |\n\n")
	wantText(t, conn, "SELECT replica FROM system.query_runner_log WHERE status = 'FAILED'", nodes[0].Addr)
	wantError(t, conn, "SYSTEM WAIT QUERY RUNNER migrations STRICT ALL", jobsFailed)
	wantContains(t, queryText(t, conn, "SYSTEM RETRY QUERY RUNNER migrations DRY RUN"),
		"|002 country|1/"+nodes[0].Addr+",1/"+nodes[1].Addr+",2/", "|FAILED|none|retry|")

	server.kill()
	server.restart(t)
	g.conn = server.connect(t)
	for range 2 {
		g.run(0)
		g.run(2)
	}
	for _, node := range nodes {
		wantOn(t, node, "SELECT name, expr FROM system.data_skipping_indices WHERE table = 'visits'",
			"by_country\tcountry")
	}
	wantText(t, g.conn, fmt.Sprintf("SELECT count(), maxIf(finish_time, replica = '%[1]s') <= minIf(start_time, "+
		"replica != '%[1]s') FROM system.query_runner_log WHERE status = 'OK' GROUP BY name", nodes[0].Addr),
		"4|1\n4|1\n4|1")
}

func TestTheGuideToAStuckRunner(t *testing.T) {
	t.Parallel()
	server := startServer(t, serverOptions{home: testnode.Start(t, testnode.Options{}).DSN()})
	conn := server.connect(t)
	g := openGuide(t, conn, "stuck.md")
	g.run(0)
	awaitText(t, conn, "SELECT wait_reason FROM system.query_runner_jobs ORDER BY job_id", "throttled\ndependency")
	wantContains(t, g.run(1), "2|")
	wantContains(t, g.run(2),
		"dependency|0|1|\nthrottled|0|1|throttle_query holds back the jobs for 127.0.0.1:", "it is true")
	if running := g.run(3); running != "" {
		t.Errorf("running: %s", running)
	}
	eventually(t, "throttled time", func() bool {
		return server.metrics(t).sum("clickrunner_runner_throttled_seconds_total") > 0
	})
	g.run(4)
	wantText(t, conn, "SELECT succeeded, eta FROM system.query_runners", "2|0")
}

func TestTheThrottleRecipes(t *testing.T) {
	b := newBackfill(t, "threads = 1")
	b.onHome("CREATE TABLE $.events (n UInt64) ENGINE = MergeTree ORDER BY n")
	b.onHome("SYSTEM STOP MERGES $.events")
	b.onHome(
		"INSERT INTO $.events SELECT * FROM numbers(101) SETTINGS max_block_size = 1, min_insert_block_size_rows = 1")
	b.onHome("CREATE TABLE $.replicas ENGINE = Memory AS SELECT absolute_delay FROM system.replicas")
	b.onHome("INSERT INTO $.replicas VALUES (0), (31)")
	at := func(time string) [2]string { return [2]string{"now(", "toDateTime('" + time + "', "} }
	page := openGuide(t, b.conn, "fleets.md").text
	// Each pair is an edit of the recipe. An empty one leaves it as it is printed.
	for purpose, edits := range map[string]struct{ holds, frees [2]string }{
		"too many parts":  {frees: [2]string{"100", "101"}},
		"replication lag": {holds: [2]string{"system.", b.db.name + "."}},
		"memory in use":   {holds: [2]string{"48e9", "1e3"}},
		"office hours":    {holds: at("2026-01-02 17:59:00"), frees: at("2026-01-03 12:00:00")},
	} {
		recipe := regexp.MustCompile(`(?m)^\| ` + purpose + " \\| `(.*)` \\|$").FindStringSubmatch(page)[1]
		throttle := func(edit [2]string) {
			b.exec("ALTER TABLE r MODIFY SETTING throttle_query = " +
				sqllex.StandardString(strings.Replace(recipe, edit[0], edit[1], 1)))
		}
		throttle(edits.holds)
		b.queue("SELECT 1")
		awaitText(t, b.conn, "SELECT last_error LIKE '%it is true' FROM system.query_runner_jobs "+
			"WHERE runner_database = '"+b.db.name+"'", "t")
		throttle(edits.frees)
		b.exec("SYSTEM WAIT QUERY RUNNER r STRICT")
	}
}

func TestFleetSettingsAndColumnsRefuseBadInput(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	for _, definition := range []string{
		"(query String) ENGINE = QueryRunner SETTINGS replica = 'all'",
		"(query String, shard UInt32) ENGINE = QueryRunner",
		"(query String, shard String) ENGINE = QueryRunner SETTINGS cluster = 'shards'",
		"(query String) ENGINE = QueryRunner SETTINGS rollout = 'fast'",
		"(query String) ENGINE = QueryRunner SETTINGS throttle_query = 'DROP TABLE t'",
		"(query String) ENGINE = QueryRunner SETTINGS throttle_query = 'SELECT 1; DROP TABLE t'",
	} {
		wantError(t, conn, "CREATE TABLE bad "+definition, sqlstate.InvalidParameterValue)
	}
	mustExec(t, conn, "CREATE TABLE r (query String, shard integer, run_at timestamptz) ENGINE = QueryRunner "+
		"SETTINGS cluster = 'shards', "+
		"throttle_query = 'SELECT count() FROM remote(''127.0.0.1'', a, b, ''u'', ''hunter2'')'")
	if shown := queryText(t, conn, "SHOW CREATE TABLE r") +
		queryText(t, conn, "SELECT throttle_query FROM system.query_runners"); strings.Contains(shown, "hunter2") {
		t.Error(shown)
	}
	wantError(t, conn, "ALTER TABLE r MODIFY SETTING replica = 'all'", sqlstate.InvalidParameterValue)
	for rows, code := range map[string]sqlstate.Code{
		"VALUES ('SELECT 1', 3)":                  sqlstate.InvalidParameterValue,
		"VALUES ('SELECT 1', -1)":                 sqlstate.NumericValueOutOfRange,
		"VALUES ('SELECT 1', 'two')":              sqlstate.InvalidTextRepresentation,
		"SELECT 'SELECT 1', toUInt64(4294967297)": sqlstate.NumericValueOutOfRange,
		"SELECT 'SELECT 1', toInt128(4294967297)": sqlstate.NumericValueOutOfRange,
		"SELECT 'SELECT 1', toFloat64(1.5)":       sqlstate.InvalidTextRepresentation,
	} {
		wantError(t, conn, "INSERT INTO r "+rows, code)
	}
}

func TestEachColumnSurvivesComputedDefaults(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn, "CREATE TABLE r (query String, name String DEFAULT upper('x'), cleanup String, "+
		"shard UInt32 DEFAULT 1 + 1, run_at DateTime64(6) DEFAULT toDateTime64(86400, 6), event_time DateTime64(6)) "+
		"ENGINE = QueryRunner SETTINGS cluster = 'shards'")
	mustExec(t, conn, "INSERT INTO r (query, cleanup) VALUES ('SELECT 1', 'SELECT 2')")
	mustExec(t, conn, "INSERT INTO r (query, shard, run_at) VALUES ('SELECT 1', $1, '1970-01-03 00:00:00Z')", 1)
	mustExec(t, conn, "SYSTEM WAIT QUERY RUNNER r STRICT")
	wantText(t, conn, "SELECT name, cleanup, shard, toString(toDate(run_at)) FROM system.query_runner_log "+
		"WHERE runner_database = '"+db.name+"' ORDER BY job_id", "X|SELECT 2|2|1970-01-02\nX||1|1970-01-03")
}

func TestSkippedRowsAreCountedAndNotReturned(t *testing.T) {
	b := newBackfill(t, "unique_names = 1")
	b.queue("SELECT 1", "", "b")
	const script = "INSERT INTO r (query, name) VALUES ('SELECT 1', 'a'), ('SELECT 1', 'b'), ('SELECT 1', 'c')"
	ids := queryText(t, b.conn, script+" RETURNING job_id, name")
	b.wait()
	wantText(t, b.conn, "SELECT job_id, name FROM system.query_runner_log WHERE runner_database = '"+b.db.name+
		"' AND name <> 'b' ORDER BY job_id", ids)
	b.exec("BEGIN")
	b.exec(script)
	wantContains(t, b.told("COMMIT"), "jobs skipped", ": 3")
	wantText(t, b.conn, runnerCounts(b.db, "submitted, skipped"), "3|4")
}

func TestAStopSaysWhoAndWhy(t *testing.T) {
	b := newBackfill(t, "max_consecutive_failures = 1")
	id := b.queue("SELECT missing")
	failure := wantError(t, b.conn, "SYSTEM WAIT QUERY RUNNER r", sqlstate.ObjectNotInPrerequisiteState)
	wantContains(t, failure.Message+failure.Detail+failure.Hint,
		"job "+id+" with UNKNOWN_IDENTIFIER", "`missing`", "SYSTEM START")
	wantText(t, b.conn, runnerCounts(b.db, "is_stopped, stopped_by"), "1|clickrunner")
	b.exec("SYSTEM START QUERY RUNNER r")
	wantText(t, b.conn, runnerCounts(b.db, "is_stopped, stopped_by, stop_reason"), "0||")
	b.exec("SYSTEM STOP QUERY RUNNER r")
	wantText(t, b.conn, runnerCounts(b.db, "stopped_by, stop_reason"), testnode.Admin+"|SYSTEM STOP QUERY RUNNER")
	wantError(t, b.conn, "SYSTEM RESOLVE JOB "+id+" REPLICA 'elsewhere:9000' AS OK",
		sqlstate.ObjectNotInPrerequisiteState)
	b.exec("SYSTEM RESOLVE JOB " + id + " REPLICA '" + shared(t).home.Addr + "' AS OK")
	b.wantUnresolved(0)
}
