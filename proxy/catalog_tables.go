package proxy

import (
	"context"
	"strings"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/typemap"
)

func (s catalogSession) OwnTables(ctx context.Context) (tables []catalog.OwnTable) {
	for _, table := range systemTables() {
		tables = append(tables, catalog.OwnTable{Columns: table.columns, Table: schema.Table{
			Name: schema.Name{Database: systemDatabase, Table: table.name}, Engine: systemEngine,
		}})
	}
	for _, runner := range s.visibleRunners(ctx) {
		if runner.Definition == nil || runner.Temporary {
			continue
		}
		tables = append(tables, catalog.OwnTable{Columns: columnsOf(runner.Definition), Table: schema.Table{
			Name:   schema.Name{Database: runner.Name.Database, Table: runner.Name.Table},
			Engine: "QueryRunner", Comment: runner.Definition.Comment,
		}})
	}
	return tables
}

func (s catalogSession) MemoryTable(name schema.Name) *catalog.MemoryTable {
	table := findSystemTable(name.Table)
	if name.Database != systemDatabase || table == nil || table.each == nil {
		return nil
	}
	return &catalog.MemoryTable{Columns: table.columns,
		Read: func(ctx context.Context, names []string) ([][]pgtypes.Value, error) {
			columns, encoder := make([][]pgtypes.Value, len(names)), typemap.NewEncoder(s.values.Zone)
			return columns, table.each(ctx, s.session, names, 0, func(block *chblock.Block) error {
				if len(columns[0])*len(columns) > maxSnapshotValues {
					return sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
						"system.%s is too large to read without ClickHouse", table.name).
						WithHint("Select fewer columns, or use system.query_runners for the counts.")
				}
				for i, column := range block.Columns {
					for row := range block.Rows() {
						value, err := encoder.Value(column, row)
						if err != nil {
							return err
						}
						columns[i] = append(columns[i], value)
					}
				}
				return nil
			})
		}}
}

// The catalog holds every value that it reads, so a long backlog is left to
// ClickHouse whenever that is there.
const (
	longBacklog       = 5000
	maxSnapshotValues = 4_000_000
)

func (s *session) readsLongBacklog(ctx context.Context, text string) bool {
	if !strings.Contains(text, loaderTableName) {
		return false
	}
	var pending int64
	for _, runner := range s.visibleRunners(ctx) {
		pending += runner.Pending
	}
	return pending > longBacklog && s.proxy.home.Ping(ctx) == nil
}
