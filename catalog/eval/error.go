package eval

import (
	"errors"
	"fmt"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// ErrUnsupported is in the chain of every error that says what the evaluator
// lacks, as opposed to what is wrong with the query.
var ErrUnsupported = errors.New("is not supported in catalog queries")

// raised carries an error out of nested closures, up to catch.
type raised struct{ err error }

// Raise ends the Prepare or the run that is under way. It is how functions
// and tables fail.
func Raise(err error) { panic(raised{err}) }

func catch(err *error) {
	switch failure := recover().(type) {
	case nil:
	case raised:
		*err = failure.err
	default:
		panic(failure)
	}
}

// Try returns what action raises.
func Try(action func()) (err error) {
	defer catch(&err)
	action()
	return nil
}

// Must returns value, or raises err.
func Must[T any](value T, err error) T {
	if err == nil {
		return value
	}
	if what, isRefusal := errors.AsType[sem.Unsupported](err); isRefusal {
		lack("%s", string(what))
	}
	panic(raised{err})
}

func fail(code sqlstate.Code, format string, args ...any) {
	Raise(sqlstate.Errorf(code, format, args...))
}

// failAt is fail with a place in the query's text.
func (b *binder) failAt(location int32, code sqlstate.Code, format string, args ...any) {
	err := sqlstate.Errorf(code, format, args...)
	err.Position = pgtree.Position(b.sql, location)
	Raise(err)
}

// lack names something that the evaluator does not have.
func lack(format string, args ...any) {
	fail(sqlstate.FeatureNotSupported, "%s %w", fmt.Sprintf(format, args...), ErrUnsupported)
}
