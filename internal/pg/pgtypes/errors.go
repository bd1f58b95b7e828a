package pgtypes

import "github.com/clickrunner/clickrunner/internal/pg/sqlstate"

// longestQuote is how much of a bad value an error repeats.
const longestQuote = 200

// Excerpt returns the start of a value, fit to be shown in a message.
func Excerpt(text string) string {
	if len(text) <= longestQuote {
		return ValidText(text)
	}
	return Excerpt(text[:longestQuote]) + "..."
}

// SyntaxError is the error for text that is no value of a type.
func SyntaxError(oid OID, text string) *sqlstate.Error {
	code, name := sqlstate.InvalidTextRepresentation, oid.String()
	switch oid {
	case Time, Timestamp:
		t, _ := Lookup(oid)
		name = t.Name
		fallthrough
	case Date, TimeTZ, TimestampTZ, Interval:
		code = sqlstate.InvalidDatetimeFormat
	}
	return sqlstate.Errorf(code, `invalid input syntax for type %s: "%s"`, name, Excerpt(text))
}

// RangeError is the error for a number that a type cannot hold.
func RangeError(typeName, text string) *sqlstate.Error {
	return sqlstate.Errorf(sqlstate.NumericValueOutOfRange,
		`value "%s" is out of range for type %s`, Excerpt(text), typeName)
}

// NoParameterError is the error for a $number that has no value.
func NoParameterError(number int) *sqlstate.Error {
	return sqlstate.Errorf(sqlstate.UndefinedParameter, "there is no parameter $%d", number)
}

// unsupportedError is the error for text that PostgreSQL reads and this package does not.
func unsupportedError(what, text string) error {
	return sqlstate.Errorf(sqlstate.FeatureNotSupported, `%s is not supported: "%s"`, what, Excerpt(text))
}

func binaryError(oid OID) error {
	return sqlstate.Errorf(sqlstate.InvalidBinaryRepresentation, "incorrect binary data format for type %s", oid)
}
