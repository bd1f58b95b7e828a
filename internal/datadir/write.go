package datadir

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// WriteFile replaces the file at path with content, private to its owner.
// After a crash the file is either the old one or the whole new one. A path
// has one writer at a time.
func WriteFile(path string, content io.Reader) error {
	partial, err := os.OpenFile(path+".partial", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = io.Copy(partial, content)
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if err := os.Rename(partial.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
