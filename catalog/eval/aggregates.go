package eval

import (
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// aggregator is how an aggregate function is computed.
type aggregator struct {
	step func(c *Call, s *state)
	// final may be called between steps.
	final func(c *Call, s *state) Value
	// empty is the result for no rows.
	empty Value
}

// state is what an aggregate remembers of the count rows before.
type state struct {
	count int64
	value Value
	items []Value
}

func defineAggregate(name string, result pgtypes.OID, how aggregator, args ...pgtypes.OID) Function {
	return Function{Name: name, Result: result, Args: args, aggregator: &how}
}

// folding is an aggregate that combines each value with the result so far.
func folding(combine func(c *Call, sofar, next Value) Value) aggregator {
	return aggregator{
		step: func(c *Call, s *state) {
			if s.count == 0 {
				s.value = c.Args[0]
			} else {
				s.value = combine(c, s.value, c.Args[0])
			}
		},
		final: func(_ *Call, s *state) Value { return s.value },
	}
}

// gathering is an aggregate that needs all its arguments, one row after another.
func gathering(final func(c *Call, items []Value) Value) aggregator {
	return aggregator{
		step: func(c *Call, s *state) {
			c.holdValues(c.Args...)
			s.items = append(s.items, c.Args...)
		},
		final: func(c *Call, s *state) Value { return final(c, slices.Clip(s.items)) },
	}
}

// averaging divides a sum by its count.
func averaging(sum aggregator) aggregator {
	sum.final = func(c *Call, s *state) Value {
		if c.result == tFloat8 {
			return Float((0 + s.value.Float()) / float64(s.count)) // never -0
		}
		return divideNumeric(s.value.decimal(), Int(s.count).decimal())
	}
	return sum
}

func aggregateFunctions() []Function {
	count := aggregator{
		step: func(*Call, *state) {}, final: func(_ *Call, s *state) Value { return Int(s.count) }, empty: Int(0),
	}
	every := folding(func(_ *Call, x, y Value) Value { return Bool(x.Bool() && y.Bool()) })
	intSum := folding(func(_ *Call, x, y Value) Value { return addInts(tInt8, x.n, y.n) })
	floatSum := folding(func(c *Call, x, y Value) Value {
		return checkedFloat(c.result, x.Float()+y.Float(), false, x.Float(), y.Float())
	})
	exactSum := folding(func(_ *Call, x, y Value) Value { return numeric(x.decimal().Add(y.decimal())) })
	exactSum.final = func(_ *Call, s *state) Value { return numeric(s.value.decimal()) }
	functions := []Function{
		defineAggregate("count", tInt8, count),
		defineAggregate("count", tInt8, count, tAny),
		defineAggregate("bool_and", tBool, every, tBool),
		defineAggregate("every", tBool, every, tBool),
		defineAggregate("bool_or", tBool,
			folding(func(_ *Call, x, y Value) Value { return Bool(x.Bool() || y.Bool()) }), tBool),
		defineAggregate("sum", tInt8, intSum, tInt2),
		defineAggregate("sum", tInt8, intSum, tInt4),
		defineAggregate("sum", tNumeric, exactSum, tInt8),
		defineAggregate("sum", tNumeric, exactSum, tNumeric),
		defineAggregate("sum", tFloat4, floatSum, tFloat4),
		defineAggregate("sum", tFloat8, floatSum, tFloat8),
		defineAggregate("avg", tNumeric, averaging(intSum), tInt2),
		defineAggregate("avg", tNumeric, averaging(intSum), tInt4),
		defineAggregate("avg", tNumeric, averaging(exactSum), tInt8),
		defineAggregate("avg", tNumeric, averaging(exactSum), tNumeric),
		defineAggregate("avg", tFloat8, averaging(floatSum), tFloat8),
		defineAggregate("string_agg", tText, gathering(joinWithOwnSeparators), tText, tText),
		defineAggregate("array_agg", tAnyArray,
			gathering(func(_ *Call, items []Value) Value { return Array(items) }), tAnyElement).with(TakesNulls),
		defineAggregate("json_agg", tJSON, gathering(jsonAggregate), tAnyElement).with(TakesNulls),
	}
	for _, t := range append([]pgtypes.OID{tOID, tText, tDate, tTimestamp, tTimestampTZ, tInterval}, widening...) {
		functions = append(functions,
			defineAggregate("max", t, folding(func(_ *Call, x, y Value) Value { return extreme([]Value{y, x}, 1) }), t),
			defineAggregate("min", t,
				folding(func(_ *Call, x, y Value) Value { return extreme([]Value{y, x}, -1) }), t))
	}
	return functions
}

// joinWithOwnSeparators takes pairs of a string and what goes before it.
func joinWithOwnSeparators(_ *Call, pairs []Value) Value {
	var joined strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		if i > 0 {
			joined.WriteString(pairs[i+1].s)
		}
		joined.WriteString(pairs[i].s)
	}
	return Text(joined.String())
}
