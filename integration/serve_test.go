package integration

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/datadir"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// get fetches a path from the server's HTTP port.
func (s *server) get(t testing.TB, path string) (status int, body string) {
	t.Helper()
	response, err := http.Get("http://" + s.httpAddr + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body))(t))
}

func wantCommand(t *testing.T, wantStatus int, args []string, parts ...string) string {
	t.Helper()
	output, status := runCommand(t, command(t, args...))
	if status != wantStatus {
		t.Errorf("%q exited with status %d, want %d:\n%s", args, status, wantStatus, output)
	}
	wantContains(t, output, parts...)
	return output
}

func TestServeForwardsToTheHomeServer(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	wantText(t, db.connect(t), "SELECT currentDatabase(), currentUser()", db.name+"|admin")
	_, err := db.as("admin", "wrong").dial(t)
	wantState(t, err, sqlstate.InvalidPassword)
}

func TestCommandLineExplainsItself(t *testing.T) {
	t.Parallel()
	wantCommand(t, 0, []string{"version"}, "clickrunner ", "chDB 26.")
	wantCommand(t, 0, []string{"--help"}, "serve", "node", "completion")
	wantCommand(t, 0, []string{"__complete", "serve", "--c"}, "--check", "--clickhouse", "--config")
	wantCommand(t, 2, []string{"serve", "--port", "1"}, "unknown flag: --port", "clickrunner serve --help")
	wantCommand(t, 1, []string{"serve", "--config", "absent.yaml"}, "absent.yaml", "no such file")
	wantCommand(t, 1, []string{"serve", "--check", "--listen", "0.0.0.0:5490"}, "without TLS")
}

func TestDataDirectoryServesOneProcess(t *testing.T) {
	t.Parallel()
	dir := shared(t).dataDir()
	wantCommand(t, 1, []string{"serve", "--listen", "127.0.0.1:0", "--data-dir", dir}, "in use by another clickrunner")
	wantCommand(t, 1, []string{"node", "--data-dir", dir}, "in use by another clickrunner")
}

func TestCheckLogsInEverywhere(t *testing.T) {
	t.Parallel()
	environment := shared(t)
	wantCommand(t, 0, []string{"serve", "--check", "--config", environment.configFile()},
		"ok      clickhouse: clickhouse://admin@"+environment.home.Addr,
		"ok      user admin", "ok      cluster shards, shard 2")

	output := wantCommand(t, 1,
		[]string{
			"serve", "--check", "--config", environment.configFile(),
			"--clickhouse", environment.home.DSNAs("admin", "hunter2"),
		},
		"FAILED  clickhouse", "ok      cluster shards, shard 1")
	if strings.Contains(output, "hunter2") {
		t.Errorf("the password is in:\n%s", output)
	}
}

func TestPasswordLeavesTheProcessList(t *testing.T) {
	t.Parallel()
	home := testnode.Start(t, testnode.Options{})
	p := startProcess(t,
		command(t, "serve", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir(), "--clickhouse", home.DSN()))
	s := &server{addr: p.awaitOutput(t, `"listen":"([^"]+)"`)[1]}
	wantText(t, s.connect(t), "SELECT currentUser()", "admin")
	if seen := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.pid())))(t)) +
		p.output(); strings.Contains(seen, testnode.Password) {
		t.Errorf("the password is in %q", seen)
	}
}

func TestEmbeddedEngineKeepsItsPasswordAndData(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, want := range []string{"1", "2"} {
		p := startProcess(t, command(t, "serve", "--listen", "127.0.0.1:0", "--data-dir", dir))
		port := p.awaitOutput(t, `psql -h 127.0.0.1 -p (\d+) -U admin default`)[1]
		password := strings.TrimSpace(string(must(os.ReadFile(filepath.Join(dir, "admin.password")))(t)))
		conn := (&server{addr: "127.0.0.1:" + port}).database("default").as("admin", password).connect(t)
		mustExec(t, conn,
			"CREATE TABLE IF NOT EXISTS t (x Int8) ENGINE = MergeTree ORDER BY x; INSERT INTO t VALUES (1)")
		wantText(t, conn, "SELECT count() FROM t", want)
		if strings.Contains(p.output(), password) {
			t.Errorf("the password is in:\n%s", p.output())
		}
		p.kill() // The next start must wait for the engine that this leaves behind.
	}
	// The last engine must be gone before its directory is removed.
	must(datadir.WaitLock(t.Context(), filepath.Join(dir, "clickhouse", "status")))(t).Close()
}
