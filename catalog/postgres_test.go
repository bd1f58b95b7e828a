//go:build clients

package catalog

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/internal/testpg"
)

var postgres *testpg.Server

func TestMain(m *testing.M) {
	var err error
	if postgres, err = testpg.Launch("jit=off"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer postgres.Stop()
	m.Run()
}

func connectPostgres(t *testing.T) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), postgres.URL())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(context.WithoutCancel(t.Context())) })
	return conn
}
