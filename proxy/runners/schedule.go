package runners

import (
	"context"
	"time"

	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/engine/schedule"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/translate/dialect"
)

// meaningful are the parameters that a schedule keeps, since its INSERT's meaning depends on them.
var meaningful = []string{"TimeZone", "DateStyle", "dialect", "standard_conforming_strings", "search_path"}

func (f *Front) createSchedule(st *translate.CreateSchedule) operation.Route {
	return command("CREATE SCHEDULE", operation.Writes, func(ctx context.Context) error {
		values := f.Session.Values()
		definition := runnerdef.Schedule{
			Name: f.scheduleName(st.Name), Timing: st.Timing, CatchUp: st.CatchUp, Statement: st.Insert,
			Database: values.Database, Parameters: map[string]string{},
		}
		for _, name := range meaningful {
			definition.Parameters[name] = values.Text(name)
		}
		target, err := f.checkScheduled(ctx, st.Insert)
		if err != nil {
			return err
		}
		return f.Control.CreateSchedule(ctx, control.NewSchedule{
			Definition: definition, OrReplace: st.OrReplace, IfNotExists: st.IfNotExists, Target: target,
		})
	})
}

// checkScheduled finds the runner of a schedule's INSERT, without running it.
func (f *Front) checkScheduled(ctx context.Context, text string) (*control.Target, error) {
	into, err := f.parseScheduled(text, time.Now())
	if err != nil {
		return nil, err
	}
	name, isRunner, err := f.find(ctx, into.Name)
	if err != nil {
		return nil, err
	}
	if !isRunner {
		return nil, f.Control.NoRunner(ctx, name)
	}
	statement, err := f.bindScheduled(ctx, name, into)
	if err != nil {
		return nil, err
	}
	description, err := statement.Describe(ctx, nil)
	if err == nil && len(description.Params) > 0 {
		err = sqlstate.Errorf(sqlstate.UndefinedParameter, "a schedule's INSERT cannot have parameters such as $1").
			WithHint("Its tick is {scheduled_time:DateTime}.")
	}
	return &statement.target.Target, err
}

func (f *Front) parseScheduled(text string, tick time.Time) (*translate.InsertInto, error) {
	values := f.Session.Values()
	text = translate.WithTick(text, values.Rules, tick, dialect.Parse(values.Text("dialect")) == dialect.PostgreSQL)
	parsed, err := translate.ParseRunner(translate.NewGeneric(text, values.Rules))
	into, isInsert := parsed.(*translate.InsertInto)
	if err == nil && !isInsert {
		err = sqlstate.Errorf(sqlstate.InvalidObjectDefinition,
			"a schedule's statement must be an INSERT into a runner")
	}
	return into, err
}

func (f *Front) bindScheduled(ctx context.Context, name runnerdef.Name, into *translate.InsertInto) (*insert, error) {
	parsed, err := into.Parse(ctx)
	if err != nil {
		return nil, err
	}
	return f.newInsert(ctx, name, parsed, f.Session.Values().Rules)
}

// InsertTick runs a schedule's INSERT, and hands its rows to use. The session must defer writes.
func (f *Front) InsertTick(
	ctx context.Context, definition *runnerdef.Schedule, tick time.Time, use func(schedule.Jobs) error,
) error {
	defer f.DropHeld(0)
	zone, err := time.LoadLocation(definition.Timing.Zone) // EVERY has none, which is UTC
	if err != nil {
		return err
	}
	into, err := f.parseScheduled(definition.Statement, tick.In(zone))
	if err != nil {
		return err
	}
	statement, err := f.bindScheduled(ctx, definition.Runner, into)
	if err != nil {
		return err
	}
	if _, err := statement.Execute(ctx, nil); err != nil {
		return err
	}
	batch := f.held[0].Batch
	return use(schedule.Jobs{FirstID: batch.FirstID(), Count: batch.Len(), Queue: func(ctx context.Context) error {
		return f.Control.Queue(ctx, f.held)
	}})
}

// scheduleName matches a name as spelled, and then in lower case.
func (f *Front) scheduleName(name translate.TableName) runnerdef.Name {
	spelled := f.lasting(name.Database, name.Table)
	folded := f.lasting(name.FoldedDatabase, name.FoldedTable)
	if !f.Control.HasSchedule(spelled) && f.Control.HasSchedule(folded) {
		return folded
	}
	return spelled
}

func (f *Front) steerSchedule(st *translate.ControlSchedule) operation.Route {
	tag := "SYSTEM"
	if st.Action == translate.Drop {
		tag = "DROP SCHEDULE"
	}
	return command(tag, operation.Writes, func(ctx context.Context) error {
		name := f.scheduleName(st.Name)
		switch st.Action {
		case translate.Drop:
			return f.Control.DropSchedule(ctx, name, st.IfExists)
		case translate.Stop:
			return f.Control.StopSchedule(ctx, name)
		case translate.Start:
			return f.Control.StartSchedule(ctx, name)
		}
		return f.Control.RunSchedule(ctx, name)
	})
}
