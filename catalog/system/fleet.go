package system

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/schedule"
	"github.com/clickrunner/clickrunner/internal/secrets"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

func schedulesTable() *Table {
	type row = schedule.Status
	const maybeSecond = "Nullable(DateTime)"
	text := func(name string, value func(row) string) memoryColumn[row] { return textColumn(name, "String", value) }
	count := func(name string, value func(row) int64) memoryColumn[row] { return integerColumn(name, "Int64", value) }
	list := func(ctx context.Context, viewer Viewer) iter.Seq[row] { return slices.Values(viewer.Schedules(ctx)) }
	return memoryTable("query_runner_schedules", list,
		text("database", func(s row) string { return s.Definition.Name.Database }),
		text("name", func(s row) string { return s.Definition.Name.Table }),
		text("runner_database", func(s row) string { return s.Definition.Runner.Database }),
		text("runner", func(s row) string { return s.Definition.Runner.Table }),
		text("user", func(s row) string { return s.Definition.User }),
		text("schedule", func(s row) string { return s.Definition.Timing.String() }),
		flagColumn("catch_up", func(s row) bool { return s.Definition.CatchUp }),
		text("query", func(s row) string { return secrets.MaskWith(s.Definition.Statement, sqllex.Standard) }),
		text("state", func(s row) string { return s.State }),
		flagColumn("is_stopped", func(s row) bool { return s.Stopped }),
		timeColumn("next_tick", maybeSecond, func(s row) time.Time { return s.Next }),
		timeColumn("last_tick", maybeSecond, func(s row) time.Time { return s.Last.Tick }),
		integerColumn("last_tick_job_id", "UInt64", func(s row) uint64 { return s.Last.FirstID }),
		count("last_jobs", func(s row) int64 { return int64(s.Last.Jobs) }),
		count("fired", func(s row) int64 { return s.Fired }),
		count("missed", func(s row) int64 { return s.Missed }),
		count("failures", func(s row) int64 { return int64(s.Failure.Count) }),
		timeColumn("last_error_tick", maybeSecond, func(s row) time.Time { return s.Failure.Tick }),
		timeColumn("last_error_time", maybeSecond, func(s row) time.Time { return s.Failure.At }),
		textColumn("last_error", "Nullable(String)", func(s row) string {
			return errorText(s.Failure.Err, s.Definition.Statement)
		}),
	)
}

func clustersTable() *Table {
	type row = engine.ReplicaHealth
	list := func(ctx context.Context, viewer Viewer) iter.Seq[row] { return slices.Values(viewer.Replicas(ctx)) }
	return memoryTable("query_runner_clusters", list,
		textColumn("cluster", "String", func(r row) string { return r.Cluster }),
		integerColumn("shard", "UInt32", func(r row) int { return r.Shard }),
		textColumn("replica", "String", func(r row) string { return r.Address }),
		flagColumn("is_up", func(r row) bool { return r.Err == nil }),
		textColumn("version", "Nullable(String)", func(r row) string { return r.Version }),
		integerColumn("busy_connections", "Int64", func(r row) int { return r.Busy }),
		textColumn("error", "Nullable(String)", func(r row) string { return errorText(r.Err, "") }),
	)
}

// errorText takes the query that the error is about, if any.
func errorText(err error, query string) string {
	if err == nil {
		return ""
	}
	return secrets.MaskMessage(err.Error(), query)
}
