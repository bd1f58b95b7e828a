package engine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func TestABacklogBeyondTheQueueRunsOnceAndInOrder(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "threads=1")
	r.Stop()
	padded := func(n int) Row { return Row{Query: fmt.Sprintf("INSERT INTO nowhere /* %0100d */ VALUES", n)} }
	first := f.insert(r, repeat(3000, padded)...).FirstID()
	f.insert(r, named(free(0), "named"))
	f.insert(r, repeat(20, padded)...)
	f.insert(r, free(0))
	if load := r.Load(); load.Pending != 3022 || load.Spooled != 3022-1001 || f.spool.Used() == 0 {
		t.Errorf("got %+v, with %d bytes in the spool", load, f.spool.Used())
	}
	r.Start()
	f.wait(r, Tally{Failed: 3022})
	for i, outcome := range f.observed() {
		if outcome.JobID != first+uint64(i) || i < 3000 && outcome.Query != padded(i).Query {
			t.Fatalf("outcome %d is of job %d: %s", i, outcome.JobID, outcome.Query)
		}
	}
	f.wantHistory("count(), uniqExact(job_id)", "", "3022 3022")
}

func TestAStatedQueueSizeDiscardsTheSurplus(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "threads=1 max_queue_size=2")
	r.Stop()
	if b := f.insert(r, repeat(20, f.leaving)...); b.Accepted() != 3 {
		t.Errorf("accepted %d", b.Accepted())
	}
	f.alter(r, "max_queue_size=3")
	f.insert(r, named(f.leaving(20), "kept", "lost"), named(f.leaving(21), "lost"))
	r.Start()
	summary := f.wait(r, Tally{Succeeded: 3, Canceled: 1, Discarded: 18})
	f.wantState(summary.Strict(), sqlstate.ExternalRoutineException)
	f.wantRows(0, "SELECT groupArray(n) FROM (SELECT n FROM $.ran ORDER BY n)", "[0,1,2]")
	f.wantHistory("status, count(), countIf(query LIKE 'INSERT%')",
		"GROUP BY 1 ORDER BY 1", "OK 3 3; CANCELED 1 1; DISCARDED 18 18")
	if err := f.wait(r, Tally{}).Strict(); err != nil {
		t.Errorf("a second wait covers earlier jobs: %v", err)
	}
}

func TestASubmissionIsAllOrNothing(t *testing.T) {
	f := newFixture(t, func(f *fixture) { f.config.SpoolLimit, f.config.QueueMemory = 200_000, 100_000 })
	a, b := f.create("a", "durable=1"), f.create("b", "max_queue_size=1 overflow='spool'")
	ring := func(n int) Row { return named(free(n), fmt.Sprint("j", n), fmt.Sprint("j", (n+1)%3)) }
	for name, c := range map[string]struct {
		rows  []Row
		check func(error)
	}{
		"cycle":   {repeat(3, ring), func(err error) { f.wantCode(err, 694, "j0 -> j1 -> j2 -> j0") }},
		"unknown": {repeat(2, ring), func(err error) { f.wantCode(err, cherr.BadArguments, "'j2'") }},
		"repeated": {[]Row{named(free(0), "x"), named(free(0), "x")}, func(err error) {
			f.wantCode(err, cherr.BadArguments, "'x'")
		}},
		"memory": {repeat(1000, func(n int) Row { return named(free(n), fmt.Sprint(n)) }), func(err error) {
			f.wantState(err, sqlstate.ConfigurationLimitExceeded)
		}},
		"spool": {repeat(19, func(int) Row { return Row{Query: strings.Repeat("x", 10_000)} }), func(err error) {
			f.wantState(err, sqlstate.ConfigurationLimitExceeded)
		}},
	} {
		good, err := batchOf(f.session, a, f.leaving(1))
		f.check(err)
		bad, err := batchOf(f.session, b, c.rows...)
		f.check(err)
		c.check(f.session.Submit(t.Context(), good, bad))
		if total := a.Load().Submitted + b.Load().Submitted + a.reserved +
			b.reserved + f.spool.Used() + f.memory.used.Load(); total != 0 {
			t.Errorf("%s: something is left: %+v, %+v", name, a.Load(), b.Load())
		}
	}
	f.restart()
	f.wait(f.runner("a"), Tally{})
	f.wantRows(0, "SELECT count() FROM $.ran", "0")
}

func TestAGraphLargerThanTheQueueRunsInAnyOrder(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "max_queue_size=1 overflow='spool' cluster='pair' shard='all'")
	const length = 30
	link := func(n int) Row {
		if n = length - 1 - n; n == 0 {
			return named(f.leaving(n), "0")
		}
		return named(f.leaving(n), fmt.Sprint(n), fmt.Sprint(n-1))
	}
	rows := repeat(length, link)
	later, err := batchOf(f.session, r, rows[:10]...)
	f.check(err)
	earlier, err := batchOf(f.session, r, rows[10:]...)
	f.check(err)
	f.check(f.session.Submit(t.Context(), later, earlier))
	f.wait(r, Tally{Succeeded: length})
	f.insert(r, named(f.leaving(length), "", fmt.Sprint(length-1)))
	f.wait(r, Tally{Succeeded: 1})
	for node := range nodes {
		f.wantRows(node, "SELECT groupArray(n) = range(31) FROM (SELECT n FROM $.ran ORDER BY at)", "1")
	}
}

func TestAFailureOnOneShardCancelsTheDependents(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "cluster='pair' shard='all'")
	nodes[1].Query(t, "DROP TABLE "+f.database+".ran")
	f.insert(r, named(f.leaving(1), "a"), named(f.leaving(2), "b", "a"), named(f.leaving(3), "c", "b"))
	f.wait(r, Tally{Failed: 1, Canceled: 2})
	f.wantHistory("name, shard, status, exception_code, length(dependencies)", "ORDER BY 1, 2",
		"a 1 OK 0 0; a 2 FAILED 60 0; b 1 CANCELED 696 1; b 2 CANCELED 696 1; c 1 CANCELED 696 1; c 2 CANCELED 696 1")
	f.wantHistory(`DISTINCT match(exception, 'job .c. -> .*job .b. -> .*job .a. failed: .*UNKNOWN_TABLE')`,
		"WHERE name = 'c'", "1")

	_, err := submit(f.login("alice", password), r, named(f.leaving(4), "d", "c"))
	f.check(err)
	f.wantHistory("DISTINCT status, exception LIKE '%UNKNOWN_TABLE%'", "WHERE user = 'alice'", "CANCELED 0")
}
