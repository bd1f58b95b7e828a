package integration

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
	"github.com/clickrunner/clickrunner/translate/dialect"
)

func TestEachDifferenceIsRealAndReported(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	auto, notices := db.connectWithNotices(t)
	loadShop(t, auto, "tables_clickhouse.sql")
	mustExec(t, auto,
		"CREATE TABLE computed (a Int32, b Int32 MATERIALIZED a + 1, c Int32 ALIAS a + 2) ENGINE = Memory")
	mustExec(t, auto, "INSERT INTO computed VALUES (1); SET TIME ZONE 'UTC'")
	postgres, clickHouse := db.connect(t, "dialect=postgresql",
		"timezone=UTC"), db.connect(t, "dialect=clickhouse", "timezone=UTC")
	sorted := func(text string) string { return strings.Join(slices.Sorted(strings.SplitSeq(text, "\n")), "\n") }

	// TestWritesWithTwoMeaningsAreRefused has the one that no query can show.
	shown := []string{"a new column name with capitals"}
	for _, line := range dialectLines(t, "differences.sql") {
		construct, sql, _ := strings.Cut(line, ": ")
		*notices = nil
		got, other := sorted(queryText(t, auto, sql)), sorted(queryText(t, clickHouse, sql))
		if want := sorted(queryText(t, postgres, sql)); got != want {
			t.Errorf("%s: got %q, want PostgreSQL's %q", sql, got, want)
		}
		if isAlike := construct == "alike"; isAlike != (got == other) || isAlike != (len(*notices) == 0) {
			t.Errorf("%s: got %q with %d notices, and from ClickHouse %q", line, got, len(*notices), other)
		} else if !isAlike {
			wantContains(t, (*notices)[0].Message, construct)
			wantContains(t, queryText(t, auto, "EXPLAIN TRANSLATION "+sql), "differs in "+construct)
			shown = append(shown, construct)
		}
	}
	docs := string(must(os.ReadFile("../docs/sql.md"))(t))
	for _, difference := range dialect.Differences() {
		if !slices.Contains(shown, difference.Construct) ||
			!strings.Contains(strings.ReplaceAll(docs, "`", ""), difference.Construct) {
			t.Errorf("%s lacks an example, or its line in the docs", difference.Construct)
		}
	}
	*notices = nil
	wantText(t, auto, "SELECT 7 / 2", "3")
	if len(*notices) != 1 {
		t.Errorf("a query without a table gave %d notices", len(*notices))
	}
}

func TestOnlyEvidenceMakesAStatementClickHouses(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, `CREATE TABLE c (id Int32, name String, pair Tuple(Int32, Int32), live UInt8) ENGINE = Memory;
		CREATE TABLE o (id Int32, cid Int32, price Float64) ENGINE = Memory;
		INSERT INTO c VALUES (1, 'ada', (1, 2), 1), (2, 'bob', (3, 4), 0); INSERT INTO o VALUES (7, 1, 2.675)`)
	const joined = " FROM c LEFT JOIN o ON o.cid = c.id GROUP BY c.name"
	for sql, want := range map[string]string{
		"SELECT c.name, count(o.id), round(avg(o.price), 2)" + joined + " ORDER BY 1": "ada|1|2.68\nbob|0|NULL",
		"SELECT any_value(o.id), ifnull(max(o.id), -1)" + joined + " ORDER BY c.name": "7|7\nNULL|-1",
		"SELECT c.name, count(o.id) AS n" + joined + " HAVING n = 0":                  "bob|0",
		"SELECT id * 2 AS twice, twice + 1 FROM c WHERE twice > 1 AND live":           "2|3",
		"SELECT (id, name) FROM c WHERE id = 1":                                       "(1,ada)",
	} {
		wantDialect(t, conn, sql, "postgresql")
		wantText(t, conn, sql, want)
	}
	for sql, want := range map[string][2]string{
		"SELECT isFinite(price) FROM o": {"1", "the function isFinite()"},
		"SELECT first_value(id) FROM o": {"7", "without OVER"},
		"SELECT * FROM format('CSV', '1,2')": {
			"1|2", "the table function format()",
		},
		"SELECT id FROM c WHERE pair = (3, 4)":                                     {"2", "Tuple"},
		"SELECT min(o.id)" + joined + " ORDER BY 1 SETTINGS join_use_nulls = 0":    {"0\n7", "join_use_nulls = 0"},
		"SELECT cityHash64(n) > 0 AS n FROM (SELECT count() AS n FROM numbers(3))": {"1", "cityHash64"},
	} {
		wantText(t, conn, sql, want[0])
		wantContains(t, queryText(t, conn, "EXPLAIN TRANSLATION "+sql), "clickhouse|", "evidence: ", want[1])
	}
	wantError(t, conn, "SELECT id FROM c LEFT JOIN o ON o.cid = c.id", sqlstate.AmbiguousColumn)
	wantError(t, conn, "SELECT id FROM c WHERE name", sqlstate.DatatypeMismatch)

	const unstated = "SELECT toString(min(o.id))" + joined + " ORDER BY 1"
	wantContains(t, wantError(t, conn, unstated, sqlstate.FeatureNotSupported).Hint, "SET join_use_nulls")
	wantText(t, conn, unstated+" SETTINGS join_use_nulls = 1", "7\nNULL")
	mustExec(t, conn, "SET join_use_nulls = 0")
	wantText(t, conn, unstated, "0\n7")
	mustExec(t, conn, "RESET join_use_nulls")
	wantError(t, conn, unstated, sqlstate.FeatureNotSupported)
}

