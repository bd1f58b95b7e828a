package dialect

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// source is an item of a FROM clause.
type source struct {
	// relations are what qualified names can refer to, and columns what bare ones can.
	relations []*relation
	columns   []*column
	// text is written last, when it is known which columns are used.
	text func() string
	// joined says that the text is more than one table, and preserves that it
	// has a RIGHT or FULL JOIN.
	joined, preserves bool
	// first is the first table, if its rows may be on other servers.
	first *remoteTable
	// readsOuter says that the text refers to an enclosing query.
	readsOuter bool
	// lateral says that the text is an ARRAY JOIN, to follow what it refers to.
	lateral bool
	// condition joins a LATERAL subquery, which hasOneRow for each outer row if it is one group.
	condition string
	hasOneRow bool
}

type relation struct {
	name    string
	columns []*column
	// isScalar marks the values of a function, for which the relation's name stands.
	isScalar bool
	// optional says that an outer join may have no row of it.
	optional bool
}

type column struct {
	name   string
	value  expr
	hidden bool
	// computed marks a MATERIALIZED or ALIAS column, or an expression that an alias stands for.
	computed bool
	used     bool
	// inner is the column of an enclosed source that this one passes on.
	inner *column
	// table is the source of a table's own column.
	table *source
}

// tableOf returns the table in which the column's text names it, or nil if that is a subquery.
func (c *column) tableOf() *source {
	if c.inner != nil && c.inner.value.sql == c.value.sql {
		return c.inner.tableOf()
	}
	return c.table
}

func (c *column) read() expr {
	for link := c; link != nil; link = link.inner {
		link.used = true
	}
	return c.value
}

func columnName(c *column) string { return c.name }

// newSource makes a source of one relation, renamed by its alias if it has one.
func newSource(text, name string, columns []*column, alias *pg.Alias) *source {
	s := &source{columns: columns, text: func() string { return text }}
	s.rename(cmp.Or(alias.GetAliasname(), name), pgtree.Names(alias.GetColnames()))
	return s
}

func (s *source) rename(name string, columnNames []string) {
	if len(columnNames) > len(s.columns) {
		panic(invalid(sqlstate.InvalidColumnReference,
			"table %q has %d columns available but %d columns specified", name, len(s.columns), len(columnNames)))
	}
	s.columns = slices.Clone(s.columns)
	for i, columnName := range columnNames {
		s.columns[i] = &column{name: columnName, value: s.columns[i].value, inner: s.columns[i]}
	}
	s.relations = []*relation{{name: name, columns: s.columns}}
}

// findTable looks a table up as spelled, then in lower case. It returns nil if there is none.
func (c *compiler) findTable(node *pg.RangeVar) *Table {
	folded := slices.DeleteFunc([]string{
		node.Catalogname, node.Schemaname, node.Relname,
	}, func(name string) bool { return name == "" })
	return c.lookUp(c.identifiers(node.Location, folded...))
}

func (c *compiler) lookUp(names []identifier) *Table {
	var database identifier
	name := names[len(names)-1]
	if len(names) > 1 {
		database = names[len(names)-2]
	}
	for _, inDatabase := range slices.Compact([]string{database.spelled, database.folded}) {
		for _, spelling := range slices.Compact([]string{name.spelled, name.folded}) {
			if table := must(c.Environment.Table(inDatabase, spelling)); table != nil {
				return table
			}
		}
	}
	return nil
}

func (c *compiler) table(node *pg.RangeVar) *Table {
	table := c.findTable(node)
	switch {
	case table != nil:
		c.onClickHouseTables = c.onClickHouseTables || !table.FromPostgres
		if table.Database == "" && c.defining && c.creates != nil {
			panic(refuse("a view of a temporary table"))
		}
		return table
	case node.Schemaname == "pg_catalog" || node.Schemaname == "" && strings.HasPrefix(node.Relname, "pg_"):
		panic(refuse("reading " + node.Relname + " in this statement"))
	}
	missing := noSuchTable(strings.TrimPrefix(node.Schemaname+"."+node.Relname, "."))
	missing.Position = pgtree.Position(c.Text, node.Location)
	if node.Schemaname == "public" {
		missing.Hint = "Schemas are ClickHouse's databases. This session's is " +
			strconv.Quote(c.Session.Database) + "."
	}
	panic(failure{err: missing})
}

func noSuchTable(name string) *sqlstate.Error {
	return cherr.Errorf(cherr.UnknownTable, "relation %q does not exist", name).Report()
}

