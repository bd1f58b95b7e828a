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
)

func (c *compiler) operation(node *pg.A_Expr) expr {
	operator := pgtree.LastName(node.Name)
	if node.Lexpr == nil {
		return c.invoke(operator, c.expr(node.Rexpr))
	}
	left := c.exprOrRow(node.Lexpr)
	switch node.Kind {
	case pg.A_Expr_Kind_AEXPR_IN:
		return negateIf(operator == "<>", c.inList(left, mapped(node.Rexpr.GetList().GetItems(), c.exprOrRow)))
	case pg.A_Expr_Kind_AEXPR_OP_ANY, pg.A_Expr_Kind_AEXPR_OP_ALL:
		return c.quantified(operator, node.Kind == pg.A_Expr_Kind_AEXPR_OP_ALL, left, c.expr(node.Rexpr))
	case pg.A_Expr_Kind_AEXPR_BETWEEN, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN,
		pg.A_Expr_Kind_AEXPR_BETWEEN_SYM, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		bounds := mapped(node.Rexpr.GetList().GetItems(), c.exprOrRow)
		between := func(low, high expr) expr {
			return connect("AND", c.compare(">=", left, low), c.compare("<=", left, high))
		}
		within := between(bounds[0], bounds[1])
		if strings.HasSuffix(operator, "SYMMETRIC") {
			within = connect("OR", within, between(bounds[1], bounds[0]))
		}
		return negateIf(strings.HasPrefix(operator, "NOT"), within)
	case pg.A_Expr_Kind_AEXPR_DISTINCT, pg.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return negateIf(node.Kind == pg.A_Expr_Kind_AEXPR_DISTINCT, c.notDistinct(left, c.exprOrRow(node.Rexpr)))
	case pg.A_Expr_Kind_AEXPR_NULLIF:
		return c.nullIf(left, c.expr(node.Rexpr))
	}
	return c.binary(operator, left, c.exprOrRow(node.Rexpr))
}

func (c *compiler) binary(operator string, left, right expr) expr {
	if isComparison(operator) && operator != "==" {
		return c.compare(operator, left, right)
	}
	c.noteCall(operator, []expr{left, right})
	return c.invoke(operator, left, right)
}

func (c *compiler) compare(operator string, left, right expr) expr {
	if left.native != nil && right.fields != nil && left.native.Base().Kind == chtype.Tuple {
		panic(foreign("a column of type "+left.native.Name, noOperator(operator, left, right)))
	}
	if left.fields != nil || right.fields != nil {
		return c.compareRows(operator, rowFields(left, right), right.fields)
	}
	if operator != "=" && operator != "<>" {
		c.noteOrder(left, right)
	}
	c.noteZone(right.native, left)
	inOtherZone, isPadded := c.noteZone(left.native, right), left.typ.padded
	if c.isFlag(left) && right.typ.is(pgtypes.Bool) {
		right = c.cast(right, int4Type)
	}
	leftIsConstant, rightIsConstant := left.isConstant(), right.isConstant()
	left, right = c.comparable(operator, left, right)
	switch {
	case right.beyond != 0 && left.beyond == 0:
		return compareWithBeyond(operator, left, right.beyond)
	case left.beyond != 0 && right.beyond == 0:
		return compareWithBeyond(operator, right, -left.beyond)
	}
	// Whether a time has an offset matters in another zone, and whether a text ends in spaces for a char(n),
	// so there the cache must not replace it.
	if c.frame.filtering && !inOtherZone && !isPadded && left.known().inverse == nil &&
		left.typ.scale == 0 {
		right.sql = c.comparand(right, left)
	}
	switch {
	case rightIsConstant && !leftIsConstant:
		return c.compareWithConstant(operator, left, right)
	case leftIsConstant && !rightIsConstant:
		return c.compareWithConstant(cmp.Or(mirrored[operator], operator), right, left)
	}
	return c.compareValues(operator, left, right)
}

func (c *compiler) compareWithConstant(operator string, value, constant expr) expr {
	comparison, isNarrow := c.narrowComparison(operator, value, constant)
	if !isNarrow {
		comparison = c.wideComparison(operator, value, constant)
	}
	if c.frame.filtering {
		comparison.filter = cmp.Or(c.inverted(operator, value, constant), comparison.filter)
	}
	return comparison
}

