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
	return nil, c.NoRunner(ctx, name)
}

// NoRunner is the error for a name that should be a runner's, and is not.
func (c *Caller) NoRunner(ctx context.Context, name runnerdef.Name) error {
	if name.Database == "" {
		return notARunner(name.Table)
	}
	switch isTable, err := c.homeHasTable(ctx, name); {
	case isTable:
		return notARunner(name.SQL())
	case err == nil, cherr.CodeOf(err) == cherr.AccessDenied:
		return unknownTable(name)
	default:
		return err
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

// Stop lets no more of a runner's jobs start. With wait, it returns once none is running.
func (c *Caller) Stop(ctx context.Context, name runnerdef.Name, wait bool) error {
	runner, err := c.setStopped(ctx, name, true)
	if err != nil || !wait {
		return err
	}
	ctx, cancel := c.withTimeLimit(ctx, "")
	defer cancel()
	return runner.AwaitRunning(ctx)
}

// Start undoes Stop.
func (c *Caller) Start(ctx context.Context, name runnerdef.Name) error {
	_, err := c.setStopped(ctx, name, false)
	return err
}

func (c *Caller) setStopped(ctx context.Context, name runnerdef.Name, stopped bool) (*engine.Runner, error) {
	find, action := c.steered, "START"
	if stopped {
		find, action = c.halted, "STOP"
	}
	runner, err := find(ctx, name)
	if err != nil {
		return nil, err
	}
	c.audit(action, name).Msg(audited)
	if stopped {
		err = runner.StopFor(c.account.Name)
	} else {
		err = runner.StartAndSync()
	}
	return runner, err
}

// Cancel cancels every pending job of a runner.
func (c *Caller) Cancel(ctx context.Context, name runnerdef.Name) error {
	runner, err := c.halted(ctx, name)
	if err != nil {
		return err
	}
	count, err := runner.Cancel(ctx, c.account.Name)
	c.audit("CANCEL", name).Int64("jobs", count).Msg(audited)
	c.client.Notify(sqlstate.Noticef("jobs canceled: %d", count))
	return c.stored(err)
}

// CancelChosen cancels the pending jobs of a runner that choose returns, and those that depend on them.
func (c *Caller) CancelChosen(ctx context.Context, name runnerdef.Name, choose func() (map[uint64]bool, error)) error {
	runner, err := c.halted(ctx, name)
	if err != nil {
		return err
	}
	ids, err := choose()
	if err != nil {
		return err
	}
	count, err := runner.CancelJobs(ctx, ids, "SYSTEM CANCEL QUERY RUNNER", c.account.Name)
	c.audit("CANCEL WHERE", name).Int64("jobs", count).Msg(audited)
	c.client.Notify(sqlstate.Noticef("jobs canceled: %d", count))
	return c.stored(err)
}

// Wait waits for the jobs that are pending in a runner now. It warns of those
// that did not end OK and of unresolved ones, or if it is strict fails for them.
func (c *Caller) Wait(ctx context.Context, name runnerdef.Name, strictness engine.Strictness) error {
	runner, err := c.runner(ctx, name, home.Waiting)
	// An outage is when a wait has most to say, and it shows no more than system.query_runners does.
	if home.IsOutage(err) && c.Has(name) && c.visibility(ctx)(name) {
		runner, err = c.engine.Runner(ctx, name)
	}
	if err != nil {
		return err
	}
	ctx, cancel := c.withTimeLimit(ctx, "")
	defer cancel()
	summary, err := c.jobs.Wait(ctx, runner, c.reportProgress)
	if err != nil {
		return err
	}
	warning, err := c.jobs.Judge(ctx, runner, summary, strictness)
	if warning.Message != "" {
		c.client.Notify(warning)
	}
	return err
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
		err = c.requireHalt(ctx, job.Runner.Name())
	}
	if err != nil {
		return err
	}
	c.audit("CANCEL JOB", job.Runner.Name()).Uint64("job", id).Msg(audited)
	return c.stored(job.Cancel(ctx, c.account.Name))
}

// stored returns a cancel's error. One that a takeover would undo has not succeeded.
func (c *Caller) stored(err error) error {
	if err != nil {
		return err
	}
	return c.engine.CheckStored()
}

// PrioritizeJob puts a job and its dependencies at the front of their runner.
func (c *Caller) PrioritizeJob(ctx context.Context, id uint64) error {
	job, err := c.pendingJob(ctx, id)
	if err == nil {
		err = c.requireChange(ctx, job.Runner.Name(), steering)
	}
	if err == nil {
		c.audit("PRIORITIZE JOB", job.Runner.Name()).Uint64("job", id).Msg(audited)
		job.Prioritize()
	}
	return err
}
