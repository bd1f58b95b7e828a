package loader_test

import (
	"errors"
	"fmt"
	"runtime"
	"testing"

	"github.com/clickrunner/clickrunner/loader"
)

func BenchmarkEmptyJobs(b *testing.B) {
	for name, benchmark := range emptyJobBenchmarks {
		b.Run(name, benchmark)
	}
}

func emptyJobBenchmarks(yield func(string, func(*testing.B)) bool) {
	for _, shape := range []string{"independent", "chain", "fan"} {
		for _, n := range []int{100_000, 1_000_000} {
			if !yield(fmt.Sprintf("%s/%d", shape, n), func(b *testing.B) { runEmptyJobs(b, shape, n) }) {
				return
			}
		}
	}
}

// runEmptyJobs creates, schedules, runs and removes jobs beside a thousand idle
// pools. A fan spreads out from its first job and closes in on its last.
func runEmptyJobs(b *testing.B, shape string, n int) {
	l := loader.New()
	for i := range 1000 {
		l.AddPool("idle", int64(i), 4)
	}
	pool := l.AddPool("busy", 500, 4)
	for b.Loop() {
		jobs := make([]*loader.Job, n)
		for i := range jobs {
			jobs[i] = loader.NewJob(pool, "job", loader.Func(nothing))
			switch {
			case i == 0 || shape == "independent":
			case shape == "chain":
				jobs[i].DependOn(jobs[i-1])
			case i < n-1:
				jobs[i].DependOn(jobs[0])
			default:
				jobs[i].DependOn(jobs[:i]...)
			}
		}
		if err := errors.Join(l.Schedule(jobs...), l.WaitIdle(b.Context())); err != nil {
			b.Fatal(err)
		}
		l.Remove(jobs...)
	}
	b.ReportMetric(float64(n*b.N)/b.Elapsed().Seconds(), "jobs/s")
}

func TestIndependentJobsNeedNoAllocation(t *testing.T) {
	l := loader.New()
	pool := l.AddPool("p", 0, 1)
	var body loader.Body = finisher{nothing, func(job *loader.Job) { l.Remove(job) }}
	const n = 1000
	allocations := testing.AllocsPerRun(3, func() {
		slab := make([]loader.Job, n)
		pool.Pause()
		for i := range slab {
			slab[i].Init(pool, "job", body)
			if err := l.Schedule(&slab[i]); err != nil {
				t.Fatal(err)
			}
		}
		pool.Resume()
		if err := l.WaitIdle(t.Context()); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 20 {
		t.Errorf("%v allocations for %d jobs", allocations, n)
	}
}

func TestIdlePoolsHoldNoGoroutines(t *testing.T) {
	scenario(t, func(r *rig) {
		before := runtime.NumGoroutine()
		for range 1000 {
			r.schedule(r.job(r.AddPool("p", 10, 4), "job", nothing))
		}
		// Goroutines that have just ended may still be counted.
		equal(r, "goroutines are left", runtime.NumGoroutine() > before+20, false)
	})
}
