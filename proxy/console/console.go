// Package console is what clickrunner serves over HTTP: health and metrics.
package console

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/schedule"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/ch/home"
)

const (
	readyTimeout = 3 * time.Second
	httpTimeout  = 30 * time.Second
	maxScrapes   = 8
)

// Console is the running parts that it reports on. Its functions are called from many goroutines.
type Console struct {
	Version   string
	Home      *home.Server
	Engine    *engine.Engine
	Timings   Timings
	Sessions  func() int
	Clusters  func() []*cluster.Cluster
	Schedules func() []schedule.Status
	Stopping  func() bool
	Log       zerolog.Logger
}

// Server returns an HTTP server for the caller to start and close.
func (c *Console) Server() *http.Server {
	registry := prometheus.NewRegistry()
	registry.MustRegister(c, c.Timings.duration, c.Timings.lag)
	registry.MustRegister(collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes,
		// A replica that is listed twice must not cost the other metrics.
		ErrorHandling: promhttp.ContinueOnError,
	}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case c.Stopping():
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
		case !c.homeIsUp(r.Context()):
			http.Error(w, "cannot log in to the home server", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ok")
		}
	})
	return &http.Server{
		Handler: routes, ReadTimeout: httpTimeout, WriteTimeout: httpTimeout, IdleTimeout: 4 * httpTimeout,
		ErrorLog: log.New(c.Log, "", 0),
	}
}

func (c *Console) homeIsUp(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	return c.Home.Ping(ctx) == nil
}
