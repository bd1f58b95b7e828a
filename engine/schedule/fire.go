package schedule

import (
	"context"
	"errors"
	"time"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

const (
	// maxSleep bounds how late a tick is after the machine's clock has jumped.
	maxSleep = time.Minute
	// pendingPoll is how often a tick that waits for the last one's jobs looks at them.
	pendingPoll = 100 * time.Millisecond
	// A tick that failed is tried again after a pause that doubles, up to maxSleep.
	firstPause = time.Second
	// maxInsertTime keeps a SELECT that hangs from holding one of the few slots for ever.
	maxInsertTime = 10 * time.Minute
)

var (
	errPending = sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState,
		"the jobs of the schedule's last tick are still pending").
		WithHint("Wait for them with SYSTEM WAIT QUERY RUNNER, or cancel them.")
	errTooSlow = sqlstate.Errorf(sqlstate.QueryCanceled, "the schedule's INSERT took over %v", maxInsertTime)
)

// arm sets a schedule's timer, with mu held.
func (s *Scheduler) arm(e *entry) {
	e.disarm()
	next := e.clock(e.stored.Through)
	if e.dropped || e.stored.Stopped || next.IsZero() || s.life.Err() != nil {
		return
	}
	sleep := time.Until(next)
	switch {
	case e.heldBack:
		sleep = max(sleep, pendingPoll)
	case e.failure.Count > 0:
		sleep = max(sleep, time.Until(e.failure.At.Add(firstPause<<min(e.failure.Count-1, 6))))
	}
	e.timer = time.AfterFunc(min(sleep, maxSleep), func() { s.wake(e) })
}

func (e *entry) disarm() {
	if e.timer != nil {
		e.timer.Stop()
	}
}

// wake is on the timer's goroutine, which Close waits for.
func (s *Scheduler) wake(e *entry) {
	s.mu.Lock()
	if s.life.Err() != nil {
		s.mu.Unlock()
		return
	}
	s.firing.Add(1)
	s.mu.Unlock()
	defer s.firing.Done()
	select {
	case e.turn <- struct{}{}:
		defer s.endTurn(e)
	default:
		return // whoever has the turn sets the timer again
	}
	if next := e.clock(e.stored.Through); e.dropped || e.stored.Stopped || next.After(time.Now()) {
		return
	}
	tick, err := s.fire(s.life, e, false)
	s.note(e, tick, err)
}

// Run fires a schedule now, even if it is stopped, with the present second as its tick.
// It returns once the jobs are queued. The schedule's own ticks stay as they are.
func (s *Scheduler) Run(ctx context.Context, name runnerdef.Name, allow Allow) error {
	e, _ := s.lookUp(name)
	if e == nil {
		return Unknown(name)
	}
	select {
	case e.turn <- struct{}{}:
		defer s.endTurn(e)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if e.dropped {
		return Unknown(name)
	}
	if err := allow(&e.stored.Definition); err != nil {
		return err
	}
	tick, err := s.fire(ctx, e, true)
	if !errors.Is(err, errPending) && ctx.Err() == nil {
		s.note(e, tick, err)
	}
	return err
}

// note keeps how a firing went, for List and arm.
func (s *Scheduler) note(e *entry, tick time.Time, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e.heldBack = errors.Is(err, errPending)
	switch {
	case err == nil, e.heldBack:
		e.failure.Count = 0
	case !errors.Is(err, errChanged) && s.life.Err() == nil:
		e.failure = Failure{Err: err, Tick: tick, At: time.Now(), Count: e.failure.Count + 1}
		// The message may quote the statement, so it is for those who may read that.
		s.options.Log.Error().Stringer("schedule", e.stored.Definition.Name).Time("tick", tick).
			Str("sqlstate", string(sqlstate.Of(err).Code)).
			Msg("a schedule's tick failed; system.query_runner_schedules has the error")
	}
}

// fire queues the jobs of the tick that is due, in the schedule's turn.
func (s *Scheduler) fire(ctx context.Context, e *entry, byHand bool) (tick time.Time, err error) {
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	s.setInterrupt(e, interrupt)
	defer s.setInterrupt(e, nil)
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return tick, context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, maxInsertTime, errTooSlow)
	defer cancel()

	tick = e.clock(e.stored.Through)
	if err := s.clearWay(ctx, e); err != nil {
		return tick, err
	}
	firing := e.due(time.Now(), byHand)
	if firing.Tick.After(time.Now()) {
		return tick, nil // it had been queued just before a crash
	}
	definition := e.stored.Definition
	return firing.Tick, s.options.Insert(ctx, &definition, firing.Tick, func(jobs Jobs) error {
		firing.FirstID, firing.Jobs = jobs.FirstID, jobs.Count
		return s.queue(ctx, e, firing, jobs)
	})
}

func (s *Scheduler) setInterrupt(e *entry, interrupt context.CancelCauseFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e.interrupt = interrupt
}

// clearWay settles a firing that was left in doubt, and fails if the last one's jobs are pending.
func (s *Scheduler) clearWay(ctx context.Context, e *entry) error {
	if begun := e.stored.Begun; begun != nil {
		queued, err := s.options.Runners.EverQueued(ctx, begun.Runner, begun.FirstID, begun.Jobs)
		if err == nil {
			err = s.conclude(e, queued)
		}
		if err != nil {
			return err
		}
	}
	last := e.stored.Last
	if last.Jobs == 0 {
		return nil
	}
	pending, err := s.options.Runners.HasPending(ctx, last.Runner, last.FirstID)
	if pending {
		return errPending
	}
	return err
}

// due returns the firing that comes next, without its jobs.
func (e *entry) due(now time.Time, byHand bool) store.Firing {
	firing := store.Firing{ByHand: byHand, Runner: e.stored.Definition.Runner}
	switch {
	case byHand:
		firing.Tick = now.Truncate(time.Second)
	case e.stored.Definition.CatchUp:
		firing.Tick = e.clock(e.stored.Through)
	default:
		firing.Tick, firing.Missed = e.clock.lastBy(e.stored.Through, now)
	}
	return firing
}

// queue stores the jobs' ids first, so that after a crash the runner can be asked whether it got them.
func (s *Scheduler) queue(ctx context.Context, e *entry, firing store.Firing, jobs Jobs) error {
	begun := e.stored
	begun.Begun = &firing
	if err := s.save(e, begun); err != nil {
		return err
	}
	if err := jobs.Queue(ctx); err != nil {
		return errors.Join(err, s.conclude(e, false))
	}
	return s.conclude(e, true)
}

// conclude ends the firing that was begun.
func (s *Scheduler) conclude(e *entry, queued bool) error {
	changed, firing := e.stored, *e.stored.Begun
	changed.Begun = nil
	if queued {
		changed.Last = firing
		changed.Fired++
		changed.Missed += firing.Missed
	}
	if queued && !firing.ByHand {
		changed.Through = latest(changed.Through, firing.Tick)
	}
	return s.save(e, changed)
}
