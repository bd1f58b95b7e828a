package loader_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/clickrunner/clickrunner/loader"
)

func TestGraphOverTwoTasksAndPools(t *testing.T) {
	scenario(t, func(r *rig) {
		high, low := r.AddPool("high", 0, 2), r.AddPool("low", 1, 2)
		g := make(gate)
		var first, second loader.Task
		a := first.Add(r.job(high, "a", g.pass))
		b := first.AddGoal(r.job(high, "b", nothing, a))
		c := second.Add(r.job(low, "c", nothing, first.Goals()...))
		d := second.Add(r.job(low, "d", nothing, b, c, c))
		first.Merge(&second)
		equal(r, "goals", len(first.Goals()), 3)
		equal(r, "jobs left behind", len(second.Jobs), 0)
		r.schedule(first.Jobs...)

		var waiters sync.WaitGroup
		for range 3 {
			waiters.Go(func() { equal(r, "wait", r.Wait(r.t.Context(), d), nil) })
		}
		synctest.Wait()
		info := d.Info()
		equal(r, "waiters", info.Waiters, 3)
		equal(r, "pool after outside waits", info.Pool.Name, "low")
		equal(r, "dependencies", fmt.Sprint(info.Dependencies), fmt.Sprint([]uint64{b.ID(), c.ID()}))
		equal(r, "dependencies left", info.DependenciesLeft, 2)

		g.open()
		waiters.Wait()
		r.wantOrder("a b c d")
		equal(r, "listed", r.listed(), 4)
		r.Remove(first.Jobs...)
		equal(r, "listed after removal", r.listed(), 0)
	})
}

func TestChainsRunInParallelUpToTheLimit(t *testing.T) {
	for chains := 1; chains <= 14; chains++ {
		scenario(t, func(r *rig) {
			pool := r.AddPool("p", 0, 10)
			g := make(gate)
			for range chains {
				r.schedule(r.job(pool, "tail", g.pass, r.job(pool, "head", g.pass)))
			}
			equal(r, "started", len(r.started), min(chains, 10))
			g.open()
			equal(r, "started in the end", len(r.started), 2*chains)
		})
	}
}

// lettered is the graph in which B, C, D and E need A; F needs D and E; G needs
// F; and H needs G. Each priority has a pool with one worker.
type lettered struct {
	pools [10]*loader.Pool
	jobs  map[string]*loader.Job
}

func newLettered(r *rig, urgencyOfH int, runC loader.Func) *lettered {
	g := &lettered{jobs: map[string]*loader.Job{}}
	for urgency := range g.pools {
		g.pools[urgency] = r.AddPool(fmt.Sprint(urgency), int64(-urgency), 1)
	}
	add := func(name string, urgency int, run loader.Func, needs string) {
		g.jobs[name] = r.job(g.pools[urgency], name, run)
		for _, dependency := range needs {
			g.jobs[name].DependOn(g.jobs[string(dependency)])
		}
	}
	add("A", 0, nothing, "")
	add("B", 3, nothing, "A")
	add("C", 4, runC, "A")
	add("D", 1, nothing, "A")
	add("E", 2, nothing, "A")
	add("F", 0, nothing, "DE")
	add("G", 0, nothing, "F")
	add("H", urgencyOfH, nothing, "G")
	r.schedule(g.jobs["B"], g.jobs["C"], g.jobs["H"])
	return g
}

func TestStaticPriorities(t *testing.T) {
	scenario(t, func(r *rig) {
		newLettered(r, 9, nothing)
		r.wantOrder("A D E F G H C B")
	})
	scenario(t, func(r *rig) {
		newLettered(r, 0, nothing)
		r.wantOrder("A C B E D F G H")
	})
}

func TestPromotionOverlapsTheRunningJob(t *testing.T) {
	scenario(t, func(r *rig) {
		c := make(gate)
		g := newLettered(r, 0, c.pass)
		r.Promote(g.pools[9], g.jobs["G"])
		r.wantOrder("A C D E F G")
		c.open()
		r.wantOrder("A C D E F G B H")
		equal(r, "pool of a dependent", g.jobs["H"].Pool(), g.pools[0])
	})
}

