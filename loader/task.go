package loader

import "slices"

// Task is a set of jobs with one owner, some of which are its goals: the jobs
// that others depend on or wait for. The owner schedules and removes Jobs.
// A Task is not safe for concurrent use.
type Task struct {
	Jobs  []*Job
	goals []*Job
}

// Add adds a job, and returns it.
func (t *Task) Add(job *Job) *Job {
	t.Jobs = append(t.Jobs, job)
	return job
}

// AddGoal adds a job that is a goal, and returns it.
func (t *Task) AddGoal(job *Job) *Job {
	t.goals = append(t.goals, job)
	return t.Add(job)
}

// Goals returns the goals, or all jobs if none was added as one.
func (t *Task) Goals() []*Job {
	if len(t.goals) == 0 {
		return t.Jobs
	}
	return t.goals
}

// Merge takes over another task's jobs and goals, and leaves it empty.
func (t *Task) Merge(other *Task) {
	if len(t.goals) > 0 || len(other.goals) > 0 {
		t.goals = slices.Concat(t.Goals(), other.Goals())
	}
	t.Jobs = append(t.Jobs, other.Jobs...)
	*other = Task{}
}