func (c *compiler) wideComparison(operator string, value, constant expr) expr {
	compared, member := value, constant
	// ClickHouse turns a run of equalities into IN, which needs the value in the constants' type.
	switch {
	case operator != "=" && operator != "<>":
	case value.typ.is(pgtypes.TimestampTZ):
		compared, value = c.stored(value, value.typ), value.near(value, 0)
	case value.typ.is(pgtypes.Numeric) && value.typ.scale+constant.typ.scale > 0:
		compared = c.stored(value, widerDecimal(value.typ, constant.typ))
	default:
		member = asMember(constant, expr{})
	}
	comparison := c.compareValues(operator, compared, member)
	if !c.frame.filtering {
		return comparison
	}
	return c.withBounds(comparison, operator, value, constant)
}

// rowFields returns the fields of a row that is as long as other.
func rowFields(row, other expr) []expr {
	if len(row.fields) != len(other.fields) {
		panic(reject(sqlstate.SyntaxError, "unequal number of entries in row expressions"))
	}
	return row.fields
}

func (c *compiler) compareRows(operator string, left, right []expr) expr {
	first := func(operator string) expr { return c.compare(operator, left[0], right[0]) }
	if len(left) == 1 {
		return first(operator)
	}
	rest := c.compareRows(operator, left[1:], right[1:])
	switch operator {
	case "=":
		return connect("AND", first("="), rest)
	case "<>":
		return connect("OR", first("<>"), rest)
	}
	equal, decided := first("="), first(operator[:1])
	return expr{
		sql: call("if", equal.sql, rest.sql, decided.sql), typ: boolType, nullable: equal.nullable || rest.nullable,
	}
}

// comparable brings two values to types that ClickHouse compares as PostgreSQL
// does. It leaves a column as it is where it can, so that its key is used.
func (c *compiler) comparable(operator string, left, right expr) (expr, expr) {
	if left.typ.padded && right.typ.isUnknown() && right.literal != nil && strings.HasSuffix(right.literal.text, " ") {
		right = c.textLiteral(strings.TrimRight(right.literal.text, " "))
	}
	typ, found := commonType([]expr{left, right})
	for _, e := range []expr{left, right} {
		if e.typ.opaque || e.native != nil && e.native.Base().Kind == chtype.Tuple {
			panic(foreign("a column of type "+e.typeInClickHouse(), noOperator(operator, left, right)))
		}
	}
	if !found || typ.is(pgtypes.JSON) {
		panic(noOperator(operator, left, right))
	}
	switch {
	case typ.is(pgtypes.JSONB):
		panic(refuse("comparing jsonb values"))
	case typ.isText():
		typ = textType
	case typ.isFloat() && !left.typ.isUnknown() && !right.typ.isUnknown() && left.typ != right.typ:
		typ = float8Type
	}
	leftIsConstant, rightIsConstant := left.isConstant(), right.isConstant()
	left, right = c.coerce(left, typ), c.coerce(right, typ)
	wide := widerDecimal(left.typ, right.typ)
	switch {
	case !typ.is(pgtypes.Numeric), left.typ == right.typ:
	case !leftIsConstant && !rightIsConstant:
		// They may be the keys of a join, which must have one type.
		left, right = c.stored(left, wide), c.stored(right, wide)
	case left.typ.scale == right.typ.scale:
	case leftIsConstant:
		// ClickHouse scales both within the wider type, which must have the room.
		left = c.widened(left, wide)
	default:
		right = c.widened(right, wide)
	}
	return left, right
}

// widened is a constant in a wider numeric type. A literal stays one.
func (c *compiler) widened(constant expr, wide sqlType) expr {
	e := c.stored(constant, wide)
	e.literal = constant.literal
	return e
}

// comparand is the text of a right operand. A literal there is one that nothing else looks at.
func (c *compiler) comparand(e, left expr) string {
	if !c.frame.filtering || left.fixed {
		return e.sql
	}
	return c.holeFor(e)
}

// compareValues compares two values of one type.
func (c *compiler) compareValues(operator string, left, right expr) expr {
	switch isEquality := operator == "=" || operator == "<>"; {
	case left.typ.isFloat():
		return c.compareFloats(operator, left, right)
	case !isEquality || left.typ.is(pgtypes.Interval):
		left.sql, right.sql = c.sortKey(left), c.sortKey(right)
	}
	return c.apply("($1 "+operator+" $2)", boolType, left, right)
}

