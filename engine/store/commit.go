package store

import (
	"errors"
	"time"
)

const (
	// retryInterval spaces the commits of posted changes after one has failed.
	retryInterval = time.Second
	// maxQueuedRows is how many bytes of history rows are enough for one commit.
	maxQueuedRows = 1 << 20
)

// change is writes that are made together. One without done is posted: nobody
// waits for it, and it is tried again until it succeeds.
type change struct {
	writes []Write
	done   chan error
	// hasRows says that it has the history rows of the changes before it, so that a commit may end with it.
	hasRows bool
}

var errClosed = errors.New("the engine is closed")

// update returns once the writes, and every change before them, are stored.
func (s *Store) update(writes ...Write) error {
	done := make(chan error, 1)
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return errClosed
	}
	s.changes = append(s.changes, change{writes: writes, done: done})
	s.startCommitter()
	s.mu.Unlock()
	return <-done
}

// updateOrUndo is update for single entries whose owner takes an error to mean that they are as they were.
// If the commit may have been made, it is undone as soon as possible. The caller must be their only writer.
func (s *Store) updateOrUndo(writes ...Write) error {
	if err := s.Flush(); err != nil {
		return err
	}
	undo := make([]Write, len(writes))
	for i, write := range writes {
		old, err := s.get(write.Bucket, write.From)
		if err != nil {
			return err
		}
		undo[i] = put(write.Bucket, write.From, old)
		if old == nil {
			undo[i] = remove(only(write.Bucket, write.From))
		}
	}
	err := s.update(writes...)
	if errors.Is(err, ErrInDoubt) {
		s.post(nil, undo...)
	}
	return err
}

// Flush returns once every change so far is stored.
func (s *Store) Flush() error {
	s.mu.Lock()
	behind := s.committing || s.failing
	s.mu.Unlock()
	if !behind {
		return nil
	}
	return s.update()
}

// Confirm is Flush with a commit in any case, which proves that nobody else has taken over.
func (s *Store) Confirm() error { return s.update() }

// post queues a change with the history rows that it accounts for, and reports
// whether so much is queued that the caller had better wait.
func (s *Store) post(rows []byte, writes ...Write) (crowded bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deposed {
		return false
	}
	s.changes, s.rows = append(s.changes, change{writes: writes}), append(s.rows, rows...)
	if len(rows) > 0 {
		s.hasHistory.Store(true)
	}
	s.queuedRows += len(rows)
	crowded = s.queuedRows > maxQueuedRows
	if len(s.rows) > pieceSize {
		s.cutRows()
	}
	if s.failing {
		return false
	}
	s.startCommitter()
	return crowded
}

// cutRows makes an entry of the history rows so far, with mu held. It stays the same however often it is tried.
func (s *Store) cutRows() {
	if len(s.rows) > 0 {
		s.sequence++
		s.changes = append(s.changes, change{writes: []Write{putHistory(s.sequence, s.rows)}, hasRows: true})
		s.rows = nil
	}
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
		s.cutRows()
		changes := s.changes
		s.changes, s.queuedRows = nil, 0
		s.mu.Unlock()
		made, err := s.commit(changes)
		s.mu.Lock()

		s.deposed = s.deposed || errors.Is(err, ErrDeposed)
		var again []change
		for i, c := range changes {
			switch {
			case c.done != nil && i < made:
				c.done <- nil
			case c.done != nil:
				c.done <- err
			case i >= made && !s.deposed:
				again = append(again, c)
			}
		}
		more = len(s.changes) > 0
		s.failing = len(again) > 0 || s.deposed
		s.changes = append(again, s.changes...)
	}
	s.committing = false
	if len(s.changes) > 0 && s.retry == nil {
		s.retry = time.AfterFunc(retryInterval, s.retryPosted)
	}
}

func (s *Store) retryPosted() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retry = nil
	s.startCommitter()
}

// commit returns how many of the changes it has made. It takes several commits only if many rows have piled up.
func (s *Store) commit(changes []change) (made int, err error) {
	writes, rows := make([]Write, 0, 2*len(changes)), 0
	for i, c := range changes {
		writes = append(writes, c.writes...)
		if c.hasRows {
			rows += len(c.writes[0].Value)
		}
		if i == len(changes)-1 || c.hasRows && rows >= 2*maxQueuedRows {
			if err := s.backend.Commit(writes); err != nil {
				return made, err
			}
			made, writes, rows = i+1, writes[:0], 0
		}
	}
	return made, nil
}
