package dialect

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// sumDigits is how many digits adding up a table's rows can add.
const sumDigits = 12

// aggregator compiles one call of an aggregate.
type aggregator struct {
	*compiler
	// rows has the call's modifiers.
	rows collection
	name string
	// within is the ORDER BY of WITHIN GROUP.
	within *pg.SortBy
	// mayBeEmpty says that the call can be over no rows.
	mayBeEmpty bool
	// mayFail says that an argument raises an error for some rows.
	mayFail bool
}

func (c *compiler) aggregate(name string, node *pg.FuncCall) expr {
	f := c.frame
	a := aggregator{compiler: c, name: name, mayBeEmpty: f.grouping == nil || f.grouping.hasSets || node.Over != nil}
	if value, found := c.liftedValue(node); found {
		return value
	}
	if node.Over != nil {
		a.rows.windowRows = c.over(node.Over, true)
	} else {
		f.aggregated = true
		c.seen.aggregates++
		defer f.grouping.suspend()()
	}
	references, outerReferences := f.references, f.outerReferences
	inAggregate := f.inAggregate
	f.inAggregate = true
	result := a.compile(node)
	f.inAggregate = inAggregate
	if outer := f.outerReferences - outerReferences; node.Over == nil && outer > 0 && outer == f.references-references {
		c.foundOuter(node)
	}
	if node.Over == nil && (f.filtering || f.joining) {
		panic(reject(sqlstate.GroupingError, "aggregate functions are not allowed in WHERE or ON"))
	}
	switch {
	case !f.overNoRows:
		return result
	case strings.HasSuffix(name, "count"):
		return expr{sql: "toInt64(0)", typ: int8Type}
	}
	return null(result.typ)
}

func (a aggregator) compile(node *pg.FuncCall) expr {
	args := mapped(node.Args, func(arg *pg.Node) expr { return a.argument(node, arg) })
	a.mayFail = slices.ContainsFunc(args, func(e expr) bool { return e.mayFail })
	a.rows.distinct = node.AggDistinct
	if node.AggFilter != nil {
		a.rows.filter = a.condition(node.AggFilter).asFilter()
	}
	if node.AggWithinGroup && rankingTypes[a.name].oid != 0 {
		return a.hypothetical(args, node.AggOrder)
	}
	isOrderedSet := a.name == "mode" || strings.HasPrefix(a.name, "percentile_")
	switch {
	case node.AggWithinGroup != isOrderedSet, isOrderedSet && len(node.AggOrder) != 1:
		panic(noFunction(a.name, args))
	case isOrderedSet:
		a.within = node.AggOrder[0].GetSortBy()
		args = append(args, a.value(a.within.Node))
	case a.name == "count" && (node.AggStar || len(args) == 1):
		return a.count(args)
	case strings.HasSuffix(a.name, "_agg") && hasType(args, func(t sqlType) bool { return t == recordType }):
		panic(refuse("a row as a value"))
	case a.name == "any_value" && len(args) == 1 && args[0].fields == nil:
		value := a.settled(args[0])
		if value.typ.array {
			return a.extremeArray("min", value)
		}
		return a.of("any", value.typ, value)
	case a.name == "count", a.name == "any_value":
		panic(noFunction(a.name, args))
	default:
		a.checkDistinctOrder(node, args)
		a.rows.order = a.sortList(node.AggOrder)
	}
	if len(args) == 1 {
		args[0] = a.settled(args[0])
	}
	a.differ(noRows, (a.frame.grouping == nil && node.Over == nil || node.AggFilter != nil) && !anyNullable(args))
	a.differ(keptNull, a.name == "array_agg" && anyNullable(args))
	if a.name == "min" || a.name == "max" {
		a.noteOrder(args...)
	}
	failing := a.seen.failing
	chosen, _, args := a.resolve(a.name, args)
	if a.name == "sum" || a.name == "avg" {
		a.seen.failing = failing // they add in a type that cannot overflow
	}
	a.frame.inAggregate = false
	return chosen.aggregate(a, args)
}

