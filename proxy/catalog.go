package proxy

import (
	"context"
	"strings"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/catalog/system"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/proxy/forward"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

// catalogStatement is a query that the catalog answers.
type catalogStatement struct {
	query   *catalog.Query
	generic *translate.Generic
	home    *forward.Forwarder
}

// Describe implements wire.Statement.
func (c catalogStatement) Describe(ctx context.Context, declared []pgtypes.OID) (wire.Description, error) {
	plan, err := c.query.Plan(ctx, declared)
	if err != nil {
		return wire.Description{}, err
	}
	return wire.Description{Params: plan.Params, Fields: plan.Fields}, nil
}

// Execute implements wire.Statement.
func (c catalogStatement) Execute(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
	plan, err := c.query.Plan(ctx, pgtypes.TypesOf(params))
	if err != nil {
		return wire.Result{}, err
	}
	c.home.NoteDifferences(ctx, c.generic, params)
	rows, err := plan.Execute(ctx, params)
	return wire.Result{Command: "SELECT", Counted: true, Rows: rows}, err
}

// catalogSession is a session as the catalog.Session.
type catalogSession struct{ *session }

func (s catalogSession) Identity() catalog.Identity {
	return catalog.Identity{
		User: s.account.Name, Database: s.database, Schema: s.values.Database, PID: s.client.PID(), Zone: s.values.Zone,
		ISOIntervals: s.values.ISOIntervals,
		ServerStart:  s.proxy.started, TransactionStart: s.activity.snapshot().TransactionStart,
	}
}

// Schema lists the same tables throughout a block that asks for one snapshot and cannot change them, as pg_dump's does.
func (s catalogSession) Schema() schema.Reader {
	if !s.tx.open || !s.values.ReadOnly || strings.HasPrefix(s.values.Text("transaction_isolation"), "read ") {
		return s.home.Schema
	}
	if s.tx.tables == nil {
		s.tx.tables = new(s.home.Schema.Frozen())
	}
	return *s.tx.tables
}

func (s catalogSession) OwnTables(ctx context.Context) []catalog.OwnTable {
	return append(system.Listed(ctx, s.control), s.home.TemporaryTables()...)
}

func (s catalogSession) MemoryTable(name schema.Name) *catalog.MemoryTable {
	return system.InMemory(s.control, name)
}

func (s catalogSession) Granted(ctx context.Context, privilege string, on schema.Name, column string) bool {
	grant := home.Everywhere(privilege)
	switch {
	case column != "":
		grant = home.OnTable(privilege, on.Database, on.Table, column)
	case on.Table != "":
		grant = home.OnTable(privilege, on.Database, on.Table)
	case on.Database != "":
		grant = home.OnDatabase(privilege, on.Database)
	}
	return s.account.Sees(ctx, grant)
}

func (s catalogSession) Setting(ctx context.Context, name string) (string, error) {
	return s.currentSetting(ctx, name)
}

func (s catalogSession) SetConfig(ctx context.Context, name, value string, local bool) (string, error) {
	return s.setConfig(ctx, name, value, local)
}

func (s catalogSession) Settings() (settings []catalog.Setting) {
	for _, p := range s.values.All() {
		settings = append(settings, catalog.Setting{
			Name: p.Name, Value: p.Value, Description: p.Description, Reset: s.initial.Text(p.Name), Fixed: p.Fixed,
		})
	}
	return settings
}

func (s catalogSession) Backends() []catalog.Backend { return s.proxy.backendsOf(s.account.Name) }
