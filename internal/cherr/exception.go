// Package cherr holds ClickHouse's exceptions, both those a server sends and
// those clickrunner raises where ClickHouse would, and their SQLSTATEs.
package cherr

import (
	"errors"
	"fmt"

	"github.com/clickrunner/clickrunner/internal/sqlstate"
)

// Exception is an error with a ClickHouse code.
type Exception struct {
	Code    Code
	Message string
}

// Errorf formats an Exception.
func Errorf(code Code, format string, args ...any) *Exception {
	return &Exception{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Error is the text in ClickHouse's own shape, code and name included.
func (e *Exception) Error() string {
	return fmt.Sprintf("Code: %d. %s (%s)", e.Code, e.Message, e.Code)
}

// Report implements sqlstate.Reporter.
func (e *Exception) Report() *sqlstate.Error {
	return &sqlstate.Error{
		Code:    e.Code.SQLState(),
		Message: e.Message,
		Detail:  fmt.Sprintf("ClickHouse code %d (%s)", e.Code, e.Code),
	}
}

// CodeOf returns the code of the Exception in err's chain, or 0 without one.
func CodeOf(err error) Code {
	if exception, ok := errors.AsType[*Exception](err); ok {
		return exception.Code
	}
	return 0
}
