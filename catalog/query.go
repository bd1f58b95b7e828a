package catalog

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"

	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/pgtree"
	"github.com/clickrunner/clickrunner/translate/scan"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// Query is a SELECT that reads no ClickHouse table.
type Query struct {
	env  *environment
	sql  string
	tree *pg.SelectStmt
	// readsCatalog says that it names a table which only the catalog has.
	readsCatalog bool

	// plan is the last one made, for the parameter types in declared.
	plan     *eval.Plan
	declared []pgtypes.OID
}

// Parse returns nil for a statement that is not a SELECT in PostgreSQL's
// syntax, or that reads a ClickHouse table.
func Parse(ctx context.Context, session Session, text string, rules sqllex.Rules) (*Query, error) {
	q := &Query{env: &environment{session: session, mentioned: map[string]bool{}}}
	if q.env.startsOnClickHouse(text, rules) {
		return nil, nil
	}
	q.sql = standardized(text, rules)
	work := quota.Of(ctx)
	before := work.Held()
	query, err := q.parse(ctx, text, rules)
	if query == nil {
		work.Keep(before)
	}
	return query, err
}

// parse returns q if it is the catalog's.
func (q *Query) parse(ctx context.Context, text string, rules sqllex.Rules) (*Query, error) {
	tree, err := pgtree.Parse(ctx, q.sql)
	if err != nil {
		if pgtree.Halted(ctx, err) || slices.ContainsFunc(catalogTables(text, rules), isOnlyOurs) {
			return nil, err
		}
		return nil, nil
	}
	q.tree = tree.GetSelectStmt()
	if q.tree == nil || q.tree.IntoClause != nil {
		return nil, nil
	}
	if len(q.tree.FromClause) == 0 && !mentionsTables(text, rules) || q.readsOwnTablesOnly() {
		return q, nil
	}
	return nil, nil
}

// mentionsTables spares a query such as SELECT 1 the walk through its tree.
func mentionsTables(text string, rules sqllex.Rules) bool {
	scanner := sqllex.NewScanner(text, rules)
	return scanner.Mentions("FROM", "TABLE")
}

// startsOnClickHouse spares most forwarded queries a parse: those whose outer
// FROM names a table that is neither ours nor, for want of a WITH, their own.
func (e *environment) startsOnClickHouse(text string, rules sqllex.Rules) bool {
	if scanner := sqllex.NewScanner(text, rules); scanner.Next().Is("WITH") {
		return false
	}
	for table := range scan.Tables(text, rules) {
		if table.Nested || table.Role == scan.Set {
			continue
		}
		schemaName, name := table.FoldedDatabase, table.FoldedTable
		if table.Role != scan.Source || sem.QuoteName(name) != name ||
			schemaName == catalogSchema || schemaName == informationSchema {
			return false
		}
		memory, _ := e.memoryTable(schemaName, name)
		return memory == nil && findBuiltin(schemaName, name) == nil
	}
	return false
}

// catalogTables lists the tables of the catalog's that text reads.
func catalogTables(text string, rules sqllex.Rules) []scan.Reference {
	return where(scan.Reads(text, rules), func(table scan.Reference) bool {
		return table.Role == scan.Source && findBuiltin(table.FoldedDatabase, table.FoldedTable) != nil
	})
}

// isOnlyOurs reports whether one of the catalog's tables is in pg_catalog.
// ClickHouse has an information_schema of its own, for the queries that it runs.
func isOnlyOurs(table scan.Reference) bool { return table.FoldedDatabase != informationSchema }

// standardized returns text as PostgreSQL's parser is to read it.
func standardized(text string, rules sqllex.Rules) string {
	return scan.WithoutFormat(sqllex.WithStandardStrings(text, rules), sqllex.Standard)
}

// readsOwnTablesOnly also notes which names the query mentions.
func (q *Query) readsOwnTablesOnly() bool {
	var tables []*pg.RangeVar
	defined, bare, anyColumn := map[string]bool{}, map[string]bool{}, false
	pgtree.Walk(q.tree, func(node proto.Message) bool {
		switch n := node.(type) {
		case *pg.RangeVar:
			tables, anyColumn = append(tables, n), anyColumn || len(n.Alias.GetColnames()) > 0
		case *pg.CommonTableExpr:
			defined[n.Ctename] = true
		case *pg.String:
			q.env.mentioned[n.Sval] = true
		case *pg.ColumnRef:
			bare[n.Fields[len(n.Fields)-1].GetString_().GetSval()] = true
		case *pg.A_Star:
			anyColumn = true
		case *pg.JoinExpr:
			anyColumn = anyColumn || n.IsNatural || n.Alias != nil
		}
		return true
	})
	// A table's own name, used as a value, is its whole row.
	if anyColumn || slices.ContainsFunc(tables, func(table *pg.RangeVar) bool {
		return bare[cmp.Or(table.Alias.GetAliasname(), table.Relname)]
	}) {
		q.env.mentioned = nil
	}
	return !slices.ContainsFunc(tables, func(table *pg.RangeVar) bool {
		switch schemaName := table.Schemaname; {
		case schemaName == "" && defined[table.Relname]:
			return false
		case schemaName == catalogSchema || schemaName == informationSchema ||
			findBuiltin(schemaName, table.Relname) != nil:
			q.readsCatalog = true
			return false
		}
		memory, _ := q.env.memoryTable(table.Schemaname, table.Relname)
		return memory == nil
	})
}

// Plan binds the query for the parameter types that the client gave.
func (q *Query) Plan(ctx context.Context, declared []pgtypes.OID) (*eval.Plan, error) {
	if q.plan == nil || !slices.Equal(declared, q.declared) && !slices.Equal(declared, q.plan.Params) {
		plan, err := eval.Prepare(ctx, q.env, q.sql, q.tree, declared)
		if err != nil {
			return nil, err
		}
		q.plan, q.declared = plan, slices.Clone(declared)
	}
	return q.plan, nil
}

// SuitsCatalog reports whether the catalog is to answer the query: always if it
// reads the catalog's own tables, and otherwise if it has all that the query names.
// It reads no table.
func (q *Query) SuitsCatalog(ctx context.Context, declared []pgtypes.OID) bool {
	if q.readsCatalog {
		return true
	}
	plan, err := q.Plan(ctx, declared)
	if err != nil {
		return !MaySuitClickHouse(err)
	}
	return !plan.Partial || plan.Volatile
}

// MaySuitClickHouse reports whether Plan failed for something that ClickHouse
// may have: a function, a type, its own rules for names, or a date that only its translation reads.
func MaySuitClickHouse(err error) bool {
	code := sqlstate.Of(err).Code
	return errors.Is(err, eval.ErrUnsupported) ||
		strings.HasPrefix(string(code), "42") || code == sqlstate.InvalidDatetimeFormat
}
