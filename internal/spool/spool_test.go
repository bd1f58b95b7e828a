package spool

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func TestBuffersThatShareAFileKeepTheirOwnBytes(t *testing.T) {
	dir := t.TempDir()
	space := New(dir, 1<<30)
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	buffers := []*Buffer{space.Of("ann").NewBuffer(), space.Of("ann").NewBuffer(), space.Of("ann").NewBuffer()}
	written := make([][]byte, len(buffers))
	for range 300 {
		i := random.IntN(len(buffers))
		data := make([]byte, []int{0, 1, 1000, PageSize - 1, PageSize, 2*PageSize + 7}[random.IntN(6)])
		_, _ = source.Read(data)
		if _, err := buffers[i].Write(data); err != nil {
			t.Fatal(err)
		}
		written[i] = append(written[i], data...)
		if random.IntN(8) == 0 {
			if random.IntN(2) == 0 && buffers[i].Seal() != nil {
				t.Fatal("cannot seal")
			}
			if got, err := io.ReadAll(buffers[i].Reader()); err != nil || !bytes.Equal(got, written[i]) {
				t.Fatalf("read %d bytes of %d: %v", len(got), len(written[i]), err)
			}
			buffers[i].Close()
			written[i] = nil
		}
	}
	for _, buffer := range buffers {
		buffer.Close()
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Errorf("an empty spool has files: %v", entries)
	}
	if space.Used() != 0 || space.file != nil {
		t.Errorf("%d bytes and file %v are left", space.Used(), space.file)
	}
}

func TestARefusedWriteChangesNothing(t *testing.T) {
	for want, space := range map[sqlstate.Code]*Space{
		sqlstate.ConfigurationLimitExceeded: New(t.TempDir(), PageSize),
		sqlstate.IOError:                    New(filepath.Join(t.TempDir(), "missing"), 1<<30),
	} {
		buffer := space.Of("ann").NewBuffer()
		if _, err := buffer.Write([]byte("kept")); err != nil {
			t.Fatal(err)
		}
		if _, err := buffer.Write(make([]byte, PageSize)); err == nil || sqlstate.Of(err).Code != want {
			t.Errorf("got %v, want %s", err, want)
		}
		if got, _ := io.ReadAll(buffer.Reader()); string(got) != "kept" || space.Used() != 4 {
			t.Errorf("left %q, using %d bytes", got, space.Used())
		}
	}
}
