//go:build clients

package integration

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

func toolFile(t *testing.T, name string) string {
	return must(filepath.Abs(filepath.Join("testdata", "tools", name)))(t)
}

// condaPython is the interpreter of an environment that .ci/run installs.
func condaPython(t *testing.T, environment string) string {
	path := filepath.Join(must(os.UserCacheDir())(t), "clickrunner-tests", environment, "bin", "python")
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; `.ci/run install` installs it", err)
	}
	return path
}

func withSales(t *testing.T, db database) database {
	mustExec(t, db.connect(t), string(must(os.ReadFile(toolFile(t, "sales.sql")))(t)))
	return db
}

// newPostgresTwin returns a real PostgreSQL in which, as in clickrunner, the schema is named after the database.
func newPostgresTwin(t *testing.T, name string) database {
	twin := database{
		server: &server{addr: testpg.Start(t).Address()},
		name:   testpg.Database, user: testpg.User, password: testpg.Password,
	}
	mustExec(t, twin.connect(t), "CREATE DATABASE "+name)
	twin.name = name
	mustExec(t, twin.connect(t), fmt.Sprintf("CREATE SCHEMA %s; ALTER DATABASE %[1]s SET search_path = %[1]s", name))
	return twin
}

// TestToolsShowWhatTheyDoForPostgreSQL runs each program against both servers.
func TestToolsShowWhatTheyDoForPostgreSQL(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ environment, program, lastLine string }{
		"superset":   {"superset", "with_superset.py", "upload replace"},
		"pandas":     {"frames", "with_frames.py", "the error is 42703"},
		"adbc":       {"frames", "with_frames.py", "Zürich,3,0.5,true,2024-02-29"},
		"connectorx": {"connectorx", "with_frames.py", "5,Porto"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run := func(db database) string {
				return standardOutput(t,
					withSales(t, db).client(condaPython(t, c.environment), toolFile(t, c.program), name))
			}
			db := newDatabase(t)
			got, want := run(db), run(newPostgresTwin(t, db.name))
			wantContains(t, want, c.lastLine)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-PostgreSQL +clickrunner):\n%s", diff)
			}
		})
	}
}

func TestPostgresReadsAndWritesThroughItsForeignDataWrapper(t *testing.T) {
	t.Parallel()
	db := withSales(t, newShop(t))
	mustExec(t, db.connect(t), "INSERT INTO orders (id, placed, sizes) VALUES (1, '2024-02-29 10:00:00Z', '{7}')")
	host, port, _ := net.SplitHostPort(db.server.addr)
	conn := withSales(t, newPostgresTwin(t, db.name)).connect(t)
	mustExec(t, conn, fmt.Sprintf(`CREATE EXTENSION postgres_fdw; CREATE SCHEMA far;
		CREATE SERVER ours FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '%s', port '%s', dbname '%s');
		CREATE USER MAPPING FOR CURRENT_USER SERVER ours OPTIONS (user '%s', password '%s');
		IMPORT FOREIGN SCHEMA %[3]s FROM SERVER ours INTO far`, host, port, db.name, db.user, db.password))
	wantText(t, conn, "SELECT id, sizes, day FROM far.orders", "1|{7}|2024-02-29")
	compare := func() {
		for _, sql := range []string{
			"SELECT * FROM @sales ORDER BY id",
			"SELECT shop, count(*), sum(price) FROM @sales WHERE sold > '2024-01-01' GROUP BY 1 ORDER BY 1",
			"SELECT s.id, p.price FROM @sales s LEFT JOIN @paid_sales p USING (id) ORDER BY 1 LIMIT 4",
			"SELECT n, (SELECT shop FROM @sales WHERE id = n) FROM generate_series(3, 6) n",
		} {
			wantText(t, conn, strings.ReplaceAll(sql, "@", "far."),
				queryText(t, conn, strings.ReplaceAll(sql, "@", "")))
		}
	}
	compare()
	for _, table := range []string{"sales", "far.sales"} {
		mustExec(t, conn, "INSERT INTO "+table+" (id, shop) VALUES (6, 'Riga')")
		mustExec(t, conn, "UPDATE "+table+" SET price = 2 WHERE id = 6")
		mustExec(t, conn, "DELETE FROM "+table+" WHERE id = 2")
	}
	mustExec(t, conn, "ANALYZE far.sales; ALTER SERVER ours OPTIONS (use_remote_estimate 'on')")
	compare()
}

