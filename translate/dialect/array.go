package dialect

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func (c *compiler) arrayConstructor(elements []expr) expr {
	if len(elements) == 0 {
		panic(reject(sqlstate.IndeterminateDatatype, "cannot determine type of empty array"))
	}
	elements = c.unify("ARRAY", elements)
	if elements[0].typ.array {
		panic(refuse("an array of more than one dimension"))
	}
	return expr{
		sql:   "[" + strings.Join(mapped(elements, sqlOf), ", ") + "]",
		typ:   arrayOf(elements[0].typ),
		fixed: !slices.ContainsFunc(elements, func(e expr) bool { return !e.fixed }),
	}
}

// mapArray converts each element of an array.
func (c *compiler) mapArray(array expr, convert func(element expr) expr) expr {
	element := convert(expr{sql: "_element", typ: array.typ.element(), nullable: true})
	sql := array.sql
	lambda := "_element -> " + element.sql
	switch {
	case element.sql == "_element":
	case array.nullable:
		sql = call("arrayMap", "_array -> "+call("arrayMap", lambda, "_array"), sql)
	default:
		sql = call("arrayMap", lambda, sql)
	}
	return array.as(sql, arrayOf(element.typ))
}

func (c *compiler) subscript(node *pg.A_Indirection) expr {
	value := c.expr(node.Arg)
	for _, step := range node.Indirection {
		index := step.GetAIndices()
		bound := func(node *pg.Node, otherwise string) expr {
			if node == nil {
				return expr{sql: otherwise, typ: int4Type}
			}
			return c.assigned(c.expr(node), int4Type)
		}
		switch {
		case index != nil && value.typ == jsonbType && !index.IsSlice:
			value = c.invoke("->", value, c.expr(index.Uidx))
		case index == nil || !value.typ.array || value.typ.opaque:
			failed := reject(sqlstate.DatatypeMismatch, "cannot subscript type %s, or select a field of it", value.typ)
			if value.typ.opaque ||
				value.typ.isJSON() && value.native != nil && value.native.Base().Kind != chtype.String {
				failed.evidence = "a subscript of a column of type " + value.typeInClickHouse()
			}
			panic(failed)
		case index.IsSlice:
			value = c.apply("arraySlice($1, greatest($2, 1), greatest(toInt64($3) - greatest($2, 1) + 1, 0))",
				value.typ, value, bound(index.Lidx, "1"), bound(index.Uidx, "2147483647"))
		default:
			c.differ(fromTheEnd, index.Uidx.GetAConst().GetIval().GetIval() < 0 ||
				value.native != nil && !value.native.Base().Elems[0].HoldsNull())
			// ClickHouse counts a negative index from the end.
			value = c.apply(c.elementOrNull("if($2 > 0, $2, 2147483647)"),
				value.typ.element(), value, bound(index.Uidx, ""))
			value.nullable = true
		}
	}
	return value
}

// elementOrNull is a template for an element of the array $1, which is NULL past its end.
func (c *compiler) elementOrNull(index string) string {
	if c.Server.HasFunction("arrayElementOrNull") {
		return call("arrayElementOrNull", "$1", index)
	}
	return call("arrayElement", "arrayMap(_element -> toNullable(_element), $1)", index)
}

// asArrays brings arrays, and elements as arrays of one, to a common type.
func (c *compiler) asArrays(args []expr) []expr {
	if !hasType(args, isArray) {
		panic(reject(sqlstate.DatatypeMismatch, "could not determine the type of an array"))
	}
	return c.unify("array", mapped(args, func(e expr) expr {
		if e.typ.array || e.typ.isUnknown() {
			return e
		}
		return c.arrayConstructor([]expr{e})
	}))
}

// concatArrays takes a NULL array for an empty one.
func (c *compiler) concatArrays(args []expr) expr {
	arrays := c.asArrays(args)
	joined := expr{sql: call("arrayConcat", mapped(arrays, expr.unboxed)...), typ: arrays[0].typ}
	if anyNullable(arrays) {
		return joined.unless(arrays[0].isNull() + " AND " + arrays[1].isNull())
	}
	return joined
}

// withElement brings an array and a value, which may be NULL, to one element type.
func (c *compiler) withElement(array, value expr) (expr, expr) {
	array = c.asArrays([]expr{array, value})[0]
	if !array.typ.array {
		panic(reject(sqlstate.DatatypeMismatch, "argument must be an array"))
	}
	return array, c.stored(c.coerce(value, array.typ.element()), array.typ.element())
}

