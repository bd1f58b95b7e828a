package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

const (
	// recountAfter is how long a count of unresolved jobs is trusted, since history's rows expire.
	recountAfter = time.Minute
	// runnersPerCount bounds the text of one query.
	runnersPerCount = 1000
	// countPatience is how long a listing or a plain wait waits for a count, and countTimeout how long one may take.
	countPatience = 2 * time.Second
	countTimeout  = 5 * time.Minute
)

// unresolvedCount is the number of a runner's unresolved jobs, as history had it at a time.
type unresolvedCount struct {
	jobs int64
	// changes is what the runner's was before history was read.
	changes uint64
	at      time.Time
}

// unresolvedTracker spares history a query for a runner on which nothing has gone wrong since the last.
type unresolvedTracker struct {
	// changes counts the history rows that can change the number. It is raised after each is written.
	changes atomic.Uint64
	counted atomic.Pointer[unresolvedCount]
}

// current returns the number, if the last count still holds.
func (t *unresolvedTracker) current() (jobs int64, known bool) {
	counted := t.counted.Load()
	if counted == nil || counted.changes != t.changes.Load() ||
		counted.jobs > 0 && time.Since(counted.at) > recountAfter {
		return 0, false
	}
	return counted.jobs, true
}

// recounter runs one count at a time in the background, for callers that will not wait long.
type recounter struct {
	mu      sync.Mutex
	done    chan struct{} // nil while none runs
	running sync.WaitGroup
}

func (r *Runner) scope() history.Scope {
	scope := history.Scope{RunnerID: r.id, AllReplicas: r.Options().AllReplicas}
	if r.Options().Shard == runnerdef.AllShards {
		scope.Shards = 1
		if c := r.lastCluster(); c != nil {
			scope.Shards = c.Shards()
		}
	}
	return scope
}

// Unresolved counts the jobs that have ended without their work being done, and
// that nobody has called off. It reads history unless the last count still holds.
func (r *Runner) Unresolved(ctx context.Context) (int64, error) {
	if jobs, known := r.unresolved.current(); known || r.engine.history == nil {
		return jobs, nil
	}
	counts, err := r.engine.countUnresolved(ctx, []*Runner{r})
	return counts[r.id], cmp.Or(err, r.engine.history.CheckWhole(r.id))
}

func (e *Engine) countUnresolved(ctx context.Context, runners []*Runner) (map[uint64]int64, error) {
	e.awaitRecovery(ctx)
	scopes, changes := make([]history.Scope, len(runners)), make([]uint64, len(runners))
	for i, r := range runners {
		scopes[i], changes[i] = r.scope(), r.unresolved.changes.Load()
	}
	wasWhole := make([]bool, len(runners))
	for i, r := range runners {
		wasWhole[i] = e.history.CheckWhole(r.id) == nil
	}
	counts, err := e.history.CountUnresolved(ctx, scopes)
	if err != nil {
		return nil, err
	}
	for i, r := range runners {
		if wasWhole[i] && e.history.CheckWhole(r.id) == nil {
			r.unresolved.counted.Store(&unresolvedCount{jobs: counts[r.id], changes: changes[i], at: time.Now()})
		}
	}
	return counts, nil
}

// Recount brings the Unresolved of [Engine.Tables] up to date, if history answers within a moment.
func (e *Engine) Recount(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, countPatience)
	defer cancel()
	// A count that is under way may have begun before what the caller has just seen, so a second may follow.
	for range 2 {
		done := e.startRecount()
		if done == nil {
			return
		}
		select {
		case <-done:
		case <-ctx.Done():
			return
		}
	}
}

// startRecount returns nil if every count holds.
func (e *Engine) startRecount() <-chan struct{} {
	var stale []*Runner
	for _, t := range e.sortedTables() {
		if r := t.runner.Load(); r != nil && e.history != nil {
			if _, known := r.unresolved.current(); !known {
				stale = append(stale, r)
			}
		}
	}
	c := &e.recounter
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(stale) == 0 || e.life.Err() != nil {
		return nil
	}
	if c.done == nil {
		c.done = make(chan struct{})
		c.running.Go(func() { e.recount(stale) })
	}
	return c.done
}

func (e *Engine) recount(stale []*Runner) {
	ctx, cancel := context.WithTimeout(e.life, countTimeout)
	defer cancel()
	var err error
	for some := range slices.Chunk(stale, runnersPerCount) {
		if err == nil {
			_, err = e.countUnresolved(ctx, some)
		}
	}
	if err != nil && e.life.Err() == nil {
		e.log.Warn().Err(err).Msg("cannot count the unresolved jobs")
	}
	c := &e.recounter
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.done)
	c.done = nil
}

// recent returns the last count. It is known if it holds, or is only as old as a Recount that has just returned.
func (t *unresolvedTracker) recent() (jobs int64, known bool) {
	counted := t.counted.Load()
	if counted == nil {
		return 0, false
	}
	if jobs, known = t.current(); known {
		return jobs, true
	}
	return counted.jobs, time.Since(counted.at) < countPatience
}
