package wire

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/jackc/pgproto3/v2"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// maxCopyFailSize is the most of a CopyFail's reason that is repeated.
const maxCopyFailSize = 1 << 10

// CopyIn implements Client.
func (c *conn) CopyIn(ctx context.Context, format pgtypes.Format, columns int) (io.Reader, error) {
	if err := checkWidth(columns); err != nil {
		return nil, err
	}
	c.answerPendingDescribe()
	formats := slices.Repeat([]uint16{uint16(format)}, columns)
	c.out.send(&pgproto3.CopyInResponse{OverallFormat: byte(format), ColumnFormatCodes: formats})
	c.copyIn = &copyReader{conn: c, ctx: ctx}
	return c.copyIn, c.flush()
}

// CopyOut implements Client.
func (c *conn) CopyOut(ctx context.Context, format pgtypes.Format, columns int) (io.WriteCloser, error) {
	if err := checkWidth(columns); err != nil {
		return nil, err
	}
	c.answerPendingDescribe()
	formats := slices.Repeat([]uint16{uint16(format)}, columns)
	c.out.send(&pgproto3.CopyOutResponse{OverallFormat: byte(format), ColumnFormatCodes: formats})
	return &copyWriter{conn: c, ctx: ctx}, nil
}

// finishCopyIn reads to the end of a COPY that its statement left early.
func (c *conn) finishCopyIn() error {
	if c.copyIn == nil {
		return nil
	}
	_, err := io.Copy(io.Discard, c.copyIn)
	c.copyIn = nil
	return err
}

// copyReader is the data of COPY FROM STDIN. A CopyData message is passed on in pieces, so
// it can have any length. If the statement fails, the input skips the rest of it.
type copyReader struct {
	conn *conn
	ctx  context.Context
	err  error
}

func (r *copyReader) Read(p []byte) (n int, err error) {
	in := &r.conn.in
	if r.err == nil && r.ctx.Err() != nil {
		r.err = context.Cause(r.ctx)
	}
	// Once there is something to return, take only what needs no waiting.
	for r.err == nil && n < len(p) {
		inMessage := in.unread > 0
		if n > 0 && (inMessage && len(in.buffered()) == 0 || !inMessage && !in.hasMessage()) {
			break
		}
		if !inMessage {
			r.err = r.nextMessage()
			continue
		}
		r.err = in.fill(1)
		if r.err == nil {
			n += in.readBody(p[n:])
		}
	}
	if n > 0 {
		return n, nil
	}
	return 0, r.err
}

func (r *copyReader) nextMessage() error {
	c := r.conn
	kind, length, err := c.in.header()
	if errors.Is(err, errInvalidLength) {
		c.end(err)
	}
	if err != nil {
		return err
	}
	switch kind {
	case 'd':
		c.in.unread = length
		return nil
	case 'H', 'S':
		// Drivers send these after every Execute, not knowing that it is COPY.
		if length == 0 {
			return nil
		}
	case 'c':
		c.in.discard(length)
		return io.EOF
	case 'f':
		var reason []byte
		if length > 0 && length <= maxCopyFailSize {
			if reason, err = c.in.take(length); err != nil {
				c.end(err)
				return err
			}
			reason = reason[:length-1]
		} else {
			c.in.discard(length)
		}
		return sqlstate.Errorf(sqlstate.QueryCanceled, "COPY from stdin failed: %s", reason)
	case 'X':
		c.end(errClientGone)
		return errClientGone
	}
	err = protocolViolation("unexpected message type 0x%02X during COPY from stdin", kind)
	c.end(err)
	return err
}

// copyWriter takes the CopyData messages of COPY TO STDOUT.
type copyWriter struct {
	conn *conn
	ctx  context.Context
}

func (w *copyWriter) Write(messages []byte) (int, error) {
	c := w.conn
	if w.ctx.Err() != nil {
		return 0, context.Cause(w.ctx)
	}
	if len(c.out.buf)+len(messages) < flushSize && !c.watch.slow.Load() {
		c.out.buf = append(c.out.buf, messages...)
		return len(messages), nil
	}
	if err := errors.Join(c.flush(), c.write(messages)); err != nil {
		return 0, err
	}
	return len(messages), nil
}

func (w *copyWriter) Close() error {
	w.conn.out.signal(copyDone)
	return nil
}
