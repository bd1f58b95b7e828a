package dialect

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// expr is a typed expression as ClickHouse text, which needs no brackets around it.
type expr struct {
	sql string
	typ sqlType
	// nullable says that the value can be NULL; an array is then boxed.
	nullable bool
	// literal is set for a literal, and param for a bare parameter.
	literal *literal
	param   int
	// fixed marks a literal, a parameter or an array of them.
	fixed bool
	// constant marks an expression, as it was written, that reads no column.
	constant bool
	// mayFail marks one that raises an error for some values, and isColumn one that is just a column.
	mayFail, isColumn bool
	// aggregates marks one with an aggregate, which is computed once for a group.
	aggregates bool
	// cannotFail tells invoke that a call which may fail for some types cannot for these.
	cannotFail bool
	// places is the number of decimal places that PostgreSQL shows for a loose numeric, or "" if that is not known.
	places string
	// native is the ClickHouse type of a table's column that is passed on as it is.
	native *chtype.Type
	// fields are those of a row constructor, which has no sql.
	fields []expr
	// beyond is -1 for a literal that is before the server's calendar, and 1 for one after it.
	beyond int
	// isRow marks the text of a row, which does not sort as the row does.
	isRow bool

	// The rest are cheaper forms, for the uses that they are right for.

	// filter is a condition that may be false where sql is NULL.
	filter string
	// stored is a column before it is converted to its type's storage.
	stored string
	// maxBytes is the size of a stored FixedString.
	maxBytes int
	// shortcuts are read with known.
	shortcuts *shortcuts
	// parts are those of an interval.
	parts *intervalParts
	// origin is what a date or a timestamp was made from.
	origin *origin
	// unchecked is a float before it is checked for overflow.
	unchecked *uncheckedFloat
}

// literal is a value in PostgreSQL's text form.
type literal struct {
	text     string
	null     bool
	location int32
}

// bare is e with no other form than its sql.
func (e expr) bare() expr {
	return expr{sql: e.sql, typ: e.typ, nullable: e.nullable, isColumn: e.isColumn, native: e.native}
}

// as is e computed by other text.
func (e expr) as(sql string, typ sqlType) expr { return expr{sql: sql, typ: typ, nullable: e.nullable} }

func (e expr) isConstant() bool { return e.constant || e.fixed }

func (e expr) isNullLiteral() bool { return e.literal != nil && e.literal.null }

// isNegative reports whether e is an integer literal below zero.
func (e expr) isNegative() bool {
	return e.literal != nil && !e.literal.null && e.typ.isInteger() &&
		must(pgtypes.ParseInt(e.typ.oid, e.literal.text)) < 0
}

func (e expr) asFilter() string { return cmp.Or(e.filter, e.sql) }

// isNull is the text of e IS NULL.
func (e expr) isNull() string {
	if e.typ.array && e.nullable {
		return call("empty", e.sql)
	}
	return call("isNull", e.sql)
}

// unboxed is the text of an array, which is empty where the array is NULL.
func (e expr) unboxed() string {
	if e.typ.array && e.nullable {
		return call("arrayElement", e.sql, "1")
	}
	return e.sql
}

// orNull is e in a type that can hold NULL.
func (e expr) orNull() expr {
	switch {
	case e.typ.array && e.nullable:
	case e.typ.array:
		e.sql = "[" + e.sql + "]"
	default:
		e.sql = call("toNullable", e.sql)
	}
	return expr{sql: e.sql, typ: e.typ, nullable: true}
}

// unless is NULL where condition holds, and elsewhere e.
func (e expr) unless(condition string) expr {
	if e.typ.array {
		return expr{sql: call("if", condition, "[]", e.orNull().sql), typ: e.typ, nullable: true}
	}
	return expr{sql: call("if", condition, "NULL", e.sql), typ: e.typ, nullable: true, places: e.places}
}

func isArray(t sqlType) bool { return t.array }

func sqlOf(e expr) string { return e.sql }

func anyNullable(values []expr) bool {
	return slices.ContainsFunc(values, func(e expr) bool { return e.nullable })
}

// apply fills a template for a value that is NULL when any of args is.
func (c *compiler) apply(template string, result sqlType, args ...expr) expr {
	if !result.array && !hasType(args, isArray) {
		return expr{sql: c.fill(template, mapped(args, sqlOf)...), typ: result, nullable: anyNullable(args)}
	}
	// An array cannot be Nullable, so NULL must be kept away from the template.
	var nulls []string
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = arg.unboxed()
		if arg.nullable {
			nulls = append(nulls, arg.isNull())
			if !arg.typ.array {
				texts[i] = call("assumeNotNull", arg.sql)
			}
		}
	}
	value := expr{sql: c.fill(template, texts...), typ: result}
	if nulls == nil {
		return value
	}
	return value.unless(strings.Join(nulls, " OR "))
}

