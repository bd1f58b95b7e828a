package engine

import (
	"context"
	"errors"
	"time"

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
	a.repicks = maxBatchRows
	baseline := side{attempt: a, cluster: a.setup.CompareWith}
	target := side{attempt: a, cluster: a.setup.Cluster, isTarget: true}
	outcome := compare.Run(context.Background(), compare.Pair{
		Baseline: baseline.run, Target: target.run, Text: a.Query, TargetFirst: a.batch.runner.turn.Add(1)%2 == 0,
	})
	if errors.Is(outcome.Target.Err, errPostponed) {
		return errPostponed
	}
	if cause := a.job.Stopped(); cause != nil {
		return cause // one side or a rerun may have been cut short
	}
	a.Comparison, a.Verdict, a.VerdictDetail = &outcome,
		outcome.Verdict.String(), secrets.MaskMessage(outcome.Detail(), a.Query)
	a.Duration, a.Progress = target.duration, target.progress
	a.BaselineDuration, a.BaselineProgress = baseline.duration, baseline.progress
	if err := outcome.Baseline.Err; err != nil {
		a.BaselineException = a.describe(err)
	}
	if target.runs == 0 {
		return newCancellation(cherr.Readonly, "The job was not run: a runner with compare_with runs only reads")
	}
	return outcome.Target.Err
}

// side is one of the servers of a comparison, and what its first run cost.
type side struct {
	attempt  *attempt
	cluster  string
	isTarget bool

	runs     int
	duration time.Duration
	progress chconn.Progress
}

func (s *side) run(ctx context.Context, each func(*chblock.Block) error) (err error) {
	a := s.attempt
	s.runs++
	query := chconn.Query{Text: a.Query}
	for _, setting := range a.Settings {
		if setting.Name != "discard_query_data" {
			query.Settings = append(query.Settings, setting)
		}
	}
	var lane *dispatch.Lane
	if s.isTarget && s.runs == 1 {
		lane, err = a.connectTarget()
		query.ID = a.QueryID
	} else {
		lane, _, err = a.connect(s.cluster)
	}
	if err != nil {
		return err
	}
	defer lane.Release()

	var progress chconn.Progress
	sent := time.Now()
	if s.runs == 1 {
		defer func() { s.duration, s.progress = time.Since(sent), progress }()
	}
	stream, err := lane.Conn().Query(ctx, query)
	if err != nil {
		return err
	}
	defer stream.Close()
	if header := stream.Header(); header != nil {
		err = each(header)
	}
	if err == nil {
		err = stream.Each(ctx, each)
	}
	progress = stream.Progress()
	return err
}
