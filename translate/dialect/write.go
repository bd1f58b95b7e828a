package dialect

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/translate/scan"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// assigned converts e as PostgreSQL does for a value that is stored.
func (c *compiler) assigned(e expr, to sqlType) expr {
	if to.isText() || !e.typ.opaque && !to.opaque && sem.Assignable(e.typ.wireOID(), to.wireOID()) {
		return c.cast(e, to)
	}
	return c.cast(c.coerce(e, to), to)
}

// targetColumn is a column that a statement stores values in.
type targetColumn struct {
	Column
	native *chtype.Type
	typ    sqlType
}

func newTarget(column Column) targetColumn {
	native := parseColumnType(column.Type)
	target := targetColumn{column, native, typeOfColumn(native)}
	if column.Declared == "" {
		return target
	}
	if field := typemap.DeclaredField("", native, column.Declared); field.Type != target.typ.wireOID() {
		target.typ = typeOfOID(field.Type)
		if field.Type == pgtypes.BPChar {
			target.typ = sqlType{oid: pgtypes.Varchar, padded: true}
		}
		target.typ.modifier = max(field.Modifier, 0)
	}
	return target
}

// holdsPacked reports whether the column is an interval that is stored as interval.go packs it.
func (t targetColumn) holdsPacked() bool {
	return t.typ.is(pgtypes.Interval) && t.native.Base().Kind == chtype.Int
}

// holdsJSONText reports whether the column is json or jsonb to PostgreSQL, and a String to ClickHouse.
func (t targetColumn) holdsJSONText() bool {
	return t.typ.isJSON() && t.native.Base().Kind == chtype.String
}

func (t targetColumn) quoted() string { return sqllex.QuoteName(t.Name) }

func (c *compiler) targetNamed(table *Table, name identifier) targetColumn {
	found := matches(name, table.Columns, func(column Column) string { return column.Name })
	if found == nil {
		panic(reject(sqlstate.UndefinedColumn, "column %q of relation %q does not exist", name.folded, table.Name))
	}
	return newTarget(found[0])
}

func (c *compiler) target(table *Table, node *pg.ResTarget) targetColumn {
	if node.Indirection != nil {
		panic(reject(sqlstate.FeatureNotSupported, "assigning to a part of a column is not supported"))
	}
	return c.targetNamed(table, c.identifiers(node.Location, node.Name)[0])
}

func notNullViolation(column string) error {
	return sqlstate.Errorf(sqlstate.NotNullViolation, "null value in column %q violates not-null constraint", column)
}

// storedValue compiles a value of INSERT or UPDATE. A literal or a parameter,
// even with a cast, is not given its type's storage, which may hold less than
// the column does; valueFor reads it as the column's type.
func (c *compiler) storedValue(target targetColumn, node *pg.Node) expr {
	typ, bare := unknownType, node
	if cast := node.GetTypeCast(); cast != nil && cast.TypeName.Typmods == nil {
		typ, bare = c.typeName(cast.TypeName), cast.Arg
	}
	var e expr
	switch constant := bare.GetAConst(); {
	case bare.GetParamRef() != nil:
		e.param = int(bare.GetParamRef().Number)
		if err := c.mention(e.param); err != nil {
			panic(failure{err: err})
		}
		if value, isInlined := c.literals[e.param]; isInlined {
			c.checkStored(value)
		}
		if typ.isUnknown() {
			typ, _ = c.typeOf(e.param)
			break
		}
		c.infer(e.param, typ)
		if c.types[e.param-1] != typ.wireOID() {
			return c.expr(node)
		}
	case bare == node && c.storesSlip(target, constant):
		return expr{typ: unknownType, literal: c.constant(constant).literal}
	case bare.GetRowExpr() != nil && target.native.Contains(chtype.Tuple):
		panic(foreign("a value for a column of type "+target.Type, refuse("a row as a value")))
	case bare.GetAArrayExpr() != nil && target.typ.isJSON() && !target.holdsJSONText():
		panic(foreign("a value for a column of type "+target.Type, refuse("an array as json")))
	case constant.GetSval() != nil:
		e.literal = &literal{text: constant.GetSval().Sval}
	case constant.GetFval() != nil && (typ.isUnknown() || typ == numericType):
		typ, e.literal = numericType, &literal{text: constant.GetFval().Fval}
	default:
		return c.expr(node)
	}
	e.typ = typ
	if !target.reads(e) {
		return c.expr(node)
	}
	return e
}

