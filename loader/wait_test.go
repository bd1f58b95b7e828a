package loader_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clickrunner/clickrunner/loader"
)

// crowded allows five waiters.
type crowded struct {
	loader.Func
	waiting, asked atomic.Int32
}

var errCrowded = errors.New("too many waiters")

func (c *crowded) BeforeWait(*loader.Job) error {
	c.asked.Add(1)
	if c.waiting.Add(1) > 5 {
		c.waiting.Add(-1)
		return errCrowded
	}
	return nil
}

func (c *crowded) AfterWait(*loader.Job) { c.waiting.Add(-1) }

func TestWaitHooks(t *testing.T) {
	scenario(t, func(r *rig) {
		g := make(gate)
		body := &crowded{Func: func(context.Context, *loader.Job) error { <-g; return errBoom }}
		job := loader.NewJob(r.AddPool("p", 0, 1), "job", body)
		r.schedule(job)
		results := make(chan error, 10)
		for range 10 {
			go func() { results <- r.Wait(r.t.Context(), job) }()
			synctest.Wait()
		}
		go r.Remove(job)
		for range 5 {
			equal(r, "refusal", <-results, errCrowded)
		}
		g.open()
		for range 5 {
			equal(r, "failure", errors.Is(<-results, errBoom), true)
		}
		equal(r, "hooks out of balance", body.waiting.Load(), 0)
		equal(r, "hook calls", body.asked.Load(), 10)
	})
}

func TestWaitsThatCouldNeverEnd(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("p", 0, 1)
		var dependent *loader.Job
		first := r.job(pool, "first", func(ctx context.Context, self *loader.Job) error {
			equal(r, "for itself", errors.Is(r.Wait(ctx, self), loader.ErrDeadlock), true)
			equal(r, "for a dependent", errors.Is(r.Wait(ctx, dependent), loader.ErrDeadlock), true)
			return nil
		})
		dependent = r.job(pool, "dependent", nothing, r.job(pool, "between", nothing, first))
		equal(r, "unscheduled", errors.Is(r.Wait(r.t.Context(), first), loader.ErrUnscheduled), true)
		r.schedule(dependent)
		r.wantOrder("first between dependent")
	})
}

func TestWaitEndsWithItsContext(t *testing.T) {
	scenario(t, func(r *rig) {
		job := r.job(r.AddPool("p", 0, 1), "job", nothing)
		job.Hold()
		r.schedule(job)
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
		defer cancel()
		equal(r, "wait", r.Wait(ctx, job), context.DeadlineExceeded)
		equal(r, "wait for all", r.WaitIdle(ctx), context.DeadlineExceeded)
		equal(r, "waiters", job.Info().Waiters, 0)
	})
}

func TestLoadPullsJobsIntoTheForeground(t *testing.T) {
	scenario(t, func(r *rig) {
		front, back := r.AddPool("front", 0, 1), r.AddPool("back", 1, 1)
		g := make(gate)
		r.schedule(r.job(back, "slow", g.pass), r.job(back, "other", nothing))
		r.must(r.Load(r.t.Context(), front, r.job(back, "startup", nothing, r.job(back, "load", nothing))))
		g.open()
		r.wantOrder("slow load startup other")
	})
}

func TestWaitingJobPromotesWhatItWaitsFor(t *testing.T) {
	scenario(t, func(r *rig) {
		high, low := r.AddPool("high", 0, 1), r.AddPool("low", 1, 1)
		needed := r.job(low, "needed", nothing)
		r.schedule(needed,
			r.job(high, "waiter", func(ctx context.Context, _ *loader.Job) error { return r.Wait(ctx, needed) }))
		r.wantOrder("waiter needed")
		equal(r, "execution pool", needed.Info().ExecutionPool.Name, "high")
	})
}

