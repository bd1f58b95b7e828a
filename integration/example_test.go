//go:build clients

package integration

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

// pastedPsql returns the psql line that a server prints, as a shell runs it.
func pastedPsql(t *testing.T, p *process, script string) *exec.Cmd {
	t.Helper()
	line := p.awaitOutput(t, `(?m)^ +(PGPASSWORD=.* psql .*)\n`)[1]
	cmd := newCommand("sh", "-c", line+" -XAt -v ON_ERROR_STOP=1")
	cmd.Stdin = strings.NewReader(script)
	return cmd
}

func mustRun(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

func stopExample(t *testing.T, p *process) {
	p.signal(t, syscall.SIGINT)
	if status := p.wait(t); status != 0 {
		t.Errorf("the script exited with status %d:\n%s", status, p.output())
	}
}

func TestTwoShardExample(t *testing.T) {
	t.Parallel()
	run := newCommand("../examples/two-shards/run", "--listen", "127.0.0.1:0")
	run.Env = append(run.Env, "CLICKRUNNER="+program(t), "DATA="+t.TempDir()+"/it's here")
	p := startProcess(t, run)
	defer stopExample(t, p)

	output := mustRun(t, pastedPsql(t, p, `\i ../examples/two-shards/backfill.sql
		SELECT 'written', sum(written_rows) FROM system.query_runner_log`))
	wantContains(t, output, "every_shard|1|OK|1", "every_shard|2|OK|1",
		"backfill|1|OK|", "backfill|2|OK|", "written|31000")
}

func TestTwoProxyExample(t *testing.T) {
	t.Parallel()
	run := newCommand("../examples/two-proxies/run")
	// The lease is long, so that only a stop moves the lead, also on a busy machine.
	run.Env = append(run.Env, "CLICKRUNNER="+program(t), "CLICKRUNNER_STATE_LEASE="+longLease,
		"PG_BIN="+filepath.Dir(testpg.Program("initdb")))
	p := startProcess(t, run)
	defer stopExample(t, p)

	mustRun(t, pastedPsql(t, p, `\i ../examples/two-proxies/backfill.sql`))
	leader := must(strconv.Atoi(p.awaitOutput(t, `Proxy a is process (\d+)`)[1]))(t)
	if err := syscall.Kill(leader, syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	p.awaitOutput(t, `(?s)Proxy a is .*Proxy a is `)
	eventually(t, "a leader", func() bool { return pastedPsql(t, p, "SELECT 1").Run() == nil })
	wantContains(t, mustRun(t, pastedPsql(t, p, `\i ../examples/two-proxies/check.sql`)), "80000|80000", "OK|full|80")
}
