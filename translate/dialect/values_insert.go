package dialect

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// ValuesInsert is an INSERT ... VALUES in parts, so that its rows can be
// repeated with other arguments and sent together with other statements' rows.
type ValuesInsert struct {
	// Head is the text before the rows.
	Head string
	// Table is the table's name without its database.
	Table string
	Rows  int64
	// The rows are the text before each slot, its argument, and then tail.
	slots      []valueSlot
	tail       string
	hasDefault bool
}

type valueSlot struct {
	before string
	// argument is an index into what Bind returns.
	argument int
	target   *chtype.Type
	// inExpression says that no column gives a literal here its type.
	inExpression bool
}

// AppendRows adds the rows and a comma to buf, with literals for the arguments that Bind has returned.
func (v *ValuesInsert) AppendRows(buf []byte, arguments []Argument) []byte {
	for _, slot := range v.slots {
		buf = append(buf, slot.before...)
		buf = typemap.AppendLiteral(buf, slot.target, arguments[slot.argument].Value, slot.inExpression)
	}
	return append(append(buf, v.tail...), ',')
}

// TextWith returns Text for these arguments. ClickHouse does not know DEFAULT in rows that have
// parameters, so such rows get literals.
func (t *Translation) TextWith(arguments []Argument) string {
	if t.Insert == nil || !t.Insert.hasDefault || len(arguments) == 0 {
		return t.Text
	}
	return strings.TrimSuffix(string(t.Insert.AppendRows([]byte(t.Insert.Head), arguments)), ",")
}

// slotMark surrounds a placeholder's index while the rows of an INSERT are written.
// No statement can contain it.
const slotMark = "\x00"

// joinableRows counts the rows in the client's tokens after VALUES. It returns 0
// unless they mean the same among other rows: nothing may follow them, and
// they may have no subquery, no set and none of ClickHouse's own placeholders.
func joinableRows(tokens sqllex.List) (rows int64) {
	for i, token := range tokens {
		if token.IsAny("SELECT", "VALUES", "IN", "ANY", "SOME", "ALL") || token.Is("{") && tokens.At(i+1).IsName() {
			return 0
		}
	}
	for _, token := range scan.Outer(tokens) {
		if token.Is("(") {
			rows++
		} else if !token.Is(",") {
			return 0
		}
	}
	if !tokens.At(len(tokens) - 1).Is(")") {
		return 0
	}
	return rows
}

// insertTranslation translates an INSERT whose rows were written while
// p.marksSlots was set. insert has its head, its table and its joinable rows.
func (p *parameters) insertTranslation(dialect Dialect, insert ValuesInsert, markedRows string) *Translation {
	joinable := insert.Rows > 0
	var text strings.Builder
	text.WriteString(insert.Head)
	pieces := strings.Split(markedRows, slotMark)
	for i := 1; i < len(pieces); i += 2 {
		index, _ := smallInteger(pieces[i])
		holder := p.placeholders[index]
		text.WriteString(pieces[i-1])
		text.WriteString(holder.text)
		insert.slots = append(insert.slots, valueSlot{pieces[i-1], index, holder.target, !holder.wholeValue})
		joinable = joinable && typemap.HasLiteral(holder.target, !holder.wholeValue)
	}
	insert.tail = pieces[len(pieces)-1]
	text.WriteString(insert.tail)
	t := p.translation(dialect, text.String())
	t.rowsStart = len(insert.Head)
	if joinable {
		scanner := sqllex.NewScanner(t.Text[t.rowsStart:], sqllex.ClickHouse)
		insert.hasDefault = insert.slots != nil && scanner.Mentions("DEFAULT")
		t.Insert = &insert
	}
	return t
}