func aggregateFunctions(t functionTable) {
	define := func(pattern string, aggregate func(aggregator, []expr) expr) {
		t.Define(pattern, function{aggregate: aggregate})
	}
	ofOne := func(pattern string, aggregate func(aggregator, expr) expr) {
		define(pattern, func(a aggregator, args []expr) expr { return aggregate(a, args[0]) })
	}
	define("count", aggregator.count)
	ofOne("sum(number|interval)", aggregator.sum)
	ofOne("avg", aggregator.average)
	ofOne("min max", aggregator.extremum)
	for names, function := range map[string]string{"bool_or": "max", "bool_and every": "min"} {
		ofOne(names, func(a aggregator, value expr) expr { return a.of(function, boolType, value) })
	}
	for name, function := range map[string]string{
		"bit_and": "groupBitAnd", "bit_or": "groupBitOr", "bit_xor": "groupBitXor",
	} {
		ofOne(name+"(integer)", func(a aggregator, value expr) expr {
			return a.of(function, value.typ, a.stored(value, value.typ))
		})
	}
	for name := range spreads {
		ofOne(name, aggregator.spread)
	}
	for name := range regressions {
		define(name, aggregator.regression)
	}
	ofOne("array_agg", aggregator.collected)
	define("string_agg", func(a aggregator, args []expr) expr {
		if !args[1].fixed {
			panic(refuse("a separator that is not a constant"))
		}
		joined := a.joined(args[0], orText(args[1], ""))
		return joined.as(joined.sql, args[0].typ.plain())
	})
	ofOne("json_agg jsonb_agg", func(a aggregator, value expr) expr {
		return a.joinedJSON(orText(a.toJSON(value), "null"), "concat('[', $1, ']')")
	})
	define("json_object_agg jsonb_object_agg", func(a aggregator, args []expr) expr {
		member := a.apply("concat($1, ' : ', $2)", textType,
			a.toJSON(a.text(args[0])), orText(a.toJSON(args[1]), "null"))
		return a.joinedJSON(member, "concat('{ ', $1, ' }')")
	})
	ofOne("mode", func(a aggregator, value expr) expr {
		return a.apply("arrayMap((_values, _ranks) -> _values[indexOf(_ranks, "+
			"arrayMax(_ranks))], [$1], [arrayEnumerateUniq($1)])[1]", value.typ, a.sorted(value))
	})
	define("percentile_cont percentile_disc", aggregator.percentile)
}

// input is a value of the rows that pass the filter, and NULL, which aggregates skip, for the rest.
func (a aggregator) input(e expr) expr {
	if a.rows.filter != "" {
		e = e.unless("NOT ifNull(" + a.rows.filter + ", 0)")
	}
	if a.mayFail {
		// Or else ClickHouse turns sum(if(c, x, NULL)) into sumIf(x, c), which computes x for every row.
		e.sql = call("identity", e.sql)
	}
	return e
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
		sql: a.rows.call(function, texts...), typ: result, nullable: nullable,
	}.bracketed(a.rows.over != "")
}

func (e expr) bracketed(needed bool) expr {
	if needed {
		e.sql = "(" + e.sql + ")"
	}
	return e
}

func (a aggregator) count(args []expr) expr {
	switch {
	case args != nil:
		return a.countOf(args[0])
	case a.rows.filter == "":
		return rowCount(a.rows.call("count"))
	}
	return rowCount(a.rows.call("countIf", isTrue(a.rows.filter)))
}

func rowCount(sql string) expr {
	const mostRows = 1e15
	count := units{sql: call("toInt64", sql), holder: "Int64", high: mostRows}
	return expr{sql: count.sql, typ: int8Type}.knowing(shortcuts{units: &count})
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
	if r := e.known().ratio; r != nil && !a.rows.distinct {
		e = r.dividend
	} else if keys := e.groupingKeys(); len(keys) == 1 {
		e.sql = keys[0]
	}
	if !e.nullable && !a.rows.distinct && !a.mayFail {
		return a.count(nil)
	}
	return rowCount(call("ifNull", a.rows.call(function, a.input(e).sql), "0"))
}

