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
	if c.frame.correlated() != nil && strings.Contains(inner.text(), c.frame.correlated().table+".") {
		panic(refuse("a reference to an outer query from within this join"))
	}
	table, keyName := c.newName("_t"), c.newName("_c")
	passed := map[*column]*column{}
	var order []*column
	pass := func(original *column) *column {
		if passed[original] == nil {
			value := original.value.as(table+"."+keyName+"_"+itoa(len(order)), original.value.typ)
			value.nullable = value.nullable || how.nullable
			passed[original] = &column{name: original.name, hidden: original.hidden, value: value, inner: original}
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
		for _, col := range order {
			value := col.inner.value
			if col.used {
				if how.nullable {
					value = value.orNull()
				}
				list = append(list, value.sql+" AS "+strings.TrimPrefix(col.value.sql, table+"."))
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
func combine(left, right *source, kind, condition string) *source {
	for _, r := range right.relations {
		if r.name != "" && slices.ContainsFunc(left.relations, func(l *relation) bool { return l.name == r.name }) {
			panic(reject(sqlstate.DuplicateAlias, "table name %q specified more than once", r.name))
		}
	}
	switch {
	case right.lateral:
		kind = strings.Replace(strings.TrimPrefix(kind, "CROSS "), "JOIN", "ARRAY JOIN", 1)
	case right.condition != "" && (right.hasOneRow || kind == "LEFT JOIN"):
		kind, condition = joinKinds[pg.JoinType_JOIN_LEFT], right.condition
	case right.condition != "":
		kind, condition = joinKinds[pg.JoinType_JOIN_INNER], right.condition
	}
	for _, r := range left.relations {
		r.optional = r.optional || strings.Contains(kind, "RIGHT") || strings.Contains(kind, "FULL")
	}
	for _, r := range right.relations {
		r.optional = r.optional || strings.Contains(kind, "LEFT") || strings.Contains(kind, "FULL")
	}
	return &source{
		relations: slices.Concat(left.relations, right.relations),
		columns:   slices.Concat(left.columns, right.columns),
		text:      func() string { return left.text() + " " + kind + " " + right.text() + clause("ON", condition) },
		joined:    true,
		lateral:   left.lateral,
		preserves: left.preserves || strings.Contains(kind, "RIGHT") || strings.Contains(kind, "FULL"),
	}
}

// ALL is spelled out, since a setting can make ANY the default.
var joinKinds = map[pg.JoinType]string{
	pg.JoinType_JOIN_INNER: "ALL INNER JOIN", pg.JoinType_JOIN_LEFT: "ALL LEFT JOIN",
	pg.JoinType_JOIN_RIGHT: "ALL RIGHT JOIN", pg.JoinType_JOIN_FULL: "ALL FULL JOIN",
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
	fillsLeft := node.Jointype == pg.JoinType_JOIN_RIGHT || node.Jointype == pg.JoinType_JOIN_FULL
	fillsRight := node.Jointype == pg.JoinType_JOIN_LEFT || node.Jointype == pg.JoinType_JOIN_FULL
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
	both := combine(left, right, "", "")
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
	kind := joinKinds[node.Jointype]
	if conditions == nil {
		kind = "CROSS JOIN"
	}
	joined := combine(left, right, kind, strings.Join(conditions, " AND "))
	joined.columns = append(merged, both.columns...)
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
		return combine(left, right, "LEFT JOIN", "")
	case node.Jointype == pg.JoinType_JOIN_INNER:
		joined := combine(left, right, "CROSS JOIN", "")
		if !always {
			var where string
			c.seeing(joined, func() { where = c.condition(node.Quals).asFilter() })
			joined, _ = c.enclose(joined, enclosure{where: where})
		}
		return joined
	}
	panic(refuse("this join with a function or a subquery of the other side"))
}
