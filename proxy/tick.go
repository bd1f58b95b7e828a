package proxy

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine/schedule"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/proxy/parameters"
	"github.com/clickrunner/clickrunner/wire"
)

// noClient stands in for the client of a schedule's session. It has the methods
// that an INSERT into a runner uses, which is all that such a session runs.
type noClient struct{ wire.Client }

func (noClient) PID() uint32            { return 0 }
func (noClient) Notify(sqlstate.Notice) {}

// InBatch makes the INSERT hold its rows.
func (noClient) InBatch() bool { return true }

// insertTick runs a schedule's INSERT in a session like the one that created it.
func (p *Proxy) insertTick(
	ctx context.Context, definition *runnerdef.Schedule, tick time.Time, use func(schedule.Jobs) error,
) error {
	account, err := p.control.ScheduleAccount(definition)
	if err != nil {
		return err
	}
	values := parameters.New(account.Name, definition.Database, p.home.Info().Zone)
	for _, name := range slices.Sorted(maps.Keys(definition.Parameters)) {
		if values, err = values.With(name, definition.Parameters[name]); err != nil {
			return err
		}
	}
	s := p.newSession(account, noClient{})
	s.database = definition.Database
	s.values, s.initial, s.lasting = values, values, values
	work := p.engine.Memory().Claim(account.Name)
	defer work.Release()
	return s.runners.InsertTick(quota.With(ctx, &work), definition, tick, use)
}