func TestBackslashesHaveOneMeaning(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn, "CREATE TABLE t (url text); INSERT INTO t VALUES ('/a/1'), ('/b')")
	const prune = `DELETE FROM t WHERE NOT match(url, '/\\d+$')`
	wantContains(t, wantError(t, conn, prune, sqlstate.FeatureNotSupported).Hint, "E'")
	wantText(t, conn, `SELECT count() FROM t WHERE match(url, '/\d+$')`, "1")
	wantError(t, conn, `SELECT count() FROM t WHERE match(url, '/\\d+$')`, sqlstate.FeatureNotSupported)

	mustExec(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner")
	mustExec(t, conn, `INSERT INTO r SELECT format('SELECT throwIf(length(''\\'') != {})', number + 1) FROM numbers(1)`)
	mustExec(t, conn, "SYSTEM WAIT QUERY RUNNER r STRICT")

	mustExec(t, conn, "SET dialect = 'clickhouse'; "+prune)
	wantText(t, conn, "SELECT url FROM t", "/a/1")
	for _, want := range []string{"off", "on"} {
		if got := conn.PgConn().ParameterStatus("standard_conforming_strings"); got != want {
			t.Errorf("standard_conforming_strings is %s, want %s", got, want)
		}
		mustExec(t, conn, "RESET dialect")
	}
}

func TestWritesWithTwoMeaningsAreRefused(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t, "timezone=UTC")
	mustExec(t, conn, `CREATE TABLE t (ms Int32, level Enum8('info' = 1, 'warn' = 2, 'error' = 3), URL String,
		at DateTime('Europe/Berlin')) ENGINE = MergeTree ORDER BY tuple(); INSERT INTO t (ms) VALUES (500)`)
	for sql, construct := range map[string]string{
		"INSERT INTO t (ms) SELECT ms / 1000 FROM t":        "integer division",
		"DELETE FROM t WHERE ms / 1000 = 0":                 "integer division",
		"DELETE FROM t WHERE level >= 'warn'":               "Enum",
		"UPDATE t SET ms = length(URL)":                     "outside ASCII",
		"ALTER TABLE t RENAME COLUMN URL TO PageURL":        "capitals",
		"INSERT INTO t (at) VALUES ('2024-07-01 12:00:00')": "another zone",
	} {
		refusal := wantError(t, conn, sql, sqlstate.FeatureNotSupported)
		wantContains(t, refusal.Message+refusal.Hint, construct, "SET dialect")
	}
	wantText(t, conn, "SELECT ms FROM t", "500")

	for name, want := range map[string]string{"auto": "", "postgresql": "14", "clickhouse": "12"} {
		conn := db.connect(t, "timezone=UTC", "dialect="+name)
		const noon = "2024-07-01 12:00:00"
		mustExec(t, conn, "TRUNCATE TABLE t")
		_, byCopy := copyIn(t, conn, "COPY t (at) FROM STDIN", noon+"\n")
		byParameter := ask(t, conn, "INSERT INTO t (at) VALUES ($1)", []string{noon})
		if want == "" &&
			(stateOf(byCopy) != sqlstate.FeatureNotSupported || byParameter.Code != sqlstate.FeatureNotSupported) {
			t.Errorf("got %v and %v, want refusals", byCopy, byParameter)
		}
		wantText(t, db.connect(t), "SELECT extract(hour FROM at AT TIME ZONE 'Europe/Berlin') FROM t",
			strings.TrimSpace(want+"\n"+want))
		mustExec(t, conn, "INSERT INTO t (at) VALUES ($1)", noon+"+02")
	}
}

