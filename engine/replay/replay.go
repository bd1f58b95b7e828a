// Package replay sends logged or scripted queries to a target and reports on
// them. Pacing and comparing are the engine's: a replay is a runner table that
// lives as long as the call.
package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clickrunner/clickrunner/engine/compare/cause"
	"github.com/clickrunner/clickrunner/engine/replay/report"
	"github.com/clickrunner/clickrunner/engine/replay/source"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
)

const progressEvery = 200 * time.Millisecond

// Options say what to replay, where and how fast.
type Options struct {
	// The source is the query logs of From, or else File, where "-" is Stdin.
	From []chconn.Endpoint
	// Cluster, if set, names the servers whose logs are read through From.
	Cluster string
	File    string
	Stdin   io.Reader
	Filter  source.Filter
	// Follow goes on reading the log until the replay is stopped.
	Follow bool

	Target *chconn.Endpoint
	// Baseline is nil for no comparison. It is sent only reads.
	Baseline *chconn.Endpoint
	// Set and Drop change the source's settings for the target.
	Set  []chconn.Setting
	Drop []string

	Thresholds []report.Threshold
	// Ignore names a file of queries whose differences are accepted.
	Ignore string
	// CauseBudget is the time for finding the causes of what a comparison finds. 0 looks for none.
	CauseBudget time.Duration

	// Speed divides the gaps between the source's times; 0 ignores them.
	Speed float64
	// Rate is queries a second: the schedule if there is no other, or else a limit. 0 is none.
	Rate float64
	// TopRate, if not 0, makes a ramp up to it from Rate, with a new rate every Step.
	TopRate float64
	Step    time.Duration
	// Concurrency is the most queries at once. 0 chooses.
	Concurrency int
	// Iterations is the number of passes. 0 is one, or as many as Duration takes.
	Iterations int
	Duration   time.Duration

	// OnProgress is called several times a second, on one goroutine.
	OnProgress func(Progress)
}

// Progress is how far a replay has come.
type Progress struct {
	report.Progress
	// Reading is true until the source has been read.
	Reading bool
	// Total is the number of queries, and Done the share of the work, or 0 if unknown.
	Total   int64
	Done    float64
	Elapsed time.Duration
	// Warning is a trouble that the replay is waiting out.
	Warning string
	// Causes is how many are to be looked for, once the replay is over.
	Causes, CausesDone int
}

var errTimeUp = errors.New("the time is up")

// replay is the state of one Run.
type replay struct {
	Options
	queries *queries
	// What the target and the baseline say about themselves.
	target, baseline *server
	catalog          *cause.Catalog
	plan             report.Plan
	// timed says that the source's own times are the schedule.
	timed   bool
	results *report.Collector
	warning atomic.Value // a string
}

// Run replays until the queries or the time run out, or ctx ends. It returns an
// error only if it could not start.
func Run(ctx context.Context, options Options) (*report.Report, error) {
	r := &replay{Options: options}
	r.Filter.Failures = r.Baseline != nil
	if r.OnProgress == nil {
		r.OnProgress = func(Progress) {}
	}
	defer r.close()
	rules, err := r.prepare(ctx)
	if err != nil {
		return nil, err
	}
	feed, err := openFeed(ctx, r)
	if err != nil {
		return nil, err
	}
	r.results = report.NewCollector(rules)
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if r.Duration > 0 {
		defer time.AfterFunc(r.Duration, func() { stop(errTimeUp) }).Stop()
	}
	cpu, stopWatching := cpuTime(), r.watch(stop)
	err = feed.run(running)
	stopWatching()
	cpu = cpuTime() - cpu
	feed.close()
	result := r.results.Report(r.setup(), r.whyStopped(running, err))
	r.blame(ctx, result, cpu)
	r.findCauses(ctx, result)
	return result, nil
}

// prepare does all that can fail before the first query is sent.
func (r *replay) prepare(ctx context.Context) (rules report.Rules, err error) {
	if rules.Ignored, err = readIgnored(r.Ignore); err != nil {
		return rules, fmt.Errorf("--ignore: %w", err)
	}
	if r.target, err = inspect(ctx, r.Target); err == nil {
		r.catalog, err = cause.ReadCatalog(ctx, r.target.ask)
	}
	if err != nil {
		return rules, fmt.Errorf("the target: %w", err)
	}
	if err = r.checkOverrides(); err != nil {
		return rules, err
	}
	if r.baseline, err = inspect(ctx, r.Baseline); err != nil {
		return rules, fmt.Errorf("the baseline: %w", err)
	}
	r.OnProgress(Progress{Reading: true})
	if r.queries, err = readQueries(ctx, &r.Options); err != nil {
		return rules, err
	}
	r.timed = r.Speed > 0 && (r.Follow || !r.queries.tape.First.IsZero())
	if r.Iterations == 0 && !r.ramps() && (r.Duration == 0 || r.Follow) {
		r.Iterations = 1
	}
	r.plan = r.planLoad()
	rules.Load, rules.Thresholds = r.plan, r.Thresholds
	return rules, nil
}

func (r *replay) close() {
	r.target.close()
	r.baseline.close()
	if r.queries != nil {
		r.queries.close()
	}
}

// whyStopped is "" for a replay that came to the end that was asked for.
func (r *replay) whyStopped(ctx context.Context, err error) string {
	warning, _ := r.warning.Load().(string)
	switch {
	case err == nil:
		return ""
	case ctx.Err() == nil:
		return err.Error()
	case r.Follow, errors.Is(context.Cause(ctx), errTimeUp):
		return warning
	default:
		return "interrupted"
	}
}

func (r *replay) setup() report.Setup {
	return report.Setup{
		Source: r.queries.description, Target: r.target.String(), Baseline: r.baseline.String(),
		Pace: r.describePace(), Scheduled: r.scheduled(),
	}
}

// watch reports the progress, and ends a ramp at the first step that is not held.
func (r *replay) watch(end context.CancelCauseFunc) (stop func()) {
	var total int64
	if !r.Follow {
		total = r.queries.tape.Len * int64(r.Iterations)
	}
	start, ticker, done := time.Now(), time.NewTicker(progressEvery), make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			if r.results.RampIsOver() {
				end(errTimeUp)
			}
			p := Progress{Progress: r.results.Progress(), Total: total, Elapsed: time.Since(start)}
			p.Warning, _ = r.warning.Load().(string)
			if total > 0 {
				p.Done = float64(p.Replayed) / float64(total)
			}
			if r.Duration > 0 {
				p.Done = min(max(p.Done, float64(p.Elapsed)/float64(r.Duration)), 1)
			}
			r.OnProgress(p)
		}
	})
	return func() {
		ticker.Stop()
		close(done)
		reporter.Wait()
	}
}
