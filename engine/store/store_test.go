package store

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(path, nil)
	check(t, err)
	return s
}

func TestANewerFileIsRefusedAndLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "runners.db")
	s := open(t, path)
	check(t, s.update(putMeta(versionKey, version+1)))
	check(t, s.Close())
	before, err := os.ReadFile(path)
	check(t, err)
	if _, err := Open(path, nil); err == nil || !strings.Contains(err.Error(), "newer clickrunner") {
		t.Errorf("got %v", err)
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("the file has changed")
	}
}
