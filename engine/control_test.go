package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/loader"
)

func (f *fixture) job(id uint64) Job {
	f.Helper()
	found, ok := f.FindJob(id)
	if !ok {
		f.Fatalf("job %d is not pending", id)
	}
	return found
}

// ran lists the jobs that were started, in order, counting from first.
func (f *fixture) ran(first uint64) (jobs []int) {
	for _, outcome := range f.observed() {
		if !outcome.Started.IsZero() {
			jobs = append(jobs, int(outcome.JobID-first))
		}
	}
	return jobs
}

func TestCancellingStopsTheQueryOnTheServer(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "cluster='second' threads=2")
	first := f.insert(r, named(Row{Query: slow}, "a"), Row{Query: slow}, named(free(0), "b", "a")).FirstID()
	f.awaitRunning(1, 2)
	f.check(f.job(first).Cancel(t.Context(), "admin"))
	f.awaitRunning(1, 1)
	f.insert(r, repeat(3000, func(int) Row { return Row{Query: slow} })...)
	_, err := r.Cancel(t.Context(), "admin")
	f.check(err)
	f.awaitRunning(1, 0)
	f.wait(r, Tally{Canceled: 3003})
	f.wantHistory("status, count(), uniqExact(job_id), countIf(query = '')", "GROUP BY 1", "CANCELED 3003 3003 0")
	if _, found := f.FindJob(first); found {
		t.Error("a finished job is found")
	}

	b := f.insert(r, Row{Query: slow}, Row{Query: slow}, Row{Query: slow})
	f.insert(r, f.leaving(1))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := b.Wait(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	f.wait(r, Tally{Succeeded: 1, Canceled: 3})
}

func TestJobsCanBeSteeredWhereverTheyWait(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "threads=1")
	r.Stop()
	first := f.insert(r, repeat(3000, free)...).FirstID()
	f.insert(r, named(Row{Query: "SELECT 1"}, "a"), named(Row{Query: "SELECT 1"}, "b", "a"), named(free(0), "c"))
	for _, n := range []uint64{5, 2500, 3002} {
		f.check(f.job(first+n).Cancel(t.Context(), "admin"))
	}
	for _, n := range []uint64{7, 2999, 3001} {
		f.job(first + n).Prioritize()
	}

	states, seen := map[loader.State]int{}, map[uint64]bool{}
	for info := range f.Jobs(nil) {
		states[info.State]++
		seen[info.ID] = true
	}
	if len(seen) != 3003 || states[loader.Ready] != 2999 ||
		states[loader.Blocked] != 1 || states[loader.Finished] != 3 {
		t.Errorf("%d jobs are listed: %v", len(seen), states)
	}
	r.Start()
	f.wait(r, Tally{Succeeded: 2, Failed: 2998, Canceled: 3})
	if ran := f.ran(first); len(ran) != 3000 || !slices.Equal(ran[:10], []int{3000, 3001, 2999, 7, 0, 1, 2, 3, 4, 6}) {
		t.Errorf("%d jobs ran, from %v", len(ran), ran[:10])
	}
}

func TestThreadsChangeWhileJobsAreQueued(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "cluster='second' threads=1")
	f.insert(r, repeat(5, func(int) Row { return Row{Query: slow} })...)
	f.awaitRunning(1, 1)
	f.alter(r, "threads=3")
	f.awaitRunning(1, 3)

	ctx, cancel := context.WithCancel(t.Context())
	_, err := f.session.Wait(ctx, r, func(progress Progress) {
		if got := progress.Notice().Message; got != "0 done, 0 failed, 5 left; time remaining unknown" {
			t.Errorf("the progress is %q", got)
		}
		for info := range f.Jobs(nil) {
			if info.Waiters != 1 {
				t.Errorf("job %d has %d waiters", info.ID, info.Waiters)
			}
		}
		cancel()
	})
	if !errors.Is(err, context.Canceled) || r.Load().Pending != 5 {
		t.Errorf("got %v, with %+v", err, r.Load())
	}
}

