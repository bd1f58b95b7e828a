package eval

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// wholeHours is a zone offset to which JSON adds minutes.
var wholeHours = regexp.MustCompile(`(:[\d.]+[+-]\d\d)( BC)?$`)

func (c *Call) toJSON(of shape, v Value) string {
	t := of.typ
	c.needsForText(v)
	switch {
	case v.IsNull():
		return "null"
	case t == tBool:
		return strconv.FormatBool(v.Bool())
	case sem.ElementOf(t) != 0:
		return "[" +
			c.joined(mapped(v.Items(), func(item Value) string { return c.toJSON(plain(sem.ElementOf(t)), item) }),
				",").s + "]"
	case t == tRecord && len(of.fields) == 0:
		lack("JSON of a record inside a record")
	case t == tRecord:
		members := make([]string, len(of.fields))
		for i, field := range of.fields {
			members[i] = jsonString(field.Name) + ":" + c.toJSON(plain(field.Type), v.Items()[i])
		}
		return "{" + c.joined(members, ",").s + "}"
	}
	s := c.Format(t, v)
	switch {
	case t == tJSON || t == pgtypes.JSONB || isNumber(t) && !strings.ContainsAny(s, "NI"):
		return s
	case t == tTimestamp || t == tTimestampTZ:
		s = wholeHours.ReplaceAllString(strings.Replace(s, " ", "T", 1), "$1:00$2")
	}
	return jsonString(s)
}

func jsonString(s string) string { return string(pgtypes.AppendJSONString(nil, []byte(s))) }

func jsonObject(c *Call) Value {
	if len(c.Args)%2 != 0 {
		fail(sqlstate.InvalidParameterValue, "argument list must have even number of elements")
	}
	var members []string
	for i := 0; i < len(c.Args); i += 2 {
		if c.Args[i].kind != text || c.types[i] == tJSON {
			lack("a JSON key that is not a string")
		}
		members = append(members, jsonString(c.Args[i].s)+" : "+c.toJSON(c.shapes[i+1], c.Args[i+1]))
	}
	return Text("{" + c.joined(members, ", ").s + "}")
}

// jsonAggregate starts a new line for each array or record after the first item.
func jsonAggregate(c *Call, items []Value) Value {
	c.needsForText(items...)
	texts := mapped(items, func(item Value) string { return c.toJSON(c.shapes[0], item) })
	for i := 1; i < len(items); i++ {
		if items[i].kind == list {
			texts[i] = "\n " + texts[i]
		}
	}
	return Text("[" + c.joined(texts, ", ").s + "]")
}

func jsonFunctions(t functionTable) {
	t.scalar("to_json row_to_json(*)", func(c *Call) Value { return Text(c.toJSON(c.shapes[0], c.Args[0])) })
	t.scalar("json_build_object", jsonObject)
}
