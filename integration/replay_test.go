package integration

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/clickrunner/clickrunner/engine/replay/report"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// replayPair is a database of one test's own on each of the shared shards.
type replayPair struct {
	name     string
	old, new *testnode.Node
}

func newReplayPair(t *testing.T) replayPair {
	t.Parallel()
	return newReplayPairAlone(t)
}

// newReplayPairAlone is for a test of a load's verdict, which other tests' load would change.
func newReplayPairAlone(t *testing.T) replayPair {
	shards := shared(t).shards
	p := replayPair{"replay_" + strings.ToLower(rand.Text()[:10]), shards[0], shards[1]}
	for _, node := range shards {
		node.Query(t, "CREATE DATABASE "+p.name)
	}
	return p
}

func (p replayPair) dsn(node *testnode.Node) string {
	return strings.TrimSuffix(node.DSN(), "default") + p.name
}

// traffic sends queries to the old node, in the pair's database, as an application would.
func (p replayPair) traffic(t *testing.T, queries ...string) {
	endpoint := must(chconn.ParseDSN(p.dsn(p.old)))(t)
	pool := chconn.NewPool(endpoint)
	defer pool.Close()
	for _, text := range queries {
		if _, err := pool.Exec(t.Context(), chconn.Query{Text: text, Purpose: chconn.Forwarded}); err != nil &&
			!strings.Contains(text, "nope") {
			t.Fatal(err)
		}
	}
}

// logged asks a node's query log about what was replayed in the pair's database.
func (p replayPair) logged(t *testing.T, node *testnode.Node, columns string) string {
	node.Query(t, "SYSTEM FLUSH LOGS query_log")
	return node.Query(t, "SELECT "+columns+" FROM system.query_log WHERE type != 'QueryStart'"+
		" AND endsWith(client_name, 'QueryRunner') AND current_database = '"+p.name+"'")
}

