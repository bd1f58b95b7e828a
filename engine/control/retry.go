package control

import (
	"context"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// Retry is which jobs to queue again.
type Retry struct {
	// Choose returns the ids of some jobs in a runner's history. Nil is all but those that a person cancelled.
	Choose func(runnerID uint64) (map[uint64]bool, error)
	// Force takes the chosen jobs even if they may have taken effect.
	Force bool
}

// Retry queues again the jobs that did not end OK and are safe to repeat, and tells of those that it holds back.
func (c *Caller) Retry(ctx context.Context, name runnerdef.Name, retry Retry) error {
	report, batches, err := c.retry(ctx, name, retry, false)
	if err != nil {
		return err
	}
	queued, inserts := 0, make([]Insert, len(batches))
	for i, batch := range batches {
		queued += batch.Accepted()
		inserts[i].Batch = batch
	}
	c.audit("RETRY", name).Int("jobs", queued).Bool("force", retry.Force).Msg(audited)
	c.client.Notify(sqlstate.Noticef("jobs queued again: %d", queued))
	for _, notice := range report.Notices() {
		c.client.Notify(notice)
	}
	return c.follow(ctx, inserts)
}

// PlanRetry says what Retry would do with each job, and why.
func (c *Caller) PlanRetry(ctx context.Context, name runnerdef.Name, retry Retry) ([]engine.Decision, error) {
	report, _, err := c.retry(ctx, name, retry, true)
	if err != nil {
		return nil, err
	}
	return report.Decisions(), nil
}

func (c *Caller) retry(
	ctx context.Context, name runnerdef.Name, retry Retry, dryRun bool,
) (*engine.RetryReport, []*engine.Batch, error) {
	if retry.Force && retry.Choose == nil {
		return nil, nil, sqlstate.Errorf(sqlstate.SyntaxError,
			"FORCE needs WHERE, since it can write a job's rows twice").
			WithHint("Choose the jobs, as in SYSTEM RETRY QUERY RUNNER " + name.SQL() + " WHERE job_id = 42 FORCE.")
	}
	runner, err := c.runner(ctx, name, Seeing)
	if err != nil {
		return nil, nil, err
	}
	request := engine.RetryRequest{Force: retry.Force, DryRun: dryRun}
	request.Everyone, err = c.checkRetry(ctx, name)
	if err == nil && retry.Choose != nil {
		request.Only, err = retry.Choose(runner.ID())
	}
	if err != nil {
		return nil, nil, err
	}
	return c.jobs.Retry(ctx, runner, request)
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

// ResolveJob records the account's word on a job that did not end OK. It takes the right to steer its runner.
func (c *Caller) ResolveJob(ctx context.Context, resolution engine.Resolution) error {
	runner, err := c.engine.RunnerOf(ctx, resolution.JobID)
	if err != nil {
		return err
	}
	if runner == nil || !c.visibility(ctx)(runner.Name()) {
		return sqlstate.Errorf(sqlstate.UndefinedObject, "there is no job %d", resolution.JobID).
			WithHint("Jobs are in system.query_runner_log. Those of a runner that was dropped cannot be resolved.")
	}
	if err := c.requireChange(ctx, runner.Name(), steering); err != nil {
		return err
	}
	if err := c.jobs.Resolve(ctx, runner, resolution); err != nil {
		return err
	}
	c.audit("RESOLVE", runner.Name()).Uint64("job", resolution.JobID).Bool("as_ok", resolution.Done).Msg(audited)
	return nil
}
