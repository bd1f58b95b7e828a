package engine

import (
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
)

func TestCancelAndRetryDoNotRepeatShortWrites(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "threads=4")
	first := f.insert(r, repeat(4, func(int) Row {
		return Row{Query: "INSERT INTO ran (n) SELECT 1 + sleep(0.1)", Database: f.database}
	})...).FirstID()
	f.eventually("a job to start", func() bool { return r.Load().Running > 0 || r.Load().Pending == 0 })
	canceled, err := r.Cancel(t.Context(), "admin")
	f.check(err)
	report, batches, err := f.session.Retry(t.Context(), r, RetryRequest{Only: only(first, 4)})
	f.check(err)
	if canceled != int64(len(report.jobs)) {
		t.Errorf("%d jobs were cancelled, and the retry tells of %d", canceled, len(report.jobs))
	}
	for _, b := range batches {
		_, err = b.Wait(t.Context(), nil)
		f.check(err)
	}
	f.wantRows(0, "SELECT count() <= 4 FROM $.ran", "1")
}

func only(first uint64, count uint64) map[uint64]bool {
	ids := map[uint64]bool{}
	for n := range count {
		ids[first+n] = true
	}
	return ids
}

func TestRetryLeavesAHalfDoneWriteUnlessItIsForced(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "")
	half := Row{Database: f.database, Query: "INSERT INTO ran (n) " + slow + ", min_insert_block_size_rows = 1"}
	first := f.insert(r, named(half, "half"), named(f.leaving(1), "behind", "half")).FirstID()
	f.eventually("written rows", func() bool {
		return nodes[0].Query(t,
			"SELECT max(written_rows) > 10 FROM system.processes WHERE query_id LIKE '"+f.instance+"-%'") == "1"
	})
	_, err := r.Cancel(t.Context(), "admin")
	f.check(err)
	r.Stop()
	f.retry(f.session, r, RetryRequest{}, 0, 2)
	f.retry(f.session, r, RetryRequest{Only: only(first, 2)}, 0, 2)
	f.retry(f.session, r, RetryRequest{Only: only(first+1, 1), Force: true}, 0, 1)
	f.retry(f.session, r, RetryRequest{Only: only(first, 2), Force: true}, 2, 0)
}

func TestRetryTakesEachShardOnceWheneverItsRowArrives(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "cluster='pair' shard='all'")
	r.Stop()
	for shard := 1; shard <= 2; shard++ {
		f.journal.Write((&history.Record{
			JobID: 7, RunnerID: r.ID(), Query: f.leaving(1).Query, Database: f.database, Status: history.Canceled,
			IsFinal: true, Shard: shard, Slot: history.NewSlot(shard, 0), Scheduled: time.Now(), Finished: time.Now(),
		}).Append(nil))
		f.loader.ReserveIDs(10)
		f.retry(f.session, r, RetryRequest{Everyone: true}, 1, 0)
		f.retry(f.session, r, RetryRequest{Everyone: true}, 0, 0)
	}
	r.Start()
	f.wait(r, Tally{Succeeded: 2})
	for node := range nodes {
		f.wantRows(node, "SELECT count() FROM $.ran", "1")
	}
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
