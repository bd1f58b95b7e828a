// Package store keeps what the engine must not forget, in one bbolt file:
// table definitions, the job ids in use, durable queues and their history rows.
// Changes take effect in the order they are made, and concurrent ones share a commit.
package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/clickrunner/clickrunner/internal/spool"
)

// The top-level buckets, and the keys of meta.
const (
	metaBucket      = "meta"
	tablesBucket    = "tables"
	droppedBucket   = "dropped" // the tables whose queues have jobs yet to be recorded
	queuesBucket    = "queues"
	historyBucket   = "history"
	leftoversBucket = "leftovers"
	schedulesBucket = "schedules"
	stopsBucket     = "stops"

	versionKey  = "version"
	instanceKey = "instance"
	lastIDKey   = "last_id"
	sealedKey   = "sealed"
)

// retryInterval spaces the commits of posted changes after one has failed.
const retryInterval = time.Second

// Store is the open file. It is safe for concurrent use.
type Store struct {
	db       *bolt.DB
	instance uint64
	lastID   uint64
	// hasHistory may be true of an empty history bucket, never the reverse.
	hasHistory atomic.Bool

	mu         sync.Mutex
	changes    []change
	rows       []byte // history rows that go with changes
	committing bool
	failing    bool
	closed     bool
	retry      *time.Timer
	committer  sync.WaitGroup
}

// change is a write. One without done is posted: nobody waits for it, and it
// is tried again until it succeeds.
type change struct {
	apply func(*bolt.Tx) error
	done  chan error
}

// Open opens or creates the file. It changes nothing in one of a newer version.
func Open(path string) (*Store, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		Timeout: time.Second, NoFreelistSync: true, FreelistType: bolt.FreelistMapType,
	})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	s := &Store{db: db}
	if err := db.Update(s.initialize); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close())
	}
	return s, nil
}

func (s *Store) initialize(tx *bolt.Tx) error {
	for _, name := range []string{
		metaBucket, tablesBucket, droppedBucket, queuesBucket, historyBucket, leftoversBucket, schedulesBucket,
		stopsBucket,
	} {
		if _, err := tx.CreateBucketIfNotExists([]byte(name)); err != nil {
			return err
		}
	}
	if err := migrate(tx); err != nil {
		return err
	}
	s.instance, s.lastID = getMeta(tx, instanceKey), getMeta(tx, lastIDKey)
	first, _ := tx.Bucket([]byte(historyBucket)).Cursor().First()
	s.hasHistory.Store(first != nil)
	return dropOrphanQueues(tx)
}

func number(n uint64) []byte { return binary.BigEndian.AppendUint64(make([]byte, 0, 8), n) }

func getMeta(tx *bolt.Tx, key string) uint64 {
	if value := tx.Bucket([]byte(metaBucket)).Get([]byte(key)); len(value) == 8 {
		return binary.BigEndian.Uint64(value)
	}
	return 0
}

func putMeta(tx *bolt.Tx, key string, value uint64) error {
	return tx.Bucket([]byte(metaBucket)).Put([]byte(key), number(value))
}

// Instance is a random number that the file got when it was created.
func (s *Store) Instance() uint64 { return s.instance }

// LastID is what SetLastID had stored when the file was opened.
func (s *Store) LastID() uint64 { return s.lastID }

// SetLastID stores a job id that no job's exceeds.
func (s *Store) SetLastID(id uint64) error {
	return s.update(func(tx *bolt.Tx) error { return putMeta(tx, lastIDKey, id) })
}

var errClosed = errors.New("the engine is closed")

// update returns once apply, and every change before it, is on disk.
func (s *Store) update(apply func(*bolt.Tx) error) error {
	done := make(chan error, 1)
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return errClosed
	}
	s.changes = append(s.changes, change{apply, done})
	s.startCommitter()
	s.mu.Unlock()
	if err := <-done; err != nil {
		return spool.DiskError("write to "+s.db.Path(), err)
	}
	return nil
}

// Flush returns once every change so far is on disk.
func (s *Store) Flush() error {
	s.mu.Lock()
	behind := s.committing || s.failing
	s.mu.Unlock()
	if !behind {
		return nil
	}
	return s.update(func(*bolt.Tx) error { return nil })
}

// post queues a change with the history rows that it accounts for, and reports
// whether so much is queued that the caller had better wait.
func (s *Store) post(apply func(*bolt.Tx) error, rows []byte) (crowded bool) {
	const maxQueued = 1 << 20
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changes, s.rows = append(s.changes, change{apply: apply}), append(s.rows, rows...)
	if len(rows) > 0 {
		s.hasHistory.Store(true)
	}
	if s.failing {
		return false
	}
	s.startCommitter()
	return len(s.rows) > maxQueued
}

func (s *Store) startCommitter() {
	if !s.committing && !s.closed {
		s.committing = true
		s.committer.Go(s.commitAll)
	}
}

func (s *Store) commitAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for more := true; more; {
		changes, rows := s.changes, s.rows
		s.changes, s.rows = nil, nil
		s.mu.Unlock()
		err := s.commit(changes, rows)
		s.mu.Lock()

		var again []change
		for _, c := range changes {
			if c.done != nil {
				c.done <- err
			} else if err != nil {
				again = append(again, c)
			}
		}
		more = len(s.changes) > 0
		s.failing = len(again) > 0
		if s.failing {
			s.changes, s.rows = append(again, s.changes...), append(rows, s.rows...)
		}
	}
	s.committing = false
	if s.failing && s.retry == nil {
		s.retry = time.AfterFunc(retryInterval, s.retryPosted)
	}
}

func (s *Store) retryPosted() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retry = nil
	s.startCommitter()
}

func (s *Store) commit(changes []change, rows []byte) error {
	if len(changes) == 0 {
		return nil
	}
	return s.db.Update(func(tx *bolt.Tx) error {
		if err := putHistory(tx, rows); err != nil {
			return err
		}
		for _, c := range changes {
			if err := c.apply(tx); err != nil {
				return err
			}
		}
		return nil
	})
}

// Close commits what has been posted, and closes the file.
func (s *Store) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.committer.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retry != nil {
		s.retry.Stop()
	}
	return errors.Join(s.commit(s.changes, s.rows), s.db.Close())
}