func (c *compiler) exprs(nodes []*pg.Node) []expr { return mapped(nodes, c.expr) }

// expr compiles an expression that is not a row.
func (c *compiler) expr(node *pg.Node) expr {
	e := c.exprOrRow(node)
	if e.fields != nil {
		panic(refuse("a row as a value"))
	}
	return e
}

// value compiles an expression whose context gives it no type.
func (c *compiler) value(node *pg.Node) expr { return c.settled(c.expr(node)) }

func (c *compiler) exprOrRow(node *pg.Node) expr {
	c.step(0)
	held, names := c.work.Held(), c.names
	references, before := c.frame.references, c.seen
	enclosing := c.frame.referencesBefore
	c.frame.referencesBefore = references
	e := c.frame.grouping.resolve(node, c.node)
	c.frame.referencesBefore = enclosing
	if g := c.frame.grouping; g != nil && g.varying[node] {
		c.frame.references++
	}
	e.constant = c.frame.references == references && c.seen.volatile == before.volatile && len(e.sql) < maxConstantBytes
	e.mayFail, e.cannotFail = c.seen.failing > before.failing, false
	e.aggregates = c.seen.aggregates > before.aggregates
	if len(e.sql) > maxExpressionBytes {
		panic(invalid(sqlstate.StatementTooComplex, "expression is too complex to translate"))
	}
	if c.names == names { // it has made no join or subquery, so all its parts are in its text
		c.work.Keep(held)
	}
	c.step(len(e.sql))
	return c.forShards(e)
}

func (c *compiler) node(node *pg.Node) expr {
	switch n := node.GetNode().(type) {
	case *pg.Node_AConst:
		return c.constant(n.AConst)
	case *pg.Node_ParamRef:
		return c.parameter(int(n.ParamRef.Number))
	case *pg.Node_ColumnRef:
		found := c.columnRef(n.ColumnRef)
		value := found.read()
		value.isColumn = !found.computed
		c.noteJSON(value)
		if c.frame.guarded {
			return expr{
				sql: call("identity", value.sql), typ: value.typ,
				nullable: value.nullable, native: value.native, places: value.places,
			}
		}
		return value
	case *pg.Node_TypeCast:
		return c.typeCast(n.TypeCast)
	case *pg.Node_AExpr:
		return c.operation(n.AExpr)
	case *pg.Node_BoolExpr:
		return c.logic(n.BoolExpr)
	case *pg.Node_NullTest:
		return c.nullTest(n.NullTest)
	case *pg.Node_BooleanTest:
		return c.booleanTest(n.BooleanTest)
	case *pg.Node_CaseExpr:
		return c.caseExpr(n.CaseExpr)
	case *pg.Node_CoalesceExpr:
		args := n.CoalesceExpr.Args
		return c.coalesce(append(c.exprs(args[:1]), mapped(args[1:], c.guardedExpr)...))
	case *pg.Node_MinMaxExpr:
		return c.extreme(n.MinMaxExpr)
	case *pg.Node_FuncCall:
		return c.funcCall(n.FuncCall)
	case *pg.Node_SqlvalueFunction:
		return c.valueFunction(n.SqlvalueFunction)
	case *pg.Node_GroupingFunc:
		return c.groupingFunc(n.GroupingFunc)
	case *pg.Node_SubLink:
		return c.subLink(n.SubLink)
	case *pg.Node_AArrayExpr:
		return c.arrayConstructor(c.exprs(n.AArrayExpr.Elements))
	case *pg.Node_AIndirection:
		return c.subscript(n.AIndirection)
	case *pg.Node_RowExpr:
		if n.RowExpr.Args == nil {
			panic(refuse("an empty row"))
		}
		return expr{typ: recordType, fields: c.exprs(n.RowExpr.Args)}
	case *pg.Node_CollateClause:
		if name := pgtree.LastName(n.CollateClause.Collname); !sem.SortsByCodePoint(name) {
			panic(refuse("collation " + name))
		}
		return c.expr(n.CollateClause.Arg)
	}
	panic(refuse(nodeName(node)))
}

// nodeName names a kind of node in words, such as "xml expr".
func nodeName(node *pg.Node) string {
	return cmp.Or(strings.ToUpper(strings.TrimSuffix(pgtree.Kind(node), " stmt")), "this expression")
}

