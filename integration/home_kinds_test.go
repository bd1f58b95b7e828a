package integration

import (
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// homeKind turns a node into the address of a home server of some age.
type homeKind func(t *testing.T, node *testnode.Node) (address string)

func todaysHome(_ *testing.T, node *testnode.Node) string { return node.Addr }

func homeWithoutCheckGrant(t *testing.T, node *testnode.Node) string {
	relay := faultproxy.Start(t, node.Addr)
	relay.Misspell("CHECK GRANT")
	return relay.Addr
}

// onBothKindsOfHome runs a test of rights with CHECK GRANT, and without.
func onBothKindsOfHome(t *testing.T, test func(*testing.T, homeKind)) {
	t.Parallel()
	for name, kind := range map[string]homeKind{"with CHECK GRANT": todaysHome, "without": homeWithoutCheckGrant} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// exerciseRunners goes through what takes clickrunner's own queries: history, RETRY, staging and a throttle.
func exerciseRunners(t *testing.T, s *server, node *testnode.Node) {
	conn := s.connect(t)
	mustExec(t, conn, `CREATE TABLE r (query String, name String) ENGINE = QueryRunner SETTINGS cluster = 'c',
		atomic = 'append', unique_names = 1, throttle_query = 'SELECT count() > 9 FROM system.databases'`)
	const jobs = `INSERT INTO r VALUES ('INSERT INTO late VALUES (1), (2)', 'a'),
		('INSERT INTO late VALUES (3), (4)', 'b'), ('INSERT INTO late VALUES (5)', 'c')`
	mustExec(t, conn, jobs)
	wantError(t, conn, "SYSTEM WAIT QUERY RUNNER r STRICT ALL", jobsFailed)
	node.Query(t, "CREATE TABLE late (n UInt8) PARTITION BY n ORDER BY n")
	for _, again := range []string{"SYSTEM RETRY QUERY RUNNER r", "SYSTEM RETRY QUERY RUNNER r", jobs} {
		if _, err := tryQuery(t, conn, again+"; SYSTEM WAIT QUERY RUNNER r STRICT ALL"); err != nil {
			t.Fatalf("%v\n%s", err, queryText(t, conn, "SELECT exception FROM system.query_runner_log"))
		}
		wantOn(t, node, "SELECT count(), sum(n) FROM late", "5\t15")
	}
	wantText(t, conn, "SELECT count(*), count(*) FILTER (WHERE status = 'OK') FROM system.query_runner_log", "6|3")
}

func TestOurOwnQueriesWorkUnderAnyProfile(t *testing.T) {
	t.Parallel()
	all := []string{"ALL ON *.*"}
	node := testnode.Start(t, testnode.Options{Users: []testnode.User{
		{Name: "service", Password: userPassword, Grants: all, Profile: `<use_query_cache>1</use_query_cache>
			<limit>1</limit><offset>1</offset><max_result_rows>1</max_result_rows>
			<aggregate_functions_null_for_empty>1</aggregate_functions_null_for_empty>
			<prefer_column_name_to_alias>1</prefer_column_name_to_alias><force_primary_key>1</force_primary_key>
			<data_type_default_nullable>1</data_type_default_nullable>
			<default_table_engine>ReplicatedMergeTree</default_table_engine>`},
		{Name: "cached", Password: userPassword, Grants: all, Profile: `<use_query_cache>1</use_query_cache>
			<limit>1</limit>`},
		{Name: "reader", Password: userPassword, Grants: all, Profile: `<use_query_cache>1</use_query_cache>
			<limit>1</limit><readonly>1</readonly>`},
	}})
	dsn := node.DSNAs("service", userPassword)
	s := startServer(t, serverOptions{home: dsn, clusters: clusterDSNs{"c": {{dsn}}}})
	exerciseRunners(t, s, node)

	node.Query(t, "CREATE TABLE wide (a UInt8, b UInt8, c UInt8) ORDER BY a")
	const columns = `SELECT table_name, column_name FROM information_schema.columns
		WHERE table_name IN ('wide', 'late') ORDER BY 1, 2`
	for _, user := range []string{"cached", "reader"} {
		conn := s.database("default").as(user, userPassword).connect(t)
		wantText(t, conn, columns, "late|n\nwide|a\nwide|b\nwide|c")
		wantText(t, conn, "SELECT name FROM system.query_runners", "r")
		wantText(t, conn, "SHOW use_query_cache", "1")
		wantText(t, conn, "SHOW max_block_size", node.Query(t, "SELECT getSetting('max_block_size')"))
	}
	wantError(t, s.database("default").as("reader", userPassword).connect(t),
		"INSERT INTO r VALUES ('SELECT 1', 'd')", sqlstate.ReadOnlyTransaction)

	conn := s.database("default").as("cached", userPassword).connect(t)
	mustExec(t, conn, "CREATE TEMPORARY TABLE scratch1 (n int); CREATE TEMPORARY TABLE scratch2 (n int)")
	wantText(t, conn, "SELECT count(*) FROM pg_class WHERE relname LIKE 'scratch%'", "2")
}

// The relay hides what came after 24.3, and the profile brings back older defaults and the older planner.
func TestRunnersOnAnOldServer(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{Users: []testnode.User{
		{Name: "service", Password: userPassword, Grants: []string{"ALL ON *.*"},
			Profile: "<compatibility>23.3</compatibility>"},
		{Name: "poor", Password: userPassword, Grants: []string{"SELECT ON clickrunner.*"}},
	}})
	old := faultproxy.Start(t, node.Addr)
	for _, words := range []string{
		"CHECK GRANT", "'READ'", "'SYSTEM WAIT QUERY RUNNER'", "formatQuery(", "SYSTEM FLUSH LOGS query_log",
	} {
		old.Misspell(words)
	}
	dsn := testnode.DSN(old.Addr, "service", userPassword)
	s := startServer(t, serverOptions{home: dsn, clusters: clusterDSNs{"c": {{dsn}}}})
	exerciseRunners(t, s, node)
	wantText(t, s.connect(t), "SELECT count(*) > 0 FROM system.query_runner_stats", "t")

	wantCommand(t, 1, []string{"serve", "--check", "--clickhouse", testnode.DSN(old.Addr, "poor", userPassword)},
		"ClickHouse "+strings.Join(strings.Split(node.Query(t, "SELECT version()"), ".")[:3], "."),
		"it lacks CHECK GRANT, which came in 24.11", "REMOTE ON *.*",
		"FAILED    it lacks the grant INSERT ON clickrunner.query_runner_log",
		"note      it lacks the grant SELECT ON system.query_log")
}

func TestRunnersOnAServerThatDemandsChunks(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{
		Config: "<proto_caps><send>chunked</send><recv>chunked</recv></proto_caps>",
	})
	s := startServer(t, serverOptions{home: node.DSN(), clusters: clusterDSNs{"c": oneReplicaEach(node)}})
	exerciseRunners(t, s, node)
	wantText(t, s.connect(t), "SELECT column_name FROM information_schema.columns WHERE table_name = 'late'", "n")
	wantCommand(t, 0, []string{"serve", "--check", "--config", s.configFile()}, "ok      clickhouse")
}

func TestASilentJobIsWatchedWithoutLogins(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{})
	member := faultproxy.Start(t, node.Addr)
	s := startServer(t, clusterOf(node.DSN(), []string{testnode.DSN(member.Addr, testnode.Admin, testnode.Password)}))
	// With that delay the server reports no progress, so the job's connection says nothing.
	mustExec(t, s.connect(t), `CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS cluster = 'c';
		INSERT INTO r VALUES ('SELECT sleepEachRow(1) FROM numbers(5)
			SETTINGS max_block_size = 5, function_sleep_max_microseconds_per_block = 0, interactive_delay = 60000000');
		SYSTEM WAIT QUERY RUNNER r STRICT`)
	if logins := member.Connections(); logins > 2 {
		t.Errorf("the job and its watch took %d logins", logins)
	}
}
