package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// samples are metrics' values by name and labels, as /metrics spells them.
type samples map[string]float64

func (s *server) metrics(t testing.TB) samples {
	t.Helper()
	_, body := s.get(t, "/metrics")
	values := samples{}
	for line := range strings.Lines(body) {
		end := strings.LastIndex(line, " ")
		if line[0] != '#' {
			values[line[:end]] = must(strconv.ParseFloat(strings.TrimSpace(line[end:]), 64))(t)
		}
	}
	return values
}

// sum adds up a metric over its labels.
func (s samples) sum(name string) (total float64) {
	for series, value := range s {
		if bare, _, _ := strings.Cut(series, "{"); bare == name {
			total += value
		}
	}
	return total
}

func TestMetricsLogAndHealth(t *testing.T) {
	t.Parallel()
	home := ledgerNode(t)
	options := clusterOf(home.DSN(), []string{home.DSN()})
	options.config = "log: {level: debug}"
	r := newTrial(t, options, "cluster = 'c', threads = 3")
	r.submit(t, 5, 0.01)
	mustExec(t, r.conn,
		"INSERT INTO r (query) VALUES ('CREATE USER u IDENTIFIED BY ''hunter2'' nonsense'); SYSTEM WAIT QUERY RUNNER r")
	mustExec(t, r.conn, "SYSTEM STOP QUERY RUNNER r")
	r.submit(t, 2, 0)

	metrics := r.metrics(t)
	const runner = `database="default",runner="r"`
	for series, want := range (samples{
		`clickrunner_runner_jobs_submitted_total{` + runner + `}`:                             8,
		`clickrunner_runner_jobs_pending{` + runner + `}`:                                     2,
		`clickrunner_runner_jobs_unresolved{` + runner + `}`:                                  1,
		`clickrunner_runner_retries_total{` + runner + `}`:                                    0,
		`clickrunner_runner_throttled_seconds_total{` + runner + `}`:                          0,
		`clickrunner_runner_threads{` + runner + `}`:                                          3,
		`clickrunner_runner_stopped{` + runner + `}`:                                          1,
		`clickrunner_runner_jobs_ended_total{database="default",outcome="failed",runner="r"}`: 1,
		`clickrunner_query_duration_seconds_count{cluster="c",status="OK"}`:                   5,
		`clickrunner_query_duration_seconds_bucket{cluster="c",status="OK",le="0.004"}`:       0,
		`clickrunner_query_lag_seconds_count{cluster="c"}`:                                    6,
		`clickrunner_client_connections`:                                                      1,
		`clickrunner_clickhouse_connections{cluster="c",state="busy"}`:                        0,
		`clickrunner_replica_up{cluster="c",replica="` + home.Addr + `",shard="1"}`:           1,
		`clickrunner_home_up`: 1,
	}) {
		if got, ok := metrics[series]; !ok || got != want {
			t.Errorf("%s is %v (present: %t), want %v", series, got, ok, want)
		}
	}

	wantStatus := func(path string, want int) {
		eventually(t, path+" to say "+http.StatusText(want), func() bool {
			status, _ := r.get(t, path)
			return status == want
		})
	}
	wantStatus("/readyz", http.StatusOK)
	home.Kill()
	wantStatus("/readyz", http.StatusServiceUnavailable)
	wantStatus("/healthz", http.StatusOK)
	home.Restart(t)
	wantStatus("/readyz", http.StatusOK)

	r.stop(t)
	wantContains(t, r.output(), fmt.Sprintf(`"session":%d,"job":`, r.conn.PgConn().PID()),
		`"runner":"default.r","job":`)
	for line := range strings.Lines(r.output()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, "hunter2") || strings.Contains(line, testnode.Password) {
			t.Errorf("the log has the line %s", line)
		}
	}
}

func TestReloadChangesClustersAndUsers(t *testing.T) {
	t.Parallel()
	home := testnode.Start(t, testnode.Options{Users: []testnode.User{{Name: "alice", Password: "pw"}}})
	before, after := ledgerNode(t), ledgerNode(t)
	r := newTrial(t, clusterOf(home.DSN(), []string{before.DSN()}), "cluster = 'c'")
	alice := r.database("default").as("alice", "pw")
	if _, err := alice.dial(t, "require_auth=scram-sha-256"); err == nil {
		t.Error("a user who is not configured got SCRAM")
	}
	r.submit(t, 2, 0.5)
	awaitJobOn(t, before)
	mustExec(t, r.conn, "SYSTEM STOP QUERY RUNNER r")
	r.submit(t, 10, 0)

	r.options.clusters = clusterDSNs{"c": oneReplicaEach(after), "added": oneReplicaEach(after)}
	r.options.users = map[string]string{"alice": "pw"}
	r.options.config = "history_days: 3"
	r.reload(t)
	wantContains(t, r.output(), `"keys":["history_days"]`)
	alice.connect(t, "require_auth=scram-sha-256")
	mustExec(t, r.conn, "SYSTEM START QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r STRICT")
	r.audit(t, before.Query(t, readLedger)+" "+after.Query(t, readLedger))
	if got := after.Query(t, "SELECT count() FROM ledger WHERE id >= 2"); got != "10" {
		t.Errorf("%s queued jobs went to the new replica", got)
	}

	if err := os.WriteFile(r.configFile(), []byte("clustres: {}"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.signal(t, syscall.SIGHUP)
	r.awaitOutput(t, `line 1: unknown key.*configuration not reloaded`)
	mustExec(t, r.conn, "CREATE TABLE kept (query String) ENGINE = QueryRunner SETTINGS cluster = 'added'")
}

func TestTwoProxiesShareOneHistory(t *testing.T) {
	t.Parallel()
	home := ledgerNode(t)
	first := newTrial(t, serverOptions{home: home.DSN()}, "threads = 2")
	second := newTrial(t, serverOptions{home: home.DSN()}, "threads = 2")
	first.submit(t, 20, 0)
	second.submitted = first.submitted
	second.submit(t, 20, 0)
	first.awaitIdle(t)
	first.restartAndConnect(t)
	first.submitted = second.submitted
	first.submit(t, 20, 0)

	awaitText(t, second.conn, "SELECT count(), uniqExact(job_id) FROM system.query_runner_log", "60|60")
	first.awaitIdle(t)
	first.audit(t, home.Query(t, readLedger))
	mustExec(t, first.conn, "DROP TABLE r")
	wantError(t, first.conn, "SYSTEM WAIT QUERY RUNNER r", sqlstate.UndefinedTable)
	mustExec(t, second.conn, "SYSTEM WAIT QUERY RUNNER r")
}
