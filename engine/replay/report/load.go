package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// A rate is not held once the queries that are behind are more than a twentieth of those that
// were due, and more than a hiccup explains.
const (
	allowedShortfall = 0.05
	hiccup           = 250 * time.Millisecond
	hiccupQueries    = 10
	longHiccup       = 2 * time.Second
	// samples is how many recent queries are kept to be timed again alone.
	samples     = 6
	sampleEvery = 50 * time.Millisecond
)

// Plan is the load that a replay asks for. Its zero value asks for none.
type Plan struct {
	// Rates are queries a second, each for a Step. More than one make a ramp.
	Rates []float64
	Step  time.Duration
	// Paced says that the source's own times are the load.
	Paced       bool
	Concurrency int
}

// Load is the rate that was achieved against the one asked for. In a ramp they are the last step's.
type Load struct {
	Asked    float64 `json:"asked_per_second"`
	Achieved float64 `json:"achieved_per_second"`
	Held     bool    `json:"held"`
	// Limit is what kept the rate down: "target", "sender", "baseline" or "threshold".
	Limit       string `json:"limit,omitempty"`
	Explanation string `json:"explanation,omitempty"`
	// Steps and HighestHeld are a ramp's.
	Steps       []Step  `json:"steps,omitempty"`
	HighestHeld float64 `json:"highest_rate_held,omitempty"`

	last        *stepMeter
	samples     []sample
	concurrency int
}

// Step is a stretch of a ramp.
type Step struct {
	Asked    float64      `json:"asked_per_second"`
	Achieved float64      `json:"achieved_per_second"`
	Held     bool         `json:"held"`
	Latency  Distribution `json:"latency"`
	Usage    Usage        `json:"usage"`
	// Crossed is the threshold that it failed by, if it did.
	Crossed string `json:"crossed,omitempty"`
}

// Outcome says whether the step was held.
func (s Step) Outcome() string {
	switch {
	case s.Held:
		return "held"
	case s.Crossed != "":
		return "crossed " + s.Crossed
	}
	return "not held"
}

// sample is a read, and how long it took under load.
type sample struct {
	job  *Job
	took time.Duration
}

// stepMeter counts the queries that ended in a step.
type stepMeter struct {
	work
	lag histogram
	// served has those of each half of the step that the target did not turn away.
	served                  [2]int64
	ended, errors, rejected int64
	baselineTime            time.Duration
}

type loadMeter struct {
	Plan
	thresholds []Threshold
	// steps has one more than Rates, for what ends after the last.
	steps            []stepMeter
	fastest, lastLag time.Duration
	samples          []sample
	sampledAt        time.Duration
}

func newLoadMeter(rules Rules) loadMeter {
	return loadMeter{
		Plan: rules.Load, thresholds: rules.Thresholds, steps: make([]stepMeter, len(rules.Load.Rates)+1),
		fastest: math.MaxInt64, sampledAt: -sampleEvery,
	}
}

// isOverload finds the errors with which a server turns work away.
func isOverload(err error) bool {
	return chconn.NotSent(err) || chconn.Unanswered(err) || slices.Contains([]cherr.Code{
		cherr.TooManySimultaneousQueries, cherr.NoFreeConnection, cherr.CannotScheduleTask,
	}, cherr.CodeOf(err))
}

func (m *loadMeter) add(offset time.Duration, r *Result, wrong bool) {
	if len(m.Rates) == 0 && !m.Paced {
		return
	}
	half := 2 * len(m.Rates)
	if m.Step > 0 {
		half = min(int(2*float64(offset)/float64(m.Step)), half)
	}
	step := &m.steps[half/2]
	step.ended++
	step.lag.add(r.Lag)
	m.lastLag = r.Lag
	if wrong && r.Err != nil {
		step.errors++
	}
	if r.Err != nil && isOverload(r.Err) {
		step.rejected++
		return
	}
	step.served[half%2]++
	if r.Err != nil {
		return
	}
	step.add(r.Cost)
	step.baselineTime += r.Comparison.Baseline.Duration
	m.fastest = min(m.fastest, r.Duration+r.Comparison.Baseline.Duration)
	if offset-m.sampledAt >= sampleEvery {
		if job := newJob(r, maxTimedText); job != nil {
			m.samples, m.sampledAt = append(m.samples[max(len(m.samples)-samples+1, 0):],
				sample{job, r.Duration}), offset
		}
	}
}