// sum adds in a type that cannot overflow.
func (a aggregator) sum(value expr) expr {
	switch typ := value.typ.plain(); {
	case typ.is(pgtypes.Int2, pgtypes.Int4):
		return a.of("sum", int8Type, value)
	case typ.is(pgtypes.Int8) || typ.is(pgtypes.Numeric) && typ.scale == 0 && value.known().units != nil:
		count, _ := value.inUnits()
		total := decimalType(cmp.Or(typ.digits, integerDigits[typ.oid])+sumDigits, 0)
		isSmall := !value.isNullLiteral() && count.largest() <= math.MaxUint16
		return a.of("sum", total, value.as(call(pick(isSmall, "toInt64", "toInt128"), value.sql), typ))
	case typ.is(pgtypes.Numeric):
		total := decimalType(typ.digits+sumDigits, typ.scale)
		total.loose = typ.loose
		if result, done := a.sumOfRatios(value, total); done {
			return result
		}
		if count := value.known().units; count != nil {
			result := a.of("sum", total, value.as(call("toInt128", count.sql), int8Type))
			return a.stored(result.as(call("reinterpret", result.sql, "'Decimal128("+itoa(count.scale)+")'"), total),
				total)
		}
		// ClickHouse adds a Decimal64 in 128 bits.
		addend := total
		if typ.decimalWidth() == "64" {
			addend = typ
		}
		result := a.of("sum", total, a.stored(value, addend))
		if narrow := value.known().narrow; narrow != nil {
			result = a.stored(a.sum(*narrow), total)
		}
		if value.places != "" {
			places := expr{sql: value.places}
			if value.nullable {
				places = places.unless(value.isNull())
			}
			result.places = a.of("max", int4Type, places).sql
		}
		return result
	case typ.isFloat():
		return a.floatTotal("sum", typ, value)
	default:
		return a.sumOfIntervals(value)
	}
}

func (a aggregator) average(value expr) expr {
	if value.typ.isFloat() {
		return a.floatTotal("avg", float8Type, value)
	}
	total := a.sum(value)
	if !value.typ.isExact() {
		return a.invoke("/", total, a.countOf(value))
	}
	total, count := a.coerce(total, numericType), a.coerce(a.countOf(value), numericType)
	if total.nullable {
		counted := *count.known().units
		counted.sql = call("nullIf", counted.sql, "0")
		count = counted.as(count.typ, true)
	}
	return a.quotient(total, count, a.coerce(value, numericType).typ.digits+1)
}

