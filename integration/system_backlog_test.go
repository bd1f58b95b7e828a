package integration

import (
	"testing"
)

// The backlog is several of the blocks that the catalog reads at a time.
func TestLongBacklogIsReadBlockByBlock(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn, `CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS max_queue_size = 100000;
		SYSTEM STOP QUERY RUNNER r; INSERT INTO r SELECT 'SELECT 1' FROM numbers(30000)`)
	jobs := " FROM system.asynchronous_loader WHERE pool = '" + db.name + ".r' AND status = 'PENDING'"
	for _, sql := range []string{
		"SELECT job_id, job, is_ready, schedule_time" + jobs + " ORDER BY job_id DESC LIMIT 3 OFFSET 9000",
		"SELECT job_id % 3, status, count(*), sum(job_id % 1000), count(DISTINCT pool)" + jobs +
			" GROUP BY 1, 2 ORDER BY 1",
		"SELECT job_id, count(*)" + jobs + " GROUP BY job_id ORDER BY job_id LIMIT 2",
		"SELECT job_id, row_number() OVER (ORDER BY job_id DESC)" + jobs + " ORDER BY job_id LIMIT 2",
		"SELECT count(*)" + jobs + " AND job_id > (SELECT min(job_id) + 10" + jobs + ")",
	} {
		wantOwner(t, conn, sql, "catalog")
		wantText(t, conn, sql, queryText(t, db.connect(t, "dialect=clickhouse"), sql))
	}
	mustExec(t, conn, "BEGIN; DECLARE c CURSOR FOR SELECT status"+jobs+"; MOVE 20000 IN c")
	wantText(t, conn, "FETCH 1 FROM c", "PENDING")
	mustExec(t, conn, "COMMIT; DROP TABLE r")
}

func TestFunctionWithEffectsIsCalledOnlyForRowsWithinTheLimit(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	wantText(t, conn, "SELECT set_config('app.last', n::text, false) FROM pg_roles, generate_series(1, 9) n "+
		"ORDER BY abs(n - 4) LIMIT 1", "4")
	wantText(t, conn, "SHOW app.last", "4")
}
