package journal

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"
	"pgregory.net/rapid"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/spool"
)

func check(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func table() store.Table { return store.Table{ID: 1, Encoded: []byte("definition")} }

// found is what a queue gives back: for each batch its rows, and a word for each job that has begun.
type found struct {
	batches map[uint64]*foundBatch
	last    *foundBatch
}

type foundBatch struct {
	Rows string
	Jobs map[int]string
}

func (f *found) Batch(b *store.Batch) error {
	f.last = &foundBatch{Jobs: map[int]string{}}
	f.batches[b.FirstID] = f.last
	for ordinal := range b.Count {
		if b.Ended.Has(ordinal) {
			f.last.Jobs[ordinal] = fmt.Sprint("ended, failed: ", b.NotOK.Has(ordinal))
		}
	}
	if b.LostRows {
		f.last.Rows = "lost"
	}
	return nil
}

func (f *found) Mark(m store.Mark) error {
	f.last.Jobs[m.Ordinal] = "sent as " + m.Last.QueryID
	return nil
}

func (f *found) Rows(piece []byte) error {
	f.last.Rows += string(piece)
	return nil
}

func load(t interface{ Fatal(...any) }, j *Journal) map[uint64]*foundBatch {
	f := &found{batches: map[uint64]*foundBatch{}}
	check(t, j.Queue(1, table).Load(f))
	return f.batches
}

// finish is Queue.Finish without a history to hand the row to.
func finish(q *Queue, batch uint64, mark store.Mark, token, row string) {
	q.journal.keepRow(token, []byte(row), func(record []byte) []byte {
		return appendMark(newRecord(record, markRecord), batch, &mark, token)
	})
}

func TestACrashAtAnyPointLeavesWhatWasOpen(t *testing.T) {
	newDir := t.TempDir
	rapid.Check(t, func(t *rapid.T) {
		dir := newDir()
		defer os.RemoveAll(dir)
		j, err := Open(dir, dir, nil, zerolog.Nop())
		check(t, err)
		defer func() { j.endSegment() }()
		q, nextID, token := j.Queue(1, table), uint64(1), 0
		want, rows := map[uint64]*foundBatch{}, map[string]string{}
		text := rapid.Custom(func(t *rapid.T) string {
			return strings.Repeat("x", rapid.SampledFrom([]int{1, 50, largeRecord, segmentSize / 3}).Draw(t, "size"))
		})
		pick := func(t *rapid.T) (id uint64, ordinal int) {
			if len(want) == 0 {
				return 0, 0
			}
			return rapid.SampledFrom(slices.Sorted(maps.Keys(want))).
				Draw(t, "batch"), rapid.IntRange(0, 2).Draw(t, "job")
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				entries := make([]Entry, rapid.IntRange(1, 3).Draw(t, "batches"))
				for i := range entries {
					entries[i] = Entry{
						Header: store.Batch{FirstID: nextID, Count: 3}, Queue: q, Text: text.Draw(t, "rows"),
					}
					want[nextID] = &foundBatch{Rows: entries[i].Text, Jobs: map[int]string{}}
					nextID += 3
				}
				check(t, j.Add(entries))
			},
			"advance": func(t *rapid.T) {
				id, ordinal := pick(t)
				if id == 0 {
					return
				}
				switch state := want[id].Jobs[ordinal]; {
				case state == "":
					sent := store.Sending{Stage: store.InFlight, QueryID: fmt.Sprint(id, ordinal)}
					check(t, q.Start(id, store.Mark{Ordinal: ordinal, Slots: 1, Last: sent}))
					want[id].Jobs[ordinal] = "sent as " + sent.QueryID
				case strings.HasPrefix(state, "sent"):
					status, row := rapid.SampledFrom([]history.Status{history.OK, history.Failed}).
						Draw(t, "end"), text.Draw(t, "row")
					finish(q, id, store.Mark{Ordinal: ordinal, Slots: 1, Status: status}, fmt.Sprint(token), row)
					rows[fmt.Sprint(token)] += row
					want[id].Jobs[ordinal] = fmt.Sprint("ended, failed: ", status != history.OK)
				}
			},
			"remove": func(t *rapid.T) {
				if id, _ := pick(t); id != 0 {
					q.Remove(id)
					delete(want, id)
				}
			},
			"deliver": func(*rapid.T) {
				j.Delivered(fmt.Sprint(token))
				delete(rows, fmt.Sprint(token))
				token++
			},
			"tidy":    func(t *rapid.T) { check(t, j.tidy()) },
			"compact": func(t *rapid.T) { check(t, j.compact(nil)) },
			"crash": func(t *rapid.T) {
				j.endSegment()
				j, err = Open(dir, dir, nil, zerolog.Nop())
				check(t, err)
				q = j.Queue(1, table)
				undelivered := map[string]string{}
				for _, batch := range j.Undelivered() {
					undelivered[batch.Token] = string(batch.Rows)
				}
				if !cmp.Equal(load(t, j), want) || !maps.Equal(undelivered, rows) {
					t.Fatalf("%.2000s", cmp.Diff(want, load(t, j))+cmp.Diff(rows, undelivered))
				}
				if tables := j.Crashed(); len(want) > 0 && string(tables[0].Encoded) != "definition" {
					t.Fatalf("the tables are %+v", tables)
				}
			},
		})
	})
}

