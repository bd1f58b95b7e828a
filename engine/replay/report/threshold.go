package report

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// unit is what a threshold's number counts.
type unit uint8

const (
	inMillis unit = iota
	inBytes
	inCount
	inPercent
	inTimes
)

// Threshold is a condition that fails a replay, such as p99>500ms.
type Threshold struct {
	text, metric string
	limit        float64
	unit         unit
	below        bool
}

// Check is a threshold, and what was measured.
type Check struct {
	Threshold string `json:"threshold"`
	Measured  string `json:"measured"`
	Crossed   bool   `json:"crossed"`
}

func (c Check) String() string {
	if c.Crossed {
		return c.Threshold + " was crossed, at " + c.Measured
	}
	return c.Threshold + " was not crossed, at " + c.Measured
}

var thresholdForm = regexp.MustCompile(`^\s*(\w+)\s*([<>])\s*(\S.*?)\s*$`)

// ParseThreshold reads a metric, a sign and a limit with its unit.
func ParseThreshold(text string) (Threshold, error) {
	parts := thresholdForm.FindStringSubmatch(text)
	if parts == nil {
		return Threshold{}, fmt.Errorf("%q is not a threshold such as 'p99>500ms', with quotes for the shell", text)
	}
	t := Threshold{text: strings.Join(parts[1:], ""), metric: strings.ToLower(parts[1]), below: parts[2] == "<"}
	example, err := t.readLimit(parts[3])
	switch {
	case example == "":
		return t, fmt.Errorf("%q: the metrics are mean, p50, p90, p95, p99, max, lag, errors, slowdown, memory, "+
			"read and rate", text)
	case err != nil || !(t.limit >= 0) || math.IsInf(t.limit, 0) || t.below != (t.metric == "rate"):
		return t, fmt.Errorf("%q: write it as in %s%s", text, t.metric, example)
	}
	return t, nil
}

// readLimit returns no example for a metric that does not exist.
func (t *Threshold) readLimit(text string) (example string, err error) {
	number := func(u unit, suffix string) (found bool) {
		digits, found := strings.CutSuffix(text, suffix)
		if found {
			t.unit = u
			t.limit, err = strconv.ParseFloat(digits, 64)
		}
		return found
	}
	switch t.metric {
	case "mean", "p50", "p90", "p95", "p99", "max", "lag":
		limit, err := time.ParseDuration(text)
		t.limit = float64(millis(limit))
		return ">500ms", err
	case "errors":
		_ = number(inPercent, "%") || number(inCount, "")
		return ">10 or errors>1%", err
	case "rate":
		_ = number(inCount, "/s") || number(inCount, "")
		return "<300", err
	case "slowdown":
		if number(inTimes, "%") {
			t.limit = 1 + t.limit/100
		} else if !number(inTimes, "x") {
			err = errors.New("no unit")
		}
		return ">2x or slowdown>50%", err
	case "memory", "read":
		if !number(inTimes, "x") {
			var limit uint64
			limit, err = humanize.ParseBytes(text)
			t.unit, t.limit = inBytes, float64(limit)
		}
		return ">1GiB or " + t.metric + ">2x", err
	}
	return "", nil
}

// NeedsBaseline reports whether the threshold is on a ratio to the baseline.
func (t Threshold) NeedsBaseline() bool { return t.unit == inTimes }

// measures is what a threshold can be held against, for a whole run or a step of a ramp.
type measures struct {
	latency, lag    Distribution
	usage           Usage
	queries, errors int64
	// These are known only for a whole run.
	rate     float64
	slowdown float64
	growth   map[Resource]float64
}

func (t Threshold) measure(m *measures) float64 {
	times := map[string]Millis{
		"mean": m.latency.Mean, "p50": m.latency.P50, "p90": m.latency.P90, "p95": m.latency.P95,
		"p99": m.latency.P99, "max": m.latency.Max, "lag": m.lag.P99,
	}
	resource, amount := Memory, m.usage.MaxMemory
	if t.metric == "read" {
		resource, amount = BytesRead, m.usage.MaxRead
	}
	switch {
	case t.unit == inMillis:
		return float64(times[t.metric])
	case t.unit == inBytes:
		return float64(amount)
	case t.unit == inPercent:
		return 100 * float64(m.errors) / float64(max(m.queries, 1))
	case t.metric == "errors":
		return float64(m.errors)
	case t.metric == "rate":
		return m.rate
	case t.metric == "slowdown":
		return max(m.slowdown, 1)
	}
	return max(m.growth[resource], 1)
}

func (t Threshold) check(m *measures) Check {
	value := t.measure(m)
	measured := significant(value) + map[unit]string{inPercent: "%", inTimes: "×"}[t.unit]
	switch t.unit {
	case inMillis:
		measured = Millis(value).String()
	case inBytes:
		measured = Bytes(value).String()
	}
	return Check{t.text, measured, !t.below && value > t.limit || t.below && value < t.limit}
}

// check holds the whole run against its thresholds.
func (r *Report) check() {
	m := &measures{
		latency: r.Latency, lag: r.Lag, usage: r.Usage, queries: r.Replayed, errors: r.progress.NewErrors,
		rate: r.perSecond(), growth: map[Resource]float64{},
	}
	if r.Load != nil && len(r.Load.Steps) > 0 {
		m.rate = r.Load.HighestHeld
	}
	for _, s := range r.RealSlowdowns() {
		m.slowdown = max(m.slowdown, s.factor())
	}
	for _, g := range r.Growths {
		m.growth[g.Resource] = max(m.growth[g.Resource], g.factor())
	}
	r.Thresholds = nil
	for _, t := range r.thresholds {
		r.Thresholds = append(r.Thresholds, t.check(m))
		r.errorsAllowed = r.errorsAllowed || t.metric == "errors"
	}
}
