// Package console is what clickrunner serves over HTTP: the web console, health and metrics.
//
// A page is rendered whole on the server, for the account that has logged in, from what
// engine/control lets that account see. The script only fetches the same page again.
package console

import (
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/engine/schedule"
	"github.com/clickrunner/clickrunner/internal/auth"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/ch/home"
)

const (
	httpTimeout    = 30 * time.Second
	maxHeaderBytes = 64 << 10
)

// Options are the running parts that a Console reports on. Their functions are called from many goroutines.
type Options struct {
	Version string
	Home    *home.Server
	Log     zerolog.Logger

	// These check no grants, so they are only for health and metrics.
	Engine    *engine.Engine
	Timings   Timings
	Sessions  func() int
	Clusters  func() []*cluster.Cluster
	Schedules func() []schedule.Status
	Stopping  func() bool

	// Control is all that pages read and steer through.
	Control *control.Service
	// These are the PostgreSQL port's.
	Authenticate   func(ctx context.Context, client netip.AddrPort, user, password string) (*home.Account, error)
	Throttle       *auth.Throttle
	AllowPlaintext bool
	// Certificate is nil without TLS.
	Certificate func() *tls.Certificate
	// Hosts are the names, beside the machine's own, under which pages are served without TLS.
	Hosts []string
}

// Console is the HTTP server.
type Console struct {
	Options
	server   *http.Server
	logins   *sessions
	readings *readings
	// handler has the routes of the latest options.
	handler atomic.Pointer[http.Handler]
}

// New returns a Console, which must be closed.
func New(options Options) *Console {
	c := &Console{Options: options, logins: newSessions(), readings: newReadings()}
	c.handler.Store(new(c.routes()))
	c.server = &http.Server{
		Handler: http.HandlerFunc(c.serveHTTP), ConnContext: withConnection, ErrorLog: log.New(c.Log, "", 0),
		ReadTimeout: httpTimeout, WriteTimeout: httpTimeout, IdleTimeout: 4 * httpTimeout,
		MaxHeaderBytes: maxHeaderBytes,
	}
	return c
}

func (c *Console) serveHTTP(w http.ResponseWriter, r *http.Request) {
	(*c.handler.Load()).ServeHTTP(w, r)
}

// Replace has later requests report on other parts. Those who have logged in stay so.
func (c *Console) Replace(options Options) {
	next := &Console{Options: options, logins: c.logins, readings: c.readings}
	c.handler.Store(new(next.routes()))
	c.readings.forget()
}

// Serve answers a listener's clients until Close.
func (c *Console) Serve(listener net.Listener) {
	if c.Certificate != nil {
		listener = newDualListener(listener, c.Certificate)
	}
	_ = c.server.Serve(listener) // It ends only when closed.
}

// Close ends every connection.
func (c *Console) Close() {
	c.server.Close()
	c.readings.close()
}

func (c *Console) routes() http.Handler {
	routes := http.NewServeMux()
	// Monitors have no login, and come under any name and without TLS.
	routes.Handle("GET /metrics", c.metricsHandler())
	c.addHealthRoutes(routes)
	routes.Handle("/", c.guard(c.pointToLeader(c.pageRoutes())))
	return routes
}

func (c *Console) pageRoutes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /assets/{file}", serveAsset)
	routes.HandleFunc("GET /login", c.showLogin)
	routes.HandleFunc("POST /login", c.logIn)
	routes.HandleFunc("POST /logout", c.logOut)
	routes.Handle("GET /{$}", c.loggedIn(showOverview))
	routes.Handle("GET /runners/{database}/{name}", c.loggedIn(showRunner))
	routes.Handle("GET /reports/{database}/{name}", c.loggedIn(showReport))
	routes.Handle("GET /jobs/{id}", c.loggedIn(showJob))
	for path, find := range map[string]func(*visit) (*action, error){
		"/runners/{database}/{name}/{action}":   runnerAction,
		"/schedules/{database}/{name}/{action}": scheduleAction,
		"/jobs/{id}/{action}":                   jobAction,
	} {
		routes.Handle("GET "+path, c.loggedIn(steer(find)))
		routes.Handle("POST "+path, c.loggedIn(steer(find)))
	}
	routes.Handle("GET /", c.loggedIn(func(*visit) error { return errNoPage }))
	return routes
}
