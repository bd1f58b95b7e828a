package eval

import (
	"slices"
	"strings"
)

// aggregator is how an aggregate function is computed.
type aggregator struct {
	step func(c *Call, s *state)
	// final may be called between steps.
	final func(c *Call, s *state) Value
	// empty is the result for no rows.
	empty Value
	// keepsNulls says that step also sees the rows whose first argument is NULL.
	keepsNulls bool
}

// state is what an aggregate remembers of the count rows before.
type state struct {
	count int64
	value Value
	items []Value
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

func aggregateFunctions(t functionTable) {
	count := aggregator{
		step: func(*Call, *state) {}, final: func(_ *Call, s *state) Value { return Int(s.count) }, empty: Int(0),
	}
	intSum := folding(func(_ *Call, x, y Value) Value { return addInts(tInt8, x.n, y.n) })
	floatSum := folding(func(c *Call, x, y Value) Value {
		return checkedFloat(c.result, x.Float()+y.Float(), false, x.Float(), y.Float())
	})
	exactSum := folding(func(_ *Call, x, y Value) Value { return addExactly(x, y) })
	exactSum.final = func(_ *Call, s *state) Value { return numeric(s.value.decimal()) }
	define := func(pattern string, how aggregator) { t.Define(pattern, Function{aggregator: &how}) }
	define("count", count)
	define("bool_and every", folding(func(_ *Call, x, y Value) Value { return Bool(x.Bool() && y.Bool()) }))
	define("bool_or", folding(func(_ *Call, x, y Value) Value { return Bool(x.Bool() || y.Bool()) }))
	define("sum(int2|int4)", intSum)
	define("sum(int8|numeric)", exactSum)
	define("sum(float4|float8)", floatSum)
	define("avg(int2|int4)", averaging(intSum))
	define("avg(int8|numeric)", averaging(exactSum))
	define("avg(float8)", averaging(floatSum))
	define("string_agg(text, text)", gathering(joinWithOwnSeparators))
	for pattern, how := range map[string]aggregator{
		"array_agg(anynonarray)": gathering(func(_ *Call, items []Value) Value { return Array(items) }),
		"json_agg":               gathering(jsonAggregate),
	} {
		how.keepsNulls = true
		define(pattern, how)
	}
	const ordered = "(number|moment|interval|oid|text)"
	define("max"+ordered, folding(func(_ *Call, x, y Value) Value { return extreme([]Value{y, x}, 1) }))
	define("min"+ordered, folding(func(_ *Call, x, y Value) Value { return extreme([]Value{y, x}, -1) }))
}

// joinWithOwnSeparators takes pairs of a string and what goes before it.
func joinWithOwnSeparators(c *Call, pairs []Value) Value {
	c.needs(c, sizeOf(pairs))
	var joined strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		if i > 0 {
			joined.WriteString(pairs[i+1].s)
		}
		joined.WriteString(pairs[i].s)
	}
	return Text(joined.String())
}