// floatComparisons follow PostgreSQL, where NaN equals itself and is above all else.
var floatComparisons = map[string]string{
	"=":  "($1 = $2 OR isNaN($1) AND isNaN($2))",
	"<>": "(NOT ($1 = $2 OR isNaN($1) AND isNaN($2)))",
	">":  "($1 > $2 OR isNaN($1) AND NOT isNaN($2))",
	">=": "($1 >= $2 OR isNaN($1) AND ($2 = $2 OR isNaN($2)))",
	"<":  "($1 < $2 OR isNaN($2) AND NOT isNaN($1))",
	"<=": "($1 <= $2 OR isNaN($2) AND ($1 = $1 OR isNaN($1)))",
}

func (c *compiler) compareFloats(operator string, left, right expr) expr {
	isNumber := func(e expr) bool { return e.literal != nil && !strings.EqualFold(e.literal.text, "NaN") }
	// A join's hash table matches NaNs by itself.
	if isNumber(right) && operator[0] != '>' ||
		isNumber(left) && (operator[0] != '<' || operator == "<>") || operator == "=" && c.frame.joining {
		return c.apply("($1 "+operator+" $2)", boolType, left, right)
	}
	if isNumber(right) {
		// Unlike a test for NaN, this leaves a key usable.
		return c.apply("(NOT ($1 "+map[string]string{">": "<=", ">=": "<"}[operator]+" $2))", boolType, left, right)
	}
	return c.apply(floatComparisons[operator], boolType, left, right)
}

// sortKey is text that ClickHouse sorts in the order that PostgreSQL gives e.
func (c *compiler) sortKey(e expr) string {
	switch {
	case e.typ.is(pgtypes.UUID):
		return call("toString", e.sql)
	case e.typ.is(pgtypes.Inet):
		return call("toIPv6", e.sql)
	case e.typ.is(pgtypes.Interval):
		return c.span(e)
	}
	return e.sql
}

func (c *compiler) notDistinct(left, right expr) expr {
	if left.fields != nil || right.fields != nil {
		var same []expr
		for i, field := range rowFields(left, right) {
			same = append(same, c.notDistinct(field, right.fields[i]))
		}
		return connect("AND", same...)
	}
	left, right = c.comparable("=", left, right)
	equal := c.compareValues("=", left, right)
	switch {
	case !equal.nullable:
		return equal
	case c.frame.joining && !left.typ.array:
		return expr{sql: call("isNotDistinctFrom", c.sortKey(left), c.sortKey(right)), typ: boolType}
	}
	return expr{sql: call("ifNull", equal.sql, left.isNull()+" AND "+right.isNull()), typ: boolType}
}

// hashable reports whether ClickHouse's IN, which converts the set to the
// type of the value, finds equal values of the type and no others.
func (t sqlType) hashable() bool {
	return t.isInteger() || t.isText() || t.is(pgtypes.UUID, pgtypes.Date, pgtypes.Bool, pgtypes.Bytea) ||
		t.is(pgtypes.Numeric) && t.scale == 0
}

// maxSpelledOut is the longest list that is compared item by item so that a key can be used.
const maxSpelledOut = 20

func (c *compiler) inList(value expr, items []expr) expr {
	anyEqual := func() expr {
		return connect("OR", mapped(items, func(item expr) expr { return c.compare("=", value, item) })...)
	}
	for _, item := range items {
		c.differ(unknownMember, item.isNullLiteral())
		c.noteZone(value.native, item)
	}
	if len(items) == 1 || value.fields != nil || value.origin != nil && len(items) <= maxSpelledOut ||
		slices.ContainsFunc(items, func(item expr) bool { return !item.fixed }) {
		return anyEqual()
	}
	typ, found := commonType(append([]expr{value}, items...))
	if !found {
		return anyEqual()
	}
	value = c.coerce(value, typ)
	items = mapped(items, func(item expr) expr { return c.coerce(item, typ) })
	var in expr
	switch {
	case value.typ.hashable() && !slices.ContainsFunc(items, func(item expr) bool { return !item.typ.hashable() }):
		members := mapped(items, func(item expr) string { return c.comparand(asMember(item, value), value) })
		in = value.as(inText(value.sql, members), boolType)
		if value.isEnum() && !value.nullable && !anyNullable(items) {
			in.sql = storedIn(value, members...)
		} else if c.frame.filtering {
			in.filter = storedIn(value, members...)
		}
	case len(items) <= maxSpelledOut:
		return anyEqual()
	default:
		in = c.inLongList(value, items)
	}
	if !anyNullable(items) {
		return in
	}
	// ClickHouse passes over a NULL in the list, which makes a miss unknown.
	nulls := mapped(slices.DeleteFunc(items, func(item expr) bool { return !item.nullable }), expr.isNull)
	return expr{
		sql:    "(" + in.sql + " OR if(" + strings.Join(nulls, " OR ") + ", NULL, 0))",
		filter: in.asFilter(), typ: boolType, nullable: true,
	}
}

