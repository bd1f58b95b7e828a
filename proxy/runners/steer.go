package runners

import (
	"context"
	"fmt"
	"strconv"

	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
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
			return f.Control.Wait(ctx, name, st.Strict)
		}), err
	case translate.Retry:
		return f.retry(name, st.Where, rules), err
	case translate.Cancel:
		return command("SYSTEM", operation.Writes, func(ctx context.Context) error {
			return f.Control.Cancel(ctx, name)
		}), err
	}
	return command("SYSTEM", operation.Writes, func(ctx context.Context) error {
		return f.Control.SetStopped(ctx, name, st.Action == translate.Stop)
	}), err
}

func (f *Front) retry(name runnerdef.Name, where string, rules sqllex.Rules) operation.Route {
	chosen := func(runnerID uint64) *forward.Statement {
		return f.Home.Plain(translate.NewGeneric(fmt.Sprintf(
			"SELECT DISTINCT job_id FROM system.query_runner_log WHERE runner_id = %d AND status <> 'OK' AND (%s\n)",
			runnerID, where), rules))
	}
	action := operation.Action{Run: func(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
		var choose control.Chooser
		if where != "" {
			choose = func(runnerID uint64) (map[uint64]bool, error) { return jobIDs(ctx, chosen(runnerID), params) }
		}
		return wire.Result{Command: "SYSTEM"}, f.Control.Retry(ctx, name, choose)
	}}
	if where != "" {
		action.Params = chosen(0).DescribeParameters
	}
	return owned(operation.Writes, action)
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

// steerJob binds SYSTEM CANCEL JOB and SYSTEM PRIORITIZE JOB.
func (f *Front) steerJob(st *translate.ControlJob) operation.Route {
	steer := f.Control.PrioritizeJob
	if st.Action == translate.Cancel {
		steer = f.Control.CancelJob
	}
	return owned(operation.Writes, operation.Action{
		Params: func(_ context.Context, declared []pgtypes.OID) ([]pgtypes.OID, error) {
			types := parameterTypes(declared)
			types.infer(st.ID, pgtypes.Int8)
			return types.settled(), nil
		},
		Run: func(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
			value, err := scalarValue(st.ID, params)
			if err != nil {
				return wire.Result{}, err
			}
			id, err := strconv.ParseUint(value.Text, 10, 64)
			if err != nil {
				return wire.Result{}, pgtypes.SyntaxError(pgtypes.Int8, value.Text)
			}
			return wire.Result{Command: "SYSTEM"}, steer(ctx, id)
		},
	})
}
