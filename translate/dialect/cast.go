package dialect

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

func (c *compiler) typeName(node *pg.TypeName) sqlType {
	name := pgtree.LastName(node.Names)
	modifiers := mapped(node.Typmods, func(modifier *pg.Node) int {
		return int(modifier.GetAConst().GetIval().GetIval())
	})
	typ, found := namedType(name, modifiers)
	switch {
	case found && len(node.ArrayBounds) > 1:
		panic(refuse("an array of more than one dimension"))
	case found && len(node.ArrayBounds) == 1:
		return arrayOf(typ)
	case found:
		return typ
	case typ.oid != 0:
		panic(refuse("type " + name + " with this precision or these fields"))
	case isPostgresType(name):
		panic(refuse("type " + name))
	}
	panic(reject(sqlstate.UndefinedObject, "type %q does not exist", name))
}

func (c *compiler) typeCast(node *pg.TypeCast) expr {
	if name, text := node.TypeName, node.Arg.GetAConst().GetSval(); name.Typmods != nil && text != nil &&
		name.ArrayBounds == nil && pgtree.LastName(name.Names) == "interval" {
		return c.intervalWithFields(text.Sval, name.Typmods)
	}
	if name := node.TypeName; len(name.Typmods) == 1 && name.ArrayBounds == nil {
		digits := int(name.Typmods[0].GetAConst().GetIval().GetIval())
		if typ := typesByName[pgtree.LastName(name.Names)]; typ.is(pgtypes.Timestamp, pgtypes.TimestampTZ) &&
			digits >= 0 {
			return roundedMoment(c.cast(c.expr(node.Arg), typ), digits)
		}
	}
	typ := c.typeName(node.TypeName)
	if joined := node.Arg.GetAExpr(); typ == intervalType && joined != nil &&
		joined.Lexpr != nil && pgtree.LastName(joined.Name) == "||" {
		// The usual way to write a computed interval: (n || ' days')::interval.
		unit := strings.ToLower(strings.TrimSpace(joined.Rexpr.GetAConst().GetSval().GetSval()))
		if _, isUnit := pgtypes.UnitSpan(unit); isUnit {
			count := c.value(joined.Lexpr)
			if !count.typ.isNumber() {
				count = c.cast(count, float8Type)
			}
			return c.invoke("*", c.typed(literal{text: "1 " + unit, location: -1}, typ), count)
		}
	}
	if array := node.Arg.GetAArrayExpr(); array != nil && typ.array {
		if len(array.Elements) == 0 {
			return expr{sql: "CAST([] AS " + typ.storage(false) + ")", typ: typ, fixed: true}
		}
		return c.arrayConstructor(mapped(array.Elements, func(element *pg.Node) expr {
			return c.cast(c.expr(element), typ.element())
		}))
	}
	if row := node.Arg.GetRowExpr(); row != nil && row.Args != nil && typ.isText() {
		return c.cast(c.rowText(c.exprs(row.Args)).bare(), typ)
	}
	value := c.expr(node.Arg)
	c.noteCast(value, typ)
	return c.cast(value, typ)
}

// roundedMoment keeps some digits of the seconds. PostgreSQL rounds a half away from the year 2000.
func roundedMoment(e expr, digits int) expr {
	const millennium = "946684800000000"
	if digits >= 6 {
		return e
	}
	return e.as(fromEpochMicros(call("round", epochMicros(e.sql)+" - "+millennium, itoa(digits-6))+" + "+millennium),
		e.typ)
}

