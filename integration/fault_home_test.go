package integration

import (
	"context"
	"testing"
	"time"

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
