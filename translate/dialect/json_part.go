package dialect

import (
	"regexp"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// A literal key is looked up in the Map, the Tuple or the JSON column itself, which ClickHouse
// can read in part, and not in the text of the whole.

// jsonPart is a value of a ClickHouse type that PostgreSQL sees as JSON.
type jsonPart struct {
	sql string
	typ *chtype.Type
	// present is a condition without which there is no such part, or is empty.
	present string
	// orNull is sql where the part is present and elsewhere NULL, if there is a short way to that.
	orNull string
	// path leads into a column of type JSON, to a value of any type or to none.
	path []string
	// isColumn says that sql is a column's name, which subcolumns can follow.
	isColumn bool
}

var plainKey = regexp.MustCompile(`^\w+$`)

// jsonPartAt returns nil where the part has to be searched as text.
func (c *compiler) jsonPartAt(p *jsonPart, key expr) *jsonPart {
	if p == nil || key.literal == nil || key.literal.null || !key.typ.isText() || p.typ.HoldsNull() {
		return nil
	}
	name, t := key.literal.text, p.typ.Base()
	switch at := slices.Index(t.Names, name); {
	case t.Kind == chtype.Map && t.Elems[0].Base().Kind == chtype.String:
		found := &jsonPart{
			sql: call("arrayElement", p.sql, key.sql), typ: t.Elems[1], present: call("mapContains", p.sql, key.sql),
		}
		// A Map that is absent is empty.
		if c.Server.HasFunction("arrayElementOrNull") {
			found.orNull = call("arrayElementOrNull", p.sql, key.sql)
		}
		return found
	case t.Kind == chtype.Tuple && at >= 0:
		return &jsonPart{sql: call("tupleElement", p.sql, key.sql), typ: t.Elems[at], present: p.present}
	case t.Kind == chtype.JSON && p.isColumn && plainKey.MatchString(name):
		found := &jsonPart{sql: p.sql, typ: p.typ, path: append(slices.Clip(p.path), name), isColumn: true}
		if at = slices.Index(t.Names, strings.Join(found.path, ".")); at >= 0 {
			return &jsonPart{sql: found.subcolumn(""), typ: t.Elems[at]}
		}
		return found
	}
	return nil
}

func (p *jsonPart) subcolumn(mark string) string {
	return p.sql + "." + mark + strings.Join(mapped(p.path, sqllex.QuoteName), ".")
}

// ofType is the value at a path if it has a type, and otherwise NULL. A subcolumn such as .:String would be read apart.
func (p *jsonPart) ofType(name string) string {
	return call("dynamicElement", p.subcolumn(""), "'"+name+"'")
}

func (p *jsonPart) ifPresent(sql string) string {
	if p.present == "" {
		return sql
	}
	return call("if", p.present, sql, "NULL")
}

// partAsJSON is the part as a value of a JSON type.
func (c *compiler) partAsJSON(p *jsonPart, typ sqlType) expr {
	sql := p.ifPresent(call("ifNull", c.fill(plainSlashes, p.sql), "'null'"))
	if p.path != nil {
		// ClickHouse keeps what is under a path apart from what is at it.
		sql = c.fill("if(isNull($1), nullIf(toJSONString($2), '{}'), toJSONString($1))",
			p.subcolumn(""), p.subcolumn("^"))
	}
	return expr{sql: sql, typ: typ, nullable: true}.knowing(shortcuts{part: p})
}

// text returns what ->> gives for the part, given the text that does so for any JSON.
func (p *jsonPart) text(general string) string {
	switch kind := p.typ.Base().Kind; {
	case p.path != nil:
		text, whole := p.ofType("String"), p.ofType("Int64")
		return call("if", call("isNull", text),
			call("if", call("isNull", whole), general, call("toString", whole)), text)
	case kind == chtype.String && p.orNull != "":
		return p.orNull
	case kind == chtype.String:
		return p.ifPresent(p.sql)
	case kind == chtype.Int, kind == chtype.UInt, kind == chtype.Enum:
		return p.ifPresent(call("toString", p.sql))
	}
	return general
}

// partAsNumber is parsed, the number in the part's text, without that text where the part holds the number itself.
func (c *compiler) partAsNumber(p *jsonPart, parsed expr) expr {
	typ := parsed.typ
	switch kind := p.typ.Base().Kind; {
	case p.path != nil:
		c.noteCost(untypedPath)
		whole := expr{sql: p.ofType("Int64"), typ: int8Type, nullable: true}
		if typ.is(pgtypes.Float8) {
			parsed.sql = call("if", call("isNull", p.ofType("Float64")), parsed.sql, p.ofType("Float64"))
		}
		number := c.either(whole.isNull(), parsed, c.stored(c.cast(whole, typ), typ))
		number.places = parsed.places
		return number
	case kind == chtype.Float && p.typ.Base().Size == 8 && typ.is(pgtypes.Float8):
		// JSON has null for any other.
		return expr{sql: p.ifPresent(call("if", call("isFinite", p.sql), p.sql, "NULL")), typ: typ, nullable: true}
	case kind == chtype.Int, kind == chtype.UInt, kind == chtype.Decimal && typ.is(pgtypes.Float8):
		number := c.stored(c.cast(c.columnValue(p.sql, p.typ), typ), typ)
		return expr{sql: p.ifPresent(number.sql), typ: typ, nullable: true, places: when(typ.loose, "toInt32(0)")}
	}
	return parsed
}
