//go:build clients

package integration

import (
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/testkit/testcert"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestPsqlLogsInOverTLS(t *testing.T) {
	t.Parallel()
	// SASLprep changes the first password, and refuses the second.
	passwords := map[string]string{"prepared": "pä\u00a0ß\u2168", "refused": "a\u05d0😀", "unlisted": "plain"}
	var users []testnode.User
	for name, password := range passwords {
		users = append(users, testnode.User{Name: name, Password: password})
	}
	files := testcert.New(t)
	s := startServer(t, serverOptions{
		home:   testnode.Start(t, testnode.Options{Users: users}).DSN(),
		users:  map[string]string{"prepared": passwords["prepared"], "refused": passwords["refused"]},
		config: "tls: {cert_file: " + files.Cert + ", key_file: " + files.Key + "}\n",
	})
	for name, password := range passwords {
		psql := s.database("default").as(name, password).client("psql", "-XAtc", "SELECT currentUser()")
		psql.Env = append(psql.Env, "PGSSLMODE=verify-full", "PGSSLROOTCERT="+files.Cert)
		if name != "unlisted" {
			psql.Env = append(psql.Env, "PGCHANNELBINDING=require")
		}
		if output, _ := runCommand(t, psql); strings.TrimSpace(output) != name {
			t.Errorf("%s got %s", name, output)
		}
	}
}
