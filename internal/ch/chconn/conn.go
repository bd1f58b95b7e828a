package chconn

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/ClickHouse/ch-go/compress"
	"github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

const (
	// A server checks for a cancel ten times a second. If it has not stopped after
	// cancelGrace, we close the connection. One with session state, such as temporary
	// tables, gets longer.
	cancelGrace         = 300 * time.Millisecond
	statefulCancelGrace = 5 * time.Second

	// keptBuffer is the most that an idle connection keeps of its buffers.
	keptBuffer = 256 << 10
)

// Conn is a connection. Only Interrupt and Received may be called from a second goroutine.
type Conn struct {
	link       link
	in         *proto.Reader
	out        proto.Buffer
	compressor *compress.Writer
	block      chblock.Block // the last one received
	ignored    chblock.Block // totals, extremes, logs and profile events
	room       resultRoom    // of block
	// driver is the connection that Select uses. It is opened on first use, and
	// lives as long as this one.
	driver clickhouse.Conn

	endpoint      *Endpoint
	address       string
	route         route
	server        Server
	revision      int
	info          []byte
	offersChunks  bool
	sentSecondary bool
	// node is nil until it has been asked for.
	node *Node
	// keepalive is nil unless KeepAlive was called.
	keepalive *keepalive

	profile                   *profile
	mayDiscard, mayOmitEvents bool

	progress  Progress
	headway   liveHeadway
	onSummary func(Summary, *chblock.Block)
	running   bool
	// lookup is set while a query runs whose answer a limit could cut short.
	lookup *sentLookup
	// needsPing is set after an exception, since after some the server closes the
	// connection.
	needsPing bool
	// hasState says that a statement may have left session state behind, so no pool reuses
	// the connection.
	hasState  bool
	closed    bool
	oversized bool // its blocks are too large to keep while it is idle

	pool              *Pool
	generation        uint64
	opened, idleSince time.Time
}

// Server describes the server at the other end.
func (c *Conn) Server() Server { return c.server }

// Address is the host and port that the connection was made to.
func (c *Conn) Address() string { return c.address }

// Busy reports whether a query is still running on the connection.
func (c *Conn) Busy() bool { return c.running }

// Closed reports whether the connection is gone, and its state with it.
func (c *Conn) Closed() bool { return c.closed }

// Interrupt cancels the running query, and any later one until Release. They
// fail with cause, within a moment even if the server is frozen.
func (c *Conn) Interrupt(cause error) { c.link.interrupt(cause) }

// Received counts the bytes that have come from the server, progress reports too.
func (c *Conn) Received() uint64 { return c.link.received.Load() }

// Release gives the connection back to its pool, or else closes it.
func (c *Conn) Release() {
	c.headway.store(Progress{}, 0)
	if pool := c.pool; pool != nil {
		pool.put(c)
	} else {
		c.Close()
	}
}

// Close ends the connection. It can take the place of Release.
func (c *Conn) Close() {
	c.hangUp()
	if c.pool != nil {
		c.Release()
	}
}

func (c *Conn) hangUp() {
	if !c.closed {
		c.wake()
		c.closed, c.running = true, false
		c.link.close()
		c.room.close()
		if c.driver != nil {
			c.driver.Close()
		}
	}
}

// Exec runs a query and throws its rows away, on the server if the user may
// set discard_query_data. It allocates nothing as long as ctx has the same Done
// channel as in the connection's last call.
func (c *Conn) Exec(ctx context.Context, q Query) (Progress, error) {
	if err := c.send(ctx, &q, true); err != nil {
		return Progress{}, err
	}
	c.link.beginReply()
	err := c.receiveHeader(q.Text)
	for err == nil {
		err = c.receiveRows()
	}
	c.link.endReply()
	if err == io.EOF { //nolint:errorlint // a lost connection wraps io.EOF
		err = nil
	}
	return c.progress, err
}

// Ping checks that the server still answers on this connection.
func (c *Conn) Ping(ctx context.Context) error {
	bounded, cancel := withTimeout(ctx, c.endpoint.dialTimeout())
	defer cancel()
	defer c.link.unwatch()
	if err := c.link.watch(bounded); err != nil {
		return err
	}
	proto.ClientCodePing.Encode(&c.out)
	var code byte
	err := c.flush()
	if err == nil {
		code, err = c.in.ReadByte()
	}
	if err == nil && proto.ServerCode(code) != proto.ServerCodePong {
		err = unexpectedPacket(code)
	}
	if err != nil {
		c.hangUp()
		return dialError(ctx, c.address, err)
	}
	c.needsPing = false
	return nil
}

var errClosed = errors.New("the connection is closed")

