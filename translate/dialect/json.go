package dialect

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// A json or jsonb value is held as its text.

const (
	// ClickHouse takes a number for the position of an object's member too.
	jsonMember  = "nullIf(JSONExtractRaw($1, $2), '')"
	jsonElement = "if(JSONType($1) = 'Array', nullIf(JSONExtractRaw($1, " +
		"if($2 < 0, toInt64($2), toInt64($2) + 1)), ''), NULL)"
	jsonAsText = `multiIf(startsWith($1, '"'), JSONExtractString($1), $1 = 'null', NULL, $1)`
	jsonTypeOf = `transform(extract($1, '\\S'), ['{', '[', '"', 't', ` +
		`'f', 'n'], ['object', 'array', 'string', 'boolean', 'boolean', 'null'], 'number')`
	jsonHasKey = "multiIf(isNull($1) OR isNull($2), NULL, JSONType($1) = 'Object', JSONHas($1, $2), " +
		"has(JSONExtractArrayRaw(assumeNotNull(if(JSONType($1) = 'Array', " +
		"$1, concat('[', $1, ']')))), concat('\"', $2, '\"')))"
)

// jsonResult is the type of a part of a value, which may also be a text column.
func jsonResult(value expr) sqlType {
	if value.typ.isJSON() {
		return value.typ
	}
	return jsonType
}

// jsonStep goes to an object's member or an array's element.
func (c *compiler) jsonStep(value, key expr) expr {
	if part := c.jsonPartAt(value.known().part, key); part != nil {
		return c.partAsJSON(part, jsonResult(value))
	}
	if value.known().part != nil {
		c.noteCost(wholeJSON, value)
	}
	template := jsonMember
	if key.typ.isInteger() {
		template = jsonElement
	}
	return expr{sql: c.fill(template, value.sql, key.sql), typ: jsonResult(value), nullable: true}
}

// jsonPath follows keys, each of which may also be an array's index.
func (c *compiler) jsonPath(value expr, keys []expr) expr {
	for _, key := range keys {
		if part := c.jsonPartAt(value.known().part, key); part != nil &&
			strings.Trim(key.literal.text, "-0123456789") != "" {
			value = c.partAsJSON(part, jsonResult(value))
			continue
		}
		template := jsonMember
		if key.literal == nil || strings.Trim(key.literal.text, "-0123456789") == "" {
			template = "if(JSONType($1) = 'Array', " +
				strings.ReplaceAll(jsonElement, "$2", "toInt32OrNull($2)") + ", " + jsonMember + ")"
		}
		value = expr{sql: c.fill(template, value.sql, key.sql), typ: jsonResult(value), nullable: true}
	}
	return value
}

func (c *compiler) jsonPathOperator(args []expr) expr {
	if path := args[1]; path.literal != nil && !path.literal.null {
		return c.jsonPath(args[0], c.elementsOf(*path.literal, textType))
	}
	const step = "if(JSONType(_json) = 'Array', if(isNull(toInt32OrNull(_key)), '', JSONExtractRaw(_json, " +
		"toInt32OrZero(_key) + (toInt32OrZero(_key) >= 0))), JSONExtractRaw(_json, _key))"
	found := c.apply("nullIf(arrayFold((_json, _key) -> "+step+
		", arrayMap(_key -> assumeNotNull(_key), $2), CAST($1 AS String)), '')", jsonResult(args[0]), args...)
	found.nullable = true
	return found
}

// asJSONText makes the form of a function that gives text, not json.
func asJSONText(extract builder) builder {
	return func(c *compiler, args []expr) expr { return c.jsonText(extract(c, args)) }
}

func (c *compiler) jsonText(value expr) expr {
	text := expr{sql: c.fill(jsonAsText, value.sql), typ: textType, nullable: true}
	if part := value.known().part; part != nil {
		text.sql = part.text(text.sql)
		return text.knowing(shortcuts{shownPart: part})
	}
	return text
}

// toJSON writes any value as JSON. NULL stays NULL.
func (c *compiler) toJSON(e expr) expr {
	e = c.settled(e)
	c.noteJSON(e)
	switch {
	case e.typ.opaque:
		return e.as(call("toJSONString", e.sql), jsonType)
	case e.typ.array:
		elements := c.mapArray(e, func(element expr) expr { return orText(c.toJSON(element), "null") })
		return c.apply("concat('[', arrayStringConcat($1, ','), ']')", jsonType, elements)
	case e.typ.isJSON(), e.typ.isExact(), e.typ.is(pgtypes.Bool):
		return e.as(c.cast(e, textType).sql, jsonType)
	case e.typ.isFloat():
		return c.apply(`if(isFinite($1), $2, concat('"', $2, '"'))`, jsonType, e, c.text(e))
	case e.typ.is(pgtypes.Timestamp, pgtypes.TimestampTZ):
		return c.apply(`concat('"', replaceRegexpOne(replaceOne($1, ' ', 'T'), 'T.*[+-]\\d\\d$', '\\0:00'), '"')`,
			jsonType, c.text(e))
	}
	return c.apply(plainSlashes, jsonType, c.text(e))
}

// plainSlashes writes JSON. ClickHouse escapes a slash, which JSON allows but PostgreSQL does not do.
const plainSlashes = `replaceAll(toJSONString($1), '\\/', '/')`

