package history

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/internal/secrets"
)

// RowsVersion is the version of the rows that [Record.Append] makes. To add a
// column, put it last among the written ones, and give it this number raised by one.
const RowsVersion = 2

// Column is a column of the table.
type Column struct {
	Name, Type, Comment string
	// put appends the column's value as RowBinary. It is nil if the server fills the column in.
	put func(rows []byte, r *Record) []byte
	// derived is the server's value for a row that comes without one.
	derived string
	// since is the first RowsVersion that has the column, if it is not the first.
	since int
}

// Columns lists the table's columns. The caller must not change it.
func Columns() []Column { return columns }

// columnsOf lists the columns that rows of a version have, in their order there.
func columnsOf(version int) []Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return c.put == nil || c.since > version })
}

var columns = []Column{
	count("job_id", "The job, as in system.asynchronous_loader.", func(r *Record) uint64 { return r.JobID }),
	label("runner", "The runner table's name when the row was written.",
		func(r *Record) string { return r.Runner.Table }),
	label("runner_database", "The runner table's database.", func(r *Record) string { return r.Runner.Database }),
	text("name", "The job's name, if it has one.", func(r *Record) string { return r.Name }),
	label("user", "Who first queued the job.", func(r *Record) string { return r.User }),
	oneByte("status", "Enum8('OK' = 1, 'FAILED' = 2, 'CANCELED' = 3, 'DISCARDED' = 4, 'UNKNOWN' = 5)",
		"How the attempt ended. UNKNOWN was sent and never answered.", func(r *Record) Status { return r.Status }),
	text("query", "The query, with its secrets masked.",
		func(r *Record) string { return r.noteMask(r.Query, secrets.Mask(r.Query)) }),
	label("database", "The job's default database.", func(r *Record) string { return r.Database }),
	{
		Name: "settings", Type: "Map(LowCardinality(String), String)", put: putSettings,
		Comment: "The job's settings, with their secrets masked.",
	},
	list("depends_on", "Array(String)", "The names of the jobs that had to end OK first.", putString,
		func(r *Record) []string { return r.DependsOn }),
	list("dependencies", "Array(UInt64)", "The ids of those jobs.", binary.LittleEndian.AppendUint64,
		func(r *Record) []uint64 { return r.Dependencies }),
	small("exception_code", "Int32", "ClickHouse's error code, or 0.", func(r *Record) int { return int(r.Code) }),
	text("exception", "Why the attempt did not end OK.", func(r *Record) string { return r.Exception }),
	label("cluster", "The runner's cluster; empty for the home server.", func(r *Record) string { return r.Cluster }),
	small("shard", "UInt32", "The shard, from 1; 0 for the home server, or if none was picked.",
		func(r *Record) int { return r.Shard }),
	label("replica", "The address of the server that was asked, or of one that would have been.",
		func(r *Record) string { return r.Replica }),
	text("query_id", "The query's id on that server; empty if it was not sent.",
		func(r *Record) string { return r.QueryID }),
	small("attempt", "UInt32", "The attempt on this server, from 1.", func(r *Record) int { return r.Attempt }),
	flag("is_final", "1 for the job's outcome on this server, 0 if another attempt followed.",
		func(r *Record) bool { return r.IsFinal }),
	count("retry_of", "For a job queued by SYSTEM RETRY, the id that it first had; otherwise 0.",
		func(r *Record) uint64 { return r.RetryOf }),
	optionalMoment("original_time", "The event_time that the job was inserted with.",
		func(r *Record) time.Time { return r.OriginalTime }),
	moment("schedule_time", "When the job was queued.", func(r *Record) time.Time { return r.Scheduled }),
	optionalMoment("start_time", "When the attempt began; NULL if the job did not run.",
		func(r *Record) time.Time { return r.Started }),
	moment("finish_time", "When it ended.", func(r *Record) time.Time { return r.Finished }),
	millis("lag_ms", "How long after it was due the attempt began.", func(r *Record) time.Duration { return r.Lag }),
	millis("duration_ms", "How long the query took, from sending it to its answer.",
		func(r *Record) time.Duration { return r.Duration }),
	count("read_rows", "Rows that the query read.", func(r *Record) uint64 { return r.Progress.ReadRows }),
	count("read_bytes", "Bytes that it read.", func(r *Record) uint64 { return r.Progress.ReadBytes }),
	count("written_rows", "Rows that it wrote.", func(r *Record) uint64 { return r.Progress.WrittenRows }),
	count("written_bytes", "Bytes that it wrote.", func(r *Record) uint64 { return r.Progress.WrittenBytes }),
	count("result_rows", "Rows that came back, which they do only to be compared.",
		func(r *Record) uint64 { return r.Progress.ResultRows }),
	count("result_bytes", "Bytes that came back.", func(r *Record) uint64 { return r.Progress.ResultBytes }),
	label("verdict", "With compare_with: same, renamed, order_dependent, different, unstable, error_new, "+
		"error_gone, error_changed, error_same or skipped.", func(r *Record) string { return r.Verdict }),
	text("verdict_detail", "The reason for the verdict, and a few of the rows that differ.",
		func(r *Record) string { return r.VerdictDetail }),
	millis("baseline_duration_ms", "How long the query took on the baseline.",
		func(r *Record) time.Duration { return r.BaselineDuration }),
	count("baseline_read_rows", "Rows that it read on the baseline.",
		func(r *Record) uint64 { return r.BaselineProgress.ReadRows }),
	count("baseline_read_bytes", "Bytes that it read on the baseline.",
		func(r *Record) uint64 { return r.BaselineProgress.ReadBytes }),
	text("baseline_exception", "The baseline's error.", func(r *Record) string { return r.BaselineException }),
	flag("is_masked", "1 if the job had a secret or its text was cut, so that it cannot be retried from here.",
		func(r *Record) bool { return r.masked }),
	label("run_as", "The home server's user that ran the job; empty for a cluster and for SQL SECURITY NONE.",
		func(r *Record) string { return r.RunAs }),
	count("runner_id", "Identifies the runner table through renames.", func(r *Record) uint64 { return r.RunnerID }),
	label("proxy", "Identifies the clickrunner that ran the job.", func(r *Record) string { return r.Proxy }),

	oneByte("effect", "Enum8('none' = 0, 'possible' = 1, 'full' = 2)",
		"What the attempt did to the target: none is proven, and full means that it ended OK.",
		func(r *Record) Effect { return r.Effect }).addedIn(2, derivedEffect),
	text("cleanup", "The SQL that undoes a partial run, with its secrets masked.",
		func(r *Record) string { return secrets.Mask(r.Cleanup) }).addedIn(2, "''"),
	label("canceled_by", "The person who cancelled the job, or a job that it depends on.",
		func(r *Record) string { return r.CanceledBy }).
		addedIn(2, "if(status = 'CANCELED' AND exception LIKE '%cancelled: SYSTEM CANCEL%', '(unknown)', '')"),
	label("resolved_by", "For a row that settles an outcome afterwards: who ran SYSTEM RESOLVE, or clickrunner.",
		func(r *Record) string { return r.ResolvedBy }).addedIn(2, "''"),
	small("original_shard", "UInt32", "With shard = 'all', the number that this shard had when the job first ran.",
		func(r *Record) int { return r.Slot.Shard() }).addedIn(2, "shard"),
	small("original_replica", "UInt32",
		"With replica = 'all', this replica's number in its shard when the job first ran.",
		func(r *Record) int { return r.Slot.Replica() }).addedIn(2, "0"),
	small("requested_shard", "UInt32", "The shard that the job was inserted with, or 0.",
		func(r *Record) int { return r.RequestedShard }).addedIn(2, "0"),
	optionalMoment("run_at", "The run_at that the job was inserted with.",
		func(r *Record) time.Time { return r.RunAt }).addedIn(2, "NULL"),

	{Name: "batch", Type: labelType, Comment: "Identifies the write that brought the row.", derived: "queryID()"},
	{Name: "event_date", Type: "Date", Comment: "The date of finish_time.", derived: "toDate(finish_time)"},
	{Name: "event_time", Type: "DateTime", Comment: "finish_time, to the second.", derived: "toDateTime(finish_time)"},
}