func TestDropWaitsForLocalJobsAndCancelsTheRest(t *testing.T) {
	f := newFixture(t)
	for node, c := range []struct{ settings, query, want string }{
		{"threads=1", "SELECT sleep(1.5)", "OK 1; CANCELED 2"},
		{"threads=1 cluster='second'", slow, "CANCELED 3"},
	} {
		r := f.create(fmt.Sprint("r", node), c.settings)
		held, err := batchOf(f.session, r, free(0))
		f.check(err)
		b := f.insert(r, Row{Query: c.query}, Row{Query: c.query}, named(free(0), "last"))
		f.eventually("a job to start", func() bool { return r.Load().Running == 1 })
		f.check(f.Drop(t.Context(), r.Name()))
		_, err = b.Wait(t.Context(), nil)
		f.wantState(err, sqlstate.QueryCanceled)
		f.wantState(f.session.Submit(t.Context(), held), sqlstate.UndefinedTable)
		f.wantHistory("status, count()", fmt.Sprintf("WHERE runner = 'r%d' GROUP BY 1 ORDER BY 1", node), c.want)
	}
}

func at(row Row, offset time.Duration) Row {
	row.EventTime = time.Unix(1700000000, 0).Add(offset)
	return row
}

// wantDue checks when the jobs were due, which no load on the machine changes.
func (f *fixture) wantDue(outcomes []Outcome, want ...time.Duration) {
	f.Helper()
	var got []time.Duration
	for _, outcome := range outcomes {
		got = append(got,
			outcome.Started.Add(-outcome.Lag).Sub(outcomes[0].Started.Add(-outcomes[0].Lag)).Round(time.Millisecond))
	}
	if !slices.Equal(got, want) {
		f.Errorf("the jobs were due at %v, want %v", got, want)
	}
}

func TestEventTimesKeepTheirGapsHoweverSlowTheTarget(t *testing.T) {
	const ms = time.Millisecond
	f := newFixture(t)
	r := f.create("r", "threads=1 speed=2")
	for i, name := range []string{"", "tracked"} {
		first := f.insert(r, named(at(free(0), 800*ms), name),
			at(Row{Query: "SELECT sleep(0.2)"}, 0), at(free(0), 100*ms)).FirstID()
		f.wait(r, Tally{Succeeded: 1, Failed: 2})
		outcomes := f.observed()[3*i:]
		f.wantDue(outcomes, 0, 50*ms, 400*ms)
		if outcomes[0].JobID != first+1 || outcomes[1].Lag < 150*ms ||
			outcomes[2].Started.Sub(outcomes[2].Scheduled) < 400*ms {
			t.Errorf("got %+v", outcomes)
		}
	}
}

func TestAJobThatWaitsForItsTimeHoldsNothingBack(t *testing.T) {
	f := newFixture(t)
	urgent, other := f.create("urgent", "threads=1 priority=3"), f.create("other", "")
	f.insert(urgent, at(free(0), 0), at(free(1), time.Hour), at(free(2), 2*time.Hour))
	for _, r := range []*Runner{urgent, other} {
		_, err := f.insert(r, free(0)).Wait(t.Context(), nil)
		f.check(err)
	}
	if pending := urgent.Load().Pending; pending != 2 {
		t.Errorf("%d jobs wait", pending)
	}
	f.alter(urgent, "speed=0")
	f.wait(urgent, Tally{Failed: 4})
}

