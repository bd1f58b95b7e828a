package datadir_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/datadir"
)

func TestOneOpenerAtATimeAndSecretsLast(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "data")
	var secrets [2]string
	for i := range secrets {
		dir, err := datadir.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := datadir.Open(path); err == nil || !strings.Contains(err.Error(), "in use") {
			t.Errorf("a second Open: %v", err)
		}
		if secrets[i], err = dir.Secret("secret"); err != nil {
			t.Fatal(err)
		}
		if info, err := os.Stat(dir.Path("secret")); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("the secret's file: %v, %v", info, err)
		}
		dir.Close()
	}
	if len(secrets[0]) < 20 || secrets[0] != secrets[1] {
		t.Errorf("the secrets are %q", secrets)
	}
}

func TestNewerVersionIsRefusedUntouched(t *testing.T) {
	path := t.TempDir()
	version := filepath.Join(path, "version")
	if err := os.WriteFile(version, []byte("2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := datadir.Open(path); err == nil || !strings.Contains(err.Error(), "newer clickrunner") {
		t.Errorf("got %v", err)
	}
	if stored, _ := os.ReadFile(version); string(stored) != "2\n" {
		t.Errorf("the version is now %q", stored)
	}
}
