package dialect

import (
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// jsonOperator handles -> and ->> before a literal key or index.
func (r *respeller) jsonOperator(i int) {
	key, template := r.at(i+1), jsonMember
	text := sqllex.QuoteString(key.Value())
	if _, isIndex := smallInteger(key.Text); isIndex {
		text, template = key.Text, jsonElement
	} else if key.Kind != sqllex.String {
		return
	}
	if i == 0 || r.mayBeLambda(i) {
		return
	}
	value := strings.NewReplacer("$1", "_json", "$2", text).Replace(template)
	if r.tokens[i].Is("->>") {
		value = strings.ReplaceAll(jsonAsText, "$1", value)
	}
	// The operand is written once, since it stays where it is.
	start := r.operandStart(i - 1)
	r.edit(start).opening = append(r.edit(start).opening, "arrayMap(_json -> "+value+", [")
	r.replace(i, i+1, "])[1]")
	r.casts[i+1] = start
}

// mayBeLambda reports whether the arrow at i, which a literal follows, can be a
// lambda's. A column's name before it is taken for the column, unless the
// function around it is of the kind that takes lambdas.
func (r *respeller) mayBeLambda(i int) bool {
	start := r.operandStart(i - 1)
	isName, isList := start == i-1 && r.at(start).IsName(), r.at(start).Is("(") && r.partner[start] == i-1
	switch function := r.at(r.parent[i] - 1); {
	case r.tokens[i].Is("->>"), r.at(i+2).IsAny("->", "->>"), !isName && !isList:
		return false
	case isList, function.Is("APPLY"), r.at(start-1).IsAny("APPLY", "AS"),
		strings.HasPrefix(function.Text, "array"), strings.HasPrefix(function.Text, "map"):
		return true
	}
	return !slices.ContainsFunc(r.statementTables(), func(table *Table) bool {
		return table.column(r.at(start).Value()) != nil
	})
}
