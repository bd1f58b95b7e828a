package system

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/loader"
)

func loaderTable() *Table {
	type job = *engine.JobInfo
	const maybeTime = "Nullable(DateTime64(6))"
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
		defined("sql_security", func(d *runnerdef.Definition) string { return string(d.Security) }),
		defined("definer", func(d *runnerdef.Definition) string { return d.Definer }),
		defined("comment", func(d *runnerdef.Definition) string { return d.Comment }),
		flagColumn("is_stopped", func(r runner) bool { return r.Stopped }),
		count("submitted", func(r runner) int64 { return r.Submitted }),
		count("succeeded", func(r runner) int64 { return r.Succeeded }),
		count("failed", func(r runner) int64 { return r.Failed }),
		count("canceled", func(r runner) int64 { return r.Canceled }),
		count("discarded", func(r runner) int64 { return r.Discarded }),
		count("pending", func(r runner) int64 { return r.Pending }),
		count("running", func(r runner) int64 { return r.Running }),
		count("spooled", func(r runner) int64 { return r.Spooled }),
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
