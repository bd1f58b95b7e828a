package integration

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/pgscript"
	"github.com/clickrunner/clickrunner/internal/testkit/testcert"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// serverError returns the server's error in err, or an empty one.
func serverError(err error) *pgconn.PgError {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure
	}
	return &pgconn.PgError{}
}

func TestLoginsAndTLSBothWays(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{Users: []testnode.User{
		{Name: "listed", Password: "listed-secret"},
		{Name: "unlisted", Password: "unlisted-secret"}, {Name: "stale", Password: "new-secret"},
	}})
	ours, theirs := testcert.New(t), testcert.New(t)
	secureHome := testnode.DSN(faultproxy.StartTLS(t, node.Addr, theirs).Addr, testnode.Admin, testnode.Password) +
		"?secure=true"
	s := startServer(t, serverOptions{
		home:   secureHome + "&ca_file=" + theirs.Cert,
		users:  map[string]string{"listed": "listed-secret", "stale": "old-secret"},
		config: "tls: {cert_file: " + ours.Cert + ", key_file: " + ours.Key + "}\n",
	})
	db, verified := s.database("default"), "sslmode=verify-full&sslrootcert="+ours.Cert

	wantText(t, db.as("listed", "listed-secret").connect(t, verified, "channel_binding=require"),
		"SELECT currentUser()", "listed")
	wantText(t, db.as("unlisted", "unlisted-secret").connect(t, verified, "sslnegotiation=direct"),
		"SELECT currentUser()", "unlisted")

	for _, login := range [][2]string{
		{"listed", "wrong-secret"}, {"unlisted", "wrong-secret"}, {"absent", "wrong-secret"}, {"stale", "old-secret"},
	} {
		_, err := db.as(login[0], login[1]).dial(t, verified)
		failure := wantState(t, err, sqlstate.InvalidPassword)
		if want := `password authentication failed for user "` + login[0] + `"`; failure.Message != want ||
			failure.Detail+failure.Hint != "" {
			t.Errorf("%s was told %+v", login[0], failure)
		}
	}
	if strings.Contains(s.output(), "-secret") {
		t.Errorf("a password is in the log:\n%s", s.output())
	}

	t.Run("a home server's certificate is verified", func(t *testing.T) {
		output, status := runCommand(t,
			command(t, "serve", "--check", "--data-dir", t.TempDir(), "--clickhouse", secureHome))
		if status == 0 || strings.Contains(output, testnode.Password) {
			t.Errorf("status %d: %s", status, output)
		}
		wantContains(t, output, "certificate")
	})
	t.Run("a renewed certificate needs no restart", func(t *testing.T) {
		renewed := testcert.New(t)
		if err := errors.Join(os.Rename(renewed.Cert, ours.Cert), os.Rename(renewed.Key, ours.Key)); err != nil {
			t.Fatal(err)
		}
		db.connect(t, verified)
	})
}

func TestListeningBeyondLoopbackNeedsTLS(t *testing.T) {
	t.Parallel()
	output, status := runCommand(t,
		command(t, "serve", "--listen", "0.0.0.0:0", "--data-dir", t.TempDir(), "--clickhouse", shared(t).home.DSN()))
	if status == 0 {
		t.Error("the server started")
	}
	wantContains(t, output, "TLS", "allow_plaintext")
}

func TestChangedUsersLoseAccess(t *testing.T) {
	t.Parallel()
	insert := []string{"INSERT ON default.r"}
	before := testnode.Start(t, testnode.Options{Users: []testnode.User{
		{Name: "dropped", Password: userPassword, Grants: insert}, {Name: "rekeyed", Password: userPassword},
	}})
	after := testnode.Start(t, testnode.Options{Users: []testnode.User{{Name: "rekeyed", Password: "another"}}})
	home := faultproxy.Start(t, before.Addr)
	db := startServer(t, serverOptions{home: testnode.DSN(home.Addr, testnode.Admin, testnode.Password)}).
		database("default")
	admin := db.connect(t)
	mustExec(t, admin, "CREATE TABLE r (query String) ENGINE = QueryRunner")
	dropped := db.as("dropped", userPassword).connect(t)
	mustExec(t, dropped, "INSERT INTO r VALUES ('SELECT 1')")
	rekeyed := pgscript.LogIn(t, db.as("rekeyed", userPassword).url())
	rekeyed.Send(`Query "SELECT sum(sleepEachRow(0.01)) FROM numbers(9000) SETTINGS max_block_size = 1"`)
	running := func() string {
		return before.Query(t, "SELECT count() FROM system.processes WHERE user = 'rekeyed' AND query LIKE '%sleep%'")
	}
	eventually(t, "the query to start", func() bool { return running() == "1" })

	// The connections that are open go on working, as they do in ClickHouse.
	home.Switch(after.Addr)
	last := rekeyed.Receive()
	if strings.HasPrefix(last, "RowDescription") {
		last = rekeyed.Receive()
	}
	wantContains(t, last, "ErrorResponse FATAL 28P01")
	eventually(t, "the query to stop", func() bool { return running() == "0" })
	eventually(t, "the dropped user to be refused", func() bool {
		_, err := tryQuery(t, dropped, "INSERT INTO r VALUES ('SELECT 1')")
		return serverError(err).Code == string(sqlstate.InvalidPassword)
	})
	_, err := db.as("dropped", userPassword).dial(t)
	wantState(t, err, sqlstate.InvalidPassword)
	wantText(t, db.as("rekeyed", "another").connect(t), "SELECT currentUser()", "rekeyed")
	wantText(t, admin, "SELECT currentUser()", testnode.Admin)
}

func TestEmbeddedEngineIsPrivate(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverOptions{})
	conn := s.connect(t)
	mustExec(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS durable = 1, mode = 'synchronous'")
	mustExec(t, conn, "INSERT INTO r VALUES ('CREATE TABLE t ORDER BY () AS SELECT 1 AS x')")

	// Nobody is asked for a password in the clear, which would mark a name as unknown.
	_, err := s.database("default").as("default", "").dial(t, "require_auth=scram-sha-256")
	wantState(t, err, sqlstate.InvalidPassword)

	engine := "127.0.0.1:" + queryText(t, conn, "SELECT getServerPort('tcp_port')")
	for _, user := range []string{"default", testnode.Admin} {
		if output, status := runCommand(t, command(t, "serve", "--check", "--data-dir",
			t.TempDir(), "--clickhouse", testnode.DSN(engine, user, ""))); status == 0 {
			t.Errorf("%s got in to the engine without a password: %s", user, output)
		}
	}

	_ = filepath.WalkDir(s.dataDir(), func(path string, entry fs.DirEntry, err error) error {
		// The engine removes files as it goes.
		if err == nil && entry.Type()&fs.ModeSymlink == 0 {
			if info, err := entry.Info(); err == nil && info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s has the mode %v", path, info.Mode())
			}
		}
		return nil
	})
}
