package integration

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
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

// madeTables knows which test has made each table of a schema that several share.
type madeTables struct{ makers sync.Map }

func newMadeTables(t *testing.T) *madeTables {
	made := &madeTables{}
	made.claim(t, strings.Join(dialectLines(t, "tables_postgres.sql"), "\n"))
	return made
}

var newRelation = regexp.MustCompile(`(?i)(?:\bCREATE [A-Z ]*?(?:TABLE|VIEW|SCHEMA)(?: IF NOT EXISTS)?|` +
	`\bRENAME TO|^SELECT .* INTO) (?:shop\.)?"?([\w.]+)`)

// claim fails if a statement makes a table whose name another test uses, whichever of them is first.
func (m *madeTables) claim(t *testing.T, sql string) {
	t.Helper()
	for _, match := range newRelation.FindAllStringSubmatch(sql, -1) {
		if maker, _ := m.makers.LoadOrStore(strings.ToLower(match[1]), t.Name()); maker != t.Name() {
			t.Fatalf("%s also makes %s, and they run at the same time: rename one", maker, match[1])
		}
	}
}

func stateOf(err error) sqlstate.Code {
	if reported, ok := errors.AsType[*pgconn.PgError](err); ok {
		return sqlstate.Code(reported.Code)
	}
	return ""
}
