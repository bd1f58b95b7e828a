package dialect

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// Index is a skipping index. ClickHouse names it within its table, and PostgreSQL within the schema.
type Index struct {
	Table, Name string
	// Key is its expressions, as ClickHouse writes them.
	Key string
}

// indexMethods are PostgreSQL's that can be stood in for, and the types that the catalog then shows.
var indexMethods = wordSet("btree hash brin gin minmax bloom_filter set")

// indexKey is one item of CREATE INDEX.
type indexKey struct {
	name, sql  string
	typ        sqlType
	isComputed bool
	// hashable says that it is no array which can hold NULL, as a Bloom filter needs.
	hashable bool
}

// createIndex makes a skipping index. One with WHERE or INCLUDE covers all rows and only its keys,
// which changes no answer.
func (c *compiler) createIndex(node *pg.IndexStmt) *Translation {
	switch {
	case node.Unique:
		panic(failure{err: sqlstate.Errorf(sqlstate.FeatureNotSupported,
			"a UNIQUE index is not supported, since ClickHouse would not enforce it").
			WithHint("Without UNIQUE, it becomes a skipping index.")})
	case !indexMethods[node.AccessMethod]:
		panic(refuse("an index with the method " + node.AccessMethod))
	}
	table := ownRows(c.table(node.Relation), "CREATE INDEX")
	c.frame.source = newSource("", table.Name, c.tableColumns(table, ""), nil)
	if node.WhereClause != nil {
		c.condition(node.WhereClause)
	}
	keys := mapped(node.IndexParams, func(item *pg.Node) indexKey { return c.indexKey(table, item.GetIndexElem()) })
	name, isTaken := c.indexName(node.Idxname, table, keys)
	if isTaken && node.IfNotExists {
		return c.statements(nothing)
	} else if isTaken {
		panic(invalid(sqlstate.DuplicateTable, "relation %q already exists", name))
	}
	alter, quoted := "ALTER TABLE "+table.Qualified(), sqllex.QuoteName(name)
	values := mapped(keys, func(key indexKey) string { return key.sql })
	t := c.statements(
		alter+" ADD INDEX "+quoted+" "+call("", values...)+" TYPE "+indexType(node.AccessMethod, keys)+" GRANULARITY 1",
		alter+" MATERIALIZE INDEX "+quoted+" SETTINGS mutations_sync = 2")
	if slices.ContainsFunc(keys, func(key indexKey) bool { return key.isComputed }) {
		// A mutation that fails is retried for ever, so the expressions are tried first.
		t.Count = "SELECT sum(" + call("ignore", values...) + ") FROM " + table.Qualified()
	}
	return t
}

func (c *compiler) indexKey(table *Table, item *pg.IndexElem) indexKey {
	if item.Expr == nil {
		column := c.targetNamed(table, c.spellings(item.Name)[0])
		if column.typ.opaque ||
			column.native.Contains(chtype.Map, chtype.Tuple, chtype.JSON, chtype.Dynamic, chtype.Variant) {
			panic(refuse("an index without a ClickHouse TYPE on a column of type " + column.Type))
		}
		hashable := !column.typ.array || !column.native.Contains(chtype.Nullable)
		return indexKey{name: column.Name, sql: column.quoted(), typ: column.typ, hashable: hashable}
	}
	pgtree.Walk(item.Expr, func(node proto.Message) bool {
		switch node := node.(type) {
		case *pg.SubLink:
			panic(invalid(sqlstate.FeatureNotSupported, "cannot use subquery in index expression"))
		case *pg.Node:
			// Its translation could depend on the session's zone or on the clock.
			if (node.GetColumnRef() != nil || node.GetFuncCall() != nil || node.GetTypeCast() != nil ||
				node.GetSqlvalueFunction() != nil) && c.expr(node).typ.element().isMoment() {
				panic(refuse("an index on an expression with a date or a time"))
			}
		}
		return true
	})
	value := c.expr(item.Expr)
	if c.seen.volatile > 0 {
		panic(invalid(sqlstate.InvalidObjectDefinition, "functions in index expression must be marked IMMUTABLE"))
	}
	key := indexKey{name: "expr", sql: value.sql, typ: value.typ, isComputed: true, hashable: !value.typ.array}
	if called := item.Expr.GetFuncCall(); called != nil {
		key.name = pgtree.LastName(called.Funcname)
	}
	return key
}

