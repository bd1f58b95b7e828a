package dialect

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

var aggregateNames = wordSet(`count sum avg min max bool_and bool_or every bit_and bit_or bit_xor
	string_agg array_agg json_agg jsonb_agg json_object_agg jsonb_object_agg percentile_cont percentile_disc mode
	stddev stddev_samp stddev_pop variance var_samp var_pop corr covar_pop covar_samp
	regr_count regr_avgx regr_avgy regr_slope regr_intercept regr_r2 regr_sxx regr_syy regr_sxy`)

// sumDigits is how many digits adding up a table's rows can add.
const sumDigits = 12

// aggregator compiles one call of an aggregate.
type aggregator struct {
	*compiler
	// rows has the call's modifiers.
	rows collection
	name string
	args []expr
	// mayBeEmpty says that the call can be over no rows.
	mayBeEmpty bool
}

func (c *compiler) aggregate(name string, node *pg.FuncCall) expr {
	f := c.frame
	a := aggregator{compiler: c, name: name, mayBeEmpty: f.grouping == nil || f.grouping.hasSets || node.Over != nil}
	a.rows.distinct = node.AggDistinct
	if node.Over != nil {
		a.rows.over = c.over(node.Over, true)
	} else {
		f.aggregated = true
		defer f.grouping.suspend()()
	}
	if node.AggFilter != nil {
		a.rows.filter = c.condition(node.AggFilter).asFilter()
	}
	a.args = mapped(node.Args, func(arg *pg.Node) expr { return c.argument(node, arg) })
	var result expr
	switch {
	case node.AggWithinGroup && len(node.AggOrder) == 1:
		result = a.orderedSet(node.AggOrder[0].GetSortBy())
	case name == "count" && (node.AggStar || len(a.args) == 1):
		result = a.count()
	default:
		a.rows.order = c.sortList(node.AggOrder)
		result = a.compile()
	}
	switch {
	case !f.overNoRows:
		return result
	case strings.HasSuffix(name, "count"):
		return expr{sql: "toInt64(0)", typ: int8Type}
	}
	return null(result.typ)
}

// input is a value of the rows that pass the filter, and NULL, which aggregates skip, for the rest.
func (a aggregator) input(e expr) expr {
	if a.rows.filter == "" {
		return e
	}
	return e.unless("NOT ifNull(" + a.rows.filter + ", 0)")
}

// of calls a ClickHouse aggregate, so that it is NULL over no values.
func (a aggregator) of(function string, result sqlType, args ...expr) expr {
	args = mapped(args, a.input)
	nullable := anyNullable(args)
	if a.mayBeEmpty {
		function, nullable = function+"OrNull", true
	}
	texts := mapped(args, sqlOf)
	if a.rows.distinct {
		texts[0] = "DISTINCT " + texts[0]
	}
	return expr{
		sql: call(function, texts...) + a.rows.over, typ: result, nullable: nullable,
	}.bracketed(a.rows.over != "")
}

func (e expr) bracketed(needed bool) expr {
	if needed {
		e.sql = "(" + e.sql + ")"
	}
	return e
}

func (a aggregator) count() expr {
	if a.args == nil {
		if a.rows.filter == "" {
			return expr{sql: "toInt64(count()" + a.rows.over + ")", typ: int8Type}
		}
		return expr{sql: "toInt64(countIf(ifNull(" + a.rows.filter + ", 0))" + a.rows.over + ")", typ: int8Type}
	}
	return a.countOf(a.args[0])
}

func (a aggregator) countOf(e expr) expr {
	if e.fields != nil {
		e = expr{sql: call("tuple", mapped(mapped(e.fields, a.settled), sqlOf)...), typ: textType}
	}
	if e = a.settled(e); e.typ.array || e.typ.opaque {
		e = expr{sql: call("toString", e.sql), typ: textType}.unless(e.isNull())
	}
	function := "count"
	if a.rows.distinct {
		function = "uniqExact"
	}
	return expr{sql: "toInt64(ifNull(" + call(function, a.input(e).sql) + a.rows.over + ", 0))", typ: int8Type}
}

