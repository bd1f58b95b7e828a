package loader

import "slices"

// mark is scratch space for walks of the graph, which leave it unmarked.
type mark uint8

const (
	unmarked mark = iota
	onPath
	visited
)

// step is a job on the path of a walk, and how many of its dependencies are done.
type step struct {
	job  *Job
	next int
}

// closure appends to found the roots and their dependencies, as far as they
// are wanted, each after its own dependencies. It keeps its own stack, since a
// chain may be millions of jobs long.
func closure(found, roots []*Job, wanted func(*Job) bool) ([]*Job, error) {
	var few [8]step
	var err error
	path := few[:0]
	found = slices.Grow(found, len(roots))
	for _, root := range roots {
		if err != nil || root.mark != unmarked || !wanted(root) {
			continue
		}
		root.mark = onPath
		path = append(path, step{job: root})
		for len(path) > 0 {
			top := &path[len(path)-1]
			dependency := top.job.dependencies.at(top.next)
			if err != nil || dependency == nil {
				top.job.mark = visited
				found, path = append(found, top.job), path[:len(path)-1]
				continue
			}
			top.next++
			if dependency.mark == onPath {
				err = cycleError(path, dependency)
			} else if dependency.mark == unmarked && wanted(dependency) {
				dependency.mark = onPath
				path = append(path, step{job: dependency})
			}
		}
	}
	unmark(found)
	return found, err
}

// pendingClosure returns the scheduled, unfinished jobs among roots and their dependencies.
func pendingClosure(roots []*Job) []*Job {
	// Scheduled jobs form no cycle, so there is no error.
	found, _ := closure(nil, roots, func(job *Job) bool { return job.state != Unscheduled && job.state != Finished })
	return found
}

func unmark(jobs []*Job) {
	for _, job := range jobs {
		job.mark = unmarked
	}
}
