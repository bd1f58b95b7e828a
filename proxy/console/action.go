package console

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// action is one way of steering. GET asks about it, and POST does it.
type action struct {
	// Question, Effect and Button word the asking, and Done the success.
	Question, Effect, Button, Done string
	// SQL does the same.
	SQL string
	// IsFinal says that it cannot be undone. It is then done only from its question's form.
	IsFinal bool
	// Back is the page that it belongs to.
	Back link
	// Threads is set if the form asks for a number of them, which ends the SQL.
	Threads string
	Plan    *retryPlan

	// preview, if set, completes the question.
	preview func() error
	do      func() error
}

func steer(find func(*visit) (*action, error)) func(*visit) error {
	return func(v *visit) error {
		if err := v.r.ParseForm(); err != nil {
			return sqlstate.Errorf(sqlstate.InvalidParameterValue, "the form is too long, or cannot be read")
		}
		a, err := find(v)
		if err != nil {
			return err
		}
		if v.r.Method == http.MethodPost && (!a.IsFinal || v.r.PostForm.Has("confirmed")) {
			v.do(a)
			return nil
		}
		if a.preview != nil {
			if err := a.preview(); err != nil {
				return err
			}
		}
		v.console.render(v.w, http.StatusOK, "question", v.frame(a.Question, a.trail()...), a)
		return nil
	}
}

func (a *action) trail() []link {
	if a.Back.URL == "/" {
		return nil
	}
	return []link{a.Back}
}

func (v *visit) do(a *action) {
	// Cancelling and retrying take as long as their jobs are many.
	_ = http.NewResponseController(v.w).SetWriteDeadline(time.Time{}) // Our own server's connections allow it.
	err := a.do()
	result := &outcome{Done: a.Done, SQL: a.SQL + a.Threads + ";", Notices: v.client.notices}
	if err == nil {
		v.session.outcome.Store(result)
		http.Redirect(v.w, v.r, a.Back.URL, http.StatusSeeOther)
		return
	}
	result.Error = shownError(err)
	around := v.frame("That did not work", a.trail()...)
	around.Outcome = result
	v.console.render(v.w, statusOf(err), "back", around, a.Back)
}

func runnerAction(v *visit) (*action, error) {
	name := v.name()
	view, err := v.caller.View(v.ctx, name)
	if err != nil {
		return nil, err
	}
	var a *action
	switch v.r.PathValue("action") {
	case "stop":
		a = &action{
			Question: "Stop " + name.String() + "?", Button: "Stop", Done: "Stopped.",
			Effect: "Its running jobs finish, and no more start.", SQL: "SYSTEM STOP QUERY RUNNER " + name.SQL(),
			do: func() error { return v.caller.Stop(v.ctx, name, false) },
		}
	case "start":
		a = &action{
			Question: "Start " + name.String() + "?", Button: "Start", Done: "Started.",
			Effect: "Its pending jobs go on.", SQL: "SYSTEM START QUERY RUNNER " + name.SQL(),
			do: func() error { return v.caller.Start(v.ctx, name) },
		}
	case "resize":
		a, err = resizeAction(v, view)
	case "cancel":
		a = &action{
			Question: "Cancel every pending job of " + name.String() + "?",
			Button:   "Cancel the jobs", Done: "Cancelled.",
			Effect: fmt.Sprintf(
				"It has %s pending, with %d running. A write that is interrupted may leave part of its "+
					"work. To pause instead, stop the runner.", counted(view.Pending, "job"), view.Running),
			SQL: "SYSTEM CANCEL QUERY RUNNER " + name.SQL(), IsFinal: true,
			do: func() error { return v.caller.Cancel(v.ctx, name) },
		}
	case "retry":
		a, err = retryAction(v, view)
	default:
		err = errNoPage
	}
	if err == nil && a.Back.URL == "" {
		a.Back = link{Text: name.String(), URL: runnerURL(name)}
	}
	return a, err
}

func resizeAction(v *visit, view *control.View) (*action, error) {
	threads, err := wholeNumber("threads", cmp.Or(v.r.FormValue("threads"), fmt.Sprint(view.Options.Threads)))
	setting := runnerdef.Setting{Name: "threads", Value: fmt.Sprint(threads)}
	return &action{
		Question: "Resize " + view.Name.String(), Button: "Resize", Done: "Resized.",
		Effect: "More threads start at once. Surplus ones go as their jobs end.",
		SQL:    "ALTER TABLE " + view.Name.SQL() + " MODIFY SETTING threads = ", Threads: setting.Value,
		do: func() error {
			return v.caller.Alter(v.ctx, view.Name, control.Change{Set: []runnerdef.Setting{setting}})
		},
	}, err
}

