package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/pgcharset"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// The toy backend's users. The first logs in with SCRAM.
const (
	listedUser   = "alice"
	unlistedUser = "bob"
	password     = "pässword"
)

// toyBackend runs a language of one-word commands, each with one argument.
type toyBackend struct {
	// started gets a value when a sleep begins, and stopped why it ended.
	started chan struct{}
	stopped chan error

	lastLogin                     atomic.Pointer[Login]
	sessions, openRows, describes atomic.Int64
}

func newToyBackend() *toyBackend {
	return &toyBackend{started: make(chan struct{}, 100), stopped: make(chan error, 100)}
}

func (*toyBackend) Password(user string) (string, bool) {
	if user == listedUser {
		return password, true
	}
	return "", false
}

func (b *toyBackend) Open(_ context.Context, login Login, client Client) (Session, error) {
	client.ReportParameter("server_version", "15")
	if login.Password != password || login.User != listedUser && login.User != unlistedUser {
		return nil, sqlstate.Errorf(sqlstate.InvalidPassword, "the backend's own words about %s", login.User)
	}
	b.lastLogin.Store(&login)
	b.sessions.Add(1)
	return &toySession{backend: b, client: client, status: TxIdle, columnType: pgtypes.Int4}, nil
}

type toySession struct {
	backend    *toyBackend
	client     Client
	status     TxStatus
	timeout    time.Duration
	columnType pgtypes.OID
	// held is the error of a write that was put off.
	held error
}

func (s *toySession) Parse(_ context.Context, sql string) (statements []Statement, err error) {
	for text := range strings.SplitSeq(sql, ";") {
		if verb, argument, _ := strings.Cut(strings.TrimSpace(text), " "); verb != "" {
			statements = append(statements, &toyStatement{toySession: s, verb: verb, argument: argument})
		}
	}
	return statements, nil
}

func (s *toySession) Flush(context.Context) error { return s.held }
func (s *toySession) Sync(context.Context) error  { return s.held }
func (s *toySession) Status() TxStatus            { return s.status }
func (s *toySession) Charset() pgcharset.Charset  { return pgcharset.Charset{} }
func (s *toySession) Timeout() time.Duration      { return s.timeout }
func (s *toySession) Close()                      { s.backend.sessions.Add(-1) }

func (s *toySession) Abort() {
	s.held = nil
	if s.status == TxOpen {
		s.status = TxFailed
	}
}

type toyStatement struct {
	*toySession
	verb, argument string
}

func (s *toyStatement) fields() []pgtypes.Field {
	return []pgtypes.Field{pgtypes.NewField("n", s.columnType)}
}

func (s *toyStatement) Describe(_ context.Context, declared []pgtypes.OID) (Description, error) {
	s.backend.describes.Add(1)
	switch s.verb {
	case "rows":
		return Description{Params: declared, Fields: s.fields()}, nil
	case "write":
		return Description{Params: []pgtypes.OID{pgtypes.Text}}, nil
	}
	return Description{Params: declared}, nil
}

func (s *toyStatement) count(limit int) result.Rows {
	s.backend.openRows.Add(1)
	return &countingRows{statement: s, columns: s.fields(), last: limit}
}

func (s *toyStatement) Execute(ctx context.Context, _ []pgtypes.Value) (outcome Result, err error) {
	outcome.Command = "DONE"
	switch s.verb {
	case "write":
		return Result{Command: "INSERT 0", Counted: true, Count: 1}, nil
	case "rows", "noisy", "explode":
		limit, _ := strconv.Atoi(s.argument)
		return Result{Command: "SELECT", Counted: true, Rows: s.count(limit)}, nil
	case "batched":
		outcome.Command = strconv.FormatBool(s.client.InBatch())
	case "retype":
		s.columnType = pgtypes.Int8
	case "begin":
		s.status = TxOpen
	case "commit":
		s.client.EndTransaction(s.status == TxOpen)
		s.status = TxIdle
	case "declare":
		err = s.client.Declare(s.argument, s.count(5), CursorOptions{})
	case "fetch":
		outcome.Rows, _, err = s.client.Cursor(ctx, s.argument, 2)
	case "timeout":
		s.timeout, err = time.ParseDuration(s.argument)
	case "hold":
		s.held = sqlstate.Errorf(sqlstate.DiskFull, "no room")
	case "sleep":
		s.backend.started <- struct{}{}
		<-ctx.Done()
		s.backend.stopped <- context.Cause(ctx)
		err = ctx.Err()
	case "copy":
		return s.copyIn(ctx)
	case "panic":
		panic("toy panic")
	default:
		err = sqlstate.Errorf(sqlstate.SyntaxError, "cannot read %s",
			s.argument[strings.LastIndexByte(s.argument, ' ')+1:])
	}
	return outcome, err
}

// copyIn counts bytes, and fails once it has as many as its argument says.
func (s *toyStatement) copyIn(ctx context.Context) (Result, error) {
	data, err := s.client.CopyIn(ctx, pgtypes.TextFormat, 1)
	if err != nil {
		return Result{}, err
	}
	if limit, _ := strconv.Atoi(s.argument); limit > 0 {
		_, err := io.CopyN(io.Discard, data, int64(limit))
		return Result{}, errors.Join(err, sqlstate.Errorf(sqlstate.BadCopyFileFormat, "bad row"))
	}
	count, err := io.Copy(io.Discard, data)
	return Result{Command: "COPY", Counted: true, Count: count}, err
}

// countingRows counts from 1, a few rows at a time.
type countingRows struct {
	statement *toyStatement
	columns   []pgtypes.Field
	n, last   int
	closed    bool
}

func (r *countingRows) Fields() []pgtypes.Field { return r.columns }

func (r *countingRows) Append(
	_ context.Context, buf []byte, formats []pgtypes.Format, limit int,
) (_ []byte, count int, err error) {
	for ; r.n < r.last && err == nil && count < 100 && (limit == 0 || count < limit); count++ {
		r.n++
		buf, err = result.AppendRow(buf, r.columns, formats, result.Texts(fmt.Sprint(r.n)))
		switch r.statement.verb {
		case "noisy":
			r.statement.client.Notify(sqlstate.Noticef("row %d", r.n))
		case "explode":
			panic("toy panic among rows")
		}
	}
	if err == nil && r.n >= r.last {
		err = io.EOF
	}
	return buf, count, err
}

func (r *countingRows) Close() {
	if !r.closed {
		r.closed = true
		r.statement.backend.openRows.Add(-1)
	}
}
