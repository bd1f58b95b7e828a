package eval

import (
	"math"
	"slices"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// checkedInt returns n as a value of type t. Exact says that it did not wrap.
func checkedInt(t pgtypes.OID, n int64, exact bool) Value {
	if least, greatest := pgtypes.IntRange(t); !exact || n < least || n > greatest {
		fail(sqlstate.NumericValueOutOfRange, "%s out of range", t)
	}
	return Int(n)
}

// checkedFloat returns f as a value of type t, unless it became infinite from
// finite operands, or zero when it should not be.
func checkedFloat(t pgtypes.OID, f float64, nonZero bool, operands ...float64) Value {
	if t == tFloat4 {
		f = float64(float32(f))
	}
	isInfinite := func(f float64) bool { return math.IsInf(f, 0) }
	if !slices.ContainsFunc(operands, isInfinite) {
		if isInfinite(f) {
			fail(sqlstate.NumericValueOutOfRange, "value out of range: overflow")
		} else if f == 0 && nonZero {
			fail(sqlstate.NumericValueOutOfRange, "value out of range: underflow")
		}
	}
	return Float(f)
}

func checkDivisor(isZero bool) {
	if isZero {
		fail(sqlstate.DivisionByZero, "division by zero")
	}
}

func addInts(t pgtypes.OID, x, y int64) Value      { return checkedInt(t, x+y, x+y > x == (y > 0)) }
func subtractInts(t pgtypes.OID, x, y int64) Value { return checkedInt(t, x-y, x-y < x == (y > 0)) }

func multiplyInts(t pgtypes.OID, x, y int64) Value {
	return checkedInt(t, x*y, x == 0 || x*y/x == y && (x != -1 || y != math.MinInt64))
}

func divideInts(t pgtypes.OID, x, y int64) Value {
	checkDivisor(y == 0)
	return checkedInt(t, x/y, x != math.MinInt64 || y != -1)
}

func onInts(compute func(t pgtypes.OID, x, y int64) Value) func(*Call) Value {
	return func(c *Call) Value { return compute(c.result, c.Args[0].n, c.Args[1].n) }
}

// wrapped drops the bits that type t has no room for.
func wrapped(t pgtypes.OID, n int64) Value {
	switch t {
	case tInt2:
		return Int(int16(n))
	case tInt4:
		return Int(int32(n))
	}
	return Int(n)
}

// shiftCount takes a count modulo the width that the processor shifts in.
func shiftCount(t pgtypes.OID, count int64) int64 {
	if t == tInt8 {
		return count & 63
	}
	return count & 31
}

func mathFunctions(t functionTable) {
	const integers, floats = "(integer, integer)", "(float4|float8, float4|float8)"
	t.scalar("+(number)", func(c *Call) Value { return c.Args[0] })
	t.scalar("+"+integers, onInts(addInts))
	t.scalar("-"+integers, onInts(subtractInts))
	t.scalar("*"+integers, onInts(multiplyInts))
	t.scalar("/"+integers, onInts(divideInts))
	t.scalar("% mod"+integers, onInts(func(_ pgtypes.OID, x, y int64) Value {
		checkDivisor(y == 0)
		return Int(x % y)
	}))
	t.scalar("&"+integers, onInts(func(_ pgtypes.OID, x, y int64) Value { return Int(x & y) }))
	t.scalar("|"+integers, onInts(func(_ pgtypes.OID, x, y int64) Value { return Int(x | y) }))
	t.scalar("#"+integers, onInts(func(_ pgtypes.OID, x, y int64) Value { return Int(x ^ y) }))
	t.scalar("<<"+integers, onInts(func(t pgtypes.OID, x, y int64) Value { return wrapped(t, x<<shiftCount(t, y)) }))
	t.scalar(">>"+integers, onInts(func(t pgtypes.OID, x, y int64) Value { return Int(x >> shiftCount(t, y)) }))
	t.scalar("~(integer)", func(c *Call) Value { return Int(^c.Args[0].n) })
	t.scalar("-(integer)", func(c *Call) Value { return subtractInts(c.result, 0, c.Args[0].n) })
	t.scalar("abs(integer)", func(c *Call) Value { return multiplyInts(c.result, c.Args[0].n, c.Args[0].n>>63|1) })

	t.scalar("+"+floats, onFloats(func(x, y float64) (float64, bool) { return x + y, false }))
	t.scalar("-"+floats, onFloats(func(x, y float64) (float64, bool) { return x - y, false }))
	t.scalar("*"+floats, onFloats(func(x, y float64) (float64, bool) { return x * y, x != 0 && y != 0 }))
	t.scalar("/"+floats, onFloats(func(x, y float64) (float64, bool) {
		checkDivisor(y == 0 && !math.IsNaN(x))
		return x / y, x != 0
	}))
	t.scalar("-(float4|float8)", onFloat(func(f float64) float64 { return -f }))
	t.scalar("abs(float4|float8)", onFloat(math.Abs))
	t.scalar("floor(float8)", onFloat(math.Floor))
	t.scalar("ceil ceiling(float8)", onFloat(math.Ceil))
	t.scalar("round(float8)", onFloat(math.RoundToEven))
	t.scalar("trunc(float8)", onFloat(math.Trunc))
}

func onFloat(compute func(float64) float64) func(*Call) Value {
	return func(c *Call) Value { return Float(compute(c.Args[0].Float())) }
}

// onFloats makes an operator, which also says whether its result cannot be zero.
func onFloats(compute func(x, y float64) (result float64, nonZero bool)) func(*Call) Value {
	return func(c *Call) Value {
		x, y := c.Args[0].Float(), c.Args[1].Float()
		result, nonZero := compute(x, y)
		return checkedFloat(c.result, result, nonZero, x, y)
	}
}
