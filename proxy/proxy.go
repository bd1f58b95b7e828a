// Package proxy is a client's session: its parameters, its transaction, and
// the routing of each statement to the session itself, a runner, the catalog
// or the home server.
package proxy

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/translate/dialect"
)

// Options are what a Proxy stands on.
type Options struct {
	Home   *home.Server
	Engine *engine.Engine
	Logger zerolog.Logger
}

// Proxy is the wire.Backend that all sessions share.
type Proxy struct {
	home    *home.Server
	engine  *engine.Engine
	started time.Time
	log     zerolog.Logger

	// definitions counts the statements that may have changed what a name means.
	definitions  atomic.Uint64
	schemas      *schema.Cache
	translations *dialect.Cache
	names        nameClaims

	mu       sync.Mutex
	sessions map[uint32]*session // by process id
}

// New returns a Proxy. It has nothing to close: its sessions do.
func New(options Options) *Proxy {
	return &Proxy{
		home: options.Home, engine: options.Engine, log: options.Logger, schemas: schema.NewCache(),
		translations: dialect.NewCache(), started: time.Now(), sessions: map[uint32]*session{},
	}
}

// definitionsChanged makes every session bind its statements anew.
func (p *Proxy) definitionsChanged() {
	p.schemas.Invalidate()
	p.definitions.Add(1)
}

// schema is the home server's tables as the session's user sees them.
func (s *session) schema() schema.Reader { return s.proxy.schemas.As(s.account.Name, s.account.Pool()) }

func (p *Proxy) register(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sessions[s.client.PID()] = s
}

func (p *Proxy) unregister(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.sessions, s.client.PID())
}

// sessionsOf returns a user's open sessions. Of another session, only account,
// login, activity and the client's thread-safe methods may be used.
func (p *Proxy) sessionsOf(user string) []*session {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(p.sessions)), func(s *session) bool {
		return s.account.Name != user
	})
}
