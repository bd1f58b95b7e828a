package translate

import (
	"context"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// InsertInto is an INSERT, read as far as its table.
type InsertInto struct {
	node
	Name TableName
	// with is a WITH clause in front of the statement.
	with string
	rest parser
}

// RunnerInsert is an INSERT into a runner. Exactly one of Values, Select and
// Format is set.
type RunnerInsert struct {
	// Columns is nil when the statement lists none.
	Columns []string
	// Settings are the query settings between the columns and the rows.
	Settings []runnerdef.Setting

	Values *Values
	Select string
	Format string
	// Data is the text in Format.
	Data string

	Returning []Returned
}

// Returned is an item of RETURNING: a column, job_id or *, and the name that it gets.
type Returned struct{ Column, Name string }

func (p *parser) insertTarget() Statement {
	with := ""
	if p.Token.Is("WITH") {
		with = p.until("INSERT") + " "
	}
	p.expect("INSERT", "INTO")
	p.acceptBeforeName("TABLE")
	if p.acceptBeforeName("FUNCTION") {
		return nil
	}
	name := p.tableName()
	if p.err != nil {
		return nil
	}
	return &InsertInto{Name: name, with: with, rest: *p}
}

// Parse reads the rest of the statement, but for the rows of VALUES.
func (i *InsertInto) Parse(ctx context.Context) (*RunnerInsert, error) {
	p, insert := i.rest, &RunnerInsert{}
	if p.Accept("AS") {
		p.name()
	}
	if p.Token.Is("(") && !p.Scanner.Peek().IsAny("SELECT", "WITH", "VALUES", "(") {
		insert.Columns = p.columnNames()
	}
	if p.Accept("SETTINGS") {
		insert.Settings = p.engineSettings()
	}
	source := sqlkind.Insert{Source: sqlkind.FromValues}
	if !p.Token.IsAny("VALUES", "(") || p.Scanner.Peek().Kind == sqllex.EOF {
		source = sqlkind.InspectInsert(p.text, p.rules)
	}
	switch {
	case p.err != nil:
	case p.Accept("DEFAULT", "VALUES"):
		insert.Values = &Values{rows: newParser("(DEFAULT)", p.rules)}
		insert.Columns = []string{runnerdef.ColumnQuery}
	case source.Source == sqlkind.FromStream:
		return nil, cherr.Errorf(cherr.NotImplemented,
			"The INSERT has no rows in its text; to stream rows into a runner, use COPY ... FROM STDIN")
	case source.Source == sqlkind.FromFormat:
		insert.Format, insert.Data = source.Format, formatData(p.text[source.DataStart:])
		return insert, nil
	case p.Accept("VALUES") || p.Accept("FORMAT", "Values"):
		insert.Values = &Values{rows: p, with: i.with}
		if !mayHaveTail(p.text) {
			return insert, nil
		}
		p.skipRows(ctx)
	default:
		insert.Select = i.with + p.query("RETURNING")
	}
	if p.Accept("ON", "CONFLICT") {
		p.refuse("ON CONFLICT on a runner table")
	}
	if p.Accept("RETURNING") {
		insert.Returning = p.returning()
	}
	p.expectEnd()
	return insert, p.err
}

// query takes the text of a SELECT in any spelling.
func (p *parser) query(stops ...string) string {
	if sqlkind.Verb(p.text[p.Token.Start:], p.rules) != "SELECT" {
		p.unexpected()
	}
	return p.until(stops...)
}

// skipRows takes the rows of VALUES, up to a clause that follows them.
func (p *parser) skipRows(ctx context.Context) {
	if p.AtEnd() || p.Token.IsAny("RETURNING", "ON") {
		p.unexpected()
	}
	for !p.AtEnd() && !p.Token.IsAny("RETURNING", "ON") && p.Token.Nesting() >= 0 {
		p.Skip()
		if ctx.Err() != nil {
			p.fail(context.Cause(ctx))
		}
	}
}

// mayHaveTail reports whether a clause can follow the rows. Usually they end the text, and
// need not be scanned for one.
func mayHaveTail(text string) bool { return !strings.HasSuffix(text, ")") }

func (p *parser) columnNames() []string {
	p.expect("(")
	var names []string
	if !p.Accept("*") {
		for more := true; more; more = p.Accept(",") {
			if name := p.foldedName(); name != "" {
				names = append(names, name)
			}
		}
	}
	p.expect(")")
	return names
}

// formatData drops what separates the data from the format's name.
func formatData(text string) string {
	return strings.TrimPrefix(strings.TrimPrefix(strings.TrimLeft(text, " \t\f"), "\r"), "\n")
}

func (p *parser) returning() (items []Returned) {
	for more := true; more; more = p.Accept(",") {
		if p.Accept("*") {
			items = append(items, Returned{Column: "*"})
			continue
		}
		column := p.tableName().FoldedTable
		item := Returned{Column: column, Name: column}
		if p.Accept("AS") || p.Token.IsName() {
			item.Name = p.foldedName()
		}
		items = append(items, item)
	}
	if p.err == nil && !p.AtEnd() {
		p.refuse("an expression in the RETURNING of a runner table")
	}
	return items
}