// indexName makes a name as PostgreSQL does, if none is given.
func (c *compiler) indexName(given string, table *Table, keys []indexKey) (name string, isTaken bool) {
	indexes := must(c.Environment.Indexes(table.Database))
	taken := func(name string) bool {
		return slices.ContainsFunc(indexes, func(index Index) bool { return index.Name == name })
	}
	if given != "" {
		return given, taken(given)
	}
	stem := table.Name + "_" + strings.Join(mapped(keys, func(key indexKey) string { return key.name }), "_") + "_idx"
	name = stem
	for number := 1; taken(name); number++ {
		name = stem + itoa(number)
	}
	return name, false
}

// indexType picks what serves the keys: a Bloom filter for values that are looked up whole, else their range.
func indexType(method string, keys []indexKey) string {
	all := func(test func(indexKey) bool) bool {
		return !slices.ContainsFunc(keys, func(key indexKey) bool { return !test(key) })
	}
	isLookedUp := func(k indexKey) bool {
		return k.hashable && (k.typ.element().isText() || k.typ.element().is(pgtypes.UUID))
	}
	isHashable := func(k indexKey) bool { return isLookedUp(k) || k.hashable && k.typ.element().isInteger() }
	// The range of floats leaves NaN out, so its rows would be skipped.
	isRanged := func(k indexKey) bool { return !k.typ.array && !k.typ.isFloat() && !k.typ.isJSON() }
	wantsHash := method == "hash" || method == "gin" || method == "bloom_filter"
	wantsRange := method == "brin" || method == "minmax"
	switch {
	case all(isHashable) && (wantsHash || !all(isRanged)), all(isLookedUp) && !wantsRange:
		return "bloom_filter"
	case all(isRanged):
		return "minmax"
	}
	return "set(100)"
}

func (c *compiler) dropIndexes(node *pg.DropStmt) *Translation {
	statements := []string{nothing}
	for _, object := range node.Objects {
		names := c.spellings(pgtree.Names(object.GetList().GetItems())...)
		name := names[len(names)-1]
		databases := []string{"", c.Session.Database}
		if len(names) > 1 {
			databases = []string{c.databaseNamed(names[len(names)-2])}
		}
		if statement := c.dropIndex(databases, name); statement != "" {
			statements = append(statements, statement)
		} else if !node.MissingOk {
			panic(invalid(sqlstate.UndefinedObject, "index %q does not exist", name.folded))
		}
	}
	return c.statements(statements[min(1, len(statements)-1):]...)
}

// dropIndex returns "" if none of the databases has such an index.
func (c *compiler) dropIndex(databases []string, name identifier) string {
	for _, database := range databases {
		found := matches(name, must(c.Environment.Indexes(database)), func(index Index) string { return index.Name })
		if len(found) > 1 {
			panic(failure{err: sqlstate.Errorf(sqlstate.InvalidName, "several tables have an index %q", name.folded).
				WithHint("Name the table: DROP INDEX name ON table.")})
		} else if found != nil {
			return "ALTER TABLE " + qualified(database, found[0].Table) +
				" DROP INDEX " + sqllex.QuoteName(found[0].Name)
		}
	}
	return ""
}

// dropIndexesOn returns the commands, each with its comma, for the indexes that go with a dropped column.
func (a *alteration) dropIndexesOn(column string) (commands string) {
	for _, index := range must(a.Environment.Indexes(a.table.Database)) {
		if index.Table == a.table.Name && renamed(index.Key, []string{column}, "_") != index.Key {
			commands += "DROP INDEX IF EXISTS " + sqllex.QuoteName(index.Name) + ", "
		}
	}
	return commands
}

// analyze only checks that the tables exist: ClickHouse keeps its statistics as it writes.
func (c *compiler) analyze(node *pg.VacuumStmt) *Translation {
	if node.IsVacuumcmd {
		panic(refuse("VACUUM"))
	}
	for _, item := range node.Rels {
		table := c.table(item.GetVacuumRelation().Relation)
		for _, column := range pgtree.Names(item.GetVacuumRelation().VaCols) {
			c.targetNamed(table, c.spellings(column)[0])
		}
	}
	t := c.statements(nothing)
	t.Command = "ANALYZE"
	return t
}
