package cherr_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestNamesAreThoseOfAServer(t *testing.T) {
	node := testnode.Start(t, testnode.Options{})
	listing := node.Query(t,
		"SELECT number, errorCodeToName(toInt32(number)) AS name FROM numbers(1, 1100) WHERE name != ''")
	if strings.Count(listing, "\n") < 600 {
		t.Fatalf("the server lists too few errors:\n%s", listing)
	}
	for line := range strings.Lines(listing) {
		number, want, _ := strings.Cut(strings.TrimSpace(line), "\t")
		code, _ := strconv.Atoi(number)
		if got := cherr.Code(code).String(); got != want {
			t.Errorf("code %d is %s, want %s", code, got, want)
		}
	}
}
