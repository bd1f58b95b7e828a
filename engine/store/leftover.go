package store

import (
	"encoding/json"

	"github.com/clickrunner/clickrunner/engine/history"
)

// Leftover is an atomic job's attempt that has its history row, but may still have a staging table.
type Leftover struct {
	Record  history.Record `json:"record"`
	Sending Sending        `json:"sending"`
}

// PutLeftover adds or replaces a leftover. After an error that is tried again, ahead of any later change.
func (s *Store) PutLeftover(left *Leftover) error {
	value, err := json.Marshal(left)
	if err != nil {
		return err
	}
	s.post(nil, put(leftoversBucket, []byte(left.Sending.QueryID), value))
	return s.Flush()
}

// RemoveLeftover forgets a leftover, soon.
func (s *Store) RemoveLeftover(left *Leftover) {
	s.post(nil, remove(only(leftoversBucket, []byte(left.Sending.QueryID))))
}

// Leftovers returns them all.
func (s *Store) Leftovers() ([]Leftover, error) { return readAll[Leftover](s, leftoversBucket) }