// searching makes a function of an array $1 and a value $2, which may be NULL.
func searching(template string, givesArray bool) builder {
	return func(c *compiler, args []expr) expr {
		value := args[1]
		if value.typ.isUnknown() && args[0].typ.array {
			value = c.coerce(value, args[0].typ.element())
		}
		array, value := c.withElement(args[0], value)
		if givesArray {
			return c.apply(template, array.typ, array, value.as(value.sql, value.typ).notNullable())
		}
		position := c.apply(template, int4Type, array, value.notNullable())
		position.nullable = true
		return position
	}
}

// notNullable hides from apply that e can be NULL, for a template that deals with it.
func (e expr) notNullable() expr {
	e.nullable = false
	return e
}

// appending makes array_append or array_prepend, whose value is at the given position.
func appending(position int) builder {
	return func(c *compiler, args []expr) expr {
		if array := args[1-position]; args[position].typ.isUnknown() && array.typ.array {
			args[position] = c.coerce(args[position], array.typ.element())
		}
		return c.concatArrays(args)
	}
}

// onArrays makes an operator on two arrays of one type. No NULL element equals another.
func onArrays(template string) builder {
	return func(c *compiler, args []expr) expr { return c.apply(template, boolType, c.asArrays(args)...) }
}

func (c *compiler) arrayToString(args []expr) expr {
	if !args[0].typ.array {
		panic(c.noForm("array_to_string", args))
	}
	texts := c.mapArray(args[0], func(element expr) expr {
		element = c.text(element)
		if len(args) == 3 {
			element.sql = call("ifNull", element.sql, args[2].sql)
		}
		return element
	})
	if args[1].fixed {
		return c.apply("arrayStringConcat($1, $2)", textType, texts, args[1])
	}
	return c.apply("substring(arrayStringConcat(arrayMap(_text -> concat($2, _text), $1)), length($2) + 1)",
		textType, texts, args[1])
}

func (c *compiler) stringToArray(args []expr) expr {
	switch separator := args[1]; {
	case separator.isNullLiteral():
		return c.apply("ngrams($1, 1)", arrayOf(textType), args[0])
	case !separator.fixed:
		panic(refuse("a separator that is not a constant"))
	}
	return c.apply("if(empty($1), [], "+split+")", arrayOf(textType), args...)
}

// ofArray makes a function whose first argument must turn out to be an array.
func ofArray(template string) builder {
	return func(c *compiler, args []expr) expr {
		if !args[0].typ.array {
			panic(reject(sqlstate.DatatypeMismatch, "could not determine the type of an array"))
		}
		e := c.apply(template, int4Type, args...)
		e.nullable = true
		return e
	}
}

func arrayFunctions(t functionTable) {
	t.builder("cardinality", ofArray("toInt32(length($1))"))
	t.builder("array_length array_upper", ofArray("if($2 = 1 AND notEmpty($1), toInt32(length($1)), NULL)"))
	t.builder("array_lower", ofArray("if($2 = 1 AND notEmpty($1), 1, NULL)"))
	t.builder("array_ndims", ofArray("if(notEmpty($1), 1, NULL)"))
	t.builder("array_cat ||(anycompatible|anycompatiblearray, *)", (*compiler).concatArrays)
	t.builder("array_append", appending(1))
	t.builder("array_prepend", appending(0))
	t.builder("array_position(*, *)", searching("nullIf(toInt32(indexOf($1, $2)), 0)", false))
	t.builder("array_remove", searching(
		"arrayFilter(_element -> NOT ifNull(_element = $2, isNull(_element) AND isNull($2)), $1)", true))
	t.builder("array_to_string", (*compiler).arrayToString)
	t.builder("string_to_array(text, text)", (*compiler).stringToArray)
	t.builder("@>(anyarray, anyarray)", onArrays("(hasAll($1, $2) AND NOT has($2, NULL))"))
	t.builder("<@(anyarray, anyarray)", onArrays("(hasAll($2, $1) AND NOT has($1, NULL))"))
	t.builder("&&(anyarray, anyarray)", onArrays("hasAny($1, arrayFilter(_element -> isNotNull(_element), $2))"))
}
