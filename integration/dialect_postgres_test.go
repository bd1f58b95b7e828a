//go:build clients

package integration

import (
	"context"
	"flag"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

var (
	updateAnswers = flag.Bool("update", false, "record PostgreSQL's answers in testdata/dialect/answers")
	firstSeed     = flag.Uint64("dialect.seed", 1, "the first seed of the generated queries that are not recorded")
	seedCount     = flag.Uint64("dialect.seeds", 0, "how many queries to generate besides the recorded ones")
)

// TestDialectAgainstPostgreSQL asks a real PostgreSQL, and checks or updates the recorded answers.
func TestDialectAgainstPostgreSQL(t *testing.T) {
	t.Parallel()
	server, mode := testpg.Start(t, "autovacuum=off"), testpg.Verify
	if *updateAnswers {
		mode = testpg.Update
	}
	connect := func(t *testing.T, zone string) *pgx.Conn {
		conn := must(pgx.Connect(t.Context(), server.URL()))(t)
		t.Cleanup(func() { conn.Close(context.Background()) })
		mustExec(t, conn, "SET search_path = shop; SET TIME ZONE '"+zone+"'")
		return conn
	}
	first := connect(t, "UTC")
	mustExec(t, first, "CREATE SCHEMA shop")
	loadShop(t, first, "tables_postgres.sql")
	shop := compareDialect(t, mode, connect)

	const zone = "America/New_York"
	unrecorded := testpg.OpenRecording(t, t.TempDir()+"/answers", testpg.Update)
	pair := twins{unrecorded, connect(t, zone), shop.connect(t, "timezone="+zone), newMadeTables(t)}
	pair.compareGenerated(t, *firstSeed, *seedCount)
}
