package report

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

const (
	maxShapes    = 4000
	maxSlowdowns = 50
	// maxNoise is how many slowdowns that are only noise get listed.
	maxNoise = 5
	// maxJitter caps the estimate of random variation. Real speed-ups of heavy queries
	// would otherwise inflate it, and hide slowdowns.
	maxJitter = 500 * time.Millisecond
)

// shapeOf is the same for queries that differ only in their literals, the
// length of their lists of literals, spacing and comments.
func shapeOf(query string) uint64 {
	var hash xxhash.Digest
	hash.Reset()
	scanner := sqllex.NewScanner(query, sqllex.ClickHouse)
	inList := false
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		literal := token.Kind == sqllex.Number || token.Kind == sqllex.String
		if token.Is(";") || inList && (literal || token.Is(",")) {
			continue
		}
		inList = literal
		if !literal {
			_, _ = hash.WriteString(token.Text) // A hash takes anything.
		}
		_, _ = hash.WriteString(" ")
	}
	return hash.Sum64()
}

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
}

func (t *timing) extra() time.Duration { return t.target - t.baseline }

type timings struct {
	shapes map[uint64]*timing
	// jitter has how much slower the baseline was, where it was. Random variation affects
	// both sides alike, so this estimates how much it adds to the target's time.
	jitter histogram
}

func (ts *timings) add(shape uint64, query string, baseline, target time.Duration) {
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
		t.worstExtra, t.worstBaseline, t.worstQuery = extra, baseline, shownQuery(query)
	}
}

// forgetLeast makes room by dropping the half of the shapes whose two sides are closest.
func (ts *timings) forgetLeast() {
	gaps := make([]time.Duration, 0, len(ts.shapes))
	for _, t := range ts.shapes {
		gaps = append(gaps, t.extra().Abs())
	}
	slices.Sort(gaps)
	for shape, t := range ts.shapes {
		if t.extra().Abs() <= gaps[len(gaps)/2] {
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
	steady := t.runs >= 8 && mean > math.Log(1.2) && mean > 5*standardError &&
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
			})
		}
	}
	return listed
}