func TestDialectInTheConfiguration(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{Users: []testnode.User{
		{Name: "analyst", Password: "secret", Grants: []string{"SELECT ON default.*"}},
	}})
	server := startServer(t, serverOptions{
		home: node.DSN(), config: "    analyst: {dialect: postgresql}\ndialect: clickhouse\n",
	})
	for conn, want := range map[*pgx.Conn]string{
		server.connect(t): "3.5|2", server.database("default").as("analyst", "secret").connect(t): "3|3",
	} {
		mustExec(t, conn, "RESET ALL")
		wantText(t, conn, `SELECT 7 / 2, length('a\n')`, want)
	}
}

func TestSessionZoneStaysOutOfDefinitions(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	tokyo, utc := db.connect(t, "timezone=Asia/Tokyo"), db.connect(t, "timezone=UTC")
	mustExec(t, tokyo, "CREATE TABLE t (d DateTime) ENGINE = MergeTree PARTITION BY toDate(d) ORDER BY toDate(d)")
	mustExec(t, tokyo, "ALTER TABLE t ADD COLUMN n Int32")
	for _, conn := range []*pgx.Conn{utc, tokyo} {
		mustExec(t, conn, "INSERT INTO t (d) VALUES ('2024-01-01 20:00:00+00')")
	}
	mustExec(t, utc, "DETACH TABLE t; ATTACH TABLE t")
	for _, conn := range []*pgx.Conn{utc, tokyo} {
		wantText(t, conn, "SELECT count(*) FROM t WHERE d = '2024-01-01 20:00:00+00'", "2")
	}
	mustExec(t, tokyo, "CREATE VIEW v AS SELECT DISTINCT d::date AS day FROM t")
	wantText(t, tokyo, "SELECT day FROM v", "2024-01-02")
	wantText(t, utc, "SELECT day FROM v", "2024-01-01")
}

func TestColumnsReadBackAsDeclared(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	paris, utc := db.connect(t, "timezone=Europe/Paris"), db.connect(t, "timezone=UTC")
	mustExec(t, paris, "CREATE TABLE t (at timestamp, v varchar(3), j json, clock time, b bytea)")
	mustExec(t, paris, `INSERT INTO t VALUES ('2024-01-01 00:30', 'abc', '{"a": 1}', '12:00', '\x00ff')`)
	mustExec(t, paris, "INSERT INTO t VALUES ($1, $2, $3, $4, $5)",
		"2024-01-01 00:30", "abc", `{"a": 1}`, "12:00", []byte{0, 255})
	must(copyIn(t, paris, "COPY t FROM STDIN", "2024-01-01 00:30\tabc\t{\"a\": 1}\t12:00\t\\\\x00ff\n"))(t)
	mustExec(t, paris,
		"COMMENT ON COLUMN t.v IS 'code'; CREATE TABLE u AS SELECT * FROM t; CREATE VIEW w AS SELECT * FROM u")
	wantError(t, paris, "INSERT INTO t (j) VALUES ('{')", sqlstate.InvalidTextRepresentation)
	wantError(t, paris, "INSERT INTO t (v) SELECT v || 'd' FROM t", sqlstate.StringDataRightTruncation)
	wantText(t, utc, "SELECT col_description('t'::regclass, 2)", "code")
	for _, table := range []string{"t", "u", "w"} {
		const row = `2024-01-01 00:30:00|abc|{"a": 1}|12:00:00|\x00ff`
		wantText(t, utc, "SELECT * FROM "+table, row+"\n"+row+"\n"+row)
		if got := describe(t, utc,
			"SELECT * FROM "+table); got != "[] [{at 1114} {v 1043} {j 114} {clock 1083} {b 17}]" {
			t.Errorf("%s is described as %s", table, got)
		}
		wantText(t, utc, "SELECT string_agg(format_type(atttypid, atttypmod), ', ') FROM pg_attribute "+
			"WHERE attrelid = '"+table+"'::regclass",
			"timestamp without time zone, character varying(3), json, time without time zone, bytea")
	}
}

