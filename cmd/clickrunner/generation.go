package main

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"time"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/store/postgres"
	"github.com/clickrunner/clickrunner/internal/config"
	"github.com/clickrunner/clickrunner/proxy"
	"github.com/clickrunner/clickrunner/wire"
)

// campaignInterval is how often a standby looks at the lease and at the runners' definitions.
const campaignInterval = 200 * time.Millisecond

// generation is an engine and the proxy on it. Without `state` a server has one for all its life. With it, a
// generation begins as a standby, may come to lead, and is replaced by a new one once another proxy has taken over.
type generation struct {
	engine *engine.Engine
	proxy  *proxy.Proxy
}

// Password implements wire.Backend.
func (s *service) Password(user string) (string, bool) {
	return s.generation.Load().proxy.Password(user)
}

// Open implements wire.Backend.
func (s *service) Open(ctx context.Context, login wire.Login, client wire.Client) (wire.Session, error) {
	return s.generation.Load().proxy.Open(ctx, login, client)
}

// openGeneration makes the generation that new sessions go to.
func (s *service) openGeneration() (err error) {
	options := engineConfig(s.settings, s.dir, s.log)
	options.Home, options.SharedHome, options.Clusters = s.home, s.node == nil, s.newClusters(s.reloaded)
	options.Memory, options.Reserve = s.memory, s.reserve
	if s.settings.HTTPListen != "" {
		options.Observe = s.timings.Observe
	}
	if s.settings.State != "" {
		options.State, err = postgres.Open(postgres.Options{
			URL: s.settings.State, Lease: s.settings.StateLease, Self: s.self, Log: s.log,
			Yields: s.generation.Load() != nil,
		})
		if err != nil {
			return err
		}
	}
	g := new(generation)
	if g.engine, err = engine.Open(options); err != nil {
		return err
	}
	g.proxy, err = proxy.New(proxy.Options{
		Home: s.home, Engine: g.engine, Logger: s.log, Dialects: dialectsOf(s.reloaded),
	})
	if err != nil {
		return errors.Join(err, g.engine.Close(context.Background()))
	}
	s.generation.Store(g)
	return nil
}

func (g *generation) close(ctx context.Context) error {
	g.proxy.Close()
	return g.engine.Close(ctx)
}

// campaign is a round of a standby's work. It logs only the first of a run of errors.
func (s *service) campaign(ctx context.Context) error {
	err := s.generation.Load().proxy.Campaign(ctx)
	switch isFailing := err != nil; {
	case ctx.Err() != nil, isFailing == s.isCampaignFailing:
	case isFailing:
		s.log.Error().Err(err).Msg("cannot use the shared state; this proxy is a standby")
	default:
		s.log.Info().Msg("the shared state answers again")
	}
	s.isCampaignFailing = err != nil
	return err
}

// stepDown puts a standby in the place of a generation that has been deposed. That one's running writes go
// on until overdue.
func (s *service) stepDown(overdue context.Context) error {
	s.log.Warn().Msg("this proxy no longer leads; it ends its sessions and goes on as a standby")
	old := s.generation.Load()
	if err := s.openGeneration(); err != nil {
		return err
	}
	old.proxy.EndSessions(engine.ErrDeposed)
	s.formerGenerations.Go(func() {
		if err := old.close(overdue); err != nil {
			s.log.Error().Err(err).Msg("cannot close the queues of the time as leader")
		}
	})
	return nil
}

// advertised is where the other proxies tell clients to find this one. monitors may be nil.
func advertised(settings *config.Config, clients, monitors net.Listener) (self postgres.Leader) {
	address := func(listener net.Listener) string {
		host, port, _ := net.SplitHostPort(listener.Addr().String())
		if net.ParseIP(host).IsUnspecified() {
			name, _ := os.Hostname() // without one, the address is all that is known
			host = cmp.Or(name, host)
		}
		return net.JoinHostPort(cmp.Or(settings.AdvertiseHost, host), port)
	}
	self.Address = address(clients)
	if monitors == nil {
		return self
	}
	self.Console = "http://" + address(monitors) + "/"
	if settings.CertFile != "" {
		self.Console = "https://" + address(monitors) + "/"
	}
	return self
}
