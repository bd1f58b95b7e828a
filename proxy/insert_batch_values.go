package proxy

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/translate/dialect"
)

// valuesInsert is the ClickHouse text of an INSERT ... VALUES, taken apart so
// that its rows can be repeated with other arguments.
type valuesInsert struct {
	// head is the text up to the rows, and table the name in it.
	head, table string
	rows        int64
	// The rows are the text before each slot, its argument, and then tail.
	slots []valueSlot
	tail  string
}

type valueSlot struct {
	before   string
	argument int
	target   *chtype.Type
	// inExpression says that no column gives a literal here its type.
	inExpression bool
}

// parseValuesInsert returns nil unless the statement has only rows that mean
// the same among others: no subquery, and no parameter that cannot be a literal.
func parseValuesInsert(text string, arguments []dialect.Argument) *valuesInsert {
	insert := sqlkind.InspectInsert(text, sqllex.ClickHouse)
	v := &valuesInsert{head: text[:insert.DataStart] + " ", table: insertedTable(text)}
	if insert.Source != sqlkind.FromValues || v.table == "" || strings.Contains(v.head, "{") {
		return nil
	}
	places := make(map[string]int, len(arguments))
	for i, argument := range arguments {
		places[argument.Name] = i
	}
	data := text[insert.DataStart:]
	scanner := sqllex.NewScanner(data, sqllex.ClickHouse)
	var previous sqllex.Token
	depth, taken := 0, scanner.Peek().Start
	for token := scanner.Next(); token.Kind != sqllex.EOF; previous, token = token, scanner.Next() {
		switch {
		case token.IsAny("SELECT", "IN"), depth == 0 && !token.IsAny("(", ","):
			return nil
		case token.Is("{") && scanner.Peek().IsName():
			slot := valueSlot{before: data[taken:token.Start]}
			token = slot.parse(&scanner, data, places)
			slot.inExpression = depth > 1 || !previous.IsAny("(", ",") || !scanner.Peek().IsAny(")", ",")
			if slot.target == nil || !typemap.HasLiteral(slot.target, slot.inExpression) {
				return nil
			}
			v.slots, taken = append(v.slots, slot), token.End()
			continue
		case depth == 0 && token.Is("("):
			v.rows++
		}
		depth += token.Nesting()
	}
	if depth != 0 || !previous.Is(")") {
		return nil
	}
	v.tail = data[taken:previous.End()]
	return v
}

// parse reads name:Type}, and returns the brace. It sets no target for a
// placeholder that is none of the arguments.
func (slot *valueSlot) parse(scanner *sqllex.Scanner, data string, places map[string]int) sqllex.Token {
	place, known := places[scanner.Next().Value()]
	colon, token := scanner.Next(), scanner.Next()
	for token.Kind != sqllex.EOF && !token.Is("}") {
		token = scanner.Next()
	}
	if known && colon.Is(":") {
		slot.argument = place
		slot.target, _ = chtype.Parse(data[colon.End():token.Start])
	}
	return token
}

// insertedTable returns an INSERT's table without its database, or "" for a
// table function.
func insertedTable(text string) string {
	scanner := sqllex.NewScanner(text, sqllex.ClickHouse)
	name := scanner.Next()
	for name.IsAny("INSERT", "INTO", "TABLE") {
		name = scanner.Next()
	}
	if name.Is("FUNCTION") {
		return ""
	}
	if scanner.Next().Is(".") {
		name = scanner.Next()
	}
	return name.Value()
}

// appendRows adds the rows, and a comma, with literals for the arguments.
func (v *valuesInsert) appendRows(buf []byte, arguments []dialect.Argument) []byte {
	for _, slot := range v.slots {
		buf = typemap.AppendLiteral(append(buf, slot.before...),
			slot.target, arguments[slot.argument].Value, slot.inExpression)
	}
	return append(append(buf, v.tail...), ',')
}