func TestPromotingAnAwaitedJobLeavesNoWorkerSuspended(t *testing.T) {
	scenario(t, func(r *rig) {
		high, low := r.AddPool("high", 0, 1), r.AddPool("low", 1, 1)
		needed := r.job(low, "needed", nothing)
		needed.Hold()
		r.schedule(needed,
			r.job(low, "waiter", func(ctx context.Context, _ *loader.Job) error { return r.Wait(ctx, needed) }))
		r.Promote(high, needed)
		r.Release(needed)
		r.must(r.WaitIdle(r.t.Context()))
		g := make(gate)
		r.schedule(r.job(low, "one", g.pass), r.job(low, "two", g.pass))
		r.wantOrder("waiter needed one")
		g.open()
	})
}

func TestSubJobs(t *testing.T) {
	for _, workers := range []int{1, 2, 7, 32} {
		for _, shape := range []struct{ depth, width, total int }{{1, 100, 101}, {4, 3, 121}} {
			scenario(t, func(r *rig) {
				var parent func(depth int) loader.Func
				parent = func(depth int) loader.Func {
					return func(ctx context.Context, self *loader.Job) error {
						var children []*loader.Job
						for i := 0; depth > 0 && i < shape.width; i++ {
							children = append(children, r.job(self.Pool(), "child", parent(depth-1)))
						}
						return r.Load(ctx, self.Pool(), children...)
					}
				}
				pool := r.AddPool("p", 0, workers)
				r.must(r.Load(r.t.Context(), pool, r.job(pool, "root", parent(shape.depth))))
				equal(r, "jobs run", len(r.started), shape.total)
			})
		}
	}
}

func TestQueueDrainsWhileItsOnlyWorkerWaitsOnAnotherPool(t *testing.T) {
	scenario(t, func(r *rig) {
		own, other := r.AddPool("own", 0, 2), r.AddPool("other", 0, 1)
		g := make(gate)
		far := r.job(other, "far", g.pass)
		r.schedule(far)
		r.schedule(r.job(own, "waiter", func(ctx context.Context, _ *loader.Job) error { return r.Wait(ctx, far) }))
		r.schedule(r.job(own, "a", nothing), r.job(own, "b", nothing))
		r.wantOrder("far waiter a b")
		own.SetLimit(1)
		r.schedule(r.job(own, "c", nothing))
		r.wantOrder("far waiter a b")
		g.open()
		r.wantOrder("far waiter a b c")
	})
}

func TestWaitOnAnotherPoolThatNeedsOurOwn(t *testing.T) {
	scenario(t, func(r *rig) {
		own, other := r.AddPool("own", 0, 1), r.AddPool("other", 0, 1)
		far := r.job(other, "far", nothing, r.job(own, "near", nothing))
		r.schedule(r.job(own, "waiter", func(ctx context.Context, _ *loader.Job) error { return r.Wait(ctx, far) }),
			far)
		r.wantOrder("waiter near far")
	})
}

// lingering has a Finished call that lasts until its gate opens.
type lingering struct {
	loader.Func
	finishing gate
}

func (l lingering) Finished(*loader.Job) { <-l.finishing }

func TestWaitWorkersCoversOnePoolAndItsFinishedCalls(t *testing.T) {
	scenario(t, func(r *rig) {
		pool, other := r.AddPool("pool", 0, 1), r.AddPool("other", 0, 1)
		r.must(pool.WaitWorkers(r.t.Context()))
		running, finishing, elsewhere := make(gate), make(gate), make(gate)
		defer elsewhere.open()
		queued := r.job(pool, "queued", nothing)
		r.schedule(loader.NewJob(pool, "lingering", lingering{running.pass, finishing}),
			r.job(other, "elsewhere", elsewhere.pass))
		pool.Pause()
		r.schedule(queued)

		ctx, cancel := context.WithTimeoutCause(r.t.Context(), time.Second, errBoom)
		defer cancel()
		equal(r, "a wait that runs out", pool.WaitWorkers(ctx), errBoom)

		returned := make(chan error, 1)
		go func() { returned <- pool.WaitWorkers(r.t.Context()) }()
		running.open()
		equal(r, "waits ended before Finished returns", len(returned), 0)
		finishing.open()
		r.must(<-returned)
		r.wantStatus(loader.Pending, queued)
	})
}
