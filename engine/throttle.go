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
	waiting []throttled // parked in the loader
}

type throttled struct {
	job *job
	due time.Time
}

// take gives the next time to a job that is due, if that time has come.
func (t *throttle) take(due, now time.Time, rate float64) (at time.Time, ok bool) {
	if rate == 0 {
		return now, true
	}
	if at = latest(t.next, due); at.After(now) {
		return at, false
	}
	t.next = at.Add(time.Duration(float64(time.Second) / rate))
	return at, true
}

// hurry lets a job go ahead of those that are waiting, now or when it gets here.
func (t *throttle) hurry(j *job) {
	j.urgent = true
	if !j.throttled {
		return
	}
	i := slices.IndexFunc(t.waiting, func(w throttled) bool { return w.job == j })
	first := t.waiting[i]
	copy(t.waiting[1:], t.waiting[:i])
	t.waiting[0] = first
}

// forgetEnded drops the jobs that were cancelled while they waited.
func (t *throttle) forgetEnded() {
	t.waiting = slices.DeleteFunc(t.waiting, func(w throttled) bool {
		w.job.throttled = w.job.Status() == loader.Pending
		return !w.job.throttled
	})
}

// mayStart reports whether j may run now. If not, it must park, and will be released in its turn.
func (r *Runner) mayStart(j *job) bool {
	if !j.parked && r.setup.Load().MaxQueriesPerSecond == 0 {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if j.parked {
		j.parked, j.due = false, j.turn
		return true
	}
	t := &r.throttle
	if len(t.waiting) == 0 {
		if at, ok := t.take(j.due, time.Now(), r.setup.Load().MaxQueriesPerSecond); ok {
			j.due = at
			return true
		}
	}
	j.parked, j.throttled = true, true
	t.waiting = append(t.waiting, throttled{j, j.due})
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
	for ; len(t.waiting) > 0; t.waiting[0], t.waiting = (throttled{}), t.waiting[1:] {
		first := t.waiting[0]
		if first.job.Status() == loader.Pending {
			at, ok := t.take(first.due, now, rate)
			if !ok {
				return at
			}
			first.job.turn = at
			r.engine.loader.Release(&first.job.Job)
		}
		first.job.throttled = false
	}
	t.waiting = nil
	return time.Time{}
}
