//go:build clients

package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

// patientState keeps a busy machine from being taken for an outage.
const patientState = "state_lease: " + longLease + "\n"

const role = "SELECT pg_is_in_recovery(), current_setting('in_hot_standby'), current_setting('transaction_read_only')"

// waitsForGate is a subquery, quoted for a job, that has its row only once the table gate has one.
const waitsForGate = "(SELECT 1 FROM system.numbers WHERE sleepEachRow(0.02) = 0 AND " +
	"joinGet(''default.gate'', ''isOpen'', toUInt8(number * 0)) = 1 LIMIT 1 SETTINGS max_block_size = 1)"

const (
	createGate = "CREATE TABLE gate (k UInt8, isOpen UInt8) ENGINE = Join(ANY, LEFT, k)"
	openGate   = "INSERT INTO gate VALUES (0, 1)"
)

func (team *team) awaitGatedJobs(count int) {
	eventually(team.t, "the jobs to run", func() bool {
		return team.home.Query(team.t, "SELECT count() FROM system.processes "+
			"WHERE query LIKE 'INSERT%joinGet%'") == fmt.Sprint(count)
	})
}

func TestAStandbyReadsAndPointsToTheLeader(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	leader, standby := team.join(longLease), team.join(longLease)
	writer, reader := leader.connect(t), standby.connect(t)
	mustExec(t, writer, `CREATE TABLE seen (who String) ENGINE = MergeTree ORDER BY who;
		CREATE TABLE first_name (query String) ENGINE = QueryRunner SETTINGS durable = 1, threads = 3;
		RENAME TABLE first_name TO r;
		INSERT INTO r VALUES ('INSERT INTO seen VALUES (''job'')'); SYSTEM WAIT QUERY RUNNER r STRICT`)

	wantText(t, writer, role, "f|off|off")
	wantText(t, reader, role, "t|on|on")
	wantText(t, reader, "SELECT who FROM seen", "job")
	awaitText(t, reader, "SELECT name, threads FROM system.query_runners", "r|3")
	wantText(t, reader, "SELECT relname FROM pg_class WHERE relname IN ('r', 'first_name')", "r")
	wantText(t, reader, "SHOW CREATE TABLE r", queryText(t, writer, "SHOW CREATE TABLE r"))
	awaitText(t, reader, "SELECT runner, status FROM system.query_runner_log", "r|OK")
	for _, refused := range []string{
		"INSERT INTO r VALUES ('SELECT 1')", "INSERT INTO seen VALUES ('standby')", "DROP TABLE r", "DROP TABLE seen",
		"CREATE TEMPORARY TABLE own (query String) ENGINE = QueryRunner", "SYSTEM STOP QUERY RUNNER r",
		"SYSTEM WAIT QUERY RUNNER r", "SYSTEM RETRY QUERY RUNNER r DRY RUN", "SYSTEM CANCEL JOB 1",
		"CREATE SCHEDULE s EVERY 1 HOUR AS INSERT INTO r VALUES ('SELECT 1')", "COPY seen FROM STDIN",
		"SET default_transaction_read_only = off; TRUNCATE TABLE seen",
		"SELECT pending FROM system.query_runners", "SELECT count(*) FROM system.query_runner_jobs",
		"SELECT count() FROM system.query_runner_schedules", "SELECT * FROM system.asynchronous_loader",
	} {
		wantContains(t, wantError(t, reader, refused, sqlstate.ReadOnlyTransaction).Message, leader.addr)
	}

	status, body := standby.get(t, "/leaderz")
	if ready, _ := standby.get(t, "/readyz"); status != http.StatusServiceUnavailable || ready != http.StatusOK {
		t.Errorf("a standby answers /leaderz with %d and /readyz with %d", status, ready)
	}
	_, page := standby.get(t, "/")
	wantContains(t, body+page, "the leader is at "+leader.addr, `href="http://`+leader.httpAddr+`/"`)
	for m, want := range map[*member]float64{leader: 1, standby: 0} {
		got := m.metrics(t)
		if got["clickrunner_leader"] != want || got.sum("clickrunner_runner_threads") != 3*want ||
			got["clickrunner_state_up"] != 1 || got[`clickrunner_leader_info{address="`+leader.addr+`"}`] != 1 {
			t.Errorf("where leader should be %v, the metrics are %v", want, got)
		}
	}

	// The lease is far longer than any wait here, and the running job does not end by itself.
	mustExec(t, writer, createGate+"; INSERT INTO r VALUES ('INSERT INTO seen SELECT ''long'' FROM "+waitsForGate+"')")
	team.awaitGatedJobs(1)
	leader.signal(t, syscall.SIGTERM)
	awaitText(t, reader, role, "f|off|off")
	if reported := reader.PgConn().ParameterStatus("in_hot_standby"); reported != "off" {
		t.Errorf("after the promotion, in_hot_standby is reported as %q", reported)
	}
	mustExec(t, reader, openGate)
	if status := leader.wait(t); status != 0 {
		t.Errorf("the old leader exited with status %d", status)
	}
	leader.restart(t)
	findLeaderWithEachDriver(team)
	mustExec(t, reader, "SYSTEM WAIT QUERY RUNNER r STRICT ALL")
	wantText(t, reader, "SELECT who FROM seen ORDER BY who", "jdbc\njob\nlong\npgx\npsql")
}

