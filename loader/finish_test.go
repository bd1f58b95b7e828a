package loader_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"weak"

	"github.com/clickrunner/clickrunner/loader"
)

func TestCycleNamesOnlyItsMembers(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("p", 0, 1)
		a := r.job(pool, "a", nothing, r.job(pool, "below", nothing))
		b := r.job(pool, "b", nothing, a)
		a.DependOn(b)
		unrelated := r.job(pool, "unrelated", nothing)
		err := r.Schedule(unrelated, r.job(pool, "above", nothing, a))
		equal(r, "error", fmt.Sprint(err),
			"Code: 694. Load job dependency cycle detected: a -> b -> a (ASYNC_LOAD_CYCLE)")
		equal(r, "listed", r.listed(), 0)
		r.schedule(unrelated)
		r.wantOrder("unrelated")
	})
}

func TestRemovingPendingJobs(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("p", 0, 1)
		pool.Pause()
		alone, head := r.job(pool, "alone", nothing), r.job(pool, "head", nothing)
		tail := r.job(pool, "tail", nothing, head)
		outside := r.job(pool, "outside", nothing, tail, r.job(pool, "other", nothing))
		r.schedule(alone, outside)
		r.Remove(alone)
		r.Remove(head, tail)
		r.wantStatus(loader.Canceled, alone, head, tail, outside)
		equal(r, "error", outside.Err().Error(), "Code: 696. Load job 'outside' -> "+
			"Code: 696. Load job 'tail' canceled (ASYNC_LOAD_CANCELED) (ASYNC_LOAD_CANCELED)")
		info := outside.Info()
		equal(r, "dependencies left", info.DependenciesLeft, 0)
		equal(r, "never started", info.Started.IsZero() && info.Enqueued.IsZero() && !info.Ended.IsZero(), true)
		equal(r, "listed", r.listed(), 2)
		pool.Resume()
		r.wantOrder("other")
	})
}

func TestRemovingAnExecutingJob(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("p", 0, 4)
		g := make(gate)
		running := r.job(pool, "running", g.pass)
		task := []*loader.Job{running}
		for range 100 {
			task = append(task, r.job(pool, "member", nothing, running))
		}
		r.schedule(task...)
		r.schedule(r.job(pool, "outside", nothing, running))
		go r.Remove(task...)
		r.wantStatus(loader.Canceled, task[1:]...)
		equal(r, "waiters", running.Info().Waiters, 1)
		equal(r, "listed while it waits", r.listed(), 102)
		g.open()
		r.wantStatus(loader.OK, running)
		r.wantOrder("running outside")
		equal(r, "listed", r.listed(), 1)
	})
}

func TestFailure(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("p", 0, 1)
		a := r.job(pool, "a", explode)
		b := r.job(pool, "b", nothing, a)
		r.schedule(b)
		r.wantStatus(loader.Failed, a)
		equal(r, "waiter's error", r.Wait(r.t.Context(), a).Error(), "Code: 722. Waited job failed: "+
			"Code: 695. Load job 'a' failed: boom (ASYNC_LOAD_FAILED) (ASYNC_LOAD_WAIT_FAILED)")
		equal(r, "the cause reaches a dependent's waiter", errors.Is(r.Wait(r.t.Context(), b), errBoom), true)
		equal(r, "enqueued by its last dependency", b.Info().Enqueued.IsZero(), false)
		r.must(r.Await(r.t.Context(), a, b))
	})
}

func TestPanicAndAbandon(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("p", 0, 1)
		panics := r.job(pool, "panics", func(context.Context, *loader.Job) error { panic("oops") })
		quits := r.job(pool, "quits", func(context.Context, *loader.Job) error { return loader.Abandon(errBoom) })
		r.schedule(panics, quits)
		r.wantStatus(loader.Failed, panics)
		equal(r, "panic is reported", strings.Contains(panics.Err().Error(), "panic: oops"), true)
		equal(r, "error", quits.Err().Error(), "Code: 696. Load job 'quits' canceled: boom (ASYNC_LOAD_CANCELED)")
	})
}

func TestSchedulingOnAJobThatEndedBadly(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("p", 0, 1)
		failed, canceled := r.job(pool, "failed", explode), r.job(pool, "canceled", nothing)
		r.schedule(failed)
		equal(r, "cancelled", r.Cancel(errBoom, canceled, failed), 1)
		r.Remove(failed)
		for _, root := range []*loader.Job{failed, canceled} {
			first := r.job(pool, "first", nothing, root)
			second := r.job(pool, "second", nothing, first)
			r.schedule(second)
			equal(r, "error", second.Err().Error(), "Code: 696. Load job 'second' -> Code: 696. Load job 'first' -> "+
				root.Err().Error()+" (ASYNC_LOAD_CANCELED) (ASYNC_LOAD_CANCELED)")
		}
		r.wantOrder("failed")
	})
}

