package cherr

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func TestEveryMappedNameExistsOnce(t *testing.T) {
	seen := map[string]bool{}
	for _, names := range namesByState {
		for _, name := range names {
			if seen[name] || !strings.Contains(namesTable, "\t"+name+"\n") {
				t.Errorf("%s is mapped twice, or is not a ClickHouse error", name)
			}
			seen[name] = true
		}
	}
}

func TestWrappedExceptionKeepsItsReport(t *testing.T) {
	err := fmt.Errorf("sending: %w", Errorf(UnknownTable, "no table %s", "t"))
	got := *sqlstate.Of(err)
	want := sqlstate.Error{Code: "42P01", Message: "no table t", Detail: "ClickHouse code 60 (UNKNOWN_TABLE)"}
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
	if diff := cmp.Diff([]sqlstate.Code{"38000", "38000"}, []sqlstate.Code{
		Code(999).SQLState(), Code(123456).SQLState(),
	}); diff != "" {
		t.Error(diff)
	}
}
