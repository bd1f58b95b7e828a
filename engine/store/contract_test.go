package store_test

import (
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// place opens the same backend again and again, for one writer at a time.
type place func(*testing.T) store.Backend

func newFile(t *testing.T) place {
	path := filepath.Join(t.TempDir(), "runners.db")
	return func(t *testing.T) store.Backend {
		backend, err := store.OpenFile(path, nil)
		check(t, err)
		return backend
	}
}

func TestTheContractOnAFile(t *testing.T) { testContract(t, newFile) }

// testContract is what the store promises on any backend.
func testContract(t *testing.T, newPlace func(*testing.T) place) {
	for name, test := range map[string]func(*testing.T, place){
		"definitions come back":                        testDefinitions,
		"only whole batches of live tables come back":  testWholeBatches,
		"an outcome outlives a failed commit":          testFailedCommit,
		"rows that have piled up come back once":       testPiledUpRows,
		"a change in doubt is undone":                  testDoubt,
		"changes that share a commit keep their order": testOrder,
		"a newer version is refused":                   testNewerVersion,
		"an import brings everything, once":            testImport,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newPlace(t))
		})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("-want +got:\n%.2000s", diff)
	}
}

// faulty is a backend whose commits fail on demand.
type faulty struct {
	store.Backend
	isFull, losesAnswer atomic.Bool
	// fillsUp makes it full after the next commit.
	fillsUp atomic.Bool
}

func (f *faulty) Commit(writes []store.Write) error {
	if f.isFull.Load() {
		return errors.New("no space")
	}
	err := f.Backend.Commit(writes)
	if f.fillsUp.Load() {
		f.isFull.Store(true)
	}
	if f.losesAnswer.Swap(false) {
		return store.ErrInDoubt
	}
	return err
}

func (p place) resume(t *testing.T) (*store.Store, *faulty) {
	t.Helper()
	backend := &faulty{Backend: p(t)}
	s := store.Shared(backend)
	check(t, s.Resume())
	t.Cleanup(func() { s.Close() })
	return s, backend
}

func (p place) restart(t *testing.T, old *store.Store) *store.Store {
	t.Helper()
	check(t, old.Close())
	s, _ := p.resume(t)
	return s
}

func newTable(name string, id uint64) store.Table {
	table := store.Table{Name: runnerdef.Name{Database: "d", Table: name}, ID: id}
	table.Encode(&runnerdef.Definition{Columns: []runnerdef.Column{{Name: "query", Type: "String"}}})
	return table
}

func newSchedule(name string, fired int64) *store.Schedule {
	return &store.Schedule{Definition: runnerdef.Schedule{Name: runnerdef.Name{Table: name}}, Fired: fired}
}

func newBatch(q *store.Queue, id uint64, rows string) store.Batch {
	return store.Batch{Queue: q, FirstID: id, Rows: io.NewSectionReader(strings.NewReader(rows), 0, int64(len(rows)))}
}

// loaded is a batch as it comes back.
type loaded struct {
	ID    uint64
	Marks []store.Mark
	Rows  string
}

type contents []loaded

func (c *contents) last() *loaded              { return &(*c)[len(*c)-1] }
func (c *contents) Batch(b *store.Batch) error { *c = append(*c, loaded{ID: b.FirstID}); return nil }
func (c *contents) Mark(m store.Mark) error    { c.last().Marks = append(c.last().Marks, m); return nil }
func (c *contents) Rows(piece []byte) error    { c.last().Rows += string(piece); return nil }

func load(t *testing.T, q *store.Queue) (got contents) {
	t.Helper()
	check(t, q.Load(&got))
	return got
}

func read[T any](t *testing.T, list func() (T, error)) T {
	t.Helper()
	all, err := list()
	check(t, err)
	return all
}

func testDefinitions(t *testing.T, p place) {
	s, _ := p.resume(t)
	kept, renamed, dropped, temporary := newTable("a", 1), newTable("ab", 2), newTable("c", 3), newTable("t", 4)
	kept.Detached = true
	check(t, s.ChangeTables(nil, []store.Table{kept, newTable("b", 2), dropped}))
	edition := read(t, s.Edition)
	check(t, s.ChangeTables([]runnerdef.Name{newTable("b", 2).Name, dropped.Name}, []store.Table{renamed}))
	s.KeepUnlisted(temporary)
	left, gone := store.Leftover{
		Sending: store.Sending{QueryID: "q1"},
	}, store.Leftover{Sending: store.Sending{QueryID: "q"}}
	check(t, errors.Join(s.PutLeftover(&left), s.PutLeftover(&gone), s.SetLastID(77),
		s.PutSchedule(newSchedule("s", 1)), s.PutSchedule(newSchedule("s", 2)), s.PutSchedule(newSchedule("x", 1)),
		s.RemoveSchedule(runnerdef.Name{Table: "x"})))
	s.RemoveLeftover(&gone)
	s.Queue(2).SetStop(&store.Stop{By: "ann"})
	instance := s.Instance()

	s = p.restart(t, s)
	wantEqual(t, read(t, s.Tables), []store.Table{kept, renamed})
	wantEqual(t, read(t, s.Dropped), []store.Table{dropped, temporary})
	wantEqual(t, read(t, s.Schedules), []store.Schedule{*newSchedule("s", 2)})
	wantEqual(t, read(t, s.Queue(2).Stop), &store.Stop{By: "ann"})
	wantEqual(t, read(t, s.Queue(1).Stop), nil)
	if all := read(t, s.Leftovers); len(all) != 1 || all[0].Sending != left.Sending {
		t.Errorf("the leftovers are %+v", all)
	}
	if s.Instance() != instance || instance == 0 || s.LastID() != 77 || read(t, s.Edition) == edition {
		t.Errorf("instance %d, not %d; last id %d; or the same edition", s.Instance(), instance, s.LastID())
	}
	s.Queue(3).Drop()
	wantEqual(t, read(t, p.restart(t, s).Dropped), []store.Table{temporary})
}

