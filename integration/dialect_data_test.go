package integration

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// dialectLines returns the statements in a file of testdata/dialect, which has one to a line.
func dialectLines(t testing.TB, name string) (statements []string) {
	for line := range strings.Lines(string(must(os.ReadFile(filepath.Join("testdata", "dialect", name)))(t))) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "--") {
			statements = append(statements, line)
		}
	}
	return statements
}

// loadShop makes the tables in a file, and fills them with the rows that all dialect tests share.
func loadShop(t testing.TB, conn *pgx.Conn, tables string) {
	for _, statement := range append(dialectLines(t, tables), dialectLines(t, "rows.sql")...) {
		mustExec(t, conn, statement)
	}
}

func stateOf(err error) sqlstate.Code {
	if reported, ok := errors.AsType[*pgconn.PgError](err); ok {
		return sqlstate.Code(reported.Code)
	}
	return ""
}