func TestTheRateSpacesStartsAndDoesNotMakeUpForAPauseOrAHoldUp(t *testing.T) {
	const ms = time.Millisecond
	f := newFixture(t)
	r := f.create("r", "threads=1 max_queries_per_second=20")
	r.Stop()
	f.insert(r, Row{Query: "SELECT sleep(0.3)"}, free(0), free(0), free(0), free(0))
	time.Sleep(200 * ms)
	resumed := time.Now()
	r.Start()
	f.wait(r, Tally{Succeeded: 1, Failed: 4})
	for i, outcome := range f.observed()[1:] {
		if gap := outcome.Started.Sub(f.observed()[0].Finished); gap < time.Duration(i)*50*ms-startSlack {
			t.Errorf("%d jobs started within %v of a slow one's end", i+1, gap)
		}
	}
	if took := f.observed()[4].Started.Sub(resumed); took < 200*ms {
		t.Errorf("five jobs started within %v", took)
	}

	f.alter(r, "max_queries_per_second=0.001 threads=4")
	ok := Row{Query: "SELECT 1"}
	f.insert(r, named(ok, "a"), named(ok, "b", "a"), named(ok, "c", "a"))
	f.eventually("the first job", func() bool { return r.Load().Pending == 2 && r.Load().Running == 0 })
	f.alter(r, "max_queries_per_second=0")
	f.wait(r, Tally{Succeeded: 3})
}

func (f *fixture) retry(s *Session, r *Runner, request RetryRequest, queued, skipped int) {
	f.Helper()
	report, batches, err := s.Retry(f.Context(), r, request)
	f.check(err)
	total, left := 0, 0
	for _, b := range batches {
		total += b.Len()
	}
	for _, l := range report.jobs {
		if !l.chosen && l.hindrance != stillPending {
			left++
		}
	}
	if total != queued || left != skipped {
		f.Fatalf("queued %d and skipped %d, want %d and %d: %+v", total, left, queued, skipped, report.Decisions())
	}
}

func TestRetryRequeuesOnlyWhatIsOwed(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "cluster='pair' shard='all'")
	nodes[1].Query(t, "RENAME TABLE "+f.database+".ran TO "+f.database+".away")
	first := f.insert(r,
		named(f.leaving(2), "b", "a"), named(f.leaving(1), "a"), f.leaving(3), Row{Query: "SELECT 1"},
		named(Row{Query: "CREATE USER u IDENTIFIED BY 'secret' oops"}, "masked"),
		named(f.leaving(4), "behind", "masked")).FirstID()
	f.wait(r, Tally{Succeeded: 1, Failed: 3, Canceled: 2})
	f.retry(f.login("alice", password), r, RetryRequest{}, 0, 0)
	f.retry(f.session, r, RetryRequest{}, 3, 2)
	f.wait(r, Tally{Failed: 2, Canceled: 1})

	nodes[1].Query(t, "RENAME TABLE "+f.database+".away TO "+f.database+".ran")
	f.check(f.Rename(t.Context(), f.name("r"), f.name("renamed")))
	r.Stop()
	f.retry(f.session, r, RetryRequest{Only: map[uint64]bool{first: true}}, 2, 0)
	f.retry(f.session, r, RetryRequest{}, 1, 2)
	f.retry(f.session, r, RetryRequest{}, 0, 2)
	r.Start()
	f.wait(r, Tally{Succeeded: 3})
	f.retry(f.session, r, RetryRequest{}, 0, 2)
	for node := range nodes {
		f.wantRows(node, "SELECT arraySort(groupArray(n)), maxIf(at, n = 1) < maxIf(at, n = 2) FROM $.ran", "[1,2,3] 1")
	}
}

func TestWhatAShutdownDropsCanBeRetried(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "")
	r.Stop()
	row := f.leaving(1)
	row.Settings = setting("max_threads", "1")
	b := f.insert(r, row, f.leaving(2))
	f.restart()
	_, err := b.Wait(t.Context(), nil)
	f.wantState(err, sqlstate.AdminShutdown)

	r = f.runner("r")
	f.retry(f.session, r, RetryRequest{}, 2, 0)
	f.wait(r, Tally{Succeeded: 2})
	f.wantHistory("status, retry_of, settings", "ORDER BY job_id",
		"CANCELED 0 {'max_threads':'1'}; CANCELED 0 {}; OK 1 {'max_threads':'1'}; OK 2 {}")
	if last := f.observed()[3]; last.Status != history.OK || last.JobID <= 2 {
		t.Errorf("job %d ended %s", last.JobID, last.Status)
	}
}
