package engine

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// crash closes the engine, and leaves the next one a copy of the store as it is now.
func (f *fixture) crash(r *Runner) {
	f.Helper()
	image, err := os.ReadFile(filepath.Join(f.config.Dir, "runners.db"))
	f.check(err)
	_, err = r.Cancel(f.Context(), "admin")
	f.check(err)
	f.close()
	f.config.Dir = f.TempDir()
	f.Cleanup(f.close)
	f.check(os.WriteFile(filepath.Join(f.config.Dir, "runners.db"), image, 0o600))
}

// counter counts a queue's batches.
type counter struct{ batches int }

func (c *counter) Batch(*store.Batch) error { c.batches++; return nil }
func (c *counter) Mark(store.Mark) error    { return nil }
func (c *counter) Rows([]byte) error        { return nil }

func (f *fixture) wantEmptyQueue(r *Runner) {
	f.Helper()
	var left counter
	f.check(r.queue.Load(&left))
	if left.batches > 0 {
		f.Errorf("%d batches are still on disk", left.batches)
	}
}

func TestADurableQueueResumesWithItsDependenciesAndPacing(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "durable=1")
	f.insert(r, named(f.leaving(0), "done"), named(free(0), "failed"))
	f.wait(r, Tally{Succeeded: 1, Failed: 1})
	f.insert(r, named(at(f.leaving(1), 0), "early"), named(at(f.leaving(100), time.Hour), "late"))
	f.eventually("the early job", func() bool { return r.Load().Succeeded == 2 })
	r.Stop()
	f.insert(r, named(f.leaving(3), "second", "first", "done"), named(f.leaving(2), "first", "early"))
	f.insert(r, named(f.leaving(4), "", "second"),
		named(f.leaving(101), "", "late"), named(f.leaving(-1), "", "failed"))
	f.insert(r, repeat(6, func(int) Row {
		return Row{Query: "INSERT INTO nowhere /*" + strings.Repeat("x", 1<<20) + "*/ VALUES"}
	})...)
	f.restart()

	r = f.runner("r")
	f.eventually("all that is due", func() bool { return r.Load().Tally == Tally{Succeeded: 3, Failed: 6, Pending: 2} })
	f.alter(r, "speed=0")
	f.wait(r, Tally{Succeeded: 2})
	f.wantRows(0, "SELECT groupArray(n) FROM (SELECT n FROM $.ran ORDER BY at)", "[0,1,2,3,4,100,101]")
	f.wantHistory("status, count(), uniqExact(job_id), countIf(length(query) > 1e6)",
		"GROUP BY 1 ORDER BY 1", "OK 7 7 0; FAILED 7 7 6; CANCELED 1 1 0")
	f.wantEmptyQueue(r)
	stored, err := os.ReadFile(filepath.Join(f.config.Dir, "runners.db"))
	if err != nil || strings.Contains(string(stored), testnode.Password) {
		t.Errorf("a password is on disk, or %v", err)
	}
}

func TestAJobInFlightAtACrashIsSettledAndNotRunAgain(t *testing.T) {
	var link, homeLink *faultproxy.Proxy
	f := newFixture(t, breakable(&link), func(f *fixture) {
		homeLink = faultproxy.Start(f.T, nodes[0].Addr)
		f.useHome(homeLink.Addr)
	})
	r := f.create("r", "durable=1 cluster='second' max_retries=3")
	late := func(n int, settings string) Row {
		return Row{
			Query:    fmt.Sprintf("INSERT INTO ran (n) SELECT %d + sleep(1) SETTINGS %s", n, settings),
			Database: f.database,
		}
	}
	homeLink.Set(faultproxy.Reset)
	f.insert(r, named(late(1, "log_queries = 1"), "logged"), named(late(2, "log_queries = 0"), "unlogged"),
		named(f.leaving(3), "after logged", "logged"), named(f.leaving(4), "after unlogged", "unlogged"))
	f.awaitRunning(1, 2)
	link.Set(faultproxy.Stall)
	f.awaitRunning(1, 0)
	f.crash(r)
	link.Set(faultproxy.Pass)
	homeLink.Set(faultproxy.Pass)

	f.open()
	r = f.runner("r")
	f.eventually("the outcomes", func() bool { return r.Load().Tally == Tally{Succeeded: 2, Failed: 1, Canceled: 1} })
	f.wantHistory("name, status, written_rows", "ORDER BY job_id",
		"logged OK 1; unlogged UNKNOWN 0; after logged OK 1; after unlogged CANCELED 0")
	f.wantRows(1, "SELECT arraySort(groupArray(n)) FROM $.ran", "[1,2,3]")
	f.retry(f.session, r, RetryRequest{}, 0, 2)
	f.wantEmptyQueue(r)
}

