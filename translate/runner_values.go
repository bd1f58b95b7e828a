package translate

import (
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// CellKind is what stands in one place of a VALUES row.
type CellKind uint8

// The kinds of cell. All but Expression have a value without any evaluation.
const (
	DefaultCell   CellKind = iota // DEFAULT or NULL
	LiteralCell                   // a string
	ParameterCell                 // $1
	MapCell                       // {'a': 'b'} or map('a', $1)
	ArrayCell                     // ['a'] or ARRAY[$1]
	ExpressionCell
)

// Cell is one value of a VALUES row.
type Cell struct {
	Kind CellKind
	// Text is a literal's value or an expression's source.
	Text string
	// Parameter counts from 1.
	Parameter int
	// Items are an array's elements, or a map's keys and values in turn. Each
	// is a literal or a parameter.
	Items []Cell
}

const (
	// maxRowValues is far more than a runner has columns.
	maxRowValues = 1000
	// plainRowValues is the most strings of a row that are read in one go.
	plainRowValues = 10
)

// Values is the rows of VALUES. They stay text and are read anew for each
// execution, so that a million of them take no memory of their own.
type Values struct {
	rows parser
	with string
}

// With is the WITH clause that expressions in the rows may refer to.
func (v *Values) With() string { return v.with }

// Each calls visit for every row, with cells that it reuses for the next.
func (v *Values) Each(cells []Cell, visit func(row []Cell) error) error {
	p := v.rows
	var room [plainRowValues]string
	for more := true; more; more = p.Token.Is("(") || p.Accept(",") && !p.AtEnd() {
		cells = cells[:0]
		texts, isPlain := p.AcceptStrings(room[:0], len(room))
		if isPlain {
			for _, text := range texts {
				cells = append(cells, Cell{Kind: LiteralCell, Text: text})
			}
		} else {
			cells = p.row(cells)
		}
		if p.err != nil {
			return p.err
		}
		if err := visit(cells); err != nil {
			return err
		}
	}
	if !p.Token.Is("RETURNING") || !mayHaveTail(p.text) {
		p.expectEnd()
	}
	return p.err
}

// row takes a row of any cells, and appends them.
func (p *parser) row(cells []Cell) []Cell {
	p.expect("(")
	for more := true; more; more = p.Accept(",") && !p.Token.Is(")") {
		cells = append(cells, p.cell())
		if len(cells) > maxRowValues {
			p.fail(sqlstate.Errorf(sqlstate.SyntaxError, "a row has more than %d values", maxRowValues))
		}
	}
	p.expect(")")
	return cells
}

// ParseCell reads text as one cell.
func ParseCell(text string, rules sqllex.Rules) Cell {
	p := newParser("("+text+")", rules)
	p.Take()
	cell := p.cell()
	if p.err == nil {
		return cell
	}
	return Cell{Kind: ExpressionCell, Text: text}
}

func (p *parser) cell() Cell {
	start := *p
	if cell, ok := p.plainCell(); ok && p.Token.IsAny(",", ")") {
		return cell
	}
	if p.err != nil {
		return Cell{}
	}
	*p = start
	if text, ok := p.joinedText(); ok {
		return Cell{Kind: LiteralCell, Text: text}
	}
	*p = start
	return Cell{Kind: ExpressionCell, Text: p.until(",")}
}

// joinedText takes a cell that joins strings and whole numbers to a string with ||. Both dialects
// make the same text of that, so ClickHouse need not be asked. When it fails, the parser is of no further use.
func (p *parser) joinedText() (_ string, ok bool) {
	var text strings.Builder
	for first := true; first || p.Accept("||"); first = false {
		token := p.Take()
		// The dialects differ on backslashes, and on numbers that are padded or long.
		isText := token.Kind == sqllex.String && !strings.Contains(token.Text, `\`)
		isWhole := token.Kind == sqllex.Number && strings.Trim(token.Text, "0123456789") == "" &&
			len(token.Text) <= 18 && (token.Text[0] != '0' || token.Text == "0")
		if !isText && (first || !isWhole) {
			return "", false
		}
		text.WriteString(token.Value())
	}
	return text.String(), p.Token.IsAny(",", ")")
}

// plainCell takes a value, with any brackets and casts around it that leave it
// as it is. When it fails, the parser is of no further use.
func (p *parser) plainCell() (cell Cell, ok bool) {
	const deepest = 4
	depth := 0
	for depth < deepest && (p.Accept("(") || p.Accept("CAST", "(")) {
		depth++
	}
	switch {
	case p.Token.Kind == sqllex.String, p.Token.Kind == sqllex.Param:
		cell, ok = p.scalarCell(), true
	case p.AcceptAny("DEFAULT", "NULL"):
		ok = true
	case p.Accept("{"):
		cell, ok = p.collection(MapCell, ":", "}")
	case p.Accept("map", "("):
		cell, ok = p.collection(MapCell, ",", ")")
	case p.Accept("["), p.Accept("ARRAY", "["):
		cell, ok = p.collection(ArrayCell, ",", "]")
	}
	for ok {
		switch {
		case p.Accept("::"), depth > 0 && p.Accept("AS"):
			ok = p.neutralType()
		case depth > 0 && p.Accept(")"):
			depth--
		default:
			return cell, depth == 0 && p.err == nil
		}
	}
	return cell, false
}

func (p *parser) scalarCell() Cell {
	token := p.Take()
	if token.Kind != sqllex.Param {
		return Cell{Kind: LiteralCell, Text: token.Value()}
	}
	number, err := strconv.Atoi(token.Text[1:])
	if err != nil || number < 1 || number > pgtypes.MaxParameters {
		p.fail(sqlstate.Errorf(sqlstate.UndefinedParameter, "there is no parameter %s", token.Text))
	}
	return Cell{Kind: ParameterCell, Parameter: number}
}

// collection takes the items after an opening bracket. In a map, link stands
// between a key and its value.
func (p *parser) collection(kind CellKind, link, closer string) (Cell, bool) {
	cell := Cell{Kind: kind}
	for !p.Accept(closer) {
		separator := ","
		if len(cell.Items)%2 == 1 {
			separator = link
		}
		if len(cell.Items) > 0 && !p.Accept(separator) || len(cell.Items) > sqllex.MaxTokens {
			return cell, false
		}
		isPlainNumber := p.Token.Kind == sqllex.Number && strings.Trim(p.Token.Text, "0123456789.") == ""
		if p.Token.Kind != sqllex.String && p.Token.Kind != sqllex.Param &&
			!isPlainNumber && !p.Token.IsAny("TRUE", "FALSE") {
			return cell, false
		}
		cell.Items = append(cell.Items, p.scalarCell())
		if p.Accept("::") && !p.neutralType() {
			return cell, false
		}
	}
	return cell, kind == ArrayCell || len(cell.Items)%2 == 0
}

// neutralType takes a type that a driver casts a runner's value to, and that
// reads text as the runner's column does.
func (p *parser) neutralType() bool {
	switch {
	case p.Accept("CHARACTER", "VARYING"), p.Accept("TIMESTAMP", "WITH", "TIME", "ZONE"),
		p.Accept("TIMESTAMP", "WITHOUT", "TIME", "ZONE"),
		p.AcceptAny("TEXT", "VARCHAR", "String", "JSON", "JSONB", "HSTORE", "TIMESTAMPTZ", "TIMESTAMP"):
		p.Accept("[", "]")
		return !p.Token.Is("(")
	}
	return false
}
