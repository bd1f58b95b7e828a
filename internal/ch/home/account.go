package home

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// Account is a ClickHouse user with one password, shared by the user's
// sessions and queued jobs. It needs no closing, and is safe for concurrent use.
type Account struct {
	Name string

	pool   *chconn.Pool
	grants *lru.Cache[Grant, answer]
	builds *builds
	// service is nil for the accounts of the configuration's own DSNs.
	service *Account

	capabilities atomic.Pointer[knownCapabilities]
	// rights are read only from a server that lacks CHECK GRANT.
	rights atomic.Pointer[knownRights]
	// unansweredAt is when the server last failed to answer a check.
	unansweredAt atomic.Pointer[time.Time]
	// needsPassword says that the user was seen not to get in without one.
	needsPassword atomic.Bool

	// mu guards valid, a context that is cancelled when the password stops working, and
	// replaced if it works again.
	mu         sync.Mutex
	valid      context.Context
	invalidate context.CancelCauseFunc
}

func newAccount(endpoint chconn.Endpoint, builds *builds) *Account {
	endpoint.LoginTrust = loginTrust
	grants, _ := lru.New[Grant, answer](maxGrants) // The size is valid.
	a := &Account{Name: endpoint.User, pool: chconn.NewPool(endpoint), grants: grants, builds: builds}
	a.valid, a.invalidate = context.WithCancelCause(context.Background())
	return a
}

// Pool has the account's connections to the home server.
func (a *Account) Pool() *chconn.Pool { return a.pool }

// Err is the login error of an account whose password has stopped working.
// Whoever keeps a connection out of the pool must check it before each use.
func (a *Account) Err() error { return context.Cause(a.validity()) }

// OnRevoke calls do, on a goroutine of its own, when the password is found to
// have stopped working. Calling stop cancels that.
func (a *Account) OnRevoke(do func(cause error)) (stop func() bool) {
	valid := a.validity()
	return context.AfterFunc(valid, func() { do(context.Cause(valid)) })
}

func (a *Account) validity() context.Context {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.valid
}

// Confirm fails if the password has stopped working. It asks the server only if the
// account has not been verified lately; those in use are verified by Server.watch. While
// the server is unreachable it succeeds, since nothing can run then anyway.
func (a *Account) Confirm(ctx context.Context) error {
	if a.verifiedWithin(loginTrust) {
		return nil
	}
	if !recent(a.unansweredAt.Load()) {
		bounded, cancel := context.WithTimeout(ctx, outagePatience)
		defer cancel()
		if _, err := a.verify(bounded); err != nil && ctx.Err() == nil && a.Err() == nil {
			a.unansweredAt.Store(new(time.Now()))
		}
	}
	return a.Err()
}

// verify logs in afresh.
func (a *Account) verify(ctx context.Context) (chconn.Server, error) {
	server, err := a.pool.Probe(ctx)
	if chconn.RefusesLogin(err) {
		a.revoke()
		return server, loginFailed(a.Name)
	}
	if err == nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.valid.Err() != nil {
			a.valid, a.invalidate = context.WithCancelCause(context.Background())
		}
	}
	return server, err
}

// RequirePassword fails like a wrong password if the user needs none. Such a
// user is kept safe only by ClickHouse's rules about hosts, and those see the
// proxy's address.
func (a *Account) RequirePassword(ctx context.Context) error {
	if a.needsPassword.Load() {
		return nil
	}
	// A user without a password can log in with any, so ours proves nothing.
	endpoint := a.pool.Endpoint()
	endpoint.Password = ""
	_, err := chconn.Probe(ctx, endpoint)
	switch {
	case chconn.RefusesLogin(err):
		a.needsPassword.Store(true)
		return nil
	case err == nil:
		return loginFailed(a.Name)
	}
	return err
}

func (a *Account) verifiedWithin(age time.Duration) bool {
	at, _ := a.pool.LastLogin()
	return time.Since(at) < age && a.Err() == nil
}

// isDueForCheck reports whether it is time to see if the password of the open connections still works.
func (a *Account) isDueForCheck() bool {
	busy, idle := a.pool.Connections()
	at, used := a.pool.LastLogin()
	if busy+idle == 0 {
		return used && at.IsZero() && a.Err() == nil // the pool's own login has just been refused
	}
	return time.Since(at) > quietCheck || used && time.Since(at) > trustFor
}

func recent(at *time.Time) bool { return at != nil && time.Since(*at) < trustFor }

func (a *Account) revoke() {
	a.mu.Lock()
	a.invalidate(
		sqlstate.Errorf(sqlstate.InvalidPassword, `user "%s" was dropped, or its password has changed`, a.Name))
	a.mu.Unlock()
	a.pool.Reset()
	a.rights.Store(nil)
	a.grants.Purge()
}

// loginFailed is the same for a wrong password and an unknown user.
func loginFailed(user string) error {
	return sqlstate.Errorf(sqlstate.InvalidPassword, `password authentication failed for user "%s"`, user)
}
