package store

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	bolt "go.etcd.io/bbolt"

	"github.com/clickrunner/clickrunner/engine/history"
)

// putHistory stores the history rows of one commit under the next sequence number, behind their version.
func putHistory(tx *bolt.Tx, rows []byte) error {
	if len(rows) == 0 {
		return nil
	}
	bucket := tx.Bucket([]byte(historyBucket))
	sequence, err := bucket.NextSequence()
	if err != nil {
		return err
	}
	return bucket.Put(number(sequence), append([]byte{history.RowsVersion}, rows...))
}

// Oldest implements [history.Backlog]. Where the batch ends is stored before it
// is sent, so that it is the same batch after a crash.
func (s *Store) Oldest() (batch history.Batch, err error) {
	if !s.hasHistory.Swap(false) {
		return batch, nil
	}
	err = s.update(func(tx *bolt.Tx) error {
		sealed, last := getMeta(tx, sealedKey), uint64(0)
		cursor := tx.Bucket([]byte(historyBucket)).Cursor()
		for key, rows := cursor.First(); key != nil; key, rows = cursor.Next() {
			sequence, version := binary.BigEndian.Uint64(key), int(rows[0])
			if last != 0 && version != batch.Version {
				break
			}
			if sealed != 0 && sequence > sealed || sealed == 0 && len(batch.Rows) >= history.BatchSize {
				break
			}
			batch.Version, batch.Rows, last = version, append(batch.Rows, rows[1:]...), sequence
		}
		if last != 0 {
			batch.Token = fmt.Sprintf("%x-%d-%x", s.instance, last, crc32.ChecksumIEEE(batch.Rows))
		}
		return putMeta(tx, sealedKey, last)
	})
	if err != nil || batch.Token != "" {
		s.hasHistory.Store(true)
	}
	return batch, err
}

// Forget implements [history.Backlog].
func (s *Store) Forget() error {
	return s.update(func(tx *bolt.Tx) error {
		bucket, sealed := tx.Bucket([]byte(historyBucket)), getMeta(tx, sealedKey)
		key, _ := bucket.Cursor().First()
		if key == nil {
			return putMeta(tx, sealedKey, 0)
		}
		for sequence := binary.BigEndian.Uint64(key); sequence <= sealed; sequence++ {
			if err := bucket.Delete(number(sequence)); err != nil {
				return err
			}
		}
		return putMeta(tx, sealedKey, 0)
	})
}
