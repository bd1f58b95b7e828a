//go:build clients || bench

package integration

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

// Leases: one that no test waits for, and one that it does.
const longLease, shortLease = "10m", "2s"

// team is proxies that share a PostgreSQL and a home server.
type team struct {
	t        *testing.T
	postgres *testpg.Server
	state    string
	home     *testnode.Node
	members  []*member
}

// member is a proxy with links of its own to both.
type member struct {
	*server
	toState, toHome *faultproxy.Proxy
}

func newTeam(t *testing.T, postgresSettings ...string) *team {
	postgres := testpg.Start(t, postgresSettings...)
	return &team{t: t, postgres: postgres, state: postgres.NewSchema(t), home: testnode.Start(t, testnode.Options{})}
}

// join starts a proxy. The first one leads.
func (team *team) join(lease string) *member {
	t := team.t
	m := &member{toState: faultproxy.Start(t, team.postgres.Address()), toHome: faultproxy.Start(t, team.home.Addr)}
	state := strings.Replace(team.state, team.postgres.Address(), m.toState.Addr, 1)
	m.server = startServer(t, serverOptions{
		home: adminAt(m.toHome.Addr), config: fmt.Sprintf("state: %s\nstate_lease: %s\n", state, lease),
	})
	t.Cleanup(func() {
		m.setLinks(faultproxy.Pass)
		_ = m.cmd.Process.Signal(syscall.SIGCONT) // It may have exited.
		if strings.Contains(m.output(), testpg.RolePassword) {
			t.Errorf("the state's password is in the log:\n%s", m.output())
		}
	})
	team.members = append(team.members, m)
	return m
}

func (m *member) setLinks(mode faultproxy.Mode) {
	m.toState.Set(mode)
	m.toHome.Set(mode)
}

func (s *server) leads(t testing.TB) bool {
	status, _ := s.get(t, "/leaderz")
	return status == http.StatusOK
}

// awaitLeader waits until one of the members leads. None of them may be frozen or stopped.
func (team *team) awaitLeader(among ...*member) *member {
	team.t.Helper()
	at := -1
	eventually(team.t, "a leader", func() bool {
		at = slices.IndexFunc(among, func(m *member) bool { return m.leads(team.t) })
		return at >= 0
	})
	return among[at]
}

// crashPostgres also closes the links, since its port may be given to someone else.
func (team *team) crashPostgres() {
	team.postgres.Crash()
	for _, m := range team.members {
		m.toState.Set(faultproxy.Reset)
	}
}

func (team *team) recoverPostgres() {
	if err := team.postgres.Recover(); err != nil {
		team.t.Fatal(err)
	}
	for _, m := range team.members {
		m.toState.Switch(team.postgres.Address())
		m.toState.Set(faultproxy.Pass)
	}
}

// hosts lists every member, as a multi-host URL does.
func (team *team) hosts() string {
	var addresses []string
	for _, m := range team.members {
		addresses = append(addresses, m.addr)
	}
	return strings.Join(addresses, ",")
}

func (team *team) url() string {
	return fmt.Sprintf("postgres://%s:%s@%s/default?target_session_attrs=read-write&connect_timeout=10",
		testnode.Admin, testnode.Password, team.hosts())
}

// try sends sql as a client does that knows of failovers: to whoever leads, and again until a leader has answered.
// On a busy machine a short lease can lapse at any time, so sql must be fit to be repeated.
func (team *team) try(sql string) (text string, err error) {
	poll(func() bool {
		var conn *pgx.Conn
		if conn, err = pgx.Connect(team.t.Context(), team.url()); err != nil {
			return false
		}
		defer conn.Close(context.Background())
		text, err = tryQuery(team.t, conn, sql)
		failure, isAnswer := errors.AsType[*pgconn.PgError](err)
		return err == nil || isAnswer && !slices.Contains([]sqlstate.Code{
			sqlstate.ReadOnlyTransaction, sqlstate.UnableToConnect, sqlstate.ConnectionFailure,
			sqlstate.StatementCompletionUnknown, sqlstate.AdminShutdown,
		}, sqlstate.Code(failure.Code))
	})
	return text, err
}

// query is try for a statement that must work.
func (team *team) query(sql string) string {
	team.t.Helper()
	text, err := team.try(sql)
	if err != nil {
		team.t.Fatalf("%.300s: %v", sql, err)
	}
	return text
}

func (team *team) want(sql, want string) {
	team.t.Helper()
	if got := team.query(sql); got != want {
		team.t.Errorf("%.300s:\n got %q\nwant %q", sql, got, want)
	}
}