func (a aggregator) extremum(value expr) expr {
	typ := value.typ.plain()
	a.rows.distinct = false
	// In a min or a max that ClickHouse 26.1 to 26.7 has compiled, a negative DateTime64 or Decimal can be greatest.
	// It compiles nothing with OrNull.
	isWideMoment := typ.isMoment() && !typ.is(pgtypes.Date) && value.known().room != columnRoom
	a.mayBeEmpty = a.mayBeEmpty || isWideMoment || typ.is(pgtypes.Numeric)
	switch {
	case typ.array:
		return a.extremeArray(a.name, value)
	case value.places != "":
		result := a.of(a.name, typ, value)
		result.places = a.of("argM"+a.name[1:], int4Type, expr{sql: value.places}, value).sql
		return result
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
func (a aggregator) extremeArray(name string, value expr) expr {
	element := expr{sql: "_element", typ: value.typ.element(), nullable: true}
	if element.typ.isFloat() || element.typ.isJSON() {
		panic(refuse(a.name + " of " + value.typ.String()))
	}
	key := "arrayMap(_element -> (isNull(_element), " + a.sortKey(element) + "), " + value.unboxed() + ")"
	boxed := a.input(value).orNull()
	// Over no rows that is an empty box, which is NULL.
	return boxed.as(a.rows.call("argM"+name[1:]+"If", boxed.sql, key, call("notEmpty", boxed.sql)),
		value.typ.plain()).bracketed(a.rows.over != "")
}

// hypothetical compiles the rank, or its like, that a row would have among the group's.
func (a aggregator) hypothetical(row []expr, order []*pg.Node) expr {
	if len(row) != len(order) {
		panic(noFunction(a.name, row))
	}
	if slices.ContainsFunc(row, func(e expr) bool { return !e.isConstant() }) {
		panic(refuse("the rank of a row that is not a constant"))
	}
	before, equal := "0", "1"
	keys := make([]expr, len(row))
	for i, item := range slices.Backward(order) {
		descending, nullsFirst := pgtree.Direction(item.GetSortBy())
		pair := a.unify("WITHIN GROUP", []expr{a.value(item.GetSortBy().Node), row[i]})
		isLess := call("ifNull", a.compare(pick(descending, ">", "<"), pair[0], pair[1]).sql,
			pick(nullsFirst, "", "NOT ")+pair[0].isNull()+" AND "+pick(nullsFirst, "NOT ", "")+pair[1].isNull())
		same := a.notDistinct(pair[0], pair[1]).sql
		keys[i], before, equal = pair[0], call("if", same, before, isLess), same+" AND "+equal
	}
	countWhere := func(condition string) string {
		return a.countOf(expr{sql: "1", typ: int4Type}.unless("NOT (" + condition + ")")).sql
	}
	all := a.count(nil).sql
	switch a.name {
	case "rank":
		return expr{sql: "(" + countWhere(before) + " + 1)", typ: int8Type}
	case "percent_rank":
		return expr{sql: "(" + countWhere(before) + " / greatest(" + all + ", 1))", typ: float8Type}
	case "cume_dist":
		return expr{sql: "((" + countWhere(before+" OR "+equal) + " + 1) / (" + all + " + 1))", typ: float8Type}
	}
	a.rows.distinct = true
	peers := expr{sql: call("toString", call("tuple", mapped(keys, sqlOf)...)), typ: textType}
	return expr{sql: "(" + a.countOf(peers.unless("NOT "+before)).sql + " + 1)", typ: int8Type}
}

// collected is the array of a value over the rows, which is NULL if there are none.
func (a aggregator) collected(value expr) expr {
	if value.typ.array {
		panic(refuse("an array of more than one dimension"))
	}
	a.rows.value = value
	if a.mayFail {
		a.rows.value = a.input(value)
	}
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
	a.rows.skipsNulls = true
	return a
}

func (a aggregator) joined(text, separator expr) expr {
	return a.apply("arrayStringConcat($1, $2)", textType, a.skippingNulls(text).collected(text), separator)
}

func (a aggregator) joinedJSON(member expr, template string) expr {
	return a.apply(template, typesByName[strings.Split(a.name, "_")[0]], a.joined(member, a.textLiteral(", ")))
}

// sorted is the array of a value over the rows, in the order of WITHIN GROUP and without NULLs.
func (a aggregator) sorted(value expr) expr {
	a.rows.order = a.sortItems(a.within, value)
	return a.skippingNulls(value).collected(value)
}

func (a aggregator) percentile(args []expr) expr {
	shares, value := args[0], args[1]
	isFraction := shares.literal != nil && strings.HasPrefix(shares.literal.text, "0.")
	if a.name == "percentile_cont" && value.typ.isFloat() &&
		isFraction && a.within.SortbyDir != pg.SortByDir_SORTBY_DESC {
		// Much faster than sorting an array.
		value = a.input(value).orNull()
		share := strconv.FormatFloat(must(pgtypes.ParseFloat(pgtypes.Float8, shares.literal.text)), 'f', -1, 64)
		return value.as("quantileExactInclusive("+share+")("+value.sql+")", float8Type)
	}
	// pick is a template on the sorted values and a fraction.
	var pick string
	const (
		place        = "(_share * (toInt64(length(_values)) - 1))"
		below, above = "_values[toInt64(floor" + place + ") + 1]", "_values[toInt64(ceil" + place + ") + 1]"
	)
	switch {
	case a.name == "percentile_disc":
		pick = "_values[toInt64(greatest(ceil(_share * length(_values)), 1))]"
	case value.typ.isFloat():
		pick = a.fill("($1 + ($2 - $1) * ($3 % 1))", below, above, place)
	default:
		low, high := expr{sql: below, typ: intervalType}, expr{sql: above, typ: intervalType}
		pick = a.invoke("+", low,
			a.invoke("*", a.invoke("-", high, low), expr{sql: "(" + place + " % 1)", typ: float8Type})).sql
	}
	pick = "if(" + failIf("_share < 0 OR _share > 1", sqlstate.NumericValueOutOfRange,
		"percentile value is not between 0 and 1") + " OR isNull(_share), NULL, " + pick + ")"
	picks := "arrayMap(_values -> arrayMap(_share -> " + pick + ", $2), $1)"
	// Over a boxed array, that is a boxed array.
	sorted := a.sorted(value)
	if shares.typ.array {
		return sorted.as(a.fill(picks, sorted.sql, shares.unboxed()), sorted.typ)
	}
	return sorted.as(a.fill(picks+"[1][1]", sorted.sql, "["+shares.sql+"]"), value.typ)
}
