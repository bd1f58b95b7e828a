package integration

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// patience bounds every wait. Only a test that fails waits this long.
const patience = 90 * time.Second

// must unwraps a result: must(os.ReadFile(path))(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// eventually waits until done returns true.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !poll(done) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func poll(done func() bool) bool {
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// database is where and as whom a test's clients log in.
type database struct {
	server               *server
	name, user, password string
}

// newDatabase makes a database for one test on the shared server's home node.
func newDatabase(t testing.TB) database {
	t.Helper()
	environment := shared(t)
	db := environment.database("test_" + strings.ToLower(rand.Text()[:10]))
	environment.home.Query(t, "CREATE DATABASE "+db.name)
	if environment.home.IsOutside() {
		t.Cleanup(func() { environment.home.Query(t, "DROP DATABASE IF EXISTS "+db.name) })
	}
	return db
}

// database names an existing database, reached as testnode.Admin.
func (s *server) database(name string) database {
	return database{server: s, name: name, user: testnode.Admin, password: testnode.Password}
}

// connect logs in to the database `default` as testnode.Admin.
func (s *server) connect(t testing.TB) *pgx.Conn {
	t.Helper()
	return s.database("default").connect(t)
}

func (d database) as(user, password string) database {
	d.user, d.password = user, password
	return d
}

func (d database) url() string {
	return (&url.URL{
		Scheme: "postgres", User: url.UserPassword(d.user, d.password), Host: d.server.addr, Path: d.name,
	}).String()
}

// dial logs in, with URL parameters such as "sslmode=require". The connection ends with the test.
func (d database) dial(t testing.TB, parameters ...string) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, d.url()+"?"+strings.Join(parameters, "&"))
	if err == nil {
		t.Cleanup(func() { conn.PgConn().Conn().Close() })
	}
	return conn, err
}

func (d database) connect(t testing.TB, parameters ...string) *pgx.Conn {
	t.Helper()
	return must(d.dial(t, parameters...))(t)
}

// connectWithNotices also gathers the notices that the connection gets.
func (d database) connectWithNotices(t testing.TB) (*pgx.Conn, *[]*pgconn.Notice) {
	t.Helper()
	var notices []*pgconn.Notice
	config := must(pgx.ParseConfig(d.url()))(t)
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { notices = append(notices, notice) }
	conn := must(pgx.ConnectConfig(t.Context(), config))(t)
	t.Cleanup(func() { conn.PgConn().Conn().Close() })
	return conn, &notices
}

// client returns a program that finds the database in libpq's PG* variables.
func (d database) client(name string, args ...string) *exec.Cmd {
	host, port, _ := net.SplitHostPort(d.server.addr)
	cmd := newCommand(name, args...)
	cmd.Env = append(cmd.Env, "PGHOST="+host, "PGPORT="+port,
		"PGUSER="+d.user, "PGPASSWORD="+d.password, "PGDATABASE="+d.name)
	return cmd
}

// tryQuery sends sql as one simple query, and returns the last statement's
// rows: a line each, "|" between values, and NULL as "NULL".
func tryQuery(t testing.TB, conn *pgx.Conn, sql string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	results, err := conn.PgConn().Exec(ctx, sql).ReadAll()
	if err != nil || len(results) == 0 {
		return "", err
	}
	var lines []string
	for _, row := range results[len(results)-1].Rows {
		values := make([]string, len(row))
		for i, value := range row {
			values[i] = string(value)
			if value == nil {
				values[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	return strings.Join(lines, "\n"), nil
}

// queryText is tryQuery for a query that must work.
func queryText(t testing.TB, conn *pgx.Conn, sql string) string {
	t.Helper()
	text, err := tryQuery(t, conn, sql)
	if err != nil {
		t.Fatalf("%.300s: %v", sql, err)
	}
	return text
}

func wantText(t testing.TB, conn *pgx.Conn, sql, want string) {
	t.Helper()
	if got := queryText(t, conn, sql); got != want {
		t.Errorf("%.300s:\n got %q\nwant %q", sql, got, want)
	}
}

// awaitText repeats a query, through errors, until it gives want.
func awaitText(t testing.TB, conn *pgx.Conn, sql, want string) {
	t.Helper()
	var got string
	var err error
	if !poll(func() bool { got, err = tryQuery(t, conn, sql); return err == nil && got == want }) {
		t.Fatalf("%.300s:\n got %q, %v\nwant %q", sql, got, err, want)
	}
}

// mustExec runs sql: as a simple query, or with args as a prepared statement.
func mustExec(t testing.TB, conn *pgx.Conn, sql string, args ...any) pgconn.CommandTag {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	tag, err := conn.Exec(ctx, sql, args...)
	if err != nil {
		t.Fatalf("%.300s: %v", sql, err)
	}
	return tag
}

// wantState checks that err is a server's error with a SQLSTATE, and returns it.
func wantState(t testing.TB, err error, code sqlstate.Code) *pgconn.PgError {
	t.Helper()
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || failure.Code != string(code) {
		t.Fatalf("got %v, want SQLSTATE %s", err, code)
	}
	return failure
}

// wantError checks that sql fails with a SQLSTATE, and returns the error.
func wantError(t testing.TB, conn *pgx.Conn, sql string, code sqlstate.Code) *pgconn.PgError {
	t.Helper()
	_, err := tryQuery(t, conn, sql)
	if err == nil {
		t.Fatalf("%.300s: no error, want SQLSTATE %s", sql, code)
	}
	return wantState(t, err, code)
}

func wantContains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
