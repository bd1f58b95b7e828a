package dialect

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// Most correlated subqueries use the outer query only in conditions of WHERE such as inner = outer.
// Those need no domain: without these links, the subquery is grouped by its own sides of them.

// link is such a condition.
type link struct {
	operator     string
	inner, outer expr
	// column is the outer one.
	column *column
}

// conjunct is a compiled condition of WHERE.
type conjunct struct {
	sql  string
	link *link
	// reads are the uses of the query's own columns, and isOwn says that there are no others.
	reads []*column
	isOwn bool
}

func whereText(conjuncts []conjunct) string {
	return strings.Join(mapped(conjuncts, func(part conjunct) string { return part.sql }), " AND ")
}

func conjunctsOf(node *pg.Node) (parts []*pg.Node) {
	and := node.GetBoolExpr()
	if and.GetBoolop() != pg.BoolExprType_AND_EXPR {
		return []*pg.Node{node}
	}
	for _, part := range and.Args {
		parts = append(parts, conjunctsOf(part)...)
	}
	return parts
}

func hasSubquery(node *pg.Node) (found bool) {
	pgtree.Walk(node, func(part proto.Message) bool {
		_, isSubquery := part.(*pg.SubLink)
		found = found || isSubquery
		return !found
	})
	return found
}

// where compiles the conditions with subqueries last, so that those can narrow their work by all the others.
func (c *compiler) where(node *pg.Node) []conjunct {
	if node == nil {
		return nil
	}
	f, parts := c.frame, conjunctsOf(node)
	mayWait := len(parts) > 1 && f.source != nil &&
		slices.ContainsFunc(c.tokens[1:], func(token sqllex.Token) bool { return token.Is("SELECT") })
	conjuncts := make([]conjunct, len(parts))
	var waiting []int
	f.filtering = true
	for i, part := range parts {
		if mayWait && hasSubquery(part) {
			waiting = append(waiting, i)
		} else {
			conjuncts[i] = c.conjunct(part)
		}
	}
	for _, i := range waiting {
		conjuncts[i] = c.conjunct(parts[i])
	}
	f.filtering = false
	return conjuncts
}

func (c *compiler) conjunct(node *pg.Node) (part conjunct) {
	f := c.frame
	joins, before, outerReferences := len(f.joins), c.seen, f.outerReferences
	f.reads = nil
	if compared := node.GetAExpr(); f.parent.correlation != nil && compared.GetKind() == pg.A_Expr_Kind_AEXPR_OP &&
		compared.Lexpr != nil && isComparison(pgtree.LastName(compared.Name)) {
		part = c.linkingConjunct(compared)
	} else {
		part.sql = c.condition(node).asFilter()
	}
	part.reads, part.isOwn = f.reads, f.outerReferences == outerReferences
	if len(f.joins) == joins && c.seen.volatile == before.volatile && c.seen.clock == before.clock {
		f.filters = append(f.filters, part)
	}
	return part
}

// linkingConjunct compiles a comparison in a subquery, and finds out whether it is a link.
func (c *compiler) linkingConjunct(node *pg.A_Expr) conjunct {
	f, r, operator := c.frame, c.frame.parent.correlation, pgtree.LastName(node.Name)
	before, volatile := f.outerReferences, c.seen.volatile
	inner, outer := c.exprOrRow(node.Lexpr), c.exprOrRow(node.Rexpr)
	part := conjunct{sql: c.coerce(c.binary(operator, inner, outer), boolType).asFilter()}
	standsFor := func(e expr) int {
		return slices.IndexFunc(r.inner, func(col *column) bool { return col.value.sql == e.sql })
	}
	if standsFor(inner) >= 0 {
		inner, outer, operator = outer, inner, cmp.Or(mirrored[operator], operator)
	}
	at := standsFor(outer)
	if at < 0 || f.outerReferences != before+1 || inner.isConstant() || inner.fields != nil || inner.mayFail ||
		c.seen.volatile > volatile {
		return part
	}
	inner, outer = c.comparable("=", inner, r.outer[at].value)
	if !inner.typ.hashable() || !outer.typ.hashable() {
		both := c.unify("=", []expr{inner, outer})
		inner, outer = both[0], both[1]
	}
	if inner.typ.isExact() || inner.typ.isText() || inner.typ.isMoment() ||
		operator == "=" && inner.typ.is(pgtypes.UUID) {
		part.link = &link{operator, inner.bare(), outer.bare(), r.outer[at]}
	}
	return part
}