// longRows take more than one commit.
var longRows = strings.Repeat("0123456789", 1<<19)

func testWholeBatches(t *testing.T, p place) {
	s, backend := p.resume(t)
	check(t, s.ChangeTables(nil, []store.Table{newTable("t", 1)}))
	check(t, s.Add([]store.Batch{
		newBatch(s.Queue(0), 5, "r"), newBatch(s.Queue(1), 10, longRows), newBatch(s.Queue(2), 20, longRows),
	}))
	unreadable := newBatch(s.Queue(1), 40, "")
	unreadable.Rows = io.NewSectionReader(strings.NewReader(longRows), 0, 3*int64(len(longRows)))
	if s.Add([]store.Batch{newBatch(s.Queue(1), 30, longRows), unreadable}) == nil {
		t.Error("a batch was stored without its rows")
	}
	check(t, s.Flush())
	backend.fillsUp.Store(true)
	if s.Add([]store.Batch{newBatch(s.Queue(1), 50, longRows)}) == nil || s.Close() == nil {
		t.Error("a batch was stored without its header, or removed on a full disk")
	}

	s, _ = p.resume(t)
	wantEqual(t, load(t, s.Queue(1)), contents{{ID: 10, Rows: longRows}})
	wantEqual(t, append(load(t, s.Queue(0)), load(t, s.Queue(2))...), nil)
}

func testFailedCommit(t *testing.T, p place) {
	s, backend := p.resume(t)
	check(t, s.ChangeTables(nil, []store.Table{newTable("t", 1)}))
	q := s.Queue(1)
	check(t, s.Add([]store.Batch{newBatch(q, 10, "r")}))
	marks := []store.Mark{
		{Ordinal: 3, Slot: 2, Status: history.OK, Server: "host:9000"}, {Ordinal: 5, Status: history.Failed},
	}
	backend.isFull.Store(true)
	q.Finish(10, marks[0], []byte("first"))
	if q.Start(10, store.Mark{Ordinal: 4}) == nil {
		t.Error("a start is acknowledged on a full disk")
	}
	backend.isFull.Store(false)
	sent := read(t, s.Oldest)
	q.Finish(10, marks[1], []byte("second"))

	s = p.restart(t, s)
	wantEqual(t, load(t, s.Queue(1)), contents{{ID: 10, Marks: marks, Rows: "r"}})
	for _, want := range []string{"first", "second", ""} {
		batch := read(t, s.Oldest)
		check(t, s.Forget())
		isRepeat := want == "first"
		if string(batch.Rows) != want || (batch.Token == sent.Token) != isRepeat || batch.MaybeSent != isRepeat {
			t.Errorf("got %+v, want %q", batch, want)
		}
	}
}

func drainHistory(t *testing.T, s *store.Store) (rows string) {
	for batch := read(t, s.Oldest); batch.Token != ""; batch = read(t, s.Oldest) {
		rows += string(batch.Rows)
		check(t, s.Forget())
	}
	return rows
}

func testPiledUpRows(t *testing.T, p place) {
	s, backend := p.resume(t)
	backend.isFull.Store(true)
	var want strings.Builder
	for i := range 100 {
		row := strings.Repeat(string(rune('!'+i%90)), 100_000)
		s.AddHistory([]byte(row))
		want.WriteString(row)
	}
	backend.isFull.Store(false)
	if got := drainHistory(t, s); got != want.String() {
		t.Errorf("got %d bytes of rows, want %d, in order", len(got), want.Len())
	}
}

