package loader_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clickrunner/clickrunner/loader"
)

// subject is a job whose run ends when the test says how.
type subject struct {
	loader.Job
	needs    []*subject
	tolerant bool
	verdict  chan error
	running  atomic.Bool
	finishes atomic.Int32
	w        *world
}

func (s *subject) Run(context.Context, *loader.Job) error {
	for _, need := range s.needs {
		if status := need.Status(); status == loader.Pending || status != loader.OK && !s.tolerant {
			s.w.t.Errorf("%s runs while %s is %s", s.Name(), need.Name(), status)
		}
	}
	s.running.Store(true)
	defer s.running.Store(false)
	return <-s.verdict
}

func (s *subject) Tolerates(*loader.Job) bool { return s.tolerant }
func (s *subject) Finished(*loader.Job)       { s.finishes.Add(1) }

// world applies random operations to a loader, one at a time.
type world struct {
	*rig
	random   *rand.Rand
	pools    []*loader.Pool
	subjects []*subject
	before   map[*subject]loader.Info
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func (w *world) grow() {
	var batch []*loader.Job
	for range 1 + w.random.IntN(4) {
		s := &subject{tolerant: w.random.IntN(3) == 0, verdict: make(chan error), w: w}
		s.Init(pick(w.random, w.pools), fmt.Sprint("job ", len(w.subjects)), s)
		for range min(w.random.IntN(3), len(w.subjects)) {
			need := pick(w.random, w.subjects[max(0, len(w.subjects)-12):])
			s.needs = append(s.needs, need)
			s.DependOn(&need.Job)
		}
		if w.random.IntN(6) == 0 {
			s.HoldUntil(time.Now().Add(time.Duration(w.random.IntN(3)) * time.Second))
		}
		w.subjects, batch = append(w.subjects, s), append(batch, &s.Job)
	}
	w.random.Shuffle(len(batch), func(a, b int) { batch[a], batch[b] = batch[b], batch[a] })
	w.must(w.Schedule(batch...))
}

// endOne ends a running job's run, and reports whether there was one.
func (w *world) endOne(verdict error) bool {
	for _, i := range w.random.Perm(len(w.subjects)) {
		if s := w.subjects[i]; s.running.Load() {
			delete(w.before, s)
			s.verdict <- verdict
			return true
		}
	}
	return false
}

func (w *world) step() {
	job, pool := &pick(w.random, w.subjects[max(0, len(w.subjects)-20):]).Job, pick(w.random, w.pools)
	switch w.random.IntN(20) {
	case 0, 1, 2:
		w.grow()
	case 3:
		w.Promote(pool, job)
	case 4:
		w.MoveToFront(job)
	case 5:
		w.Cancel(errBoom, job)
	case 6:
		go w.Remove(job)
	case 7:
		pool.SetLimit(1 + w.random.IntN(3))
	case 8:
		pool.Pause()
	case 9, 10:
		pool.Resume()
	case 11:
		w.Release(job)
	case 12:
		time.Sleep(time.Second)
	case 13, 14:
		w.endOne(pick(w.random, []error{errBoom, loader.ErrParked, loader.RetryAt(time.Now().Add(time.Second))}))
	default:
		w.endOne(nil)
	}
}

// check tests the invariants once everything has come to rest.
func (w *world) check() {
	synctest.Wait()
	now := map[*subject]loader.Info{}
	executing := map[uint64]int{}
	urgent := int64(99)
	for _, s := range w.subjects {
		info := s.Info()
		now[s] = info
		if info.State == loader.Executing {
			executing[info.ExecutionPool.ID]++
			urgent = min(urgent, info.ExecutionPool.Priority)
		}
	}
	for s, info := range now {
		w.checkJob(s, info)
		stats := s.Pool().Stats()
		if info.State == loader.Ready && !stats.Paused {
			waits := info.Pool.Priority > urgent || executing[info.Pool.ID] >= stats.Limit
			equal(w.rig, s.Name()+" has a reason to wait", waits, true)
		}
		if info.State == loader.Executing && w.before[s].State != loader.Executing {
			equal(w.rig, s.Name()+" started at the top priority", info.ExecutionPool.Priority, urgent)
			equal(w.rig, s.Name()+" started within the limit",
				executing[info.Pool.ID] <= stats.Limit && !stats.Paused, true)
			w.checkTurn(s, now)
		}
	}
	w.before = now
}

func (w *world) checkJob(s *subject, info loader.Info) {
	finished := info.State == loader.Finished
	equal(w.rig, s.Name()+" has an outcome", info.Status != loader.Pending, finished)
	equal(w.rig, s.Name()+" was announced once", s.finishes.Load() == 1, finished)
	equal(w.rig, s.Name()+" executes", info.State == loader.Executing, s.running.Load())
	if old := w.before[s].Status; old != loader.Pending {
		equal(w.rig, s.Name()+" keeps its outcome", info.Status, old)
	}
	left := map[*subject]bool{}
	for _, need := range s.needs {
		if need.Status() > loader.OK && !s.tolerant {
			equal(w.rig, s.Name()+" fell with its dependency", info.Status, loader.Canceled)
		}
		if need.Status() == loader.Pending && !finished {
			left[need] = true
			equal(w.rig, need.Name()+" is as urgent as its dependent",
				need.Pool().Priority() <= info.Pool.Priority, true)
		}
	}
	equal(w.rig, s.Name()+" dependencies left", info.DependenciesLeft, len(left))
	equal(w.rig, s.Name()+" is blocked", info.State == loader.Blocked, len(left) > 0)
}

// checkTurn tests that a job that has just started passed none that was ahead of it.
func (w *world) checkTurn(s *subject, now map[*subject]loader.Info) {
	was := w.before[s]
	if was.State != loader.Ready || was.Pool != now[s].Pool {
		return
	}
	for other, info := range now {
		if info.State == loader.Ready && info.Pool == was.Pool && info.ReadySeqno < was.ReadySeqno {
			w.t.Errorf("%s started before %s", s.Name(), other.Name())
		}
	}
}

func TestRandomOperationsKeepTheInvariants(t *testing.T) {
	for seed := range uint64(40) {
		scenario(t, func(r *rig) {
			w := &world{rig: r, random: rand.New(rand.NewPCG(seed, 1))}
			for _, priority := range []int64{0, 1, 1, 2} {
				w.pools = append(w.pools, r.AddPool("p", priority, 1+w.random.IntN(3)))
			}
			w.grow()
			for range 150 {
				w.check()
				w.step()
			}
			for _, pool := range w.pools {
				w.check()
				pool.Resume()
			}
			synctest.Wait()
			for _, s := range w.subjects {
				w.Release(&s.Job)
				synctest.Wait()
			}
			for w.endOne(nil) {
				synctest.Wait()
			}
			r.must(r.WaitIdle(r.t.Context()))
		})
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

// Here the goroutines really race: several owners schedule linked tasks and remove some.
func TestRandomGraphsFromManyGoroutines(t *testing.T) {
	for _, shape := range []struct{ tasks, links int }{{512, 0}, {1000, 3}} {
		l := loader.New()
		pools := []*loader.Pool{l.AddPool("a", 0, 4), l.AddPool("b", 1, 4), l.AddPool("c", 1, 4)}
		var mu sync.Mutex
		var all []*loader.Job
		var owners sync.WaitGroup
		for owner := range uint64(4) {
			random := rand.New(rand.NewPCG(owner, 2))
			owners.Go(func() {
				for range shape.tasks / 4 {
					var outside []*loader.Job
					mu.Lock()
					for range min(shape.links, len(all)) {
						outside = append(outside, pick(random, all))
					}
					mu.Unlock()
					task := randomTask(random, pools, outside)
					if err := l.Schedule(task...); err != nil {
						t.Error(err)
					}
					if shape.links > 0 && random.IntN(20) == 0 {
						l.Remove(task...)
					}
					mu.Lock()
					all = append(all, task...)
					mu.Unlock()
				}
			})
		}
		owners.Wait()
		if err := l.WaitIdle(t.Context()); err != nil {
			t.Fatal(err)
		}
		for _, job := range all {
			if status := job.Status(); status != loader.OK && (status != loader.Canceled || shape.links == 0) {
				t.Fatalf("a job is %s: %v", status, job.Err())
			}
		}
	}
}

func randomTask(random *rand.Rand, pools []*loader.Pool, outside []*loader.Job) (task []*loader.Job) {
	for i := range 1 + random.IntN(6) {
		needs := slices.Concat(outside[:random.IntN(len(outside)+1)], task[random.IntN(i+1):])
		task = append(task, loader.NewJob(pick(random, pools), "job", allOK(needs), needs...))
	}
	return task
}

func allOK(needs []*loader.Job) loader.Func {
	return func(context.Context, *loader.Job) error {
		for _, need := range needs {
			if need.Status() != loader.OK {
				return fmt.Errorf("ran while a dependency was %s", need.Status())
			}
		}
		return nil
	}
}
