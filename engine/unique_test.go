package engine

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func (f *fixture) namedByNumber(n int) Row { return named(f.leaving(n), fmt.Sprint(n)) }

func TestUniqueNamesRunOnceUnderConcurrentInsertsAndRestarts(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "unique_names=1 durable=1")
	var sessions sync.WaitGroup
	for range 4 {
		s := f.login(testnode.Admin, testnode.Password)
		sessions.Go(func() {
			for end := 5; end <= 20; end += 5 {
				if _, err := submit(s, r, repeat(end, f.namedByNumber)...); err != nil {
					t.Error(err)
				}
			}
		})
	}
	sessions.Wait()
	f.awaitWaits("")
	if load := r.Load(); load.Submitted != 20 || load.Skipped != 4*50-20 {
		t.Errorf("%+v", load)
	}

	f.restart()
	r = f.runner("r")
	f.check(r.StopFor("admin"))
	rows := []Row{f.namedByNumber(3), named(f.leaving(20), "new", "3", "7"), f.namedByNumber(4), f.leaving(21)}
	b := f.insert(r, rows...)
	var ids []uint64
	for all := b.JobIDs(); ; {
		id, found := all.Next()
		if !found {
			break
		}
		ids = append(ids, id-b.FirstID())
	}
	if b.Skipped() != 2 || !slices.Equal(ids, []uint64{1, 3}) {
		t.Errorf("skipped %d, and queued the rows %v", b.Skipped(), ids)
	}

	f.restart()
	r = f.runner("r")
	if b := f.insert(r, rows[:3]...); b.Accepted() != 0 {
		t.Errorf("queued %d jobs again", b.Accepted())
	}
	r.Start()
	f.awaitWaits("")
	f.wantRows(0, "SELECT count(), uniqExact(n) FROM $.ran", "22 22")
}

func TestANameThatFailedIsCarriedOnAsARetry(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "cluster='pair' shard='all' unique_names=1")
	f.on(1, "RENAME TABLE $.ran TO $.away")
	script := []Row{named(f.leaving(1), "a"), named(f.leaving(2), "b", "a")}
	f.insert(r, script...)
	f.wait(r, Tally{Failed: 1, Canceled: 1})
	_, err := submit(f.login("alice", password), r, script...)
	f.wantState(err, sqlstate.ObjectNotInPrerequisiteState)

	f.on(1, "RENAME TABLE $.away TO $.ran")
	f.insert(r, script...)
	f.wait(r, Tally{Succeeded: 2})
	f.wantUnresolved(r, 0)
	f.retry(f.session, r, RetryRequest{}, 0, 0)
	f.restart()
	if b := f.insert(f.runner("r"), script...); b.Skipped() != 2 {
		t.Errorf("skipped %d", b.Skipped())
	}
	for node := range nodes {
		f.wantRows(node, "SELECT groupArray(n) FROM (SELECT n FROM $.ran ORDER BY at)", "[1,2]")
	}
}

func TestANameThatMayHaveTakenEffectIsNotRunOnAGuess(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "unique_names=1")
	f.on(0, "CREATE TABLE $.once (n UInt8, CONSTRAINT c CHECK n = 0) ENGINE = Memory")
	row := Row{Name: "a", Query: "INSERT INTO once SELECT 1", Database: f.database}
	id := f.insert(r, row).FirstID()
	f.wait(r, Tally{Failed: 1})
	_, err := submit(f.session, r, f.leaving(1), row)
	f.wantState(err, sqlstate.ObjectNotInPrerequisiteState)
	f.check(f.session.Resolve(t.Context(), r, Resolution{JobID: id}))
	row.Query = "INSERT INTO once SELECT 0"
	f.insert(r, row)
	f.wait(r, Tally{Succeeded: 1})
	f.wantUnresolved(r, 0)
	f.wantRows(0, "SELECT count() FROM $.ran", "0")
}

func TestStrictAnswersForThePendingJobsThatRowsWereSkippedFor(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "unique_names=1 threads=1 max_queue_size=1")
	r.Stop()
	_, err := submit(f.login(testnode.Admin, testnode.Password), r, named(free(0), "a"))
	f.check(err)
	b := f.insert(r, named(free(0), "a"), f.namedByNumber(1), f.namedByNumber(2))
	if b.Skipped() != 1 || b.Accepted() != 1 || b.Discarded() != 1 {
		t.Errorf("skipped %d, queued %d and discarded %d", b.Skipped(), b.Accepted(), b.Discarded())
	}
	again := f.login(testnode.Admin, testnode.Password)
	_, err = submit(again, r, named(free(0), "a"))
	f.check(err)
	r.Start()
	summary, err := again.Wait(t.Context(), r, nil)
	f.check(err)
	_, err = again.Judge(t.Context(), r, summary, Strict)
	f.wantState(err, sqlstate.ExternalRoutineException)
}