func testDoubt(t *testing.T, p place) {
	s, backend := p.resume(t)
	table := newTable("t", 1)
	check(t, errors.Join(s.ChangeTables(nil, []store.Table{table}), s.PutSchedule(newSchedule("s", 1))))
	for _, change := range []func() error{
		func() error { return s.ChangeTables([]runnerdef.Name{table.Name}, []store.Table{newTable("u", 2)}) },
		func() error { return s.PutSchedule(newSchedule("s", 2)) },
		func() error { return s.PutSchedule(newSchedule("new", 1)) },
		func() error { return s.RemoveSchedule(runnerdef.Name{Table: "s"}) },
		func() error { return s.Add([]store.Batch{newBatch(s.Queue(1), 10, "r")}) },
	} {
		check(t, s.Flush())
		backend.losesAnswer.Store(true)
		if err := change(); !errors.Is(err, store.ErrInDoubt) {
			t.Fatalf("got %v", err)
		}
	}
	check(t, s.Flush())
	backend.losesAnswer.Store(true)
	s.AddHistory([]byte("once"))

	s = p.restart(t, s)
	wantEqual(t, read(t, s.Tables), []store.Table{table})
	wantEqual(t, read(t, s.Dropped), nil)
	wantEqual(t, read(t, s.Schedules), []store.Schedule{*newSchedule("s", 1)})
	wantEqual(t, load(t, s.Queue(1)), nil)
	wantEqual(t, drainHistory(t, s), "once")
}

func testOrder(t *testing.T, p place) {
	s, backend := p.resume(t)
	check(t, s.ChangeTables(nil, []store.Table{newTable("t", 1)}))
	q, random := s.Queue(1), rand.New(rand.NewPCG(1, 2))
	for range 20 {
		attempts := map[uint64]map[int]int{} // by batch and ordinal
		for id := uint64(1); id <= 4; id++ {
			q.Remove(id)
			check(t, s.Add([]store.Batch{newBatch(q, id, "r")}))
			attempts[id] = map[int]int{}
		}
		var stop *store.Stop
		q.SetStop(stop)
		backend.isFull.Store(true) // so that all of these share one commit
		for step := range 60 {
			switch id, kind := 1+random.Uint64N(4), random.IntN(30); {
			case kind == 0:
				q.Remove(id)
				delete(attempts, id)
			case kind < 6:
				stop = []*store.Stop{nil, {By: "ann"}, {By: "bob"}}[random.IntN(3)]
				q.SetStop(stop)
			case attempts[id] != nil:
				ordinal := random.IntN(5)
				q.Finish(id, store.Mark{Ordinal: ordinal, Attempts: step}, nil)
				attempts[id][ordinal] = step
			}
		}
		backend.isFull.Store(false)

		var want contents
		for _, id := range slices.Sorted(maps.Keys(attempts)) {
			want = append(want, loaded{ID: id, Rows: "r"})
			for _, ordinal := range slices.Sorted(maps.Keys(attempts[id])) {
				check(t, want.Mark(store.Mark{Ordinal: ordinal, Attempts: attempts[id][ordinal]}))
			}
		}
		wantEqual(t, load(t, q), want)
		wantEqual(t, read(t, q.Stop), stop)
	}
}

func testNewerVersion(t *testing.T, p place) {
	s, backend := p.resume(t)
	check(t, backend.Commit([]store.Write{{
		Span: store.Span{Bucket: "meta", From: []byte("version")}, Value: []byte{0, 0, 0, 0, 0, 0, 1, 0},
	}}))
	_, err := s.Edition()
	if !errors.Is(err, store.ErrNewer) || !errors.Is(s.Resume(), store.ErrNewer) {
		t.Errorf("got %v", err)
	}
}

func testImport(t *testing.T, p place) {
	source, _ := newFile(t).resume(t)
	table, crashed, mark := newTable("t", 1), newTable("temporary", 2), store.Mark{Ordinal: 1, Attempts: 2}
	check(t, errors.Join(source.ChangeTables(nil, []store.Table{table}), source.PutSchedule(newSchedule("s", 1)),
		source.Add([]store.Batch{newBatch(source.Queue(1), 10, longRows)}), source.Queue(1).Start(10, mark)))
	others := []store.OtherQueue{{Table: crashed, Load: func(into store.Loader) error {
		return errors.Join(into.Batch(&store.Batch{FirstID: 20}), into.Mark(mark),
			into.Rows([]byte("one")), into.Rows([]byte("two")))
	}}}

	backend := &faulty{Backend: p(t)}
	target := store.Shared(backend)
	backend.fillsUp.Store(true)
	if target.Import(source, others) == nil {
		t.Fatal("an import has succeeded on a full disk")
	}
	wantEqual(t, read(t, target.Tables), nil)
	backend.fillsUp.Store(false)
	backend.isFull.Store(false)
	check(t, errors.Join(target.Import(source, others), target.Import(source, nil)))
	second, _ := newFile(t).resume(t)
	if target.Import(second, nil) == nil {
		t.Error("a second store was imported over the first")
	}

	s := p.restart(t, target)
	wantEqual(t, s.Instance(), source.Instance())
	wantEqual(t, read(t, s.Tables), []store.Table{table})
	wantEqual(t, read(t, s.Dropped), []store.Table{crashed})
	wantEqual(t, read(t, s.Schedules), []store.Schedule{*newSchedule("s", 1)})
	wantEqual(t, load(t, s.Queue(1)), contents{{ID: 10, Marks: []store.Mark{mark}, Rows: longRows}})
	wantEqual(t, load(t, s.Queue(2)), contents{{ID: 20, Marks: []store.Mark{mark}, Rows: "onetwo"}})
}
