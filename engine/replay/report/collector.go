package report

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/secrets"
)

const (
	maxFindings = 200
	maxExamples = 3
	// maxText is how much of a query or an error is kept.
	maxText = 4000
	// otherCauses stands for the findings past maxFindings.
	otherCauses = "others, too many to list"
)

// Result is what became of one query.
type Result struct {
	Query, Database string
	// Lag is how late it started; Duration and Err are the target's.
	Lag, Duration time.Duration
	Err           error
	// Comparison has the verdict None if there was none.
	Comparison compare.Outcome
}

// Progress is the count so far.
type Progress struct{ Replayed, Different, NewErrors int64 }

// Collector gathers results. It is safe for concurrent use.
type Collector struct {
	mu       sync.Mutex
	started  time.Time
	progress Progress
	failed   int64
	verdicts map[string]int64

	skipped, missingSettings, refusedSettings     map[string]int64
	differences, newErrors, unstable, otherErrors findings

	latency, baselineLatency, lag histogram
	timings                       timings
	timeline                      timeline
}

// NewCollector returns a collector for a replay that starts now.
func NewCollector() *Collector {
	return &Collector{
		started: time.Now(), verdicts: map[string]int64{},
		skipped: map[string]int64{}, missingSettings: map[string]int64{}, refusedSettings: map[string]int64{},
		differences: findings{}, newErrors: findings{}, unstable: findings{}, otherErrors: findings{},
		timings: timings{shapes: map[uint64]*timing{}},
	}
}

// Skip counts queries that are not sent.
func (c *Collector) Skip(reason string, n int64) { c.count(c.skipped, reason, n) }

// MissSetting counts queries that go without a setting that the target lacks.
func (c *Collector) MissSetting(name string, n int64) { c.count(c.missingSettings, name, n) }

// RefuseSetting counts queries that go without a setting that the account may not change.
func (c *Collector) RefuseSetting(name string, n int64) { c.count(c.refusedSettings, name, n) }

func (c *Collector) count(counts map[string]int64, name string, n int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts[name] += n
}

// Progress returns the count so far.
func (c *Collector) Progress() Progress {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.progress
}

// Add takes a result. It keeps nothing of it but copies.
func (c *Collector) Add(r *Result) {
	out := &r.Comparison
	var shape uint64
	if out.Verdict != compare.None {
		shape = shapeOf(r.Query)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.progress.Replayed++
	c.lag.add(r.Lag)
	c.timeline.add(time.Since(c.started), r.Lag)
	if r.Err != nil {
		c.failed++
	} else {
		c.latency.add(r.Duration)
	}
	if out.Verdict != compare.None {
		c.verdicts[out.Verdict.String()]++
		if out.Baseline.Err == nil && r.Err == nil {
			c.baselineLatency.add(out.Baseline.Duration)
			c.timings.add(shape, r.Query, out.Baseline.Duration, r.Duration)
		}
	}
	switch out.Verdict {
	case compare.Different:
		c.progress.Different++
		c.differences.add(findingKey{shape: shape}, out.Reason, r)
	case compare.Unstable:
		c.unstable.add(findingKey{shape: shape}, out.Reason, r)
	case compare.Skipped:
		c.skipped["not compared: "+out.Reason]++
	case compare.ErrorGone:
		c.otherErrors.addError("on the baseline only: ", out.Baseline.Err, r)
	case compare.ErrorSame:
		c.otherErrors.addError("on both: ", r.Err, r)
	default:
		if r.Err != nil {
			c.progress.NewErrors++
			c.newErrors.addError("", r.Err, r)
		}
	}
}

// Report sums up. stopped says why the replay ended early, if it did.
func (c *Collector) Report(setup Setup, stopped string) *Report {
	c.mu.Lock()
	defer c.mu.Unlock()
	elapsed := time.Since(c.started)
	r := &Report{
		Setup: setup, Stopped: stopped, Started: c.started.UTC(), Elapsed: millis(elapsed),
		Replayed: c.progress.Replayed, Failed: c.failed, Verdicts: maps.Clone(c.verdicts),
		Differences: c.differences.ranked(), NewErrors: c.newErrors.ranked(),
		Unstable: c.unstable.ranked(), OtherErrors: c.otherErrors.ranked(), Slowdowns: c.timings.slowdowns(),
		Skipped: ranked(c.skipped), MissingSettings: ranked(c.missingSettings),
		RefusedSettings: ranked(c.refusedSettings),
		Latency:         c.latency.distribution(),
		BaselineLatency: c.baselineLatency.distribution(), Lag: c.lag.distribution(),
		Timeline: c.timeline.moments(elapsed),
	}
	r.conclude(c.progress, c.skipped["not compared: "+compare.NoBaseline])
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

type findingKey struct {
	shape uint64
	cause string
}

type findings map[findingKey]*Finding

func (f findings) add(key findingKey, cause string, r *Result) {
	if f[key] == nil && len(f) >= maxFindings {
		key, cause = findingKey{cause: otherCauses}, otherCauses
	}
	found := f[key]
	if found == nil {
		found = &Finding{Cause: cause}
		f[key] = found
	}
	found.Count++
	if len(found.Examples) == maxExamples {
		return
	}
	example := Example{
		Query: shownQuery(r.Query), Database: strings.Clone(r.Database),
		Reason: r.Comparison.Reason, Sample: r.Comparison.Sample,
		Error: shownError(r.Err, r.Query), BaselineError: shownError(r.Comparison.Baseline.Err, r.Query),
	}
	if !slices.ContainsFunc(found.Examples, func(old Example) bool {
		return old.Query == example.Query && old.Database == example.Database
	}) {
		found.Examples = append(found.Examples, example)
	}
}

var (
	// messageTail is where ClickHouse goes from the cause to the query that met it.
	messageTail = regexp.MustCompile(
		`(?i)[.:,]? (in scope|while (executing|processing|reading)|in query|maybe you meant|at position)\b|\n`)
	numbers = regexp.MustCompile(`\b\d+(\.\d+)?\b`)
)

// addError groups errors whose messages differ only in the query and in numbers.
func (f findings) addError(prefix string, err error, r *Result) {
	cause := err.Error()
	if exception, ok := errors.AsType[*cherr.Exception](err); ok {
		message := exception.Message
		if tail := messageTail.FindStringIndex(message); tail != nil {
			message = message[:tail[0]]
		}
		cause = (&cherr.Exception{Code: exception.Code, Message: message}).Error()
	} else if lost, ok := errors.AsType[*chconn.Error](err); ok {
		cause = "no answer from " + lost.Address
	}
	cause = prefix + cut(secrets.MaskMessage(cause, r.Query), 300)
	f.add(findingKey{cause: numbers.ReplaceAllString(cause, "0")}, cause, r)
}

func (f findings) ranked() []Finding {
	all := []Finding{}
	for _, found := range f {
		all = append(all, *found)
	}
	slices.SortFunc(all, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Examples[0].Query, b.Examples[0].Query))
	})
	return all
}

func shownQuery(query string) string { return cut(secrets.Mask(query), maxText) }

func shownError(err error, query string) string {
	if err == nil {
		return ""
	}
	return cut(secrets.MaskMessage(err.Error(), query), maxText)
}

// cut returns a copy, so that a long text is not kept alive by its beginning.
func cut(text string, limit int) string {
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.Clone(strings.ToValidUTF8(text, "\ufffd"))
}