// patient tolerates a number of failed dependencies.
type patient struct {
	loader.Func
	patience int
}

func (p *patient) Tolerates(*loader.Job) bool {
	p.patience--
	return p.patience >= 0
}

func TestDependencyPolicies(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("p", 0, 3)
		g := make(gate)
		fail := func(context.Context, *loader.Job) error { <-g; return errBoom }
		three := []*loader.Job{r.job(pool, "x", fail), r.job(pool, "x", fail), r.job(pool, "x", fail)}
		strict := r.job(pool, "strict", nothing, three...)
		custom := loader.NewJob(pool, "custom", &patient{nothing, 1}, three...)
		ignoring := loader.NewJob(pool, "ignoring", loader.IgnoringFailures(nothing), three...)
		r.schedule(strict, custom, ignoring)
		g.admit(1)
		r.wantStatus(loader.Canceled, strict)
		r.wantStatus(loader.Pending, custom, ignoring)
		g.admit(1)
		r.wantStatus(loader.Canceled, custom)
		r.wantStatus(loader.Pending, ignoring)
		g.admit(1)
		late := loader.NewJob(pool, "late", loader.IgnoringFailures(nothing), three...)
		r.schedule(late)
		r.wantStatus(loader.OK, ignoring, late)
	})
}

func TestLongChainFailsWithShortMessages(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("p", 0, 1)
		root := r.job(pool, "root", explode)
		last := root
		for range 100_000 {
			last = loader.NewJob(pool, "link", loader.Func(nothing), last)
		}
		r.schedule(last)
		text := last.Err().Error()
		if len(text) > 2000 || !strings.Contains(text, "(99980 more) -> "+root.Err().Error()) {
			r.t.Errorf("error = %s", text)
		}
	})
}

func TestFinishedJobLetsGoOfItsDependencies(t *testing.T) {
	l := loader.New()
	pool := l.AddPool("p", 0, 1)
	first := loader.NewJob(pool, "first", loader.Func(nothing))
	second := loader.NewJob(pool, "second", loader.Func(nothing), first)
	if err := errors.Join(l.Schedule(second), l.WaitIdle(t.Context())); err != nil {
		t.Fatal(err)
	}
	l.Remove(first)
	watched := weak.Make(first)
	runtime.GC()
	if watched.Value() != nil {
		t.Errorf("%s keeps its removed dependency alive", second.Name())
	}
	runtime.KeepAlive(second)
}

// finisher is a body with a Finished callback.
type finisher struct {
	loader.Func
	finished func(*loader.Job)
}

func (f finisher) Finished(job *loader.Job) { f.finished(job) }

func TestFinishedIsCalledForEveryJobAndMayUseTheLoader(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("p", 0, 1)
		var seen []string
		note := func(job *loader.Job) {
			seen = append(seen, fmt.Sprint(job.Name(), " ", job.Status(), " ", pool.Stats().Ready))
			r.Remove(job)
		}
		pool.Pause()
		a := loader.NewJob(pool, "a", finisher{explode, note})
		c := loader.NewJob(pool, "c", finisher{nothing, note})
		r.schedule(loader.NewJob(pool, "b", finisher{nothing, note}, a),
			c, loader.NewJob(pool, "d", finisher{nothing, note}))
		r.Cancel(nil, c)
		pool.Resume()
		r.must(r.WaitIdle(r.t.Context()))
		equal(r, "calls", strings.Join(seen, ", "), "c CANCELED 2, a FAILED 1, b CANCELED 1, d OK 0")
		equal(r, "listed", r.listed(), 0)
	})
}

func TestRemovingAPool(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("old", 0, 1)
		g := make(gate)
		running, queued := r.job(pool, "running", g.pass), r.job(pool, "queued", nothing)
		r.schedule(running, queued)
		pool.Rename("new")
		equal(r, "name", queued.Info().Pool.Name, "new")
		go pool.Remove()
		synctest.Wait()
		equal(r, "error", r.Schedule(r.job(pool, "late", nothing)), loader.ErrNoSuchPool)
		g.open()
		r.wantStatus(loader.OK, running)
		r.wantStatus(loader.Canceled, queued)
		equal(r, "listed", r.listed(), 0)
	})
}