func TestATransactionThatWasCutShortDoesNotComeBack(t *testing.T) {
	dir := t.TempDir()
	j, err := Open(dir, dir, nil, zerolog.Nop())
	check(t, err)
	q := j.Queue(1, table)
	entry := func(id uint64) Entry {
		return Entry{Header: store.Batch{FirstID: id, Count: 1}, Queue: q, Text: "rows"}
	}
	check(t, j.Add([]Entry{entry(1)}))
	check(t, j.Add([]Entry{entry(2), entry(3)}))
	j.current.mapped[j.current.size-3] = 0
	j.endSegment()

	j, err = Open(dir, dir, nil, zerolog.Nop())
	check(t, err)
	if got := load(t, j); len(got) != 1 || got[1] == nil {
		t.Errorf("got %v", got)
	}
	check(t, os.WriteFile(filepath.Join(dir, "0000000000000009.segment.v2"), nil, 0o600))
	if _, err := Open(dir, dir, nil, zerolog.Nop()); err == nil || !strings.Contains(err.Error(), "newer clickrunner") {
		t.Errorf("got %v", err)
	}
}

func TestSpooledRowsComeBackOnlyAsTheyWereWritten(t *testing.T) {
	dir := t.TempDir()
	j, err := Open(dir, dir, nil, zerolog.Nop())
	check(t, err)
	buffer, text := spool.New(dir, 1<<20).Of("ann").NewBuffer(), strings.Repeat("0123456789", spool.PageSize/4)
	defer buffer.Close()
	_, err = buffer.Write([]byte(text))
	check(t, err)
	check(t, buffer.Seal())
	check(t, j.Add([]Entry{{Header: store.Batch{FirstID: 1}, Queue: j.Queue(1, table), Spooled: buffer.Location()}}))
	j.endSegment()

	j, err = Open(dir, dir, nil, zerolog.Nop())
	check(t, err)
	if got := load(t, j)[1].Rows; got != text {
		t.Errorf("got %.50q", got)
	}
	check(t, os.WriteFile(j.oldSpools[0], []byte(strings.Repeat("9", 3*spool.PageSize)), 0o600))
	if got := load(t, j)[1].Rows; got != "lost" {
		t.Errorf("got %.50q", got)
	}
}

func TestTheJournalStaysSmallBesideALongLivedBatch(t *testing.T) {
	dir := t.TempDir()
	j, err := Open(dir, dir, nil, zerolog.Nop())
	check(t, err)
	defer j.Close()
	q, row := j.Queue(1, table), strings.Repeat("x", 1000)
	const jobs = 40_000
	check(t, j.Add([]Entry{{Header: store.Batch{FirstID: 1, Count: jobs}, Queue: q}}))
	for ordinal := range jobs {
		token := fmt.Sprint(ordinal / 500)
		finish(q, 1, store.Mark{Ordinal: ordinal, Slots: 1, Status: history.OK}, token, row)
		if ordinal%500 == 499 {
			j.Delivered(token)
			j.Tidy()
		}
		if len(j.files) > 2*slack/segmentSize {
			t.Fatalf("there are %d files after %d jobs", len(j.files), ordinal)
		}
	}
}

func FuzzRecords(f *testing.F) {
	entry := Entry{Header: store.Batch{FirstID: 1, Count: 2, Dependencies: map[int][]uint64{1: {1}}}, Text: "rows"}
	f.Add(appendBatch([]byte{byte(batchRecord)}, 1, &entry, 0, 0))
	f.Add(appendMark([]byte{byte(markRecord)}, 1, &store.Mark{Last: store.Sending{Stage: store.InFlight}}, "token"))
	f.Fuzz(func(t *testing.T, body []byte) {
		s, _ := readState(nil, nil)
		if len(body) == 0 || s.apply(body) != nil {
			return
		}
		path := filepath.Join(t.TempDir(), "snapshot")
		_, err := writeSnapshot(path, s)
		check(t, err)
		again, err := readState([]string{path}, nil)
		if err != nil || len(again.batches) != len(s.batches) || len(again.rows) != len(s.rows) {
			t.Errorf("the snapshot differs: %v", err)
		}
	})
}
