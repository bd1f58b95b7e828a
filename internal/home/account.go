package home

import (
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/clickrunner/clickrunner/internal/chconn"
	"github.com/clickrunner/clickrunner/internal/cherr"
	"github.com/clickrunner/clickrunner/internal/sqlstate"
)

// Account is a ClickHouse user with one password, shared by the user's
// sessions and queued jobs. It needs no closing, and is safe for concurrent use.
type Account struct {
	Name string

	pool   *chconn.Pool
	grants *lru.Cache[Grant, answer]

	verifiedAt atomic.Pointer[time.Time]
	revoked    atomic.Bool
	// unansweredAt is when a grant could last not be checked.
	unansweredAt atomic.Pointer[time.Time]
}

func newAccount(endpoint chconn.Endpoint) *Account {
	grants, _ := lru.New[Grant, answer](maxGrants) // The size is valid.
	return &Account{Name: endpoint.User, pool: chconn.NewPool(endpoint), grants: grants}
}

// Pool has the account's connections to the home server.
func (a *Account) Pool() *chconn.Pool { return a.pool }

// Err is the login error of an account whose password has stopped working.
// Whoever keeps a connection out of the pool must check it before each use.
func (a *Account) Err() error {
	if a.revoked.Load() {
		return loginFailed(a.Name)
	}
	return nil
}

func (a *Account) recentlyVerified() bool { return recent(a.verifiedAt.Load()) }

func recent(at *time.Time) bool { return at != nil && time.Since(*at) < trustFor }

func (a *Account) markVerified() {
	a.verifiedAt.Store(new(time.Now()))
	a.revoked.Store(false)
}

func (a *Account) revoke() {
	a.revoked.Store(true)
	a.verifiedAt.Store(nil)
	a.pool.Reset()
	a.grants.Purge()
}

func refusesLogin(err error) bool {
	const wrongPassword, requiredPassword, addressNotAllowed = 193, 194, 195
	switch cherr.CodeOf(err) {
	case cherr.AuthenticationFailed, cherr.UnknownUser, wrongPassword, requiredPassword, addressNotAllowed:
		return true
	}
	return false
}

// loginFailed is the same for a wrong password and an unknown user.
func loginFailed(user string) error {
	return sqlstate.Errorf(sqlstate.InvalidPassword, `password authentication failed for user "%s"`, user)
}
