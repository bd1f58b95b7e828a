package loader

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"
)

// snapshotBatch is how many jobs a snapshot copies each time it takes the lock.
const snapshotBatch = 256

// Info is a job's condition at one moment. Times are zero until they happen.
type Info struct {
	Job              *Job
	Status           Status
	State            State
	Err              error
	Dependencies     []uint64 // ids, of finished ones too
	DependenciesLeft int
	Waiters          int
	// ReadySeqno orders Ready jobs, smallest first. It is 0 for those moved to
	// the front, and in every other state.
	ReadySeqno uint64
	// Pool includes promotions. ExecutionPool is where the job ran, or until
	// then where it was created.
	Pool, ExecutionPool                 PoolInfo
	Scheduled, Enqueued, Started, Ended time.Time
	Elapsed                             time.Duration
}

// PoolInfo identifies a pool.
type PoolInfo struct {
	ID       uint64
	Name     string
	Priority int64
}

// Info returns the job's condition.
func (j *Job) Info() Info {
	l := j.Pool().loader
	l.mu.Lock()
	defer l.mu.Unlock()
	return j.info()
}

func (j *Job) info() Info {
	info := Info{
		Job: j, Status: j.Status(), State: j.state, Err: j.Err(),
		Pool: j.Pool().info(), ExecutionPool: j.execPool.info(),
		Scheduled: instant(j.scheduled), Enqueued: instant(j.enqueued),
		Started: instant(j.started), Ended: instant(j.finished),
	}
	if j.state != Unscheduled {
		info.Dependencies, info.DependenciesLeft = distinctIDs(j.appendDependencyIDs(nil)), int(j.left)
	}
	if j.more != nil {
		info.Waiters = int(j.more.waiters)
	}
	switch {
	case j.state == Ready:
		info.ReadySeqno = uint64(max(j.key, 0))
	case j.state == Executing:
		info.Elapsed = max(time.Since(info.Started), 0)
	case j.started != 0:
		info.Elapsed = time.Duration(max(j.finished-j.started, 0))
	}
	return info
}

func (p *Pool) info() PoolInfo { return PoolInfo{ID: p.id, Name: p.name, Priority: p.Priority()} }

func instant(unixNano int64) time.Time {
	if unixNano == 0 {
		return time.Time{}
	}
	return time.Unix(0, unixNano)
}

// Snapshot yields the listed jobs, pool by pool, as [Pool.Snapshot] does.
func (l *Loader) Snapshot() iter.Seq[Info] {
	return func(yield func(Info) bool) {
		l.mu.Lock()
		pools := slices.Collect(maps.Keys(l.pools))
		l.mu.Unlock()
		slices.SortFunc(pools, func(a, b *Pool) int { return cmp.Compare(a.id, b.id) })
		var s scan
		for _, pool := range pools {
			if !s.pool(pool, yield) {
				return
			}
		}
	}
}

// Snapshot yields the listed jobs that were created in this pool, oldest first.
// It holds the lock only for a batch at a time, and not while it yields, so
// jobs go on meanwhile: each Info is consistent, and a job that is listed
// throughout appears exactly once.
func (p *Pool) Snapshot() iter.Seq[Info] {
	return func(yield func(Info) bool) { new(scan).pool(p, yield) }
}

// scan keeps its place in a circular list, whatever is removed around it, by linking in
// two bookmarks: jobs without a body.
type scan struct {
	cursor, end Job
	batch       []Info
}

func (s *scan) pool(p *Pool, yield func(Info) bool) bool {
	mu := &p.loader.mu
	mu.Lock()
	s.end.linkBefore(&p.listed)
	s.cursor.linkBefore(p.listed.newer)
	mu.Unlock()
	defer func() {
		mu.Lock()
		defer mu.Unlock()
		s.cursor.unlink()
		s.end.unlink()
	}()
	for more := true; more; {
		mu.Lock()
		more = s.fill()
		mu.Unlock()
		for i := range s.batch {
			if !yield(s.batch[i]) {
				return false
			}
		}
	}
	return true
}

// fill copies the next batch and reports whether there may be another.
func (s *scan) fill() bool {
	s.batch = s.batch[:0]
	job := s.cursor.newer
	for ; job != &s.end && len(s.batch) < snapshotBatch; job = job.newer {
		if job.body != nil {
			s.batch = append(s.batch, job.info())
		}
	}
	s.cursor.unlink()
	s.cursor.linkBefore(job)
	return job != &s.end
}

func (j *Job) linkBefore(next *Job) {
	j.older, j.newer = next.older, next
	j.older.newer, next.older = j, j
}

func (j *Job) unlink() {
	if j.older != nil {
		j.older.newer, j.newer.older = j.newer, j.older
		j.older, j.newer = nil, nil
	}
}
