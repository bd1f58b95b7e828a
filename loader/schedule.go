package loader

import "slices"

// Schedule adds jobs and their unscheduled dependencies, all or none. It skips
// jobs that are already scheduled or finished. Dependencies inherit the pool of
// a more urgent dependent. Jobs that can start at once do so in the order given.
//
// The error is an [*Error] with [CodeCycle], or [ErrNoSuchPool].
func (l *Loader) Schedule(jobs ...*Job) error {
	l.mu.Lock()
	defer l.unlock()
	var few [4]*Job
	fresh, err := closure(few[:0], jobs, func(job *Job) bool { return job.state == Unscheduled })
	if err != nil {
		return err
	}
	for _, job := range fresh {
		if job.execPool.removed || job.execPool.loader != l {
			return ErrNoSuchPool
		}
	}
	for _, job := range slices.Backward(fresh) {
		for dependency := range job.dependencies.all() {
			l.promote(job.Pool(), []*Job{dependency})
		}
	}
	for _, job := range fresh {
		l.admit(job)
	}
	return nil
}

// Check returns the cycle for which [Loader.Schedule] would refuse jobs, or nil.
func (l *Loader) Check(jobs ...*Job) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := closure(nil, jobs, func(job *Job) bool { return job.state == Unscheduled })
	return err
}

// admit schedules a job whose dependencies are all scheduled.
func (l *Loader) admit(job *Job) {
	l.register(job)
	job.linkBefore(&job.execPool.listed)
	var fatal *Job
	for dependency := range job.dependencies.distinct() {
		if dependency.state != Finished {
			job.left++
			dependency.dependents.add(job)
		} else if fatal == nil && !survives(job, dependency) {
			fatal = dependency
		}
	}
	if fatal != nil {
		l.conclude(job, Canceled, fatal.more.err.passTo(job))
	} else if job.left == 0 {
		l.unblock(job)
	}
}

// register counts a job as pending.
func (l *Loader) register(job *Job) {
	if job.id == 0 {
		job.id = l.ReserveIDs(1)
	}
	if job.scheduled == 0 {
		job.scheduled = l.clock()
	}
	job.state = Blocked
	l.pending++
}

func (l *Loader) enqueue(job *Job) {
	if job.more != nil && job.more.frontRank != 0 {
		job.key = job.more.frontRank
	} else if !job.parked {
		l.lastSeq++
		job.key = l.lastSeq
	}
	job.state, job.parked = Ready, false
	if job.enqueued == 0 {
		job.enqueued = l.clock()
	}
	l.attach(job)
}

// attach puts a Ready job in its pool's queue, under the key it has.
func (l *Loader) attach(job *Job) {
	pool := job.Pool()
	pool.ready.add(job)
	l.touch(pool)
}

// detach takes a job out of the queue or the timetable that it is in, if any.
func (l *Loader) detach(job *Job) {
	switch {
	case job.state == Ready:
		pool := job.Pool()
		pool.ready.remove(job)
		l.touch(pool)
	case job.state == Held && job.position != 0:
		l.timed.remove(job)
	}
}

// Promote moves jobs and all their dependencies to pool, if that is strictly
// more urgent than where they are. A ready job keeps its sequence number, and a
// running one stays on its worker. Jobs need not be scheduled yet.
func (l *Loader) Promote(pool *Pool, jobs ...*Job) {
	l.mu.Lock()
	defer l.unlock()
	l.promote(pool, jobs)
}

func (l *Loader) promote(pool *Pool, jobs []*Job) {
	var rest, next []*Job
	for {
		for _, job := range jobs {
			// Such a job's dependencies are as urgent already, or will be once it is scheduled.
			if job.Pool().Priority() <= pool.Priority() {
				continue
			}
			if job.state == Ready {
				l.detach(job)
				job.pool.Store(pool)
				l.attach(job)
			} else {
				job.pool.Store(pool)
			}
			rest = append(rest, job)
		}
		if len(rest) == 0 {
			return
		}
		next = slices.AppendSeq(next[:0], rest[len(rest)-1].dependencies.all())
		jobs, rest = next, rest[:len(rest)-1]
	}
}

// MoveToFront puts a scheduled job and its dependencies ahead of everything
// else in their own pools, each as soon as it is ready.
func (l *Loader) MoveToFront(job *Job) {
	l.mu.Lock()
	defer l.unlock()
	for _, member := range slices.Backward(pendingClosure([]*Job{job})) {
		l.frontRank--
		member.extras().frontRank = l.frontRank
		if member.state == Ready {
			l.detach(member)
			l.enqueue(member)
		}
	}
}
