package embedded

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"
)

// fakeNPM puts an npm on PATH that packs a small library and counts its calls.
func fakeNPM(t *testing.T) (integrity string, calls func() int) {
	var tarball bytes.Buffer
	zipped := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(zipped)
	headerErr := archive.WriteHeader(&tar.Header{Name: "package/libchdb.so", Size: 7})
	_, writeErr := archive.Write([]byte("library"))
	dir := t.TempDir()
	script := "#!/bin/sh\nhere=$(dirname \"$0\")\nprintf x >>\"$here/calls\"\ncp \"$here/p.tgz\" . && echo p.tgz\n"
	if err := errors.Join(headerErr, writeErr, archive.Close(), zipped.Close(),
		os.WriteFile(filepath.Join(dir, "p.tgz"), tarball.Bytes(), 0o600),
		os.WriteFile(filepath.Join(dir, "npm"), []byte(script), 0o700),
	); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	hash := sha512.Sum512(tarball.Bytes())
	return "sha512-" + base64.StdEncoding.EncodeToString(hash[:]), func() int {
		marks, _ := os.ReadFile(filepath.Join(dir, "calls"))
		return len(marks)
	}
}

func TestConcurrentFirstUsesFetchOnce(t *testing.T) {
	integrity, calls := fakeNPM(t)
	dir := t.TempDir()
	var users sync.WaitGroup
	for range 8 {
		users.Go(func() {
			path, err := cached(t.Context(), dir, integrity, zerolog.Nop())
			if library, _ := os.ReadFile(path); string(library) != "library" {
				t.Errorf("got %q, %v", library, err)
			}
		})
	}
	users.Wait()
	if calls() != 1 {
		t.Errorf("npm ran %d times", calls())
	}
}

func TestPackageWithAnotherHashIsRefused(t *testing.T) {
	fakeNPM(t)
	dir := t.TempDir()
	if _, err := cached(t.Context(), dir, packageIntegrity, zerolog.Nop()); err == nil ||
		!strings.Contains(err.Error(), "not the pinned") {
		t.Errorf("got %v", err)
	}
	if exists(filepath.Join(dir, libraryName)) {
		t.Error("its library was kept")
	}
}
