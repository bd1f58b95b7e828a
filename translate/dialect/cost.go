package dialect

import "slices"

// Cost is a construct whose exact answer can take twice the work of ClickHouse's nearest, or more.
type Cost struct {
	// Construct names it, and Cheaper says how to avoid it.
	Construct, Cheaper string
}

func (c *Cost) String() string { return c.Construct + " (" + c.Cheaper + ")" }

var (
	exactDivision = &Cost{"exact division of each row", "divide the sums, or cast an operand to float8"}
	wideDivision  = &Cost{
		"exact division of each row by a wide numeric, or of a quotient",
		"divide once, by the product, or cast an operand to float8",
	}
	floatToExact = &Cost{"a float made numeric in each row", "cast the aggregate instead, or stay with float8"}
	wholeJSON    = &Cost{"a Map, a Tuple or a JSON column as text", "follow it with -> or ->> and a literal key"}
	outerDomain  = &Cost{
		"a correlated subquery that runs its outer query twice", "tie it to the outer query only by column = column",
	}
	wideUnsigned = &Cost{
		"arithmetic on a UInt64 in each row", "calculate with its aggregate, or cast it to float8 first",
	}
	untypedPath      = &Cost{"a number from a JSON path of no set type", "give the path a type in the table"}
	computedInterval = &Cost{
		"a computed interval that is added in a GROUP BY key", "group by its number, and add it in an outer query",
	}
	betweenMidnights = &Cost{"the interval between two midnights in each row", "subtract the dates"}
	stableSpread     = &Cost{
		"a variance, deviation or regression", "use ClickHouse's own, such as varSamp, which may lose digits",
	}
	firstOfEach = &Cost{
		"DISTINCT ON, which sorts all rows", "if groups are few, take ClickHouse's argMin or argMax, which skip NULL",
	}
)

// noteCost notes a cost of computing something from values, if that is done for each row and not for each group.
func (c *compiler) noteCost(cost *Cost, values ...expr) {
	f := c.frame
	if f == nil || f.grouping != nil && !f.grouping.suspended || f.aggregated && !f.inAggregate && !f.filtering {
		return
	}
	if values == nil || slices.ContainsFunc(values, func(e expr) bool { return !e.isConstant() }) {
		c.costs = append(c.costs, cost)
	}
}

// forgetCosts takes back the last division, whose shortcut has been used instead.
func (c *compiler) forgetCosts() {
	if last := len(c.costs) - 1; last >= 0 && c.costs[last] == exactDivision {
		c.costs = c.costs[:last]
	}
}

func distinctCosts(costs []*Cost) (distinct []*Cost) {
	for _, cost := range costs {
		if !slices.Contains(distinct, cost) {
			distinct = append(distinct, cost)
		}
	}
	return distinct
}