// unlink takes the links out of a subquery's conditions, if they are all that it has of the outer query.
// The subquery then has groups that no outer row asks for, so nothing that it computes from them may fail.
func (c *compiler) unlink(q *query, conjuncts []conjunct, mayFail bool) []conjunct {
	f, r := c.frame, c.frame.correlated()
	var own []conjunct
	var equal, unequal []link
	for _, part := range conjuncts {
		switch {
		case part.link == nil:
			own = append(own, part)
		case part.link.operator == "=":
			equal = append(equal, *part.link)
		default:
			unequal = append(unequal, *part.link)
		}
	}
	// Whether some value is above, below or unlike another shows in the least and the greatest.
	asksForAny := r.asksForAny && !q.groups && q.count+q.offset == "" && q.distinctOn == nil
	// The lifted aggregate of an outer query is no key of its groups, and so cannot be read there.
	readsLifted := slices.ContainsFunc(r.outer, func(col *column) bool {
		return strings.HasPrefix(col.name, liftedMark)
	})
	if equal == nil || readsLifted || len(equal)+len(unequal) != f.outerReferences ||
		mayFail && !asksForAny || f.setCall != "" ||
		len(unequal) > 1 || len(unequal) == 1 && !asksForAny || f.source == nil || f.source.preserves {
		c.costs = append(c.costs, outerDomain)
		return conjuncts
	}
	r.links, r.bounds = equal, unequal
	return append(own, c.narrowing(equal, f.parent.parent)...)
}

// maxNarrowingBytes bounds a filter that is repeated. A longer one takes ClickHouse long to read.
const maxNarrowingBytes = 1000

// narrowing leaves out the rows for keys that the outer query's filters on the key's own table rule out.
// It heeds only filters on one column, since those that compare two seldom rule out much.
func (c *compiler) narrowing(links []link, outer *frame) []conjunct {
	for _, l := range links {
		table := l.column.tableOf()
		filters := slices.DeleteFunc(slices.Clone(outer.filters), func(part conjunct) bool {
			return !part.isOwn || part.reads == nil || len(part.sql) > maxNarrowingBytes ||
				slices.ContainsFunc(part.reads, func(col *column) bool {
					return col != part.reads[0] || col.tableOf() != table
				})
		})
		if table != nil && len(filters) > 0 {
			return []conjunct{{sql: "(" + l.inner.sql + " " + c.global() + "IN (SELECT " + l.outer.sql + " FROM " +
				table.text() + " WHERE " + whereText(filters) + "))"}}
		}
	}
	return nil
}

// existsByLinks is EXISTS for a subquery without its links.
func (c *compiler) existsByLinks(q *query, global string) expr {
	r := q.correlation
	if r.bounds != nil {
		bound := r.bounds[0]
		q.columns, q.distinct = []output{{value: bound.inner}}, false
		end := func(function string) func(correlatedRows) string {
			return func(rows correlatedRows) string {
				// ClickHouse compiles only the plain aggregate, and not rightly for every type.
				if bound.inner.typ.isInteger() {
					return call("toNullable", call(function, rows.values[0].sql))
				}
				return call(function+"OrNull", rows.values[0].sql)
			}
		}
		ends := c.joinBack(q, end("min"), end("max"))
		least, greatest := bound.inner.as(ends[0], bound.inner.typ), bound.inner.as(ends[1], bound.inner.typ)
		found := c.compareValues(bound.operator, pick(bound.operator[0] == '<', least, greatest), bound.outer)
		if bound.operator == "<>" {
			found = connect("OR", found, c.compareValues("<>", greatest, bound.outer))
		}
		return expr{sql: isTrue(found.sql), typ: boolType}
	}
	c.checkJoinable()
	members := &query{with: q.with, body: q.body}
	var tests []string
	for _, l := range r.links {
		members.columns = append(members.columns, output{alias: c.newName("_c"), value: l.inner})
		if l.outer.nullable {
			tests = append(tests, "NOT "+l.outer.isNull())
		}
	}
	key := call("", mapped(r.links, func(l link) string { return l.outer.sql })...)
	in := "(" + key + " " + global + "IN (" + members.text() + "))"
	return expr{sql: "(" + strings.Join(append(tests, in), " AND ") + ")", typ: boolType, nullable: tests != nil}
}
