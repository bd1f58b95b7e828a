package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

const schedules = " FROM system.query_runner_schedules WHERE database = current_schema()"

func TestScheduleLandsEachTickOnceAcrossCrashes(t *testing.T) {
	t.Parallel()
	home := testnode.Start(t, testnode.Options{})
	server := startServer(t, serverOptions{home: home.DSN()})
	mustExec(t, server.connect(t), `CREATE TABLE ticks (at DateTime, named DateTime) ENGINE = MergeTree ORDER BY at;
		CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS durable = 1, atomic = 'append';
		CREATE SCHEDULE s EVERY 1 SECOND CATCH UP AS INSERT INTO r
		SELECT concat('INSERT INTO ticks SELECT {scheduled_time:DateTime}, ',
			toString(toUnixTimestamp({scheduled_time:DateTime})))`)
	for crash := range 4 {
		time.Sleep(
			time.Until(time.Now().Truncate(time.Second).Add(time.Second + time.Duration(crash)*4*time.Millisecond)))
		server.kill()
		server.restart(t)
	}
	conn := server.connect(t)
	awaitText(t, conn, "SELECT fired >= 6 AND next_tick > now()"+schedules, "t")
	mustExec(t, conn, "SYSTEM STOP SCHEDULE s; SYSTEM WAIT QUERY RUNNER r STRICT ALL")
	fired := queryText(t, conn, "SELECT fired"+schedules)
	wantText(t, conn, "SELECT count(), uniqExact(at), dateDiff('second', min(at), max(at)) + 1, "+
		"countIf(at = named) FROM ticks", strings.Join([]string{fired, fired, fired, fired}, "|"))
	server.restart(t)
	wantText(t, server.connect(t), "SELECT state, schedule, missed, fired"+schedules, "stopped|EVERY 1 SECOND|0|"+fired)
}

func TestScheduleShowsWhyItDoesNotFire(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn, `CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS mode = 'synchronous';
		CREATE TABLE work (query String) ENGINE = Memory; INSERT INTO work VALUES ('SELECT 1');
		SYSTEM STOP QUERY RUNNER r;
		CREATE SCHEDULE s CRON '0 3 1 1 *' TIME ZONE 'Europe/Paris' AS INSERT INTO r SELECT query FROM work;
		SYSTEM RUN SCHEDULE S`)
	wantError(t, conn, "SYSTEM RUN SCHEDULE s", sqlstate.ObjectNotInPrerequisiteState)
	mustExec(t, conn, "CREATE OR REPLACE SCHEDULE s EVERY 1 SECOND AS INSERT INTO r SELECT query FROM work")
	awaitText(t, conn, "SELECT state, fired, last_jobs"+schedules, "blocked|1|1")

	mustExec(t, conn, "RENAME TABLE work TO away; SYSTEM START QUERY RUNNER r")
	awaitText(t, conn, "SELECT state, last_error LIKE '%work%', failures > 1"+schedules, "failing|t|t")
	wantError(t, conn, "SYSTEM RUN SCHEDULE s", sqlstate.UndefinedTable)
	mustExec(t, conn, "RENAME TABLE away TO work")
	awaitText(t, conn, "SELECT failures, missed > 0, fired > 1"+schedules, "0|t|t")

	// A table that takes the runner's name gets no rows.
	mustExec(t, conn, "DROP TABLE r; CREATE TABLE r (query String) ENGINE = Memory")
	awaitText(t, conn, "SELECT state"+schedules, "failing")
	wantText(t, conn, "SELECT count(*) FROM r", "0")
	mustExec(t, conn, "DROP DATABASE "+db.name)
	wantText(t, db.server.connect(t),
		"SELECT count(*) FROM system.query_runner_schedules WHERE database = '"+db.name+"'", "0")
}

func TestScheduledDateIsThatOfTheSchedulesZone(t *testing.T) {
	t.Parallel()
	// At any time, one of these zones has another date than the server.
	for _, zone := range []string{"Pacific/Kiritimati", "Etc/GMT+12"} {
		for _, dialect := range []string{"auto", "postgresql", "clickhouse"} {
			conn := newDatabase(t).connect(t)
			mustExec(t, conn, "CREATE TABLE r (name String, query String) ENGINE = QueryRunner; SET dialect = "+dialect)
			mustExec(t, conn, "CREATE SCHEDULE s CRON '0 0 29 2 *' TIME ZONE '"+zone+"' AS INSERT INTO r "+
				"SELECT {scheduled_time:Date}::text, "+
				"'SELECT throwIf({scheduled_time:Date} != toDate({scheduled_time:DateTime}, ''"+zone+"''))'")
			mustExec(t, conn, "SYSTEM RUN SCHEDULE s; SYSTEM WAIT QUERY RUNNER r STRICT ALL; SET dialect = clickhouse")
			wantText(t, conn, "SELECT name FROM system.query_runner_log WHERE runner_database = currentDatabase()",
				queryText(t, conn, "SELECT toDate(last_tick, '"+zone+"')"+schedules))
			wantError(t, conn, "CREATE SCHEDULE u EVERY 1 DAY AS INSERT INTO r VALUES ('', 'SELECT {scheduled_time}')",
				sqlstate.SyntaxError)
		}
	}
}