// cast converts e as CAST does.
func (c *compiler) cast(e expr, to sqlType) expr {
	failing := c.seen.failing
	if to.modifier != 0 || !implicit(e.typ, to) {
		c.seen.failing++
	}
	switch from := e.typ; {
	case e.isNullLiteral():
		return null(to)
	case from.isUnknown() && e.param > 0:
		c.infer(e.param, to)
		return c.cast(c.parameter(e.param), to)
	case from.isUnknown(), e.literal != nil && to.isNumber() && (from.isText() || from.isExact() && to.isFloat()):
		e = c.typed(*e.literal, to)
	case from.oid == to.oid && from.array == to.array:
	case from.isText() && to.isText():
		e.typ = to.plain()
	case from.opaque || to.opaque:
		panic(reject(sqlstate.CannotCoerce, "cannot cast type %s to %s", from, to))
	case from.array && to.array:
		fixed := e.fixed
		e = c.mapArray(e, func(element expr) expr { return c.cast(element, to.element()) })
		e.fixed = fixed && from.element().isInteger() && to.element().isExact()
		return e
	case to.isText():
		text := c.castToText(e)
		if e.typ.isMoment() || e.typ.isInteger() {
			e = text.keyedLike(e)
		} else {
			e = text
		}
		e.typ = to.plain()
	case from.isText() && to.isNumber() && e.known().shownPart != nil:
		e = c.partAsNumber(e.known().shownPart, c.parseText(e, to))
	case from.isText():
		e = c.parseText(e, to)
	default:
		e.cannotFail = false
		if e = c.convert(e, to); e.cannotFail && to.modifier == 0 {
			c.seen.failing = failing
		}
		e.cannotFail = false
	}
	return c.limit(e, to)
}

// limit applies the length or the precision of a type.
func (c *compiler) limit(e expr, to sqlType) expr {
	switch {
	case to.modifier == 0 || e.typ.modifier == to.modifier:
		return e
	case to.array:
		return c.mapArray(e, func(element expr) expr { return c.limit(element, to.element()) })
	case to.is(pgtypes.Varchar):
		return c.apply("substringUTF8($1, 1, "+itoa(pgtypes.LengthLimit(to.modifier))+")", to, e)
	}
	rounded := c.rescale("round", e, to.scale)
	if rounded.typ.digits > to.digits {
		bound := call("toDecimal256", "'1"+strings.Repeat("0", to.digits)+"'", "0")
		rounded.sql = c.fill(guarded("abs($1) >= $2", sqlstate.NumericValueOutOfRange, "numeric field overflow", "$1"),
			rounded.sql, bound)
	}
	return c.stored(rounded, to)
}

// failIf is text that is 0, but raises an error where condition holds. Unlike
// throwIf it can be a constant, which a LIMIT, VALUES or the use of a key needs.
func failIf(condition string, state sqlstate.Code, message string) string {
	return "toUInt8(if(ifNull(" + condition + ", 0), '" + cherr.Raised(state, message) + "', '0'))"
}

var throwing = strings.NewReplacer("toUInt8(if(ifNull(", "toUInt8(throwIf(ifNull(", "', '0'))", "'))")

// perRow turns each failIf in a template into a throwIf, which is ten times faster, if the expression
// that is being compiled reads a column and so is no constant anyway.
func (c *compiler) perRow(template string) string {
	if !c.readsColumn() {
		return template
	}
	return throwing.Replace(template)
}

// readsColumn reports whether the innermost expression has done so.
func (c *compiler) readsColumn() bool {
	return c.frame != nil && c.frame.references != c.frame.referencesBefore
}

// guarded is value, but raises an error where condition holds.
func guarded(condition string, state sqlstate.Code, message, value string) string {
	return "if(" + failIf(condition, state, message) + " = 0, " + value + ", " + value + ")"
}

// convert casts between two scalar types, neither of them text.
func (c *compiler) convert(e expr, to sqlType) expr {
	from := e.typ
	switch {
	case from.isNumber() && to.isNumber():
		return c.convertNumber(e, to)
	case from.is(pgtypes.Timestamp, pgtypes.TimestampTZ) && to.is(pgtypes.Time):
		if count := e.known().units; count != nil && count.scale == 0 {
			return e.as(call("toInt64", c.secondsPast(e, c.zoneOf(e), secondsPerDay).atScale(6).sql), to)
		}
		return e.as(timeOfDay(epochMicros(c.wallClock(e.sql, c.zoneOf(e)))), to)
	case from.isMoment() && to.isMoment():
		return c.convertMoment(e, to).near(e, zoneDays)
	case from.is(pgtypes.Bool) && to.is(pgtypes.Int4):
		return c.apply("toInt32($1)", to, e)
	case from.is(pgtypes.Int4) && to.is(pgtypes.Bool):
		return c.apply("($1 != 0)", to, e)
	case from.is(pgtypes.Time) && to.is(pgtypes.Interval):
		return c.interval(intervalParts{"0", "0", e.sql}, e.nullable)
	case from.is(pgtypes.Interval) && to.is(pgtypes.Time):
		return e.as(timeOfDay(c.partsOf(e).micros), to)
	case from.isJSON() && to.isJSON():
		return e.as(e.sql, to).knowing(e.known())
	case from.is(pgtypes.JSONB) && to.isInteger():
		return c.convertNumber(c.parseText(e, numericType), to)
	case from.is(pgtypes.JSONB) && (to.isNumber() || to.is(pgtypes.Bool)):
		return c.parseText(e, to)
	}
	panic(reject(sqlstate.CannotCoerce, "cannot cast type %s to %s", from, to))
}