// findLeaderWithEachDriver needs the first of the hosts to be a standby.
func findLeaderWithEachDriver(team *team) {
	t := team.t
	const insert = "INSERT INTO r VALUES ('INSERT INTO seen VALUES (''%s'')')"
	conn := must(pgx.Connect(t.Context(), team.url()))(t)
	defer conn.Close(t.Context())
	mustExec(t, conn, fmt.Sprintf(insert, "pgx"))
	mustRun(t, newCommand("psql", "-X", team.url(), "-c", fmt.Sprintf(insert, "psql")))
	mustRun(t, newCommand("java", "-cp", "/usr/share/java/postgresql.jar", driverFile(t, "FindLeader.java"),
		team.hosts(), testnode.Admin, testnode.Password))
}

func TestJobsThatDoNotResumeAreRecordedByTheNextLeader(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	leader, standby := team.join(longLease), team.join(longLease)
	conn := leader.connect(t)
	mustExec(t, conn, createGate+`; CREATE TABLE seen (n UInt8) ENGINE = MergeTree ORDER BY n;
		CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS threads = 1;
		CREATE TEMPORARY TABLE own (query String) ENGINE = QueryRunner; SYSTEM STOP QUERY RUNNER own;
		CREATE TABLE halted (query String) ENGINE = QueryRunner SETTINGS durable = 1; SYSTEM STOP QUERY RUNNER halted`)
	mustExec(t, conn, "INSERT INTO r VALUES ('INSERT INTO seen SELECT 1 FROM "+waitsForGate+"'), "+
		"('INSERT INTO seen VALUES (2)'); INSERT INTO own VALUES ('SELECT 1'); INSERT INTO halted VALUES ('SELECT 1')")
	team.awaitGatedJobs(1)

	// The leader runs on, and learns of its successor only when it next stores something.
	state := must(pgx.Connect(t.Context(), team.state))(t)
	defer state.Close(t.Context())
	mustExec(t, state, "UPDATE clickrunner_lease SET expires = now()")
	team.awaitLeader(standby)
	if _, err := tryQuery(t, conn, "INSERT INTO r VALUES ('INSERT INTO seen VALUES (3)')"); err == nil {
		t.Error("a leader that has been replaced has accepted a job")
	}
	eventually(t, "the old leader to end its sessions", func() bool { return conn.Ping(t.Context()) != nil })
	awaitText(t, leader.connect(t), role, "t|on|on")
	team.home.Query(t, openGate)

	conn = standby.connect(t)
	awaitText(t, conn, "SELECT runner, status, effect FROM system.query_runner_log ORDER BY job_id",
		"r|OK|full\nr|CANCELED|none\nown|CANCELED|none")
	wantText(t, conn, "SELECT pending, stopped_by FROM system.query_runners WHERE name = 'halted'", "1|admin")
	mustExec(t, conn, "SYSTEM RETRY QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r STRICT ALL")
	wantText(t, conn, "SELECT n FROM seen ORDER BY n", "1\n2")
}

func TestAWriteThatArrivesAfterTheTakeoverIsNotRun(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	old := team.join(shortLease)
	team.query(`CREATE TABLE IF NOT EXISTS seen (note String) ENGINE = MergeTree ORDER BY note;
		CREATE TABLE IF NOT EXISTS r (name String, query String, cleanup String) ENGINE = QueryRunner
		SETTINGS durable = 1, unique_names = 1`)
	held := old.toHome.StallAt("VALUES ('held up')")
	team.query("INSERT INTO r VALUES ('a', 'INSERT INTO seen VALUES (''held up'')', 'TRUNCATE TABLE seen')")
	<-held
	old.signal(t, syscall.SIGSTOP)

	team.members = nil
	team.join(shortLease)
	team.query("SYSTEM WAIT QUERY RUNNER r STRICT ALL")
	old.toHome.Set(faultproxy.Pass)
	old.signal(t, syscall.SIGCONT)
	old.awaitOutput(t, "no longer leads")
	old.stop(t) // which waits for the answer to its write
	team.want("SELECT note FROM seen", "held up")
	team.want("SELECT status FROM system.query_runner_log ORDER BY attempt", "UNKNOWN\nOK")
}

