package proxy

import (
	"context"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate"
)

func (s *session) dropOperation(
	ctx context.Context, drop *translate.DropTables, generic *translate.Generic,
) (operation, error) {
	var runners []runnerdef.Name
	var others []string
	for _, table := range drop.Names {
		name, found, err := s.findRunner(ctx, table)
		switch {
		case err != nil:
			return nil, err
		case found:
			runners = append(runners, name)
		default:
			others = append(others, table.Text)
		}
	}
	if len(runners) == 0 {
		return nil, nil
	}
	return command{tag: generic.Command(), kind: defines, run: func(ctx context.Context) error {
		for _, name := range runners {
			if err := s.requireChange(ctx, name, "DROP TABLE"); err != nil {
				return err
			}
		}
		if len(others) > 0 {
			if err := s.forwardText(ctx, drop.Before+strings.Join(others, ", ")+drop.After, generic.Rules); err != nil {
				return err
			}
		}
		for _, name := range runners {
			if err := s.dropRunner(ctx, name, drop); err != nil {
				return err
			}
		}
		return nil
	}}, nil
}

func (s *session) dropRunner(ctx context.Context, name runnerdef.Name, drop *translate.DropTables) (err error) {
	switch {
	case !drop.Detach:
		err = s.proxy.engine.Drop(ctx, name)
	case isTemporary(name):
		err = cherr.Errorf(cherr.SyntaxError, "A temporary table cannot be detached")
	default:
		err = s.proxy.engine.Detach(ctx, name, drop.Permanently)
	}
	if drop.IfExists && cherr.CodeOf(err) == cherr.UnknownTable {
		return nil
	}
	return err
}

// forwardText forwards the part of a statement that is not about runners.
func (s *session) forwardText(ctx context.Context, text string, rules sqllex.Rules) error {
	outcome, err := s.forwardOperation(translate.NewGeneric(text, rules)).Execute(ctx, []pgtypes.Value{})
	if err == nil && outcome.Rows != nil {
		outcome.Rows.Close()
	}
	return err
}

