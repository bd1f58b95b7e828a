package loader

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Mistakes of the caller.
var (
	ErrNoSuchPool  = errors.New("the job's pool is removed or belongs to another loader")
	ErrUnscheduled = errors.New("waiting for a job that is not scheduled")
	ErrDeadlock    = errors.New("a job waits for itself or for a job that depends on it")
)

// Code is the kind of an [Error], numbered as in ClickHouse.
type Code int

// The kinds of error.
const (
	CodeCycle      Code = 694
	CodeFailed     Code = 695
	CodeCanceled   Code = 696
	CodeWaitFailed Code = 722
)

// String returns ClickHouse's name for the code.
func (c Code) String() string {
	switch c {
	case CodeCycle:
		return "ASYNC_LOAD_CYCLE"
	case CodeFailed:
		return "ASYNC_LOAD_FAILED"
	case CodeCanceled:
		return "ASYNC_LOAD_CANCELED"
	default:
		return "ASYNC_LOAD_WAIT_FAILED"
	}
}

// maxNamed is how many jobs of a chain or a cycle a message names. Naming all
// would make the messages of a chain quadratic in its length.
const maxNamed = 20

// Error says why a job, a wait or a call of [Loader.Schedule] went wrong.
type Error struct {
	Code Code
	Job  string
	// Cause is the body's error or the canceller's. For a job that fell with a
	// dependency, it is the Error of the job where the trouble began.
	Cause error

	via  *Error // the dependency's error
	hops int    // the length of the chain behind via
}

func cancelError(job *Job, cause error) *Error {
	return &Error{Code: CodeCanceled, Job: job.Name(), Cause: cause}
}

// passTo returns the error of a job that is cancelled because its dependency ended with e.
func (e *Error) passTo(job *Job) *Error {
	next := &Error{Code: CodeCanceled, Job: job.Name(), Cause: e, via: e, hops: e.hops + 1}
	if e.via != nil {
		next.Cause = e.Cause
	}
	return next
}

// cycleError names the jobs on a path from first onward.
func cycleError(path []step, first *Job) *Error {
	cycle := path[slices.IndexFunc(path, func(s step) bool { return s.job == first }):]
	var text strings.Builder
	for _, s := range cycle[:min(len(cycle), maxNamed)] {
		text.WriteString(s.job.Name() + " -> ")
	}
	if len(cycle) > maxNamed {
		fmt.Fprintf(&text, "(%d more) -> ", len(cycle)-maxNamed)
	}
	return &Error{Code: CodeCycle, Job: first.Name(), Cause: errors.New(text.String() + first.Name())}
}

// Error returns the message with its code.
func (e *Error) Error() string {
	var text strings.Builder
	e.writeText(&text, maxNamed)
	return text.String()
}

// Message returns the message without its own code.
func (e *Error) Message() string {
	var text strings.Builder
	e.writeMessage(&text, maxNamed)
	return text.String()
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

func (e *Error) writeText(text *strings.Builder, names int) {
	fmt.Fprintf(text, "Code: %d. ", e.Code)
	e.writeMessage(text, names)
	fmt.Fprintf(text, " (%s)", e.Code)
}

func (e *Error) writeMessage(text *strings.Builder, names int) {
	switch {
	case e.Code == CodeCycle:
		fmt.Fprintf(text, "Load job dependency cycle detected: %v", e.Cause)
	case e.Code == CodeWaitFailed:
		fmt.Fprintf(text, "Waited job failed: %v", e.Cause)
	case e.Code == CodeFailed:
		fmt.Fprintf(text, "Load job '%s' failed: %v", e.Job, e.Cause)
	case e.hops > 1 && names == 1:
		fmt.Fprintf(text, "Load job '%s' -> (%d more) -> %v", e.Job, e.hops-1, e.Cause)
	case e.via != nil:
		fmt.Fprintf(text, "Load job '%s' -> ", e.Job)
		e.via.writeText(text, names-1)
	case e.Cause != nil:
		fmt.Fprintf(text, "Load job '%s' canceled: %v", e.Job, e.Cause)
	default:
		fmt.Fprintf(text, "Load job '%s' canceled", e.Job)
	}
}
