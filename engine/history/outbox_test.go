package history

import (
	"fmt"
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
	o, err := openOutbox(dir, 100, nil)
	check(err)
	check(o.keep(Batch{Token: "old", Version: 1, Rows: []byte("one two")}))
	for range 2 { // as after a crash
		check(o.keep(Batch{Token: "new", Version: RowsVersion, Rows: []byte("three")}))
	}
	check(o.keep(Batch{Token: "short", Version: RowsVersion, Rows: []byte("cut short")}))
	if o.keep(Batch{Token: "large", Version: RowsVersion, Rows: make([]byte, 100)}) == nil {
		t.Error("the limit does not hold")
	}
	check(os.Truncate(o.path(o.files[2]), o.files[2].size-1))

	o, err = openOutbox(dir, 100, nil)
	check(err)
	var found []string
	for len(o.files) > 0 {
		batch, err := o.oldest()
		check(err)
		found = append(found, fmt.Sprintf("%s %d %s", batch.Token, batch.Version, batch.Rows))
		check(o.forget())
	}
	if got := strings.Join(found, "; "); got != "new 2 three; old 1 one two; short 2 " || o.size != 0 {
		t.Errorf("found %q, and %d bytes are left", got, o.size)
	}

	check(os.WriteFile(filepath.Join(dir, "TOKEN.v99"), nil, 0o600))
	if _, err := openOutbox(dir, 100, nil); err == nil || !strings.Contains(err.Error(), "newer clickrunner") {
		t.Errorf("got %v", err)
	}
}
