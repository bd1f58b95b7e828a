package console

import (
	"crypto/rand"
	"crypto/sha256"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/clickrunner/clickrunner/internal/ch/home"
)

const (
	maxSessions = 10_000
	// maxSessionsOfUser keeps one user's logins from pushing out everyone else's.
	maxSessionsOfUser = 100
	// A session ends once it has not been used for sessionIdle, and after sessionLife regardless.
	sessionIdle = 12 * time.Hour
	sessionLife = 7 * 24 * time.Hour
)

// session is one browser's login.
type session struct {
	account *home.Account
	// outcome is that of the last action, until a page has shown it.
	outcome atomic.Pointer[outcome]

	// The mu of sessions guards the rest.
	started, used time.Time
	stopWatching  func() bool
}

// sessionKey is a token's hash, so that the time of a look-up says nothing about tokens.
type sessionKey [sha256.Size]byte

func keyOf(token string) sessionKey { return sha256.Sum256([]byte(token)) }

// sessions are kept only in memory, since an account holds its password.
type sessions struct {
	mu   sync.Mutex
	open *simplelru.LRU[sessionKey, *session]
}

func newSessions() *sessions {
	// The size is valid.
	open, _ := simplelru.NewLRU(maxSessions, func(_ sessionKey, ended *session) { ended.stopWatching() })
	return &sessions{open: open}
}

// start returns the token of a new session, which ends if the account's password changes.
func (all *sessions) start(account *home.Account, now time.Time) (token string) {
	token = rand.Text()
	all.mu.Lock()
	defer all.mu.Unlock()
	all.makeRoomFor(account.Name)
	all.open.Add(keyOf(token), &session{
		account: account, started: now, used: now, stopWatching: account.OnRevoke(func(error) { all.end(token) }),
	})
	return token
}

// makeRoomFor ends the least recently used session of a user who has too many.
func (all *sessions) makeRoomFor(user string) {
	var own []sessionKey
	for _, key := range all.open.Keys() {
		if s, _ := all.open.Peek(key); s.account.Name == user {
			own = append(own, key)
		}
	}
	if len(own) >= maxSessionsOfUser {
		all.open.Remove(own[0])
	}
}

// find returns nil for a session that has ended.
func (all *sessions) find(token string, now time.Time) *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	key := keyOf(token)
	s, found := all.open.Get(key)
	if !found || now.Sub(s.used) > sessionIdle || now.Sub(s.started) > sessionLife {
		all.open.Remove(key)
		return nil
	}
	s.used = now
	return s
}

func (all *sessions) end(token string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.open.Remove(keyOf(token))
}
