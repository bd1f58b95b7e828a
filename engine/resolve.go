package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Resolution is a person's word on a job that has not ended OK.
type Resolution struct {
	JobID uint64
	// Shard and Replica narrow it to some of the servers on which it has not, unless they are zero.
	Shard   int
	Replica string
	// Done says that its work is done. Otherwise it has left no effect.
	Done bool
}

// RunnerOf finds the runner of a job that is pending or in the history. It returns nil if there is none.
func (e *Engine) RunnerOf(ctx context.Context, jobID uint64) (*Runner, error) {
	if pending, found := e.FindJob(jobID); found {
		return pending.Runner, nil
	}
	id, found, err := e.history.RunnerOf(ctx, jobID, jobID)
	if !found {
		return nil, err
	}
	for _, t := range e.sortedTables() {
		if t.ID == id && t.attached() {
			return e.Runner(ctx, t.Name)
		}
	}
	return nil, nil
}

// Resolve adds a history row for each share that the resolution covers.
func (s *Session) Resolve(ctx context.Context, r *Runner, resolution Resolution) error {
	r.requeuing.Lock()
	defer r.requeuing.Unlock()
	e := s.engine
	plan, err := s.readLineages(ctx, r)
	if err != nil {
		return err
	}
	shares, err := plan.sharesToResolve(resolution)
	if err != nil {
		return err
	}
	if err := e.history.RequireColumns(); err != nil {
		return err
	}
	l := plan.byID[resolution.JobID]
	if err := plan.checkRollout(l, shares, resolution); err != nil {
		return err
	}
	err = e.history.Jobs(ctx, r.id, l.latest, l.latest, func(job history.Inserted) error {
		for _, share := range shares {
			record := resolutionOf(l, share, &job, resolution.Done, s.sender(r).user)
			record.Runner, record.Cluster, record.Proxy = r.Name(), r.Options().Cluster, e.instance
			e.writeResolution(&record)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if resolution.Done && len(shares) == len(l.shares)-countDone(l.shares) {
		r.excuse(l)
	}
	return e.history.Flush(ctx)
}

func countDone(shares []history.Share) (done int) {
	for _, s := range shares {
		if s.Done {
			done++
		}
	}
	return done
}

func (plan *retryPlan) sharesToResolve(resolution Resolution) (shares []*history.Share, _ error) {
	id := resolution.JobID
	refuse := func(format string) *sqlstate.Error {
		return sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState, format, id)
	}
	pendingHint := "Wait for it, or cancel it first."
	l := plan.byID[id]
	if _, isPending := plan.session.engine.FindJob(id); isPending {
		return nil, refuse("job %d is still pending").WithHint(pendingHint)
	}
	if l == nil || l.isDone() {
		return nil, refuse("job %d has ended OK, so there is nothing to resolve")
	}
	for i := range l.shares {
		s := &l.shares[i]
		switch {
		case s.Done, resolution.Shard != 0 && int(s.Shard) != resolution.Shard:
		case resolution.Replica != "" && s.Replica != resolution.Replica:
		case plan.isUnderWay(l, s):
			return nil, refuse("a retry of job %d is still pending").WithHint(pendingHint)
		case plan.committing[s.Latest]:
			return nil, refuse("the staged rows of job %d are yet to be added to its table").
				WithHint("That is done as soon as its server allows. To give it up, drop its staging table.")
		default:
			shares = append(shares, s)
		}
	}
	if len(shares) == 0 && resolution.Replica != "" {
		return nil, sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState,
			"job %d has nothing to resolve on replica %s", id, resolution.Replica)
	}
	if len(shares) == 0 {
		return nil, refuse(fmt.Sprintf("job %%d has nothing to resolve on shard %d", resolution.Shard))
	}
	return shares, nil
}

// checkRollout keeps a word that is meant for the server where a rollout stopped from also
// vouching for those that the job never reached.
func (plan *retryPlan) checkRollout(l *lineage, shares []*history.Share, resolution Resolution) error {
	wasSent := func(s *history.Share) bool { return s.QueryID != "" }
	sent := slices.IndexFunc(shares, wasSent)
	if !resolution.Done || plan.runner.Options().Rollout == runnerdef.Parallel || sent < 0 ||
		!slices.ContainsFunc(shares, func(s *history.Share) bool { return !wasSent(s) }) {
		return nil
	}
	return sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState,
		"job %d has run on some of those servers, and its rollout never reached the others", l.latest).
		WithHint(fmt.Sprintf("Name the server: SYSTEM RESOLVE JOB %d SHARD %d REPLICA %s AS OK. "+
			"SYSTEM RETRY then goes on with the others.", l.latest,
			shares[sent].Shard, sqllex.QuoteString(shares[sent].Replica)))
}

func resolutionOf(l *lineage, s *history.Share, job *history.Inserted, done bool, by string) history.Record {
	record := history.Record{
		Status: history.OK, Effect: history.FullEffect, IsFinal: true, ResolvedBy: by,
		JobID: s.Latest, Attempt: int(s.Attempt) + 1, RunnerID: s.RunnerID, User: l.user,
		Name: job.Name, Query: job.Query, Cleanup: job.Cleanup, Settings: job.Settings(), Database: job.Database,
		DependsOn: job.DependsOn, OriginalTime: job.EventTime(),
		RunAt: job.NotBefore(), RequestedShard: int(job.RequestedShard),
		Shard: int(s.Shard), Slot: s.Slot(), Replica: s.Replica,
		Scheduled: job.Scheduled, Finished: time.Now(),
	}
	if s.Latest != s.Root {
		record.RetryOf = s.Root
	}
	if !done {
		record.Status, record.Effect = history.Failed, history.NoEffect
		record.Exception = "Resolved as having had no effect"
	}
	return record
}

// writeResolution adds a row to the history of a job that has ended.
func (e *Engine) writeResolution(record *history.Record) {
	switch {
	case e.state != nil:
		e.store.AddHistory(record.Append(nil))
	case e.journal != nil:
		e.journal.Write(record.Append(nil))
	default:
		return
	}
	for _, t := range e.sortedTables() {
		if r := t.runner.Load(); r != nil && r.id == record.RunnerID {
			r.unresolved.changes.Add(1)
		}
	}
}

// excuse lets later jobs depend on one that has been resolved as OK.
func (r *Runner) excuse(l *lineage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if listed := r.named.find(l.shares[0].Name); listed != nil && listed.ID() == l.latest {
		listed.excused = true
	}
}
