package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

const columnsOfT = "SELECT attname, format_type(atttypid, " +
	"atttypmod) FROM pg_attribute WHERE attrelid = to_regclass('t') ORDER BY attnum"

func TestCatalogFollowsChanges(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn, other := db.connect(t), db.connect(t)
	wantText(t, other, columnsOfT, "")
	mustExec(t, conn, "CREATE TABLE t (a Int32) ENGINE = MergeTree ORDER BY (a, a % 2)")
	wantText(t, other, columnsOfT, "a|integer")
	wantText(t, other, "SELECT indkey, indisunique, indisprimary, pg_get_indexdef(indexrelid, "+
		"2, true) FROM pg_index WHERE indrelid = 't'::regclass", "1 0|f|f|a % 2")
	wantText(t, other, "SELECT count(*) FROM pg_constraint", "0")

	shared(t).home.Query(t, "ALTER TABLE "+db.name+".t ADD COLUMN b Nullable(Decimal(9, 2)) COMMENT 'a\\0\\xff'")
	shared(t).home.Query(t, "INSERT INTO "+db.name+".t VALUES (1, 1), (2, 2)")
	awaitText(t, other, columnsOfT, "a|integer\nb|numeric(9,2)")
	wantText(t, other, "SELECT col_description('t'::regclass, 2)", "a\ufffd\ufffd")
	awaitText(t, other, "SELECT reltuples, pg_table_size(oid) > 0 FROM pg_class WHERE oid = 't'::regclass", "2|t")

	mustExec(t, conn, "DROP TABLE t")
	mustExec(t, conn, "CREATE TABLE t (query String, settings Map(String, String)) ENGINE = QueryRunner")
	wantText(t, other, columnsOfT, "query|text\nsettings|json")
	wantText(t, other, `SELECT table_name FROM information_schema.tables WHERE `+
		`table_schema = 'system' AND table_name ~ '^query_runner(s|_log)$' ORDER BY 1`,
		"query_runner_log\nquery_runners")
	mustExec(t, other, "SET search_path = system")
	wantText(t, other, "SELECT to_regclass('t'), 'system.query_runners'::regclass, "+
		"current_schema(), current_database()", "NULL|query_runners|system|"+db.name)
}

func TestCatalogGrantsRestartsAndOutages(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{Users: []testnode.User{
		{Name: "ann", Password: "pw", Grants: []string{"SELECT(a) ON default.t", "SELECT, INSERT ON default.open"}},
	}})
	for _, table := range []string{"t", "open", "closed"} {
		node.Query(t, "CREATE TABLE default."+table+" (a Int32, b String) ENGINE = Log")
	}
	s := startServer(t, serverOptions{home: node.DSN()})
	const tables = "SELECT relname FROM pg_class WHERE relnamespace = 'default'::regnamespace ORDER BY 1"
	const id = "SELECT 't'::regclass::oid"
	admin := s.connect(t)
	mustExec(t, admin, "CREATE TABLE r (query String) ENGINE = QueryRunner")
	wantText(t, admin, tables, "closed\nopen\nr\nt")
	wantText(t, admin, columnsOfT, "a|integer\nb|text")
	first := queryText(t, admin, id)

	ann := s.database("default").as("ann", "pw").connect(t)
	wantText(t, ann, tables, "open\nt")
	wantText(t, ann, columnsOfT, "a|integer")
	wantText(t, ann, id, first)
	wantError(t, ann, "SELECT 'closed'::regclass", sqlstate.UndefinedTable)
	wantText(t, ann,
		`SELECT has_table_privilege('open', 'insert'), has_table_privilege('open', 'update'),
		has_table_privilege('t', 'select'),
		has_any_column_privilege('t', 'select'), has_schema_privilege('default', 'create')`, "t|f|f|t|f")
	wantText(t, ann, "SELECT usename FROM pg_stat_activity", "ann")
	wantText(t, ann, fmt.Sprintf("SELECT pg_terminate_backend(%d)", admin.PgConn().PID()), "f")
	wantText(t, admin, "SELECT 1", "1")

	s.restart(t)
	admin = s.connect(t)
	const runners = "SELECT name, threads > 0, " +
		"count(*) OVER () FROM system.query_runners WHERE database = current_schema()"
	wantText(t, admin, id, first)
	wantText(t, admin, runners, "r|t|1")
	node.Kill()
	wantText(t, admin, runners, "r|t|1")
	wantText(t, admin, "SELECT count(*) > 0 FROM system.asynchronous_loader "+
		"WHERE status = 'OK' AND finish_time < clock_timestamp()", "t")
	wantText(t, admin, tables, "closed\nopen\nr\nt")
	wantText(t, admin, "SELECT 5 / 2, typname FROM pg_type WHERE oid = 23", "2|int4")
}

