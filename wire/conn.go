package wire

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/internal/rawsock"
)

// lastErrorTime is how long a client has to read the error that ends its connection.
const lastErrorTime = time.Second

var (
	errClientGone = sqlstate.Errorf(sqlstate.ConnectionFailure, "connection to client lost")
	errPanic      = sqlstate.Errorf(sqlstate.InternalError, "terminating connection due to an internal error")
)

// conn is one client's connection, and the Client of its session.
type conn struct {
	server *Server
	// transport is the socket, or TLS on top of it.
	socket, transport net.Conn
	pid               uint32
	secret            [4]byte
	// pending is the connection's place in Server.pending, until it logs in.
	pending *list.Element

	// life is cancelled when the connection must close, and its cause says why.
	life    context.Context
	endLife context.CancelCauseFunc
	watch   watchdog

	in      input
	out     output
	session Session

	statements map[string]*prepared
	// portals are few, so a list is quicker than a map. The unnamed one is
	// reused, and is in the list while it exists.
	portals []*portal
	unnamed portal
	// retained is the size of the named statements and portals, and
	// statementSize that of the statement that is running.
	retained, statementSize int
	// work is the memory of the message that is being served, and kept that of the statements and portals.
	work, kept quota.Claim

	// query is the SQL that an error would be about.
	query string
	// executing says that the running statement came by Execute.
	executing bool
	// describePending says that a portal's Describe will be answered when it runs.
	describePending bool
	// skipping drops messages up to Sync, after an error in a batch.
	skipping bool
	// copyIn is set from CopyInResponse to the end of its statement.
	copyIn *copyReader
}

func newConn(server *Server, socket net.Conn) *conn {
	c := &conn{server: server, socket: socket, transport: socket, statements: map[string]*prepared{}}
	if tcp, ok := socket.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			c.transport = rawsock.New(tcp, raw)
		}
	}
	c.life, c.endLife = context.WithCancelCause(context.Background())
	c.watch.conn = c
	c.in = newInput(c)
	return c
}

// run serves the connection from its first byte to its last.
func (c *conn) run() {
	c.recovering(func() {
		if err := c.logIn(); err != nil {
			c.end(err)
		}
		for c.life.Err() == nil {
			c.serveMessage()
		}
	})
	c.watch.stop()
	c.recovering(c.sendLastError)
	c.recovering(func() { c.closePortals(func(*portal) bool { return true }) })
	if c.session != nil {
		c.recovering(c.session.Close)
	}
	for name := range c.statements {
		c.dropStatement(name)
	}
	c.work.Release()
	c.kept.Release()
	// The socket closes last, so that a client that sees it close finds its slot free.
	c.server.forget(c)
	_ = c.transport.Close()
}

// recovering runs step, and ends only this connection if it panics.
func (c *conn) recovering(step func()) {
	defer func() {
		if value := recover(); value != nil {
			c.server.config.Logger.Error().Uint32("session", c.pid).
				Bytes("stack", debug.Stack()).Str("panic", fmt.Sprint(value)).Msg("a session panicked")
			c.end(errPanic)
		}
	}()
	step()
}

func (c *conn) sendLastError() {
	if cause := context.Cause(c.life); !errors.Is(cause, errClientGone) {
		c.out.report(severityFatal, cause, c.query)
		_ = c.transport.SetWriteDeadline(time.Now().Add(lastErrorTime))
		_ = c.flush()
	}
}

func (c *conn) serveMessage() {
	if !c.in.hasMessage() {
		c.watch.idle()
	}
	kind, length, err := c.in.header()
	if err != nil {
		c.end(err)
		return
	}
	switch kind {
	case 'X':
		c.end(errClientGone)
	case 'd', 'c', 'f':
		// What is left of a COPY that failed.
		c.in.discard(length)
	case 'S':
		c.in.discard(length)
		c.sync()
	case 'Q', 'F', 'P', 'B', 'D', 'E', 'C', 'H':
		if c.skipping {
			c.in.discard(length)
			return
		}
		c.serveRequest(kind, length)
	default:
		c.end(protocolViolation("invalid frontend message type %d", kind))
	}
}

func (c *conn) serveRequest(kind byte, length int) {
	err := c.makeRoom(length)
	isRefused := err != nil
	if isRefused {
		c.in.discard(length)
	} else {
		err = c.handle(kind, length)
	}
	if err != nil {
		c.fail(err)
	}
	if length > bulkInputSize {
		c.in.shrink()
	}
	c.work.Release()
	switch {
	case c.life.Err() != nil:
	case kind == 'Q' || kind == 'F':
		if isRefused {
			c.finishRefused()
		}
		c.ready()
	case err != nil:
		c.skipping = true
		_ = c.flush()
	case len(c.out.buf) >= flushSize:
		_ = c.flush()
	}
}

// finishRefused sends the error for a message that is still arriving, and waits for its end.
// libpq would miss a whole reply that came while it was sending, and wait for ever.
func (c *conn) finishRefused() {
	_ = c.flush()
	if err := c.in.skip(); err != nil {
		c.end(err)
	}
}

