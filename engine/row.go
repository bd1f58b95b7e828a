package engine

import (
	"encoding/binary"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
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

	// retryOf is the first id of a job that is queued again from history, and
	// shards are those that it is still owed, if not all.
	retryOf uint64
	shards  []int
}

// An encoded row is its length, a byte of these flags, the query, and then the
// parts that the flags announce. Durable queues store it, so it is part of the
// store's version.
const (
	hasDatabase = 1 << iota
	hasSettings
	hasName
	hasDependsOn
	hasEventTime
	isRetry

	rowHeader = 4
)

// encode appends the row to buffer, and also returns its flags.
func (r *Row) encode(buffer []byte) ([]byte, byte) {
	start, flags := len(buffer), byte(0)
	buffer = appendString(append(buffer, 0, 0, 0, 0, 0), r.Query)
	if r.Database != "" {
		flags, buffer = flags|hasDatabase, appendString(buffer, r.Database)
	}
	if len(r.Settings) > 0 {
		flags, buffer = flags|hasSettings, appendCount(buffer, len(r.Settings))
		for _, setting := range r.Settings {
			buffer = appendString(appendString(buffer, setting.Name), setting.Value)
		}
	}
	if r.Name != "" {
		flags, buffer = flags|hasName, appendString(buffer, r.Name)
	}
	if len(r.DependsOn) > 0 {
		flags, buffer = flags|hasDependsOn, appendCount(buffer, len(r.DependsOn))
		for _, name := range r.DependsOn {
			buffer = appendString(buffer, name)
		}
	}
	if !r.EventTime.IsZero() && r.EventTime.UnixMicro() != 0 {
		flags, buffer = flags|hasEventTime, binary.AppendUvarint(buffer, uint64(r.EventTime.UnixMicro()))
	}
	if r.retryOf != 0 {
		flags, buffer = flags|isRetry, appendCount(binary.AppendUvarint(buffer, r.retryOf), len(r.shards))
		for _, shard := range r.shards {
			buffer = appendCount(buffer, shard)
		}
	}
	binary.LittleEndian.PutUint32(buffer[start:], uint32(len(buffer)-start))
	buffer[start+rowHeader] = flags
	return buffer, flags
}

func appendCount(buffer []byte, n int) []byte { return binary.AppendUvarint(buffer, uint64(n)) }

func appendString(buffer []byte, s string) []byte { return append(appendCount(buffer, len(s)), s...) }

// encodedSize reads the length at the start of an encoded row.
func encodedSize(encoded string) int {
	return int(binary.LittleEndian.Uint32([]byte(encoded[:rowHeader])))
}

// decode makes r a view of an encoded row, or an empty row for "". It reuses r's slices.
func (r *Row) decode(encoded string) {
	*r = Row{Settings: r.Settings[:0], DependsOn: r.DependsOn[:0], shards: r.shards[:0]}
	if len(encoded) <= rowHeader {
		return
	}
	flags, in := encoded[rowHeader], fields(encoded[rowHeader+1:])
	r.Query = in.text()
	if flags&hasDatabase != 0 {
		r.Database = in.text()
	}
	for range in.countIf(flags&hasSettings != 0) {
		r.Settings = append(r.Settings, chconn.Setting{Name: in.text(), Value: in.text()})
	}
	if flags&hasName != 0 {
		r.Name = in.text()
	}
	for range in.countIf(flags&hasDependsOn != 0) {
		r.DependsOn = append(r.DependsOn, in.text())
	}
	if flags&hasEventTime != 0 {
		r.EventTime = time.UnixMicro(int64(in.number()))
	}
	if flags&isRetry != 0 {
		r.retryOf = in.number()
		for range in.countIf(true) {
			r.shards = append(r.shards, int(in.number()))
		}
	}
}

// fields is what is left of an encoded row. Reading never passes its end.
type fields string

func (f *fields) number() uint64 {
	value, n := binary.Uvarint([]byte((*f)[:min(len(*f), binary.MaxVarintLen64)]))
	*f = (*f)[max(n, 0):]
	return value
}

func (f *fields) countIf(present bool) int {
	if !present {
		return 0
	}
	count := f.number()
	return int(min(count, uint64(len(*f))))
}

func (f *fields) text() string {
	size := f.countIf(true)
	text := string((*f)[:size])
	*f = (*f)[size:]
	return text
}
