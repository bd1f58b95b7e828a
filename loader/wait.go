package loader

import (
	"context"
	"fmt"
)

// WaitHooks is a body that watches who waits for its job, to limit their number, say.
type WaitHooks interface {
	// BeforeWait is called before a waiter parks. An error refuses the wait.
	BeforeWait(job *Job) error
	// AfterWait is called once for every wait that BeforeWait allowed.
	AfterWait(job *Job)
}

// Load promotes jobs to pool, schedules them and waits for them. It is how a
// caller that needs a result now pulls background work into the foreground.
func (l *Loader) Load(ctx context.Context, pool *Pool, jobs ...*Job) error {
	l.Promote(pool, jobs...)
	if err := l.Schedule(jobs...); err != nil {
		return err
	}
	return l.Wait(ctx, jobs...)
}

// Wait is [Loader.Await], but also returns an [*Error] with [CodeWaitFailed]
// for the first of the jobs that did not end OK.
func (l *Loader) Wait(ctx context.Context, jobs ...*Job) error {
	if err := l.Await(ctx, jobs...); err != nil {
		return err
	}
	for _, job := range jobs {
		if err := job.Err(); err != nil {
			return &Error{Code: CodeWaitFailed, Job: job.Name(), Cause: err}
		}
	}
	return nil
}

// Await waits until scheduled jobs have finished, however they end.
//
// A job that waits passes the context that it was given. Less urgent jobs are
// then promoted to the pool it runs in, and its worker does not count against
// that pool's limit while it waits for work there. Other waiters promote nothing.
func (l *Loader) Await(ctx context.Context, jobs ...*Job) error {
	w, _ := ctx.Value(workerKey{}).(*worker)
	if w != nil && w.pool.loader != l {
		w = nil
	}
	suspended, err := l.beginWait(w, jobs)
	if err != nil {
		return err
	}
	if suspended {
		defer w.pool.change(func() { w.suspend(-1) })
	}
	for _, job := range jobs {
		if err := l.awaitOne(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

// beginWait refuses a wait that could never end, and clears the way for a waiting worker.
func (l *Loader) beginWait(w *worker, jobs []*Job) (suspended bool, err error) {
	l.mu.Lock()
	defer l.unlock()
	for _, job := range jobs {
		if job.state == Unscheduled {
			return false, fmt.Errorf("%w: '%s'", ErrUnscheduled, job.Name())
		}
	}
	if w == nil || w.job == nil {
		return false, nil
	}
	needed := pendingClosure(jobs)
	for _, job := range needed {
		if job == w.job {
			return false, fmt.Errorf("%w: '%s'", ErrDeadlock, job.Name())
		}
	}
	l.promote(w.pool, needed)
	for _, job := range needed {
		if job.Pool() == w.pool {
			w.suspend(+1)
			l.touch(w.pool)
			return true, nil
		}
	}
	return false, nil
}

func (w *worker) suspend(change int) {
	w.pool.suspended -= min(w.suspensions, 1)
	w.suspensions += change
	w.pool.suspended += min(w.suspensions, 1)
}

func (l *Loader) awaitOne(ctx context.Context, job *Job) error {
	if job.Status() != Pending {
		return nil
	}
	if hooks, ok := job.body.(WaitHooks); ok {
		if err := hooks.BeforeWait(job); err != nil {
			return err
		}
		defer hooks.AfterWait(job)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if job.state == Finished {
		return nil
	}
	done := job.addWaiter()
	l.mu.Unlock()
	select {
	case <-done:
	case <-ctx.Done():
	}
	l.mu.Lock()
	job.more.waiters--
	if job.state == Finished {
		return nil
	}
	return context.Cause(ctx)
}

// addWaiter counts a waiter on an unfinished job and returns what it waits on.
func (j *Job) addWaiter() <-chan struct{} {
	more := j.extras()
	if more.done == nil {
		more.done = make(chan struct{})
	}
	more.waiters++
	return more.done
}
