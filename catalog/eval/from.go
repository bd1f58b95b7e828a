package eval

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// Guesses at the size of what is not a table, for ordering joins.
const (
	subquerySize = 100
	functionSize = 20
)

// maxRelations bounds a FROM clause, whose planning is cubic.
const maxRelations = 100

// fromItem is a bound part of a FROM clause.
type fromItem struct {
	names
	join join
}

func (b *binder) from(nodes []*pg.Node, outer *scope) (all fromItem) {
	for _, node := range nodes {
		item := b.fromItem(node, outer, all.names)
		all = fromItem{all.plus(item.names), all.join.plus(item.join)}
	}
	return all
}

// fromItem binds one item. Before is what it may refer to if it is lateral.
func (b *binder) fromItem(node *pg.Node, outer *scope, before names) fromItem {
	if len(before.relations) >= maxRelations {
		fail(sqlstate.StatementTooComplex, "a catalog query can join at most %d relations", maxRelations)
	}
	lateral := &scope{names: before, parent: outer}
	switch n := node.Node.(type) {
	case *pg.Node_RangeVar:
		return b.namedRelation(n.RangeVar, outer)
	case *pg.Node_RangeSubselect:
		if n.RangeSubselect.Lateral {
			outer = lateral
		}
		inner := b.derived(n.RangeSubselect.Subquery.GetSelectStmt(), outer)
		return b.relation(relation{}, n.RangeSubselect.Alias, inner.columns, inner.source())
	case *pg.Node_RangeFunction:
		return b.functionRelation(n.RangeFunction, lateral)
	case *pg.Node_JoinExpr:
		return b.joinExpr(n.JoinExpr, outer, before)
	}
	lack("%s", pgtree.Kind(node))
	return fromItem{}
}

// relation gives a source its slot and its names.
func (b *binder) relation(named relation, alias *pg.Alias, outputs []output, from *source) fromItem {
	b.grow(len(outputs))
	from.slot = b.newSlot()
	from.slots = []int{from.slot}
	for i, o := range outputs {
		named.columns = append(named.columns, column{
			name: o.name, value: readColumn(o.shape, from.slot, i), system: o.system,
		})
	}
	return fromItem{aliased(named, alias), join{sources: []*source{from}}}
}

func aliased(named relation, alias *pg.Alias) names {
	if alias != nil {
		if len(alias.Colnames) > len(named.columns) {
			fail(sqlstate.InvalidColumnReference, "table %q has %d columns available but %d columns specified",
				alias.Aliasname, len(named.columns), len(alias.Colnames))
		}
		named = relation{name: alias.Aliasname, columns: slices.Clone(named.columns)}
		for i, name := range pgtree.Names(alias.Colnames) {
			named.columns[i].name = name
		}
	}
	return names{relations: []relation{named}, columns: named.columns}
}

func (b *binder) namedRelation(n *pg.RangeVar, outer *scope) fromItem {
	for s := outer; s != nil && n.Schemaname == ""; s = s.parent {
		if common := s.with[n.Relname]; common != nil {
			common.readers++
			b.reads = append(b.reads, common.outer...)
			return b.relation(relation{name: n.Relname}, n.Alias, common.columns, common.source())
		}
	}
	table := b.env.Table(n.Schemaname, n.Relname)
	if table == nil {
		name := n.Relname
		if n.Schemaname != "" {
			name = n.Schemaname + "." + name
		}
		b.failAt(n.Location, sqlstate.UndefinedTable, "relation %q does not exist", name)
	}
	outputs := make([]output, len(table.Fields))
	for i, field := range table.Fields {
		outputs[i] = output{
			name: field.Name, shape: shape{typ: field.Type, modifier: field.Modifier},
			system: i >= len(outputs)-table.System,
		}
	}
	from := &source{size: table.Size, table: table, rows: b.remembered(nil, table.Rows)}
	return b.relation(relation{schema: table.Schema, name: table.Name}, n.Alias, outputs, from)
}

// remembered computes rows again only when an outer row has moved.
func (b *binder) remembered(outer []*expr, compute func(*Run) *Rows) func(*Run) *Rows {
	id := b.newMemo()
	return func(r *Run) *Rows {
		m, fresh := r.recall(id, outer)
		if !fresh {
			m.rows = compute(r)
		}
		return m.rows
	}
}

func (b *binder) joinExpr(n *pg.JoinExpr, outer *scope, before names) fromItem {
	left := b.fromItem(n.Larg, outer, before)
	if n.Jointype == pg.JoinType_JOIN_INNER || n.Jointype == pg.JoinType_JOIN_LEFT {
		before = before.plus(left.names)
	}
	right := b.fromItem(n.Rarg, outer, before)
	joined := fromItem{names: left.plus(right.names)}
	var on []*expr
	if n.Quals != nil {
		on = conjuncts(b.condition(n.Quals, &scope{names: joined.names, parent: outer}, "JOIN/ON"))
	} else {
		joined.columns, on = b.using(n, left.columns, right.columns)
	}
	switch n.Jointype {
	case pg.JoinType_JOIN_LEFT:
		joined.join = left.join.plus(b.optional(right.join.where(on)))
	case pg.JoinType_JOIN_RIGHT:
		joined.join = right.join.plus(b.optional(left.join.where(on)))
	case pg.JoinType_JOIN_FULL:
		joined.join = b.fullJoin(left.join, right.join, on)
	default:
		joined.join = left.join.plus(right.join).where(on)
	}
	if n.JoinUsingAlias != nil {
		lack("an alias on USING")
	}
	if n.Alias != nil {
		joined.names = aliased(relation{columns: joined.columns}, n.Alias)
	}
	return joined
}

// using returns the columns and the conditions of a USING or NATURAL join.
func (b *binder) using(n *pg.JoinExpr, left, right []column) (columns []column, on []*expr) {
	shared := pgtree.Names(n.UsingClause)
	for _, c := range left {
		b.folder.ticks(len(right))
		if n.IsNatural && !c.system && findColumn(right, c.name) != nil {
			shared = append(shared, c.name)
		}
	}
	for _, name := range shared {
		b.grow(1)
		pair := []*expr{findColumn(left, name), findColumn(right, name)}
		if slices.Contains(pair, nil) {
			fail(sqlstate.UndefinedColumn, "column %q specified in USING clause does not exist in both tables", name)
		}
		on = append(on, b.operator("=", pair[0], pair[1]))
		b.unify("JOIN/USING", pair)
		merged := pair[0]
		switch n.Jointype {
		case pg.JoinType_JOIN_RIGHT:
			merged = pair[1]
		case pg.JoinType_JOIN_FULL:
			merged = b.coalesce(pair)
		}
		columns = append(columns, column{name: name, value: merged})
	}
	others := slices.DeleteFunc(slices.Concat(left, right), func(c column) bool {
		return slices.Contains(shared, c.name)
	})
	return append(columns, others...), on
}

func conjuncts(e *expr) (terms []*expr) {
	if e.role != conjunction {
		return []*expr{e}
	}
	for _, arg := range e.args {
		terms = append(terms, conjuncts(arg)...)
	}
	return terms
}
