//go:build clients

package integration

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// firstRelease is the commit that wrote version 1 of every stored format.
const firstRelease = "a4c7934"

var releasedProgram = sync.OnceValues(func() (string, error) {
	source := filepath.Join(suite.dir, firstRelease)
	script := `mkdir "$1" && git -C .. archive "$2" | tar -xC "$1" && cd "$1" &&
		go build -buildvcs=false -ldflags=-w -o clickrunner ./cmd/clickrunner`
	if output, err := exec.Command("sh", "-c", script, "sh", source, firstRelease).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s, which needs the repository's history: %w\n%s", firstRelease, err, output)
	}
	return filepath.Join(source, "clickrunner"), nil
})

// asReleased has a server run the released program in place of this one.
func asReleased(t *testing.T, options serverOptions) serverOptions {
	options.wrapper = []string{"sh", "-c", `shift; exec "$0" "$@"`, must(releasedProgram())(t)}
	return options
}

func TestWhatTheFirstReleaseStoredOpensWhole(t *testing.T) {
	t.Parallel()
	home, target := newVictim(t), newVictim(t)
	options := clusterOf(home.dsn(), []string{target.dsn()})
	r := newTrial(t, asReleased(t, options), "cluster = 'c'")
	mustExec(t, r.conn, `CREATE TABLE kept (query String, name String, depends_on Array(String)) ENGINE = QueryRunner
			SETTINGS cluster = 'c', shard = 'all', durable = 1, threads = 1;
		INSERT INTO r VALUES ('SELECT * FROM late', 'read'), ('INSERT INTO late SELECT 1', 'write');
		SYSTEM WAIT QUERY RUNNER r; SYSTEM STOP QUERY RUNNER r;
		INSERT INTO r VALUES ('TRUNCATE ledger', 'cancelled');
		SYSTEM CANCEL QUERY RUNNER r; SYSTEM START QUERY RUNNER r`)
	wantText(t, r.conn, "SELECT count(*) FROM system.query_runner_log", "3")

	// These rows wait in a file and in the store, and a job is in flight with others behind it.
	target.link.Set(faultproxy.Stall)
	mustExec(t, r.conn, `INSERT INTO r VALUES ('INSERT INTO ledger SELECT 0', 'waiting');
		INSERT INTO kept VALUES ('INSERT INTO ledger SELECT 1', 'done', []),
			('INSERT INTO ledger SELECT 2 + sleep(3)', 'in flight', []),
			('INSERT INTO ledger SELECT 3', 'queued', ['done'])`)
	home.link.Set(faultproxy.Reset)
	target.link.Set(faultproxy.Pass)
	eventually(t, "a file of history and a job in flight", func() bool {
		return len(must(filepath.Glob(r.dataDir()+"/runners/history/*.v1"))(t)) > 0 &&
			target.node.Query(t, "SELECT count() FROM system.processes WHERE query LIKE 'INSERT%sleep%'") == "1"
	})
	r.kill()
	home.link.Set(faultproxy.Pass)

	r.options = options
	r.restartAndConnect(t)
	mustExec(t, r.conn, "SYSTEM WAIT QUERY RUNNER kept")
	wantText(t, r.conn,
		"SELECT name, status, effect FROM system.query_runner_log WHERE name <> 'in flight' ORDER BY job_id",
		"read|FAILED|none\nwrite|FAILED|possible\ncancelled|CANCELED|none\n"+
			"waiting|OK|full\ndone|OK|full\nqueued|OK|full")
	wantText(t, r.conn,
		"SELECT count(*) FROM system.query_runner_log WHERE name = 'in flight' AND effect <> 'none'", "1")
	wantOn(t, target.node, "SELECT count() = uniqExact(id), countIf(id != 2) FROM ledger", "1\t3")

	target.node.Query(t, "CREATE TABLE late (n UInt8) ENGINE = Memory")
	mustExec(t, r.conn, "SYSTEM RETRY QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r")
	wantText(t, r.conn, "SELECT name, status FROM system.query_runner_log WHERE retry_of > 0", "read|OK")
	wantText(t, r.conn, "SELECT unresolved FROM system.query_runners WHERE name = 'r'", "1")
}

func TestAnOldAndANewProxyShareOneHistory(t *testing.T) {
	t.Parallel()
	for _, mayAlter := range []bool{true, false} {
		t.Run(fmt.Sprint("may alter: ", mayAlter), func(t *testing.T) {
			t.Parallel()
			service := testnode.User{Name: "service", Password: userPassword, Grants: leastServiceGrants}
			if mayAlter {
				service.Grants = append([]string{"ALTER ADD COLUMN ON clickrunner.*"}, leastServiceGrants...)
			}
			node := testnode.Start(t, testnode.Options{Users: []testnode.User{service}})
			options := serverOptions{home: node.DSNAs(service.Name, service.Password)}
			old := newTrial(t, asReleased(t, options), "mode = 'synchronous'")
			const insert = "INSERT INTO r (query) VALUES ('INSERT INTO late SELECT 1')"
			mustExec(t, old.conn, insert+"; SELECT count(*) FROM system.query_runner_log")

			next := newTrial(t, options, "mode = 'synchronous'")
			for _, proxy := range []*trial{next, old} {
				mustExec(t, proxy.conn, insert+"; SELECT count(*) FROM system.query_runner_log")
			}
			old.restartAndConnect(t)
			mustExec(t, old.conn, insert)
			wantText(t, old.conn, "SELECT count(*) FROM system.query_runner_log", "4")
			// A proof that has no column to be kept in is not assumed.
			wantText(t, next.conn, "SELECT effect FROM system.query_runner_log ORDER BY finish_time",
				"possible\n"+map[bool]string{true: "none", false: "possible"}[mayAlter]+"\npossible\npossible")
			node.Query(t, "CREATE TABLE late (n UInt8) ENGINE = Memory")
			mustExec(t, next.conn,
				"SYSTEM RETRY QUERY RUNNER r WHERE true FORCE; SYSTEM WAIT QUERY RUNNER r STRICT ALL")
			wantOn(t, node, "SELECT count() FROM late", "1")
		})
	}
}
