package chconn

import (
	"context"
	"io"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// Insert is an INSERT that the server is waiting to get rows for.
type Insert struct {
	stream Stream
}

// Insert starts an INSERT whose text has no data, such as "INSERT INTO t
// VALUES". The connection is busy until Finish, Close or an error.
func (c *Conn) Insert(ctx context.Context, q Query) (*Insert, error) {
	err := c.send(ctx, &q, false)
	for code := proto.ServerCodeTableColumns; err == nil && code != proto.ServerCodeData; {
		code, err = c.receive()
	}
	if err == io.EOF { //nolint:errorlint // only the end itself
		err = cherr.Errorf(cherr.LogicalError, "The statement ended without asking for rows")
	}
	if err != nil {
		return nil, err
	}
	return &Insert{Stream{conn: c, header: headerOf(&c.block)}}, nil
}

// Header has the columns that every block must have.
func (i *Insert) Header() *chblock.Block { return i.stream.header }

// Write sends a block of rows. They may be in the table before Finish.
func (i *Insert) Write(ctx context.Context, block *chblock.Block) error {
	if block.Rows() == 0 { // it would end the data
		return i.stream.err
	}
	return i.send(ctx, block)
}

func (i *Insert) send(ctx context.Context, block *chblock.Block) error {
	c := i.stream.conn
	if c == nil {
		return i.stream.err
	}
	err := c.link.watch(ctx)
	// Unread logs would stall the server, and an exception makes more rows pointless.
	for err == nil && c.link.readable() {
		_, err = c.receivePacket()
	}
	if err == nil {
		err = c.sendBlock("", block, true)
	}
	if err != nil {
		c.cancel()
		c.hangUp() // the server may be skipping blocks that it still expects
		i.stream.end(err)
	}
	return err
}

// Finish ends the data and waits until the server has written it.
func (i *Insert) Finish(ctx context.Context) error {
	if err := i.send(ctx, &chblock.Block{}); err != nil {
		return err
	}
	return i.stream.Each(ctx, func(*chblock.Block) error { return nil })
}

// Close abandons an INSERT that was not finished. It is safe twice.
func (i *Insert) Close() { i.stream.Close() }
