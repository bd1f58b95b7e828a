package control

import (
	"context"
	"errors"
	"slices"

	"github.com/clickrunner/clickrunner/engine/schedule"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/secrets"
)

// NewSchedule is a schedule to create, and what to do about another of its name.
type NewSchedule struct {
	Definition             runnerdef.Schedule
	OrReplace, IfNotExists bool
	// Target is where its INSERT goes.
	Target *Target
}

// CreateSchedule takes the right to queue on the runner. The schedule runs as the account.
func (c *Caller) CreateSchedule(ctx context.Context, request NewSchedule) error {
	definition := request.Definition
	definition.User, definition.Runner = c.account.Name, request.Target.Definition.Name
	if err := c.checkNewSchedule(ctx, &definition, request.Target); err != nil {
		return err
	}
	exists := sqlstate.Errorf(sqlstate.DuplicateObject, "schedule %s already exists", definition.Name.SQL())
	err := c.service.Schedules.Create(ctx, definition, func(old *runnerdef.Schedule) error {
		if !request.OrReplace || !c.seesSchedule(c.visibility(ctx), old) {
			return exists
		}
		return c.mayChange(ctx)(old)
	})
	if request.IfNotExists && errors.Is(err, exists) {
		c.client.Notify(sqlstate.Noticef("schedule %s already exists, skipping", definition.Name.SQL()))
		return nil
	}
	return c.logged("CREATE SCHEDULE", definition.Name, err)
}

func (c *Caller) checkNewSchedule(ctx context.Context, definition *runnerdef.Schedule, target *Target) error {
	if err := c.CheckQueue(ctx, target); err != nil {
		return err
	}
	if IsTemporary(definition.Runner) {
		return sqlstate.Errorf(sqlstate.InvalidObjectDefinition,
			"a schedule cannot insert into a temporary runner, which ends with the session")
	}
	if _, err := c.service.ScheduleAccount(definition); err != nil {
		return err
	}
	database := definition.Name.Database
	if database == definition.Runner.Database {
		return nil
	}
	exists, err := c.homeHasDatabase(ctx, database)
	if err == nil && !exists {
		return cherr.Errorf(cherr.UnknownDatabase, "Database %s does not exist", database)
	}
	return err
}

// ScheduleAccount returns the account that a schedule runs as.
func (s *Service) ScheduleAccount(definition *runnerdef.Schedule) (*home.Account, error) {
	if account, listed := s.Home.Configured(definition.User); listed {
		return account, nil
	}
	return nil, cherr.Errorf(cherr.AccessDenied, "%s is not listed under `users` in clickrunner's configuration. "+
		"A schedule runs as its creator, and stores no password to do so with", definition.User)
}

func (c *Caller) seesSchedule(visible func(runnerdef.Name) bool, definition *runnerdef.Schedule) bool {
	return definition.User == c.account.Name || visible(definition.Runner)
}

// mayChange allows a schedule's creator, and those who may steer its runner.
func (c *Caller) mayChange(ctx context.Context) schedule.Allow {
	return func(definition *runnerdef.Schedule) error {
		switch {
		case !c.seesSchedule(c.visibility(ctx), definition):
			return schedule.Unknown(definition.Name)
		case definition.User == c.account.Name:
			return c.checkWritable()
		}
		return c.requireHalt(ctx, definition.Runner)
	}
}

// HasSchedule checks no grant: it says what a name means, and is not for showing.
func (c *Caller) HasSchedule(name runnerdef.Name) bool {
	_, exists := c.service.Schedules.Find(name)
	return exists
}

// DropSchedule removes a schedule, but none of the jobs that it has queued.
func (c *Caller) DropSchedule(ctx context.Context, name runnerdef.Name, ifExists bool) error {
	err := c.service.Schedules.Drop(ctx, name, c.mayChange(ctx))
	if ifExists && errors.Is(err, schedule.ErrUnknown) {
		c.client.Notify(sqlstate.Noticef("schedule %s does not exist, skipping", name.SQL()))
		return nil
	}
	return c.logged("DROP SCHEDULE", name, err)
}

// StopSchedule lets no more of a schedule's ticks fire.
func (c *Caller) StopSchedule(ctx context.Context, name runnerdef.Name) error {
	return c.logged("STOP SCHEDULE", name, c.service.Schedules.SetStopped(ctx, name, true, c.mayChange(ctx)))
}

// StartSchedule undoes StopSchedule. The ticks in between count as missed.
func (c *Caller) StartSchedule(ctx context.Context, name runnerdef.Name) error {
	return c.logged("START SCHEDULE", name, c.service.Schedules.SetStopped(ctx, name, false, c.mayChange(ctx)))
}

// RunSchedule fires a schedule now.
func (c *Caller) RunSchedule(ctx context.Context, name runnerdef.Name) error {
	var creator string
	err := c.service.Schedules.Run(ctx, name, func(definition *runnerdef.Schedule) error {
		err := c.mayChange(ctx)(definition)
		if err == nil {
			creator = definition.User
		}
		return err
	})
	if err != nil && creator != "" && creator != c.account.Name && !c.account.Sees(ctx, home.QueryLog) {
		return withoutText(err)
	}
	return c.logged("RUN SCHEDULE", name, err)
}

// withoutText keeps only the code of an error that may quote another user's statement or data.
func withoutText(err error) error {
	return sqlstate.Errorf(sqlstate.Of(err).Code,
		"the schedule queued nothing, for a reason that is %s", secrets.Hidden)
}

// Schedules lists those that the account made, or whose runner it may see. Another's
// statement and error are hidden from an account that may not read the query log.
func (c *Caller) Schedules(ctx context.Context) []schedule.Status {
	visible, readsAll := c.visibility(ctx), c.account.Sees(ctx, home.QueryLog)
	all := slices.DeleteFunc(c.service.Schedules.List(), func(status schedule.Status) bool {
		return !c.seesSchedule(visible, &status.Definition)
	})
	for i := range all {
		status := &all[i]
		if status.Definition.User == c.account.Name || readsAll {
			continue
		}
		status.Definition.Statement = secrets.Hidden
		if status.Failure.Err != nil {
			status.Failure.Err = withoutText(status.Failure.Err)
		}
	}
	return all
}

func (c *Caller) schedulesIn(database string) []schedule.Status {
	return slices.DeleteFunc(c.service.Schedules.List(), func(status schedule.Status) bool {
		return status.Definition.Name.Database != database
	})
}

// dropSchedulesIn drops the schedules of a database that is gone.
func (c *Caller) dropSchedulesIn(ctx context.Context, database string) (err error) {
	for _, status := range c.schedulesIn(database) {
		name := status.Definition.Name
		dropErr := c.service.Schedules.Drop(ctx, name, func(*runnerdef.Schedule) error { return nil })
		err = errors.Join(err, c.logged("DROP SCHEDULE", name, dropErr))
	}
	return err
}
