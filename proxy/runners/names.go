package runners

import (
	"cmp"
	"context"

	"github.com/clickrunner/clickrunner/catalog/system"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/translate"
)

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
