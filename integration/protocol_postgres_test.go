//go:build clients

package integration

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

// The scripts say what clickrunner must answer. This shows that it is what
// PostgreSQL answers.
func TestProtocolExchangesArePostgreSQLs(t *testing.T) {
	t.Parallel()
	postgres := testpg.Start(t)
	playStartups(t, postgres.Address(), testpg.User)
	playExchanges(t, func(t *testing.T) string { return exchangeSchema(t, postgres) })
}

func exchangeSchema(t *testing.T, postgres *testpg.Server) (url string) {
	schema := "s" + strings.ToLower(rand.Text())
	url = postgres.URL() + "&search_path=" + schema
	conn := must(pgx.Connect(t.Context(), url))(t)
	defer conn.Close(t.Context())
	mustExec(t, conn, "CREATE SCHEMA "+schema+`;
		CREATE TABLE empty (x int4);
		CREATE VIEW three AS SELECT generate_series(1, 3) AS x;
		CREATE VIEW slow AS SELECT generate_series(1, 1000000000000) AS x`)
	return url
}
