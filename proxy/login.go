package proxy

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/proxy/parameters"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

// Password implements wire.Backend.
func (p *Proxy) Password(user string) (string, bool) { return p.home.Password(user) }

// Open implements wire.Backend.
func (p *Proxy) Open(ctx context.Context, login wire.Login, client wire.Client) (wire.Session, error) {
	account, err := p.authenticate(ctx, login)
	if err != nil {
		return nil, err
	}
	s := p.newSession(account, client)
	if s.database, err = s.loginDatabase(ctx, login); err != nil {
		return nil, err
	}
	s.values = parameters.New(account.Name, s.database, p.home.Info().Zone)
	s.initial, s.lasting = s.values, s.values
	assignments := []translate.Assignment{{Name: "dialect", Values: []string{p.dialects.Load().Of(account.Name)}}}
	for _, name := range slices.Sorted(maps.Keys(login.Parameters)) {
		assignments = append(assignments, translate.Assignment{
			Name: name, Values: []string{login.Parameters[name]}, Raw: true,
		})
	}
	if err := s.assign(ctx, assignments, false); err != nil {
		return nil, err
	}
	s.initial = s.values
	s.activity.shown = catalog.Backend{
		PID: client.PID(), User: account.Name, Address: login.Address, Database: s.database,
		State: idle, Start: time.Now(), Cancel: client.Cancel, Terminate: client.Terminate,
	}
	s.control.LearnGrants(ctx)
	s.followRole()
	s.report()
	s.stopWatchingProxy = context.AfterFunc(p.sessionsLife, func() { client.Disconnect(context.Cause(p.sessionsLife)) })
	s.stopWatchingAccount = account.OnRevoke(client.Disconnect)
	p.register(s)
	p.log.Debug().Uint32("session", client.PID()).Str("user", account.Name).
		Str("client", login.Address).Msg("session started")
	return s, nil
}

// Authenticate checks a password for a client that opens no session here, by the rules for one that does.
func (p *Proxy) Authenticate(ctx context.Context, client netip.AddrPort, user, password string) (*home.Account, error) {
	return p.authenticate(ctx, wire.Login{
		User: user, Password: password, Address: client.String(), Loopback: client.Addr().IsLoopback(),
	})
}

func (p *Proxy) authenticate(ctx context.Context, login wire.Login) (*home.Account, error) {
	account, err := p.home.Login(ctx, login.User, login.Password)
	if err == nil && !login.Loopback {
		if err = account.RequirePassword(ctx); err != nil && sqlstate.Of(err).Code == sqlstate.InvalidPassword {
			p.log.Warn().Str("user", login.User).Str("client", login.Address).
				Msg("a user without a password cannot log in from another host")
		}
	}
	if chconn.NotSent(err) {
		// Whoever this is has not logged in, and is not told where the server is.
		p.log.Warn().Err(err).Msg("cannot check a login")
		return nil, sqlstate.Errorf(sqlstate.UnableToConnect,
			"cannot reach ClickHouse to check the login; the server's log says why")
	}
	return account, err
}

func (s *session) loginDatabase(ctx context.Context, login wire.Login) (string, error) {
	database := cmp.Or(login.Database, login.User)
	err := s.checkDatabase(ctx, database)
	if err != nil && database == login.User && sqlstate.Of(err).Code == sqlstate.InvalidCatalogName {
		// Clients that are given no database ask for one named after the user.
		return "default", s.checkDatabase(ctx, "default")
	}
	return database, err
}

// checkDatabase lets the handshake tell, which warms the pool as well.
func (s *session) checkDatabase(ctx context.Context, database string) error {
	conn, err := s.account.Pool().Get(ctx, database, chconn.Forwarded)
	if cherr.CodeOf(err) == cherr.UnknownDatabase {
		return sqlstate.Errorf(sqlstate.InvalidCatalogName, "database %q does not exist", database).
			WithHint(`The database name is that of a ClickHouse database, such as "default".`)
	}
	if err == nil {
		conn.Release()
	}
	return err
}