func (s *session) renameOperation(rename *translate.RenameTables, generic *translate.Generic) operation {
	var names []runnerdef.Name
	for _, pair := range rename.Pairs {
		names = append(names, s.spelledName(pair.From), s.renameTarget(pair, rename))
	}
	return s.forwardClaiming(generic, names, func(ctx context.Context, forward func() error) error {
		concerned := slices.ContainsFunc(names, s.proxy.engine.Taken)
		for _, pair := range rename.Pairs {
			_, found, err := s.findRunner(ctx, pair.From)
			concerned = concerned || found
			if err != nil {
				return err
			}
		}
		if !concerned {
			return forward()
		}
		for _, pair := range rename.Pairs {
			if err := s.renamePair(ctx, pair, rename); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *session) renameTarget(pair translate.Rename, rename *translate.RenameTables) runnerdef.Name {
	if rename.InPlace {
		pair.To.Database = pair.From.Database
	}
	return s.newName(pair.To)
}

func (s *session) renamePair(ctx context.Context, pair translate.Rename, rename *translate.RenameTables) error {
	from, isRunner, err := s.findRunner(ctx, pair.From)
	if err != nil {
		return err
	}
	to, tables := s.renameTarget(pair, rename), s.proxy.engine
	if isTemporary(from) || from.Database == "" {
		return cherr.Errorf(cherr.NotImplemented, "A temporary table cannot be renamed")
	}
	if err := s.checkMove(ctx, from, to); err != nil {
		return err
	}
	if rename.Exchange {
		return s.exchange(ctx, from, to)
	}
	switch {
	case tables.Taken(to):
		return s.alreadyExists(to)
	case !isRunner && pair.IfExists:
		return s.onHome(ctx, "RENAME TABLE IF EXISTS "+from.SQL()+" TO "+to.SQL())
	case !isRunner:
		return s.onHome(ctx, "RENAME TABLE "+from.SQL()+" TO "+to.SQL())
	}
	if err := s.checkFreeOnHome(ctx, to); err != nil {
		return err
	}
	return tables.Rename(ctx, from, to)
}

// checkMove asks for ClickHouse's grants. A new name must not be a way into a
// runner that acts with another user's rights, so that takes INSERT as well.
func (s *session) checkMove(ctx context.Context, from, to runnerdef.Name) error {
	privileges := []string{"SELECT", "DROP TABLE"}
	if definition, _ := s.proxy.engine.Definition(from); definition != nil &&
		definition.Security != "" && definition.Security != runnerdef.Invoker {
		privileges = append(privileges, "INSERT")
	}
	if err := s.requireChange(ctx, from, privileges...); err != nil {
		return err
	}
	return s.requireOn(ctx, to, "CREATE TABLE", "INSERT")
}

func (s *session) exchange(ctx context.Context, a, b runnerdef.Name) error {
	if err := s.checkMove(ctx, b, a); err != nil {
		return err
	}
	tables := s.proxy.engine
	if !tables.Has(a) {
		a, b = b, a
	}
	switch {
	case !tables.Has(a):
		return s.onHome(ctx, "EXCHANGE TABLES "+a.SQL()+" AND "+b.SQL())
	case tables.Taken(b):
		return tables.Exchange(ctx, a, b)
	}
	if err := s.onHome(ctx, "RENAME TABLE "+b.SQL()+" TO "+a.SQL()); err != nil {
		return err
	}
	return tables.Rename(context.WithoutCancel(ctx), a, b)
}

func (s *session) runnersIn(database string) []engine.Table {
	return slices.DeleteFunc(s.proxy.engine.Tables(), func(table engine.Table) bool {
		return table.Name.Database != database
	})
}

// forwardOnDatabase forwards a statement that takes a database's name away,
// and calls then if it did so. The name may have matched in lower case.
func (s *session) forwardOnDatabase(
	ctx context.Context, name translate.TableName, check func([]engine.Table) error,
	forward func() error, then func(database string) error,
) error {
	database := name.Table
	if database != name.FoldedTable && len(s.runnersIn(database)) == 0 {
		if exists, err := s.homeHas(ctx, "DATABASE "+sqllex.QuoteName(database)); err == nil && !exists {
			database = name.FoldedTable
		}
	}
	runners := s.runnersIn(database)
	if len(runners) == 0 {
		return forward()
	}
	if err := check(runners); err != nil {
		return err
	}
	if err := forward(); err != nil {
		return err
	}
	if exists, err := s.homeHas(context.WithoutCancel(ctx), "DATABASE "+sqllex.QuoteName(database)); exists ||
		err != nil {
		return err
	}
	return then(database)
}

func (s *session) dropDatabaseOperation(drop *translate.DropDatabase, generic *translate.Generic) operation {
	return s.forwardClaiming(generic, []runnerdef.Name{
		{Database: drop.Database.Table},
	}, func(ctx context.Context, forward func() error) error {
		check := func(runners []engine.Table) error {
			for _, runner := range runners {
				if err := s.requireOn(ctx, runner.Name, "DROP TABLE"); err != nil {
					return err
				}
			}
			if drop.IfEmpty {
				return sqlstate.Errorf(sqlstate.DependentObjectsStillExist,
					"cannot drop %s because it has the runner %s", drop.Database.Text, runners[0].Name.SQL())
			}
			return nil
		}
		return s.forwardOnDatabase(ctx, drop.Database, check, forward, func(database string) error {
			return s.proxy.engine.DropDatabase(ctx, database)
		})
	})
}

func (s *session) renameDatabaseOperation(rename *translate.RenameDatabase, generic *translate.Generic) operation {
	names := []runnerdef.Name{{Database: rename.From.Table}, {Database: rename.To.Table}}
	return s.forwardClaiming(generic, names, func(ctx context.Context, forward func() error) error {
		if len(s.runnersIn(rename.To.Table)) > 0 {
			return cherr.Errorf(cherr.DatabaseAlreadyExists, "Database %s already exists", rename.To.Text)
		}
		check := func(runners []engine.Table) error {
			for _, runner := range runners {
				if err := s.checkMove(ctx, runner.Name, runnerdef.Name{
					Database: rename.To.Table, Table: runner.Name.Table,
				}); err != nil {
					return err
				}
			}
			return nil
		}
		return s.forwardOnDatabase(ctx, rename.From, check, forward, func(database string) error {
			return s.proxy.engine.RenameDatabase(context.WithoutCancel(ctx), database, rename.To.Table)
		})
	})
}

func (s *session) alterOperation(
	name runnerdef.Name, alter *translate.AlterTable, generic *translate.Generic,
) operation {
	privileges := []string{"SHOW TABLES"}
	if len(alter.Set)+len(alter.Reset) > 0 {
		privileges = append(privileges, "ALTER SETTINGS")
	}
	if alter.Comment != nil {
		privileges = append(privileges, "ALTER MODIFY COMMENT")
	}
	if len(alter.ColumnComments) > 0 {
		privileges = append(privileges, "ALTER COMMENT COLUMN")
	}
	return command{tag: generic.Command(), kind: defines, run: func(ctx context.Context) error {
		if err := s.requireChange(ctx, name, privileges...); err != nil {
			return err
		}
		if alter.Err != nil {
			return alter.Err
		}
		return s.proxy.engine.Alter(ctx, name, func(old *runnerdef.Definition) (*runnerdef.Definition, error) {
			return altered(old, alter)
		})
	}}
}

func altered(old *runnerdef.Definition, alter *translate.AlterTable) (*runnerdef.Definition, error) {
	definition, err := old.Modify(alter.Set, alter.Reset)
	if err != nil {
		return nil, err
	}
	if alter.Comment != nil {
		definition.Comment = *alter.Comment
	}
	for _, change := range alter.ColumnComments {
		if column := definition.Column(change.Column); column != nil {
			column.Comment = change.Comment
		} else if !change.IfExists {
			return nil, noSuchColumn(definition.Name, change.Column)
		}
	}
	return definition, nil
}

func noSuchColumn(name runnerdef.Name, column string) error {
	return cherr.Errorf(cherr.NoSuchColumnInTable, "No such column %s in table %s", column, name.SQL())
}
