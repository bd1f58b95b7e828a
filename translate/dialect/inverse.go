package dialect

import (
	"math/big"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// A filter that compares a rising function of a column with a literal is turned into one on the bare column.
// It then uses any key, and costs next to nothing for each row.

// inverse undoes a function that never falls as its operand rises. It counts a moment in microseconds since 1970,
// a date as its midnight in UTC, and a number in its units.
type inverse struct {
	operand expr
	// after returns the least operand for which the function is above a value.
	after func(value int64) int64
	// low and high bound the numbers that it takes. A moment must be in the innerCalendar.
	low, high int64
}

// inverted returns a filter on a value's column for its comparison with a constant, or "" if there is none.
func (c *compiler) inverted(operator string, value, constant expr) string {
	undo := value.known().inverse
	if undo == nil || mirrored[operator] == "" {
		return ""
	}
	// These are the greatest values that are at most the constant, and below it.
	var atMost, below int64
	switch count, isNumber := value.inUnits(); {
	case isNumber && constant.literal != nil && !constant.literal.null:
		atMost, below = countBeside("floor", constant, count), countBeside("ceil", constant, count)-1
		if below < undo.low || atMost > undo.high {
			return ""
		}
	case isInner(constant, c.Session.Zone):
		atMost = c.microsOf(constant)
		below = atMost - 1
	default:
		return ""
	}
	compare := func(operator string, greatest int64) string {
		column, least := undo.operand, undo.after(greatest)
		for next := column.known().inverse; next != nil; next = column.known().inverse {
			column, least = next.operand, next.after(least-1)
		}
		if short, isShort := shortTypeOf(column); isShort {
			least += floorModulo(-least, short.micros)
		}
		return c.compareWithConstant(operator, column, c.momentAt(least, column.typ)).asFilter()
	}
	switch operator {
	case "=":
		return "(" + compare(">=", below) + " AND " + compare("<", atMost) + ")"
	case ">=", "<":
		return compare(operator, below)
	}
	return compare(pick(operator == ">", ">=", "<"), atMost)
}

func floorModulo(number, by int64) int64 { return (number%by + by) % by }

// dayStart is the first instant of a day in a zone. It takes a month and a day past their ends, as time.Date does.
func dayStart(year int, month time.Month, day int, zone *time.Location) int64 {
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	return must(pgtypes.ParseTimestamp(pgtypes.TimestampTZ, date, zone))
}

// nextDay is the start, in one zone, of the day after the date that a moment has in another.
func nextDay(from, to *time.Location) func(int64) int64 {
	return func(micros int64) int64 {
		year, month, day := time.UnixMicro(micros).In(from).Date()
		return dayStart(year, month, day+1, to)
	}
}

// countBeside rounds a literal, by floor or ceil, to a count of some units. One beyond their bounds is just outside.
func countBeside(rounding string, constant expr, count units) int64 {
	value, _ := new(big.Rat).SetString(must(pgtypes.Canonical(pgtypes.Numeric, constant.literal.text, nil)))
	whole := rounded(rounding, value.Mul(value, big.NewRat(power(count.scale), 1)))
	low, high := count.outside()
	if !whole.IsInt64() {
		return map[int]int64{-1: low, 1: high}[whole.Sign()]
	}
	return min(max(whole.Int64(), low), high)
}

// rounded takes floor or ceil.
func rounded(rounding string, value *big.Rat) *big.Int {
	whole := new(big.Int).Div(value.Num(), value.Denom())
	if rounding == "ceil" && !value.IsInt() {
		whole.Add(whole, big.NewInt(1))
	}
	return whole
}
