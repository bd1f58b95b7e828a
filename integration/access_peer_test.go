package integration

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

const userPassword = "user-secret"

// accessUsers have grants on the database d, whose runners the matrix uses.
// Their jobs can write to sink.open, and only owner's to sink.guarded.
func accessUsers() (users []testnode.User) {
	create := []string{"CREATE TABLE ON d.*", "TABLE ENGINE ON QueryRunner"}
	everything := []string{"ALL ON d.*", "TABLE ENGINE ON QueryRunner", "READ, WRITE ON REMOTE"}
	for name, grants := range map[string][]string{
		"stranger":     nil,
		"viewer":       {"SHOW TABLES ON d.*"},
		"reader":       {"SELECT ON d.*"},
		"inserter":     {"INSERT ON d.r"},
		"query_column": {"INSERT(query) ON d.r"},
		"sender":       {"INSERT ON d.r", "READ, WRITE ON REMOTE"},
		"half_remote":  {"INSERT ON d.r", "READ ON REMOTE"},
		"waiter":       {"SYSTEM WAIT QUERY RUNNER ON d.r"},
		"dropper":      {"DROP TABLE ON d.r"},
		"no_engine":    {"CREATE TABLE ON d.*"},
		"creator":      create,
		"delegate":     append([]string{"SET DEFINER ON owner", "DROP TABLE, SELECT, INSERT ON d.*"}, create...),
		"unbound":      append([]string{"ALLOW SQL SECURITY NONE ON *.*"}, create...),
		"owner":        append([]string{"INSERT ON sink.guarded"}, everything...),
		"readonly":     everything,
		"no_ddl":       everything,
	} {
		profile := map[string]string{"readonly": "<readonly>2</readonly>", "no_ddl": "<allow_ddl>0</allow_ddl>"}[name]
		grants = append([]string{"INSERT ON sink.open"}, grants...)
		users = append(users, testnode.User{Name: name, Password: userPassword, Grants: grants, Profile: profile})
	}
	return users
}

var securityModes = map[string]string{
	"invoker": "",
	"definer": " DEFINER = owner SQL SECURITY DEFINER",
	"current": " DEFINER = CURRENT_USER",
	"none":    " SQL SECURITY NONE",
	"cluster": ", cluster = 'c'",
}

const accessRunner = "(query String, settings Map(String, String)) ENGINE = QueryRunner SETTINGS mode = 'synchronous'"

// accessStatements are tried on d.r. MODE stands for a security mode's clause,
// and WHO for the user and the mode.
var accessStatements = []struct {
	sql string
	// changes says that the tables must be put back if it works.
	changes bool
}{
	{"CREATE TABLE d.new " + accessRunner + "MODE", true},
	{"CREATE TABLE IF NOT EXISTS d.r " + accessRunner + "MODE", false},
	{"CREATE OR REPLACE TABLE d.r " + accessRunner + "MODE", true},
	{
		`INSERT INTO d.r (query) VALUES ('INSERT INTO sink.open SELECT ''WHO'', ` +
			`currentUser()'), ('INSERT INTO sink.guarded SELECT ''WHO''')`, false,
	},
	{"INSERT INTO d.r (query, settings) VALUES ('SELECT 1', map())", false},
	{"SYSTEM WAIT QUERY RUNNER d.r", false},
	{"EXISTS TABLE d.r", false},
	{"DESCRIBE d.r", false},
	{"SHOW CREATE TABLE d.r", false},
	{"SELECT count() FROM d.r", false},
	{"ALTER TABLE d.r MODIFY COMMENT 'c'", false},
	{"RENAME TABLE d.r TO d.new", true},
	{"DROP TABLE d.r", true},
}

var errorName = regexp.MustCompile(`\(([A-Z_]{5,})\)`)

