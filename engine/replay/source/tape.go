package source

import (
	"bufio"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/spool"
)

// runBytes is how much is sorted in memory at a time.
const runBytes = 2 << 20

// Tape holds a source's queries on disk and plays them in order of time. A
// source is read to its end first, so a fault in it stops the replay before it
// starts, and no query stays open on a server while the replay takes its time.
type Tape struct {
	// Len counts the queries, and Skipped those that cannot be replayed.
	Len     int64
	Skipped map[Reason]int64
	// Notes say how the source falls short of a whole log.
	Notes []string
	// First and Last are the earliest and the latest time. They are zero without times.
	First, Last time.Time
	// Logged says that the queries come from a log, not from a script.
	Logged bool

	space   *spool.Space
	disk    *spool.Buffer
	runEnds []int64 // where each sorted run ends on disk
	pending []byte  // encoded entries that are in no run yet
	index   []extent
}

// extent is where an entry lies in pending.
type extent struct {
	micros   int64
	from, to int
}

// NewTape returns an empty tape, which must be closed.
func NewTape(space *spool.Space) *Tape {
	return &Tape{space: space, disk: space.Of("").NewBuffer(), Skipped: map[Reason]int64{}}
}

// Close frees the tape's room on disk.
func (t *Tape) Close() { _ = t.disk.Close() }

func (t *Tape) add(e *Entry) error {
	t.Len++
	if t.Len == 1 || e.Time.Before(t.First) {
		t.First = e.Time
	}
	if e.Time.After(t.Last) {
		t.Last = e.Time
	}
	from := len(t.pending)
	t.pending = appendText(appendText(t.pending, e.Query), e.Database)
	for _, setting := range e.Settings {
		t.pending = appendText(appendText(t.pending, setting.Name), setting.Value)
	}
	t.index = append(t.index, extent{e.Time.UnixMicro(), from, len(t.pending)})
	if len(t.pending) < runBytes {
		return nil
	}
	return t.endRun()
}

func appendText(buf []byte, text string) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(text))), text...)
}

func (t *Tape) endRun() error {
	slices.SortStableFunc(t.index, func(a, b extent) int { return cmp.Compare(a.micros, b.micros) })
	out := bufio.NewWriterSize(t.disk, spool.PageSize)
	for _, entry := range t.index {
		header := binary.AppendUvarint(binary.AppendVarint(out.AvailableBuffer(), entry.micros),
			uint64(entry.to-entry.from))
		_, _ = out.Write(header) // Flush reports the first error.
		_, _ = out.Write(t.pending[entry.from:entry.to])
	}
	err := out.Flush()
	t.runEnds, t.pending, t.index = append(t.runEnds, t.disk.Size()), t.pending[:0], t.index[:0]
	return err
}

// Play yields the queries, those of one time in the order they were read. An
// entry is valid until the next. Play may be called again.
func (t *Tape) Play() iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		runs, err := t.openRuns()
		var entry Entry
		for err == nil && len(runs) > 0 {
			if err = runs[0].decode(&entry); err != nil {
				break
			}
			if !yield(&entry, nil) {
				return
			}
			if err = runs[0].advance(); errors.Is(err, io.EOF) {
				err = nil
				heap.Pop(&runs)
			} else {
				heap.Fix(&runs, 0)
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func (t *Tape) openRuns() (runHeap, error) {
	if len(t.index) > 0 {
		if err := t.endRun(); err != nil {
			return nil, err
		}
	}
	t.pending, t.index = nil, nil
	var runs runHeap
	var start int64
	for i, end := range t.runEnds {
		r := &run{in: bufio.NewReader(io.NewSectionReader(t.disk, start, end-start)), number: i}
		if err := r.advance(); err != nil {
			return nil, err
		}
		heap.Push(&runs, r)
		start = end
	}
	return runs, nil
}

// run reads one sorted stretch of the tape. It has read as far as its next entry's time.
type run struct {
	in     *bufio.Reader
	number int
	micros int64
}

func (r *run) advance() (err error) {
	r.micros, err = binary.ReadVarint(r.in)
	return err
}

func (r *run) decode(e *Entry) error {
	size, err := binary.ReadUvarint(r.in)
	if err != nil {
		return err
	}
	raw := make([]byte, size)
	if _, err := io.ReadFull(r.in, raw); err != nil {
		return err
	}
	text, at := string(raw), 0
	next := func() string {
		length, width := binary.Uvarint(raw[at:])
		at += width + int(length)
		return text[at-int(length) : at]
	}
	*e = Entry{Query: next(), Database: next(), Settings: e.Settings[:0], Time: time.UnixMicro(r.micros)}
	for at < len(raw) {
		e.Settings = append(e.Settings, chconn.Setting{Name: next(), Value: next()})
	}
	return nil
}

type runHeap []*run

func (h *runHeap) Len() int      { return len(*h) }
func (h *runHeap) Swap(a, b int) { (*h)[a], (*h)[b] = (*h)[b], (*h)[a] }
func (h *runHeap) Push(r any)    { *h = append(*h, r.(*run)) }

func (h *runHeap) Less(a, b int) bool {
	return cmp.Or(cmp.Compare((*h)[a].micros, (*h)[b].micros), (*h)[a].number-(*h)[b].number) < 0
}

func (h *runHeap) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
