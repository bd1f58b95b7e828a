package store

import (
	"encoding/json"

	bolt "go.etcd.io/bbolt"

	"github.com/clickrunner/clickrunner/engine/history"
)

// Leftover is an atomic job's attempt that has its history row, but may still have a staging table.
type Leftover struct {
	Record  history.Record `json:"record"`
	Sending Sending        `json:"sending"`
}

// PutLeftover adds or replaces a leftover.
func (s *Store) PutLeftover(left *Leftover) error {
	value, err := json.Marshal(left)
	if err != nil {
		return err
	}
	return s.update(func(tx *bolt.Tx) error {
		return tx.Bucket([]byte(leftoversBucket)).Put([]byte(left.Sending.QueryID), value)
	})
}

// RemoveLeftover forgets a leftover, soon.
func (s *Store) RemoveLeftover(left *Leftover) {
	key := []byte(left.Sending.QueryID)
	s.post(func(tx *bolt.Tx) error { return tx.Bucket([]byte(leftoversBucket)).Delete(key) }, nil)
}

// Leftovers returns them all.
func (s *Store) Leftovers() ([]Leftover, error) { return readAll[Leftover](s, leftoversBucket) }

// readAll decodes the JSON values of a bucket.
func readAll[T any](s *Store, bucket string) (all []T, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		return tx.Bucket([]byte(bucket)).ForEach(func(_, value []byte) error {
			all = append(all, *new(T))
			return json.Unmarshal(value, &all[len(all)-1])
		})
	})
	return all, err
}
