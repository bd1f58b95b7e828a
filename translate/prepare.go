package translate

import "github.com/clickrunner/clickrunner/internal/sqllex"

// Prepare is SQL's PREPARE.
type Prepare struct {
	node
	Name string
	// Types has the declared parameter types, as written.
	Types []string
	Body  *Generic
}

// Execute is SQL's EXECUTE.
type Execute struct {
	node
	Name  string
	Rules sqllex.Rules
	// Arguments has the text of each expression.
	Arguments []string
}

// Deallocate is DEALLOCATE. With no Name it is DEALLOCATE ALL.
type Deallocate struct {
	node
	Name string
}

func (p *parser) prepare() Statement {
	if p.token.Is("TRANSACTION") && p.scanner.Peek().Kind == sqllex.String {
		p.refuse("two-phase commit")
	}
	prepare := &Prepare{Name: p.foldedName()}
	if p.token.Is("(") {
		prepare.Types = p.list()
	}
	p.expect("AS")
	prepare.Body = p.body("SELECT", "INSERT", "UPDATE", "DELETE")
	return prepare
}

// body reads the rest as a statement, which must have one of the verbs.
func (p *parser) body(verbs ...string) *Generic {
	body := NewGeneric(p.text[p.token.Start:], p.rules)
	for _, verb := range verbs {
		if body.Verb == verb {
			p.rest()
			return body
		}
	}
	p.unexpected()
	return nil
}

func (p *parser) execute() Statement {
	if p.accept("AS") {
		p.refuse("EXECUTE AS")
	}
	execute := &Execute{Name: p.foldedName(), Rules: p.rules}
	if p.token.Is("(") {
		execute.Arguments = p.list()
	}
	return execute
}

func (p *parser) deallocate() Statement {
	if p.scanner.Peek().Kind != sqllex.EOF {
		p.accept("PREPARE")
	}
	return &Deallocate{Name: p.nameOrAll()}
}

// nameOrAll returns "" for ALL.
func (p *parser) nameOrAll() string {
	if p.accept("ALL") {
		return ""
	}
	if p.token.Text == `""` {
		p.unexpected()
	}
	return p.foldedName()
}
