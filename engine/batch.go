package engine

import (
	"errors"
	"iter"
	"math"
	"sync/atomic"
	"time"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/spool"
)

const (
	// MaxRowSize bounds the bytes of a job: its query, settings and the rest.
	MaxRowSize   = 256 << 20
	maxBatchRows = math.MaxInt32
	// keptScratch is the most that an idle session keeps for its next batch.
	keptScratch = 4 << 10
)

// Batch is the rows of one statement. Its methods are for its session's goroutine.
type Batch struct {
	runner *Runner
	sender *sender
	draft  draft
	state  batchState
	flags  byte // those of any of its rows
	// leftOut counts the rows that unique_names has skipped or, after a restart, that have nothing left to do.
	leftOut int32

	// These are fixed by the time that the batch is queued.
	rows      rowLog
	firstID   uint64
	count     int
	accepted  int
	submitted time.Time
	sequence  uint64
	charged   int64 // to the engine's memory
	timetable *timetable
	*links

	stop    stopper
	awaited atomic.Bool

	// The runner's mu guards the rest.
	result result
	// place is how far the runner has come in handing jobs to the loader.
	place place
	// finder is made when one of its jobs is first looked for.
	finder *rowFinder
	// keepers counts the reasons to keep the rows: pending jobs, a submission
	// under way, and the batches that depend on this one.
	keepers int32
	// queued counts the jobs among the accepted rows. It is fixed by the time that the batch is queued.
	queued       int32
	done         chan struct{} // made for a waiter
	older, newer *Batch
}

// draft is what a batch needs only until it is submitted.
type draft struct {
	session *Session
	rows    []byte // not yet in the log
	err     error
}

// NewBatch starts a batch, which must be submitted or discarded.
func (s *Session) NewBatch(r *Runner) (*Batch, error) { return s.newBatchFor(r, s.sender(r)) }

func (s *Session) newBatchFor(r *Runner, from *sender) (*Batch, error) {
	if err := r.checkAccount(from); err != nil {
		return nil, err
	}
	b := &Batch{runner: r, sender: from, keepers: 2, draft: draft{session: s, rows: s.scratch}}
	s.scratch = nil
	return b, nil
}

// Runner is the runner that the batch is for.
func (b *Batch) Runner() *Runner { return b.runner }

// Len is the number of rows.
func (b *Batch) Len() int { return b.count }

// Memory is about what a sealed batch takes, beside the spool.
func (b *Batch) Memory() int64 { return batchCost + int64(len(b.rows.text)) }

// FirstID is the id of the first row's job, once the batch is sealed. The others follow it.
func (b *Batch) FirstID() uint64 { return b.firstID }

// Accepted is how many rows were queued by Submit.
func (b *Batch) Accepted() int { return int(b.queued) }

// Skipped is how many rows Submit has left out, since their names were pending or had ended OK.
func (b *Batch) Skipped() int { return int(b.leftOut) }

// Discarded is how many rows found the queue full.
func (b *Batch) Discarded() int { return b.count - b.Accepted() - b.Skipped() }

// JobIDs are the ids of a batch's jobs, in order.
type JobIDs struct {
	first     uint64
	next, end int
	skipped   store.Ordinals
}

// JobIDs has the ids of the rows that were queued or, until the batch is submitted, of all.
func (b *Batch) JobIDs() JobIDs {
	ids := JobIDs{first: b.firstID, end: b.accepted}
	if b.state == sealed {
		ids.end = b.count
	}
	if b.leftOut > 0 {
		b.runner.mu.Lock()
		defer b.runner.mu.Unlock()
		ids.skipped = b.place.skipped
	}
	return ids
}

// Next takes an id, if one is left.
func (ids *JobIDs) Next() (id uint64, found bool) {
	for ids.skipped.Has(ids.next) {
		ids.next++
	}
	ids.next++
	return ids.first + uint64(ids.next-1), ids.next <= ids.end
}

var errBatchEnded = errors.New("the batch takes no more rows")

