package dialect

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// nothing is a statement without an effect or a result.
const nothing = "DROP TEMPORARY TABLE IF EXISTS `no table`"

// alteration compiles the commands of an ALTER TABLE.
type alteration struct {
	*compiler
	table *Table
	// trials are expressions that fail for a row that the change would not suit.
	trials []string
}

func (c *compiler) alter(node *pg.AlterTableStmt) *Translation {
	if node.Objtype != pg.ObjectType_OBJECT_TABLE {
		panic(refuse("ALTER " + objectName(node.Objtype)))
	} else if node.MissingOk && c.findTable(node.Relation) == nil {
		return c.statements(nothing)
	}
	a := &alteration{compiler: c, table: c.table(node.Relation)}
	c.frame.source = newSource("", a.table.Name, c.tableColumns(a.table, ""), nil)
	var statements []string
	for _, item := range node.Cmds {
		for _, command := range a.commands(item.GetAlterTableCmd()) {
			statements = append(statements, "ALTER TABLE "+a.table.Qualified()+" "+command)
		}
	}
	t := c.statements(statements...)
	if a.trials != nil {
		t.Count = "SELECT sum(" + strings.Join(a.trials, " + ") + ") FROM " + a.table.Qualified()
	}
	return t
}

func (a *alteration) column(name string) targetColumn {
	return a.targetNamed(a.table, a.spellings(name)[0])
}

func (a *alteration) commands(command *pg.AlterTableCmd) []string {
	switch command.Subtype {
	case pg.AlterTableType_AT_AddColumn:
		return a.addColumn(command)
	case pg.AlterTableType_AT_DropColumn:
		name := a.spellings(command.Name)[0]
		if a.table.column(name.spelled) == nil {
			name.spelled = name.folded
		}
		return []string{
			"DROP CONSTRAINT IF EXISTS " + lengthConstraint(name.spelled) + ", DROP COLUMN " +
				when(command.MissingOk, "IF EXISTS ") + sqllex.QuoteName(name.spelled),
		}
	case pg.AlterTableType_AT_ColumnDefault:
		column := a.column(command.Name)
		// Rows from before the column was added read whatever its default is now.
		keep := "UPDATE " + column.quoted() + " = " + column.quoted() + " WHERE 1 SETTINGS mutations_sync = 2"
		if command.Def == nil && !column.native.HoldsNull() {
			return []string{keep, "MODIFY COLUMN " + column.quoted() + " DEFAULT " + requiredValue(column.Column)}
		} else if command.Def == nil {
			return []string{keep, "MODIFY COLUMN " + column.quoted() + " REMOVE DEFAULT"}
		}
		return []string{
			keep, "MODIFY COLUMN " + column.quoted() + " DEFAULT " + a.expressionFor(column, a.expr(command.Def)),
		}
	case pg.AlterTableType_AT_DropNotNull:
		column := a.column(command.Name)
		if column.typ.array {
			panic(refuse("an array column that can be NULL"))
		}
		nullable := "MODIFY COLUMN " + column.quoted() + " Nullable(" + column.native.Base().Name + ")"
		if strings.Contains(must(a.Environment.Definition(a.table)),
			column.quoted()+" "+column.Type+" DEFAULT if(toUInt8(materialize('"+cherr.Required) {
			return []string{"MODIFY COLUMN " + column.quoted() + " REMOVE DEFAULT", nullable}
		}
		return []string{nullable}
	case pg.AlterTableType_AT_AlterColumnType:
		return a.changeType(a.column(command.Name), command.Def.GetColumnDef())
	case pg.AlterTableType_AT_AddConstraint:
		return []string{a.addCheck(command.Def.GetConstraint())}
	case pg.AlterTableType_AT_DropConstraint:
		return []string{"DROP CONSTRAINT " + when(command.MissingOk, "IF EXISTS ") + sqllex.QuoteName(command.Name)}
	}
	panic(refuse("ALTER TABLE action " + strings.TrimPrefix(command.Subtype.String(), "AT_")))
}

