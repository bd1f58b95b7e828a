// Package cherr holds ClickHouse's exceptions, both those a server sends and
// those clickrunner raises where ClickHouse would, and their SQLSTATEs.
package cherr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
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

// Raised is a text that, when ClickHouse throws it or fails to read it as a number, reaches
// the client as an error with a SQLSTATE and a message.
func Raised(state sqlstate.Code, message string) string {
	return "SQLSTATE " + string(state) + ": " + message
}

// Required is the Raised text in the default of a column that must be given a value.
const Required = "SQLSTATE " + string(sqlstate.NotNullViolation) +
	": a column that is left out violates its not-null constraint"

// raised also finds the text in an error that a server passes on from a shard.
var raised = regexp.MustCompile(
	`^(?:Received from \S+ DB::Exception: )*(?:Cannot parse string ')?SQLSTATE (\w{5}): ([^']*?)(?:'|: while |$)`)

// Report implements sqlstate.Reporter.
func (e *Exception) Report() *sqlstate.Error {
	if match := raised.FindStringSubmatch(e.Message); match != nil {
		return sqlstate.Errorf(sqlstate.Code(match[1]), "%s", match[2])
	}
	state := e.Code.SQLState()
	if e.Code == CannotConvertType && strings.Contains(e.Message, "cannot be safely converted") {
		state = sqlstate.NumericValueOutOfRange
	}
	message, _, _ := strings.Cut(e.Message, " Stack trace:\n")
	return &sqlstate.Error{
		Code:    state,
		Message: message,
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