func TestSchemaDumpRestoresIntoPostgreSQL(t *testing.T) {
	t.Parallel()
	// A dump reads every schema, so other tests must not drop their tables meanwhile.
	server := startServer(t, serverOptions{})
	mustExec(t, server.connect(t), "CREATE SCHEMA shop")
	db := withSales(t, server.database("shop"))
	mustExec(t, db.connect(t), "COMMENT ON COLUMN sales.shop IS 'Where it''s sold'")
	dump := func(db database, args ...string) string {
		output := standardOutput(t,
			db.client(testpg.Program("pg_dump"), append(args, "--schema-only", "--no-owner")...))
		// Comments have the versions, the key of \restrict is random, and our search_path is never empty.
		return regexp.MustCompile(`(?m)^(--|\\|.*'search_path').*\n`).ReplaceAllString(output, "")
	}
	whole := dump(db)
	if strings.Contains(whole, "CREATE ACCESS METHOD") {
		t.Error("the dump creates the engines")
	}
	wantContains(t, whole, "CREATE TABLE "+db.name+".sales (", "CREATE VIEW "+db.name+".paid_sales AS",
		"CREATE INDEX sales_shop_idx ON "+db.name+".sales USING bloom_filter (shop);")

	mustExec(t, db.connect(t), "DROP INDEX sales_shop_idx")
	ours, twin := dump(db, "--table=sales", "--no-table-access-method"), newPostgresTwin(t, db.name)
	wantContains(t, ours, "price numeric(10,2)", "Where it''s sold")
	twin.psql(t, ours)
	if diff := cmp.Diff(dump(twin, "--table=sales", "--no-table-access-method"), ours); diff != "" {
		t.Errorf("(-PostgreSQL +clickrunner):\n%s", diff)
	}
}

// startPgBouncer returns db as it is reached through a pool of one connection.
func startPgBouncer(t *testing.T, db database, mode string) database {
	// It refuses to run as root, so another user must be able to read its files.
	dir := must(os.MkdirTemp("", "pgbouncer"))(t) //nolint:usetesting // the parent of t.TempDir is private
	t.Cleanup(func() { os.RemoveAll(dir) })
	probe := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	probe.Close()
	host, port, _ := net.SplitHostPort(db.server.addr)
	config := fmt.Sprintf("[databases]\n* = host=%s port=%s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\n"+
		"unix_socket_dir =\nauth_file = users\npool_mode = %s\ndefault_pool_size = 1\n",
		host, port, probe.Addr().(*net.TCPAddr).Port, mode)
	for _, err := range []error{
		os.Chmod(dir, 0o755), os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o644),
		os.WriteFile(filepath.Join(dir, "users"), fmt.Appendf(nil, "%q %q\n", db.user, db.password), 0o644),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	cmd := newCommand("/usr/sbin/pgbouncer", "config")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--user=nobody")
	}
	cmd.Dir = dir
	startProcess(t, cmd).awaitOutput(t, "process up")
	db.server = &server{addr: probe.Addr().String()}
	return db
}

func TestPgBouncerSharesASession(t *testing.T) {
	t.Parallel()
	db := withSales(t, newDatabase(t))
	const pid, sold = "SELECT pg_backend_pid()", "SELECT sold FROM sales WHERE id = 2"

	pool := startPgBouncer(t, db, "session")
	first := pool.connect(t)
	mustExec(t, first, "SET max_threads = 13; CREATE TEMP TABLE mine (n int); PREPARE p AS SELECT 1")
	session := queryText(t, first, pid)
	first.Close(t.Context())
	second := pool.connect(t)
	wantText(t, second, pid, session)
	wantText(t, second, "PREPARE p AS SELECT 2; "+
		"SELECT current_setting('max_threads') = '13', to_regclass('mine')", "f|NULL")

	pool = startPgBouncer(t, db, "transaction")
	clients := map[*pgx.Conn]string{
		pool.connect(t, "timezone=Asia/Tokyo"): "2024-01-01 09:07:31+09", pool.connect(t): "2024-01-01 00:07:31+00",
	}
	for range 2 {
		for conn, want := range clients {
			wantText(t, conn, sold, want)
			mustExec(t, conn, "BEGIN; INSERT INTO sales (id) VALUES (9); COMMIT")
		}
	}
	wantContains(t, pool.psql(t, "COPY sales (id) FROM STDIN;\n9\n\\.\nSELECT count(*) FROM sales WHERE id = 9", "-At"),
		"COPY 1\n5\n")
}
