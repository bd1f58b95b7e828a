package proxy

import (
	"slices"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
)

// inIntervalStyle returns a result, which may be nil, with its intervals as IntervalStyle asks.
func (s *session) inIntervalStyle(rows result.Rows) result.Rows {
	if !s.values.ISOIntervals || rows == nil ||
		!slices.ContainsFunc(rows.Fields(), func(field pgtypes.Field) bool { return hasIntervals(field.Type) }) {
		return rows
	}
	return result.Rewritten(rows, withISOIntervals)
}

func hasIntervals(typ pgtypes.OID) bool {
	return typ == pgtypes.Interval || pgtypes.ElemOf(typ) == pgtypes.Interval
}

func withISOIntervals(buf []byte, typ pgtypes.OID, format pgtypes.Format, value []byte) ([]byte, error) {
	if format != pgtypes.TextFormat || !hasIntervals(typ) {
		return append(buf, value...), nil
	}
	if typ == pgtypes.Interval {
		span, err := pgtypes.ParseInterval(string(value))
		return pgtypes.AppendISOInterval(buf, span), err
	}
	array, err := pgtypes.ParseArray(string(value))
	for i, element := range array.Elems {
		if !element.Null && err == nil {
			var text []byte
			text, err = withISOIntervals(nil, pgtypes.Interval, format, []byte(element.Text))
			array.Elems[i].Text = string(text)
		}
	}
	return pgtypes.AppendArray(buf, array), err
}
