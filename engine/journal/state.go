package journal

import (
	"bufio"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/packed"
)

// state is what a run of records comes to: all that a crash at its end would leave to do.
type state struct {
	tables  map[uint64]store.Table
	batches map[uint64]*liveBatch // by first id
	rows    map[string]*history.Batch
	// wanted, unless nil, has the only tokens whose rows are not known to be delivered.
	wanted map[string]bool
	// arriving are the batches of a transaction whose last is yet to be read.
	arriving []*liveBatch
}

// liveBatch is a batch that has not been removed.
type liveBatch struct {
	Entry
	table uint64
	// open has the marks of the jobs that have begun and not ended, by ordinal.
	open map[int][]store.Mark
}

var errDamaged = errors.New("a record is damaged")

func readState(paths []string, wanted map[string]bool) (*state, error) {
	s := &state{
		tables: map[uint64]store.Table{}, batches: map[uint64]*liveBatch{}, rows: map[string]*history.Batch{},
		wanted: wanted,
	}
	for _, path := range paths {
		if err := readRecords(path, s.apply); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *state) apply(body []byte) error {
	// Most records are marks of which nothing is kept, so they are read in place.
	text := unsafe.String(&body[0], len(body))[1:]
	of := kind(body[0])
	if of == tableRecord || of == batchRecord {
		text = strings.Clone(text)
	}
	in := packed.NewReader(text)
	switch of {
	case tableRecord:
		table := readTable(&in)
		s.tables[table.ID] = table
	case batchRecord:
		s.addBatch(readBatch(&in))
	case markRecord:
		b := s.batches[in.Number()]
		mark, err := store.ReadMark(&in)
		if err != nil {
			return err
		}
		if b != nil {
			b.addMark(mark)
		}
		s.addRows(&in)
	case rowsRecord:
		s.addRows(&in)
	case deliveredRecord:
		delete(s.rows, in.Text())
	case removedRecord:
		delete(s.batches, in.Number())
	default:
		return errDamaged
	}
	if in.Damaged() {
		return errDamaged
	}
	return nil
}

func (s *state) addBatch(b *liveBatch, index, following int) {
	if index == 0 {
		s.arriving = s.arriving[:0]
	}
	s.arriving = append(s.arriving, b)
	if following > 0 {
		return
	}
	for _, whole := range s.arriving {
		s.batches[whole.Header.FirstID] = whole
	}
	s.arriving = s.arriving[:0]
}

func (s *state) addRows(in *packed.Reader) {
	version, token := in.Int(), in.Text()
	if token == "" || s.wanted != nil && !s.wanted[token] {
		return
	}
	batch := s.rows[token]
	if batch == nil {
		batch = &history.Batch{Token: strings.Clone(token), Version: version}
		s.rows[batch.Token] = batch
	}
	batch.Rows = append(batch.Rows, in.Rest()...)
}

// addMark keeps just two bits of a job that has ended on all its shards.
func (b *liveBatch) addMark(mark store.Mark) {
	marks := slices.DeleteFunc(b.open[mark.Ordinal], func(old store.Mark) bool { return old.Slot == mark.Slot })
	marks = append(marks, cloneMark(mark))
	if len(marks) < mark.Slots || slices.ContainsFunc(marks, func(m store.Mark) bool { return m.Status == 0 }) {
		if b.open == nil {
			b.open = map[int][]store.Mark{}
		}
		b.open[mark.Ordinal] = marks
		return
	}
	delete(b.open, mark.Ordinal)
	b.Header.Ended = b.Header.Ended.Add(mark.Ordinal)
	if slices.ContainsFunc(marks, func(m store.Mark) bool { return m.Status != history.OK }) {
		b.Header.NotOK = b.Header.NotOK.Add(mark.Ordinal)
	}
}

// cloneMark returns a mark that shares no text with its record.
func cloneMark(mark store.Mark) store.Mark {
	in := packed.NewReader(string(mark.Append(nil)))
	clone, _ := store.ReadMark(&in) // it has just been read once
	return clone
}

// marks lists the open marks in the order of their jobs.
func (b *liveBatch) marks() (marks []store.Mark) {
	for _, ordinal := range slices.Sorted(maps.Keys(b.open)) {
		marks = append(marks, b.open[ordinal]...)
	}
	return marks
}

// writeTo writes the fewest records that come to the same state.
func (s *state) writeTo(file io.Writer) error {
	out := bufio.NewWriterSize(file, 64<<10)
	var record []byte
	put := func(tail []byte) {
		seal(record, tail)
		_, _ = out.Write(record) // Flush reports any error
		_, _ = out.Write(tail)
	}
	written := map[uint64]bool{}
	for id, b := range s.batches {
		if table := s.tables[b.table]; !written[b.table] {
			written[b.table] = true
			record = appendTable(newRecord(record, tableRecord), &table)
			put(nil)
		}
		record = appendBatch(newRecord(record, batchRecord), b.table, &b.Entry, 0, 0)
		put(nil)
		for _, mark := range b.marks() {
			record = appendMark(newRecord(record, markRecord), id, &mark, "")
			put(nil)
		}
	}
	for token, batch := range s.rows {
		record = appendToken(newRecord(record, rowsRecord), token, batch.Version)
		put(batch.Rows)
	}
	return out.Flush()
}
