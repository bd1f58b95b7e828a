//go:build clients

package testpg

import (
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestServerTakesSettings(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), Start(t, "max_connections=7").URL())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	var got string
	if err := conn.QueryRow(t.Context(), "SHOW max_connections").Scan(&got); err != nil || got != "7" {
		t.Fatalf("max_connections = %q, %v; want 7", got, err)
	}
}
