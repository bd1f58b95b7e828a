package translate

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// TableName is a table as a statement names it.
type TableName struct {
	// Database is empty when the name has none.
	Database, Table string
	// The folded forms are in lower case unless they were quoted.
	FoldedDatabase, FoldedTable string
	// Text is the name as it was written.
	Text string
}

// Reference is a table that a query reads, at Start in its text.
type Reference struct {
	TableName
	Start int
}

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
	statement := p.tableStatement(g.Verb)
	if p.err != nil {
		return nil, nil
	}
	return statement, nil
}

func (p *parser) tableName() TableName {
	var name TableName
	start := p.token.Start
	name.Table, name.FoldedTable = p.spellings()
	// Of PostgreSQL's three parts, the last two say everything.
	for parts := 1; parts < 3 && p.accept("."); parts++ {
		name.Database, name.FoldedDatabase = name.Table, name.FoldedTable
		name.Table, name.FoldedTable = p.spellings()
	}
	if p.err == nil {
		name.Text = p.text[start:p.taken]
	}
	return name
}

func (p *parser) spellings() (spelled, folded string) {
	unquoted := p.token.Kind == sqllex.Word
	spelled = p.name()
	if unquoted {
		return spelled, strings.ToLower(spelled)
	}
	return spelled, spelled
}

// acceptBeforeName takes a keyword unless it is itself the name that must come.
func (p *parser) acceptBeforeName(keyword string) bool {
	return p.token.Is(keyword) && p.scanner.Peek().IsName() && p.accept(keyword)
}

func (p *parser) stringLiteral() string {
	if p.token.Kind != sqllex.String {
		p.unexpected()
	}
	return p.take().Value()
}

// onCluster takes an ON CLUSTER clause if it comes next.
func (p *parser) onCluster() bool {
	found := p.accept("ON", "CLUSTER")
	if found {
		p.take()
	}
	return found
}

// outputClauses takes the FORMAT and SETTINGS that can end any statement.
func (p *parser) outputClauses() {
	if p.accept("FORMAT") {
		p.name()
	}
	if p.accept("SETTINGS") {
		p.rest()
	}
}

// References lists the names that stand where text reads a table: after FROM,
// JOIN or IN, in a FROM clause's list, and as the subject of DESCRIBE. Table
// functions and their arguments are left out; common table expressions are not.
func References(text string, rules sqllex.Rules) []Reference {
	var references []Reference
	p := newParser(text, rules)
	inFrom := []bool{false} // for each open bracket
	for tableNext := false; !p.atEnd(); {
		if tableNext && p.token.IsName() && !p.token.IsAny("SELECT", "WITH", "VALUES", "TABLE", "ONLY", "LATERAL") {
			start := p.token.Start
			if name := p.tableName(); p.err == nil && !p.token.Is("(") {
				references = append(references, Reference{TableName: name, Start: start})
			}
			tableNext = false
			continue
		}
		token, level := p.take(), &inFrom[len(inFrom)-1]
		switch nesting := token.Nesting(); {
		case nesting > 0:
			inFrom = append(inFrom, tableNext)
			continue
		case nesting < 0 && len(inFrom) > 1:
			inFrom = inFrom[:len(inFrom)-1]
		case token.Is("FROM"):
			*level = true
		case token.Is("ARRAY"):
			*level = *level && !p.accept("JOIN")
		case token.IsAny("SELECT", "WITH", "VALUES", "PREWHERE", "WHERE",
			"GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "SETTINGS", "USING"):
			*level = false
		}
		tableNext = token.IsAny("FROM", "JOIN") || token.Is("IN") && !p.token.Is("(") || token.Is(",") && *level ||
			token.IsAny("ONLY", "TABLE") && tableNext || token.Start == 0 && token.IsAny("DESCRIBE", "DESC", "TABLE")
	}
	return references
}
