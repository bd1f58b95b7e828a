package store

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(path)
	check(t, err)
	return s
}

func TestANewerFileIsRefusedAndLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "runners.db")
	s := open(t, path)
	check(t, s.update(putMeta(versionKey, version+1)))
	check(t, s.Close())
	before, err := os.ReadFile(path)
	check(t, err)
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "newer clickrunner") {
		t.Errorf("got %v", err)
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("the file has changed")
	}
}

// contents is what a queue holds.
type contents struct {
	batches []uint64
	marks   []Mark
	rows    []byte
}

func (c *contents) Batch(b *Batch) error    { c.batches = append(c.batches, b.FirstID); return nil }
func (c *contents) Mark(m Mark) error       { c.marks = append(c.marks, m); return nil }
func (c *contents) Rows(piece []byte) error { c.rows = append(c.rows, piece...); return nil }

func TestOnlyWholeBatchesOfLiveTablesComeBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "runners.db")
	s := open(t, path)
	check(t, s.ChangeTables(nil, []Table{{Name: runnerdef.Name{Database: "d", Table: "t"}, ID: 1}}))
	text := strings.Repeat("0123456789", pieceSize/8)
	rows := io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
	unreadable := io.NewSectionReader(strings.NewReader(text), 0, 3*pieceSize)
	check(t, s.Add([]Batch{{Queue: s.Queue(1), FirstID: 10, Rows: rows}, {Queue: s.Queue(2), FirstID: 20, Rows: rows}}))
	if s.Add([]Batch{
		{Queue: s.Queue(1), FirstID: 30, Rows: rows}, {Queue: s.Queue(1), FirstID: 40, Rows: unreadable},
	}) == nil {
		t.Error("a batch was stored without its rows")
	}
	check(t, s.update(put(queuesBucket, s.Queue(1).key(50, rowsKey), []byte("cut off by a crash"))))
	check(t, s.Close())

	s = open(t, path)
	defer s.Close()
	var live, dropped contents
	check(t, errors.Join(s.Queue(1).Load(&live), s.Queue(2).Load(&dropped)))
	if len(live.batches) != 1 || live.batches[0] != 10 || string(live.rows) != text || len(dropped.batches) != 0 {
		t.Errorf("got %v with %d bytes, and %v", live.batches, len(live.rows), dropped.batches)
	}
}

// faulty is a backend whose commits fail on demand.
type faulty struct {
	Backend
	full atomic.Bool
}

func (f *faulty) Commit(writes []Write) error {
	if f.full.Load() {
		return errors.New("no space")
	}
	return f.Backend.Commit(writes)
}

func TestAnOutcomeOutlivesAFailedCommitAndItsRowIsSentAsOneBatch(t *testing.T) {
	path := filepath.Join(t.TempDir(), "runners.db")
	s := open(t, path)
	check(t, s.ChangeTables(nil, []Table{{Name: runnerdef.Name{Database: "d", Table: "t"}, ID: 1}}))
	q := s.Queue(1)
	check(t, s.Add([]Batch{{Queue: q, FirstID: 10, Rows: io.NewSectionReader(strings.NewReader("r"), 0, 1)}}))
	disk := &faulty{Backend: s.backend}
	disk.full.Store(true)
	s.backend = disk
	q.Finish(10, Mark{Ordinal: 3, Slot: 2, Status: history.OK, Server: "host:9000"}, []byte("first"))
	if q.Start(10, Mark{Ordinal: 4}) == nil {
		t.Error("a start is acknowledged on a full disk")
	}
	s.committer.Wait()
	disk.full.Store(false)
	sent, err := s.Oldest()
	check(t, err)
	q.Finish(10, Mark{Ordinal: 5, Status: history.Failed}, []byte("second"))
	check(t, s.Close())

	s = open(t, path)
	defer s.Close()
	var got contents
	check(t, s.Queue(1).Load(&got))
	if len(got.marks) != 2 || got.marks[0].Slot != 2 ||
		got.marks[0].Server != "host:9000" || got.marks[1].Ordinal != 5 {
		t.Errorf("the marks are %+v", got.marks)
	}
	for _, want := range []string{"first", "second", ""} {
		batch, err := s.Oldest()
		check(t, errors.Join(err, s.Forget()))
		if string(batch.Rows) != want || (batch.Token == sent.Token) != (want == "first") {
			t.Errorf("got %q under %q, want %q", batch.Rows, batch.Token, want)
		}
	}
}