func TestRunningJobPromotesAnotherPastItsDependent(t *testing.T) {
	scenario(t, func(r *rig) {
		top, middle, low := r.AddPool("top", 0, 1), r.AddPool("middle", 1, 1), r.AddPool("low", 2, 1)
		other := r.job(low, "other", nothing)
		first := r.job(middle, "first", func(context.Context, *loader.Job) error {
			r.Promote(top, other)
			return nil
		})
		r.schedule(other, r.job(middle, "dependent", nothing, first))
		r.wantOrder("first other dependent")
	})
}

func TestPromotionKeepsTheSequenceNumberAndTheExecutionPool(t *testing.T) {
	scenario(t, func(r *rig) {
		high, twin, low := r.AddPool("high", 0, 1), r.AddPool("twin", 1, 1), r.AddPool("low", 1, 1)
		lowGate, highGate := make(gate), make(gate)
		running, early := r.job(low, "running", lowGate.pass), r.job(low, "early", nothing)
		r.schedule(running, early)
		r.schedule(r.job(high, "busy", highGate.pass), r.job(high, "late", nothing))
		r.Promote(twin, early)
		equal(r, "pool after a move sideways", early.Pool(), low)

		r.Promote(high, running, early)
		for _, job := range []*loader.Job{running, early} {
			equal(r, "pool", job.Info().Pool.Name, "high")
			equal(r, "execution pool", job.Info().ExecutionPool.Name, "low")
		}
		equal(r, "sequence number", early.Info().ReadySeqno, 2)
		highGate.open()
		lowGate.open()
		r.wantOrder("running busy early late")
		equal(r, "execution pool once run", early.Info().ExecutionPool.Name, "high")
	})
}

func TestConcurrencyFollowsTheLimit(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("p", 0, 1)
		g := make(gate)
		for range 1000 {
			r.must(r.Schedule(r.job(pool, "job", g.pass)))
		}
		running, done := 1, 0
		for _, limit := range []int{2, 20, 19, 3, 4, 1, 15, 10, 20, 1} {
			pool.SetLimit(limit)
			synctest.Wait()
			running = max(running, limit)
			equal(r, "running after the change", len(r.started)-done, running)
			for range 25 {
				g.admit(1)
				done, running = done+1, max(running-1, limit)
				equal(r, "running", len(r.started)-done, running)
			}
		}
		g.open()
		equal(r, "started", len(r.started), 1000)
	})
}

func TestMoveToFront(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("p", 0, 1)
		pool.Pause()
		a, b, c := r.job(pool, "a", nothing), r.job(pool, "b", nothing), r.job(pool, "c", nothing)
		d := r.job(pool, "d", nothing)
		e := r.job(pool, "e", nothing, c, d)
		r.schedule(a, b, c, d, e)
		r.MoveToFront(b)
		r.MoveToFront(e)
		equal(r, "sequence number at the front", c.Info().ReadySeqno, 0)
		pool.Resume()
		r.wantOrder("c d e b a")
	})
}

func TestPause(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("p", 0, 1)
		g := make(gate)
		r.schedule(r.job(pool, "a", g.pass), r.job(pool, "b", nothing))
		paused := make(chan error, 1)
		go func() { paused <- r.Pause(r.t.Context()) }()
		synctest.Wait()
		equal(r, "pause returned early", len(paused), 0)
		g.open()
		r.must(<-paused)
		r.wantOrder("a")
		r.Resume()
		r.wantOrder("a b")
	})
}

func TestPausedPoolHoldsNoOtherBack(t *testing.T) {
	scenario(t, func(r *rig) {
		high, low := r.AddPool("high", 0, 1), r.AddPool("low", 1, 1)
		g := make(gate)
		r.schedule(r.job(high, "running", g.pass), r.job(high, "queued", nothing), r.job(low, "low", nothing))
		high.Pause()
		r.wantOrder("running")
		g.open()
		r.wantOrder("running low")
		equal(r, "stats", high.Stats(), loader.PoolStats{Limit: 1, Ready: 1, Paused: true})
		high.Resume()
		r.wantOrder("running low queued")
	})
}

func TestEqualPrioritiesRunSideBySide(t *testing.T) {
	scenario(t, func(r *rig) {
		first, rest := make(gate), make(gate)
		r.schedule(r.job(r.AddPool("high", 0, 1), "high", first.pass))
		for range 50 {
			r.schedule(r.job(r.AddPool("equal", 1, 1), "equal", rest.pass),
				r.job(r.AddPool("low", 2, 1), "low", nothing))
		}
		first.open()
		equal(r, "started", len(r.started), 51)
		rest.open()
		equal(r, "started in the end", len(r.started), 101)
	})
}
