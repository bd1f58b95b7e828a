package report

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/engine/compare/cause"
)

const (
	maxShapes    = 4000
	maxSlowdowns = 50
	// maxNoise is how many slowdowns that are only noise get listed.
	maxNoise = 5
	// maxJitter caps the estimate of random variation. Real speed-ups of heavy queries
	// would otherwise inflate it, and hide slowdowns.
	maxJitter = 500 * time.Millisecond
	// steadyRuns are enough to show a small slowdown.
	steadyRuns = 8
	// maxTimedText bounds a query that is kept whole in case it turns out to be slower.
	maxTimedText = 16 << 10
)

// Slowdown is a shape of query that took longer on the target.
type Slowdown struct {
	// Query is the one that lost most time.
	Query    string `json:"query"`
	Runs     int64  `json:"runs"`
	Baseline Millis `json:"baseline_mean_ms"`
	Target   Millis `json:"target_mean_ms"`
	Extra    Millis `json:"extra_total_ms"`
	// Noise says that chance could explain it.
	Noise         bool         `json:"noise"`
	BaselineUsage Usage        `json:"baseline_usage"`
	Usage         Usage        `json:"usage"`
	Diagnosis     *cause.Cause `json:"diagnosis,omitempty"`

	job *Job
}

func (s Slowdown) factor() float64 { return float64(s.Target / max(s.Baseline, 0.001)) }

// Ratio is how many times longer the target took.
func (s Slowdown) Ratio() string { return significant(s.factor()) + "×" }

// Resource is what a query takes beside time.
type Resource string

// The resources.
const (
	Memory    Resource = "memory"
	BytesRead Resource = "bytes read"
)

// Growth is a shape of query that took much more of a resource on the target.
type Growth struct {
	// Query is the one that grew most, and the amounts are its own.
	Query     string       `json:"query"`
	Resource  Resource     `json:"resource"`
	Runs      int64        `json:"runs"`
	Baseline  Bytes        `json:"baseline_bytes"`
	Target    Bytes        `json:"target_bytes"`
	Diagnosis *cause.Cause `json:"diagnosis,omitempty"`

	job *Job
}

// factor counts from a mebibyte, under which a server does not track memory.
func (g Growth) factor() float64 { return float64(g.Target) / float64(max(g.Baseline, 1<<20)) }

// Ratio is how many times more the target took.
func (g Growth) Ratio() string { return significant(g.factor()) + "×" }

// timing pairs the two sides' times for one shape of query.
type timing struct {
	runs             int64
	baseline, target time.Duration
	// The sums of the logarithm of target / baseline, and of its square.
	logs, squares float64
	leastExtra    time.Duration
	// The run that lost most time.
	worstExtra, worstBaseline time.Duration
	worstQuery                string
	worstJob                  *Job

	baselineAmounts, amounts amounts
	// grown has the runs in which a resource grew.
	grown map[Resource]*Growth
}

func (t *timing) extra() time.Duration { return t.target - t.baseline }

type timings struct {
	shapes map[uint64]*timing
	// jitter has how much slower the baseline was, where it was. Random variation affects
	// both sides alike, so this estimates how much it adds to the target's time.
	jitter histogram
}

func (ts *timings) add(shape uint64, r *Result) {
	before := r.Comparison.Baseline.Cost
	baseline, target := before.Duration, r.Duration
	extra := target - baseline
	ts.jitter.add(max(-extra, 0))
	t := ts.shapes[shape]
	if t == nil {
		if len(ts.shapes) == maxShapes {
			ts.forgetLeast()
		}
		t = &timing{leastExtra: extra}
		ts.shapes[shape] = t
	}
	ratio := math.Log(float64(target+1) / float64(baseline+1))
	t.runs, t.baseline, t.target = t.runs+1, t.baseline+baseline, t.target+target
	t.logs, t.squares, t.leastExtra = t.logs+ratio, t.squares+ratio*ratio, min(t.leastExtra, extra)
	if extra > t.worstExtra {
		t.worstExtra, t.worstBaseline, t.worstQuery = extra, baseline, shownQuery(r.Query)
		if extra > time.Millisecond {
			t.worstJob = newJob(r, maxTimedText)
		}
	}
	t.baselineAmounts.add(before)
	t.amounts.add(r.Cost)
	t.noteGrowth(Memory, before.PeakMemory, r.PeakMemory, r)
	t.noteGrowth(BytesRead, before.ReadBytes, r.ReadBytes, r)
}

