package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func (r *Runner) stopped() bool { return !r.stoppedAt.IsZero() }

// Stop lets no more jobs start. The running ones finish, and new ones are queued.
func (r *Runner) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pause()
}

func (r *Runner) pause() {
	if !r.stopped() {
		r.stoppedAt = time.Now()
		r.pool.Pause()
	}
}

// StopFor is Stop at a person's word, which a durable runner keeps through a restart.
// It takes effect even if it returns the error that it could not be stored.
func (r *Runner) StopFor(person string) error {
	r.mu.Lock()
	r.halt(&store.Stop{By: person, Reason: "SYSTEM STOP QUERY RUNNER"})
	r.mu.Unlock()
	return r.syncStop()
}

// halt stops the runner, with mu held. One that is stopped already keeps its reason.
func (r *Runner) halt(why *store.Stop) {
	r.pause()
	if r.stop == nil {
		r.setStop(why)
	}
}

func (r *Runner) setStop(why *store.Stop) {
	r.stop = why
	if r.Options().Durable && !r.Closed() {
		r.engine.store.Queue(r.id).SetStop(why)
	}
}

func (r *Runner) syncStop() error {
	if !r.Options().Durable {
		return nil
	}
	return r.engine.CheckStored()
}

// restoreStop stops a durable runner that was stopped before a restart.
func (r *Runner) restoreStop() error {
	if !r.Options().Durable {
		return nil
	}
	stop, err := r.engine.store.Queue(r.id).Stop()
	if stop != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.stop = stop
		r.pause()
	}
	return err
}

// AwaitRunning waits until none of the jobs is running, which lasts only in a stopped runner.
func (r *Runner) AwaitRunning(ctx context.Context) error {
	err := r.pool.WaitWorkers(ctx)
	r.conclude(ctx)
	return err
}

// Start undoes any stop. Paced jobs go on from where they were, instead of making up for the pause.
func (r *Runner) Start() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.stopped() || r.Closed() {
		return
	}
	now := time.Now()
	r.backlog.postpone(now.Sub(r.stoppedAt))
	r.stoppedAt, r.ceiling.next, r.failures = time.Time{}, latest(r.ceiling.next, now), 0
	r.setStop(nil)
	r.speedometer.restart(r.tally, now)
	r.pool.Resume()
	r.advance()
}

// StartAndSync is Start, and waits as StopFor does for that to be stored.
func (r *Runner) StartAndSync() error {
	r.Start()
	return r.syncStop()
}

// clock is the time that timetables see: it stands still while the runner is stopped.
func (r *Runner) clock() time.Time {
	if r.stopped() {
		return r.stoppedAt
	}
	return time.Now()
}

// countFailure applies max_consecutive_failures, with mu held. A job counts once, as soon as it has failed
// on any server.
func (r *Runner) countFailure(j *job, failure error) {
	if j.hasFailed || j.batch.isAbandoned() {
		return
	}
	j.hasFailed = true
	r.failures++
	limit := r.setup.Load().MaxConsecutiveFailures
	if limit == 0 || r.failures < limit || r.stop != nil {
		return
	}
	// Whoever sees the runner sees the reason, so it has only the error's code.
	reason := fmt.Sprintf("max_consecutive_failures: %d jobs in a row failed, the last of them job %d",
		r.failures, j.ID())
	r.lastFailure, _ = errors.AsType[*jobError](failure)
	if r.lastFailure != nil && r.lastFailure.code != 0 {
		reason += " with " + r.lastFailure.code.String()
	}
	r.halt(&store.Stop{By: selfResolver, Reason: reason, Tripped: true})
	r.engine.log.Error().Stringer("runner", r.Name()).Str("reason", reason).Msg("a runner has stopped itself")
}

// tripError is what a user's waits fail with while max_consecutive_failures keeps the runner stopped. It needs mu.
func (r *Runner) tripError(user string) error {
	if r.stop == nil || !r.stop.Tripped {
		return nil
	}
	name := r.Name().SQL()
	err := sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState, "%s is stopped by %s", name, r.stop.Reason).
		WithHint(fmt.Sprintf("The errors are in system.query_runner_log. Once their cause is mended, "+
			"run SYSTEM START QUERY RUNNER %[1]s and SYSTEM RETRY QUERY RUNNER %[1]s.", name))
	if r.lastFailure != nil && r.lastFailure.user == user {
		err.Detail = r.lastFailure.text
	}
	return err
}
