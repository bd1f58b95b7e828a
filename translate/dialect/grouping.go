package dialect

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// maxGroupingSets is PostgreSQL's own limit.
const maxGroupingSets = 4096

// grouping is a query's GROUP BY.
type grouping struct {
	keys map[string]bool
	// outputs has the keys that were given as result columns, which must not be
	// compiled again, since a subquery or random() would come out different.
	outputs map[*pg.Node]expr
	// varying marks those of them that are not constants.
	varying map[*pg.Node]bool
	// labels has the Enum columns that grouping sets have in place of their texts.
	labels map[string]string
	// hasSets says that some rows are not grouped by all of the keys.
	hasSets bool
	// hasConstantKey says that a key is a literal or a parameter, and hasFoldedKey that one reads no column.
	hasConstantKey, hasFoldedKey bool
	// separates says that equal result columns are different keys, as they are in grouping sets.
	separates bool
	// suspended is set within an aggregate, which sees the rows themselves.
	suspended bool
	// trying is set while an expression is compiled only to see if it is a key.
	trying bool
}

// resolve compiles an expression that may be, or be made of, keys.
func (g *grouping) resolve(node *pg.Node, compile func(*pg.Node) expr) expr {
	if g == nil || g.suspended {
		return compile(node)
	}
	if key, found := g.outputs[node]; found {
		return g.asKey(key)
	}
	if g.hasSets {
		// The whole may be a key whose parts are keys too.
		g.suspended, g.trying = true, true
		whole := compile(node)
		g.suspended, g.trying = false, false
		if g.keys[whole.sql] {
			return g.asKey(whole)
		}
	}
	return g.asKey(compile(node))
}

func (g *grouping) suspend() (resume func()) {
	if g == nil {
		return func() {}
	}
	suspended, trying := g.suspended, g.trying
	g.suspended, g.trying = true, false
	return func() { g.suspended, g.trying = suspended, trying }
}

// asKey gives a key only the form that was grouped by. In a row that is not
// grouped by it, ClickHouse has a default where PostgreSQL has NULL.
func (g *grouping) asKey(e expr) expr {
	switch {
	case g == nil || !g.keys[e.sql]:
		return e
	case g.hasSets:
		grouped := g.setKey(e.sql)
		value := pick(g.labels[e.sql] != "", call("toString", grouped), grouped)
		return e.as(value, e.typ).unless("grouping(" + grouped + ") = 1")
	}
	key := e.grouped()
	if e.places != "" {
		key.places = call("any", e.places)
	}
	return key
}

// setKey keeps a key of a grouping set from being folded away, should it be a constant.
// Before it sends a query to shards, ClickHouse takes a bare materialize off.
func (g *grouping) setKey(sql string) string {
	return call("identity", call("materialize", cmp.Or(g.labels[sql], sql)))
}

