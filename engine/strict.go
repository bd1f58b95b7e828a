package engine

import (
	"context"
	"fmt"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// Strictness is what makes a wait fail.
type Strictness uint8

// The kinds of wait.
const (
	// Lenient only warns.
	Lenient Strictness = iota
	// Strict fails for the session's own jobs, or like StrictAll if it has queued none on the runner
	// or has had a row skipped for a pending job.
	Strict
	// StrictAll fails while any of the runner's jobs is unresolved.
	StrictAll
)

// Judge follows a wait that has ended with summary. It returns the error of a
// strict one, or else a warning, which has no message if all is well.
func (s *Session) Judge(
	ctx context.Context, r *Runner, summary Summary, strictness Strictness,
) (sqlstate.Notice, error) {
	own := s.sender(r)
	leftOut := own.leftOut
	reliesOnOthers := !own.hasQueued || own.reliesOnOthers
	own.leftOut, own.reliesOnOthers = nil, false
	if strictness == Strict && own.hasQueued {
		if err := summary.Strict(); err != nil {
			return sqlstate.Notice{}, err
		}
		if err := r.checkLeftOut(ctx, leftOut); err != nil {
			return sqlstate.Notice{}, err
		}
	}
	judgesAll := strictness == StrictAll || strictness == Strict && reliesOnOthers
	if !judgesAll {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, countPatience)
		defer cancel()
	}
	unresolved, err := r.Unresolved(ctx)
	switch {
	case judgesAll && err != nil:
		return sqlstate.Notice{}, fmt.Errorf("cannot tell whether %s has unresolved jobs: %w", r.Name().SQL(), err)
	case judgesAll && unresolved > 0:
		failure := r.unresolvedError(unresolved)
		failure.Detail = summary.FirstError
		return sqlstate.Notice{}, failure
	}

	warning, troubled := summary.Warning()
	switch {
	case troubled && err == nil:
		warning.Message += fmt.Sprintf("; unresolved jobs of the runner: %d", unresolved)
	case troubled:
	case err != nil:
		warning = sqlstate.Warningf(sqlstate.Warning,
			"cannot tell whether %s has unresolved jobs, since its history could not be read", r.Name().SQL())
	case unresolved > 0:
		failure := r.unresolvedError(unresolved)
		warning = sqlstate.Warningf(sqlstate.Warning, "%s", failure.Message)
		warning.Hint = failure.Hint
	default:
		warning = sqlstate.Notice{}
	}
	return warning, nil
}

func (r *Runner) unresolvedError(jobs int64) *sqlstate.Error {
	return sqlstate.Errorf(sqlstate.ExternalRoutineException, "unresolved jobs of %s: %d", r.Name().SQL(), jobs).
		WithHint(retryHint(r.Name()))
}

// checkLeftOut fails if any of the jobs that a RETRY was asked for, and held back, is still unresolved.
func (r *Runner) checkLeftOut(ctx context.Context, roots map[uint64]bool) error {
	if len(roots) == 0 {
		return nil
	}
	unresolved := map[uint64]bool{}
	err := r.engine.history.Shares(ctx, r.scope(), func(share history.Share) {
		if roots[share.Root] && share.IsUnresolved() {
			unresolved[share.Root] = true
		}
	})
	if err != nil || len(unresolved) == 0 {
		return err
	}
	return sqlstate.Errorf(sqlstate.ExternalRoutineException,
		"unresolved jobs that SYSTEM RETRY held back: %d", len(unresolved)).WithHint(retryHint(r.Name()))
}