// building makes json_build_object or json_build_array.
func building(result sqlType, brackets string) builder {
	return func(c *compiler, args []expr) expr {
		isObject := brackets == "{}"
		if isObject && len(args)%2 == 1 {
			panic(invalid(sqlstate.InvalidParameterValue, "argument list must have even number of elements"))
		}
		colon := " : "
		if result == jsonbType {
			colon = ": "
		}
		pieces := []string{sqllex.QuoteString(brackets[:1])}
		for i, arg := range args {
			switch {
			case isObject && i%2 == 1:
				pieces = append(pieces, "'"+colon+"'")
			case i > 0:
				pieces = append(pieces, "', '")
			}
			if isObject && i%2 == 0 {
				arg = c.text(arg)
			}
			pieces = append(pieces, orText(c.toJSON(arg), "null").sql)
		}
		return expr{sql: call("concat", append(pieces, sqllex.QuoteString(brackets[1:]))...), typ: result}
	}
}

// contains compiles @> with a literal on its right.
func (c *compiler) contains(value, part expr) expr {
	decoder := json.NewDecoder(strings.NewReader(constantText(part, "a jsonb to look for", "{}")))
	decoder.UseNumber()
	first := must(decoder.Token())
	if _, isContainer := first.(json.Delim); isContainer {
		return value.as(c.containment(value.sql, first, decoder, 0), boolType).unless(value.isNull())
	}
	// At the top, and only there, an array also contains its elements.
	inArray := "arrayExists(_json -> " + c.containment("_json", first, nil, 0) +
		", JSONExtractArrayRaw(assumeNotNull(" + value.sql + ")))"
	return value.as("("+c.containment(value.sql, first, nil, 0)+" OR "+inArray+")", boolType).unless(value.isNull())
}

// maxContainmentDepth bounds the nesting of a literal that is looked for.
const maxContainmentDepth = 32

// containment tests whether some JSON has the value that starts with a token.
func (c *compiler) containment(sql string, start json.Token, rest *json.Decoder, depth int) string {
	sql = call("assumeNotNull", sql)
	if depth > maxContainmentDepth {
		panic(invalid(sqlstate.StatementTooComplex, "jsonb is nested too deeply"))
	}
	switch token := start.(type) {
	case string:
		return c.fill("(JSONType($1) = 'String' AND JSONExtractString($1) = $2)", sql, sqllex.QuoteString(token))
	case json.Number:
		return "ifNull(toDecimal256OrNull(trimBoth(" + sql + "), " + itoa(looseScale) +
			") = toDecimal256('" + string(token) + "', " + itoa(looseScale) + "), 0)"
	case bool:
		return "(trimBoth(" + sql + ") = '" + strconv.FormatBool(token) + "')"
	case nil:
		return "(trimBoth(" + sql + ") = 'null')"
	}
	isObject := start == json.Delim('{')
	tests := []string{"JSONType(" + sql + ") = " + map[bool]string{true: "'Object'", false: "'Array'"}[isObject]}
	for rest.More() {
		next := must(rest.Token())
		if key, isKey := next.(string); isKey && isObject {
			tests = append(tests,
				c.containment(call("JSONExtractRaw", sql, sqllex.QuoteString(key)), must(rest.Token()), rest, depth+1))
		} else {
			element := "_json" + itoa(depth)
			tests = append(tests, call("arrayExists",
				element+" -> "+c.containment(element, next, rest, depth+1), call("JSONExtractArrayRaw", sql)))
		}
	}
	must(rest.Token())
	return "(" + strings.Join(tests, " AND ") + ")"
}

// hasKeys makes ?| or ?&, which ask for any or all of some keys.
func hasKeys(all bool) builder {
	return func(c *compiler, args []expr) expr { return c.quantified("?", all, args[0], args[1]) }
}

func jsonFunctions(t functionTable) {
	step := func(c *compiler, args []expr) expr { return c.jsonStep(args[0], args[1]) }
	path := func(c *compiler, args []expr) expr { return c.jsonPath(args[0], args[1:]) }
	t.builder("->", step)
	t.builder("->>", asJSONText(step))
	t.builder("#>", (*compiler).jsonPathOperator)
	t.builder("#>>", asJSONText((*compiler).jsonPathOperator))
	t.Define("?", function{template: jsonHasKey, nullable: true})
	t.builder("?|(jsonb, _text)", hasKeys(false))
	t.builder("?&", hasKeys(true))
	t.builder("@>(jsonb, jsonb)", func(c *compiler, args []expr) expr { return c.contains(args[0], args[1]) })
	t.builder("<@(jsonb, jsonb)", func(c *compiler, args []expr) expr { return c.contains(args[1], args[0]) })
	for name, typ := range map[string]sqlType{"json": jsonType, "jsonb": jsonbType} {
		t.builder(name+"_extract_path", path)
		t.builder(name+"_extract_path_text", asJSONText(path))
		t.Define(name+"_typeof", function{template: "if(isNull($1), NULL, " + jsonTypeOf + ")", nullable: true})
		t.template(name+"_array_length", guarded("JSONType($1) != 'Array'", sqlstate.InvalidParameterValue,
			"cannot get array length of a non-array", "toInt32(JSONLength($1))"))
		t.builder("to_"+name, func(c *compiler, args []expr) expr { return c.cast(c.toJSON(args[0]), typ) })
		t.builder(name+"_build_object", building(typ, "{}"))
		t.builder(name+"_build_array", building(typ, "[]"))
	}
}
