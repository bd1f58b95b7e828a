// Package sqlstate holds the errors and notices that a PostgreSQL client sees.
package sqlstate

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"
)

// Error is a PostgreSQL error report.
type Error struct {
	Code    Code
	Message string
	Detail  string
	Hint    string
	// Where names the place in the input, such as a line of COPY data.
	Where string
	// Position counts characters into the query, from 1. Zero means none.
	Position int

	cause error
}

// ErrCancelRequest ends a statement that its client has asked to cancel.
var ErrCancelRequest = Errorf(QueryCanceled, "canceling statement due to user request")

// Errorf formats an Error. A %w argument becomes its cause.
func Errorf(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), cause: errors.Unwrap(err)}
}

// WithHint returns a copy of e that tells the user what to do.
func (e *Error) WithHint(hint string) *Error {
	hinted := *e
	hinted.Hint = hint
	return &hinted
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.cause }

// Report implements Reporter.
func (e *Error) Report() *Error { return e }

// Reporter is an error that knows how it is shown to a client.
type Reporter interface {
	error
	Report() *Error
}

// Of returns the report for err: that of the first Reporter in its chain, or
// else a cancellation or an internal error. The caller must not change it.
func Of(err error) *Error {
	if reporter, ok := errors.AsType[Reporter](err); ok {
		return reporter.Report()
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return Errorf(QueryCanceled, "canceling statement: %w", err)
	}
	return Errorf(InternalError, "%w", err)
}

// Moved returns an error about a text as one about that text with inserted put
// in after head, which is the text's start.
func Moved(err error, head, inserted string) error {
	report := *Of(err)
	if report.Position <= utf8.RuneCountInString(head) {
		return err
	}
	report.Position += utf8.RuneCountInString(inserted)
	return &report
}

// Severity is the level of a Notice, as PostgreSQL spells it.
type Severity string

// The severities that clickrunner sends.
const (
	SeverityNotice  Severity = "NOTICE"
	SeverityWarning Severity = "WARNING"
)

// Notice is a message to the client that does not end its statement.
type Notice struct {
	Severity Severity
	Code     Code
	Message  string
	Detail   string
	Hint     string
}

// Noticef formats a NOTICE.
func Noticef(format string, args ...any) Notice {
	return Notice{Severity: SeverityNotice, Code: Success, Message: fmt.Sprintf(format, args...)}
}

// Warningf formats a WARNING.
func Warningf(code Code, format string, args ...any) Notice {
	return Notice{Severity: SeverityWarning, Code: code, Message: fmt.Sprintf(format, args...)}
}
