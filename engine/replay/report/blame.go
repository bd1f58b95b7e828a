package report

import (
	"fmt"
	"math"
	"time"
)

// Blame finds out what kept a rate from being held. alone times a read on the idle target, and
// senderCPU is the share of this machine's processors that the replay took.
func (r *Report) Blame(alone func(*Job) (time.Duration, bool), senderCPU float64) {
	l := r.Load
	if l == nil || l.Held || l.Limit != "" {
		return
	}
	var loaded, idle time.Duration
	var timed int
	for _, s := range l.samples {
		if took, ok := alone(s.job); ok {
			loaded, idle, timed = loaded+s.took, idle+took, timed+1
		}
	}
	step := l.last
	each := (step.latency.total + step.baselineTime) / time.Duration(max(step.count, 1))
	needed := int(math.Ceil(1.2 * l.Asked * each.Seconds()))
	l.Limit = "target"
	switch {
	case step.rejected > step.ended/20:
		l.Explanation = "the target, which turned away " + queries(step.rejected)
	case senderCPU > 0.85:
		l.Limit, l.Explanation = "sender", "the sender, which used all of this machine's processors"
	case step.baselineTime > 2*step.latency.total:
		l.Limit, l.Explanation = "baseline", "the baseline, where each query runs too; leave it out of a load test"
	case step.count == 0:
		l.Explanation = "the target, which finished no query in time"
	case timed > 0 && loaded > idle*3/2:
		l.Explanation = fmt.Sprintf("the target, where queries took %s under this load and %s alone",
			millis(loaded/time.Duration(timed)), millis(idle/time.Duration(timed)))
	case timed == 0 && step.latency.quantile(0.5) > 2*step.latency.quantile(0.01):
		l.Explanation = "the target, where queries took longer as the load went on"
	case needed > l.concurrency:
		l.Limit = "sender"
		l.Explanation = fmt.Sprintf(
			"the sender: the target was no slower than alone, but was given at most %d at once. "+
				"This rate needs --concurrency %d", l.concurrency, needed)
	default:
		l.Limit, l.Explanation = "sender", "the sender, which started queries late though the target had room"
	}
	r.conclude()
}
