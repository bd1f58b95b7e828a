package system

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/secrets"
	"github.com/clickrunner/clickrunner/loader"
)

const maybeTime = "Nullable(DateTime64(6))"

// maybeFloatColumn gives NULL for a value that is not known.
func maybeFloatColumn[Row any](name string, value func(Row) (_ float64, isKnown bool)) memoryColumn[Row] {
	return columnOf(name, "Nullable(Float64)", func(column *chblock.Column, row Row) {
		if number, isKnown := value(row); isKnown {
			column.AppendFloat(number)
		} else {
			column.AppendNull()
		}
	})
}

func jobsTable() *Table {
	type job = *engine.PendingJob
	text := func(name string, value func(job) string) memoryColumn[job] { return textColumn(name, "String", value) }
	count := func(name string, value func(job) uint64) memoryColumn[job] {
		return integerColumn(name, "UInt64", value)
	}
	list := func(ctx context.Context, viewer Viewer) iter.Seq[job] { return viewer.PendingJobs(ctx) }
	return memoryTable("query_runner_jobs", list,
		count("job_id", func(j job) uint64 { return j.ID }),
		text("runner_database", func(j job) string { return j.Runner.Database }),
		text("runner", func(j job) string { return j.Runner.Table }),
		text("name", func(j job) string { return j.Name }),
		text("user", func(j job) string { return j.User }),
		text("query", func(j job) string { return j.Query }),
		integerColumn("shard", "UInt32", func(j job) int { return j.Shard }),
		text("replica", func(j job) string { return j.Replica }),
		text("query_id", func(j job) string { return j.QueryID }),
		integerColumn("attempt", "UInt32", func(j job) int { return j.Attempt }),
		text("state", func(j job) string {
			if j.WaitReason == "" {
				return "running"
			}
			return "pending"
		}),
		text("wait_reason", func(j job) string { return string(j.WaitReason) }),
		timeColumn("schedule_time", "DateTime64(6)", func(j job) time.Time { return j.Scheduled }),
		timeColumn("due_time", "DateTime64(6)", func(j job) time.Time { return j.Due }),
		timeColumn("start_time", maybeTime, func(j job) time.Time { return j.Started }),
		floatColumn("elapsed", func(j job) float64 {
			if j.Started.IsZero() {
				return 0
			}
			return time.Since(j.Started).Seconds()
		}),
		count("read_rows", func(j job) uint64 { return j.ReadRows }),
		count("read_bytes", func(j job) uint64 { return j.ReadBytes }),
		count("written_rows", func(j job) uint64 { return j.WrittenRows }),
		count("written_bytes", func(j job) uint64 { return j.WrittenBytes }),
		count("total_rows_approx", func(j job) uint64 { return j.TotalRows }),
		maybeFloatColumn("progress", func(j job) (float64, bool) {
			return min(float64(j.ReadRows)/float64(j.TotalRows), 1), j.TotalRows > 0
		}),
		text("last_error", func(j job) string { return j.LastError }),
	)
}

func loaderTable() *Table {
	type job = *engine.JobInfo
	list := func(ctx context.Context, viewer Viewer) iter.Seq[job] { return viewer.Jobs(ctx) }
	return memoryTable("asynchronous_loader", list,
		textColumn("job", "String", func(j job) string { return j.Name }),
		integerColumn("job_id", "UInt64", func(j job) uint64 { return j.ID }),
		columnOf("dependencies", "Array(UInt64)", func(column *chblock.Column, j job) {
			for _, id := range j.Dependencies {
				column.Children[0].AppendUint(id)
			}
			column.EndRow()
		}),
		integerColumn("dependencies_left", "UInt64", func(j job) int { return j.DependenciesLeft }),
		integerColumn("status", "Enum8('PENDING' = 0, 'OK' = 1, 'FAILED' = 2, 'CANCELED' = 3)",
			func(j job) int { return int(j.Status) }),
		flagColumn("is_executing", func(j job) bool { return j.State == loader.Executing }),
		flagColumn("is_blocked", func(j job) bool { return j.State == loader.Blocked || j.State == loader.Held }),
		flagColumn("is_ready", func(j job) bool { return j.State == loader.Ready }),
		floatColumn("elapsed", func(j job) float64 { return j.Elapsed.Seconds() }),
		integerColumn("pool_id", "UInt64", func(j job) uint64 { return j.Pool.ID }),
		textColumn("pool", "String", func(j job) string { return j.Pool.Name }),
		integerColumn("priority", "Int64", func(j job) int64 { return j.Pool.Priority }),
		integerColumn("execution_pool_id", "UInt64", func(j job) uint64 { return j.ExecutionPool.ID }),
		textColumn("execution_pool", "String", func(j job) string { return j.ExecutionPool.Name }),
		integerColumn("execution_priority", "Int64", func(j job) int64 { return j.ExecutionPool.Priority }),
		columnOf("ready_seqno", "Nullable(UInt64)", func(column *chblock.Column, j job) {
			if j.State == loader.Ready {
				column.AppendUint(j.ReadySeqno)
			} else {
				column.AppendNull()
			}
		}),
		integerColumn("waiters", "UInt64", func(j job) int { return j.Waiters }),
		textColumn("exception", "Nullable(String)", func(j job) string { return j.Exception }),
		timeColumn("schedule_time", "DateTime64(6)", func(j job) time.Time { return j.Scheduled }),
		timeColumn("enqueue_time", maybeTime, func(j job) time.Time { return j.Enqueued }),
		timeColumn("start_time", maybeTime, func(j job) time.Time { return j.Started }),
		timeColumn("finish_time", maybeTime, func(j job) time.Time { return j.Ended }),
	)
}

