package control

import (
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// Creation is a new table's name, and what to do if that is taken.
type Creation struct {
	Name                              runnerdef.Name
	IfNotExists, OrReplace, MustExist bool
	// TemporaryOnHome says that the client has a temporary ClickHouse table of that name.
	TemporaryOnHome bool
}

// Draft is a runner that is yet to be made. Its functions may be nil, and are
// called only for an account that has the rights.
type Draft struct {
	Definition *runnerdef.Definition
	// DefinerIsCaller makes the account the definer.
	DefinerIsCaller bool
	// Complete adds to a copy of Definition what must first be looked up.
	Complete func(*runnerdef.Definition) error
	// Check has the last word on the complete and valid definition.
	Check func(*runnerdef.Definition) error
	// Fill queues the first jobs. If it fails, a runner that replaced nothing is dropped.
	Fill func() error
}

// Create makes a runner.
func (c *Caller) Create(ctx context.Context, how Creation, draft Draft) error {
	created := false
	err := c.service.names.while(ctx, []runnerdef.Name{how.Name}, func() (err error) {
		created, err = c.create(ctx, how, draft)
		return err
	})
	if !created || draft.Fill == nil {
		return err
	}
	err = draft.Fill()
	if err != nil && !how.OrReplace {
		_ = c.engine.Drop(context.WithoutCancel(ctx), how.Name) // the first error is the one to report
	}
	return err
}

func (c *Caller) create(ctx context.Context, how Creation, draft Draft) (created bool, err error) {
	name := how.Name
	isTable, err := c.checkCreation(ctx, how)
	if err == nil {
		err = c.account.Require(ctx, c.engineGrants(draft.Definition)...)
	}
	switch taken := isTable || c.Taken(name); {
	case err != nil, taken && how.IfNotExists:
		return false, err
	case taken && !how.OrReplace, c.service.Reserved(name), isTable && IsTemporary(name):
		return false, c.alreadyExists(name)
	case !taken && how.MustExist:
		return false, unknownTable(name)
	}
	definition, err := c.definitionOf(ctx, name, draft)
	if err != nil {
		return false, err
	}
	options := engine.CreateOptions{Replace: how.OrReplace, Temporary: IsTemporary(name)}
	created, err = c.engine.Create(ctx, definition, options)
	if err != nil || !isTable {
		return created, err
	}
	// The old table goes only once the new one is known to be good.
	if err := c.onHome(ctx, "DROP TABLE "+name.SQL()); err != nil {
		_ = c.engine.Drop(context.WithoutCancel(ctx), name) // the first error is the one to report
		return false, err
	}
	return true, nil
}

// checkCreation checks the right to the name, and says whether ClickHouse has it.
func (c *Caller) checkCreation(ctx context.Context, how Creation) (isTable bool, err error) {
	privileges := []string{"CREATE TABLE"}
	if how.OrReplace {
		privileges = append(privileges, "DROP TABLE")
	}
	if err := c.requireChange(ctx, how.Name, privileges...); err != nil {
		return false, err
	}
	if IsTemporary(how.Name) {
		return how.TemporaryOnHome, c.account.Require(ctx, home.Everywhere("CREATE ARBITRARY TEMPORARY TABLE"))
	}
	return c.homeHasTable(ctx, how.Name)
}

// engineGrants are those that ClickHouse asks for even when the name is taken.
func (c *Caller) engineGrants(definition *runnerdef.Definition) []home.Grant {
	grants := []home.Grant{home.QueryRunnerEngine}
	if definition.Definer != "" && definition.Definer != c.account.Name {
		grants = append(grants, home.SetDefiner(definition.Definer))
	}
	if definition.Security == runnerdef.None {
		grants = append(grants, home.SecurityNone)
	}
	return grants
}

// definitionOf completes a draft, and checks it and the right to the powers that it asks for.
func (c *Caller) definitionOf(ctx context.Context, name runnerdef.Name, draft Draft) (*runnerdef.Definition, error) {
	definition := draft.Definition.Clone()
	definition.Name = name
	if draft.DefinerIsCaller {
		definition.Definer = c.account.Name
	}
	if draft.Complete != nil {
		if err := draft.Complete(definition); err != nil {
			return nil, err
		}
	}
	// Settings that are not a runner's are left for the engine, which tells query settings from mistakes.
	checked := definition.Clone()
	checked.Settings = slices.DeleteFunc(checked.Settings, func(setting runnerdef.Setting) bool {
		return !runnerdef.IsSetting(setting.Name)
	})
	options, err := checked.Normalize()
	if err != nil {
		return nil, err
	}
	grants := append(c.engineGrants(checked), remoteGrants(options)...)
	if options.Priority < runnerdef.DefaultPriority {
		grants = append(grants, home.System)
	}
	err = c.account.Require(ctx, grants...)
	if err == nil && draft.Check != nil {
		err = draft.Check(checked)
	}
	return definition, err
}

// CreateOnHome calls create, which makes a ClickHouse table, unless a runner has
// the name and is not to be replaced.
func (c *Caller) CreateOnHome(ctx context.Context, how Creation, create func() error) error {
	return c.service.names.while(ctx, []runnerdef.Name{how.Name}, func() error {
		if !c.Taken(how.Name) && !c.service.Reserved(how.Name) {
			return create()
		}
		if _, err := c.checkCreation(ctx, how); err != nil || how.IfNotExists {
			return err
		}
		if !how.OrReplace || !c.Has(how.Name) {
			return c.alreadyExists(how.Name)
		}
		if err := create(); err != nil {
			return err
		}
		return c.engine.Drop(ctx, how.Name)
	})
}

// Attach brings a detached runner back.
func (c *Caller) Attach(ctx context.Context, name runnerdef.Name, ifNotExists bool) error {
	if err := c.requireChange(ctx, name, "CREATE TABLE"); err != nil || ifNotExists && c.Has(name) {
		return err
	}
	return c.service.names.while(ctx, []runnerdef.Name{name}, func() error {
		if err := c.checkFreeOnHome(ctx, name); err != nil {
			return err
		}
		return c.engine.Attach(ctx, name)
	})
}
