package proxy

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/translate/dialect"
	"github.com/clickrunner/clickrunner/wire"
)

func (s *session) createRunnerOperation(create *translate.CreateRunner, rules sqllex.Rules) operation {
	return command{tag: "CREATE TABLE", kind: defines, run: func(ctx context.Context) error {
		name := s.newName(create.Name)
		if create.Temporary {
			if create.Name.Database != "" {
				return cherr.Errorf(cherr.BadArguments, "A temporary table cannot be in a database")
			}
			name = s.temporaryName(create.Name.Table)
		}
		created := false
		err := s.proxy.names.while(ctx, []runnerdef.Name{name}, func() (err error) {
			created, err = s.createRunner(ctx, name, create, rules)
			return err
		})
		if !created || create.Select == "" || create.Empty {
			return err
		}
		if err = s.fillRunner(ctx, name, create.Select, rules); err != nil && !create.OrReplace {
			_ = s.proxy.engine.Drop(context.WithoutCancel(ctx), name) // the first error is the one to report
		}
		return err
	}}
}

func (s *session) createRunner(
	ctx context.Context, name runnerdef.Name, create *translate.CreateRunner, rules sqllex.Rules,
) (bool, error) {
	isRunner := s.proxy.engine.Taken(name)
	isTable, err := s.checkCreation(ctx, name, create.Creation)
	if err == nil {
		err = s.account.Require(ctx, s.engineGrants(&create.Definition)...)
	}
	switch taken := isRunner || isTable; {
	case err != nil, taken && create.IfNotExists:
		return false, err
	case taken && !create.OrReplace, isSystemTable(name), isTable && create.Temporary:
		return false, s.alreadyExists(name)
	case !taken && create.MustExist:
		return false, unknownTable(name)
	}
	definition, err := s.definitionOf(ctx, name, create, rules)
	if err != nil {
		return false, err
	}
	created, err := s.proxy.engine.Create(ctx, definition, engine.CreateOptions{
		Replace: create.OrReplace, Temporary: create.Temporary,
	})
	if err != nil || !isTable {
		return created, err
	}
	// The old table goes only once the new one is known to be good.
	if err := s.onHome(ctx, "DROP TABLE "+name.SQL()); err != nil {
		_ = s.proxy.engine.Drop(context.WithoutCancel(ctx), name) // the first error is the one to report
		return false, err
	}
	return true, nil
}

// checkCreation checks the right to the name, and says whether ClickHouse has it.
func (s *session) checkCreation(
	ctx context.Context, name runnerdef.Name, creation translate.Creation,
) (taken bool, err error) {
	privileges := []string{"CREATE TABLE"}
	if creation.OrReplace {
		privileges = append(privileges, "DROP TABLE")
	}
	if err := s.requireChange(ctx, name, privileges...); err != nil {
		return false, err
	}
	if creation.Temporary {
		return slices.Contains(s.temporary.names, name.Table), s.account.Require(ctx,
			home.Everywhere("CREATE ARBITRARY TEMPORARY TABLE"))
	}
	return s.homeHasTable(ctx, name)
}

// definitionOf completes a statement's definition, and checks it and the
// user's right to it.
func (s *session) definitionOf(
	ctx context.Context, name runnerdef.Name, create *translate.CreateRunner, rules sqllex.Rules,
) (*runnerdef.Definition, error) {
	definition := create.Definition.Clone()
	definition.Name = name
	if create.DefinerIsCurrent {
		definition.Definer = s.account.Name
	}
	if err := s.respellExpressions(ctx, definition, rules); err != nil {
		return nil, err
	}
	if err := s.borrowColumns(ctx, definition, create, rules); err != nil {
		return nil, err
	}

	// The engine tells query settings from mistakes, and leaves both out.
	checked := definition.Clone()
	checked.Settings = slices.DeleteFunc(checked.Settings, func(setting runnerdef.Setting) bool {
		return !runnerdef.IsSetting(setting.Name)
	})
	options, err := checked.Normalize()
	if err != nil {
		return nil, err
	}
	if err := s.account.Require(ctx, s.definitionGrants(checked, options)...); err != nil {
		return nil, err
	}
	return definition, s.checkExpressions(ctx, checked)
}

// respellExpressions turns defaults and constraints into ClickHouse's text.
func (s *session) respellExpressions(ctx context.Context, definition *runnerdef.Definition, rules sqllex.Rules) error {
	var expressions []*string
	for i := range definition.Columns {
		expressions = append(expressions, &definition.Columns[i].Default)
	}
	for i := range definition.Constraints {
		expressions = append(expressions, &definition.Constraints[i].Expression)
	}
	for _, expression := range expressions {
		if *expression == "" {
			continue
		}
		const lead = "SELECT "
		translation, err := dialect.Translate(dialect.Request{
			Text: lead + *expression, Rules: rules, Environment: s.environment(ctx),
			Session: dialect.Session{
				Dialect: dialect.ClickHouse, User: s.account.Name, Database: s.values.Database, Zone: s.values.Zone,
			},
		})
		if err != nil {
			return err
		}
		*expression = strings.TrimPrefix(translation.Text, lead)
	}
	return nil
}

