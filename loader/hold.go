package loader

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"
)

// never is the due time of a job that is held until it is released.
const never = math.MaxInt64

// Hold keeps a job that is not scheduled yet from becoming ready until it is released.
func (j *Job) Hold() { j.setDue(never) }

// HoldUntil keeps a job that is not scheduled yet from becoming ready before t.
func (j *Job) HoldUntil(t time.Time) { j.setDue(j.execPool.loader.dueTime(t)) }

func (j *Job) setDue(due int64) {
	j.held = due == never
	if !j.held && (due != 0 || j.more != nil) {
		j.extras().due = due
	}
}

// due is 0 for a job that need not wait.
func (j *Job) due() int64 {
	switch {
	case j.held:
		return never
	case j.more != nil:
		return j.more.due
	}
	return 0
}

// Release ends the hold on jobs, whichever kind it is.
func (l *Loader) Release(jobs ...*Job) { l.ReleaseAt(time.Time{}, jobs...) }

// ReleaseAt replaces the hold on jobs by one that ends at t. A job that is
// executing, and then parks, is taken as released already.
func (l *Loader) ReleaseAt(t time.Time, jobs ...*Job) {
	due := l.dueTime(t)
	l.mu.Lock()
	defer l.unlock()
	for _, job := range jobs {
		if job.state == Ready || job.state == Finished {
			continue
		}
		job.setDue(due)
		job.recalled = job.state == Executing
		if job.state == Held {
			l.detach(job)
			l.unblock(job)
		}
	}
}

// ErrParked is the error by which [Body.Run] asks to be run again once it is
// released. The job stays pending, and keeps its place in the queue.
var ErrParked = errors.New("job parked")

// RetryAt returns the error by which [Body.Run] asks to be run again, no
// sooner than t. The job stays pending, and is held until then.
func RetryAt(t time.Time) error { return retry{t} }

type retry struct{ at time.Time }

func (r retry) Error() string { return "retry at " + r.at.Format(time.RFC3339Nano) }

func (l *Loader) dueTime(t time.Time) int64 { return max(0, int64(t.Sub(l.epoch))) }

// holdAgain takes back a job that has asked for another run.
func (l *Loader) holdAgain(job *Job, due int64) {
	job.started, job.parked = 0, due == never
	if !job.parked || !job.recalled {
		job.setDue(due)
	}
	job.recalled = false
	l.unblock(job)
}

// unblock moves on a job that has no dependencies left.
func (l *Loader) unblock(job *Job) {
	due := job.due()
	// A job that is due does not overtake those that the timer is about to release.
	if due == 0 || due <= int64(time.Since(l.epoch)) && (len(l.timed) == 0 || due < l.timed[0].key) {
		l.enqueue(job)
		return
	}
	job.state = Held
	if due != never {
		job.key, job.parked = due, false
		l.timed.add(job)
	}
}

// armTimer keeps the one timer set for the earliest due time.
func (l *Loader) armTimer() {
	due := int64(never)
	if len(l.timed) > 0 {
		due = l.timed[0].key
	}
	if due == l.timerDue {
		return
	}
	l.timerDue = due
	wait := time.Duration(due) - time.Since(l.epoch)
	switch {
	case due == never:
		l.timer.Stop()
	case l.timer == nil:
		l.timer = time.AfterFunc(wait, l.releaseDue)
	default:
		l.timer.Reset(wait)
	}
}

func (l *Loader) releaseDue() {
	l.mu.Lock()
	defer l.unlock()
	l.timerDue = never
	var due []*Job
	for now := int64(time.Since(l.epoch)); len(l.timed) > 0 && l.timed[0].key <= now; {
		job := l.timed[0]
		l.timed.remove(job)
		due = append(due, job)
	}
	// The heap does not keep the order of jobs that share a due time.
	slices.SortFunc(due, func(a, b *Job) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.id, b.id)) })
	for _, job := range due {
		l.enqueue(job)
	}
}
