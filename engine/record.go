package engine

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/secrets"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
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
	code       cherr.Code
	// canceled is why it was cancelled, if it was, for its dependents to share.
	canceled *cancellation
}

func (e *jobError) Error() string { return e.text }

// canceledBy returns the person who cancelled a job that was queued at a time, or one that it depends on.
func canceledBy(err error, queued time.Time) string {
	cause, _ := errors.AsType[*cancellation](err)
	if ofJob, ok := errors.AsType[*jobError](err); ok {
		cause = ofJob.canceled
	}
	// Nobody can have meant to cancel a job that was not there yet.
	if cause == nil || cause.at.Before(queued) {
		return ""
	}
	return cause.by
}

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

func (b *Batch) newAttempt(j *job, ordinal int, encoded string, parts []part) *attempt {
	var a *attempt
	select {
	case a = <-b.runner.engine.spareAttempts:
	default:
		a = new(attempt)
	}
	a.batch, a.job, a.setup, a.JobID = b, j, b.runner.setup.Load(), b.firstID+uint64(ordinal)
	a.parts = parts
	a.row.decode(encoded)
	return a
}

// begin starts the record of a part's next attempt.
func (a *attempt) begin(p *part) {
	b, row := a.batch, &a.row
	a.part, a.repicks, a.sent, a.interrupted, a.note = p, 0, store.Sending{}, false, ""
	a.near, a.throttled = "", a.throttled[:0]
	a.Outcome = Outcome{Record: history.Record{
		JobID: a.JobID, RetryOf: row.retryOf, Attempt: int(p.attempts) + 1,
		Runner: a.setup.definition.Name, RunnerID: b.runner.id, Proxy: b.runner.engine.instance, User: b.sender.user,
		Name: row.Name, Query: row.Query, Cleanup: row.Cleanup, Settings: row.Settings, Database: row.Database,
		DependsOn: row.DependsOn, OriginalTime: row.EventTime, RunAt: row.RunAt, RequestedShard: row.Shard,
		Cluster: a.setup.Cluster, Shard: int(p.shard), Slot: p.slot, Replica: p.server,
		Scheduled: b.submitted,
	}}
	if a.job != nil && a.job.hasNeeds {
		a.Dependencies = a.job.AppendDependencyIDs(nil)
	}
	if p.trouble != nil {
		a.sent = p.trouble.last
	}
	if a.sent.IsOpen() {
		a.recall()
	}
}

// recall makes this the attempt that was sent earlier, and has no history row yet.
func (a *attempt) recall() {
	a.Shard, a.Replica, a.QueryID, a.Started = a.sent.Shard, a.sent.Replica, a.sent.QueryID, a.sent.Started
	if a.setup.Cluster == "" {
		_, a.RunAs, _ = a.batch.runner.engine.account(a.setup.definition, a.batch.sender) // only its name is needed
	}
	if a.sent.Atomic == "" && !a.isRead() {
		a.Effect = history.PossibleEffect
	}
}

func (a *attempt) isRead() bool { return sqlkind.IsRead(a.Query, sqllex.ClickHouse) }

func (a *attempt) release() {
	e := a.batch.runner.engine
	clear(a.row.Settings)
	clear(a.row.DependsOn)
	a.row.decode("")
	clear(a.settings)
	a.Outcome, a.sent, a.batch, a.job, a.part, a.parts = Outcome{}, store.Sending{}, nil, nil, nil, nil
	if cap(a.encoded) > keptEncoded {
		e.longRecords.Put(new(a.encoded))
		a.encoded = nil
	}
	select {
	case e.spareAttempts <- a:
	default:
	}
}

