package runners

import (
	"cmp"
	"context"
	"strings"

	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/proxy/forward"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

// guardedStatement is a statement of ClickHouse's that gives or takes names. Runners
// share those names, so control has it sent, or not, and does the runners' part.
type guardedStatement struct {
	*forward.Statement
	tag   string
	guard func(ctx context.Context, send func() error) error
}

func (f *Front) guarded(generic *translate.Generic, guard func(context.Context, func() error) error) operation.Route {
	statement := guardedStatement{f.Home.Plain(generic), generic.Command(), guard}
	return operation.Route{Owner: operation.ClickHouse, Effect: operation.Defines, Statement: statement}
}

// Execute implements wire.Statement.
func (g guardedStatement) Execute(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
	outcome := wire.Result{Command: g.tag}
	err := g.guard(ctx, func() (err error) {
		outcome, err = g.Statement.Execute(ctx, params)
		return err
	})
	if err != nil && outcome.Rows != nil {
		outcome.Rows.Close()
	}
	return outcome, err
}

func (f *Front) drop(
	ctx context.Context, drop *translate.DropTables, generic *translate.Generic,
) (operation.Route, error) {
	var runners []runnerdef.Name
	var others []string
	for _, table := range drop.Names {
		switch name, isRunner, err := f.findChanged(ctx, table, generic.Verb); {
		case err != nil:
			return operation.Route{}, err
		case isRunner:
			runners = append(runners, name)
		default:
			others = append(others, table.Text)
		}
	}
	if len(runners) == 0 {
		return f.Home.Route(ctx, generic)
	}
	return command(generic.Command(), operation.Defines, func(ctx context.Context) error {
		removal := control.Removal{
			Names: runners, IfExists: drop.IfExists, Detach: drop.Detach, Permanently: drop.Permanently,
		}
		if len(others) > 0 {
			removal.Others = func() error {
				rest := translate.NewGeneric(drop.Before+strings.Join(others, ", ")+drop.After, generic.Rules)
				outcome, err := f.Home.Plain(rest).Execute(ctx, nil)
				if outcome.Rows != nil {
					outcome.Rows.Close()
				}
				return err
			}
		}
		return f.Control.Drop(ctx, removal)
	}), nil
}

func (f *Front) rename(
	ctx context.Context, rename *translate.RenameTables, generic *translate.Generic,
) (operation.Route, error) {
	var moves []control.Move
	for _, pair := range rename.Pairs {
		if rename.InPlace {
			pair.To.Database = pair.From.Database
		}
		from, _, err := f.findChanged(ctx, pair.From, generic.Verb)
		to := f.lasting(pair.To.Database, pair.To.Table)
		if err := cmp.Or(err, refuseSystemChange(to, generic.Verb)); err != nil {
			return operation.Route{}, err
		}
		moves = append(moves, control.Move{From: from, To: to, IfExists: pair.IfExists, Exchange: rename.Exchange})
	}
	route := f.guarded(generic, func(ctx context.Context, send func() error) error {
		return f.Control.Rename(ctx, moves, send)
	})
	for _, move := range moves {
		if f.Control.Taken(move.From) || f.Control.Taken(move.To) {
			route.Owner = operation.Runners
		}
	}
	return route, nil
}

func (f *Front) dropDatabase(drop *translate.DropDatabase, generic *translate.Generic) operation.Route {
	return f.guarded(generic, func(ctx context.Context, send func() error) error {
		database := f.Control.ResolveDatabase(ctx, drop.Database.Table, drop.Database.FoldedTable)
		return f.Control.DropDatabase(ctx, database, drop.IfEmpty, send)
	})
}

func (f *Front) renameDatabase(rename *translate.RenameDatabase, generic *translate.Generic) operation.Route {
	return f.guarded(generic, func(ctx context.Context, send func() error) error {
		from := f.Control.ResolveDatabase(ctx, rename.From.Table, rename.From.FoldedTable)
		return f.Control.RenameDatabase(ctx, from, rename.To.Table, send)
	})
}

func (f *Front) alter(name runnerdef.Name, alter *translate.AlterTable, generic *translate.Generic) operation.Route {
	change := control.Change{Set: alter.Set, Reset: alter.Reset, Comment: alter.Comment, Refusal: alter.Err}
	for _, comment := range alter.ColumnComments {
		change.ColumnComments = append(change.ColumnComments, control.ColumnComment(comment))
	}
	return command(generic.Command(), operation.Defines, func(ctx context.Context) error {
		return f.Control.Alter(ctx, name, change)
	})
}
