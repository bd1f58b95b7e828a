package integration

import (
	"regexp"
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestIndexSkipsRowsAndShowsInTheCatalog(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{
		Users: []testnode.User{{Name: "reader", Password: "secret", Grants: []string{"SELECT ON default.*"}}},
		Config: "<access_control_improvements><select_from_system_db_requires_grant>true" +
			"</select_from_system_db_requires_grant></access_control_improvements>",
	})
	db := startServer(t, serverOptions{home: node.DSN()}).database("default")
	conn := db.connect(t)
	mustExec(t, conn, `CREATE TABLE t (id int, name text, weight float8);
		INSERT INTO t SELECT n, 'name ' || n, n FROM generate_series(1, 81920) n;
		CREATE INDEX ON t (id); CREATE INDEX ON t (name); CREATE INDEX both_of ON t (weight, id)`)
	for _, condition := range []string{"id = 5", "name = 'name 5'"} {
		plan := queryText(t, conn, "EXPLAIN SELECT id, name FROM t WHERE "+condition)
		if !regexp.MustCompile(`^ClickHouse  \(cost=0\.00\.\.[\d.]+ rows=(8192|16384) width=36\)\n`).MatchString(plan) {
			t.Errorf("%s is planned as:\n%s", condition, plan)
		}
	}
	if plan := queryText(t, conn, "EXPLAIN (COSTS off) SELECT id FROM t"); regexp.MustCompile("cost=").
		MatchString(plan) {
		t.Errorf("it has a cost:\n%s", plan)
	}
	const indexes = "SELECT indexdef FROM pg_indexes WHERE tablename = 't' ORDER BY 1"
	const want = `CREATE INDEX both_of ON "default".t USING set (weight, id)
CREATE INDEX t_id_idx ON "default".t USING minmax (id)
CREATE INDEX t_name_idx ON "default".t USING bloom_filter (name)`
	wantText(t, conn, indexes, want)
	reader := db.as("reader", "secret").connect(t)
	wantError(t, reader, "SELECT count() FROM system.data_skipping_indices", sqlstate.InsufficientPrivilege)
	wantText(t, reader, indexes, want)
}

func TestRunnerInsertReturnsItsColumns(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, `CREATE TABLE r (query String, name String DEFAULT upper('x'), settings Map(String, String),
		event_time DateTime64(6)) ENGINE = QueryRunner`)
	wantText(t, conn, `INSERT INTO r (query, settings) VALUES ('SELECT 1', {'max_threads': '1'}) RETURNING *`,
		`SELECT 1|X|{"max_threads":"1"}|NULL`)
	var id int64
	var query string
	if err := conn.QueryRow(t.Context(), `INSERT INTO r (query, name) VALUES ($1, 'y') RETURNING "query", job_id`,
		"SELECT 2").Scan(&query, &id); err != nil || query != "SELECT 2" || id == 0 {
		t.Errorf("got %q, %d, %v", query, id, err)
	}
	wantError(t, conn, "INSERT INTO r VALUES ('SELECT 3') RETURNING id", sqlstate.UndefinedColumn)
}

func TestFunctionsTakeAnAggregateStateAsItsText(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE t ENGINE = Memory AS SELECT sumState(number) AS total FROM numbers(5)")
	shown := queryText(t, conn, "SELECT total FROM t")
	wantText(t, conn, `SELECT substring("t"."total", 1, 1234), substring(total FROM 1 FOR 2) FROM t`,
		shown+"|"+shown[:2])
	wantText(t, conn, "SELECT sumMerge(total) FROM t", "10")
}

func TestTemporaryTablesAreListedToTheirSessionOnly(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn, `CREATE TEMP TABLE mine AS SELECT 1 AS n; CREATE TEMPORARY TABLE jobs (query String)
		ENGINE = QueryRunner; BEGIN; DECLARE c CURSOR FOR SELECT * FROM mine, generate_series(1, 1000000) AS more`)
	const temporary = "SELECT relnamespace::regnamespace, relname FROM pg_class WHERE relpersistence = 't' ORDER BY 2"
	wantText(t, conn, temporary, "pg_temp_1|jobs\npg_temp_1|mine")
	wantText(t, db.connect(t), temporary, "")
	wantText(t, conn, "DISCARD TEMP; "+temporary, "")
}

func TestCharJoinsTextAsBeforePostgreSQL15(t *testing.T) {
	t.Parallel()
	wantText(t, newDatabase(t).connect(t), "SELECT '(' || relkind || ')' FROM pg_class WHERE relname = 'pg_am'", "(r)")
}

func TestCharColumnTakesNoPadding(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE t (mode char(5))")
	wantError(t, conn, "INSERT INTO t VALUES ('AIR ')", sqlstate.FeatureNotSupported)
}

func TestWriteThatReadsItsOwnTableSeesItAsItWas(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, `CREATE TABLE t (id Int32, n Nullable(Int32)) ENGINE = MergeTree PARTITION BY id ORDER BY tuple();
		CREATE VIEW v AS SELECT id FROM t`)
	for sql, want := range map[string]string{
		"DELETE FROM t x USING t y WHERE x.id = y.id + $1":                          "1|1",
		"DELETE FROM t USING v WHERE t.id = v.id + $1":                              "1|1",
		"DELETE FROM t WHERE id IN (SELECT id + $1 FROM t)":                         "1|1",
		"DELETE FROM t WHERE id IN (SELECT id FROM t WHERE id < $1)":                "20|210",
		"UPDATE t SET n = (SELECT min(n) FROM t) WHERE n IN (SELECT n + $1 FROM t)": "20|20",
	} {
		mustExec(t, conn, "TRUNCATE t; INSERT INTO t SELECT i, i FROM generate_series(1, 20) i")
		mustExec(t, conn, sql, 1)
		if got := queryText(t, conn, "SELECT count(*), sum(n) FROM t"); got != want {
			t.Errorf("%s leaves %s, want %s", sql, got, want)
		}
	}
}

func TestISOIntervalsAreNeverShownInAnotherStyle(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t, "intervalstyle=iso_8601")
	mustExec(t, conn, "CREATE TABLE t AS SELECT 90 AS n")
	const length = "n * interval '1 min'"
	wantText(t, conn, "SELECT "+length+", ARRAY["+length+"] FROM t", "PT1H30M|{PT1H30M}")
	for _, text := range []string{"(" + length + ")::text", "concat(" + length + ")", "to_json(" + length + ")"} {
		wantError(t, conn, "SELECT "+text+" FROM t", sqlstate.FeatureNotSupported)
	}
}

func TestSnapshotKeepsListingTheSameTables(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	const tables = "SELECT count(*) FROM pg_class WHERE relnamespace = current_schema()::regnamespace"
	wantText(t, conn, "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; "+tables, "0")
	mustExec(t, db.connect(t), "CREATE VIEW v AS SELECT 1 AS n")
	wantText(t, conn, tables, "0")
	wantText(t, conn, "COMMIT; "+tables, "1")
}

func TestDeleteUsingAnEmptyTemporaryTable(t *testing.T) {
	t.Parallel()
	wantText(t, newDatabase(t).connect(t), `CREATE TABLE t AS SELECT 1 AS id; CREATE TEMP TABLE fresh (id int);
		DELETE FROM t USING fresh WHERE fresh.id = t.id; SELECT count(*) FROM t`, "1")
}