// derivedEffect takes every query that was sent for a write, unless it is plainly a read.
const derivedEffect = `multiIf(status = 'OK', 'full', query_id = '', 'none',
	match(query, '(?i)^([\\s(]|--.*\\n|/\\*[^*]*\\*/)*(SELECT|WITH|SHOW|DESCRIBE|EXISTS)\\b') AND
	NOT match(query, '(?i)\\b(INTO|PARALLEL|executable|generateSerialID)\\b'), 'none', 'possible')`

// addedIn gives a column the version that first has it, and its value in the rows of older ones.
func (c Column) addedIn(version int, derived string) Column {
	c.since, c.derived = version, derived
	return c
}

const labelType = "LowCardinality(String)"

func newColumn[T any](name, chType, comment string, put func([]byte, T) []byte, get func(*Record) T) Column {
	return Column{Name: name, Type: chType, Comment: comment, put: func(rows []byte, r *Record) []byte {
		return put(rows, get(r))
	}}
}

func text(name, comment string, get func(*Record) string) Column {
	return newColumn(name, "String", comment, putString, get)
}

func label(name, comment string, get func(*Record) string) Column {
	return newColumn(name, labelType, comment, putString, get)
}

func count(name, comment string, get func(*Record) uint64) Column {
	return newColumn(name, "UInt64", comment, binary.LittleEndian.AppendUint64, get)
}

