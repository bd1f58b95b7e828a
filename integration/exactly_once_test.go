package integration

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// way is a runner that backfills a table of its own name.
type way struct {
	name, settings, engine, cleanup string
	// needsRetry says that it does not resume after a crash by itself.
	needsRetry bool
	// isRerun says that each round inserts all of its jobs so far, under their names.
	isRerun bool
}

func ways() []way {
	const resumes = ", durable = 1, max_retries = 200"
	return []way{
		{name: "idempotent", settings: ", idempotent = 1" + resumes, engine: "ReplacingMergeTree"},
		{name: "cleaned", settings: resumes, engine: "MergeTree", cleanup: "ALTER TABLE cleaned DROP PARTITION {}"},
		{name: "appended", settings: ", atomic = 'append'" + resumes, engine: "MergeTree"},
		{name: "replaced", settings: ", atomic = 'replace'" + resumes, engine: "MergeTree"},
		{
			name: "rolled", settings: ", atomic = 'append', replica = 'all', rollout = 'serial', " +
				"throttle_query = 'SELECT rand() % 4 = 0'" + resumes, engine: "MergeTree",
		},
		{name: "journaled", settings: ", atomic = 'append', max_retries = 200", engine: "MergeTree", needsRetry: true},
		{
			name: "rerun", settings: ", atomic = 'append', rollout = 'canary', unique_names = 1, max_retries = 200",
			engine: "MergeTree", needsRetry: true, isRerun: true,
		},
		{name: "plain", engine: "MergeTree", needsRetry: true},
	}
}

const (
	rowsPerJob = 200
	// fillJob stores its rows in four blocks. In one second of four, it fails after two of them, as if Keeper had.
	fillJob = "INSERT INTO %s SELECT {0}, number + sleep(0.02) + " +
		"throwIf(number >= 100 AND {0} %% 3 = 0 AND toSecond(now()) %% 4 = 0, ''planted'', toInt16(999)) " +
		"FROM numbers(200) SETTINGS max_block_size = 50, min_insert_block_size_rows = 50, max_threads = 1, " +
		"allow_custom_error_code_in_throwif = 1"
)

// stormyBackfill is every way on two shards, with a proxy that is killed now and then.
type stormyBackfill struct {
	*server
	t      *testing.T
	random *rand.Rand
	shards []victim
	conn   *pgx.Conn
	jobs   int
}

func TestABackfillLandsExactlyOnceThroughFaults(t *testing.T) {
	t.Parallel()
	backfillThroughFaults(t, 1, 8)
}

// backfillThroughFaults judges by the tables' rows alone.
func backfillThroughFaults(t *testing.T, seed uint64, rounds int) {
	b := &stormyBackfill{t: t, random: rand.New(rand.NewPCG(seed, 0)), shards: []victim{newVictim(t), newVictim(t)}}
	home := testnode.Start(t, testnode.Options{})
	b.server = startServer(t, clusterOf(home.DSN(), []string{b.shards[0].dsn()}, []string{b.shards[1].dsn()}))
	b.conn = b.connect(t)
	for _, w := range ways() {
		for _, shard := range b.shards {
			shard.node.Query(t, fmt.Sprintf("CREATE TABLE %s (job UInt32, n UInt64) ENGINE = %s PARTITION BY job "+
				"ORDER BY (job, n)", w.name, w.engine))
		}
		mustExec(t, b.conn,
			"CREATE TABLE fill_"+w.name+" (query String, cleanup String, name String) ENGINE = QueryRunner "+
				"SETTINGS cluster = 'c', shard = 'all', threads = 2"+w.settings)
	}
	for round := range rounds {
		b.queue(3)
		b.pause(300 * time.Millisecond)
		b.strike(round)
		b.checkAtomic()
	}
	for _, w := range ways() {
		b.finish(w)
	}
	for _, shard := range b.shards {
		eventually(t, "the staging tables to go", func() bool { return shard.node.Query(t, countStaging) == "0" })
	}
	t.Log("attempts:\n" + queryText(t, b.conn, "SELECT runner, toString(status), toString(effect), count() "+
		"FROM system.query_runner_log GROUP BY ALL ORDER BY ALL"))
}

