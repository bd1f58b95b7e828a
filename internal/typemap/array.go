package typemap

import (
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// arrayWriter sends arrays within arrays as further dimensions.
func arrayWriter(t *chtype.Type, field pgtypes.Field, format pgtypes.Format) writer {
	dimensions := 0
	for ; t.Kind == chtype.Array; t = t.Elems[0].Base() {
		dimensions++
	}
	field.Type = pgtypes.ElemOf(field.Type)
	elem := writerFor(t, field, format)
	return func(e *Encoder, buf []byte, c *chblock.Column, row int) []byte {
		var room [pgtypes.MaxDimensions]int
		dims, leaves, from, to := room[:0], c, row, row+1
		for ; len(dims) < dimensions && from < to; leaves = leaves.Children[0] {
			first, end := leaves.Range(from)
			dims = append(dims, end-first)
			for from++; from < to; from++ {
				var start int
				if start, end = leaves.Range(from); end-start != dims[len(dims)-1] {
					e.fail(sqlstate.Errorf(sqlstate.ArraySubscriptError,
						"multidimensional arrays must have sub-arrays with matching dimensions"))
				}
			}
			from, to = first, end
		}
		switch {
		case from == to && format == pgtypes.TextFormat:
			return append(buf, "{}"...)
		case from == to:
			return pgtypes.AppendArrayHeader(buf, field.Type, nil, 1, false)
		case format == pgtypes.TextFormat:
			return e.arrayText(buf, c, row, elem)
		}
		hasNull := false
		for at := from; at < to && !hasNull && leaves.Type.HoldsNull(); at++ {
			hasNull = leaves.IsNull(at)
		}
		return e.elemsBinary(pgtypes.AppendArrayHeader(buf, field.Type, dims, 1, hasNull), leaves, from, to, elem)
	}
}

func (e *Encoder) elemsBinary(buf []byte, c *chblock.Column, from, to int, elem writer) []byte {
	for ; from < to; from++ {
		buf = pgtypes.OpenValue(buf)
		if value, row := c.At(from); value != nil {
			start := len(buf)
			buf = elem(e, buf, value, row)
			pgtypes.CloseValue(buf, start)
		}
	}
	return buf
}

func (e *Encoder) arrayText(buf []byte, c *chblock.Column, row int, elem writer) []byte {
	elems := c.Children[0]
	from, to := c.Range(row)
	buf = append(buf, '{')
	for at := from; at < to; at++ {
		if at > from {
			buf = append(buf, ',')
		}
		switch value, row := elems.At(at); {
		case value == nil:
			buf = append(buf, "NULL"...)
		case elems.Type.Kind == chtype.Array:
			buf = e.arrayText(buf, value, row, elem)
		default:
			buf = pgtypes.QuoteElem(elem(e, buf, value, row), len(buf))
		}
	}
	return append(buf, '}')
}
