package history

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/datadir"
	"github.com/clickrunner/clickrunner/internal/spool"
)

// frameHeader is the length and the checksum before each run of rows in a
// file. They tell where a crash cut the last one short.
const frameHeader = 8

// outbox is a directory of batches, a file each, named TOKEN.vVERSION.
type outbox struct {
	dir     string
	limit   int64
	reserve *datadir.Reserve
	size    int64
	files   []*outboxFile
}

type outboxFile struct {
	token   string
	version int
	size    int64
}

func openOutbox(dir string, limit int64, reserve *datadir.Reserve) (*outbox, error) {
	if err := datadir.MakeDir(dir); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	o := &outbox{dir: dir, limit: limit, reserve: reserve}
	for _, entry := range entries {
		token, suffix, _ := strings.Cut(entry.Name(), ".v")
		found, _ := strconv.Atoi(suffix) // a file without a version is not ours
		if found > RowsVersion {
			return nil, fmt.Errorf("%s has version %d, from a newer clickrunner: this one reads version %d",
				filepath.Join(dir, entry.Name()), found, RowsVersion)
		}
		if info, err := entry.Info(); err == nil && found > 0 {
			o.files = append(o.files, &outboxFile{token: token, version: found, size: info.Size()})
			o.size += info.Size()
		}
	}
	return o, nil
}

func (o *outbox) path(file *outboxFile) string {
	return filepath.Join(o.dir, file.token+".v"+strconv.Itoa(file.version))
}

// keep stores a batch. After a crash, the journal may bring one that is here already.
func (o *outbox) keep(batch Batch) error {
	file := &outboxFile{token: batch.Token, version: batch.Version, size: int64(frameHeader + len(batch.Rows))}
	if o.size+file.size > o.limit {
		return fmt.Errorf("the job history on disk has reached its limit of %d bytes", o.limit)
	}
	if err := o.reserve.Admit(file.size); err != nil { // the journal or the store has the rows meanwhile
		return err
	}
	header := binary.LittleEndian.AppendUint32(nil, uint32(len(batch.Rows)))
	header = binary.LittleEndian.AppendUint32(header, crc32.ChecksumIEEE(batch.Rows))
	if err := datadir.WriteFile(o.path(file),
		io.MultiReader(bytes.NewReader(header), bytes.NewReader(batch.Rows))); err != nil {
		return spool.DiskError("keep job history", err)
	}
	if !slices.ContainsFunc(o.files, func(kept *outboxFile) bool { return kept.token == file.token }) {
		o.files, o.size = append(o.files, file), o.size+file.size
	}
	return nil
}

func (o *outbox) oldest() (Batch, error) {
	if len(o.files) == 0 {
		return Batch{}, nil
	}
	file := o.files[0]
	frames, err := os.ReadFile(o.path(file))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return Batch{}, err
	}
	batch := Batch{Token: file.token, Version: file.version, Rows: frames[:0]} // the rows close up over the headers
	for len(frames) >= frameHeader {
		size, sum, rest := int(binary.LittleEndian.Uint32(frames)),
			binary.LittleEndian.Uint32(frames[4:]), frames[frameHeader:]
		if size > len(rest) || crc32.ChecksumIEEE(rest[:size]) != sum {
			break
		}
		batch.Rows, frames = append(batch.Rows, rest[:size]...), rest[size:]
	}
	return batch, nil
}

func (o *outbox) forget() error {
	if err := os.Remove(o.path(o.files[0])); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	o.size -= o.files[0].size
	o.files = slices.Delete(o.files, 0, 1)
	return nil
}