func (c *Conn) send(ctx context.Context, q *Query, discard bool) error {
	if c.running {
		return cherr.Errorf(cherr.LogicalError, "The connection is still busy with another query")
	}
	if c.closed {
		return &Error{Address: c.address, Err: errClosed}
	}
	if err := c.check(q); err != nil {
		return err
	}
	if q.OnNode != nil {
		node, err := c.Node(ctx)
		if err != nil {
			return err
		}
		q.OnNode(node.ID)
	}
	c.wake()
	if c.needsPing {
		if err := c.Ping(ctx); err != nil {
			return err
		}
	}
	if err := c.link.watch(ctx); err != nil {
		c.rest()
		return err
	}
	c.lookup = nil
	if q.IsLookup && len(c.profile.lookups.stuck) > 0 && isSelect(q.Text) {
		c.lookup = &sentLookup{at: time.Now(), isCapped: !q.isOneRow}
	}
	c.hasState = c.hasState || sqlkind.ChangesSession(q.Text, sqllex.ClickHouse)
	c.progress, c.onSummary, c.running = Progress{}, q.OnSummary, true
	c.headway.store(Progress{}, 0)
	c.link.cancelSent, c.link.grace = false, cancelGrace
	if c.hasState {
		c.link.grace = statefulCancelGrace
	}

	c.room.open(ctx, q)
	c.encodeQuery(q, discard)
	for _, table := range q.External {
		if err := c.sendTable(table); err != nil {
			return err
		}
	}
	return c.sendBlock("", &chblock.Block{}, true)
}

func (c *Conn) sendTable(table Table) error {
	err := table.Blocks(func(block *chblock.Block) error { return c.sendBlock(table.Name, block, false) })
	if err != nil {
		c.hangUp()
	}
	return err
}

// sendBlock writes a data packet at once if flush is set, and otherwise when
// enough has gathered. A block without columns ends the data.
func (c *Conn) sendBlock(table string, block *chblock.Block, flush bool) error {
	proto.ClientCodeData.Encode(&c.out)
	c.out.PutString(table)
	start := len(c.out.Buf)
	block.Write(&c.out)
	if c.compressor != nil {
		if err := c.compressor.Compress(c.out.Buf[start:]); err != nil {
			return c.lose(err)
		}
		c.out.Buf = append(c.out.Buf[:start], c.compressor.Data...)
	}
	if !flush && len(c.out.Buf) < keptBuffer/2 {
		return nil
	}
	if err := c.flush(); err != nil {
		return c.writeFailed(err)
	}
	return nil
}

func (c *Conn) flush() error {
	_, err := c.link.conn.Write(c.out.Buf)
	c.out.Reset()
	return err
}

// writeFailed returns the server's exception if it sent one before it stopped reading, and
// otherwise err.
func (c *Conn) writeFailed(err error) error {
	if c.link.cause() == nil && c.link.readable() {
		if refusal := c.receiveRows(); cherr.CodeOf(refusal) != 0 {
			c.hangUp()
			return refusal
		}
	}
	return c.lose(err)
}

// lose ends a connection that broke while a query was on it.
func (c *Conn) lose(err error) error {
	cause := c.link.cause()
	c.hangUp()
	if cause != nil {
		return cause
	}
	if refusal, isOurs := errors.AsType[*sqlstate.Error](err); isOurs { // there was no room for a block
		return refusal
	}
	if errors.Is(err, chblock.ErrUnreadable) {
		return cherr.Errorf(cherr.NotImplemented,
			"Cannot read %v; convert it in the query, as finalizeAggregation or toString do", err)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		// Callers must not take it for the end of a result.
		err = errors.New("it hung up")
	}
	return &Error{Address: c.address, Sent: true, Err: err}
}

// finish ends the query with outcome. A server ends a cancelled query as it
// does a complete one, so after a cancel the outcome is the cancel's cause.
func (c *Conn) finish(outcome error) error {
	c.running, c.onSummary, c.link.grace = false, nil, 0
	defer c.rest()
	c.room.close()
	c.trim()
	if c.link.cancelSent {
		return c.link.cause()
	}
	if c.lookup != nil && outcome == io.EOF { //nolint:errorlint // only the end itself
		return cmp.Or(c.profile.lookups.checkWhole(c.lookup, c.progress), outcome)
	}
	return outcome
}

var errAbandoned = errors.New("the query was abandoned")

// cancel stops the running query, and waits a moment for its end.
func (c *Conn) cancel() {
	if !c.running {
		return
	}
	if c.link.cause() == nil {
		c.link.interrupt(errAbandoned)
		defer c.link.clearInterrupt()
	}
	for c.running {
		_, _ = c.receive() // any error ends the query
	}
}

// trim lets go of buffers that one large query has grown.
func (c *Conn) trim() {
	if cap(c.out.Buf) > keptBuffer {
		c.out.Buf = nil
	}
	if c.oversized {
		c.block, c.ignored, c.oversized = chblock.Block{}, chblock.Block{}, false
	}
}
