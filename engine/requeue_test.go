package engine

import (
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
)

func TestCancelAndRetryDoNotRepeatShortWrites(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "threads=4")
	f.insert(r, repeat(4, func(int) Row {
		return Row{Query: "INSERT INTO ran (n) SELECT 1 + sleep(0.1)", Database: f.database}
	})...)
	f.eventually("a job to start", func() bool { return r.Load().Running > 0 || r.Load().Pending == 0 })
	canceled, err := r.Cancel(t.Context())
	f.check(err)
	b, skipped, err := f.session.Retry(t.Context(), r, RetryRequest{})
	f.check(err)
	if canceled != int64(b.Len()+skipped) {
		t.Errorf("%d jobs were cancelled, %d queued again and %d left", canceled, b.Len(), skipped)
	}
	_, err = b.Wait(t.Context(), nil)
	f.check(err)
	f.wantRows(0, "SELECT count() <= 4 FROM $.ran", "1")
}

func TestRetryLeavesAHalfDoneWriteUnlessItIsNamed(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "")
	half := Row{Database: f.database, Query: "INSERT INTO ran (n) " + slow + ", min_insert_block_size_rows = 1"}
	first := f.insert(r, named(half, "half"), named(f.leaving(1), "behind", "half")).FirstID()
	f.eventually("written rows", func() bool {
		return nodes[0].Query(t,
			"SELECT max(written_rows) > 10 FROM system.processes WHERE query_id LIKE '"+f.instance+"-%'") == "1"
	})
	_, err := r.Cancel(t.Context())
	f.check(err)
	r.Stop()
	f.retry(f.session, r, RetryRequest{}, 0, 2)
	f.retry(f.session, r, RetryRequest{Only: map[uint64]bool{first + 1: true}}, 0, 1)
	f.retry(f.session, r, RetryRequest{Only: map[uint64]bool{first: true, first + 1: true}}, 2, 0)
}

func TestRetryWaitsForEveryShardOfASpooledJob(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "cluster='pair' shard='all' threads=1 max_queue_size=1 overflow='spool'")
	r.Stop()
	last := f.insert(r, repeat(2000, f.leaving)...).FirstID() + 1999
	cancelOn := func(shard int) {
		record := history.Record{
			JobID: last, RunnerID: r.ID(), Query: "SELECT 1", Status: history.Canceled, IsFinal: true,
			Shard: shard, Scheduled: time.Now(), Finished: time.Now(),
		}
		f.History().Write(record.Append(nil))
	}
	cancelOn(1)
	f.retry(f.session, r, RetryRequest{Everyone: true}, 0, 0)
	cancelOn(2)
	f.retry(f.session, r, RetryRequest{Everyone: true}, 1, 0)
}

func TestAStatedHistoryTTLChangesTheTable(t *testing.T) {
	f := newFixture(t)
	for _, step := range []struct {
		ttl  time.Duration
		want string
	}{{0, "2592000"}, {time.Hour, "3600"}, {0, "3600"}} {
		f.config.HistoryTTL = step.ttl
		f.restart()
		f.check(f.History().Flush(t.Context()))
		f.wantRows(0, "SELECT extract(engine_full, 'Second.([0-9]+)') FROM system.tables "+
			"WHERE name = 'query_runner_log' AND database = '"+f.database+"'", step.want)
	}
}
