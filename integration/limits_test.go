package integration

import (
	"encoding/binary"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/pgscript"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// memoryCap leaves room for the race detector, which takes several times what
// the program does.
const memoryCap = 1 << 30

// guard kills a server that passes memoryCap, and has a client use it, until
// the test ends.
func guard(t *testing.T, s *server) {
	bystander := s.connect(t)
	done := make(chan struct{})
	var watchers sync.WaitGroup
	every := func(interval time.Duration, check func() bool) {
		watchers.Go(func() {
			for check() {
				select {
				case <-done:
					return
				case <-time.After(interval):
				}
			}
		})
	}
	every(10*time.Millisecond, func() bool {
		if size := memoryOf(t, s.pid(), "VmRSS"); size > memoryCap {
			t.Errorf("the server has grown to %d MB", size>>20)
			s.kill()
		}
		return !s.exited()
	})
	every(100*time.Millisecond, func() bool {
		_, err := tryQuery(t, bystander, "SELECT count() FROM numbers(3)")
		if err != nil && t.Context().Err() == nil {
			t.Errorf("the other client was disturbed: %v", err)
		}
		return err == nil
	})
	t.Cleanup(func() {
		close(done)
		watchers.Wait()
	})
}

// repeatUntilRefused runs sql, with # standing for a counter, until it fails.
func repeatUntilRefused(t *testing.T, conn *pgx.Conn, sql string, code sqlstate.Code) (accepted int) {
	t.Helper()
	for ; accepted < 1000; accepted++ {
		if _, err := tryQuery(t, conn, strings.ReplaceAll(sql, "#", strconv.Itoa(accepted))); err != nil {
			wantState(t, err, code)
			return accepted
		}
	}
	t.Fatalf("%.100s is never refused", sql)
	return accepted
}

func TestLimits(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{})
	s := startServer(t, serverOptions{home: node.DSN(),
		config: "limits: {connections: 8, statements: 20, portals: " +
			"5, message_size: 8MiB, spool_size: 4MiB, login_time: 6s}\n"})
	guard(t, s)
	silent := pgscript.Dial(t, s.addr)
	conn := s.connect(t)
	mustExec(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner; SYSTEM STOP QUERY RUNNER r")

	t.Run("message size before login", func(t *testing.T) {
		client := pgscript.Dial(t, s.addr)
		must(client.Write([]byte{0x3f, 0xff, 0xff, 0xff}))(t)
		client.Expect("ErrorResponse FATAL 08P01...", pgscript.Closed)
	})
	t.Run("message size after login", func(t *testing.T) {
		wantError(t, conn, "SELECT 1"+strings.Repeat(" ", 9<<20), sqlstate.ProgramLimitExceeded)
		client := pgscript.LogIn(t, s.database("default").url())
		must(client.Write(binary.BigEndian.AppendUint32([]byte{'Q'}, 1_000_000_000)))(t)
		client.Expect("ErrorResponse ERROR 54000...")
	})
	t.Run("statements of one query", func(t *testing.T) {
		wantError(t, conn, strings.Repeat("a;", 4<<20-1), sqlstate.ProgramLimitExceeded)
	})
	t.Run("length of a statement", func(t *testing.T) {
		for _, start := range []string{"SELECT 1", "SELECT toInt8(1)", "DROP TABLE a", "SET search_path = a"} {
			wantError(t, conn, start+strings.Repeat(",a", 600_000), sqlstate.StatementTooComplex)
		}
	})
	t.Run("prepared statements", func(t *testing.T) {
		if accepted := repeatUntilRefused(t, conn, "PREPARE s# AS SELECT 1",
			sqlstate.ProgramLimitExceeded); accepted != 20 {
			t.Errorf("%d were accepted", accepted)
		}
		mustExec(t, conn, "DEALLOCATE ALL; PREPARE s AS SELECT 1")
	})
	t.Run("cursors", func(t *testing.T) {
		const declare = "DECLARE c# CURSOR WITH HOLD FOR SELECT number FROM numbers(100000000)"
		if accepted := repeatUntilRefused(t, conn, declare, sqlstate.ProgramLimitExceeded); accepted != 5 {
			t.Errorf("%d were accepted", accepted)
		}
		mustExec(t, conn, "CLOSE ALL")
	})
	t.Run("expression depth", func(t *testing.T) {
		for _, expression := range []string{
			"1" + strings.Repeat("+1", 30_000),
			"2" + strings.Repeat("-2", 100_000),
			strings.Repeat("(", 100_000) + "1" + strings.Repeat(")", 100_000),
			strings.Repeat("ARRAY[", 30_000) + "1" + strings.Repeat("]", 30_000),
			"1" + strings.Repeat("::int4", 30_000),
			strings.Repeat("NOT ", 50_000) + "true",
			"1" + strings.Repeat(" UNION ALL SELECT 1", 50_000),
		} {
			t.Run(expression[:12], func(t *testing.T) {
				wantError(t, conn, "SELECT "+expression, sqlstate.StatementTooComplex)
			})
		}
	})

	const largeInsert = "INSERT INTO r SELECT 'SELECT ' || hex(randomString(500)) FROM numbers(1500)"
	pending := func() string { return queryText(t, conn, "SELECT pending FROM system.query_runners") }
	t.Run("rows held in a transaction", func(t *testing.T) {
		mustExec(t, conn, "BEGIN")
		repeatUntilRefused(t, conn, "INSERT INTO r VALUES ('SELECT #"+strings.Repeat(" ", 50_000)+"')",
			sqlstate.ConfigurationLimitExceeded)
		mustExec(t, conn, "COMMIT")
		if got := pending(); got != "0" {
			t.Errorf("%s jobs were queued", got)
		}
	})
	t.Run("spool size", func(t *testing.T) {
		wantError(t, conn, "INSERT INTO r SELECT 'SELECT ' || toString(number) FROM numbers(1000000000)",
			sqlstate.ConfigurationLimitExceeded)
		accepted := repeatUntilRefused(t, conn, largeInsert, sqlstate.ConfigurationLimitExceeded)
		if got := pending(); accepted == 0 || got != strconv.Itoa(1500*accepted) {
			t.Errorf("%d INSERTs were accepted, and %s jobs are pending", accepted, got)
		}
	})
	t.Run("connections", func(t *testing.T) {
		var err error
		for opened := 0; err == nil && opened < 8; opened++ {
			_, err = s.database("default").dial(t)
		}
		wantState(t, err, sqlstate.TooManyConnections)
	})
	t.Run("login time", func(t *testing.T) {
		if got := silent.Receive(); !strings.HasPrefix(got, "ErrorResponse FATAL 57014") {
			t.Errorf("a silent client got %s", got)
		}
	})
	wantText(t, conn, "SELECT 1", "1")
}

func TestLongInsertIsTranslatedInSlices(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE t (x Float64, s String) ENGINE = Memory")
	const count = 1500
	rows := "INSERT INTO t VALUES " + strings.Repeat("(5/2, '"+strings.Repeat("),(", 40)+"'), -- a comment\n", count)
	// One row that only ClickHouse can read makes the whole statement ClickHouse's.
	wantError(t, conn, rows+"(1, 'last')", sqlstate.FeatureNotSupported)
	for last, want := range map[string]string{"(5/2, 'last')": "2|2", "(5/2, toString(1))": "2.5|2.5"} {
		mustExec(t, conn, "SET dialect = "+map[string]string{"2|2": "postgresql", "2.5|2.5": "auto"}[want])
		if tag := mustExec(t, conn, "TRUNCATE t; "+rows+last); tag.RowsAffected() != count+1 {
			t.Errorf("%s gave %s", last, tag)
		}
		wantText(t, conn, "SELECT min(x), max(x) FROM t", want)
	}
	mustExec(t, conn, "SET dialect = postgresql")
	if _, err := tryQuery(t, conn, rows+"(1, 'a', 'b')"); err == nil {
		t.Error("a row that is too long was accepted")
	}
	wantText(t, conn, "SELECT count(*) FROM t", strconv.Itoa(count+1))
}
