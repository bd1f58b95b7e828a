package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// simulate sends a plan's load, on a made-up clock, to a target that takes so long over a query
// and works on so many at once.
func simulate(t *testing.T, rules Rules, each time.Duration, cores int) (r *Report) {
	synctest.Test(t, func(*testing.T) {
		plan, c, start := rules.Load, NewCollector(rules), time.Now()
		var ends []time.Duration
		freed := func(of int) time.Duration {
			if len(ends) < of {
				return 0
			}
			return ends[len(ends)-of]
		}
		end := plan.Step * time.Duration(len(plan.Rates))
		for due := time.Duration(0); due < end && !c.RampIsOver(); due += seconds(1 / plan.Rates[due/plan.Step]) {
			sent := max(due, freed(plan.Concurrency))
			ends = append(ends, max(sent, freed(cores))+each)
			if freed(1) > end {
				break
			}
			time.Sleep(freed(1) - time.Since(start))
			c.Add(&Result{Query: "SELECT 1", Lag: sent - due, Cost: compare.Cost{Duration: freed(1) - sent}})
		}
		if !c.RampIsOver() {
			time.Sleep(end - time.Since(start))
		}
		r = c.Report(Setup{Scheduled: true}, "")
		r.Blame(func(*Job) (time.Duration, bool) { return each, true }, 0.1)
	})
	return r
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

func thresholds(t *testing.T, texts ...string) (all []Threshold) {
	for _, text := range texts {
		threshold, err := ParseThreshold(text)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, threshold)
	}
	return all
}

func TestShortfallAndItsLimit(t *testing.T) {
	ramp := []float64{20, 40, 60, 80}
	for _, c := range []struct {
		rates              []float64
		concurrency, cores int
		each               time.Duration
		failIf             string
		want               string
	}{
		{
			[]float64{200}, 64, 1, time.Second / 47, "",
			"problems: Only 47 of 200 queries a second, and the target was the limit",
		},
		{
			[]float64{200}, 1024, 1, time.Second / 47, "",
			"problems: Only 47 of 200 queries a second, and the target was the limit",
		},
		{
			[]float64{200}, 5, 99, time.Second / 10, "",
			"problems: Only 50 of 200 queries a second, and the sender was the limit",
		},
		{[]float64{45}, 64, 1, time.Second / 47, "", "clean: No errors"},
		// Slow queries are no shortfall while there is room for them.
		{[]float64{10}, 64, 99, 6 * time.Second, "", "clean: No errors"},
		{
			ramp, 64, 1, time.Second / 47, "",
			"clean: No errors in N queries; the highest rate held was 40 a second, and the target",
		},
		{ramp, 64, 9, time.Second / 47, "", "clean: No errors in N queries; the highest rate held was 80 a second"},
		{
			ramp, 5, 99, time.Second / 10, "",
			"problems: The highest rate held was 40 a second, and the sender was the limit",
		},
		{ramp, 64, 1, time.Second / 47, "rate<50", "problems: rate<50 was crossed, at 40"},
		{ramp, 64, 99, time.Second / 10, "p99>50ms", "problems: No rate was held; p99>50ms was crossed, at 100 ms"},
	} {
		r := simulate(t, Rules{
			Load:       Plan{Rates: c.rates, Step: 10 * time.Second, Concurrency: c.concurrency},
			Thresholds: thresholds(t, strings.Fields(c.failIf)...),
		}, c.each, c.cores)
		var page strings.Builder
		if err := r.WriteHTML(&page); err != nil ||
			strings.Contains(page.String(), "Latency against rate") != (len(c.rates) > 1) {
			t.Errorf("%+v: the page: %v", c, err)
		}
		got := strings.Replace(fmt.Sprint(r.Status, ": ", r.Headline), queries(r.Replayed), "N queries", 1)
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v:\n%s", c, got)
		}
	}
}

func TestThresholds(t *testing.T) {
	crossed := []string{
		"p99>500ms", "max>0.9s", "errors>0", "errors>0.5%", "slowdown>50%", "memory>100MiB", "memory>40x", "read>1kB",
	}
	held := []string{
		"p50>500ms", "lag>1ms", "errors>1", "errors>1%", "slowdown>1000x", "memory>1GB", "read>2x", "rate<1",
	}
	c := NewCollector(Rules{Thresholds: thresholds(t, slices.Concat(crossed, held)...)})
	for range 98 {
		c.Add(compared("SELECT 1", compare.Same, time.Millisecond, time.Millisecond))
	}
	heavy := compared("SELECT heavy", compare.Same, 2*time.Millisecond, time.Second)
	heavy.Comparison.Baseline.PeakMemory, heavy.PeakMemory, heavy.ReadBytes = 3<<20, 130<<20, 2000
	c.Add(heavy)
	c.Add(&Result{Query: "SELECT nope()", Err: cherr.Errorf(cherr.UnknownFunction, "nope")})
	r := c.Report(Setup{}, "")
	for i, check := range r.Thresholds {
		if check.Crossed != (i < len(crossed)) {
			t.Error(check)
		}
	}
	if got := fmt.Sprint(r.Growths[0].Resource, " ", r.Growths[0].Baseline,
		" ", r.Growths[0].Target); got != "memory 3.0 MiB 130 MiB" {
		t.Error(got)
	}
	for _, text := range []string{
		"p99", "p99>500", "p98>1s", "p99<1s", "rate>5", "slowdown>2", "memory>much", "errors>-1", "errors>NaN",
	} {
		if _, err := ParseThreshold(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestARunThatProvedLittleIsNotClean(t *testing.T) {
	for _, verdict := range []compare.Verdict{compare.Unstable, compare.Skipped, compare.ErrorSame} {
		c := NewCollector(Rules{})
		unproven := compared("SELECT rand()", verdict, 1, 1)
		unproven.Err = map[compare.Verdict]error{compare.ErrorSame: cherr.Errorf(cherr.UnknownTable, "none")}[verdict]
		for _, agreed := range []compare.Verdict{compare.Renamed, compare.OrderDependent} {
			c.Add(compared("SELECT 1", agreed, 1, 1))
			c.Add(unproven)
		}
		r := c.Report(Setup{Baseline: "b"}, "")
		if r.Status != Clean || r.Headline != "No differences and no new errors in 2 queries; 2 more proved nothing" {
			t.Errorf("%s: %s", verdict, r.Headline)
		}
		c.Skip("cut off", 1, true)
		r = c.Report(Setup{Baseline: "b"}, "")
		if r.Status != Incomplete || !strings.HasPrefix(r.Headline, "This run proved little: 3 of 5 queries") {
			t.Errorf("%s: %s", verdict, r.Headline)
		}
	}
}
