// Package proxy is a client's session: its parameters, its transaction, and
// the one decision on who owns each of its statements.
package proxy

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/catalog/system"
	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/engine/schedule"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/secrets"
	"github.com/clickrunner/clickrunner/internal/sqllex"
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
	// Dialects are what sessions start in.
	Dialects Dialects
}

// Dialects has the dialect that each user's sessions start in.
type Dialects struct {
	// Default may be empty, which is auto.
	Default string
	ByUser  map[string]string
}

// Of returns a user's dialect.
func (d *Dialects) Of(user string) string {
	return cmp.Or(d.ByUser[user], d.Default, dialect.Auto.String())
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
	dialects     atomic.Pointer[Dialects]

	// sessionsLife ends when every session must.
	sessionsLife context.Context
	endSessions  context.CancelCauseFunc

	mu         sync.Mutex
	activities map[uint32]*activity // by process id
}

// New returns a Proxy, whose schedules fire from now on, or once it leads. It must be closed before its engine.
func New(options Options) (*Proxy, error) {
	p := &Proxy{
		home: options.Home, engine: options.Engine, log: options.Logger, schemas: schema.NewCache(),
		translations: dialect.NewCache(), started: time.Now(), activities: map[uint32]*activity{},
		control: &control.Service{
			Engine: options.Engine, Home: options.Home, Reserved: system.Has, Log: options.Logger,
		},
	}
	p.SetDialects(options.Dialects)
	p.sessionsLife, p.endSessions = context.WithCancelCause(context.Background())
	p.control.Schedules = schedule.New(schedule.Options{
		Store: p.engine.Store(), Runners: p.engine, Insert: p.insertTick, Log: p.log,
	})
	if p.engine.Role() == engine.Standby {
		return p, nil
	}
	if err := p.control.Schedules.Load(); err != nil {
		return nil, err
	}
	p.control.Schedules.Start()
	return p, nil
}

// Control is what the sessions steer runners through.
func (p *Proxy) Control() *control.Service { return p.control }

// Schedules returns every schedule, whoever made it.
func (p *Proxy) Schedules() []schedule.Status { return p.control.Schedules.List() }

// Close stops the schedules from firing.
func (p *Proxy) Close() { p.control.Schedules.Close() }

// SetDialects changes what new sessions start in.
func (p *Proxy) SetDialects(dialects Dialects) { p.dialects.Store(&dialects) }

// definitionsChanged makes every session bind its statements anew.
func (p *Proxy) definitionsChanged() {
	p.schemas.Invalidate()
	p.definitions.Add(1)
}

// newSession returns a session with its statements' owners, but no parameters yet.
func (p *Proxy) newSession(account *home.Account, client wire.Client) *session {
	s := &session{proxy: p, client: client, account: account, state: p.engine.Memory().Claim(account.Name)}
	s.control = p.control.As(account, controlClient{s})
	s.home = &forward.Forwarder{
		Session: s, Client: client, Account: account, Home: p.home,
		Schema: p.schemas.As(account.Name, account.Pool()), Translations: p.translations,
		Spool:   p.engine.Spool().Of(account.Name),
		Runners: s.control, Clusters: s.control, Catalog: catalogSession{s},
		System: &system.Reader{Viewer: s.control, Account: account, Home: p.home},
	}
	s.runners = &runners.Front{Session: s, Client: client, Control: s.control, Home: s.home}
	return s
}

func (p *Proxy) register(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.activities[s.client.PID()] = &s.activity
}

func (p *Proxy) unregister(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.activities, s.client.PID())
}

// backendsOf returns what pg_stat_activity shows of a user's open sessions.
func (p *Proxy) backendsOf(user string) (backends []catalog.Backend) {
	p.mu.Lock()
	activities := slices.Collect(maps.Values(p.activities))
	p.mu.Unlock()
	for _, activity := range activities {
		backend := activity.snapshot()
		if backend.User != user {
			continue
		}
		backend.Query = secrets.MaskWith(backend.Query, sqllex.Standard)
		if backend.State == idle {
			backend.TransactionStart = time.Time{}
		}
		backends = append(backends, backend)
	}
	slices.SortFunc(backends, func(a, b catalog.Backend) int { return cmp.Compare(a.PID, b.PID) })
	return backends
}
