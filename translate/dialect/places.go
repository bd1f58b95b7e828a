package dialect

import (
	"slices"
	"strings"
)

// PostgreSQL picks the scale of a quotient value by value, so 10 / 4.0 is 2.5000000000000000.
// ClickHouse holds every quotient with one scale, and the places to show are computed beside it.

// maxPlacesBytes bounds the text of the places, which repeats that of the operands.
const maxPlacesBytes = 12 << 10

// shownPlaces returns the number of decimal places that PostgreSQL shows, or "" if that is not known.
func (e expr) shownPlaces() string {
	switch {
	case e.isNullLiteral():
		return "0"
	case !e.typ.loose:
		return itoa(e.typ.scale)
	case len(e.places) > maxPlacesBytes:
		return ""
	}
	return e.places
}

// withPlaces gives places to all of the values, if one has them and the others' are known, and otherwise to none.
func withPlaces(values []expr) []expr {
	keep := slices.ContainsFunc(values, func(e expr) bool { return e.places != "" }) &&
		!slices.ContainsFunc(values, func(e expr) bool { return e.shownPlaces() == "" })
	for i, value := range values {
		values[i].places = when(keep, value.shownPlaces())
	}
	return values
}

// placesFrom gives a result the places that a ClickHouse function makes of its operands'.
func (e expr) placesFrom(function string, a, b expr) expr {
	if both := withPlaces([]expr{a, b}); both[0].places != "" {
		e.places = call("toInt32", call(function, both[0].places, both[1].places))
	}
	return e
}

// quotientText writes a numeric that has places.
func (c *compiler) quotientText(e expr) expr {
	return e.as(withShownPlaces(e.sql, e.typ.scale, e.places), textType)
}

// withShownPlaces writes a Decimal with a computed number of places. It cuts the others off
// from the end, where it puts one more digit so that there is always something to cut.
func withShownPlaces(sql string, scale int, places string) string {
	lengths := []string{itoa(-1 - scale - min(scale, 1))}
	for shown := 1; shown <= scale; shown++ {
		lengths = append(lengths, itoa(shown-scale-1))
	}
	return "substring(concat(toDecimalString(" + sql + ", " +
		itoa(scale) + "), '0'), 1, [" + strings.Join(lengths, ", ") +
		"][assumeNotNull(least(" + places + ", " + itoa(scale) + ")) + 1])"
}
