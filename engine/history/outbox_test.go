package history

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheOutboxKeepsBatchesAsTheyWereSent(t *testing.T) {
	dir := t.TempDir()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	o, err := openOutbox(dir, 100)
	check(err)
	check(o.add([]byte("one ")))
	check(o.add([]byte("two")))
	sent, err := o.oldest()
	check(err)
	check(o.add([]byte("three")))
	check(o.add([]byte("cut short")))
	if o.add(make([]byte, 100)) == nil {
		t.Error("the limit does not hold")
	}
	check(os.Truncate(o.path(o.open), o.open.size-1))

	o, err = openOutbox(dir, 100)
	check(err)
	found := map[string]string{}
	for len(o.files) > 0 {
		batch, err := o.oldest()
		check(err)
		found[string(batch.Rows)] = batch.Token
		check(o.forget())
	}
	if len(found) != 2 || found["one two"] != sent.Token || found["three"] == "" || o.size != 0 {
		t.Errorf("found %v, and %d bytes are left", found, o.size)
	}

	check(os.WriteFile(filepath.Join(dir, "TOKEN.v99"), nil, 0o600))
	if _, err := openOutbox(dir, 100); err == nil || !strings.Contains(err.Error(), "newer clickrunner") {
		t.Errorf("got %v", err)
	}
}
