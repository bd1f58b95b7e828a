package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/clickrunner/clickrunner/internal/packed"
)

// A queue is a bucket with a bucket for each batch, whose keys start with one
// of these. A batch exists once it has its header.
const (
	headerKey = 'h'
	markKey   = 'm' // then the job's ordinal and the mark's slot
	rowsKey   = 'r' // then the piece's offset
)

// pieceSize bounds the rows that one commit holds of a batch.
const pieceSize = 4 << 20

// Queue is the durable queue of one table.
type Queue struct {
	store *Store
	id    []byte
}

// Queue returns the queue of the table with that id.
func (s *Store) Queue(table uint64) *Queue { return &Queue{store: s, id: number(table)} }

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
	NotOK Ordinals `json:"-"`
	// Unsynced says that the machine has restarted, so that jobs without a mark may have been sent.
	Unsynced bool `json:"-"`
	// LostRows says that the rows did not survive that.
	LostRows bool `json:"-"`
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

func (q *Queue) put(tx *bolt.Tx, batch uint64, key, value []byte) error {
	queue, err := tx.Bucket([]byte(queuesBucket)).CreateBucketIfNotExists(q.id)
	if err != nil {
		return err
	}
	bucket, err := queue.CreateBucketIfNotExists(number(batch))
	if err != nil {
		return err
	}
	return bucket.Put(key, value)
}

// Add stores batches, all or none.
func (s *Store) Add(batches []Batch) (err error) {
	defer func() {
		for i := 0; err != nil && i < len(batches); i++ {
			batches[i].Queue.Remove(batches[i].FirstID)
		}
	}()
	var writes []func(*bolt.Tx) error
	commit := func() error {
		all := writes
		writes = nil
		return s.update(func(tx *bolt.Tx) (err error) {
			for i := 0; err == nil && i < len(all); i++ {
				err = all[i](tx)
			}
			return err
		})
	}
	write := func(batch *Batch, key, value []byte) {
		writes = append(writes, func(tx *bolt.Tx) error { return batch.Queue.put(tx, batch.FirstID, key, value) })
	}
	gathered := 0
	for i := range batches {
		batch := &batches[i]
		for offset := int64(0); offset < batch.Rows.Size(); offset += pieceSize {
			piece := make([]byte, min(pieceSize, batch.Rows.Size()-offset))
			if _, err := batch.Rows.ReadAt(piece, offset); err != nil {
				return err
			}
			write(batch, append([]byte{rowsKey}, number(uint64(offset))...), piece)
			gathered += len(piece)
			if gathered >= pieceSize {
				if err := commit(); err != nil {
					return err
				}
				gathered = 0
			}
		}
	}
	for i := range batches {
		header, err := json.Marshal(&batches[i])
		if err != nil {
			return err
		}
		write(&batches[i], []byte{headerKey}, header)
	}
	return commit()
}

// Start returns once the mark is on disk. Only then may the query be sent.
func (q *Queue) Start(batch uint64, mark Mark) error {
	key, value := mark.key(), mark.Append(nil)
	return q.store.update(func(tx *bolt.Tx) error { return q.put(tx, batch, key, value) })
}

// Finish stores the end of an attempt together with its history row, soon.
func (q *Queue) Finish(batch uint64, mark Mark, row []byte) {
	key, value := mark.key(), mark.Append(nil)
	if q.store.post(func(tx *bolt.Tx) error { return q.put(tx, batch, key, value) }, row) {
		q.Sync()
	}
}

// Sync waits for what is to be stored soon. If the disk refuses it, it is tried again later.
func (q *Queue) Sync() { _ = q.store.Flush() }

// Remove forgets a batch, soon.
func (q *Queue) Remove(batch uint64) {
	q.store.post(func(tx *bolt.Tx) error {
		return deleteBucket(tx.Bucket([]byte(queuesBucket)).Bucket(q.id), number(batch))
	}, nil)
}

// Drop forgets the queue and its removed table, soon.
func (q *Queue) Drop() {
	q.store.post(func(tx *bolt.Tx) error {
		return errors.Join(deleteBucket(tx.Bucket([]byte(queuesBucket)), q.id),
			tx.Bucket([]byte(droppedBucket)).Delete(q.id), putStop(tx, q.id, nil))
	}, nil)
}

func deleteBucket(parent *bolt.Bucket, key []byte) error {
	if parent == nil || parent.Bucket(key) == nil {
		return nil
	}
	return parent.DeleteBucket(key)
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
	return q.store.db.View(func(tx *bolt.Tx) error {
		queue := tx.Bucket([]byte(queuesBucket)).Bucket(q.id)
		if queue == nil {
			return nil
		}
		return queue.ForEachBucket(func(key []byte) error {
			bucket, id := queue.Bucket(key), binary.BigEndian.Uint64(key)
			if bucket.Get([]byte{headerKey}) == nil {
				q.Remove(id)
			} else if err := bucket.ForEach(func(key, value []byte) error {
				return loadEntry(key, value, into)
			}); err != nil {
				return fmt.Errorf("load the durable jobs from id %d: %w", id, err)
			}
			return nil
		})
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