func (a aggregator) compile() expr {
	if len(a.args) == 0 || slices.ContainsFunc(a.args, func(e expr) bool { return e.fields != nil || e.typ.opaque }) {
		panic(a.noForm())
	}
	if len(a.args) == 2 {
		return a.ofPairs(a.args[0], a.args[1])
	}
	value := a.settled(a.args[0])
	switch typ := value.typ.plain(); {
	case len(a.args) > 2:
	case a.name == "sum" && (typ.isNumber() || typ.is(pgtypes.Interval)):
		return a.sum(value)
	case a.name == "avg" && typ.isFloat():
		return a.of("avg", float8Type, value)
	case a.name == "avg" && (typ.isExact() || typ.is(pgtypes.Interval)):
		total := a.sum(value)
		if typ.isExact() {
			total = a.coerce(total, numericType)
		}
		return a.invoke("/", total, a.countOf(value))
	case a.name == "min" || a.name == "max":
		return a.extremum(value)
	case a.name == "bool_or" && typ.is(pgtypes.Bool):
		return a.of("max", boolType, value)
	case (a.name == "bool_and" || a.name == "every") && typ.is(pgtypes.Bool):
		return a.of("min", boolType, value)
	case strings.HasPrefix(a.name, "bit_") && typ.isInteger():
		return a.of("groupBit"+strings.ToUpper(a.name[4:5])+a.name[5:], typ, a.stored(value, typ))
	case a.name == "array_agg":
		return a.collected(value)
	case a.name == "json_agg" || a.name == "jsonb_agg":
		return a.joinedJSON(orText(a.toJSON(value), "null"), "concat('[', $1, ']')")
	case spreads[a.name] != "" && typ.isNumber():
		return a.spread(value)
	}
	panic(a.noForm())
}

func (a aggregator) noForm() failure {
	if slices.ContainsFunc(a.args, func(e expr) bool { return e.fields != nil }) && strings.HasSuffix(a.name, "_agg") {
		return refuse("a row as a value")
	}
	return reject(sqlstate.UndefinedFunction, "function %s(%s) does not exist", a.name, typeList(a.args))
}

// sum adds in a type that cannot overflow.
func (a aggregator) sum(value expr) expr {
	switch typ := value.typ.plain(); {
	case typ.is(pgtypes.Int2, pgtypes.Int4):
		return a.of("sum", int8Type, value)
	case typ.is(pgtypes.Int8):
		return a.of("sum", decimalType(integerDigits[typ.oid]+sumDigits, 0), value.as(call("toInt128", value.sql), typ))
	case typ.is(pgtypes.Numeric):
		total := decimalType(typ.digits+sumDigits, typ.scale)
		total.loose = typ.loose
		return a.of("sum", total, a.stored(value, total))
	default:
		return a.stored(a.of("sum", typ, value), typ)
	}
}

func (a aggregator) extremum(value expr) expr {
	typ := value.typ.plain()
	a.rows.distinct = false
	switch {
	case typ.array:
		return a.extremeArray(value)
	case typ.is(pgtypes.Bool, pgtypes.UUID, pgtypes.Bytea), typ.isJSON():
		panic(a.noForm())
	case typ.isText():
		typ = textType
	case a.sortKey(value) != value.sql:
		return a.of("argM"+a.name[1:], typ, value, value.as(a.sortKey(value), typ))
	case typ.isFloat():
		// NaN is above all numbers: the greatest if any is NaN, and the least if all are.
		isNaN := a.of(a.name, boolType, value.as(call("isNaN", value.sql), boolType))
		number := a.of(a.name, typ, value.unless(call("isNaN", value.sql)))
		return number.as(call("if", isNaN.sql, "to"+typ.storage(false)+"(nan)", number.sql), typ)
	}
	return a.of(a.name, typ, value)
}