func small(name, chType, comment string, get func(*Record) int) Column {
	put := func(rows []byte, n int) []byte { return binary.LittleEndian.AppendUint32(rows, uint32(n)) }
	return newColumn(name, chType, comment, put, get)
}

func oneByte[T ~uint8](name, chType, comment string, get func(*Record) T) Column {
	return newColumn(name, chType, comment, func(rows []byte, n T) []byte { return append(rows, byte(n)) }, get)
}

func flag(name, comment string, get func(*Record) bool) Column {
	return newColumn(name, "UInt8", comment, putFlag, get)
}

func moment(name, comment string, get func(*Record) time.Time) Column {
	return newColumn(name, "DateTime64(6)", comment, putMoment, get)
}

func optionalMoment(name, comment string, get func(*Record) time.Time) Column {
	return newColumn(name, "Nullable(DateTime64(6))", comment, func(rows []byte, t time.Time) []byte {
		if t.IsZero() {
			return putFlag(rows, true)
		}
		return putMoment(putFlag(rows, false), t)
	}, get)
}

func millis(name, comment string, get func(*Record) time.Duration) Column {
	return newColumn(name, "Float64", comment, func(rows []byte, d time.Duration) []byte {
		return binary.LittleEndian.AppendUint64(rows, math.Float64bits(float64(d.Microseconds())/1000))
	}, get)
}

func list[T any](name, chType, comment string, put func([]byte, T) []byte, get func(*Record) []T) Column {
	return newColumn(name, chType, comment, func(rows []byte, values []T) []byte {
		rows = binary.AppendUvarint(rows, uint64(len(values)))
		for _, value := range values {
			rows = put(rows, value)
		}
		return rows
	}, get)
}

func putSettings(rows []byte, r *Record) []byte {
	rows = binary.AppendUvarint(rows, uint64(len(r.Settings)))
	for _, setting := range r.Settings {
		rows = putString(rows, setting.Name)
		rows = putString(rows, r.noteMask(setting.Value, secrets.MaskSetting(setting.Name, setting.Value)))
	}
	return rows
}

func putString(rows []byte, s string) []byte {
	return append(binary.AppendUvarint(rows, uint64(len(s))), s...)
}

func putMoment(rows []byte, t time.Time) []byte {
	return binary.LittleEndian.AppendUint64(rows, uint64(t.UnixMicro()))
}

func putFlag(rows []byte, set bool) []byte {
	if set {
		return append(rows, 1)
	}
	return append(rows, 0)
}
