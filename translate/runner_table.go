package translate

import (
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// DropTables is DROP TABLE or DETACH TABLE.
type DropTables struct {
	node
	Names    []TableName
	IfExists bool
	Detach   bool
	// Permanently keeps a table detached over a restart.
	Permanently bool
	// Before and After are the text on either side of the names.
	Before, After string
}

// Rename is one pair of names in RENAME or EXCHANGE.
type Rename struct {
	From, To TableName
	IfExists bool
}

// RenameTables is RENAME TABLE, ALTER TABLE ... RENAME TO, or EXCHANGE TABLES.
type RenameTables struct {
	node
	Pairs    []Rename
	Exchange bool
	// InPlace keeps the table in its database, as ALTER TABLE does.
	InPlace bool
}

// ColumnComment is a new comment for a column.
type ColumnComment struct {
	Column, Comment string
	IfExists        bool
}

// AlterTable is ALTER TABLE or COMMENT ON.
type AlterTable struct {
	node
	Name           TableName
	Set            []runnerdef.Setting
	Reset          []string
	Comment        *string
	ColumnComments []ColumnComment
	// Err says why a runner cannot be altered in this way.
	Err error
}

// Inspection is a question about a table.
type Inspection uint8

// The inspections.
const (
	ShowCreate Inspection = iota
	DescribeColumns
	ShowColumns
	TableExists
)

// InspectTable is SHOW CREATE TABLE, DESCRIBE, SHOW COLUMNS or EXISTS.
type InspectTable struct {
	node
	Name       TableName
	Inspection Inspection
}

// ShowTables is SHOW TABLES.
type ShowTables struct {
	node
	// Database has only its Table fields set, or none.
	Database TableName
	Full     bool
	// Condition is about the columns of system.tables. It and Limit may be empty.
	Condition string
	// Limit is the rest of the statement, from the word LIMIT.
	Limit string
}

// DropDatabase is DROP DATABASE, or DROP SCHEMA.
type DropDatabase struct {
	node
	// Database has only its Table fields set.
	Database TableName
	// IfEmpty refuses a database that has tables, as DROP SCHEMA does without CASCADE.
	IfEmpty bool
}

// RenameDatabase is RENAME DATABASE. Its names have only their Table fields set.
type RenameDatabase struct {
	node
	From, To TableName
}

// ChangeRows is a statement about a table's stored rows, which a runner lacks.
type ChangeRows struct {
	node
	Name TableName
}

// tableStatement leaves an error in p for a statement that it does not follow.
func (p *parser) tableStatement(verb string) Statement {
	if !p.Accept(verb) {
		return nil
	}
	switch verb {
	case "DROP", "DETACH":
		return p.drop(verb == "DETACH")
	case "RENAME", "EXCHANGE":
		return p.rename(verb == "EXCHANGE")
	case "ALTER":
		return p.alter()
	case "COMMENT":
		return p.commentOn()
	case "SHOW":
		if p.Accept("CREATE") || p.Token.Is("TABLE") {
			return p.inspect(ShowCreate)
		}
		if p.Accept("COLUMNS", "FROM") || p.Accept("COLUMNS", "IN") {
			return p.inspect(ShowColumns)
		}
		return p.showTables()
	case "DESCRIBE", "DESC":
		return p.inspect(DescribeColumns)
	case "EXISTS":
		return p.inspect(TableExists)
	case "TRUNCATE", "OPTIMIZE", "CHECK", "DELETE", "UPDATE":
		p.AcceptAny("TABLE", "FROM")
		p.Accept("IF", "EXISTS")
		p.acceptBeforeName("ONLY")
		return &ChangeRows{Name: p.tableName()}
	}
	return nil
}

func (p *parser) drop(detach bool) Statement {
	schema := p.Token.Is("SCHEMA")
	if !detach && p.AcceptAny("DATABASE", "SCHEMA") {
		p.Accept("IF", "EXISTS")
		ifEmpty := p.Accept("IF", "EMPTY")
		name := p.tableName()
		return &DropDatabase{Database: name, IfEmpty: ifEmpty || schema && !p.Accept("CASCADE")}
	}
	p.Accept("TEMPORARY")
	p.expect("TABLE")
	statement := &DropTables{Detach: detach, IfExists: p.Accept("IF", "EXISTS")}
	p.Accept("IF", "EMPTY")
	statement.Before = p.text[:p.Token.Start]
	for more := true; more; more = p.Accept(",") {
		statement.Names = append(statement.Names, p.tableName())
	}
	statement.After = p.text[p.Taken:]
	p.onCluster()
	statement.Permanently = detach && p.Accept("PERMANENTLY")
	if !p.Accept("NO", "DELAY") {
		p.AcceptAny("SYNC", "CASCADE", "RESTRICT")
	}
	p.outputClauses()
	p.expectEnd()
	return statement
}

func (p *parser) rename(exchange bool) Statement {
	if !exchange && p.Accept("DATABASE") {
		p.Accept("IF", "EXISTS")
		from := p.tableName()
		p.expect("TO")
		return &RenameDatabase{From: from, To: p.tableName()}
	}
	statement, between := &RenameTables{Exchange: exchange}, "TO"
	if exchange {
		p.expect("TABLES")
		between = "AND"
	} else {
		p.AcceptAny("TABLE", "DICTIONARY")
	}
	for more := true; more; more = p.Accept(",") {
		pair := Rename{IfExists: p.Accept("IF", "EXISTS"), From: p.tableName()}
		p.expect(between)
		pair.To = p.tableName()
		statement.Pairs = append(statement.Pairs, pair)
	}
	p.onCluster()
	p.outputClauses()
	p.expectEnd()
	return statement
}

func (p *parser) alter() Statement {
	if p.AcceptAny("DATABASE", "SCHEMA") {
		from := p.tableName()
		p.expect("RENAME", "TO")
		return &RenameDatabase{From: from, To: p.newFoldedName()}
	}
	if !p.Accept("MATERIALIZED", "VIEW") && !p.Accept("VIEW") {
		p.expect("TABLE")
	}
	ifExists := p.Accept("IF", "EXISTS")
	p.acceptBeforeName("ONLY")
	statement := &AlterTable{Name: p.tableName()}
	if p.Accept("RENAME", "TO") {
		pair := Rename{From: statement.Name, To: p.newFoldedName(), IfExists: ifExists}
		p.expectEnd()
		return &RenameTables{Pairs: []Rename{pair}, InPlace: true}
	}
	commands := *p
	for more := true; more; more = commands.Accept(",") {
		bracketed := commands.Accept("(")
		commands.alterCommand(statement)
		if bracketed {
			commands.expect(")")
		}
	}
	commands.outputClauses()
	commands.expectEnd()
	statement.Err = commands.err
	return statement
}

// newFoldedName takes the name after RENAME TO, which only PostgreSQL has.
func (p *parser) newFoldedName() TableName {
	name := p.tableName()
	name.Table = name.FoldedTable
	return name
}

func (p *parser) alterCommand(statement *AlterTable) {
	switch {
	case p.Accept("MODIFY", "SETTING"):
		statement.Set = append(statement.Set, p.engineSettings()...)
	case p.Accept("RESET", "SETTING"):
		statement.Reset = append(statement.Reset, p.name())
		for ahead := *p; ahead.Accept(",") && ahead.Take().IsName() && !ahead.Token.IsName(); *p = ahead {
			p.Take()
			statement.Reset = append(statement.Reset, p.name())
		}
	case p.Accept("MODIFY", "COMMENT"):
		statement.Comment = new(p.stringLiteral())
	case p.Accept("COMMENT", "COLUMN"):
		comment := ColumnComment{IfExists: p.Accept("IF", "EXISTS"), Column: p.name(), Comment: p.stringLiteral()}
		statement.ColumnComments = append(statement.ColumnComments, comment)
	case p.Token.Kind != sqllex.Word:
		p.unexpected()
	default:
		p.fail(cherr.Errorf(cherr.NotImplemented,
			"ALTER of a QueryRunner table supports only MODIFY SETTING, "+
				"RESET SETTING, MODIFY COMMENT and COMMENT COLUMN"))
	}
}

func (p *parser) commentOn() Statement {
	p.expect("ON")
	onColumn := p.Accept("COLUMN")
	if !onColumn {
		p.expect("TABLE")
	}
	statement, column := &AlterTable{}, ""
	if onColumn {
		statement.Name, column = p.columnPath()
	} else {
		statement.Name = p.tableName()
	}
	p.expect("IS")
	comment := ""
	if !p.Accept("NULL") {
		comment = p.stringLiteral()
	}
	p.expectEnd()
	if onColumn {
		statement.ColumnComments = []ColumnComment{{Column: column, Comment: comment}}
	} else {
		statement.Comment = &comment
	}
	return statement
}

// columnPath takes a column's name after its table's.
func (p *parser) columnPath() (table TableName, column string) {
	path := p.until("IS")
	tokens, _ := sqllex.Tokens(path, p.rules) // they have just been read
	if len(tokens) < 3 {
		p.unexpected()
		return table, ""
	}
	before := newParser(scan.Span(path, tokens[:len(tokens)-2]), p.rules)
	return before.tableName(), tokens[len(tokens)-1].Value()
}

func (p *parser) inspect(inspection Inspection) Statement {
	p.acceptBeforeName("TEMPORARY")
	p.acceptBeforeName("TABLE")
	statement := &InspectTable{Name: p.tableName(), Inspection: inspection}
	p.outputClauses()
	p.expectEnd()
	return statement
}

func (p *parser) showTables() Statement {
	statement := &ShowTables{Full: p.Accept("FULL")}
	p.expect("TABLES")
	if p.AcceptAny("FROM", "IN") {
		statement.Database = p.tableName()
	}
	if p.Accept("WHERE") {
		statement.Condition = p.until("LIMIT", "FORMAT", "SETTINGS")
	} else if p.Token.IsAny("NOT", "LIKE", "ILIKE") {
		statement.Condition = "name " + p.until("LIMIT", "FORMAT", "SETTINGS")
	}
	if p.Token.Is("LIMIT") {
		statement.Limit = p.rest()
	}
	p.outputClauses()
	p.expectEnd()
	return statement
}