// accessOutcomes runs every statement as every user in one mode.
func accessOutcomes(t *testing.T, mode string, run func(user, sql string) error) map[string]string {
	restore := func() {
		for _, sql := range []string{
			"DROP TABLE IF EXISTS d.new", "DROP TABLE IF EXISTS d.r",
			"CREATE TABLE d.r " + accessRunner + securityModes[mode],
		} {
			if err := run(testnode.Admin, sql); err != nil {
				t.Fatalf("%s: %v", sql, err)
			}
		}
	}
	restore()
	outcomes := map[string]string{}
	for _, user := range accessUsers() {
		for _, statement := range accessStatements {
			outcome := "OK"
			if err := run(user.Name, strings.NewReplacer("MODE", securityModes[mode], "WHO", mode+" "+user.Name).
				Replace(statement.sql)); err != nil {
				if outcome = err.Error(); errorName.MatchString(outcome) {
					outcome = errorName.FindStringSubmatch(outcome)[1]
				}
			} else if statement.changes {
				restore()
			}
			outcomes[fmt.Sprintf("%s, %s: %.45s", mode, user.Name, statement.sql)] = outcome
		}
	}
	return outcomes
}

func TestAccessAgreesWithClickHouse(t *testing.T) { onBothKindsOfHome(t, accessAgreesWithClickHouse) }

func accessAgreesWithClickHouse(t *testing.T, kind homeKind) {
	start := func(clusters map[string][][]*testnode.Node) *testnode.Node {
		node := testnode.Start(t, testnode.Options{Users: accessUsers(), Clusters: clusters})
		for _, sql := range []string{"CREATE DATABASE d", "CREATE DATABASE sink",
			"CREATE TABLE sink.open (who String, ran_as String) ENGINE = Memory",
			"CREATE TABLE sink.guarded (who String) ENGINE = Memory"} {
			node.Query(t, sql)
		}
		return node
	}
	// Each side's cluster is the other's home, so two nodes are enough.
	ours := start(nil)
	peer := start(map[string][][]*testnode.Node{"c": {{ours}}})
	server := startServer(t, serverOptions{
		home:     testnode.DSN(kind(t, ours), testnode.Admin, testnode.Password),
		clusters: clusterDSNs{"c": oneReplicaEach(peer)},
		// Whoever may become a definer must be listed.
		users: map[string]string{
			"owner": userPassword, "creator": userPassword, "delegate": userPassword, "unbound": userPassword,
		},
	})
	conns := map[string]*pgx.Conn{testnode.Admin: server.connect(t)}
	passwords := map[string]string{testnode.Admin: testnode.Password}
	for _, user := range accessUsers() {
		conns[user.Name], passwords[user.Name] = server.database("default").
			as(user.Name, userPassword).connect(t), userPassword
	}

	for mode := range securityModes {
		want := accessOutcomes(t, mode, func(user, sql string) error {
			_, err := peer.QueryAs(user, passwords[user], sql)
			return err
		})
		got := accessOutcomes(t, mode, func(user, sql string) error {
			if _, err := tryQuery(t, conns[user], sql); err != nil {
				return fmt.Errorf("%s %w", serverError(err).Detail, err)
			}
			return nil
		})
		for _, key := range slices.Sorted(maps.Keys(want)) {
			if got[key] != want[key] {
				t.Errorf("%s: got %s, ClickHouse gives %s", key, got[key], want[key])
			}
		}
	}

	// NONE has no user in ClickHouse, and the unrestricted account here.
	const ran = `SELECT * FROM (SELECT who, if(who LIKE 'none%', '', ran_as) AS ran_as FROM sink.open
		UNION ALL SELECT who, 'reached the guarded table' FROM sink.guarded) ORDER BY ALL`
	got, want := ours.Query(t, ran), peer.Query(t, ran)
	if got != want {
		t.Errorf("jobs ran as:\n%s\nand in ClickHouse as:\n%s", got, want)
	}
	wantContains(t, got, "invoker inserter\tinserter", "definer inserter\towner",
		"definer inserter\treached", "none inserter\treached", "cluster sender\tadmin")
	if strings.Contains(got, "invoker inserter\treached") {
		t.Error("an invoker's job had more rights than its user")
	}
}