func jobAction(v *visit) (*action, error) {
	id, err := wholeNumber("a job's id", v.r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	back := link{Text: fmt.Sprint("Job ", id), URL: jobURL(id)}
	switch v.r.PathValue("action") {
	case "cancel":
		return &action{
			Question: fmt.Sprintf("Cancel job %d?", id), Button: "Cancel the job", Done: "Cancelled.", Back: back,
			Effect: "The jobs that depend on it are cancelled too. " +
				"A write that is interrupted may leave part of its work.",
			SQL: fmt.Sprint("SYSTEM CANCEL JOB ", id), IsFinal: true,
			do: func() error { return v.caller.CancelJob(v.ctx, id) },
		}, nil
	case "prioritize":
		return &action{
			Question: fmt.Sprintf("Run job %d next?", id),
			Button:   "Run it next", Done: "Moved to the front.", Back: back,
			Effect: "It and its dependencies go to the front of the runner, also ahead of their time.",
			SQL:    fmt.Sprint("SYSTEM PRIORITIZE JOB ", id), IsFinal: true,
			do: func() error { return v.caller.PrioritizeJob(v.ctx, id) },
		}, nil
	case "resolve":
		return resolveAction(v, id, back)
	}
	return nil, errNoPage
}

func resolveAction(v *visit, id uint64, back link) (*action, error) {
	shard, err := wholeNumber("shard", v.r.FormValue("shard"))
	if err != nil {
		return nil, err
	}
	if shard > math.MaxUint16 || shard == 0 && v.r.FormValue("shard") != "" {
		return nil, sqlstate.Errorf(sqlstate.InvalidParameterValue, "there is no shard %d: they count from 1", shard)
	}
	resolution := engine.Resolution{JobID: id, Shard: int(shard), Replica: v.r.FormValue("replica")}
	a := &action{
		SQL: fmt.Sprint("SYSTEM RESOLVE JOB ", id), Done: "Resolved.", Back: back, IsFinal: true,
		do: func() error { return v.caller.ResolveJob(v.ctx, resolution) },
	}
	if shard != 0 {
		a.SQL += fmt.Sprint(" SHARD ", shard)
	}
	if resolution.Replica != "" {
		a.SQL += " REPLICA " + sqllex.StandardString(resolution.Replica)
	}
	switch v.r.FormValue("as") {
	case "ok":
		resolution.Done = true
		a.SQL += " AS OK"
		a.Question, a.Button = fmt.Sprintf("Is the work of job %d done?", id), "Resolve as OK"
		a.Effect = "Look at its table first. The job then counts as OK on your word, and is never run again."
	case "failed":
		a.SQL += " AS FAILED"
		a.Question, a.Button = fmt.Sprintf("Has job %d left no effect?", id), "Resolve as failed"
		a.Effect = "Look at its table first, and remove what the job wrote. A retry then runs it again on your word."
	default:
		return nil, sqlstate.Errorf(sqlstate.InvalidParameterValue, "a job is resolved as ok or as failed")
	}
	return a, nil
}

func scheduleAction(v *visit) (*action, error) {
	name, back := v.name(), link{Text: "the overview", URL: "/"}
	switch v.r.PathValue("action") {
	case "run":
		return &action{
			Question: "Run " + name.String() + " now?", Button: "Run it now",
			Done: "The schedule has fired.", Back: back,
			Effect: "Its jobs are queued as its creator, with this moment as the tick. Its own ticks stay as they are.",
			SQL:    "SYSTEM RUN SCHEDULE " + name.SQL(), IsFinal: true,
			do: func() error { return v.caller.RunSchedule(v.ctx, name) },
		}, nil
	case "stop":
		return &action{
			Question: "Stop " + name.String() + "?", Button: "Stop", Done: "Stopped.", Back: back,
			Effect: "No more of its ticks fire.", SQL: "SYSTEM STOP SCHEDULE " + name.SQL(),
			do: func() error { return v.caller.StopSchedule(v.ctx, name) },
		}, nil
	case "start":
		return &action{
			Question: "Start " + name.String() + "?", Button: "Start", Done: "Started.", Back: back,
			Effect: "The ticks since it was stopped count as missed.", SQL: "SYSTEM START SCHEDULE " + name.SQL(),
			do: func() error { return v.caller.StartSchedule(v.ctx, name) },
		}, nil
	}
	return nil, errNoPage
}
