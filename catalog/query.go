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
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// Query is a SELECT that reads no ClickHouse table.
type Query struct {
	env  *environment
	sql  string
	tree *pg.SelectStmt
	// ReadsCatalog says that it names a table which only the catalog has.
	ReadsCatalog bool

	// plan is the last one made, for the parameter types in declared.
	plan     *eval.Plan
	declared []pgtypes.OID
}

// Parse returns nil for a statement that is not a SELECT in PostgreSQL's
// syntax, or that reads a ClickHouse table.
func Parse(session Session, text string, rules sqllex.Rules) (*Query, error) {
	q := &Query{env: &environment{session: session, mentioned: map[string]bool{}}}
	if q.env.startsOnClickHouse(text, rules) {
		return nil, nil
	}
	q.sql = standardized(text, rules)
	tree, err := pgtree.Parse(q.sql)
	if err != nil {
		if sqlstate.Of(err).Code == sqlstate.StatementTooComplex || namesCatalogTable(text, rules) {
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

// tableAt reads the name that follows a FROM, and returns the token after it.
func tableAt(scanner sqllex.Scanner) (schemaName, name string, next sqllex.Token) {
	for next = scanner.Next(); next.IsName(); next = scanner.Next() {
		schemaName, name = name, next.Value()
		if next.Kind == sqllex.Word {
			name = strings.ToLower(name)
		}
		if next = scanner.Next(); !next.Is(".") {
			break
		}
	}
	return schemaName, name, next
}

// startsOnClickHouse spares most forwarded queries a parse: those whose outer
// FROM names a table that is neither ours nor, for want of a WITH, their own.
func (e *environment) startsOnClickHouse(text string, rules sqllex.Rules) bool {
	scanner, depth := sqllex.NewScanner(text, rules), 0
	var previous sqllex.Token
	for token := scanner.Next(); token.Kind != sqllex.EOF &&
		!token.Is("WITH"); previous, token = token, scanner.Next() {
		depth += token.Nesting()
		if depth > 0 || !token.Is("FROM") || previous.IsAny("DISTINCT", "ROWS", "AS", ".") {
			continue
		}
		schemaName, name, next := tableAt(scanner)
		if name == "" || next.Is("(") || eval.QuoteName(name) != name ||
			schemaName == catalogSchema || schemaName == informationSchema {
			return false
		}
		memory, _ := e.memoryTable(schemaName, name)
		return memory == nil && findBuiltin(schemaName, name) == nil
	}
	return false
}

// isOnlyOurs reports whether a table is in pg_catalog. ClickHouse has an
// information_schema of its own, for the queries that it runs.
func isOnlyOurs(schemaName, name string) bool {
	return schemaName != informationSchema && findBuiltin(schemaName, name) != nil
}

func namesCatalogTable(text string, rules sqllex.Rules) bool {
	scanner := sqllex.NewScanner(text, rules)
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		if !token.IsAny("FROM", "JOIN") {
			continue
		}
		if schemaName, name, _ := tableAt(scanner); isOnlyOurs(schemaName, name) {
			return true
		}
	}
	return false
}

// standardized returns text as PostgreSQL's parser is to read it: with
// standard strings, and without a closing FORMAT clause.
func standardized(text string, rules sqllex.Rules) string {
	text = sqllex.WithStandardStrings(text, rules)
	var last [3]sqllex.Token
	scanner := sqllex.NewScanner(text, sqllex.Standard)
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		last = [3]sqllex.Token{last[1], last[2], token}
	}
	if last[1].Is("FORMAT") && last[2].Kind == sqllex.Word && !last[0].IsAny("SELECT", "BY", ",", ".", "AS") {
		return text[:last[1].Start]
	}
	return text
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
			q.ReadsCatalog = true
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

// MaySuitClickHouse reports whether Plan failed for something that ClickHouse
// may have: a function, a type, or its own rules for names.
func MaySuitClickHouse(err error) bool {
	return errors.Is(err, eval.ErrUnsupported) || strings.HasPrefix(string(sqlstate.Of(err).Code), "42")
}
