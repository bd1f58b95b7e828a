// Package history keeps the outcome of every job in a table on the home
// server. Rows travel in batches, wait on disk while the server is away, and
// arrive exactly once.
package history

import (
	"time"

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

// Effect is what an attempt did to its target.
type Effect uint8

// The effects, numbered as in the table.
const (
	// NoEffect is proven: the job is a read, was not sent, or was refused before it began.
	NoEffect Effect = iota
	PossibleEffect
	FullEffect
)

// String returns the effect as the table spells it.
func (e Effect) String() string { return [...]string{"none", "possible", "full"}[e] }

// Slot tells a job's work on one server from that on its others, also through retries. It has the numbers that
// the shard and the replica first had. Each is 0 unless the runner's jobs go to all of them.
type Slot uint32

// NewSlot takes numbers that count from 1.
func NewSlot(shard, replica int) Slot { return Slot(shard | replica<<16) }

// Shard is the column original_shard.
func (s Slot) Shard() int { return int(s & 0xffff) }

// Replica is the column original_replica.
func (s Slot) Replica() int { return int(s >> 16) }

// Record is a row: one attempt at a job on one server. [Columns] explains the fields.
type Record struct {
	Status  Status
	Effect  Effect
	JobID   uint64
	RetryOf uint64
	Attempt int
	IsFinal bool

	Runner                 runnerdef.Name
	RunnerID               uint64
	Proxy                  string
	User                   string
	RunAs                  string
	CanceledBy, ResolvedBy string

	Name string
	// Query, Cleanup and Settings are as inserted. Their secrets are masked on the way out.
	Query          string
	Cleanup        string
	Settings       []chconn.Setting
	Database       string
	DependsOn      []string
	Dependencies   []uint64
	OriginalTime   time.Time
	RunAt          time.Time
	RequestedShard int

	Cluster string
	Shard   int
	Slot    Slot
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

	// masked says that Append has come upon a secret.
	masked bool
}

// Append adds the record to rows, as RowBinary of the current [RowsVersion].
func (r *Record) Append(rows []byte) []byte {
	r.masked = r.Cleanup != "" && secrets.Mask(r.Cleanup) != r.Cleanup
	for i := range columns {
		if put := columns[i].put; put != nil {
			rows = put(rows, r)
		}
	}
	return rows
}

// noteMask returns masked, and notes whether it differs from the text as inserted.
func (r *Record) noteMask(inserted, masked string) string {
	r.masked = r.masked || masked != inserted
	return masked
}
