package spool

import (
	"hash/crc32"
	"io"
	"os"
	"sync"
)

// Buffer is a sequence of bytes that grows at its end. It is safe for
// concurrent use, and may be read while it grows. It must be closed.
type Buffer struct {
	share Share

	mu       sync.RWMutex
	file     *os.File
	pages    []int64 // where the full pages lie in file
	tail     []byte  // what follows them
	slack    int64   // what Seal left unused of the last page
	checksum uint32
}

// NewBuffer returns an empty buffer.
func (s Share) NewBuffer() *Buffer { return &Buffer{share: s} }

// Size is the number of bytes written.
func (b *Buffer) Size() int64 {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.size()
}

func (b *Buffer) size() int64 { return int64(len(b.pages))*PageSize + int64(len(b.tail)) - b.slack }

// Write appends all of data or, past the limit or on a full disk, none of it.
func (b *Buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.share.reserve(int64(len(data)), b.size()+int64(len(data))); err != nil {
		return 0, err
	}
	pages, tail, rest := len(b.pages), b.tail, data
	for len(tail)+len(rest) >= PageSize {
		taken := PageSize - len(tail)
		full := rest[:taken]
		if len(tail) > 0 {
			full = append(tail, full...)
		}
		file, page, err := b.share.store(full)
		if err != nil {
			b.truncate(pages)
			b.share.Release(int64(len(data)))
			return 0, err
		}
		b.file, b.pages = file, append(b.pages, page)
		tail, rest = tail[:0], rest[taken:]
	}
	b.tail = append(tail, rest...)
	b.checksum = crc32.Update(b.checksum, castagnoli, data)
	return len(data), nil
}

// Seal moves what is still in memory to disk. Nothing may be written after it.
func (b *Buffer) Seal() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.tail) > 0 {
		file, page, err := b.share.store(b.tail)
		if err != nil {
			return err
		}
		b.file, b.pages, b.slack = file, append(b.pages, page), int64(PageSize-len(b.tail))
	}
	b.tail = nil
	return nil
}

func (b *Buffer) truncate(pages int) {
	if pages < len(b.pages) {
		b.share.space.discard(b.pages[pages:]...)
		b.pages = b.pages[:pages]
	}
}

// ReadAt implements io.ReaderAt.
func (b *Buffer) ReadAt(into []byte, offset int64) (int, error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	read := 0
	for read < len(into) {
		if offset >= b.size() {
			return read, io.EOF
		}
		index, within := int(offset/PageSize), offset%PageSize
		var n int
		if index == len(b.pages) {
			n = copy(into[read:], b.tail[within:])
		} else {
			n = min(len(into)-read, int(PageSize-within), int(b.size()-offset))
			if _, err := b.file.ReadAt(into[read:read+n], b.pages[index]*PageSize+within); err != nil {
				return read, DiskError("read the spool", err)
			}
		}
		read, offset = read+n, offset+int64(n)
	}
	return read, nil
}

// Reader reads what has been written so far, from the start.
func (b *Buffer) Reader() *io.SectionReader { return io.NewSectionReader(b, 0, b.Size()) }

// Close empties the buffer and gives its room back. It never fails.
func (b *Buffer) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.share.Release(b.size())
	b.truncate(0)
	b.file, b.pages, b.tail, b.slack, b.checksum = nil, nil, nil, 0, 0
	return nil
}
