package journal

import (
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/packed"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/spool"
)

// kind is the first byte of a record's body.
type kind byte

const (
	// tableRecord is a runner's definition, for when the runner is gone at the next start.
	tableRecord kind = iota + 1
	// batchRecord is a statement's jobs.
	batchRecord
	// markRecord is a job's progress on one shard, and perhaps its history row.
	markRecord
	// rowsRecord is history rows alone.
	rowsRecord
	// deliveredRecord says that the history rows with a token are safe elsewhere.
	deliveredRecord
	// removedRecord says that all of a batch's jobs have ended.
	removedRecord
)

// Entry is a batch as the journal keeps it. Its rows are in Text, or else stay in the spool.
type Entry struct {
	// Header has no Queue and no Rows.
	Header  store.Batch
	Queue   *Queue
	Text    string
	Spooled spool.Location
}

func appendTable(record []byte, table *store.Table) []byte {
	record = packed.AppendNumbers(record, table.ID)
	return packed.AppendTexts(record, table.Name.Database, table.Name.Table, string(table.Encoded))
}

func readTable(in *packed.Reader) store.Table {
	return store.Table{
		ID: in.Number(), Name: runnerdef.Name{Database: in.Text(), Table: in.Text()}, Encoded: []byte(in.Text()),
	}
}

// appendBatch also says where the batch stands among those of its transaction,
// which count only if the last of them was written.
func appendBatch(record []byte, table uint64, e *Entry, index, following int) []byte {
	h, unsynced := &e.Header, 0
	if h.Unsynced {
		unsynced = 1
	}
	record = packed.AppendNumbers(record, table, h.FirstID)
	record = packed.AppendNumbers(record, index, following, h.Count, h.Accepted, unsynced, len(h.Dependencies))
	for ordinal, ids := range h.Dependencies {
		record = packed.AppendList(packed.AppendNumbers(record, ordinal), ids)
	}
	for _, list := range [...][]uint64{h.Failed, h.Ended, h.NotOK} {
		record = packed.AppendList(record, list)
	}
	record = packed.AppendTime(record, h.Submitted)
	record = packed.AppendTexts(record, h.User, e.Text, e.Spooled.File)
	if e.Spooled.File == "" {
		return record
	}
	record = packed.AppendNumbers(record, uint64(e.Spooled.Size), uint64(e.Spooled.Checksum))
	return packed.AppendList(record, e.Spooled.Pages)
}

func readBatch(in *packed.Reader) (b *liveBatch, index, following int) {
	b = &liveBatch{table: in.Number()}
	h := &b.Header
	h.FirstID, index, following = in.Number(), in.Int(), in.Int()
	h.Count, h.Accepted, h.Unsynced = in.Int(), in.Int(), in.Int() != 0
	for range in.Count() {
		if h.Dependencies == nil {
			h.Dependencies = map[int][]uint64{}
		}
		ordinal := in.Int()
		h.Dependencies[ordinal] = packed.ReadList[uint64](in)
	}
	h.Failed, h.Ended, h.NotOK = packed.ReadList[uint64](in), packed.ReadList[uint64](in), packed.ReadList[uint64](in)
	h.Submitted, h.User, b.Text, b.Spooled.File = in.Time(), in.Text(), in.Text(), in.Text()
	if b.Spooled.File != "" {
		b.Spooled.Size, b.Spooled.Checksum = int64(in.Number()), uint32(in.Number())
		b.Spooled.Pages = packed.ReadList[int64](in)
	}
	return b, index, following
}

// appendMark is followed by the history row, if token is not empty.
func appendMark(record []byte, batch uint64, mark *store.Mark, token string) []byte {
	return appendToken(mark.Append(packed.AppendNumbers(record, batch)), token, rowsVersion)
}

// appendToken is followed by history rows of that version.
func appendToken(record []byte, token string, version int) []byte {
	return packed.AppendTexts(packed.AppendNumbers(record, version), token)
}
