package home_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func setup(t *testing.T) (*testnode.Node, *home.Server, *home.Account) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{TimeZone: "Asia/Tokyo", Users: []testnode.User{{
		Name: "alice", Password: "pw",
		Grants: []string{"INSERT(query) ON default.`odd \\` name`", "SHOW TABLES ON seen.*", "SET DEFINER ON bob"},
	}}})
	server := home.New(home.Options{
		Service: chconn.Endpoint{Address: node.Addr, User: testnode.Admin, Password: testnode.Password},
		Users:   map[string]string{"alice": "pw"},
	})
	t.Cleanup(server.Close)
	alice, err := server.Login(t.Context(), "alice", "pw")
	if err != nil {
		t.Fatal(err)
	}
	return node, server, alice
}

func TestLogin(t *testing.T) {
	_, server, alice := setup(t)
	if configured, _ := server.Configured("alice"); configured != alice {
		t.Error("a configured user's jobs and sessions have separate accounts")
	}
	if zone := server.Info().Zone.String(); zone != "Asia/Tokyo" {
		t.Errorf("the zone is %s", zone)
	}
	for _, user := range []string{"alice", "stranger", "", " INTERSERVER SECRET "} {
		_, err := server.Login(t.Context(), user, "")
		if err == nil || sqlstate.Of(err).Code != sqlstate.InvalidPassword ||
			err.Error() != `password authentication failed for user "`+user+`"` {
			t.Errorf("%q with a wrong password: %v", user, err)
		}
	}
}

func TestGrants(t *testing.T) {
	_, server, alice := setup(t)
	for grant, want := range map[home.Grant]bool{
		home.OnTable("INSERT", "default", "odd ` name", "query"):             true,
		home.OnTable("INSERT", "default", "odd ` name", "query", "settings"): false,
		home.OnTable("SYSTEM WAIT QUERY RUNNER", "default", "r"):             false,
		home.OnTable("SHOW TABLES", "seen", "r"):                             true,
		home.OnDatabase("SHOW TABLES", "seen"):                               true,
		home.Everywhere("SHOW TABLES"):                                       false,
		home.SetDefiner("bob"):                                               true,
		home.SetDefiner("admin"):                                             false,

		home.QueryRunnerEngine: false,
		home.SecurityNone:      false,
		home.Remote:            false,
		home.System:            false,
		home.QueryLog:          false,
	} {
		if err := server.Service().Require(t.Context(), grant); err != nil {
			t.Errorf("admin, %s: %v", grant, err)
		}
		err := alice.Require(t.Context(), grant)
		if want && err != nil || !want && cherr.CodeOf(err) != cherr.AccessDenied {
			t.Errorf("alice, %s: %v", grant, err)
		}
	}
}

func TestOutageKeepsSightAndAllowsNothing(t *testing.T) {
	node, _, alice := setup(t)
	seen := home.OnTable("SHOW TABLES", "seen", "r")
	if !alice.Sees(t.Context(), seen) {
		t.Fatal("alice does not see her table")
	}
	node.Kill()
	eventually(t, "a grant ends with the home server", func() bool { return alice.Require(t.Context(), seen) != nil })
	if !alice.Sees(t.Context(), seen) || alice.Sees(t.Context(), home.OnTable("SHOW TABLES", "seen", "other")) {
		t.Error("alice does not see just what she last could")
	}

	node.RestartWithUsers(t)
	if err := alice.Require(t.Context(), seen); sqlstate.Of(err).Code != sqlstate.InvalidPassword {
		t.Errorf("a dropped user got %v", err)
	}
	if alice.Err() == nil || alice.Sees(t.Context(), seen) {
		t.Error("a dropped user keeps her sight")
	}
}
