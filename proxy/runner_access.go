package proxy

import (
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// requireOn checks privileges on a runner's name. A temporary runner needs
// none in its own session, and does not exist in any other.
func (s *session) requireOn(ctx context.Context, name runnerdef.Name, privileges ...string) error {
	if isTemporary(name) {
		return s.checkOwnTemporary(name)
	}
	for _, privilege := range privileges {
		if err := s.account.Require(ctx, home.OnTable(privilege, name.Database, name.Table)); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) checkOwnTemporary(name runnerdef.Name) error {
	if name.Database != s.temporaryDatabase {
		return unknownTable(name)
	}
	return nil
}

func unknownTable(name runnerdef.Name) error {
	return cherr.Errorf(cherr.UnknownTable, "Table %s does not exist", name.SQL())
}

// requireChange is requireOn for a statement that is not a read.
func (s *session) requireChange(ctx context.Context, name runnerdef.Name, privileges ...string) error {
	if err := s.checkWritable(); err != nil {
		return err
	}
	return s.requireOn(ctx, name, privileges...)
}

// checkWritable applies the session's readonly setting, as ClickHouse would.
func (s *session) checkWritable() error {
	if level, set := s.values.Setting("readonly"); set && level != "0" {
		return cherr.Errorf(cherr.Readonly, "%s: Cannot execute query in readonly mode", s.account.Name)
	}
	return nil
}

// insertGrants are what it takes to queue jobs with values in those columns.
func insertGrants(name runnerdef.Name, options runnerdef.Options, columns []string) []home.Grant {
	grants := remoteGrants(options)
	if !isTemporary(name) {
		grants = append(grants, home.OnTable("INSERT", name.Database, name.Table, columns...))
	}
	return grants
}

func remoteGrants(options runnerdef.Options) []home.Grant {
	if options.Cluster != "" || options.CompareWith != "" {
		return []home.Grant{home.Remote}
	}
	return nil
}

// definitionGrants are what it takes to give a runner the powers that its
// definition asks for.
func (s *session) definitionGrants(definition *runnerdef.Definition, options runnerdef.Options) []home.Grant {
	grants := append(s.engineGrants(definition), remoteGrants(options)...)
	if options.Priority < runnerdef.DefaultPriority {
		grants = append(grants, home.System)
	}
	return grants
}

// engineGrants are those that ClickHouse asks for even when the name is taken.
func (s *session) engineGrants(definition *runnerdef.Definition) []home.Grant {
	grants := []home.Grant{home.QueryRunnerEngine}
	if definition.Definer != "" && definition.Definer != s.account.Name {
		grants = append(grants, home.SetDefiner(definition.Definer))
	}
	if definition.Security == runnerdef.None {
		grants = append(grants, home.SecurityNone)
	}
	return grants
}

// runnerFilter returns a test for the runners that the session may see. It
// asks about as few grants as it can, and serves one listing.
func (s *session) runnerFilter(ctx context.Context) func(runnerdef.Name) bool {
	const privilege = "SHOW TABLES"
	seesAll := s.account.Sees(ctx, home.Everywhere(privilege))
	return func(name runnerdef.Name) bool {
		if isTemporary(name) {
			return name.Database == s.temporaryDatabase
		}
		return seesAll || s.account.Sees(ctx, home.OnDatabase(privilege, name.Database)) ||
			s.account.Sees(ctx, home.OnTable(privilege, name.Database, name.Table))
	}
}

// visibleRunners lists the attached runners that the session may see.
func (s *session) visibleRunners(ctx context.Context) []engine.Table {
	visible := s.runnerFilter(ctx)
	return slices.DeleteFunc(s.proxy.engine.Tables(), func(table engine.Table) bool {
		return table.Detached || !visible(table.Name)
	})
}
