package console

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
)

// A chart has at most maxSteps, and is drawn in a box of this height in which a step is stepWidth wide.
const (
	maxSteps    = 60
	minSteps    = 20
	stepWidth   = 10
	chartHeight = 100
)

// charts are throughput and latency over one stretch of time.
type charts struct {
	Width int
	Steps []chartStep
	// Times label the start, the middle and the end. Rates and Latencies label the top, the middle and the bottom.
	Times, Rates, Latencies [3]string
	// Median and Tail are paths.
	Median, Tail string
}

// chartStep has two bars, the failed attempts on top of the others.
type chartStep struct {
	X                       int
	OKTop, OKHeight         float64
	FailedTop, FailedHeight float64
	RateTitle, LatencyTitle string
}

func readCharts(
	ctx context.Context, past *history.View, outline history.Outline, last time.Duration, isMoving bool,
) (*charts, error) {
	from, to := outline.Began, outline.Ended
	if isMoving || last > 0 {
		to = time.Now()
	}
	if last > 0 {
		from = to.Add(-last)
	}
	step := stepFor(to.Sub(from))
	from = from.Truncate(step)
	steps := max(int(to.Sub(from)/step)+1, minSteps)
	intervals, err := past.Intervals(ctx, from, step, steps)
	if err != nil {
		return nil, err
	}
	return newCharts(intervals, from, step, steps), nil
}

// stepFor returns a round duration that cuts another into at most maxSteps.
func stepFor(whole time.Duration) time.Duration {
	for _, unit := range []time.Duration{time.Second, time.Minute} {
		for _, count := range []time.Duration{1, 2, 5, 10, 15, 30} {
			if whole <= maxSteps*count*unit {
				return count * unit
			}
		}
	}
	return (whole/maxSteps + time.Hour).Truncate(time.Hour)
}

func newCharts(intervals []history.Interval, from time.Time, step time.Duration, steps int) *charts {
	c := &charts{Width: steps * stepWidth}
	var topRate, topLatency float64
	for _, in := range intervals {
		topRate, topLatency = max(topRate, float64(in.OK+in.Failed)/step.Seconds()), max(topLatency, in.P99)
	}
	topRate, topLatency = axisTop(topRate), axisTop(topLatency)
	c.Rates = [3]string{rate(topRate), rate(topRate / 2), "0"}
	c.Latencies = [3]string{millis(topLatency), millis(topLatency / 2), "0"}
	whole, layout := time.Duration(steps)*step, time.TimeOnly
	switch {
	case whole >= 24*time.Hour:
		layout = "Jan 2 15:04"
	case step >= time.Minute:
		layout = "15:04"
	}
	label := func(offset time.Duration) string { return from.Add(offset).UTC().Format(layout) }
	c.Times = [3]string{label(0), label(whole / 2), label(whole)}

	height := func(attempts uint64) float64 {
		if attempts == 0 {
			return 0
		}
		return max(math.Round(chartHeight*float64(attempts)/step.Seconds()/topRate), 2) // however few, they show
	}
	var median, tail strings.Builder
	for i, in := range intervals {
		at := label(time.Duration(in.Index) * step)
		s := chartStep{
			X: int(in.Index) * stepWidth, OKHeight: height(in.OK), FailedHeight: height(in.Failed),
			RateTitle: fmt.Sprintf("%s: %s OK and %s failed in %s",
				at, amount(in.OK), amount(in.Failed), span(step)),
			LatencyTitle: fmt.Sprintf("%s: median %s, p99 %s", at, millis(in.P50), millis(in.P99)),
		}
		s.OKTop = chartHeight - s.OKHeight
		s.FailedTop = s.OKTop - s.FailedHeight
		c.Steps = append(c.Steps, s)

		move := "M" // A line breaks off where nothing ended.
		if i > 0 && intervals[i-1].Index == in.Index-1 {
			move = "L"
		}
		fmt.Fprintf(&median, "%s%d %.1fh.1", move, s.X+stepWidth/2, chartHeight*(1-in.P50/topLatency))
		fmt.Fprintf(&tail, "%s%d %.1fh.1", move, s.X+stepWidth/2, chartHeight*(1-in.P99/topLatency))
	}
	c.Median, c.Tail = median.String(), tail.String()
	return c
}

// axisTop returns a round value, with a round half, that is no less than the highest one.
func axisTop(highest float64) float64 {
	if highest <= 0 {
		return 1
	}
	power := math.Pow(10, math.Floor(math.Log10(highest)))
	for _, digit := range []float64{1, 2, 3, 4, 6, 8} {
		if digit*power >= highest {
			return digit * power
		}
	}
	return 10 * power
}
