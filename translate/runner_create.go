package translate

import (
	"fmt"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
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
	Like *scan.Reference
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
	verb := p.Take()
	creation.MustExist = verb.Is("REPLACE")
	creation.OrReplace = creation.MustExist || p.Accept("OR", "REPLACE")
	if verb.Is("CREATE") && p.Accept("SCHEDULE") {
		return p.createSchedule(creation.OrReplace)
	}
	creation.Temporary = p.AcceptAny("TEMPORARY", "TEMP")
	p.Accept("UNLOGGED")
	isTable := p.Accept("TABLE")
	if !isTable && !p.Accept("MATERIALIZED", "VIEW") && !p.AcceptAny("VIEW", "DICTIONARY") {
		return nil, nil
	}
	creation.IfNotExists = p.Accept("IF", "NOT", "EXISTS")
	creation.Name = p.tableName()
	if p.Accept("UUID") {
		p.Take()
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
	ahead := p.Cursor
	ahead.SkipTo("ENGINE", "SELECT")
	if !ahead.Accept("ENGINE") {
		return false
	}
	ahead.Accept("=")
	return ahead.Token.IsName() && ahead.Token.Value() == RunnerEngine
}

func (p *parser) createOther(creation Creation, attach, isTable bool) *CreateOther {
	statement := &CreateOther{Creation: creation, Attach: attach}
	if isTable {
		statement.Like = p.likeTable()
		statement.Bare = p.AtEnd() && p.err == nil
		return statement
	}
	for !p.AtEnd() && !p.Token.IsAny("AS", "(") {
		if p.Take().Is("TO") {
			statement.Target = new(p.tableName())
		}
	}
	return statement
}

// likeTable takes "AS table", but not AS before a query or a table function.
func (p *parser) likeTable() *scan.Reference {
	ahead := *p
	ahead.Accept("CLONE")
	if !ahead.Accept("AS") || !ahead.Token.IsName() || ahead.Token.IsAny("SELECT", "WITH", "FROM", "VALUES") {
		return nil
	}
	like := &scan.Reference{Start: p.Token.Start, TableName: ahead.tableName()}
	if ahead.err != nil || ahead.Token.Is("(") {
		return nil
	}
	like.Text = p.text[like.Start:ahead.Taken]
	*p = ahead
	return like
}

func (p *parser) createRunner(creation Creation) *CreateRunner {
	statement := &CreateRunner{Creation: creation}
	definition := &statement.Definition
	if p.Accept("(") {
		for more := true; more; more = p.Accept(",") && !p.Token.Is(")") {
			p.tableElement(definition)
		}
		p.expect(")")
	} else {
		statement.Like = p.likeTable()
	}
	p.expect("ENGINE")
	p.Accept("=")
	p.Take()
	if p.Accept("(") && !p.Accept(")") {
		p.fail(cherr.Errorf(cherr.BadArguments, "Engine QueryRunner takes no arguments; configure it with SETTINGS"))
	}
	p.refuseKeys()
	if p.Accept("SETTINGS") {
		definition.Settings = p.engineSettings()
	}
	p.refuseKeys()
	p.security(statement)
	if p.Accept("COMMENT") {
		definition.Comment = p.stringLiteral()
	}
	statement.Empty = p.Accept("EMPTY")
	if statement.Like == nil && len(definition.Columns) == 0 {
		statement.Like = p.likeTable()
	}
	if p.Accept("AS") {
		statement.Select = p.query()
	}
	return statement
}

func (p *parser) refuseKeys() {
	if p.Token.IsAny("ORDER", "PARTITION", "PRIMARY", "SAMPLE", "TTL") {
		p.refuseInRunner()
	}
}

func (p *parser) refuseInRunner() {
	p.fail(cherr.Errorf(cherr.BadArguments, "Engine QueryRunner stores no rows, "+
		"so it supports no keys, indexes, projections or TTL: remove %s", strings.ToUpper(p.Token.Text)))
}

func (p *parser) tableElement(definition *runnerdef.Definition) {
	switch {
	case p.Token.IsAny("INDEX", "PROJECTION", "PRIMARY", "UNIQUE", "FOREIGN"):
		p.refuseInRunner()
	case p.Accept("CONSTRAINT"):
		constraint := runnerdef.Constraint{Name: p.name()}
		constraint.Assume = p.Accept("ASSUME")
		if !constraint.Assume {
			p.expect("CHECK")
		}
		constraint.Expression = p.until(",")
		definition.Constraints = append(definition.Constraints, constraint)
	case p.Token.Is("CHECK"):
		p.unnamedCheck(definition)
	default:
		definition.Columns = append(definition.Columns, p.runnerColumn())
		if p.Token.Is("CHECK") {
			p.unnamedCheck(definition)
		}
	}
}

func (p *parser) unnamedCheck(definition *runnerdef.Definition) {
	p.Take()
	name := fmt.Sprint("check_", len(definition.Constraints)+1)
	definition.Constraints = append(definition.Constraints, runnerdef.Constraint{Name: name, Expression: p.until(",")})
}

func (p *parser) runnerColumn() runnerdef.Column {
	clauses := []string{
		",", "DEFAULT", "MATERIALIZED", "EPHEMERAL", "ALIAS", "COMMENT",
		"CODEC", "TTL", "PRIMARY", "UNIQUE", "NOT", "NULL", "CHECK",
	}
	column := runnerdef.Column{Name: p.name()}
	if !p.Token.IsAny(clauses...) {
		column.Type = p.until(clauses...)
	}
	for {
		switch {
		case p.Accept("NOT", "NULL"):
		case p.Accept("NULL"):
			column.Type = "Nullable(" + column.Type + ")"
		case p.Token.IsAny("DEFAULT", "MATERIALIZED", "EPHEMERAL", "ALIAS"):
			column.DefaultKind = strings.ToUpper(p.Take().Text)
			if column.DefaultKind != "EPHEMERAL" || !p.Token.IsAny(",", ")") {
				column.Default = p.defaultExpression()
			}
		case p.Accept("COMMENT"):
			column.Comment = p.stringLiteral()
		case p.Accept("CODEC"):
			column.Codec = strings.Join(p.list(), ", ")
		case p.Token.IsAny("TTL", "PRIMARY", "UNIQUE"):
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
		case p.Token.Kind == sqllex.String:
			setting.Value, setting.Quoted = p.Take().Value(), true
		case p.Token.IsAny("TRUE", "FALSE"):
			setting.Value = strings.ToLower(p.Take().Text)
		default:
			setting.Value = p.signedNumber()
		}
		settings = append(settings, setting)
		if ahead := *p; !ahead.Accept(",") || !ahead.Scanner.Peek().Is("=") {
			return settings
		}
		p.Take()
	}
}

func (p *parser) security(statement *CreateRunner) {
	definition := &statement.Definition
	for hasDefiner := false; ; {
		switch {
		case !hasDefiner && p.Accept("DEFINER"):
			hasDefiner = true
			p.Accept("=")
			switch {
			case p.Accept("CURRENT_USER"):
				statement.DefinerIsCurrent = true
			case p.Token.Kind == sqllex.String:
				definition.Definer = p.Take().Value()
			default:
				definition.Definer = p.name()
			}
		case definition.Security == "" && p.Accept("SQL", "SECURITY"):
			if !p.Token.IsAny("DEFINER", "INVOKER", "NONE") {
				p.unexpected()
			}
			definition.Security = runnerdef.Security(strings.ToUpper(p.Take().Text))
		default:
			if !hasDefiner && definition.Security == runnerdef.Definer {
				statement.DefinerIsCurrent = true
			}
			return
		}
	}
}