// step judges by the second half, when queries should end as fast as they are sent however long each takes.
func (m *loadMeter) step(i int) Step {
	meter, asked, length := &m.steps[i], m.Rates[i], m.Step.Seconds()
	tooMany := func(behind, due float64) bool {
		return behind > allowedShortfall*due &&
			(behind >= max(hiccupQueries, asked*hiccup.Seconds()) || behind >= max(2, asked*longHiccup.Seconds()))
	}
	// Nothing can end sooner than the fastest query takes.
	due := asked * max(min(length/2, float64(i+1)*length-m.fastest.Seconds()), 0)
	served := float64(meter.served[0] + meter.served[1])
	notStarted := asked*length - served - float64(m.Concurrency)
	step := Step{
		Asked: asked, Achieved: min(served/length, asked), Latency: meter.latency.distribution(), Usage: meter.usage(),
		Held: !tooMany(due-float64(meter.served[1]), due) && !tooMany(notStarted, asked*length),
	}
	if late := float64(meter.served[1]) / (length / 2); !step.Held && late > 0 && late < asked {
		step.Achieved = late
	}
	measured := &measures{
		latency: step.Latency, lag: meter.lag.distribution(), usage: step.Usage,
		queries: meter.ended, errors: meter.errors, rate: math.Inf(1),
	}
	for _, t := range m.thresholds {
		if len(m.Rates) > 1 && step.Held && t.check(measured).Crossed {
			step.Held, step.Crossed = false, t.text
		}
	}
	return step
}

func (m *loadMeter) rampIsOver(elapsed time.Duration) bool {
	if len(m.Rates) < 2 {
		return false
	}
	ended := min(int(elapsed/m.Step), len(m.Rates))
	return ended > 0 && !m.step(ended-1).Held
}

// report leaves out a step that was interrupted.
func (m *loadMeter) report(elapsed time.Duration, replayed int64, finished bool) *Load {
	load := &Load{samples: m.samples, concurrency: m.Concurrency, last: &m.steps[0]}
	overall := float64(replayed) / elapsed.Seconds()
	switch {
	case m.Paced && replayed > 0:
		load.Held = m.lastLag < max(longHiccup, time.Duration(allowedShortfall*float64(elapsed)))
		load.Asked, load.Achieved = float64(replayed)/max(elapsed-m.lastLag, time.Millisecond).Seconds(), overall
	case len(m.Rates) == 1 && (finished || elapsed >= m.Step):
		step := m.step(0)
		load.Asked, load.Achieved, load.Held = step.Asked, step.Achieved, step.Held
		// What ended after its time says more than a short step does.
		if late := &m.steps[1]; late.ended > load.last.ended {
			load.last = late
		}
		if m.steps[1].ended > int64(m.Concurrency) || load.Achieved == 0 {
			load.Achieved = min(overall, load.Asked)
		}
	case len(m.Rates) > 1 && elapsed >= m.Step:
		load.Held = true
		for i := 0; i < min(int(elapsed/m.Step), len(m.Rates)) && load.Held; i++ {
			step := m.step(i)
			load.Steps, load.last = append(load.Steps, step), &m.steps[i]
			load.Asked, load.Achieved, load.Held = step.Asked, step.Achieved, step.Held
			if step.Held {
				load.HighestHeld = step.Asked
			} else if step.Crossed != "" {
				load.Limit, load.Explanation = "threshold", "the threshold "+step.Crossed
			}
		}
	default:
		return nil
	}
	return load
}

// fails is false for a ramp that has found the target's limit, as it is meant to.
func (l *Load) fails() bool {
	return l != nil && !l.Held && (l.HighestHeld == 0 || l.Limit != "target" && l.Limit != "threshold")
}

// Summary gives the rates in words.
func (l *Load) Summary() string {
	rates := fmt.Sprintf("%s a second achieved of %s asked", significant(l.Achieved), significant(l.Asked))
	switch {
	case len(l.Steps) == 0:
		return rates
	case l.HighestHeld == 0:
		return "not even the first step was held: " + rates
	case l.Held:
		return "the highest rate held was " + significant(l.HighestHeld) + " a second, the top of the ramp"
	}
	return "the highest rate held was " + significant(l.HighestHeld) + " a second; then " + rates
}

func (l *Load) headline() string {
	text := fmt.Sprintf("only %s of %s queries a second", significant(l.Achieved), significant(l.Asked))
	switch {
	case l.HighestHeld > 0:
		text = "the highest rate held was " + significant(l.HighestHeld) + " a second"
	case l.Limit == "threshold":
		return "no rate was held"
	}
	if l.Limit != "" {
		text += ", and the " + l.Limit + " was the limit"
	}
	return text
}
