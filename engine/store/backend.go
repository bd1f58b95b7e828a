package store

import (
	"encoding/binary"
	"errors"
	"slices"
)

// Backend is where a Store's entries are kept: values under keys, in a few buckets. It is safe for concurrent use.
type Backend interface {
	// Commit makes the writes in their order, all or none, and returns once they would outlast a power cut.
	// After an error none is made, unless it wraps ErrInDoubt. One commit at a time is under way.
	Commit(writes []Write) error
	// Scan visits the entries of a span in the order of their keys, until visit fails. visit must not keep its
	// arguments, nor use the Backend.
	Scan(span Span, visit func(key, value []byte) error) error
	Close() error
}

// The errors of a Backend that is reached over a network and shared with other proxies wrap these.
var (
	// ErrAway says that it cannot be used for now.
	ErrAway = errors.New("the shared state cannot be reached")
	// ErrInDoubt says that a commit may have been made. If it was not by the next commit, it never will be.
	ErrInDoubt = errors.New("it is not known whether the change was stored")
	// ErrDeposed says that no commit will succeed again.
	ErrDeposed = errors.New("this proxy no longer leads")
)

// Bucket is a kind of entry.
type Bucket string

// The buckets.
const (
	metaBucket      Bucket = "meta"
	tablesBucket    Bucket = "tables"
	droppedBucket   Bucket = "dropped" // the tables that are not listed, but whose queues have jobs yet to be recorded
	queuesBucket    Bucket = "queues"
	historyBucket   Bucket = "history"
	refusedBucket   Bucket = "refused" // rows of history that the home server does not take
	leftoversBucket Bucket = "leftovers"
	schedulesBucket Bucket = "schedules"
	stopsBucket     Bucket = "stops"
)

var buckets = []Bucket{
	metaBucket, tablesBucket, droppedBucket, queuesBucket, historyBucket, refusedBucket,
	leftoversBucket, schedulesBucket, stopsBucket,
}

// Span is the keys of a bucket from From up to, but without, To. A nil To is the bucket's end.
// Among the queues, it covers whole queues or one whole batch.
type Span struct {
	Bucket   Bucket
	From, To []byte
}

// Write stores Value under the key From or, if Removes is set, removes every entry of its span.
type Write struct {
	Span
	Value   []byte
	Removes bool
}

func put(bucket Bucket, key, value []byte) Write {
	return Write{Span: Span{Bucket: bucket, From: key}, Value: value}
}

func remove(span Span) Write { return Write{Span: span, Removes: true} }

// only is the span of one key.
func only(bucket Bucket, key []byte) Span {
	return Span{Bucket: bucket, From: key, To: append(slices.Clip(key), 0)}
}

func number(n uint64) []byte { return binary.BigEndian.AppendUint64(make([]byte, 0, 8), n) }

func readNumber(value []byte) uint64 {
	if len(value) != 8 {
		return 0
	}
	return binary.BigEndian.Uint64(value)
}
