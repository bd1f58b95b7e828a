package schema

import (
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// ViewEngine is the engine of a view that keeps no rows.
const ViewEngine = "View"

// These can pass a query on to other servers, if only through a table behind them.
var (
	remoteEngines   = []string{"Distributed", "Merge", "Buffer", "MaterializedView", "Alias", "Proxy", "TableProxy"}
	remoteFunctions = []string{"remote", "remotesecure", "cluster", "clusterallreplicas", "merge"}
)

// MayBeRemote reports whether a table with that engine may have its rows on other servers.
func MayBeRemote(engine string) bool { return slices.Contains(remoteEngines, engine) }

// Sources lists, once each, the tables that a view's SELECT reads. ClickHouse has given each its database.
func Sources(query string) (tables []Name) {
	for _, read := range scan.Reads(query, sqllex.ClickHouse) {
		if name := (Name{read.Database, read.Table}); name.Database != "" && !slices.Contains(tables, name) {
			tables = append(tables, name)
		}
	}
	return tables
}

func callsRemoteFunction(query string) bool {
	for read := range scan.Tables(query, sqllex.ClickHouse) {
		if read.Role == scan.Function && slices.Contains(remoteFunctions, read.FoldedTable) {
			return true
		}
	}
	return false
}

// ReadsRemote reports whether a view, or one behind it, may read rows on other servers.
// So may any that reads a table which the user does not see.
func (r Reader) ReadsRemote(ctx context.Context, view Name) (bool, error) {
	const query = "SELECT engine, as_select FROM system.tables " +
		"WHERE database = {database:String} AND name = {table:String}"
	type definition struct {
		Engine string `ch:"engine"`
		Select string `ch:"as_select"`
	}
	return r.cache.remoteViews.get(ctx, r, view, func(ctx context.Context) (bool, error) {
		reached := []Name{view}
		for i := 0; i < len(reached); i++ {
			var found definition
			err := each(ctx, r, query, func(row definition) { found = row },
				chconn.StringParam("database", reached[i].Database), chconn.StringParam("table", reached[i].Table))
			if err != nil {
				return false, err
			}
			if found.Engine == "" || MayBeRemote(found.Engine) || callsRemoteFunction(found.Select) {
				return true, nil
			}
			for _, source := range Sources(found.Select) {
				if !slices.Contains(reached, source) {
					reached = append(reached, source)
				}
			}
		}
		return false, nil
	})
}
