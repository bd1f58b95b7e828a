package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// The plot area of a chart, in the units of its view box.
const chartWidth, chartHeight = 260.0, 130.0

// chart is a plot of steps, ready for the page.
type chart struct {
	Title          string
	Series         []series
	XTicks, YTicks []tick
	// Failed marks where a ramp was no longer held.
	Failed *band
}

type band struct{ From, Width float64 }

type series struct{ Name, Class, Path string }

type tick struct {
	At    float64
	Label string
}

// steps is one value for each of a row of equal intervals.
type steps struct {
	name, class string
	values      []float64
}

func newChart(title string, label func(float64) string, all ...steps) chart {
	peak := 0.0
	for _, s := range all {
		peak = max(peak, slices.Max(s.values))
	}
	step := roundStep(peak / 4)
	top := step * max(math.Ceil(peak/step), 1)
	c := chart{Title: title}
	for i := 0.0; i*step <= top*1.001; i++ {
		c.YTicks = append(c.YTicks, tick{chartHeight * (1 - i*step/top), label(i * step)})
	}
	for _, s := range all {
		var path strings.Builder
		fmt.Fprintf(&path, "M0 %g", chartHeight)
		for i, value := range s.values {
			fmt.Fprintf(&path, "V%.1fH%.1f", chartHeight*(1-value/top), chartWidth*float64(i+1)/float64(len(s.values)))
		}
		c.Series = append(c.Series, series{s.name, s.class, fmt.Sprintf("%sV%g", &path, chartHeight)})
	}
	return c
}

// roundStep is the least of 1, 2 or 5 times a power of ten that reaches x.
func roundStep(x float64) float64 {
	if x <= 0 {
		return 1
	}
	power := math.Pow(10, math.Floor(math.Log10(x)))
	for _, factor := range []float64{1, 2, 5} {
		if x <= factor*power {
			return factor * power
		}
	}
	return 10 * power
}

func millisLabel(value float64) string { return Millis(value).String() }

func (r *Report) charts() []chart {
	var rates, meanLags, maxLags []float64
	for _, moment := range r.Timeline {
		rates, meanLags, maxLags = append(rates, moment.PerSecond), append(meanLags,
			float64(moment.MeanLag)), append(maxLags, float64(moment.MaxLag))
	}
	throughput := newChart("Queries a second", significant, steps{"finished", "target", rates})
	lag := newChart("Lag behind the schedule", millisLabel, steps{
		"worst", "baseline", maxLags,
	}, steps{"mean", "target", meanLags})
	elapsed := max(float64(r.Elapsed), 1)
	for at, step := 0.0, roundStep(elapsed/5); at <= elapsed; at += step {
		throughput.XTicks = append(throughput.XTicks, tick{chartWidth * at / elapsed, millisLabel(at)})
	}
	lag.XTicks = throughput.XTicks
	if !r.Scheduled {
		return []chart{r.latencyChart(), throughput}
	}
	return []chart{r.latencyChart(), throughput, lag}
}

// rampCharts have a step for each rate that was asked for.
func (r *Report) rampCharts() []chart {
	all := r.Load.Steps
	var p50, p99, asked, achieved []float64
	for _, step := range all {
		p50, p99 = append(p50, float64(step.Latency.P50)), append(p99, float64(step.Latency.P99))
		asked, achieved = append(asked, step.Asked), append(achieved, step.Achieved)
	}
	charts := []chart{
		newChart("Latency against rate", millisLabel, steps{"p99", "baseline", p99}, steps{"p50", "target", p50}),
		newChart("Queries a second", significant, steps{
			"asked", "baseline", asked,
		}, steps{"achieved", "target", achieved}),
	}
	const mostTicks = 10
	width := chartWidth / float64(len(all))
	for i := range charts {
		for at := 0; at < len(all); at += (len(all)-1)/mostTicks + 1 {
			charts[i].XTicks = append(charts[i].XTicks, tick{width * (float64(at) + 0.5), significant(all[at].Asked)})
		}
		if !all[len(all)-1].Held {
			charts[i].Failed = &band{chartWidth - width, width}
		}
	}
	return charts
}

// latencyChart has a logarithmic axis, from the power of ten below the fastest
// query to that above the slowest.
func (r *Report) latencyChart() chart {
	barOf := func(d time.Duration) float64 {
		return math.Log2(float64(d.Microseconds()+1)) * binsPerDoubling / binsPerBar
	}
	low, high := time.Millisecond, 10*time.Millisecond
	for bar := range r.Latency.bars {
		if r.Latency.bars[bar]+r.BaselineLatency.bars[bar] > 0 {
			for low > time.Microsecond && barOf(low) >= float64(bar+1) {
				low /= 10
			}
			for barOf(high) < float64(bar) {
				high *= 10
			}
		}
	}
	from, to := int(barOf(low)), min(int(barOf(high))+1, len(r.Latency.bars))
	values := func(d *Distribution) []float64 {
		var counts []float64
		for _, n := range d.bars[from:to] {
			counts = append(counts, float64(n))
		}
		return counts
	}
	all := []steps{{"baseline", "baseline", values(&r.BaselineLatency)}, {"target", "target", values(&r.Latency)}}
	if r.Baseline == "" {
		all = all[1:]
	}
	c := newChart("Queries by latency", significant, all...)
	for at := low; at <= high; at *= 10 {
		c.XTicks = append(c.XTicks, tick{
			chartWidth * (barOf(at) - float64(from)) / float64(to-from), millis(at).String(),
		})
	}
	return c
}
