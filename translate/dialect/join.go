package dialect

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// enclosure says how a source is put in a subquery.
type enclosure struct {
	// nullable makes each column one whose default is NULL. ClickHouse fills an
	// outer join with defaults, and its setting for NULLs would also change the
	// meaning of views, and is closed to a read-only user.
	nullable bool
	// keyed adds a constant column to join on.
	keyed bool
	where string
}

// enclose puts a source in a subquery that passes on the columns that are used.
func (c *compiler) enclose(inner *source, how enclosure) (outer *source, key string) {
	if inner.readsOuter && c.frame.correlated() != nil {
		panic(refuse("a reference to an outer query from within this join"))
	}
	table, keyName := c.newName("_t"), c.newName("_c")
	passed := map[*column]*column{}
	var order []*column
	aliasAt := func(position int) string { return keyName + "_" + itoa(position) }
	pass := func(original *column) *column {
		if passed[original] == nil {
			value := original.value.movedTo(table + "." + aliasAt(len(order)))
			value.nullable = value.nullable || how.nullable
			passed[original] = &column{
				name: original.name, hidden: original.hidden,
				computed: original.computed, value: value, inner: original,
			}
			order = append(order, passed[original])
		}
		return passed[original]
	}
	outer = &source{columns: mapped(inner.columns, pass)}
	outer.relations = mapped(inner.relations, func(r *relation) *relation {
		return &relation{r.name, mapped(r.columns, pass), r.isScalar, r.optional}
	})
	outer.text = func() string {
		var list []string
		for i, col := range order {
			value := col.inner.value
			if col.used {
				if how.nullable {
					c.differ(filledJoin, !value.nullable)
					value = value.orNull()
				}
				list = append(list, value.sql+" AS "+aliasAt(i))
			}
		}
		if how.keyed || list == nil {
			list = append(list, "materialize(1) AS "+keyName)
		}
		return "(SELECT " + strings.Join(list, ", ") + " FROM " +
			inner.text() + clause("WHERE", how.where) + ") AS " + table
	}
	return outer, table + "." + keyName
}

// combine joins two sources.
func combine(left, right *source, kind joinKind, condition string) *source {
	for _, r := range right.relations {
		if r.name != "" && slices.ContainsFunc(left.relations, func(l *relation) bool { return l.name == r.name }) {
			panic(reject(sqlstate.DuplicateAlias, "table name %q specified more than once", r.name))
		}
	}
	switch {
	case right.lateral:
		kind.keywords = when(kind.fillsRight, "LEFT ") + "ARRAY JOIN"
	case right.condition != "" && (right.hasOneRow || kind.fillsRight):
		kind, condition = joinKinds[pg.JoinType_JOIN_LEFT], right.condition
	case right.condition != "":
		kind, condition = joinKinds[pg.JoinType_JOIN_INNER], right.condition
	}
	for _, r := range left.relations {
		r.optional = r.optional || kind.fillsLeft
	}
	for _, r := range right.relations {
		r.optional = r.optional || kind.fillsRight
	}
	return &source{
		relations: slices.Concat(left.relations, right.relations),
		columns:   slices.Concat(left.columns, right.columns),
		text: func() string {
			if kind == crossJoin {
				left.fetchRows()
			}
			global := when(left.first != nil && condition != "", "GLOBAL ")
			return left.text() + " " + global + kind.keywords + " " + right.text() + clause("ON", condition)
		},
		first:      left.first,
		joined:     true,
		lateral:    left.lateral,
		preserves:  left.preserves || kind.fillsLeft,
		readsOuter: left.readsOuter || right.readsOuter,
	}
}

// joinKind is how a join is written, and which sides it fills with NULLs where they have no row.
type joinKind struct {
	keywords              string
	fillsLeft, fillsRight bool
}

var crossJoin = joinKind{keywords: "CROSS JOIN"}

// ALL is spelled out, since a setting can make ANY the default.
var joinKinds = map[pg.JoinType]joinKind{
	pg.JoinType_JOIN_INNER: {"ALL INNER JOIN", false, false}, pg.JoinType_JOIN_LEFT: {"ALL LEFT JOIN", false, true},
	pg.JoinType_JOIN_RIGHT: {"ALL RIGHT JOIN", true, false}, pg.JoinType_JOIN_FULL: {"ALL FULL JOIN", true, true},
}

func (c *compiler) join(node *pg.JoinExpr) *source {
	left := c.fromItem(node.Larg, nil)
	right := c.fromItem(node.Rarg, left)
	var joined *source
	if right.lateral || right.condition != "" {
		joined = c.lateralJoin(node, left, right)
	} else {
		joined = c.tableJoin(node, left, right)
	}
	if node.Alias != nil {
		joined.rename(node.Alias.Aliasname, pgtree.Names(node.Alias.Colnames))
	}
	return joined
}

