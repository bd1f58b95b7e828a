package replay

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/replay/report"
	"github.com/clickrunner/clickrunner/engine/replay/source"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

const (
	// The engine is given batchRows at a time, and holds at most window unfinished ones.
	batchRows = 256
	window    = 16 * batchRows
	// headStart is for the first batch to be queued before it is due.
	headStart = 20 * time.Millisecond
	pollEvery = time.Second
)

// feed keeps an engine of its own supplied with a replay's queries.
type feed struct {
	*replay
	engine  *engine.Engine
	session *engine.Session
	// They are the same runner unless there is a baseline, which must get no writes.
	reads, writes *engine.Runner

	batch    *engine.Batch
	fed      int64
	pending  atomic.Int64
	closing  atomic.Bool
	progress chan struct{} // signalled now and then as pending falls, and when it is 0
	// A query with the time event is due at wall.
	wall, event time.Time
	// waited says that the feed has had to wait for the target since the source was last
	// read.
	waited bool
}

func openFeed(ctx context.Context, r *replay) (*feed, error) {
	f := &feed{replay: r, progress: make(chan struct{}, 1)}
	clusters := []*cluster.Cluster{cluster.New("target", [][]chconn.Endpoint{{*r.Target}}, cluster.InOrder)}
	if r.Baseline != nil {
		clusters = append(clusters, cluster.New("baseline", [][]chconn.Endpoint{{*r.Baseline}}, cluster.InOrder))
	}
	var err error
	if f.engine, err = engine.Open(engine.Config{
		Clusters: clusters, Log: zerolog.Nop(), Observe: f.observe, Compare: f.compare,
	}); err != nil {
		return nil, err
	}
	f.session = f.engine.NewSession(nil)
	f.writes, err = f.createRunner(ctx, "plain", "")
	f.reads = f.writes
	if err == nil && r.Baseline != nil {
		f.reads, err = f.createRunner(ctx, "compared", "baseline")
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *feed) createRunner(ctx context.Context, name, baseline string) (*engine.Runner, error) {
	speed, limit := 1.0, 0.0
	if f.timed {
		speed, limit = f.Speed, f.Rate
	}
	definition := &runnerdef.Definition{
		Name:    runnerdef.Name{Database: "replay", Table: name},
		Columns: []runnerdef.Column{{Name: runnerdef.ColumnQuery, Type: "String"}},
		Settings: []runnerdef.Setting{
			{Name: "cluster", Value: "target", Quoted: true},
			{Name: "compare_with", Value: baseline, Quoted: true},
			{Name: "overflow", Value: string(runnerdef.Spool), Quoted: true},
			{Name: "max_queue_size", Value: strconv.Itoa(window)},
			{Name: "unreachable_timeout", Value: "0"},
			{Name: "threads", Value: strconv.Itoa(f.concurrency())},
			{Name: "speed", Value: strconv.FormatFloat(speed, 'f', -1, 64)},
			{Name: "max_queries_per_second", Value: strconv.FormatFloat(limit, 'f', -1, 64)},
		},
	}
	if _, err := f.engine.Create(ctx, definition, engine.CreateOptions{}); err != nil {
		return nil, err
	}
	return f.engine.Runner(ctx, definition.Name)
}

// close cancels the queries that are queued or running.
func (f *feed) close() {
	f.closing.Store(true)
	if f.batch != nil {
		f.batch.Discard()
	}
	_ = f.engine.Close(context.Background()) // It has no files to fail on.
}

// run returns when every query has ended, or ctx has.
func (f *feed) run(ctx context.Context) error {
	tape := f.queries.tape
	f.countSkipped(tape)
	// A pass follows the last by the mean gap between queries.
	period := tape.Last.Sub(tape.First)
	period += period / time.Duration(max(tape.Len-1, 1))
	for pass := 0; f.Iterations == 0 || pass < f.Iterations; pass++ {
		if err := f.play(ctx, tape, pass, period); err != nil {
			return err
		}
	}
	if err := f.submit(ctx); err != nil {
		return err
	}
	if f.Follow {
		return f.follow(ctx)
	}
	return f.await(ctx, 0)
}

// follow replays what the source logs, until ctx ends. A failed read is only a warning,
// since the next one starts at the same place.
func (f *feed) follow(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pollEvery):
		}
		if err := f.queries.readMore(ctx); err == nil {
			f.warning.Store("")
		} else if ctx.Err() == nil {
			f.warning.Store(err.Error())
		}
		tape := f.queries.tape
		f.countSkipped(tape)
		if tape.Len > 0 && !f.waited {
			f.postponeFor(f.eventTime(tape.First))
		}
		f.waited = false
		if err := f.play(ctx, tape, 0, 0); err != nil {
			return err
		}
		if err := f.submit(ctx); err != nil {
			return err
		}
	}
}