// qualified is a table's name in ClickHouse text.
func qualified(database, name string) string {
	if database == "" {
		return sqllex.QuoteName(name)
	}
	return sqllex.QuoteName(database) + "." + sqllex.QuoteName(name)
}

// Qualified is the name of the table in ClickHouse text.
func (t *Table) Qualified() string { return qualified(t.Database, t.Name) }

// tableColumns makes the columns of a table, whose texts start with prefix.
func (c *compiler) tableColumns(table *Table, prefix string) []*column {
	c.widestTable = max(c.widestTable, len(table.Columns))
	return mapped(table.Columns, func(stored Column) *column {
		return &column{
			name: stored.Name, hidden: stored.Hidden && (!stored.Computed || c.Session.Dumps),
			computed: stored.Computed,
			value:    c.storedColumn(prefix+sqllex.QuoteName(stored.Name), newTarget(stored)),
		}
	})
}

// from compiles a FROM clause. It returns nil for an empty one.
func (c *compiler) from(items []*pg.Node) *source {
	for i := len(items) - 1; i > 0; i-- {
		if items[i].GetJoinExpr() == nil {
			continue
		}
		before := items[0]
		for _, item := range items[1:i] {
			before = joinNode(&pg.JoinExpr{Jointype: pg.JoinType_JOIN_INNER, Larg: before, Rarg: item})
		}
		if joined := regrouped(before, items[i], false); joined != nil {
			items = append([]*pg.Node{joined}, items[i+1:]...)
			break
		}
	}
	var all *source
	for _, item := range items {
		next := c.fromItem(item, all)
		switch {
		case all == nil:
			all = next
			continue
		case next.preserves:
			next, _ = c.enclose(next, enclosure{})
		}
		c.step(len(all.columns) * 8) // each join has a list of all the columns before it
		all = combine(all, next, crossJoin, "")
	}
	return all
}

// fromItem compiles one item, which may refer to the columns before it if it is a function.
func (c *compiler) fromItem(node *pg.Node, before *source) *source {
	earlier, outerReferences := c.seen, c.frame.outerReferences
	s := c.sourceOf(node, before)
	c.step(len(s.columns) * nameCost)
	if before != nil && len(before.columns)+len(s.columns) > maxJoinedColumns || len(s.columns) > maxJoinedColumns {
		panic(invalid(sqlstate.ProgramLimitExceeded, "joins can have at most %d columns", maxJoinedColumns))
	}
	s.readsOuter = c.frame.outerReferences > outerReferences
	c.frame.volatileRows = c.frame.volatileRows || c.seen.volatile > earlier.volatile
	return s
}

func (c *compiler) sourceOf(node *pg.Node, before *source) *source {
	switch item := node.GetNode().(type) {
	case *pg.Node_RangeVar:
		return c.namedSource(item.RangeVar)
	case *pg.Node_RangeSubselect:
		return c.subquerySource(item.RangeSubselect, before)
	case *pg.Node_RangeFunction:
		return c.functionSource(item.RangeFunction, before)
	case *pg.Node_JoinExpr:
		return c.join(item.JoinExpr)
	case *pg.Node_RangeTableSample:
		sample := item.RangeTableSample
		if sample.Repeatable != nil || len(sample.Args) != 1 {
			panic(refuse("TABLESAMPLE with REPEATABLE"))
		}
		chosen := "100 * " + c.invoke("random").sql + " < " + c.coerce(c.expr(sample.Args[0]), float8Type).sql
		sampled, _ := c.enclose(c.fromItem(sample.Relation, nil), enclosure{where: chosen})
		return sampled
	}
	panic(refuse(nodeName(node)))
}

func (c *compiler) namedSource(node *pg.RangeVar) *source {
	alias := c.newName("_t")
	if shared := c.frame.findShared(node); shared != nil {
		c.readShared(shared, node)
		return newSource(shared.sqlName+" AS "+alias, node.Relname, columnsOf(shared.columns, alias), node.Alias)
	}
	table := c.table(node)
	s := c.tableSource(table, alias)
	s.rename(cmp.Or(node.Alias.GetAliasname(), table.Name), pgtree.Names(node.Alias.GetColnames()))
	return s
}

func (c *compiler) subquerySource(node *pg.RangeSubselect, before *source) *source {
	var q *query
	if node.Lateral && before != nil {
		if s := c.lateralValues(node, before); s != nil {
			return s
		}
		c.seeing(before, func() { q = c.subquery(node.Subquery, false) })
	} else {
		q = c.settledQuery(node.Subquery)
	}
	if q.correlation != nil {
		return c.lateralSource(q, node.Alias)
	}
	c.exportForms(q)
	alias := c.newName("_t")
	return newSource("("+q.text()+") AS "+alias, "", columnsOf(q.columns, alias), node.Alias)
}