// textParsers convert text, with a value that each is sure to accept.
var textParsers = map[pgtypes.OID]struct{ template, sample string }{
	pgtypes.Int2:   {"accurateCast(trimBoth($1), 'Int16')", "0"},
	pgtypes.Int4:   {"accurateCast(trimBoth($1), 'Int32')", "0"},
	pgtypes.Int8:   {"accurateCast(trimBoth($1), 'Int64')", "0"},
	pgtypes.Float4: {"toFloat32(trimBoth($1))", "0"},
	pgtypes.Float8: {"toFloat64(trimBoth($1))", "0"},
	pgtypes.Numeric: {
		"toDecimal256(multiIf(trimBoth($1) = '', '?', " + notFinite + ", '', trimBoth($1)), " + itoa(looseScale) + ")",
		"0",
	},
	pgtypes.Bytea: {parseBytes, ""},
	pgtypes.Bool:  {"toBool(trimBoth($1))", "f"},
	pgtypes.UUID:  {"toUUID($1)", "00000000-0000-0000-0000-000000000000"},
	pgtypes.Inet:  {"replaceOne(toString(toIPv6($1)), '::ffff:', '')", "::"},
	pgtypes.JSON:  {checkedJSON, "0"},
	pgtypes.JSONB: {checkedJSON, "0"},
	pgtypes.Date:  {"toDate32(" + parseWallClock + ")", "2000-01-01"},
	pgtypes.Time: {
		"toUnixTimestamp64Micro(parseDateTime64BestEffort(concat('1970-01-01 ', $1), 6, 'UTC'))", "00:00",
	},

	pgtypes.Timestamp:   {parseWallClock, "2000-01-01"},
	pgtypes.TimestampTZ: {"parseDateTime64BestEffortUS($1, 6, $z)", "2000-01-01"},
}

const placesInText = `toInt32(greatest(toInt32(length(extract($1, '\\.(\\d*)'))) - ` +
	`toInt32OrZero(extract($1, '[eE]([+-]?\\d+)')), 0))`

var notFinite = failIf(`match($1, '(?i)^ *[+-]?(nan|inf)')`,
	sqlstate.FeatureNotSupported, "a numeric that is not finite is not supported")

var checkedJSON = guarded("NOT isValidJSON($1)", sqlstate.InvalidTextRepresentation,
	"invalid input syntax for type json", "$1")

// parseWallClock drops the text's time zone, as a type without one does.
const parseWallClock = `parseDateTime64BestEffortUS(replaceRegexpOne($1, ` +
	`'(:\\d\\d(\\.\\d*)?) *(Z|UTC|[+-]\\d[\\d:]*)$', '\\1'), 6, 'UTC')`

func (c *compiler) parseText(e expr, to sqlType) expr {
	if e.literal != nil {
		return c.typed(*e.literal, to)
	}
	parser, found := textParsers[to.oid]
	if !found || to.array {
		panic(refuse("a cast from text to " + to.String()))
	}
	if to = to.plain(); to.is(pgtypes.Numeric) {
		to = numericType
	}
	parsed := c.applyToValues(parser.template, to, e, "'"+parser.sample+"'")
	if to.is(pgtypes.Numeric) && len(e.sql) < maxPlacesBytes/4 {
		parsed.places = c.fill(placesInText, call("ifNull", e.sql, "''"))
	}
	if to.isMoment() {
		return c.parsedInCalendar(parsed, e)
	}
	return parsed
}