func TestWorkWaitsWhilePostgreSQLIsAway(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	only := team.join(shortLease)
	team.home.Query(t, createGate)
	team.query(
		`CREATE TABLE IF NOT EXISTS seen (n UInt8, at DateTime64(6) DEFAULT now64(6)) ENGINE = MergeTree ORDER BY n;
		CREATE TABLE IF NOT EXISTS r (name String, query String) ENGINE = QueryRunner
		SETTINGS threads = 1, unique_names = 1;
		CREATE TABLE IF NOT EXISTS staged (name String, query String) ENGINE = QueryRunner
		SETTINGS atomic = 'append', unique_names = 1`)
	team.query("INSERT INTO staged VALUES ('a', 'INSERT INTO seen (n) SELECT 0 FROM " + waitsForGate + "')")
	team.query("INSERT INTO r VALUES ('a', 'INSERT INTO seen (n) SELECT 1 FROM " + waitsForGate + "'), " +
		"('b', 'INSERT INTO seen (n) SELECT 2'), ('c', 'INSERT INTO seen (n) SELECT 3')")
	team.awaitGatedJobs(2)
	conn := only.connect(t)

	team.crashPostgres()
	awaitText(t, conn, role, "t|on|on")
	wantContains(t, wantError(t, conn, "INSERT INTO r VALUES ('d', 'SELECT 1')", sqlstate.ReadOnlyTransaction).Message,
		"standby")
	mustExec(t, conn, openGate)
	team.awaitGatedJobs(0)
	awaitText(t, conn, "SELECT n FROM seen", "1")
	awaitText(t, conn, "SELECT succeeded, pending FROM system.query_runners WHERE name = 'r'", "1|2")
	wantText(t, conn, "SELECT count(*) FROM system.query_runner_log", "0")
	eventually(t, "the metrics to show it", func() bool { return only.metrics(t)["clickrunner_state_up"] == 0 })
	wantText(t, conn, "SELECT n FROM seen", "1")
	only.database("default").browse(t).await("/runners/default/r", "the shared state does not answer")

	team.recoverPostgres()
	team.query("SYSTEM WAIT QUERY RUNNER r STRICT ALL; SYSTEM WAIT QUERY RUNNER staged STRICT ALL")
	wantText(t, conn, "SELECT n FROM seen WHERE n > 0 ORDER BY at", "1\n2\n3")
	team.want("SELECT status, count(*), sum(written_rows) FROM system.query_runner_log GROUP BY 1", "OK|4|4")
}

func TestSteeringIsNotAcknowledgedUntilItIsStored(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	conn := team.join(longLease).connect(t)
	mustExec(t, conn, `CREATE TABLE going (query String) ENGINE = QueryRunner SETTINGS durable = 1;
		CREATE TABLE halted AS going; SYSTEM STOP QUERY RUNNER halted; INSERT INTO halted VALUES ('SELECT 1')`)
	statements := []string{
		"SYSTEM STOP QUERY RUNNER going", "SYSTEM CANCEL QUERY RUNNER halted", "SYSTEM START QUERY RUNNER halted",
	}
	state := must(pgx.Connect(t.Context(), team.state))(t)
	defer state.Close(t.Context())
	must(state.Exec(t.Context(), "ALTER FUNCTION clickrunner_commit RENAME TO hidden"))(t)
	for _, statement := range slices.Repeat(statements, 2) {
		wantError(t, conn, statement, sqlstate.StatementCompletionUnknown)
	}
	wantText(t, conn, "SELECT name, is_stopped, pending FROM system.query_runners ORDER BY name",
		"going|1|0\nhalted|0|0")
	must(state.Exec(t.Context(), "ALTER FUNCTION hidden RENAME TO clickrunner_commit"))(t)
	for _, statement := range statements {
		mustExec(t, conn, statement)
	}
}