// reads reports whether a literal or a parameter can be read as the column's type.
func (t targetColumn) reads(e expr) bool {
	from, to := e.typ.element(), t.typ.element()
	switch {
	case e.literal == nil && e.param == 0, t.holdsPacked():
		return false
	case e.typ.isUnknown(), e.param > 0 && (e.typ.isText() || t.typ.isText()):
		return true
	case e.typ.array != t.typ.array:
		return e.typ.array && t.typ.isJSON()
	}
	return from.oid == to.oid || from.isNumber() && to.isNumber() ||
		from.isJSON() && to.isJSON() || from.isText() && to.isText() ||
		from.oid == pgtypes.Timestamp && to.oid == pgtypes.TimestampTZ || from.oid == pgtypes.Bytea && to.isText()
}

// valueFor is the text of e as a value of a column. ClickHouse by itself would
// wrap a number around, and store a default for NULL.
func (c *compiler) valueFor(target targetColumn, e expr) string {
	base := target.native.Base()
	c.noteZone(target.native, e)
	switch {
	case e.isNullLiteral() && target.native.HoldsNull():
		return "NULL"
	case e.isNullLiteral():
		panic(failure{err: notNullViolation(target.Name)})
	case e.param > 0 && target.reads(e):
		return c.columnPlaceholder(e.param, target.Column)
	case target.reads(e):
		return c.literalFor(target, e, false)
	case e.typ.is(pgtypes.Bytea) && base.Kind == chtype.String:
		return e.sql
	}
	if e.typ.isJSON() && target.typ.isText() {
		e = e.bare()
	}
	if e.typ.is(pgtypes.Bool) && c.isFlag(expr{native: target.native}) {
		e = c.cast(e, int4Type)
	}
	// A text that is too long is an error, which the column's constraint raises.
	if target.typ.element().isText() {
		target.typ = target.typ.plain()
	}
	e = roundedFor(target, c.assigned(e, target.typ))
	sql := cmp.Or(when(!target.holdsJSONText(), e.stored), e.sql)
	switch {
	case e.typ.array && e.nullable:
		sql = e.sql + "[1 + " + failIf(e.isNull(), sqlstate.NotNullViolation, "null value in an array column") + "]"
	case target.holdsPacked():
	case e.typ.isPacked():
		sql = c.text(e).sql
	case e.typ.isJSON() && e.stored == "" && base.Kind != chtype.JSON && base.Kind != chtype.String:
		return call("JSONExtract", call("assumeNotNull", sql), sqllex.QuoteString(target.Type))
	case base.Kind == chtype.Int || base.Kind == chtype.UInt:
		sql = call("accurateCast", sql, "'Nullable("+base.Name+")'")
	}
	return "CAST(" + sql + " AS " + target.Type + ")"
}

// expressionFor is valueFor outside VALUES, where a literal does not take its column's type.
func (c *compiler) expressionFor(target targetColumn, e expr) string {
	switch {
	case e.isNullLiteral():
		return "CAST(" + c.valueFor(target, e) + " AS " + target.Type + ")"
	case e.literal != nil && e.param == 0 && target.reads(e):
		return c.literalFor(target, e, true)
	}
	return c.valueFor(target, e)
}

