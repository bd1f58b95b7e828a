package replay

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/clickrunner/clickrunner/engine/replay/report"
)

// A ramp has so many steps of this length, unless it is told otherwise.
const (
	defaultSteps = 10
	defaultStep  = 30 * time.Second
	// MaxSteps bounds a ramp.
	MaxSteps = 100
)

func (o *Options) ramps() bool { return o.TopRate > 0 }

func (r *replay) scheduled() bool { return r.timed || r.Rate > 0 }

// concurrency leaves a schedule room for slow queries, and a script with writes its order.
func (r *replay) concurrency() int {
	switch {
	case r.Concurrency > 0:
		return r.Concurrency
	case r.scheduled():
		return 64
	case r.Filter.Writes:
		return 1
	default:
		return 4
	}
}

// planLoad also gives a ramp its duration.
func (r *replay) planLoad() report.Plan {
	plan := report.Plan{Concurrency: r.concurrency()}
	switch {
	case r.Follow: // The source sets the rate.
	case r.ramps():
		steps := defaultSteps
		if r.Step > 0 && r.Duration > 0 {
			steps = int(r.Duration / r.Step)
		}
		plan.Step = cmp.Or(r.Step, r.Duration/defaultSteps, defaultStep)
		for i := range steps {
			plan.Rates = append(plan.Rates, r.Rate+(r.TopRate-r.Rate)*float64(i)/float64(steps-1))
		}
		r.Duration = time.Duration(steps) * plan.Step
	case r.timed:
		plan.Paced = r.Baseline == nil // A comparison takes time of its own.
	case r.Rate > 0:
		plan.Rates, plan.Step = []float64{r.Rate}, cmp.Or(r.Duration, math.MaxInt64)
		if r.Iterations > 0 {
			plan.Step = min(plan.Step, seconds(float64(r.queries.tape.Len)*float64(r.Iterations)/r.Rate))
		}
	}
	return plan
}

// dueAfter is when a query is due under a rate, given how many came before it.
func (r *replay) dueAfter(before int64) time.Duration {
	left, start, rate := float64(before), time.Duration(0), r.Rate
	for i, next := range r.plan.Rates {
		rate = next
		inStep := rate * r.plan.Step.Seconds()
		if left < inStep || i == len(r.plan.Rates)-1 {
			break
		}
		left, start = left-inStep, start+r.plan.Step
	}
	return start + seconds(left/rate)
}

func seconds(n float64) time.Duration { return time.Duration(min(n, 1e9) * float64(time.Second)) }

func (r *replay) describePace() string {
	pace := "as fast as possible"
	switch {
	case r.ramps():
		pace = fmt.Sprintf("from %g to %g a second in %d steps of %s",
			r.Rate, r.TopRate, len(r.plan.Rates), r.plan.Step)
	case r.timed && r.Rate > 0:
		pace = fmt.Sprintf("at speed %g, up to %g a second", r.Speed, r.Rate)
	case r.timed:
		pace = fmt.Sprintf("at speed %g", r.Speed)
	case r.Rate > 0:
		pace = fmt.Sprintf("at %g a second", r.Rate)
	}
	return fmt.Sprintf("%s, at most %d at once", pace, r.concurrency())
}
