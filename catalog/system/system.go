// Package system is the tables that clickrunner adds to the database system.
// Each shows a user only what engine/control lets them see. The catalog reads
// those in memory itself, and ClickHouse is sent the rows that a query needs.
package system

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/schedule"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate"
)

const (
	// Database is where the tables are.
	Database = "system"
	// Engine is the engine that they are said to have.
	Engine = "Virtual"
	// QueryLog is ClickHouse's own table, to which we add the queries of runners.
	QueryLog = "query_log"
)

// Viewer is what one user may see.
type Viewer interface {
	Runners(ctx context.Context) []engine.Table
	// CheckHasQueues fails where only the runners' definitions are known.
	CheckHasQueues() error
	Recount(ctx context.Context)
	Jobs(ctx context.Context) iter.Seq[*engine.JobInfo]
	PendingJobs(ctx context.Context) iter.Seq[*engine.PendingJob]
	Schedules(ctx context.Context) []schedule.Status
	Replicas(ctx context.Context) []engine.ReplicaHealth
	History(ctx context.Context) (control.History, error)
}

// Table has either rows in memory or a query over the job history.
type Table struct {
	Name    string
	Columns []schema.Column
	// leadersOnly are the columns that a standby cannot fill. If they are all, it cannot even count the rows.
	leadersOnly []schema.Column
	// fill adds a viewer's rows to a block with some of the columns: at most
	// limit of them, unless that is 0. It calls full whenever it has a block's worth.
	fill func(ctx context.Context, viewer Viewer, block *chblock.Block, limit int, full func() error) error
	// over returns the table as a query on a source of history rows.
	over func(rows string) string
}

// Tables lists the tables, which must not be changed. MayRead relies on an underscore in each name.
var Tables = sync.OnceValue(func() []*Table {
	return []*Table{
		loaderTable().onLeader(), runnersTable().onLeaderFrom("is_stopped"), jobsTable().onLeader(),
		historyTable("query_runner_log", history.Columns(), func(rows string) string {
			return "SELECT * FROM " + rows
		}),
		historyTable("query_runner_stats", history.StatsColumns(), history.StatsQuery),
		schedulesTable().onLeader(), clustersTable(),
	}
})

func (t *Table) onLeader() *Table { return t.onLeaderFrom(t.Columns[0].Name) }

func (t *Table) onLeaderFrom(column string) *Table {
	t.leadersOnly = t.Columns[slices.IndexFunc(t.Columns, func(c schema.Column) bool { return c.Name == column }):]
	return t
}

// needsLeader reports whether a standby would give a wrong answer for a block's columns.
func (t *Table) needsLeader(block *chblock.Block) bool {
	return len(t.leadersOnly) == len(t.Columns) ||
		slices.ContainsFunc(block.Columns, func(wanted *chblock.Column) bool {
			return slices.ContainsFunc(t.leadersOnly, func(c schema.Column) bool { return c.Name == wanted.Name })
		})
}

// refusal adds to a standby's error which columns it does have.
func (t *Table) refusal(err error) error {
	if len(t.leadersOnly) == len(t.Columns) {
		return err
	}
	report := *sqlstate.Of(err)
	report.Detail = "A standby has the columns of system." + t.Name + " that come before " + t.leadersOnly[0].Name + "."
	return &report
}

// Find returns nil for a table that is not one of ours.
func Find(database, name string) *Table {
	for _, table := range Tables() {
		if database == Database && table.Name == name {
			return table
		}
	}
	return nil
}

// Has reports whether a table is one of ours.
func Has(name runnerdef.Name) bool { return Find(name.Database, name.Table) != nil }

// ShowCreate is the table's CREATE statement.
func (t *Table) ShowCreate() string {
	declarations := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		declarations[i] = "    `" + column.Name + "` " + column.Type
		if column.Comment != "" {
			declarations[i] += " COMMENT " + sqllex.QuoteString(column.Comment)
		}
	}
	return "CREATE TABLE system." + t.Name + "\n(\n" + strings.Join(declarations, ",\n") + "\n)\nENGINE = " + Engine
}

// Listed returns our tables and a viewer's runners, for the catalog to list.
func Listed(ctx context.Context, viewer Viewer) (tables []catalog.OwnTable) {
	for _, table := range Tables() {
		tables = append(tables, catalog.OwnTable{Columns: table.Columns, Table: schema.Table{
			Name: schema.Name{Database: Database, Table: table.Name}, Engine: Engine,
		}})
	}
	for _, runner := range viewer.Runners(ctx) {
		if runner.Definition == nil {
			continue
		}
		if runner.Temporary {
			runner.Name.Database = catalog.TemporarySchema
		}
		tables = append(tables, catalog.OwnTable{Columns: RunnerColumns(runner.Definition), Table: schema.Table{
			Name: schema.Name(runner.Name), Engine: translate.RunnerEngine, Comment: runner.Definition.Comment,
		}})
	}
	return tables
}

// RunnerColumns returns a runner's columns as those of any other table.
func RunnerColumns(definition *runnerdef.Definition) (columns []schema.Column) {
	for _, c := range definition.Columns {
		columns = append(columns, schema.Column{
			Name: c.Name, Type: c.Type, Comment: c.Comment, DefaultKind: c.DefaultKind, Default: c.Default,
		})
	}
	return columns
}
