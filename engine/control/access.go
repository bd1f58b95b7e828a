package control

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/secrets"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

const (
	// Seeing is the privilege to know that a runner exists, and to list its jobs.
	Seeing = "SHOW TABLES"
	// steering is the privilege to control a runner and other people's jobs.
	steering = "ALTER SETTINGS"
)

// Require fails unless the account has the privileges on a runner's name.
func (c *Caller) Require(ctx context.Context, name runnerdef.Name, privileges ...string) error {
	if IsTemporary(name) {
		if name.Database != c.temporaryDatabase {
			return unknownTable(name)
		}
		return nil
	}
	for _, privilege := range privileges {
		if err := c.account.Require(ctx, home.OnTable(privilege, name.Database, name.Table)); err != nil {
			return err
		}
	}
	return nil
}

// requireChange is Require for a request that is not a read.
func (c *Caller) requireChange(ctx context.Context, name runnerdef.Name, privileges ...string) error {
	if err := c.checkWritable(); err != nil {
		return err
	}
	return c.Require(ctx, name, privileges...)
}

// checkWritable applies the client's readonly setting, as ClickHouse would, and refuses on a standby.
func (c *Caller) checkWritable() error {
	if level, set := c.client.Setting("readonly"); set && level != "0" {
		return cherr.Errorf(cherr.Readonly, "%s: Cannot execute query in readonly mode", c.account.Name)
	}
	return c.engine.CheckLeads()
}

// CheckHasQueues fails on a standby, which knows the runners' definitions but not their jobs, nor the schedules.
func (c *Caller) CheckHasQueues() error { return c.engine.CheckHasQueues() }

// remoteGrants are what it takes to send queries to other servers, if a runner does.
func remoteGrants(options runnerdef.Options) []home.Grant {
	if options.Cluster != "" || options.CompareWith != "" {
		return []home.Grant{home.Remote}
	}
	return nil
}

// visibility returns a test for the runners that the account may see. It asks
// about as few grants as it can, and serves one listing.
func (c *Caller) visibility(ctx context.Context) func(runnerdef.Name) bool {
	seesAll := c.account.Sees(ctx, home.Everywhere(Seeing))
	return func(name runnerdef.Name) bool {
		if IsTemporary(name) {
			return name.Database == c.temporaryDatabase
		}
		return seesAll || c.account.Sees(ctx, home.OnDatabase(Seeing, name.Database)) ||
			c.account.Sees(ctx, home.OnTable(Seeing, name.Database, name.Table))
	}
}

// Runners lists the attached runners that the account may see.
func (c *Caller) Runners(ctx context.Context) []engine.Table {
	visible := c.visibility(ctx)
	return slices.DeleteFunc(c.engine.Tables(), func(table engine.Table) bool {
		return table.Detached || !visible(table.Name)
	})
}

// Definition returns a runner's definition, which must not be changed.
func (c *Caller) Definition(ctx context.Context, name runnerdef.Name) (*runnerdef.Definition, error) {
	if err := c.Require(ctx, name, "SHOW COLUMNS"); err != nil {
		return nil, err
	}
	return c.engine.Definition(name)
}

// Jobs yields the jobs of the runners that the account may see, and then the home
// server's own. The error of another user's job can quote a query or data, so it
// is hidden from an account that may not read the query log.
func (c *Caller) Jobs(ctx context.Context) iter.Seq[*engine.JobInfo] {
	return func(yield func(*engine.JobInfo) bool) {
		for job := range c.shownJobs(c.engine.Jobs(c.visibility(ctx)), c.ReadsAll(ctx)) {
			if !yield(job) {
				return
			}
		}
		for _, job := range c.homeJobs(ctx) {
			if !yield(job) {
				return
			}
		}
	}
}

func (c *Caller) shownJobs(jobs iter.Seq[*engine.JobInfo], readsAll bool) iter.Seq[*engine.JobInfo] {
	return func(yield func(*engine.JobInfo) bool) {
		for job := range jobs {
			if job.Exception != "" && job.User != "" && job.User != c.account.Name && !readsAll {
				job.Exception = secrets.Hidden
			}
			if !yield(job) {
				return
			}
		}
	}
}

// PendingJobs yields the unfinished jobs of the runners that the account may see. It
// hides the query and the error of another user's job as Jobs does.
func (c *Caller) PendingJobs(ctx context.Context) iter.Seq[*engine.PendingJob] {
	return c.shownPending(c.engine.PendingJobs(c.visibility(ctx)), c.ReadsAll(ctx))
}

func (c *Caller) shownPending(jobs iter.Seq[*engine.PendingJob], readsAll bool) iter.Seq[*engine.PendingJob] {
	return func(yield func(*engine.PendingJob) bool) {
		for job := range jobs {
			if job.User != c.account.Name && !readsAll {
				hideTexts(job)
			}
			if !yield(job) {
				return
			}
		}
	}
}

func hideTexts(job *engine.PendingJob) {
	job.Query = secrets.Hidden
	if job.LastError != "" {
		job.LastError = secrets.Hidden
	}
}

// Recount brings the Unresolved of Runners up to date, if history answers within a moment.
func (c *Caller) Recount(ctx context.Context) { c.engine.Recount(ctx) }

// History is the rows of the job history that an account may see.
type History struct {
	// Rows is a table or a subquery, for a FROM clause on the home server.
	Rows string
	// Relay is set if the account itself cannot read Rows, or might reach a node that lacks some. It
	// runs as the service account, so it must be sent no expression of the user's.
	Relay *history.Locator
}

// History returns the account's own jobs, or all if it may read the query log.
// Every job that has ended by now is among them, or on a standby every job whose row the leader has sent.
func (c *Caller) History(ctx context.Context) (History, error) {
	err := c.engine.History().Flush(ctx)
	if errors.Is(err, store.ErrAway) {
		c.client.Notify(sqlstate.Warningf(sqlstate.Warning,
			"the rows of the latest jobs are missing, until the shared state can be reached again"))
	} else if err != nil {
		return History{}, err
	}
	if count := c.engine.History().SetAside(); count > 0 {
		c.client.Notify(sqlstate.Warningf(sqlstate.Warning,
			"%d rows are missing from the history, since the home server refuses them", count))
	}
	readsAll, err := c.account.Has(ctx, home.QueryLog)
	if err != nil {
		return History{}, err
	}
	table := c.engine.History().Table()
	visible := History{Rows: c.engine.History().Source("")}
	if !readsAll {
		// PREWHERE goes first, so that the user's own conditions never meet
		// another's row: one that failed would quote it.
		visible.Rows = c.engine.History().Source("PREWHERE user = " + sqllex.QuoteString(c.account.Name))
	}
	direct, err := c.account.Has(ctx, home.OnTable("SELECT", table.Database, table.Table))
	if locator := c.engine.History().Locator; !direct || !locator.IsOnEveryNode() {
		visible.Relay = locator
	}
	return visible, err
}
