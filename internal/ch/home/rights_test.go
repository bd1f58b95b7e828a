package home_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// homeAt is a home server behind a relay that misspells what is given, as if the server were too old to know it.
func homeAt(t *testing.T, node *testnode.Node, unknown ...string) *home.Server {
	relay := faultproxy.Start(t, node.Addr)
	for _, words := range unknown {
		relay.Misspell(words)
	}
	server := home.New(home.Options{
		Service: chconn.Endpoint{Address: relay.Addr, User: testnode.Admin, Password: testnode.Password},
	})
	t.Cleanup(server.Close)
	return server
}

func login(t *testing.T, server *home.Server, user string) *home.Account {
	t.Helper()
	account, err := server.Login(t.Context(), user, "pw")
	if err != nil {
		t.Fatal(err)
	}
	return account
}

// askedGrants has each kind that clickrunner asks about.
func askedGrants() []home.Grant {
	grants := []home.Grant{
		home.QueryRunnerEngine, home.SecurityNone, home.Remote, home.System, home.QueryLog,
		home.SetDefiner("bob"), home.SetDefiner("eve"), home.OnTable("SELECT", "system", "clusters"),
		home.Everywhere("CREATE ARBITRARY TEMPORARY TABLE"), home.Everywhere("CREATE TEMPORARY TABLE"),
		home.OnTable("INSERT", "d", "t", "a"), home.OnTable("INSERT", "d", "t", "a", "b"),
		home.OnTable("SELECT", "d", "t", "b"), home.OnTable("SHOW TABLES", "d2", "odd ` name"),
	}
	for _, privilege := range []string{
		"SHOW TABLES", "SHOW COLUMNS", "SELECT", "INSERT", "ALTER SETTINGS", "ALTER UPDATE", "CREATE TABLE",
		"DROP TABLE", "TRUNCATE", home.Waiting,
	} {
		grants = append(grants, home.Everywhere(privilege), home.OnDatabase(privilege, "d"),
			home.OnTable(privilege, "d", "t"), home.OnTable(privilege, "d", "t2"), home.OnTable(privilege, "d2", "u"))
	}
	return grants
}

// randomGrants gives and takes at every level, in any order.
func randomGrants(random *rand.Rand) (grants []string) {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 1 + random.IntN(4) {
		grant := pick("ALL", "SELECT", "INSERT", "SHOW", "SHOW TABLES", "ALTER", "ALTER TABLE", "CREATE", "DROP TABLE",
			"SYSTEM WAIT QUERY RUNNER") + " ON " + pick("*.*", "d.*", "d.*", "d2.*", "d.t", "d.t2", "d.t*", "d*.*")
		if random.IntN(4) == 0 {
			grant = pick("INSERT(a) ON d.t", "SELECT(b), INSERT(a, b) ON d.t", "SYSTEM ON *.*", "SOURCES ON *.*",
				"READ ON REMOTE", "SET DEFINER ON bob", "SET DEFINER ON *", "ACCESS MANAGEMENT ON *.*",
				"TABLE ENGINE ON QueryRunner", "SELECT ON system.*", "SELECT ON d2.`odd \\` name`")
		}
		if len(grants) > 0 && random.IntN(3) == 0 {
			grant = "REVOKE " + grant
		}
		grants = append(grants, grant)
	}
	return grants
}

func TestRightsWithoutCheckGrantAgreeWithIt(t *testing.T) {
	t.Parallel()
	users := []testnode.User{
		{Grants: []string{"ALL ON *.*", "REVOKE INSERT(b) ON d.t", "REVOKE SELECT ON system.query_log"}},
		{Grants: []string{"ALL ON *.*"}, Profile: "<readonly>1</readonly><limit>1</limit>"},
		{Grants: []string{"ALL ON *.*"}, Profile: "<readonly>2</readonly>"},
		{Grants: []string{"ALL ON *.*"}, Profile: "<allow_ddl>0</allow_ddl>"},
		// A revocation takes nothing from what a role gives, and the other way round.
		{Grants: []string{"SELECT ON *.*", "REVOKE SELECT ON d.*", "outer"}},
	}
	roles := []testnode.Role{
		{Name: "inner", Grants: []string{"SELECT ON d.t", "INSERT ON d.*", "REVOKE INSERT ON d.t2"}},
		{Name: "outer", Grants: []string{"inner", "ALTER ON d2.*"}},
		{Name: "unused", Grants: []string{"ALL ON *.*"}},
	}
	random := rand.New(rand.NewPCG(17, 0))
	for i := range 14 {
		role := testnode.Role{Name: fmt.Sprint("r", i), Grants: randomGrants(random)}
		roles = append(roles, role)
		users = append(users, testnode.User{Grants: append(randomGrants(random), role.Name)})
	}
	for i := range users {
		users[i].Name, users[i].Password = fmt.Sprint("u", i), "pw"
	}
	node := testnode.Start(t, testnode.Options{Users: users, Roles: roles})
	node.Query(t, "SYSTEM FLUSH LOGS")
	modern, old := homeAt(t, node), homeAt(t, node, "CHECK GRANT")
	if can, err := old.Service().Capabilities(t.Context()); err != nil || can.Has(capability.CheckGrant) {
		t.Fatalf("the relay does not hide CHECK GRANT: %v", err)
	}

	answers := map[bool]int{}
	for _, user := range users {
		asking, working := login(t, modern, user.Name), login(t, old, user.Name)
		for _, grant := range askedGrants() {
			want, err := asking.Has(t.Context(), grant)
			if err != nil {
				t.Fatal(err)
			}
			answers[want]++
			if got, err := working.Has(t.Context(), grant); got != want || err != nil {
				t.Errorf("%s: got %v, %v; CHECK GRANT says %v of\n%s", grant, got, err, want,
					node.Query(t, "SHOW GRANTS FOR "+user.Name+" FINAL"))
			}
		}
	}
	if answers[true] < 300 || answers[false] < 300 {
		t.Errorf("the users are too much alike: %v", answers)
	}
}

func TestGrantsThatOlderServersLackHaveOtherSpellings(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{Users: []testnode.User{
		{Name: "sender", Password: "pw", Grants: []string{"REMOTE ON *.*", "SYSTEM FLUSH DISTRIBUTED ON d.r"}},
		{Name: "nobody", Password: "pw"},
	}})
	lacking := []string{"'READ'", "'SYSTEM WAIT QUERY RUNNER'"}
	for _, old := range []*home.Server{
		homeAt(t, node, lacking...), homeAt(t, node, append(lacking, "CHECK GRANT")...),
	} {
		sender, nobody := login(t, old, "sender"), login(t, old, "nobody")
		waiting := home.OnTable(home.Waiting, "d", "r")
		if err := sender.Require(t.Context(), home.Remote, waiting, home.QueryRunnerEngine); err != nil {
			t.Error(err)
		}
		for grant, spelling := range map[home.Grant]string{
			home.Remote: "grant REMOTE ON *.*", waiting: "grant SYSTEM FLUSH DISTRIBUTED ON",
		} {
			if err := nobody.Require(t.Context(), grant); !home.IsDenial(err) ||
				!strings.Contains(err.Error(), spelling) {
				t.Errorf("%s: %v", grant, err)
			}
		}
		can, _ := sender.Capabilities(t.Context())
		if !slices.Contains(can.Lacking(), capability.SourceReadWrite) {
			t.Errorf("the server lacks only %v", can.Lacking())
		}
	}
}
