package control

import (
	"context"
	"time"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/loader"
)

const (
	// HomeIDOffset is added to the ids of the home server's jobs and pools. It is past any id of ours.
	HomeIDOffset = 9_002_000_000_000_000
	// homeJobsPatience keeps a home server that is down from holding up the listing of our own jobs.
	homeJobsPatience = 2 * time.Second
)

// homeJob is a row of the home server's system.asynchronous_loader.
type homeJob struct {
	Name              string     `ch:"job"`
	ID                uint64     `ch:"job_id"`
	Dependencies      []uint64   `ch:"dependencies"`
	DependenciesLeft  uint64     `ch:"dependencies_left"`
	Status            int8       `ch:"status_number"`
	IsExecuting       uint8      `ch:"is_executing"`
	IsBlocked         uint8      `ch:"is_blocked"`
	IsReady           uint8      `ch:"is_ready"`
	Elapsed           float64    `ch:"elapsed"`
	PoolID            uint64     `ch:"pool_id"`
	Pool              string     `ch:"pool"`
	Priority          int64      `ch:"priority"`
	ExecutionPoolID   uint64     `ch:"execution_pool_id"`
	ExecutionPool     string     `ch:"execution_pool"`
	ExecutionPriority int64      `ch:"execution_priority"`
	ReadySeqno        *uint64    `ch:"ready_seqno"`
	Waiters           uint64     `ch:"waiters"`
	Exception         *string    `ch:"exception"`
	Scheduled         time.Time  `ch:"schedule_time"`
	Enqueued          *time.Time `ch:"enqueue_time"`
	Started           *time.Time `ch:"start_time"`
	Ended             *time.Time `ch:"finish_time"`
}

const homeJobsQuery = `SELECT job, job_id, dependencies, dependencies_left, toInt8(status) AS status_number,
	is_executing, is_blocked, is_ready, elapsed, pool_id, pool, priority,
	execution_pool_id, execution_pool, execution_priority, ready_seqno, waiters, exception,
	schedule_time, enqueue_time, start_time, finish_time
FROM system.asynchronous_loader`

// homeJobs returns the jobs with which the home server loads its tables, if the account may read them there.
func (c *Caller) homeJobs(ctx context.Context) (jobs []*engine.JobInfo) {
	if !c.account.Sees(ctx, home.OnTable("SELECT", "system", "asynchronous_loader")) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, homeJobsPatience)
	defer cancel()
	rows, err := chconn.SelectAll[homeJob](ctx, c.account.Pool(), chconn.Query{Text: homeJobsQuery})
	if err != nil {
		c.client.Notify(sqlstate.Warningf(sqlstate.Warning, "the home server's own load jobs are left out: %v", err))
		return nil
	}
	for _, row := range rows {
		jobs = append(jobs, row.info())
	}
	return jobs
}

func (j *homeJob) info() *engine.JobInfo {
	info := &engine.JobInfo{ID: HomeIDOffset + j.ID, Name: j.Name, Exception: orZero(j.Exception), Info: loader.Info{
		Status: loader.Status(j.Status), State: j.state(), DependenciesLeft: int(j.DependenciesLeft),
		Elapsed: time.Duration(j.Elapsed * float64(time.Second)),
		Pool:    loader.PoolInfo{ID: HomeIDOffset + j.PoolID, Name: j.Pool, Priority: j.Priority},
		ExecutionPool: loader.PoolInfo{
			ID: HomeIDOffset + j.ExecutionPoolID, Name: j.ExecutionPool, Priority: j.ExecutionPriority,
		},
		ReadySeqno: orZero(j.ReadySeqno), Waiters: int(j.Waiters),
		Scheduled: j.Scheduled, Enqueued: orZero(j.Enqueued), Started: orZero(j.Started), Ended: orZero(j.Ended),
	}}
	for _, id := range j.Dependencies {
		info.Dependencies = append(info.Dependencies, HomeIDOffset+id)
	}
	return info
}

func (j *homeJob) state() loader.State {
	switch {
	case j.IsExecuting != 0:
		return loader.Executing
	case j.IsBlocked != 0:
		return loader.Blocked
	case j.IsReady != 0:
		return loader.Ready
	}
	return loader.Finished
}

func orZero[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}
