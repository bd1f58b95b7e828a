package chconn

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// Error is a failure of the connection, as opposed to an answer of the server.
type Error struct {
	Address string
	// Sent says that the server may have run the query.
	Sent bool
	Err  error
}

func (e *Error) Error() string {
	if e.Sent {
		return fmt.Sprintf("lost the connection to ClickHouse at %s before it answered: %v", e.Address, e.Err)
	}
	return fmt.Sprintf("cannot reach ClickHouse at %s: %v", e.Address, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Report implements sqlstate.Reporter.
func (e *Error) Report() *sqlstate.Error {
	if e.Sent {
		return &sqlstate.Error{
			Code: sqlstate.ConnectionFailure, Message: e.Error(), Detail: "The statement may have taken effect.",
		}
	}
	return &sqlstate.Error{Code: sqlstate.UnableToConnect, Message: e.Error()}
}

// NotSent reports whether err is a connection failure that came before any of
// the query was sent, so that sending it elsewhere is safe.
func NotSent(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && !failure.Sent
}

// Unanswered reports whether err leaves the query's outcome unknown.
func Unanswered(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Sent
}

// RefusesLogin reports whether err says that the user, or its password, is not let in.
func RefusesLogin(err error) bool {
	const wrongPassword, requiredPassword, addressNotAllowed = 193, 194, 195
	switch cherr.CodeOf(err) {
	case cherr.AuthenticationFailed, cherr.UnknownUser, wrongPassword, requiredPassword, addressNotAllowed:
		return true
	}
	return false
}

func readException(reader *proto.Reader) (*cherr.Exception, error) {
	var exception proto.Exception
	if err := exception.DecodeAware(reader, 0); err != nil {
		return nil, err
	}
	message := strings.TrimPrefix(exception.Message, exception.Name+": ")
	return &cherr.Exception{Code: cherr.Code(exception.Code), Message: strings.TrimSpace(message)}, nil
}
