package proxy

import (
	"cmp"
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/catalog/system"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/secrets"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/wire"
)

// catalogStatement is a query that the catalog answers.
type catalogStatement struct{ query *catalog.Query }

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
	rows, err := plan.Execute(ctx, params)
	return wire.Result{Command: "SELECT", Counted: true, Rows: rows}, err
}

// catalogSession is a session as the catalog.Session.
type catalogSession struct{ *session }

func (s catalogSession) Identity() catalog.Identity {
	return catalog.Identity{
		User: s.account.Name, Database: s.database, Schema: s.values.Database, PID: s.client.PID(), Zone: s.values.Zone,
		ServerStart: s.proxy.started, TransactionStart: s.activity.snapshot().transactionStart,
	}
}

func (s catalogSession) Schema() schema.Reader { return s.home.Schema }

func (s catalogSession) OwnTables(ctx context.Context) []catalog.OwnTable {
	return system.Listed(ctx, s.control)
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
	for p := range s.values.All() {
		settings = append(settings, catalog.Setting{
			Name: p.Name, Value: p.Value, Description: p.Description, Reset: s.initial.Text(p.Name), Fixed: p.Fixed,
		})
	}
	return settings
}

var restingStates = map[wire.TxStatus]string{
	wire.TxIdle: "idle", wire.TxOpen: "idle in transaction", wire.TxFailed: "idle in transaction (aborted)",
}

func (s catalogSession) Backends() (backends []catalog.Backend) {
	for _, other := range s.proxy.sessionsOf(s.account.Name) {
		state := other.activity.snapshot()
		backend := catalog.Backend{
			PID: other.client.PID(), Address: other.address, Database: other.database, Application: state.application,
			State: restingStates[state.status], Query: secrets.MaskWith(state.query, sqllex.Standard),
			Start: state.opened, QueryStart: state.queryStart, StateChange: state.rested,
			Cancel: other.client.Cancel, Terminate: other.client.Terminate,
		}
		if state.running {
			backend.State, backend.StateChange = "active", state.queryStart
		}
		if state.running || state.status != wire.TxIdle {
			backend.TransactionStart = state.transactionStart
		}
		backends = append(backends, backend)
	}
	slices.SortFunc(backends, func(a, b catalog.Backend) int { return cmp.Compare(a.PID, b.PID) })
	return backends
}
