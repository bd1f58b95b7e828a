package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// progressInterval is how often a wait reports.
const progressInterval = 3 * time.Second

// obstacleInterval is how soon it tells of a server that holds its jobs back.
const obstacleInterval = 100 * time.Millisecond

// Tally counts jobs by what has become of them.
type Tally struct {
	Succeeded int64
	// Failed includes the jobs whose outcome is unknown.
	Failed    int64
	Canceled  int64
	Discarded int64
	Pending   int64
}

// Total is the number of jobs.
func (t Tally) Total() int64 { return t.Succeeded + t.NotOK() + t.Pending }

// NotOK is the number of jobs that have ended other than OK.
func (t Tally) NotOK() int64 { return t.Failed + t.Canceled + t.Discarded }

func (t *Tally) add(other Tally) {
	t.Succeeded += other.Succeeded
	t.Failed += other.Failed
	t.Canceled += other.Canceled
	t.Discarded += other.Discarded
	t.Pending += other.Pending
}

func (t Tally) trouble() string {
	return fmt.Sprintf("%d of %d jobs did not end OK: %d failed, %d canceled, %d discarded",
		t.NotOK(), t.Total(), t.Failed, t.Canceled, t.Discarded)
}

// result is a tally and what else a waiter is told.
type result struct {
	Tally
	firstError *jobError
	// taken says that DROP, DETACH or a shutdown cancelled some of the jobs.
	taken bool
}

// waiter waits for the batches up to a sequence number. It counts the jobs of
// other senders than own, who keeps count itself.
type waiter struct {
	upTo   uint64
	own    *dealings
	others result
	left   int64
	done   chan struct{}
}

// settle counts n jobs of a batch as ended, with mu held.
func (r *Runner) settle(b *Batch, status history.Status, n int64, failure error) {
	change := Tally{Pending: -n}
	switch status {
	case history.OK:
		change.Succeeded = n
	case history.Canceled:
		change.Canceled = n
	default:
		change.Failed = n
	}
	taken := status == history.Canceled && r.Closed()
	r.tally.add(change)
	r.speedometer.note(r.tally)
	for _, own := range [...]*result{&b.result, &b.sender.result} {
		own.add(change)
		own.taken = own.taken || taken
		if own.firstError == nil && change.Failed > 0 {
			own.firstError = &jobError{user: b.sender.user, text: failure.Error()}
		}
	}
	r.waiters = slices.DeleteFunc(r.waiters, func(w *waiter) bool {
		if b.sequence > w.upTo {
			return false
		}
		w.others.taken = w.others.taken || taken
		if b.sender.dealings != w.own {
			w.others.add(change)
		}
		w.left -= n
		if w.left == 0 {
			close(w.done)
		}
		return w.left == 0
	})
	if b.result.Pending > 0 {
		return
	}
	r.open.remove(b)
	delete(r.openRetries, b)
	if b.place.next < b.accepted { // its last jobs ended before their turn
		r.backlog.remove(b)
	}
	r.byID.noteEnd()
	if b.done != nil {
		close(b.done)
	}
	b.unpin()
	b.release()
}

// watch returns a waiter for the jobs that are pending now, with mu held.
func (r *Runner) watch(own *dealings) *waiter {
	w := &waiter{upTo: r.sequence, own: own, left: r.tally.Pending, done: make(chan struct{})}
	w.others.Pending = w.left
	if own != nil {
		w.others.Pending -= own.result.Pending
	}
	if w.left == 0 {
		close(w.done)
	} else {
		r.waiters = append(r.waiters, w)
	}
	return w
}

// Summary is how the jobs that were waited for ended.
type Summary struct {
	Tally
	// Own counts those among them that the session queued.
	Own Tally
	// FirstError is that of the first of its own jobs to fail.
	FirstError string

	runner runnerdef.Name
}

func (r *Runner) summarize(own result, others Tally) Summary {
	summary := Summary{runner: r.Name(), Tally: own.Tally, Own: own.Tally}
	summary.add(others)
	if own.firstError != nil {
		summary.FirstError = own.firstError.text
	}
	return summary
}

func (s Summary) hint() string { return "See system.query_runner_log. " + retryHint(s.runner) }

// Warning returns the notice to send if any job did not end OK.
func (s Summary) Warning() (sqlstate.Notice, bool) {
	notice := sqlstate.Warningf(sqlstate.Warning, "%s", s.trouble())
	notice.Hint = s.hint()
	if s.FirstError != "" {
		notice.Hint += " The first error: " + s.FirstError
	}
	return notice, s.NotOK() > 0
}

// Strict returns an error if any of the session's own jobs did not end OK.
func (s Summary) Strict() error {
	if s.Own.NotOK() == 0 {
		return nil
	}
	err := sqlstate.Errorf(sqlstate.ExternalRoutineException, "%s", s.Own.trouble())
	err.Detail, err.Hint = s.FirstError, s.hint()
	return err
}

// Progress is how far a wait has come.
type Progress struct {
	Tally
	Elapsed time.Duration
	// Remaining is an estimate; zero until a job has ended.
	Remaining time.Duration
	Stopped   bool
	// Obstacle says which server keeps jobs waiting, if any does.
	Obstacle string
}

