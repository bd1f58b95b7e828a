package integration

import (
	"fmt"
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// makeCounters makes m, whose one part has 10 rows with v = 100.
func (b backfill) makeCounters() {
	b.onHome("CREATE TABLE $.m ENGINE = MergeTree ORDER BY k AS SELECT number AS k, toInt64(100) AS v FROM numbers(10)")
}

func (b backfill) mutations() string {
	return b.onHome("SELECT count() FROM system.mutations WHERE NOT is_done AND database = '" + b.db.name + "'")
}

func TestOKMeansThatTheEffectIsThere(t *testing.T) {
	b := newBackfill(t, "threads = 4")
	b.wantOnHome("SELECT getSetting('mutations_sync')", "0")
	b.makeCounters()
	for _, shard := range shared(t).shards {
		shard.Query(t, "CREATE DATABASE "+b.db.name)
		shard.Query(t, "CREATE TABLE "+b.db.name+".wide (n UInt64) ENGINE = MergeTree ORDER BY n")
	}
	b.onHome("CREATE TABLE $.wide (n UInt64) ENGINE = Distributed(" + sharedCluster + ", " + b.db.name + ", wide, n)")
	b.exec(`INSERT INTO r (name, depends_on, query) VALUES
		('mutate', [], 'ALTER TABLE m UPDATE v = v + 10 + sleepEachRow(0.05) WHERE 1'),
		('', ['mutate'], 'SELECT throwIf(sum(v) != 1100) FROM m'),
		('spread', [], 'INSERT INTO wide SELECT * FROM numbers(1000)'),
		('', ['spread'], 'SELECT throwIf(count() != 1000) FROM wide');
		SYSTEM WAIT QUERY RUNNER r STRICT`)

	b.queue("ALTER TABLE m UPDATE v = throwIf(k = 3) WHERE 1")
	wantContains(t, wantError(t, b.conn, "SYSTEM WAIT QUERY RUNNER r STRICT", jobsFailed).Detail,
		"throwIf", "was killed")
	if left := b.mutations(); left != "0" {
		t.Errorf("%s mutations still block the table", left)
	}
	b.queue("ALTER TABLE m UPDATE v = v + sleepEachRow(0.3) WHERE 1 SETTINGS mutations_sync = 0")
	b.exec("SYSTEM WAIT QUERY RUNNER r STRICT")
}

func TestAProfileThatPinsTheWaitsDoesNotMakeAJobOKEarly(t *testing.T) {
	t.Parallel()
	shard := ledgerNode(t)
	home := testnode.Start(t, testnode.Options{
		Clusters: map[string][][]*testnode.Node{"far": {{shard}}},
		Users: []testnode.User{{
			Name: "pinned", Password: userPassword, Grants: []string{"ALL ON *.*"},
			Profile: "<constraints><mutations_sync><readonly/></mutations_sync>" +
				"<distributed_foreground_insert><readonly/></distributed_foreground_insert></constraints>",
		}},
	})
	home.Query(t, "CREATE TABLE m ENGINE = MergeTree ORDER BY () AS SELECT 100 AS v FROM numbers(10)")
	home.Query(t, "CREATE TABLE ledger (id UInt64) ENGINE = Distributed(far, default, ledger)")
	conn := startServer(t, serverOptions{home: home.DSN()}).database("default").as("pinned", userPassword).connect(t)
	mustExec(t, conn, `CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS threads = 1;
		INSERT INTO r VALUES ('ALTER TABLE m UPDATE v = v + 10 + sleepEachRow(0.05) WHERE 1'),
			('SELECT throwIf(sum(v) != 1100) FROM m'),
			('INSERT INTO ledger VALUES (1)'), ('SELECT throwIf(count() != 1) FROM ledger');
		SYSTEM WAIT QUERY RUNNER r STRICT`)
}

func TestCancellingAJobKillsItsMutationAndNoOther(t *testing.T) {
	t.Parallel()
	for _, query := range []string{
		"ALTER TABLE m UPDATE v = v + 10 + sleepEachRow(0.29) WHERE k IN (SELECT k FROM m) OR k <> 99",
		"delete from m where sleepEachRow(0.29) = 0",
	} {
		t.Run(query[:6], func(t *testing.T) {
			b := newBackfill(t, "threads = 1")
			b.makeCounters()
			b.onHome("SYSTEM STOP MERGES $.m") // so that no mutation ends before its time
			b.onHome("ALTER TABLE $.m UPDATE v = v + 1 WHERE 1")
			b.queue(query)
			eventually(t, "the mutation", func() bool { return b.mutations() == "2" })
			b.exec("SYSTEM CANCEL QUERY RUNNER r")
			b.wantLog("status, effect, exception LIKE '%was killed%'", "CANCELED|possible|t")
			wantContains(t, b.told("SYSTEM RETRY QUERY RUNNER r WHERE true"), "again: 0", "may have taken effect")
			b.wantUnresolved(1)
			b.onHome("SYSTEM START MERGES $.m")
			eventually(t, "the other mutation", func() bool { return b.mutations() == "0" })
			b.wantOnHome("SELECT sum(v) FROM $.m", "1010")
		})
	}
}

func TestATimedOutUpdateIsNotAppliedLater(t *testing.T) {
	b := newBackfill(t, "threads = 1")
	b.makeCounters()
	b.onHome("SYSTEM STOP MERGES $.m")
	b.exec("SET statement_timeout = '2s'")
	for _, c := range []struct {
		sql       string
		arguments []any
	}{
		{"UPDATE m SET v = v + 10 WHERE k >= 0", nil},
		{"UPDATE m SET v = v + $1 WHERE k >= $2", []any{10, 0}},
		{"DELETE FROM m WHERE v = $1", []any{100}},
	} {
		_, err := b.conn.Exec(t.Context(), c.sql, c.arguments...)
		wantContains(t, fmt.Sprint(c.sql, wantState(t, err, sqlstate.QueryCanceled).Hint), "was killed")
	}
	if left := b.mutations(); left != "0" {
		t.Errorf("%s mutations are left", left)
	}
}