// applyToValues is apply for a template that sees a sample in place of NULL.
// Given a Nullable, ClickHouse would turn bad text into NULL, and fail on
// whatever number lies under a NULL.
func (c *compiler) applyToValues(template string, result sqlType, e expr, sample string) expr {
	if e.nullable {
		template = "if(isNull($1), NULL, " + strings.ReplaceAll(template, "$1", "ifNull($1, "+sample+")") + ")"
	}
	return c.apply(template, result, e)
}

func (c *compiler) castToText(e expr) expr {
	switch {
	case e.typ.is(pgtypes.Bool):
		return c.apply("toString(toBool($1))", textType, e)
	case e.typ.is(pgtypes.Inet):
		return c.apply("concat($1, if(position($1, ':') > 0, '/128', '/32'))", textType, e)
	}
	return c.text(e)
}

const (
	withoutTrailingZeros = `replaceRegexpOne($1, '\\.?0*$', '')`
	// scientific writes the digits of a float's shortest form with an exponent.
	scientific = `concat(if($1 < 0, '-', ''), replaceRegexpOne(replaceRegexpOne(replaceRegexpAll(toString(abs($1)), ` +
		`'e.*|\\.', ''), '^0*(\\d)(\\d*?)0*$', '\\1.\\2'), '\\.$', ''), ` +
		`if(abs($1) < 1, 'e-', 'e+'), replaceRegexpOne(toString(abs(floor(log10(abs($1)) + 1e-14))), '^\\d$', '0\\0'))`
	arrayElementText = `multiIf(isNull($1), 'NULL', match($1, '(?i)^(null)?$|[\\s{},"\\\\]'), ` +
		`concat('"', replaceRegexpAll($1, '["\\\\]', '\\\\\\0'), '"'), $1)`
)

// text writes a value as PostgreSQL shows it.
func (c *compiler) text(e expr) expr {
	template := "toString($1)"
	switch typ := e.typ; {
	case typ.isUnknown():
		return c.settled(e)
	case typ.opaque:
		panic(refuse("text of type " + typ.String()))
	case typ.is(pgtypes.Interval) && c.hasISOIntervals():
		panic(refuse("an interval as text, while IntervalStyle is iso_8601,"))
	case e.places != "":
		return c.quotientText(e)
	case typ.array:
		texts := c.mapArray(e, func(element expr) expr { return c.apply(arrayElementText, textType, c.text(element)) })
		return c.apply("concat('{', arrayStringConcat($1, ','), '}')", textType, texts)
	case typ.isText(), typ.isJSON(), typ.is(pgtypes.Inet):
		template = "$1"
	case typ.is(pgtypes.Bool):
		template = "left(toString(toBool($1)), 1)"
	case typ.is(pgtypes.Numeric) && !typ.loose && typ.scale > 0:
		template = "toDecimalString($1, " + itoa(typ.scale) + ")"
	case typ.isFloat():
		limit := map[pgtypes.OID]string{pgtypes.Float4: "1e6", pgtypes.Float8: "1e15"}[typ.oid]
		template = "multiIf(isNaN($1), 'NaN', $1 = inf, 'Infinity', $1 = -inf, " +
			"'-Infinity', $1 = 0 OR abs($1) >= 0.99999e-4 AND abs($1) < " +
			limit + ", toString($1), " + scientific + ")"
	case typ.is(pgtypes.Bytea):
		template = `concat('\\x', lower(hex($1)))`
	case typ.is(pgtypes.Timestamp):
		return e.as(c.fill(withoutTrailingZeros, call("toString", inUTC(e.sql))), textType)
	case typ.is(pgtypes.TimestampTZ):
		template = "concat(" + strings.Replace(withoutTrailingZeros, "$1", "toString(toDateTime64($1, 6, $z))", 1) +
			", " + c.offsetText(c.zone, "toDateTime64($1, 6, $z)", "%T") + ")"
	case typ.is(pgtypes.Time):
		return e.as(c.clockText(e.sql), textType)
	case typ.is(pgtypes.Interval):
		return e.as(c.intervalText(e), textType)
	}
	return c.apply(template, textType, e)
}