// Notice words the progress for a client.
func (p Progress) Notice() sqlstate.Notice {
	outlook := "time remaining unknown"
	switch {
	case p.Stopped:
		outlook = "the runner is stopped"
	case p.Obstacle != "":
		outlook = p.Obstacle
	case p.Remaining > 0:
		outlook = fmt.Sprintf("about %v remaining", max(p.Remaining.Round(time.Second), time.Second))
	}
	return sqlstate.Noticef("%d done, %d failed, %d left; %s", p.Succeeded, p.NotOK(), p.Pending, outlook)
}

// await waits for done, and meanwhile reports what count returns, with mu held. It ends early if count fails.
func (r *Runner) await(
	ctx context.Context, done <-chan struct{}, pending int64, report func(Progress), count func() (Tally, error),
) error {
	began, ticker := time.Now(), time.NewTicker(obstacleInterval)
	defer ticker.Stop()
	reported, toldOfObstacle := began, false
	for !isClosed(done) {
		r.mu.Lock()
		tally, err := count()
		progress := Progress{Tally: tally, Elapsed: time.Since(began), Stopped: r.stopped(), Obstacle: r.obstacle()}
		r.mu.Unlock()
		if err != nil {
			r.conclude(ctx)
			return err
		}
		if ended := pending - progress.Pending; ended > 0 {
			perJob := float64(progress.Elapsed) / float64(ended)
			progress.Remaining = time.Duration(min(perJob*float64(progress.Pending), 1<<62))
		}
		isNews := progress.Obstacle != "" && !toldOfObstacle
		if report != nil && (isNews || time.Since(reported) >= progressInterval) {
			reported, toldOfObstacle = time.Now(), progress.Obstacle != ""
			report(progress)
		}
		select {
		case <-done:
		case <-ticker.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	r.conclude(ctx)
	return nil
}

// conclude comes before a client is told that jobs have ended. It stores their
// outcomes, so that a crash cannot undo them, and drops their staging tables.
func (r *Runner) conclude(ctx context.Context) {
	if r.queue != nil {
		r.queue.Sync()
	}
	r.engine.sweeper.sweepFor(ctx, r)
}

// Wait waits for the jobs that are pending in a runner now. The summary covers
// those, and all that the session has queued there since it last waited. It
// fails if DROP, DETACH or a shutdown took any away, or if the runner has stopped itself. report may be nil.
func (s *Session) Wait(ctx context.Context, r *Runner, report func(Progress)) (Summary, error) {
	own, user := s.sender(r).dealings, s.sender(r).user
	r.mu.Lock()
	w := r.watch(own)
	pending := w.left
	r.mu.Unlock()
	err := r.await(ctx, w.done, pending, report, func() (Tally, error) {
		return r.summarize(own.result, w.others.Tally).Tally, r.tripError(user)
	})

	r.mu.Lock()
	defer r.mu.Unlock()
	summary := r.summarize(own.result, w.others.Tally)
	if err == nil && !r.Closed() {
		err = r.tripError(user)
	}
	if err != nil {
		r.waiters = slices.DeleteFunc(r.waiters, func(other *waiter) bool { return other == w })
		return summary, err
	}
	if own.result.taken || w.others.taken {
		err = r.ending.Load().loss(r)
	}
	own.result = result{}
	return summary, err
}

// Wait waits for the jobs of a submitted batch, as [Session.Wait] does. If ctx
// ends first, it cancels them: in its user's name, if that was by a cancel request.
func (b *Batch) Wait(ctx context.Context, report func(Progress)) (Summary, error) {
	r := b.runner
	r.mu.Lock()
	pending := b.result.Pending
	if pending > 0 && b.done == nil {
		b.done = make(chan struct{})
	}
	r.mu.Unlock()
	var err error
	if pending > 0 {
		b.awaited.Store(true)
		err = b.await(ctx, pending, report)
	} else {
		r.conclude(ctx)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil && b.result.taken {
		err = r.ending.Load().loss(r)
	}
	if err == nil && b.result.NotOK() > 0 {
		err = r.tripError(b.sender.user)
	}
	return r.summarize(b.result, Tally{}), err
}

func (b *Batch) await(ctx context.Context, pending int64, report func(Progress)) error {
	r := b.runner
	var tripped error
	err := r.await(ctx, b.done, pending, report, func() (Tally, error) {
		tripped = r.tripError(b.sender.user)
		return b.result.Tally, tripped
	})
	if tripped != nil && !r.Closed() {
		// The running jobs finish, as after any stop. The others must not outlive an INSERT that has failed.
		r.cancelQueued([]*Batch{b}, canceled("its INSERT failed, since max_consecutive_failures stopped its runner"))
		err = r.await(ctx, b.done, pending, report, func() (Tally, error) { return b.result.Tally, nil })
	}
	if err != nil {
		b.cancel(errors.Is(err, sqlstate.ErrCancelRequest))
	}
	return cmp.Or(err, tripped)
}
