package datadir

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

const (
	// reserveSize is the least that is set aside, unless that is over an eighth of the disk.
	reserveSize = 64 << 20
	// reservePieces is in how many steps the reserve is spent, since another program may take what is let go.
	reservePieces = 16
	// smallWrite is too little to be worth asking the file system.
	smallWrite = 64 << 10
)

// ErrShort refuses new work.
var ErrShort = sqlstate.Errorf(sqlstate.DiskFull, "the disk of the data directory is full").
	WithHint("Queued jobs go on, and can be cancelled. New ones are taken as soon as there is room.")

// IsFull reports whether a write has failed for want of room.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

// Reserve is a file that holds room on the disk for the work that has been accepted. New work is refused
// while the file is not whole, or little else is free. It is safe for concurrent use, and nil is no reserve.
type Reserve struct {
	path string
	// least is the size of a whole reserve. A quarter as much must be free beside it.
	least   int64
	isShort atomic.Bool

	mu sync.Mutex // held to change the file
}

// Reserve makes the directory's reserve, as far as there is room.
func (d *Dir) Reserve() (*Reserve, error) {
	_, total, err := measure(d.path)
	if err != nil {
		return nil, err
	}
	r := &Reserve{path: d.Path("reserve"), least: min(reserveSize, total/8)}
	r.Tend(0)
	return r, nil
}

func measure(dir string) (free, total int64, err error) {
	var stat syscall.Statfs_t
	err = syscall.Statfs(dir, &stat)
	block := uint64(stat.Bsize)
	return int64(stat.Bavail * block), int64(stat.Blocks * block), err
}

// Free is the room on the disk, without the reserve's.
func (r *Reserve) Free() int64 {
	free, _, _ := measure(filepath.Dir(r.path)) // a disk that does not answer has no room
	return free
}

// Piece is how much is let go at a time.
func (r *Reserve) Piece() int64 { return r.least / reservePieces }

func (r *Reserve) margin() int64 { return r.least / 4 }

// IsShort reports whether new work is refused.
func (r *Reserve) IsShort() bool { return r != nil && r.isShort.Load() }

// Admit is asked before new work writes so many bytes.
func (r *Reserve) Admit(bytes int64) error {
	if r.IsShort() || r != nil && bytes >= smallWrite && r.Free() < bytes {
		return ErrShort
	}
	return nil
}

// Write runs a write of accepted work, and again with a piece of the reserve for as long as it finds no room.
func (r *Reserve) Write(write func() error) error { return r.writeLeaving(0, write) }

// WriteSparingly is Write for what can be tried again later. It leaves half of the reserve.
func (r *Reserve) WriteSparingly(write func() error) error {
	return r.writeLeaving(reservePieces/2, write)
}

func (r *Reserve) writeLeaving(pieces int64, write func() error) error {
	for {
		if err := write(); !IsFull(err) || r == nil || !r.spend(pieces*r.Piece()) {
			return err
		}
	}
}

// spend lets a piece go, unless only left remains.
func (r *Reserve) spend(left int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isShort.Store(true)
	size := r.size()
	return size > left && os.Truncate(r.path, max(size-r.Piece(), left)) == nil
}

func (r *Reserve) size() int64 {
	info, err := os.Stat(r.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// Tend refills the reserve, with extra bytes if there is room for them, and finds whether new work can be taken.
func (r *Reserve) Tend(extra int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	size, wanted := r.size(), r.least+extra/r.Piece()*r.Piece()
	spare := r.Free() - 2*r.margin()
	switch {
	case size > wanted:
		_ = os.Truncate(r.path, wanted) // the next round tries again
	case size < wanted && spare > 0:
		r.grow(size, min(wanted, size+spare))
	}
	r.isShort.Store(r.size() < r.least || r.Free() < r.margin())
}

// grow leaves the file as it was if the room is not there after all.
func (r *Reserve) grow(from, to int64) {
	file, err := os.OpenFile(r.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	if allocate(file, from, to) != nil {
		_ = file.Truncate(from)
	}
}

// fill takes room by writing to it.
func fill(file *os.File, from, to int64) (err error) {
	piece := make([]byte, 1<<20)
	for at := from; at < to && err == nil; at += int64(len(piece)) {
		_, _ = rand.Read(piece) // so that no file system can compress it; it never fails
		_, err = file.WriteAt(piece[:min(int64(len(piece)), to-at)], at)
	}
	return err
}
