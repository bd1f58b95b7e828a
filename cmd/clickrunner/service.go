package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/store/postgres"
	"github.com/clickrunner/clickrunner/internal/auth"
	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/ch/embedded"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/config"
	"github.com/clickrunner/clickrunner/internal/datadir"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/proxy"
	"github.com/clickrunner/clickrunner/proxy/console"
	"github.com/clickrunner/clickrunner/wire"
)

// statementGrace is how long a shutdown lets clients' statements run on.
const statementGrace = 5 * time.Second

// runnersDir is the engine's part of the data directory.
const runnersDir = "runners"

// service is the parts of a running server.
type service struct {
	// settings are those of the start. A reload does not change them.
	settings *config.Config
	// reloaded has the clusters and dialects of the last reload.
	reloaded *config.Config
	dir      *datadir.Dir
	log      zerolog.Logger

	memory  *quota.Pool
	reserve *datadir.Reserve
	// node is nil unless the home server is the embedded engine.
	node       *node
	home       *home.Server
	generation atomic.Pointer[generation]
	front      *wire.Server

	// These serve `state`.
	self              postgres.Leader
	isCampaignFailing bool
	formerGenerations sync.WaitGroup

	timings console.Timings
	// clusters are the engine's, as of the last reload.
	clusters atomic.Pointer[[]*cluster.Cluster]
	stopping atomic.Bool
}

// serve runs a server until ctx ends.
func serve(ctx context.Context, sources config.Sources, settings *config.Config, out io.Writer) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	s := &service{settings: settings, reloaded: settings, log: newLogger(settings), timings: console.NewTimings()}

	// What can fail at once comes before the embedded engine, which may need a download.
	dir, err := datadir.Open(settings.DataDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	s.dir = dir
	front, err := wireConfig(settings)
	if err != nil {
		return err
	}
	if s.reserve, err = dir.Reserve(); err != nil {
		return err
	}
	if s.memory, err = limitMemory(int64(settings.Limits.Memory)); err != nil {
		return err
	}
	front.Logger, front.Memory = s.log, s.memory
	clients, err := wire.Listen(settings.Listen, front)
	if err != nil {
		return err
	}
	defer clients.Close()
	var monitors net.Listener
	if settings.HTTPListen != "" {
		if monitors, err = net.Listen("tcp", settings.HTTPListen); err != nil {
			return err
		}
		defer monitors.Close()
	}

	if err := s.openHome(ctx, dir); err != nil {
		return err
	}
	defer s.closeHome()
	s.self = advertised(settings, clients, monitors)
	if err := s.openGeneration(); err != nil {
		return err
	}
	// A PostgreSQL that is only away does not stop the start, but one that refuses this proxy does.
	if err := s.campaign(ctx); err != nil && !postgres.IsOutage(err) {
		return errors.Join(fmt.Errorf("state: %w", err), s.generation.Load().close(ctx))
	}
	s.front = wire.NewServer(s, front)

	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { s.front.Serve(clients) })
	running.Go(func() { s.greetHome(ctx) })
	ready := s.log.Info().Stringer("listen", clients.Addr())
	renewConsole := func() {}
	if monitors != nil {
		web := console.New(s.consoleOptions(front))
		defer web.Close()
		renewConsole = func() { web.Replace(s.consoleOptions(front)) }
		running.Go(func() { web.Serve(monitors) })
		ready = ready.Stringer("http_listen", monitors.Addr())
	}
	ready.Str("data_dir", dir.Path("")).Str("version", version()).Msg("accepting clients")
	if s.node != nil {
		printPsqlLine(out, clients.Addr().(*net.TCPAddr), s.node)
		if monitors != nil {
			printConsoleLine(out, monitors.Addr().(*net.TCPAddr), s.node)
		}
	}

	return s.run(ctx, hangups, func() { s.reload(sources) }, renewConsole)
}

// run follows signals and the lease until ctx ends, and then shuts down.
func (s *service) run(ctx context.Context, hangups <-chan os.Signal, reload, afterStepDown func()) error {
	overdue, endFormer := context.WithCancel(context.Background())
	defer endFormer()
	var campaigns <-chan time.Time
	if s.settings.State != "" {
		campaigns = time.Tick(campaignInterval)
	}
	var err error
	for err == nil && ctx.Err() == nil {
		select {
		case <-hangups:
			reload()
		case <-campaigns:
			_ = s.campaign(ctx) // it is logged, and tried again
		case <-s.generation.Load().engine.Deposed():
			if ctx.Err() == nil {
				err = s.stepDown(overdue)
				afterStepDown()
			}
		case <-ctx.Done():
		}
	}
	defer time.AfterFunc(s.settings.ShutdownTimeout, endFormer).Stop()
	return errors.Join(err, s.shutDown())
}