func (c *compiler) groupBy(node *pg.SelectStmt, outputs []output) string {
	if node.GroupClause == nil {
		return ""
	}
	g := &grouping{
		keys: map[string]bool{}, labels: map[string]string{},
		outputs: map[*pg.Node]expr{}, varying: map[*pg.Node]bool{},
	}
	g.separates = slices.ContainsFunc(node.GroupClause, func(item *pg.Node) bool {
		return item.GetGroupingSet() != nil
	})
	sets := [][]string{nil}
	c.frame.readingKeys = true
	for _, item := range node.GroupClause {
		sets = product(sets, c.groupingSets(item, g, outputs))
	}
	c.frame.readingKeys = false
	var texts []string
	for _, set := range sets {
		slices.Sort(set)
		if len(sets) > 1 {
			set = mapped(set, g.setKey)
		}
		if text := strings.Join(slices.Compact(set), ", "); !node.GroupDistinct || !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	if len(texts) == 1 && texts[0] == "" {
		return ""
	}
	c.frame.grouping = g
	g.hasSets = len(sets) > 1
	if g.hasSets && g.hasFoldedKey {
		c.frame.source.fetchRows() // a shard would be sent such keys in a form that it does not recognise
	}
	if g.hasSets {
		return "GROUPING SETS ((" + strings.Join(texts, "), (") + "))"
	}
	return texts[0]
}

func product(a, b [][]string) (sets [][]string) {
	if len(a)*len(b) > maxGroupingSets {
		panic(invalid(sqlstate.StatementTooComplex, "too many grouping sets present (maximum %d)", maxGroupingSets))
	}
	for _, first := range a {
		for _, second := range b {
			sets = append(sets, slices.Concat(first, second))
		}
	}
	return sets
}

// groupingSets expands an item of GROUP BY into sets of keys.
func (c *compiler) groupingSets(node *pg.Node, g *grouping, outputs []output) [][]string {
	set := node.GetGroupingSet()
	if set == nil {
		return [][]string{c.groupKeys(node, g, outputs)}
	}
	sets := [][]string{nil}
	if set.Kind == pg.GroupingSetKind_GROUPING_SET_SETS {
		sets = nil
	}
	for _, item := range set.Content {
		inner := c.groupingSets(item, g, outputs)
		switch set.Kind {
		case pg.GroupingSetKind_GROUPING_SET_ROLLUP:
			sets = append(sets, slices.Concat(sets[len(sets)-1], inner[0]))
		case pg.GroupingSetKind_GROUPING_SET_CUBE:
			sets = product(sets, append(inner, nil))
		default:
			sets = append(sets, inner...)
		}
	}
	return sets
}

// groupKeys compiles a key, or a list of them in brackets.
func (c *compiler) groupKeys(node *pg.Node, g *grouping, outputs []output) (keys []string) {
	if row := node.GetRowExpr(); row != nil {
		for _, item := range row.Args {
			keys = append(keys, c.groupKeys(item, g, outputs)...)
		}
		return keys
	}
	// Here, unlike in ORDER BY, a table's column wins over a result's.
	var named *output
	if ref := node.GetColumnRef(); ref == nil || len(ref.Fields) > 1 ||
		c.findColumn(c.identifiers(ref.Location, pgtree.LastName(ref.Fields))[0]) == nil {
		named = c.outputAt(node, outputs, "GROUP BY")
	}
	var key expr
	switch {
	case named == nil:
		key = g.key(c.value(node))
	case named.node == nil:
		key = named.value
	default:
		if _, compiled := g.outputs[named.node]; !compiled {
			value := c.value(named.node)
			g.outputs[named.node], g.varying[named.node] = g.separated(value), !value.constant
		}
		key = g.outputs[named.node]
	}
	g.keys[key.sql] = true
	c.differ(rolledUpKey, g.separates && !key.nullable)
	if g.separates {
		return []string{key.sql}
	}
	return key.groupingKeys()
}

func (g *grouping) key(value expr) expr {
	g.hasConstantKey = g.hasConstantKey || value.fixed
	g.hasFoldedKey = g.hasFoldedKey || value.isConstant()
	key := asKey(value)
	if !g.separates && !value.isConstant() {
		key = value.grouped()
	} else if value.isEnum() {
		g.labels[value.sql] = value.stored
	}
	key.places = value.places
	return key
}

// separated gives a result column's key a text that no other result column's has.
func (g *grouping) separated(value expr) expr {
	key := g.key(value)
	if !g.separates {
		return key
	}
	if value.constant {
		// Constants that are written differently may still be folded into the same.
		key = key.as(strings.Repeat("identity(", len(g.outputs))+key.sql+strings.Repeat(")", len(g.outputs)), key.typ)
	}
	taken := map[string]bool{}
	for _, other := range g.outputs {
		taken[other.sql] = true
	}
	for taken[key.sql] {
		key = key.as(call("identity", key.sql), key.typ)
	}
	return key
}

func (c *compiler) groupingFunc(node *pg.GroupingFunc) expr {
	g := c.frame.grouping
	defer g.suspend()()
	outerReferences := c.frame.outerReferences
	keys := mapped(c.exprs(node.Args), sqlOf)
	if c.frame.outerReferences > outerReferences {
		panic(refuse("GROUPING of an outer query's columns"))
	}
	if g == nil || slices.ContainsFunc(keys, func(key string) bool { return !g.keys[key] }) {
		panic(reject(sqlstate.GroupingError,
			"arguments to GROUPING must be grouping expressions of the associated query level"))
	}
	if !g.hasSets {
		return expr{sql: "toInt32(0)", typ: int4Type}
	}
	return expr{sql: call("toInt32", call("grouping", mapped(keys, g.setKey)...)), typ: int4Type}
}