func (c *compiler) parameter(number int) expr {
	if err := c.mention(number); err != nil {
		panic(failure{err: err})
	}
	typ, known := c.typeOf(number)
	if !known {
		return expr{typ: unknownType, nullable: true, param: number, fixed: true}
	}
	if typ.array && typ.isPacked() {
		panic(refuse("a parameter of type " + typ.String()))
	}
	if value, found := c.literals[number]; found {
		return c.typed(literal{text: value.Text, null: value.Null, location: -1}, typ)
	}
	if typ.is(pgtypes.Date) {
		// ClickHouse reads fewer dates than it can compare.
		days := c.placeholder(placeholder{number: number, packed: true}, int4Type.storage(true))
		return c.forPushing(expr{sql: afterEpoch(days), typ: typ, nullable: true, param: number, fixed: true})
	}
	holder := placeholder{
		number: number, packed: typ.isPacked(), boxed: typ.array, wallClock: typ.oid == pgtypes.Timestamp,
	}
	e := expr{sql: c.placeholder(holder, typ.storage(true)), typ: typ, nullable: true, param: number, fixed: true}
	if typ.is(pgtypes.Numeric) {
		e.places = c.placeholder(placeholder{number: number, scale: true}, int4Type.storage(false))
	}
	return c.forPushing(e)
}

// condition compiles an expression that must be boolean.
func (c *compiler) condition(node *pg.Node) expr {
	e := c.expr(node)
	if c.isFlag(e) || c.forgives() && node.GetAConst().GetIval() != nil && (e.sql == "0" || e.sql == "1") {
		return e.as("("+e.sql+" != 0)", boolType)
	}
	return c.coerce(e, boolType)
}

func (c *compiler) logic(node *pg.BoolExpr) expr {
	negated := c.frame.negated
	c.frame.negated = negated || node.Boolop == pg.BoolExprType_NOT_EXPR
	operands := mapped(node.Args, c.condition)
	c.frame.negated = negated
	switch node.Boolop {
	case pg.BoolExprType_AND_EXPR:
		return connect("AND", operands...)
	case pg.BoolExprType_OR_EXPR:
		return connect("OR", operands...)
	}
	return negate(operands[0])
}

// connect joins conditions with AND or OR.
func connect(operator string, operands ...expr) expr {
	if len(operands) == 1 {
		return operands[0]
	}
	join := func(text func(expr) string) string {
		return "(" + strings.Join(mapped(operands, text), " "+operator+" ") + ")"
	}
	e := expr{sql: join(sqlOf), typ: boolType, nullable: anyNullable(operands)}
	if slices.ContainsFunc(operands, func(operand expr) bool { return operand.filter != "" }) {
		e.filter = join(expr.asFilter)
	}
	return e
}

func negate(e expr) expr { return e.as("(NOT "+e.sql+")", boolType) }

func negateIf(negated bool, e expr) expr {
	if negated {
		return negate(e)
	}
	return e
}

func (c *compiler) nullTest(node *pg.NullTest) expr {
	value := c.exprOrRow(node.Arg)
	values := value.fields
	if values == nil {
		values = []expr{value}
	}
	return connect("AND", mapped(values, func(e expr) expr {
		if e.typ.isUnknown() && e.param > 0 {
			// Its type may yet be given by a later use.
			e.sql = c.placeholder(placeholder{number: e.param, presence: true}, "Nullable(UInt8)")
		} else {
			e = c.settled(e)
		}
		return negateIf(node.Nulltesttype == pg.NullTestType_IS_NOT_NULL, expr{sql: e.isNull(), typ: boolType})
	})...)
}

var booleanTests = map[pg.BoolTestType]string{
	pg.BoolTestType_IS_TRUE:        "ifNull($1, false)",
	pg.BoolTestType_IS_NOT_TRUE:    "(NOT ifNull($1, false))",
	pg.BoolTestType_IS_FALSE:       "(NOT ifNull($1, true))",
	pg.BoolTestType_IS_NOT_FALSE:   "ifNull($1, true)",
	pg.BoolTestType_IS_UNKNOWN:     "isNull($1)",
	pg.BoolTestType_IS_NOT_UNKNOWN: "isNotNull($1)",
}

func (c *compiler) booleanTest(node *pg.BooleanTest) expr {
	return expr{sql: c.fill(booleanTests[node.Booltesttype], c.condition(node.Arg).sql), typ: boolType}
}

// isTrue is a condition that is never NULL, for an if whose first branch may be NULL.
// ClickHouse turns sum(if(c, NULL, x)) into sumIf(x, NOT c), which loses the rows where c is NULL.
func isTrue(condition string) string { return call("ifNull", condition, "0") }

// guardedExpr compiles a value that only some rows need. In WHERE, ClickHouse would compute it for all
// rows if the select list had it too, so its columns are given another text.
func (c *compiler) guardedExpr(node *pg.Node) expr {
	f, before := c.frame, c.frame.guarded
	f.guarded = f.filtering
	defer func() { f.guarded = before }()
	return c.expr(node)
}

