package engine

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/clickrunner/clickrunner/engine/dispatch"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/loader"
)

// cancellation is why a job was not run to its end. It is worded once, since
// millions of jobs may share it.
type cancellation struct {
	*cherr.Exception
	text string
	// by is the person who asked for it at that time, if one did.
	by string
	at time.Time
}

func newCancellation(code cherr.Code, message string) *cancellation {
	exception := &cherr.Exception{Code: code, Message: message}
	return &cancellation{Exception: exception, text: exception.Error()}
}

func (c *cancellation) Unwrap() error { return c.Exception }

func canceled(reason string) *cancellation {
	return newCancellation(cherr.QueryWasCancelled, "The job was cancelled: "+reason)
}

// canceledAtWord is a person's decision, which calls the work off for good.
func canceledAtWord(statement, person string) *cancellation {
	cause := canceled(statement)
	cause.by, cause.at = person, time.Now()
	return cause
}

// stopper tells some jobs to stop, and why.
type stopper struct{ atomic.Pointer[cancellation] }

// interrupt stops the queries that are running for a stopper's jobs, and any that they would start.
func (e *Engine) interrupt(s *stopper, cause *cancellation) {
	s.CompareAndSwap(nil, cause)
	e.dispatcher.InterruptStopped()
}

// ending is how a runner closes.
type ending string

const (
	dropped  ending = "its table was dropped"
	detached ending = "its table was detached"
	shutdown ending = "the server is shutting down"
	deposed  ending = "another proxy has taken over"
)

func (how ending) cause() *cancellation { return canceled(string(how)) }

// refusal is the error for new jobs.
func (how ending) refusal(r *Runner) error {
	if how == shutdown {
		return errShuttingDown
	}
	if how == deposed {
		return r.engine.notLeading()
	}
	return cherr.Errorf(cherr.UnknownTable, "Nothing was queued in %s: %s", r.Name().SQL(), how)
}

// loss is the error for whoever waited for jobs that will not run.
func (how ending) loss(r *Runner) error {
	if how == deposed {
		return ErrDeposed
	}
	if r.suspended() {
		return errShuttingDown.WithHint(
			"The jobs that have not run stay in the durable queue, and resume at start-up or on the next leader.")
	}
	code := sqlstate.QueryCanceled
	if how == shutdown {
		code = sqlstate.AdminShutdown
	}
	return sqlstate.Errorf(code, "jobs of %s were canceled before they finished: %s", r.Name().SQL(), how).
		WithHint("They are recorded in system.query_runner_log.")
}

// suspended reports whether the runner's jobs are leaving memory but not its stored queue.
func (r *Runner) suspended() bool {
	how := r.ending.Load()
	return how != nil && (*how == deposed || *how == shutdown && r.setup.Load().Durable)
}

// close ends the runner in the background, and returns r.gone.
func (r *Runner) close(how ending) <-chan struct{} {
	e := r.engine
	// Submissions under way are let finish, and so are cancelled with the rest.
	r.admission.Lock()
	first := r.ending.CompareAndSwap(nil, &how)
	r.admission.Unlock()
	if !first {
		return r.gone
	}
	r.Stop()
	e.closing.Go(func() {
		defer close(r.gone)
		r.mu.Lock()
		batches, idle := slices.Collect(r.open.all()), r.watch(nil)
		r.mu.Unlock()
		switch {
		case how == deposed:
			// The new leader waits for the writes, and takes their outcomes from the servers.
			e.dispatcher.InterruptReads(r.owns, how.cause())
		case r.suspended():
			// A read is simply run again at the next start. A write that is cut short may not be.
			defer time.AfterFunc(e.shutdownTimeout, func() { e.interrupt(&r.abort, how.cause()) }).Stop()
			e.dispatcher.InterruptReads(r.owns, how.cause())
		case r.Options().Cluster != "" && len(batches) > 0:
			e.interrupt(&r.abort, how.cause())
		}
		r.cancelQueued(batches, how.cause())
		<-idle.done
		r.pool.Remove()
		if how == dropped && r.queue != nil {
			r.queue.Drop()
		}
		r.conclude(context.Background())
	})
	return r.gone
}

