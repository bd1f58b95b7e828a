// Package datadir opens a data directory for one process, and writes and
// locks files in ways that survive a crash.
package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// layoutVersion covers which files the directory holds. Each store in it has
// a version of its own.
const layoutVersion = 1

// Dir is a data directory that no other process can open until Close.
type Dir struct {
	path string
	lock *os.File
}

// Open creates the directory if need be, and locks it.
func Open(path string) (*Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := MakeDir(path); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	lock, err := tryLock(filepath.Join(path, "lock"))
	if errors.Is(err, errLocked) {
		return nil, fmt.Errorf("data directory %s is in use by another clickrunner process", path)
	}
	if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	}
	dir := &Dir{path: path, lock: lock}
	if err := dir.checkVersion(); err != nil {
		lock.Close()
		return nil, err
	}
	return dir, nil
}

func (d *Dir) checkVersion() error {
	stored, err := d.keep("version", strconv.Itoa(layoutVersion))
	if err != nil {
		return err
	}
	version, err := strconv.Atoi(stored)
	if err != nil {
		return fmt.Errorf("%s is not a clickrunner data directory: its version file holds %.40q", d.path, stored)
	}
	if version > layoutVersion {
		return fmt.Errorf("data directory %s has version %d, from a newer clickrunner: this one reads up to version %d",
			d.path, version, layoutVersion)
	}
	return nil
}

// Path returns the absolute path of name in the directory.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, name) }

// Secret returns the random text kept in the file name, made on first use.
func (d *Dir) Secret(name string) (string, error) {
	secret, err := d.keep(name, rand.Text())
	if err == nil && secret == "" {
		return "", fmt.Errorf("%s is empty: delete it to have a new one made", d.Path(name))
	}
	return secret, err
}

// keep returns the line in the file name, first storing initial if there is no such file.
func (d *Dir) keep(name, initial string) (string, error) {
	stored, err := os.ReadFile(d.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return initial, WriteFile(d.Path(name), strings.NewReader(initial+"\n"))
	}
	return strings.TrimSpace(string(stored)), err
}

// Close lets another process open the directory.
func (d *Dir) Close() error { return d.lock.Close() }
