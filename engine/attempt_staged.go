package engine

import (
	"context"
	"errors"

	"github.com/clickrunner/clickrunner/engine/dispatch"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/staging"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/chwrite"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

var errFillLost = cherr.Errorf(cherr.NetworkError,
	"The job was in flight when clickrunner stopped. Its rows were only staged, so its table is as it was")

// executeStaged runs an atomic job. Where it returns with the attempt's stage
// still open, the sweeper gets the staging table.
func (a *attempt) executeStaged(lane *dispatch.Lane) error {
	ctx, conn, table := context.Background(), lane.Conn(), staging.For(a.Query, a.QueryID, a.sent.Atomic)
	var partitions []string
	err := table.Create(ctx, conn)
	if err == nil {
		err = a.send(conn, table.Insert())
	}
	if err == nil {
		partitions, err = table.Partitions(ctx, conn)
	}
	if err == nil && a.sent.Atomic == runnerdef.Replace {
		err = a.claimPartitions(table.Target(a.Database), partitions)
	}
	if err == nil {
		err = lane.Shield() // from here on, a cancel would leave readers half of the rows
	}
	if err == nil {
		err = a.beginCommit(conn, table)
	}
	if errors.Is(err, errPostponed) {
		return err
	}
	if err != nil {
		a.interrupted = chconn.Unanswered(err)
		a.dropStaging(conn, table)
		return err
	}

	err = table.Commit(ctx, conn, partitions)
	if cherr.CodeOf(err) != 0 && table.Untouched(ctx, conn, partitions, err) && a.enterStage(store.InFlight) == nil {
		a.dropStaging(conn, table)
		return err
	}
	return a.endCommit(conn, table, err)
}

// resumeStaged goes on with an atomic attempt that a crash or a failed commit left open.
func (a *attempt) resumeStaged() error {
	switch a.sent.Stage {
	case store.InFlight:
		if a.mayArriveYet() {
			return errPostponed
		}
		a.interrupted = true
		return errFillLost
	case store.Committed:
		return nil
	}
	lane, _, err := a.connect(a.setup.Cluster)
	if err != nil {
		return err
	}
	defer lane.Release()
	a.reachedServer()
	if err := lane.Shield(); err != nil {
		return err
	}
	table := staging.For(a.Query, a.QueryID, a.sent.Atomic)
	return a.endCommit(lane.Conn(), table, table.Resume(context.Background(), lane.Conn()))
}

// endCommit takes the error of a commit, which has to be seen through if it can be.
func (a *attempt) endCommit(conn *chconn.Conn, table *staging.Table, err error) error {
	if err != nil {
		if (isTransient(err) || errors.Is(err, chwrite.ErrRunning)) && a.mayPostpone() {
			return errPostponed
		}
		return err
	}
	// Without this mark, a staging table that is gone could also have been dropped by hand.
	if err := a.enterStage(store.Committed); err != nil {
		return err
	}
	a.dropStaging(conn, table)
	return nil
}

func (a *attempt) enterStage(stage store.Stage) error {
	next := a.sent
	next.Stage = stage
	return a.advanceTo(next)
}

func (a *attempt) dropStaging(conn *chconn.Conn, table *staging.Table) {
	if table.Drop(context.Background(), conn, a.sent.Stage == store.Committed) == nil {
		a.sent.Stage = store.Answered
	}
}

// leavesCommit reports whether the attempt is ending with its commit unfinished.
func (a *attempt) leavesCommit() bool { return a.sent.Stage == store.Committing }

// resolveStaged says what an atomic attempt has come to that ends with its stage open.
func (a *attempt) resolveStaged(status history.Status, err error) (history.Status, error) {
	switch a.sent.Stage {
	case store.Committed:
		return history.OK, nil
	case store.Committing:
		a.Effect = history.PossibleEffect
		a.note = "Some of its staged rows may be in its table. clickrunner goes on trying to add the rest, " +
			"and then records the job as OK."
		return history.Unknown, err
	}
	if status == history.Unknown {
		status = history.Failed // since its table is known to be as it was
	}
	return status, err
}
