package engine

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
)

func TestPendingJobsSayWhatTheyWaitFor(t *testing.T) {
	var link *faultproxy.Proxy
	f := newFixture(t, breakable(&link))
	link.Set(faultproxy.Reset)
	f.insert(f.create("away", "cluster='second' priority=3"), f.leaving(1))
	f.awaitWaits("1 1 unreachable")
	busy := f.create("busy", "cluster='pair' shard='all' rollout='serial' threads=1 priority=3")
	f.insert(busy, named(Row{Query: slow}, "a"), named(f.leaving(1), "b", "a"), onShard(f.leaving(1), 1))
	f.awaitRunning(0, 1)
	f.insert(f.create("outranked", ""), Row{Query: "CREATE USER u IDENTIFIED BY 'secret'"})
	stopped := f.create("stopped", "")
	stopped.Stop()
	f.insert(stopped, f.leaving(1))
	f.awaitWaits("1 1 unreachable; 2 1; 2 2 dependency; 3 1 dependency; 3 2 dependency; 4 1 thread; " +
		"5 0 priority; 6 0 stopped")

	f.eventually("progress", func() bool {
		for j := range f.PendingJobs(nil) {
			if strings.Contains(j.Query, "secret") {
				t.Fatal(j.Query)
			}
			if j.WaitReason == "" && j.ReadRows > 0 {
				f.wantRows(0, "SELECT total_rows_approx FROM system.processes WHERE query_id = '"+j.QueryID+"'",
					fmt.Sprint(j.TotalRows))
				return j.Replica == nodes[0].Addr && j.Attempt == 1
			}
		}
		return false
	})
}

func TestAJobThatWaitsForARetryShowsItsLastError(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "max_retries=100")
	f.insert(r, Row{
		Query: "SELECT throwIf(1, 'planted', toInt16(999)) SETTINGS allow_custom_error_code_in_throwif = 1",
	})
	f.eventually("a retry", func() bool {
		for j := range f.PendingJobs(nil) {
			return j.WaitReason == ForRetry && j.Attempt > 1 && strings.Contains(j.LastError, "planted")
		}
		return false
	})
	if r.Load().Retries == 0 {
		t.Error("no retry is counted")
	}
}

func TestAJobIsListedOnceWhileOthersEnd(t *testing.T) {
	e := unconnected(t, "")
	r, s := createUnconnected(t, e, "r", "threads=1"), e.NewSession(nil)
	const batches, each = 50, 400
	r.Stop()
	for range batches {
		addRows(t, s, r, each, new(free(0)))
	}
	r.Start()
	for r.Load().Pending > 0 {
		seen := map[uint64]int{}
		for j := range e.PendingJobs(nil) {
			seen[j.ID]++
		}
		// With one thread they end in order, so the last ones were pending throughout.
		firstLeft := uint64(batches*each-r.Load().Pending) + 2
		for id := uint64(1); id <= batches*each; id++ {
			if seen[id] > 1 || seen[id] == 0 && id >= firstLeft {
				t.Fatalf("job %d is listed %d times", id, seen[id])
			}
		}
	}
}

func TestCancellingChosenJobsLeavesTheOthers(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "cluster='second' threads=1")
	f.insert(r, Row{Query: slow})
	f.awaitRunning(1, 1)
	const count = 3 * windowJobs
	f.insert(r, repeat(count, free)...)
	f.insert(r, repeat(count, func(n int) Row { return at(free(n), time.Duration(count-n)*time.Microsecond) })...)
	f.insert(r, repeat(count, func(n int) Row { return named(free(n), fmt.Sprint(n)) })...)
	odd := map[uint64]bool{}
	for j := range f.PendingJobs(nil) {
		odd[j.ID] = j.ID%2 == 1
	}
	canceled, err := r.CancelJobs(t.Context(), odd, "a test", "admin")
	if canceled != 3*count/2+1 || err != nil {
		t.Errorf("cancelled %d: %v", canceled, err)
	}
	f.wait(r, Tally{Canceled: 3*count/2 + 1, Failed: 3 * count / 2})
	f.wantHistory("DISTINCT job_id % 2, status, canceled_by = 'admin'", "ORDER BY 1", "0 FAILED 0; 1 CANCELED 1")
}