// asMember is a hashable value as a set must have it: ClickHouse does not look for an integer among Decimals.
func asMember(e, value expr) expr {
	isPlainInteger := e.literal != nil && !e.literal.null && strings.Trim(e.literal.text, "0123456789") == ""
	if !e.typ.is(pgtypes.Numeric) || isPlainInteger {
		return e
	}
	sql := call(pick(e.typ.digits < integerDigits[pgtypes.Int8], "toInt64", "toInt256"), e.sql)
	if value.native != nil && value.native.Base().Kind == chtype.UInt {
		// A shard is sent an Int256 as text, and fails on one that the column cannot hold.
		return expr{sql: call("accurateCastOrNull", sql, "'"+value.native.Base().Name+"'"), typ: e.typ, nullable: true}
	}
	return e.as(sql, e.typ)
}

func inText(value string, members []string) string {
	return "(" + value + " IN (" + strings.Join(members, ", ") + "))"
}

// inLongList looks for a value that is not hashable as it is, by giving all one ClickHouse type.
func (c *compiler) inLongList(value expr, items []expr) expr {
	same := mapped(c.unify("IN", append([]expr{value}, items...)), func(e expr) string { return c.sortKey(e.bare()) })
	in := value.as(inText(same[0], same[1:]), boolType)
	switch {
	case value.typ.hashable() && value.typ.is(pgtypes.Numeric):
		in.filter = wholeMembers(value, c.arrayConstructor(items))
	case value.typ.isMoment() && value.isColumn:
		in.filter = c.fill("($1 AND indexHint($2 BETWEEN arrayMin($3) AND arrayMax($3)))",
			in.sql, value.sql, "["+strings.Join(same[1:], ", ")+"]")
	}
	return in
}

// isMembership reports whether ANY or ALL with an operator is IN or NOT IN.
func isMembership(operator string, all bool) bool {
	return operator == "=" && !all || operator == "<>" && all
}

// quantified compiles value operator ANY (array), or ALL.
func (c *compiler) quantified(operator string, all bool, value, array expr) expr {
	if array.typ.isUnknown() {
		value = c.settled(value)
		array = c.coerce(array, arrayOf(value.typ.plain()))
	}
	if !array.typ.array || value.fields != nil {
		panic(reject(sqlstate.WrongObjectType, "op ANY/ALL (array) requires array on right side"))
	}
	element := expr{sql: "_each", typ: array.typ.element(), nullable: true}
	if value.typ.isUnknown() {
		value = c.coerce(value, element.typ.plain())
	}
	typ, _ := commonType([]expr{value, element})
	if isMembership(operator, all) && typ.hashable() && value.typ.hashable() && element.typ.hashable() {
		return negateIf(all, c.member(value, array))
	}
	// ALL is no element failing the test.
	tests := c.fill("arrayMap($1 -> toUInt8($2), $3)", element.sql,
		negateIf(all, c.binary(operator, value, element)).sql, array.unboxed())
	found := expr{sql: c.fill("multiIf(has($1, 1), 1, has($1, NULL), NULL, 0)", tests), typ: boolType, nullable: true}
	if array.nullable {
		found = found.unless(array.isNull())
	}
	if operator == "=" && !all && array.fixed && value.typ.isExact() &&
		value.typ.scale == 0 && element.typ.is(pgtypes.Numeric) {
		found.filter = wholeMembers(value, array)
	}
	return negateIf(all, found)
}

// member compiles value = ANY (array).
func (c *compiler) member(value, array expr) expr {
	found := c.fill("(isNotNull($1) AND has($2, $1))", value.sql, array.unboxed())
	if array.fixed {
		found = inText(value.sql, []string{
			c.mapArray(array, func(e expr) expr { return asMember(e, value) }).unboxed(),
		})
	}
	if array.fixed && value.isEnum() {
		found = inText(value.stored, []string{call("arrayIntersect", "["+labelList(value)+"]", array.unboxed())})
	}
	unknown := c.fill("$3 OR notEmpty($2) AND (isNull($1) OR has($2, NULL))",
		value.sql, array.unboxed(), array.isNull())
	return expr{sql: call("multiIf", found, "1", unknown, "NULL", "0"), filter: found, typ: boolType, nullable: true}
}
