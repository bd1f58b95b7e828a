package integration

import (
	"context"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestOpenSessionsReadOnWhileTheHomeServerIsFrozen(t *testing.T) {
	t.Parallel()
	home := testnode.Start(t, testnode.Options{})
	conn := startServer(t, serverOptions{home: home.DSN()}).connect(t)
	mustExec(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner; CREATE TABLE t (x UInt8) ENGINE = Memory")
	answers := map[string]string{
		"SELECT name FROM system.query_runners WHERE pending = 0":                                                 "r",
		"SELECT min(relname::text) FROM pg_catalog.pg_class WHERE relname = 't'":                                  "t",
		"SELECT attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE relname = 't' AND attnum > 0": "x",
	}
	for query, want := range answers {
		wantText(t, conn, query, want)
	}
	home.Freeze(t)
	defer home.Thaw(t)
	time.Sleep(2 * time.Second) // Until the cached answers are due for renewal.
	for query, want := range answers {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		began, got := time.Now(), ""
		err := conn.QueryRow(ctx, query).Scan(&got)
		cancel()
		if err != nil || got != want {
			t.Fatalf("%s: got %q, %v", query, got, err)
		}
		t.Logf("%v: %s", time.Since(began), query)
	}
}

func TestOpenSessionsHaltRunnersWhileTheHomeServerIsFrozen(t *testing.T) {
	t.Parallel()
	w := newAccessWorld(t, map[string][]string{
		"steerer": {"ALTER SETTINGS ON default.r"}, "viewer": {"SHOW TABLES ON default.*"},
	})
	admin := w.connect(t)
	mustExec(t, admin, "CREATE TABLE r (query String) ENGINE = QueryRunner; SYSTEM STOP QUERY RUNNER r; "+
		"INSERT INTO r VALUES ('SELECT 1'), ('SELECT 2')")
	steerer, viewer := w.as("steerer"), w.as("viewer")
	w.node.Freeze(t)
	defer w.node.Thaw(t)
	time.Sleep(2 * time.Second) // Until the cached answers are due for renewal.
	mustExec(t, steerer, "SYSTEM STOP QUERY RUNNER r")
	mustExec(t, steerer, "SYSTEM CANCEL QUERY RUNNER r WHERE job_id % 2 = 0")
	mustExec(t, admin, "SYSTEM CANCEL QUERY RUNNER r")
	wantText(t, steerer, "SELECT canceled, pending FROM system.query_runners", "2|0")
	w.awaitOutput(t, `"action":"STOP".*"user":"steerer"`)
	w.awaitOutput(t, `"action":"CANCEL".*"user":"admin".*"jobs":1`)
	wantError(t, viewer, "SYSTEM CANCEL QUERY RUNNER r", sqlstate.UnableToConnect)
}
