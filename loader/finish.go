package loader

// Cancel ends those of the jobs that are not executing as [Canceled], and
// returns how many that is. Their dependents follow their own policy. An
// executing job keeps its outcome, but is cancelled if it asks to run again.
// A job cancelled before it is scheduled is never listed. cause may be nil.
func (l *Loader) Cancel(cause error, jobs ...*Job) int {
	l.mu.Lock()
	defer l.unlock()
	return l.cancel(cause, jobs)
}

func (l *Loader) cancel(cause error, jobs []*Job) int {
	for _, job := range jobs {
		switch job.state {
		case Finished:
		case Executing:
			job.extras().err = cancelError(job, cause)
		case Unscheduled:
			l.register(job)
			fallthrough
		default:
			l.detach(job)
			l.conclude(job, Canceled, cancelError(job, cause))
		}
	}
	canceled := len(l.ended)
	l.propagate()
	return canceled
}

// Remove cancels the jobs that are not executing, waits for those that are,
// and then drops them all from the listing at once. A job must not remove itself.
func (l *Loader) Remove(jobs ...*Job) {
	l.mu.Lock()
	defer l.unlock()
	l.cancel(nil, jobs)
	for _, job := range jobs {
		if job.state != Finished {
			done := job.addWaiter()
			l.unlock()
			<-done
			l.mu.Lock()
			job.more.waiters--
		}
	}
	for _, job := range jobs {
		job.unlink()
	}
}

// Abandon returns the error by which [Body.Run] ends its job as [Canceled] instead of [Failed].
func Abandon(cause error) error { return abandonment{cause} }

type abandonment struct{ cause error }

func (abandonment) Error() string   { return "job abandoned" }
func (a abandonment) Unwrap() error { return a.cause }

// conclude finishes one job. Its dependents learn of it in propagate.
func (l *Loader) conclude(job *Job, status Status, err *Error) {
	if job.dependencies.first != nil {
		job.extras().dependencyIDs = job.appendDependencyIDs(nil)
	}
	if err != nil || job.more != nil {
		job.extras().err = err
	}
	job.state, job.finished, job.left, job.dependencies = Finished, l.clock(), 0, jobList{}
	job.status.Store(uint32(status))
	if job.more != nil && job.more.done != nil {
		close(job.more.done)
	}
	l.ended = append(l.ended, job)
	l.pending--
	if l.pending == 0 {
		l.announceIdle()
	}
}

// propagate tells dependents about the jobs that have ended. Those that it
// cancels join the same list, so a long chain needs no recursion.
func (l *Loader) propagate() {
	for i := 0; i < len(l.ended); i++ { //nolint:intrange // the list grows
		job := l.ended[i]
		for dependent := range job.dependents.all() {
			if dependent.state == Finished {
				continue
			}
			dependent.left--
			last := dependent.left == 0
			if !survives(dependent, job) {
				if last {
					dependent.enqueued = l.clock()
				}
				l.conclude(dependent, Canceled, job.more.err.passTo(dependent))
			} else if last {
				l.unblock(dependent)
			}
		}
		job.dependents = jobList{}
	}
}

// survives reports whether a job goes on after the way a dependency ended.
func survives(job, dependency *Job) bool {
	if dependency.Status() == OK {
		return true
	}
	tolerator, ok := job.body.(Tolerator)
	return ok && tolerator.Tolerates(dependency)
}

// takeFinishers empties the list of ended jobs and appends those with a [Finisher] to into.
func (l *Loader) takeFinishers(into []*Job) []*Job {
	for _, job := range l.ended {
		if _, ok := job.body.(Finisher); ok {
			into = append(into, job)
		}
	}
	clear(l.ended)
	l.ended = shrink(l.ended[:0])
	return into
}

func notify(finished []*Job) {
	for _, job := range finished {
		job.body.(Finisher).Finished(job)
	}
}