func TestCatalogStopsOwnSessions(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	watcher, sleeper := db.connect(t), db.connect(t, "application_name=sleeper")
	const ofSleeper = " FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'sleeper'"
	ended := make(chan error)
	go func() {
		_, err := tryQuery(t, sleeper, "SELECT pg_sleep(600)")
		ended <- err
	}()
	awaitText(t, watcher, "SELECT state, query, client_addr"+ofSleeper, "active|SELECT pg_sleep(600)|127.0.0.1")
	wantText(t, watcher, "SELECT pg_cancel_backend(pid)"+ofSleeper, "t")
	wantState(t, <-ended, sqlstate.QueryCanceled)

	mustExec(t, sleeper, "BEGIN")
	began := queryText(t, sleeper, "SELECT now()")
	wantText(t, sleeper, "SELECT now()", began)
	wantText(t, watcher, "SELECT state, xact_start"+ofSleeper, "idle in transaction|"+began)
	wantError(t, sleeper, "SELECT encrypt('aes-128-ecb', 'x', 'hunter2') WHERE", sqlstate.SyntaxError)
	wantText(t, watcher, "SELECT query LIKE '%encrypt%', query LIKE '%hunter2%'"+ofSleeper, "t|f")

	// Written first, the call must still reach only the rows that pass the rest.
	wantText(t, watcher, "SELECT count(*) FROM pg_stat_activity WHERE pg_terminate_backend(pid) "+
		"AND datname = current_database() AND pid <> pg_backend_pid()", "1")
	awaitText(t, watcher, "SELECT count(*)"+ofSleeper, "0")
}

func TestCatalogBesideClickHouse(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, `CREATE TABLE t (name String) ENGINE = Memory COMMENT 'it''s \ mine'`)
	mustExec(t, conn, "INSERT INTO t VALUES ('int4'), ('other')")
	for query, want := range map[string]string{
		"SELECT name FROM t WHERE name IN (SELECT typname FROM pg_type)":                             "int4",
		"SELECT count(*) FROM t WHERE name NOT IN (SELECT typname FROM pg_type WHERE false)":         "2",
		"SELECT DISTINCT obj_description('t'::regclass), EXISTS (SELECT FROM pg_enum) FROM t":        `it's \ mine|f`,
		"SELECT format_type FROM (SELECT pg_catalog.format_type(23, NULL), name FROM t LIMIT 1) one": "integer",
		"SELECT toTypeName(1), pg_encoding_to_char(6)":                                               "UInt8|UTF8",
		"SELECT 1 AS a, a + 1": "1|2",
		"SELECT typname FROM pg_type WHERE oid = 16 FORMAT Vertical": "bool",
	} {
		wantText(t, conn, query, want)
	}
	for query, named := range map[string]string{
		"SELECT * FROM t JOIN pg_type ON typname = name":                      "pg_type",
		"SELECT * FROM t, pg_catalog.pg_class":                                "pg_class",
		"SELECT * FROM t JOIN information_schema.tables ON table_name = name": "information_schema.tables",
		"SELECT pg_table_size(name) FROM t":                                   "pg_table_size",
		"SELECT pg_sleep(1) FROM t":                                           "pg_sleep",
		"SELECT (SELECT 1 FROM pg_type WHERE typname = t.name) FROM t":        "subquery",
		"SELECT soundex(relname) FROM pg_class":                               "soundex(name)",
		"SELECT relkind, count(*) FROM pg_class GROUP BY ROLLUP (relkind)":    "grouping set",
		"SELECT sum(1) OVER (ORDER BY oid ROWS 1 PRECEDING) FROM pg_database": "frame",
	} {
		wantContains(t, wantError(t, conn, query, sqlstate.FeatureNotSupported).Message, named)
	}
	mustExec(t, conn, "SET standard_conforming_strings = off")
	wantText(t, conn, `SELECT length('a\'\n'), set_config('dialect', 'clickhouse', false)`, "3|clickhouse")
	wantText(t, conn, "SELECT 5 / 2", "2.5")
	wantText(t, conn, "SELECT current_setting('dialect'), setting FROM pg_settings WHERE name = 'dialect'",
		"clickhouse|clickhouse")
}

func TestCatalogLimits(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	wantError(t, conn, "SELECT 2"+strings.Repeat("-2", 100_000), sqlstate.StatementTooComplex)
	wantError(t, conn, "SELECT repeat(typname, 2000000000) FROM pg_type", sqlstate.ProgramLimitExceeded)
	wantError(t, conn, "SELECT big FROM repeat('x', 10000000) big, pg_type ORDER BY oid", sqlstate.ProgramLimitExceeded)

	mustExec(t, conn, "BEGIN")
	mustExec(t, conn, "DECLARE endless CURSOR FOR SELECT generate_series(1, 9000000000000000000)")
	wantText(t, conn, "FETCH 2 FROM endless", "1\n2")
	mustExec(t, conn, "ROLLBACK")
	wantText(t, conn, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n LIMIT 2", "1\n2")

	mustExec(t, conn, "SET statement_timeout = 50")
	wantError(t, conn, "SELECT count(*) FROM pg_type a, pg_type b, pg_type c, pg_type d, pg_type e, pg_type f",
		sqlstate.QueryCanceled)
}