func (c *compiler) tableJoin(node *pg.JoinExpr, left, right *source) *source {
	shared := sharedColumns(node, left, right)
	kind := joinKinds[node.Jointype]
	fillsLeft, fillsRight := kind.fillsLeft, kind.fillsRight
	// ClickHouse's outer joins need an equality between the sides.
	keyed := (fillsLeft || fillsRight) && len(shared) == 0 && !c.hasEquality(node.Quals, left, right)
	var leftKey, rightKey string
	if fillsLeft || keyed {
		left, leftKey = c.enclose(left, enclosure{nullable: fillsLeft, keyed: keyed})
	}
	if fillsRight || keyed || right.joined {
		right, rightKey = c.enclose(right, enclosure{nullable: fillsRight, keyed: keyed})
	}
	var conditions []string
	if keyed {
		conditions = append(conditions, leftKey+" = "+rightKey)
	}
	both := combine(left, right, crossJoin, "")
	c.frame.joining = true
	if node.Quals != nil {
		c.seeing(both, func() { conditions = append(conditions, c.condition(node.Quals).asFilter()) })
	}
	var merged []*column
	for _, name := range shared {
		l, r := usingColumn(left, name), usingColumn(right, name)
		conditions = append(conditions, c.compare("=", l.read(), r.read()).sql)
		merged = append(merged, &column{name: l.name, value: c.mergedValue(node.Jointype, l.value, r.value)})
		both.columns = slices.DeleteFunc(both.columns, func(c *column) bool { return c == l || c == r })
	}
	c.frame.joining = false
	if conditions == nil {
		kind = crossJoin
	}
	joined := combine(left, right, kind, strings.Join(conditions, " AND "))
	joined.columns = append(merged, both.columns...)
	if alias := node.JoinUsingAlias; alias != nil {
		named := &source{relations: []*relation{{name: alias.Aliasname, columns: merged}}}
		joined.relations = combine(joined, named, crossJoin, "").relations
	}
	return joined
}

// sharedColumns returns the names in USING, or those that NATURAL implies.
func sharedColumns(node *pg.JoinExpr, left, right *source) []string {
	names := pgtree.Names(node.UsingClause)
	for _, l := range left.columns {
		if node.IsNatural && !l.hidden && slices.ContainsFunc(right.columns, func(r *column) bool {
			return r.name == l.name
		}) {
			names = append(names, l.name)
		}
	}
	return names
}

func usingColumn(s *source, name string) *column {
	found := matches(identifier{name, name}, s.columns, columnName)
	if found == nil {
		found = matches(identifier{name, name}, s.columns, func(c *column) string { return strings.ToLower(c.name) })
	}
	if len(found) != 1 {
		panic(reject(sqlstate.UndefinedColumn, "column %q specified in USING clause must be in each table once", name))
	}
	return found[0]
}

func (c *compiler) mergedValue(kind pg.JoinType, left, right expr) expr {
	typ, _ := commonType([]expr{left, right})
	switch kind {
	case pg.JoinType_JOIN_FULL:
		return c.coalesce([]expr{left, right})
	case pg.JoinType_JOIN_RIGHT:
		return c.coerce(right, typ)
	}
	return c.coerce(left, typ)
}

// hasEquality reports whether a join condition requires a column of each side to be equal.
func (c *compiler) hasEquality(condition *pg.Node, left, right *source) bool {
	if and := condition.GetBoolExpr(); and != nil && and.Boolop == pg.BoolExprType_AND_EXPR {
		return slices.ContainsFunc(and.Args, func(part *pg.Node) bool { return c.hasEquality(part, left, right) })
	}
	equality := condition.GetAExpr()
	if equality.GetKind() != pg.A_Expr_Kind_AEXPR_OP || pgtree.LastName(equality.Name) != "=" {
		return false
	}
	within := func(operand *pg.Node, s *source) (found bool) {
		if ref := operand.GetColumnRef(); ref != nil {
			current, outer := c.frame, c.frame.source
			attempt(func() { found = c.seeing(s, func() { c.columnRef(ref) }) })
			c.frame, current.source = current, outer
		}
		return found
	}
	return within(equality.Lexpr, left) && within(equality.Rexpr, right) ||
		within(equality.Lexpr, right) && within(equality.Rexpr, left)
}

// lateralJoin joins each row with a function or a subquery of it.
func (c *compiler) lateralJoin(node *pg.JoinExpr, left, right *source) *source {
	always := node.Quals == nil || node.Quals.GetAConst().GetBoolval().GetBoolval()
	switch {
	case node.IsNatural || node.UsingClause != nil:
	case node.Jointype == pg.JoinType_JOIN_LEFT && always:
		return combine(left, right, joinKinds[node.Jointype], "")
	case node.Jointype == pg.JoinType_JOIN_LEFT && right.condition != "" && !right.hasOneRow:
		c.frame.joining = true
		c.seeing(combine(left, right, crossJoin, ""), func() {
			right.condition += " AND " + c.condition(node.Quals).asFilter()
		})
		c.frame.joining = false
		return combine(left, right, joinKinds[node.Jointype], "")
	case node.Jointype == pg.JoinType_JOIN_INNER:
		joined := combine(left, right, crossJoin, "")
		if !always {
			var where string
			c.seeing(joined, func() { where = c.condition(node.Quals).asFilter() })
			joined, _ = c.enclose(joined, enclosure{where: where})
		}
		return joined
	}
	panic(refuse("this join with a function or a subquery of the other side"))
}

// regrouped turns a, b JOIN LATERAL x into (a CROSS JOIN b) JOIN LATERAL x, where x sees a.
// It returns nil for an item that has no such join, or whose meaning that would change.
func regrouped(before, item *pg.Node, needed bool) *pg.Node {
	join := item.GetJoinExpr()
	if join == nil {
		if !needed {
			return nil
		}
		return joinNode(&pg.JoinExpr{Jointype: pg.JoinType_JOIN_INNER, Larg: before, Rarg: item})
	}
	if joinKinds[join.Jointype].fillsLeft || join.Alias != nil || join.IsNatural || join.UsingClause != nil {
		return nil
	}
	left := regrouped(before, join.Larg,
		needed || join.Rarg.GetRangeSubselect().GetLateral() || join.Rarg.GetRangeFunction() != nil)
	if left == nil {
		return nil
	}
	return joinNode(&pg.JoinExpr{Jointype: join.Jointype, Larg: left, Rarg: join.Rarg, Quals: join.Quals})
}

func joinNode(join *pg.JoinExpr) *pg.Node { return &pg.Node{Node: &pg.Node_JoinExpr{JoinExpr: join}} }
