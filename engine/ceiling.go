package engine

import (
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/loader"
)

// startSlack is how much lateness, such as a timer's, the next starts may make up for.
const startSlack = 10 * time.Millisecond

// ceiling applies max_queries_per_second. A job takes its turn only once it has a
// thread, so that no hold-up is followed by a burst. The runner's mu guards it.
type ceiling struct {
	next time.Time
	// The job with the id taker has taken the last turn, which was at last.
	taker uint64
	last  time.Time
	// called is the job that is on its way to take the next turn.
	called  *job
	waiting []*job // those that are awaitingTurn
}

// take gives a job the next turn. The turns of a second are spread over a second
// and the slack, so that no second has more, however much is made up for.
func (c *ceiling) take(j *job, now time.Time, rate float64) {
	j.due = latest(j.due, c.next)
	c.taker, c.last = j.ID(), c.next
	c.next = latest(c.next, now.Add(-startSlack)).Add(time.Duration(float64(time.Second+startSlack) / rate))
}

// giveBack undoes the turn of a job that has sent nothing, unless another has followed it.
func (c *ceiling) giveBack(j *job) bool {
	if c.taker != j.ID() {
		return false
	}
	c.taker, c.next = 0, c.last
	return true
}

// hurry lets a job go ahead of those that are waiting, now or when it gets here.
func (c *ceiling) hurry(j *job) {
	j.urgent = true
	if j.state != awaitingTurn {
		return
	}
	if i := slices.Index(c.waiting, j); i > 0 {
		copy(c.waiting[1:], c.waiting[:i])
		c.waiting[0] = j
	}
}

// mayStart reports whether j may run now. If not, it must park, and will be released in its turn.
func (r *Runner) mayStart(j *job) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if j.state == queued && j.isTracked && (j.hasNeeds || j.due.IsZero()) {
		j.due = latest(j.due, j.Info().Enqueued) // waiting for dependencies is not lag
	}
	c, rate := &r.ceiling, r.setup.Load().MaxQueriesPerSecond
	switch {
	case j.state == awaitingTurn:
		return false
	case rate == 0:
	case j.state == hasTurn, c.called == nil && len(c.waiting) == 0 && !time.Now().Before(c.next):
		c.take(j, time.Now(), rate)
	default:
		r.awaitTurn(j)
		return false
	}
	j.moveTo(running)
	r.callNextAfter(j)
	return true
}

func (r *Runner) awaitTurn(j *job) {
	c := &r.ceiling
	j.moveTo(awaitingTurn)
	c.waiting = append(c.waiting, j)
	if j.urgent {
		c.hurry(j)
	}
	if len(c.waiting) == 1 {
		r.advance()
	}
}

// callNextAfter moves the line on, if it was waiting for j to take its turn.
func (r *Runner) callNextAfter(j *job) {
	if r.ceiling.called == j {
		r.ceiling.called = nil
		r.advance()
	}
}

// callWaiting releases the job whose turn has come, or without a limit all. It returns when to do so again.
func (r *Runner) callWaiting(now time.Time, rate float64) time.Time {
	c := &r.ceiling
	for len(c.waiting) > 0 && (c.called == nil || rate == 0) {
		if first := c.waiting[0]; first.Status() == loader.Pending {
			switch {
			case rate == 0:
				first.due = now
			case now.Before(c.next):
				return c.next
			default:
				c.called = first
			}
			first.moveTo(hasTurn)
			r.engine.loader.Release(&first.Job)
		}
		c.waiting[0] = nil
		c.waiting = c.waiting[1:]
	}
	if len(c.waiting) == 0 {
		c.waiting = nil
	}
	return time.Time{}
}
