package integration

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

const createLedger = "CREATE TABLE ledger (id UInt64) ENGINE = MergeTree ORDER BY id"

// ledgerNode starts a node whose table `ledger` gets a row from each run of a job.
func ledgerNode(t testing.TB) *testnode.Node {
	t.Helper()
	node := testnode.Start(t, testnode.Options{})
	node.Query(t, createLedger)
	return node
}

// ledgerJobs is an INSERT of the jobs from first on, each named by its id and
// taking that many seconds before it writes.
func ledgerJobs(runner string, first, count int, seconds float64) string {
	return fmt.Sprintf(`INSERT INTO %s (name, query)
		SELECT toString(number), concat('INSERT INTO ledger SELECT ', toString(number), ' + sleep(%g)')
		FROM numbers(%d, %d)`,
		runner, seconds, first, count)
}

// outcome is a job's row in the history.
type outcome struct{ shard, status string }

// outcomesOf returns the outcomes of the jobs that match where, by name.
func outcomesOf(t testing.TB, conn *pgx.Conn, where string) map[string][]outcome {
	t.Helper()
	outcomes := map[string][]outcome{}
	for line := range strings.Lines(
		queryText(t, conn, "SELECT name, shard, toString(status) FROM system.query_runner_log WHERE "+where)) {
		row := strings.Split(strings.TrimSpace(line), "|")
		outcomes[row[0]] = append(outcomes[row[0]], outcome{row[1], row[2]})
	}
	return outcomes
}

const readLedger = "SELECT id FROM ledger"

// runsIn counts each id in the result of readLedger.
func runsIn(ledger string) map[string]int {
	runs := map[string]int{}
	for id := range strings.FieldsSeq(ledger) {
		runs[id]++
	}
	return runs
}

// checkJob holds a job's outcome on one shard against how often it ran there.
func checkJob(t testing.TB, id string, got outcome, runs int) {
	t.Helper()
	mayHaveRun := got.status != "FAILED" && got.status != "DISCARDED"
	if runs > 1 || runs == 0 && got.status == "OK" || runs == 1 && !mayHaveRun {
		t.Errorf("job %s is %s on shard %s, and ran %d times", id, got.status, got.shard, runs)
	}
}

// trial is a runner `r` with one shard, and the jobs that it has accepted.
type trial struct {
	*server
	conn      *pgx.Conn
	submitted int
}

func newTrial(t *testing.T, options serverOptions, settings string) *trial {
	t.Helper()
	r := &trial{server: startServer(t, options)}
	r.conn = r.connect(t)
	mustExec(t, r.conn, "CREATE TABLE r (query String, name String) ENGINE = QueryRunner SETTINGS "+settings)
	return r
}

// clusterOf is the options of a server whose cluster `c` is these shards.
func clusterOf(home string, shards ...[]string) serverOptions {
	return serverOptions{home: home, clusters: clusterDSNs{"c": shards}}
}

func adminAt(addr string) string { return testnode.DSN(addr, testnode.Admin, testnode.Password) }

func (r *trial) submit(t *testing.T, count int, seconds float64) {
	t.Helper()
	mustExec(t, r.conn, ledgerJobs("r", r.submitted, count, seconds))
	r.submitted += count
}

// awaitIdle waits for the runner's jobs to end, without asking the home server.
func (r *trial) awaitIdle(t *testing.T) {
	t.Helper()
	eventually(t, "the jobs to end", func() bool { return r.metrics(t).sum("clickrunner_runner_jobs_pending") == 0 })
}

// awaitService submits jobs until one ends OK.
func (r *trial) awaitService(t *testing.T) {
	t.Helper()
	eventually(t, "a job to end OK", func() bool {
		if _, err := tryQuery(t, r.conn, ledgerJobs("r", r.submitted, 1, 0)); err != nil {
			return false
		}
		r.submitted++
		r.awaitIdle(t)
		status, _ := tryQuery(t, r.conn,
			fmt.Sprintf("SELECT toString(status) FROM system.query_runner_log WHERE name = '%d'", r.submitted-1))
		return status == "OK"
	})
}

func (r *trial) restartAndConnect(t *testing.T) {
	t.Helper()
	r.restart(t)
	r.conn = r.connect(t)
}

// audit checks that each job has exactly one outcome, which the ledger bears
// out, and returns how many jobs have each status.
func (r *trial) audit(t *testing.T, ledger string) map[string]int {
	t.Helper()
	outcomes, runs, statuses := outcomesOf(t, r.conn, "runner = 'r'"), runsIn(ledger), map[string]int{}
	if len(outcomes) != r.submitted {
		t.Errorf("%d jobs were accepted, and %d are in the history", r.submitted, len(outcomes))
	}
	for i := range r.submitted {
		id := strconv.Itoa(i)
		if len(outcomes[id]) != 1 {
			t.Fatalf("job %s has the outcomes %v", id, outcomes[id])
		}
		checkJob(t, id, outcomes[id][0], runs[id])
		statuses[outcomes[id][0].status]++
	}
	wantText(t, r.conn, "SELECT count(*) FROM system.query_runners WHERE "+
		"pending > 0 OR submitted <> succeeded + failed + canceled + discarded", "0")
	return statuses
}

// jobsStarted counts up once a ledger job has reached the node.
const jobsStarted = "SELECT (SELECT count() FROM system.processes WHERE " +
	"query LIKE 'INSERT INTO ledger%') + (SELECT count() FROM ledger) > 0"

func awaitJobOn(t *testing.T, node *testnode.Node) {
	t.Helper()
	eventually(t, "a job to reach the node", func() bool { return node.Query(t, jobsStarted) == "1" })
}
