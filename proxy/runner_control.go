package proxy

import (
	"context"
	"strconv"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

// steering is the privilege to control a runner and other people's jobs.
const steering = "ALTER SETTINGS"

func (s *session) controlRunnerOperation(control *translate.ControlRunner, generic *translate.Generic) operation {
	if control.Action == translate.Wait {
		return command{
			tag: "SYSTEM", kind: waits, run: func(ctx context.Context) error { return s.waitForRunner(ctx, control) },
		}
	}
	if control.Action == translate.Retry {
		return s.retryOperation(control, generic)
	}
	return command{tag: "SYSTEM", kind: writes, run: func(ctx context.Context) error {
		if err := s.checkWritable(); err != nil {
			return err
		}
		_, runner, err := s.controlled(ctx, control.Name, steering)
		switch {
		case err != nil:
		case control.Action == translate.Stop, control.Action == translate.Start:
			if err := s.proxy.engine.SetStopped(ctx, runner, control.Action == translate.Stop); err != nil {
				s.notify(sqlstate.Warningf(sqlstate.Warning, "this holds only until the next restart: %v", err))
			}
		default:
			count, err := runner.Cancel(ctx)
			s.notify(sqlstate.Noticef("jobs canceled: %d", count))
			return err
		}
		return err
	}}
}

// controlled returns the runner that a SYSTEM statement names.
func (s *session) controlled(
	ctx context.Context, table translate.TableName, privilege string,
) (runnerdef.Name, *engine.Runner, error) {
	name, found, err := s.findRunner(ctx, table)
	if err == nil && name.Database != "" {
		err = s.requireOn(ctx, name, privilege)
	}
	if err != nil {
		return name, nil, err
	}
	if found {
		runner, err := s.proxy.engine.Runner(ctx, name)
		return name, runner, err
	}
	isTable := name.Database == ""
	if !isTable {
		isTable, err = s.homeHasTable(ctx, name)
	}
	switch {
	case isTable:
		err = cherr.Errorf(cherr.BadArguments, "Table %s is not a QueryRunner table", table.Text)
	case err == nil, cherr.CodeOf(err) == cherr.AccessDenied:
		err = unknownTable(name)
	}
	return name, nil, err
}

func (s *session) waitForRunner(ctx context.Context, control *translate.ControlRunner) error {
	_, runner, err := s.controlled(ctx, control.Name, "SYSTEM WAIT QUERY RUNNER")
	if err != nil {
		return err
	}
	ctx, cancel := s.withinExecutionTime(ctx, "")
	defer cancel()
	summary, err := s.jobs().Wait(ctx, runner, s.reportProgress)
	if err == nil && control.Strict {
		err = summary.Strict()
	}
	if err == nil && control.Strict {
		err = s.jobs().CheckHistory(ctx, runner)
	}
	if warning, ok := summary.Warning(); ok && err == nil {
		s.notify(warning)
	}
	return err
}

func (s *session) reportProgress(progress engine.Progress) { s.notify(progress.Notice()) }

func (s *session) retryOperation(control *translate.ControlRunner, generic *translate.Generic) operation {
	chooser := func(runnerID uint64) *translate.Generic {
		return translate.NewGeneric("SELECT DISTINCT job_id FROM system.query_runner_log WHERE runner_id = "+
			strconv.FormatUint(runnerID, 10)+
			" AND status <> 'OK' AND ("+control.Where+"\n)", generic.Rules)
	}
	return action{
		kind: writes,
		describe: func(ctx context.Context, declared []pgtypes.OID) (_ wire.Description, err error) {
			if control.Where != "" {
				declared, err = s.forwardOperation(chooser(0)).DescribeParameters(ctx, declared)
			}
			return wire.Description{Params: declared}, err
		},
		execute: func(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
			name, runner, err := s.controlled(ctx, control.Name, "SHOW TABLES")
			if err != nil {
				return wire.Result{}, err
			}
			request, err := s.retryRequest(ctx, name)
			if err == nil && control.Where != "" {
				request.Only, err = s.jobIDs(ctx, chooser(runner.ID()), params)
			}
			if err != nil {
				return wire.Result{}, err
			}
			batch, skipped, err := s.jobs().Retry(ctx, runner, request)
			if err != nil {
				return wire.Result{}, err
			}
			s.notify(sqlstate.Noticef("jobs queued again: %d", batch.Accepted()))
			if skipped > 0 {
				warning := sqlstate.Warningf(sqlstate.Warning, "jobs not retried: %d", skipped)
				warning.Hint = "They are UNKNOWN, masked, " +
					"skipped by compare_with or canceled after writing rows, or depend on such a job. " +
					"To retry a canceled job that has written_rows, remove what it wrote and choose it with WHERE."
				s.notify(warning)
			}
			return wire.Result{Command: "SYSTEM"}, s.follow(ctx, []heldBatch{{batch: batch}})
		},
	}
}

// retryRequest checks the right to queue jobs again. Those of other users take
// the right to steer the runner, and to read what they would run.
func (s *session) retryRequest(ctx context.Context, name runnerdef.Name) (engine.RetryRequest, error) {
	target, err := s.targetOf(ctx, name, nil)
	if err == nil {
		err = target.checkAccess(ctx)
	}
	if err != nil {
		return engine.RetryRequest{}, err
	}
	if err = s.requireOn(ctx, name, steering); err == nil {
		err = s.account.Require(ctx, home.QueryLog)
	}
	if home.IsDenial(err) {
		return engine.RetryRequest{}, nil
	}
	return engine.RetryRequest{Everyone: true}, err
}

func (s *session) jobIDs(
	ctx context.Context, query *translate.Generic, params []pgtypes.Value,
) (map[uint64]bool, error) {
	stream, err := s.openSource(ctx, query, params)
	if err != nil {
		return nil, err
	}
	ids := map[uint64]bool{}
	return ids, stream.Each(ctx, chblock.EachRow(func(columns []*chblock.Column, row int) {
		ids[columns[0].Uint(row)] = true
	}))
}

func (s *session) controlJobOperation(control *translate.ControlJob) operation {
	return action{
		kind: writes,
		describe: func(_ context.Context, declared []pgtypes.OID) (wire.Description, error) {
			types := parameterTypes(declared)
			types.infer(control.ID, pgtypes.Int8)
			return wire.Description{Params: types.settled()}, nil
		},
		execute: func(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
			value, err := scalarValue(control.ID, params)
			if err != nil {
				return wire.Result{}, err
			}
			id, err := strconv.ParseUint(value.Text, 10, 64)
			if err != nil {
				return wire.Result{}, pgtypes.SyntaxError(pgtypes.Int8, value.Text)
			}
			return wire.Result{Command: "SYSTEM"}, s.controlJob(ctx, control.Action, id)
		},
	}
}

func (s *session) controlJob(ctx context.Context, action translate.Action, id uint64) error {
	job, found := s.proxy.engine.FindJob(id)
	own := found && job.User == s.account.Name
	if !found || !own && !s.runnerFilter(ctx)(job.Runner.Name()) {
		return sqlstate.Errorf(sqlstate.UndefinedObject, "there is no pending job %d", id).
			WithHint("Jobs that have ended are in system.query_runner_log.")
	}
	if action == translate.Cancel && own {
		return job.Cancel(ctx)
	}
	if err := s.requireChange(ctx, job.Runner.Name(), steering); err != nil {
		return err
	}
	if action == translate.Cancel {
		return job.Cancel(ctx)
	}
	job.Prioritize()
	return nil
}
