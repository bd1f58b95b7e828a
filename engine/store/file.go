package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/clickrunner/clickrunner/internal/datadir"
	"github.com/clickrunner/clickrunner/internal/spool"
)

// file is the embedded Backend: one bbolt file. Its queues are nested: a bucket for each, with one for each batch.
type file struct {
	path    string
	reserve *datadir.Reserve

	// mu is locked for writing only to replace db.
	mu sync.RWMutex
	db *bolt.DB
}

// OpenFile opens or creates a file, and brings it up to this version. It changes nothing in one of a newer version.
// Its commits may spend reserve.
func OpenFile(path string, reserve *datadir.Reserve) (Backend, error) {
	db, err := openBolt(path)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	err = reserve.Write(func() error { return db.Update(prepareFile) })
	if err = cmp.Or(err, datadir.SyncName(path)); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close())
	}
	return &file{path: path, reserve: reserve, db: db}, nil
}

func openBolt(path string) (*bolt.DB, error) {
	return bolt.Open(path, 0o600, &bolt.Options{
		Timeout: time.Second, NoFreelistSync: true, FreelistType: bolt.FreelistMapType,
	})
}

// shrink replaces the file by a copy without its free pages, if what is in use fits on the disk beside it.
func (f *file) shrink() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var size int64
	_ = f.db.View(func(tx *bolt.Tx) error { // a closed file has no size
		size = tx.Size()
		return nil
	})
	free := int64(f.db.Stats().FreeAlloc)
	if used := size - free; free < max(used, f.reserve.Piece()) || 2*used > f.reserve.Free()+4*f.reserve.Piece() {
		return nil
	}
	return f.reserve.WriteSparingly(f.replaceByCopy)
}

func (f *file) replaceByCopy() error {
	partial := f.path + ".partial"
	_ = os.Remove(partial) // a crash may have left one
	defer os.Remove(partial)
	smaller, err := openBolt(partial)
	if err != nil {
		return err
	}
	if err = bolt.Compact(smaller, f.db, commitSize); err == nil {
		err = os.Rename(partial, f.path)
	}
	if err != nil {
		return errors.Join(err, smaller.Close())
	}
	old := f.db
	f.db = smaller
	return errors.Join(datadir.SyncName(f.path), old.Close())
}

func prepareFile(tx *bolt.Tx) error {
	for _, name := range buckets {
		if _, err := tx.CreateBucketIfNotExists([]byte(name)); err != nil {
			return err
		}
	}
	return migrate(tx)
}

// Commit implements Backend.
func (f *file) Commit(writes []Write) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	apply := func(tx *bolt.Tx) (err error) {
		for i := 0; err == nil && i < len(writes); i++ {
			if write := &writes[i]; write.Removes {
				err = removeFromFile(tx, write.Span)
			} else {
				err = putInFile(tx, write)
			}
		}
		return err
	}
	if err := f.reserve.Write(func() error { return f.db.Update(apply) }); err != nil {
		return spool.DiskError("write to "+f.path, err)
	}
	return nil
}

func putInFile(tx *bolt.Tx, write *Write) (err error) {
	bucket, key := tx.Bucket([]byte(write.Bucket)), write.From
	for level := 0; write.Bucket == queuesBucket && level < 2; level++ {
		if bucket, err = bucket.CreateBucketIfNotExists(key[:idSize]); err != nil {
			return err
		}
		key = key[idSize:]
	}
	return bucket.Put(key, write.Value)
}

func removeFromFile(tx *bolt.Tx, span Span) error {
	bucket := tx.Bucket([]byte(span.Bucket))
	if span.Bucket == queuesBucket && len(span.From) > idSize {
		bucket, span.From, span.To = bucket.Bucket(span.From[:idSize]), span.From[idSize:], span.To[idSize:]
	}
	if bucket == nil {
		return nil
	}
	var keys [][]byte
	err := eachInFile(bucket, span, func(key, _ []byte) error {
		keys = append(keys, bytes.Clone(key))
		return nil
	})
	for i := 0; err == nil && i < len(keys); i++ {
		if span.Bucket == queuesBucket {
			err = bucket.DeleteBucket(keys[i])
		} else {
			err = bucket.Delete(keys[i])
		}
	}
	return err
}

func eachInFile(bucket *bolt.Bucket, span Span, visit func(key, value []byte) error) error {
	cursor := bucket.Cursor()
	for key, value := cursor.Seek(span.From); key != nil; key, value = cursor.Next() {
		if span.To != nil && bytes.Compare(key, span.To) >= 0 {
			break
		}
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

// Scan implements Backend.
func (f *file) Scan(span Span, visit func(key, value []byte) error) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.db.View(func(tx *bolt.Tx) error {
		top := tx.Bucket([]byte(span.Bucket))
		if span.Bucket != queuesBucket {
			return eachInFile(top, span, visit)
		}
		var whole []byte
		return eachInFile(top, span, func(queueID, _ []byte) error {
			queue := top.Bucket(queueID)
			return queue.ForEachBucket(func(batchID []byte) error {
				return queue.Bucket(batchID).ForEach(func(key, value []byte) error {
					whole = append(append(append(whole[:0], queueID...), batchID...), key...)
					return visit(whole, value)
				})
			})
		})
	})
}

// Close implements Backend.
func (f *file) Close() error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.db.Close()
}