// consoleOptions give the console the login rules of the PostgreSQL port.
func (s *service) consoleOptions(front wire.Config) console.Options {
	current := s.generation.Load()
	options := console.Options{
		Version: version(), Home: s.home, Engine: current.engine, Timings: s.timings, Log: s.log,
		Sessions: s.front.Connections, Schedules: current.proxy.Schedules, Stopping: s.stopping.Load,
		Clusters: func() []*cluster.Cluster { return *s.clusters.Load() },
		Control:  current.proxy.Control(), Authenticate: current.proxy.Authenticate,
		Throttle: front.Throttle, AllowPlaintext: front.AllowPlaintext,
		Hosts: s.settings.HTTPHosts,
	}
	if host, _, _ := net.SplitHostPort(s.settings.HTTPListen); host != "" {
		options.Hosts = append([]string{host}, options.Hosts...)
	}
	if own, err := url.Parse(s.self.Console); err == nil && s.settings.State != "" {
		options.Hosts = append([]string{own.Hostname()}, options.Hosts...) // standbys send people there
	}
	if front.Certificate != nil {
		options.Certificate = func() *tls.Certificate { return front.Certificate.Current(&s.log) }
	}
	return options
}

func wireConfig(settings *config.Config) (front wire.Config, err error) {
	limits := settings.Limits
	front = wire.Config{
		AllowPlaintext: settings.AllowPlaintext,
		Throttle:       auth.NewThrottle(),
		SCRAMOnly:      settings.ClickHouse == nil,
		Limits: wire.Limits{
			Connections: limits.Connections, Statements: limits.Statements, Portals: limits.Portals,
			MessageSize: limits.MessageSize, LoginTime: limits.LoginTime,
		},
	}
	if home := settings.ClickHouse; home != nil && home.MaySleep() {
		front.BackendTime = home.Patience()
	}
	if settings.CertFile != "" {
		front.Certificate, err = wire.LoadCertificate(settings.CertFile, settings.KeyFile)
	}
	return front, err
}

func (s *service) openHome(ctx context.Context, dir *datadir.Dir) (err error) {
	options := home.Options{Unrestricted: s.settings.Unrestricted, Users: s.settings.Users}
	if s.settings.ClickHouse != nil {
		options.Service = *s.settings.ClickHouse
	} else {
		if s.node, err = startNode(ctx, dir, 0, s.settings.Users[embedded.AdminUser], s.log); err != nil {
			return err
		}
		options.Service = chconn.Endpoint{
			Address: s.node.Addr(), User: embedded.AdminUser, Password: s.node.password, IsOneNode: true,
		}
		options.Users = map[string]string{embedded.AdminUser: s.node.password}
	}
	s.home = home.New(options)
	return nil
}

func (s *service) closeHome() {
	s.home.Close()
	if s.node != nil {
		s.node.Stop()
	}
}

// engineConfig lacks the servers.
func engineConfig(settings *config.Config, dir *datadir.Dir, log zerolog.Logger) engine.Config {
	limits := settings.Limits
	return engine.Config{
		Dir:        dir.Path(runnersDir),
		SpoolLimit: int64(limits.SpoolSize), QueueMemory: int64(limits.QueueMemory), Patience: limits.FrozenTime,
		HistoryDatabase: settings.HistoryDatabase, HistoryTTL: time.Duration(settings.HistoryDays) * 24 * time.Hour,
		HistoryNode: settings.HistoryNode, ShutdownTimeout: settings.ShutdownTimeout, Log: log,
	}
}

// newClusters makes the clusters that the engine is about to be given.
func (s *service) newClusters(settings *config.Config) []*cluster.Cluster {
	var clusters []*cluster.Cluster
	for name, shards := range settings.Clusters {
		clusters = append(clusters, cluster.New(name, shards, settings.LoadBalancing))
	}
	s.clusters.Store(&clusters)
	return clusters
}

// greetHome tells the operator early of a home server that does not work. It
// does not stop the start, since the server may only be away for a moment.
func (s *service) greetHome(ctx context.Context) {
	if err := s.home.Ping(ctx); err != nil && ctx.Err() == nil {
		s.log.Error().Err(err).Stringer("clickhouse", s.home.Service().Pool().Endpoint()).
			Msg("cannot log in to the home server")
	}
	if info := s.home.Info(); info.Release() != "" && info.Version.Before(capability.OldestHome()) {
		s.log.Error().Str("version", info.Release()).Str("oldest_supported", capability.OldestHome().Release()).
			Msg("the home server is too old")
	}
}

func (s *service) shutDown() error {
	s.log.Info().Msg("shutting down; a second signal exits at once")
	s.stopping.Store(true)
	// Sessions are ended only after the engine has closed, since ending a
	// synchronous INSERT would cancel the local jobs that the engine waits for.
	overdue, endSessions := context.WithCancel(context.Background())
	defer endSessions()
	var sessions sync.WaitGroup
	sessions.Go(func() { s.front.Shutdown(overdue) })
	err := s.generation.Load().close(context.Background())
	defer time.AfterFunc(statementGrace, endSessions).Stop()
	sessions.Wait()
	s.formerGenerations.Wait()
	s.log.Info().Msg("stopped")
	return err
}

func dialectsOf(settings *config.Config) proxy.Dialects {
	return proxy.Dialects{Default: settings.Dialect, ByUser: settings.UserDialects}
}
