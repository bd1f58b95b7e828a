package journal

import (
	"cmp"
	"slices"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/packed"
)

// Queue is the journal of one runner. It has the methods of a [store.Queue].
type Queue struct {
	journal *Journal
	id      uint64
	table   func() store.Table
	// declaredIn is the segment that has the runner's definition.
	declaredIn *segment
}

// Queue returns the journal of the table with that id, whose definition table returns.
func (j *Journal) Queue(id uint64, table func() store.Table) *Queue {
	return &Queue{journal: j, id: id, table: table}
}

// declare puts the definition in each segment that has batches, since a snapshot keeps only those in use.
func (q *Queue) declare() error {
	j := q.journal
	if err := j.makeRoom(); err != nil || q.declaredIn == j.current {
		return err
	}
	table, current := q.table(), j.current
	j.record = appendTable(newRecord(j.record, tableRecord), &table)
	if err := j.add(nil); err != nil {
		return err
	}
	q.declaredIn = current
	return nil
}

// Start returns once a crash would leave the mark. Only then may the step that it announces be taken.
func (q *Queue) Start(batch uint64, mark store.Mark) error {
	j := q.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	j.record = appendMark(newRecord(j.record, markRecord), batch, &mark, "")
	return j.add(nil)
}

// Finish hands history an attempt's row, and journals it in one record with the mark.
func (q *Queue) Finish(batch uint64, mark store.Mark, row []byte) {
	q.journal.History.Write(row, func(token string) {
		q.journal.keepRow(token, row, func(buffer []byte) []byte {
			return appendMark(newRecord(buffer, markRecord), batch, &mark, token)
		})
	})
}

// Remove forgets a batch.
func (q *Queue) Remove(batch uint64) {
	j := q.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	j.liveBatches--
	delete(j.crashed.batches, batch)
	// Without this record the batch is found again after a crash, with all its jobs ended.
	j.record = packed.AppendNumbers(newRecord(j.record, removedRecord), batch)
	_ = j.add(nil)
}

// Sync has nothing to wait for.
func (q *Queue) Sync() {}

// Drop has nothing to forget but the batches, each of which is removed.
func (q *Queue) Drop() {}

// Load reads the batches that the last process left.
func (q *Queue) Load(into store.Loader) error {
	j := q.journal
	var batches []*liveBatch
	j.mu.Lock()
	for _, b := range j.crashed.batches {
		if b.table == q.id {
			batches = append(batches, b)
		}
	}
	j.mu.Unlock()
	slices.SortFunc(batches, func(a, b *liveBatch) int { return cmp.Compare(a.Header.FirstID, b.Header.FirstID) })
	for _, b := range batches {
		if err := j.loadBatch(b, into); err != nil {
			return err
		}
	}
	return nil
}

func (j *Journal) loadBatch(b *liveBatch, into store.Loader) error {
	header := b.Header
	if b.Spooled.File != "" {
		if err := b.Spooled.Read(j.spoolDir, func([]byte) error { return nil }); err != nil {
			j.log.Error().Err(err).Uint64("job", header.FirstID).Msg("the texts of some jobs are lost")
			header.LostRows = true
		}
	}
	if err := into.Batch(&header); err != nil {
		return err
	}
	for _, mark := range b.marks() {
		if err := into.Mark(mark); err != nil {
			return err
		}
	}
	switch {
	case header.LostRows:
		return nil
	case b.Spooled.File != "":
		return b.Spooled.Read(j.spoolDir, into.Rows)
	}
	return into.Rows([]byte(b.Text))
}
