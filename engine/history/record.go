// Package history keeps the outcome of every job in a table on the home
// server. Rows travel in batches, wait on disk while the server is away, and
// arrive exactly once.
package history

import (
	"math"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/secrets"
)

// Status is how an attempt ended.
type Status uint8

// The statuses, numbered as in the table.
const (
	OK Status = iota + 1
	Failed
	Canceled
	Discarded
	// Unknown is a query that was sent and never answered.
	Unknown
)

// String returns the status as the table spells it.
func (s Status) String() string {
	return [...]string{"", "OK", "FAILED", "CANCELED", "DISCARDED", "UNKNOWN"}[s]
}

// Record is a row: one attempt at a job on one shard. [Columns] explains the fields.
type Record struct {
	Status  Status
	JobID   uint64
	RetryOf uint64
	Attempt int
	IsFinal bool

	Runner   runnerdef.Name
	RunnerID uint64
	Proxy    string
	User     string
	RunAs    string

	Name string
	// Query and Settings are as inserted. Their secrets are masked on the way out.
	Query        string
	Settings     []chconn.Setting
	Database     string
	DependsOn    []string
	Dependencies []uint64
	OriginalTime time.Time

	Cluster string
	Shard   int
	Replica string
	QueryID string

	Scheduled, Started, Finished time.Time
	Lag, Duration                time.Duration
	Progress                     chconn.Progress

	// The writer of a record masks the secrets in the rest.
	Code              cherr.Code
	Exception         string
	Verdict           string
	VerdictDetail     string
	BaselineDuration  time.Duration
	BaselineProgress  chconn.Progress
	BaselineException string
}

// Append adds the record to rows, as RowBinary in the order of [Columns].
func (r *Record) Append(rows []byte) []byte {
	out := proto.Buffer{Buf: rows}
	out.PutUInt64(r.JobID)
	out.PutString(r.Runner.Table)
	out.PutString(r.Runner.Database)
	out.PutString(r.Name)
	out.PutString(r.User)
	out.PutUInt8(uint8(r.Status))

	query := secrets.Mask(r.Query)
	masked := query != r.Query
	out.PutString(query)
	out.PutString(r.Database)
	out.PutLen(len(r.Settings))
	for _, setting := range r.Settings {
		value := secrets.MaskSetting(setting.Name, setting.Value)
		masked = masked || value != setting.Value
		out.PutString(setting.Name)
		out.PutString(value)
	}
	out.PutLen(len(r.DependsOn))
	for _, name := range r.DependsOn {
		out.PutString(name)
	}
	out.PutLen(len(r.Dependencies))
	for _, id := range r.Dependencies {
		out.PutUInt64(id)
	}

	out.PutInt32(int32(r.Code))
	out.PutString(r.Exception)
	out.PutString(r.Cluster)
	out.PutUInt32(uint32(r.Shard))
	out.PutString(r.Replica)
	out.PutString(r.QueryID)
	out.PutUInt32(uint32(r.Attempt))
	out.PutBool(r.IsFinal)
	out.PutUInt64(r.RetryOf)

	putOptionalTime(&out, r.OriginalTime)
	out.PutInt64(r.Scheduled.UnixMicro())
	putOptionalTime(&out, r.Started)
	out.PutInt64(r.Finished.UnixMicro())
	putMilliseconds(&out, r.Lag)
	putMilliseconds(&out, r.Duration)
	for _, count := range [...]uint64{
		r.Progress.ReadRows, r.Progress.ReadBytes, r.Progress.WrittenRows, r.Progress.WrittenBytes,
		r.Progress.ResultRows, r.Progress.ResultBytes,
	} {
		out.PutUInt64(count)
	}

	out.PutString(r.Verdict)
	out.PutString(r.VerdictDetail)
	putMilliseconds(&out, r.BaselineDuration)
	out.PutUInt64(r.BaselineProgress.ReadRows)
	out.PutUInt64(r.BaselineProgress.ReadBytes)
	out.PutString(r.BaselineException)

	out.PutBool(masked)
	out.PutString(r.RunAs)
	out.PutUInt64(r.RunnerID)
	out.PutString(r.Proxy)
	return out.Buf
}

func putOptionalTime(out *proto.Buffer, t time.Time) {
	out.PutBool(t.IsZero())
	if !t.IsZero() {
		out.PutInt64(t.UnixMicro())
	}
}

func putMilliseconds(out *proto.Buffer, d time.Duration) {
	out.PutUInt64(math.Float64bits(float64(d.Microseconds()) / 1000))
}
