package eval

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// Parse reads a value from its text form.
func (r *Run) Parse(t pgtypes.OID, s string) Value {
	r.tick()
	switch {
	case isString(t) || t == tUnknown:
		return Text(s)
	case t == tBool:
		return Bool(Must(pgtypes.ParseBool(s)))
	case t == tChar:
		return parseChar(s)
	case isReg(t):
		return r.parseObject(t, s)
	case isInteger(t) || t == tOID || t == tXID:
		return Int(Must(pgtypes.ParseInt(t, s)))
	case isFloat(t):
		return Float(Must(pgtypes.ParseFloat(t, s)))
	case t == tNumeric:
		return parseNumeric(s)
	case t == tDate:
		r.checkDateOrder(t, s)
		return Int(Must(pgtypes.ParseDate(s, r.env.Zone())))
	case isMoment(t):
		r.checkDateOrder(t, s)
		return Int(Must(pgtypes.ParseTimestamp(t, s, r.env.Zone())))
	case t == tInterval:
		parsed := Must(pgtypes.ParseInterval(s))
		return interval(int64(parsed.Months), int64(parsed.Days), parsed.Micros)
	case isVector(t):
		r.needs(nil, len(s)*valueBytes)
		return Vector(mapped(strings.Fields(s), func(item string) Value { return r.Parse(sem.ElementOf(t), item) }))
	case sem.ElementOf(t) != 0:
		return r.parseArray(sem.ElementOf(t), s)
	}
	return Text(Must(pgtypes.Canonical(t, s, r.env.Zone())))
}

// checkDateOrder fails for a date whose one reading is not that of DateStyle.
func (r *Run) checkDateOrder(t pgtypes.OID, s string) {
	if Must(pgtypes.ParseMoment(t, s, pgtypes.EitherOrder, r.env.Zone())).Inferred != pgtypes.EitherOrder {
		Must(pgtypes.ParseMomentInStyle(t, s, Must(r.env.DateStyle(r.ctx)), r.env.Zone()))
	}
}

func parseChar(s string) Value {
	if s != "" && (s[0] >= 0x80 || s[0] == '\\' && len(s) > 1) {
		lack(`a "char" outside ASCII`)
	}
	return Text(s[:min(len(s), 1)])
}

func (r *Run) parseObject(class pgtypes.OID, s string) Value {
	if s == "-" {
		return Int(0)
	}
	if id, err := strconv.ParseUint(s, 10, 32); err == nil {
		return Int(int64(id))
	} else if errors.Is(err, strconv.ErrRange) {
		fail(sqlstate.NumericValueOutOfRange, "value %q is out of range for type oid", s)
	}
	return Int(r.env.ObjectID(r, class, s))
}

func (r *Run) parseArray(element pgtypes.OID, s string) Value {
	r.needs(nil, len(s)+strings.Count(s, ",")*2*valueBytes)
	array := Must(pgtypes.ParseArray(s))
	if len(array.Dims) > 1 || strings.HasPrefix(strings.TrimSpace(s), "[") {
		lack("an array with bounds or several dimensions")
	}
	return Array(mapped(array.Elems, func(item pgtypes.Value) Value {
		if item.Null {
			return Value{}
		}
		return r.Parse(element, item.Text)
	}))
}

// Format returns the text form of a value that is not NULL.
func (r *Run) Format(t pgtypes.OID, v Value) string {
	r.tick()
	switch {
	case v.kind == text || v.kind == number:
		return v.s
	case v.kind == float:
		return string(pgtypes.AppendFloat(nil, t, v.Float()))
	case v.kind == span:
		months, days, micros := v.parts()
		length := pgtypes.Span{Months: int32(months), Days: int32(days), Micros: micros}
		if r.env.ISOIntervals() {
			return string(pgtypes.AppendISOInterval(nil, length))
		}
		return string(pgtypes.AppendInterval(nil, length))
	case v.kind == list:
		return r.formatList(t, v)
	case t == tBool:
		return "ft"[v.n : v.n+1]
	case t == tDate:
		return string(pgtypes.AppendDate(nil, v.n))
	case t == tTimestamp:
		return string(r.zone().AppendTimestamp(nil, v.n))
	case t == tTimestampTZ:
		return string(r.zone().AppendTimestampTZ(nil, v.n))
	case isReg(t) && v.n == 0 && t != RegOper && t != RegOperator:
		return "-"
	case isReg(t):
		return r.env.ObjectName(r, t, v.n)
	}
	return strconv.FormatInt(v.n, 10)
}

func (r *Run) zone() *pgtypes.Clock { return &pgtypes.Clock{Zone: r.env.Zone()} }

func (r *Run) formatList(t pgtypes.OID, v Value) string {
	if t == tRecord {
		lack("the text of a record")
	}
	r.needsForText(v)
	if isVector(t) {
		return strings.Join(mapped(v.Items(), func(item Value) string { return r.Format(tInt8, item) }), " ")
	}
	var buf []byte
	if count := int64(len(v.Items())); v.n != 1 && count > 0 {
		buf = fmt.Appendf(buf, "[%d:%d]=", v.n, v.n+count-1)
	}
	return string(pgtypes.AppendArray(buf, pgtypes.Array{Elems: mapped(v.Items(), func(item Value) pgtypes.Value {
		if item.IsNull() {
			return pgtypes.Value{Null: true}
		}
		return pgtypes.Value{Text: r.Format(sem.ElementOf(t), item)}
	})}))
}
