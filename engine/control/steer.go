package control

import (
	"context"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// runner returns a runner on which the account has a privilege. A name without
// a database is that of a temporary ClickHouse table.
func (c *Caller) runner(ctx context.Context, name runnerdef.Name, privilege string) (*engine.Runner, error) {
	if name.Database == "" {
		return nil, notARunner(name.Table)
	}
	if err := c.Require(ctx, name, privilege); err != nil {
		return nil, err
	}
	if c.Has(name) {
		return c.engine.Runner(ctx, name)
	}
	switch isTable, err := c.homeHasTable(ctx, name); {
	case isTable:
		return nil, notARunner(name.SQL())
	case err == nil, cherr.CodeOf(err) == cherr.AccessDenied:
		return nil, unknownTable(name)
	default:
		return nil, err
	}
}

func notARunner(table string) error {
	return cherr.Errorf(cherr.BadArguments, "Table %s is not a QueryRunner table", table)
}

// steered returns a runner that the account may steer.
func (c *Caller) steered(ctx context.Context, name runnerdef.Name) (*engine.Runner, error) {
	if err := c.checkWritable(); err != nil {
		return nil, err
	}
	return c.runner(ctx, name, steering)
}

// SetStopped stops or starts a runner.
func (c *Caller) SetStopped(ctx context.Context, name runnerdef.Name, stopped bool) error {
	runner, err := c.steered(ctx, name)
	if err != nil {
		return err
	}
	if err := c.engine.SetStopped(ctx, runner, stopped); err != nil {
		c.client.Notify(sqlstate.Warningf(sqlstate.Warning, "this holds only until the next restart: %v", err))
	}
	return nil
}

// Cancel cancels every pending job of a runner.
func (c *Caller) Cancel(ctx context.Context, name runnerdef.Name) error {
	runner, err := c.steered(ctx, name)
	if err != nil {
		return err
	}
	count, err := runner.Cancel(ctx)
	c.client.Notify(sqlstate.Noticef("jobs canceled: %d", count))
	return err
}

// Wait waits for the jobs that are pending in a runner now. If strict, it fails
// unless the Caller's jobs all ended OK.
func (c *Caller) Wait(ctx context.Context, name runnerdef.Name, strict bool) error {
	runner, err := c.runner(ctx, name, "SYSTEM WAIT QUERY RUNNER")
	if err != nil {
		return err
	}
	ctx, cancel := c.withTimeLimit(ctx, "")
	defer cancel()
	summary, err := c.jobs.Wait(ctx, runner, c.reportProgress)
	if err == nil && strict {
		err = summary.Strict()
	}
	if err == nil && strict {
		err = c.jobs.CheckHistory(ctx, runner)
	}
	if warning, ok := summary.Warning(); ok && err == nil {
		c.client.Notify(warning)
	}
	return err
}

// Chooser returns the ids of some jobs in a runner's history.
type Chooser func(runnerID uint64) (map[uint64]bool, error)

// Retry queues again the jobs that did not end OK: all, or those that choose returns.
func (c *Caller) Retry(ctx context.Context, name runnerdef.Name, choose Chooser) error {
	runner, err := c.runner(ctx, name, Seeing)
	if err != nil {
		return err
	}
	var request engine.RetryRequest
	request.Everyone, err = c.checkRetry(ctx, name)
	if err == nil && choose != nil {
		request.Only, err = choose(runner.ID())
	}
	if err != nil {
		return err
	}
	batch, skipped, err := c.jobs.Retry(ctx, runner, request)
	if err != nil {
		return err
	}
	c.client.Notify(sqlstate.Noticef("jobs queued again: %d", batch.Accepted()))
	if skipped > 0 {
		warning := sqlstate.Warningf(sqlstate.Warning, "jobs not retried: %d", skipped)
		warning.Hint = "They are UNKNOWN, masked, " +
			"skipped by compare_with or canceled after writing rows, or depend on such a job. " +
			"To retry a canceled job that has written_rows, remove what it wrote and choose it with WHERE."
		c.client.Notify(warning)
	}
	return c.follow(ctx, []Insert{{Batch: batch}})
}

// checkRetry checks the right to queue jobs again. Those of other users take
// the right to steer the runner, and to read what they would run.
func (c *Caller) checkRetry(ctx context.Context, name runnerdef.Name) (everyone bool, _ error) {
	target, err := c.Target(ctx, name, nil)
	if err == nil {
		err = c.CheckQueue(ctx, &target)
	}
	if err != nil {
		return false, err
	}
	err = c.Require(ctx, name, steering)
	if err == nil {
		err = c.account.Require(ctx, home.QueryLog)
	}
	if home.IsDenial(err) {
		return false, nil
	}
	return true, err
}

// pendingJob finds one of the account's own jobs, or one of a runner that it may see.
func (c *Caller) pendingJob(ctx context.Context, id uint64) (engine.Job, error) {
	job, found := c.engine.FindJob(id)
	if !found || job.User != c.account.Name && !c.visibility(ctx)(job.Runner.Name()) {
		return job, sqlstate.Errorf(sqlstate.UndefinedObject, "there is no pending job %d", id).
			WithHint("Jobs that have ended are in system.query_runner_log.")
	}
	return job, nil
}

// CancelJob cancels a job and those that depend on it. One's own takes no grant.
func (c *Caller) CancelJob(ctx context.Context, id uint64) error {
	job, err := c.pendingJob(ctx, id)
	if err == nil && job.User != c.account.Name {
		err = c.requireChange(ctx, job.Runner.Name(), steering)
	}
	if err != nil {
		return err
	}
	return job.Cancel(ctx)
}

// PrioritizeJob puts a job and its dependencies at the front of their runner.
func (c *Caller) PrioritizeJob(ctx context.Context, id uint64) error {
	job, err := c.pendingJob(ctx, id)
	if err == nil {
		err = c.requireChange(ctx, job.Runner.Name(), steering)
	}
	if err == nil {
		job.Prioritize()
	}
	return err
}
