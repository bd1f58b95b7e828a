package translate

import (
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// parser walks the tokens of one statement. Its first error sticks and ends
// the input, so a grammar reads straight through and checks err once.
type parser struct {
	sqllex.Cursor
	text  string
	rules sqllex.Rules
	err   error
}

func newParser(text string, rules sqllex.Rules) parser {
	return parser{Cursor: sqllex.NewCursor(text, rules), text: text, rules: rules}
}

// fail records err, unless an error came before it.
func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
		p.Stop()
	}
}

// unexpected fails with a syntax error at the next token.
func (p *parser) unexpected() { p.fail(sqllex.SyntaxError(p.text, p.Token)) }

// expect takes a run of keywords or symbols that must come next.
func (p *parser) expect(texts ...string) {
	for _, text := range texts {
		if !p.Accept(text) {
			p.unexpected()
		}
	}
}

// expectEnd fails unless the statement is over.
func (p *parser) expectEnd() {
	if !p.AtEnd() {
		p.unexpected()
	}
}

// name takes a name as it is spelled, as ClickHouse does.
func (p *parser) name() string {
	if !p.Token.IsName() {
		p.unexpected()
	}
	return p.Take().Value()
}

// foldedName takes a name as PostgreSQL does: in lower case unless quoted.
func (p *parser) foldedName() string {
	if !p.Token.IsName() {
		p.unexpected()
	}
	return p.Take().Folded()
}

// dottedName takes a name with any number of parts, such as a column of a Nested.
func (p *parser) dottedName() string {
	name := p.name()
	for p.Accept(".") {
		name += "." + p.name()
	}
	return name
}

// signedNumber takes a number, and returns it with its minus sign if it has one.
func (p *parser) signedNumber() string {
	sign := ""
	if !p.Accept("+") && p.Accept("-") {
		sign = "-"
	}
	if p.Token.Kind != sqllex.Number {
		p.unexpected()
	}
	return sign + p.Take().Text
}

// until takes tokens up to a closing bracket that it did not open, or to one
// of stops outside brackets, and returns their text, which must not be empty.
func (p *parser) until(stops ...string) string {
	start := p.Token.Start
	p.SkipTo(stops...)
	if p.Taken <= start {
		p.unexpected()
		return ""
	}
	return p.text[start:p.Taken]
}

// list takes "(a, b, ...)" and returns each item's text.
func (p *parser) list() []string {
	p.expect("(")
	items := []string{p.until(",")}
	for p.Accept(",") {
		items = append(items, p.until(","))
	}
	p.expect(")")
	return items
}

// rest takes everything that is left and returns its text.
func (p *parser) rest() string {
	text := p.text[p.Token.Start:]
	p.Stop()
	return text
}