func (a *attempt) describe(err error) string {
	text := secrets.MaskMessage(errorFor(a.User, err), a.Query)
	if a.Cleanup != "" {
		text = secrets.MaskMessage(text, a.Cleanup)
	}
	return shorten(text, maxException)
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

// resolve corrects an attempt's outcome by what is known of its effect.
func (a *attempt) resolve(status history.Status, err error) (history.Status, error) {
	a.CanceledBy = canceledBy(err, a.batch.submitted)
	switch {
	case a.sent.IsOpen() && a.sent.Atomic != "":
		status, err = a.resolveStaged(status, err)
	case a.part.isOpen() && err != nil && a.Finished.IsZero(): // its end was not found in the log
		status, err = history.Unknown, errUnsettled
	}
	// The marks of its later steps may have been lost with the machine.
	if a.batch.isUnsynced() && a.Effect == history.NoEffect && status != history.OK && status != history.Discarded &&
		!a.isRead() {
		a.Effect = history.PossibleEffect
		return history.Unknown, errMachineDown
	}
	return status, err
}

// conclude ends the attempt with a history row. Unless final, another follows.
func (a *attempt) conclude(status history.Status, err error, final bool) {
	p, r := a.part, a.batch.runner
	a.describeEnd(status, err, final)
	if a.sent.IsOpen() && a.sent.Atomic != "" {
		r.engine.sweeper.add(a.leftover())
	}
	a.sent.InDoubt = a.isInDoubt()
	if a.sent.IsOpen() {
		a.sent.Stage = store.Unanswered
		if status == history.Failed {
			a.sent.Stage = store.Answered
		}
	}
	p.attempts++
	if final {
		p.status = status
	} else {
		again := p.troubled()
		again.last, again.postponed, again.lastError = a.keptSending(), 0, shorten(a.Exception, maxPassedOn)
		r.retries.Add(1)
	}
	if final && err != nil && a.job != nil {
		cause, _ := errors.AsType[*cancellation](err)
		p.err = &jobError{a.User, shorten(a.Exception, maxPassedOn), a.Code, cause}
	}
	a.publish()
}

func (a *attempt) describeEnd(status history.Status, err error, final bool) {
	a.Status, a.IsFinal, a.Err = status, final, err
	if status == history.OK {
		a.Effect, a.CanceledBy = history.FullEffect, ""
		a.note = ""
	}
	if a.Finished.IsZero() {
		a.Finished = time.Now()
	}
	if a.Replica == "" { // so that a retry finds the shard even if it is renumbered
		a.Replica = addressOf(a.batch.runner.lastCluster(), a.Shard)
	}
	if own, ok := err.(*cancellation); ok { //nolint:errorlint // one that is wrapped has more to say
		a.Code, a.Exception = own.Code, own.text
	} else if err != nil {
		a.Code, a.Exception = codeOf(err), a.describe(err)
	}
	if a.note != "" {
		a.Exception += ". " + a.describe(errors.New(a.note))
	}
}

// leftover copies what the sweeper needs, which outlives the attempt.
func (a *attempt) leftover() store.Leftover {
	left := store.Leftover{Record: a.Record, Sending: a.keptSending()}
	left.Record.QueryID = left.Sending.QueryID
	left.Record.Settings, left.Record.DependsOn = slices.Clone(a.Settings), slices.Clone(a.DependsOn)
	return left
}

// publish hands the row to the log, to history and to the observer.
func (a *attempt) publish() {
	r := a.batch.runner
	e := r.engine
	if a.Status == history.Failed || a.Status == history.Unknown {
		e.log.Warn().Stringer("runner", a.Runner).Uint64("job", a.JobID).
			Int("shard", a.Shard).Str("replica", a.Replica).Stringer("status", a.Status).Stringer("effect", a.Effect).
			Str("error", shorten(a.Exception, maxPassedOn)).Msg("a job failed")
	}
	if len(a.Query) > cap(a.encoded) && len(a.Query) > keptEncoded {
		a.encoded = e.longRecord(len(a.Query) + keptEncoded)
	}
	a.encoded = a.encoded[:0]
	if e.history != nil {
		a.encoded = a.Append(a.encoded)
	}
	if r.queue != nil {
		r.queue.Finish(a.batch.firstID, a.mark(), a.encoded)
	}
	e.paceHistory(len(a.encoded))
	if a.Status != history.OK || a.RetryOf != 0 {
		r.unresolved.changes.Add(1)
	}
	if e.observe != nil {
		e.observe(&a.Outcome)
	}
}

// longRecord returns a buffer of at least that size. Fresh memory costs more than the copying into it.
func (e *Engine) longRecord(size int) []byte {
	if spare, found := e.longRecords.Get().(*[]byte); found && cap(*spare) >= size {
		return *spare
	}
	return make([]byte, 0, size)
}

func (a *attempt) mark() store.Mark {
	p := a.part
	mark := store.Mark{
		Ordinal: int(a.JobID - a.batch.firstID), Slot: p.slot, Slots: len(a.parts), Server: p.server,
		Attempts: int(p.attempts), Status: p.status,
	}
	if p.status == 0 {
		mark.Last = a.sent
	} else if a.batch.tracked() && a.setup.formsGroups() {
		mark.Last = store.Sending{Stage: a.sent.Stage, Replica: a.sent.Replica, Started: a.sent.Started}
	}
	return mark
}

// recordParts ends, without running them, the parts that have no outcome, unless spared, which may be nil. The
// jobs that a shutdown leaves in a durable queue get none.
func (b *Batch) recordParts(
	j *job, ordinal int, encoded string, parts []part, status history.Status, cause error, spared func(*part) bool,
) {
	if status == history.Canceled && b.runner.suspended() {
		return
	}
	a := b.newAttempt(j, ordinal, encoded, parts)
	defer a.release()
	for i := range parts {
		if parts[i].status == 0 && (spared == nil || !spared(&parts[i])) {
			a.begin(&parts[i])
			resolved, err := a.resolve(status, cause)
			a.conclude(resolved, err, true)
		}
	}
}

// recordUnstarted ends a row that never reached the loader.
func (b *Batch) recordUnstarted(ordinal int, encoded string, status history.Status, cause error) {
	parts := b.resumedParts(ordinal)
	if parts == nil {
		parts = b.runner.plan(nil, encoded)
	}
	b.recordParts(nil, ordinal, encoded, parts, status, cause, nil)
}
