package proxy

import (
	"cmp"
	"context"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

// runnerOperation takes the statements about runners, and those that give a
// ClickHouse table a name, which no runner may have.
func (s *session) runnerOperation(ctx context.Context, generic *translate.Generic) (operation, error) {
	if generic.Verb == "SELECT" {
		if !generic.IsRead() { // SELECT ... INTO
			if create := s.creationAsSent(ctx, generic); create != nil {
				return s.createOtherOperation(ctx, create, generic)
			}
		}
		return s.selectFromRunner(ctx, generic)
	}
	parsed, err := translate.ParseRunner(generic)
	if err == nil {
		err = s.refuseSystemChange(parsed, generic.Verb)
	}
	if err != nil {
		return nil, err
	}
	switch st := parsed.(type) {
	case *translate.InsertInto:
		return s.runnerInsertOperation(ctx, st, generic.Rules)
	case *translate.CreateRunner:
		return s.createRunnerOperation(st, generic.Rules), nil
	case *translate.CreateOther:
		return s.createOtherOperation(ctx, st, generic)
	case *translate.DropTables:
		return s.dropOperation(ctx, st, generic)
	case *translate.RenameTables:
		return s.renameOperation(st, generic), nil
	case *translate.DropDatabase:
		return s.dropDatabaseOperation(st, generic), nil
	case *translate.RenameDatabase:
		return s.renameDatabaseOperation(st, generic), nil
	case *translate.AlterTable:
		return s.onRunner(ctx, st.Name, func(name runnerdef.Name) operation {
			return s.alterOperation(name, st, generic)
		})
	case *translate.InspectTable:
		return s.inspectOperation(ctx, st)
	case *translate.ShowTables:
		return s.showTablesOperation(st, generic), nil
	case *translate.ChangeRows:
		return s.onRunner(ctx, st.Name, func(name runnerdef.Name) operation {
			return command{kind: writes, run: func(ctx context.Context) error {
				return s.refuseStoredRows(ctx, name, generic.Verb)
			}}
		})
	case *translate.ControlRunner:
		return s.controlRunnerOperation(st, generic), nil
	case *translate.ControlJob:
		return s.controlJobOperation(st), nil
	}
	return nil, nil
}

// onRunner binds a statement only if its table is a runner.
func (s *session) onRunner(
	ctx context.Context, table translate.TableName, bind func(runnerdef.Name) operation,
) (operation, error) {
	name, found, err := s.findRunner(ctx, table)
	if !found {
		return nil, err
	}
	return bind(name), nil
}

func (s *session) refuseStoredRows(ctx context.Context, name runnerdef.Name, verb string) error {
	privilege := "SHOW TABLES"
	if verb == "SELECT" {
		privilege = verb
	}
	if err := s.requireOn(ctx, name, privilege); err != nil {
		return err
	}
	code := cherr.NotImplemented
	if verb == "DELETE" {
		code = cherr.BadArguments
	}
	return cherr.Errorf(code, "%s is not supported by the QueryRunner table %s, which stores no rows; "+
		"its jobs are in system.asynchronous_loader and system.query_runner_log", verb, name.SQL())
}

// selectFromRunner lets the home server find that the table is missing, since
// only it can tell a table's name from a column's or a WITH query's.
func (s *session) selectFromRunner(ctx context.Context, generic *translate.Generic) (operation, error) {
	for _, reference := range translate.References(generic.Text, generic.Rules) {
		name := s.spelledName(reference.TableName)
		if !s.proxy.engine.Has(name) {
			continue
		}
		explain := func(ctx context.Context, err error) error {
			if err != nil && sqlstate.Of(err).Code == sqlstate.UndefinedTable {
				return s.refuseStoredRows(ctx, name, generic.Verb)
			}
			return err
		}
		if query, err := s.catalogOperation(ctx, generic); query != nil || err != nil {
			return query, explain(ctx, err)
		}
		query := s.forwardOperation(generic)
		return action{
			kind: query.effect(),
			describe: func(ctx context.Context, declared []pgtypes.OID) (wire.Description, error) {
				description, err := query.Describe(ctx, declared)
				return description, explain(ctx, err)
			},
			execute: func(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
				outcome, err := query.Execute(ctx, params)
				return outcome, explain(ctx, err)
			},
		}, nil
	}
	return nil, nil
}

// withinExecutionTime applies max_execution_time, the statement's or else the
// session's, to a wait that ClickHouse knows nothing of.
func (s *session) withinExecutionTime(ctx context.Context, stated string) (context.Context, context.CancelFunc) {
	inherited, _ := s.values.Setting("max_execution_time")
	limit, _ := time.ParseDuration(cmp.Or(stated, inherited, "0") + "s")
	if limit <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, limit,
		cherr.Errorf(cherr.TimeoutExceeded, "Timeout exceeded: max_execution_time is %v", limit))
}
