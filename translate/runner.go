package translate

import (
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// TableName is a table as a statement names it.
type TableName = scan.TableName

// ParseRunner reads g as far as is needed to tell whether runner tables are
// concerned, and returns nil if they cannot be. It fails only for statements
// that can be about nothing else: the others keep their error in a field, for
// when their table turns out to be a runner.
func ParseRunner(g *Generic) (Statement, error) {
	p := newParser(g.Text, g.Rules)
	switch g.Verb {
	case "INSERT":
		return p.insertTarget(), nil
	case "CREATE", "REPLACE", "ATTACH", "UNDROP":
		return p.create()
	case "SYSTEM":
		return p.system()
	}
	if p.Accept("DROP", "SCHEDULE") {
		return p.dropSchedule()
	}
	statement := p.tableStatement(g.Verb)
	if p.err != nil {
		return nil, nil
	}
	return statement, nil
}

func (p *parser) tableName() TableName {
	if !p.Token.IsName() {
		p.unexpected()
		return TableName{}
	}
	name, next := scan.ReadName(p.text, p.Token, &p.Scanner)
	p.Taken, p.Token = p.Token.Start+len(name.Text), next
	if p.Accept(".") {
		p.unexpected()
	}
	return name
}

// acceptBeforeName takes a keyword unless it is itself the name that must come.
func (p *parser) acceptBeforeName(keyword string) bool {
	return p.Token.Is(keyword) && p.Scanner.Peek().IsName() && p.Accept(keyword)
}

func (p *parser) stringLiteral() string {
	if p.Token.Kind != sqllex.String {
		p.unexpected()
	}
	return p.Take().Value()
}

// onCluster takes an ON CLUSTER clause if it comes next.
func (p *parser) onCluster() bool {
	found := p.Accept("ON", "CLUSTER")
	if found {
		p.Take()
	}
	return found
}

// outputClauses takes the FORMAT and SETTINGS that can end any statement.
func (p *parser) outputClauses() {
	if p.Accept("FORMAT") {
		p.name()
	}
	if p.Accept("SETTINGS") {
		p.rest()
	}
}
