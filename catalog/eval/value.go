package eval

import (
	"cmp"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"
)

type kind uint8

const (
	null kind = iota
	// integer also holds booleans, OIDs, dates in days and timestamps in
	// microseconds, both since 1970.
	integer
	float
	// text also holds the types that are only carried, in their text form.
	text
	// number is a numeric, in its text form.
	number
	// span is an interval: items are its months, days and microseconds, and n
	// is its length for comparing.
	span
	// list is an array, whose first subscript is n, or a record.
	list
)

// Value is a datum of a type that its expression knows. The zero Value is NULL.
type Value struct {
	n     int64
	s     string
	items *[]Value
	kind  kind
}

// Int returns a value of an integer or OID type.
func Int[T ~int | ~int16 | ~int32 | ~int64 | ~uint32](n T) Value {
	return Value{kind: integer, n: int64(n)}
}

// Unsigned returns a numeric that is a whole number.
func Unsigned(n uint64) Value { return Value{kind: number, s: strconv.FormatUint(n, 10)} }

// Bool returns a boolean.
func Bool(b bool) Value {
	if b {
		return Int(1)
	}
	return Int(0)
}

// Float returns a real or a double precision.
func Float(f float64) Value { return Value{kind: float, n: int64(math.Float64bits(f))} }

// Text returns a value of a string type.
func Text(s string) Value { return Value{kind: text, s: s} }

// TextOrNull is Text, but NULL for the empty string.
func TextOrNull(s string) Value {
	if s == "" {
		return Value{}
	}
	return Text(s)
}

// Time returns a timestamp with time zone, which is NULL for the zero time.
func Time(t time.Time) Value {
	if t.IsZero() {
		return Value{}
	}
	return Int(t.UnixMicro())
}

// Array returns an array or a record.
func Array(items []Value) Value { return Value{kind: list, n: 1, items: &items} }

// Vector returns an int2vector or an oidvector, which count from 0.
func Vector(items []Value) Value { return Value{kind: list, items: &items} }

// TextArray returns an array of strings.
func TextArray(texts []string) Value { return Array(mapped(texts, Text)) }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.kind == null }

// Int returns an integer or an OID.
func (v Value) Int() int64 { return v.n }

// Bool reports whether v is true, which NULL is not.
func (v Value) Bool() bool { return v.n != 0 }

// Text returns a string.
func (v Value) Text() string { return v.s }

// Float returns a real or a double precision.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.n)) }

// Items returns an array's elements, and none for NULL. They are shared.
func (v Value) Items() []Value {
	if v.items == nil {
		return nil
	}
	return *v.items
}

// compare orders two values of one type, with NULL last and NaN before it.
func compare(a, b Value) int {
	if a.kind == null || b.kind == null {
		return cmp.Compare(b.kind, a.kind)
	}
	switch a.kind {
	case text:
		return strings.Compare(a.s, b.s)
	case float:
		return cmp.Compare(-b.Float(), -a.Float())
	case number:
		return compareNumbers(a.s, b.s)
	case list:
		return cmp.Or(slices.CompareFunc(a.Items(), b.Items(), compare), cmp.Compare(a.n, b.n))
	}
	return cmp.Compare(a.n, b.n)
}

// compareNumbers orders numerics by their text, which has no exponent, leading zero or negative zero.
func compareNumbers(x, y string) int {
	switch xNegative, yNegative := x[0] == '-', y[0] == '-'; {
	case xNegative && yNegative:
		x, y = y[1:], x[1:]
	case xNegative:
		return -1
	case yNegative:
		return 1
	}
	xWhole, xFraction, _ := strings.Cut(x, ".")
	yWhole, yFraction, _ := strings.Cut(y, ".")
	if len(xWhole) != len(yWhole) {
		return cmp.Compare(len(xWhole), len(yWhole))
	}
	if order := strings.Compare(xWhole, yWhole); order != 0 {
		return order
	}
	return strings.Compare(strings.TrimRight(xFraction, "0"), strings.TrimRight(yFraction, "0"))
}

func equalRows(a, b []Value) bool { return slices.CompareFunc(a, b, compare) == 0 }

var hashSeed = maphash.MakeSeed()

// mix adds v to a hash. Values that compare equal hash alike.
func mix(hash uint64, v Value) uint64 {
	own := uint64(v.n)
	switch v.kind {
	case text:
		own = maphash.String(hashSeed, v.s)
	case number:
		own = maphash.String(hashSeed, strings.TrimRight(v.s, "0."))
	case float:
		if f := v.Float(); f == 0 || math.IsNaN(f) {
			own = 0
		}
	case list:
		own = hashRow(v.Items())
	}
	return (bits.RotateLeft64(hash, 29) ^ own) * 0x9e3779b97f4a7c15
}

func hashRow(row []Value) (hash uint64) {
	for _, v := range row {
		hash = mix(hash, v)
	}
	return hash
}

// rowSet numbers distinct rows in the order they were added. NULLs are equal.
type rowSet struct {
	rows   [][]Value
	byHash map[uint64][]int
}

// add returns the row's number, and keeps a copy of the row if it is new.
func (s *rowSet) add(r *Run, row []Value) (position int, added bool) {
	hash := hashRow(row)
	for _, i := range s.byHash[hash] {
		if equalRows(s.rows[i], row) {
			return i, false
		}
	}
	if s.byHash == nil {
		s.byHash = map[uint64][]int{}
	}
	s.byHash[hash] = append(s.byHash[hash], len(s.rows))
	s.rows = r.keep(s.rows, slices.Clone(row))
	return len(s.rows) - 1, true
}

func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
