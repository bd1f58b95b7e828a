//go:build soak

package integration

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

var (
	soakTime = flag.Duration("soak", time.Minute, "how long the soak lasts")
	soakSeed = flag.Uint64("seed", 1, "the seed of the soak's work and faults")
)

const (
	soakClients = 4
	// The work pauses between rounds, for a look at the server at rest.
	soakRounds = 6
	// idsPerClient keeps the clients' jobs apart.
	idsPerClient = 1 << 40
)

// soakRunners are settings by name. A job of `everywhere` runs on both shards.
func soakRunners() map[string]string {
	return map[string]string{
		"nearby":     "threads = 4",
		"anywhere":   "cluster = 'c', shard = 'random', threads = 8",
		"everywhere": "cluster = 'c', shard = 'all'",
		"kept":       "cluster = 'c', shard = '2', durable = 1",
		"shedding":   "cluster = 'c', threads = 1, max_queue_size = 5",
		"waited":     "cluster = 'c', mode = 'synchronous'",
	}
}

// submission is one INSERT, whose jobs have consecutive ids.
type submission struct {
	runner       string
	first, count int
	fate         fate
}

type fate int

const (
	accepted fate = iota
	// rolledBack jobs must never run.
	rolledBack
	// doubtful jobs are of an INSERT that failed or was cut off: all of them were queued, or none.
	doubtful
)

// soakClient is one user's seeded stream of work.
type soakClient struct {
	db          database
	random      *rand.Rand
	conn        *pgx.Conn
	nextID      int
	submissions []submission
}

func (c *soakClient) work(ctx context.Context, t *testing.T) {
	runners := slices.Sorted(maps.Keys(soakRunners()))
	for ; ctx.Err() == nil; time.Sleep(time.Duration(c.random.IntN(40)) * time.Millisecond) {
		if c.conn == nil || c.conn.IsClosed() {
			if c.conn, _ = pgx.Connect(t.Context(), c.db.url()); c.conn == nil {
				continue // The home server is away.
			}
		}
		c.step(t, runners[c.random.IntN(len(runners))])
	}
	if c.conn != nil {
		c.conn.Close(t.Context())
	}
}

// step does one thing. Its errors are the faults' doing; the audit judges the result.
func (c *soakClient) step(t *testing.T, runner string) {
	try := func(sql string) bool {
		_, err := tryQuery(t, c.conn, sql)
		if errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s hangs", sql)
		}
		if failure, ok := errors.AsType[*pgconn.PgError](err); ok &&
			(failure.Code[:2] == "XX" || failure.Code[:2] == "42") {
			t.Errorf("%s: %v", sql, err)
		}
		return err == nil
	}
	s := submission{runner: runner, first: c.nextID, count: 1 + c.random.IntN(12)}
	insert := ledgerJobs(runner, s.first, s.count, 0)
	submit := func(sql string, intended fate) {
		s.fate = intended
		if !try(sql) && intended == accepted {
			s.fate = doubtful
		}
		if c.conn.PgConn().TxStatus() != 'I' {
			try("ROLLBACK")
		}
		c.nextID += s.count
		c.submissions = append(c.submissions, s)
	}
	switch c.random.IntN(16) {
	case 0:
		submit("BEGIN; "+insert+"; COMMIT", accepted)
	case 1:
		submit("BEGIN; "+insert+"; ROLLBACK", rolledBack)
	case 2:
		try(fmt.Sprintf("ALTER TABLE anywhere MODIFY SETTING threads = %d", 1+c.random.IntN(8)))
	case 3:
		try("SYSTEM CANCEL QUERY RUNNER " + runner)
	case 4:
		name := fmt.Sprintf("passing_%d", c.nextID/idsPerClient)
		try(fmt.Sprintf(`CREATE OR REPLACE TABLE %[1]s (query String) ENGINE = QueryRunner;
			INSERT INTO %[1]s SELECT 'SELECT 1' FROM numbers(100); DROP TABLE %[1]s`, name))
	case 5:
		try("SELECT status, count(*) FROM system.asynchronous_loader GROUP BY status")
	case 6:
		try("SELECT countIf(status = 'OK') FROM system.query_runner_log")
	case 7:
		try("SELECT number, toString(number) FROM numbers(20000)")
	case 8: // A client vanishes in the middle of a result.
		c.conn.PgConn().Exec(t.Context(), "SELECT number FROM system.numbers").NextResult()
		c.conn.PgConn().Conn().Close()
		c.conn = nil
	default:
		submit(insert, accepted)
	}
}

// harm strikes and mends one victim after another, and reloads the server now and then.
func harm(ctx context.Context, t *testing.T, random *rand.Rand, s *server, victims []victim) {
	pause := func(most time.Duration) { time.Sleep(time.Duration(random.Int64N(int64(most)))) }
	for pause(2 * time.Second); ctx.Err() == nil; pause(3 * time.Second) {
		fault, v := faults()[random.IntN(len(faults()))], victims[random.IntN(len(victims))]
		fault.strike(t, v)
		pause(time.Second)
		if random.IntN(4) == 0 {
			s.reload(t)
		}
		fault.mend(t, v)
	}
}

