package integration

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// withSinkRunner returns a connection to a database with a runner r, whose
// jobs write to the table sink, and the INSERT of such a job.
func withSinkRunner(t *testing.T) (db database, conn *pgx.Conn, job func(value string) string) {
	db = newDatabase(t)
	conn = db.connect(t)
	mustExec(t, conn, "CREATE TABLE sink (x Int32) ENGINE = Memory; CREATE TABLE r (query String) ENGINE = QueryRunner")
	return db, conn, func(value string) string {
		return "INSERT INTO r VALUES ('INSERT INTO " + db.name + ".sink VALUES (" + value + ")')"
	}
}

const sunkValues = "SYSTEM WAIT QUERY RUNNER r; SELECT arraySort(groupArray(x)) FROM sink"

func TestRunnerRowsWaitForCommit(t *testing.T) {
	t.Parallel()
	db, conn, job := withSinkRunner(t)
	other := db.connect(t)
	mustExec(t, conn, "BEGIN; "+job("1")+"; SAVEPOINT s; "+job("2")+"; ROLLBACK TO s; "+job("3"))
	wantText(t, conn, "SELECT count() FROM sink", "0")
	wantText(t, other, sunkValues, "{}")
	mustExec(t, conn, "COMMIT")
	wantText(t, other, sunkValues, "{1,3}")

	mustExec(t, conn, "BEGIN; "+job("4")+"; ROLLBACK")
	mustExec(t, conn, "BEGIN; "+job("5"))
	wantError(t, conn, "SELECT count() FROM absent", sqlstate.UndefinedTable)
	mustExec(t, conn, "COMMIT")
	mustExec(t, conn, "BEGIN; "+job("6"))
	conn.PgConn().Conn().Close()
	awaitText(t, other, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()", "1")
	wantText(t, other, sunkValues, "{1,3}")
}

func TestNothingOvertakesHeldRows(t *testing.T) {
	t.Parallel()
	_, conn, job := withSinkRunner(t)
	for _, sql := range []string{"SYSTEM WAIT QUERY RUNNER r", "INSERT INTO sink VALUES (9)", "DROP TABLE r"} {
		wantContains(t, wantError(t, conn, "BEGIN; "+job("1")+"; "+sql, sqlstate.ActiveTransaction).Hint, "COMMIT")
		mustExec(t, conn, "ROLLBACK")
	}
	wantError(t, conn, "BEGIN READ ONLY; "+job("1"), sqlstate.ReadOnlyTransaction)
	wantText(t, conn, "ROLLBACK; "+sunkValues, "{}")
}

func TestFailedBatchQueuesNothing(t *testing.T) {
	t.Parallel()
	_, conn, job := withSinkRunner(t)
	send := func(statements ...string) error {
		pipeline := conn.PgConn().StartPipeline(t.Context())
		for _, sql := range statements {
			pipeline.SendQueryParams(sql, nil, nil, nil, nil)
		}
		if err := pipeline.Sync(); err != nil {
			t.Fatal(err)
		}
		return pipeline.Close()
	}
	wantState(t, send(job("1"), job("2"), "INSERT INTO r (absent) VALUES ('x')"), sqlstate.UndefinedColumn)
	wantText(t, conn, sunkValues, "{}")
	if err := send(job("3"), job("4"), "SYSTEM WAIT QUERY RUNNER r", job("5")); err != nil {
		t.Fatal(err)
	}
	wantText(t, conn, sunkValues, "{3,4,5}")
}

func TestRollbackPastAWriteSaysSo(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE t (x Int32) ENGINE = Memory")
	for _, sql := range []string{
		"BEGIN; INSERT INTO t VALUES (1); ROLLBACK", "BEGIN; SAVEPOINT s; INSERT INTO t VALUES (2); ROLLBACK TO s",
	} {
		wantContains(t, wantError(t, conn, sql, sqlstate.FeatureNotSupported).Message, "cannot be rolled back")
		if status := conn.PgConn().TxStatus(); status != 'I' {
			t.Errorf("%s: the status is %c", sql, status)
		}
	}
	mustExec(t, conn, "BEGIN; INSERT INTO t VALUES (3); SAVEPOINT s; ROLLBACK TO s; COMMIT")
	wantError(t, conn, "BEGIN; INSERT INTO absent VALUES (4)", sqlstate.UndefinedTable)
	wantText(t, conn, "ROLLBACK; SELECT count() FROM t", "3")
}

func TestReadOnlyHoldsForWhatOnlyClickHouseReadsAsAWrite(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	mustExec(t, db.connect(t), "CREATE TABLE t (x Int32) ENGINE = Memory")
	conn := db.connect(t, "default_transaction_read_only=on")
	wantError(t, conn, "WITH 1 AS a\u00a0INSERT\u00a0INTO t SELECT a", sqlstate.ReadOnlyTransaction)
	wantText(t, conn, "SELECT count() FROM t", "0")
}

func TestRollbackDoesNotHideTheErrorBeforeIt(t *testing.T) {
	t.Parallel()
	conn, notices := newDatabase(t).connectWithNotices(t)
	mustExec(t, conn, "CREATE TABLE t (x Int32) ENGINE = Memory")
	const failing = "BEGIN; INSERT INTO t VALUES (1); SAVEPOINT s; INSERT INTO t VALUES (2); SELECT 1 / 0"
	for _, ending := range []string{"ROLLBACK", "ROLLBACK TO s; RELEASE s; ROLLBACK"} {
		*notices = nil
		wantContains(t, wantError(t, conn, failing, sqlstate.DivisionByZero).Detail, "writes to ClickHouse (2) stand")
		mustExec(t, conn, ending)
		if len(*notices) == 0 || conn.PgConn().TxStatus() != 'I' {
			t.Fatalf("%s: %d warnings, and the status %c", ending, len(*notices), conn.PgConn().TxStatus())
		}
		wantContains(t, (*notices)[len(*notices)-1].Message, "(2) cannot be rolled back")
	}
	// A client that goes on believes that the writes are gone.
	for _, ending := range []string{"COMMIT", "ROLLBACK TO s; COMMIT", "ROLLBACK TO s; SELECT 1; ROLLBACK"} {
		wantError(t, conn, failing, sqlstate.DivisionByZero)
		wantContains(t, wantError(t, conn, ending, sqlstate.FeatureNotSupported).Message, "cannot be rolled back")
	}
}