// postponeFor delays the schedule if a query with this event time would already be late. A
// server logs queries some seconds after they ran, and that must not count as the target's
// lag.
func (f *feed) postponeFor(event time.Time) {
	due := f.wall.Add(time.Duration(float64(event.Sub(f.event)) / f.reads.Options().Speed))
	if start := time.Now().Add(headStart); f.wall.IsZero() || due.Before(start) {
		f.wall, f.event = start, event
	}
}

func (f *feed) countSkipped(tape *source.Tape) {
	for reason, n := range tape.Skipped {
		f.results.Skip(string(reason), n, reason.Unchecked())
	}
	for _, note := range tape.Notes {
		f.results.Note(note)
	}
}

// eventTime places the next query on the schedule, if there is one.
func (f *feed) eventTime(original time.Time) time.Time {
	switch {
	case f.timed:
		return original
	case f.Rate > 0:
		return time.Unix(1, 0).Add(f.dueAfter(f.fed))
	default:
		return time.Time{}
	}
}

// play sends a pass through the tape. Settings are counted in the first.
func (f *feed) play(ctx context.Context, tape *source.Tape, pass int, period time.Duration) error {
	for entry, err := range tape.Play() {
		if err != nil {
			return fmt.Errorf("reading back the queries: %w", err)
		}
		runner, settings := f.reads, f.original(entry.Settings)
		if f.writes != f.reads && f.Filter.Writes && !sqlkind.IsRead(entry.Query, sqllex.ClickHouse) {
			runner = f.writes
		}
		count := f.results.CountSetting
		if pass > 0 {
			count = countNothing
		}
		// A comparison works out each side's settings from the original ones.
		forTarget := f.forTarget(settings, count)
		if runner == f.writes {
			settings = forTarget
		}
		if err := f.add(ctx, runner, &engine.Row{
			Query: entry.Query, Database: entry.Database, Settings: settings,
			EventTime: f.eventTime(entry.Time.Add(time.Duration(pass) * period)),
		}); err != nil {
			return err
		}
	}
	return nil
}

func (f *feed) add(ctx context.Context, runner *engine.Runner, row *engine.Row) (err error) {
	if f.batch != nil && (f.batch.Len() == batchRows || f.batch.Runner() != runner) {
		if err := f.submit(ctx); err != nil {
			return err
		}
	}
	if f.batch == nil {
		if f.batch, err = f.session.NewBatch(runner); err != nil {
			return err
		}
	}
	f.fed++
	if f.wall.IsZero() {
		f.postponeFor(row.EventTime)
	}
	return f.batch.Add(row)
}

func (f *feed) submit(ctx context.Context) error {
	batch := f.batch
	if batch == nil {
		return nil
	}
	room := int64(window - batch.Len())
	if f.concurrency() == 1 && f.Filter.Writes && f.writes != f.reads {
		room = 0 // Only one runner at a time keeps the order.
	}
	if err := f.await(ctx, room); err != nil {
		return err
	}
	if f.scheduled() {
		batch.SetOrigin(f.wall, f.event)
	}
	f.batch = nil
	f.pending.Add(int64(batch.Len()))
	return f.session.Submit(ctx, batch)
}

// await waits until at most so many queries are unfinished.
func (f *feed) await(ctx context.Context, most int64) error {
	for f.pending.Load() > most {
		f.waited = true
		select {
		case <-f.progress:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// compare counts a query that is cut off on the target, since a cancelled comparison's outcome has no times.
func (f *feed) compare(ctx context.Context, pair compare.Pair) compare.Outcome {
	out := compare.Run(ctx, f.adapted(pair))
	if f.closing.Load() && out.Target.Err != nil && out.Target.Duration > 0 {
		f.results.CutOff(out.Target.Duration)
	}
	return out
}

func (f *feed) observe(o *engine.Outcome) {
	if o.Status != history.Canceled {
		result := report.Result{
			Query: o.Query, Database: o.Database, Settings: o.Settings,
			Cost: compare.Cost{Duration: o.Duration, Progress: o.Progress}, Err: o.Err,
		}
		if f.scheduled() {
			result.Lag = o.Lag
		}
		if o.Comparison != nil {
			result.Comparison = *o.Comparison
		}
		if result.Comparison.Verdict == compare.Different && f.queries.logged && describesServer(o.Query) {
			result.Comparison.Verdict, result.Comparison.Reason = compare.Skipped, "describes the server itself"
		}
		f.results.Add(&result)
	} else if o.Duration > 0 {
		f.results.CutOff(o.Duration)
	}
	if f.pending.Add(-1)%batchRows == 0 {
		select {
		case f.progress <- struct{}{}:
		default:
		}
	}
}
