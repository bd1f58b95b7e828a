package engine

import (
	"encoding/binary"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/packed"
)

// Row is a row of a runner table: one job.
type Row struct {
	Query    string
	Database string
	Settings []chconn.Setting
	Name     string
	// DependsOn names jobs of the same submission, or earlier ones that are still listed.
	DependsOn []string
	// EventTime is absent if it is zero or the Unix epoch.
	EventTime time.Time
	// Cleanup undoes a partial run. It is run before each repeat.
	Cleanup string
	// Shard counts from 1. It is 0 for the runner's.
	Shard int
	// RunAt is the time before which it must not start. It is absent as EventTime is.
	RunAt time.Time

	// retryOf is the first id of a job that is queued again from history, and
	// shares are what is still owed of it.
	retryOf uint64
	shares  []share
}

// share is the part of a retried job that one server lacks.
type share struct {
	slot   history.Slot
	shard  int
	server string
	last   store.Sending
}

func (s *share) part() part {
	p := part{slot: s.slot, shard: uint16(s.shard), server: s.server}
	if s.last.Stage != store.NotSent {
		p.trouble = &trouble{last: s.last}
	}
	return p
}

// An encoded row is its length, a byte of these flags, the query, and then the
// parts that the flags announce. Durable queues and the journal store it, so it
// is part of their versions.
const (
	hasDatabase = 1 << iota
	hasSettings
	hasName
	hasDependsOn
	hasEventTime
	isRetry
	// These two are tagged fields. Their flags tell of them without decoding.
	hasShard
	hasRunAt

	rowHeader = 4
)

// Tagged fields follow, to the end of the row. A new field takes a new tag.
const (
	cleanupTag = iota + 1
	shareTag
	shardTag
	runAtTag
)

func isGiven(t time.Time) bool { return !t.IsZero() && t.UnixMicro() != 0 }

func flagsOf(encoded string) byte {
	if len(encoded) <= rowHeader {
		return 0
	}
	return encoded[rowHeader]
}

// encode appends the row to buffer, and also returns its flags.
func (r *Row) encode(buffer []byte) ([]byte, byte) {
	start, flags := len(buffer), byte(0)
	buffer = packed.AppendText(append(buffer, 0, 0, 0, 0, 0), r.Query)
	if r.Database != "" {
		flags |= hasDatabase
		buffer = packed.AppendTexts(buffer, r.Database)
	}
	if len(r.Settings) > 0 {
		flags |= hasSettings
		buffer = packed.AppendNumbers(buffer, len(r.Settings))
		for _, setting := range r.Settings {
			buffer = packed.AppendTexts(buffer, setting.Name, setting.Value)
		}
	}
	if r.Name != "" {
		flags |= hasName
		buffer = packed.AppendTexts(buffer, r.Name)
	}
	if len(r.DependsOn) > 0 {
		flags |= hasDependsOn
		buffer = packed.AppendTexts(packed.AppendNumbers(buffer, len(r.DependsOn)), r.DependsOn...)
	}
	if isGiven(r.EventTime) {
		flags |= hasEventTime
		buffer = packed.AppendTime(buffer, r.EventTime)
	}
	if r.retryOf != 0 {
		flags |= isRetry
		buffer = packed.AppendNumbers(buffer, r.retryOf, 0) // and no bare shard numbers, which version 1 had here
	}
	if r.Cleanup != "" {
		buffer = packed.AppendTexts(append(buffer, cleanupTag), r.Cleanup)
	}
	if r.Shard != 0 {
		flags |= hasShard
		buffer = packed.AppendNumbers(buffer, shardTag, r.Shard)
	}
	if isGiven(r.RunAt) {
		flags |= hasRunAt
		buffer = packed.AppendTime(append(buffer, runAtTag), r.RunAt)
	}
	for i := range r.shares {
		s := &r.shares[i]
		buffer = s.last.Append(
			packed.AppendTexts(packed.AppendNumbers(buffer, shareTag, int(s.slot), s.shard), s.server))
	}
	binary.LittleEndian.PutUint32(buffer[start:], uint32(len(buffer)-start))
	buffer[start+rowHeader] = flags
	return buffer, flags
}

// encodedSize reads the length at the start of an encoded row.
func encodedSize(encoded string) int {
	return int(binary.LittleEndian.Uint32([]byte(encoded[:rowHeader])))
}

// decode makes r a view of an encoded row, or an empty row for "". It reuses r's slices.
func (r *Row) decode(encoded string) {
	*r = Row{Settings: r.Settings[:0], DependsOn: r.DependsOn[:0]}
	if len(encoded) <= rowHeader {
		return
	}
	flags, in := encoded[rowHeader], packed.NewReader(encoded[rowHeader+1:])
	countIf := func(flag byte) int {
		if flags&flag == 0 {
			return 0
		}
		return in.Count()
	}
	r.Query = in.Text()
	if flags&hasDatabase != 0 {
		r.Database = in.Text()
	}
	for range countIf(hasSettings) {
		r.Settings = append(r.Settings, chconn.Setting{Name: in.Text(), Value: in.Text()})
	}
	if flags&hasName != 0 {
		r.Name = in.Text()
	}
	for range countIf(hasDependsOn) {
		r.DependsOn = append(r.DependsOn, in.Text())
	}
	if flags&hasEventTime != 0 {
		r.EventTime = in.Time()
	}
	if flags&isRetry != 0 {
		r.retryOf = in.Number()
	}
	for range countIf(isRetry) {
		shard := in.Int()
		r.shares = append(r.shares, share{slot: history.Slot(shard), shard: shard})
	}
	for in.Rest() != "" {
		switch in.Int() {
		case cleanupTag:
			r.Cleanup = in.Text()
		case shareTag:
			r.shares = append(r.shares, share{history.Slot(in.Int()), in.Int(), in.Text(), store.ReadSending(&in)})
		case shardTag:
			r.Shard = in.Int()
		case runAtTag:
			r.RunAt = in.Time()
		}
	}
}
