// Package chtype reads the names of ClickHouse's data types.
package chtype

import (
	"cmp"
	"slices"
)

// Kind is a family of types that share a layout and a meaning.
type Kind uint8

// The kinds. Aliases have the kind of what they stand for: Point is a Tuple,
// Nested an Array, and SimpleAggregateFunction(f, T) is T.
const (
	Opaque Kind = iota // an aggregate state, or a type unknown to this package
	Nothing
	Bool
	Int
	UInt
	Float // BFloat16 too
	Decimal
	String
	FixedString
	Enum
	UUID
	IPv4
	IPv6
	Date     // Date32 too
	DateTime // DateTime64 too
	Time     // Time64 too
	Interval
	Nullable
	LowCardinality
	Array
	Map
	Tuple
	Variant
	Dynamic
	JSON
	QBit // laid out as a Tuple of bit planes
)

// Type is a parsed type name. It never changes, so it can be shared.
type Type struct {
	// Name is the type as it was written.
	Name string
	Kind Kind
	// Size is the width of a value in bytes, or 0 when it varies.
	Size int
	// Precision is the number of digits in a Decimal.
	Precision int
	// Scale is the number of decimal places in a Decimal, DateTime or Time.
	Scale int
	// Zone is a DateTime's time zone, if it names one.
	Zone string
	// Unit is what an Interval counts, such as "Second".
	Unit string
	// Elems are the types within; for JSON, those of its typed paths.
	Elems []*Type
	// Names go with the Elems of a named Tuple or of JSON.
	Names []string
	// Labels are an Enum's, in order of value.
	Labels []Label
}

// FirstDay and LastDay bound a Date32, in days since 1970: the years 1900 to 2299.
const (
	FirstDay = -25567
	LastDay  = 120529
)

// Label is one value of an Enum.
type Label struct {
	Text  string
	Value int64
}

func (t *Type) String() string { return t.Name }

// Base returns the type without Nullable and LowCardinality around it.
func (t *Type) Base() *Type {
	for t.Kind == Nullable || t.Kind == LowCardinality {
		t = t.Elems[0]
	}
	return t
}

// HoldsNull reports whether a value of the type can be NULL.
func (t *Type) HoldsNull() bool {
	if t.Kind == LowCardinality {
		t = t.Elems[0]
	}
	return t.Kind == Nullable || t.Kind == Variant || t.Kind == Dynamic || t.Kind == Nothing
}

// Contains reports whether the type, or any within it, has one of the kinds.
func (t *Type) Contains(kinds ...Kind) bool {
	return slices.Contains(kinds, t.Kind) || slices.ContainsFunc(t.Elems, func(elem *Type) bool {
		return elem.Contains(kinds...)
	})
}

// Readable reports whether the layout of the type's values is known.
func (t *Type) Readable() bool { return !t.Contains(Opaque) }

// Signed reports whether the type is stored as a signed integer.
func (t *Type) Signed() bool {
	switch t.Kind {
	case Int, Decimal, Enum, Time, Interval:
		return true
	case Date:
		return t.Size == 4
	case DateTime:
		return t.Size == 8
	}
	return false
}

// Label returns the text of an Enum's value.
func (t *Type) Label(value int64) (string, bool) {
	i, found := slices.BinarySearchFunc(t.Labels, value, func(label Label, value int64) int {
		return cmp.Compare(label.Value, value)
	})
	if !found {
		return "", false
	}
	return t.Labels[i].Text, true
}

// TicksPerSecond is how many units of a DateTime or Time make a second.
func (t *Type) TicksPerSecond() int64 {
	return [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}[t.Scale]
}
