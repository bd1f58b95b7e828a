package eval

import (
	"strconv"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// maxNumericDigits keeps arithmetic quick, since it cannot be cancelled.
const maxNumericDigits = 2000

func parseNumeric(s string) Value {
	canonical := Must(pgtypes.ParseNumeric(nil, s))
	if !pgtypes.IsFinite(canonical) || len(canonical) > maxNumericDigits {
		lack("a numeric that is not finite or has over %d digits", maxNumericDigits)
	}
	return Value{kind: number, s: string(canonical)}
}

// decimal returns a numeric or an integer. Its exponent is minus its scale.
func (v Value) decimal() decimal.Decimal {
	if v.kind == integer {
		return decimal.NewFromInt(v.n)
	}
	return Must(decimal.NewFromString(v.s))
}

func numeric(d decimal.Decimal) Value { return parseNumeric(d.StringFixed(max(-d.Exponent(), 0))) }

// addExactly is a step of a sum. The total stays an integer for as long as it is small.
func addExactly(x, y Value) Value {
	if a, isSmall := x.smallInteger(); isSmall {
		if b, isSmall := y.smallInteger(); isSmall {
			return Int(a + b)
		}
	}
	return numeric(x.decimal().Add(y.decimal()))
}

// smallInteger returns a whole number that can be added to another such without overflow.
func (v Value) smallInteger() (n int64, isSmall bool) {
	if v.kind == integer {
		return v.n, -1e18 < v.n && v.n < 1e18
	}
	if len(v.s) > 18 || strings.Contains(v.s, ".") {
		return 0, false
	}
	return Must(strconv.ParseInt(v.s, 10, 64)), true
}

func fitNumeric(v Value, modifier int32) Value {
	precision, scale := pgtypes.NumericLimits(modifier)
	rounded := v.decimal().Round(int32(scale))
	if rounded.Abs().Cmp(decimal.New(1, int32(precision-scale))) >= 0 {
		fail(sqlstate.NumericValueOutOfRange, "numeric field overflow")
	}
	return numeric(rounded)
}

func divideNumeric(x, y decimal.Decimal) Value {
	return parseNumeric(string(Must(pgtypes.AppendQuotient(nil, numeric(x).s, numeric(y).s))))
}

func onNumeric(compute func(decimal.Decimal) decimal.Decimal) func(*Call) Value {
	return func(c *Call) Value { return numeric(compute(c.Args[0].decimal())) }
}

func onNumerics(compute func(x, y decimal.Decimal) decimal.Decimal) func(*Call) Value {
	return func(c *Call) Value { return numeric(compute(c.Args[0].decimal(), c.Args[1].decimal())) }
}

// toPlaces makes round or trunc, with or without a number of places.
func toPlaces(cut func(decimal.Decimal, int32) decimal.Decimal) func(*Call) Value {
	return func(c *Call) Value {
		var places int32
		if len(c.Args) > 1 {
			places = int32(min(max(c.Args[1].n, -maxNumericDigits), maxNumericDigits))
		}
		return parseNumeric(cut(c.Args[0].decimal(), places).StringFixed(max(places, 0)))
	}
}

func numericFunctions(t functionTable) {
	t.scalar("+(numeric, numeric)", onNumerics(decimal.Decimal.Add))
	t.scalar("-(numeric, numeric)", onNumerics(decimal.Decimal.Sub))
	t.scalar("*(numeric, numeric)", onNumerics(decimal.Decimal.Mul))
	t.scalar("/(numeric, numeric)", func(c *Call) Value {
		return divideNumeric(c.Args[0].decimal(), c.Args[1].decimal())
	})
	t.scalar("% mod(numeric, numeric)", onNumerics(func(x, y decimal.Decimal) decimal.Decimal {
		checkDivisor(y.IsZero())
		return x.Mod(y)
	}))
	t.scalar("-(numeric)", onNumeric(decimal.Decimal.Neg))
	t.scalar("abs(numeric)", onNumeric(decimal.Decimal.Abs))
	t.scalar("floor(numeric)", toPlaces(decimal.Decimal.RoundFloor))
	t.scalar("ceil ceiling(numeric)", toPlaces(decimal.Decimal.RoundCeil))
	t.scalar("round(numeric, int4?)", toPlaces(decimal.Decimal.Round))
	t.scalar("trunc(numeric, int4?)", toPlaces(decimal.Decimal.RoundDown))
	t.scalar("pg_size_pretty", prettySize)
}

// prettySize takes the first unit in which a size rounds to less than 10240.
func prettySize(c *Call) Value {
	size, limit := c.Args[0].decimal(), decimal.NewFromInt(10240)
	if size.Abs().LessThan(limit) {
		return Text(numeric(size).s + " bytes")
	}
	units := []string{"kB", "MB", "GB", "TB", "PB"}
	for i := 0; ; i++ {
		if scaled := size.DivRound(decimal.NewFromInt(1<<(10*(i+1))), 0); scaled.Abs().LessThan(limit) ||
			i == len(units)-1 {
			return Text(scaled.String() + " " + units[i])
		}
	}
}
