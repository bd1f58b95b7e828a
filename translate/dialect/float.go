package dialect

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// Where a float overflows or underflows, PostgreSQL raises an error, and ClickHouse gives infinity
// or zero. A check repeats its value, so a whole calculation has just one, at its end.

// uncheckedFloat is a calculation on floats.
type uncheckedFloat struct {
	sql string
	// inputs are the values that it starts from, but for literals that are finite and not zero.
	inputs []string
	// onlyScales says that it cannot give zero unless an input is zero.
	onlyScales bool
}

// maxCheckedBytes bounds a calculation that is checked, since checks within checks multiply its size.
const maxCheckedBytes = 2 << 10

var (
	scalingFunctions = wordSet("* / ^ power pow exp")
	// unboundedFunctions can give infinity in PostgreSQL too.
	unboundedFunctions = wordSet("cot sinh cosh")
)

// floatCall compiles a call whose result is a float, with the check for its arguments and itself.
func (c *compiler) floatCall(name string, args []expr, compile func([]expr) expr) expr {
	mayOverflow := scalingFunctions[name] || (name == "+" || name == "-") && len(args) == 2
	continues := slices.ContainsFunc(args, func(e expr) bool { return e.unchecked != nil })
	if magnitude := magnitudeOf(name, args); magnitude > 0 {
		return compile(args).knowing(shortcuts{magnitude: magnitude})
	}
	if unboundedFunctions[name] || !mayOverflow && !continues {
		return compile(args)
	}
	return c.checkedFloat(scalingFunctions[name], args, compile)
}

// magnitudeOf returns that of a result on float8, if its arguments' leave it no way out of range, and otherwise 0.
func magnitudeOf(name string, args []expr) int {
	const safeMagnitude, cancelledDigits = 300, 17
	var total, largest int
	for _, arg := range args {
		magnitude := arg.known().magnitude
		if arg.literal != nil && !arg.literal.null && arg.typ.isFloat() {
			if value := math.Abs(must(pgtypes.ParseFloat(arg.typ.oid, arg.literal.text))); value < math.MaxFloat64 {
				magnitude = int(math.Abs(math.Log10(cmp.Or(value, 1)))) + 1
			}
		}
		if magnitude == 0 || !arg.typ.isFloat() {
			return 0
		}
		total, largest = total+magnitude, max(largest, magnitude)
	}
	switch name {
	case "*", "/":
	case "+", "-":
		total = largest + cancelledDigits
	case "floor", "ceil", "round", "trunc", "abs":
		total = largest
	default:
		return 0
	}
	if total > safeMagnitude || !hasType(args, func(t sqlType) bool { return t == float8Type }) {
		return 0
	}
	return total
}

func (c *compiler) checkedFloat(scales bool, args []expr, compile func([]expr) expr) expr {
	whole := &uncheckedFloat{onlyScales: scales}
	result := compile(mapped(args, func(arg expr) expr {
		if part := arg.unchecked; part != nil {
			whole.inputs = append(whole.inputs, part.inputs...)
			whole.onlyScales = whole.onlyScales && part.onlyScales
			return arg.as(part.sql, arg.typ)
		}
		if arg.typ.isFloat() && !isNonZeroLiteral(arg) {
			whole.inputs = append(whole.inputs, arg.sql)
		}
		return arg
	}))
	return c.checkRange(result, whole)
}

// floatTotal compiles sum or avg. It checks a calculation once for each group, which is several times
// faster than for each row. The sum of an input is finite only if all of its values are.
func (a aggregator) floatTotal(function string, typ sqlType, value expr) expr {
	if value.unchecked == nil {
		wide := a.of(function, typ, value)
		if !typ.is(pgtypes.Float4) {
			return a.stored(wide, typ)
		}
		// ClickHouse adds reals in double precision, where they cannot overflow.
		return a.checkRange(a.stored(wide, typ), &uncheckedFloat{inputs: []string{wide.sql}})
	}
	total := a.stored(a.of(function, typ, value.as(value.unchecked.sql, value.typ)), typ)
	return a.checkRange(total, &uncheckedFloat{inputs: mapped(value.unchecked.inputs, func(input string) string {
		return a.of("sum", float8Type, value.as(input, float8Type)).sql
	})})
}

func (c *compiler) checkRange(result expr, whole *uncheckedFloat) expr {
	if len(result.sql) > maxCheckedBytes {
		return result
	}
	all := func(test string) string {
		tests := mapped(whole.inputs, func(input string) string { return input + test })
		return "(" + cmp.Or(strings.Join(tests, " AND "), "1") + ")"
	}
	// Only a finite number gives zero when it is multiplied by zero.
	outOfRange := "(NOT isFinite($1)" + when(whole.onlyScales, " OR $1 = 0 AND $3") + ") AND $2"
	raise := failIf(outOfRange, sqlstate.NumericValueOutOfRange, "value out of range: overflow or underflow")
	template := call("if", isTrue(outOfRange), call("to"+result.typ.storage(false), raise), "$1")
	if thrown := c.perRow(raise); thrown != raise {
		template = call("to"+result.typ.storage(false), "$1 - "+thrown)
	}
	whole.sql = result.sql
	checked := result.as(c.fill(template, result.sql, all(" * 0 = 0"), all(" != 0")), result.typ)
	checked.unchecked = whole
	return checked
}