func (r *Runner) owns(owner dispatch.Owner) bool {
	j, isJob := owner.(*job)
	return isJob && j.batch.runner == r
}

// Cancel cancels every pending job, stops the running ones on their servers, and
// waits until they have ended. It returns how many it cancelled: a running one
// may yet finish.
func (r *Runner) Cancel(ctx context.Context, person string) (int64, error) {
	r.admission.Lock()
	r.mu.Lock()
	batches, ended := slices.Collect(r.open.all()), r.watch(nil)
	pending := ended.left
	r.mu.Unlock()
	r.admission.Unlock()
	r.cancel(batches, canceledAtWord("SYSTEM CANCEL QUERY RUNNER", person))
	err := r.await(ctx, ended.done, pending, nil, func() (Tally, error) { return ended.others.Tally, nil })
	r.mu.Lock()
	defer r.mu.Unlock()
	return ended.others.Canceled, err
}

// cancel cancels the unfinished jobs of a submitted batch, unless a shutdown or a new leader is dealing with them.
func (b *Batch) cancel(byItsUser bool) {
	if b.state != enqueued || b.runner.Closed() || b.runner.engine.isDeposed() {
		return
	}
	cause := canceled("its INSERT was cancelled")
	if byItsUser {
		cause = canceledAtWord("its INSERT was cancelled", b.sender.user)
	}
	b.runner.cancel([]*Batch{b}, cause)
	b.runner.conclude(context.Background())
}

func (r *Runner) cancel(batches []*Batch, cause *cancellation) {
	for _, b := range batches {
		b.stop.CompareAndSwap(nil, cause)
	}
	r.engine.dispatcher.InterruptStopped()
	r.cancelQueued(batches, cause)
}

// cancelQueued cancels the jobs of batches that are not running.
func (r *Runner) cancelQueued(batches []*Batch, cause *cancellation) {
	if len(batches) == 0 {
		return
	}
	rests := make(map[*Batch]place, len(batches))
	r.mu.Lock()
	for _, b := range batches {
		if b.result.Pending > 0 {
			rests[b], b.place.next = b.place, b.accepted
			b.keepers++
		}
	}
	r.backlog.prune()
	r.mu.Unlock()

	r.engine.loader.Cancel(cause, slices.DeleteFunc(r.pool.Jobs(), func(listed *loader.Job) bool {
		j := jobOf(listed)
		_, chosen := rests[j.batch]
		return !chosen || cause == errCrashed && j.batch.wasInFlight(j.ordinal())
	})...)
	for _, b := range batches {
		if rest, open := rests[b]; open {
			r.cancelBacklog(b, rest, cause)
		}
	}
	r.forgetCanceled(hasLeft)
}

// forgetCanceled takes the jobs that have been cancelled out of the lines that they stood in.
func (r *Runner) forgetCanceled(isCanceled func(*job) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ceiling.waiting = slices.DeleteFunc(r.ceiling.waiting, isCanceled)
	for _, g := range r.gates {
		g.waiting = slices.DeleteFunc(g.waiting, func(w waitingPart) bool { return isCanceled(w.job) })
	}
	r.advance()
}

func hasLeft(j *job) bool { return j.Status() != loader.Pending }

// cancelBacklog ends the rows from a place on, and releases their batch.
func (r *Runner) cancelBacklog(b *Batch, rest place, cause *cancellation) {
	found := new(untrackedJob).of(b)
	var count int64
	for !b.tracked() && rest.next < b.accepted {
		ordinal, waiting := b.step(&rest, found)
		if !waiting {
			continue
		}
		count++
		if !r.suspended() {
			encoded, _ := found.encodedRow() // a row that cannot be read is recorded without its text
			b.recordUnstarted(ordinal, encoded, history.Canceled, cause)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if count > 0 {
		r.settle(b, history.Canceled, count, cause)
	}
	b.release()
}
