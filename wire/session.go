package wire

import (
	"context"
	"io"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/pgcharset"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
)

// Backend decides who may log in and opens their sessions.
type Backend interface {
	// Password returns the password of a user who logs in with SCRAM. Any
	// other user is asked to send theirs.
	Password(user string) (password string, known bool)
	// Open checks a login and starts its session. Parameters that it reports
	// through client reach the client before the first ReadyForQuery. Every
	// error with the code sqlstate.InvalidPassword reads the same to the client.
	Open(ctx context.Context, login Login, client Client) (Session, error)
}

// Login is what a client said of itself at start-up.
type Login struct {
	User     string
	Password string
	Database string
	// Parameters are the other start-up parameters, those in "options" too.
	Parameters map[string]string
	// Address is the client's host and port.
	Address  string
	Loopback bool
}

// TxStatus is the transaction state that ReadyForQuery reports.
type TxStatus byte

// The transaction states, with their protocol codes.
const (
	TxIdle   TxStatus = 'I'
	TxOpen   TxStatus = 'T'
	TxFailed TxStatus = 'E'
)

// Session is the server's side of one client. All calls come from that
// client's goroutine. A context is good for its call only, and is reused
// rather than cancelled after it. When one ends, its cause says why, and is
// what the client is told. It carries the statement's [quota.Claim].
type Session interface {
	// Parse splits sql into statements, leaving out empty ones. It has no
	// side effect. The statements may keep sql.
	Parse(ctx context.Context, sql string) ([]Statement, error)
	// Flush finishes the writes that were acknowledged but are waiting in a batch.
	// It is called when the client sends Flush.
	Flush(ctx context.Context) error
	// Sync ends a simple query, or a batch at its Sync, that had no error.
	Sync(ctx context.Context) error
	// Abort is called after any error is sent, that of Sync included.
	Abort()
	Status() TxStatus
	// Timeout is how long a statement may run. Zero is no limit.
	Timeout() time.Duration
	// Charset is the client's encoding. The session itself sees only UTF-8.
	Charset() pgcharset.Charset
	Close()
}

// Statement is one parsed statement. It can be executed any number of times.
type Statement interface {
	// Describe has no side effect. Declared has the parameter types that the
	// client gave: maybe too few, and maybe pgtypes.Unspecified.
	Describe(ctx context.Context, declared []pgtypes.OID) (Description, error)
	// Execute runs the statement. It may keep params.
	Execute(ctx context.Context, params []pgtypes.Value) (Result, error)
}

// ParameterDescriber is a Statement that can give its parameter types for
// less than a whole Describe costs. Bind needs no more than that.
type ParameterDescriber interface {
	DescribeParameters(ctx context.Context, declared []pgtypes.OID) ([]pgtypes.OID, error)
}

// Planner is a Statement that keeps what it has worked out from one execution to the next.
type Planner interface {
	// KeepPlanIn says that the statement is prepared, and gives the claim for its plan. The wire releases it.
	KeepPlanIn(room *quota.Claim)
}

// Description gives a statement's parameter types and result columns.
type Description struct {
	Params []pgtypes.OID
	// Fields is nil for a statement that returns no rows.
	Fields []pgtypes.Field
}

// Result is the outcome of a statement.
type Result struct {
	// Command starts the command tag: "SELECT", "INSERT 0", "CREATE TABLE".
	Command string
	// Counted adds a count to the tag: the rows sent if there are Rows, and
	// otherwise Count.
	Counted bool
	Count   int64
	// Rows is nil when there is no result set. The wire closes it.
	Rows result.Rows
	// Binary sends a simple query's rows in binary, as a BINARY cursor asks.
	Binary bool
}

// Client is a session's handle on its connection. Only its first four methods
// may be called from outside the session's own calls.
type Client interface {
	// PID is the process id that the client was given.
	PID() uint32
	// Cancel stops the running statement, as a CancelRequest does.
	Cancel()
	// Terminate ends the connection, as an administrator's command does.
	Terminate()
	// Disconnect ends the connection, and tells the client of cause.
	Disconnect(cause error)

	// InBatch reports whether the running statement came by Execute, and more
	// statements may follow it before the next Sync or Flush.
	InBatch() bool

	// Notify sends a notice at once.
	Notify(notice sqlstate.Notice)
	// ReportParameter announces a run-time parameter's value.
	ReportParameter(name, value string)

	// Prepare, Prepared and the two Deallocates serve SQL's PREPARE, which
	// shares its names with the protocol's statements.
	Prepare(name, query string, statement Statement, description Description) error
	Prepared(name string) (Statement, Description, error)
	Deallocate(name string) error
	DeallocateAll()

	// Declare, Cursor and the Closes serve SQL's cursors, which share their
	// names with portals. Declare takes over rows, also when it fails.
	Declare(name string, rows result.Rows, options CursorOptions) error
	// Cursor returns a cursor or portal's next rows, at most limit of them
	// (negative is all). Closing them leaves the cursor open.
	Cursor(ctx context.Context, name string, limit int64) (result.Rows, CursorOptions, error)
	CloseCursor(name string) error
	CloseCursors()
	// EndTransaction closes the portals and cursors that end with a
	// transaction block. Outside a block the wire does so itself, at Sync.
	EndTransaction(committed bool)

	// CopyIn asks for COPY data and returns it, up to io.EOF at CopyDone.
	CopyIn(ctx context.Context, format pgtypes.Format, columns int) (io.Reader, error)
	// CopyOut announces COPY data. Write takes whole CopyData messages, and
	// Close sends CopyDone, so a failed COPY must not call it.
	CopyOut(ctx context.Context, format pgtypes.Format, columns int) (io.WriteCloser, error)
}

// CursorOptions are the options of DECLARE.
type CursorOptions struct {
	Hold   bool
	Binary bool
}
