package runners

import (
	"cmp"
	"context"
	"strings"

	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// creation resolves the name of a new table.
func (f *Front) creation(stated translate.Creation) control.Creation {
	how := control.Creation{
		Name:        f.lasting(stated.Name.Database, stated.Name.Table),
		IfNotExists: stated.IfNotExists, OrReplace: stated.OrReplace, MustExist: stated.MustExist,
	}
	if stated.Temporary {
		how.Name, how.TemporaryOnHome = f.Control.Temporary(stated.Name.Table), f.Home.HasTemporary(stated.Name.Table)
	}
	return how
}

func (f *Front) createRunner(create *translate.CreateRunner, rules sqllex.Rules) operation.Route {
	return command("CREATE TABLE", operation.Defines, func(ctx context.Context) error {
		if create.Temporary && create.Name.Database != "" {
			return cherr.Errorf(cherr.BadArguments, "A temporary table cannot be in a database")
		}
		how := f.creation(create.Creation)
		draft := control.Draft{
			Definition: &create.Definition, DefinerIsCaller: create.DefinerIsCurrent,
			Complete: func(definition *runnerdef.Definition) error {
				if err := f.respellExpressions(ctx, definition, rules); err != nil {
					return err
				}
				return f.borrowColumns(ctx, definition, create, rules)
			},
			Check: func(definition *runnerdef.Definition) error { return f.checkExpressions(ctx, definition) },
		}
		if create.Select != "" && !create.Empty {
			draft.Fill = func() error {
				fill, err := f.newInsert(ctx, how.Name, &translate.RunnerInsert{Select: create.Select}, rules)
				if err == nil {
					_, err = fill.Execute(ctx, nil)
				}
				return err
			}
		}
		return f.Control.Create(ctx, how, draft)
	})
}

// respellExpressions turns defaults and constraints into ClickHouse's text.
func (f *Front) respellExpressions(
	ctx context.Context, definition *runnerdef.Definition, rules sqllex.Rules,
) (err error) {
	var expressions []*string
	for i := range definition.Columns {
		expressions = append(expressions, &definition.Columns[i].Default)
	}
	for i := range definition.Constraints {
		expressions = append(expressions, &definition.Constraints[i].Expression)
	}
	for _, expression := range expressions {
		if *expression != "" && err == nil {
			*expression, err = f.Home.Respell(ctx, *expression, rules)
		}
	}
	return err
}

// borrowColumns takes the columns of a definition that lists none from the
// table or the query after AS. It also finds a bad query before anything changes.
func (f *Front) borrowColumns(
	ctx context.Context, definition *runnerdef.Definition, create *translate.CreateRunner, rules sqllex.Rules,
) error {
	source := create.Select
	if create.Like != nil {
		model, err := f.modelRunner(ctx, create.Like.TableName)
		if err != nil {
			return err
		}
		if model != nil {
			definition.Columns, definition.Constraints = model.Columns, model.Constraints
			definition.Comment = cmp.Or(definition.Comment, model.Comment)
			return nil
		}
		source = "SELECT * FROM " + f.qualify(create.Like.Database, create.Like.Table).SQL()
	}
	if source == "" {
		return nil
	}
	query := f.Home.Plain(translate.NewGeneric(source, rules))
	translation, err := query.Translate(ctx, nil)
	if err != nil {
		return err
	}
	if len(translation.Params) > 0 {
		return pgtypes.NoParameterError(1)
	}
	header, err := query.Header(ctx, translation)
	if err != nil || len(definition.Columns) > 0 {
		return err
	}
	for i, column := range header.Columns {
		if translation.Fields != nil {
			column.Name = translation.Fields[i].Name
		}
		definition.Columns = append(definition.Columns, runnerdef.Column{
			Name: column.Name, Type: column.Type.Base().Name,
		})
	}
	return nil
}

// modelRunner returns a copy of a runner's definition, or nil for any other table.
func (f *Front) modelRunner(ctx context.Context, table translate.TableName) (*runnerdef.Definition, error) {
	name, isRunner, err := f.find(ctx, table)
	if !isRunner {
		return nil, err
	}
	definition, err := f.Control.Definition(ctx, name)
	if err != nil {
		return nil, err
	}
	return definition.Clone(), nil
}

// created returns the table that a statement in PostgreSQL's dialect makes, whose
// name may be folded. It is nil for any other statement, also a faulty one.
func (f *Front) created(ctx context.Context, generic *translate.Generic) *translate.Creation {
	translation, err := f.Home.Plain(generic).Translate(ctx, nil)
	if err != nil || translation.Creates == nil {
		return nil
	}
	table := translation.Creates
	return &translate.Creation{
		Name: translate.TableName{Database: table.Database, Table: table.Name}, Temporary: table.Temporary,
	}
}

// SelectInto binds a SELECT that is not a read. ok is false if it makes no table either.
func (f *Front) SelectInto(ctx context.Context, generic *translate.Generic) (_ operation.Route, ok bool) {
	created := f.created(ctx, generic)
	if created == nil {
		return operation.Route{}, false
	}
	return f.createOnHome(*created, generic), true
}

// createOther binds a statement that makes a ClickHouse table, or that copies or attaches a runner.
func (f *Front) createOther(
	ctx context.Context, create *translate.CreateOther, generic *translate.Generic,
) (operation.Route, error) {
	if created := f.created(ctx, generic); created != nil {
		create.Name = created.Name
	}
	if target := create.Target; target != nil && f.Control.Has(f.qualify(target.Database, target.Table)) {
		return operation.Route{}, cherr.Errorf(cherr.NotImplemented,
			"A materialized view runs inside ClickHouse, which cannot reach the QueryRunner table %s; "+
				"let the view fill an ordinary table, and queue its rows with INSERT ... SELECT", target.Text)
	}
	if name := f.creation(create.Creation).Name; create.Attach && create.Bare && f.Control.Taken(name) {
		return command("ATTACH", operation.Defines, func(ctx context.Context) error {
			return f.Control.Attach(ctx, name, create.IfNotExists)
		}), nil
	}
	if create.Like != nil {
		switch model, err := f.modelRunner(ctx, create.Like.TableName); {
		case err != nil:
			return operation.Route{}, err
		case model != nil && create.Bare:
			model.Security, model.Definer = "", ""
			copied := &translate.CreateRunner{Creation: create.Creation, Definition: *model}
			copied.Like = nil
			return f.createRunner(copied, sqllex.ClickHouse), nil
		case model != nil:
			generic = withColumnsOf(model, create.Like, generic)
		}
	}
	return f.createOnHome(create.Creation, generic), nil
}

func (f *Front) createOnHome(stated translate.Creation, generic *translate.Generic) operation.Route {
	return f.guarded(generic, func(ctx context.Context, send func() error) error {
		return f.Control.CreateOnHome(ctx, f.creation(stated), send)
	})
}

// withColumnsOf writes out "AS runner" as that runner's columns.
func withColumnsOf(
	model *runnerdef.Definition, like *scan.Reference, generic *translate.Generic,
) *translate.Generic {
	columns := make([]string, len(model.Columns))
	for i, column := range model.Columns {
		columns[i] = sqllex.QuoteName(column.Name) + " " + column.Type
	}
	text := generic.Text[:like.Start] + "(" + strings.Join(columns, ", ") + ")" + generic.Text[like.End():]
	return translate.NewGeneric(text, generic.Rules)
}
