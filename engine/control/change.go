package control

import (
	"context"
	"errors"
	"slices"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// Change is what Alter does to a runner.
type Change struct {
	Set            []runnerdef.Setting
	Reset          []string
	Comment        *string
	ColumnComments []ColumnComment
	// Refusal says why the change cannot be made. Only those who may make it are told.
	Refusal error
}

// ColumnComment is a new comment for a column.
type ColumnComment struct {
	Column, Comment string
	IfExists        bool
}

// Alter changes a runner's settings and comments.
func (c *Caller) Alter(ctx context.Context, name runnerdef.Name, change Change) error {
	privileges := []string{Seeing}
	if len(change.Set)+len(change.Reset) > 0 {
		privileges = append(privileges, steering)
	}
	if change.Comment != nil {
		privileges = append(privileges, "ALTER MODIFY COMMENT")
	}
	if len(change.ColumnComments) > 0 {
		privileges = append(privileges, "ALTER COMMENT COLUMN")
	}
	if err := c.requireChange(ctx, name, privileges...); err != nil {
		return err
	}
	if change.Refusal != nil {
		return change.Refusal
	}
	if slices.ContainsFunc(change.Set, func(s runnerdef.Setting) bool {
		return s.Name == runnerdef.ThrottleSetting && s.Value != ""
	}) {
		if err := c.checkThrottleChange(ctx, name); err != nil {
			return err
		}
	}
	if err := c.engine.Alter(ctx, name, change.apply); err != nil {
		return err
	}
	// Only the names, since a value may be a query with a secret in it.
	settings := slices.Clone(change.Reset)
	for _, setting := range change.Set {
		settings = append(settings, setting.Name)
	}
	c.audit("ALTER", name).Strs("settings", settings).Msg(audited)
	return nil
}

// checkThrottleChange keeps throttle_query, which runs as the jobs do, from lending their rights. It takes the
// right to queue a job and, where jobs run as whoever queued them, the right to replace the runner.
func (c *Caller) checkThrottleChange(ctx context.Context, name runnerdef.Name) error {
	target, err := c.Target(ctx, name, nil)
	if err == nil {
		err = c.CheckQueue(ctx, &target)
	}
	if err != nil || !target.Definition.RunsAsInvoker(target.runner.Options()) {
		return err
	}
	return c.Require(ctx, name, "CREATE TABLE", "DROP TABLE")
}

func (change Change) apply(old *runnerdef.Definition) (*runnerdef.Definition, error) {
	definition, err := old.Modify(change.Set, change.Reset)
	if err != nil {
		return nil, err
	}
	if change.Comment != nil {
		definition.Comment = *change.Comment
	}
	for _, comment := range change.ColumnComments {
		if column := definition.Column(comment.Column); column != nil {
			column.Comment = comment.Comment
		} else if !comment.IfExists {
			return nil, noSuchColumn(definition.Name, comment.Column)
		}
	}
	return definition, nil
}

// Removal is the runners that Drop removes, and how.
type Removal struct {
	Names    []runnerdef.Name
	IfExists bool
	// Detach keeps the definitions. They are attached at the next start, unless Permanently.
	Detach, Permanently bool
	// Others, if set, removes the ClickHouse tables of the same request. It is
	// called once the rights are checked, before any runner is removed.
	Others func() error
}

// Drop drops or detaches runners.
func (c *Caller) Drop(ctx context.Context, removal Removal) error {
	for _, name := range removal.Names {
		if err := c.requireChange(ctx, name, "DROP TABLE"); err != nil {
			return err
		}
	}
	if removal.Others != nil {
		if err := removal.Others(); err != nil {
			return err
		}
	}
	for _, name := range removal.Names {
		var err error
		switch {
		case !removal.Detach:
			err = c.engine.Drop(ctx, name)
		case IsTemporary(name):
			err = cherr.Errorf(cherr.SyntaxError, "A temporary table cannot be detached")
		default:
			err = c.engine.Detach(ctx, name, removal.Permanently)
		}
		if err == nil && !IsTemporary(name) {
			c.audit("DROP", name).Bool("detach", removal.Detach).Msg(audited)
		}
		if err != nil && (!removal.IfExists || cherr.CodeOf(err) != cherr.UnknownTable) {
			return err
		}
	}
	return nil
}

// Move gives a runner or a ClickHouse table another name. With Exchange, the
// table that had that name gets the old one.
type Move struct {
	From, To           runnerdef.Name
	IfExists, Exchange bool
}

// Rename makes the moves in turn. If no runner has any of the names it calls
// whole instead, which has ClickHouse make them in one statement.
func (c *Caller) Rename(ctx context.Context, moves []Move, whole func() error) error {
	var names []runnerdef.Name
	for _, move := range moves {
		names = append(names, move.From, move.To)
	}
	return c.service.names.while(ctx, names, func() error {
		if !slices.ContainsFunc(names, c.Taken) {
			return whole()
		}
		for _, move := range moves {
			if err := c.move(ctx, move); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Caller) move(ctx context.Context, move Move) error {
	from, to := move.From, move.To
	if IsTemporary(from) || from.Database == "" {
		return cherr.Errorf(cherr.NotImplemented, "A temporary table cannot be renamed")
	}
	switch err := c.checkMove(ctx, from, to); {
	case err != nil:
		return err
	case move.Exchange:
		return c.exchange(ctx, from, to)
	case c.Taken(to):
		return c.alreadyExists(to)
	case !c.Has(from) && move.IfExists:
		return c.onHome(ctx, "RENAME TABLE IF EXISTS "+from.SQL()+" TO "+to.SQL())
	case !c.Has(from):
		return c.onHome(ctx, "RENAME TABLE "+from.SQL()+" TO "+to.SQL())
	}
	if err := c.checkFreeOnHome(ctx, to); err != nil {
		return err
	}
	return c.engine.Rename(ctx, from, to)
}

// checkMove asks for ClickHouse's grants. A new name must not be a way into a
// runner that acts with another user's rights, so that takes INSERT as well.
func (c *Caller) checkMove(ctx context.Context, from, to runnerdef.Name) error {
	privileges := []string{"SELECT", "DROP TABLE"}
	definition, _ := c.engine.Definition(from)
	if definition != nil && definition.Security != "" && definition.Security != runnerdef.Invoker {
		privileges = append(privileges, "INSERT")
	}
	if err := c.requireChange(ctx, from, privileges...); err != nil {
		return err
	}
	return c.Require(ctx, to, "CREATE TABLE", "INSERT")
}

func (c *Caller) exchange(ctx context.Context, a, b runnerdef.Name) error {
	if err := c.checkMove(ctx, b, a); err != nil {
		return err
	}
	if !c.Has(a) {
		a, b = b, a
	}
	switch {
	case !c.Has(a):
		return c.onHome(ctx, "EXCHANGE TABLES "+a.SQL()+" AND "+b.SQL())
	case c.Taken(b):
		return c.engine.Exchange(ctx, a, b)
	}
	if err := c.onHome(ctx, "RENAME TABLE "+b.SQL()+" TO "+a.SQL()); err != nil {
		return err
	}
	return c.engine.Rename(context.WithoutCancel(ctx), a, b)
}

// DropDatabase calls drop, which has ClickHouse drop a database, and then drops its runners.
func (c *Caller) DropDatabase(ctx context.Context, database string, ifEmpty bool, drop func() error) error {
	return c.service.names.while(ctx, []runnerdef.Name{{Database: database}}, func() error {
		runners := c.runnersIn(database)
		for _, runner := range runners {
			if err := c.Require(ctx, runner.Name, "DROP TABLE"); err != nil {
				return err
			}
		}
		if ifEmpty && len(runners) > 0 {
			return sqlstate.Errorf(sqlstate.DependentObjectsStillExist,
				"cannot drop %s because it has the runner %s", database, runners[0].Name.SQL())
		}
		if orphaned, err := c.orphans(ctx, database, drop); !orphaned {
			return err
		}
		return errors.Join(c.dropSchedulesIn(ctx, database), c.engine.DropDatabase(ctx, database))
	})
}

// RenameDatabase calls rename, which has ClickHouse rename a database, and then moves its runners.
func (c *Caller) RenameDatabase(ctx context.Context, from, to string, rename func() error) error {
	return c.service.names.while(ctx, []runnerdef.Name{{Database: from}, {Database: to}}, func() error {
		if c.HasRunners(to) {
			return cherr.Errorf(cherr.DatabaseAlreadyExists, "Database %s already exists", to)
		}
		for _, runner := range c.runnersIn(from) {
			if err := c.checkMove(ctx, runner.Name, runnerdef.Name{
				Database: to, Table: runner.Name.Table,
			}); err != nil {
				return err
			}
		}
		if orphaned, err := c.orphans(ctx, from, rename); !orphaned {
			return err
		}
		return c.engine.RenameDatabase(context.WithoutCancel(ctx), from, to)
	})
}

// orphans calls change, and reports whether that left runners or schedules without their database.
func (c *Caller) orphans(ctx context.Context, database string, change func() error) (bool, error) {
	if err := change(); err != nil || !c.HasRunners(database) && len(c.schedulesIn(database)) == 0 {
		return false, err
	}
	exists, err := c.homeHasDatabase(context.WithoutCancel(ctx), database)
	return !exists && err == nil, err
}