// runReplay runs `clickrunner replay --json` with input on standard input.
func runReplay(t testing.TB, wantStatus int, input string, args ...string) *report.Report {
	t.Helper()
	cmd := command(t, append([]string{"replay", "--json"}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	return replayResult(t, startProcess(t, cmd), wantStatus)
}

func replayResult(t testing.TB, p *process, wantStatus int) *report.Report {
	t.Helper()
	status, output := p.wait(t), p.output()
	var result report.Report
	// Progress lines come first.
	err := json.Unmarshal([]byte(output[max(0, strings.Index("\n"+output, "\n{\n")):]), &result)
	if err != nil || status != wantStatus || strings.Contains(output, testnode.Password) {
		t.Fatalf("status %d, want %d; %v:\n%.6000s", status, wantStatus, err, output)
	}
	return &result
}

func wantEqual(t testing.TB, what string, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("%s:\n got %s\nwant %s", what, text, want)
	}
}

func TestReplayComparesALogAndNeverItsOwnTraffic(t *testing.T) {
	p := newReplayPair(t)
	p.traffic(t, "CREATE VIEW v AS SELECT 1 AS k, 'old' AS s", "CREATE VIEW gone AS SELECT 1",
		"SELECT 1", "SELECT * FROM v", "SELECT * FROM gone", "SELECT rand64()",
		"SELECT nope()", "SELECT * FROM nope", "SELECT getServerPort('tcp_port')")
	p.new.Query(t, "CREATE VIEW "+p.name+".v AS SELECT 1 AS k, 'new' AS s")
	p.new.Query(t, "CREATE VIEW "+p.name+".nope AS SELECT 1")
	for range 2 {
		r := runReplay(t, 1, "", "--from", p.old.DSN(), "--to",
			p.new.DSN(), "--database", p.name, "--compare", "--speed", "0")
		wantEqual(t, "verdicts", r.Verdicts,
			"map[different:1 error_gone:1 error_new:1 error_same:1 same:1 skipped:1 unstable:1]")
		wantEqual(t, "headline", r.Headline, "1 different answer and 1 new error in 7 queries")
		wantEqual(t, "skipped", r.Skipped, "[{not a read 2} {not compared: describes the server itself 1}]")
		sample := r.Differences[0].Examples[0].Sample
		wantEqual(t, "rows", fmt.Sprint(sample.Baseline.Rows, sample.Target.Rows), "[[1 'old']] [[1 'new']]")
		wantEqual(t, "cause", r.NewErrors[0].Cause,
			"Code: 60. Unknown table expression identifier 'gone' (UNKNOWN_TABLE)")
	}
}

func TestReplayKeepsTheGapsOfAnExportAndReportsMissingSettings(t *testing.T) {
	p := newReplayPair(t)
	export := "event_time,query,Settings\n" +
		"2026-01-01 00:00:04,\"SELECT throwIf(getSetting('max_threads') " +
		"!= 3)\",\"{'max_threads':'3','long_gone':'1'}\"\n" +
		"2026-01-01 00:00:00,SELECT 1,{}\n"
	r := runReplay(t, 0, export, "--file", "-", "--to", p.dsn(p.new), "--speed", "8", "--iterations", "2")
	wantEqual(t, "missing settings", r.MissingSettings, "[{long_gone 1}]")
	// Due at 0, 0.5, 1 and 1.5 s.
	if r.Replayed != 4 || r.Elapsed < 1500 || !r.Scheduled {
		t.Errorf("%d queries in %s", r.Replayed, r.Elapsed)
	}
}

func TestReplaySendsWritesOnlyWhenAllowedAndOnlyToTheTarget(t *testing.T) {
	p := newReplayPair(t)
	p.traffic(t, "CREATE VIEW t AS SELECT toUInt8(7) AS x")
	const script = "CREATE TABLE t (x UInt8) ENGINE = Memory; " +
		"INSERT INTO t SELECT 7 + sleep(0.1); SELECT x FROM t; DROP TABLE t; SELECT 1"
	args := []string{"--file", "-", "--to", p.dsn(p.new), "--baseline", p.dsn(p.old), "--cause-budget", "0"}
	r := runReplay(t, 1, script, args...)
	wantEqual(t, "without writes", fmt.Sprint(r.Verdicts, r.Skipped), "map[error_new:1 same:1] [{not a read 3}]")
	r = runReplay(t, 0, script, append(args, "--allow-writes")...)
	wantEqual(t, "with writes", fmt.Sprint(r.Replayed, r.Verdicts), "5 map[same:2]")
	wantEqual(t, "what the baseline got", p.logged(t, p.old, "groupUniqArray(query_kind)"), "['Select']")
}

func TestReplayDoesNotOverlookAQueryThatNeverEnds(t *testing.T) {
	p := newReplayPair(t)
	// Only with the target's setting does the second query go on for ever.
	const script = "SELECT 1; SELECT max(sleepEachRow(0.1)) FROM numbers(if(getSetting('max_block_size') = 1, 9999, 0))"
	args := []string{
		"--file", "-", "--to", p.dsn(p.new), "--set", "max_block_size=1", "--iterations", "1", "--duration", "4s",
	}
	for _, more := range [][]string{nil, {"--baseline", p.dsn(p.old)}} {
		r := runReplay(t, 2, script, append(args, more...)...)
		if r.Replayed != 1 || r.Unfinished == nil || r.Unfinished.Count != 1 {
			t.Errorf("with %v: %s, %v", more, r.Headline, r.Unfinished)
		}
	}
	runReplay(t, 1, script, append(args, "--fail-if", "max>2s")...)
}

func TestReplayAsALoadTest(t *testing.T) {
	p := newReplayPairAlone(t)
	r := runReplay(t, 0, "SELECT 1; SELECT 2", "--file", "-", "--to",
		p.dsn(p.new), "--iterations", "150", "--concurrency", "3")
	wantEqual(t, "replayed",
		fmt.Sprint(r.Replayed, " ", p.logged(t, p.new, "count(), uniqExact(port) <= 3")), "300 300\t1")

	r = runReplay(t, 0, "SELECT 1", "--file", "-", "--to", p.dsn(p.new), "--rate", "20", "--duration", "2s")
	if r.Replayed > 41 || r.Elapsed < 2000 {
		t.Errorf("%d queries in %s", r.Replayed, r.Elapsed)
	}

	// A slow target does not stretch the schedule: the last of these is due after 40 ms.
	r = runReplay(t, 0, "SELECT sleep(0.1)", "--file", "-", "--to",
		p.dsn(p.new), "--rate", "100", "--iterations", "5", "--concurrency", "1")
	if r.Lag.Max < 350 || r.Latency.P50 < 100 {
		t.Errorf("lag %s, latency %s", r.Lag.Max, r.Latency.P50)
	}
}

func TestReplayFollowsALogUntilInterrupted(t *testing.T) {
	p := newReplayPair(t)
	p.traffic(t, "SELECT 'before'")
	link := faultproxy.Start(t, p.old.Addr)
	follower := startProcess(t,
		command(t, "replay", "--json", "--follow", "--since", time.Now().Format(time.RFC3339Nano),
			"--from", testnode.DSN(link.Addr, testnode.Admin, testnode.Password),
			"--to", p.new.DSN(), "--database", p.name))
	for i, want := range []string{"['SELECT 0']", "['SELECT 0','SELECT 1']"} {
		p.traffic(t, fmt.Sprint("SELECT ", i))
		if i > 0 {
			link.Set(faultproxy.Reset)
			follower.awaitOutput(t, "reading the query log")
			link.Set(faultproxy.Pass)
		}
		p.old.Query(t, "SYSTEM FLUSH LOGS query_log")
		eventually(t, want, func() bool { return p.logged(t, p.new, "arraySort(groupArray(query))") == want })
	}
	follower.signal(t, syscall.SIGINT)
	if r := replayResult(t, follower, 0); r.Replayed == 0 || r.Replayed > 2 {
		t.Error(r.Headline)
	}
}

func TestReplaySumsUpAfterAnInterrupt(t *testing.T) {
	p := newReplayPair(t)
	page := filepath.Join(t.TempDir(), "report.html")
	cmd := command(t, "replay", "--file", "-", "--to", p.dsn(p.new), "--concurrency", "1", "--report", page)
	cmd.Stdin = strings.NewReader(
		"SELECT 1; SELECT sum(sleep(0.05)) FROM system.numbers SETTINGS max_block_size = 1; SELECT 3")
	replay := startProcess(t, cmd)
	running := "SELECT count() FROM system.processes WHERE query LIKE '%sleep%' AND current_database = '" + p.name + "'"
	eventually(t, "the endless query", func() bool { return p.new.Query(t, running) == "1" })
	replay.signal(t, syscall.SIGINT)
	wantEqual(t, "status", replay.wait(t), "2")
	const headline = "Stopped early; nothing wrong in 1 query until then"
	wantContains(t, replay.output(), headline)
	wantContains(t, string(must(os.ReadFile(page))(t)), headline)
	eventually(t, "its cancellation", func() bool { return p.new.Query(t, running) == "0" })
}

func TestReplayStopsWaitingForInputAtAnInterrupt(t *testing.T) {
	p := newReplayPair(t)
	cmd := command(t, "replay", "--file", "-", "--to", p.dsn(p.new))
	input := must(cmd.StdinPipe())(t)
	replay := startProcess(t, cmd)
	// More than a pipe holds, so the program is reading once this returns.
	must(input.Write([]byte(strings.Repeat("SELECT 1;\n", 20_000))))(t)
	replay.signal(t, syscall.SIGINT)
	wantEqual(t, "status", replay.wait(t), "2")
}

func TestReplayIsNotCleanWhenAServerGoesAway(t *testing.T) {
	p := newReplayPair(t)
	for side, status := range map[string]int{"--to": 1, "--baseline": 2} {
		link := faultproxy.Start(t, p.old.Addr)
		link.LoseReplyTo("doomed")
		r := runReplay(t, status, "SELECT 1; SELECT 'doomed'", "--file",
			"-", "--to", p.new.DSN(), "--baseline", p.old.DSN(),
			side, testnode.DSN(link.Addr, testnode.Admin, testnode.Password))
		wantEqual(t, side, r.Verdicts["same"], "1")
	}
}

func TestReplayNeedsOnlyAReadOnlyAccount(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{Users: []testnode.User{
		{Name: "ro", Password: "pw", Grants: []string{"SELECT ON *.*"}, Profile: "<readonly>1</readonly>"},
	}})
	node.Query(t, "SELECT 1 UNION ALL SELECT 2")
	node.Query(t, "SYSTEM FLUSH LOGS")
	dsn := node.DSNAs("ro", "pw")
	r := runReplay(t, 0, "", "--from", dsn, "--to", dsn, "--user", testnode.Admin, "--compare")
	wantEqual(t, "verdicts", fmt.Sprint(r.Verdicts, r.MissingSettings), "map[same:1] []")
	wantContains(t, fmt.Sprint(r.RefusedSettings), "{poll_interval 1}")
}

