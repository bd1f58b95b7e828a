// Package pgtypes describes PostgreSQL's data types and writes and reads their
// text and binary forms.
package pgtypes

// OID identifies a type. The values are PostgreSQL's own.
type OID uint32

// Format is the wire form of a value.
type Format int16

// The two formats, with their protocol codes.
const (
	TextFormat   Format = 0
	BinaryFormat Format = 1
)

// NoModifier is the Modifier of a type without a length or a precision.
const NoModifier = -1

// Field describes a result column.
type Field struct {
	Name     string
	Type     OID
	Modifier int32
}

// NewField returns a Field whose type has no modifier.
func NewField(name string, oid OID) Field {
	return Field{Name: name, Type: oid, Modifier: NoModifier}
}

// MaxParameters is the most that the protocol can bind.
const MaxParameters = 1<<16 - 1

// Value is a bound parameter in PostgreSQL's text form, whichever format the
// client sent it in.
type Value struct {
	Type OID
	Text string
	Null bool
}

// TypesOf returns the type of each value.
func TypesOf(values []Value) []OID {
	oids := make([]OID, len(values))
	for i, value := range values {
		oids[i] = value.Type
	}
	return oids
}
