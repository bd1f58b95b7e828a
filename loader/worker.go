package loader

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
)

// touch notes that a pool's queue, workers or settings changed.
func (l *Loader) touch(pool *Pool) {
	active := pool.workers > 0 || pool.ready.length > 0 && !pool.paused
	if active && pool.position == 0 {
		l.active.add(pool)
	} else if !active && pool.position != 0 {
		l.active.remove(pool)
	}
	if !pool.touched {
		pool.touched = true
		l.touched = append(l.touched, pool)
	}
}

// dispatch starts the workers that this critical section's changes call for.
func (l *Loader) dispatch() {
	if len(l.active) > 0 && l.active[0].Priority() != l.served {
		l.served = l.active[0].Priority()
		l.staffFrom(0)
	}
	for _, pool := range l.touched {
		l.staff(pool)
		pool.touched = false
	}
	clear(l.touched)
	l.touched = l.touched[:0]
}

// staffFrom staffs the most urgent pools, which form a subtree at the top of the heap.
func (l *Loader) staffFrom(i int) {
	if i < len(l.active) && l.active[i].Priority() == l.served {
		l.staff(l.active[i])
		l.staffFrom(2*i + 1)
		l.staffFrom(2*i + 2)
	}
}

func (l *Loader) staff(pool *Pool) {
	for pool.ready.length > pool.returning && pool.workers-pool.suspended < pool.limit && l.mayStart(pool) {
		pool.workers++
		l.workers++
		w := &worker{Context: context.Background(), pool: pool, job: l.start(pool)}
		go w.work(w.job)
	}
}

func (l *Loader) mayStart(pool *Pool) bool {
	return pool.ready.length > 0 && !pool.paused && !l.paused && pool.Priority() == l.active[0].Priority()
}

func (l *Loader) start(pool *Pool) *Job {
	job := pool.ready.first()
	pool.ready.remove(job)
	job.state, job.execPool, job.started = Executing, pool, l.clock()
	return job
}

// worker runs a pool's jobs until none may start. It is also the context that they get.
type worker struct {
	context.Context
	pool        *Pool
	job         *Job
	suspensions int // a job may wait on several goroutines
}

type workerKey struct{}

func (w *worker) Value(key any) any {
	if key == (workerKey{}) {
		return w
	}
	return nil
}

func (w *worker) work(job *Job) {
	pool, l := w.pool, w.pool.loader
	var few [4]*Job
	for job != nil {
		end := classify(job, w.run(job))
		l.mu.Lock()
		l.endRun(job, end)
		if finished := l.takeFinishers(few[:0]); len(finished) > 0 {
			pool.returning++
			l.unlock()
			notify(finished)
			l.mu.Lock()
			pool.returning--
		}
		if pool.workers-pool.suspended <= pool.limit && l.mayStart(pool) {
			job = l.start(pool)
		} else {
			job = nil
			w.retire()
		}
		w.job = job
		l.unlock()
	}
}

func (w *worker) run(job *Job) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return job.body.Run(w, job)
}

func (w *worker) retire() {
	pool, l := w.pool, w.pool.loader
	pool.workers--
	l.workers--
	l.touch(pool)
	if pool.workers == 0 {
		l.announceIdle()
	}
}

// outcome is how one run of a job ended. Pending asks for another run at due.
type outcome struct {
	status Status
	err    *Error
	due    int64
}

func classify(job *Job, err error) outcome {
	if err == nil {
		return outcome{status: OK}
	}
	if errors.Is(err, ErrParked) {
		return outcome{status: Pending, due: never}
	}
	if again, ok := errors.AsType[retry](err); ok {
		return outcome{status: Pending, due: job.Pool().loader.dueTime(again.at)}
	}
	if abandoned, ok := errors.AsType[abandonment](err); ok {
		return outcome{status: Canceled, err: cancelError(job, abandoned.cause)}
	}
	return outcome{status: Failed, err: &Error{Code: CodeFailed, Job: job.Name(), Cause: err}}
}

func (l *Loader) endRun(job *Job, end outcome) {
	if end.status == Pending {
		more := job.extras()
		if more.err == nil {
			l.holdAgain(job, end.due)
			return
		}
		end = outcome{status: Canceled, err: more.err}
	}
	l.conclude(job, end.status, end.err)
	l.propagate()
}
