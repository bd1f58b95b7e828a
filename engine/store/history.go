package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/clickrunner/clickrunner/engine/history"
)

// sequenceBits is the room that each run has for numbering its entries of history rows.
const sequenceBits = 40

// errEnough ends a scan early.
var errEnough = errors.New("enough has been read")

// putHistory stores history rows behind their version.
func putHistory(sequence uint64, rows []byte) Write {
	return put(historyBucket, number(sequence), append([]byte{history.RowsVersion}, rows...))
}

// AddHistory stores, soon, a history row that belongs to no queued job.
func (s *Store) AddHistory(row []byte) { s.post(row) }

// Oldest implements [history.Backlog]. Where the batch ends is stored before it
// is sent, so that it is the same batch after a crash.
func (s *Store) Oldest() (history.Batch, error) {
	if !s.hasHistory.Swap(false) {
		return history.Batch{}, nil
	}
	batch, err := s.seal()
	if err != nil || batch.Token != "" {
		s.hasHistory.Store(true)
	}
	return batch, err
}

func (s *Store) seal() (batch history.Batch, err error) {
	if err := s.Flush(); err != nil {
		return batch, err
	}
	stored, err := s.get(metaBucket, []byte(sealedKey))
	if err != nil {
		return batch, err
	}
	sealed, last := readNumber(stored), uint64(0)
	span := Span{Bucket: historyBucket}
	if sealed != 0 {
		span.To = number(sealed + 1)
	}
	err = s.backend.Scan(span, func(key, rows []byte) error {
		version := int(rows[0])
		if last != 0 && version != batch.Version || sealed == 0 && len(batch.Rows) >= history.BatchSize {
			return errEnough
		}
		batch.Version, batch.Rows, last = version, append(batch.Rows, rows[1:]...), readNumber(key)
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return history.Batch{}, err
	}
	if last != sealed {
		if err := s.update(putMeta(sealedKey, last)); err != nil {
			return history.Batch{}, err
		}
	}
	if last != 0 {
		batch.Token = fmt.Sprintf("%x-%d-%x", s.instance, last, crc32.ChecksumIEEE(batch.Rows))
	}
	s.sealed, batch.MaybeSent = last, sealed != 0
	return batch, nil
}

// Forget implements [history.Backlog].
func (s *Store) Forget() error {
	return s.update(remove(Span{Bucket: historyBucket, To: number(s.sealed + 1)}), putMeta(sealedKey, 0))
}

// Refused implements [history.Refusals].
func (s *Store) Refused() ([]history.Batch, error) { return readAll[history.Batch](s, refusedBucket) }

// KeepRefused implements [history.Refusals].
func (s *Store) KeepRefused(row history.Batch) error {
	encoded, err := json.Marshal(row)
	if err != nil {
		return err
	}
	return s.update(put(refusedBucket, []byte(row.Token), encoded))
}

// ForgetRefused implements [history.Refusals].
func (s *Store) ForgetRefused(token string) error {
	return s.update(remove(only(refusedBucket, []byte(token))))
}

// placeKey has the place of the history table, as JSON.
const placeKey = "history_place"

// HistoryPlace implements [history.Places].
func (s *Store) HistoryPlace() (place history.Place, _ error) {
	stored, err := s.get(metaBucket, []byte(placeKey))
	if err != nil || stored == nil {
		return place, err
	}
	err = json.Unmarshal(stored, &place)
	return place, err
}

// SetHistoryPlace implements [history.Places].
func (s *Store) SetHistoryPlace(place history.Place) error {
	encoded, err := json.Marshal(place)
	if err != nil {
		return err
	}
	return s.update(put(metaBucket, []byte(placeKey), encoded))
}
