package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/engine/dispatch"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/secrets"
)

// compare runs the job on the baseline and the target. The error is the target's.
func (a *attempt) compare() error {
	// Both sides must go to the same shard, whichever is first.
	if _, err := a.route(a.setup.Cluster); err != nil {
		return err
	}
	// A job that is held back must not run on the baseline either.
	if a.setup.ThrottleQuery != "" || a.followsGroup() {
		lane, err := a.chooseServer()
		if err != nil {
			return err
		}
		lane.Release()
	}
	a.repicks = maxBatchRows
	baseline := side{attempt: a, cluster: a.setup.CompareWith}
	target := side{attempt: a, cluster: a.setup.Cluster, isTarget: true}
	settings := slices.DeleteFunc(slices.Clone(a.Settings), func(s chconn.Setting) bool {
		return s.Name == "discard_query_data"
	})
	r := a.batch.runner
	run := r.engine.compare
	if run == nil {
		run = r.advisor.Compare
	}
	outcome := run(context.Background(), compare.Pair{
		Baseline: compare.Server{Side: baseline.run, Settings: settings},
		Target:   compare.Server{Side: target.run, Settings: settings},
		Text:     a.Query, TargetFirst: r.turn.Add(1)%2 == 0,
	})
	if err := outcome.Target.Err; errors.Is(err, errPostponed) || isThrottled(err) {
		return err
	}
	if cause := a.job.Stopped(); cause != nil {
		return cause // one side or a rerun may have been cut short
	}
	a.Comparison, a.Verdict, a.VerdictDetail = &outcome,
		outcome.Verdict.String(), secrets.MaskMessage(outcome.Detail(), a.Query)
	a.Duration, a.Progress = outcome.Target.Duration, outcome.Target.Progress
	a.BaselineDuration, a.BaselineProgress = outcome.Baseline.Duration, outcome.Baseline.Progress
	if err := outcome.Baseline.Err; err != nil {
		a.BaselineException = a.describe(err)
	}
	if !target.ran {
		return newCancellation(cherr.Readonly, "The job was not run: a runner with compare_with runs only reads")
	}
	return outcome.Target.Err
}

// side is one of the servers of a comparison.
type side struct {
	attempt  *attempt
	cluster  string
	isTarget bool
	// ran says that the job's own query has been tried. Only its first run has the job's query id.
	ran bool
}

func (s *side) run(ctx context.Context, query chconn.Query, each func(*chblock.Block) error) (compare.Cost, error) {
	a := s.attempt
	var lane *dispatch.Lane
	var err error
	if s.isTarget && !s.ran && query.Text == a.Query {
		s.ran = true
		lane, err = a.connectTarget()
		query.ID = a.QueryID
	} else {
		lane, _, err = a.connect(s.cluster)
	}
	if err != nil {
		return compare.Cost{}, err
	}
	defer lane.Release()
	return compare.Ask(ctx, lane.Conn(), query, each)
}
