package dialect

import (
	"cmp"
	"strings"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

var setFunctionNames = wordSet(`unnest generate_series generate_subscripts regexp_split_to_table string_to_table
	regexp_matches json_array_elements jsonb_array_elements json_array_elements_text jsonb_array_elements_text
	json_object_keys jsonb_object_keys json_each jsonb_each json_each_text jsonb_each_text`)

// setColumn is a column of a set-returning function, as an array of its values.
type setColumn struct {
	// name is empty for a column that is named after the function or its alias.
	name  string
	array expr
	// read, if set, makes the value of an element.
	read func(element expr) expr
}

func (s setColumn) value(sql string) expr {
	element := expr{sql: sql, typ: s.array.typ.element(), nullable: true}
	if s.read != nil {
		return s.read(element)
	}
	return element
}

func (c *compiler) setOf(name string, args []expr) []setColumn {
	switch {
	case name == "generate_series" && (len(args) == 2 || len(args) == 3):
		return []setColumn{{array: c.series(args)}}
	case name == "unnest" && len(args) == 1 && args[0].typ.array && !args[0].typ.opaque:
		return []setColumn{{array: args[0]}}
	case name == "unnest" && len(args) > 1:
		panic(refuse("unnest of several arrays"))
	case name == "generate_subscripts" && len(args) == 2 && args[0].typ.array:
		dimension := c.coerce(args[1], int4Type)
		return []setColumn{
			{array: c.apply("if($2 = 1, arrayEnumerate($1), [])", arrayOf(int4Type), args[0], dimension)},
		}
	case name == "regexp_matches":
		return []setColumn{c.regexpMatches(args)}
	case strings.HasSuffix(name, "_to_table"):
		return []setColumn{{array: c.invoke(strings.TrimSuffix(name, "table")+"array", args...)}}
	case strings.HasPrefix(name, "json") && len(args) == 1:
		return c.jsonSet(name, args[0])
	}
	panic(noFunction(name, args))
}

func (c *compiler) jsonSet(name string, value expr) []setColumn {
	typeName, operation, _ := strings.Cut(name, "_")
	operation, asText := strings.CutSuffix(operation, "_text")
	value = c.cast(value, typesByName[typeName])
	values := func(template string) setColumn {
		array := c.apply(template, arrayOf(value.typ), value)
		if asText {
			array = c.mapArray(array, c.jsonText)
		}
		return setColumn{name: "value", array: array}
	}
	keys := c.apply("JSONExtractKeys($1)", arrayOf(textType), value)
	switch operation {
	case "array_elements":
		return []setColumn{values("JSONExtractArrayRaw($1)")}
	case "each":
		return []setColumn{
			{name: "key", array: keys}, values("arrayMap(_pair -> _pair.2, JSONExtractKeysAndValuesRaw($1))"),
		}
	}
	return []setColumn{{array: keys}}
}

// seriesLength counts the steps $3 from $1 that do not pass $2.
var seriesLength = "toUInt64(if(" + failIf("$3 = 0", sqlstate.InvalidParameterValue, "step size cannot equal zero") +
	" OR ($2 - $1) * sign($3) < 0, 0, intDiv($2 - $1, $3) + 1))"

// numberSeries returns the start, the stop and the step of a series of numbers, in one type.
func (c *compiler) numberSeries(args []expr) []expr {
	if len(args) == 2 {
		args = append(args[:2:2], c.typed(literal{text: "1", location: -1}, int4Type))
	}
	if typ, _ := commonType(args); typ.isText() && args[0].param > 0 {
		args[0] = c.coerce(args[0], int4Type)
	}
	args = c.unify("generate_series", args)
	if !args[0].typ.isExact() {
		panic(noFunction("generate_series", args))
	}
	return args
}

func isTimeSeries(args []expr) bool {
	return len(args) == 3 && (args[0].typ.isMoment() || args[1].typ.isMoment() || args[2].typ.is(pgtypes.Interval))
}

func (c *compiler) series(args []expr) expr {
	if !isTimeSeries(args) {
		args = c.numberSeries(args)
		return c.apply("arrayMap(_step -> $1 + toInt64(_step) * $3, range("+seriesLength+"))",
			arrayOf(args[0].typ), args...)
	}
	typ := timestampTZType
	if common, _ := commonType(args[:2]); common == timestampType {
		typ = common
	}
	start, stop, step := c.coerce(args[0], typ), c.coerce(args[1], typ), c.coerce(args[2], intervalType)
	micros := func(e expr) expr { return e.as(epochMicros(e.sql), int8Type) }
	parts, span := c.partsOf(step), step.as(call("toInt64", c.span(step)), int8Type)
	if parts.months == "0" && (parts.days == "0" || c.zoneOf(start) == utc) {
		return c.apply("arrayMap(_step -> "+fromEpochMicros("($1 + toInt64(_step) * $3)")+", range("+seriesLength+"))",
			arrayOf(typ), micros(start), micros(stop), span)
	}
	if days, isSmall := smallInteger(parts.days); isSmall && days > 0 && parts.months+parts.micros == "00" &&
		c.startsMidnights(start) {
		day := func(e expr) expr { return e.as(call("toInt64", c.cast(e, dateType).sql), int8Type) }
		return c.apply("arrayMap(_step -> "+inUTC(inZone(afterEpoch("$1 + toInt64(_step) * $3"), c.zone))+", range("+
			seriesLength+"))", arrayOf(typ), day(start), day(stop), expr{sql: parts.days, typ: int4Type})
	}
	// Each is a step from the one before, and a step can be a tenth shorter than its span.
	next := c.shift(expr{sql: "_moments[-1]", typ: typ}, step)
	return c.apply("arrayFilter(_moment -> (toUnixTimestamp64Micro(_moment) - $2) * sign($3) <= 0, "+
		"arrayFold((_moments, _step) -> arrayPushBack(_moments, assumeNotNull($4)), range(intDiv("+
		seriesLength+" * 11, 10) + 1), ["+fromEpochMicros("$1")+"]))",
		arrayOf(typ), micros(start), micros(stop), span, next.notNullable())
}

// startsMidnights reports whether a timestamp is a midnight, and each later day has just one.
func (c *compiler) startsMidnights(start expr) bool {
	isMidnight, era := start.known().isDaily, expr{}
	if c.isFoldable(start) {
		wall := c.wallOf(start)
		isMidnight = wall.Equal(wall.Truncate(24 * time.Hour))
		if wall.Unix() > 0 {
			era = era.knowing(shortcuts{room: columnRoom})
		}
	}
	rules := c.rulesOf(c.zone, era)
	return isMidnight && rules.keepsDays && !rules.skipsMidnight
}

func (c *compiler) setInSelectList(name string, args []expr) expr {
	columns := c.setOf(name, args)
	if len(columns) > 1 {
		panic(refuse(name + " outside FROM"))
	}
	array := columns[0].array
	sql := call("arrayJoin", array.unboxed())
	// ClickHouse would give every combination, not advance them together.
	c.frame.setCall = cmp.Or(c.frame.setCall, sql)
	if c.frame.setCall != sql {
		panic(refuse("more than one set-returning function in a select list"))
	} else if c.frame.filtering || c.frame.joining {
		panic(reject(sqlstate.FeatureNotSupported, "set-returning functions are not allowed in a condition"))
	}
	return columns[0].value(sql)
}

// functionSource compiles a function in FROM.
func (c *compiler) functionSource(node *pg.RangeFunction, before *source) *source {
	if len(node.Functions) != 1 || node.Coldeflist != nil {
		panic(refuse("ROWS FROM or a column definition list"))
	}
	function := node.Functions[0].GetList().GetItems()[0]
	name := pgtree.ColumnName(&pg.ResTarget{Val: function})
	var args []expr
	var columns []setColumn
	lateral := c.seeing(before, func() {
		if called := function.GetFuncCall(); called != nil && setFunctionNames[name] {
			c.noteFunction(name)
			args = c.exprs(called.Args)
			columns = c.setOf(name, args)
		} else {
			columns = []setColumn{{array: c.arrayConstructor([]expr{c.value(function)})}}
		}
	})
	columnName := cmp.Or(node.Alias.GetAliasname(), name)
	if name == "generate_series" && !lateral && !node.Ordinality && !isTimeSeries(args) && !anyNullable(args) {
		// An array would have to fit in memory.
		table, bounds := c.newName("_t"), c.numberSeries(args)
		value := c.stored(c.apply("($1 + toInt64("+table+".number) * $3)", bounds[0].typ, bounds...), bounds[0].typ)
		text := "numbers(" + c.fill(seriesLength, mapped(bounds, sqlOf)...) + ") AS " + table
		return newSource(text, name, []*column{{name: columnName, value: value}}, node.Alias)
	}
	if node.Ordinality {
		columns = append(columns, setColumn{
			name: "ordinality", array: c.apply("arrayEnumerate($1)", arrayOf(int8Type), columns[0].array),
		})
	}
	var arrays []string
	elements := mapped(columns, func(values setColumn) *column {
		element := c.newName("_a")
		// Nullable, for the row that LEFT ARRAY JOIN makes of an empty array.
		arrays = append(arrays,
			"arrayMap(_element -> toNullable(_element), "+values.array.unboxed()+") AS "+element)
		return &column{name: cmp.Or(values.name, columnName), value: values.value(element)}
	})
	s := newSource(strings.Join(arrays, ", "), name, elements, node.Alias)
	s.relations[0].isScalar = len(elements) == 1
	s.lateral = lateral
	if lateral {
		return s
	}
	s, _ = c.enclose(combine(&source{text: c.oneRow}, &source{
		relations: s.relations, columns: s.columns, text: s.text, lateral: true,
	}, crossJoin, ""), enclosure{})
	return s
}
