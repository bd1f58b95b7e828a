package translate

import (
	"fmt"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// RunnerEngine is the engine name of a runner table.
const RunnerEngine = "QueryRunner"

// Creation is how any statement that makes a table begins.
type Creation struct {
	Name        TableName
	IfNotExists bool
	OrReplace   bool
	// MustExist is REPLACE TABLE without CREATE OR.
	MustExist bool
	Temporary bool
	// Like is the table after AS, whose columns are copied.
	Like *Reference
}

// CreateRunner is CREATE TABLE with ENGINE = QueryRunner.
type CreateRunner struct {
	node
	Creation
	// Definition has no name, and its expressions are still the client's text.
	Definition runnerdef.Definition
	// DefinerIsCurrent asks for the current user as Definition.Definer.
	DefinerIsCurrent bool
	// Select is the query after AS. Its rows are inserted unless Empty is set.
	Select string
	Empty  bool
}

// CreateOther makes or attaches a table, view or dictionary of ClickHouse's,
// unless it copies or attaches a runner.
type CreateOther struct {
	node
	Creation
	// Bare says that nothing follows the name, or the table after AS.
	Bare   bool
	Attach bool
	// Target is the table that a materialized view writes to.
	Target *TableName
}

func (p *parser) create() (Statement, error) {
	var creation Creation
	verb := p.take()
	creation.MustExist = verb.Is("REPLACE")
	creation.OrReplace = creation.MustExist || p.accept("OR", "REPLACE")
	creation.Temporary = p.acceptAny("TEMPORARY", "TEMP")
	p.accept("UNLOGGED")
	isTable := p.accept("TABLE")
	if !isTable && !p.accept("MATERIALIZED", "VIEW") && !p.acceptAny("VIEW", "DICTIONARY") {
		return nil, nil
	}
	creation.IfNotExists = p.accept("IF", "NOT", "EXISTS")
	creation.Name = p.tableName()
	if p.accept("UUID") {
		p.take()
	}
	onCluster := p.onCluster()
	if p.err != nil {
		return nil, nil
	}
	if !isTable || !p.namesRunnerEngine() {
		return p.createOther(creation, verb.Is("ATTACH"), isTable), nil
	}
	if onCluster {
		return nil, cherr.Errorf(cherr.NotImplemented, "A QueryRunner table lives in clickrunner "+
			"and cannot be created ON CLUSTER; use the setting 'cluster' to run its queries on one")
	}
	statement := p.createRunner(creation)
	p.expectEnd()
	return statement, p.err
}

func (p *parser) namesRunnerEngine() bool {
	for ahead, depth := *p, 0; !ahead.atEnd() && (depth > 0 || !ahead.token.Is("SELECT")); {
		if depth == 0 && ahead.accept("ENGINE") {
			ahead.accept("=")
			return ahead.token.IsName() && ahead.token.Value() == RunnerEngine
		}
		depth += ahead.take().Nesting()
	}
	return false
}

func (p *parser) createOther(creation Creation, attach, isTable bool) *CreateOther {
	statement := &CreateOther{Creation: creation, Attach: attach}
	if isTable {
		statement.Like = p.likeTable()
		statement.Bare = p.atEnd() && p.err == nil
		return statement
	}
	for !p.atEnd() && !p.token.IsAny("AS", "(") {
		if p.take().Is("TO") {
			statement.Target = new(p.tableName())
		}
	}
	return statement
}

// likeTable takes "AS table", but not AS before a query or a table function.
func (p *parser) likeTable() *Reference {
	ahead := *p
	ahead.accept("CLONE")
	if !ahead.accept("AS") || !ahead.token.IsName() || ahead.token.IsAny("SELECT", "WITH", "FROM", "VALUES") {
		return nil
	}
	like := &Reference{Start: p.token.Start, TableName: ahead.tableName()}
	if ahead.err != nil || ahead.token.Is("(") {
		return nil
	}
	like.Text = p.text[like.Start:ahead.taken]
	*p = ahead
	return like
}

func (p *parser) createRunner(creation Creation) *CreateRunner {
	statement := &CreateRunner{Creation: creation}
	definition := &statement.Definition
	if p.accept("(") {
		for more := true; more; more = p.accept(",") && !p.token.Is(")") {
			p.tableElement(definition)
		}
		p.expect(")")
	} else {
		statement.Like = p.likeTable()
	}
	p.expect("ENGINE")
	p.accept("=")
	p.take()
	if p.accept("(") && !p.accept(")") {
		p.fail(cherr.Errorf(cherr.BadArguments, "Engine QueryRunner takes no arguments; configure it with SETTINGS"))
	}
	p.refuseKeys()
	if p.accept("SETTINGS") {
		definition.Settings = p.engineSettings()
	}
	p.refuseKeys()
	p.security(statement)
	if p.accept("COMMENT") {
		definition.Comment = p.stringLiteral()
	}
	statement.Empty = p.accept("EMPTY")
	if statement.Like == nil && len(definition.Columns) == 0 {
		statement.Like = p.likeTable()
	}
	if p.accept("AS") {
		statement.Select = p.query()
	}
	return statement
}

func (p *parser) refuseKeys() {
	if p.token.IsAny("ORDER", "PARTITION", "PRIMARY", "SAMPLE", "TTL") {
		p.refuseInRunner()
	}
}

func (p *parser) refuseInRunner() {
	p.fail(cherr.Errorf(cherr.BadArguments, "Engine QueryRunner stores no rows, "+
		"so it supports no keys, indexes, projections or TTL: remove %s", strings.ToUpper(p.token.Text)))
}

func (p *parser) tableElement(definition *runnerdef.Definition) {
	switch {
	case p.token.IsAny("INDEX", "PROJECTION", "PRIMARY", "UNIQUE", "FOREIGN"):
		p.refuseInRunner()
	case p.accept("CONSTRAINT"):
		constraint := runnerdef.Constraint{Name: p.name()}
		constraint.Assume = p.accept("ASSUME")
		if !constraint.Assume {
			p.expect("CHECK")
		}
		constraint.Expression = p.until(",")
		definition.Constraints = append(definition.Constraints, constraint)
	case p.token.Is("CHECK"):
		p.unnamedCheck(definition)
	default:
		definition.Columns = append(definition.Columns, p.runnerColumn())
		if p.token.Is("CHECK") {
			p.unnamedCheck(definition)
		}
	}
}

func (p *parser) unnamedCheck(definition *runnerdef.Definition) {
	p.take()
	name := fmt.Sprint("check_", len(definition.Constraints)+1)
	definition.Constraints = append(definition.Constraints, runnerdef.Constraint{Name: name, Expression: p.until(",")})
}

func (p *parser) runnerColumn() runnerdef.Column {
	clauses := []string{
		",", "DEFAULT", "MATERIALIZED", "EPHEMERAL", "ALIAS", "COMMENT",
		"CODEC", "TTL", "PRIMARY", "UNIQUE", "NOT", "NULL", "CHECK",
	}
	column := runnerdef.Column{Name: p.name()}
	if !p.token.IsAny(clauses...) {
		column.Type = p.until(clauses...)
	}
	for {
		switch {
		case p.accept("NOT", "NULL"):
		case p.accept("NULL"):
			column.Type = "Nullable(" + column.Type + ")"
		case p.token.IsAny("DEFAULT", "MATERIALIZED", "EPHEMERAL", "ALIAS"):
			column.DefaultKind = strings.ToUpper(p.take().Text)
			if column.DefaultKind != "EPHEMERAL" || !p.token.IsAny(",", ")") {
				column.Default = p.defaultExpression()
			}
		case p.accept("COMMENT"):
			column.Comment = p.stringLiteral()
		case p.accept("CODEC"):
			column.Codec = strings.Join(p.list(), ", ")
		case p.token.IsAny("TTL", "PRIMARY", "UNIQUE"):
			p.refuseInRunner()
		default:
			return column
		}
	}
}

// defaultExpression leaves out the NOT NULL that PostgreSQL lets follow it.
func (p *parser) defaultExpression() string {
	text := p.until(",", "COMMENT", "CODEC", "TTL", "PRIMARY", "CHECK")
	tokens, _ := sqllex.Tokens(text, p.rules) // they have just been read
	if n := len(tokens); n > 2 && tokens[n-2].Is("NOT") && tokens[n-1].Is("NULL") && !tokens[n-3].Is("IS") {
		return text[:tokens[n-3].End()]
	}
	return text
}

// engineSettings takes "name = literal, ...", up to a comma that starts
// something else.
func (p *parser) engineSettings() []runnerdef.Setting {
	var settings []runnerdef.Setting
	for {
		setting := runnerdef.Setting{Name: p.name()}
		p.expect("=")
		switch {
		case p.token.Kind == sqllex.String:
			setting.Value, setting.Quoted = p.take().Value(), true
		case p.token.IsAny("TRUE", "FALSE"):
			setting.Value = strings.ToLower(p.take().Text)
		default:
			if p.token.IsAny("-", "+") {
				setting.Value = p.take().Text
			}
			if p.token.Kind != sqllex.Number {
				p.unexpected()
			}
			setting.Value += p.take().Text
		}
		settings = append(settings, setting)
		if ahead := *p; !ahead.accept(",") || !ahead.scanner.Peek().Is("=") {
			return settings
		}
		p.take()
	}
}

func (p *parser) security(statement *CreateRunner) {
	definition := &statement.Definition
	for hasDefiner := false; ; {
		switch {
		case !hasDefiner && p.accept("DEFINER"):
			hasDefiner = true
			p.accept("=")
			switch {
			case p.accept("CURRENT_USER"):
				statement.DefinerIsCurrent = true
			case p.token.Kind == sqllex.String:
				definition.Definer = p.take().Value()
			default:
				definition.Definer = p.name()
			}
		case definition.Security == "" && p.accept("SQL", "SECURITY"):
			if !p.token.IsAny("DEFINER", "INVOKER", "NONE") {
				p.unexpected()
			}
			definition.Security = runnerdef.Security(strings.ToUpper(p.take().Text))
		default:
			if !hasDefiner && definition.Security == runnerdef.Definer {
				statement.DefinerIsCurrent = true
			}
			return
		}
	}
}
