package runners

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/proxy/forward"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

// steerRunner binds SYSTEM ... QUERY RUNNER.
func (f *Front) steerRunner(
	ctx context.Context, st *translate.ControlRunner, rules sqllex.Rules,
) (operation.Route, error) {
	name, _, err := f.find(ctx, st.Name)
	switch st.Action {
	case translate.Wait:
		return command("SYSTEM", operation.Waits, func(ctx context.Context) error {
			return f.Control.Wait(ctx, name, strictnessOf(st))
		}), err
	case translate.Retry:
		return f.retry(name, st, rules), err
	case translate.Stop:
		return command("SYSTEM", operation.Writes, func(ctx context.Context) error {
			return f.Control.Stop(ctx, name, st.Sync)
		}), err
	case translate.Cancel:
		if st.Where != "" {
			return f.cancelWhere(name, st.Where, rules), err
		}
		return command("SYSTEM", operation.Writes, func(ctx context.Context) error {
			return f.Control.Cancel(ctx, name)
		}), err
	}
	return command("SYSTEM", operation.Writes, func(ctx context.Context) error {
		return f.Control.Start(ctx, name)
	}), err
}

func strictnessOf(st *translate.ControlRunner) engine.Strictness {
	switch {
	case st.All:
		return engine.StrictAll
	case st.Strict:
		return engine.Strict
	}
	return engine.Lenient
}

// cancelWhere leaves the choice to whoever answers a query on the pending jobs, so that it works during an outage.
func (f *Front) cancelWhere(name runnerdef.Name, condition string, rules sqllex.Rules) operation.Route {
	query := translate.NewGeneric(fmt.Sprintf("SELECT job_id FROM system.query_runner_jobs "+
		"WHERE runner = %s AND (%s\n)", sqllex.StandardString(name.Table), condition), rules)
	bind := func(ctx context.Context, declared []pgtypes.OID) (operation.Route, error) {
		route, err := f.Session.RouteQuery(ctx, query, declared)
		if forwarded, ok := route.Statement.(*forward.Statement); ok {
			forwarded.ForRunner()
		}
		return route, err
	}
	return owned(operation.Writes, operation.Action{
		Params: func(ctx context.Context, declared []pgtypes.OID) ([]pgtypes.OID, error) {
			route, err := bind(ctx, declared)
			if err != nil {
				return nil, err
			}
			return route.Parameters(ctx, declared)
		},
		Run: func(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
			return wire.Result{Command: "SYSTEM"}, f.Control.CancelChosen(ctx, name, func() (map[uint64]bool, error) {
				route, err := bind(ctx, pgtypes.TypesOf(params))
				if err != nil {
					return nil, err
				}
				return selectedIDs(ctx, route, params)
			})
		},
	})
}

// selectedIDs runs a query whose one column is a job's id.
func selectedIDs(ctx context.Context, query wire.Statement, params []pgtypes.Value) (map[uint64]bool, error) {
	outcome, err := query.Execute(ctx, params)
	if err != nil {
		return nil, err
	}
	defer outcome.Rows.Close()
	ids := map[uint64]bool{}
	return ids, result.Each(ctx, outcome.Rows, func(row []pgtypes.Value) error {
		id, err := strconv.ParseUint(row[0].Text, 10, 64)
		ids[id] = true
		return err
	})
}

func (f *Front) retry(name runnerdef.Name, st *translate.ControlRunner, rules sqllex.Rules) operation.Route {
	chosen := func(runnerID uint64) *forward.Statement {
		return f.Home.Plain(translate.NewGeneric(fmt.Sprintf(
			"SELECT DISTINCT job_id FROM system.query_runner_log WHERE runner_id = %d AND status <> 'OK' AND (%s\n)",
			runnerID, st.Where), rules)).ForRunner()
	}
	action := operation.Action{Run: func(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
		retry := control.Retry{Force: st.Force}
		if st.Where != "" {
			retry.Choose = func(runnerID uint64) (map[uint64]bool, error) {
				return jobIDs(ctx, chosen(runnerID), params)
			}
		}
		if !st.DryRun {
			return wire.Result{Command: "SYSTEM"}, f.Control.Retry(ctx, name, retry)
		}
		decisions, err := f.Control.PlanRetry(ctx, name, retry)
		return wire.Result{Command: "SELECT", Counted: true, Rows: decisionRows(decisions)}, err
	}}
	if st.Where != "" {
		action.Params = chosen(0).DescribeParameters
	}
	if !st.DryRun {
		return owned(operation.Writes, action)
	}
	action.Fields = decisionFields
	return owned(operation.Reads, action)
}