// extremeArray compares arrays element by element, with NULL above any value.
func (a aggregator) extremeArray(value expr) expr {
	element := expr{sql: "_element", typ: value.typ.element(), nullable: true}
	if element.typ.isFloat() || element.typ.isJSON() {
		panic(refuse(a.name + " of " + value.typ.String()))
	}
	key := "arrayMap(_element -> (isNull(_element), " + a.sortKey(element) + "), " + value.unboxed() + ")"
	boxed := a.input(value).orNull()
	// Over no rows that is an empty box, which is NULL.
	return boxed.as(call("argM"+a.name[1:]+"If", boxed.sql, key, call("notEmpty", boxed.sql))+a.rows.over,
		value.typ.plain()).bracketed(a.rows.over != "")
}

var spreads = map[string]string{
	"stddev": "stddevSampStable", "stddev_samp": "stddevSampStable", "stddev_pop": "stddevPopStable",
	"variance": "varSampStable", "var_samp": "varSampStable", "var_pop": "varPopStable",
}

func (a aggregator) spread(value expr) expr {
	result := a.of(spreads[a.name], float8Type, a.cast(value, float8Type))
	if strings.Contains(spreads[a.name], "Samp") {
		result = result.unless(a.countOf(value).sql + " < 2")
	}
	if value.typ.isExact() {
		return a.floatToNumeric(result)
	}
	return result
}

// regressions are made of the count $1, the covariance $2, and the variances
// $3 and $4 and the means $5 and $6 of x and y.
var regressions = map[string]string{
	"covar_pop":      "$2",
	"covar_samp":     "if($1 < 2, NULL, $2 * $1 / ($1 - 1))",
	"corr":           "if($3 = 0 OR $4 = 0, NULL, $2 / sqrt($3 * $4))",
	"regr_avgx":      "$5",
	"regr_avgy":      "$6",
	"regr_slope":     "if($3 = 0, NULL, $2 / $3)",
	"regr_intercept": "if($3 = 0, NULL, $6 - $5 * $2 / $3)",
	"regr_r2":        "multiIf($3 = 0, NULL, $4 = 0, 1., $2 * $2 / ($3 * $4))",
	"regr_sxx":       "($3 * $1)",
	"regr_syy":       "($4 * $1)",
	"regr_sxy":       "($2 * $1)",
}

func (a aggregator) ofPairs(first, second expr) expr {
	switch a.name {
	case "string_agg":
		if !second.fixed {
			panic(refuse("a separator that is not a constant"))
		}
		return a.joined(a.coerce(first, textType), orText(a.coerce(second, textType), ""))
	case "json_object_agg", "jsonb_object_agg":
		member := a.apply("concat($1, ' : ', $2)", textType, a.toJSON(a.text(first)), orText(a.toJSON(second), "null"))
		return a.joinedJSON(member, "concat('{ ', $1, ' }')")
	}
	formula := regressions[a.name]
	if formula == "" && a.name != "regr_count" {
		panic(a.noForm())
	} else if a.rows.distinct {
		panic(refuse(a.name + " with DISTINCT"))
	}
	y, x := a.coerce(first, float8Type), a.coerce(second, float8Type)
	y, x = y.unless(x.isNull()), x.unless(y.isNull())
	if formula == "" {
		return a.countOf(x)
	}
	of := func(function string, args ...expr) string { return a.of(function, float8Type, args...).sql }
	return expr{typ: float8Type, nullable: true, sql: a.fill(formula, a.countOf(x).sql,
		of("covarPopStable", x, y), of("varPopStable", x), of("varPopStable", y), of("avg", x), of("avg", y))}
}

// collected is the array of a value over the rows, which is NULL if there are none.
func (a aggregator) collected(value expr) expr {
	if value.typ.array {
		panic(refuse("an array of more than one dimension"))
	}
	a.rows.value = value
	if a.rows.distinct && a.rows.order == nil {
		a.rows.order = a.sortItems(&pg.SortBy{}, value.bare())
	}
	return expr{
		sql: "arrayFilter(_array -> notEmpty(_array), [" + a.rows.text() + "])",
		typ: arrayOf(value.typ.plain()), nullable: true,
	}
}

