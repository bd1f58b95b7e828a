// Package runners is the SQL front of runners. It turns a session's statements
// into calls of engine/control, which decides what is allowed, and reads the rows
// of VALUES, SELECT and COPY into jobs.
package runners

import (
	"cmp"
	"context"

	"github.com/clickrunner/clickrunner/catalog/system"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/proxy/forward"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/proxy/parameters"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/translate/scan"
	"github.com/clickrunner/clickrunner/wire"
)

// Session is what a Front asks of the session that it serves.
type Session interface {
	Values() *parameters.Values
	// DefersWrites reports whether rows must be held instead of queued.
	DefersWrites() bool
	// RouteQuery decides who answers a SELECT.
	RouteQuery(ctx context.Context, query *translate.Generic, declared []pgtypes.OID) (operation.Route, error)
}

// Front is one session's statements about runners. It must end with DropHeld.
type Front struct {
	Session Session
	Client  wire.Client
	Control *control.Caller
	Home    *forward.Forwarder

	// held are the INSERTs that wait for COMMIT or Sync.
	held       []control.Insert
	heldMemory quota.Claim
}

// Route binds a statement that is no query. It is the runners' if it is about a
// runner or one of our system tables, and otherwise ClickHouse's.
func (f *Front) Route(ctx context.Context, generic *translate.Generic) (operation.Route, error) {
	parsed, err := translate.ParseRunner(generic)
	if err != nil {
		return operation.Route{}, err
	}
	switch st := parsed.(type) {
	case *translate.CreateRunner:
		return f.createRunner(st, generic.Rules), nil
	case *translate.CreateOther:
		return f.createOther(ctx, st, generic)
	case *translate.DropTables:
		return f.drop(ctx, st, generic)
	case *translate.RenameTables:
		return f.rename(ctx, st, generic)
	case *translate.DropDatabase:
		return f.dropDatabase(st, generic), nil
	case *translate.RenameDatabase:
		return f.renameDatabase(st, generic), nil
	case *translate.InsertInto:
		return f.change(ctx, st.Name, st, generic)
	case *translate.AlterTable:
		return f.change(ctx, st.Name, st, generic)
	case *translate.ChangeRows:
		return f.change(ctx, st.Name, st, generic)
	case *translate.InspectTable:
		return f.inspect(ctx, st, generic)
	case *translate.ShowTables:
		return f.showTables(ctx, st, generic)
	case *translate.ControlRunner:
		return f.steerRunner(ctx, st, generic.Rules)
	case *translate.ControlJob:
		return f.steerJob(st), nil
	case *translate.CreateSchedule:
		return f.createSchedule(st), nil
	case *translate.ControlSchedule:
		return f.steerSchedule(st), nil
	}
	return f.Home.Route(ctx, generic)
}

// change binds a statement that changes one table.
func (f *Front) change(
	ctx context.Context, table translate.TableName, parsed translate.Statement, generic *translate.Generic,
) (operation.Route, error) {
	name, isRunner, err := f.findChanged(ctx, table, generic.Verb)
	if err != nil {
		return operation.Route{}, err
	}
	if !isRunner {
		return f.Home.Route(ctx, generic)
	}
	switch st := parsed.(type) {
	case *translate.InsertInto:
		return f.insert(ctx, name, st, generic.Rules)
	case *translate.AlterTable:
		return f.alter(name, st, generic), nil
	}
	return command("", operation.Writes, func(ctx context.Context) error {
		return f.refuseStoredRows(ctx, name, generic.Verb)
	}), nil
}

func owned(effect operation.Effect, statement wire.Statement) operation.Route {
	return operation.Route{Owner: operation.Runners, Effect: effect, Statement: statement}
}

func command(tag string, effect operation.Effect, run func(context.Context) error) operation.Route {
	return owned(effect, operation.Command{Tag: tag, Run: run})
}

func (f *Front) refuseStoredRows(ctx context.Context, name runnerdef.Name, verb string) error {
	privilege := control.Seeing
	if verb == "SELECT" {
		privilege = verb
	}
	if err := f.Control.Require(ctx, name, privilege); err != nil {
		return err
	}
	code := cherr.NotImplemented
	if verb == "DELETE" {
		code = cherr.BadArguments
	}
	return cherr.Errorf(code, "%s is not supported by the QueryRunner table %s, which stores no rows; "+
		"its jobs are in system.asynchronous_loader and system.query_runner_log", verb, name.SQL())
}

// ExplainFailure rewords the error of a query that ClickHouse could not run for
// want of a table, if that is a runner. It is not found out beforehand, since only
// ClickHouse can tell a table's name from a column's or a WITH query's.
func (f *Front) ExplainFailure(ctx context.Context, query *translate.Generic, err error) error {
	if query.Verb != "SELECT" || sqlstate.Of(err).Code != sqlstate.UndefinedTable {
		return err
	}
	for _, reference := range scan.Reads(query.Text, query.Rules) {
		if name := f.qualify(reference.Database, reference.Table); f.Control.Has(name) {
			return f.refuseStoredRows(ctx, name, query.Verb)
		}
	}
	return err
}

// qualify returns the table that a name stands for. Temporary tables come
// first, and one of ClickHouse's is left without a database.
func (f *Front) qualify(database, table string) runnerdef.Name {
	switch {
	case database == "" && f.Control.HasTemporary(table):
		return f.Control.Temporary(table)
	case database == "" && f.Home.HasTemporary(table):
		return runnerdef.Name{Table: table}
	}
	return f.lasting(database, table)
}

// lasting returns the name of a table that is not temporary.
func (f *Front) lasting(database, table string) runnerdef.Name {
	return runnerdef.Name{Database: cmp.Or(database, f.Session.Values().Database), Table: table}
}

// find matches a name as spelled, then in lower case, along the search path.
// Without a runner, it returns the name as spelled.
func (f *Front) find(ctx context.Context, table translate.TableName) (_ runnerdef.Name, isRunner bool, _ error) {
	spelled := f.qualify(table.Database, table.Table)
	isRunner = f.Control.Has(spelled)
	if isRunner || spelled.Database == "" {
		return spelled, isRunner, nil
	}
	meanings := []runnerdef.Name{
		spelled, f.qualify(table.Database, table.FoldedTable), f.qualify(table.FoldedDatabase, table.FoldedTable),
	}
	if table.Database == "" {
		for _, database := range f.Session.Values().SearchPath() {
			meanings = append(meanings,
				runnerdef.Name{Database: database, Table: table.Table},
				runnerdef.Name{Database: database, Table: table.FoldedTable})
		}
	}
	return f.Control.Resolve(ctx, meanings)
}

// findChanged is find for a table that a statement changes.
func (f *Front) findChanged(ctx context.Context, table translate.TableName, verb string) (runnerdef.Name, bool, error) {
	name, isRunner, err := f.find(ctx, table)
	if err == nil {
		err = refuseSystemChange(name, verb)
	}
	return name, isRunner, err
}

// refuseSystemChange keeps a change to one of our system tables from the home
// server, which has no such table, or else another one of that name.
func refuseSystemChange(name runnerdef.Name, verb string) error {
	if !system.Has(name) {
		return nil
	}
	return cherr.Errorf(cherr.NotImplemented,
		"%s is not supported by system.%s, which is clickrunner's table and read-only", verb, name.Table)
}
