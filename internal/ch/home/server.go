// Package home is the home server: the ClickHouse that decides who may log in
// and what they may do, and that runs their statements as them.
package home

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
)

const (
	// trustFor is how long an answer about a login or a grant is reused.
	trustFor = 2 * time.Second
	// loginTrust is how long after its password last worked an account may start a query. One that is
	// in use is checked sooner in the background, so that its queries need not wait for that.
	loginTrust = 4 * time.Second
	// quietCheck is how often the password is checked of an account that starts no queries, and has
	// connections that are idle or wait for a long one. Each check is a login, which the server may log.
	quietCheck = 15 * time.Second
	// connectionLifetime lets a change to a user's profile or default roles
	// take effect, since ClickHouse reads those when a connection opens.
	connectionLifetime = 10 * time.Second
	// outagePatience is how long a check waits when there is an older answer.
	outagePatience = 2 * time.Second
	// maxAccounts bounds the logins remembered. An account that is forgotten
	// still works for those who hold it.
	maxAccounts = 10_000
)

// Options say where the home server is.
type Options struct {
	// Service is the server, with the account for clickrunner's own queries.
	Service chconn.Endpoint
	// Unrestricted runs the jobs of SQL SECURITY NONE. Nil is Service.
	Unrestricted *chconn.Endpoint
	// Users are the configured users' passwords, by name.
	Users map[string]string
}

// Info is what the home server last said of itself.
type Info struct {
	Version capability.Version
	Zone    *time.Location
}

// Release returns the version as text, which is empty until the server has answered.
func (i Info) Release() string {
	if i.Version == (capability.Version{}) {
		return ""
	}
	return i.Version.String()
}

// Server is the home server. It is safe for concurrent use.
type Server struct {
	service, unrestricted *Account

	users    atomic.Pointer[map[string]string]
	info     atomic.Pointer[Info]
	accounts *lru.Cache[credentials, *Account]

	stopWatching context.CancelFunc
	watcher      sync.WaitGroup
}

type credentials struct {
	user     string
	password [sha256.Size]byte
}

// New returns a Server without connecting to it.
func New(options Options) *Server {
	s := &Server{service: newAccount(options.Service, newBuilds())}
	s.unrestricted = s.service
	if options.Unrestricted != nil {
		s.unrestricted = newAccount(*options.Unrestricted, newBuilds())
	}
	s.SetUsers(options.Users)
	// The size is valid.
	s.accounts, _ = lru.NewWithEvict(maxAccounts, func(_ credentials, a *Account) { a.pool.Reset() })
	ctx, cancel := context.WithCancel(context.Background())
	s.stopWatching = cancel
	s.watcher.Go(func() { s.watch(ctx) })
	return s
}

// Service is the account for clickrunner's own queries.
func (s *Server) Service() *Account { return s.service }

// Unrestricted is the account for the jobs of SQL SECURITY NONE.
func (s *Server) Unrestricted() *Account { return s.unrestricted }

// SetUsers replaces the configured users. The map must not change afterwards.
func (s *Server) SetUsers(passwords map[string]string) { s.users.Store(&passwords) }

// Password returns a configured user's password.
func (s *Server) Password(user string) (password string, configured bool) {
	password, configured = (*s.users.Load())[user]
	return password, configured
}

// Configured returns a configured user's account, without asking the server.
// Ask again for each use, since a reload can change the password.
func (s *Server) Configured(user string) (*Account, bool) {
	password, configured := s.Password(user)
	if !configured {
		return nil, false
	}
	key := credentials{user, sha256.Sum256([]byte(password))}
	if account, ok := s.accounts.Get(key); ok {
		return account, true
	}
	return s.remember(key, s.accountOf(user, password)), true
}

// Known returns an account of a user who is configured, or has logged in with a password that still works.
func (s *Server) Known(user string) (*Account, bool) {
	if account, configured := s.Configured(user); configured {
		return account, true
	}
	for _, account := range s.accounts.Values() {
		if account.Name == user && account.Err() == nil {
			return account, true
		}
	}
	return nil, false
}

// Login has the server check a password. A user's sessions share the account.
func (s *Server) Login(ctx context.Context, user, password string) (*Account, error) {
	// ClickHouse would take an empty name for `default`, and a name that starts with a
	// space for another kind of login.
	if user == "" || user[0] == ' ' {
		return nil, loginFailed(user)
	}
	key := credentials{user, sha256.Sum256([]byte(password))}
	account, known := s.accounts.Get(key)
	if !known {
		account = s.accountOf(user, password)
	} else if account.verifiedWithin(trustFor) && s.info.Load() != nil {
		return account, nil
	}
	if err := s.verify(ctx, account); err != nil {
		return nil, err
	}
	account = s.remember(key, account)
	// Ask now, so that the answer is known during an outage, when operators need to see
	// the runners.
	if seesAll := Everywhere("SHOW TABLES"); !account.grants.Contains(seesAll) {
		account.Sees(ctx, seesAll)
	}
	return account, nil
}

func (s *Server) accountOf(user, password string) *Account {
	account := newAccount(As(s.service.pool.Endpoint(), user, password), s.service.builds)
	account.service = s.service
	return account
}

// As returns the service account's server as another user reaches it.
func As(service chconn.Endpoint, user, password string) chconn.Endpoint {
	// The service account's settings and database may be closed to the user.
	service.User, service.Password, service.Settings, service.Database = user, password, nil, ""
	service.Lifetime = connectionLifetime
	return service
}

// remember returns the account that is kept under key: this one, unless another came first.
func (s *Server) remember(key credentials, account *Account) *Account {
	if first, ok, _ := s.accounts.PeekOrAdd(key, account); ok {
		return first
	}
	return account
}

// verify logs an account in afresh, and notes what the server says of itself.
func (s *Server) verify(ctx context.Context, account *Account) error {
	server, err := account.verify(ctx)
	if err != nil {
		return err
	}
	if known := s.info.Load(); known != nil && known.Version == server.Version &&
		known.Zone.String() == server.TimeZone {
		return nil
	}
	zone, err := time.LoadLocation(server.TimeZone)
	if err != nil {
		return fmt.Errorf("the home server's time zone: %w", err)
	}
	s.info.Store(&Info{Version: server.Version, Zone: zone})
	return nil
}

// Ping checks that the service account can log in now.
func (s *Server) Ping(ctx context.Context) error { return s.verify(ctx, s.service) }

// Info is known from the first Login or Ping on. Until then the zone is UTC.
func (s *Server) Info() Info {
	if info := s.info.Load(); info != nil {
		return *info
	}
	return Info{Zone: time.UTC}
}

// watch takes away the connections of a user who is dropped or gets another
// password, since ClickHouse checks a password only when a connection opens.
func (s *Server) watch(ctx context.Context) {
	ticker := time.NewTicker(trustFor / 2)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for _, account := range s.allAccounts() {
			if account.isDueForCheck() && chconn.NotSent(s.verify(ctx, account)) {
				break // The server is away.
			}
		}
	}
}

func (s *Server) allAccounts() []*Account {
	accounts := append(s.accounts.Values(), s.service)
	if s.unrestricted != s.service {
		accounts = append(accounts, s.unrestricted)
	}
	return accounts
}

// Connections counts those of every account.
func (s *Server) Connections() (busy, idle int) {
	for _, account := range s.allAccounts() {
		b, i := account.pool.Connections()
		busy, idle = busy+b, idle+i
	}
	return busy, idle
}

// Close closes every account's connections.
func (s *Server) Close() {
	s.stopWatching()
	s.watcher.Wait()
	for _, account := range s.allAccounts() {
		account.pool.Close()
	}
}
