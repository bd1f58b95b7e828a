package translate

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// parser walks the tokens of one statement. Its first error sticks and ends
// the input, so a grammar reads straight through and checks err once.
type parser struct {
	text    string
	rules   sqllex.Rules
	scanner sqllex.Scanner
	// token is the next one to be taken; the one before it ended at taken.
	token sqllex.Token
	taken int
	err   error
}

func newParser(text string, rules sqllex.Rules) parser {
	p := parser{text: text, rules: rules, scanner: sqllex.NewScanner(text, rules)}
	p.token = p.scanner.Next()
	return p
}

// take returns the next token and moves on.
func (p *parser) take() sqllex.Token {
	token := p.token
	if token.Kind != sqllex.EOF {
		p.taken, p.token = token.End(), p.scanner.Next()
	}
	return token
}

func (p *parser) atEnd() bool { return p.token.Kind == sqllex.EOF }

// fail records err, unless an error came before it.
func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
		p.token = sqllex.Token{Kind: sqllex.EOF, Start: len(p.text)}
	}
}

// unexpected fails with a syntax error at the next token.
func (p *parser) unexpected() { p.fail(sqllex.SyntaxError(p.text, p.token)) }

// accept takes a run of keywords or symbols if all of it comes next.
func (p *parser) accept(texts ...string) bool {
	if !p.token.Is(texts[0]) {
		return false
	}
	ahead := p.scanner
	for _, text := range texts[1:] {
		if !ahead.Next().Is(text) {
			return false
		}
	}
	for range texts {
		p.take()
	}
	return true
}

// acceptAny takes one of several keywords or symbols if it comes next.
func (p *parser) acceptAny(texts ...string) bool {
	found := p.token.IsAny(texts...)
	if found {
		p.take()
	}
	return found
}

// expect takes a run of keywords or symbols that must come next.
func (p *parser) expect(texts ...string) {
	for _, text := range texts {
		if !p.accept(text) {
			p.unexpected()
		}
	}
}

// expectEnd fails unless the statement is over.
func (p *parser) expectEnd() {
	if !p.atEnd() {
		p.unexpected()
	}
}

// name takes a name as it is spelled, as ClickHouse does.
func (p *parser) name() string {
	if !p.token.IsName() {
		p.unexpected()
	}
	return p.take().Value()
}

// foldedName takes a name as PostgreSQL does: in lower case unless quoted.
func (p *parser) foldedName() string {
	if p.token.Kind == sqllex.Word {
		return strings.ToLower(p.take().Text)
	}
	return p.name()
}

// until takes tokens up to a closing bracket that it did not open, or to one
// of stops outside brackets, and returns their text, which must not be empty.
func (p *parser) until(stops ...string) string {
	start := p.token.Start
	for depth := 0; !p.atEnd() && (depth > 0 || !p.token.IsAny(stops...) && p.token.Nesting() >= 0); {
		depth += p.take().Nesting()
	}
	if p.taken <= start {
		p.unexpected()
		return ""
	}
	return p.text[start:p.taken]
}

// list takes "(a, b, ...)" and returns each item's text.
func (p *parser) list() []string {
	p.expect("(")
	items := []string{p.until(",")}
	for p.accept(",") {
		items = append(items, p.until(","))
	}
	p.expect(")")
	return items
}

// rest takes everything that is left and returns its text.
func (p *parser) rest() string {
	text := p.text[p.token.Start:]
	p.token = sqllex.Token{Kind: sqllex.EOF, Start: len(p.text)}
	return text
}
