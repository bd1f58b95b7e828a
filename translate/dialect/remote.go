package dialect

import (
	"cmp"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// A query whose first table is Distributed is sent whole to each shard, which would then look for the other
// tables among its own. So joins and IN are GLOBAL: the server reads the other side and sends its rows along.
// What has no GLOBAL form is computed by the server itself, from rows that it fetches.

func (t *Table) mayBeRemote() bool { return schema.MayBeRemote(t.Engine) }

// remoteTable is a table in FROM whose rows may be on other servers.
type remoteTable struct {
	// fetched says that only its rows come from there.
	fetched bool
}

// fetchRows keeps a query's work off the shards of its first table.
func (s *source) fetchRows() {
	if s != nil && s.first != nil {
		s.first.fetched = true
	}
}

func (c *compiler) tableSource(table *Table, alias string) *source {
	columns, text := c.tableColumns(table, alias+"."), table.Qualified()+" AS "+alias
	s := &source{columns: columns, text: func() string { return text }}
	for _, col := range columns {
		col.table = s
	}
	c.readsView = c.readsView || table.Engine == schema.ViewEngine
	if table.ReadsRemote {
		// Such a view is like a subquery: only conditions on it reach the shards.
		c.readsRemote = true
		c.relyOn("skip_unavailable_shards")
		return s
	}
	if !table.mayBeRemote() && cmp.Or(c.settingValue("allow_experimental_parallel_reading_from_replicas"), "0") == "0" {
		return s
	}
	c.readsRemote, s.first = true, &remoteTable{}
	c.relyOn("skip_unavailable_shards")
	s.text = func() string {
		if !s.first.fetched {
			return text
		}
		var used []string
		for _, col := range columns {
			if col.used {
				used = append(used, sqllex.QuoteName(col.name))
			}
		}
		return "(SELECT " + cmp.Or(strings.Join(used, ", "), "1") + " FROM " + table.Qualified() + ") AS " + alias
	}
	return s
}

// global comes before a join or an IN with a subquery.
func (c *compiler) global() string { return when(c.readsRemote, "GLOBAL ") }

// ownRows returns a table that a statement changes. A Distributed one has no rows of its own,
// and ClickHouse would report a TRUNCATE or an ALTER of it as done.
func ownRows(table *Table, command string) *Table {
	if table.Engine == "Distributed" {
		panic(failure{err: sqlstate.Errorf(sqlstate.FeatureNotSupported,
			"%s of the Distributed table %q is not supported", command, table.Name).
			WithHint("Run it on the shards' tables, with ON CLUSTER or a runner. " +
				"SET dialect = 'clickhouse' changes just the Distributed table.")})
	}
	return table
}