// Add copies a row. After an error the batch cannot be submitted.
func (b *Batch) Add(row *Row) error {
	d := &b.draft
	if b.state != gathering {
		return errBatchEnded
	}
	if d.err != nil {
		return d.err
	}
	if row.Shard != 0 {
		d.err = b.runner.checkShard(row.Shard)
		if d.err != nil {
			return d.err
		}
	}
	start := len(d.rows)
	var flags byte
	d.rows, flags = row.encode(d.rows)
	b.count, b.flags = b.count+1, b.flags|flags
	switch size := len(d.rows) - start; {
	case size > MaxRowSize:
		d.err = sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
			"row %d has %d bytes: a job may have at most %d", b.count, size, MaxRowSize)
	case b.count > maxBatchRows:
		d.err = sqlstate.Errorf(sqlstate.ProgramLimitExceeded, "a statement may queue at most %d jobs", maxBatchRows)
	case len(d.rows) >= spool.PageSize:
		d.rows, d.err = b.rows.writePages(b.spool(), d.rows)
	}
	return d.err
}

// SetOrigin makes the jobs due as if one with that event time were due at wall,
// so that several batches keep to one schedule. Otherwise the earliest is due at once.
func (b *Batch) SetOrigin(wall, event time.Time) {
	b.timetable = &timetable{wall: wall, event: event.UnixMicro()}
}

// Seal ends the rows and gives them their job ids. Submit does so if the caller has not.
func (b *Batch) Seal() (firstID uint64, err error) {
	d := &b.draft
	if b.state != gathering {
		return b.firstID, d.err
	}
	b.state = sealed
	if d.err == nil {
		d.err = b.rows.end(b.spool(), d.rows)
	}
	if d.err == nil {
		b.firstID, d.err = b.runner.engine.ids.reserve(b.count)
	}
	if cap(d.rows) <= keptScratch {
		d.session.scratch = d.rows[:0]
	}
	d.session, d.rows = nil, nil
	return b.firstID, d.err
}

// Spill seals a batch that may be held long, and moves its rows to the spool.
func (b *Batch) Spill() error {
	if _, err := b.Seal(); err != nil {
		return err
	}
	return b.rows.spill(b.spool())
}

// Discard drops a batch that has not been submitted, and does nothing to one that has.
func (b *Batch) Discard() {
	if b.state <= sealed {
		b.state, b.draft = discarded, draft{err: errBatchEnded}
		b.free()
	}
}

// free gives back the batch's room. Listed jobs may keep the rest of it alive.
func (b *Batch) free() {
	b.rows.close(b.spool())
	b.runner.engine.memory.give(b.sender.user, b.charged)
	b.charged, b.timetable, b.place = 0, nil, place{next: b.accepted, skipped: b.place.skipped}
	b.finder = nil
	if b.links != nil {
		*b.links = links{}
	}
}

// spool is where the batch keeps its rows.
func (b *Batch) spool() spool.Share {
	share := b.runner.engine.spool.Of(b.sender.user)
	if b.sender.crashed {
		return share.Restoring()
	}
	return share
}

// charge counts memory that the batch keeps until it is freed.
func (b *Batch) charge(bytes int64) error {
	err := b.runner.engine.memory.take(b.sender, bytes, b.charged+bytes)
	if err == nil {
		b.charged += bytes
	}
	return err
}

// release drops one reason to keep the rows, with the runner's mu held.
func (b *Batch) release() {
	b.keepers--
	if b.keepers > 0 {
		return
	}
	if r := b.runner; r.queue != nil && !r.suspended() {
		r.queue.Remove(b.firstID)
	}
	if b.isAbandoned() {
		b.runner.engine.abandoned.Add(-1)
	}
	b.free() // only now, since the journal refers to its pages in the spool
}

// batchList is a list of batches that any of them can leave at once.
type batchList struct{ oldest, newest *Batch }

func (l *batchList) add(b *Batch) {
	b.older = l.newest
	if b.older == nil {
		l.oldest = b
	} else {
		b.older.newer = b
	}
	l.newest = b
}

func (l *batchList) remove(b *Batch) {
	if b.older == nil {
		l.oldest = b.newer
	} else {
		b.older.newer = b.newer
	}
	if b.newer == nil {
		l.newest = b.older
	} else {
		b.newer.older = b.older
	}
	b.older, b.newer = nil, nil
}

func (l *batchList) all() iter.Seq[*Batch] {
	return func(yield func(*Batch) bool) {
		for b := l.oldest; b != nil && yield(b); {
			b = b.newer
		}
	}
}
