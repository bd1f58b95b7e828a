//go:build clients

package integration

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/google/go-cmp/cmp"
)

func catalogFile(t *testing.T, name string) string {
	return must(filepath.Abs(filepath.Join("testdata", "catalog", name)))(t)
}

// newShop returns a database with something of each kind to browse.
func newShop(t *testing.T) database {
	db := newDatabase(t)
	conn := db.connect(t)
	for _, statement := range []string{
		`CREATE TABLE orders (id Int64 COMMENT 'From the till', placed DateTime64(3), note Nullable(String),
		price Decimal(10, 2) DEFAULT 1,
			sizes Array(Int32), day Date MATERIALIZED toDate(placed))
			ENGINE = MergeTree ORDER BY (id, placed) COMMENT 'One row an order'`,
		"CREATE VIEW notes AS SELECT toNullable(note) AS note FROM orders",
		"CREATE TABLE jobs (query String) ENGINE = QueryRunner",
	} {
		mustExec(t, conn, statement)
	}
	return db
}

func TestCatalogClients(t *testing.T) {
	t.Parallel()
	const python = "/usr/bin/python3"
	db := newShop(t)
	for name, args := range map[string][]string{
		"psql":       {"psql", "-XAq", "-v", "ON_ERROR_STOP=1", "-f", catalogFile(t, "browse.psql")},
		"pgjdbc":     {"java", "-cp", "/usr/share/java/postgresql.jar", catalogFile(t, "Browse.java")},
		"sqlalchemy": {python, catalogFile(t, "browse.py"), "sqlalchemy"},
		"odbc":       {python, catalogFile(t, "browse.py"), "odbc"},
		"asyncpg":    {python, catalogFile(t, "browse.py"), "asyncpg"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := strings.ReplaceAll(standardOutput(t, db.client(args[0], args[1:]...)), db.name, "DB")
			if diff := cmp.Diff(string(must(os.ReadFile(catalogFile(t, name+".txt")))(t)), got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestCatalogListsDatabasesAndFunctions(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	mustExec(t, db.connect(t), "CREATE FUNCTION "+db.name+"_line AS (x, k) -> k * x")
	wantContains(t, db.psql(t, "\\l\n\\dn\n\\df\n\\df pg_catalog.now", "-At"),
		db.name+"|admin|UTF8|C|C.UTF-8||libc|\n", "\nsystem|admin\n",
		db.name+"|"+db.name+`_line|"any"|x "any", k "any"|func`,
		"pg_catalog|now|timestamp with time zone||func")
}

func TestCatalogCompletesInPsql(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	cmd := db.client("psql", "-X", "-v", "HISTFILE=/dev/null", "-v", "PROMPT1=ready> ")
	cmd.Env = append(cmd.Env, "TERM=dumb", "INPUTRC=/dev/null")
	terminal := must(pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 200}))(t)
	screen, copied := &process{cmd: cmd}, make(chan struct{})
	go func() {
		_, _ = io.Copy(screen, terminal) // ends in an error when psql does
		close(copied)
	}()
	defer func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		terminal.Close()
		<-copied
	}()
	screen.awaitOutput(t, "ready> ")
	for typed, completed := range map[string]string{
		"select * from ord":                   "orders ",
		"select * from orders where pla":      "placed ",
		"insert into jo":                      "jobs ",
		"select * from system.query_runner_l": "runner_log ",
		`\dv no`:                              "notes ",
		"set statement_t":                     "statement_timeout ",
	} {
		must(terminal.WriteString(typed + "\t"))(t)
		screen.awaitOutput(t, regexp.QuoteMeta(completed))
		const eraseLine = "\x15"
		must(terminal.WriteString(eraseLine))(t)
	}
}
