//go:build clients

package catalog

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

func connectPostgres(t *testing.T, server *testpg.Server) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), server.URL())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(context.WithoutCancel(t.Context())) })
	return conn
}

// TestAgainstPostgres checks or updates the recorded answers, and asks many more generated queries.
func TestAgainstPostgres(t *testing.T) {
	t.Parallel()
	server, mode := testpg.Start(t, "jit=off", "timezone="+testZone, "search_path=shop"), testpg.Verify
	if *update {
		mode = testpg.Update
	}
	compareRecorded(t, mode, func(t *testing.T) *pgconn.PgConn { return connectPostgres(t, server) })
	for name, generated := range generators {
		t.Run("more "+name, func(t *testing.T) {
			t.Parallel()
			unrecorded := testpg.OpenRecording(t, t.TempDir()+"/answers", testpg.Update)
			generated.compare(t, newTwin(t, unrecorded, connectPostgres(t, server)), generated.live)
		})
	}
}
