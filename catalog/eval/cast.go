package eval

import (
	"math"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// A conversion turns a value that is not NULL into another.
type conversion func(*Run, Value) Value

// maxNameBytes is the length of PostgreSQL's type name.
const maxNameBytes = 63

// informationDomains are the base types of information_schema's domains.
var informationDomains = map[string]pgtypes.OID{
	"sql_identifier": tName, "character_data": tVarchar, "yes_or_no": tVarchar, "cardinal_number": tInt4,
}

// strictly applies convert to arg, unless that is NULL.
func strictly(typ pgtypes.OID, op string, arg *expr, convert conversion) *expr {
	return newExpr(typ, op, func(r *Run) Value {
		if v := arg.eval(r); !v.IsNull() {
			return convert(r, v)
		}
		return Value{}
	}, arg)
}

func (b *binder) typeCast(n *pg.TypeCast, s *scope) *expr {
	if name := pgtree.Names(n.TypeName.Names); len(name) == 2 &&
		name[0] == "information_schema" && informationDomains[name[1]] != 0 {
		return b.cast(b.expr(n.Arg, s), informationDomains[name[1]])
	}
	to, modifier, err := pgtree.Type(n.TypeName)
	if err != nil {
		Raise(err)
	}
	var e *expr
	if array := n.Arg.GetAArrayExpr(); array != nil && pgtypes.ElemOf(to) != 0 {
		e = b.arrayExpr(array, s, sem.ElementOf(to))
	} else {
		e = b.cast(b.expr(n.Arg, s), to)
	}
	fit := fitTo(to, modifier)
	if fit == nil {
		if e.modifier == modifier {
			return e
		}
		return relabel(e, to)
	}
	e = strictly(to, "fit"+strconv.Itoa(int(modifier)), e, fit)
	e.modifier = modifier
	return b.fold(e)
}

// fitTo returns what a cast to a type of limited size does, if anything.
func fitTo(t pgtypes.OID, modifier int32) conversion {
	switch {
	case t == tName:
		return func(_ *Run, v Value) Value { return Text(strings.ToValidUTF8(v.s[:min(len(v.s), maxNameBytes)], "")) }
	case modifier == pgtypes.NoModifier:
		return nil
	case t == tVarchar:
		return func(_ *Run, v Value) Value { return Text(firstRunes(v.s, int64(pgtypes.LengthLimit(modifier)))) }
	case t == tBPChar:
		place := &Call{}
		return func(r *Run, v Value) Value {
			place.Run = r
			return Text(place.pad(v.s, int64(pgtypes.LengthLimit(modifier)), " ", false))
		}
	case t == tNumeric:
		return func(_ *Run, v Value) Value { return fitNumeric(v, modifier) }
	}
	lack("a cast to %s", pgtypes.FormatType(t, modifier))
	return nil
}

func relabel(e *expr, to pgtypes.OID) *expr {
	if e.role == constant {
		return newConstant(to, e.value)
	}
	return newExpr(to, "relabel", e.eval, e).as(relabelled)
}

// cast converts e by any cast that exists. Callers that allow only implicit
// casts check first.
func (b *binder) cast(e *expr, to pgtypes.OID) *expr {
	switch {
	case e.typ == to:
		return e
	case e.typ == tUnknown && e.role == parameter:
		if declared := &b.params[e.column-1]; *declared == pgtypes.Unspecified || *declared == tUnknown {
			*declared = to
		}
		return b.cast(b.parameter(e.column), to)
	case e.typ == tUnknown && e.role == constant && e.value.IsNull():
		return newConstant(to, Value{})
	}
	convert := findCast(e.typ, to)
	if convert == nil {
		return relabel(e, to)
	}
	converted := strictly(to, "cast", e, convert)
	isLiteral := e.typ == tUnknown && e.role == constant
	hasMoments := isMoment(to) || isMoment(sem.ElementOf(to))
	switch {
	case isLiteral && namesObjects(to):
		converted = b.rememberedValue(converted.shape, nil, converted.eval)
		converted.role, converted.op, converted.value = computed, "object", e.value
		b.lookups = append(b.lookups, converted)
		return converted
	case namesObjects(to) || namesObjects(e.typ):
		return converted
	case isLiteral || hasMoments && e.role == constant && isString(e.typ):
		v := converted.eval(b.folder)
		if hasMoments && pgtypes.IsRelative(e.value.s) {
			return converted // 'now' and 'today' must not be kept in a plan that is run again
		}
		return newConstant(to, v)
	case isMoment(to) && !isMoment(e.typ):
		return converted
	}
	return b.fold(converted)
}

// namesObjects reports whether a type's text depends on the catalog.
func namesObjects(t pgtypes.OID) bool { return isReg(t) || isReg(sem.ElementOf(t)) }

// findCast returns nil for a cast that changes nothing.
func findCast(from, to pgtypes.OID) conversion {
	switch {
	case from == to:
		return nil
	case isString(to) && from != tRecord:
		return castToString(from, to)
	case from == tUnknown && to == arrayOf(pgtypes.ACLItem):
		return func(_ *Run, v Value) Value {
			if v.s != "{}" {
				lack("an ACL that is not empty")
			}
			return Array(nil)
		}
	case from == tUnknown || isString(from):
		checkReadable(to)
		if from == tBPChar {
			return func(r *Run, v Value) Value { return r.Parse(to, strings.TrimRight(v.s, " ")) }
		}
		return func(r *Run, v Value) Value { return r.Parse(to, v.s) }
	case isMoment(from) && isMoment(to):
		return func(r *Run, v Value) Value { return castMoment(r.zone(), v, from, to) }
	case from == tBool && to == tInt4:
		return nil
	case from == tInt4 && to == tBool:
		return func(_ *Run, v Value) Value { return Bool(v.n != 0) }
	case isObject(from) || isObject(to):
		return castObject(from, to)
	case isNumber(from) && isNumber(to):
		return castNumber(from, to)
	case sem.ElementOf(from) != 0 && pgtypes.ElemOf(to) != 0:
		return castElements(findCast(sem.ElementOf(from), sem.ElementOf(to)))
	}
	lackCast(from, to)
	return nil
}

func lackCast(from, to pgtypes.OID) { lack("a cast from %s to %s", from, to) }

func castToString(from, to pgtypes.OID) conversion {
	switch {
	case from == tBPChar:
		return func(_ *Run, v Value) Value { return Text(strings.TrimRight(v.s, " ")) }
	case isString(from) || from == tUnknown || from == tChar:
		return nil
	case from == tBool && to != tName:
		return func(_ *Run, v Value) Value { return Text(strconv.FormatBool(v.Bool())) }
	case from == pgtypes.Inet && to != tName:
		return func(_ *Run, v Value) Value { return Text(Must(pgtypes.ParseInet(v.s)).String()) }
	}
	return func(r *Run, v Value) Value { return Text(r.Format(from, v)) }
}

func castObject(from, to pgtypes.OID) conversion {
	switch {
	case isObject(from) && (isObject(to) || to == tInt8):
		return nil
	case to == tInt4 && isObject(from):
		return func(_ *Run, v Value) Value { return Int(int32(v.n)) }
	case isInteger(from):
		return func(_ *Run, v Value) Value {
			if from == tInt8 && v.n != int64(uint32(v.n)) {
				fail(sqlstate.NumericValueOutOfRange, "OID out of range")
			}
			return Int(uint32(v.n))
		}
	}
	lackCast(from, to)
	return nil
}

// floatDigits is how many digits a float is sure to have right.
var floatDigits = map[pgtypes.OID]int{tFloat4: 6, tFloat8: 15}

func castNumber(from, to pgtypes.OID) conversion {
	switch {
	case isInteger(from) && isInteger(to) && sem.Implicit(from, to), from == tFloat4 && to == tFloat8:
		return nil
	case isInteger(from) && isInteger(to):
		return func(_ *Run, v Value) Value { return checkedInt(to, v.n, true) }
	case isFloat(from) && isInteger(to):
		return func(_ *Run, v Value) Value {
			whole := math.RoundToEven(v.Float())
			return checkedInt(to, int64(whole), whole >= math.MinInt64 && whole < -math.MinInt64)
		}
	case isInteger(to):
		return func(_ *Run, v Value) Value {
			whole := v.decimal().Round(0).BigInt()
			return checkedInt(to, whole.Int64(), whole.IsInt64())
		}
	case isFloat(from) && to == tNumeric:
		digits := floatDigits[from]
		return func(_ *Run, v Value) Value { return parseNumeric(strconv.FormatFloat(v.Float(), 'g', digits, 64)) }
	case from == tFloat8:
		return func(_ *Run, v Value) Value { return checkedFloat(to, v.Float(), v.Float() != 0, v.Float()) }
	}
	return func(r *Run, v Value) Value { return r.Parse(to, r.Format(from, v)) }
}

func castElements(convert conversion) conversion {
	if convert == nil {
		return nil
	}
	return func(r *Run, array Value) Value {
		return array.withItems(mapped(array.Items(), func(item Value) Value {
			if item.IsNull() {
				return item
			}
			return convert(r, item)
		}))
	}
}
