package control

import (
	"context"
	"iter"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/secrets"
)

// View is what the system tables would show an account of one runner, without a pass
// over all its jobs. It serves one request, and is safe for concurrent use.
type View struct {
	engine.Table
	// Revision was taken before Table.
	Revision engine.Revision
	// ReadsAll says that the account may read the queries and errors of other users.
	ReadsAll bool

	caller *Caller
	runner *engine.Runner
}

// View fails alike for a runner that does not exist, and for one that the account may not see.
func (c *Caller) View(ctx context.Context, name runnerdef.Name) (*View, error) {
	if !c.visibility(ctx)(name) || !c.Has(name) {
		return nil, unknownTable(name)
	}
	runner, err := c.engine.Runner(ctx, name)
	if err != nil {
		return nil, err
	}
	return c.viewOf(ctx, runner), nil
}

func (c *Caller) viewOf(ctx context.Context, runner *engine.Runner) *View {
	return &View{
		Revision: runner.Revision(), Table: runner.Table(), ReadsAll: c.ReadsAll(ctx), caller: c, runner: runner,
	}
}

// ReadsAll reports whether the account may read the queries and errors of other users' jobs.
func (c *Caller) ReadsAll(ctx context.Context) bool { return c.account.Sees(ctx, home.QueryLog) }

// MaySteer says whether to offer steering a runner. Each action checks for itself.
func (c *Caller) MaySteer(ctx context.Context, name runnerdef.Name) bool {
	return c.account.Sees(ctx, home.Everywhere(steering)) ||
		c.account.Sees(ctx, home.OnTable(steering, name.Database, name.Table))
}

// MayQueue says whether to offer a retry, which checks for itself.
func (c *Caller) MayQueue(ctx context.Context, name runnerdef.Name) bool {
	return c.account.Sees(ctx, home.OnTable("INSERT", name.Database, name.Table, "query"))
}

// ID identifies the runner through renames.
func (v *View) ID() uint64 { return v.runner.ID() }

// Census tells which jobs are pending.
func (v *View) Census() engine.Census { return v.runner.Census() }

// PendingJobs is [Caller.PendingJobs] for some of the runner's.
func (v *View) PendingJobs(ids history.Span) iter.Seq[*engine.PendingJob] {
	return v.caller.shownPending(v.runner.PendingJobs(ids), v.ReadsAll)
}

// RunningJobs yields the attempts that are under way.
func (v *View) RunningJobs() iter.Seq[*engine.PendingJob] {
	return v.caller.shownPending(v.runner.RunningJobs(), v.ReadsAll)
}

// Jobs is [Caller.Jobs] for the runner's.
func (v *View) Jobs() iter.Seq[*engine.JobInfo] {
	return v.caller.shownJobs(v.runner.Jobs(), v.ReadsAll)
}

// History reads what the account may see of some of the runner's jobs.
func (v *View) History(ctx context.Context, ids history.Span) (*history.View, error) {
	reader, err := v.caller.historyReader(ctx)
	return &history.View{Reader: reader, Scope: v.runner.Scope(), Jobs: ids}, err
}

func (c *Caller) historyReader(ctx context.Context) (history.Reader, error) {
	visible, err := c.History(ctx)
	return history.Reader{Pool: c.account.Pool(), Relay: visible.Relay, Rows: visible.Rows}, err
}

// JobView is what an account may see of a job and its retries.
type JobView struct {
	// Root is the id that it first had.
	Root uint64
	// Runner is nil if that is gone, or the account may not see it.
	Runner *View
	// Pending has no Parts unless the job, or a retry of it, is pending.
	Pending engine.JobDetail
	// History is nil with HistoryErr, which is kept apart so that a pending job can be seen during an outage.
	History    *history.View
	HistoryErr error
}

// ViewJob returns nil unless the account may see the job as pending, or in history.
func (c *Caller) ViewJob(ctx context.Context, id uint64) (*JobView, error) {
	job := &JobView{}
	c.addPending(ctx, job, id)
	reader, err := c.historyReader(ctx)
	var scope history.Scope
	if err == nil && job.Runner == nil {
		var origins []history.Origin
		if origins, err = reader.Origins(ctx, id); len(origins) == 0 {
			return nil, err
		}
		job.Root, scope = origins[0].Root, c.addRunner(ctx, job, origins[0])
	}
	if job.Runner == nil && err != nil {
		return nil, err
	}
	if job.Runner != nil {
		scope = job.Runner.runner.Scope()
		if retry := job.Runner.runner.LatestRetry(job.Root); retry != 0 && retry != id {
			c.addPending(ctx, job, retry)
		}
	}
	job.HistoryErr = err
	if err == nil {
		job.History = &history.View{Reader: reader, Scope: scope, Jobs: history.Span{First: job.Root, Last: job.Root}}
	}
	return job, nil
}

// addRunner finds the runner of a job in history. It returns the scope to use if there is none.
func (c *Caller) addRunner(ctx context.Context, job *JobView, origin history.Origin) history.Scope {
	if runner := c.engine.RunnerByID(origin.RunnerID); runner != nil && c.visibility(ctx)(runner.Name()) {
		job.Runner = c.viewOf(ctx, runner)
	}
	scope := history.Scope{RunnerID: origin.RunnerID}
	if origin.OnAllShards {
		scope.Shards = 1
	}
	return scope
}

func (c *Caller) addPending(ctx context.Context, job *JobView, id uint64) {
	found, isPending := c.engine.FindJob(id)
	if !isPending || !c.visibility(ctx)(found.Runner.Name()) {
		return
	}
	detail := found.Detail()
	if detail.Parts == nil {
		return
	}
	job.Runner, job.Root = c.viewOf(ctx, found.Runner), detail.Root
	if found.User != c.account.Name && !job.Runner.ReadsAll {
		detail.Row = engine.Row{Name: detail.Row.Name, Query: secrets.Hidden}
		for i := range detail.Parts {
			hideTexts(&detail.Parts[i])
		}
	}
	job.Pending = detail
}

// PendingName returns the name of a job of the runner, if that is pending.
func (v *View) PendingName(id uint64) (name string, isPending bool) {
	for job := range v.PendingJobs(history.Span{First: id, Last: id}) {
		return job.Name, true
	}
	return "", false
}
