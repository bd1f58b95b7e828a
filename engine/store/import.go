package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
)

// OtherQueue is a table's queue that is kept outside a store.
type OtherQueue struct {
	Table Table
	Load  func(into Loader) error
}

var errNotEmpty = errors.New("the state already has runners, schedules or history that waits, " +
	"and cannot take those of a second data directory")

// CheckEmpty fails if Import would overwrite anything.
func (s *Store) CheckEmpty() error {
	_, err := s.readMeta()
	for _, bucket := range []Bucket{tablesBucket, droppedBucket, schedulesBucket, leftoversBucket, historyBucket} {
		if err == nil {
			err = s.backend.Scan(Span{Bucket: bucket}, func(_, _ []byte) error { return errNotEmpty })
		}
	}
	return err
}

// Import copies a store that nobody is changing into this one, which must be empty and not resumed.
// The queues go first, and count for nothing until one last commit has all the rest.
// If that has been made before, Import does nothing.
func (s *Store) Import(source *Store, others []OtherQueue) error {
	own, err := s.readMeta()
	if err != nil || own[instanceKey] == source.instance {
		return err
	}
	if err := s.CheckEmpty(); err != nil {
		return err
	}
	if err := s.copyQueues(source, others); err != nil {
		return err
	}
	var writes []Write
	for _, bucket := range buckets {
		if bucket == queuesBucket {
			continue
		}
		err := source.backend.Scan(Span{Bucket: bucket}, func(key, value []byte) error {
			writes = append(writes, put(bucket, bytes.Clone(key), bytes.Clone(value)))
			return nil
		})
		if err != nil {
			return err
		}
	}
	listed, err := source.Tables()
	if err != nil {
		return err
	}
	for _, other := range others {
		if !slices.ContainsFunc(listed, func(table Table) bool { return table.ID == other.Table.ID }) {
			writes = append(writes, putDropped(other.Table))
		}
	}
	return s.update(append(writes,
		putMeta(lastIDKey, max(own[lastIDKey], source.lastID)), putMeta(editionKey, rand.Uint64()))...)
}

func (s *Store) copyQueues(source *Store, others []OtherQueue) error {
	to := &copier{store: s, writes: []Write{remove(Span{Bucket: queuesBucket})}}
	err := source.backend.Scan(Span{Bucket: queuesBucket}, func(key, value []byte) error {
		return to.add(put(queuesBucket, bytes.Clone(key), bytes.Clone(value)))
	})
	for i := 0; err == nil && i < len(others); i++ {
		to.queue = s.Queue(others[i].Table.ID)
		err = others[i].Load(to)
	}
	if err != nil {
		return err
	}
	return s.update(to.writes...)
}

// copier commits queues' entries a few megabytes at a time. It is a Loader.
type copier struct {
	store  *Store
	writes []Write
	size   int

	// These say where a Loader's calls go.
	queue         *Queue
	batch, offset uint64
}

func (c *copier) add(write Write) error {
	c.writes, c.size = append(c.writes, write), c.size+len(write.From)+len(write.Value)
	if c.size < commitSize {
		return nil
	}
	writes := c.writes
	c.writes, c.size = nil, 0
	return c.store.update(writes...)
}

func (c *copier) Batch(batch *Batch) error {
	c.batch, c.offset = batch.FirstID, 0
	header, err := c.queue.putHeader(batch)
	if err != nil {
		return err
	}
	return c.add(header)
}

func (c *copier) Mark(mark Mark) error { return c.add(c.queue.putMark(c.batch, &mark)) }

func (c *copier) Rows(piece []byte) error {
	write := c.queue.putRows(c.batch, c.offset, bytes.Clone(piece))
	c.offset += uint64(len(piece))
	return c.add(write)
}
