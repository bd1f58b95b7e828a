package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// playSessionScript runs testdata/session.txt on one connection.
func playSessionScript(t *testing.T, url string) {
	config := must(pgconn.ParseConfig(url + "?timezone=UTC"))(t)
	var warnings string
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { warnings += " !" + notice.Code }
	conn := must(pgconn.ConnectConfig(t.Context(), config))(t)
	defer conn.Close(t.Context())
	for line := range strings.Lines(string(must(os.ReadFile("testdata/session.txt"))(t))) {
		sql, want, found := strings.Cut(strings.TrimSpace(line), " => ")
		if !found {
			continue
		}
		warnings = ""
		results, err := conn.Exec(t.Context(), sql).ReadAll()
		var got string
		if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
			got = failure.Code
		} else {
			got = summarize(must(results, err)(t)[len(results)-1])
		}
		if got = fmt.Sprintf("%s%s %c", got, warnings, conn.TxStatus()); got != want {
			t.Errorf("%s\n got %s (%v)\nwant %s", sql, got, err, want)
		}
	}
}

func summarize(result *pgconn.Result) string {
	tag := result.CommandTag.String()
	if tag != "SHOW" && !strings.HasPrefix(tag, "SELECT") && !strings.HasPrefix(tag, "FETCH") {
		return tag
	}
	var rows []string
	for _, row := range result.Rows {
		var values []string
		for _, value := range row {
			values = append(values, string(value))
		}
		rows = append(rows, strings.Join(values, "|"))
	}
	return tag + " [" + strings.Join(rows, ", ") + "]"
}

func TestSessionStatementsAnswerAsPostgreSQL(t *testing.T) {
	t.Parallel()
	playSessionScript(t, newDatabase(t).url())
}

func TestClickHouseSettingsBelongToOneSession(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	first, second := db.connect(t, "max_block_size=11"), db.connect(t)
	const ask = "SELECT getSetting('max_block_size'), getSetting('log_comment')"
	mustExec(t, first, `SET max_block_size = 22, log_comment = 'it''s \ mine'`)
	wantText(t, first, ask, `22|it's \ mine`)
	wantText(t, first, "SHOW max_block_size", "22")
	wantText(t, second, ask, queryText(t, second, "SHOW max_block_size")+"|")

	wantError(t, first, "SET max_block_size = 33, max_threads = 'many'", sqlstate.InvalidTextRepresentation)
	mustExec(t, first, "BEGIN; SET max_block_size = 44; ROLLBACK")
	wantText(t, first, "SHOW max_block_size", "22")
	mustExec(t, first, "RESET max_block_size; RESET log_comment")
	wantText(t, first, ask, "11|")

	wantText(t, first, "SET param_n = 7; SELECT {n:UInt8} + 1", "8")
	wantError(t, first, "SET readonly = 1; CREATE TABLE t (x UInt8) ENGINE = Memory", sqlstate.ReadOnlyTransaction)
	_, err := db.dial(t, "no_such_setting=1")
	wantState(t, err, sqlstate.UndefinedObject)
}

func TestTimeZoneReachesClickHouse(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t, "timezone=Asia/Tokyo")
	wantText(t, conn, "SELECT toDateTime(0), toHour(toDateTime(0))", "1970-01-01 09:00:00+09|9")
	wantError(t, conn, "SET TIME ZONE 'CST7CDT,M4.1.0,M10.5.0'", sqlstate.FeatureNotSupported)
	wantText(t, conn, "SET TIME ZONE 5.5; SELECT toDateTime(0), toHour(toDateTime(0))", "1970-01-01 05:30:00+05:30|5")
	if got := conn.PgConn().ParameterStatus("TimeZone"); got != "<+05:30>-05:30" {
		t.Errorf("the client was told of the zone %q", got)
	}
}

func TestUseAndSearchPathChangeTheDatabase(t *testing.T) {
	t.Parallel()
	db, other := newDatabase(t), newDatabase(t)
	conn := db.connect(t)
	const ask = "; SELECT currentDatabase()"
	wantText(t, conn, "USE "+other.name+ask, other.name)
	wantText(t, conn, "SHOW search_path", other.name)
	wantText(t, db.connect(t), ask, db.name)
	wantError(t, conn, "USE absent", sqlstate.InvalidCatalogName)
	wantText(t, conn, "SET search_path = public"+ask, db.name)
	wantText(t, conn, "SET search_path = absent, "+other.name+ask, other.name)
	wantText(t, conn, "RESET ALL"+ask, db.name)

	_, err := db.server.database("absent").dial(t)
	wantState(t, err, sqlstate.InvalidCatalogName)
	wantText(t, db.server.database(db.user).connect(t), ask, "default")
}

func TestIdentityCannotBeChanged(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	for _, sql := range []string{"SET ROLE reader", "SET SESSION AUTHORIZATION reader", "EXECUTE AS reader"} {
		wantError(t, conn, sql, sqlstate.FeatureNotSupported)
	}
}

