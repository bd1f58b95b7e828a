package dialect

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// An aggregate in a subquery belongs to the query around it if it reads only that one's columns.
// That shows when the subquery is compiled, too late for the outer query. So the statement is compiled
// again, and the outer query first gives each row the value of its group, as a column for the subquery.

// outerAggregate is such a call, and the query that it belongs to, by the location of its select list.
type outerAggregate struct {
	call  *pg.FuncCall
	query int32
}

// maxOuterAggregates bounds how often a statement is compiled again.
const maxOuterAggregates = 32

// liftedMark starts a name that no statement can spell.
const liftedMark = "\x00"

func (o outerAggregate) columnName() string { return liftedMark + itoa(int(o.call.Location)) }

func (f *frame) location() int32 { return f.targets[0].GetResTarget().Location }

// foundOuter stops the compilation at an aggregate that reads only outer columns.
func (c *compiler) foundOuter(node *pg.FuncCall) {
	failed := refuse("this aggregate of an outer query's columns")
	if outer := c.frame.parent.parent; outer != nil && outer.targets != nil && !outer.filtering &&
		!outer.readingFrom && len(c.lifted) < maxOuterAggregates {
		failed.lift = &outerAggregate{node, outer.location()}
	}
	panic(failed)
}

// liftedValue returns the value of a call that has been found to be an outer query's.
func (c *compiler) liftedValue(node *pg.FuncCall) (_ expr, found bool) {
	for _, o := range c.lifted {
		if o.call.Location == node.Location {
			value := c.findColumn(identifier{o.columnName(), o.columnName()})
			if value == nil {
				panic(refuse("this aggregate of an outer query's columns"))
			}
			return value.read(), true
		}
	}
	return expr{}, false
}

// lift puts the current query's rows in a subquery that also has the aggregates of their groups.
// It returns what is left of the WHERE clause.
func (c *compiler) lift(node *pg.SelectStmt, where []conjunct) []conjunct {
	f := c.frame
	calls := slices.DeleteFunc(slices.Clone(c.lifted), func(o outerAggregate) bool {
		return f.targets == nil || o.query != f.location()
	})
	if len(calls) == 0 {
		return where
	}
	keys, g := c.groupBy(node, c.targets(node.TargetList)), f.grouping
	f.grouping = nil
	if keys == "" || g.hasSets || f.source == nil || f.joins != nil {
		panic(refuse("an aggregate of an outer query's columns, unless that query has a plain GROUP BY,"))
	}
	for _, o := range calls {
		a := aggregator{compiler: c, name: pgtree.LastName(o.call.Funcname), mayBeEmpty: true}
		a.rows.over = " OVER (PARTITION BY " + keys + ")"
		f.source.columns = append(f.source.columns, &column{
			name: o.columnName(), hidden: true, value: a.compile(o.call),
		})
	}
	if f.correlated() != nil {
		panic(refuse("an aggregate of the columns of a query that is further out, or itself correlated,"))
	}
	f.source, _ = c.enclose(f.source, enclosure{where: whereText(where)})
	f.filters = nil
	return nil
}