func (c *compiler) literalFor(target targetColumn, e expr, inExpression bool) string {
	value := pgtypes.Value{Type: e.typ.wireOID(), Text: e.literal.text}
	if e.typ.isUnknown() {
		value.Type = target.typ.wireOID()
	}
	c.noteZone(target.native, e)
	if target.Declared != "" && !target.typ.element().isText() {
		// The column would take more than the type does.
		value.Text = must(pgtypes.Canonical(target.typ.wireOID(), value.Text, c.Session.Zone))
	}
	c.checkStored(value)
	text := must(typemap.ParamText(value, target.native, c.Session.Zone))
	return string(typemap.AppendLiteral(nil, target.native, text, inExpression))
}

func (c *compiler) insert(node *pg.InsertStmt) *Translation {
	switch {
	case node.OnConflictClause != nil:
		panic(refuse("ON CONFLICT"))
	case node.ReturningList != nil:
		panic(refuse("RETURNING"))
	}
	table := c.table(node.Relation)
	c.inserting(table)
	targets := mapped(node.Cols, func(name *pg.Node) targetColumn { return c.target(table, name.GetResTarget()) })
	if node.Cols == nil {
		targets = mapped(table.visibleColumns(), newTarget)
	}
	into := func(width int) string {
		if width > len(targets) {
			panic(invalid(sqlstate.SyntaxError, "INSERT has more expressions than target columns"))
		} else if width < len(node.Cols) {
			panic(invalid(sqlstate.SyntaxError, "INSERT has more target columns than expressions"))
		}
		return "INSERT INTO " + table.Qualified() + " (" +
			strings.Join(mapped(targets[:width], targetColumn.quoted), ", ") + ") "
	}
	rows := node.SelectStmt.GetSelectStmt()
	switch {
	case rows == nil:
		insert := ValuesInsert{Head: into(1) + "VALUES ", Table: table.Name, Rows: 1}
		return c.insertTranslation(PostgreSQL, insert, "(DEFAULT)")
	case rows.ValuesLists != nil && node.WithClause == nil &&
		rows.WithClause == nil && rows.SortClause == nil && rows.LimitCount == nil:
		head := into(len(rows.ValuesLists[0].GetList().GetItems())) + "VALUES "
		return c.insertValues(ValuesInsert{Head: head, Table: table.Name}, targets, rows.ValuesLists)
	case rows.WithClause == nil:
		rows.WithClause = node.WithClause
	case node.WithClause != nil:
		panic(refuse("WITH both before and after INSERT"))
	}
	q := c.query(rows)
	head := into(len(q.columns))
	q = c.converted(q, func(i int, value expr) expr { return expr{sql: c.expressionFor(targets[i], value)} })
	return c.translation(PostgreSQL, head+q.text())
}

func (c *compiler) insertValues(insert ValuesInsert, targets []targetColumn, lists []*pg.Node) *Translation {
	if parts := sqlkind.InspectInsert(c.Text, c.Rules); parts.Source == sqlkind.FromValues {
		firstRow, _ := c.tokens.Index(parts.DataStart)
		insert.Rows = joinableRows(c.tokens[firstRow:])
	}
	c.marksSlots, c.frame.isOnce = true, true
	rows := valueRows(lists, func(i int, node *pg.Node) string {
		if node.GetSetToDefault() != nil {
			return "DEFAULT"
		}
		target := targets[i]
		value := c.evaluatedFor(target, node, c.storedValue(target, node))
		isPlain := value.isNullLiteral() || target.reads(value) && target.native.Kind != chtype.Dynamic
		c.computesValues = c.computesValues || !isPlain
		return c.valueFor(target, value)
	})
	t := c.insertTranslation(PostgreSQL, insert,
		strings.Join(mapped(rows, func(row []string) string { return call("", row...) }), ", "))
	t.Rows = int64(len(rows))
	if c.computesValues {
		c.pins = append(c.pins, computedValuesPins...)
	}
	return t
}

// mutationScope brings a table's columns into scope, and compiles the WHERE of an UPDATE or a DELETE.
func (c *compiler) mutationScope(relation *pg.RangeVar, where *pg.Node) (table *Table, condition string) {
	table = ownRows(c.table(relation), "UPDATE or DELETE")
	c.frame.source = newSource("", table.Name, c.tableColumns(table, ""), relation.Alias)
	if where == nil {
		return table, "1"
	}
	return table, c.condition(where).asFilter()
}