func TestScheduleKeepsItsSessionsMeaning(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, `CREATE TABLE r (name String, query String) ENGINE = QueryRunner;
		SET dialect = postgresql; SET TIME ZONE 'Asia/Kathmandu';
		CREATE SCHEDULE s EVERY 10 YEARS AS INSERT INTO r
		SELECT 7 / 2 || right({scheduled_time:DateTime}::text, 6), 'SELECT {scheduled_time:Date}';
		RESET ALL; SYSTEM RUN SCHEDULE s; SYSTEM WAIT QUERY RUNNER r STRICT ALL`)
	wantText(t, conn, "SELECT name, status FROM system.query_runner_log WHERE runner_database = current_schema()",
		"3+05:45|OK")
}

func TestBadSchedulesAreRefused(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	const insert = " AS INSERT INTO r VALUES ('SELECT 1')"
	mustExec(t, conn, `CREATE TABLE r (query String) ENGINE = QueryRunner; CREATE TABLE t (x Int8) ENGINE = Memory;
		CREATE TEMPORARY TABLE brief (query String) ENGINE = QueryRunner;
		CREATE SCHEDULE s EVERY 10 YEAR`+insert+"; CREATE SCHEDULE IF NOT EXISTS s EVERY 1 SECOND"+insert+
		"; DROP SCHEDULE IF EXISTS other")
	for statement, code := range map[string]sqlstate.Code{
		"CREATE SCHEDULE s EVERY 1 DAY" + insert:                          sqlstate.DuplicateObject,
		"CREATE SCHEDULE nowhere.s EVERY 1 DAY" + insert:                  sqlstate.InvalidCatalogName,
		"CREATE SCHEDULE n EVERY 0 DAY" + insert:                          sqlstate.InvalidParameterValue,
		"CREATE SCHEDULE n CRON 'nightly'" + insert:                       sqlstate.InvalidParameterValue,
		"CREATE SCHEDULE n EVERY DAY" + insert:                            sqlstate.SyntaxError,
		"CREATE SCHEDULE n EVERY 1 DAY AS SELECT 1":                       sqlstate.SyntaxError,
		"CREATE SCHEDULE n EVERY 1 DAY AS WITH a AS (SELECT 1) TABLE a":   sqlstate.InvalidObjectDefinition,
		"CREATE SCHEDULE n EVERY 1 DAY AS INSERT INTO t VALUES (1)":       sqlstate.InvalidParameterValue,
		"CREATE SCHEDULE n EVERY 1 DAY AS INSERT INTO gone VALUES (1)":    sqlstate.UndefinedTable,
		"CREATE SCHEDULE n EVERY 1 DAY AS INSERT INTO r (no) VALUES (1)":  sqlstate.UndefinedColumn,
		"CREATE SCHEDULE n EVERY 1 DAY AS INSERT INTO r VALUES ($1)":      sqlstate.UndefinedParameter,
		"CREATE SCHEDULE n EVERY 1 DAY AS INSERT INTO brief VALUES ('1')": sqlstate.InvalidObjectDefinition,
		"DROP SCHEDULE n":          sqlstate.UndefinedObject,
		"SYSTEM START SCHEDULE n":  sqlstate.UndefinedObject,
		"SYSTEM RUN SCHEDULE s, n": sqlstate.SyntaxError,
	} {
		wantError(t, conn, statement, code)
	}
	wantText(t, conn, "SELECT name, schedule"+schedules, "s|EVERY 10 YEAR")
}

func TestSchedulesFollowTheRunnersGrants(t *testing.T) {
	t.Parallel()
	w := newAccessWorld(t, map[string][]string{
		"definer": {"INSERT ON default.r"}, "limited": {"SHOW TABLES ON default.*"}, "stranger": nil,
		"unlisted": {"INSERT ON default.r"}, "steerer": {"ALTER SETTINGS ON default.r"},
	})
	mustExec(t, w.connect(t), "CREATE TABLE r (query String) ENGINE = QueryRunner; "+
		"CREATE TABLE secret (x Int8) ENGINE = Memory")
	const create = "CREATE OR REPLACE SCHEDULE s EVERY 10 YEAR AS INSERT INTO r VALUES " +
		"('SELECT * FROM secret, mysql(''127.0.0.1:1'', ''d'', ''t'', ''u'', ''hunter2'')')"
	creator, viewer, stranger, steerer := w.as("definer"), w.as("limited"), w.as("stranger"), w.as("steerer")
	wantContains(t, wantError(t, w.as("unlisted"), create, denied).Message, "not listed")
	wantError(t, viewer, create, denied)
	mustExec(t, creator, create)

	const shown = "SELECT \"user\", query LIKE '%secret%', query LIKE '%hunter2%'" + schedules
	wantText(t, creator, shown, "definer|t|f")
	wantText(t, viewer, shown, "definer|f|f")
	wantText(t, stranger, shown, "")
	for _, verb := range []string{"SYSTEM STOP", "SYSTEM START", "SYSTEM RUN", "DROP"} {
		wantError(t, viewer, verb+" SCHEDULE s", denied)
		wantError(t, stranger, verb+" SCHEDULE s", sqlstate.UndefinedObject)
		mustExec(t, steerer, verb+" SCHEDULE s")
		w.awaitOutput(t, `"action":"`+strings.TrimPrefix(verb, "SYSTEM ")+` SCHEDULE".*"user":"steerer"`)
	}
	awaitText(t, w.connect(t), "SELECT \"user\", run_as, status FROM system.query_runner_log", "definer|definer|FAILED")
}
