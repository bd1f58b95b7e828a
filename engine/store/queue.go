package store

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/clickrunner/clickrunner/internal/packed"
)

// idSize is the length of a table's or a job's id in a key.
const idSize = 8

// The key of a batch's entry is its queue's id, its own first id, and then one
// of these. A batch exists once it has its header.
const (
	headerKey = 'h'
	markKey   = 'm' // then the job's ordinal and the mark's slot
	rowsKey   = 'r' // then the piece's offset
)

const (
	// commitSize bounds the rows that one commit holds of a batch.
	commitSize = 4 << 20
	// pieceSize is the rows of one entry. A change in the file rewrites the entries beside it, so they are small.
	pieceSize = 64 << 10
)

// Queue is the stored queue of one table.
type Queue struct {
	store *Store
	id    uint64
}

// Queue returns the queue of the table with that id.
func (s *Store) Queue(table uint64) *Queue { return &Queue{store: s, id: table} }

// Batch is the jobs of one statement. Their ids count up from FirstID.
type Batch struct {
	Queue *Queue            `json:"-"`
	Rows  *io.SectionReader `json:"-"`

	FirstID   uint64    `json:"first_id"`
	Count     int       `json:"count"`
	Accepted  int       `json:"accepted"`
	User      string    `json:"user"`
	Submitted time.Time `json:"submitted"`
	// Dependencies has, by a job's ordinal, the ids of the jobs that it needs.
	Dependencies map[int][]uint64 `json:"dependencies,omitempty"`
	// Failed lists those of them that had already ended other than OK.
	Failed []uint64 `json:"failed,omitempty"`
	// Servers has, by a job's ordinal, the servers that its dependencies had run on by then.
	Servers map[int][]string `json:"servers,omitempty"`
	// Ended are the rows with nothing left to do and no marks: those that unique_names skipped,
	// and in the journal the jobs that have ended.
	Ended Ordinals `json:"ended,omitempty"`

	// Only the journal sets the rest. NotOK are among the Ended.
	NotOK Ordinals `json:"not_ok,omitempty"`
	// Unsynced says that the machine has restarted, so that jobs without a mark may have been sent.
	Unsynced bool `json:"unsynced,omitempty"`
	// LostRows says that the rows did not survive that.
	LostRows bool `json:"lost_rows,omitempty"`
}

// Ordinals is a set of small numbers.
type Ordinals []uint64

// Has reports whether n is in the set.
func (s Ordinals) Has(n int) bool { return n/64 < len(s) && s[n/64]&(1<<(n%64)) != 0 }

// Add returns the set with n in it, as append does.
func (s Ordinals) Add(n int) Ordinals {
	s = append(s, make(Ordinals, max(n/64+1-len(s), 0))...)
	s[n/64] |= 1 << (n % 64)
	return s
}

// Union returns a new set with the numbers of both.
func (s Ordinals) Union(other Ordinals) Ordinals {
	union := make(Ordinals, max(len(s), len(other)))
	copy(union, s)
	for i, word := range other {
		union[i] |= word
	}
	return union
}

// key begins the key of an entry, with room for the rest.
func (q *Queue) key(batch uint64, kind byte) []byte {
	key := binary.BigEndian.AppendUint64(make([]byte, 0, 2*idSize+1+8), q.id)
	return append(binary.BigEndian.AppendUint64(key, batch), kind)
}

func (q *Queue) span() Span {
	return Span{Bucket: queuesBucket, From: number(q.id), To: number(q.id + 1)}
}

func (q *Queue) putMark(batch uint64, mark *Mark) Write {
	return put(queuesBucket, mark.appendKey(q.key(batch, markKey)), mark.Append(nil))
}

func (q *Queue) putRows(batch, offset uint64, piece []byte) Write {
	return put(queuesBucket, binary.BigEndian.AppendUint64(q.key(batch, rowsKey), offset), piece)
}

func (q *Queue) putHeader(batch *Batch) (Write, error) {
	header, err := json.Marshal(batch)
	return put(queuesBucket, q.key(batch.FirstID, headerKey), header), err
}