// skippingNulls leaves out the rows where a value is NULL.
func (a aggregator) skippingNulls(value expr) aggregator {
	if value.nullable {
		a.rows.filter = strings.TrimPrefix(a.rows.filter+" AND isNotNull("+value.sql+")", " AND ")
	}
	return a
}

func (a aggregator) joined(text, separator expr) expr {
	return a.apply("arrayStringConcat($1, $2)", textType, a.skippingNulls(text).collected(text), separator)
}

func (a aggregator) joinedJSON(member expr, template string) expr {
	return a.apply(template, typesByName[strings.Split(a.name, "_")[0]], a.joined(member, a.textLiteral(", ")))
}

// orderedSet compiles an aggregate with WITHIN GROUP.
func (a aggregator) orderedSet(order *pg.SortBy) expr {
	value := a.value(order.Node)
	if a.name == "percentile_cont" && !value.typ.is(pgtypes.Interval) {
		value = a.coerce(value, float8Type)
	}
	a.rows.order = a.sortItems(order, value)
	if a.name == "percentile_cont" && value.typ.isFloat() && len(a.args) == 1 &&
		order.SortbyDir != pg.SortByDir_SORTBY_DESC && isShare(a.args[0]) {
		// Much faster than sorting an array.
		value = a.input(value).orNull()
		return value.as("quantileExactInclusive("+a.args[0].literal.text+")("+value.sql+")", float8Type)
	}
	sorted := a.skippingNulls(value).collected(value)
	// pick is a template on the sorted values, and a fraction if there is one.
	var pick string
	const (
		place        = "(_share * (toInt64(length(_values)) - 1))"
		below, above = "_values[toInt64(floor" + place + ") + 1]", "_values[toInt64(ceil" + place + ") + 1]"
	)
	switch {
	case a.name == "mode" && a.args == nil:
		return a.apply("arrayMap((_values, _ranks) -> _values[indexOf(_ranks, "+
			"arrayMax(_ranks))], [$1], [arrayEnumerateUniq($1)])[1]", value.typ, sorted)
	case len(a.args) != 1:
		panic(a.noForm())
	case a.name == "percentile_disc":
		pick = "_values[toInt64(greatest(ceil(_share * length(_values)), 1))]"
	case a.name == "percentile_cont" && value.typ.isFloat():
		pick = a.fill("($1 + ($2 - $1) * ($3 % 1))", below, above, place)
	case a.name == "percentile_cont":
		low, high := expr{sql: below, typ: intervalType}, expr{sql: above, typ: intervalType}
		pick = a.invoke("+", low,
			a.invoke("*", a.invoke("-", high, low), expr{sql: "(" + place + " % 1)", typ: float8Type})).sql
	default:
		panic(a.noForm())
	}
	pick = "if(" + failIf("_share < 0 OR _share > 1", sqlstate.NumericValueOutOfRange,
		"percentile value is not between 0 and 1") + " OR isNull(_share), NULL, " + pick + ")"
	picks := "arrayMap(_values -> arrayMap(_share -> " + pick + ", $2), $1)"
	// Over a boxed array, that is a boxed array.
	if shares := a.args[0]; shares.typ.array {
		return sorted.as(a.fill(picks, sorted.sql, a.coerce(shares, arrayOf(float8Type)).unboxed()), sorted.typ)
	}
	return sorted.as(a.fill(picks+"[1][1]", sorted.sql, "["+a.coerce(a.args[0], float8Type).sql+"]"), value.typ)
}

// isShare reports whether e is a literal from 0 up to, but not including, 1.
func isShare(e expr) bool {
	return e.literal != nil && e.typ.is(pgtypes.Numeric) && strings.HasPrefix(e.literal.text, "0.")
}
