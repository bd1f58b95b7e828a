package dialect

import (
	"cmp"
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
	a := &alteration{compiler: c, table: ownRows(c.table(node.Relation), "ALTER TABLE")}
	c.frame.source = newSource("", a.table.Name, c.tableColumns(a.table, ""), nil)
	t := c.statements(mapped(a.steps(node.Cmds), func(step string) string {
		return "ALTER TABLE " + a.table.Qualified() + " " + step
	})...)
	if a.trials != nil {
		t.Count = "SELECT sum(" + strings.Join(a.trials, " + ") + ") FROM " + a.table.Qualified()
	}
	return t
}

// steps joins the commands into one ALTER where it can, since ClickHouse makes all of its changes or none.
// The steps before and after that one only write values down, and change nothing that can be seen.
func (a *alteration) steps(commands []*pg.Node) []string {
	var before, changes, after, inOrder []string
	named, isJoinable := map[string]bool{}, true
	for _, item := range commands {
		command := item.GetAlterTableCmd()
		name := cmp.Or(command.Name, command.Def.GetColumnDef().GetColname(), command.Def.GetConstraint().GetConname())
		count := len(changes)
		for _, step := range a.commands(command) {
			inOrder = append(inOrder, step.text)
			switch step.role {
			case prepares:
				before = append(before, step.text)
			case completes:
				after = append(after, step.text)
			default:
				changes = append(changes, step.text)
			}
		}
		isJoinable = isJoinable && len(changes) == count+1 && (name == "" || !named[name])
		named[name] = true
	}
	if !isJoinable {
		return inOrder
	}
	return slices.Concat(before, []string{strings.Join(changes, ", ")}, after)
}

// alterStep is a command of ClickHouse's ALTER TABLE.
type alterStep struct {
	text string
	role stepRole
}

type stepRole uint8

const (
	changesTable stepRole = iota
	prepares
	completes
)

func changing(texts ...string) []alterStep {
	return mapped(texts, func(text string) alterStep { return alterStep{text: text} })
}

// noteNewName notes a name with capitals among columns whose names have them too, as ClickHouse's users write them.
func (c *compiler) noteNewName(table *Table, folded string) {
	hasCapitals := func(name string) bool { return name != strings.ToLower(name) }
	c.differ(newName,
		slices.ContainsFunc(table.Columns, func(column Column) bool { return hasCapitals(column.Name) }) &&
			slices.ContainsFunc(c.tokens, func(token sqllex.Token) bool {
				return token.Kind == sqllex.Word && token.Folded() == folded && hasCapitals(token.Text)
			}))
}

func (a *alteration) column(name string) targetColumn {
	return a.targetNamed(a.table, a.spellings(name)[0])
}