// borrowColumns takes the columns of a definition that lists none from the
// table or the query after AS. It also finds a bad query before anything changes.
func (s *session) borrowColumns(
	ctx context.Context, definition *runnerdef.Definition, create *translate.CreateRunner, rules sqllex.Rules,
) error {
	source := create.Select
	if create.Like != nil {
		model, err := s.modelRunner(ctx, create.Like.TableName)
		if err != nil {
			return err
		}
		if model != nil {
			definition.Columns, definition.Constraints = model.Columns, model.Constraints
			definition.Comment = cmp.Or(definition.Comment, model.Comment)
			return nil
		}
		source = "SELECT * FROM " + s.spelledName(create.Like.TableName).SQL()
	}
	if source == "" {
		return nil
	}
	translation, arguments, err := s.bind(ctx, translate.NewGeneric(source, rules), nil)
	if err != nil {
		return err
	}
	query, err := s.sourceQuery(ctx, translation, arguments)
	if err != nil {
		return err
	}
	header, err := s.headerOf(ctx, query, true)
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
func (s *session) modelRunner(ctx context.Context, table translate.TableName) (*runnerdef.Definition, error) {
	name, found, err := s.findRunner(ctx, table)
	if !found {
		return nil, err
	}
	definition, err := s.readDefinition(ctx, name)
	if err != nil {
		return nil, err
	}
	return definition.Clone(), nil
}

func (s *session) fillRunner(ctx context.Context, name runnerdef.Name, query string, rules sqllex.Rules) error {
	target, err := s.targetOf(ctx, name, nil)
	if err == nil {
		_, err = (&runnerInsert{
			target: target, parsed: &translate.RunnerInsert{Select: query}, rules: rules,
		}).Execute(ctx, nil)
	}
	return err
}

// creationAsSent reads a statement as ClickHouse would get it, since its dialect
// decides how the new table's name is spelled. It is nil if that makes no table.
func (s *session) creationAsSent(ctx context.Context, generic *translate.Generic) *translate.CreateOther {
	translation, err := s.translated(ctx, generic, nil)
	if err != nil {
		return nil
	}
	parsed, _ := translate.ParseRunner(translate.NewGeneric(translation.Text, sqllex.ClickHouse))
	create, _ := parsed.(*translate.CreateOther)
	return create
}

func (s *session) createOtherOperation(
	ctx context.Context, create *translate.CreateOther, generic *translate.Generic,
) (operation, error) {
	if sent := s.creationAsSent(ctx, generic); sent != nil {
		create.Name = sent.Name
	}
	name := s.newName(create.Name)
	if create.Temporary {
		name = s.temporaryName(create.Name.Table)
	}
	if create.Target != nil && s.proxy.engine.Has(s.spelledName(*create.Target)) {
		return nil, cherr.Errorf(cherr.NotImplemented,
			"A materialized view runs inside ClickHouse, which cannot reach the QueryRunner table %s; "+
				"let the view fill an ordinary table, and queue its rows with INSERT ... SELECT", create.Target.Text)
	}
	if create.Attach && create.Bare && s.proxy.engine.Taken(name) {
		return command{tag: "ATTACH", kind: defines, run: func(ctx context.Context) error {
			return s.attachRunner(ctx, name, create.IfNotExists)
		}}, nil
	}
	if create.Like != nil {
		model, err := s.modelRunner(ctx, create.Like.TableName)
		switch {
		case err != nil:
			return nil, err
		case model != nil && create.Bare:
			model.Security, model.Definer = "", ""
			copied := &translate.CreateRunner{Creation: create.Creation, Definition: *model}
			copied.Like = nil
			return s.createRunnerOperation(copied, sqllex.ClickHouse), nil
		case model != nil:
			generic = withColumnsOf(model, create.Like, generic)
		}
	}
	return s.forwardClaiming(generic, []runnerdef.Name{name}, func(ctx context.Context, forward func() error) error {
		if !s.proxy.engine.Taken(name) && !isSystemTable(name) {
			return forward()
		}
		if _, err := s.checkCreation(ctx, name, create.Creation); err != nil || create.IfNotExists {
			return err
		}
		if !create.OrReplace || !s.proxy.engine.Has(name) {
			return s.alreadyExists(name)
		}
		if err := forward(); err != nil {
			return err
		}
		return s.proxy.engine.Drop(ctx, name)
	}), nil
}

// withColumnsOf writes out "AS runner" as that runner's columns.
func withColumnsOf(
	model *runnerdef.Definition, like *translate.Reference, generic *translate.Generic,
) *translate.Generic {
	columns := make([]string, len(model.Columns))
	for i, column := range model.Columns {
		columns[i] = sqllex.QuoteName(column.Name) + " " + column.Type
	}
	text := generic.Text[:like.Start] + "(" + strings.Join(columns, ", ") +
		")" + generic.Text[like.Start+len(like.Text):]
	return translate.NewGeneric(text, generic.Rules)
}

// forwardClaiming is a statement for the home server that runners have a part
// in. With the names claimed, around does that part and calls forward.
func (s *session) forwardClaiming(
	generic *translate.Generic, names []runnerdef.Name, around func(ctx context.Context, forward func() error) error,
) operation {
	forwarded := s.forwardOperation(generic)
	return action{
		kind: defines,
		describe: func(ctx context.Context, declared []pgtypes.OID) (wire.Description, error) {
			return forwarded.Describe(ctx, declared)
		},
		execute: func(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
			outcome := wire.Result{Command: generic.Command()}
			err := s.proxy.names.while(ctx, names, func() error {
				return around(ctx, func() (err error) {
					outcome, err = forwarded.Execute(ctx, params)
					return err
				})
			})
			if err != nil && outcome.Rows != nil {
				outcome.Rows.Close()
			}
			return outcome, err
		},
	}
}

func (s *session) attachRunner(ctx context.Context, name runnerdef.Name, ifNotExists bool) error {
	if err := s.requireChange(ctx, name, "CREATE TABLE"); err != nil {
		return err
	}
	if s.proxy.engine.Has(name) && ifNotExists {
		return nil
	}
	return s.proxy.names.while(ctx, []runnerdef.Name{name}, func() error {
		if err := s.checkFreeOnHome(ctx, name); err != nil {
			return err
		}
		return s.proxy.engine.Attach(ctx, name)
	})
}
