package runnerdef

import (
	"fmt"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Schedule is what CREATE SCHEDULE says. It is stored, so its fields keep their JSON names.
type Schedule struct {
	Name   Name   `json:"name"`
	Timing Timing `json:"timing"`
	// CatchUp fires each missed tick in turn, and not only the latest.
	CatchUp bool `json:"catch_up"`

	// Statement is the INSERT into Runner, which runs as User.
	Statement string `json:"statement"`
	Runner    Name   `json:"runner"`
	User      string `json:"user"`
	// Database and Parameters are those of the creating session that give Statement its meaning.
	Database   string            `json:"database"`
	Parameters map[string]string `json:"parameters"`
}

// Timing is either Cron in Zone, or Every so many of Unit.
type Timing struct {
	Cron string `json:"cron,omitempty"`
	Zone string `json:"zone,omitempty"`

	Every int64  `json:"every,omitempty"`
	Unit  string `json:"unit,omitempty"`
}

// String returns the timing as CREATE SCHEDULE takes it.
func (t Timing) String() string {
	if t.Unit != "" {
		return fmt.Sprintf("EVERY %d %s", t.Every, t.Unit)
	}
	return "CRON " + sqllex.StandardString(t.Cron) + " TIME ZONE " + sqllex.StandardString(t.Zone)
}