// Add stores batches, all or none.
func (s *Store) Add(batches []Batch) (err error) {
	defer func() {
		for i := 0; err != nil && i < len(batches); i++ {
			batches[i].Queue.Remove(batches[i].FirstID)
		}
	}()
	writes := make([]Write, 0, 2*len(batches))
	gathered := 0
	for i := range batches {
		batch := &batches[i]
		for offset := int64(0); offset < batch.Rows.Size(); offset += pieceSize {
			piece := make([]byte, min(pieceSize, batch.Rows.Size()-offset))
			if _, err := batch.Rows.ReadAt(piece, offset); err != nil {
				return err
			}
			writes = append(writes, batch.Queue.putRows(batch.FirstID, uint64(offset), piece))
			gathered += len(piece)
			if gathered >= commitSize {
				if err := s.addPieces(writes, gathered); err != nil {
					return err
				}
				writes, gathered = nil, 0
			}
		}
	}
	for i := range batches {
		header, err := batches[i].Queue.putHeader(&batches[i])
		if err != nil {
			return err
		}
		writes = append(writes, header)
	}
	return s.addPieces(writes, gathered)
}

// addPieces stores new work of about that size, which must leave the disk's reserve alone.
func (s *Store) addPieces(writes []Write, size int) error {
	if err := s.reserve.Admit(2 * int64(size)); err != nil {
		return err
	}
	return s.update(writes...)
}

// Start returns once the mark is stored. Only then may the query be sent.
func (q *Queue) Start(batch uint64, mark Mark) error { return q.store.update(q.putMark(batch, &mark)) }

// Finish stores the end of an attempt together with its history row, soon.
func (q *Queue) Finish(batch uint64, mark Mark, row []byte) {
	if q.store.post(row, q.putMark(batch, &mark)) {
		q.Sync()
	}
}

// Sync waits for what is to be stored soon. If that fails, it is tried again later.
func (q *Queue) Sync() { _ = q.store.Flush() }

// Remove forgets a batch, soon.
func (q *Queue) Remove(batch uint64) {
	from, to := q.key(batch, 0)[:2*idSize], q.key(batch+1, 0)[:2*idSize]
	q.store.post(nil, remove(Span{Bucket: queuesBucket, From: from, To: to}))
}

// Drop forgets the queue and its removed table, soon.
func (q *Queue) Drop() {
	q.store.post(nil, remove(q.span()), remove(only(droppedBucket, number(q.id))), putStop(q.id, nil))
}

// Loader takes a queue's batches in the order of their ids: for each the header,
// then its marks, then its rows in pieces, which it must not keep.
type Loader interface {
	Batch(*Batch) error
	Mark(Mark) error
	Rows(piece []byte) error
}

// Load reads the queue, and removes the batches that were never completed.
func (q *Queue) Load(into Loader) error {
	if err := q.store.Flush(); err != nil {
		return err
	}
	var current uint64 // no job has the id 0
	var isWhole bool
	return q.store.backend.Scan(q.span(), func(key, value []byte) error {
		id, key := readNumber(key[idSize:2*idSize]), key[2*idSize:]
		if id != current {
			current, isWhole = id, key[0] == headerKey
			if !isWhole {
				q.Remove(id)
			}
		}
		if !isWhole {
			return nil
		}
		if err := loadEntry(key, value, into); err != nil {
			return fmt.Errorf("load the stored jobs from id %d: %w", id, err)
		}
		return nil
	})
}

func loadEntry(key, value []byte, into Loader) error {
	switch key[0] {
	case headerKey:
		batch := new(Batch)
		if err := json.Unmarshal(value, batch); err != nil {
			return err
		}
		return into.Batch(batch)
	case markKey:
		in := packed.NewReader(string(value))
		mark, err := ReadMark(&in)
		if err != nil {
			return err
		}
		return into.Mark(mark)
	default:
		return into.Rows(value)
	}
}