var decisionFields = []pgtypes.Field{
	pgtypes.NewField("job_id", pgtypes.Int8), pgtypes.NewField("name", pgtypes.Text),
	pgtypes.NewField("shards", pgtypes.Text), pgtypes.NewField("status", pgtypes.Text),
	pgtypes.NewField("effect", pgtypes.Text), pgtypes.NewField("action", pgtypes.Text),
	pgtypes.NewField("reason", pgtypes.Text),
}

func decisionRows(decisions []engine.Decision) *result.Static {
	rows := make([][]pgtypes.Value, len(decisions))
	for i, d := range decisions {
		action := "hold back"
		if d.Retried {
			action = "retry"
		}
		rows[i] = result.Texts(strconv.FormatUint(d.JobID, 10), d.Name, strings.Join(d.Shards, ","), d.Status,
			d.Effect.String(), action, d.Reason)
	}
	return result.NewStatic(decisionFields, rows)
}

func jobIDs(ctx context.Context, query *forward.Statement, params []pgtypes.Value) (map[uint64]bool, error) {
	stream, err := query.Open(ctx, params, nil)
	if err != nil {
		return nil, err
	}
	ids := map[uint64]bool{}
	return ids, stream.Each(ctx, chblock.EachRow(func(columns []*chblock.Column, row int) {
		ids[columns[0].Uint(row)] = true
	}))
}

// steerJob binds SYSTEM CANCEL JOB, SYSTEM PRIORITIZE JOB and SYSTEM RESOLVE JOB.
func (f *Front) steerJob(st *translate.ControlJob) operation.Route {
	return owned(operation.Writes, operation.Action{
		Params: func(_ context.Context, declared []pgtypes.OID) ([]pgtypes.OID, error) {
			types := parameterTypes(declared)
			types.infer(st.ID, pgtypes.Int8)
			if st.Shard != nil {
				types.infer(*st.Shard, pgtypes.Int8)
			}
			if st.Replica != nil {
				types.infer(*st.Replica, pgtypes.Text)
			}
			return types.settled(), nil
		},
		Run: func(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
			id, err := wholeNumber(st.ID, params)
			switch {
			case err != nil:
			case st.Action == translate.Cancel:
				err = f.Control.CancelJob(ctx, id)
			case st.Action == translate.Prioritize:
				err = f.Control.PrioritizeJob(ctx, id)
			default:
				err = f.resolve(ctx, id, st, params)
			}
			return wire.Result{Command: "SYSTEM"}, err
		},
	})
}

func (f *Front) resolve(ctx context.Context, id uint64, st *translate.ControlJob, params []pgtypes.Value) error {
	resolution := engine.Resolution{JobID: id, Done: st.AsOK}
	if st.Shard != nil {
		shard, err := wholeNumber(*st.Shard, params)
		if err != nil {
			return err
		}
		if shard == 0 || shard > math.MaxUint16 {
			return sqlstate.Errorf(sqlstate.InvalidParameterValue, "there is no shard %d: they count from 1", shard)
		}
		resolution.Shard = int(shard)
	}
	if st.Replica != nil {
		replica, err := scalarValue(*st.Replica, params)
		if err != nil {
			return err
		}
		if replica.Text == "" {
			return sqlstate.Errorf(sqlstate.InvalidParameterValue,
				"REPLICA takes a server's address, such as 'db1:9000'")
		}
		resolution.Replica = replica.Text
	}
	return f.Control.ResolveJob(ctx, resolution)
}

func wholeNumber(cell translate.Cell, params []pgtypes.Value) (uint64, error) {
	value, err := scalarValue(cell, params)
	if err != nil {
		return 0, err
	}
	number, err := strconv.ParseUint(value.Text, 10, 64)
	if err != nil {
		return 0, pgtypes.SyntaxError(pgtypes.Int8, value.Text)
	}
	return number, nil
}