// seeing compiles with the columns of s in scope, and reports whether any was used.
func (c *compiler) seeing(s *source, compile func()) bool {
	f := c.frame
	outer, references := f.source, f.references
	f.source = s
	compile()
	f.source = outer
	return f.references > references
}

// findColumn returns the nearest column with a bare name, or nil.
func (c *compiler) findColumn(name identifier) *column {
	return c.search(name, func(s *source) []*column { return matches(name, s.columns, columnName) })
}

// search looks through the enclosing queries, and brings what it finds into the subqueries on the way.
func (c *compiler) search(name identifier, candidates func(*source) []*column) *column {
	var path []*frame
	for f := c.frame; f != nil; path, f = append(path, f), f.parent {
		var found []*column
		if f.source != nil {
			found = candidates(f.source)
		}
		if len(found) > 1 {
			panic(reject(sqlstate.AmbiguousColumn, "column reference %q is ambiguous", name.folded))
		} else if found == nil {
			continue
		}
		f.references++
		if f.filtering {
			f.reads = append(f.reads, found[0])
		}
		// The way leads through pairs of a subquery and the frame around it.
		for i := len(path) - 1; i >= 0; i -= 2 {
			if i == 0 || path[i].correlation == nil || !path[i-1].selects {
				panic(refuse("a reference to an outer query from a UNION, WITH, VALUES or subquery in FROM"))
			}
			found[0] = path[i].correlation.pass(found[0])
			path[i-1].references++
			path[i-1].outerReferences++
		}
		return found[0]
	}
	return nil
}

func (s *source) relationsNamed(name identifier) []*relation {
	return matches(name, s.relations, func(r *relation) string { return r.name })
}

func (c *compiler) columnRef(node *pg.ColumnRef) *column {
	names := c.identifiers(node.Location, pgtree.Names(node.Fields)...)
	name := names[len(names)-1]
	var found *column
	if len(names) == 1 {
		if found = c.findColumn(name); found != nil {
			c.noteShadow(name)
		}
	} else {
		found = c.search(name, func(s *source) (columns []*column) {
			for _, r := range s.relationsNamed(names[len(names)-2]) {
				columns = append(columns, matches(name, r.columns, columnName)...)
			}
			return columns
		})
	}
	var whole []*relation
	if len(names) == 1 && c.frame.source != nil {
		whole = c.frame.source.relationsNamed(name)
	}
	switch {
	case found != nil:
		return found
	case whole != nil && whole[0].isScalar:
		return &column{name: name.folded, value: whole[0].columns[0].read()}
	case whole != nil, name.folded == "":
		panic(refuse("a whole row as a value"))
	}
	if len(names) == 1 {
		if found = c.aliased(name); found != nil {
			return found
		}
	}
	for f := c.frame.parent; f != nil && len(names) == 1; f = f.parent {
		if f.source != nil && f.source.relationsNamed(name) != nil {
			panic(refuse("a whole row as a value"))
		}
	}
	c.foreignColumn(names)
	missing := sqlstate.Errorf(sqlstate.UndefinedColumn,
		"column %q does not exist", strings.Join(pgtree.Names(node.Fields), "."))
	missing.Position = pgtree.Position(c.Text, node.Location)
	panic(failure{err: missing, rejected: true})
}

// star returns the columns that * or table.* stands for.
func (c *compiler) star(node *pg.ColumnRef) []*column {
	s := c.frame.source
	if s == nil && len(node.Fields) > 1 {
		panic(refuse("* of a table that is not in the subquery's own FROM"))
	} else if s == nil {
		panic(reject(sqlstate.SyntaxError, "SELECT * with no tables specified is not valid"))
	}
	columns := s.columns
	if names := c.identifiers(node.Location, pgtree.Names(node.Fields)...); len(names) > 1 {
		relations := s.relationsNamed(names[len(names)-2])
		if len(relations) == 0 && c.frame.parent.parent != nil {
			panic(refuse("* of a table that is not in the subquery's own FROM"))
		} else if len(relations) != 1 {
			panic(reject(sqlstate.UndefinedTable, "missing FROM-clause entry for table %q", names[len(names)-2].folded))
		}
		columns = relations[0].columns
	}
	columns = slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return c.hidden })
	c.differ(computedColumns, slices.ContainsFunc(columns, func(c *column) bool { return c.computed }))
	return columns
}
