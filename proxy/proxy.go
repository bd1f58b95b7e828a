// Package proxy is a client's session: its parameters, its transaction, and
// the one decision on who owns each of its statements.
package proxy

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/catalog/system"
	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/proxy/forward"
	"github.com/clickrunner/clickrunner/proxy/runners"
	"github.com/clickrunner/clickrunner/translate/dialect"
	"github.com/clickrunner/clickrunner/wire"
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
	control      *control.Service

	mu       sync.Mutex
	sessions map[uint32]*session // by process id
}

// New returns a Proxy. It has nothing to close: its sessions do.
func New(options Options) *Proxy {
	return &Proxy{
		home: options.Home, engine: options.Engine, log: options.Logger, schemas: schema.NewCache(),
		translations: dialect.NewCache(), started: time.Now(), sessions: map[uint32]*session{},
		control: &control.Service{
			Engine: options.Engine, Home: options.Home, Reserved: system.Has, Log: options.Logger,
		},
	}
}

// definitionsChanged makes every session bind its statements anew.
func (p *Proxy) definitionsChanged() {
	p.schemas.Invalidate()
	p.definitions.Add(1)
}

// newSession returns a session with its statements' owners, but no parameters yet.
func (p *Proxy) newSession(account *home.Account, client wire.Client, address string) *session {
	s := &session{proxy: p, client: client, account: account, address: address}
	s.control = p.control.As(account, controlClient{s})
	s.home = &forward.Forwarder{
		Session: s, Client: client, Account: account, Home: p.home,
		Schema: p.schemas.As(account.Name, account.Pool()), Translations: p.translations, Spool: p.engine.Spool(),
		Runners: s.control, Catalog: catalogSession{s},
		System: &system.Reader{Viewer: s.control, Account: account, Home: p.home},
	}
	s.runners = &runners.Front{Session: s, Client: client, Control: s.control, Home: s.home}
	return s
}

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
// address, database, activity and the client's thread-safe methods may be used.
func (p *Proxy) sessionsOf(user string) []*session {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(p.sessions)), func(s *session) bool {
		return s.account.Name != user
	})
}