func TestHistoryWaitsOnDiskAndArrivesOnce(t *testing.T) {
	var link *faultproxy.Proxy
	f := newFixture(t, func(f *fixture) {
		link = faultproxy.Start(f.T, nodes[0].Addr)
		f.useHome(link.Addr)
	})
	runners := []*Runner{f.create("plain", "cluster='second'"), f.create("durable", "cluster='second' durable=1")}
	runAll := func() {
		for _, r := range runners {
			f.insert(r, repeat(10, free)...)
			f.wait(r, Tally{Failed: 10})
		}
	}
	f.wantHistory("count()", "", "0")
	link.LoseReplyTo("FORMAT RowBinaryWithNamesAndTypes")
	runAll()
	_ = f.History().Flush(t.Context()) // the first answer is lost

	link.Set(faultproxy.Reset)
	for range 2 {
		runAll()
		if f.History().Flush(t.Context()) == nil || f.History().Waiting() == 0 {
			t.Error("history claims to be written")
		}
	}
	f.close()
	link.Set(faultproxy.Pass)
	f.open()
	f.wantHistory("runner, count(), uniqExact(job_id)", "GROUP BY 1 ORDER BY 1", "durable 30 30; plain 30 30")

	nodes[0].Query(t, "ALTER TABLE "+f.database+".query_runner_log MODIFY COMMENT 'clickrunner job history, version 2'")
	f.restart()
	if err := f.History().Flush(t.Context()); err == nil || !strings.Contains(err.Error(), "newer clickrunner") {
		t.Errorf("got %v", err)
	}
}

func TestACancellationOutlivesACrash(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "durable=1")
	r.Stop()
	first := f.insert(r, f.leaving(1), f.leaving(2)).FirstID()
	f.check(f.job(first).Cancel(t.Context(), "admin"))
	f.crash(r)
	f.open()
	r = f.runner("r")
	f.eventually("the other job", func() bool { return r.Load().Tally == Tally{Succeeded: 1} })
	f.wantRows(0, "SELECT n FROM $.ran", "2")
}

func TestAStoppedDurableRunnerStaysStopped(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "durable=1")
	f.check(r.StopFor("alice"))
	f.insert(r, f.leaving(1))
	f.restart()
	r = f.runner("r")
	if load := r.Load(); !load.Stopped || load.StoppedBy != "alice" || load.Pending != 1 {
		t.Fatalf("after a restart: %+v", load)
	}
	f.check(r.StartAndSync())
	f.eventually("the job", func() bool { return r.Load().Succeeded == 1 })
	f.restart()
	if f.runner("r").Load().Stopped {
		t.Error("it is stopped again")
	}
}

func TestADropThatACrashCutsShortStillRecordsItsJobs(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "durable=1")
	r.Stop()
	f.insert(r, f.leaving(1), f.leaving(2))
	f.check(f.store.ChangeTables([]runnerdef.Name{r.Name()}, nil)) // the first step of DROP
	for range 2 {
		f.restart()
		f.closing.Wait()
		f.wantHistory("runner, status, count()", "GROUP BY 1, 2", "r CANCELED 2")
		f.wantRows(0, "SELECT count() FROM $.ran", "0")
	}
	if dropped, err := f.store.Dropped(); len(dropped) > 0 || err != nil || f.Taken(r.Name()) {
		t.Errorf("the table is not gone: %v, %v", dropped, err)
	}
}

func TestDroppingATableWithoutItsClusterRecordsOnlyTheJobsThatAreLeft(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "durable=1 cluster='pair' shard='all'")
	f.insert(r, at(f.leaving(1), 0), at(f.leaving(2), time.Hour))
	f.eventually("the first job", func() bool { return r.Load().Succeeded == 1 })
	f.config.Clusters = f.newClusters()[1:]
	f.restart()
	f.check(f.Drop(t.Context(), r.Name()))
	f.wantHistory("status, shard", "ORDER BY job_id, shard", "OK 1; OK 2; CANCELED 0")
}
