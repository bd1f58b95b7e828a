// Package schedule fires recurring INSERTs into runners, each tick once. An idle
// schedule is a timer and no goroutine. Like the engine, it checks no grants.
package schedule

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

const (
	maxSchedules      = 10_000
	maxStatementBytes = 256 << 10
	// maxFiring is how many ticks are worked on at a time.
	maxFiring = 16
)

// Store keeps schedules across restarts.
type Store interface {
	Schedules() ([]store.Schedule, error)
	PutSchedule(*store.Schedule) error
	RemoveSchedule(runnerdef.Name) error
}

// Runners tells what became of the jobs of a firing.
type Runners interface {
	// HasPending reports whether some of them have not ended.
	HasPending(ctx context.Context, runner runnerdef.Name, firstID uint64) (bool, error)
	// EverQueued reports whether they were queued at all.
	EverQueued(ctx context.Context, runner runnerdef.Name, firstID uint64, count int) (bool, error)
}

// Jobs are the rows of a tick. They have their ids, but are not queued yet.
type Jobs struct {
	FirstID uint64
	Count   int
	// Queue queues all of them or none.
	Queue func(context.Context) error
}

// Options are what a Scheduler stands on.
type Options struct {
	Store   Store
	Runners Runners
	// Insert runs a schedule's statement for a tick, and hands its rows to use.
	Insert func(ctx context.Context, definition *runnerdef.Schedule, tick time.Time, use func(Jobs) error) error
	Log    zerolog.Logger
}

// Scheduler is all the schedules. It is safe for concurrent use.
type Scheduler struct {
	options Options
	life    context.Context
	endLife context.CancelFunc
	slots   chan struct{}
	firing  sync.WaitGroup

	// defining is held by whoever adds, replaces or drops a schedule.
	defining sync.Mutex
	mu       sync.Mutex
	entries  map[runnerdef.Name]*entry
}

// entry is a schedule at work.
type entry struct {
	// turn is held by whoever fires or changes it. Changes take mu as well, so either allows reading.
	turn   chan struct{}
	stored store.Schedule
	clock  clock

	// The Scheduler's mu guards the rest.
	timer     *time.Timer
	interrupt context.CancelCauseFunc // of the firing that is under way
	dropped   bool
	heldBack  bool
	failure   Failure
}

// Failure is the latest tick that could not be queued.
type Failure struct {
	Err      error
	Tick, At time.Time
	// Count is how many tries have failed since one succeeded.
	Count int
}

// New returns a Scheduler without schedules.
func New(options Options) *Scheduler {
	s := &Scheduler{options: options, slots: make(chan struct{}, maxFiring), entries: map[runnerdef.Name]*entry{}}
	s.life, s.endLife = context.WithCancel(context.Background())
	return s
}

// Load reads the stored schedules, once. None fires before Start.
func (s *Scheduler) Load() error {
	all, err := s.options.Store.Schedules()
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, stored := range all {
		e := &entry{turn: make(chan struct{}, 1), stored: stored}
		if e.clock, err = newClock(stored.Definition.Timing); err != nil {
			// Its zone may be missing on this machine. That must not keep the others from running.
			e.clock = func(time.Time) time.Time { return time.Time{} }
			e.failure = Failure{Err: err, At: time.Now(), Count: 1}
		}
		s.entries[stored.Definition.Name] = e
	}
	return nil
}

// Start lets the stored schedules fire.
func (s *Scheduler) Start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entries {
		s.arm(e)
	}
}

// Close ends the firings that are under way. A tick that was not queued stays due.
func (s *Scheduler) Close() {
	s.mu.Lock()
	s.endLife()
	for _, e := range s.entries {
		e.disarm()
	}
	s.mu.Unlock()
	s.firing.Wait()
}

// Allow is asked whether a schedule may be acted on, while nobody else can replace it.
type Allow func(*runnerdef.Schedule) error

// Create adds a schedule. One of the same name is replaced if mayReplace agrees. The new
// one then goes on from its last tick, and is stopped if that was.
func (s *Scheduler) Create(ctx context.Context, definition runnerdef.Schedule, mayReplace Allow) error {
	ticks, err := newClock(definition.Timing)
	if err != nil {
		return err
	}
	if len(definition.Statement) > maxStatementBytes {
		return sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
			"a schedule's INSERT may have at most %d bytes", maxStatementBytes)
	}
	s.defining.Lock()
	defer s.defining.Unlock()
	if _, exists := s.Find(definition.Name); exists {
		return s.change(ctx, definition.Name, mayReplace, func(e *entry) error {
			return s.replace(e, definition, ticks)
		})
	}
	if s.count() >= maxSchedules {
		return sqlstate.Errorf(sqlstate.ProgramLimitExceeded, "there can be at most %d schedules", maxSchedules)
	}
	e := &entry{
		turn: make(chan struct{}, 1), clock: ticks, stored: store.Schedule{Definition: definition, Through: time.Now()},
	}
	if err := s.options.Store.PutSchedule(&e.stored); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries[definition.Name] = e
	s.arm(e)
	return nil
}

