//go:build clients

package integration

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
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

func TestTwoShardExample(t *testing.T) {
	t.Parallel()
	run := newCommand("../examples/two-shards/run", "--listen", "127.0.0.1:0")
	run.Env = append(run.Env, "CLICKRUNNER="+program(t), "DATA="+t.TempDir()+"/it's here")
	p := startProcess(t, run)
	defer func() {
		p.signal(t, syscall.SIGINT)
		if status := p.wait(t); status != 0 {
			t.Errorf("the script exited with status %d:\n%s", status, p.output())
		}
	}()

	output := mustRun(t, pastedPsql(t, p, `\i ../examples/two-shards/backfill.sql
		SELECT 'written', sum(written_rows) FROM system.query_runner_log`))
	wantContains(t, output, "every_shard|1|OK|1", "every_shard|2|OK|1",
		"backfill|1|OK|", "backfill|2|OK|", "written|31000")
}
