package embedded

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/klauspost/compress/gzip"
	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/internal/datadir"
)

// The build of libchdb that is fetched, as its makers publish it on npm.
const (
	Version = "26.7.3-stable.1"

	packageName      = "@chdb/lib-linux-x64-gnu"
	packagePlatform  = "linux/amd64"
	packageIntegrity = "sha512-XP97mMqnc5tZpKQywR8N7cLTsHNiTmHr30pC5mzo3jWmukjKn2IBa60c2B/gWUNcuFjOMjWoorQICCqBVj5wpw=="
	libraryName      = "libchdb.so"
)

// Library returns the path of libchdb: CHDB_LIB_PATH, or the copy installed
// with this program, or else the one in the user's cache, fetched on first use.
func Library(ctx context.Context, log zerolog.Logger) (string, error) {
	if path := os.Getenv("CHDB_LIB_PATH"); path != "" {
		if _, err := os.Stat(path); err != nil {
			return "", fmt.Errorf("CHDB_LIB_PATH: %w", err)
		}
		return filepath.Abs(path)
	}
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	if installed := filepath.Join(filepath.Dir(program), "../lib/clickrunner", libraryName); exists(installed) {
		return installed, nil
	}
	if platform := runtime.GOOS + "/" + runtime.GOARCH; platform != packagePlatform {
		return "", fmt.Errorf("the embedded ClickHouse is fetched only on %s: on %s, set CHDB_LIB_PATH to a libchdb %s",
			packagePlatform, platform, Version)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a place for the embedded ClickHouse: %w", err)
	}
	path, err := cached(ctx, filepath.Join(cache, "clickrunner", "chdb-"+Version), packageIntegrity, log)
	if err != nil {
		return "", fmt.Errorf("fetch the embedded ClickHouse (or install the full package, or set CHDB_LIB_PATH): %w",
			err)
	}
	return path, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// cached returns the library in dir. Of several processes that find it
// missing, one fetches it and the others wait. It appears only when whole.
func cached(ctx context.Context, dir, integrity string, log zerolog.Logger) (string, error) {
	path := filepath.Join(dir, libraryName)
	if exists(path) {
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock, err := datadir.WaitLock(ctx, filepath.Join(dir, "lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if exists(path) {
		return path, nil
	}

	log.Info().Str("package", packageName+"@"+Version).Str("to", dir).
		Msg("fetching the embedded ClickHouse, once (180 MB)")
	// A fixed name, so that the next fetch clears what an interrupted one left.
	scratch := filepath.Join(dir, "fetch")
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700)); err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	tarball, err := pack(ctx, scratch)
	if err != nil {
		return "", err
	}
	defer tarball.Close()
	if err := verify(tarball, integrity); err != nil {
		return "", err
	}
	return path, extract(tarball, path)
}

func pack(ctx context.Context, dir string) (*os.File, error) {
	var stderr bytes.Buffer
	npm := exec.CommandContext(ctx, "npm", "pack", "--ignore-scripts", "--loglevel=error", packageName+"@"+Version)
	npm.Dir, npm.Stderr = dir, &stderr
	name, err := npm.Output()
	if err != nil {
		return nil, fmt.Errorf("npm pack: %w %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return os.Open(filepath.Join(dir, string(bytes.TrimSpace(name))))
}

func verify(tarball io.ReadSeeker, integrity string) error {
	hash := sha512.New()
	if _, err := io.Copy(hash, tarball); err != nil {
		return err
	}
	if got := "sha512-" + base64.StdEncoding.EncodeToString(hash.Sum(nil)); got != integrity {
		return fmt.Errorf("%s has the hash %s, not the pinned %s", packageName, got, integrity)
	}
	_, err := tarball.Seek(0, io.SeekStart)
	return err
}

func extract(tarball io.Reader, path string) error {
	unzipped, err := gzip.NewReader(tarball)
	if err != nil {
		return err
	}
	archive := tar.NewReader(unzipped)
	for {
		entry, err := archive.Next()
		if err != nil {
			return fmt.Errorf("find %s in the package: %w", libraryName, err)
		}
		if entry.Name == "package/"+libraryName {
			return datadir.WriteFile(path, archive)
		}
	}
}