func TestSoak(t *testing.T) {
	t.Logf("seed %d, for %v", *soakSeed, *soakTime)
	// The home server comes first, so a shard's number is its index.
	victims := []victim{newVictim(t), newVictim(t), newVictim(t)}
	s := startServer(t, clusterOf(victims[0].dsn(), []string{victims[1].dsn()}, []string{victims[2].dsn()}))
	conn := s.connect(t)
	for name, settings := range soakRunners() {
		mustExec(t, conn, "CREATE TABLE "+name+" (query String, name String) ENGINE = QueryRunner SETTINGS "+settings)
	}
	var clients []*soakClient
	for i := range soakClients {
		clients = append(clients, &soakClient{
			db: s.database("default"), random: rand.New(rand.NewPCG(*soakSeed, uint64(i))), nextID: i * idsPerClient,
		})
	}
	random := rand.New(rand.NewPCG(*soakSeed, soakClients))

	var atRest []samples
	for range soakRounds {
		ctx, cancel := context.WithTimeout(t.Context(), *soakTime/soakRounds)
		var working sync.WaitGroup
		for _, client := range clients {
			working.Go(func() { client.work(ctx, t) })
		}
		harm(ctx, t, random, s, victims)
		working.Wait()
		cancel()
		awaitText(t, conn, "SELECT count(*) FROM system.query_runners WHERE pending > 0", "0")
		eventually(t, "the clients' sessions to end", func() bool {
			return s.metrics(t).sum("clickrunner_client_connections") == 1
		})
		atRest = append(atRest, s.metrics(t))
	}
	checkFlat(t, atRest)

	awaitText(t, conn, "SELECT toInt8(count() > 0) FROM system.query_runner_log", "1")
	outcomes := outcomesOf(t, conn, "name != ''")
	var runs []map[string]int
	for _, v := range victims {
		runs = append(runs, runsIn(v.node.Query(t, readLedger)))
	}
	for _, client := range clients {
		for _, submission := range client.submissions {
			submission.audit(t, outcomes, runs)
		}
	}
	wantText(t, conn,
		"SELECT count(*) FROM system.query_runners WHERE submitted <> succeeded + failed + canceled + discarded", "0")
	for name := range soakRunners() {
		wantText(t, conn,
			"SELECT uniqExact(job_id), countIf(name = '') FROM system.query_runner_log WHERE runner = '"+name+"'",
			queryText(t, conn, "SELECT submitted, 0 FROM system.query_runners WHERE name = '"+name+"'"))
	}
	t.Log("outcomes:\n" +
		queryText(t, conn, "SELECT toString(status), count() FROM system.query_runner_log GROUP BY status"))
	if len(runs[0]) == 0 || len(runs[1]) == 0 || len(runs[2]) == 0 {
		t.Error("a node ran no job")
	}
}

func (s submission) audit(t *testing.T, outcomes map[string][]outcome, runs []map[string]int) {
	want := 1
	if s.runner == "everywhere" {
		want = 2
	}
	if s.fate == rolledBack || s.fate == doubtful && outcomes[strconv.Itoa(s.first)] == nil {
		want = 0
	}
	for i := range s.count {
		id := strconv.Itoa(s.first + i)
		got := outcomes[id]
		if len(got) != want || want == 2 && got[0].shard == got[1].shard {
			t.Errorf("job %s of %+v has the outcomes %v, and ran %d times",
				id, s, got, runs[0][id]+runs[1][id]+runs[2][id])
			continue
		}
		unexplained := runs[0][id] + runs[1][id] + runs[2][id]
		for _, outcome := range got {
			ran := runs[must(strconv.Atoi(outcome.shard))(t)][id]
			checkJob(t, id, outcome, ran)
			unexplained -= ran
		}
		if unexplained != 0 {
			t.Errorf("job %s of %s ran where its outcomes %v do not say", id, s.runner, got)
		}
	}
}

// checkFlat compares the server at rest in the first and the second half. A leak
// lifts even the lowest of the later figures above the highest of the earlier.
func checkFlat(t *testing.T, atRest []samples) {
	for name, gauge := range map[string]struct {
		read  func(samples) float64
		slack float64
	}{
		"goroutines": {func(s samples) float64 { return s.sum("go_goroutines") }, 5},
		"descriptors other than pooled connections": {func(s samples) float64 {
			return s.sum("process_open_fds") - s.sum("clickrunner_clickhouse_connections")
		}, 5},
		"pooled connections": {func(s samples) float64 { return s.sum("clickrunner_clickhouse_connections") }, 30},
		// The collector's goal is twice the live heap.
		"live heap in MB": {func(s samples) float64 { return s.sum("go_memstats_next_gc_bytes") / 2e6 }, 16},
	} {
		var figures []float64
		for _, sample := range atRest {
			figures = append(figures, gauge.read(sample))
		}
		t.Logf("%s: %.0f", name, figures)
		if half := len(figures) / 2; slices.Min(figures[half:]) > slices.Max(figures[:half])+gauge.slack {
			t.Errorf("%s keep growing", name)
		}
	}
}

func TestSoakOfABackfill(t *testing.T) {
	const roundTime = 3 * time.Second
	t.Logf("seed %d", *soakSeed)
	backfillThroughFaults(t, *soakSeed+1, int(*soakTime/roundTime))
}