func (s *Scheduler) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.entries)
}

func (s *Scheduler) replace(e *entry, definition runnerdef.Schedule, ticks clock) error {
	changed := e.stored
	if changed.Definition.Timing != definition.Timing {
		// The new timing starts now, or where the old one fell behind, so that no stretch of time is left out.
		start := time.Now()
		if due := e.clock(changed.Through); !due.IsZero() && !due.After(start) {
			start = due.Add(-time.Second)
		}
		changed.Through = latest(changed.Through, start)
	}
	changed.Definition = definition
	if err := s.save(e, changed); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	e.clock, e.failure = ticks, Failure{}
	return nil
}

// Drop removes a schedule. The jobs that it has queued stay.
func (s *Scheduler) Drop(ctx context.Context, name runnerdef.Name, allow Allow) error {
	s.defining.Lock()
	defer s.defining.Unlock()
	return s.change(ctx, name, allow, func(e *entry) error {
		if err := s.options.Store.RemoveSchedule(name); err != nil {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		e.dropped = true
		delete(s.entries, name)
		return nil
	})
}

// SetStopped stops or starts a schedule. Once a stop has returned, no tick queues anything.
func (s *Scheduler) SetStopped(ctx context.Context, name runnerdef.Name, stopped bool, allow Allow) error {
	s.defining.Lock()
	defer s.defining.Unlock()
	return s.change(ctx, name, allow, func(e *entry) error {
		changed := e.stored
		changed.Stopped = stopped
		return s.save(e, changed)
	})
}

var errChanged = sqlstate.Errorf(sqlstate.QueryCanceled, "the schedule was changed while its INSERT was running")

// change calls apply in a schedule's turn, which it takes from a firing that is under way.
func (s *Scheduler) change(ctx context.Context, name runnerdef.Name, allow Allow, apply func(*entry) error) error {
	e, definition := s.lookUp(name)
	if e == nil {
		return Unknown(name)
	}
	if err := allow(&definition); err != nil {
		return err
	}
	// A firing may begin at any moment, so it is interrupted until the turn comes.
	pulse := time.NewTicker(10 * time.Millisecond)
	defer pulse.Stop()
	for {
		select {
		case e.turn <- struct{}{}:
			defer s.endTurn(e)
			return apply(e)
		case <-pulse.C:
			s.interrupt(e)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s *Scheduler) interrupt(e *entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.interrupt != nil {
		e.interrupt(errChanged)
	}
}

func (s *Scheduler) endTurn(e *entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	<-e.turn
	s.arm(e)
}

func (s *Scheduler) lookUp(name runnerdef.Name) (*entry, runnerdef.Schedule) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries[name]; e != nil {
		return e, e.stored.Definition
	}
	return nil, runnerdef.Schedule{}
}

// save stores a change and then makes it, in the schedule's turn.
func (s *Scheduler) save(e *entry, changed store.Schedule) error {
	if err := s.options.Store.PutSchedule(&changed); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	e.stored = changed
	return nil
}

// ErrUnknown is wrapped by the error for a schedule that does not exist.
var ErrUnknown = errors.New("does not exist")

// Unknown is the error for a schedule that does not exist.
func Unknown(name runnerdef.Name) error {
	return sqlstate.Errorf(sqlstate.UndefinedObject, "schedule %s %w", name.SQL(), ErrUnknown)
}

// Find returns a schedule's definition.
func (s *Scheduler) Find(name runnerdef.Name) (_ runnerdef.Schedule, exists bool) {
	e, definition := s.lookUp(name)
	return definition, e != nil
}

// Status is a schedule at one moment.
type Status struct {
	store.Schedule
	// State is waiting, firing, blocked, failing or stopped.
	State string
	// Next is the first tick that has neither fired nor been missed. It is past if the schedule is behind.
	Next    time.Time
	Failure Failure
}

// List returns every schedule, by name.
func (s *Scheduler) List() []Status {
	s.mu.Lock()
	all := make([]Status, 0, len(s.entries))
	for _, e := range s.entries {
		all = append(all, Status{e.stored, e.state(), e.clock(e.stored.Through), e.failure})
	}
	s.mu.Unlock()
	slices.SortFunc(all, func(a, b Status) int {
		x, y := a.Definition.Name, b.Definition.Name
		return cmp.Or(cmp.Compare(x.Database, y.Database), cmp.Compare(x.Table, y.Table))
	})
	return all
}

func (e *entry) state() string {
	switch {
	case e.stored.Stopped:
		return "stopped"
	case e.failure.Count > 0:
		return "failing"
	case e.heldBack:
		return "blocked"
	case e.interrupt != nil:
		return "firing"
	}
	return "waiting"
}
