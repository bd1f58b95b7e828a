package translate

import (
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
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
	if !p.accept(verb) {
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
		if p.accept("CREATE") || p.token.Is("TABLE") {
			return p.inspect(ShowCreate)
		}
		if p.accept("COLUMNS", "FROM") || p.accept("COLUMNS", "IN") {
			return p.inspect(ShowColumns)
		}
		return p.showTables()
	case "DESCRIBE", "DESC":
		return p.inspect(DescribeColumns)
	case "EXISTS":
		return p.inspect(TableExists)
	case "TRUNCATE", "OPTIMIZE", "CHECK", "DELETE", "UPDATE":
		p.acceptAny("TABLE", "FROM")
		p.accept("IF", "EXISTS")
		p.acceptBeforeName("ONLY")
		return &ChangeRows{Name: p.tableName()}
	}
	return nil
}

func (p *parser) drop(detach bool) Statement {
	if schema := p.token.Is("SCHEMA"); !detach && p.acceptAny("DATABASE", "SCHEMA") {
		p.accept("IF", "EXISTS")
		ifEmpty := p.accept("IF", "EMPTY")
		name := p.tableName()
		return &DropDatabase{Database: name, IfEmpty: ifEmpty || schema && !p.accept("CASCADE")}
	}
	p.accept("TEMPORARY")
	p.expect("TABLE")
	statement := &DropTables{Detach: detach, IfExists: p.accept("IF", "EXISTS")}
	p.accept("IF", "EMPTY")
	statement.Before = p.text[:p.token.Start]
	for more := true; more; more = p.accept(",") {
		statement.Names = append(statement.Names, p.tableName())
	}
	statement.After = p.text[p.taken:]
	p.onCluster()
	statement.Permanently = detach && p.accept("PERMANENTLY")
	if !p.accept("NO", "DELAY") {
		p.acceptAny("SYNC", "CASCADE", "RESTRICT")
	}
	p.outputClauses()
	p.expectEnd()
	return statement
}

func (p *parser) rename(exchange bool) Statement {
	if !exchange && p.accept("DATABASE") {
		p.accept("IF", "EXISTS")
		from := p.tableName()
		p.expect("TO")
		return &RenameDatabase{From: from, To: p.tableName()}
	}
	statement, between := &RenameTables{Exchange: exchange}, "TO"
	if exchange {
		p.expect("TABLES")
		between = "AND"
	} else {
		p.acceptAny("TABLE", "DICTIONARY")
	}
	for more := true; more; more = p.accept(",") {
		pair := Rename{IfExists: p.accept("IF", "EXISTS"), From: p.tableName()}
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
	if p.acceptAny("DATABASE", "SCHEMA") {
		from := p.tableName()
		p.expect("RENAME", "TO")
		return &RenameDatabase{From: from, To: p.newFoldedName()}
	}
	if !p.accept("MATERIALIZED", "VIEW") && !p.accept("VIEW") {
		p.expect("TABLE")
	}
	ifExists := p.accept("IF", "EXISTS")
	p.acceptBeforeName("ONLY")
	statement := &AlterTable{Name: p.tableName()}
	if p.accept("RENAME", "TO") {
		pair := Rename{From: statement.Name, To: p.newFoldedName(), IfExists: ifExists}
		p.expectEnd()
		return &RenameTables{Pairs: []Rename{pair}, InPlace: true}
	}
	commands := *p
	for more := true; more; more = commands.accept(",") {
		bracketed := commands.accept("(")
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
	case p.accept("MODIFY", "SETTING"):
		statement.Set = append(statement.Set, p.engineSettings()...)
	case p.accept("RESET", "SETTING"):
		statement.Reset = append(statement.Reset, p.name())
		for ahead := *p; ahead.accept(",") && ahead.take().IsName() && !ahead.token.IsName(); *p = ahead {
			p.take()
			statement.Reset = append(statement.Reset, p.name())
		}
	case p.accept("MODIFY", "COMMENT"):
		statement.Comment = new(p.stringLiteral())
	case p.accept("COMMENT", "COLUMN"):
		comment := ColumnComment{IfExists: p.accept("IF", "EXISTS"), Column: p.name(), Comment: p.stringLiteral()}
		statement.ColumnComments = append(statement.ColumnComments, comment)
	case p.token.Kind != sqllex.Word:
		p.unexpected()
	default:
		p.fail(cherr.Errorf(cherr.NotImplemented,
			"ALTER of a QueryRunner table supports only MODIFY SETTING, "+
				"RESET SETTING, MODIFY COMMENT and COMMENT COLUMN"))
	}
}

func (p *parser) commentOn() Statement {
	p.expect("ON")
	onColumn := p.accept("COLUMN")
	if !onColumn {
		p.expect("TABLE")
	}
	path := *p
	statement, column := &AlterTable{Name: p.tableName()}, ""
	if onColumn {
		// The last part is the column, and the rest is read again as the table.
		whole, end := path.until("IS"), 0
		tokens, _ := sqllex.Tokens(whole, p.rules) // they have just been read
		if n := len(tokens); n >= 3 {
			column, end = tokens[n-1].Value(), tokens[n-3].End()
		}
		table := newParser(whole[:end], p.rules)
		statement.Name = table.tableName()
		*p = path
		if table.err != nil {
			p.fail(table.err)
		}
	}
	p.expect("IS")
	comment := ""
	if !p.accept("NULL") {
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

func (p *parser) inspect(inspection Inspection) Statement {
	p.acceptBeforeName("TEMPORARY")
	p.acceptBeforeName("TABLE")
	statement := &InspectTable{Name: p.tableName(), Inspection: inspection}
	p.outputClauses()
	p.expectEnd()
	return statement
}

func (p *parser) showTables() Statement {
	statement := &ShowTables{Full: p.accept("FULL")}
	p.expect("TABLES")
	if p.acceptAny("FROM", "IN") {
		statement.Database = p.tableName()
	}
	if p.accept("WHERE") {
		statement.Condition = p.until("LIMIT", "FORMAT", "SETTINGS")
	} else if p.token.IsAny("NOT", "LIKE", "ILIKE") {
		statement.Condition = "name " + p.until("LIMIT", "FORMAT", "SETTINGS")
	}
	if p.token.Is("LIMIT") {
		statement.Limit = p.rest()
	}
	p.outputClauses()
	p.expectEnd()
	return statement
}