func TestFailedStatementChangesNothingOrSaysWhat(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE n (k Int32, a Int32) ENGINE = MergeTree ORDER BY k; INSERT INTO n VALUES (1, 2)")
	for _, sql := range []string{
		"ALTER TABLE n DROP COLUMN a, DROP COLUMN nosuch", "ALTER TABLE n DROP COLUMN a, DROP COLUMN k",
		"ALTER TABLE n ADD COLUMN b int DEFAULT 1, DROP CONSTRAINT nosuch",
		"DROP TABLE n, nosuch", "TRUNCATE n, nosuch",
	} {
		if _, err := tryQuery(t, conn, sql); err == nil {
			t.Errorf("%s has not failed", sql)
		}
		wantText(t, conn, "SELECT * FROM n", "1|2")
	}
	_, err := tryQuery(t, conn, "ALTER TABLE n ADD COLUMN b int, ADD COLUMN b int")
	wantContains(t, wantState(t, err, stateOf(err)).Detail, "ADD COLUMN `b`")

	_, err = tryQuery(t, conn, "INSERT INTO n (k) SELECT throwIf(number = 25) FROM numbers(30) "+
		"SETTINGS max_block_size = 10, min_insert_block_size_rows = 10")
	wantContains(t, wantState(t, err, stateOf(err)).Hint, "may have stored")
}

func TestTemporaryTablesInWrites(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t, "timezone=Asia/Tokyo")
	mustExec(t, conn, "CREATE TABLE t (id int, v text); INSERT INTO t SELECT n, 'old' FROM generate_series(1, 5) n")
	mustExec(t, conn, "CREATE TEMP TABLE keys AS SELECT n AS id, now() AS at FROM generate_series(4, 90000) n")
	for _, step := range [][2]string{
		{"DELETE FROM t WHERE id IN (SELECT id FROM keys)", "DELETE 2"},
		{"UPDATE keys SET id = 3 WHERE id = 4", "UPDATE 1"},
		{"DELETE FROM keys WHERE id > 3", "DELETE 89996"},
		{"UPDATE t SET v = 'new' WHERE id IN (SELECT k.id FROM keys k WHERE at <= now())", "UPDATE 1"},
		{"ALTER TABLE t DELETE WHERE id IN (SELECT keys.id - 2 FROM keys) SETTINGS mutations_sync = 2", "ALTER TABLE"},
		{"INSERT INTO t SELECT id + 10, 'added' FROM keys", "INSERT 0 1"},
	} {
		if tag := mustExec(t, conn, step[0]).String(); tag != step[1] {
			t.Errorf("%s: got %s, want %s", step[0], tag, step[1])
		}
	}
	wantText(t, conn, "SELECT * FROM t ORDER BY id", "2|old\n3|new\n13|added")
}

func TestEnumsTakeAnyListOfLabels(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE t (e Nullable(Enum8('a' = 1, 'b' = 2))) ENGINE = MergeTree ORDER BY tuple()")
	mustExec(t, conn, "INSERT INTO t VALUES ('a'), ('b'), (NULL)")
	wantText(t, conn, "SELECT e FROM t WHERE e IN ('zz', 'a')", "a")
	wantText(t, conn, "SELECT e FROM t WHERE e = 'zz' OR e NOT IN ('zz', 'a')", "b")
}

func TestStarHasWhatTheCatalogLists(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn,
		"CREATE TABLE t (a Int32, b Int32 MATERIALIZED a + 1, c Int32 ALIAS a + 2) ENGINE = MergeTree ORDER BY a")
	mustExec(t, conn, "INSERT INTO t VALUES (1)")
	wantText(t, conn, "SELECT * FROM t", "1|2|3")
	var dump strings.Builder
	must(conn.PgConn().CopyTo(t.Context(), &dump, "COPY t TO STDOUT"))(t)
	must(copyIn(t, conn, "COPY t FROM STDIN", dump.String()))(t)
	wantText(t, conn, "SELECT count(*) FROM t WHERE c = 3", "2")
}
