package integration

import (
	"os"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

// These tests want PostgreSQL's recorded answers from servers that are set up in other ways.

func userWithProfile(name, profile string) testnode.User {
	return testnode.User{Name: name, Password: "secret", Grants: []string{"ALL ON *.*"}, Profile: profile}
}

// replayScripts runs the scripts that only read as one user, and those that make tables as another.
func replayScripts(t *testing.T, reader, writer database) {
	script := func(name string) func(*testing.T, twins) {
		return func(t *testing.T, pair twins) {
			mustExec(t, pair.ours, "SET dialect = 'postgresql'")
			for _, sql := range dialectLines(t, name) {
				pair.agree(t, sql)
			}
		}
	}
	made := newMadeTables(t)
	read, write := scripts{
		t, reader, testpg.Replay, noPostgres, made,
	}.run, scripts{t, writer, testpg.Replay, noPostgres, made}.run
	read("queries", "UTC", script("queries.sql"))
	read("times_new_york", "America/New_York", script("times.sql"))
	read("generated", "America/New_York", func(t *testing.T, pair twins) { pair.compareGenerated(t, 1, 60) })
	write("narrow", "UTC", script("narrow.sql"))
	write("narrow_times_new_york", "America/New_York", script("narrow_times.sql"))
	write("edges", "Europe/Paris", script("edges.sql"))
	write("writes", "Europe/Paris", script("writes.sql"))
	write("parameters", "America/New_York", testParameters)
}

// shopWithUsers returns the schema on a node of its own, filled by the first of its users.
func shopWithUsers(t *testing.T, users ...testnode.User) database {
	node := testnode.Start(t, testnode.Options{Users: users})
	node.Query(t, "CREATE DATABASE shop")
	shop := startServer(t, serverOptions{home: node.DSN()}).database("shop")
	for _, statement := range dialectLines(t, "tables_clickhouse.sql") {
		mustExec(t, shop.connect(t), statement)
	}
	shop = shop.as(users[0].Name, users[0].Password)
	for _, statement := range dialectLines(t, "rows.sql") {
		mustExec(t, shop.connect(t), statement)
	}
	return shop
}

func TestDialectWithTheDefaultsOfAnOldRelease(t *testing.T) {
	t.Parallel()
	const old = "<compatibility>24.3</compatibility>"
	shop := shopWithUsers(t, userWithProfile("writer", old), userWithProfile("reader", old+"<readonly>1</readonly>"))
	replayScripts(t, shop.as("reader", "secret"), shop)
}

func TestDialectUnderAHostileProfile(t *testing.T) {
	t.Parallel()
	profile := string(must(os.ReadFile("testdata/dialect/hostile_profile.xml"))(t))
	shop := shopWithUsers(t, userWithProfile("hostile", profile))
	replayScripts(t, shop, shop)
}

func TestLockedSettingsRefuseWhatTheyWouldChange(t *testing.T) {
	t.Parallel()
	const locked = "<readonly>1</readonly>"
	shop := shopWithUsers(t, userWithProfile("plain", ""),
		userWithProfile("nulls", "<transform_null_in>1</transform_null_in>"+locked),
		userWithProfile("cut",
			"<max_result_rows>2</max_result_rows><result_overflow_mode>break</result_overflow_mode>"+locked),
		userWithProfile("idle", "<result_overflow_mode>break</result_overflow_mode>"+locked))
	const count, member = "SELECT count(*) FROM orders", " WHERE customer_id IN (1, 3, NULL)"

	nulls := shop.as("nulls", "secret").connect(t)
	wantText(t, nulls, count, "8")
	wantContains(t, wantError(t, nulls, count+member, sqlstate.FeatureNotSupported).Message, "transform_null_in")
	cut := shop.as("cut", "secret").connect(t)
	wantContains(t, wantError(t, cut, count, sqlstate.FeatureNotSupported).Message, "result_overflow_mode")
	wantText(t, shop.as("idle", "secret").connect(t), count, "8")

	// A session's own settings are for its ClickHouse statements, unless they ask for a part of the answer.
	plain := shop.connect(t)
	mustExec(t, plain, "SET transform_null_in = 1")
	wantText(t, plain, count+member, "4")
	wantText(t, plain, "SELECT count() FROM orders"+member, "5")
	mustExec(t, plain, `SET "limit" = 1`)
	wantText(t, plain, "SELECT id FROM orders ORDER BY id", "1")
}

// distributedShop has each table on two shards. Their databases have another name, so
// that a shard fails if it is asked for a table of the home server's.
func distributedShop(t *testing.T) (shop database, shards []*testnode.Node) {
	shards = []*testnode.Node{testnode.Start(t, testnode.Options{}), testnode.Start(t, testnode.Options{})}
	home := testnode.Start(t, testnode.Options{
		Clusters: map[string][][]*testnode.Node{"two": {shards[:1], shards[1:]}},
	})
	home.Query(t, "CREATE DATABASE shop")
	for _, statement := range dialectLines(t, "tables_clickhouse.sql") {
		for _, shard := range shards {
			shard.Query(t, statement)
		}
		columns, _, _ := strings.Cut(strings.TrimPrefix(statement, "CREATE TABLE "), " ENGINE")
		name, key := strings.Fields(columns)[0], strings.TrimPrefix(strings.Fields(columns)[1], "(")
		home.Query(t, "CREATE TABLE shop."+columns+" ENGINE = Distributed(two, default, "+name+", "+key+")")
	}
	shop = startServer(t, serverOptions{home: home.DSN()}).database("shop")
	for _, statement := range dialectLines(t, "rows.sql") {
		mustExec(t, shop.connect(t), statement)
	}
	return shop, shards
}

func TestDialectOnDistributedTables(t *testing.T) {
	t.Parallel()
	shop, shards := distributedShop(t)
	for _, shard := range shards {
		if count := shard.Query(t, "SELECT count() FROM orders"); count != "4" {
			t.Fatalf("a shard has %s of the 8 orders", count)
		}
		shard.Query(t, "CREATE TABLE ledger (n Int32, CONSTRAINT small CHECK n < 100) ORDER BY n "+
			"SETTINGS non_replicated_deduplication_window = 100")
	}
	replayScripts(t, shop, shop)

	conn := shop.connect(t)
	mustExec(t, conn, "CREATE TABLE ledger (n Int32) ENGINE = Distributed(two, default, ledger, n)")
	for range 2 {
		for sql, want := range map[string]string{
			"INSERT INTO ledger VALUES (1), (2)":     "INSERT 0 2",
			"INSERT INTO ledger SELECT id FROM docs": "INSERT 0 4",
		} {
			if tag := mustExec(t, conn, sql).String(); tag != want {
				t.Errorf("%s: got %s, want %s", sql, tag, want)
			}
		}
		must(copyIn(t, conn, "COPY ledger FROM STDIN", "1\n2\n"))(t)
	}
	wantText(t, conn, "SELECT count(*) FROM ledger", "16")
	wantError(t, conn, "INSERT INTO ledger VALUES (100)", sqlstate.CheckViolation)
	wantError(t, conn, "SELECT sqrt(-n) FROM ledger", sqlstate.InvalidArgumentForPower)
	for _, sql := range []string{
		"TRUNCATE ledger", "DELETE FROM ledger", "UPDATE ledger SET n = 1", "ALTER TABLE ledger ADD COLUMN m int",
		"SELECT DATE '2000-01-01' + 200000 + n FROM ledger",
	} {
		wantContains(t, wantError(t, conn, sql, sqlstate.FeatureNotSupported).Message, "Distributed")
	}
	mustExec(t, conn, "CREATE TABLE wanted (n int); INSERT INTO wanted VALUES (2), (3)")
	wantText(t, conn, "SELECT count(*) FROM ledger WHERE n IN (SELECT n FROM wanted)", "8")
	wantText(t, conn, "SELECT count(*) FROM ledger JOIN wanted USING (n)", "8")
	wantText(t, conn, "SELECT count(*) FROM ledger, wanted", "32")
	mustExec(t, conn, "DELETE FROM wanted WHERE n - 2 IN (SELECT n FROM ledger)")
	wantText(t, conn, "SELECT n FROM wanted", "2")
	if got := ask(t, conn, "SELECT DISTINCT greatest(DATE '2024-01-01' + n, $1) FROM ledger",
		[]string{"9999-12-31"}); showRows(got.Rows...) != "9999-12-31|" {
		t.Errorf("a far date came back as %v", got)
	}
}

func TestDialectOnViewsOfDistributedTables(t *testing.T) {
	t.Parallel()
	shop, shards := distributedShop(t)
	conn := shop.connect(t, "dialect=clickhouse")
	mustExec(t, conn, "CREATE DATABASE behind")
	for _, statement := range dialectLines(t, "tables_clickhouse.sql") {
		name := strings.Fields(statement)[2]
		mustExec(t, conn, "RENAME TABLE "+name+" TO behind."+name)
		mustExec(t, conn, "CREATE VIEW "+name+" AS SELECT * FROM behind."+name)
	}
	replayScripts(t, shop, shop)

	for _, shard := range shards {
		shard.Query(t, "CREATE TABLE ticks (at DateTime) ORDER BY at AS SELECT 1700000000 + number FROM numbers(10)")
	}
	mustExec(t, conn, "CREATE VIEW by_function AS SELECT * FROM cluster(two, default, ticks)")
	mustExec(t, conn, "CREATE VIEW stacked AS SELECT * FROM by_function")
	mustExec(t, conn, "CREATE TABLE here (at DateTime) ORDER BY at")
	mustExec(t, conn, "CREATE VIEW nearby AS SELECT * FROM here")
	mustExec(t, conn, "CREATE TEMPORARY VIEW passing AS SELECT * FROM behind.readings")
	mustExec(t, conn, "CREATE TEMPORARY TABLE merged (at DateTime) ENGINE = Merge(shop, '^stacked$')")
	mustExec(t, conn, "CREATE TEMPORARY TABLE mine (at DateTime)")
	mustExec(t, conn, "SET dialect = 'postgresql'")
	const early = " WHERE at < '1971-08-20'"
	wantText(t, conn, "SELECT count(*) FROM passing"+early, queryText(t, conn, "SELECT count(*) FROM readings"+early))
	for view, isRemote := range map[string]bool{
		"by_function": true, "stacked": true, "passing": true, "merged": true, "nearby": false, "mine": false,
	} {
		text := queryText(t, conn, "EXPLAIN TRANSLATION SELECT 1 FROM "+view+" WHERE at IN (SELECT at FROM here)")
		if strings.Contains(text, "GLOBAL") != isRemote {
			t.Errorf("%s is translated as %s", view, text)
		}
	}
	// The shards still search their key by a computed constant.
	mustExec(t, conn, "SET force_primary_key = 1")
	wantText(t, conn, "SELECT count(*) FROM stacked WHERE at >= to_timestamp(1700000000) + INTERVAL '7 s'", "6")
}

func TestInsertStoresWhatItReports(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn,
		"CREATE TABLE t (n Int32) ENGINE = MergeTree ORDER BY n SETTINGS non_replicated_deduplication_window = 100")
	store := func() {
		mustExec(t, conn, "INSERT INTO t VALUES (1)")
		mustExec(t, conn, "INSERT INTO t VALUES ($1)", 2)
		mustExec(t, conn, "INSERT INTO t SELECT n FROM generate_series(3, 3) n ORDER BY 1")
		must(copyIn(t, conn, "COPY t FROM STDIN", "4\n"))(t)
	}
	store()
	store()
	wantText(t, conn, "SELECT count(*) FROM t", "8")

	// Whoever asks for deduplication gets it.
	mustExec(t, conn, "TRUNCATE t; SET insert_deduplication_token = 'once'")
	mustExec(t, conn, "INSERT INTO t VALUES (1); INSERT INTO t VALUES (1)")
	wantText(t, conn, "SELECT count(*) FROM t", "1")
}

func TestNewTablesFollowTheDefaultEngine(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	for engine, want := range map[string]string{
		"Memory": "Memory", "ReplacingMergeTree": "MergeTree", "None": "MergeTree",
	} {
		mustExec(t, conn, "SET default_table_engine = '"+engine+"'; CREATE TABLE t (n int)")
		mustExec(t, conn, "INSERT INTO t VALUES (1), (1), (2); DELETE FROM t WHERE n = 2")
		wantText(t, conn, "SELECT count(*) FROM t", "2")
		wantText(t, conn, "SELECT engine FROM system.tables WHERE database = current_database()", want)
		mustExec(t, conn, "DROP TABLE t")
	}
	mustExec(t, conn, "SET default_table_engine = 'ReplicatedMergeTree'")
	wantContains(t, queryText(t, conn, "EXPLAIN TRANSLATION CREATE TABLE t (n int)"), "ENGINE = ReplicatedMergeTree")
}
