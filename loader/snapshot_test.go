package loader_test

import (
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/loader"
)

type lazilyNamed struct{ loader.Func }

func (lazilyNamed) JobName() string { return "lazy" }

func TestInfoFollowsAJobThroughItsLife(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("p", 7, 1)
		g := make(gate)
		start := time.Now()
		reserved := r.ReserveIDs(10)
		job := loader.NewJob(pool, "", lazilyNamed{g.pass}, r.job(pool, "first", g.pass))
		job.SetID(reserved + 4)
		job.SetScheduleTime(start.Add(-time.Hour))
		r.schedule(job, r.job(pool, "between", g.pass))
		for _, want := range []loader.State{loader.Blocked, loader.Ready, loader.Executing} {
			time.Sleep(time.Second)
			info := job.Info()
			equal(r, "state", info.State, want)
			equal(r, "status", info.Status, loader.Pending)
			equal(r, "has a sequence number", info.ReadySeqno == r.LastSeqno(), want == loader.Ready)
			equal(r, "has run a second", info.Elapsed == time.Second, want == loader.Executing)
			g.admit(1)
		}
		info := job.Info()
		equal(r, "name", job.Name(), "lazy")
		equal(r, "ids", [2]uint64{job.ID(), info.Dependencies[0]}, [2]uint64{5, 11})
		equal(r, "pool", info.Pool, loader.PoolInfo{Name: "p", Priority: 7})
		equal(r, "times",
			[4]time.Duration{
				info.Scheduled.Sub(start), info.Enqueued.Sub(start), info.Started.Sub(start), info.Ended.Sub(start),
			},
			[4]time.Duration{-time.Hour, time.Second, 2 * time.Second, 3 * time.Second})
	})
}

func TestSnapshotKeepsItsPlaceWhileJobsComeAndGo(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("p", 0, 1)
		jobs := make([]*loader.Job, 3000)
		for i := range jobs {
			jobs[i] = r.job(pool, "job", nothing)
		}
		r.schedule(jobs...)
		seen := map[*loader.Job]int{}
		for info := range r.Snapshot() {
			if len(seen) == 0 {
				r.Remove(jobs[:2000]...)
				equal(r, "listed by a second snapshot", r.listed(), 1000)
			}
			seen[info.Job]++
			r.must(r.Schedule(r.job(pool, "new", nothing)))
		}
		for _, job := range jobs[2000:] {
			equal(r, "times seen", seen[job], 1)
		}
	})
}
