package integration

import (
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestARowThatTheServerRefusesHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{Users: []testnode.User{{
		Name: "service", Password: userPassword, Grants: leastServiceGrants,
		Profile: "<max_memory_usage>40000000</max_memory_usage>",
	}}})
	s := startServer(t, serverOptions{home: node.DSNAs("service", userPassword)})
	conn := s.connect(t)
	for _, runner := range []string{"large", "barred", "plain"} {
		mustExec(t, conn,
			"CREATE TABLE "+runner+" (query String) ENGINE = QueryRunner; SYSTEM STOP QUERY RUNNER "+runner)
		mustExec(t, conn, "INSERT INTO "+runner+" SELECT 'SELECT ' || toString(number) FROM numbers(20)")
	}
	const counts = "SELECT runner, count(*), count(DISTINCT job_id) FROM system.query_runner_log GROUP BY 1 ORDER BY 1"
	wantText(t, conn, counts, "")
	node.Query(t,
		"ALTER TABLE clickrunner.query_runner_log ADD CONSTRAINT c CHECK (runner, query) != ('barred', 'SELECT 7')")
	mustExec(t, conn,
		"INSERT INTO large SELECT 'SELECT ' || repeat(repeat(' ', 1000), 20000 + number) || '1' FROM numbers(1)")
	mustExec(t, conn,
		"SYSTEM CANCEL QUERY RUNNER barred; SYSTEM CANCEL QUERY RUNNER large; SYSTEM CANCEL QUERY RUNNER plain")

	for range 2 {
		conn, notices := s.database("default").connectWithNotices(t)
		wantText(t, conn, counts, "barred|19|19\nlarge|21|21\nplain|20|20")
		if len(*notices) == 0 {
			t.Error("nothing says that a row is missing")
		}
		wantText(t, conn, "SELECT right(query, 25), is_masked FROM system.query_runner_log WHERE length(query) > 100",
			"[CUT from 20000008 bytes]|1")
		mustExec(t, conn, "SYSTEM WAIT QUERY RUNNER plain STRICT ALL")
		wantError(t, conn, "SYSTEM WAIT QUERY RUNNER barred STRICT ALL", sqlstate.ObjectNotInPrerequisiteState)
		wantError(t, conn, "SYSTEM RETRY QUERY RUNNER barred", sqlstate.ObjectNotInPrerequisiteState)
		s.stop(t)
		s.restart(t)
	}

	node.Query(t, "ALTER TABLE clickrunner.query_runner_log DROP CONSTRAINT c")
	conn = s.connect(t)
	awaitText(t, conn, counts, "barred|20|20\nlarge|21|21\nplain|20|20")
	s.awaitMetric(t, "history_refused_rows 0")
	mustExec(t, conn, "SYSTEM WAIT QUERY RUNNER barred STRICT ALL")
}
