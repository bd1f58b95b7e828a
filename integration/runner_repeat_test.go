package integration

import (
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func TestAWriteThatFailsPartWayIsNotSentAgain(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn, `CREATE TABLE hits (d Date) ENGINE = MergeTree ORDER BY d;
		CREATE MATERIALIZED VIEW days ENGINE = MergeTree PARTITION BY d ORDER BY d AS SELECT d FROM hits;
		CREATE TABLE r (query String, database String DEFAULT '`+
		db.name+`') ENGINE = QueryRunner SETTINGS max_retries = 3;
		INSERT INTO r VALUES ('INSERT INTO hits SELECT toDate(19000) + number FROM numbers(365)');
		SYSTEM WAIT QUERY RUNNER r`)
	wantText(t, conn, loggedJobs(db, "attempt, status"), "1|FAILED")
	wantText(t, conn, "SELECT count(*) <= 365 FROM hits", "t")
}

func TestStrictSeesAFailureFromANewConnection(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	mustExec(t, db.connect(t), `CREATE TABLE r (query String) ENGINE = QueryRunner;
		INSERT INTO r VALUES ('SELECT throwIf(1)');
		SYSTEM WAIT QUERY RUNNER r`)
	wantError(t, db.connect(t), "SYSTEM WAIT QUERY RUNNER r STRICT", sqlstate.ExternalRoutineException)
}
