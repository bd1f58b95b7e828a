package engine

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// createThrottled makes a runner whose jobs wait on each node for as long as its table busy has a row.
func (f *fixture) createThrottled(settings string) *Runner {
	for node := range nodes {
		f.on(node, "CREATE TABLE $.busy (n UInt8) ENGINE = Memory")
	}
	definition := define(f.name("r"), settings)
	definition.Settings = append(definition.Settings, runnerdef.Setting{
		Name: "throttle_query", Value: "SELECT count() > 0 FROM " + f.database + ".busy", Quoted: true,
	})
	return f.createAs(definition)
}

// With one thread and a rate, anything that the held jobs kept would keep the others from ever running.
func TestAThrottledShardDoesNotSlowTheOthers(t *testing.T) {
	f := newFixture(t)
	r := f.createThrottled("cluster='pair' threads=1 max_queries_per_second=10")
	f.on(0, "INSERT INTO $.busy VALUES (1)")
	const held = 2 * windowJobs
	began := time.Now()
	f.insert(r, repeat(held, f.leaving)...)
	f.eventually("the gate", func() bool { return strings.Contains(f.waits(), "throttled") })
	f.insert(r, repeat(5, func(n int) Row { return onShard(f.leaving(n), 2) })...)
	f.eventually("the other shard's jobs", func() bool { return r.Load().Succeeded == 5 })
	f.eventually("throttled time", func() bool { return r.Load().Throttled > 0 })
	f.wantRows(0, "SELECT count() FROM $.ran", "0")
	f.wantHistory("count()", "", "5")

	f.on(0, "SYSTEM FLUSH LOGS query_log")
	asked := nodes[0].Query(t, "SELECT count() FROM system.query_log WHERE type = 'QueryFinish' AND query = "+
		"'SELECT count() > 0 FROM "+f.database+".busy'")
	var count float64
	if _, err := fmt.Sscan(asked, &count); err != nil || count < 1 || count > time.Since(began).Seconds()+1 {
		t.Errorf("it was asked %s times in %v", asked, time.Since(began))
	}

	f.on(0, "TRUNCATE TABLE $.busy")
	f.eventually("the held jobs to go on", func() bool { return r.Load().Succeeded > 6 })
	f.wantRows(0, "SELECT n FROM $.ran ORDER BY at LIMIT 2", "0; 1")
}

func TestAThrottleHoldsOnlyItsServer(t *testing.T) {
	t.Run("of all shards", func(t *testing.T) {
		f := newFixture(t)
		r := f.createThrottled("cluster='pair' shard='all'")
		f.on(1, "DROP TABLE $.busy")
		f.insert(r, f.leaving(1), f.leaving(2))
		f.awaitWaits("1 2 throttled; 2 2 throttled")
		f.eventually("the error", func() bool {
			for j := range f.PendingJobs(nil) {
				return strings.Contains(j.LastError, "UNKNOWN_TABLE")
			}
			return false
		})
		f.wantRows(0, "SELECT count() FROM $.ran", "2")
		f.alter(r, "throttle_query=''")
		f.wait(r, Tally{Succeeded: 2})
	})
	for name, settings := range map[string]string{"of random shards": "shard='random'", "of a shard's replicas": ""} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if settings == "" {
				f.useReplicas(nodes[0].Addr, nodes[1].Addr)
			}
			r := f.createThrottled("cluster='pair' " + settings)
			f.on(0, "INSERT INTO $.busy VALUES (1)")
			f.insert(r, repeat(20, f.leaving)...)
			f.wait(r, Tally{Succeeded: 20})
			f.wantRows(1, "SELECT count() FROM $.ran", "20")
		})
	}
}

func TestAThrottleIsAskedAsEachJobsUser(t *testing.T) {
	f := newFixture(t)
	definition := define(f.name("r"), "")
	definition.Settings = []runnerdef.Setting{
		{Name: "throttle_query", Value: "SELECT currentUser() = 'alice'", Quoted: true},
	}
	r := f.createAs(definition)
	_, err := submit(f.login("alice", password), r, repeat(2*windowJobs, f.leaving)...)
	f.check(err)
	_, err = f.insert(r, f.leaving(7)).Wait(t.Context(), nil)
	f.check(err)
	f.wantRows(0, "SELECT n FROM $.ran", "7")
}

func TestConsecutiveFailuresStopTheRunner(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "threads=1 durable=1 max_consecutive_failures=2")
	f.insert(r, free(0), f.leaving(1), free(0), free(0), f.leaving(2))
	for range 2 {
		_, err := f.session.Wait(t.Context(), r, nil)
		f.wantState(err, sqlstate.ObjectNotInPrerequisiteState)
		load := r.Load()
		if load.Pending != 1 || load.StoppedBy != "clickrunner" || !strings.Contains(err.Error(), load.StopReason) ||
			!strings.Contains(load.StopReason, "2 jobs in a row failed, the last of them job 4 with NOT_IMPLEMENTED") {
			t.Fatalf("%v; %+v", err, load)
		}
		f.restart()
		r = f.runner("r")
	}
	f.check(r.StartAndSync())
	f.awaitWaits("")
	f.wantRows(0, "SELECT groupArray(n) FROM $.ran", "[1,2]")
}

func TestAFailureOnOneShardCountsWhileAnotherIsHeld(t *testing.T) {
	f := newFixture(t)
	r := f.createThrottled("cluster='pair' shard='all' threads=1 mode='synchronous' max_consecutive_failures=2")
	f.on(0, "DROP TABLE $.ran")
	f.on(1, "INSERT INTO $.busy VALUES (1)")
	summary, err := f.insert(r, repeat(5, f.leaving)...).Wait(t.Context(), nil)
	f.wantState(err, sqlstate.ObjectNotInPrerequisiteState)
	if summary.Pending != 0 {
		t.Errorf("%d jobs outlive their INSERT", summary.Pending)
	}
	f.wantHistory("countIf(status = 'FAILED'), countIf(canceled_by != '')", "", "2 0")
	f.wantUnresolved(r, 5)
	_, err = submit(f.session, r, f.leaving(1))
	f.wantState(err, sqlstate.ObjectNotInPrerequisiteState)
}
