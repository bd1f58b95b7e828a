package engine

import (
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// maxRecoveries keeps a job that brings its server down from doing so for ever.
	maxRecoveries = 50
)

// isRepeatable is the one rule for whether a job may be sent again, be it by
// max_retries, by recovery or by SYSTEM RETRY. inDoubt says that some attempt
// may have left an effect.
//
// A staged INSERT that fails has none. One that appends is in doubt only if it
// ran unstaged or lost its staging table, and then staging it again would double it.
func isRepeatable(options *runnerdef.Options, inDoubt, hasCleanup bool) bool {
	return !inDoubt || hasCleanup || options.Idempotent || options.Atomic == runnerdef.Replace
}

// finish records an attempt that has ended with err, and decides whether another follows.
func (a *attempt) finish(err error) {
	status, err := a.resolve(statusOf(err), err)
	p := a.part
	isRecovery, isRetry := a.isRecovery(status), a.isRetry(status, err)
	again := isRecovery || isRetry
	if again && !isRepeatable(&a.setup.Options, a.isInDoubt(), a.Cleanup != "") {
		again = false
		a.note = strings.TrimSpace(a.note + " It was not sent again, since it may have taken effect. " +
			doubtRemedy(a.Runner, a.JobID))
	}
	a.conclude(status, err, !again)
	if !again {
		return
	}
	if isRecovery {
		p.trouble.recoveries++
	}
	p.trouble.notBefore = time.Now().Add(backoff(int(p.attempts - p.trouble.recoveries)))
}

func (a *attempt) isInDoubt() bool { return a.sent.InDoubt || a.Effect == history.PossibleEffect }

// isRecovery reports whether the attempt is one that is made again regardless of max_retries.
func (a *attempt) isRecovery(status history.Status) bool {
	if status == history.Canceled {
		return a.batch.runner.suspended() && a.CanceledBy == ""
	}
	return status != history.OK && a.interrupted && !a.batch.isAbandoned() &&
		int(a.part.attempts) < a.setup.MaxRetries+maxRecoveries
}

// isRetry reports whether max_retries asks for another attempt.
func (a *attempt) isRetry(status history.Status, err error) bool {
	used := a.part.attempts
	if a.part.trouble != nil {
		used -= a.part.trouble.recoveries
	}
	return (status == history.Failed || status == history.Unknown) && int(used) < a.setup.MaxRetries &&
		isTransient(err) && !a.batch.isAbandoned() && !a.leavesCommit()
}

func statusOf(err error) history.Status {
	if err == nil {
		return history.OK
	}
	if _, ok := errors.AsType[*cancellation](err); ok {
		return history.Canceled
	}
	if chconn.Unanswered(err) || cherr.CodeOf(err) == cherr.UnknownStatusOfInsert {
		return history.Unknown
	}
	return history.Failed
}

// isTransient reports whether an error may pass by itself.
func isTransient(err error) bool {
	switch cherr.CodeOf(err) {
	case cherr.MemoryLimitExceeded, cherr.SocketTimeout, cherr.NetworkError, cherr.AllConnectionTriesFailed,
		cherr.KeeperException, cherr.UnknownStatusOfInsert:
		return true
	}
	return isOverload(err) || chconn.NotSent(err) || chconn.Unanswered(err)
}

// isOverload reports whether an error says that the server can take no more for now.
func isOverload(err error) bool {
	switch cherr.CodeOf(err) {
	case cherr.TooManySimultaneousQueries, cherr.TooManyParts, cherr.TableIsReadOnly, cherr.TooFewLiveReplicas,
		cherr.NoFreeConnection, cherr.CannotScheduleTask, cherr.ServerOverloaded:
		return true
	case cherr.MemoryLimitExceeded:
		return strings.Contains(err.Error(), "(total)") // and not the query's own limit
	}
	return false
}

// backoff doubles with each attempt, and is spread so that jobs that failed together do not return together.
func backoff(attempts int) time.Duration {
	pause := min(firstBackoff<<min(max(attempts-1, 0), 16), maxBackoff)
	return pause + rand.N(pause/2)
}