func (t *timing) noteGrowth(resource Resource, baseline, target uint64, r *Result) {
	if !compare.Grew(baseline, target) {
		return
	}
	if t.grown == nil {
		t.grown = map[Resource]*Growth{Memory: {Resource: Memory}, BytesRead: {Resource: BytesRead}}
	}
	g := t.grown[resource]
	g.Runs++
	if Bytes(target-baseline) > g.Target-g.Baseline {
		g.Query, g.Baseline, g.Target, g.job = shownQuery(r.Query),
			Bytes(baseline), Bytes(target), newJob(r, maxTimedText)
	}
}

// growths ranks by the amount. A shape that as often took less has only met caches or other threads.
func (ts *timings) growths() []Growth {
	all := []Growth{}
	for _, t := range ts.shapes {
		for resource, g := range t.grown {
			baseline, target := t.baselineAmounts.memory, t.amounts.memory
			if resource == BytesRead {
				baseline, target = t.baselineAmounts.read, t.amounts.read
			}
			if g.Runs > 0 && target > baseline+uint64(g.Target-g.Baseline)/2 {
				all = append(all, *g)
			}
		}
	}
	slices.SortFunc(all, func(a, b Growth) int { return cmp.Compare(b.Target-b.Baseline, a.Target-a.Baseline) })
	return all[:min(len(all), maxSlowdowns)]
}

// gap is how much there is to report about a shape.
func (t *timing) gap() time.Duration {
	if t.grown != nil {
		return t.extra().Abs() + time.Second
	}
	return t.extra().Abs()
}

// forgetLeast makes room by dropping the half of the shapes whose two sides are closest.
func (ts *timings) forgetLeast() {
	gaps := make([]time.Duration, 0, len(ts.shapes))
	for _, t := range ts.shapes {
		gaps = append(gaps, t.gap())
	}
	slices.Sort(gaps)
	for shape, t := range ts.shapes {
		if t.gap() <= gaps[len(gaps)/2] {
			delete(ts.shapes, shape)
		}
	}
}

// isReal reports whether a slowdown is more than chance: small but steady over
// many runs, large in every run, or huge in one.
func (t *timing) isReal(jitter time.Duration) bool {
	runs := float64(t.runs)
	mean := t.logs / runs
	standardError := math.Sqrt(max(t.squares/runs-mean*mean, 0) / max(runs-1, 1))
	steady := t.runs >= steadyRuns && mean > math.Log(1.2) && mean > 5*standardError &&
		t.extra() > time.Duration(t.runs)*time.Millisecond
	large := mean > math.Log(1.5) &&
		t.leastExtra > max(3*jitter, 100*time.Millisecond/time.Duration(t.runs), 10*time.Millisecond)
	huge := t.worstExtra > max(10*jitter, 5*t.worstBaseline, 250*time.Millisecond)
	return steady || large || huge
}

// slowdowns ranks by the total time lost. Noise never crowds a real one out.
func (ts *timings) slowdowns() []Slowdown {
	var slower []*timing
	for _, t := range ts.shapes {
		if t.extra() > 0 {
			slower = append(slower, t)
		}
	}
	slices.SortFunc(slower, func(a, b *timing) int { return cmp.Compare(b.extra(), a.extra()) })
	jitter := ts.jitter.quantile(0.99)
	if ts.jitter.count < 100 {
		jitter = ts.jitter.quantile(0.5) // With few samples, the largest may be a real speed-up.
	}
	jitter = min(jitter, maxJitter)
	listed, room := []Slowdown{}, map[bool]int{false: maxSlowdowns, true: maxNoise}
	for _, t := range slower {
		noise := !t.isReal(jitter)
		room[noise]--
		if room[noise] >= 0 {
			runs := time.Duration(t.runs)
			listed = append(listed, Slowdown{
				Query: t.worstQuery, Runs: t.runs, Noise: noise,
				Baseline: millis(t.baseline / runs), Target: millis(t.target / runs), Extra: millis(t.extra()),
				BaselineUsage: t.baselineAmounts.usage(), Usage: t.amounts.usage(), job: t.worstJob,
			})
		}
	}
	return listed
}