func TestReplayThatCannotRun(t *testing.T) {
	p := newReplayPair(t)
	to, wrong := "--to="+p.new.DSN(), p.new.DSNAs(testnode.Admin, "hunter2")
	for want, args := range map[string][]string{
		"name the target":                {"--file=-"},
		"name one source":                {to},
		"needs --baseline":               {to, "--file=-", "--compare"},
		"--since: cannot read":           {to, "--file=-", "--since=yesterday"},
		"--sample takes a share":         {to, "--file=-", "--sample=10"},
		"--rate takes a number":          {to, "--file=-", "--rate=500..50"},
		"--step goes with a ramp":        {to, "--file=-", "--step=1s"},
		"write it as in p99>500ms":       {to, "--file=-", "--fail-if=p99>500"},
		"needs --compare":                {to, "--file=-", "--fail-if=slowdown>2x"},
		"has no setting nope":            {to, "--file=-", "--set=nope=1"},
		"--ignore: open":                 {to, "--file=-", "--ignore=/dev/null/none"},
		"through one server":             {to, "--file=-", "--from-cluster=c"},
		"--time-zone: unknown":           {to, "--file=-", "--time-zone=Mars"},
		"unknown flag":                   {to, "--fil=-"},
		"no such file":                   {to, "--file=" + filepath.Join(t.TempDir(), "none.sql")},
		"open /dev/null/r.html":          {to, "--file=-", "--report=/dev/null/r.html"},
		"would overwrite":                {to, "--file=/dev/null", "--report=/dev/null"},
		"--database chooses":             {to, "--file=-", "--database=shop"},
		"the variable UNSET is not set":  {"--to=clickhouse://u:${UNSET}@" + p.new.Addr, "--file=-"},
		"the target: Code: 516":          {"--to=" + wrong, "--file=-"},
		"reading the query log":          {to, "--from=" + wrong},
		"1 skipped: not a read (--allow": {to, "--file=-"},
	} {
		cmd := command(t, append([]string{"replay"}, args...)...)
		cmd.Stdin = strings.NewReader("DROP TABLE IF EXISTS nothing")
		if output, status := runCommand(t, cmd); status != 2 ||
			!strings.Contains(output, want) || strings.Contains(output, "hunter2") {
			t.Errorf("status %d, want 2 and %q:\n%s", status, want, output)
		}
	}
}

func TestReplayRedrawsItsProgressOnATerminal(t *testing.T) {
	p := newReplayPair(t)
	cmd := command(t, "replay", "--file", "-", "--to", p.dsn(p.new), "--rate", "10", "--iterations", "8")
	cmd.Stdin = strings.NewReader("SELECT 1")
	terminal := must(pty.StartWithAttrs(cmd, nil, nil))(t)
	defer terminal.Close()
	screen, _ := io.ReadAll(terminal) // It ends with an error once the program has.
	if err := cmd.Wait(); err != nil ||
		!regexp.MustCompile(`(?s)\r\x1b\[K\[#+-*\] \d/8 .*No errors in 8 queries`).Match(screen) {
		t.Errorf("%v: %q", err, screen)
	}
}
