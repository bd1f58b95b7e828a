package spool

import (
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
)

const filePrefix = "spool-"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Location is where a sealed buffer lies, for the next process to read if this one crashes.
type Location struct {
	File     string
	Pages    []int64
	Size     int64
	Checksum uint32
}

// Location is valid from Seal until Close.
func (b *Buffer) Location() Location {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return Location{File: filepath.Base(b.file.Name()), Pages: b.pages, Size: b.size(), Checksum: b.checksum}
}

// Files lists the spool files in dir.
func Files(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if matched, _ := filepath.Match(filePrefix+"*", entry.Name()); matched { // the pattern is valid
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

// Read calls visit with each page, which it must not keep. It fails at the end if they are not what was written.
func (l *Location) Read(dir string, visit func(page []byte) error) error {
	file, err := os.Open(filepath.Join(dir, l.File))
	if err != nil {
		return err
	}
	defer file.Close()
	buffer, left, checksum := make([]byte, min(l.Size, PageSize)), l.Size, uint32(0)
	for _, page := range l.Pages {
		piece := buffer[:min(left, PageSize)]
		if _, err := file.ReadAt(piece, page*PageSize); err != nil {
			return err
		}
		if err := visit(piece); err != nil {
			return err
		}
		left, checksum = left-int64(len(piece)), crc32.Update(checksum, castagnoli, piece)
	}
	if checksum != l.Checksum {
		return errors.New("the spool does not have what was written to it")
	}
	return nil
}
