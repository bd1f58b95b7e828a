package report

import (
	"slices"
	"time"
)

// A query may be stuck if it has run for stuckAfter, and stuckFactor times as long as any that ended.
const (
	stuckAfter  = time.Second
	stuckFactor = 10
)

// Unfinished describes the queries that the target was running when the replay ended.
type Unfinished struct {
	Count int64 `json:"count"`
	// Longest is how long the oldest of them had run.
	Longest Millis `json:"longest_ms"`

	stuck bool
}

func (u *Unfinished) String() string {
	return queries(u.Count) + " had not ended, after up to " + u.Longest.String()
}

// CutOff counts a query that was cancelled on the target after so long. Only those in flight at the end are.
func (c *Collector) CutOff(after time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cutOff = append(c.cutOff, after)
}

// withCutOff returns the target's latencies with those of the unfinished queries that are already
// the slowest. The others might have ended at any time, and would make the target look faster.
func (c *Collector) withCutOff() (Distribution, *Unfinished) {
	latency := c.target.latency
	if len(c.cutOff) == 0 {
		return latency.distribution(), nil
	}
	slowest, longest := latency.max, slices.Max(c.cutOff)
	for _, after := range c.cutOff {
		if after > slowest {
			latency.add(after)
		}
	}
	return latency.distribution(), &Unfinished{
		Count: int64(len(c.cutOff)), Longest: millis(longest), stuck: longest > max(stuckAfter, stuckFactor*slowest),
	}
}