func (c *compiler) caseExpr(node *pg.CaseExpr) expr {
	var subject expr
	if node.Arg != nil {
		subject = c.value(node.Arg)
	}
	var tests []string
	// PostgreSQL weighs the type of ELSE first.
	results := []expr{nullLiteral()}
	for _, branch := range node.Args {
		when := branch.GetCaseWhen()
		if node.Arg == nil {
			tests = append(tests, c.condition(when.Expr).asFilter())
		} else {
			value := c.expr(when.Expr)
			c.differ(caseNull, subject.nullable && value.nullable && value.param == 0)
			tests = append(tests, c.compare("=", subject, value).asFilter())
		}
		results = append(results, c.guardedExpr(when.Result))
	}
	if node.Defresult != nil {
		results[0] = c.guardedExpr(node.Defresult)
	}
	results = c.unify("CASE", results)
	choose := func(text func(expr) string) string {
		var args []string
		for i, test := range tests {
			if results[i+1].nullable {
				test = isTrue(test)
			}
			args = append(args, test, text(results[i+1]))
		}
		return call("multiIf", append(args, text(results[0]))...)
	}
	e := expr{sql: choose(sqlOf), typ: results[0].typ, nullable: anyNullable(results)}
	if results[0].places != "" {
		e.places = choose(expr.shownPlaces)
	}
	return e
}

func (c *compiler) coalesce(written []expr) expr {
	args := c.unify("COALESCE", written)
	result := args[len(args)-1].bare()
	result.places = args[len(args)-1].places
	for i, arg := range slices.Backward(args[:len(args)-1]) {
		switch {
		case arg.typ.array && arg.nullable:
			result.sql = c.fill("if(empty($1), $2, $1)", arg.sql, result.sql)
		case slices.ContainsFunc(written[i+1:], func(later expr) bool { return later.mayFail }):
			// Only if() leaves its other branch unevaluated.
			result.sql = c.fill("if(isNull($1), $2, assumeNotNull($1))", arg.sql, result.sql)
		default:
			result.sql = call("ifNull", arg.sql, result.sql)
		}
		if result.places != "" {
			result.places = call("if", arg.isNull(), result.places, arg.places)
		}
	}
	return result
}

// extreme compiles GREATEST and LEAST, which pass over NULLs.
func (c *compiler) extreme(node *pg.MinMaxExpr) expr {
	name, operator := "GREATEST", ">="
	if node.Op == pg.MinMaxOp_IS_LEAST {
		name, operator = "LEAST", "<="
	}
	args := c.exprs(node.Args)
	c.noteOrder(args...)
	args = c.unify(name, args)
	result := c.extremeOf(name, operator, args)
	if args[0].places != "" {
		var choices []string
		for _, arg := range args {
			choices = append(choices, isTrue(arg.sql+" = "+result.sql), arg.places)
		}
		result.places = call("toInt32", call("multiIf", append(choices, "0")...))
	}
	return result
}

// extremeOf takes values of one type. Before 24.12, ClickHouse's own is NULL if any is.
func (c *compiler) extremeOf(name, operator string, args []expr) expr {
	result := args[0].bare()
	if typ := result.typ; !typ.isFloat() && !typ.array && c.sortKey(result) == result.sql {
		for _, arg := range args[1:] {
			a, b := pick(result.nullable, "ifNull($1, $2)", "$1"), pick(arg.nullable, "ifNull($2, $1)", "$2")
			result.sql = c.fill(call(strings.ToLower(name), a, b), result.sql, arg.sql)
			result.nullable = result.nullable || arg.nullable
		}
		return expr{sql: result.sql, typ: typ, nullable: result.nullable}
	}
	for _, arg := range args[1:] {
		a, b := result.as("$1", result.typ), arg.as("$2", arg.typ)
		wins := c.compareValues(operator, a, b).sql
		result.sql = c.fill("if(ifNull("+wins+", "+b.isNull()+"), $1, $2)", result.sql, arg.sql)
		result.nullable = result.nullable || arg.nullable
	}
	return result
}

func (c *compiler) nullIf(value, other expr) expr {
	if value.typ.isUnknown() {
		value = c.unify("NULLIF", []expr{value, other})[0]
	}
	equal := c.compare("=", value, other)
	if other.nullable {
		equal.sql = isTrue(equal.sql)
	}
	if !value.typ.isInteger() || other.typ.isInteger() || other.typ.isUnknown() {
		return value.unless(equal.sql)
	}
	// No operator compares an integer with a numeric or a float as they are.
	if other.typ.isFloat() {
		return c.coerce(value, float8Type).unless(equal.sql)
	}
	return c.coerce(value, numericType).unless(equal.sql)
}