func (a *alteration) addColumn(command *pg.AlterTableCmd) []string {
	definition := a.columnDefinition(command.Def.GetColumnDef())
	if definition.checks != nil {
		panic(refuse("ADD COLUMN with a constraint"))
	}
	ifNotExists := when(command.MissingOk, "IF NOT EXISTS ")
	commands := []string{"ADD COLUMN " + ifNotExists + definition.text}
	if definition.notNull && !definition.hasDefault && a.table.column(definition.Name) == nil {
		a.trials = append(a.trials, failIf("materialize(1)", sqlstate.NotNullViolation,
			"a new column that is NOT NULL or an array needs a default for the existing rows"))
		commands[0] += " DEFAULT " + requiredValue(definition.Column)
	}
	commands[0] += when(definition.limit != "", ", ADD CONSTRAINT "+ifNotExists+definition.limit)
	if definition.hasDefault {
		// Or else the old rows would read the default anew each time.
		commands = append(commands,
			"MATERIALIZE COLUMN "+sqllex.QuoteName(definition.Name)+" SETTINGS mutations_sync = 2")
	}
	return commands
}

func (a *alteration) addCheck(node *pg.Constraint) string {
	text := a.checkConstraint(a.table.Name, node)
	if !node.SkipValidation {
		a.trials = append(a.trials, failIf("NOT "+a.condition(node.RawExpr).sql,
			sqlstate.CheckViolation, "check constraint is violated by some row"))
	}
	return "ADD " + text
}

// changeType allows only a change that loses nothing, since ClickHouse converts by its own rules.
func (a *alteration) changeType(column targetColumn, node *pg.ColumnDef) []string {
	from, to := column.typ, storedType(a.typeName(node.TypeName))
	widens := implicit(from, to) && (!to.isText() || to.modifier == 0) &&
		!slices.Contains([]sqlType{from, to}, dateType) &&
		(to.oid != numericType.oid || to.scale >= from.scale && to.digits >= max(from.digits, integerDigits[from.oid]))
	if node.RawDefault != nil || !widens && (!from.isInteger() || to != textType) {
		panic(refuse("changing a column from " + from.String() + " to " + to.String() + ", or with USING,"))
	}
	return []string{
		"DROP CONSTRAINT IF EXISTS " + lengthConstraint(column.Name) + ", MODIFY COLUMN " +
			column.quoted() + " " + to.columnStorage(column.native.HoldsNull()),
	}
}

// rename returns nil for a kind of object that is ClickHouse's own.
func (c *compiler) rename(node *pg.RenameStmt) *Translation {
	switch node.RenameType {
	case pg.ObjectType_OBJECT_ROLE:
		return nil
	case pg.ObjectType_OBJECT_SCHEMA, pg.ObjectType_OBJECT_DATABASE:
		return c.statements("RENAME DATABASE " + sqllex.QuoteName(c.databaseNamed(c.spellings(node.Subname)[0])) +
			" TO " + sqllex.QuoteName(node.Newname))
	case pg.ObjectType_OBJECT_TABLE, pg.ObjectType_OBJECT_VIEW, pg.ObjectType_OBJECT_COLUMN:
	default:
		panic(refuse("renaming a " + strings.ToLower(objectName(node.RenameType))))
	}
	if node.MissingOk && c.findTable(node.Relation) == nil {
		return c.statements(nothing)
	}
	table := c.table(node.Relation)
	if node.RenameType == pg.ObjectType_OBJECT_COLUMN {
		column := c.targetNamed(table, c.spellings(node.Subname)[0])
		return c.statements("ALTER TABLE " + table.Qualified() + " RENAME COLUMN " +
			column.quoted() + " TO " + sqllex.QuoteName(node.Newname))
	}
	return c.statements("RENAME TABLE " + table.Qualified() + " TO " + qualified(table.Database, node.Newname))
}
