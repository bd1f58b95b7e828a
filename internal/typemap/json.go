package typemap

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// json adds any value, NULL too, as JSON. Scalars are as in PostgreSQL's to_json.
func (e *Encoder) json(buf []byte, c *chblock.Column, row int) []byte {
	if c, row = c.At(row); c == nil {
		return append(buf, "null"...)
	}
	switch c.Type.Kind {
	case chtype.Int, chtype.UInt, chtype.Decimal:
		return AppendNumber(buf, c, row)
	case chtype.Bool:
		return strconv.AppendBool(buf, c.IntAt(row) != 0)
	case chtype.Float:
		if value := c.FloatAt(row); !math.IsNaN(value) && !math.IsInf(value, 0) {
			return e.text(buf, c, row)
		}
	case chtype.Array:
		buf = append(buf, '[')
		for from, to := c.Range(row); from < to; from++ {
			buf = append(e.json(buf, c.Children[0], from), ',')
		}
		return closeList(buf, ']')
	case chtype.Map:
		buf = append(buf, '{')
		for from, to := c.Range(row); from < to; from++ {
			buf = append(e.jsonString(buf, c.Children[0], from), ':')
			buf = append(e.json(buf, c.Children[1], from), ',')
		}
		return closeList(buf, '}')
	case chtype.Tuple:
		return e.jsonTuple(buf, c, row)
	case chtype.JSON:
		paths := c.Paths(row)
		if c.IsPrinted() {
			return e.text(buf, paths[0].Column, paths[0].Row)
		}
		return e.jsonObject(buf, paths, 0)
	}
	return e.jsonString(buf, c, row)
}

// closeList puts a bracket in place of the comma after the last item.
func closeList(buf []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(buf, []byte(",")), bracket)
}

func (e *Encoder) jsonTuple(buf []byte, c *chblock.Column, row int) []byte {
	names, brackets := c.Type.Names, "{}"
	if names == nil {
		brackets = "[]"
	}
	buf = append(buf, brackets[0])
	for i, child := range c.Children {
		if names != nil {
			buf = append(pgtypes.AppendJSONString(buf, []byte(names[i])), ':')
		}
		buf = append(e.json(buf, child, row), ',')
	}
	return closeList(buf, brackets[1])
}

// jsonObject nests sorted paths, which all share their first skip bytes.
func (e *Encoder) jsonObject(buf []byte, paths []chblock.Cell, skip int) []byte {
	buf = append(buf, '{')
	for len(paths) > 0 {
		key, _, nested := strings.Cut(paths[0].Path[skip:], ".")
		buf = append(pgtypes.AppendJSONString(buf, []byte(key)), ':')
		count := 1
		if nested {
			prefix := paths[0].Path[:skip+len(key)+1]
			for count < len(paths) && strings.HasPrefix(paths[count].Path, prefix) {
				count++
			}
			buf = e.jsonObject(buf, paths[:count], len(prefix))
		} else {
			buf = e.json(buf, paths[0].Column, paths[0].Row)
		}
		buf, paths = append(buf, ','), paths[count:]
	}
	return closeList(buf, '}')
}

// jsonString adds a value's text as a string.
func (e *Encoder) jsonString(buf []byte, c *chblock.Column, row int) []byte {
	if c, row = c.At(row); c == nil {
		return append(buf, `"null"`...)
	}
	switch c.Type.Kind {
	case chtype.String, chtype.FixedString:
		return pgtypes.AppendJSONString(buf, stringAt(c, row))
	case chtype.Bool:
		return append(e.json(append(buf, '"'), c, row), '"')
	case chtype.DateTime:
		start := len(buf)
		buf = e.text(append(buf, '"'), c, row)
		buf[start+bytes.IndexByte(buf[start:], ' ')] = 'T'
		if buf[len(buf)-3] == '+' || buf[len(buf)-3] == '-' {
			buf = append(buf, ":00"...)
		}
		return append(buf, '"')
	}
	start := len(buf)
	buf = e.text(buf, c, row)
	e.scratch = append(e.scratch[:0], buf[start:]...)
	return pgtypes.AppendJSONString(buf[:start], e.scratch)
}
