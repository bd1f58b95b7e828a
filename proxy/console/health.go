package console

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/clickrunner/clickrunner/engine"
)

const readyTimeout = 3 * time.Second

func (c *Console) addHealthRoutes(routes *http.ServeMux) {
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /leaderz", c.serveLeaderHealth)
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case c.Stopping():
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
		case c.Engine.DiskIsFull():
			http.Error(w, "the disk is full", http.StatusServiceUnavailable)
		case !c.homeIsUp(r.Context()):
			http.Error(w, "cannot log in to the home server", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ok")
		}
	})
}

// trouble says what no runner's own figures would, or is empty.
func (c *Console) trouble() string {
	switch standing, isShared := c.Engine.Standing(); {
	case isShared && (standing.Role == engine.Lapsed || !standing.IsUp):
		return "The PostgreSQL that has the shared state does not answer. Until it does, no job starts or is " +
			"accepted, and history lacks the latest rows."
	case c.Engine.DiskIsFull():
		return "The disk is full. Jobs that need room on it are refused until there is some."
	}
	return ""
}

func (c *Console) homeIsUp(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	return c.Home.Ping(ctx) == nil
}
