package proxy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate"
)

const (
	systemDatabase  = "system"
	loaderTableName = "asynchronous_loader"
	queryLogTable   = "query_log"
)

// systemTable is a table that clickrunner adds to the database system. It has
// either rows in memory or a query over the job history.
type systemTable struct {
	name    string
	columns []schema.Column
	// each sends the rows that a session may see, in the named columns, at most
	// limit of them unless that is 0. The first block is empty.
	each func(ctx context.Context, s *session, columns []string, limit int, send func(*chblock.Block) error) error
	// over returns the table as a query on a source of history rows.
	over func(history string) string
}

var systemTables = sync.OnceValue(func() []*systemTable {
	return []*systemTable{loaderTable(), runnersTable(), runnerLogTable(), runnerStatsTable()}
})

// findSystemTable returns nil for a table that is not ours.
func findSystemTable(name string) *systemTable {
	tables := systemTables()
	if i := slices.IndexFunc(tables, func(table *systemTable) bool { return table.name == name }); i >= 0 {
		return tables[i]
	}
	return nil
}

func isSystemTable(name runnerdef.Name) bool {
	return name.Database == systemDatabase && findSystemTable(name.Table) != nil
}

// mayReadSystemTable spares most queries a closer look.
func mayReadSystemTable(text string) bool {
	return strings.Contains(text, "query_runner") ||
		strings.Contains(text, queryLogTable) || strings.Contains(text, loaderTableName)
}

// withSystemTables points a query's references to our system tables at their data.
func (s *session) withSystemTables(ctx context.Context, query *chconn.Query) error {
	if !mayReadSystemTable(query.Text) {
		return nil
	}
	references, err := systemReferences(query)
	if len(references) == 0 {
		return err
	}
	use, err := translate.NewTableUse(query.Text)
	if err != nil {
		return err
	}
	for _, reference := range references {
		read := tableRead{session: s, query: query, use: use, reference: reference}
		source, err := read.source(ctx)
		if err != nil {
			return err
		}
		use.Replace(reference, source)
	}
	query.Text = use.Text()
	if len(query.External) > 0 {
		// It cannot run again from the query log, so a replay must pass it over.
		query.Purpose = chconn.Internal
	}
	return nil
}

// systemReferences finds our tables where a query reads them now. A view would
// read them later, inside ClickHouse, which has only its own query log.
func systemReferences(query *chconn.Query) ([]translate.Reference, error) {
	verb := sqlkind.Verb(query.Text, sqllex.ClickHouse)
	switch verb {
	case "SELECT", "EXPLAIN", "DESCRIBE", "DESC", "CREATE", "REPLACE":
	case "INSERT":
		if sqlkind.InspectInsert(query.Text, sqllex.ClickHouse).Source != sqlkind.FromQuery {
			return nil, nil
		}
	default:
		return nil, nil
	}
	references := slices.DeleteFunc(translate.References(query.Text, sqllex.ClickHouse),
		func(reference translate.Reference) bool {
			inSystem := reference.Database == systemDatabase ||
				reference.Database == "" && query.Database == systemDatabase
			return !inSystem || reference.Table != queryLogTable && findSystemTable(reference.Table) == nil
		})
	if verb != "CREATE" && verb != "REPLACE" ||
		!strings.HasSuffix(translate.NewGeneric(query.Text, sqllex.ClickHouse).Command(), "VIEW") {
		return references, nil
	}
	for _, reference := range references {
		if reference.Table != queryLogTable {
			return nil, cherr.Errorf(cherr.NotImplemented,
				"A view cannot read system.%s, which is clickrunner's table and not ClickHouse's", reference.Table)
		}
	}
	return nil, nil
}

// tableRead is one place where a query reads a system table.
type tableRead struct {
	session   *session
	query     *chconn.Query
	use       *translate.TableUse
	reference translate.Reference
}

// source returns what stands in the table's place.
func (r *tableRead) source(ctx context.Context) (string, error) {
	table := findSystemTable(r.reference.Table)
	switch {
	case table == nil:
		return r.queryLog(ctx)
	case table.over != nil:
		return r.fromHistory(ctx, r.neededColumns(table.columns), table.over)
	}
	columns, limit := r.neededColumns(table.columns), r.use.RowLimit(r.reference)
	return r.attach(func(send func(*chblock.Block) error) error {
		return table.each(ctx, r.session, columns, limit, send)
	}), nil
}

// neededColumns leaves out what the query cannot read. One column must stay.
func (r *tableRead) neededColumns(columns []schema.Column) (names []string) {
	for _, column := range columns {
		if r.use.Names(column.Name) || column.InStar() && r.use.MayRead(column.Name) {
			names = append(names, column.Name)
		}
	}
	if len(names) == 0 {
		return []string{columns[0].Name}
	}
	return names
}

// attach adds an external table to the query, and returns its name.
func (r *tableRead) attach(blocks func(send func(*chblock.Block) error) error) string {
	name := fmt.Sprint("_clickrunner_", r.reference.Table, "_", len(r.query.External))
	r.query.External = append(r.query.External, chconn.Table{Name: name, Blocks: blocks})
	return name
}

// withoutExternalRows keeps only the columns of a query's external tables, for
// a query that is described and not run.
func withoutExternalRows(tables []chconn.Table) {
	for i, table := range tables {
		tables[i].Blocks = func(send func(*chblock.Block) error) error {
			var outcome error
			enough := cherr.Errorf(cherr.QueryWasCancelled, "Only the columns are needed")
			err := table.Blocks(func(header *chblock.Block) error {
				outcome = send(header)
				return enough
			})
			if err == error(enough) { //nolint:errorlint // it is this very error or another one
				return outcome
			}
			return err
		}
	}
}
