package loader

import "iter"

// jobList is the jobs at the other ends of a job's edges. Most jobs have one or none, which take no allocation.
type jobList struct {
	first *Job
	rest  *[]*Job
}

func (l *jobList) add(job *Job) {
	switch {
	case l.first == nil:
		l.first = job
	case l.rest == nil:
		l.rest = &[]*Job{job}
	default:
		*l.rest = append(*l.rest, job)
	}
}

// at returns nil past the end.
func (l jobList) at(i int) *Job {
	switch {
	case i == 0:
		return l.first
	case l.rest == nil || i > len(*l.rest):
		return nil
	}
	return (*l.rest)[i-1]
}

func (l jobList) all() iter.Seq[*Job] {
	return func(yield func(*Job) bool) {
		for i := 0; l.at(i) != nil && yield(l.at(i)); {
			i++
		}
	}
}

// distinct is all without repeats. It marks the jobs while it runs.
func (l jobList) distinct() iter.Seq[*Job] {
	return func(yield func(*Job) bool) {
		for job := range l.all() {
			isNew := job.mark == unmarked
			job.mark = visited
			if isNew && !yield(job) {
				break
			}
		}
		for job := range l.all() {
			job.mark = unmarked
		}
	}
}

// DependOn adds dependencies to a job that is not scheduled yet.
func (j *Job) DependOn(dependencies ...*Job) {
	for _, dependency := range dependencies {
		j.dependencies.add(dependency)
	}
}

// AppendDependencies appends what was given to [Job.DependOn], unless the job has finished.
func (j *Job) AppendDependencies(jobs []*Job) []*Job {
	l := j.Pool().loader
	l.mu.Lock()
	defer l.mu.Unlock()
	for dependency := range j.dependencies.all() {
		jobs = append(jobs, dependency)
	}
	return jobs
}

// AppendDependencyIDs appends the ids of what was given to [Job.DependOn], also once the job has finished.
func (j *Job) AppendDependencyIDs(ids []uint64) []uint64 {
	l := j.Pool().loader
	l.mu.Lock()
	defer l.mu.Unlock()
	return j.appendDependencyIDs(ids)
}

func (j *Job) appendDependencyIDs(ids []uint64) []uint64 {
	if j.state == Finished && j.more != nil {
		return append(ids, j.more.dependencyIDs...)
	}
	for dependency := range j.dependencies.all() {
		ids = append(ids, dependency.id)
	}
	return ids
}

// distinctIDs drops repeats in place.
func distinctIDs(ids []uint64) []uint64 {
	if len(ids) < 2 {
		return ids
	}
	seen, kept := map[uint64]bool{}, ids[:0]
	for _, id := range ids {
		if !seen[id] {
			seen[id], kept = true, append(kept, id)
		}
	}
	return kept
}
