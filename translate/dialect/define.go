package dialect

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// statements makes a translation of one or more statements.
func (c *compiler) statements(texts ...string) *Translation {
	t := c.translation(PostgreSQL, texts[0])
	t.Then, t.Creates = texts[1:], c.creates
	return t
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func pick[T string | expr](condition bool, ifSo, ifNot T) T {
	if condition {
		return ifSo
	}
	return ifNot
}

// newTableName notes that the statement makes a table or a view, and returns its name.
// Its database keeps its spelling if it exists so.
func (c *compiler) newTableName(node *pg.RangeVar, ifNotExists bool) string {
	database := node.Schemaname
	if database == "pg_temp" {
		database = ""
	} else if database != "" && node.Catalogname == "" {
		database = c.databaseNamed(c.identifiers(node.Location, database)[0])
	}
	c.creates = &CreatedTable{
		Database: database, Name: node.Relname, IfNotExists: ifNotExists,
		Temporary: node.Relpersistence == "t" || node.Schemaname == "pg_temp",
	}
	return qualified(database, node.Relname)
}

func (c *compiler) databaseNamed(name identifier) string {
	if name.spelled != name.folded && must(c.Environment.HasDatabase(name.spelled)) {
		return name.spelled
	}
	return name.folded
}

// createTable writes the statement that makes a table, with a definition after its name.
func (c *compiler) createTable(name *pg.RangeVar, ifNotExists bool, columns string, onCommit pg.OnCommitAction) string {
	if onCommit == pg.OnCommitAction_ONCOMMIT_DROP || onCommit == pg.OnCommitAction_ONCOMMIT_DELETE_ROWS {
		panic(refuse("ON COMMIT DROP or DELETE ROWS"))
	}
	table := c.newTableName(name, ifNotExists)
	return "CREATE " + when(c.creates.Temporary, "TEMPORARY ") + "TABLE " +
		when(ifNotExists, "IF NOT EXISTS ") + table + columns + " ENGINE = " + c.tableEngine()
}

func (c *compiler) create(node *pg.CreateStmt) *Translation {
	if node.InhRelations != nil || node.Partspec != nil || node.OfTypename != nil || len(node.TableElts) == 0 {
		panic(refuse("a table that inherits, is partitioned, is typed or has no columns"))
	}
	table := &Table{Name: node.Relation.Relname}
	var items []string
	var checks []*pg.Constraint
	for _, element := range node.TableElts {
		switch {
		case element.GetColumnDef() != nil:
			definition := c.columnDefinition(element.GetColumnDef())
			table.Columns = append(table.Columns, definition.Column)
			if !definition.hasDefault && definition.notNull {
				definition.text += " DEFAULT " + requiredValue(definition.Column)
			}
			items = append(items, definition.text+definition.comment+clause(", CONSTRAINT", definition.limit))
			checks = append(checks, definition.checks...)
		case element.GetConstraint() != nil:
			checks = append(checks, element.GetConstraint())
		default:
			panic(refuse("CREATE TABLE with LIKE"))
		}
	}
	c.frame.source = newSource("", table.Name, c.tableColumns(table, ""), nil)
	for _, check := range checks {
		items = append(items, c.checkConstraint(table.Name, check))
	}
	return c.statements(
		c.createTable(node.Relation, node.IfNotExists, " ("+strings.Join(items, ", ")+")", node.Oncommit))
}

// requiredValue is the default of a NOT NULL column that has none. It raises an
// error, where ClickHouse would store a zero.
func requiredValue(column Column) string {
	zero := call("defaultValueOfTypeName", sqllex.QuoteString(column.Type))
	return call("if", "toUInt8(materialize('"+cherr.Required+"'))", zero, zero)
}

// columnDefinition is a column of CREATE TABLE or ADD COLUMN.
type columnDefinition struct {
	Column
	// text lacks the comment, which must come after any default.
	text, comment       string
	notNull, hasDefault bool
	// limit is the constraint that holds a type's length, and checks are those that were written.
	limit  string
	checks []*pg.Constraint
}

func (c *compiler) columnDefinition(node *pg.ColumnDef) columnDefinition {
	typ, nullable := c.sizedType(node.TypeName), true
	if typ.array && typ.oid == pgtypes.Interval {
		panic(refuse("a column of type interval[]"))
	}
	var initial *pg.Node
	var definition columnDefinition
	for _, item := range node.Constraints {
		switch constraint := item.GetConstraint(); constraint.Contype {
		case pg.ConstrType_CONSTR_NULL:
		case pg.ConstrType_CONSTR_NOTNULL:
			nullable = false
		case pg.ConstrType_CONSTR_DEFAULT:
			initial = constraint.RawExpr
		default:
			definition.checks = append(definition.checks, constraint)
		}
	}
	if typ.oid == pgtypes.Time {
		c.require(capability.TimeType)
	}
	definition.Column = Column{Name: node.Colname, Type: typ.columnStorage(nullable), Declared: typ.declaration()}
	// ClickHouse has no NULL array, and would store an empty one.
	definition.notNull = !nullable || typ.array
	name := sqllex.QuoteName(node.Colname)
	definition.text = name + " " + definition.Type
	definition.hasDefault = initial != nil
	if definition.hasDefault {
		definition.text += " DEFAULT " + c.expressionFor(newTarget(definition.Column), c.expr(initial))
	}
	definition.comment = commentClause(definition.Column)
	if typ.is(pgtypes.Varchar) && typ.modifier > 0 {
		length := itoa(pgtypes.LengthLimit(typ.modifier))
		tooLong := failIf("lengthUTF8("+name+") > "+length, sqlstate.StringDataRightTruncation,
			"value too long for type character varying("+length+")")
		definition.limit = lengthConstraint(node.Colname) + " CHECK NOT (" + tooLong + typ.paddingCheck(name) + ")"
	}
	return definition
}

func (t sqlType) declaration() string { return typemap.Declaration(t.field("")) }

// commentClause keeps a column's declared type, which ClickHouse has no other place for.
func commentClause(column Column) string {
	return when(column.Declared != "", " COMMENT "+storedComment(column))
}

func storedComment(column Column) string {
	return sqllex.QuoteString(schema.StoredComment(column.Comment, column.Declared))
}

func lengthConstraint(column string) string { return sqllex.QuoteName(column + "_length") }

var constraintNames = map[pg.ConstrType]string{
	pg.ConstrType_CONSTR_PRIMARY: "PRIMARY KEY", pg.ConstrType_CONSTR_UNIQUE: "UNIQUE",
	pg.ConstrType_CONSTR_FOREIGN:   "FOREIGN KEY",
	pg.ConstrType_CONSTR_EXCLUSION: "EXCLUDE", pg.ConstrType_CONSTR_IDENTITY: "an identity column",
	pg.ConstrType_CONSTR_GENERATED: "a generated column",
}

func (c *compiler) checkConstraint(table string, node *pg.Constraint) string {
	if node.Contype != pg.ConstrType_CONSTR_CHECK {
		panic(failure{err: sqlstate.Errorf(sqlstate.FeatureNotSupported,
			"%s is not supported, since ClickHouse would not enforce it",
			cmp.Or(constraintNames[node.Contype], "this constraint")).
			WithHint("For a sorting key, end the statement with ENGINE = MergeTree ORDER BY (columns).")})
	}
	name := cmp.Or(node.Conname, c.newName(table+"_check"))
	return "CONSTRAINT " + sqllex.QuoteName(name) + " CHECK toUInt8(ifNull(" + c.condition(node.RawExpr).sql + ", 1))"
}

// storedQuery compiles the query of a view or a new table, with its columns' real names.
// It also returns their definitions, if one has a type that the query alone would not show.
func (c *compiler) storedQuery(node *pg.Node, names []*pg.Node, nullable bool) (definitions, text string) {
	columns := map[int]Column{}
	q := c.converted(c.settledQuery(node), func(i int, value expr) expr {
		typ := value.typ
		column := Column{Type: typ.columnStorage(nullable || value.nullable), Declared: typ.declaration()}
		sql := value.sql
		switch {
		case typ.array && value.nullable && !typ.opaque:
			sql += "[1 + " + failIf(value.isNull(), sqlstate.FeatureNotSupported,
				"a NULL array in a table or a view is not supported") + "]"
		case typ.opaque || value.native != nil && (typ.array || value.stored != ""):
			columns[i] = Column{Type: when(value.native != nil, value.typeInClickHouse()), Declared: column.Declared}
			return expr{sql: cmp.Or(value.stored, value.unboxed())}
		case typ.oid == pgtypes.Time:
			sql = c.text(value).sql
		}
		columns[i] = column
		return expr{sql: "CAST(" + sql + " AS " + column.Type + ")"}
	})
	if len(names) > len(q.columns) {
		panic(invalid(sqlstate.SyntaxError, "too many column names were specified"))
	}
	for i := range q.columns {
		q.columns[i].alias = sqllex.QuoteName(q.columns[i].name)
		if i < len(names) {
			q.columns[i].alias = sqllex.QuoteName(names[i].GetString_().GetSval())
		}
		if slices.ContainsFunc(q.columns[:i], func(o output) bool { return o.alias == q.columns[i].alias }) {
			panic(invalid(sqlstate.DuplicateColumn, "column %s specified more than once", q.columns[i].alias))
		}
	}
	var list []string
	isNeeded := false
	for i, o := range q.columns {
		column := columns[i]
		if column.Type == "" {
			return "", q.text()
		}
		required := when(nullable && strings.HasPrefix(column.Type, "Array("), " DEFAULT "+requiredValue(column))
		list = append(list, o.alias+" "+column.Type+required+commentClause(column))
		isNeeded = isNeeded || column.Declared != "" || required != ""
	}
	return when(isNeeded, " ("+strings.Join(list, ", ")+")"), q.text()
}

func (c *compiler) createAs(into *pg.IntoClause, ifNotExists bool, query *pg.Node) *Translation {
	c.inserting(&Table{})
	columns, text := c.storedQuery(query, into.ColNames, true)
	t := c.statements(c.createTable(into.Rel, ifNotExists, columns, into.OnCommit) +
		when(into.SkipData, " EMPTY") + " AS " + text)
	t.Command = "SELECT"
	if into.SkipData || ifNotExists && c.findTable(into.Rel) != nil {
		t.Command = "CREATE TABLE AS"
	}
	return t
}

func (c *compiler) createView(node *pg.ViewStmt) *Translation {
	if node.View.Relpersistence == "t" {
		panic(refuse("a temporary view"))
	}
	name := c.newTableName(node.View, false)
	columns, text := c.storedQuery(node.Query, node.Aliases, false)
	return c.statements("CREATE " + when(node.Replace, "OR REPLACE ") + "VIEW " + name + columns + " AS " + text)
}

func (c *compiler) createSchema(node *pg.CreateSchemaStmt) *Translation {
	if node.Authrole != nil || node.SchemaElts != nil {
		panic(refuse("CREATE SCHEMA with an owner or contents"))
	}
	return c.statements("CREATE DATABASE " +
		when(node.IfNotExists, "IF NOT EXISTS ") + sqllex.QuoteName(node.Schemaname))
}

// spellings recovers how a dotted name without a location is written.
func (c *compiler) spellings(folded ...string) []identifier {
	for i := 2; i < len(c.tokens); i++ {
		if token := c.tokens[i]; token.IsName() && !c.tokens[i-1].Is(".") &&
			(token.Value() == folded[0] || token.Is(folded[0])) {
			if last := i + 2*len(folded) - 2; last < len(c.tokens) &&
				strings.EqualFold(c.tokens[last].Value(), folded[len(folded)-1]) {
				return c.identifiers(int32(token.Start), folded...)
			}
		}
	}
	return c.identifiers(-1, folded...)
}

// existing returns the table with a dotted name.
func (c *compiler) existing(folded []string) *Table {
	table := c.lookUp(c.spellings(folded...))
	if table == nil {
		panic(failure{err: noSuchTable(strings.Join(folded, "."))})
	}
	return table
}

// drop returns nil for a kind of object that is ClickHouse's own.
func (c *compiler) drop(node *pg.DropStmt) *Translation {
	ifExists := when(node.MissingOk, "IF EXISTS ")
	switch node.RemoveType {
	case pg.ObjectType_OBJECT_TABLE, pg.ObjectType_OBJECT_VIEW, pg.ObjectType_OBJECT_MATVIEW:
		verb := "DROP VIEW "
		if node.RemoveType == pg.ObjectType_OBJECT_TABLE {
			verb = "DROP TABLE "
		}
		var tables []*Table
		statements := mapped(node.Objects, func(object *pg.Node) string {
			names := pgtree.Names(object.GetList().GetItems())
			if table := c.lookUp(c.spellings(names...)); table != nil {
				tables = append(tables, table)
				return verb + ifExists + table.Qualified()
			}
			if len(node.Objects) > 1 && !node.MissingOk {
				panic(failure{err: noSuchTable(strings.Join(names, "."))})
			}
			// ClickHouse also drops what cannot be described, such as a broken view.
			return verb + ifExists + strings.Join(mapped(names[max(len(names)-2, 0):], sqllex.QuoteName), ".")
		})
		if node.Behavior == pg.DropBehavior_DROP_CASCADE {
			statements = append(statements, c.dropDependents(tables)...)
		}
		return c.statements(statements...)
	case pg.ObjectType_OBJECT_INDEX:
		return c.dropIndexes(node)
	case pg.ObjectType_OBJECT_SCHEMA:
		names := mapped(pgtree.Names(node.Objects), func(name string) string {
			return c.databaseNamed(c.spellings(name)[0])
		})
		t := c.statements(mapped(names, func(name string) string {
			if len(names) > 1 && !node.MissingOk && !must(c.Environment.HasDatabase(name)) {
				panic(invalid(sqlstate.InvalidSchemaName, "schema %q does not exist", name))
			}
			return "DROP DATABASE " + ifExists + sqllex.QuoteName(name)
		})...)
		if node.Behavior != pg.DropBehavior_DROP_CASCADE {
			t.Count = "SELECT " + failIf("count() > 0", sqlstate.DependentObjectsStillExist,
				"cannot drop a schema that has tables without CASCADE") + " FROM system.tables WHERE database IN " +
				call("", mapped(names, sqllex.QuoteString)...)
		}
		return t
	case pg.ObjectType_OBJECT_FUNCTION, pg.ObjectType_OBJECT_POLICY:
		return nil
	}
	panic(refuse("DROP " + objectName(node.RemoveType)))
}

func objectName(kind pg.ObjectType) string {
	return strings.ReplaceAll(strings.TrimPrefix(kind.String(), "OBJECT_"), "_", " ")
}

func (c *compiler) truncate(node *pg.TruncateStmt) *Translation {
	return c.statements(mapped(node.Relations, func(table *pg.Node) string {
		return "TRUNCATE TABLE " + ownRows(c.table(table.GetRangeVar()), "TRUNCATE").Qualified()
	})...)
}

func (c *compiler) comment(node *pg.CommentStmt) *Translation {
	names, text := pgtree.Names(node.Object.GetList().GetItems()), sqllex.QuoteString(node.Comment)
	switch {
	case node.Objtype == pg.ObjectType_OBJECT_TABLE, node.Objtype == pg.ObjectType_OBJECT_VIEW:
		return c.statements("ALTER TABLE " + c.existing(names).Qualified() + " MODIFY COMMENT " + text)
	case node.Objtype == pg.ObjectType_OBJECT_COLUMN && len(names) > 1:
		table := c.existing(names[:len(names)-1])
		column := c.targetNamed(table, c.spellings(names...)[len(names)-1])
		column.Comment = node.Comment
		return c.statements("ALTER TABLE " + table.Qualified() + " COMMENT COLUMN " +
			column.quoted() + " " + storedComment(column.Column))
	case node.Objtype == pg.ObjectType_OBJECT_SCHEMA, node.Objtype == pg.ObjectType_OBJECT_DATABASE:
		return c.statements("ALTER DATABASE " + sqllex.QuoteName(
			c.databaseNamed(c.spellings(node.Object.GetString_().GetSval())[0])) + " MODIFY COMMENT " + text)
	}
	panic(refuse("COMMENT ON " + objectName(node.Objtype)))
}
