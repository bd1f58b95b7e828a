package console

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/clickrunner/clickrunner/engine"
)

// serveLeaderHealth tells a balancer whether writes belong here.
func (c *Console) serveLeaderHealth(w http.ResponseWriter, _ *http.Request) {
	err := c.Engine.CheckLeads()
	switch {
	case c.Stopping():
		http.Error(w, "shutting down", http.StatusServiceUnavailable)
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ok")
	}
}

// pointToLeader answers for every page on a standby, which knows no queue. It asks for no
// login, since the leader will, and it shows no more than /leaderz does.
func (c *Console) pointToLeader(pages http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		standing, _ := c.Engine.Standing()
		if standing.Role != engine.Standby || strings.HasPrefix(r.URL.Path, "/assets/") {
			pages.ServeHTTP(w, r)
			return
		}
		status := http.StatusOK
		if r.Method != http.MethodGet {
			status = http.StatusConflict
		} else if console := standing.Leader.Console; console != "" {
			standing.Leader.Console = strings.TrimSuffix(console, "/") + r.URL.RequestURI()
		}
		c.render(w, status, "standby", frame{Title: "Standby", IsLive: r.Method == http.MethodGet}, standing)
	})
}

func (s scrape) addStanding(e *engine.Engine) {
	standing, isShared := e.Standing()
	s.add("leader", "Whether this proxy takes writes.", oneIf(standing.Role == engine.Leading))
	if !isShared {
		return
	}
	s.add("state_up", "Whether the PostgreSQL with the shared state answers.", oneIf(standing.IsUp))
	if standing.Leader.Address != "" {
		s.add("leader_info", "The leader that this proxy knows of.", 1, "address", standing.Leader.Address)
	}
}
