// Package report sums up a replay in bounded memory, and writes the result as
// text, JSON or a web page.
package report

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/clickrunner/clickrunner/engine/compare"
)

// Status is a replay's overall verdict.
type Status string

// The verdicts.
const (
	Clean      Status = "clean"
	Problems   Status = "problems"   // differences, new errors, a shortfall or a crossed threshold
	Incomplete Status = "incomplete" // nothing found, but too little was looked at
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
	Stopped string `json:"stopped,omitempty"`
	// Unfinished is nil if every query that was sent has ended.
	Unfinished *Unfinished `json:"unfinished,omitempty"`
	// Notes are what a reader must know to weigh the result.
	Notes    []string  `json:"notes,omitempty"`
	Started  time.Time `json:"started"`
	Elapsed  Millis    `json:"elapsed_ms"`
	Replayed int64     `json:"replayed"`
	// Failed counts the errors on the target, new or not.
	Failed   int64            `json:"failed"`
	Verdicts map[string]int64 `json:"verdicts"`

	Differences []Finding `json:"differences"`
	NewErrors   []Finding `json:"new_errors"`
	// Accepted are the differences and new errors of queries that were to be ignored.
	Accepted       []Finding `json:"accepted"`
	Renamed        []Finding `json:"renamed"`
	OrderDependent []Finding `json:"order_dependent"`
	Unstable       []Finding `json:"unstable"`
	// OtherErrors are those that the baseline has as well, or alone.
	OtherErrors []Finding  `json:"other_errors"`
	Slowdowns   []Slowdown `json:"slowdowns"`
	Growths     []Growth   `json:"growths"`
	// Remedy is nil unless a setting was found to be a cause.
	Remedy *Remedy `json:"remedy,omitempty"`

	// Load is nil unless a rate was asked for.
	Load       *Load   `json:"load,omitempty"`
	Thresholds []Check `json:"thresholds,omitempty"`

	// Skipped counts, by reason, the queries that were not sent or not compared.
	Skipped []Count `json:"skipped"`
	// These four have the settings of each Fate.
	SentSettings     []SettingUse `json:"sent_settings"`
	WithheldSettings []SettingUse `json:"withheld_settings"`
	MissingSettings  []Count      `json:"missing_settings"`
	RefusedSettings  []Count      `json:"refused_settings"`

	Latency         Distribution `json:"latency"`
	BaselineLatency Distribution `json:"baseline_latency,omitzero"`
	Usage           Usage        `json:"usage"`
	BaselineUsage   Usage        `json:"baseline_usage,omitzero"`
	Lag             Distribution `json:"lag"`
	Timeline        []Moment     `json:"timeline"`

	thresholds []Threshold
	progress   Progress
	// unchecked counts the reads that were not sent, and unanswered those that the baseline left so.
	unchecked, unanswered int64
	// errorsAllowed says that a threshold decides how many errors are too many.
	errorsAllowed bool
}

// Count is how often something occurred.
type Count struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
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

// Bytes is an amount of memory or data.
type Bytes uint64

func (b Bytes) String() string { return humanize.IBytes(uint64(b)) }

// Rate is the mean number of queries a second.
func (r *Report) Rate() string { return significant(r.perSecond()) }

func (r *Report) perSecond() float64 { return float64(r.Replayed) * 1000 / max(float64(r.Elapsed), 1) }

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