func (a *alteration) commands(command *pg.AlterTableCmd) []alterStep {
	switch command.Subtype {
	case pg.AlterTableType_AT_AddColumn:
		return a.addColumn(command)
	case pg.AlterTableType_AT_DropColumn:
		name := a.spellings(command.Name)[0]
		if a.table.column(name.spelled) == nil {
			name.spelled = name.folded
		}
		if !command.MissingOk {
			a.column(command.Name)
		}
		return changing(a.dropIndexesOn(name.spelled) +
			"DROP CONSTRAINT IF EXISTS " + lengthConstraint(name.spelled) + ", DROP COLUMN " +
			when(command.MissingOk, "IF EXISTS ") + sqllex.QuoteName(name.spelled))
	case pg.AlterTableType_AT_ColumnDefault:
		column := a.column(command.Name)
		// Rows from before the column was added read whatever its default is now.
		keep := "UPDATE " + column.quoted() + " = " + column.quoted() + " WHERE 1 SETTINGS mutations_sync = 2"
		change := " REMOVE DEFAULT"
		if command.Def != nil {
			change = " DEFAULT " + a.expressionFor(column, a.expr(command.Def))
		} else if !column.native.HoldsNull() {
			change = " DEFAULT " + requiredValue(column.Column)
		}
		return []alterStep{{keep, prepares}, {text: "MODIFY COLUMN " + column.quoted() + change}}
	case pg.AlterTableType_AT_DropNotNull:
		column := a.column(command.Name)
		if column.typ.array {
			panic(refuse("an array column that can be NULL"))
		}
		nullable := "MODIFY COLUMN " + column.quoted() + " Nullable(" + column.native.Base().Name + ")"
		if strings.Contains(must(a.Environment.Definition(a.table)),
			column.quoted()+" "+column.Type+" DEFAULT if(toUInt8(materialize('"+cherr.Required) {
			return changing("MODIFY COLUMN "+column.quoted()+" REMOVE DEFAULT", nullable)
		}
		return changing(nullable)
	case pg.AlterTableType_AT_AlterColumnType:
		return a.changeType(a.column(command.Name), command.Def.GetColumnDef())
	case pg.AlterTableType_AT_AddConstraint:
		return changing(a.addCheck(command.Def.GetConstraint()))
	case pg.AlterTableType_AT_DropConstraint:
		return changing("DROP CONSTRAINT " + when(command.MissingOk, "IF EXISTS ") + sqllex.QuoteName(command.Name))
	}
	panic(refuse("ALTER TABLE action " + strings.TrimPrefix(command.Subtype.String(), "AT_")))
}

func (a *alteration) addColumn(command *pg.AlterTableCmd) []alterStep {
	definition := a.columnDefinition(command.Def.GetColumnDef())
	if definition.checks != nil {
		panic(refuse("ADD COLUMN with a constraint"))
	}
	ifNotExists := when(command.MissingOk, "IF NOT EXISTS ")
	a.noteNewName(a.table, definition.Name)
	add := "ADD COLUMN " + ifNotExists + definition.text
	if definition.notNull && !definition.hasDefault && a.table.column(definition.Name) == nil {
		a.trials = append(a.trials, failIf("materialize(1)", sqlstate.NotNullViolation,
			"a new column that is NOT NULL or an array needs a default for the existing rows"))
		add += " DEFAULT " + requiredValue(definition.Column)
	}
	commands := changing(add + definition.comment +
		when(definition.limit != "", ", ADD CONSTRAINT "+ifNotExists+definition.limit))
	if definition.hasDefault {
		// Or else the old rows would read the default anew each time.
		commands = append(commands,
			alterStep{
				"MATERIALIZE COLUMN " + sqllex.QuoteName(definition.Name) + " SETTINGS mutations_sync = 2", completes,
			})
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
func (a *alteration) changeType(column targetColumn, node *pg.ColumnDef) []alterStep {
	from, to := column.typ, a.typeName(node.TypeName)
	widens := implicit(from, to) && (!to.isText() || to.modifier == 0) &&
		(from == to || !from.element().isMoment()) &&
		(to.oid != numericType.oid || to.scale >= from.scale && to.digits >= max(from.digits, integerDigits[from.oid]))
	if node.RawDefault != nil || !widens && (!from.isInteger() || to != textType) {
		panic(refuse("changing a column from " + from.String() + " to " + to.String() + ", or with USING,"))
	}
	column.Declared = to.declaration()
	return changing("DROP CONSTRAINT IF EXISTS " + lengthConstraint(column.Name) + ", MODIFY COLUMN " +
		column.quoted() + " " + to.columnStorage(column.native.HoldsNull()) +
		" COMMENT " + storedComment(column.Column))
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
		column := c.targetNamed(ownRows(table, "ALTER TABLE"), c.spellings(node.Subname)[0])
		c.noteNewName(table, node.Newname)
		return c.statements("ALTER TABLE " + table.Qualified() + " RENAME COLUMN " +
			column.quoted() + " TO " + sqllex.QuoteName(node.Newname))
	}
	renaming := "RENAME TABLE " + table.Qualified() + " TO " + qualified(table.Database, node.Newname)
	return c.statements(append([]string{renaming}, c.followRename(table, node.Newname)...)...)
}
