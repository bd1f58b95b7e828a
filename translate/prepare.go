package translate

import (
	"slices"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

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
	if p.Token.Is("TRANSACTION") && p.Scanner.Peek().Kind == sqllex.String {
		p.refuse("two-phase commit")
	}
	prepare := &Prepare{Name: p.foldedName()}
	if p.Token.Is("(") {
		prepare.Types = p.list()
	}
	p.expect("AS")
	prepare.Body = p.body("SELECT", "INSERT", "UPDATE", "DELETE")
	return prepare
}

// body reads the rest as a statement, which must have one of the verbs.
func (p *parser) body(verbs ...string) *Generic {
	body := NewGeneric(p.text[p.Token.Start:], p.rules)
	if !slices.Contains(verbs, body.Verb) {
		p.unexpected()
	}
	p.Stop()
	return body
}

func (p *parser) execute() Statement {
	if p.Accept("AS") {
		p.refuse("EXECUTE AS")
	}
	execute := &Execute{Name: p.foldedName(), Rules: p.rules}
	if p.Token.Is("(") {
		execute.Arguments = p.list()
	}
	return execute
}

func (p *parser) deallocate() Statement {
	if p.Scanner.Peek().Kind != sqllex.EOF {
		p.Accept("PREPARE")
	}
	return &Deallocate{Name: p.nameOrAll()}
}

// nameOrAll returns "" for ALL.
func (p *parser) nameOrAll() string {
	if p.Accept("ALL") {
		return ""
	}
	if p.Token.Text == `""` {
		p.unexpected()
	}
	return p.foldedName()
}
