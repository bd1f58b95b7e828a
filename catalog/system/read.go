package system

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// MayRead reports whether a client's statement can read tables, and has the name
// of one that we add or add to.
func MayRead(generic *translate.Generic) bool {
	switch generic.Verb {
	case "SELECT", "EXPLAIN", "DESCRIBE", "DESC", "CREATE", "REPLACE":
	case "INSERT":
		if sqlkind.InspectInsert(generic.Text, generic.Rules).Source != sqlkind.FromQuery {
			return false
		}
	default:
		return false
	}
	scanner := sqllex.NewScanner(generic.Text, generic.Rules)
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		// Every name in question has an underscore.
		if token.IsName() && strings.Contains(token.Text, "_") && isSupplied(Database, token.Folded()) {
			return true
		}
	}
	return false
}

// isSupplied reports whether a table has rows that ClickHouse lacks.
func isSupplied(database, name string) bool {
	return database == Database && name == QueryLog || Find(database, name) != nil
}

// Reader gives one user's ClickHouse queries the rows of our tables.
type Reader struct {
	Viewer  Viewer
	Account *home.Account
	Home    *home.Server
}

// Supply returns a query, which is the ClickHouse text of generic, with its references
// to our tables pointed at their rows. zone is the session's time zone.
func (r *Reader) Supply(
	ctx context.Context, query chconn.Query, generic *translate.Generic, zone chconn.Setting,
) (chconn.Query, error) {
	use, err := translate.NewTableUse(query.Text)
	if err != nil {
		return query, err
	}
	// A view reads its tables later, inside ClickHouse, which has only its own query log.
	makesView := strings.HasSuffix(generic.Command(), "VIEW")
	for _, reference := range scan.Reads(query.Text, sqllex.ClickHouse) {
		if !isSupplied(cmp.Or(reference.Database, query.Database), reference.Table) ||
			makesView && reference.Table == QueryLog {
			continue
		}
		if makesView {
			return query, cherr.Errorf(cherr.NotImplemented,
				"A view cannot read system.%s, which is clickrunner's table and not ClickHouse's", reference.Table)
		}
		read := tableRead{Reader: r, query: &query, use: use, reference: reference, zone: zone}
		source, err := read.source(ctx)
		if err != nil {
			return query, err
		}
		use.Replace(reference, source)
	}
	query.Text = use.Text()
	if len(query.External) > 0 {
		// It cannot run again from the query log, so a replay must pass it over.
		query.Purpose = chconn.Internal
	}
	return query, nil
}

// tableRead is one place where a query reads a system table.
type tableRead struct {
	*Reader
	query     *chconn.Query
	use       *translate.TableUse
	reference scan.Reference
	zone      chconn.Setting
}

// source returns what stands in the table's place.
func (r *tableRead) source(ctx context.Context) (string, error) {
	table := Find(Database, r.reference.Table)
	switch {
	case table == nil:
		return r.queryLog(ctx)
	case table.over != nil:
		return r.fromHistory(ctx, r.neededColumns(table.Columns), table.over)
	}
	columns, limit := r.neededColumns(table.Columns), r.use.RowLimit(r.reference)
	return r.attach(func(send func(*chblock.Block) error) error {
		block, err := table.newBlock(columns)
		flush := func() error {
			defer block.Reset()
			return send(block)
		}
		if err == nil {
			err = flush() // the first block has only the columns
		}
		if err == nil {
			err = table.fill(ctx, r.Viewer, block, limit, flush)
		}
		if err != nil || block.Rows() == 0 {
			return err
		}
		return flush()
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
