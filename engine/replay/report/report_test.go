package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

func compared(query string, verdict compare.Verdict, baseline, target time.Duration) *Result {
	return &Result{
		Query: query, Cost: compare.Cost{Duration: target},
		Comparison: compare.Outcome{Verdict: verdict, Baseline: compare.Answer{Cost: compare.Cost{Duration: baseline}}},
	}
}

func TestSlowdownsAreToldFromNoise(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 5))
		// Times scatter by a third, and one in fifty has a hiccup of up to 40 ms.
		about := func(ms float64) time.Duration {
			ms *= math.Exp(random.NormFloat64() / 3)
			if random.IntN(50) == 0 {
				ms += 40 * random.Float64()
			}
			return time.Duration(ms * float64(time.Millisecond))
		}
		c := NewCollector(Rules{})
		for i := range 2000 {
			c.Add(compared(fmt.Sprintf("SELECT c%d, %d", random.IntN(1+i/4), i), compare.Same, about(5), about(5)))
		}
		for i := range 300 {
			c.Add(compared(fmt.Sprintf("SELECT steady IN (%s0)", strings.Repeat("'x', ", i%9)),
				compare.Same, about(10), about(16)))
		}
		c.Add(compared("SELECT once", compare.Same, 5*time.Millisecond, 200*time.Millisecond))
		c.Add(compared("SELECT c0, 1", compare.Same, 5*time.Millisecond, 4*time.Second))

		r := c.Report(Setup{}, "")
		var found []string
		for _, s := range r.RealSlowdowns() {
			found = append(found, strings.Fields(s.Query)[1])
		}
		if fmt.Sprint(found) != "[c0, steady once]" || len(r.Slowdowns) != 3+maxNoise {
			t.Errorf("seed %d: real slowdowns %v among %d", seed, found, len(r.Slowdowns))
		}
	}
}

func TestErrorsAreGroupedByCause(t *testing.T) {
	c := NewCollector(Rules{})
	for i := range 10 {
		query := fmt.Sprintf("SELECT f%d(%d)", i%2, i)
		c.Add(&Result{
			Query: query,
			Err:   cherr.Errorf(cherr.UnknownFunction, "Function `f%d` does not exist. In scope %s", i%2, query),
		})
		c.Add(&Result{
			Query: query,
			Err:   cherr.Errorf(cherr.MemoryLimitExceeded, "Would use %d.5 GiB: while executing %s", i, query),
		})
	}
	r := c.Report(Setup{}, "")
	var got []string
	for _, found := range r.NewErrors {
		got = append(got, fmt.Sprint(found.Count, " ", found.Cause))
	}
	want := "10 Code: 241. Would use 0.5 GiB (MEMORY_LIMIT_EXCEEDED)\n" +
		"5 Code: 46. Function `f0` does not exist (UNKNOWN_FUNCTION)\n5 Code: " +
		"46. Function `f1` does not exist (UNKNOWN_FUNCTION)"
	if strings.Join(got, "\n") != want || r.Headline != "20 new errors in 20 queries" {
		t.Errorf("%s\n%s", r.Headline, strings.Join(got, "\n"))
	}
}

func TestStatus(t *testing.T) {
	for _, c := range []struct {
		verdict compare.Verdict
		reason  string
		stopped string
		want    Status
	}{
		{compare.Same, "", "", Clean}, {compare.Unstable, "", "", Clean}, {compare.Different, "", "", Problems},
		{compare.Same, "", "interrupted", Incomplete}, {compare.Different, "", "interrupted", Problems},
		{compare.Skipped, compare.NoBaseline, "", Incomplete},
	} {
		collector, result := NewCollector(Rules{}), compared("SELECT 1", c.verdict, 1, 1)
		result.Comparison.Reason = c.reason
		collector.Add(result)
		if r := collector.Report(Setup{}, c.stopped); r.Status != c.want {
			t.Errorf("%+v: %s", c, r.Headline)
		}
	}
}

func TestMemoryIsBoundedAndNothingGoesUncounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewCollector(Rules{})
		const n = 10_000
		for i := range n {
			time.Sleep(100 * time.Millisecond)
			c.Add(compared(fmt.Sprint("SELECT c", i), compare.Different,
				time.Millisecond, time.Duration(i+1)*time.Millisecond))
		}
		r := c.Report(Setup{}, "")
		var counted int64
		for _, found := range r.Differences {
			counted += found.Count
		}
		if counted != n || len(r.Differences) != maxFindings+1 ||
			len(c.timings.shapes) > maxShapes || r.Slowdowns[0].Query != "SELECT c9999" {
			t.Errorf("%d counted in %d findings; %d shapes", counted, len(r.Differences), len(c.timings.shapes))
		}
		if p99 := r.Latency.P99; p99 < 9900 || p99 > 10_000 || math.Abs(float64(r.Latency.P50)-5050) > 65 {
			t.Errorf("latency %+v", r.Latency)
		}
		for _, moment := range r.Timeline {
			if math.Abs(moment.PerSecond-10) > 0.1 || len(r.Timeline) > 120 {
				t.Fatalf("%+v of %d", moment, len(r.Timeline))
			}
		}
	})
}

func TestTextStaysTextAndSecretsStayOut(t *testing.T) {
	const query = "SELECT '<script>\x1b[2J' FROM remote('h', d, t, 'u', 'hunter2')"
	c := NewCollector(Rules{})
	result := compared(query, compare.Different, time.Millisecond, time.Second)
	result.Comparison.Sample.Target = compare.Excerpt{
		Columns: []compare.Column{{Name: "<script>"}}, Rows: [][]string{{"<script>"}},
	}
	c.Add(result)
	c.Add(&Result{Query: query, Err: cherr.Errorf(cherr.SyntaxError, "bad 'hunter2' <script>")})
	r := c.Report(Setup{Baseline: "b", Scheduled: true}, "")
	var page, text, data strings.Builder
	if err := errors.Join(r.WriteHTML(&page), r.WriteText(&text), r.WriteJSON(&data)); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(page.String()+text.String()+data.String(), "hunter2") ||
		strings.Contains(text.String(), "\x1b") ||
		strings.Contains(page.String(), "<script") ||
		strings.Contains(page.String(), "NaN") || !json.Valid([]byte(data.String())) {
		t.Errorf("%s\n%s\n%s", &page, &text, &data)
	}
	if err := NewCollector(Rules{}).Report(Setup{}, "").WriteHTML(&page); err != nil ||
		!strings.Contains(page.String(), "No query was replayed") {
		t.Errorf("an empty report: %v", err)
	}
}

func TestIgnoreAcceptsAnErrorButNoSilence(t *testing.T) {
	var ignored Ignored
	ignored.Add("SELECT f(1)")
	for err, isClean := range map[error]bool{
		cherr.Errorf(cherr.UnknownFunction, "Function f does not exist"): true,
		errors.New("connection refused"):                                 false,
	} {
		c := NewCollector(Rules{Ignored: &ignored})
		c.Add(&Result{Query: "SELECT f(2)", Err: err})
		if r := c.Report(Setup{}, ""); (r.Status == Clean) != isClean {
			t.Errorf("%v: %s", err, r.Headline)
		}
	}
}