func TestADataDirectoryMovesIntoTheState(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	alone := startServer(t, serverOptions{home: team.home.DSN(), config: patientState})
	mustExec(t, alone.connect(t), `CREATE TABLE seen (n UInt64) ENGINE = MergeTree ORDER BY n;
		CREATE TABLE lasting (query String) ENGINE = QueryRunner SETTINGS durable = 1;
		CREATE TABLE plain (query String) ENGINE = QueryRunner;
		CREATE SCHEDULE s CRON '0 0 29 2 *' AS INSERT INTO lasting VALUES ('SELECT 1'); SYSTEM STOP SCHEDULE s;
		INSERT INTO plain VALUES ('INSERT INTO seen VALUES (1)'); SYSTEM WAIT QUERY RUNNER plain;
		SYSTEM STOP QUERY RUNNER lasting; SYSTEM STOP QUERY RUNNER plain;
		INSERT INTO lasting VALUES ('INSERT INTO seen VALUES (2)');
		INSERT INTO plain SELECT 'INSERT INTO seen VALUES (3) -- ' || repeat('x', 100000)`)
	flags := []string{"--config", alone.configFile(), "--data-dir", alone.dataDir(), "--state", team.state}
	move, serve := append([]string{"move-state"}, flags...), append([]string{"serve", "--listen=127.0.0.1:0"}, flags...)
	wantCommand(t, 1, move, "in use by another clickrunner")
	alone.kill()
	wantCommand(t, 1, serve, "clickrunner move-state")
	wantCommand(t, 1, append(serve, "--check"), "FAILED  data_dir", "clickrunner move-state")
	early := team.join(longLease)
	wantCommand(t, 1, move, "in use by "+early.addr)
	early.stop(t)
	wantCommand(t, 0, move, "runners 2, schedules 1")
	wantCommand(t, 1, move, "nothing to move")
	wantCommand(t, 1, []string{"serve", "--config", alone.configFile(), "--data-dir", alone.dataDir()},
		"have been moved into `state`")

	alone.options.config += "state: " + team.state
	alone.restart(t)
	conn := alone.connect(t)
	wantText(t, conn, "SELECT name, state FROM system.query_runner_schedules", "s|stopped")
	mustExec(t, conn, `SYSTEM START QUERY RUNNER lasting; SYSTEM RETRY QUERY RUNNER plain;
		SYSTEM WAIT QUERY RUNNER lasting STRICT ALL; SYSTEM WAIT QUERY RUNNER plain STRICT ALL`)
	wantText(t, conn, "SELECT n FROM seen ORDER BY n", "1\n2\n3")
	wantText(t, conn, "SELECT status FROM system.query_runner_log ORDER BY job_id", "OK\nOK\nCANCELED\nOK")

	if err := os.Remove(filepath.Join(alone.dataDir(), "runners", "runners.db.moved")); err != nil {
		t.Fatal(err)
	}
	alone.options.config = patientState
	alone.restart(t)
	wantText(t, alone.connect(t), "SELECT count(*) FROM system.query_runners", "0")
	alone.stop(t)
	wantCommand(t, 1, move, "already has runners")
}

func TestBadStateIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	postgres := testpg.Start(t)
	good, home := postgres.NewSchema(t), shared(t).home.DSN()
	wrong := strings.Replace(good, testpg.RolePassword, testpg.RolePassword+"2", 1)
	serve := func(flags ...string) []string {
		return append([]string{"serve", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir()}, flags...)
	}
	patient := filepath.Join(t.TempDir(), "patient.yaml")
	if err := os.WriteFile(patient, []byte(patientState), 0o600); err != nil {
		t.Fatal(err)
	}
	seen := wantCommand(t, 1, serve("--state", good), "state needs clickhouse") +
		wantCommand(t, 1, serve("--state", good+"&connect_timeout=x", "--clickhouse", home), "is not a URL") +
		wantCommand(t, 1, serve("--state", wrong, "--clickhouse", home, "--config", patient),
			"password authentication failed") +
		wantCommand(t, 1, serve("--state", wrong, "--clickhouse", home, "--check"), "FAILED  state") +
		wantCommand(t, 1, serve("--state", good+"&default_transaction_read_only=on", "--clickhouse", home, "--check"),
			"FAILED  state", "read-only") +
		wantCommand(t, 0, serve("--state", good, "--clickhouse", home, "--check"), "led by nobody")

	link := faultproxy.Start(t, postgres.Address())
	link.Set(faultproxy.Reset)
	p := startProcess(t, command(t,
		serve("--state", strings.Replace(good, postgres.Address(), link.Addr, 1), "--clickhouse", home)...))
	conn := (&server{addr: p.awaitOutput(t, `"listen":"([^"]+)"`)[1]}).connect(t)
	refusal := wantError(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner", sqlstate.ReadOnlyTransaction)
	wantContains(t, refusal.Message, "cannot reach the PostgreSQL")
	link.Set(faultproxy.Pass)
	awaitText(t, conn, role, "f|off|off")
	seen += string(must(os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.pid())))(t)) + p.output()
	if strings.Contains(seen, testpg.RolePassword) {
		t.Errorf("the password is in %q", seen)
	}
}
