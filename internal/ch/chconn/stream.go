package chconn

import (
	"context"
	"io"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
)

// Stream is the result of a running query. Totals and extremes go to Query.OnSummary.
type Stream struct {
	conn   *Conn // nil once the stream has ended
	pooled bool  // the connection is released at the end
	header *chblock.Block
	// unread says that the header came with rows, which Next has yet to return.
	unread   bool
	progress Progress
	err      error
}

// Query starts a query and waits for its columns, or for its end if it has no
// result. The connection is busy until the stream ends or is closed.
func (c *Conn) Query(ctx context.Context, q Query) (*Stream, error) {
	if err := c.send(ctx, &q, false); err != nil {
		return nil, err
	}
	stream := &Stream{conn: c}
	err := c.receiveHeader(q.Text)
	for err == nil && len(c.block.Columns) == 0 {
		_, err = c.receive()
	}
	switch {
	case err == io.EOF: //nolint:errorlint // only the end itself
		stream.end(err)
	case err != nil:
		return nil, err
	default:
		stream.header, stream.unread = headerOf(&c.block), c.block.Rows() > 0
	}
	return stream, nil
}

// QueryAndRelease is Query, and releases the connection when the stream ends or cannot begin.
func (c *Conn) QueryAndRelease(ctx context.Context, q Query) (*Stream, error) {
	stream, err := c.Query(ctx, q)
	if err == nil && stream.conn != nil {
		stream.pooled = true
	} else {
		c.Release()
	}
	return stream, err
}

// Read runs a query, and calls visit for its header and then for every block of rows. Unlike a
// Stream it may hold the first bytes back for a moment, which makes a quick query cheaper.
func (c *Conn) Read(ctx context.Context, q Query, visit func(*chblock.Block) error) (Progress, error) {
	if err := c.send(ctx, &q, false); err != nil {
		return Progress{}, err
	}
	c.link.beginReply()
	err := c.receiveHeader(q.Text)
	for err == nil && len(c.block.Columns) == 0 {
		_, err = c.receive()
	}
	for err == nil {
		if c.link.cancelSent {
			err = c.link.cause()
			break
		}
		err = visit(&c.block)
		if err == nil {
			err = c.receiveRows()
		}
	}
	c.link.endReply()
	c.cancel()
	if err == io.EOF { //nolint:errorlint // only the end itself
		err = nil
	}
	return c.progress, err
}

// Strings returns a small result whose columns are all strings. Unlike Select, it needs no second connection.
func (c *Conn) Strings(ctx context.Context, q Query) (rows [][]string, err error) {
	err = c.Each(ctx, q, func(block *chblock.Block) error {
		for i := range block.Rows() {
			row := make([]string, len(block.Columns))
			for j, column := range block.Columns {
				row[j] = column.String(i)
			}
			rows = append(rows, row)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}

// Header has the result's columns and no rows. It is nil for a statement
// without a result, which is then already over.
func (s *Stream) Header() *chblock.Block { return s.header }

// Next returns the next block of rows, which is valid until the next call, or
// io.EOF. If ctx ends first, the query is cancelled.
func (s *Stream) Next(ctx context.Context) (*chblock.Block, error) {
	c := s.conn
	if c == nil {
		return nil, s.err
	}
	c.room.ctx = ctx
	err := c.link.watch(ctx)
	switch {
	case err != nil:
		c.cancel()
	case s.unread:
		s.unread = false
	default:
		if err = c.receiveRows(); err == nil && c.link.cancelSent {
			err = c.link.cause()
			c.cancel()
		}
	}
	if err != nil {
		s.end(err)
		return nil, err
	}
	return &c.block, nil
}

// Each calls visit for every block of rows, and closes the stream.
func (s *Stream) Each(ctx context.Context, visit func(*chblock.Block) error) error {
	defer s.Close()
	for {
		block, err := s.Next(ctx)
		if err == io.EOF { //nolint:errorlint // only the end itself
			return nil
		}
		if err == nil {
			err = visit(block)
		}
		if err != nil {
			return err
		}
	}
}

// Progress is the query's work so far.
func (s *Stream) Progress() Progress {
	if s.conn != nil {
		return s.conn.progress
	}
	return s.progress
}

// Close cancels the query if it is still running. It is safe twice.
func (s *Stream) Close() {
	if s.conn != nil {
		s.conn.cancel()
		s.end(errAbandoned)
	}
}

func (s *Stream) end(err error) {
	c := s.conn
	s.conn, s.progress, s.err = nil, c.progress, err
	if s.pooled {
		c.Release()
	}
}

func headerOf(block *chblock.Block) *chblock.Block {
	header := &chblock.Block{Columns: make([]*chblock.Column, len(block.Columns))}
	for i, column := range block.Columns {
		header.Columns[i] = chblock.NewColumn(column.Name, column.Type)
	}
	return header
}