const unresolvedColumn = "unresolved"

func runnersTable() *Table {
	type runner = engine.Table
	text := func(name string, value func(runner) string) memoryColumn[runner] {
		return textColumn(name, "String", value)
	}
	defined := func(name string, value func(*runnerdef.Definition) string) memoryColumn[runner] {
		return text(name, func(r runner) string {
			if r.Definition == nil {
				return ""
			}
			return value(r.Definition)
		})
	}
	count := func(name string, value func(runner) int64) memoryColumn[runner] {
		return integerColumn(name, "Int64", value)
	}
	list := func(ctx context.Context, viewer Viewer) iter.Seq[runner] { return slices.Values(viewer.Runners(ctx)) }
	return memoryTable("query_runners", list,
		text("database", func(r runner) string { return r.Name.Database }),
		text("name", func(r runner) string { return r.Name.Table }),
		text("cluster", func(r runner) string { return r.Options.Cluster }),
		text("shard", func(r runner) string { return r.Options.Shard.String() }),
		text("mode", func(r runner) string { return r.Options.Mode() }),
		count("threads", func(r runner) int64 { return int64(r.Options.Threads) }),
		integerColumn("max_queue_size", "UInt64", func(r runner) uint64 { return r.Options.MaxQueueSize }),
		text("overflow", func(r runner) string { return string(r.Options.Overflow) }),
		count("priority", func(r runner) int64 { return r.Options.Priority }),
		floatColumn("speed", func(r runner) float64 { return r.Options.Speed }),
		floatColumn("max_queries_per_second", func(r runner) float64 { return r.Options.MaxQueriesPerSecond }),
		count("max_retries", func(r runner) int64 { return int64(r.Options.MaxRetries) }),
		flagColumn("durable", func(r runner) bool { return r.Options.Durable }),
		text("compare_with", func(r runner) string { return r.Options.CompareWith }),
		flagColumn("idempotent", func(r runner) bool { return r.Options.Idempotent }),
		text("atomic", func(r runner) string { return string(r.Options.Atomic) }),
		count("unreachable_timeout", func(r runner) int64 { return int64(r.Options.UnreachableTimeout.Seconds()) }),
		text("replica", func(r runner) string { return r.Options.Replica() }),
		text("rollout", func(r runner) string { return string(r.Options.Rollout) }),
		text("throttle_query", func(r runner) string { return secrets.Mask(r.Options.ThrottleQuery) }),
		count("max_consecutive_failures", func(r runner) int64 { return int64(r.Options.MaxConsecutiveFailures) }),
		flagColumn("unique_names", func(r runner) bool { return r.Options.UniqueNames }),
		defined("sql_security", func(d *runnerdef.Definition) string { return string(d.Security) }),
		defined("definer", func(d *runnerdef.Definition) string { return d.Definer }),
		defined("comment", func(d *runnerdef.Definition) string { return d.Comment }),
		flagColumn("is_stopped", func(r runner) bool { return r.Stopped }),
		text("stopped_by", func(r runner) string { return r.StoppedBy }),
		text("stop_reason", func(r runner) string { return r.StopReason }),
		count("submitted", func(r runner) int64 { return r.Submitted }),
		count("succeeded", func(r runner) int64 { return r.Succeeded }),
		count("failed", func(r runner) int64 { return r.Failed }),
		count("canceled", func(r runner) int64 { return r.Canceled }),
		count("discarded", func(r runner) int64 { return r.Discarded }),
		count("pending", func(r runner) int64 { return r.Pending }),
		count("running", func(r runner) int64 { return r.Running }),
		count("spooled", func(r runner) int64 { return r.Spooled }),
		count("skipped", func(r runner) int64 { return r.Skipped }),
		floatColumn("jobs_per_second", func(r runner) float64 { return r.JobsPerSecond }),
		maybeFloatColumn("eta", func(r runner) (float64, bool) { return r.ETA, r.ETAKnown }),
		columnOf(unresolvedColumn, "Nullable(Int64)", func(column *chblock.Column, r runner) {
			if r.UnresolvedKnown {
				column.AppendUint(uint64(r.Unresolved))
			} else {
				column.AppendNull()
			}
		}),
		textColumn("exception", "Nullable(String)", func(r runner) string {
			if r.Err == nil {
				return ""
			}
			return r.Err.Error()
		}),
	)
}
