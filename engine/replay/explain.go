package replay

import (
	"context"
	"runtime"
	"syscall"
	"time"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/engine/compare/cause"
	"github.com/clickrunner/clickrunner/engine/replay/report"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// blameTime is for timing a few queries on the idle target.
const blameTime = 10 * time.Second

// adapted gives each side its own settings. The pair has the original ones.
func (r *replay) adapted(pair compare.Pair) compare.Pair {
	pair.Baseline.Settings = r.forBaseline(pair.Baseline.Settings)
	pair.Target.Settings = r.forTarget(pair.Target.Settings, countNothing)
	return pair
}

// findCauses runs once the replay is over, so that it disturbs no timing.
func (r *replay) findCauses(ctx context.Context, result *report.Report) {
	if r.Baseline == nil || r.CauseBudget == 0 || ctx.Err() != nil && !r.Follow {
		return
	}
	if r.Follow {
		ctx = context.WithoutCancel(ctx) // An interrupt is how it is meant to end.
	}
	finder, deadline := cause.Finder{Catalog: r.catalog}, time.Now().Add(r.CauseBudget)
	result.Diagnose(func(c report.Case, done, total int) *cause.Cause {
		left := time.Until(deadline)
		if left <= 0 || ctx.Err() != nil {
			return &cause.Cause{Summary: cause.OutOfTime}
		}
		r.OnProgress(Progress{Causes: total, CausesDone: done})
		// One slow query must leave time for the others.
		ctx, cancel := context.WithTimeout(ctx, left/time.Duration(min(total-done, 3)))
		defer cancel()
		settings := c.Job.Settings()
		return finder.Find(ctx, r.adapted(compare.Pair{
			Text:     c.Job.Query,
			Baseline: compare.Server{Side: compare.OnPool(r.baseline.pool, c.Job.Database), Settings: settings},
			Target:   compare.Server{Side: compare.OnPool(r.target.pool, c.Job.Database), Settings: settings},
		}), c.Symptom)
	})
}

// blame finds out what kept the rate down, if anything did.
func (r *replay) blame(ctx context.Context, result *report.Report, cpu time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, blameTime)
	defer cancel()
	available := float64(result.Elapsed) * float64(time.Millisecond) * float64(runtime.GOMAXPROCS(0))
	result.Blame(func(job *report.Job) (least time.Duration, ok bool) {
		if !sqlkind.IsRead(job.Query, sqllex.ClickHouse) {
			return 0, false
		}
		// The first run may still meet the queries that were cancelled at the end.
		for range 2 {
			if took, err := r.timeAlone(ctx, job); err == nil && (!ok || took < least) {
				least, ok = took, true
			}
		}
		return least, ok
	}, float64(cpu)/available)
}

// timeAlone runs a job as the replay did.
func (r *replay) timeAlone(ctx context.Context, job *report.Job) (time.Duration, error) {
	conn, err := r.target.pool.Get(ctx, job.Database, chconn.Job)
	if err != nil {
		return 0, err
	}
	defer conn.Release()
	query, start := chconn.Query{Text: job.Query, Settings: job.Settings()}, time.Now()
	if r.Baseline == nil {
		_, err = conn.Exec(ctx, query)
	} else {
		query.Settings = r.forTarget(query.Settings, countNothing)
		_, err = compare.Ask(ctx, conn, query, func(*chblock.Block) error { return nil })
	}
	return time.Since(start), err
}

// cpuTime is what this process has used.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
