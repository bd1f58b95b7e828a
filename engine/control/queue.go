package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// Target is a runner, and the columns that a Caller gives values for. It is
// good until the engine's Version changes.
type Target struct {
	Definition *runnerdef.Definition
	Columns    []string

	runner *engine.Runner
	grants []home.Grant
}

// Target prepares to queue jobs. Nil columns stand for all.
func (c *Caller) Target(ctx context.Context, name runnerdef.Name, columns []string) (Target, error) {
	target, err := c.target(ctx, name, columns)
	if err != nil || IsTemporary(name) {
		// What is wrong with a runner is not for those who cannot see it.
		if denied := c.Require(ctx, name, Seeing); denied != nil {
			return Target{}, denied
		}
	}
	c.learnGrantsOn(ctx, name)
	return target, err
}

func (c *Caller) target(ctx context.Context, name runnerdef.Name, columns []string) (Target, error) {
	runner, err := c.engine.Runner(ctx, name)
	if err != nil {
		return Target{}, err
	}
	t := Target{Definition: runner.Definition(), Columns: columns, runner: runner}
	if columns == nil {
		for _, column := range t.Definition.Columns {
			t.Columns = append(t.Columns, column.Name)
		}
	}
	for i, column := range columns {
		if t.Definition.Column(column) == nil {
			return Target{}, noSuchColumn(name, column)
		}
		if slices.Contains(columns[:i], column) {
			return Target{}, cherr.Errorf(cherr.DuplicateColumn, "Column %s is specified more than once", column)
		}
	}
	t.grants = remoteGrants(runner.Options())
	if !IsTemporary(name) {
		t.grants = append(t.grants, home.OnTable("INSERT", name.Database, name.Table, t.Columns...))
	}
	return t, nil
}

// CheckQueue fails unless the account may queue jobs on a target now.
func (c *Caller) CheckQueue(ctx context.Context, target *Target) error {
	if err := c.checkWritable(); err != nil {
		return err
	}
	return c.account.Require(ctx, target.grants...)
}

// Insert is jobs that the account may queue. Rows are added to its Batch, and
// it must be submitted or discarded.
type Insert struct {
	Batch *engine.Batch
	// TimeLimit is its own max_execution_time, for a synchronous runner.
	TimeLimit string

	target *Target
}

// NewInsert starts an Insert with no rows.
func (c *Caller) NewInsert(ctx context.Context, target *Target) (Insert, error) {
	if err := c.CheckQueue(ctx, target); err != nil {
		return Insert{}, err
	}
	batch, err := c.jobs.NewBatch(target.runner)
	return Insert{Batch: batch, target: target}, err
}

// Recheck checks the rights again, for inserts that may have outlasted a grant.
func (c *Caller) Recheck(ctx context.Context, inserts []Insert) error {
	for i, insert := range inserts {
		if i == 0 || insert.target != inserts[i-1].target {
			if err := c.CheckQueue(ctx, insert.target); err != nil {
				return err
			}
		}
	}
	return nil
}

// Submit queues all of the inserts or none, and waits for the jobs of synchronous runners.
func (c *Caller) Submit(ctx context.Context, inserts []Insert) error {
	if err := c.Queue(ctx, inserts); err != nil {
		return err
	}
	return c.follow(ctx, inserts)
}

// Queue is Submit without the wait.
func (c *Caller) Queue(ctx context.Context, inserts []Insert) error {
	batches := make([]*engine.Batch, 0, 4) // small enough to stay on the stack
	for _, insert := range inserts {
		batches = append(batches, insert.Batch)
	}
	if err := c.jobs.Submit(ctx, batches...); err != nil {
		return err
	}
	for _, batch := range batches {
		c.service.Log.Debug().Uint32("session", c.client.PID()).
			Uint64("job", batch.FirstID()).Int("jobs", batch.Accepted()).Msg("jobs queued")
	}
	return nil
}

// follow tells the client of skipped and discarded jobs, and waits for those of synchronous runners.
func (c *Caller) follow(ctx context.Context, inserts []Insert) error {
	var offered, discarded, skipped int
	for _, insert := range inserts {
		offered += insert.Batch.Len()
		discarded += insert.Batch.Discarded()
		skipped += insert.Batch.Skipped()
	}
	if skipped > 0 {
		c.client.Notify(sqlstate.Noticef("jobs skipped, since their names are pending or have ended OK: %d", skipped))
	}
	if discarded > 0 {
		warning := sqlstate.Warningf(sqlstate.Warning,
			"the runner's queue is full: %d of %d jobs were discarded", discarded, offered)
		warning.Hint = "SYSTEM RETRY QUERY RUNNER queues them again. With overflow = 'spool', a runner keeps every job."
		c.client.Notify(warning)
	}
	if !slices.ContainsFunc(inserts, Insert.isSynchronous) {
		return nil
	}
	ctx, cancel := c.withTimeLimit(ctx, inserts[0].TimeLimit)
	defer cancel()
	var failure error
	for _, insert := range inserts {
		if !insert.isSynchronous() {
			continue
		}
		// Once ctx has ended, each further wait cancels its insert's jobs.
		summary, err := insert.Batch.Wait(ctx, c.reportProgress)
		if warning, ok := summary.Warning(); ok && err == nil {
			c.client.Notify(warning)
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

func (i Insert) isSynchronous() bool { return i.Batch.Runner().Options().Synchronous }
