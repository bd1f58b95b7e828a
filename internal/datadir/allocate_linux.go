package datadir

import (
	"errors"
	"os"
	"syscall"
)

// allocate takes room without writing to it, which not every file system can.
func allocate(file *os.File, from, to int64) error {
	err := syscall.Fallocate(int(file.Fd()), 0, from, to-from)
	if errors.Is(err, errors.ErrUnsupported) {
		return fill(file, from, to)
	}
	return err
}