func (c *compiler) mutation(text, count string) *Translation {
	t := c.translation(PostgreSQL, text)
	t.Count, c.pins = count, append(c.pins, mutationPins...)
	return t
}

func (c *compiler) update(node *pg.UpdateStmt) *Translation {
	if node.FromClause != nil || node.ReturningList != nil || node.WithClause != nil {
		panic(refuse("UPDATE with FROM, WITH or RETURNING"))
	}
	table, condition := c.mutationScope(node.Relation, node.WhereClause)
	var assignments, replacements, changed []string
	for _, item := range node.TargetList {
		target, node := c.target(table, item.GetResTarget()), item.GetResTarget().Val
		if several := node.GetMultiAssignRef(); several != nil &&
			len(several.Source.GetRowExpr().GetArgs()) == int(several.Ncolumns) {
			node = several.Source.GetRowExpr().Args[several.Colno-1]
		}
		value := c.expressionFor(target, c.storedValue(target, node))
		assignments = append(assignments, target.quoted()+" = "+value)
		replacements = append(replacements, value+" AS "+sqllex.QuoteName("_new_"+target.Name))
		changed = append(changed, target.Name)
	}
	// A mutation that fails is retried for ever, and heeds no constraint, so
	// the query that counts the rows also tries the new values.
	trial := "ignore(" +
		strings.Join(mapped(changed, func(name string) string { return sqllex.QuoteName("_new_" + name) }), ", ") + ")"
	for _, check := range checksIn(must(c.Environment.Definition(table))) {
		trial += " + " + failIf("NOT ("+renamed(check, changed, "_new_")+")",
			sqlstate.CheckViolation, "new row violates a check constraint")
	}
	count := "WITH " + strings.Join(replacements, ", ") + " SELECT count() + sum(" +
		trial + ") FROM " + table.Qualified() + " WHERE " + condition
	return c.mutation("ALTER TABLE "+table.Qualified()+" UPDATE "+strings.Join(assignments, ", ")+" WHERE "+condition,
		count)
}

// checksIn returns the conditions of the CHECK constraints in a CREATE TABLE statement.
func checksIn(definition string) (checks []string) {
	tokens := must(sqllex.Tokens(definition, sqllex.ClickHouse))
	open := slices.IndexFunc(tokens, func(token sqllex.Token) bool { return token.Is("(") })
	if open < 0 {
		return nil
	}
	for _, item := range scan.Items(scan.Inside(tokens, open)) {
		if item.At(0).Is("CONSTRAINT") && item.At(2).Is("CHECK") {
			checks = append(checks, scan.Span(definition, item[3:]))
		}
	}
	return checks
}

// renamed puts a prefix before some names in ClickHouse text.
func renamed(text string, names []string, prefix string) string {
	var out strings.Builder
	scanner, end := sqllex.NewScanner(text, sqllex.ClickHouse), 0
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		if token.IsName() && slices.Contains(names, token.Value()) && !scanner.Peek().Is("(") {
			out.WriteString(text[end:token.Start] + sqllex.QuoteName(prefix+token.Value()))
			end = token.End()
		}
	}
	return out.String() + text[end:]
}

func (c *compiler) delete(node *pg.DeleteStmt) *Translation {
	if node.ReturningList != nil || node.WithClause != nil {
		panic(refuse("DELETE with WITH or RETURNING"))
	}
	table, condition := c.mutationScope(node.Relation, c.usingCondition(node))
	rows := table.Qualified() + " WHERE " + condition
	if table.Database == "" || table.Engine == "Memory" {
		// ClickHouse's own DELETE does not find a temporary table, and is not for one in memory.
		return c.mutation("ALTER TABLE "+table.Qualified()+" DELETE WHERE "+condition, "SELECT count() FROM "+rows)
	}
	return c.mutation("DELETE FROM "+rows, "SELECT count() FROM "+rows)
}