func TestTemporaryTablesBelongToOneSession(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn,
		"CREATE TEMPORARY TABLE scratch (x UInt64); INSERT INTO scratch SELECT number FROM numbers(300000)")
	wantError(t, db.connect(t), "SELECT * FROM scratch", sqlstate.UndefinedTable)
	wantError(t, conn, "SELECT throwIf(x = 5) FROM scratch", sqlstate.RaiseException)
	wantText(t, conn, "SELECT count(*) FROM scratch", "300000")
	wantText(t, conn, "USE system; SELECT count(), currentDatabase() FROM scratch", "300000|system")

	mustExec(t, conn, "DECLARE c CURSOR WITH HOLD FOR SELECT x FROM scratch")
	wantText(t, conn, "SELECT count() FROM numbers(3)", "3")
	wantError(t, conn, "SELECT count() FROM scratch", sqlstate.ObjectInUse)
	wantText(t, conn, "CLOSE c; SELECT count() FROM scratch", "300000")
	mustExec(t, conn, "DISCARD ALL")
	wantError(t, conn, "SELECT count() FROM scratch", sqlstate.UndefinedTable)
}

func TestStoppedStatementLeavesClickHouse(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*pgconn.PgConn) error{
		"cancel":   func(conn *pgconn.PgConn) error { return conn.CancelRequest(context.Background()) },
		"vanished": func(conn *pgconn.PgConn) error { return conn.Conn().Close() },
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t)
			conn, watcher := db.connect(t), db.connect(t)
			running := "SELECT count() FROM system.processes WHERE current_database " +
				"= currentDatabase() AND query LIKE '%sleep' || 'EachRow%'"
			outcome := make(chan error, 1)
			go func() {
				_, err := tryQuery(t, conn,
					"SELECT sum(sleepEachRow(0.01)) FROM system.numbers SETTINGS max_block_size = 1")
				outcome <- err
			}()
			awaitText(t, watcher, running, "1")
			if err := stop(conn.PgConn()); err != nil {
				t.Fatal(err)
			}
			awaitText(t, watcher, running, "0")
			err := <-outcome
			if name == "cancel" {
				wantState(t, err, sqlstate.QueryCanceled)
				wantText(t, conn, "SELECT toUInt8(1)", "1")
			}
		})
	}
}

func TestStatementTimeout(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t, "statement_timeout=300")
	started := time.Now()
	failure := wantError(t, conn,
		"SELECT sum(sleepEachRow(0.01)) FROM system.numbers SETTINGS max_block_size = 1", sqlstate.QueryCanceled)
	wantContains(t, failure.Message, "statement timeout")
	if took := time.Since(started); took < 300*time.Millisecond {
		t.Errorf("stopped after only %s", took)
	}
}

func TestErrorsCarryClickHouseCode(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	for _, c := range []struct {
		sql    string
		code   sqlstate.Code
		detail string
	}{
		{"SELECT count() FROM absent", sqlstate.UndefinedTable, "60 (UNKNOWN_TABLE)"},
		{"SELECT toUInt8(absent)", sqlstate.UndefinedColumn, "47 (UNKNOWN_IDENTIFIER)"},
		{"SELECT toUInt8('x')", sqlstate.InvalidTextRepresentation, "6 (CANNOT_PARSE_TEXT)"},
		{"SELECT intDiv(1, number - 200000) FROM numbers(300000)", sqlstate.DivisionByZero, "153 (ILLEGAL_DIVISION)"},
		{"SHOW TABLES FROM absent", sqlstate.InvalidCatalogName, "81 (UNKNOWN_DATABASE)"},
	} {
		wantContains(t, wantError(t, conn, c.sql, c.code).Detail, c.detail)
	}
}

func TestDescribeRunsNothing(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE t (x Int32) ENGINE = Memory")
	for sql, want := range map[string]string{
		"INSERT INTO t VALUES (1)":                     "",
		"DROP TABLE t":                                 "",
		"SELECT throwIf(x = 0) AS a, $1 AS b FROM t":   "a b",
		"SELECT count() AS n FROM t FORMAT Vertical":   "n",
		"SELECT toInt8(1) AS n -- and a last comment ": "n",
		"SHOW TABLES":                                  "name",
		"EXPLAIN SYNTAX SELECT 1":                      "explain",
	} {
		var names []string
		for _, field := range must(conn.PgConn().Prepare(t.Context(), "", sql, nil))(t).Fields {
			names = append(names, field.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s: described as %q, want %q", sql, got, want)
		}
	}
	wantText(t, conn, "SELECT count() FROM t", "0")
}

func TestChangedResultTypeIsAnError(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE t (x Int32) ENGINE = MergeTree ORDER BY (); INSERT INTO t VALUES (1)")
	statements := []string{"SELECT x FROM t", "SELECT identity(x) FROM t"}
	for _, sql := range statements {
		must(conn.PgConn().Prepare(t.Context(), sql, sql, nil))(t)
	}
	mustExec(t, conn, "ALTER TABLE t MODIFY COLUMN x String")
	for _, sql := range statements {
		wantState(t, conn.PgConn().ExecPrepared(t.Context(), sql, nil, nil, []int16{1}).Read().Err,
			sqlstate.FeatureNotSupported)
	}
}

func TestOnlyUTF8IsSpoken(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	wantText(t, conn, "SET client_encoding TO 'UNICODE'; SHOW client_encoding", "UTF8")
	wantContains(t,
		wantError(t, conn, "SET IntervalStyle = sql_standard", sqlstate.FeatureNotSupported).Hint, "iso_8601")
}
