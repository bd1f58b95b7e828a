// Package journal remembers the jobs of runners that are not durable, and
// history rows on their way to the server, so that after a crash each job still
// gets its row. It never waits for the disk, so it outlives the process but not
// the machine; if that has restarted, it says so.
//
// Records are added to numbered segments. Now and then those are folded into a
// snapshot of what is still open, and when nothing is, every file goes.
package journal

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/datadir"
	"github.com/clickrunner/clickrunner/internal/packed"
	"github.com/clickrunner/clickrunner/internal/spool"
)

const (
	rowsVersion = history.RowsVersion
	// slack is how far the files may grow beyond twice the last snapshot.
	slack = 4 << 20
	// keptRecord is the most that is kept of the buffer for records.
	keptRecord = 128 << 10
)

// Journal is the open journal. It is safe for concurrent use.
type Journal struct {
	// History takes the rows of Finish. It must be set before that is called.
	History *history.Writer

	dir, spoolDir string
	reserve       *datadir.Reserve
	log           zerolog.Logger
	// crashed is what Open found. Its batches leave as they are removed.
	crashed *state
	// oldSpools are the files that have those batches' rows.
	oldSpools []string

	mu      sync.Mutex
	files   []string // the snapshot, if there is one, and the segments after it
	current *segment // nil until a record needs one
	number  uint64   // of the newest file
	record  []byte
	// size is that of the files, and snapshotSize that of the first.
	size, snapshotSize int64
	liveBatches        int
	undelivered        map[string]bool // tokens of history rows
}

// add appends j.record, with mu held.
func (j *Journal) add(tail []byte) error {
	if err := j.makeRoom(); err != nil {
		return err
	}
	err := j.reserve.Write(func() error { return j.current.add(j.record, tail) })
	j.size += int64(len(j.record) + len(tail))
	if cap(j.record) > keptRecord {
		j.record = nil
	}
	if err != nil {
		return spool.DiskError("write to the journal", err)
	}
	return nil
}

func (j *Journal) makeRoom() error {
	if j.current != nil && !j.current.isFull() {
		return nil
	}
	j.endSegment()
	path := j.path(j.number+1, segmentSuffix)
	var created *segment
	err := j.reserve.Write(func() (err error) {
		created, err = createSegment(path)
		return err
	})
	if err != nil {
		return spool.DiskError("write to the journal", err)
	}
	j.number++
	j.current, j.files = created, append(j.files, path)
	return nil
}

func (j *Journal) endSegment() {
	if j.current != nil {
		j.current.close()
		j.current = nil
	}
}

// keepRow journals a history row behind the record that begin makes of a buffer. The engine can go on without it.
func (j *Journal) keepRow(token string, row []byte, begin func(buffer []byte) []byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.undelivered[token] = true
	j.record = begin(j.record)
	if err := j.add(row); err != nil {
		j.log.Error().Err(err).Msg("cannot journal an outcome; a crash now would record its job twice")
	}
}

// Add journals the batches of one transaction, all or none.
func (j *Journal) Add(entries []Entry) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for i := range entries {
		q := entries[i].Queue
		if err := q.declare(); err != nil {
			return err
		}
		j.record = appendBatch(newRecord(j.record, batchRecord), q.id, &entries[i], i, len(entries)-1-i)
		if err := j.add(nil); err != nil {
			return err
		}
	}
	j.liveBatches += len(entries)
	return nil
}

// Write hands history a row that belongs to no open job.
func (j *Journal) Write(row []byte) {
	j.History.Write(row, func(token string) {
		j.keepRow(token, row, func(buffer []byte) []byte {
			return appendToken(newRecord(buffer, rowsRecord), token, rowsVersion)
		})
	})
}

// Undelivered implements [history.Journal].
func (j *Journal) Undelivered() (batches []history.Batch) {
	for _, batch := range j.crashed.rows {
		batches = append(batches, *batch)
	}
	j.crashed.rows = nil
	return batches
}

// Delivered implements [history.Journal].
func (j *Journal) Delivered(token string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.undelivered, token)
	// Without this record the rows are offered again after a crash, and recognized by their token.
	j.record = packed.AppendTexts(newRecord(j.record, deliveredRecord), token)
	_ = j.add(nil)
}

// Tidy implements [history.Journal]. It must not be called from two goroutines at once.
func (j *Journal) Tidy() {
	if err := j.tidy(); err != nil {
		j.log.Error().Err(err).Msg("cannot shrink the journal")
	}
}

func (j *Journal) tidy() error {
	j.mu.Lock()
	var err error
	if len(j.crashed.batches) == 0 {
		j.oldSpools, err = removeAll(j.oldSpools)
	}
	if j.liveBatches == 0 && len(j.undelivered) == 0 {
		defer j.mu.Unlock()
		return errors.Join(err, j.removeFiles())
	}
	isDue := j.size > 2*j.snapshotSize+slack
	j.mu.Unlock()
	if isDue {
		err = errors.Join(err, j.compact(nil))
	}
	return err
}

func (j *Journal) removeFiles() (err error) {
	j.endSegment()
	j.files, err = removeAll(j.files)
	j.size, j.snapshotSize = 0, 0
	return err
}

// removeAll goes from the oldest file, so that a crash cannot bring back what a later one ends.
func removeAll(paths []string) (left []string, err error) {
	for i, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
			return paths[i:], err
		}
	}
	return nil, nil
}

// compact replaces the files so far by a snapshot, while records go on to new segments.
func (j *Journal) compact(amend func(*state)) error {
	j.mu.Lock()
	j.endSegment()
	old, oldSize, wanted := slices.Clone(j.files), j.size, maps.Clone(j.undelivered)
	j.number++
	path := j.path(j.number, snapshotSuffix)
	j.mu.Unlock()

	folded, err := readState(old, wanted)
	if err != nil {
		return err
	}
	if amend != nil {
		amend(folded)
	}
	var size int64
	err = j.reserve.Write(func() (err error) {
		size, err = writeSnapshot(path, folded)
		return err
	})
	if err != nil {
		return err
	}

	j.mu.Lock()
	j.files = append([]string{path}, j.files[len(old):]...)
	j.size, j.snapshotSize = j.size-oldSize+size, size
	j.mu.Unlock()
	_, err = removeAll(old)
	return err
}

func writeSnapshot(path string, folded *state) (size int64, err error) {
	unfinished := filepath.Join(filepath.Dir(path), unfinishedSnapshot)
	file, err := os.OpenFile(unfinished, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	defer os.Remove(unfinished)
	// What was old enough to have reached the disk must not be lost with the files that it came from.
	if err := errors.Join(folded.writeTo(file), file.Sync()); err != nil {
		return 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), datadir.Rename(unfinished, path)
}

func (j *Journal) path(number uint64, suffix string) string {
	return filepath.Join(j.dir, fmt.Sprintf("%016d.%s.v%d", number, suffix, version))
}

// Close leaves on disk only what is still open.
func (j *Journal) Close() {
	j.Tidy()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.endSegment()
}
