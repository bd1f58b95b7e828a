// Package control is everything that an account may do with runners: define
// them, queue jobs, steer, retry, wait, and see. The engine checks no grants,
// so whatever acts for a user goes through a Caller.
//
// Rights are ClickHouse's grants on a runner's name. A temporary runner needs
// none, but exists only for the Caller that made it.
package control

import (
	"cmp"
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/schedule"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// Service is what all Callers share. There must be one for each engine, and it
// is safe for concurrent use.
type Service struct {
	Engine *engine.Engine
	Home   *home.Server
	// Schedules must be set before the first Caller is made.
	Schedules *schedule.Scheduler
	// Reserved reports the names that no table may be given.
	Reserved func(runnerdef.Name) bool
	Log      zerolog.Logger

	names nameClaims
}

// Client is where a Caller's requests come from, such as a SQL session.
type Client interface {
	// PID tells the client from all others, in the log and in the names of its temporary runners.
	PID() uint32
	// Setting returns a ClickHouse setting, if the client has set it.
	Setting(name string) (value string, isSet bool)
	// Query returns text as the client's own statement to the home server.
	Query(text string) chconn.Query
	// Notify receives warnings, and the progress of waits.
	Notify(sqlstate.Notice)
}

// Caller is an account's use of runners, from one goroutine at a time.
type Caller struct {
	service *Service
	engine  *engine.Engine
	account *home.Account
	client  Client
	jobs    *engine.Session
	// temporaryDatabase is empty until the Caller names a temporary runner.
	temporaryDatabase string
}

// As returns a Caller. One that makes temporary runners must end with DropTemporary.
func (s *Service) As(account *home.Account, client Client) *Caller {
	return &Caller{service: s, engine: s.Engine, account: account, client: client, jobs: s.Engine.NewSession(account)}
}

// withTimeLimit applies max_execution_time, as stated or else the client's, to
// a wait that ClickHouse knows nothing of.
func (c *Caller) withTimeLimit(ctx context.Context, stated string) (context.Context, context.CancelFunc) {
	inherited, _ := c.client.Setting("max_execution_time")
	limit, _ := time.ParseDuration(cmp.Or(stated, inherited, "0") + "s")
	if limit <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, limit,
		cherr.Errorf(cherr.TimeoutExceeded, "Timeout exceeded: max_execution_time is %v", limit))
}

func (c *Caller) reportProgress(progress engine.Progress) { c.client.Notify(progress.Notice()) }
