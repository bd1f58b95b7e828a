package report

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/engine/compare/outline"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

const notCompared = "not compared: "

// Result is what became of one query.
type Result struct {
	Query, Database string
	Settings        []chconn.Setting
	// Lag is how late it started. Cost and Err are the target's.
	Lag time.Duration
	compare.Cost
	Err error
	// Comparison has the verdict None if there was none.
	Comparison compare.Outcome
}

// Progress is the count so far.
type Progress struct{ Replayed, Different, NewErrors int64 }

// Rules say how a replay is judged.
type Rules struct {
	Load       Plan
	Thresholds []Threshold
	// Ignored is nil if no differences are accepted.
	Ignored *Ignored
	// Now is the clock of a replay that is over. Nil is the real one.
	Now func() time.Time
}

// Collector gathers results. It is safe for concurrent use.
type Collector struct {
	rules Rules

	mu       sync.Mutex
	started  time.Time
	progress Progress
	failed   int64
	verdicts map[string]int64
	// unchecked counts the reads that were not sent.
	unchecked int64
	notes     []string
	skipped   map[string]int64
	settings  settingCounts

	differences, newErrors, accepted               findings
	renamed, orderDependent, unstable, otherErrors findings

	target, baseline work
	cutOff           []time.Duration
	lag              histogram
	timings          timings
	timeline         timeline
	load             loadMeter
}

// NewCollector returns a collector for a replay that starts now.
func NewCollector(rules Rules) *Collector {
	if rules.Now == nil {
		rules.Now = time.Now
	}
	return &Collector{
		rules: rules, started: rules.Now(), verdicts: map[string]int64{}, skipped: map[string]int64{},
		differences: findings{}, newErrors: findings{}, accepted: findings{},
		renamed: findings{}, orderDependent: findings{}, unstable: findings{}, otherErrors: findings{},
		settings: settingCounts{}, timings: timings{shapes: map[uint64]*timing{}}, load: newLoadMeter(rules),
	}
}

func (c *Collector) elapsed() time.Duration { return c.rules.Now().Sub(c.started) }

// Skip counts queries that are not sent. unchecked says that they may be reads.
func (c *Collector) Skip(reason string, n int64, unchecked bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skipped[reason] += n
	if unchecked {
		c.unchecked += n
	}
}

// Note adds something that a reader must know to weigh the result.
func (c *Collector) Note(note string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.notes, note) {
		c.notes = append(c.notes, note)
	}
}

// CountSetting counts a query with a setting.
func (c *Collector) CountSetting(fate Fate, setting chconn.Setting) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settings.add(fate, setting)
}

// Progress returns the count so far.
func (c *Collector) Progress() Progress {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.progress
}

// RampIsOver reports whether a step has ended that was not held.
func (c *Collector) RampIsOver() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.load.rampIsOver(c.elapsed())
}

// Add takes a result. It keeps nothing of it but copies.
func (c *Collector) Add(r *Result) {
	out := &r.Comparison
	var shape uint64
	if out.Verdict != compare.None {
		shape = outline.Shape(r.Query)
	}
	wrong := out.Verdict.Fails() || out.Verdict == compare.None && r.Err != nil
	// A target that gives no answer is not the fault of a query, so that is never accepted.
	answered := r.Err == nil || cherr.CodeOf(r.Err) != 0
	ignored := answered && (wrong || out.Verdict != compare.None) && c.rules.Ignored.has(r.Query)

	c.mu.Lock()
	defer c.mu.Unlock()
	offset := c.elapsed()
	c.progress.Replayed++
	c.lag.add(r.Lag)
	c.timeline.add(offset, r.Lag)
	c.load.add(offset, r, wrong && !ignored)
	if r.Err != nil {
		c.failed++
	} else {
		c.target.add(r.Cost)
	}
	if out.Verdict != compare.None {
		c.verdicts[out.Verdict.String()]++
		if out.Baseline.Err == nil && r.Err == nil {
			c.baseline.add(out.Baseline.Cost)
			if !ignored {
				c.timings.add(shape, r)
			}
		}
	}
	c.file(r, shape, wrong && ignored)
}

// file puts a result among the findings of its kind.
func (c *Collector) file(r *Result, shape uint64, accepted bool) {
	out, key := &r.Comparison, findingKey{shape: shape}
	switch {
	case accepted && r.Err != nil:
		c.accepted.addError("", r.Err, r)
	case accepted:
		c.accepted.add(key, out.Reason, r)
	case out.Verdict == compare.Different:
		c.progress.Different++
		c.differences.add(key, out.Reason, r)
	case out.Verdict == compare.Renamed:
		c.renamed.add(key, out.Reason, r)
	case out.Verdict == compare.OrderDependent:
		c.orderDependent.add(key, out.Reason, r)
	case out.Verdict == compare.Unstable:
		c.unstable.add(key, out.Reason, r)
	case out.Verdict == compare.Skipped:
		c.skipped[notCompared+out.Reason]++
	case out.Verdict == compare.ErrorGone:
		c.otherErrors.addError("on the baseline only: ", out.Baseline.Err, r)
	case out.Verdict == compare.ErrorSame:
		c.otherErrors.addError("on both: ", r.Err, r)
	case r.Err != nil:
		c.progress.NewErrors++
		c.newErrors.addError("", r.Err, r)
	}
}

// Report sums up. stopped says why the replay ended early, if it did.
func (c *Collector) Report(setup Setup, stopped string) *Report {
	c.mu.Lock()
	defer c.mu.Unlock()
	elapsed := c.elapsed()
	latency, unfinished := c.withCutOff()
	r := &Report{
		Setup: setup, Stopped: stopped, Started: c.started.UTC(),
		Elapsed: millis(elapsed), Notes: slices.Clone(c.notes),
		Replayed: c.progress.Replayed, Failed: c.failed, Verdicts: maps.Clone(c.verdicts),
		Differences: c.differences.ranked(), NewErrors: c.newErrors.ranked(), Accepted: c.accepted.ranked(),
		Renamed: c.renamed.ranked(), OrderDependent: c.orderDependent.ranked(),
		Unstable: c.unstable.ranked(), OtherErrors: c.otherErrors.ranked(),
		Slowdowns: c.timings.slowdowns(), Growths: c.timings.growths(), Skipped: ranked(c.skipped),
		SentSettings: c.settings.uses(Sent), WithheldSettings: c.settings.uses(Withheld),
		MissingSettings: c.settings.counts(Missing), RefusedSettings: c.settings.counts(Refused),
		Latency: latency, Unfinished: unfinished, BaselineLatency: c.baseline.latency.distribution(),
		Usage: c.target.usage(), BaselineUsage: c.baseline.usage(),
		Lag: c.lag.distribution(), Timeline: c.timeline.moments(elapsed),
		Load:       c.load.report(elapsed, c.progress.Replayed, stopped == ""),
		thresholds: c.rules.Thresholds, progress: c.progress, unchecked: c.unchecked,
		unanswered: c.skipped[notCompared+compare.NoBaseline],
	}
	r.conclude()
	return r
}

func ranked(counts map[string]int64) []Count {
	all := []Count{}
	for name, n := range counts {
		all = append(all, Count{name, n})
	}
	slices.SortFunc(all, func(a, b Count) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name))
	})
	return all
}
