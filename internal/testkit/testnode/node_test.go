package testnode_test

import (
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestUsersHaveOnlyTheirGrantsAndProfiles(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{TimeZone: "Asia/Tokyo", Users: []testnode.User{
		{Name: "reader", Password: "<&>", Grants: []string{"SELECT ON default.t"}, Profile: "<readonly>1</readonly>"},
		{Name: "nobody"},
	}})
	node.Query(t, "CREATE TABLE t ORDER BY () AS SELECT 7 AS x")

	got, err := node.QueryAs("reader", "<&>",
		"SELECT x, getSetting('readonly'), getSetting('implicit_select'), timezone() FROM t")
	if want := "7\t1\tfalse\tAsia/Tokyo"; got != want {
		t.Errorf("reader got %q, %v; want %q", got, err, want)
	}
	if _, err := node.QueryAs("nobody", "", "SELECT x FROM t"); err == nil ||
		!strings.Contains(err.Error(), "ACCESS_DENIED") {
		t.Errorf("a user without grants got %v", err)
	}

	node.RestartWithUsers(t)
	if _, err := node.QueryAs("reader", "<&>", "SELECT 1"); err == nil {
		t.Error("a dropped user logged in")
	}
}

func TestClustersReachOtherNodes(t *testing.T) {
	t.Parallel()
	target := testnode.Start(t, testnode.Options{})
	node := testnode.Start(t, testnode.Options{Clusters: map[string][][]*testnode.Node{"c": {{target}}}})
	target.Query(t, "CREATE TABLE t (x Int8) ORDER BY x")
	node.Query(t, "CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS cluster = 'c', mode = 'synchronous'")
	node.Query(t, "INSERT INTO r VALUES ('INSERT INTO t VALUES (3)')")
	if got := target.Query(t, "SELECT x FROM t"); got != "3" {
		t.Errorf("the target holds %q", got)
	}
}
