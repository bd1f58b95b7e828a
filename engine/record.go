package engine

import (
	"errors"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/secrets"
	"github.com/clickrunner/clickrunner/loader"
)

// An error can quote a query of any size. Its job's dependents repeat it, so they get less of it.
const (
	maxException = 16 << 10
	maxPassedOn  = 1 << 10
)

// The engine keeps so many attempts for reuse, each with so much room for its history row.
const (
	maxSpareAttempts = 256
	keptEncoded      = 16 << 10
)

// Outcome is how an attempt ended. Its Query and Settings are not masked.
type Outcome struct {
	history.Record
	// Err is nil if the status is OK. It is not masked.
	Err error
	// Comparison is set if there is a verdict.
	Comparison *compare.Outcome
}

// jobError is a job's error as it may be shown to the job's user.
type jobError struct {
	user, text string
}

func (e *jobError) Error() string { return e.text }

// errorFor words an error for a user, who may not read what another's dependency failed with.
func errorFor(user string, err error) string {
	text := err.Error()
	if cause, ok := errors.AsType[*jobError](err); ok && cause.user != user {
		return strings.ReplaceAll(text, cause.text, "(the error of another user's job)")
	}
	return text
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2], "") + " ... " + strings.ToValidUTF8(text[len(text)-limit/2:], "")
}

func (b *Batch) newAttempt(j *job, ordinal int, encoded string) *attempt {
	var a *attempt
	select {
	case a = <-b.runner.engine.spareAttempts:
	default:
		a = new(attempt)
	}
	a.batch, a.job, a.setup, a.JobID = b, j, b.runner.setup.Load(), b.firstID+uint64(ordinal)
	a.row.decode(encoded)
	return a
}

// begin starts the record of a part's next attempt.
func (a *attempt) begin(p *part) {
	b, row := a.batch, &a.row
	a.part, a.repicks = p, 0
	a.Outcome = Outcome{Record: history.Record{
		JobID: a.JobID, RetryOf: row.retryOf, Attempt: int(p.attempts) + 1,
		Runner: a.setup.definition.Name, RunnerID: b.runner.id, Proxy: b.runner.engine.instance, User: b.sender.user,
		Name: row.Name, Query: row.Query, Settings: row.Settings, Database: row.Database,
		DependsOn: row.DependsOn, OriginalTime: row.EventTime,
		Cluster: a.setup.Cluster, Shard: int(p.shard), Scheduled: b.submitted,
	}}
	if a.job != nil && a.job.node != nil {
		for _, needed := range a.job.node.needs {
			a.Dependencies = append(a.Dependencies, needed.ID())
		}
	}
}

func (a *attempt) release() {
	e := a.batch.runner.engine
	clear(a.row.Settings)
	clear(a.row.DependsOn)
	a.row.decode("")
	a.Outcome, a.batch, a.job, a.part = (Outcome{}), nil, nil, nil
	if cap(a.encoded) > keptEncoded {
		a.encoded = nil
	}
	select {
	case e.spareAttempts <- a:
	default:
	}
}

func (a *attempt) describe(err error) string {
	return shorten(secrets.MaskMessage(errorFor(a.User, err), a.Query), maxException)
}

func codeOf(err error) cherr.Code {
	switch fell, ok := errors.AsType[*loader.Error](err); {
	case ok:
		return cherr.Code(fell.Code)
	case chconn.NotSent(err):
		return cherr.AllConnectionTriesFailed
	case chconn.Unanswered(err):
		return cherr.NetworkError
	}
	return cherr.CodeOf(err)
}

// conclude ends the attempt with a history row. Unless final, another follows.
func (a *attempt) conclude(status history.Status, err error, final bool) {
	p, r := a.part, a.batch.runner
	if p.sent != nil {
		a.recall(p.sent)
		if status == history.Canceled {
			status, err = history.Unknown, errUnsettled
		}
	}
	a.Status, a.IsFinal, a.Err = status, final, err
	if a.Finished.IsZero() {
		a.Finished = time.Now()
	}
	if own, ok := err.(*cancellation); ok { //nolint:errorlint // one that is wrapped has more to say
		a.Code, a.Exception = own.Code, own.text
	} else if err != nil {
		a.Code, a.Exception = codeOf(err), a.describe(err)
	}
	p.attempts++
	if final {
		p.status, p.sent = status, nil
		if err != nil && a.job != nil {
			p.err = &jobError{a.User, shorten(a.Exception, maxPassedOn)}
		}
	}

	e := r.engine
	if status == history.Failed || status == history.Unknown {
		e.log.Warn().Stringer("runner", a.Runner).Uint64("job", a.JobID).
			Int("shard", a.Shard).Stringer("status", status).
			Str("error", shorten(a.Exception, maxPassedOn)).Msg("a job failed")
	}
	a.encoded = a.encoded[:0]
	if e.history != nil {
		a.encoded = a.Append(a.encoded)
	}
	if r.queue != nil {
		r.queue.Finish(a.batch.firstID, a.mark(), a.encoded)
	} else if e.history != nil {
		e.history.Write(a.encoded)
	}
	if e.observe != nil {
		e.observe(&a.Outcome)
	}
}

func (a *attempt) mark() store.Mark {
	return store.Mark{
		Ordinal: int(a.JobID - a.batch.firstID), Slot: int(a.part.shard), Attempt: a.Attempt,
		Status: a.Status, IsFinal: a.IsFinal, Shard: a.Shard, Started: a.Started, Replica: a.Replica,
	}
}

// recordParts ends, without running them, the parts that have no outcome. The
// jobs that a shutdown leaves in a durable queue get none.
func (b *Batch) recordParts(j *job, ordinal int, encoded string, parts []part, status history.Status, cause error) {
	if status == history.Canceled && b.runner.suspended() {
		return
	}
	a := b.newAttempt(j, ordinal, encoded)
	defer a.release()
	for i := range parts {
		if parts[i].status == 0 {
			a.begin(&parts[i])
			a.conclude(status, cause, true)
		}
	}
}

// recordUnstarted ends a row that never reached the loader.
func (b *Batch) recordUnstarted(ordinal int, encoded string, status history.Status, cause error) {
	parts := b.resumedParts(ordinal)
	if parts == nil {
		parts = b.runner.plan(nil, encoded)
	}
	b.recordParts(nil, ordinal, encoded, parts, status, cause)
}
