package console

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

const (
	listedAttempts     = 200
	listedDependencies = 50
	listedServers      = 1000
)

// jobPage is a job with its retries.
type jobPage struct {
	// ID is the one that it first had.
	ID     uint64
	Badge  badge
	Runner runnerdef.Name
	// RunnerURL is empty if the runner is gone, or may not be seen.
	RunnerURL          string
	User, RunAs        string
	Queued             time.Time
	Row                engine.Row
	MaySteer, MayQueue bool
	MayCancel          bool

	Parts []engine.PendingJob
	// Unresolved has the servers on which its work is undone, and Outcomes all on which it has ended.
	Unresolved, Outcomes []history.Outcome
	Attempts             []history.Attempt
	// LatestID is that of its last attempt in history.
	LatestID     uint64
	Dependencies []dependency
	// MoreDependencies counts those that are not listed.
	MoreDependencies int64
	HistoryErr       error
}

type dependency struct {
	ID    uint64
	Name  string
	Badge badge
}

// viewJob fails alike for a job that does not exist, and for one that the account may not see.
func viewJob(ctx context.Context, caller *control.Caller, id uint64) (*control.JobView, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, historyPatience, errHistoryAway)
	defer cancel()
	job, err := caller.ViewJob(ctx, id)
	if job == nil && err == nil {
		err = sqlstate.Errorf(sqlstate.UndefinedObject, "there is no job %d, or you may not see it", id)
	}
	return job, err
}

// showJob makes the whole page a reading, since it takes history to tell who may see it.
func showJob(v *visit) error {
	id, err := wholeNumber("a job's id", v.r.PathValue("id"))
	if err != nil {
		return err
	}
	account := v.session.account
	caller := v.console.Control.As(account, &client{})
	page := v.console.readings.get(v.ctx, readingRequest{
		key:     readingKey{account: account, readsAll: caller.ReadsAll(v.ctx), what: jobURL(id)},
		isPaced: isLive(v.r), patience: wholePatience,
		read: func(ctx context.Context) (r reading) {
			page, err := readJob(ctx, caller, account.Name, id)
			if err != nil {
				return reading{Err: err}
			}
			if page.RunnerURL != "" {
				r.Trail = []link{{Text: page.Runner.String(), URL: page.RunnerURL}}
			}
			r.Upper, r.Err = fragment("job", page)
			return r
		},
	})
	if page.Err != nil {
		return page.Err
	}
	title := fmt.Sprint("Job ", id)
	trail := slices.Concat(page.Trail, []link{{Text: title, URL: jobURL(id)}})
	v.renderLive("reading", v.frame(title, trail...), page)
	return nil
}

func readJob(ctx context.Context, caller *control.Caller, user string, id uint64) (*jobPage, error) {
	job, err := viewJob(ctx, caller, id)
	if err != nil {
		return nil, err
	}
	page := &jobPage{ID: job.Root, Parts: job.Pending.Parts, HistoryErr: job.HistoryErr}
	var needed []uint64
	if page.Parts != nil {
		page.Row, page.User, page.Queued = job.Pending.Row, page.Parts[0].User, page.Parts[0].Scheduled
		needed = job.Pending.Dependencies
	}
	if job.History != nil {
		page.HistoryErr = page.addHistory(ctx, job.History)
	}
	if page.Parts == nil && page.Attempts == nil {
		return nil, cmp.Or(page.HistoryErr, errNoPage)
	}
	if page.Attempts != nil && needed == nil {
		needed = page.Attempts[0].Dependencies
	}
	if err := page.addDependencies(ctx, job, needed); err != nil {
		page.HistoryErr = err
	}
	if job.Runner != nil {
		page.Runner, page.RunnerURL = job.Runner.Name, runnerURL(job.Runner.Name)
		page.MaySteer, page.MayQueue = caller.MaySteer(ctx, page.Runner), caller.MayQueue(ctx, page.Runner)
	}
	page.MayCancel = page.MaySteer || page.User == user
	page.Badge = page.badge()
	return page, nil
}

func (page *jobPage) addHistory(ctx context.Context, past *history.View) (err error) {
	if page.Attempts, err = past.Attempts(ctx, listedAttempts); err != nil || page.Attempts == nil {
		return err
	}
	last := &page.Attempts[0]
	page.LatestID, page.User, page.RunAs = last.JobID, last.User, last.RunAs
	page.Queued = page.Attempts[len(page.Attempts)-1].Scheduled
	page.Runner = runnerdef.Name{Database: last.RunnerDatabase, Table: last.Runner}
	page.Row = engine.Row{
		Query: last.Query, Cleanup: last.Cleanup, Database: last.Database, Settings: last.Settings(), Name: last.Name,
		DependsOn: last.DependsOn, EventTime: last.EventTime(),
		RunAt: last.NotBefore(), Shard: int(last.RequestedShard),
	}
	page.Outcomes, err = past.Outcomes(ctx, history.Filter{}, 0, listedServers)
	for _, outcome := range page.Outcomes {
		if state := history.State(outcome.State); state == history.StateFailed || state == history.StateInDoubt {
			page.Unresolved = append(page.Unresolved, outcome)
		}
	}
	return err
}

func (page *jobPage) addDependencies(ctx context.Context, job *control.JobView, ids []uint64) error {
	page.MoreDependencies = int64(max(len(ids)-listedDependencies, 0))
	ids = ids[:min(len(ids), listedDependencies)]
	ended := map[uint64][]history.Outcome{}
	var err error
	if job.History != nil && len(ids) > 0 {
		ended, err = job.History.OutcomesOf(ctx, ids)
	}
	for _, id := range ids {
		needed := dependency{ID: id, Badge: worstOf(ended[id])}
		if ended[id] != nil {
			needed.Name = ended[id][0].Name
		}
		if job.Runner != nil {
			if name, isPending := job.Runner.PendingName(id); isPending {
				needed.Name, needed.Badge = name, badge{"Pending", busy}
			}
		}
		page.Dependencies = append(page.Dependencies, needed)
	}
	return err
}

func (page *jobPage) badge() badge {
	switch {
	case slices.ContainsFunc(page.Parts, func(part engine.PendingJob) bool { return part.WaitReason == "" }):
		return badge{"Running", busy}
	case page.Parts != nil:
		return badge{"Pending", busy}
	}
	return worstOf(page.Outcomes)
}

// worstOf gives a job the state of the server that most needs a person.
func worstOf(outcomes []history.Outcome) badge {
	for _, look := range cellStates {
		if slices.ContainsFunc(outcomes, func(o history.Outcome) bool { return o.State == string(look.state) }) {
			return stateBadge(string(look.state))
		}
	}
	return badge{"Not known", quiet}
}

// ResolveURL leads to settling the job on one of its servers.
func (page *jobPage) ResolveURL(on history.Outcome, as string) string {
	values := url.Values{"as": {as}}
	if len(page.Outcomes) > 1 && on.Shard != 0 {
		values.Set("shard", fmt.Sprint(on.Shard))
		values.Set("replica", on.Replica)
	}
	return jobURL(page.LatestID) + "/resolve?" + values.Encode()
}

// MayRetry says whether a retry could do anything.
func (page *jobPage) MayRetry() bool {
	return page.MayQueue && page.Parts == nil && page.Badge.Tone != good
}
