package integration

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// startBalancer hands connections to the nodes in turn.
func startBalancer(t *testing.T, nodes ...*testnode.Node) (dsn string) {
	var addresses []string
	for _, node := range nodes {
		addresses = append(addresses, node.Addr)
	}
	balancer := faultproxy.Start(t, addresses[0])
	balancer.Switch(addresses...)
	return testnode.DSN(balancer.Addr, testnode.Admin, testnode.Password)
}

func TestReplayMergesTheLogsOfSeveralServers(t *testing.T) {
	p := newReplayPair(t)
	other := replayPair{name: p.name, old: p.new}
	for i, pair := range []replayPair{p, other, other, p} {
		pair.traffic(t, fmt.Sprint("SELECT ", i))
	}
	third := testnode.Start(t, testnode.Options{Clusters: map[string][][]*testnode.Node{"both": {{p.old, p.new}}}})
	third.Query(t, "CREATE DATABASE "+p.name)
	common := []string{"--to", third.DSN(), "--database", p.name, "--speed", "0", "--concurrency", "1"}
	const inOrder = "arrayStringConcat(arraySort((q, at) -> at, groupArray(substring(query, 8)), " +
		"groupArray(query_start_time_microseconds)))"

	runReplay(t, 0, "", append(common, "--from", p.old.DSN(), "--from", p.new.DSN())...)
	wantEqual(t, "with --from twice", p.logged(t, third, inOrder), "0123")
	runReplay(t, 0, "", append(common, "--from", third.DSN(), "--from-cluster", "both")...)
	wantEqual(t, "with --from-cluster", p.logged(t, third, inOrder), "01230123")

	// One server writes its log long after the other has.
	follower := startProcess(t, command(t, append([]string{
		"replay", "--json", "--follow", "--since", time.Now().Format(time.RFC3339Nano), "--from", third.DSN(),
		"--from-cluster", "both",
	}, common...)...))
	for i, pair := range []replayPair{p, other} {
		pair.traffic(t, fmt.Sprint("SELECT ", 4+i))
		eventually(t, "a followed query", func() bool {
			return strings.HasSuffix(p.logged(t, third, inOrder), "45"[:i+1])
		})
	}
	follower.signal(t, syscall.SIGINT)
	replayResult(t, follower, 0)

	for want, sources := range map[string][]string{
		"looks like a balancer: both": {"--from", startBalancer(t, p.old, p.new)},
		"looks like a balancer": {
			"--from", strings.Replace(p.old.DSN(), p.old.Addr, p.old.Addr+","+p.new.Addr, 1),
		},
		"are the same server":  {"--from", p.old.DSN(), "--from", startBalancer(t, p.old)},
		"CLUSTER_DOESNT_EXIST": {"--from", third.DSN(), "--from-cluster", "nope"},
	} {
		output, status := runCommand(t, command(t, slices.Concat([]string{"replay"}, common, sources)...))
		if status != 2 || !strings.Contains(output, want) {
			t.Errorf("status %d, want 2 and %q:\n%s", status, want, output)
		}
	}
}

func TestClusterLogsIncludeTheRenamedOnes(t *testing.T) {
	t.Parallel()
	upgraded := testnode.Start(t, testnode.Options{})
	door := testnode.Start(t, testnode.Options{Clusters: map[string][][]*testnode.Node{"c": {{upgraded}}}})
	p := replayPair{name: "default", old: upgraded}
	p.traffic(t, "SELECT 'before'")
	upgraded.Query(t, "SYSTEM FLUSH LOGS")
	upgraded.Query(t, "RENAME TABLE system.query_log TO system.query_log_0")
	upgraded.Query(t,
		"ALTER TABLE system.query_log_0 DROP COLUMN is_internal, DROP COLUMN query_start_time_microseconds")
	p.traffic(t, "SELECT 'after'")
	upgraded.Query(t, "SYSTEM FLUSH LOGS")
	runReplay(t, 0, "", "--from", door.DSN(), "--from-cluster", "c", "--to", door.DSN(), "--speed", "0")
	wantEqual(t, "replayed", p.logged(t, door, "arraySort(groupArray(query))"),
		`['SELECT \'after\'','SELECT \'before\'']`)
}

func TestReplayFailsALoadThatItCouldNotSend(t *testing.T) {
	p := newReplayPairAlone(t)
	args := []string{"--file", "-", "--to", p.dsn(p.new), "--concurrency", "2"}
	r := runReplay(t, 1, "SELECT sleep(0.2)", append(args, "--rate", "200", "--duration", "2s")...)
	if r.Load.Held || r.Load.Achieved > 12 || r.Load.Limit != "sender" || !strings.HasPrefix(r.Headline, "Only ") {
		t.Errorf("%s: %+v", r.Headline, r.Load)
	}
	r = runReplay(t, 1, "SELECT sleep(0.2)", append(args, "--rate", "2..902", "--step", "2s")...)
	if steps := r.Load.Steps; len(steps) != 2 || r.Load.HighestHeld != 2 || steps[1].Asked != 102 {
		t.Errorf("%s: %+v", r.Headline, r.Load)
	}
	r = runReplay(t, 0, "SELECT uniqExact(number) FROM numbers(1000000); SELECT nope()",
		append(args, "--fail-if", "errors>50%,p99>1h")...)
	if r.Usage.MaxMemory < 8<<20 || r.Usage.MaxRead != 8_000_000 {
		t.Errorf("%+v", r.Usage)
	}
}
