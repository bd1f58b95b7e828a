package engine

import (
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/loader"
)

// throttle applies max_queries_per_second. Each start takes the next of evenly
// spaced times, counted from when the job could have started and not from when
// a worker got to it, so that a slow target shows as lag.
type throttle struct {
	next    time.Time
	waiting []*job // those that are awaitingTurn
}

// take makes a job due at the next time, if that time has come.
func (t *throttle) take(j *job, now time.Time, rate float64) bool {
	if rate == 0 {
		j.due = now
		return true
	}
	at := latest(t.next, j.due)
	if at.After(now) {
		return false
	}
	j.due = at
	t.next = at.Add(time.Duration(float64(time.Second) / rate))
	return true
}

// hurry lets a job go ahead of those that are waiting, now or when it gets here.
func (t *throttle) hurry(j *job) {
	j.urgent = true
	if j.state != awaitingTurn {
		return
	}
	if i := slices.Index(t.waiting, j); i > 0 {
		copy(t.waiting[1:], t.waiting[:i])
		t.waiting[0] = j
	}
}

// forgetEnded drops the jobs that were cancelled while they waited.
func (t *throttle) forgetEnded() {
	t.waiting = slices.DeleteFunc(t.waiting, func(j *job) bool { return j.Status() != loader.Pending })
}

// mayStart reports whether j may run now. If not, it must park, and will be released in its turn.
func (r *Runner) mayStart(j *job) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if j.state == queued && j.node != nil && (len(j.node.needs) > 0 || j.due.IsZero()) {
		j.due = latest(j.due, j.Info().Enqueued) // waiting for dependencies is not lag
	}
	if j.state == awaitingTurn {
		return false
	}
	t, rate := &r.throttle, r.setup.Load().MaxQueriesPerSecond
	if j.state == hasTurn || rate == 0 || len(t.waiting) == 0 && t.take(j, time.Now(), rate) {
		j.moveTo(running)
		return true
	}
	j.moveTo(awaitingTurn)
	t.waiting = append(t.waiting, j)
	if j.urgent {
		t.hurry(j)
	}
	if len(t.waiting) == 1 {
		r.advance()
	}
	return false
}

// releaseThrottled returns when the next waiting job's turn is, if there is one.
func (r *Runner) releaseThrottled(now time.Time, rate float64) time.Time {
	t := &r.throttle
	for len(t.waiting) > 0 {
		if first := t.waiting[0]; first.Status() == loader.Pending {
			if !t.take(first, now, rate) {
				return latest(t.next, first.due)
			}
			first.moveTo(hasTurn)
			r.engine.loader.Release(&first.Job)
		}
		t.waiting[0] = nil
		t.waiting = t.waiting[1:]
	}
	t.waiting = nil
	return time.Time{}
}