func (b *stormyBackfill) pause(most time.Duration) {
	time.Sleep(time.Duration(b.random.Int64N(int64(most))))
}

func (b *stormyBackfill) queue(count int) {
	for _, w := range ways() {
		if w.isRerun {
			b.rerun(w, b.jobs+count)
			continue
		}
		mustExec(b.t, b.conn, fmt.Sprintf("INSERT INTO fill_%s SELECT format('"+fillJob+"', number), "+
			"replaceAll('%s', '{}', toString(number)) FROM numbers(%d, %d)", w.name, w.name, w.cleanup, b.jobs, count))
	}
	b.jobs += count
}

// rerun may be refused while a job's staged rows are being added. A later one makes up for that.
func (b *stormyBackfill) rerun(w way, count int) {
	_, err := tryQuery(b.t, b.conn, fmt.Sprintf("INSERT INTO fill_%s SELECT format('"+fillJob+"', number), '', "+
		"toString(number) FROM numbers(%d)", w.name, w.name, count))
	if err != nil {
		wantState(b.t, err, sqlstate.ObjectNotInPrerequisiteState)
	}
}

// strike takes each kind of fault in turn, so that a short run has them all.
func (b *stormyBackfill) strike(round int) {
	t, v := b.t, b.shards[b.random.IntN(len(b.shards))]
	switch kind := round % (len(faults()) + 4); kind {
	case 0, 1:
		b.kill()
		b.restart(t)
		b.conn = b.connect(t)
	case 2:
		b.signal(t, syscall.SIGSTOP)
		b.pause(time.Second)
		b.signal(t, syscall.SIGCONT)
	case 3: // The proxy dies while what it has sent is still on its way.
		v.link.Set(faultproxy.Stall)
		b.pause(300 * time.Millisecond)
		b.kill()
		b.restart(t)
		b.conn = b.connect(t)
		v.link.Set(faultproxy.Pass)
	default:
		fault := faults()[kind-4]
		fault.strike(t, v)
		b.pause(time.Second)
		fault.mend(t, v)
	}
}

// checkAtomic looks as a reader would: a job's rows are all there, or none.
func (b *stormyBackfill) checkAtomic() {
	for _, shard := range b.shards {
		for _, table := range []string{"appended", "replaced", "rolled", "journaled", "rerun"} {
			wantOn(b.t, shard.node,
				fmt.Sprintf("SELECT job FROM %s GROUP BY job HAVING count() != %d", table, rowsPerJob), "")
		}
	}
}

func (b *stormyBackfill) finish(w way) {
	t, runner := b.t, "QUERY RUNNER fill_"+w.name
	mustExec(t, b.conn, "SYSTEM WAIT "+runner)
	if w.isRerun {
		b.rerun(w, b.jobs)
	}
	if w.needsRetry {
		mustExec(t, b.conn, "SYSTEM RETRY "+runner)
	}
	_, strict := tryQuery(t, b.connect(t), "SYSTEM WAIT "+runner+" STRICT")
	if strict != nil && w.name != "plain" {
		t.Errorf("%s: %v\n%s", w.name, strict, queryText(t, b.conn, "SYSTEM RETRY "+runner+" DRY RUN"))
	}
	table := w.name
	if w.engine == "ReplacingMergeTree" {
		table += " FINAL"
	}
	for _, shard := range b.shards {
		wantOn(t, shard.node, "SELECT job, n FROM "+table+" GROUP BY ALL HAVING count() > 1 LIMIT 3", "")
		if strict == nil {
			wantOn(t, shard.node, "SELECT count() FROM "+table, fmt.Sprint(b.jobs*rowsPerJob))
		}
	}
}
