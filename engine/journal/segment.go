package journal

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

const (
	segmentSize = 256 << 10
	// largeRecord is the size from which a system call is cheaper than a fault for each page.
	largeRecord = 4 << 10
	// A record is its length, its checksum and its body. A length of 0 ends the file.
	recordHeader = 8
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	zeros      [segmentSize]byte
)

// segment is the file that records are added to. It is mapped into memory, so
// that adding one is a copy, which the kernel has even if the process dies next.
type segment struct {
	file   *os.File
	mapped []byte
	size   int64
}

// createSegment fills the file with zeros, so that a full disk shows now and not in a later copy.
func createSegment(path string) (*segment, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	s := &segment{file: file}
	if _, err = file.Write(zeros[:]); err == nil {
		s.mapped, err = unix.Mmap(int(file.Fd()), 0, segmentSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(path))
	}
	return s, nil
}

func (s *segment) isFull() bool { return s.size >= segmentSize }

// add appends a record. The last one of a segment may reach past the mapping.
func (s *segment) add(record, tail []byte) error {
	seal(record, tail)
	end := s.size + int64(len(record)+len(tail))
	var err error
	if end <= segmentSize && end-s.size < largeRecord {
		err = s.copyIn(record, tail)
	} else {
		err = s.write(record, tail)
	}
	if err == nil {
		s.size = end
	}
	return err
}

// copyIn survives the fault that a copy-on-write file system raises when it is full.
func (s *segment) copyIn(record, tail []byte) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%v: %w", fault, unix.ENOSPC)
		}
	}()
	room := s.mapped[s.size:]
	copy(room[copy(room, record):], tail)
	return nil
}

func (s *segment) write(record, tail []byte) error {
	_, err := s.file.WriteAt(record, s.size)
	if err == nil {
		_, err = s.file.WriteAt(tail, s.size+int64(len(record)))
	}
	return err
}

func (s *segment) close() {
	_ = unix.Munmap(s.mapped) // it fails only for what is not mapped
	s.file.Close()
}

// newRecord starts a record in buffer.
func newRecord(buffer []byte, of kind) []byte {
	return append(append(buffer[:0], zeros[:recordHeader]...), byte(of))
}

// seal fills in the header of a record, whose body goes on in tail.
func seal(record, tail []byte) {
	body := record[recordHeader:]
	binary.LittleEndian.PutUint32(record, uint32(len(body)+len(tail)))
	binary.LittleEndian.PutUint32(record[4:], crc32.Update(crc32.Checksum(body, castagnoli), castagnoli, tail))
}

// readRecords calls visit with each body, up to the first that a crash cut short. visit must not keep it.
func readRecords(path string, visit func(body []byte) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	in, left := bufio.NewReaderSize(file, 64<<10), info.Size()
	var header [recordHeader]byte
	var body []byte
	for left > recordHeader {
		if _, err := io.ReadFull(in, header[:]); err != nil {
			return err
		}
		size := int64(binary.LittleEndian.Uint32(header[:]))
		left -= recordHeader + size
		if size == 0 || left < 0 {
			break
		}
		body = append(body[:0], make([]byte, size)...)
		if _, err := io.ReadFull(in, body); err != nil {
			return err
		}
		if crc32.Checksum(body, castagnoli) != binary.LittleEndian.Uint32(header[4:]) {
			break
		}
		if err := visit(body); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}
