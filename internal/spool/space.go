// Package spool holds data that may not fit in memory: buffers that are
// appended to and then read, within a limit that they share.
//
// A buffer keeps less than a page in memory. The full pages of all buffers lie
// in one private file, which is removed whenever it is empty.
package spool

import (
	"errors"
	"os"
	"sync"

	"github.com/clickrunner/clickrunner/internal/datadir"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
)

// PageSize is the most that a buffer keeps in memory.
const PageSize = 64 << 10

// Space is the room that buffers share. It is safe for concurrent use, and
// holds no file while no buffer needs one.
type Space struct {
	// Reserve may be set before the first use.
	Reserve *datadir.Reserve

	dir   string
	bytes *quota.Pool

	mu    sync.Mutex
	file  *os.File
	pages int64   // the length of the file
	free  []int64 // pages of the file that no buffer has
}

// New returns a space of limit bytes in dir, whose owner must remove the [Files] that a crash
// leaves. With "" it is a temporary file without a name, which cannot outlive the process.
func New(dir string, limit int64) *Space { return &Space{dir: dir, bytes: quota.NewPool(limit)} }

// Used is the number of bytes that count against the limit.
func (s *Space) Used() int64 { return s.bytes.Used() }

// Share is one user's way to a space, of which they cannot take all.
type Share struct {
	space *Space
	user  string
	// wasAccepted lifts the limit.
	wasAccepted bool
}

// Of returns a user's share.
func (s *Space) Of(user string) Share { return Share{space: s, user: user} }

// Restoring returns the share for data that an earlier process has accepted, which is never refused.
func (s Share) Restoring() Share {
	s.wasAccepted = true
	return s
}

// Reserve counts n bytes that the caller keeps elsewhere against the limit,
// until it calls Release.
func (s Share) Reserve(n int64) error { return s.reserve(n, n) }

func (s Share) reserve(n, total int64) error {
	bytes := s.space.bytes
	if s.wasAccepted {
		bytes.Force(s.user, n)
	} else if !bytes.Take(s.user, n, total) {
		return sqlstate.Errorf(sqlstate.ConfigurationLimitExceeded,
			"the spool is full: its limit is %d bytes, and a user may take three quarters of what others leave",
			bytes.Limit()).
			WithHint("Wait for queued work to finish, send fewer rows at a time, or raise limits.spool_size.")
	}
	return nil
}

// Release undoes Reserve.
func (s Share) Release(n int64) { s.space.bytes.Give(s.user, n) }

// store writes data to a free page. The file stays open until the page is freed.
func (s Share) store(data []byte) (file *os.File, page int64, err error) {
	write := func() (err error) {
		file, page, err = s.space.store(data)
		return err
	}
	if s.wasAccepted {
		err = s.space.Reserve.WriteSparingly(write)
	} else if s.space.Reserve.IsShort() {
		err = datadir.ErrShort
	} else {
		err = write()
	}
	return file, page, err
}

func (s *Space) store(data []byte) (*os.File, int64, error) {
	file, page, err := s.allocate()
	if err != nil {
		return nil, 0, DiskError("create the spool file", err)
	}
	if _, err := file.WriteAt(data, page*PageSize); err != nil {
		s.discard(page)
		return nil, 0, DiskError("write to the spool", err)
	}
	return file, page, nil
}

func (s *Space) allocate() (*os.File, int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.free) - 1; last >= 0 {
		page := s.free[last]
		s.free = s.free[:last]
		return s.file, page, nil
	}
	if s.file == nil {
		file, err := os.CreateTemp(s.dir, filePrefix)
		if err != nil {
			return nil, 0, err
		}
		if s.dir == "" {
			if err := os.Remove(file.Name()); err != nil {
				return nil, 0, errors.Join(err, file.Close())
			}
		}
		s.file = file
	}
	s.pages++
	return s.file, s.pages - 1, nil
}

func (s *Space) discard(pages ...int64) {
	s.mu.Lock()
	s.free = append(s.free, pages...)
	var unused *os.File
	if int64(len(s.free)) == s.pages {
		unused, s.file, s.pages, s.free = s.file, nil, 0, nil
	}
	s.mu.Unlock()
	if unused != nil {
		unused.Close() // nothing in it is wanted
	}
	if unused != nil && s.dir != "" {
		os.Remove(unused.Name()) // the next start removes one that stays
	}
}

// DiskError reports a failure to do something on disk, with the SQLSTATE that
// tells a full disk from other causes.
func DiskError(action string, err error) error {
	code := sqlstate.IOError
	if datadir.IsFull(err) {
		code = sqlstate.DiskFull
	}
	return sqlstate.Errorf(code, "could not %s: %w", action, err)
}
