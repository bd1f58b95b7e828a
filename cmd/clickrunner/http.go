package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	readyTimeout = 3 * time.Second
	httpTimeout  = 30 * time.Second
	maxScrapes   = 8
)

func (s *service) newHTTPServer() *http.Server {
	registry := prometheus.NewRegistry()
	registry.MustRegister(s, s.timings.duration, s.timings.lag)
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
		case s.stopping.Load():
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
		case !s.homeIsUp(r.Context()):
			http.Error(w, "cannot log in to the home server", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ok")
		}
	})
	return &http.Server{
		Handler: routes, ReadTimeout: httpTimeout, WriteTimeout: httpTimeout, IdleTimeout: 4 * httpTimeout,
		ErrorLog: log.New(s.log, "", 0),
	}
}

func (s *service) homeIsUp(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	return s.home.Ping(ctx) == nil
}
