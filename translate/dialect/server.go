package dialect

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Where every supported server has a way to say something, a translation uses that way.
// This file refuses the rest on a server that lacks it.

func (c *compiler) require(feature capability.Feature) {
	if err := c.Server.Require(feature); err != nil {
		panic(failure{err: err})
	}
}

// notFunctions come before a bracket in a translation, and are not in system.functions.
var notFunctions = wordSet("grouping numbers set")

// checkFunctions refuses a translation that calls a function which the server lacks.
// Keywords and types start with a capital, and our own names with an underscore.
func (c *compiler) checkFunctions(text string) {
	if c.Server == nil {
		return
	}
	scanner := sqllex.NewScanner(text, sqllex.ClickHouse)
	var previous sqllex.Token
	for token := scanner.Next(); token.Kind != sqllex.EOF; previous, token = token, scanner.Next() {
		name := previous.Text
		if previous.Kind != sqllex.Word || token.Text != "(" || name[0] < 'a' || name[0] > 'z' ||
			notFunctions[name] || c.hasFunction(name) {
			continue
		}
		panic(failure{err: sqlstate.Errorf(sqlstate.FeatureNotSupported,
			"this statement needs the function %s, which ClickHouse %s lacks", name, c.Server.Version()).
			WithHint("A later release has it. EXPLAIN TRANSLATION there shows where it is used.")})
	}
}

// hasFunction also knows aggregates with combinators.
func (c *compiler) hasFunction(name string) bool {
	for _, combinator := range [...]string{"", "If", "OrNull", "State", "Merge", "Array", "Map", "Distinct"} {
		if name = strings.TrimSuffix(name, combinator); c.Server.HasFunction(name) {
			return true
		}
	}
	return false
}

// roundTo rounds a Decimal to a computed number of places, which is within some bounds.
func (c *compiler) roundTo(function, value, places string, least, most int) string {
	if c.Server.Has(capability.ComputedPlaces) {
		return call(function, value, places)
	}
	var each []string
	for count := least; count <= most; count++ {
		each = append(each, call(function, "_exact", itoa(count)))
	}
	position := "least(greatest(toInt64(assumeNotNull(_places)), " +
		itoa(least) + "), " + itoa(most) + ") + " + itoa(1-least)
	return "arrayMap((_exact, _places) -> [" + strings.Join(each, ", ") +
		"][" + position + "], [" + value + "], [" + places + "])[1]"
}

// tableEngine returns the engine of a new table: the server's default, if that keeps every row.
func (c *compiler) tableEngine() string {
	switch engine := strings.Replace(c.settingValue("default_table_engine"), "Replacing", "", 1); {
	case c.creates.Temporary:
	case engine == "ReplicatedMergeTree", engine == "SharedMergeTree":
		return engine + " ORDER BY tuple()"
	case engine == "Log", engine == "StripeLog", engine == "TinyLog", engine == "Memory":
		return engine
	}
	return "MergeTree ORDER BY tuple()"
}
