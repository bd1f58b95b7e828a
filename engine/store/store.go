// Package store keeps what the engine must not forget: table definitions,
// schedules, the job ids in use, queues and their history rows. It lays them out as
// entries of a [Backend], which is a file or a PostgreSQL that proxies share.
// Changes take effect in the order they are made, and concurrent ones share a commit.
package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clickrunner/clickrunner/internal/datadir"
)

// The keys of metaBucket.
const (
	versionKey  = "version"
	instanceKey = "instance"
	lastIDKey   = "last_id"
	sealedKey   = "sealed"
	// runsKey counts the calls of Resume.
	runsKey = "runs"
	// editionKey changes whenever a table does.
	editionKey = "edition"
)

// Store is safe for concurrent use. Until Resume it can only be read.
type Store struct {
	backend Backend
	// reserve is that of the file's disk.
	reserve *datadir.Reserve
	// hasEveryQueue says that the runners that are not durable keep their jobs here too.
	hasEveryQueue bool
	instance      uint64
	lastID        uint64
	// hasHistory may be true of an empty history bucket, never the reverse.
	hasHistory atomic.Bool
	// sealed is the last entry of the batch that Oldest has returned. It belongs to history's sender.
	sealed uint64

	mu      sync.Mutex
	changes []change
	rows    []byte // history rows that go with changes
	// queuedRows counts the bytes of history rows since the last commit began.
	queuedRows int
	// sequence numbers the entries of history rows.
	sequence   uint64
	committing bool
	failing    bool
	// deposed says that no commit will succeed again, so that posted changes are dropped.
	deposed   bool
	closed    bool
	retry     *time.Timer
	committer sync.WaitGroup
}

// Open opens or creates a file, and resumes from it.
func Open(path string, reserve *datadir.Reserve) (*Store, error) {
	backend, err := OpenFile(path, reserve)
	if err != nil {
		return nil, err
	}
	s := &Store{backend: backend, reserve: reserve}
	if err := s.Resume(); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), backend.Close())
	}
	return s, nil
}

// Shared returns a store on a backend that proxies take turns to write to. It has every runner's queue.
func Shared(backend Backend) *Store { return &Store{backend: backend, hasEveryQueue: true} }

// meta is the entries of metaBucket.
type meta map[string]uint64

// readMeta refuses the entries of a newer version.
func (s *Store) readMeta() (meta, error) {
	found := meta{}
	err := s.backend.Scan(Span{Bucket: metaBucket}, func(key, value []byte) error {
		found[string(key)] = readNumber(value)
		return nil
	})
	if err == nil {
		err = checkVersion(found[versionKey])
	}
	return found, err
}

func putMeta(key string, value uint64) Write { return put(metaBucket, []byte(key), number(value)) }

// Resume takes over from whoever wrote last. It must come before any change.
func (s *Store) Resume() error {
	found, err := s.readMeta()
	if err != nil {
		return err
	}
	if found[versionKey] == 0 {
		found[instanceKey] = rand.Uint64()
	}
	writes, err := s.orphanRemovals()
	if err != nil {
		return err
	}
	run := found[runsKey] + 1
	s.mu.Lock()
	s.instance, s.lastID, s.sequence = found[instanceKey], found[lastIDKey], run<<sequenceBits
	s.mu.Unlock()
	err = s.update(append(writes,
		putMeta(versionKey, version), putMeta(instanceKey, s.instance), putMeta(runsKey, run))...)
	s.hasHistory.Store(err == nil)
	return err
}

// Instance is a random number that the store got when it was created.
func (s *Store) Instance() uint64 { return s.instance }

// LastID is what SetLastID had stored by the time of Resume.
func (s *Store) LastID() uint64 { return s.lastID }

// SetLastID stores a job id that no job's exceeds.
func (s *Store) SetLastID(id uint64) error { return s.update(putMeta(lastIDKey, id)) }

// get returns nil if there is no such entry.
func (s *Store) get(bucket Bucket, key []byte) (found []byte, err error) {
	err = s.backend.Scan(only(bucket, key), func(_, value []byte) error {
		found = bytes.Clone(value)
		return nil
	})
	return found, err
}

// readAll decodes the JSON values of a bucket.
func readAll[T any](s *Store, bucket Bucket) (all []T, err error) {
	err = s.backend.Scan(Span{Bucket: bucket}, func(_, value []byte) error {
		all = append(all, *new(T))
		return json.Unmarshal(value, &all[len(all)-1])
	})
	return all, err
}

// Shrink gives the disk back the room of a file that is mostly empty.
func (s *Store) Shrink() error {
	if f, isFile := s.backend.(*file); isFile {
		return f.shrink()
	}
	return nil
}

// Close commits what has been posted, and closes the backend.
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
	s.cutRows()
	_, err := s.commit(s.changes)
	return errors.Join(err, s.backend.Close())
}
