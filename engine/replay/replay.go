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

	"github.com/clickrunner/clickrunner/engine/replay/report"
	"github.com/clickrunner/clickrunner/engine/replay/source"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
)

const progressEvery = 200 * time.Millisecond

// Options say what to replay, where and how fast.
type Options struct {
	// The source is the query log of From, or else File, where "-" is Stdin.
	From   *chconn.Endpoint
	File   string
	Stdin  io.Reader
	Filter source.Filter
	// Follow goes on reading the log until the replay is stopped.
	Follow bool

	Target *chconn.Endpoint
	// Baseline is nil for no comparison. It is sent only reads.
	Baseline *chconn.Endpoint

	// Speed divides the gaps between the source's times; 0 ignores them.
	Speed float64
	// Rate is queries a second: the schedule if there is no other, or else a limit. 0 is none.
	Rate float64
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
}

var errTimeUp = errors.New("the time is up")

// replay is the state of one Run.
type replay struct {
	Options
	queries *queries
	// What the target and the baseline say about themselves.
	target, baseline *server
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
	var err error
	if r.target, err = inspect(ctx, r.Target); err != nil {
		return nil, fmt.Errorf("the target: %w", err)
	}
	if r.baseline, err = inspect(ctx, r.Baseline); err != nil {
		return nil, fmt.Errorf("the baseline: %w", err)
	}
	r.OnProgress(Progress{Reading: true})
	if r.queries, err = readQueries(ctx, &r.Options); err != nil {
		return nil, err
	}
	defer r.queries.close()
	r.timed = r.Speed > 0 && (r.Follow || !r.queries.tape.First.IsZero())
	if r.Iterations == 0 && (r.Duration == 0 || r.Follow) {
		r.Iterations = 1
	}

	feed, err := openFeed(ctx, r)
	if err != nil {
		return nil, err
	}
	r.results = report.NewCollector()
	if r.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.Duration, errTimeUp)
		defer cancel()
	}
	stopReporting := r.reportProgress()
	err = feed.run(ctx)
	stopReporting()
	feed.close()
	return r.results.Report(r.setup(), r.whyStopped(ctx, err)), nil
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

func (r *replay) scheduled() bool { return r.timed || r.Rate > 0 }

// concurrency leaves a schedule room for slow queries, and a script with writes its order.
func (r *replay) concurrency() int {
	switch {
	case r.Concurrency > 0:
		return r.Concurrency
	case r.scheduled():
		return 64
	case r.Filter.Writes:
		return 1
	default:
		return 4
	}
}

func (r *replay) setup() report.Setup {
	pace := "as fast as possible"
	switch {
	case r.timed && r.Rate > 0:
		pace = fmt.Sprintf("at speed %g, up to %g a second", r.Speed, r.Rate)
	case r.timed:
		pace = fmt.Sprintf("at speed %g", r.Speed)
	case r.Rate > 0:
		pace = fmt.Sprintf("at %g a second", r.Rate)
	}
	return report.Setup{
		Source: r.queries.description, Target: r.target.String(), Baseline: r.baseline.String(),
		Pace: fmt.Sprintf("%s, at most %d at once", pace, r.concurrency()), Scheduled: r.scheduled(),
	}
}

func (r *replay) reportProgress() (stop func()) {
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
