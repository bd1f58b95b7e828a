package loader

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Loader schedules jobs on its pools.
type Loader struct {
	epoch  time.Time // due times count from here, on the monotonic clock
	lastID atomic.Uint64

	// mu guards the rest, and whatever changes in pools and scheduled jobs.
	mu         sync.Mutex
	pools      map[*Pool]struct{}
	nextPoolID uint64
	paused     bool
	pending    int
	workers    int
	lastSeq    int64
	frontRank  int64          // counts down from zero, so that it sorts before any sequence number
	active     minHeap[*Pool] // pools with a worker or a job that could start, by priority
	served     int64          // the priority whose pools were last offered workers
	timed      minHeap[*Job]  // jobs held until a time, by that time
	timer      *time.Timer
	timerDue   int64
	becameIdle chan struct{} // closed when the last job ends or a pool's last worker does

	// What the current critical section has done, for unlock to act on.
	now     int64
	touched []*Pool
	ended   []*Job
}

// New returns a running loader without pools.
func New() *Loader {
	return &Loader{epoch: time.Now(), pools: map[*Pool]struct{}{}, timerDue: never}
}

// ReserveIDs sets n consecutive job ids aside for [Job.SetID] and returns the first.
// Ids count up from 1; reserving those of an earlier run carries on after them.
func (l *Loader) ReserveIDs(n uint64) uint64 { return l.lastID.Add(n) - n + 1 }

// LastSeqno returns the sequence number of the job that became ready last.
func (l *Loader) LastSeqno() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return uint64(l.lastSeq)
}

// Pause lets no more jobs start, and waits for the running ones. The loader
// stays paused if ctx ends first.
func (l *Loader) Pause(ctx context.Context) error {
	l.mu.Lock()
	l.paused = true
	l.unlock()
	return l.until(ctx, func() bool { return l.workers == 0 })
}

// Resume undoes [Loader.Pause].
func (l *Loader) Resume() {
	l.mu.Lock()
	defer l.unlock()
	l.paused = false
	for _, pool := range l.active {
		l.touch(pool)
	}
}

// WaitIdle waits until every job has finished, those scheduled meanwhile too.
func (l *Loader) WaitIdle(ctx context.Context) error {
	return l.until(ctx, func() bool { return l.pending == 0 && l.workers == 0 })
}

// until waits for a condition that only a call of announceIdle can make true.
func (l *Loader) until(ctx context.Context, condition func() bool) error {
	for {
		l.mu.Lock()
		if condition() {
			l.mu.Unlock()
			return nil
		}
		if l.becameIdle == nil {
			l.becameIdle = make(chan struct{})
		}
		becameIdle := l.becameIdle
		l.mu.Unlock()
		select {
		case <-becameIdle:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (l *Loader) announceIdle() {
	if l.becameIdle != nil {
		close(l.becameIdle)
		l.becameIdle = nil
	}
}

// clock reads the wall clock at most once in a critical section.
func (l *Loader) clock() int64 {
	if l.now == 0 {
		l.now = time.Now().UnixNano()
	}
	return l.now
}

// unlock ends a critical section that changed something. Workers start only
// here, so that they see a whole operation or none of it.
func (l *Loader) unlock() {
	var few [4]*Job
	finished := l.takeFinishers(few[:0])
	l.dispatch()
	l.armTimer()
	l.now = 0
	l.mu.Unlock()
	notify(finished)
}
