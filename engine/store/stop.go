package store

import (
	"encoding/json"

	bolt "go.etcd.io/bbolt"
)

// Stop is why a runner starts no jobs.
type Stop struct {
	By     string `json:"by"`
	Reason string `json:"reason"`
	// Tripped says that the runner has stopped itself, after too many failures.
	Tripped bool `json:"tripped,omitempty"`
}

// SetStop keeps the queue from resuming at start-up, or with nil lets it. It is stored soon.
func (q *Queue) SetStop(stop *Stop) {
	q.store.post(func(tx *bolt.Tx) error { return putStop(tx, q.id, stop) }, nil)
}

func putStop(tx *bolt.Tx, queue []byte, stop *Stop) error {
	if stop == nil {
		return tx.Bucket([]byte(stopsBucket)).Delete(queue)
	}
	value, _ := json.Marshal(stop) // It has nothing that JSON refuses.
	return tx.Bucket([]byte(stopsBucket)).Put(queue, value)
}

// Stop returns what SetStop was last given.
func (q *Queue) Stop() (stop *Stop, err error) {
	if err := q.store.Flush(); err != nil {
		return nil, err
	}
	err = q.store.db.View(func(tx *bolt.Tx) error {
		if value := tx.Bucket([]byte(stopsBucket)).Get(q.id); value != nil {
			return json.Unmarshal(value, &stop)
		}
		return nil
	})
	return stop, err
}