// makeRoom takes the memory for a message, or refuses it.
func (c *conn) makeRoom(length int) error {
	if limit := c.server.config.Limits.MessageSize; length > limit {
		return sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
			"a message of %d bytes is over the limit of %d", length, limit).
			WithHint("Send the rows with COPY, or in several statements.")
	}
	if length <= idleBufferSize {
		return nil
	}
	if err := c.claimCopies(c.statementContext(), length); err != nil {
		return err
	}
	c.watch.stopClock() // the time that the message takes to arrive is not the statement's
	return nil
}

func (c *conn) handle(kind byte, length int) error {
	body, err := c.in.take(length)
	if err != nil {
		c.end(err)
		return err
	}
	message := payload{rest: body}
	switch kind {
	case 'Q':
		return c.simpleQuery(&message)
	case 'P':
		return c.parse(&message)
	case 'B':
		return c.bind(&message)
	case 'D':
		return c.describe(&message)
	case 'E':
		return c.execute(&message)
	case 'C':
		return c.closeNamed(&message)
	case 'H':
		if err := c.session.Flush(c.statementContext()); err != nil {
			return err
		}
		return c.flush()
	}
	return sqlstate.Errorf(sqlstate.FeatureNotSupported, "fast-path function calls are not supported")
}

// messageCopies is how often a statement's text or values can be in memory at once:
// as they came, as strings, translated, and on their way out.
const messageCopies = 4

// claimCopies takes the memory to work on a statement or on values of that size.
func (c *conn) claimCopies(ctx context.Context, size int) error {
	return c.work.Take(ctx, messageCopies*int64(size))
}

// fail tells the client of an error, unless the connection is ending anyway.
func (c *conn) fail(err error) {
	c.describePending, c.copyIn = false, nil
	if c.life.Err() != nil {
		return
	}
	c.out.report(severityError, c.watch.explain(err), c.query)
	c.watch.idle()
	c.session.Abort()
	c.endImplicitTransaction(false)
}

// commit ends a simple query or a batch that had no error.
func (c *conn) commit() error {
	if err := c.session.Sync(c.statementContext()); err != nil {
		return err
	}
	c.endImplicitTransaction(true)
	return nil
}

func (c *conn) endImplicitTransaction(committed bool) {
	if len(c.portals) > 0 && c.session.Status() == TxIdle {
		c.EndTransaction(committed)
	}
}

// ready sends ReadyForQuery, and gives back the buffers that were borrowed.
func (c *conn) ready() {
	c.watch.idle()
	c.query = ""
	c.out.readyForQuery(c.session.Status())
	_ = c.flush()
	c.out.shrink(&c.server.outputs)
	c.in.shrink()
}

func (c *conn) statementContext() context.Context {
	return c.watch.begin(c.session.Timeout())
}

// Read fills c.in. A shutdown, a cancelled COPY or the end of the connection interrupts
// it.
func (c *conn) Read(p []byte) (int, error) {
	for {
		if err := c.interruption(); err != nil {
			return 0, err
		}
		n, err := c.transport.Read(p)
		switch {
		case n > 0:
			return n, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			_ = c.socket.SetReadDeadline(time.Time{})
		case err != nil:
			c.end(errClientGone)
		}
	}
}

func (c *conn) interruption() error {
	if c.copyIn != nil {
		return context.Cause(c.copyIn.ctx)
	}
	if c.server.draining.Load() {
		c.end(errShutdown)
	}
	if c.life.Err() != nil {
		return context.Cause(c.life)
	}
	return nil
}

// wake makes a waiting Read look for an interruption.
func (c *conn) wake() { _ = c.socket.SetReadDeadline(time.Unix(1, 0)) }

// end makes the connection stop, from any goroutine. The first cause counts.
func (c *conn) end(cause error) {
	if c.life.Err() == nil {
		c.endLife(cause)
		c.wake()
		_ = c.socket.SetWriteDeadline(time.Now().Add(lastErrorTime))
	}
}

func (c *conn) flush() error {
	err := c.write(c.out.buf)
	c.out.buf = c.out.buf[:0]
	return err
}

func (c *conn) write(messages []byte) error {
	if len(messages) == 0 {
		return nil
	}
	if _, err := c.transport.Write(messages); err != nil {
		c.end(errClientGone)
		// Part of a message may have gone out, so nothing can follow it.
		_ = c.socket.Close()
		return errClientGone
	}
	return nil
}

// PID implements Client.
func (c *conn) PID() uint32 { return c.pid }

// Cancel implements Client.
func (c *conn) Cancel() { c.watch.cancel() }

// Terminate implements Client.
func (c *conn) Terminate() { c.end(errShutdown) }

// Disconnect implements Client.
func (c *conn) Disconnect(cause error) { c.end(cause) }

// InBatch implements Client.
func (c *conn) InBatch() bool { return c.executing && !c.in.nextEndsBatch() }

// Notify implements Client.
func (c *conn) Notify(notice sqlstate.Notice) {
	c.out.notice(notice)
	if !c.out.reserved {
		_ = c.flush()
	}
}

// ReportParameter implements Client.
func (c *conn) ReportParameter(name, value string) { c.out.parameterStatus(name, value) }

func protocolViolation(format string, args ...any) *sqlstate.Error {
	return sqlstate.Errorf(sqlstate.ProtocolViolation, format, args...)
}
