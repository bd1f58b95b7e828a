package loader

// readyQueue orders a pool's ready jobs by key. Nearly all arrive in order and
// go on a list; promoted jobs and those moved to the front go on a heap.
type readyQueue struct {
	head, tail *Job
	overtaking minHeap[*Job]
	length     int
}

func (q *readyQueue) add(job *Job) {
	q.length++
	switch {
	case q.tail == nil:
		q.head, q.tail = job, job
	case q.tail.key < job.key:
		job.ahead, q.tail.behind = q.tail, job
		q.tail = job
	default:
		q.overtaking.add(job)
	}
}

func (q *readyQueue) remove(job *Job) {
	q.length--
	if job.position != 0 {
		q.overtaking.remove(job)
		return
	}
	if job.ahead == nil {
		q.head = job.behind
	} else {
		job.ahead.behind = job.behind
	}
	if job.behind == nil {
		q.tail = job.ahead
	} else {
		job.behind.ahead = job.ahead
	}
	job.ahead, job.behind = nil, nil
}

func (q *readyQueue) first() *Job {
	if len(q.overtaking) > 0 && (q.head == nil || q.overtaking[0].key < q.head.key) {
		return q.overtaking[0]
	}
	return q.head
}
