package loader

import (
	"context"
	"runtime"
)

// Pool is a queue of ready jobs and the workers that run them.
type Pool struct {
	loader   *Loader
	id       uint64
	heapSlot // key: the priority

	name      string
	limit     int
	workers   int
	suspended int // workers that wait for a job of this pool, and so count against no limit
	returning int // workers that will take a job as soon as their Finished calls return
	paused    bool
	removed   bool
	touched   bool
	ready     readyQueue
	listed    Job // head of the circular list of jobs that were created in this pool
}

// AddPool adds a pool. A smaller priority is more urgent; a limit of 0 is one
// worker for each CPU. Pool ids count up from 0.
func (l *Loader) AddPool(name string, priority int64, limit int) *Pool {
	pool := &Pool{loader: l, name: name, heapSlot: heapSlot{key: priority}, limit: workerLimit(limit)}
	pool.listed.older, pool.listed.newer = &pool.listed, &pool.listed
	l.mu.Lock()
	defer l.mu.Unlock()
	pool.id = l.nextPoolID
	l.nextPoolID++
	l.pools[pool] = struct{}{}
	return pool
}

func workerLimit(limit int) int {
	if limit <= 0 {
		return runtime.GOMAXPROCS(0)
	}
	return limit
}

// ID returns the pool's id.
func (p *Pool) ID() uint64 { return p.id }

// Priority returns the pool's priority.
func (p *Pool) Priority() int64 { return p.key }

// Rename changes the name that snapshots show.
func (p *Pool) Rename(name string) { p.change(func() { p.name = name }) }

// SetLimit changes the number of workers. More start at once; surplus ones go as their jobs end.
func (p *Pool) SetLimit(limit int) { p.change(func() { p.limit = workerLimit(limit) }) }

// Pause lets no more of the pool's jobs start. It does not wait for the running ones.
func (p *Pool) Pause() { p.change(func() { p.paused = true }) }

// Resume undoes [Pool.Pause].
func (p *Pool) Resume() { p.change(func() { p.paused = false }) }

func (p *Pool) change(apply func()) {
	p.loader.mu.Lock()
	defer p.loader.unlock()
	apply()
	p.loader.touch(p)
}

// WaitWorkers waits until the pool has no worker: nothing runs in it, and the
// Finished calls of what ran have returned.
func (p *Pool) WaitWorkers(ctx context.Context) error {
	return p.loader.until(ctx, func() bool { return p.workers == 0 })
}

// PoolStats is a pool's load at one moment.
type PoolStats struct {
	Limit   int
	Workers int
	Ready   int
	Paused  bool
}

// Stats returns the pool's load.
func (p *Pool) Stats() PoolStats {
	p.loader.mu.Lock()
	defer p.loader.mu.Unlock()
	return PoolStats{Limit: p.limit, Workers: p.workers, Ready: p.ready.length, Paused: p.paused}
}

// Jobs returns the listed jobs that were created in this pool, oldest first.
func (p *Pool) Jobs() []*Job {
	var jobs []*Job
	for info := range p.Snapshot() {
		jobs = append(jobs, info.Job)
	}
	return jobs
}

// Remove refuses new jobs, removes the pool's jobs as [Loader.Remove] does, and forgets the pool.
func (p *Pool) Remove() {
	l := p.loader
	p.change(func() { p.removed = true })
	l.Remove(p.Jobs()...)
	p.change(func() { delete(l.pools, p) })
}
