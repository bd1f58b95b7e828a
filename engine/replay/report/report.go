// Package report sums up a replay in bounded memory, and writes the result as
// text, JSON or a web page.
package report

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/clickrunner/clickrunner/engine/compare"
)

// Status is a replay's overall verdict.
type Status string

// The verdicts.
const (
	Clean      Status = "clean"
	Problems   Status = "problems"   // differences or new errors
	Incomplete Status = "incomplete" // nothing found, but not everything was looked at
)

// Setup says what was replayed where. Addresses hold no passwords.
type Setup struct {
	Source   string `json:"source"`
	Target   string `json:"target"`
	Baseline string `json:"baseline,omitempty"`
	Pace     string `json:"pace"`
	// Scheduled says that queries had a time to start at, and so a lag.
	Scheduled bool `json:"scheduled"`
}

// Report is the result of a replay. Secrets in it are masked.
type Report struct {
	Status   Status `json:"status"`
	Headline string `json:"headline"`
	Setup
	// Stopped says why the replay ended early, if it did.
	Stopped  string    `json:"stopped,omitempty"`
	Started  time.Time `json:"started"`
	Elapsed  Millis    `json:"elapsed_ms"`
	Replayed int64     `json:"replayed"`
	// Failed counts the errors on the target, new or not.
	Failed   int64            `json:"failed"`
	Verdicts map[string]int64 `json:"verdicts"`

	Differences []Finding `json:"differences"`
	NewErrors   []Finding `json:"new_errors"`
	Unstable    []Finding `json:"unstable"`
	// OtherErrors are those that the baseline has as well, or alone.
	OtherErrors []Finding  `json:"other_errors"`
	Slowdowns   []Slowdown `json:"slowdowns"`

	// Skipped counts, by reason, the queries that were not sent or not compared.
	Skipped []Count `json:"skipped"`
	// MissingSettings and RefusedSettings count the queries that were sent
	// without a setting, since the target lacks it or will not have it changed.
	MissingSettings []Count `json:"missing_settings"`
	RefusedSettings []Count `json:"refused_settings"`

	Latency         Distribution `json:"latency"`
	BaselineLatency Distribution `json:"baseline_latency,omitzero"`
	Lag             Distribution `json:"lag"`
	Timeline        []Moment     `json:"timeline"`
}

// Count is how often something occurred.
type Count struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
}

// Finding is a group of queries with one shape, or with one cause of error.
type Finding struct {
	Cause    string    `json:"cause"`
	Count    int64     `json:"count"`
	Examples []Example `json:"examples"`
}

// Example is one query of a Finding.
type Example struct {
	Query         string         `json:"query"`
	Database      string         `json:"database,omitempty"`
	Reason        string         `json:"reason,omitempty"`
	Error         string         `json:"error,omitempty"`
	BaselineError string         `json:"baseline_error,omitempty"`
	Sample        compare.Sample `json:"sample,omitzero"`
}

// Slowdown is a shape of query that took longer on the target.
type Slowdown struct {
	// Query is the one that lost most time.
	Query    string `json:"query"`
	Runs     int64  `json:"runs"`
	Baseline Millis `json:"baseline_mean_ms"`
	Target   Millis `json:"target_mean_ms"`
	Extra    Millis `json:"extra_total_ms"`
	// Noise says that chance could explain it.
	Noise bool `json:"noise"`
}

// Moment is a stretch of the replay.
type Moment struct {
	Offset    Millis  `json:"offset_ms"`
	PerSecond float64 `json:"queries_per_second"`
	MeanLag   Millis  `json:"mean_lag_ms"`
	MaxLag    Millis  `json:"max_lag_ms"`
}

// Millis is a duration in milliseconds.
type Millis float64

func millis(d time.Duration) Millis { return Millis(d.Microseconds()) / 1000 }

// String gives three significant digits and a unit.
func (m Millis) String() string {
	switch {
	case m >= 100_000:
		return (time.Duration(m) * time.Millisecond).Round(time.Second).String()
	case m >= 999.5:
		return significant(float64(m)/1000) + " s"
	default:
		return significant(float64(m)) + " ms"
	}
}

func significant(x float64) string {
	if x >= 999.5 {
		return Number(int64(math.Round(x)))
	}
	return strconv.FormatFloat(math.Round(x*1000)/1000, 'g', 3, 64)
}

// Number writes n with commas between the thousands.
func Number(n int64) string { return humanize.Comma(n) }

func counted(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return Number(n) + " " + many
}

func queries(n int64) string { return counted(n, "query", "queries") }

// Ratio is how many times longer the target took.
func (s Slowdown) Ratio() string { return significant(float64(s.Target/max(s.Baseline, 0.001))) + "×" }

// Rate is the mean number of queries a second.
func (r *Report) Rate() string {
	return significant(float64(r.Replayed) * 1000 / max(float64(r.Elapsed), 1))
}

// RealSlowdowns are those that are not noise.
func (r *Report) RealSlowdowns() []Slowdown {
	return slices.DeleteFunc(slices.Clone(r.Slowdowns), func(s Slowdown) bool { return s.Noise })
}

// VerdictCounts lists the verdicts that occurred, in their fixed order.
func (r *Report) VerdictCounts() []Count {
	var counts []Count
	for verdict := compare.Same; verdict <= compare.Skipped; verdict++ {
		if n := r.Verdicts[verdict.String()]; n > 0 {
			counts = append(counts, Count{verdict.String(), n})
		}
	}
	return counts
}

// conclude sets the status and the headline.
func (r *Report) conclude(progress Progress, unanswered int64) {
	var found []string
	if progress.Different > 0 {
		found = append(found, counted(progress.Different, "different answer", "different answers"))
	}
	if progress.NewErrors > 0 {
		found = append(found, counted(progress.NewErrors, "new error", "new errors"))
	}
	among := " in " + queries(r.Replayed)
	switch {
	case len(found) > 0:
		r.Status, r.Headline = Problems, strings.Join(found, " and ")+among
	case r.Stopped != "":
		r.Status, r.Headline = Incomplete, "Stopped early; nothing wrong"+among+" until then"
	case unanswered > 0:
		r.Status, r.Headline = Incomplete, "The baseline gave no answer to "+
			Number(unanswered)+" of "+queries(r.Replayed)
	case r.Replayed == 0:
		r.Status, r.Headline = Incomplete, "No query was replayed"
	case r.Baseline != "":
		r.Status, r.Headline = Clean, "No differences and no new errors"+among
	default:
		r.Status, r.Headline = Clean, "No errors"+among
	}
}
