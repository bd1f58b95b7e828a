package eval

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqlstate"
)

// jsonEscaper escapes what PostgreSQL does, which is less than encoding/json.
var jsonEscaper = func() *strings.Replacer {
	pairs := []string{`"`, `\"`, `\`, `\\`, "\b", `\b`, "\f", `\f`, "\n", `\n`, "\r", `\r`, "\t", `\t`}
	for control := range rune(' ') {
		pairs = append(pairs, string(control), fmt.Sprintf(`\u%04x`, control))
	}
	return strings.NewReplacer(pairs...)
}()

func (r *Run) toJSON(t pgtypes.OID, v Value) string {
	switch {
	case v.IsNull():
		return "null"
	case t == tBool:
		return strconv.FormatBool(v.Bool())
	case elementOf(t) != 0:
		return "[" + joined(mapped(v.Items(), func(item Value) string { return r.toJSON(elementOf(t), item) }), ",").s + "]"
	case t == tRecord || t == tTimestamp || t == tTimestampTZ:
		lack("JSON of type %s", typeName(t))
	}
	s := r.Format(t, v)
	if t == tJSON || t == pgtypes.JSONB || isImplicit(t, tFloat8) && !strings.ContainsAny(s, "NI") {
		return s
	}
	return `"` + jsonEscaper.Replace(s) + `"`
}

func jsonObject(c *Call) Value {
	if len(c.Args)%2 != 0 {
		fail(sqlstate.InvalidParameterValue, "argument list must have even number of elements")
	}
	var members []string
	for i := 0; i < len(c.Args); i += 2 {
		if c.Args[i].kind != text || c.types[i] == tJSON {
			lack("a JSON key that is not a string")
		}
		members = append(members, c.toJSON(tText, c.Args[i])+" : "+c.toJSON(c.types[i+1], c.Args[i+1]))
	}
	return Text("{" + joined(members, ", ").s + "}")
}

func jsonAggregate(c *Call, items []Value) Value {
	if elementOf(c.types[0]) != 0 {
		lack("json_agg of arrays")
	}
	return Text("[" + joined(mapped(items, func(item Value) string { return c.toJSON(c.types[0], item) }), ", ").s + "]")
}

func jsonFunctions() []Function {
	return []Function{
		define("to_json", tJSON, func(c *Call) Value { return Text(c.toJSON(c.types[0], c.Args[0])) }, tAnyElement),
		define("json_build_object", tJSON, jsonObject, tAny).with(Variadic | TakesNulls),
	}
}
